// The rules of a legal grid, and how each strategy meets them. Every planner and the audit share
// these rules.
#pragma once

#include "../device/limits.hpp"
#include "launch.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

inline constexpr const char* index_help = "use a wider index type, or Split";
inline constexpr const char* offsets_help =
    "an offset such as y * width + x would wrap; use a wider index type or Split, or say "
    "with_wide_offsets() if the kernel computes its offsets in 64 bits";

constexpr bool has_zero(const Xyz<uint64_t>& v) noexcept {
  return v.x == 0 || v.y == 0 || v.z == 0;
}

constexpr Xyz<uint64_t> check_extent(Checks& checks, const Sizes& extent) noexcept {
  return {checks.size("extent", extent.x, grid_axis(0)),
          checks.size("extent", extent.y, grid_axis(1)),
          checks.size("extent", extent.z, grid_axis(2))};
}

/// An upper bound on the counter of a loop over `tiles` on one axis. The usual loop ends with
/// `i += groups * tile`, and that last sum must fit the index type too.
template <class T>
constexpr T loop_reach(T tiles, T groups, T tile) noexcept {
  return (tiles + groups) * tile;
}

/// The most groups whose `loop_reach` fits the index type, for `tiles` <= max_index / tile.
template <class T>
constexpr T most_looping_groups(T tiles, T tile, T max_index) noexcept {
  return max_index / tile - tiles;
}

/// The items from the first of a `part` of a job through its last, if the `whole` job is numbered
/// as (z * height + y) * width + x. A part of 4 x 2 in a job that is 10 wide spans 14 items.
template <class T>
constexpr T dense_span(const Xyz<T>& part, const Xyz<T>& whole) noexcept {
  const T rows = (part.z - 1) * whole.y + (part.y - 1);
  return rows * whole.x + part.x;
}

/// The rules that a device's limits and a kernel's index type set for a launch. A launch is built
/// in two calls: `check_group` validates what does not depend on the job, and `fit` adds the grid.
struct GridRules {
  const Limits& limits;
  uint64_t max_index;   ///< The largest coordinate or count that the kernel's index type holds.
  uint64_t max_offset;  ///< The largest offset that it can compute, whose type may be wider.
  Oversize oversize;

  /// Validates one group of a kernel, and fills in all of `launch` but its extent and grid.
  constexpr void check_group(Checks& checks, Launch& launch, const Sizes& tile,
                             const Sizes& group_size, Size dynamic_bytes,
                             Size static_bytes = 0) const noexcept {
    launch.oversize = oversize;
    for_each_axis([&](int axis) {
      const ErrorAxis on = grid_axis(axis);
      launch.group_size[axis] = static_cast<uint32_t>(checks.at_most(
          Exceeded::group_size, "group size", checks.positive("group size", group_size[axis], on),
          api_limit(limits.max_group_size[axis]), "use a smaller group", on));
      launch.tile[axis] =
          checks.at_most(ErrorCode::index_limit, "tile", checks.positive("tile", tile[axis], on),
                         max_index, "use a smaller tile or a wider index type", on);
    });
    checks.at_most(Exceeded::group_size, "threads per group", volume(launch.group_size),
                   api_limit(limits.max_group_threads), "use a smaller group");
    const Size rounded = round_up(dynamic_bytes, limits.shared_granule_bytes);
    const uint64_t all_bytes =
        checks.at_most(Exceeded::shared_memory, "shared bytes", rounded + static_bytes,
                       limits.max_shared_bytes, shared_help);
    launch.shared_bytes = rounded.unchecked();
    launch.shared_opt_in = all_bytes > limits.shared_opt_in_bytes;
  }

  /// Gives a launch the tiles and groups for an `extent` without zeros, and checks them. The axes
  /// on which the kernel loops are shortened, if possible, to at most `resident` groups in all.
  constexpr void fit(Checks& checks, Launch& launch, const Xyz<uint64_t>& extent,
                     uint64_t resident = unlimited) const noexcept {
    launch.extent = extent;
    launch.tiles = cover(extent, launch.tile);
    Xyz<uint64_t> groups = padded_tiles(launch);
    check_coordinates(checks, launch, groups);
    if (!checks.ok()) return;
    if (oversize == Fold) {
      groups = folded(checks, launch);
    } else if (oversize != Refuse && oversize != Split) {
      groups = capped(launch, resident);
    }
    check_groups(checks, groups, launch.group_size);
    if (oversize == Fold) check_fold(checks, launch.tiles, groups);
    check_loops(checks, launch, groups);
    launch.groups = detail::convert<uint32_t>(groups);
  }

  /// The tiles of a launch, rounded up to whole clusters.
  static constexpr Xyz<uint64_t> padded_tiles(const Launch& launch) noexcept {
    if (launch.cluster == Xyz<uint16_t>{}) return launch.tiles;
    const Xyz<uint64_t> cluster = detail::convert<uint64_t>(launch.cluster);
    return groups_of(cover(launch.tiles, cluster), cluster);
  }

  /// Checks that the kernel can hold its extent, and the items of `tiles` whole tiles.
  constexpr void check_coordinates(Checks& checks, const Launch& launch,
                                   const Xyz<uint64_t>& tiles) const noexcept {
    for_each_axis([&](int axis) {
      checks.at_most(ErrorCode::index_limit, "extent", launch.extent[axis], max_index, index_help,
                     grid_axis(axis));
      checks.at_most(ErrorCode::index_limit, "padded extent", Size{tiles[axis]} * launch.tile[axis],
                     max_index, index_help, grid_axis(axis));
    });
  }

  /// Checks that the last increment of each loop fits the index type.
  constexpr void check_loops(Checks& checks, const Launch& launch,
                             const Xyz<uint64_t>& groups) const noexcept {
    for (int axis = 0; oversize != Refuse && axis < 3; ++axis) {
      if (!loops_on(oversize, axis)) continue;
      checks.at_most(ErrorCode::index_limit, "loop counter after its last increment",
                     loop_reach<Size>(launch.tiles[axis], groups[axis], launch.tile[axis]),
                     max_index, "use fewer groups, a wider index type, or pieces", grid_axis(axis));
    }
  }

  /// Checks the offsets of a kernel whose tensors are unknown, as if a tensor had the shape of the
  /// whole job. `launch` is all of that job or a part of it.
  constexpr void check_dense_offsets(Checks& checks, const Launch& launch,
                                     const Xyz<uint64_t>& job_extent) const noexcept {
    if (max_offset == size_max || !checks.ok()) return;
    checks.at_most(ErrorCode::index_limit, "padded items in all",
                   padded_span(launch.tiles, launch.tile, job_extent), max_offset, offsets_help);
  }

  /// The `dense_span` of some `tiles` in a job that is rounded up to whole tiles.
  static constexpr Size padded_span(const Xyz<uint64_t>& tiles, const Xyz<uint64_t>& tile,
                                    const Xyz<uint64_t>& job_extent) noexcept {
    Sizes job;
    for (int axis = 0; axis < 3; ++axis) {
      job[axis] = smaller(next_multiple(job_extent[axis], tile[axis]), size_max);
    }
    return dense_span(groups_of(convert<Size>(tiles), convert<Size>(tile)), job);
  }

  /// Checks that a folding kernel can hold the count of its tiles and the id of its last group.
  constexpr void check_fold(Checks& checks, const Xyz<uint64_t>& tiles,
                            const Xyz<uint64_t>& groups) const noexcept {
    checks.at_most(ErrorCode::index_limit, "tiles in all", volume(tiles), max_index, index_help);
    checks.at_most(ErrorCode::index_limit, "last linear group id", last_of(volume(groups)),
                   max_index, index_help);
  }

  /// Checks that the device accepts `groups`. A limit on the total comes first, since a fold is no
  /// help against it, and the advice should say so.
  constexpr void check_groups(Checks& checks, const Xyz<uint64_t>& groups,
                              const Xyz<uint32_t>& group_size) const noexcept {
    const char* axis_help = "use Split, Fold or a Loop on this axis";
    const char* total_help = "use Split or Loop; a fold cannot lower a total";
    if (limits.max_total_groups < unlimited) {
      checks.at_most(Exceeded::grid, "groups in all", volume(groups), limits.max_total_groups,
                     total_help);
    }
    if (limits.max_total_threads < unlimited) {
      checks.at_most(Exceeded::grid, "threads in all", volume(groups) * volume(group_size),
                     limits.max_total_threads, total_help);
    }
    for_each_axis([&](int axis) {
      checks.at_most(Exceeded::grid, "group count", groups[axis],
                     api_limit(limits.max_groups[axis]), axis_help, grid_axis(axis));
      checks.at_most(Exceeded::grid, "thread count", Size{groups[axis]} * group_size[axis],
                     limits.max_axis_threads, axis_help, grid_axis(axis));
    });
    checks.size("groups in all", volume(groups));
  }

  /// The most groups of this size on each axis. An axis too short for any group gets 1, so that
  /// `check_groups` names the fault.
  [[nodiscard]] constexpr Xyz<uint64_t> most_groups(
      const Xyz<uint32_t>& group_size) const noexcept {
    Xyz<uint64_t> most;
    for (int axis = 0; axis < 3; ++axis) {
      const uint64_t by_threads = smaller(limits.max_axis_threads, size_max) / group_size[axis];
      most[axis] = smaller(api_limit(limits.max_groups[axis]), larger(by_threads, uint64_t{1}));
    }
    return most;
  }

  /// The most groups of this size in one launch.
  [[nodiscard]] constexpr uint64_t most_groups_in_all(
      const Xyz<uint32_t>& group_size) const noexcept {
    const uint64_t most = smaller(limits.max_total_groups, size_max);
    if (limits.max_total_threads >= unlimited) return most;
    return smaller(most, limits.max_total_threads / volume(group_size).unchecked());
  }

  /// The groups of a folding kernel. Whole clusters are folded, as if each were one group.
  constexpr Xyz<uint64_t> folded(Checks& checks, const Launch& launch) const noexcept {
    const Xyz<uint64_t> cluster = detail::convert<uint64_t>(launch.cluster);
    const Xyz<uint64_t> most = clusters_within(most_groups(launch.group_size), cluster);
    const Xyz<uint64_t> clusters = cover(launch.tiles, cluster);
    if (within(clusters, most)) return groups_of(clusters, cluster);
    checks.at_most(Exceeded::grid, "groups in all", volume(groups_of(clusters, cluster)),
                   volume(groups_of(most, cluster)).unchecked(),
                   "use Split, Loop or a larger tile");
    if (!checks.ok()) return cluster;
    return groups_of(fold_groups(volume(clusters).unchecked(), most), cluster);
  }

  /// The groups of a looping kernel. An axis that does not loop may still have too many.
  [[nodiscard]] constexpr Xyz<uint64_t> capped(const Launch& launch,
                                               uint64_t resident) const noexcept {
    const Xyz<uint64_t> cluster = detail::convert<uint64_t>(launch.cluster);
    const Xyz<uint64_t> clusters = cover(launch.tiles, cluster);
    const uint64_t total =
        smaller(most_groups_in_all(launch.group_size), resident) / volume(cluster).unchecked();
    Xyz<uint64_t> most = most_groups(launch.group_size);
    for (int axis = 0; axis < 3; ++axis) {
      most[axis] = smaller(most[axis],
                           most_looping_groups(launch.tiles[axis], launch.tile[axis], max_index));
    }
    most = clusters_within(most, cluster);
    if (resident == unlimited)
      return groups_of(cap_groups(clusters, most, total, oversize), cluster);
    return groups_of(fullest(clusters, most, total), cluster);
  }

  /// Improves on `cap_groups` where the device runs only `total` clusters at once. That function
  /// fills one axis first, which can leave half of the device idle: with room for 15, it caps a
  /// grid of 8 x 8 to 8 x 1. So this also tries the lengths of that axis that leave room for 1 to
  /// 15 more rows, and finds 7 x 2 and then 5 x 3.
  [[nodiscard]] constexpr Xyz<uint64_t> fullest(const Xyz<uint64_t>& clusters,
                                                const Xyz<uint64_t>& most,
                                                uint64_t total) const noexcept {
    Xyz<uint64_t> best = cap_groups(clusters, most, total, oversize);
    const int axis = loops_on(oversize, 0) ? 0 : 1;
    const uint64_t rows = total / best[axis];
    for (uint64_t more = 1; more <= 15; ++more) {
      Xyz<uint64_t> shorter = most;
      shorter[axis] = smaller(most[axis], larger(total / (rows + more), uint64_t{1}));
      const Xyz<uint64_t> next = cap_groups(clusters, shorter, total, oversize);
      if (less(volume(best), volume(next))) best = next;
    }
    return best;
  }
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
