// An indirect dispatch, whose number of tiles a kernel computes on the device.
//
// No API checks such a grid. WebGPU silently skips one that has 65536 groups on an axis, and on
// Vulkan it is undefined. So the host plans the job at its largest, which guards the grid and all
// offsets, and the device folds its true count into a grid that is no larger on any axis.
//
//     auto indirect = plan_indirect(plan_problem(policy, largest_problem));  // On the host.
//     arguments = dp_indirect_groups(tiles, indirect->max_groups);          // In a shader.
#pragma once

#include "../launch/decode.hpp"
#include "view.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The bounds within which a kernel may compute the grid of a later launch on the device. If
/// `max_tiles` is 0, there is nothing to launch.
struct IndirectPlan {
  /// The most tiles, over all axes, that the device may ask for. The host cannot see the device's
  /// count, so keeping it within this is left to the caller.
  uint32_t max_tiles = 0;
  /// The most groups on each axis of the launch. Pass this to `indirect_groups`.
  Xyz<uint32_t> max_groups = {};
  /// The least size of the buffer to which the device writes the launch's three group counts.
  uint64_t arguments_bytes = 0;
};

/// Checks that a job can be launched with a grid that the device computes. `largest` is any
/// planner's result for the job at its largest size, and must have one launch. The device will
/// write the three group counts at `offset_bytes` in their buffer.
template <class Plan>
constexpr Result<IndirectPlan> plan_indirect(const Result<Plan>& largest,
                                             Size offset_bytes = 0) noexcept {
  if (!largest) return largest.error();
  Checks checks;
  checks.multiple("offset of the arguments", offset_bytes, 4, "the group counts are 32-bit words");
  IndirectPlan plan;
  plan.arguments_bytes = checks.size("end of the arguments", offset_bytes + 12);
  const auto all = launches(*largest);
  checks.at_most(ErrorCode::too_large, "launch count", all.size(), 1,
                 "an indirect dispatch is one launch; plan one kernel, and let it fold");
  if (all.size() == 0) return checks.result(plan);
  const Launch launch = all[0].launch;
  const bool is_one_row = launch.tiles == Xyz<uint64_t>{launch.groups.x, 1, 1};
  checks.supported("this oversize strategy", launch.oversize, launch.oversize == Fold || is_one_row,
                   "the device's count is folded, so plan with Fold unless all tiles fit on x");
  checks.equal("groups per cluster", detail::volume(launch.cluster), 1,
               "a folded count is no whole number of clusters");
  checks.narrow<uint32_t>("groups of the largest launch", detail::volume(launch.groups));
  plan.max_tiles = checks.narrow<uint32_t>("tiles", detail::volume(launch.tiles));
  plan.max_groups = launch.groups;
  return checks.result(plan);
}

DISPATCHPLAN_END_NAMESPACE
