// Checks a launch that an engine computed by hand.
#pragma once

#include "policy.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// A launch, and the work that it should cover.
struct AuditRequest {
  Sizes extent;
  /// Items per group: the group size, for one item per thread. It has no default.
  Sizes tile = {0};
  Sizes group_size;
  Sizes groups;  ///< What the engine passes to its API.
  Size shared_bytes = 0;
  bool is_bound = false;  ///< The grid is an upper bound, so surplus groups are intended.
};

namespace detail {

inline constexpr const char* tail_help = "some items are never computed; divide rounding up";
inline constexpr const char* surplus_help =
    "it is legal, but some groups have no work; launch fewer, or set is_bound";

/// A fold has a surplus if it would still cover its tiles with one axis shorter.
constexpr void audit_fold(Checks& checks, uint64_t tiles, const Xyz<uint64_t>& groups,
                          bool is_bound) noexcept {
  const uint64_t total =
      checks.at_least(ErrorCode::dropped_tail, "groups in all", volume(groups), tiles, tail_help);
  const uint64_t thinnest_layer = total / larger(groups.x, larger(groups.y, groups.z));
  if (!is_bound && total - thinnest_layer >= tiles) {
    checks.fail(ErrorCode::surplus_groups, "groups in all", total, tiles, surplus_help);
  }
}

}  // namespace detail

/// Succeeds if the launch keeps the promise of a plan for the kernel that `policy` describes.
/// Otherwise it names the first fault: a zero dimension, a limit, a wrapping index, a dropped tail
/// or surplus groups. Under `Split`, audit each launch against its own extent.
constexpr Result<> audit(const Policy& policy, const AuditRequest& request) noexcept {
  const uint64_t max_index = index_max(policy.index());
  detail::Checks checks;
  checks.adopt(policy.error());
  const Launch job = detail::check_job(checks, policy.limits(), max_index, request.extent,
                                       request.tile, request.group_size, request.shared_bytes);
  const bool no_work = detail::has_zero(job.extent);
  const char* zero_help = no_work ? "there is no work, so launch nothing"
                                  : "there is work, so a division truncated or a count wrapped";
  Xyz<uint64_t> groups;
  for (int axis = 0; axis < 3; ++axis) {
    groups[axis] = checks.at_least(ErrorCode::zero_groups, "group count", request.groups[axis], 1,
                                   zero_help, detail::grid_axis(axis));
  }
  detail::Checks device;
  detail::check_groups(device, policy.limits(), groups, job.group_size);
  Error too_many = device.error();
  if (policy.oversize() != Refuse) {
    too_many.help = "the grid was not made to fit; take it from plan_dispatch";
  }
  checks.adopt(too_many);
  if (no_work && !request.is_bound) {
    checks.fail(ErrorCode::surplus_groups, "groups in all", detail::volume(groups), 0, zero_help);
  }
  if (!checks.ok()) return checks.error();

  detail::check_coordinates(checks, max_index, job, job.tiles);
  if (policy.oversize() == Fold) {
    detail::check_fold(checks, max_index, job.tiles, groups);
    detail::audit_fold(checks, detail::volume(job.tiles).value(), groups, request.is_bound);
    return checks.result();
  }
  Xyz<uint64_t> reached = job.tiles;  // A group that neither folds nor loops multiplies its own id.
  for (int axis = 0; axis < 3; ++axis) {
    const ErrorAxis on = detail::grid_axis(axis);
    if (!detail::loops_on(policy.oversize(), axis)) {
      reached[axis] = checks.at_least(ErrorCode::dropped_tail, "group count", groups[axis],
                                      no_work ? 0 : job.tiles[axis], detail::tail_help, on);
    }
    if (!request.is_bound) {
      checks.at_most(ErrorCode::surplus_groups, "group count", groups[axis], job.tiles[axis],
                     detail::surplus_help, on);
    }
  }
  detail::check_coordinates(checks, max_index, job, reached);
  return checks.result();
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
