// Cuts a problem into equal boxes that each pass a test. The operators use it to stay within a
// 32-bit index, a binding or a single launch.
#pragma once

#include "../core/list.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// One box of a problem.
struct Piece {
  Dims first;
  Dims shape;
};

/// A problem's shape, cut into boxes. The last box on each axis may be short.
struct Pieces {
  Dims shape;
  Dims box;

  [[nodiscard]] constexpr Size count() const noexcept {
    Size boxes = 1;
    for (uint32_t axis = 0; axis < shape.size(); ++axis) {
      if (box[axis] != shape[axis]) boxes = boxes * divide_up(shape[axis], box[axis]);
    }
    return boxes;
  }

  /// Piece i, with the last axis fastest.
  constexpr Piece operator[](uint64_t i) const noexcept {
    Piece piece{shape, shape};
    for (uint32_t axis = shape.size(); axis > 0; --axis) {
      const uint64_t boxes = divide_up(shape[axis - 1], box[axis - 1]);
      const Span<> span = nth_span(shape[axis - 1], box[axis - 1], i % boxes);
      i /= boxes;
      piece.first[axis - 1] = span.first;
      piece.shape[axis - 1] = span.count;
    }
    return piece;
  }
};

/// Cuts a shape without zeros at multiples of `granules`, so that `fits(box)` holds. The last axis
/// stays longest, and the pieces of each axis are evened out. If a box fits, every smaller one
/// must. If none does, the result has the smallest box. It takes at most 64 tests per axis.
template <class Fits>
constexpr Pieces cut_pieces(const Dims& shape, const Dims& granules, const Fits& fits) noexcept {
  Dims box = shape;
  for (uint32_t axis = 0; axis < shape.size(); ++axis) {
    box[axis] = smaller(shape[axis], granules[axis]);
  }
  if (!fits(box)) return {shape, box};
  for (uint32_t rest = shape.size(); rest > 0; --rest) {
    const uint32_t axis = rest - 1;
    const auto fits_with = [&](uint64_t steps) {
      box[axis] = smaller(shape[axis], steps * granules[axis]);
      return fits(box);
    };
    const uint64_t steps = divide_up(shape[axis], granules[axis]);
    if (fits_with(steps)) continue;
    const uint64_t pieces = divide_up(steps, largest_that(1, steps, fits_with));
    box[axis] = divide_up(steps, pieces) * granules[axis];
  }
  return {shape, box};
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
