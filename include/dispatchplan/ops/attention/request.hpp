// An attention layer, its cache, its kernel and one step's sequences, as the caller states them.
#pragma once

#include "../../layout/index_width.hpp"
#include "../../layout/ragged.hpp"
#include "../../planner/partials.hpp"
#include "../../planner/splitter.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Describes the cache of one attention layer. The keys and the values each have a pool of the
/// shape [pages, page_tokens, kv_heads, head size]. A layout with the heads outside the tokens
/// reaches the same offsets, and so is planned alike. Make one with `paged_cache` or
/// `contiguous_cache`.
struct KvCache {
  /// Whether a page table maps sequences to pages. Otherwise each sequence has one page of its own.
  bool is_paged = false;
  /// The number of pages in the whole pool. In a contiguous cache, this is the number of sequences.
  Size pages;
  Size page_tokens;  ///< The number of tokens that one page has room for.
  /// The type in which keys and values are stored, by default that of the queries.
  ElementType type = detail::unset<ElementType>;
  /// The elements from one page to the next, where keys, values or layers interleave.
  OptionalSize page_stride_elements = {};
  /// The length of one sequence's row in the page table. A paged cache requires it.
  Size table_columns = {};
  /// Whether sequences may share pages, as with a common prefix, and so hold more than the pool.
  bool shares_pages = false;
  /// The integer type of the kernel's offsets into the cache, if it is not the policy's index type.
  OffsetLimit limit = OffsetLimit::policy;
  /// Whether each value is a part of its key, as in latent attention, so that there is no value
  /// pool.
  bool has_values_in_keys = false;
};

/// Describes a key and value cache of `pages` pages with `page_tokens` tokens each, which a table
/// of 32-bit page numbers deals out to the sequences.
constexpr KvCache paged_cache(Size pages, Size page_tokens,
                              ElementType type = detail::unset<ElementType>) noexcept {
  return {true, pages, page_tokens, type};
}

/// Describes a key and value cache without a page table, which has room for `capacity` tokens for
/// each of its `sequences`.
constexpr KvCache contiguous_cache(Size sequences, Size capacity,
                                   ElementType type = detail::unset<ElementType>) noexcept {
  return {false, sequences, capacity, type};
}

/// A compiled attention kernel. One group takes one tile of a sequence's query rows for one key
/// head, and one split of that sequence's keys.
struct AttentionKernel {
  /// The compiled kernel's group size, registers and shared memory. The planner itself sets the
  /// name and the tile. A grid is cut into several launches only if this says `takes_base`.
  Kernel kernel = Kernel{}.with_group_size({128});
  Size key_tile = 128;  ///< The number of keys that a group takes in each step of its loop.
  /// The query rows that one group computes and stores. The query heads that share a key head are
  /// packed, so row r is token r / g and head r % g of those g. A decode kernel has the g rows of
  /// one token, or more if it pads them to a tile. This sizes the workspace, and so is required.
  Size query_rows = {};
  /// The threads per group of the kernel that combines the results of split keys. By default it has
  /// as many as the main kernel.
  OptionalSize combine_group_size = {};
};

/// The most keys that one sequence may have, with the padding of its last tile. A fixed split size
/// has the same limit.
inline constexpr uint64_t max_attention_keys = uint64_t{1} << 30;

/// The largest batch and sequence length that one attention plan must serve, as for a captured
/// graph.
struct AttentionBound {
  /// The most sequences in any forward pass that the plan must serve.
  Size batch;
  Size keys;  ///< The most keys that any one sequence has.
  /// The most query tokens of all sequences together. If this is left out, each has at most one.
  OptionalSize tokens = {};
};

/// Describes an attention layer, its cache and its kernel: all that is the same in every step.
struct AttentionRequest {
  Size heads;          ///< The number of query heads.
  Size kv_heads;       ///< The number of key and value heads, which must divide `heads`.
  Size head_dim;       ///< The number of elements in one head's query or key.
  KvCache cache = {};  ///< The cache that holds the keys and the values.
  ElementType type = ElementType::fp16;  ///< The type of the queries and of the output.
  AttentionKernel kernel = {};           ///< The compiled kernel that will run the layer.
  /// The rule by which a long sequence's keys are split among several groups.
  SplitRule split = splits::fill_device;
  OptionalSize value_dim = {};  ///< The head size of the values, by default `head_dim`.
  /// The most memory that the partial results of split keys may take.
  OptionalSize max_workspace_bytes = {};
  /// Whether the keys come from other tokens than the queries, and so may be fewer than those.
  bool is_cross_attention = false;
  /// The type of the partial results of split keys. It is fp32 by default if the queries are floats
  /// of up to 32 bits, and is otherwise required.
  ElementType partial_type = detail::unset<ElementType>;
};

/// The lengths of the sequences in one step (one forward pass) of a model, for `plan_attention`.
struct AttentionStep {
  /// The number of keys that each sequence attends to, including those of this step's own tokens.
  Lengths keys = {static_cast<const int*>(nullptr), Size{}};
  /// The number of query tokens of each sequence. If the list is empty, each has one, as in a
  /// decode.
  Lengths queries = {};
  /// The number of cache pages that each sequence holds, which may be left out. They are checked
  /// against the keys, the page table and the pool.
  Lengths pages = {};

  /// The number of query tokens of sequence i.
  [[nodiscard]] constexpr Size queries_of(uint64_t i) const noexcept {
    return queries.size() == 0 ? 1 : queries[i];
  }
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
