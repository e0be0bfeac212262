// The work of an attention layer: which steps it accepts, how it splits them, and their table.
#pragma once

#include "request.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Says how an attention layer splits each sequence's keys among groups, and how many units of work
/// that makes.
struct AttentionWork {
  /// The keys in each split of a sequence but its last. In a plan that was made from a bound this
  /// is 0, since each step then has its own size.
  uint64_t keys_per_split = 0;
  /// The number of work items, each of which is one tile of a sequence's queries against one split
  /// of its keys. The grid has a group for each item and key head.
  uint64_t work_items = 0;
  bool is_split = false;  ///< Whether groups write partial results, which a second launch combines.
};

/// The part of an `AttentionPlan` that checks the sequence lengths of a forward pass, and writes
/// the table which tells each group its sequence and keys. An engine that has captured the plan's
/// launches in a graph needs to keep only this.
class AttentionTable {
 public:
  AttentionWork work = {};  ///< The work that the plan's grid and workspace have room for.
  /// The most sequences that this attention plan can serve. The table of `write_table` is laid out
  /// for this many.
  uint64_t batch = 0;
  /// The number of query rows that one group computes. A row is one head of one token.
  uint64_t query_rows = 0;
  uint64_t table_entries = 0;  ///< The number of 32-bit entries to allocate for `write_table`.
  /// The length of one sequence's row in the page table, or 0 if the cache is not paged.
  uint64_t table_columns = 0;

  /// Computes how this plan would split the keys of `step`, without writing a table. A step that is
  /// too large for the plan is refused.
  constexpr Result<AttentionWork> work_of(const AttentionStep& step) const noexcept {
    Checks checks;
    const char* help = "the plan was made for less; plan this step, or a larger bound";
    checks.at_most(ErrorCode::too_large, "batch", step.keys.size(), batch, help);
    const AttentionBound own = measure(checks, step, keys_, help);
    checks.at_most(ErrorCode::too_large, "query tokens", own.tokens.value_or(0), tokens_, help);
    if (!checks.ok() || own.tokens.value_or(0) == 0)
      return checks.result(AttentionWork{1, 0, work.is_split});
    const AttentionWork chosen = split(checks, step, work.is_split ? work.work_items : 0);
    checks.at_most(ErrorCode::too_large, "work items", chosen.work_items, work.work_items, help);
    checks.supported("a split step", true, work.is_split || !chosen.is_split, help);
    return checks.result(AttentionWork{chosen.keys_per_split, chosen.work_items, work.is_split});
  }

  /// Writes the table from which each group of the attention kernel learns its sequence and its
  /// keys in this `step`. The caller's array has `count` entries, and a refusal writes nothing. A
  /// group past the table's number of items or tokens must return. Below, `batch` is the plan's,
  /// and a smaller step is padded with sequences that have no queries. In order, the table holds:
  ///
  ///     1             the keys per split
  ///     batch + 1     the first query token of each sequence, and then the number of tokens
  ///     batch         the keys of each sequence
  ///     batch + 1     the first item of each sequence, and then the number of items
  ///     2 per item    the item's sequence, and its query tile * that sequence's splits + its split
  template <class Int>
  constexpr Result<AttentionWork> write_table(const AttentionStep& step, Int* table,
                                              Size count) const noexcept {
    static_assert(std::is_integral_v<Int> && sizeof(Int) == 4, "the table holds 32-bit integers");
    Checks checks;
    const AttentionWork own = checks.take(work_of(step));
    checks.storage("entries of the table", table, count, max_of(table_entries, 3));
    if (!checks.ok()) return checks.error();
    Int* const first_tokens = table + 1;
    Int* const keys = first_tokens + batch + 1;
    Int* const first_items = keys + batch;
    table[0] = static_cast<Int>(own.keys_per_split);
    first_tokens[0] = 0;
    for (uint64_t i = 0; i < batch; ++i) {
      const bool is_padding = i >= step.keys.size().unchecked();
      first_tokens[i + 1] =
          first_tokens[i] + static_cast<Int>(is_padding ? 0 : step.queries_of(i).unchecked());
      keys[i] = static_cast<Int>(is_padding ? 0 : step.keys[i].unchecked());
    }
    const auto items_of = [&](uint64_t i) {
      return tiles_of(first_tokens[i + 1] - first_tokens[i]) * count_splits(keys[i], table[0]);
    };
    const RaggedTable<Int> list = {first_items, batch + 1, first_items + batch + 1,
                                   work.work_items * 2};
    checks.take(write_ragged_table(ComputedLengths{batch, items_of}, 1, list));
    return checks.result(own);
  }

 private:
  friend class AttentionPlan;

  // Validates the layer, and sizes the work of a `step`, or else of all steps within `bound`.
  constexpr void size_work(Checks& checks, const Policy& policy, const AttentionRequest& request,
                           SplitRule rule, AttentionBound bound,
                           const AttentionStep* step) noexcept {
    check_layer(checks, policy, request, rule);
    const char* keys_help = "no sequence may be longer";
    if (step != nullptr) bound = measure(checks, *step, max_attention_keys, keys_help);
    batch = checks.size("batch", bound.batch);
    keys_ = checks.size("keys", bound.keys);
    tokens_ = checks.size("query tokens", batch == 0 ? 0 : bound.tokens.value_or(batch));
    checks.at_most(ErrorCode::too_large, "padded keys",
                   round_up(max_of(keys_, 1), request.kernel.key_tile), max_attention_keys,
                   keys_help);
    check_room(checks, keys_);
    if (!cache_.is_paged) {
      checks.at_most(ErrorCode::too_large, "batch", batch, cache_.pages.unchecked(),
                     "the cache has no room for more sequences");
    }
    checks.narrow<int32_t>("query tokens", tokens_);
    if (!checks.ok()) return;
    if (step != nullptr) {
      work = split(checks, *step, size_max);
    } else {
      const Size tiles =
          min_of(max_ragged_tiles(packed_ * tokens_, batch, query_rows), tiles_of(1) * tokens_);
      most_queries_ = bound.tokens.value_or(1).unchecked();
      Size items = splitter_.max_items(tiles, keys_);
      if (rule.by == detail::SplitBy::size && !cache_.shares_pages) {
        // Each split of a sequence but its last is full, and the pool holds only so many.
        const Size full = cache_.pages * cache_.page_tokens / rule.value;
        if (const Size held = tiles + tiles_of(most_queries_) * full; detail::less(held, items))
          items = held;
      }
      work.work_items = checks.size("work items", items);
      work.is_split = detail::less(tiles, work.work_items);
    }
    table_entries = checks.narrow<uint32_t>("entries of the table",
                                            (Size{batch} + 1) * 3 + Size{work.work_items} * 2);
  }

  constexpr void check_layer(Checks& checks, const Policy& policy, const AttentionRequest& request,
                             SplitRule rule) noexcept {
    checks.adopt(policy.error());
    const AttentionKernel& kernel = request.kernel;
    cache_ = request.cache;
    cache_.type = detail::given_or(cache_.type, request.type);
    partial_type_ = detail::check_partial_type(checks, request.partial_type, request.type,
                                               detail::may_split(request.split));
    is_cross_attention_ = request.is_cross_attention;
    const uint64_t heads = checks.positive("heads", request.heads);
    const uint64_t kv_heads = checks.positive("key heads", request.kv_heads);
    checks.multiple("heads", heads, kv_heads, "each key head serves a whole number of query heads");
    const Size key_dim = checks.positive("head size", request.head_dim);
    const Size value_dim = checks.positive("value head size", request.value_dim.value_or(key_dim));
    checks.at_least(ErrorCode::too_small, "tokens per page of the cache", cache_.page_tokens,
                    cache_.is_paged || cache_.pages == 0 ? 1 : 0,
                    "describe the cache with paged_cache or contiguous_cache");
    checks.narrow<int32_t>("pages of the pool", cache_.pages);
    checks.required("cache.table_columns", !cache_.is_paged || detail::is_set(cache_.table_columns),
                    "give the length of one sequence's row in the page table");
    checks.required("kernel.query_rows", detail::is_set(kernel.query_rows),
                    "give the rows that one group stores, which is heads / kv_heads for a decode "
                    "kernel that does not pad them");
    table_columns = cache_.is_paged ? checks.size("cache.table_columns", cache_.table_columns) : 0;
    packed_ = heads / kv_heads;
    query_rows = checks.positive("kernel.query_rows", kernel.query_rows);
    const Size key_bytes = ceil_div((key_dim + (cache_.has_values_in_keys ? 0 : value_dim)) *
                                        checks.bits("cache type", cache_.type),
                                    8);
    const SplitWork each = {checks.positive("key tile", kernel.key_tile), key_bytes,
                            detail::bytes_of((value_dim + 1) * query_rows, bits_of(partial_type_)),
                            kv_heads, request.max_workspace_bytes};
    splitter_ = Splitter{checks, policy, kernel.kernel, rule, each};
    checks.at_most(ErrorCode::too_large, "split size", rule.value,
                   rule.by == detail::SplitBy::size ? max_attention_keys : size_max,
                   "use splits::none");
  }

  // Checks that the cache can hold a sequence of `keys`.
  constexpr void check_room(Checks& checks, Size keys) const noexcept {
    const Size room = cache_.page_tokens * (cache_.is_paged ? table_columns : 1);
    checks.at_most(ErrorCode::too_large, "keys", keys, room.unchecked(),
                   cache_.is_paged ? "the page table has no columns for more"
                                   : "the cache has no room for more");
  }

  // Validates each sequence of a step, and gives the least bound that holds the step.
  constexpr AttentionBound measure(Checks& checks, const AttentionStep& step, uint64_t most_keys,
                                   const char* keys_help) const noexcept {
    const uint64_t count = checks.at_most(ErrorCode::too_large, "batch", step.keys.size(),
                                          INT32_MAX, "the table holds 32-bit integers");
    const bool has_queries = step.queries.size() != 0;
    const bool has_pages = step.pages.size() != 0;
    const char* each_help = "give one for each sequence, or none";
    if (has_queries) checks.equal("number of query lengths", step.queries.size(), count, each_help);
    if (has_pages) checks.equal("number of page counts", step.pages.size(), count, each_help);
    Size longest = 0;
    Size tokens = 0;
    Size held = 0;
    for (uint64_t i = 0; checks.ok() && i < count; ++i) {
      checks.of_entry("sequence", i, [&] {
        const uint64_t keys =
            checks.at_most(ErrorCode::too_large, "keys", step.keys[i], most_keys, keys_help);
        longest = max_of(longest, keys);
        tokens =
            tokens + checks.at_most(ErrorCode::too_large, "queries", step.queries_of(i),
                                    is_cross_attention_ ? size_max : max_of(keys, 1).unchecked(),
                                    "a sequence's keys include those of its queries");
        checks.at_most(ErrorCode::too_large, "queries", step.queries_of(i), most_queries_,
                       "give the bound more tokens");
        check_room(checks, keys);
        if (!cache_.is_paged) return;
        const Size needed = ceil_div(keys, cache_.page_tokens);
        const Size pages =
            checks.at_least(ErrorCode::too_small, "pages", has_pages ? step.pages[i] : needed,
                            needed.unchecked(), "the sequence's keys need more pages");
        checks.at_most(ErrorCode::too_large, "pages", pages, table_columns,
                       "the page table has no columns for more");
        held = cache_.shares_pages ? pages : held + pages;
        checks.at_most(
            ErrorCode::too_large, "pages in use", held, cache_.pages.unchecked(),
            cache_.shares_pages
                ? "the pool has no more"
                : "the pool has no more; set shares_pages if sequences have pages in common");
      });
    }
    return {count, longest, tokens};
  }

  [[nodiscard]] constexpr Size tiles_of(Size queries) const noexcept {
    return ceil_div(queries * packed_, query_rows);
  }

  // Splits a valid step, at the plan's own size if it has one.
  constexpr AttentionWork split(Checks& checks, const AttentionStep& step,
                                Size most_items) const noexcept {
    const uint64_t count = step.keys.size().unchecked();
    const bool is_decode = step.queries.size() == 0;
    const Size decode_tiles = tiles_of(1);
    const auto run_at = [&](uint64_t i) {
      return SerialRun{step.keys[i], is_decode ? decode_tiles : tiles_of(step.queries[i])};
    };
    const Size size = work.keys_per_split != 0 ? work.keys_per_split
                                               : splitter_.choose(count, run_at, most_items);
    Size tiles = 0;
    Size items = 0;
    for (uint64_t i = 0; i < count; ++i) {
      const SerialRun run = run_at(i);
      tiles = tiles + run.copies;
      items = items + run.copies * count_splits(run.length, size);
    }
    return {size.unchecked(), checks.size("work items", items), items != tiles};
  }

  uint64_t keys_ = 0;                 // The most keys of a sequence.
  uint64_t tokens_ = 0;               // The most query tokens.
  uint64_t most_queries_ = size_max;  // The most query tokens of a sequence.
  Size packed_ = 1;                   // The query heads that share a key head.
  KvCache cache_ = {};
  ElementType partial_type_ = ElementType::fp32;
  Splitter splitter_ = {};
  bool is_cross_attention_ = false;
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
