// The rules of a legal grid, and how each strategy meets them. Every planner and the audit share
// these rules.
#pragma once

#include "../device/limits.hpp"
#include "launch.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

inline constexpr const char* index_help = "use a wider index type, or Split";
inline constexpr const char* shared_help = "use a smaller tile or fewer stages";

constexpr bool has_zero(const Xyz<uint64_t>& v) noexcept {
  return v.x == 0 || v.y == 0 || v.z == 0;
}

constexpr Xyz<uint64_t> check_extent(Checks& checks, const Sizes& extent) noexcept {
  return {checks.size("extent", extent.x, grid_axis(0)),
          checks.size("extent", extent.y, grid_axis(1)),
          checks.size("extent", extent.z, grid_axis(2))};
}

/// The most tiles on one axis of a split launch, for 1 <= tile <= max_index and extent >= 1.
template <class T>
constexpr T indexable_tiles(T extent, T tile, T max_index) noexcept {
  const T tiles = divide_up(extent, tile);
  return extent <= max_index && tiles * tile - 1 <= max_index ? tiles : max_index / tile;
}

/// The rules that a device's limits and a kernel's index type set for a launch. A launch is built
/// in two calls: `check_group` validates what does not depend on the job, and `fit` adds the grid.
struct GridRules {
  const Limits& limits;
  uint64_t max_index;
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
    launch.shared_bytes = rounded.value();
    launch.shared_opt_in = all_bytes > limits.shared_opt_in_bytes;
  }

  /// Gives a launch the tiles and groups for an `extent` without zeros, and checks them. A kernel
  /// that loops gets no more than `resident` groups, as far as its looping axes can see to that.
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
    launch.groups = as_index<uint32_t>(groups);
  }

  /// The tiles of a launch, rounded up to whole clusters.
  static constexpr Xyz<uint64_t> padded_tiles(const Launch& launch) noexcept {
    if (launch.cluster == Xyz<uint16_t>{}) return launch.tiles;
    const Xyz<uint64_t> cluster = as_index<uint64_t>(launch.cluster);
    return groups_of(cover(launch.tiles, cluster), cluster);
  }

  /// The largest extent, up to that of a job, that one launch without clusters surely takes.
  [[nodiscard]] constexpr Xyz<uint64_t> largest_box(const Launch& launch,
                                                    Xyz<uint64_t> extent) const noexcept {
    Xyz<uint64_t> most = most_groups(launch.group_size);
    uint64_t total = most_groups_in_all(launch.group_size);
    if (oversize == Fold) {
      // A fold less than doubles the groups, so half of a limit on their total is always safe.
      total = smaller(smaller(total, max_index) / 2, volume(most).value());
      most = {total, total, total};
    }
    Xyz<uint64_t> tiles;
    Xyz<uint64_t> direct;  // A looping axis can make do with one group, so it counts as 1 here.
    for (int axis = 0; axis < 3; ++axis) {
      tiles[axis] = indexable_tiles(extent[axis], launch.tile[axis], max_index);
      most[axis] = larger(most[axis], uint64_t{1});
      if (!loops_on(oversize, axis)) direct[axis] = tiles[axis];
    }
    direct = cap_groups(direct, most, total, Loop);
    for (int axis = 0; axis < 3; ++axis) {
      const uint64_t box = loops_on(oversize, axis) ? tiles[axis] : direct[axis];
      extent[axis] = smaller(extent[axis], box * launch.tile[axis]);
    }
    return extent;
  }

  /// Checks that the kernel can hold its extent, and the last padded coordinate of `tiles` tiles.
  constexpr void check_coordinates(Checks& checks, const Launch& launch,
                                   const Xyz<uint64_t>& tiles) const noexcept {
    for_each_axis([&](int axis) {
      const Size last = last_of(tiles[axis]) * launch.tile[axis] + (launch.tile[axis] - 1);
      checks.at_most(ErrorCode::index_limit, "extent", launch.extent[axis], max_index, index_help,
                     grid_axis(axis));
      checks.at_most(ErrorCode::index_limit, "last padded coordinate", last, max_index, index_help,
                     grid_axis(axis));
    });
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

  /// The most groups of this size on each axis. An axis with room for none gets one, so that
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
    return smaller(most, limits.max_total_threads / volume(group_size).value());
  }

  /// The groups of a folding kernel. Whole clusters are folded, as if each were one group.
  constexpr Xyz<uint64_t> folded(Checks& checks, const Launch& launch) const noexcept {
    const Xyz<uint64_t> cluster = as_index<uint64_t>(launch.cluster);
    const Xyz<uint64_t> most = clusters_within(most_groups(launch.group_size), cluster);
    const Xyz<uint64_t> clusters = cover(launch.tiles, cluster);
    if (within(clusters, most)) return groups_of(clusters, cluster);
    checks.at_most(Exceeded::grid, "groups in all", volume(groups_of(clusters, cluster)),
                   volume(groups_of(most, cluster)).value(), "use Split, Loop or a larger tile");
    if (!checks.ok()) return cluster;
    return groups_of(fold_groups(volume(clusters).value(), most), cluster);
  }

  /// The groups of a looping kernel. They may still be illegal, on an axis that does not loop.
  [[nodiscard]] constexpr Xyz<uint64_t> capped(const Launch& launch,
                                               uint64_t resident) const noexcept {
    const Xyz<uint64_t> cluster = as_index<uint64_t>(launch.cluster);
    const Xyz<uint64_t> clusters = cover(launch.tiles, cluster);
    const uint64_t total =
        smaller(most_groups_in_all(launch.group_size), resident) / volume(cluster).value();
    const Xyz<uint64_t> most = clusters_within(most_groups(launch.group_size), cluster);
    const Xyz<uint64_t> first = cap_groups(clusters, most, total, oversize);
    // Filling one axis first can leave half of a device idle: 8 x 1 where 15 clusters fit. So a
    // persistent grid also tries a few shorter lengths of its first looping axis.
    Xyz<uint64_t> best = first;
    const int axis = loops_on(oversize, 0) ? 0 : 1;
    for (uint64_t parts = 2; resident != unlimited && parts <= 16; ++parts) {
      Xyz<uint64_t> shorter = most;
      shorter[axis] =
          smaller(most[axis], larger(total / (total / first[axis] + parts - 1), uint64_t{1}));
      const Xyz<uint64_t> next = cap_groups(clusters, shorter, total, oversize);
      if (volume(next) > volume(best)) best = next;
    }
    return groups_of(best, cluster);
  }
};

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
