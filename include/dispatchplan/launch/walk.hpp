// Runs a launch on the host, as its kernel would: for a CPU path, or to test a plan.
#pragma once

#include "decode.hpp"
#include "dispatch.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

template <class Visit>
constexpr void for_each_point(const Xyz<uint64_t>& counts, const Visit& visit) {
  for (uint64_t z = 0; z < counts.z; ++z) {
    for (uint64_t y = 0; y < counts.y; ++y) {
      for (uint64_t x = 0; x < counts.x; ++x) {
        visit(Xyz<uint64_t>{x, y, z});
      }
    }
  }
}

/// Calls `visit(tile)` with the coordinates of each tile that the group `id` computes.
template <class Visit>
constexpr void for_each_tile_of(const Launch& launch, const Xyz<uint64_t>& id, const Visit& visit) {
  const Xyz<uint64_t> groups = convert<uint64_t>(launch.groups);
  if (launch.oversize == Fold) {
    const FoldedTile<uint64_t> folded = fold_tile(id, groups, launch.tiles);
    if (!folded.idle) visit(folded.tile);
    return;
  }
  // A group that does not loop makes one trip, or none if it only fills up a cluster.
  const Xyz<uint64_t> trips = {loop_trips(id.x, groups.x, launch.tiles.x),
                               loop_trips(id.y, groups.y, launch.tiles.y),
                               loop_trips(id.z, groups.z, launch.tiles.z)};
  for_each_point(trips, [&](const Xyz<uint64_t>& trip) {
    visit({loop_tile(id.x, groups.x, trip.x), loop_tile(id.y, groups.y, trip.y),
           loop_tile(id.z, groups.z, trip.z)});
  });
}

}  // namespace detail

/// Calls `visit(x, y, z)` for each tile of a launch, group by group. Each argument is the `Span` of
/// the tile's valid items on that axis, counted in the whole job.
template <class Visit>
constexpr void for_each_tile(const Launch& launch, Visit&& visit) {
  const auto items = [&](int axis, uint64_t index) {
    const Span<> local = tile_items(index, launch.tile[axis], launch.extent[axis]);
    return Span<>{launch.base[axis] + local.first, local.count};
  };
  const auto visit_items = [&](const Xyz<uint64_t>& tile) {
    visit(items(0, tile.x), items(1, tile.y), items(2, tile.z));
  };
  detail::for_each_point(detail::convert<uint64_t>(launch.groups), [&](const Xyz<uint64_t>& id) {
    detail::for_each_tile_of(launch, id, visit_items);
  });
}

DISPATCHPLAN_END_NAMESPACE
