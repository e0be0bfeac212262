// Chooses a GEMM's kernel and its split of K, as an autotuner would by timing them all.
//
// An engine ships tens of kernels, and which one is fastest changes with M on every step. Timing
// them takes seconds for each shape, so this header ranks them by the estimates of cost.hpp
// instead. candidates.hpp has the options and the type of a choice.
//
//     auto choice = choose_gemm(policy, request, kernels);
//     if (!choice) return choice.error();
//     request.split_k = choice->split_k;
//     auto plan = plan_gemm(policy, request, choice->kernel);
#pragma once

#include "search.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void check_count(Checks& checks, const char* quantity, Size count,
                           uint64_t most) noexcept {
  checks.at_most(ErrorCode::too_large, quantity, checks.positive(quantity, count), most,
                 "give fewer");
}

/// Validates what a search relies on. `plan_gemm` finds the request's other faults.
constexpr void check_choice(Checks& checks, const GemmRequest& request, const GemmKernels& kernels,
                            const GemmChoiceOptions& options) noexcept {
  check_gemm_sizes(checks, request);
  checks.positive("quantization block", request.quant_block);
  checks.positive("split_k", request.split_k.value_or(1));
  const bool may_split = request.split_k.value_or(2) != 1;
  check_gemm_partials(checks, request, request.reduction > ReductionOrder::atomic && may_split);
  check_model(checks, options.model);
  checks.positive("invariant_m", options.invariant_m);
  check_count(checks, "number of allowed splits", options.splits.given(), max_gemm_splits);
  for (const Size split : options.splits) {
    checks.positive("allowed split", split);
  }
  check_count(checks, "number of candidates", kernels.given(), max_gemm_candidates);
  for (uint32_t i = 0; i < kernels.size(); ++i) {
    checks.of_entry("candidate", i, [&] {
      check_gemm_kernel(checks, kernels[i]);
      if (may_split) check_sum_kernel(checks, request, kernels[i]);
    });
  }
}

/// Gives the request for `m` rows and one batch entry. It also drops each stride that follows from
/// the real M, so that a batch-invariant choice cannot depend on the real M.
constexpr GemmRequest with_fixed_rows(GemmRequest request, Size m) noexcept {
  // The stride of a single row may be anything, but that of `m` rows must span a row.
  const auto at_least = [&](GemmOperand& matrix, Size row) {
    if (request.m.fits(1))
      matrix.leading_elements = max_of(matrix.leading_elements.value_or(row), row);
  };
  at_least(request.a, request.k);
  at_least(request.c, request.n);
  request.m = m;
  request.batch = 1;
  if (request.a.transposed) request.a.leading_elements = {};
  if (request.c.transposed) request.c.leading_elements = {};
  return request;
}

}  // namespace detail

/// Gives the best `count` kernels, each with its best split, for an engine that times them. Kernels
/// that `plan_gemm` refuses are dropped, so there may be fewer. If none is left, the refusal is
/// that of the kernel which exceeds a limit by the least factor. In an empty job all kernels that
/// can run are equal.
///
/// Under `ReductionOrder::batch_invariant` the ranking depends on neither M nor the batch. If a
/// choice in it cannot run the real job, that is a refusal, never another choice.
constexpr Result<GemmRanking> rank_gemm(const Policy& policy, const GemmRequest& request,
                                        const GemmKernels& kernels, Size count,
                                        const GemmChoiceOptions& options) noexcept {
  Checks checks;
  checks.adopt(policy.error());
  detail::check_choice(checks, request, kernels, options);
  detail::check_count(checks, "number of choices", count, max_gemm_ranked);
  if (!checks.ok()) return checks.error();
  if (request.reduction != ReductionOrder::batch_invariant) {
    return detail::GemmSearch{policy, request, kernels, options}.best(count.unchecked());
  }

  const GemmRequest fixed = detail::with_fixed_rows(request, options.invariant_m);
  const GemmRanking ranking =
      checks.take(detail::GemmSearch{policy, fixed, kernels, options}.best(count.unchecked()));
  for (const GemmChoice& choice : ranking) {
    checks.adopt(detail::plan_choice(policy, request, choice.kernel, choice.split_k).error());
  }
  return checks.result(ranking);
}

/// Gives the kernel and the split of K that should run the request fastest. This is the first
/// choice of `rank_gemm`, with the same refusals.
constexpr Result<GemmChoice> choose_gemm(const Policy& policy, const GemmRequest& request,
                                         const GemmKernels& kernels,
                                         const GemmChoiceOptions& options) noexcept {
  const Result<GemmRanking> ranking = rank_gemm(policy, request, kernels, 1, options);
  if (!ranking) return ranking.error();
  return *ranking->begin();
}

/// Ranks kernels with the `gemm_options` of the policy's device.
constexpr Result<GemmRanking> rank_gemm(const Policy& policy, const GemmRequest& request,
                                        const GemmKernels& kernels, Size count) noexcept {
  return rank_gemm(policy, request, kernels, count, gemm_options(policy.limits()));
}

/// Chooses a kernel with the `gemm_options` of the policy's device.
constexpr Result<GemmChoice> choose_gemm(const Policy& policy, const GemmRequest& request,
                                         const GemmKernels& kernels) noexcept {
  return choose_gemm(policy, request, kernels, gemm_options(policy.limits()));
}

DISPATCHPLAN_END_NAMESPACE
