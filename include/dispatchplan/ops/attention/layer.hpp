// Validates an attention layer and the sequences of its steps, and measures what they need.
#pragma once

#include "request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The sizes of one step, or the largest sizes of any step within an `AttentionBound`.
struct AttentionLoad {
  uint64_t batch = 0;
  uint64_t keys = 0;     ///< The most keys of one sequence.
  uint64_t queries = 0;  ///< The most query tokens of one sequence.
  uint64_t tokens = 0;   ///< The query tokens of all sequences.
  uint64_t pages = 0;    ///< The entries of a page list, or 0 if the cache has none.
};

constexpr bool has_dense_partials(const AttentionKernel& kernel) noexcept {
  return kernel.grid != AttentionGrid::items;
}

constexpr void check_attention_kernel(Checks& checks, const AttentionKernel& kernel,
                                      SplitRule rule) noexcept {
  checks.required("kernel.query_rows", is_set(kernel.query_rows),
                  "give the rows that one group stores, which is heads / kv_heads for a decode "
                  "kernel that does not pad them");
  checks.positive("kernel.query_rows", kernel.query_rows);
  checks.positive("key tile", kernel.key_tile);
  checks.known("kernel.grid", kernel.grid, AttentionGrid::tiles_heads_splits);
  checks.known("kernel.statistics", kernel.statistics, SplitStatistics::in_partials);
  checks.known("offset limit", kernel.limit, OffsetLimit::i64);
  checks.supported("power_of_two_splits with a grid of items", true,
                   !kernel.power_of_two_splits || has_dense_partials(kernel),
                   "there each sequence has its own number of splits; set kernel.grid");
  const uint64_t most = checks.positive("kernel.max_splits", kernel.max_splits.value_or(size_max));
  checks.positive("kernel.max_split_queries", kernel.max_split_queries.value_or(1));
  if (rule.by == SplitBy::count) {
    checks.at_most(ErrorCode::too_large, "number of splits", rule.value, most,
                   "that is the kernel's max_splits");
    if (kernel.power_of_two_splits) checks.power_of_two("number of splits", rule.value);
  }
  checks.at_most(ErrorCode::too_large, "split size", rule.value,
                 rule.by == SplitBy::size ? max_attention_keys : size_max, "use splits::none");
}

/// Validates a layer, and makes it *complete* by filling in the default of each omitted field.
constexpr void complete_layer(Checks& checks, AttentionRequest& layer) noexcept {
  const uint64_t heads = checks.positive("heads", layer.heads);
  checks.multiple("heads", heads, checks.positive("key heads", layer.kv_heads),
                  "each key head serves a whole number of query heads");
  const Size key_dim = checks.positive("head size", layer.head_dim);
  const Size value_dim = checks.positive("value head size", layer.value_dim.value_or(key_dim));
  layer.value_dim = value_dim;
  check_window(checks, layer);
  checks.supported("a window in cross attention", true,
                   !layer.window.given() || !layer.is_cross_attention,
                   "a window ends at the query's own key");

  KvCache& cache = layer.cache;
  cache.type = given_or(cache.type, layer.type);
  cache.format = given_or(cache.format, cache.type);
  if (cache.limit == OffsetLimit::policy) cache.limit = layer.kernel.limit;
  check_cache(checks, cache, layer.kv_heads, key_dim, value_dim);

  AttentionKernel& kernel = layer.kernel;
  check_attention_kernel(checks, kernel, layer.split);
  layer.partial_type = check_partial_type(checks, layer.partial_type, layer.type,
                                          may_split(layer.split) || kernel.always_combines);
  const Size row = value_dim + (kernel.statistics == SplitStatistics::in_partials ? 1 : 0);
  kernel.partial_row_elements =
      checks.at_least(ErrorCode::too_small, "kernel.partial_row_elements",
                      kernel.partial_row_elements.value_or(row), row.unchecked(),
                      "a row holds the values, and any statistics that lie in it");
}

/// Checks that the cache has room for one sequence of `keys`, which sees those of `seen`.
constexpr void check_sequence_room(Checks& checks, const KvCache& cache, Size keys,
                                   const SeenKeys& seen) noexcept {
  const char* columns_help = "the page table has no columns for more";
  if (!cache.is_paged) {
    checks.at_most(ErrorCode::too_large, "keys", cache.starts_at_window ? seen.keys.count : keys,
                   cache.page_tokens.unchecked(), "the cache has no room for more");
  } else if (has_table_rows(cache) && cache.starts_at_window) {
    checks.at_most(ErrorCode::too_large, "pages", seen.pages.count, cache.table_columns.unchecked(),
                   columns_help);
  } else if (has_table_rows(cache)) {
    checks.at_most(ErrorCode::too_large, "keys", keys,
                   (cache.page_tokens * cache.table_columns).unchecked(), columns_help);
  }
}

/// Checks the `pages` that a sequence holds. Earlier sequences hold `held` pages, and this returns
/// the sum of the two. If pages may be shared, it returns only this sequence's `pages`.
constexpr Size check_pages(Checks& checks, const KvCache& cache, Size pages, Size needed,
                           Size held) noexcept {
  checks.at_least(ErrorCode::too_small, "pages", pages, needed.unchecked(),
                  "the sequence's keys need more pages");
  checks.at_most(ErrorCode::too_large, "pages", pages,
                 has_table_rows(cache) ? cache.table_columns.unchecked() : size_max,
                 "the page table has no columns for more");
  return checks.at_most(
      ErrorCode::too_large, "pages in use", cache.shares_pages ? pages : held + pages,
      cache.pages.unchecked(),
      cache.shares_pages
          ? "the pool has no more"
          : "the pool has no more; set shares_pages if sequences have pages in common");
}

/// Validates each sequence of a step, for a layer that has passed `complete_layer`, and measures
/// the step. No sequence may have more keys or queries than `most` says.
constexpr AttentionLoad measure(Checks& checks, const AttentionRequest& layer,
                                const AttentionStep& step, const AttentionLoad& most,
                                const char* keys_help) noexcept {
  AttentionLoad load;
  load.batch = checks.at_most(ErrorCode::too_large, "batch", step.keys.size(), INT32_MAX,
                              "the table holds 32-bit integers");
  const bool has_pages = step.pages.size() != 0;
  const char* each_help = "give one for each sequence, or none";
  if (step.queries.size() != 0)
    checks.equal("number of query lengths", step.queries.size(), load.batch, each_help);
  if (has_pages) checks.equal("number of page counts", step.pages.size(), load.batch, each_help);
  Size tokens = 0;
  Size held = 0;
  for (uint64_t i = 0; checks.ok() && i < load.batch; ++i) {
    checks.of_entry("sequence", i, [&] {
      const uint64_t keys =
          checks.at_most(ErrorCode::too_large, "keys", step.keys[i], most.keys, keys_help);
      const uint64_t queries =
          checks.at_most(ErrorCode::too_large, "queries", step.queries_of(i),
                         layer.is_cross_attention ? size_max : larger(keys, uint64_t{1}),
                         "a sequence's keys include those of its queries, even under a window");
      checks.at_most(ErrorCode::too_large, "queries", queries, most.queries,
                     "give the bound more tokens");
      load.keys = larger(load.keys, keys);
      load.queries = larger(load.queries, queries);
      tokens = tokens + queries;
      const SeenKeys seen = seen_of(layer, keys, queries);
      check_sequence_room(checks, layer.cache, keys, seen);
      if (!layer.cache.is_paged) return;
      held = check_pages(checks, layer.cache, has_pages ? step.pages[i] : seen.pages.count,
                         seen.pages.count, held);
      if (layer.cache.has_page_list) load.pages += seen.pages.count;  // This stays below 2^61.
    });
  }
  load.tokens = checks.size("query tokens", tokens);
  return load;
}

/// Validates a `bound`, for a layer that has passed `complete_layer`, and measures the most that
/// any step within it needs.
constexpr AttentionLoad measure(Checks& checks, const AttentionRequest& layer,
                                const AttentionBound& bound) noexcept {
  const KvCache& cache = layer.cache;
  AttentionLoad load;
  load.batch = checks.size("batch", bound.batch);
  load.keys = checks.size("keys", bound.keys);
  load.tokens =
      checks.size("query tokens", load.batch == 0 ? 0 : bound.tokens.value_or(load.batch));
  load.queries = bound.tokens.given() ? load.tokens : 1;
  if (!checks.ok()) return load;
  SeenKeys seen = {{0, most_seen(layer, load.keys, load.queries).unchecked()}};
  if (cache.is_paged) {
    // The first key that is seen may be the last of its page.
    const Size spanned = ceil_div(last_of(seen.keys.count), cache.page_tokens) + 1;
    seen.pages.count = min_of(spanned, ceil_div(load.keys, cache.page_tokens)).unchecked();
  }
  check_sequence_room(checks, cache, load.keys, seen);
  if (!cache.has_page_list) return load;
  const Size listed = Size{load.batch} * seen.pages.count;
  load.pages =
      checks.size("pages of the list", cache.shares_pages ? listed : min_of(listed, cache.pages));
  return load;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
