// The cache of an attention layer's keys and values, and its pools as the tensors of a problem.
#pragma once

#include "../../planner/blocks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Describes the cache of one attention layer. The keys and the values each have a pool of the
/// shape [pages, page_tokens, kv_heads, head size]. A layout with the heads outside the tokens
/// reaches the same offsets, and so needs no strides. Make one with `paged_cache` or
/// `contiguous_cache`.
struct KvCache {
  /// Whether a page table maps sequences to pages. Otherwise each sequence has one page of its own.
  bool is_paged = false;
  /// The number of pages in the whole pool. In a contiguous cache, this is the number of sequences.
  Size pages;
  Size page_tokens;  ///< The number of tokens that one page has room for.
  /// The type in which keys and values are stored, by default that of the queries. With a `format`,
  /// this is the type of the scales, unless the format has its own.
  ElementType type = detail::unset<ElementType>;
  /// The elements from one page to the next, by default the size of a page. Give it where keys,
  /// values or layers interleave.
  OptionalSize page_stride_elements = {};
  /// The length of a row of the page table. A paged cache requires it, unless it `has_page_list`.
  Size table_columns = {};
  /// Whether sequences may share pages, as with a common prefix, and so hold more than the pool.
  bool shares_pages = false;
  /// The integer type of the kernel's offsets into the cache. By default it is the type of the
  /// kernel's other offsets, `AttentionKernel::limit`.
  OffsetLimit limit = OffsetLimit::policy;
  /// Whether each value is a part of its key, as in latent attention. There is then no value pool.
  bool has_values_in_keys = false;

  /// The elements from one token of a page to the next. Give this and `head_stride_elements`, or
  /// neither for a pool in the order [pages, page_tokens, kv_heads, head size].
  OptionalSize token_stride_elements = {};
  OptionalSize head_stride_elements = {};  ///< The elements from one key head to the next.
  /// The format of a quantized cache, whose blocks lie along the head size. It adds tensors such as
  /// "key_scales" and "value_scales".
  BlockFormat format = detail::unset_format();
  /// The strides of the scales from one page, one token and one head to the next, counted in
  /// scales. Leave this empty if the scales are contiguous.
  Shape scale_strides = {};

  /// Whether the cache forgets what lies before the window. A row of the page table then starts at
  /// the page of the first key that is seen, and a contiguous cache is a ring.
  bool starts_at_window = false;
  /// Whether the page table has no rows, but lists the pages of one sequence after those of the
  /// other. It lists only pages with keys that are seen.
  bool has_page_list = false;
  ElementType table_type = ElementType::i32;  ///< The page table's type: i32, u32 or i64.
};

/// Describes a key and value cache of `pages` pages with `page_tokens` tokens each, which a table
/// of page numbers deals out to the sequences.
constexpr KvCache paged_cache(Size pages, Size page_tokens,
                              ElementType type = detail::unset<ElementType>) noexcept {
  return {true, pages, page_tokens, type};
}

/// Describes a cache without a page table, with room for `capacity` tokens in each of `sequences`.
constexpr KvCache contiguous_cache(Size sequences, Size capacity,
                                   ElementType type = detail::unset<ElementType>) noexcept {
  return {false, sequences, capacity, type};
}

namespace detail {

constexpr bool has_table_rows(const KvCache& cache) noexcept {
  return cache.is_paged && !cache.has_page_list;
}

/// The elements from one page, one token and one head to the next, in a pool of heads of `dim`.
constexpr Shape pool_strides(const KvCache& cache, Size kv_heads, Size dim) noexcept {
  const Size head = cache.head_stride_elements.value_or(dim);
  const Size token = cache.token_stride_elements.value_or(kv_heads * dim);
  const Size page = cache.token_stride_elements.given()
                        ? max_of(cache.page_tokens * token, kv_heads * head)
                        : cache.page_tokens * token;
  return {cache.page_stride_elements.value_or(page), token, head};
}

/// Checks that a pool's strides, which may nest in any order, keep its heads of `dim` apart.
constexpr void check_pool_strides(Checks& checks, const KvCache& cache, Size kv_heads,
                                  Size dim) noexcept {
  const char* const names[] = {"page stride", "token stride", "head stride"};
  const Shape lengths = {cache.pages, cache.page_tokens, kv_heads};
  const Shape strides = pool_strides(cache, kv_heads, dim);
  if (!cache.token_stride_elements.given()) {
    checks.at_least(ErrorCode::too_small, names[0], strides[0],
                    checks.size("elements of a page", lengths[1] * strides[1]),
                    "it spans a whole page");
    return;
  }
  // Each stride must span a head, and the other dimensions whose strides are no larger. The page
  // stride is tested last, so that a fault names a stride that the caller gave.
  constexpr uint32_t page_last[] = {2, 1, 0};
  for (const uint32_t i : page_last) {
    Size inside = less(1, lengths[i]) ? dim : 0;
    for (uint32_t j = 0; inside != 0 && j < 3; ++j) {
      if (j != i && !less(strides[i], strides[j]))
        inside = inside + last_of(lengths[j]) * strides[j];
    }
    checks.at_least(ErrorCode::too_small, names[i], strides[i], checks.size(names[i], inside),
                    "it spans all that has a smaller stride");
  }
}

/// Validates a cache whose type and format are filled in, for heads of these sizes.
constexpr void check_cache(Checks& checks, const KvCache& cache, Size kv_heads, Size key_dim,
                           Size value_dim) noexcept {
  checks.at_least(ErrorCode::too_small, "tokens per page of the cache", cache.page_tokens,
                  cache.is_paged ? 1 : 0,
                  "describe the cache with paged_cache or contiguous_cache");
  checks.narrow<int32_t>("pages of the pool", cache.pages);
  checks.required("cache.table_columns", !has_table_rows(cache) || is_set(cache.table_columns),
                  "give the length of one sequence's row in the page table");
  if (has_table_rows(cache)) checks.size("cache.table_columns", cache.table_columns);
  checks.supported("a page list for a contiguous cache", true,
                   cache.is_paged || !cache.has_page_list, "use paged_cache");
  checks.at_most(ErrorCode::too_large, "value head size", value_dim,
                 cache.has_values_in_keys ? key_dim.unchecked() : size_max,
                 "with has_values_in_keys, a value is a part of its key");
  checks.supported("only one of a token stride and a head stride", true,
                   cache.token_stride_elements.given() == cache.head_stride_elements.given(),
                   "give both, since each depends on the other");
  if (cache.scale_strides.size() != 0) {
    checks.equal("number of scale strides", cache.scale_strides.given(), 3,
                 "give those of a page, a token and a head");
  }
  checks.supported("a page table of this type", true,
                   cache.table_type == ElementType::i32 || cache.table_type == ElementType::u32 ||
                       cache.table_type == ElementType::i64,
                   "use i32, u32 or i64");
  checks.bits("cache type", cache.type);
  check_block_format(checks, cache.format, false);
  check_single_rows(checks, cache.format);
  if (!checks.ok()) return;
  const uint64_t each = elements_per_entry(cache.format).unchecked();
  const char* help = "a head of this cache is whole blocks or bytes";
  checks.multiple("head size", key_dim, each, help);
  if (!cache.has_values_in_keys) checks.multiple("value head size", value_dim, each, help);
  check_pool_strides(checks, cache, kv_heads, max_of(key_dim, value_dim));
}

/// Attaches the tensors of the key pool or the value pool of a valid cache. `tokens` says how far
/// into a page the kernel computes offsets.
template <class AnyProblem>
constexpr void add_pool(Checks& checks, AnyProblem& job, const Policy& policy, const KvCache& cache,
                        const BlockNames& names, Size kv_heads, Size dim,
                        const Along& tokens) noexcept {
  const uint32_t first = add_blocks(checks, job, policy,
                                    {names,
                                     cache.format,
                                     {cache.pages, cache.page_tokens, kv_heads},
                                     {whole, tokens, whole},
                                     dim,
                                     1,
                                     cache.type});
  for (uint32_t t = first; checks.ok() && t < job.tensors().size(); ++t) {
    Tensor& tensor = job.tensors()[t];
    // `add_blocks` sets a limit only on blocks of several elements, which are guarded in bytes.
    if (cache.limit != OffsetLimit::policy)
      tensor.limit = tensor.limit == OffsetLimit::policy ? cache.limit : in_bytes(cache.limit);
    if (t == first) {
      for (const Size stride : pool_strides(cache, kv_heads, dim)) {
        tensor.strides.push_back(
            stride_in_entries(checks, "stride of the cache", cache.format, stride));
      }
    } else if (tensor.shape.size() == 4) {  // These are the scales or the zero points.
      tensor.strides = cache.scale_strides;
    }
    if (tensor.strides.size() != 0) tensor.strides.push_back(1);
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
