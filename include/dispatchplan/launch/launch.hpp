// One call of a device's API, and the arithmetic that gives its groups. Some functions are
// templates so that the tests can prove them, as in core/arithmetic.hpp.
#pragma once

#include "decode.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A kernel's strategy for a job that has more tiles than the device allows groups in one launch. A
/// tile is the work of one group. A kernel that loops finds its tiles with `loop_trips` and
/// `loop_tile`. The numbers never change between versions.
enum Oversize : uint8_t {
  Refuse = 0,  ///< The kernel takes its group id as its tile, so too many tiles are refused.
  LoopX = 1,   ///< Each group loops over several tiles on x.
  LoopY = 2,   ///< Each group loops on y.
  LoopXY = 3,  ///< Each group loops on x and y.
  LoopZ = 4,   ///< Each group loops on z.
  LoopXZ = 5,  ///< Each group loops on x and z.
  LoopYZ = 6,  ///< Each group loops on y and z.
  Loop = 7,    ///< Each group loops on every axis.
  /// The tiles may be spread over a grid of another shape, which the device allows. The kernel
  /// always finds its tile with `fold_tile`, even where the grid kept its shape.
  Fold = 8,
  /// The host covers the grid with several launches, in each of which the group ids restart at 0.
  /// This is `Refuse` together with `Policy::with_pieces`.
  Split = 9,
};

/// The arguments of one kernel launch, and the numbers that the kernel needs to find its work. The
/// fields `tiles`, `tile` and `extent` fit the kernel's index type.
struct Launch {
  /// The groups to launch on each axis, such as CUDA's `gridDim`. A plan never gives a 0 here.
  Xyz<uint32_t> groups = {0, 0, 0};
  Xyz<uint32_t> group_size = {};  ///< The threads of each group, such as CUDA's `blockDim`.
  /// The bytes of dynamic shared memory to ask for, rounded up to the unit that the device takes.
  uint64_t shared_bytes = 0;
  Xyz<uint64_t> tile = {};  ///< The items that each group computes at a time, on each axis.
  /// The number of tiles to compute on each axis. This equals `groups`, unless the kernel folds,
  /// loops or has clusters.
  Xyz<uint64_t> tiles = {};
  /// The exact items of this launch on each axis, which the kernel's bounds check compares with.
  Xyz<uint64_t> extent = {};
  /// The coordinates in the whole job of this launch's first item. They are 0 unless the job was
  /// cut into several launches. They are also 0 on a grid axis that several axes share, and where
  /// an operator moves its tensors' ranges instead. A gather counts them within its part of the
  /// output.
  Xyz<uint64_t> base = {0, 0, 0};
  Oversize oversize = Refuse;  ///< The strategy by which the kernel turns its group id into tiles.
  /// Whether the kernel must first be opted in to its shared memory, as by `cudaFuncSetAttribute`.
  bool shared_opt_in = false;
  Xyz<uint16_t> cluster = {};  ///< The groups of each cluster. `groups` is a multiple of this.

  /// The threads on each axis, for APIs such as OpenCL that count threads and not groups.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Xyz<uint64_t> threads() const noexcept {
    return {uint64_t{groups.x} * group_size.x, uint64_t{groups.y} * group_size.y,
            uint64_t{groups.z} * group_size.z};
  }

  /// The number of items by which the last tile overhangs the extent on each axis. If these and
  /// `idle_groups()` are all 0, the kernel needs no bounds check.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Xyz<uint64_t> idle_items() const noexcept {
    return {tiles.x * tile.x - extent.x, tiles.y * tile.y - extent.y, tiles.z * tile.z - extent.z};
  }

  /// The valid items of the last tile on each axis, from 1 to the whole tile.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Xyz<uint64_t> tail() const noexcept {
    const Xyz<uint64_t> idle = idle_items();
    return {tile.x - idle.x, tile.y - idle.y, tile.z - idle.z};
  }

  /// The launched groups that have no tile. Only a fold or rounding to whole clusters makes any.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint64_t idle_groups() const noexcept {
    Xyz<uint64_t> busy = tiles;
    for (int axis = 0; oversize != Fold && axis < 3; ++axis) {
      busy[axis] = detail::smaller<uint64_t>(tiles[axis], groups[axis]);
    }
    return detail::volume(groups).unchecked() - detail::volume(busy).unchecked();
  }
};

namespace detail {

/// Whether a kernel loops on an axis. The numbers from `Refuse` to `Loop` have a bit for each axis.
constexpr bool loops_on(Oversize oversize, int axis) noexcept {
  return oversize <= Loop && has_bit(oversize, axis);
}

/// Whether a kernel takes its group id on an axis as its tile there, and neither loops nor folds.
constexpr bool is_direct(Oversize oversize, int axis) noexcept {
  return oversize != Fold && !loops_on(oversize, axis);
}

template <class T>
DISPATCHPLAN_INLINE constexpr bool within(const Xyz<T>& v, const Xyz<T>& most) noexcept {
  return v.x <= most.x && v.y <= most.y && v.z <= most.z;
}

/// How many parts of size `each` cover `all` on each axis: the tiles of an extent, or the clusters
/// of some tiles.
template <class T>
DISPATCHPLAN_INLINE constexpr Xyz<T> cover(const Xyz<T>& all, const Xyz<T>& each) noexcept {
  return {divide_up(all.x, each.x), divide_up(all.y, each.y), divide_up(all.z, each.z)};
}

/// The groups of a grid that is counted in clusters.
template <class T>
constexpr Xyz<T> groups_of(const Xyz<T>& clusters, const Xyz<T>& cluster) noexcept {
  return {clusters.x * cluster.x, clusters.y * cluster.y, clusters.z * cluster.z};
}

/// The most whole clusters within `groups` on each axis. An axis too short for any cluster gets 1,
/// so that the device's own limit is what refuses the grid.
template <class T>
constexpr Xyz<T> clusters_within(const Xyz<T>& groups, const Xyz<T>& cluster) noexcept {
  return {larger(groups.x / cluster.x, T{1}), larger(groups.y / cluster.y, T{1}),
          larger(groups.z / cluster.z, T{1})};
}

/// Lowers `groups` to `most` on each axis, and to `total` in all, but only on the axes that `axes`
/// loops on. x keeps as many as it can, then y, then z. The other axes may stay past the limits.
template <class T>
constexpr Xyz<T> cap_groups(Xyz<T> groups, const Xyz<T>& most, T total, Oversize axes) noexcept {
  for (int axis = 0; axis < 3; ++axis) {
    if (!loops_on(axes, axis)) total = total / groups[axis];
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (!loops_on(axes, axis)) continue;
    groups[axis] = smaller(smaller(groups[axis], most[axis]), larger(total, T{1}));
    total = total / groups[axis];
  }
  return groups;
}

/// The groups for `tiles`, given the legal `groups` of a launch with at least as many tiles. No
/// axis gets more groups than that launch, so a job's last piece needs no checks of its own.
template <class T>
DISPATCHPLAN_INLINE constexpr Xyz<T> groups_within(const Xyz<T>& tiles, const Xyz<T>& groups,
                                                   Oversize oversize) noexcept {
  if (oversize == Fold && !within(tiles, groups)) {
    return fold_groups(tiles.x * tiles.y * tiles.z, groups);
  }
  return {smaller(tiles.x, groups.x), smaller(tiles.y, groups.y), smaller(tiles.z, groups.z)};
}

/// Gives `groups_within` in the types of a `Launch`.
DISPATCHPLAN_INLINE constexpr Xyz<uint32_t> fewer_groups(const Xyz<uint64_t>& tiles,
                                                         const Xyz<uint32_t>& groups,
                                                         Oversize oversize) noexcept {
  return detail::convert<uint32_t>(
      groups_within(tiles, detail::convert<uint64_t>(groups), oversize));
}

/// The launch for an `extent` that is on no axis longer than that of a legal `launch`.
constexpr Launch shortened(Launch launch, const Xyz<uint64_t>& extent) noexcept {
  if (extent == launch.extent) return launch;
  const Xyz<uint32_t> cluster = detail::convert<uint32_t>(launch.cluster);
  const Xyz<uint32_t> most = cover(launch.groups, cluster);
  launch.extent = extent;
  launch.tiles = cover(extent, launch.tile);
  const Xyz<uint64_t> clusters = cover(launch.tiles, detail::convert<uint64_t>(cluster));
  launch.groups = groups_of(fewer_groups(clusters, most, launch.oversize), cluster);
  return launch;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
