// Checks a launch that an engine computed by hand, against its kernel and its tensors.
//
// A grid can be right while an offset into a tensor wraps. This audit takes the description that
// `plan_problem` takes, together with the engine's own grid, and applies the same guards.
//
//     auto verdict = audit(policy, Problem{kernel, {rows}, {x, y}}, {grid.x, grid.y, grid.z});
#pragma once

#include "../launch/audit.hpp"
#include "plan.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Succeeds if a hand-computed grid of `groups` is right for a problem of one kernel: the device
/// accepts it, it covers all the work and meets the kernel's needs, no offset into a tensor wraps,
/// and every tensor can be bound. Set `is_bound` if the grid is only an upper bound on the work.
/// The groups without work must then return before they compute an offset.
template <uint32_t Kernels, uint32_t Tensors>
constexpr Result<> audit(const Policy& policy, const Problem<Kernels, Tensors>& problem,
                         const Sizes& groups, bool is_bound = false) noexcept {
  Checks checks;
  detail::check_room(checks, policy, problem);
  checks.equal("number of kernels", problem.kernels().given(), 1, "audit each kernel on its own");
  if (!checks.ok()) return checks.error();
  detail::CheckedKernel checked[Kernels] = {};
  Problem<Kernels, Tensors> padded = problem;
  detail::include_padding(checks, padded);
  detail::Job job{policy, padded, checked};
  detail::validate(checks, job);
  if (!checks.ok()) return checks.error();
  const detail::PlacedKernel& placed = job.kernels[0];
  const Dims& work = job.work.shape;
  const bool has_work = detail::has_work(placed, work);
  detail::audit_grid(checks, policy, placed.kernel,
                     has_work ? detail::grid_extent(placed, work) : Sizes{0}, groups, is_bound,
                     placed.tensors.count != 0);
  if (checks.ok() && has_work) {
    Checks tensors;
    tensors.at_most(ErrorCode::too_large, "number of segments", job.work.count(), 1,
                    "one launch binds one segment");
    detail::check_tensors(tensors, job, 0, job.work, work);
    detail::check_workspace(tensors, job, work);
    Error fault = tensors.error();
    if (policy.allows_pieces())
      fault.help = "one launch cannot take the job; see what plan_problem makes of it";
    checks.adopt(fault);
  }
  return placed.kernel.all_resident && !checks.ok() ? detail::for_one_launch(checks.error())
                                                    : checks.result();
}

DISPATCHPLAN_END_NAMESPACE
