// Estimates a GEMM's time from the device's rates and a few measured constants, in integers.
//
// Three things take time. The busiest core runs its groups in waves, each group stepping through K.
// Meanwhile the cache and the memory serve all the loads, and the two times overlap, though not
// perfectly. After that, the slices of a split are combined. timeline.hpp adds this up in the same
// way for every kernel. The terms come from scheduled_terms.hpp if the kernel states its schedule,
// and otherwise from plain_terms.hpp. bench/gemm/README.md has all the formulas.
//
//     auto picoseconds = estimate_gemm(policy, request, kernel, gemm_options(device).model);
#pragma once

#include "plain_terms.hpp"
#include "plan.hpp"
#include "scheduled_terms.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Picks the formulas for each kernel's schedule. Never copy this: its members refer to `job`.
struct GemmEstimator {
  GemmJob job;

  PlainTerms plain = {job, job.model.constants};
  ScheduledTerms multistage = {job, job.model.multistage};
  ScheduledTerms specialized = {job, job.model.specialized};

  [[nodiscard]] constexpr const ScheduledTerms& terms(GemmSchedule schedule) const noexcept {
    return schedule == GemmSchedule::multistage ? multistage : specialized;
  }

  [[nodiscard]] constexpr GemmCost cost(const GemmKernel& kernel) const noexcept {
    if (kernel.schedule == GemmSchedule::unstated) return plain.cost(kernel);
    return terms(kernel.schedule).cost(kernel);
  }

  [[nodiscard]] constexpr GemmPace pace(const GemmKernel& kernel, const GemmCost& cost,
                                        bool is_split) const noexcept {
    if (kernel.schedule == GemmSchedule::unstated) return plain.pace(kernel, cost, is_split);
    return terms(kernel.schedule).pace(kernel, cost);
  }
};

/// Plans a GEMM only to see whether it can run. Whether the host has the kernel "zero" changes
/// neither a time nor a choice, and is left for the caller's own `plan_gemm` to ask.
constexpr Result<GemmPlan> plan_for_any_host(const Policy& policy, GemmRequest request,
                                             const GemmKernel& kernel) noexcept {
  request.has_zero_kernel = true;
  return plan_gemm(policy, request, kernel);
}

}  // namespace detail

/// Estimates the picoseconds that the plan of `plan_gemm` takes, all launches together. An empty
/// job takes 0, and no job more than 2^50. The estimate is made for ranking kernels: a job that is
/// cut into pieces is timed as if it were uncut, and an atomic split as if it were ordered. The
/// call refuses what `plan_gemm` refuses, and a rate of zero.
constexpr Result<uint64_t> estimate_gemm(const Policy& policy, const GemmRequest& request,
                                         const GemmKernel& kernel,
                                         const GemmModel& model) noexcept {
  Checks checks;
  const Result<GemmPlan> plan = detail::plan_for_any_host(policy, request, kernel);
  checks.adopt(plan.error());
  detail::check_model(checks, model);
  if (!checks.ok()) return checks.error();

  const detail::GemmEstimator estimator{{policy.limits(), request, model}};
  const detail::GemmCost cost = estimator.cost(kernel);
  const uint64_t split = plan->split_k;
  const uint64_t steps = detail::divide_up(plan->k_slice(0).count, kernel.tile_k.unchecked());
  return estimator.job.estimate(cost, estimator.pace(kernel, cost, split > 1), split, steps,
                                estimator.job.resident_groups(kernel));
}

/// Estimates a GEMM with the model that `gemm_options` gives for the policy's device.
constexpr Result<uint64_t> estimate_gemm(const Policy& policy, const GemmRequest& request,
                                         const GemmKernel& kernel) noexcept {
  return estimate_gemm(policy, request, kernel, {detail::likely_rates(policy.limits())});
}

DISPATCHPLAN_END_NAMESPACE
