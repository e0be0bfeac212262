// Draws an attention layer, a step and a bound on it from a Source.
#pragma once

#include <dispatchplan/ops/attention/request.hpp>
#include <vector>

#include "abilities.hpp"

namespace promise {

/// The sequences of a step. Without queries, the step is a decode.
struct Sequences {
  std::vector<int64_t> keys;
  std::vector<int64_t> queries = {};

  [[nodiscard]] dp::AttentionStep step() const { return {keys, queries}; }
  [[nodiscard]] int64_t queries_of(size_t i) const { return queries.empty() ? 1 : queries[i]; }

  [[nodiscard]] dp::Size tokens() const {
    dp::Size all = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
      all = all + queries_of(i);
    }
    return all;
  }
};

inline Sequences draw_sequences(Source& source) {
  const bool is_prefill = source.one_in(3);
  Sequences sequences;
  for (uint64_t rest = source.below(source.one_in(4) ? 40 : 6); rest > 0; --rest) {
    const dp::Size keys = source.one_in(16) ? 0 : source.magnitude(17);
    sequences.keys.push_back(keys.raw());
    if (is_prefill)
      sequences.queries.push_back(dp::min_of(source.size(0, 70), keys + source.size(0, 0)).raw());
  }
  return sequences;
}

inline dp::AttentionBound draw_bound(Source& source, const Sequences& sequences) {
  dp::Size longest = 0;
  for (const int64_t keys : sequences.keys) {
    longest = dp::max_of(longest, keys);
  }
  dp::AttentionBound bound{source.size(0, 3) + sequences.keys.size(), longest + source.size(0, 99)};
  if (!sequences.queries.empty()) bound.tokens = sequences.tokens() + source.size(0, 9);
  return bound;
}

inline dp::SplitRule draw_split(Source& source, dp::Size tile) {
  const uint64_t kind = source.below(6);
  if (kind == 0) return dp::splits::fixed_count(source.size(1, 9));
  if (kind == 1) return dp::splits::fixed_size(tile * source.magnitude(6));
  if (!source.wild()) return dp::splits::fill_device;
  // No user can give `fill_device` a number, so only the other rules get a wild one.
  const dp::detail::SplitBy by = source.choice(dp::detail::SplitBy::size);
  return by == dp::detail::SplitBy::device ? dp::splits::fill_device
                                           : dp::SplitRule{by, source.magnitude(8)};
}

/// Draws a cache with room for a bound. Its strides, if any, put the heads outside the tokens.
inline dp::KvCache draw_cache(Source& source, const dp::AttentionBound& bound, dp::Size dim) {
  const dp::Size page_tokens = source.magnitude(8);
  const dp::Size pages = dp::ceil_div(bound.keys, page_tokens);
  dp::KvCache cache = source.one_in(2)
                          ? dp::paged_cache(pages * bound.batch + source.size(0, 9), page_tokens)
                          : dp::contiguous_cache(bound.batch, bound.keys + source.size(0, 9));
  cache.type = source.choice(dp::ElementType::fp8_e5m2_fnuz);
  if (!source.one_in(32)) cache.table_columns = pages + source.size(0, 3);
  cache.shares_pages = source.one_in(8);
  if (source.one_in(8)) cache.page_stride_elements = source.magnitude(30);
  if (source.one_in(4)) cache.limit = source.choice(dp::OffsetLimit::i64);
  if (source.one_in(6)) {
    cache.token_stride_elements = dim * source.size(1, 2);
    cache.head_stride_elements = cache.page_tokens * dim * source.size(2, 3);
  }
  if (dim % 32 == 0) cache.format = source.one_in(2) ? dp::formats::q8_0 : dp::formats::nvfp4;
  cache.starts_at_window = source.one_in(4);
  cache.has_page_list = (cache.is_paged || source.wild()) && source.one_in(4);
  if (source.one_in(4)) cache.table_type = dp::ElementType::i64;
  cache.has_values_in_keys = source.one_in(8);
  return cache;
}

/// Draws what a kernel says of its splits and its partial results.
inline void draw_partials(Source& source, dp::AttentionKernel& kernel, dp::Size value_dim) {
  if (source.one_in(2)) kernel.grid = source.choice(dp::AttentionGrid::tiles_heads_splits);
  if (source.one_in(4)) kernel.max_splits = source.magnitude(7);
  kernel.power_of_two_splits =
      (kernel.grid != dp::AttentionGrid::items || source.wild()) && source.one_in(3);
  if (source.one_in(8)) kernel.max_split_queries = source.magnitude(5);
  kernel.always_combines = source.one_in(8);
  if (source.one_in(3)) kernel.statistics = source.choice(dp::SplitStatistics::in_partials);
  if (source.one_in(6)) kernel.partial_row_elements = value_dim + source.size(1, 32);
  if (source.one_in(8)) kernel.limit = source.choice(dp::OffsetLimit::i64);
}

inline dp::AttentionRequest draw_attention(Source& source, const dp::AttentionBound& bound) {
  const dp::Size kv_heads = source.magnitude(4);
  const dp::Size unit = source.one_in(6) ? 32 : 1;
  dp::AttentionRequest request{kv_heads * source.size(1, 8), kv_heads, source.magnitude(7) * unit};
  request.value_dim = source.maybe(source.magnitude(7) * unit);
  const dp::Size value_dim = request.value_dim.value_or(request.head_dim);
  request.cache = draw_cache(source, bound, dp::max_of(request.head_dim, value_dim));
  request.type = source.choice(dp::ElementType::fp8_e5m2_fnuz);
  request.kernel.kernel.group_size = {source.magnitude(7)};
  request.kernel.kernel.registers = source.maybe(source.size(16, 255));
  request.kernel.kernel.shared_bytes = source.magnitude(14);
  if (source.one_in(4)) request.kernel.kernel.max_tiles = source.magnitude(8);
  request.kernel.key_tile = source.magnitude(8);
  if (!source.one_in(32))
    request.kernel.query_rows = source.one_in(2) ? source.magnitude(7) : request.heads / kv_heads;
  request.kernel.kernel.takes_base = !source.one_in(4);
  draw_partial_type(source, request);
  draw_partials(source, request.kernel, value_dim);
  request.kernel.combine_group_size = source.maybe(source.magnitude(7));
  request.split = draw_split(source, request.kernel.key_tile);
  if (source.one_in(4)) request.max_workspace_bytes = source.magnitude(26);
  request.window = source.maybe(source.magnitude(14));
  request.is_cross_attention = source.one_in(request.window.given() ? 64 : 8);
  return request;
}

}  // namespace promise
