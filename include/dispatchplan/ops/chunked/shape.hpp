// The shape of a chunked linear-attention layer, and of its packed batches.
#pragma once

#include "../../core/checks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A layer that runs the gated delta rule in chunks. The first five fields are required. If
/// `batch`, `value_heads` or `dv` is 0, the plan is empty. But a packed batch that has tokens and
/// no sequence to hold them is refused.
struct ChunkedShape {
  Size batch;        ///< The number of sequences.
  Size tokens;       ///< The tokens of all sequences if they are packed, and otherwise of each.
  Size value_heads;  ///< The heads of V, each of which has a dk by dv state for every sequence.
  Size dk;           ///< The elements of one head's key or query.
  Size dv;           ///< The elements of one head's value.
  /// The heads of Q and K. Their number divides `value_heads`, and is by default the same.
  OptionalSize key_heads = {};
  Size chunk = 64;  ///< The tokens of one chunk.
};

/// A `ChunkedShape` as a plan holds it, after validation.
struct ChunkedDims {
  uint64_t batch = 0;   ///< The number of sequences.
  uint64_t tokens = 0;  ///< The tokens of all sequences if they are packed, and otherwise of each.
  uint64_t value_heads = 0;  ///< The heads of V.
  uint64_t dk = 0;           ///< The elements of one head's key or query.
  uint64_t dv = 0;           ///< The elements of one head's value.
  uint64_t key_heads = 0;    ///< The heads of Q and K.
  uint64_t chunk = 0;        ///< The tokens of one chunk.
};

/// One unit of independent work in a chunked layer: a tile of the columns of V, for one head of one
/// sequence. Its group walks that sequence's chunks in order.
template <class Index>
struct ChunkedItem {
  Index sequence = 0;  ///< The sequence that the item belongs to.
  Index head = 0;      ///< The item's value head.
  Index v_tile = 0;    ///< The tile of V's columns that the item computes.
};

/// Finds the sequence, the head and the tile of V's columns of work item i. Items are numbered in
/// that order, with the tile changing fastest.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr ChunkedItem<Index> chunked_item(Index i, Index value_heads,
                                                                   Index v_tiles) noexcept {
  return {i / v_tiles / value_heads, i / v_tiles % value_heads, i % v_tiles};
}

namespace detail {

constexpr ChunkedDims check_chunked(Checks& checks, const ChunkedShape& shape) noexcept {
  ChunkedDims dims;
  dims.batch = checks.size("batch", shape.batch);
  dims.tokens = checks.size("tokens", shape.tokens);
  dims.value_heads = checks.size("value heads", shape.value_heads);
  dims.dk = checks.positive("dk", shape.dk);
  dims.dv = checks.size("dv", shape.dv);
  dims.chunk = checks.positive("chunk size", shape.chunk);
  dims.key_heads = checks.size("key heads", shape.key_heads.value_or(shape.value_heads));
  if (dims.value_heads != 0 && dims.value_heads != dims.key_heads) {
    checks.multiple("number of value heads", dims.value_heads,
                    checks.positive("key heads", dims.key_heads),
                    "each key head serves a whole number of value heads");
  }
  return dims;
}

/// Refuses packed tokens that belong to no sequence, since an empty plan would leave their output
/// unwritten.
constexpr void check_packed(Checks& checks, const ChunkedDims& dims) noexcept {
  if (dims.tokens == 0) return;
  checks.at_least(ErrorCode::too_small, "batch", dims.batch, 1,
                  "packed tokens need a sequence; give the number of sequences, or no tokens");
}

/// Whether the layer has a recurrent state, which must be written even for a batch without tokens.
constexpr bool has_state(const ChunkedDims& dims) noexcept {
  return dims.batch != 0 && dims.value_heads != 0 && dims.dv != 0;
}

/// Checks that `cu_seqlens` has batch + 1 entries that rise from 0 to the token count.
template <class Int>
constexpr void check_cu_seqlens(Checks& checks, const ChunkedDims& dims, const Int* cu_seqlens,
                                Size count) noexcept {
  checks.equal("number of entries of cu_seqlens", count, dims.batch + 1,
               "give one more than there are sequences");
  checks.storage("number of entries of cu_seqlens", cu_seqlens, count, count);
  if (!checks.ok()) return;
  checks.equal("first entry of cu_seqlens", cu_seqlens[0], 0,
               "the first sequence starts at token 0");
  for (uint64_t i = 0; checks.ok() && i < dims.batch; ++i) {
    checks.of_entry("entry", i + 1, [&] {
      checks.at_least(ErrorCode::too_small, "cu_seqlens", cu_seqlens[i + 1],
                      Size{cu_seqlens[i]}.unchecked(),
                      "it holds running totals, which never decrease");
    });
  }
  checks.equal("last entry of cu_seqlens", cu_seqlens[dims.batch], dims.tokens,
               "it is the token count");
}

/// The tokens of sequence i, from valid `cu_seqlens`.
template <class Int>
constexpr uint64_t sequence_length(const Int* cu_seqlens, uint64_t i) noexcept {
  return Size{cu_seqlens[i + 1]}.unchecked() - Size{cu_seqlens[i]}.unchecked();
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
