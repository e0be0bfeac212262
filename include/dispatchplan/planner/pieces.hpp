// Cuts a shape into equal boxes that each pass a test, such as fitting a 32-bit index, a binding or
// a single launch.
#pragma once

#include "../core/list.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A rectangular part of a job's work. A job that is too large for one launch is cut into several
/// such pieces, and otherwise it is one. Both lists have an entry for each axis of the work.
struct Piece {
  /// The coordinates in the whole job at which this rectangular part of it starts, on each axis of
  /// the work.
  detail::PlannedList<uint64_t> first = {};
  /// The length of this rectangular part of a job, in items, on each axis of the work.
  detail::PlannedList<uint64_t> shape = {};
};

namespace detail {

/// A shape that is cut into equal boxes. The last box on each axis may be short. One axis may be
/// stored in segments, and its boxes then start anew in each segment.
struct Pieces {
  Dims shape;
  Dims box;
  uint32_t segment_axis = max_rank;  ///< The axis that has several segments, or `max_rank`.
  uint64_t segment_items = 0;

  /// The most items of an axis that one box can have.
  [[nodiscard]] constexpr uint64_t longest(uint32_t axis) const noexcept {
    return axis == segment_axis ? segment_items : shape[axis];
  }

  /// The same shape and segments, cut into other boxes.
  [[nodiscard]] constexpr Pieces with_box(const Dims& other) const noexcept {
    return {shape, other, segment_axis, segment_items};
  }

  [[nodiscard]] constexpr uint64_t boxes_on(uint32_t axis) const noexcept {
    const uint64_t each = longest(axis);
    return shape[axis] / each * divide_up(each, box[axis]) +
           divide_up(shape[axis] % each, box[axis]);
  }

  [[nodiscard]] constexpr Size count() const noexcept {
    Size boxes = 1;
    for (uint32_t axis = 0; axis < shape.size(); ++axis) {
      if (box[axis] != shape[axis]) boxes = boxes * boxes_on(axis);
    }
    return boxes;
  }

  /// Piece i, with the last axis fastest.
  constexpr Piece operator[](uint64_t i) const noexcept {
    Piece piece{shape, shape};
    for (uint32_t rest = shape.size(); rest > 0; --rest) {
      const uint32_t axis = rest - 1;
      piece.first[axis] = 0;
      if (box[axis] == shape[axis]) continue;
      const uint64_t n = i % boxes_on(axis);
      i /= boxes_on(axis);
      const uint64_t per_segment = divide_up(longest(axis), box[axis]);
      const Span<> segment = nth_span(shape[axis], longest(axis), n / per_segment);
      const Span<> span = nth_span(segment.count, box[axis], n % per_segment);
      piece.first[axis] = segment.first + span.first;
      piece.shape[axis] = span.count;
    }
    return piece;
  }
};

/// Grows the smallest box, which must pass `fits`, in multiples of itself and up to `most`. The
/// last axis grows first. Each axis gets the fewest pieces that fit, and their sizes are then
/// evened out. This takes at most 66 tests for each axis.
template <class Fits>
constexpr Pieces grow_box(const Pieces& smallest, const Dims& most, const Fits& fits) noexcept {
  const Dims& shape = smallest.shape;
  Dims box = smallest.box;
  for (uint32_t rest = shape.size(); rest > 0; --rest) {
    const uint32_t axis = rest - 1;
    const uint64_t granule = box[axis];
    if (granule >= most[axis]) continue;
    const auto fits_with = [&](uint64_t granules) {
      box[axis] = smaller(shape[axis], granules * granule);
      return fits(box);
    };
    const uint64_t all = divide_up(shape[axis], granule);
    const uint64_t allowed = divide_up(most[axis], granule);
    const uint64_t longest = fits_with(allowed) ? allowed : bisect(1, allowed, fits_with);
    const uint64_t even = divide_up(all, divide_up(all, longest));
    // A shorter box can fail where a longer one passes, since its fold may have more idle groups.
    box[axis] =
        smaller(shape[axis], (even == longest || fits_with(even) ? even : longest) * granule);
  }
  return {shape, box};
}

/// Whether shortening one axis of a box to `length` lets an axis before it become twice as long.
template <class Fits>
constexpr bool frees_room(const Pieces& pieces, uint32_t axis, uint64_t length,
                          const Fits& fits) noexcept {
  for (uint32_t outer = 0; outer < axis; ++outer) {
    Dims box = pieces.box;
    box[axis] = length;
    box[outer] = smaller(box[outer] * 2, pieces.shape[outer]);
    if (box[outer] != pieces.box[outer] && fits(box)) return true;
  }
  return false;
}

/// Cuts a shape into few pieces that pass `fits`, in multiples of the smallest box, which must
/// pass.
///
/// The plain cut keeps the inner axes longest. That can fill a limit so exactly that only slivers
/// are left for the outer axes, as in a transpose, so this also tries shorter inner axes.
template <class Fits>
constexpr Pieces cut_pieces(const Pieces& smallest, const Fits& fits) noexcept {
  Pieces best = grow_box(smallest, smallest.shape, fits);
  if (best.count().fits(2)) return best;
  Dims most = smallest.shape;
  for (uint32_t rest = most.size(); rest > 1; --rest) {
    const uint32_t axis = rest - 1;
    const uint64_t granule = smallest.box[axis];
    const uint64_t longest = larger(best.box[axis], uint64_t{1});
    const uint64_t one_more = divide_up(most[axis], divide_up(most[axis], longest) + 1);
    for (uint64_t length = smaller(one_more, best.box[axis] - granule); length > 0; length /= 2) {
      if (!frees_room(best, axis, round_up(length, granule).unchecked(), fits)) break;
      Dims shorter = most;
      shorter[axis] = length;
      const Pieces next = grow_box(smallest, shorter, fits);
      if (!less(next.count(), best.count())) break;
      best = next;
      most = shorter;
    }
  }
  return best;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
