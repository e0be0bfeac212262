// Checks a launch that an engine computed by hand.
//
// An engine has hundreds of launch sites, and cannot replace their arithmetic at once. The audit
// takes the grid that a site passes to its API, and holds it to the rules that a plan would keep.
// It names a zero dimension, a dropped tail, a limit of the device or an index that wraps.
//
//     AuditRequest launch;
//     launch.extent = {n};
//     launch.tile = launch.group_size = {256};
//     launch.groups = {n / 256};  // The engine's own line.
//     if (auto verdict = audit(policy, launch); !verdict) puts(message(verdict.error()).c_str());
#pragma once

#include "kernel_rules.hpp"
#include "policy.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A launch for `audit` to check, and the work that it should cover. The first four fields are
/// required. To state more about the kernel, or its tensors, audit a `Problem` instead.
struct AuditRequest {
  Sizes extent = {Size{}};  ///< The items of work on each axis that the launch should compute.
  /// The items that each group computes, which is the group size for one item per thread.
  Sizes tile = {Size{}};
  Sizes group_size = {Size{}};  ///< The threads of each group, as passed to the API.
  Sizes groups = {Size{}};      ///< The grid that the engine passes to its API.
  Size shared_bytes = 0;        ///< The bytes of dynamic shared memory that the launch asks for.
  /// Whether the grid is only an upper bound on the work, so that groups without work are no fault.
  bool is_bound = false;
};

namespace detail {

inline constexpr const char* tail_help = "some items are never computed; divide rounding up";
inline constexpr const char* surplus_help =
    "it is legal, but some groups have no work; launch fewer, or set is_bound";

/// Checks that the device accepts the `given` groups, and gives them as plain numbers.
constexpr Xyz<uint64_t> audit_groups(Checks& checks, const Policy& policy, const Launch& job,
                                     const Sizes& given, bool is_bound) noexcept {
  const bool no_work = has_zero(job.extent);
  const char* zero_help = no_work ? "there is no work, so launch nothing"
                                  : "there is work, so a division truncated or a count wrapped";
  Xyz<uint64_t> groups;
  for (int axis = 0; axis < 3; ++axis) {
    groups[axis] = checks.at_least(ErrorCode::zero_groups, "group count", given[axis], 1, zero_help,
                                   grid_axis(axis));
    checks.multiple("group count", groups[axis], job.cluster[axis],
                    "a grid is made of whole clusters; round it up", grid_axis(axis));
  }
  Checks device;
  grid_rules(policy).check_groups(device, groups, job.group_size);
  Error too_many = device.error();
  if (policy.oversize() != Refuse) {
    too_many.help = "the grid was not made to fit; take it from plan_dispatch";
  }
  checks.adopt(too_many);
  if (no_work && !is_bound) {
    checks.fail(ErrorCode::surplus_groups, "groups in all", volume(groups), 0, zero_help);
  }
  return groups;
}

/// Checks that a folded grid covers its tiles, in whole clusters. The grid has a surplus if it
/// would still cover them with one axis shorter by a cluster.
constexpr void audit_fold(Checks& checks, const Launch& job, const Xyz<uint64_t>& groups,
                          bool is_bound) noexcept {
  const uint64_t needed = volume(GridRules::padded_tiles(job)).unchecked();
  const uint64_t total =
      checks.at_least(ErrorCode::dropped_tail, "groups in all", volume(groups), needed, tail_help);
  const Xyz<uint64_t> clusters = cover(groups, detail::convert<uint64_t>(job.cluster));
  const uint64_t thinnest_layer = total / larger(clusters.x, larger(clusters.y, clusters.z));
  if (!is_bound && total - thinnest_layer >= needed) {
    checks.fail(ErrorCode::surplus_groups, "groups in all", total, needed, surplus_help);
  }
}

/// Checks that a grid which is not folded covers its tiles, and that no group's coordinate wraps.
/// `help` is the advice for surplus groups.
constexpr void audit_axes(Checks& checks, const GridRules& rules, const Launch& job,
                          const Xyz<uint64_t>& groups, bool is_bound, const char* help) noexcept {
  const Xyz<uint64_t> needed = GridRules::padded_tiles(job);
  // On an axis that does not loop, even a surplus group multiplies its id by the tile.
  Xyz<uint64_t> reached = needed;
  for (int axis = 0; axis < 3; ++axis) {
    const ErrorAxis on = grid_axis(axis);
    if (!loops_on(rules.oversize, axis)) {
      reached[axis] = checks.at_least(ErrorCode::dropped_tail, "group count", groups[axis],
                                      has_zero(job.extent) ? 0 : job.tiles[axis], tail_help, on);
    }
    if (!is_bound) {
      checks.at_most(ErrorCode::surplus_groups, "group count", groups[axis], needed[axis], help,
                     on);
    }
  }
  rules.check_coordinates(checks, job, reached);
}

/// Checks the grid that an engine launches for one kernel over one extent. If the kernel
/// `has_tensors`, the caller guards their offsets.
constexpr void audit_grid(Checks& checks, const Policy& policy, const Kernel& kernel,
                          const Sizes& extent, const Sizes& given, bool is_bound,
                          bool has_tensors = false) noexcept {
  checks.adopt(policy.error());
  const Xyz<uint64_t> items = check_extent(checks, extent);
  CheckedKernel checked;
  check_kernel(checks, policy, kernel, checked);
  if (!checks.ok()) return;
  checks.multiple("shared bytes", kernel.shared_bytes, policy.limits().shared_granule_bytes,
                  "the device takes nothing else; round it up, as a plan does");
  Launch job = checked.launch;
  job.extent = items;
  job.tiles = cover(items, job.tile);
  const Xyz<uint64_t> groups = audit_groups(checks, policy, job, given, is_bound);
  if (!checks.ok()) return;

  const GridRules rules = grid_rules(policy);
  rules.check_coordinates(checks, job, GridRules::padded_tiles(job));
  rules.check_loops(checks, job, groups);
  if (!has_tensors && !has_zero(items)) rules.check_dense_offsets(checks, job, items);
  if (policy.oversize() == Fold) {
    rules.check_fold(checks, job.tiles, groups);
    audit_fold(checks, job, groups, is_bound);
  } else {
    // A kernel without a bounds guard would run its surplus groups past the end of its tensors.
    audit_axes(
        checks, rules, job, groups, is_bound && !is_unguarded(kernel),
        is_unguarded(kernel) ? "the kernel has no bounds guard, so launch no more" : surplus_help);
  }
  check_budgets(checks, kernel, checked, job.tiles, groups);
}

}  // namespace detail

/// Succeeds if a hand-computed launch is legal on the policy's device, covers all its work, and
/// wraps no coordinate and no offset such as `y * width + x`. Otherwise the refusal names the first
/// fault: a zero dimension, a limit, a wrapping index, a dropped tail or surplus groups. If the
/// engine cuts a job into several launches, audit each against its own extent.
constexpr Result<> audit(const Policy& policy, const AuditRequest& request) noexcept {
  Checks checks;
  const Kernel kernel = {"", request.group_size, request.tile, request.shared_bytes};
  detail::audit_grid(checks, policy, kernel, request.extent, request.groups, request.is_bound);
  return checks.result();
}

DISPATCHPLAN_END_NAMESPACE
