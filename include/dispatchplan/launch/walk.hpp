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

}  // namespace detail

/// Calls `visit(x, y, z)` for each tile of a launch, group by group. Each argument is the `Span` of
/// the tile's valid items on that axis, counted in the whole job.
template <class Visit>
constexpr void for_each_tile(const Launch& launch, Visit&& visit) {
  using Point = Xyz<uint64_t>;
  const Point groups = detail::convert<uint64_t>(launch.groups);
  const auto items = [&](int axis, uint64_t index) {
    const Span<> local = tile_items(index, launch.tile[axis], launch.extent[axis]);
    return Span<>{launch.base[axis] + local.first, local.count};
  };
  detail::for_each_point(groups, [&](const Point& id) {
    if (launch.oversize == Fold) {
      const FoldedTile<uint64_t> folded = fold_tile(id, groups, launch.tiles);
      if (!folded.idle) {
        visit(items(0, folded.tile.x), items(1, folded.tile.y), items(2, folded.tile.z));
      }
      return;
    }
    // A group that does not loop makes one trip, or none if it only fills up a cluster.
    const auto trips = [&](int axis) {
      return loop_trips(id[axis], groups[axis], launch.tiles[axis]);
    };
    detail::for_each_point({trips(0), trips(1), trips(2)}, [&](const Point& trip) {
      const auto on = [&](int axis) {
        return items(axis, loop_tile(id[axis], groups[axis], trip[axis]));
      };
      visit(on(0), on(1), on(2));
    });
  });
}

DISPATCHPLAN_END_NAMESPACE
