// The order in which the groups of a GEMM take their tiles.
#pragma once

#include "../../core/arithmetic.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Names one tile of a GEMM's output by its place among the tiles.
template <class Index>
struct GemmTile {
  Index m = 0;  ///< The tile lies in this row of tiles.
  Index n = 0;  ///< The tile lies in this column of tiles.
};

/// Gives the tile of group `id` < tiles_m * tiles_n in grouped order: down a band of `band` >= 1
/// tile rows, then to the right, so that groups which run together share their operands in the
/// cache.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr GemmTile<Index> grouped_tile(Index id, Index tiles_m,
                                                                Index tiles_n,
                                                                Index band) noexcept {
  const Span<Index> rows = detail::nth_span(tiles_m, band, id / tiles_n / band);
  const Index in_band = id - rows.first * tiles_n;
  return {rows.first + in_band % rows.count, in_band / rows.count};
}

DISPATCHPLAN_END_NAMESPACE
