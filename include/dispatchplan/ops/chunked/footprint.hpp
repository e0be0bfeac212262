// The buffers that the Ascend kernel of the gated delta rule keeps on chip.
#pragma once

#include "../../core/size.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The sizes, in elements, that decide how many bytes a kernel keeps on chip: its *footprint*.
struct ChunkTile {
  Size chunk;  ///< The tokens of one chunk.
  Size k;      ///< The length of a key, padded as the plan's `align_k` is.
  Size v;      ///< The columns of V that a core computes at a time.
  Size dv;     ///< The length of a whole value.
};

/// The buffers that MindSpore Lite's kernel keeps in the unified buffer. For another kernel, write
/// a type with the same two functions.
struct DeltaRuleFootprint {
  /// Whether the kernel keeps its attention scores and its recurrent state in the same on-chip
  /// bytes. If this is false, it still does so when all columns of V fit on chip at once.
  bool overlay = true;

  /// The bytes of the FP16 output queue, which lies before the scratch area.
  [[nodiscard]] static constexpr Size queue_bytes(const ChunkTile& t) noexcept {
    return t.v * max_of(t.k, t.chunk) * 2;
  }

  /// Adds the FP32 scratch buffers, each of which starts at a multiple of 32 bytes. The layout has
  /// the members `add(name, bytes)` and `overlay(name, bytes)`.
  template <class Layout>
  constexpr void add_scratch(Layout& layout, const ChunkTile& t) const noexcept {
    const Size per_token = t.chunk * 4;
    const Size state = t.k * 4 * t.v;
    const Size longest = max_of(t.k, t.chunk);
    layout.add("k", per_token * t.k);
    layout.add("k_decayed", per_token * t.k);
    layout.add("decay_mask", per_token * t.chunk);
    layout.add("v", per_token * t.v);
    layout.add("scores", per_token * t.chunk);
    if (overlay || t.dv.fits(t.v)) {
      layout.overlay("state", state);
    } else {
      layout.add("state", state);
    }
    layout.add("attention", per_token * t.v);
    layout.add("gate_sums", per_token);
    layout.add("delta", max_of(longest, t.v) * 4);
    layout.add("dot", longest * 4);
    layout.add("gate_exps", per_token);
    layout.add("beta", per_token);
  }
};

DISPATCHPLAN_END_NAMESPACE
