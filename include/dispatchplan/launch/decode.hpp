// From a group id to a tile: the kernel's side of a plan, for the host, CUDA, HIP and SYCL. NVRTC
// and hipRTC can include this header too. `Index` is the kernel's index type; with the numbers of a
// planned launch, nothing here wraps in it.
#pragma once

#include "../core/xyz.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Gives a grid of at least `count` >= 1 groups, of which fewer than y * z are spare. It is within
/// `most` if count <= most.x * most.y * most.z. With at most 65535 on each axis, 70001 groups
/// become 35001 x 2.
template <class T>
DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr Xyz<T> fold_groups(
    T count, const Xyz<T>& most) noexcept {
  const T rows = divide_up(count, most.x);
  if (rows <= most.y) return {divide_up(count, rows), rows, 1};
  const T z = divide_up(rows, most.y);
  const T y = divide_up(rows, z);
  return {divide_up(count, y * z), y, z};
}

}  // namespace detail

/// The answer of `fold_tile`: the tile that one group of a folded grid must compute, if any.
template <class Index>
struct FoldedTile {
  bool idle = true;  ///< Whether the group has no tile, and must return at once.
  /// The tile's number on each axis of the job. It means nothing if the group is idle.
  Xyz<Index> tile = {};
};

/// Finds the tile that the group `id` must compute, in a kernel that was planned with `Fold`. Such
/// a plan may spread the tiles over a grid of another shape. Pass the launch's `groups` and
/// `tiles`.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr FoldedTile<Index> fold_tile(const Xyz<Index>& id,
                                                               const Xyz<Index>& groups,
                                                               const Xyz<Index>& tiles) noexcept {
  const Index linear = id.x + groups.x * (id.y + groups.y * id.z);
  if (linear >= tiles.x * tiles.y * tiles.z) return {};
  const Index row = linear / tiles.x;
  return {false, {linear % tiles.x, row % tiles.y, row / tiles.y}};
}

/// Computes the grid of an indirect dispatch, from a count of `tiles` that the device computed. The
/// grid is within the `max_groups` of an `IndirectPlan`. The launched kernel passes the same groups
/// to `fold_tile`.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr Xyz<Index> indirect_groups(
    Index tiles, const Xyz<Index>& max_groups) noexcept {
  return tiles == 0 ? Xyz<Index>{0, 1, 1} : detail::fold_groups(tiles, max_groups);
}

/// The number of tiles that the group `id` computes on one axis, in a kernel that loops because its
/// `groups` may be fewer than the `tiles`. A loop over this count cannot wrap, even on a grid that
/// was not planned.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr Index loop_trips(Index id, Index groups, Index tiles) noexcept {
  return id < tiles ? (tiles - id - 1) / groups + 1 : Index{0};
}

/// The tile that the group `id` of a looping kernel computes on one axis in a given `trip` of its
/// loop, for trip < loop_trips(id, groups, tiles).
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr Index loop_tile(Index id, Index groups, Index trip) noexcept {
  return id + trip * groups;
}

/// The first item and the number of valid items of tile number `index`, on an axis of `extent`
/// items that is cut into tiles of `tile` items. Only the last tile can be short, and a group that
/// only fills up a cluster gets no items. The items count from the start of the launch, so they do
/// not include `Launch::base`.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr Span<Index> tile_items(Index index, Index tile,
                                                          Index extent) noexcept {
  const Index first = index * tile;
  return {first, detail::smaller(tile, extent - detail::smaller(first, extent))};
}

DISPATCHPLAN_END_NAMESPACE
