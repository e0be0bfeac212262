// The rules of a legal grid, and the two ways to shrink one. The policy and the audit share them.
#pragma once

#include "../device/limits.hpp"
#include "dispatch.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// Spreads `count` >= 1 groups over the axes, with fewer than y * z to spare. The result is within
/// `most` whenever count <= most.x * most.y * most.z.
template <class T>
DISPATCHPLAN_INLINE constexpr Xyz<T> fold_groups(T count, const Xyz<T>& most) noexcept {
  const T rows = divide_up(count, most.x);
  if (rows <= most.y) return {divide_up(count, rows), rows, 1};
  const T z = divide_up(rows, most.y);
  const T y = divide_up(rows, z);
  return {divide_up(count, y * z), y, z};
}

/// Shrinks the axes that `axes` loops on to `most`, and to `total` in all. x keeps the most, then
/// y. The other axes stay, even if they are past the limits.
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

/// The most tiles on one axis of a split launch, for 1 <= tile <= max_index and extent >= 1.
template <class T>
constexpr T indexable_tiles(T extent, T tile, T max_index) noexcept {
  const T tiles = divide_up(extent, tile);
  return extent <= max_index && tiles * tile - 1 <= max_index ? tiles : max_index / tile;
}

inline constexpr const char* index_help = "use a wider index type, or Split";

/// Validates a job and its kernel. The result has everything but `groups`.
constexpr Launch check_job(Checks& checks, const Limits& limits, uint64_t max_index,
                           const Sizes& extent, const Sizes& tile, const Sizes& group_size,
                           Size shared_bytes) noexcept {
  Launch job;
  for (int axis = 0; axis < 3; ++axis) {
    const ErrorAxis on = grid_axis(axis);
    job.extent[axis] = checks.size("extent", extent[axis], on);
    job.group_size[axis] = static_cast<uint32_t>(checks.at_most(
        ErrorCode::device_limit, "group size", checks.positive("group size", group_size[axis], on),
        api_limit(limits.max_group_size[axis]), "use a smaller group", on));
    job.tile[axis] =
        checks.at_most(ErrorCode::index_limit, "tile", checks.positive("tile", tile[axis], on),
                       max_index, "use a smaller tile or a wider index type", on);
    job.tiles[axis] = divide_up(job.extent[axis], job.tile[axis]);
  }
  checks.at_most(ErrorCode::device_limit, "threads per group", volume(job.group_size),
                 api_limit(limits.max_group_threads), "use a smaller group");
  job.shared_bytes = checks.at_most(ErrorCode::device_limit, "shared bytes", shared_bytes,
                                    limits.max_shared_bytes, "use a smaller tile or fewer stages");
  return job;
}

constexpr bool has_zero(const Xyz<uint64_t>& v) noexcept {
  return v.x == 0 || v.y == 0 || v.z == 0;
}

/// That a kernel can hold its extent, and the last padded coordinate of `tiles` tiles.
constexpr void check_coordinates(Checks& checks, uint64_t max_index, const Launch& job,
                                 const Xyz<uint64_t>& tiles) noexcept {
  for (int axis = 0; axis < 3; ++axis) {
    const Size last = last_of(tiles[axis]) * job.tile[axis] + (job.tile[axis] - 1);
    checks.at_most(ErrorCode::index_limit, "extent", job.extent[axis], max_index, index_help,
                   grid_axis(axis));
    checks.at_most(ErrorCode::index_limit, "last padded coordinate", last, max_index, index_help,
                   grid_axis(axis));
  }
}

/// That a folding kernel can hold the count of its tiles and the linear id of its last group.
constexpr void check_fold(Checks& checks, uint64_t max_index, const Xyz<uint64_t>& tiles,
                          const Xyz<uint64_t>& groups) noexcept {
  checks.at_most(ErrorCode::index_limit, "tiles in all", volume(tiles), max_index, index_help);
  checks.at_most(ErrorCode::index_limit, "last linear group id", last_of(volume(groups)), max_index,
                 index_help);
}

/// That the device accepts `groups`. A total comes first where there is one, since a fold is no
/// help against it.
constexpr void check_groups(Checks& checks, const Limits& limits, const Xyz<uint64_t>& groups,
                            const Xyz<uint32_t>& group_size) noexcept {
  const char* axis_help = "use Split, Fold or a Loop on this axis";
  const char* total_help = "use Split or Loop; a fold cannot lower a total";
  if (limits.max_total_groups < unlimited) {
    checks.at_most(ErrorCode::device_limit, "groups in all", volume(groups),
                   limits.max_total_groups, total_help);
  }
  if (limits.max_total_threads < unlimited) {
    checks.at_most(ErrorCode::device_limit, "threads in all", volume(groups) * volume(group_size),
                   limits.max_total_threads, total_help);
  }
  for (int axis = 0; axis < 3; ++axis) {
    checks.at_most(ErrorCode::device_limit, "group count", groups[axis],
                   api_limit(limits.max_groups[axis]), axis_help, grid_axis(axis));
    checks.at_most(ErrorCode::device_limit, "thread count", Size{groups[axis]} * group_size[axis],
                   limits.max_axis_threads, axis_help, grid_axis(axis));
  }
  checks.size("groups in all", volume(groups));
}

/// The most groups of this size on each axis. At least 1, so that `check_groups` names the fault.
constexpr Xyz<uint64_t> most_groups(const Limits& limits,
                                    const Xyz<uint32_t>& group_size) noexcept {
  Xyz<uint64_t> most;
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t by_threads = smaller(limits.max_axis_threads, size_max) / group_size[axis];
    most[axis] = smaller(api_limit(limits.max_groups[axis]), larger(by_threads, uint64_t{1}));
  }
  return most;
}

/// The most groups of this size in one launch.
constexpr uint64_t most_groups_in_all(const Limits& limits,
                                      const Xyz<uint32_t>& group_size) noexcept {
  const uint64_t most = smaller(limits.max_total_groups, size_max);
  if (limits.max_total_threads >= unlimited) return most;
  return smaller(most, limits.max_total_threads / volume(group_size).value());
}

template <class T>
constexpr bool within(const Xyz<T>& v, const Xyz<T>& most) noexcept {
  return v.x <= most.x && v.y <= most.y && v.z <= most.z;
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
