// Checks a launch that an engine computed by hand, against its kernel and its tensors.
//
// A grid can be right while an offset into a tensor wraps. This audit takes the description that
// `plan_problem` takes, together with the engine's own grid, and applies the same guards.
//
//     auto verdict = audit(policy, Problem{kernel, {rows}, {x, y}}, {grid.x, grid.y, grid.z});
#pragma once

#include "../launch/audit.hpp"
#include "plan.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Succeeds if a hand-computed grid of `groups` is right for a problem of one kernel: the device
/// accepts it, it covers all the work and meets the kernel's needs, no offset into a tensor wraps,
/// and every tensor can be bound. Set `is_bound` if the grid is only an upper bound on the work.
/// The groups without work must then return before they compute an offset.
template <uint32_t Kernels, uint32_t Tensors>
constexpr Result<> audit(const Policy& policy, const Problem<Kernels, Tensors>& problem,
                         const Sizes& groups, bool is_bound = false) noexcept {
  Checks checks;
  detail::Solution solution;
  detail::KernelSolution solved[Kernels] = {};
  detail::TensorSolution spans[Tensors] = {};
  detail::Solver solver{policy, problem, detail::Planner::general, solution, solved, spans};
  detail::check_room(checks, policy, problem);
  checks.equal("number of kernels", problem.kernels().given(), 1, "audit each kernel on its own");
  if (checks.ok()) solver.validate(checks);
  if (!checks.ok()) return checks.error();
  const PlacedKernel& placed = problem.kernels()[0];
  detail::audit_grid(
      checks, policy, placed.kernel,
      solution.working_kernels == 0 ? Sizes{0} : detail::grid_extent(placed, solution.pieces.shape),
      groups, is_bound);
  if (checks.ok() && solution.working_kernels != 0) {
    Checks tensors;
    solver.check_whole_tensors(tensors);
    Error fault = tensors.error();
    if (policy.allows_pieces())
      fault.help = "one launch cannot take the job; see what plan_problem makes of it";
    checks.adopt(fault);
  }
  return placed.kernel.all_resident && !checks.ok() ? detail::for_one_launch(checks.error())
                                                    : checks.result();
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
