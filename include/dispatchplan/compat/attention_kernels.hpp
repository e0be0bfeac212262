// For running other projects' kernels on this library's plans: the attention kernels of SGLang,
// vLLM and FlashAttention. All of them keep room for the same number of splits of every sequence.
//
// Each function returns the request with the fields set that its kernel dictates: the grid, the
// tiles, the partial results, the page table and the types of the offsets. The rest stays as the
// caller set it, such as the registers and the shared memory that the compiler reported.
//
//     auto layer = for_sglang_decode(request);
//     auto plan = plan_attention(policy, *layer, {keys});  // Tell the kernel plan->work.splits.
#pragma once

#include "../ops/attention/plan.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Validates the heads of a layer, sets the fields that all the kernels in this file share, and
/// returns the query heads for each key head. The kernels' offsets have 64 bits in the cache, and
/// 32 elsewhere. A kernel that `takes_scales` may have an 8-bit cache with a scale for each token
/// and head.
constexpr uint64_t adopt_kernel(Checks& checks, AttentionRequest& layer, AttentionGrid grid,
                                bool takes_scales = false) noexcept {
  const uint64_t heads = checks.positive("heads", layer.heads);
  const uint64_t kv_heads = checks.positive("key heads", layer.kv_heads);
  const BlockFormat& format = layer.cache.format;
  checks.supported("a cache in this format", true,
                   is_plain(format) || (takes_scales && format.block == 0 && format.bits == 8),
                   "this kernel reads plain elements; set cache.type instead");
  layer.kernel.grid = grid;
  layer.kernel.limit = OffsetLimit::i32_elements;
  layer.cache.limit = OffsetLimit::i64;
  layer.partial_type = ElementType::fp32;
  return larger(heads / kv_heads, uint64_t{1});
}

constexpr void require_pages(Checks& checks, const KvCache& cache) noexcept {
  checks.supported("a contiguous cache", true, cache.is_paged, "this kernel needs paged_cache");
}

constexpr void require_true_columns(Checks& checks, const KvCache& cache) noexcept {
  checks.supported("a cache that starts at the window, or a page list", true,
                   !cache.starts_at_window && !cache.has_page_list,
                   "this kernel looks up key j in column j / page_tokens, whatever the window");
}

/// Gives a layer the two decode kernels that SGLang and vLLM both took from LightLLM. One kernel is
/// for query heads that each have their own key head, and the other takes up to 16 query heads that
/// share one.
constexpr uint64_t adopt_triton_decode(Checks& checks, AttentionRequest& layer) noexcept {
  const uint64_t packed = adopt_kernel(checks, layer, AttentionGrid::tokens_heads_splits);
  require_pages(checks, layer.cache);
  checks.multiple("query heads per key head", packed, packed > 16 && layer.kv_heads != 1 ? 16 : 1,
                  "this kernel's tiles of 16 heads would mix two key heads");
  layer.kernel.query_rows = smaller(packed, uint64_t{16});
  layer.kernel.key_tile = packed == 1 ? 64 : 32;
  layer.kernel.always_combines = true;
  return packed;
}

constexpr void lower_max_splits(AttentionKernel& kernel, Size most) noexcept {
  kernel.max_splits = min_of(kernel.max_splits.value_or(most), most);
}

}  // namespace detail

/// Describes `decode_attention_fwd` of SGLang 0.5.5. Its cache is `paged_cache(slots, 1)`, whose
/// list `kv_indices` has the 64-bit slots of the keys that are seen. `kv_indptr` and
/// `num_kv_splits` are the table's arrays `first_pages` and `splits`, and `max_kv_splits` is
/// `work.splits`.
constexpr Result<AttentionRequest> for_sglang_decode(AttentionRequest layer) noexcept {
  Checks checks;
  detail::adopt_triton_decode(checks, layer);
  checks.equal("tokens per page of the cache", layer.cache.page_tokens, 1,
               "this kernel looks up each token's slot");
  layer.cache.has_page_list = true;
  layer.cache.table_type = ElementType::i64;
  return checks.result(layer);
}

/// Describes `decode_attention_fwd` of vLLM 0.36, which serves its latent attention. `B_Seqlen` is
/// the table's array `keys`, and `NUM_KV_SPLITS` is `work.splits`.
constexpr Result<AttentionRequest> for_vllm_decode(AttentionRequest layer) noexcept {
  Checks checks;
  if (detail::adopt_triton_decode(checks, layer) > 1)
    layer.kernel.grid = AttentionGrid::heads_tokens_splits;
  detail::require_true_columns(checks, layer.cache);
  layer.kernel.statistics = SplitStatistics::in_partials;
  return checks.result(layer);
}

/// Describes `unified_attention` of vLLM 0.36, for decode and prefill. `cu_seqlens_q` and
/// `seqused_k` are the table's arrays `first_tokens` and `keys`, and the number of segments is
/// `work.splits`. If `query_rows` is set, it is the kernel's BLOCK_M.
constexpr Result<AttentionRequest> for_vllm_unified(AttentionRequest layer) noexcept {
  Checks checks;
  AttentionKernel& kernel = layer.kernel;
  const uint64_t packed =
      detail::adopt_kernel(checks, layer, AttentionGrid::tiles_heads_splits, true);
  detail::require_pages(checks, layer.cache);
  detail::require_true_columns(checks, layer.cache);
  const uint64_t dim = checks.positive("head size", layer.head_dim);
  checks.equal("value head size", layer.value_dim.value_or(dim), dim,
               "this kernel has one head size");
  if (!detail::is_set(kernel.query_rows))
    kernel.query_rows = max_of(detail::next_power_of_two(packed), 16);
  checks.at_least(ErrorCode::too_small, "kernel.query_rows", kernel.query_rows, packed,
                  "a group takes all the heads that share a key head");
  kernel.key_tile = 32;
  checks.required("cache.table_columns", detail::is_set(layer.cache.table_columns),
                  "give the length of one sequence's row in the page table");
  checks.multiple("keys of a row of the page table",
                  layer.cache.table_columns * layer.cache.page_tokens, 32,
                  "this kernel looks up whole tiles of keys without a mask; add columns");
  kernel.power_of_two_splits = true;
  kernel.max_split_queries = 8;
  kernel.statistics = SplitStatistics::maxima_and_sums;
  kernel.partial_row_elements = detail::next_power_of_two(dim);
  return checks.result(layer);
}

/// Describes the split kernel of FlashAttention 2, which builds its own grid. Pass it `work.splits`
/// as `num_splits`, and the ranges of "partials" and "log_sums" as its two accumulators. All
/// sequences must have the same number of queries.
constexpr Result<AttentionRequest> for_flash_attention_2(AttentionRequest layer) noexcept {
  Checks checks;
  detail::adopt_kernel(checks, layer, AttentionGrid::tiles_heads_splits);
  detail::require_true_columns(checks, layer.cache);
  const uint64_t dim = checks.at_most(ErrorCode::too_large, "head size", layer.head_dim, 256,
                                      "FlashAttention 2 takes no larger head");
  if (layer.cache.is_paged) {
    checks.multiple("tokens per page of the cache", layer.cache.page_tokens, 256,
                    "FlashAttention 2 needs such pages");
  }
  layer.kernel.query_rows = 64;
  layer.kernel.has_equal_queries = true;
  layer.kernel.key_tile = dim <= 64 ? 256 : (dim <= 128 ? 128 : 64);
  layer.kernel.partial_row_elements = round_up(dim, dim <= 128 ? 32 : 64);
  detail::lower_max_splits(layer.kernel, 128);
  return checks.result(layer);
}

/// Describes FlashAttention 3, which is called as `for_flash_attention_2` says, but also takes
/// sequences with different numbers of queries, and pages of any size. Set `key_tile` to that of
/// its compiled kernel.
constexpr Result<AttentionRequest> for_flash_attention_3(AttentionRequest layer) noexcept {
  Checks checks;
  detail::adopt_kernel(checks, layer, AttentionGrid::tiles_heads_splits);
  detail::require_true_columns(checks, layer.cache);
  if (!detail::is_set(layer.kernel.query_rows)) layer.kernel.query_rows = 128;
  detail::lower_max_splits(layer.kernel, 256);
  return checks.result(layer);
}

DISPATCHPLAN_END_NAMESPACE
