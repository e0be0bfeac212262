// A planned grid, and its launches.
#pragma once

#include "../core/range.hpp"
#include "launch.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The number of launches along one axis of a job that is cut into pieces of `box` tiles.
template <class T>
constexpr T split_count(T extent, T tile, T box) noexcept {
  return divide_up(divide_up(extent, tile), box);
}

/// The items of launch i along one axis of a job that is cut into pieces of `box` tiles.
template <class T>
constexpr Span<T> split_items(T extent, T tile, T box, T i) noexcept {
  return nth_span(extent, box * tile, i);
}

struct DispatchMaker;

}  // namespace detail

/// The plan for one kernel over one extent of work. It is a range of `Launch`, which is empty if
/// there is no work.
///
/// The extent is cut into tiles, and a group computes a tile. Usually one launch has a group for
/// each tile. If the device allows too few groups for that, the kernel's `Oversize` strategy
/// decides. `Fold` spreads the tiles over a grid of another shape, and `Loop` gives each group
/// several tiles, both in one launch. If the policy allows pieces, the tiles are cut into equal
/// pieces, of which the last on each axis may be short; launch i is piece i, with x fastest. Only
/// one piece is stored, so a plan of 10^9 launches costs no more than a plan of one.
class Dispatch : public detail::Range<Dispatch> {
 public:
  /// Makes a plan without launches.
  constexpr Dispatch() noexcept = default;

  /// The number of launches.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return count_; }

  /// Returns launch i. An index past the end stops the program.
  DISPATCHPLAN_INLINE constexpr Launch operator[](uint64_t i) const noexcept {
    detail::require_index(i, count_);
    Launch launch = whole_;
    if (DISPATCHPLAN_UNLIKELY(count_ > 1)) {
      i = narrow_to_box(launch, 0, i);
      i = narrow_to_box(launch, 1, i);
      narrow_to_box(launch, 2, i);
      launch.groups = detail::fewer_groups(launch.tiles, launch.groups, launch.oversize);
    }
    return launch;
  }

 private:
  friend class Policy;
  friend struct detail::DispatchMaker;

  // The number i of a piece has one digit for each axis, x first. This narrows `axis` of the launch
  // to the piece that the lowest digit names, and returns the other digits.
  DISPATCHPLAN_INLINE static constexpr uint64_t narrow_to_box(Launch& launch, int axis,
                                                              uint64_t i) noexcept {
    const uint64_t tile = launch.tile[axis];
    const uint64_t boxes = detail::split_count(launch.extent[axis], tile, launch.tiles[axis]);
    const Span<> items =
        detail::split_items(launch.extent[axis], tile, launch.tiles[axis], i % boxes);
    launch.base[axis] = items.first;
    launch.extent[axis] = items.count;
    launch.tiles[axis] = detail::divide_up(items.count, tile);
    return i / boxes;
  }

  Launch whole_{};  // The whole job, but with the groups and tiles of a full piece.
  uint64_t count_ = 0;
};

namespace detail {

/// Lets an operator make a `Dispatch` of launches that it has already checked.
struct DispatchMaker {
  static constexpr Dispatch single(const Launch& launch) noexcept {
    Dispatch plan;
    plan.whole_ = launch;
    plan.count_ = 1;
    return plan;
  }

  /// Covers `extent` with launches like `first`. On an axis where that launch is shorter than
  /// `extent`, it must be whole tiles.
  static constexpr Dispatch repeated(const Launch& first, const Xyz<uint64_t>& extent) noexcept {
    Dispatch plan = single(first);
    plan.whole_.extent = extent;
    plan.count_ = volume(cover(extent, first.extent)).unchecked();
    return plan;
  }
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
