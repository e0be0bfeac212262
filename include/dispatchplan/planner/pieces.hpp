// Cuts a shape into equal pieces that each pass a test, such as fitting a 32-bit index, a binding
// or a single launch.
#pragma once

#include "../core/list.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A rectangular part of a job's work. A job that is too large for one launch is cut into several
/// pieces, and any other job is one piece. Both lists have an entry for each axis of the work.
struct Piece {
  detail::PlannedList<uint64_t> first = {};  ///< The piece's first item in the whole job.
  detail::PlannedList<uint64_t> shape = {};  ///< The piece's length in items.
};

namespace detail {

/// A `shape` that is cut into equal pieces, each of the shape `box`. The last piece on each axis
/// may be short. One axis may be stored in segments, and its pieces start anew in each segment.
struct Pieces {
  Dims shape;
  Dims box;
  uint32_t segment_axis = max_rank;  ///< The axis that has several segments, or `max_rank`.
  uint64_t segment_items = 0;

  /// The greatest length that a piece can have on `axis`: one segment if the axis is stored in
  /// segments, and otherwise the whole axis.
  [[nodiscard]] constexpr uint64_t longest(uint32_t axis) const noexcept {
    return axis == segment_axis ? segment_items : shape[axis];
  }

  /// The same shape and segments, cut into pieces of the shape `other`.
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

/// Grows the piece `smallest.box`, which must pass `fits`, in multiples of itself and up to the
/// lengths `most`. The last axis grows first. Each axis gets the fewest pieces that fit, and their
/// sizes are then evened out. This takes at most 66 calls of `fits` for each axis: 64 to bisect,
/// and one before and after.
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
    // A shorter piece can fail where a longer one passes, as its fold may have more idle groups.
    box[axis] =
        smaller(shape[axis], (even == longest || fits_with(even) ? even : longest) * granule);
  }
  return {shape, box};
}

/// Whether shortening a piece to `length` on one `axis` lets it grow twice as long on an earlier
/// one.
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

/// A shorter length for a piece on one axis. It cuts that axis into at least one more part, and is
/// at least `granule` items shorter, so it is 0 if the piece is only that long.
constexpr uint64_t next_shorter(const Pieces& pieces, uint32_t axis, uint64_t granule) noexcept {
  const uint64_t parts = divide_up(pieces.shape[axis], larger(pieces.box[axis], uint64_t{1}));
  return smaller(divide_up(pieces.shape[axis], parts + 1), pieces.box[axis] - granule);
}

/// Cuts a shape into few pieces that pass `fits`, in multiples of `smallest.box`, which must pass.
///
/// `grow_box` favours the inner axes, and can leave only slivers for the outer ones. Take a
/// transpose of 100 by 100 in which a piece may span 4901 elements of either matrix. The piece
/// grows to 1 by 50, which makes 200 pieces, while 34 by 34 makes 9. So each inner axis is capped
/// at a shorter length, and that cap is halved for as long as growing again gives fewer pieces.
template <class Fits>
constexpr Pieces cut_pieces(const Pieces& smallest, const Fits& fits) noexcept {
  Dims caps = smallest.shape;
  Pieces best = grow_box(smallest, caps, fits);
  if (best.count().fits(2)) return best;
  for (uint32_t rest = caps.size(); rest > 1; --rest) {
    const uint32_t axis = rest - 1;
    const uint64_t granule = smallest.box[axis];
    for (uint64_t cap = next_shorter(best, axis, granule); cap > 0; cap /= 2) {
      if (!frees_room(best, axis, round_up(cap, granule).unchecked(), fits)) break;
      Dims lower_caps = caps;
      lower_caps[axis] = cap;
      const Pieces next = grow_box(smallest, lower_caps, fits);
      if (!less(next.count(), best.count())) break;
      best = next;
      caps = lower_caps;
    }
  }
  return best;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
