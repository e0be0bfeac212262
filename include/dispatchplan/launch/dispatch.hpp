// A planned grid, and its launches.
#pragma once

#include "../core/range.hpp"
#include "../core/xyz.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// What a kernel can do about a grid that its device does not accept. The values are frozen.
enum Oversize : uint8_t {
  Refuse = 0,  ///< Nothing: its group id is its tile.
  LoopX = 1,   ///< It loops over tiles on the named axes, with `loop_trips` and `loop_tile`.
  LoopY = 2,
  LoopXY = 3,
  LoopZ = 4,
  LoopXZ = 5,
  LoopYZ = 6,
  Loop = 7,   ///< It loops on every axis.
  Fold = 8,   ///< It finds its tile with `fold_tile`, even in a grid that needed no fold.
  Split = 9,  ///< Nothing, but the host launches it several times and applies each `base`.
};

/// One call of the API, and the numbers that its kernel needs. `tiles`, `tile` and `extent` fit
/// the kernel's index type.
struct Launch {
  Xyz<uint32_t> groups = {0, 0, 0};  ///< At least 1 on each axis, in any launch of a plan.
  Xyz<uint32_t> group_size = {};
  uint64_t shared_bytes = 0;
  Xyz<uint64_t> tile = {};         ///< Items per group.
  Xyz<uint64_t> tiles = {};        ///< Differs from `groups` only under a fold or a loop.
  Xyz<uint64_t> extent = {};       ///< Its exact items: what the bounds guard compares with.
  Xyz<uint64_t> base = {0, 0, 0};  ///< Its first item in the whole job; 0 unless split.
  Oversize oversize = Refuse;      ///< How its kernel finds its tiles.

  /// groups * group size, for APIs such as OpenCL that count threads.
  [[nodiscard]] constexpr Xyz<uint64_t> threads() const noexcept {
    return {uint64_t{groups.x} * group_size.x, uint64_t{groups.y} * group_size.y,
            uint64_t{groups.z} * group_size.z};
  }

  /// The padding of the last tile on each axis. Where it is 0, no bounds guard is needed.
  [[nodiscard]] constexpr Xyz<uint64_t> idle_items() const noexcept {
    return {tiles.x * tile.x - extent.x, tiles.y * tile.y - extent.y, tiles.z * tile.z - extent.z};
  }

  /// The valid items of the last tile on each axis, from 1 to the whole tile.
  [[nodiscard]] constexpr Xyz<uint64_t> tail() const noexcept {
    const Xyz<uint64_t> idle = idle_items();
    return {tile.x - idle.x, tile.y - idle.y, tile.z - idle.z};
  }

  /// Groups without a tile. Only a fold has any, and fewer than groups.y * groups.z.
  [[nodiscard]] constexpr uint64_t idle_groups() const noexcept {
    return oversize == Fold ? detail::volume(groups).value() - detail::volume(tiles).value() : 0;
  }
};

/// The plan for one kernel over one extent: a range of launches, empty for a skip.
///
/// The extent is cut into tiles, and a group computes a tile. Usually one launch has a group for
/// each. A fold or a loop still makes one launch, whose groups differ from its tiles. A split cuts
/// the tiles into equal boxes, of which the last on each axis may be short; launch i is box i, with
/// x fastest. Only one box is stored, so a plan of 10^9 launches costs no more than a plan of one.
class Dispatch : public detail::Range<Dispatch> {
 public:
  /// The number of launches.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return count_; }

  /// Launch i. Past the last, as in every plan, a default value: here one of no groups.
  DISPATCHPLAN_INLINE constexpr Launch operator[](uint64_t i) const noexcept {
    if (i >= count_) return {};
    Launch launch = whole_;
    if (count_ > 1) {
      i = narrow_to_box(launch, 0, i);
      i = narrow_to_box(launch, 1, i);
      narrow_to_box(launch, 2, i);
    }
    return launch;
  }

 private:
  friend class Policy;

  // Narrows one axis to its part of box i, and gives the box's number on the axes after it.
  DISPATCHPLAN_INLINE static constexpr uint64_t narrow_to_box(Launch& launch, int axis,
                                                              uint64_t i) noexcept {
    const uint64_t each = launch.groups[axis];
    const uint64_t boxes = detail::divide_up(launch.tiles[axis], each);
    const Span<> items = detail::nth_span(launch.extent[axis], each * launch.tile[axis], i % boxes);
    launch.base[axis] = items.first;
    launch.extent[axis] = items.count;
    launch.tiles[axis] = detail::divide_up(items.count, launch.tile[axis]);
    launch.groups[axis] = static_cast<uint32_t>(launch.tiles[axis]);
    return i / boxes;
  }

  Launch whole_{};  // The whole job, but with the groups of a full box.
  uint64_t count_ = 0;
};

namespace detail {

constexpr bool loops_on(Oversize oversize, int axis) noexcept {
  return oversize <= Loop && (oversize >> axis & 1) != 0;
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
