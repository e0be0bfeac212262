// An attention layer, its cache, its kernel and one step's sequences, as the caller states them.
#pragma once

#include "../../layout/index_width.hpp"
#include "../../layout/ragged.hpp"
#include "../../planner/splitter.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The default of `KvCache::type`, which stands for the type of the request's queries.
inline constexpr ElementType type_of_queries = static_cast<ElementType>(UINT8_MAX);

/// The keys of one layer, and alike its values, as [pages, page_tokens, kv_heads, head size]. Pages
/// that hold their heads outermost reach the same offsets. Use `paged_cache` or `contiguous_cache`.
struct KvCache {
  bool is_paged = false;
  Size pages;        ///< The pages of the whole pool. In a contiguous cache, each is a sequence.
  Size page_tokens;  ///< The tokens that a page has room for.
  ElementType type = type_of_queries;  ///< The type in which keys and values are stored.
  /// The elements from one page to the next, where keys, values or layers interleave.
  OptionalSize page_stride_elements = {};
  /// The entries for each sequence in the page table, by default the most that a sequence holds.
  OptionalSize table_columns = {};
  /// Whether sequences may share pages, as with a common prefix, and so hold more than the pool.
  bool shares_pages = false;
  OffsetLimit limit = OffsetLimit::policy;  ///< The type of the kernel's offsets into the pool.
  /// Whether each value is a part of its key, as in latent attention, so that there is no value
  /// pool.
  bool has_values_in_keys = false;
};

/// A pool of `pages` pages, which a table of 32-bit page numbers deals out to the sequences.
constexpr KvCache paged_cache(Size pages, Size page_tokens,
                              ElementType type = type_of_queries) noexcept {
  return {true, pages, page_tokens, type};
}

/// A cache that has room for `capacity` tokens for each of its `sequences`.
constexpr KvCache contiguous_cache(Size sequences, Size capacity,
                                   ElementType type = type_of_queries) noexcept {
  return {false, sequences, capacity, type};
}

/// A compiled attention kernel. One group takes one tile of a sequence's query rows for one key
/// head, and one split of that sequence's keys.
struct AttentionKernel {
  /// The group size, registers and shared memory. The planner sets the name, the tile and
  /// `takes_base`.
  Kernel kernel = Kernel{}.with_group_size({128});
  Size key_tile = 128;  ///< The kernel steps through the keys in tiles of this many.
  /// The query rows that one group computes and stores. The query heads that share a key head are
  /// packed, so row r is token r / g and head r % g of those g. By default a group has the g rows
  /// of one token. A kernel that stores a whole padded tile of partials must give that tile's rows.
  OptionalSize query_rows = {};
  OptionalSize combine_group_size =
      {};  ///< By default, this is the main kernel's number of threads.
};

/// The most keys of one sequence, with the padding of its last tile, and the most of one split.
inline constexpr uint64_t max_attention_keys = uint64_t{1} << 30;

/// The largest step that one plan must serve, as for a captured graph.
struct AttentionBound {
  Size batch;  ///< The most sequences.
  Size keys;   ///< The most keys of any sequence.
  /// The most query tokens of all sequences together. If this is left out, each has at most one.
  OptionalSize tokens = {};
};

/// An attention layer.
struct AttentionRequest {
  Size heads;
  Size kv_heads;  ///< The key heads, which must divide `heads`.
  Size head_dim;
  KvCache cache = {};
  ElementType type = ElementType::fp16;  ///< The type of the queries and of the output.
  AttentionKernel kernel = {};
  SplitRule split = splits::fill_device;  ///< A size counts keys.
  OptionalSize value_dim = {};            ///< The head size of the values, by default `head_dim`.
  OptionalSize max_workspace_bytes = {};
  /// Whether the keys come from other tokens than the queries, and so may be fewer than those.
  bool is_cross_attention = false;
};

/// The sequences of one step.
struct AttentionStep {
  Lengths keys;  ///< The keys of each sequence, with those of this step's tokens.
  Lengths queries =
      {};              ///< The query tokens of each sequence. If these are left out, each has one.
  Lengths pages = {};  ///< The pages that each sequence holds, if the caller wants them checked.

  /// The query tokens of sequence i.
  [[nodiscard]] constexpr Size queries_of(uint64_t i) const noexcept {
    return queries.size() == 0 ? 1 : queries[i];
  }
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
