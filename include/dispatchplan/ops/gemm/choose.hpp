// Chooses a GEMM's kernel and split by the cost model, as an autotuner would by timing them.
#pragma once

#include "cost.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The most kernels to choose among, splits to try, and choices in a ranking. More are refused.
inline constexpr uint32_t max_gemm_candidates = 64;
inline constexpr uint32_t max_gemm_splits = 16;
inline constexpr uint32_t max_gemm_ranked = 8;

/// The kernels that an engine has: a braced list, or `GemmKernels{first, last}`.
using GemmKernels = List<GemmKernel, max_gemm_candidates>;

/// How to choose: `GemmChoiceOptions{{gemm_rates::h100}}`. The policy tells nothing of rates, so
/// without these options they are `gemm_rates::assumed`, whatever the device.
struct GemmChoiceOptions {
  GemmModel model = {};
  /// The splits allowed, in any order, unless the request pins `split_k` or has no reduction. The
  /// least acts like a pinned one: a short K may get fewer slices. Any other is passed over if it
  /// would leave a slice empty or its partials would exceed the workspace cap.
  List<Size, max_gemm_splits> splits = {1, 2, 3, 4, 6, 8, 16};
  /// Under `ReductionOrder::batch_invariant`, the M that the choice is made for, whatever the real
  /// M.
  Size invariant_m = 64;
};

/// A kernel and its split. `plan_gemm` accepts the request with this kernel and this `split_k`.
struct GemmChoice {
  uint32_t index = 0;  ///< Among the candidates.
  GemmKernel kernel = {};
  uint64_t split_k = 0;      ///< K slices, none empty.
  uint64_t picoseconds = 0;  ///< From `estimate_gemm`; if batch-invariant, at `invariant_m`.
};

/// Choices of different kernels, the fastest first; of equals, the earlier candidate.
using GemmRanking = List<GemmChoice, max_gemm_ranked>;

namespace detail {

/// Plans the request with one candidate and `split`. A split that the caller pinned is kept
/// instead, so that the plan has the caller's slices, and a faulty split is still refused.
constexpr Result<GemmPlan> plan_choice(const Policy& policy, GemmRequest request,
                                       const GemmKernel& kernel, uint64_t split) noexcept {
  request.split_k = request.split_k.value_or(split);
  return plan_gemm(policy, request, kernel);
}

/// Ranks kernels. It skips only what a lower bound rules out, so the result is that of brute force.
class GemmSearch {
 public:
  /// For inputs that passed `check_choice`.
  constexpr GemmSearch(const Policy& policy, const GemmRequest& request, const GemmKernels& kernels,
                       const GemmChoiceOptions& options) noexcept
      : policy_(policy), kernels_(kernels), job_{policy.limits(), request, options.model} {
    if (request.split_k.given() || request.reduction == ReductionOrder::none) {
      least_split_ = request.split_k.value_or(1).value();
    } else {
      const bool is_capped = request.reduction != ReductionOrder::atomic;
      const uint64_t cap =
          is_capped ? request.max_workspace_bytes.value_or(size_max).value() : size_max;
      for (const Size split : options.splits) {
        least_split_ = smaller(least_split_, split.value());
      }
      for (const Size split : options.splits) {
        const uint64_t bytes =
            divide_up(times(job_.outputs, split.value(), job_.partial_bits), uint64_t{8});
        if (split.value() > least_split_ && bytes <= cap) other_splits_.push_back(split.value());
      }
    }
    for (uint32_t index = 0; index < kernels.size(); ++index) {
      costs_[index] = job_.cost(kernels[index]);
      if (costs_[index].bound < costs_[favourite_].bound) favourite_ = index;
    }
  }

  /// The best `count`. A plan costs far more than an estimate, so this plans only the winners, and
  /// searches again with care if one of them is refused.
  [[nodiscard]] constexpr Result<GemmRanking> best(uint64_t count) const noexcept {
    GemmRanking ranking = rank(count, false);
    for (const GemmChoice& choice : ranking) {
      if (accepts(choice.kernel, choice.split_k)) continue;
      ranking = rank(count, true);
      break;
    }
    if (ranking.size() == 0) return nearest_miss();
    return ranking;
  }

 private:
  [[nodiscard]] constexpr bool accepts(const GemmKernel& kernel, uint64_t split) const noexcept {
    return static_cast<bool>(plan_choice(policy_, job_.request, kernel, split));
  }

  /// The time below which the candidate `index` ranks before `rival`.
  static constexpr uint64_t to_pass(const GemmChoice& rival, uint32_t index) noexcept {
    return rival.picoseconds + (index < rival.index ? 1 : 0);
  }

  [[nodiscard]] constexpr GemmRanking rank(uint64_t count, bool verify_each) const noexcept {
    GemmRanking ranking;
    for (uint32_t turn = 0; turn < kernels_.size(); ++turn) {
      // The favourite goes first, since an early good time rules out the most.
      const uint32_t index = turn == 0 ? favourite_ : turn - (turn <= favourite_ ? 1 : 0);
      const bool is_full = ranking.size() == count;
      const uint64_t to_beat = is_full ? to_pass(ranking[ranking.size() - 1], index) : UINT64_MAX;
      if (job_.reported(costs_[index].bound) >= to_beat) continue;
      const GemmChoice choice = best_split(index, to_beat, verify_each);
      if (choice.split_k == 0) continue;
      if (!is_full) ranking.push_back(choice);
      uint32_t place = ranking.size() - 1;
      for (; place > 0 && choice.picoseconds < to_pass(ranking[place - 1], index); --place) {
        ranking[place] = ranking[place - 1];
      }
      ranking[place] = choice;
    }
    return ranking;
  }

  /// One kernel with its best split, or with a split of 0 if none is below `to_beat`.
  [[nodiscard]] constexpr GemmChoice best_split(uint32_t index, uint64_t to_beat,
                                                bool verify_each) const noexcept {
    const GemmKernel& kernel = kernels_[index];
    const GemmCost& cost = costs_[index];
    GemmChoice best = {index, kernel, 0, to_beat};

    // As in plan_gemm, a slice is made of units, and a unit of whole tiles and whole blocks.
    const uint64_t block = job_.request.quant_block.value();
    const uint64_t unit = block == 1 ? 1 : block / gcd(kernel.tile_k.value(), block);
    const uint64_t units =
        larger(unit == 1 ? cost.steps : divide_up(cost.steps, unit), uint64_t{1});
    const auto consider = [&](const GemmPace& pace, uint64_t split) {
      const uint64_t per_slice = divide_up(units, split);
      if ((split - 1) * per_slice >= units) return;
      const uint64_t steps = smaller(per_slice * unit, cost.steps);
      // Occupancy can only slow a kernel down, and most lose without it.
      if (job_.estimate(cost, pace, split, steps, UINT64_MAX) >= best.picoseconds) return;
      const uint64_t resident = job_.resident_groups(kernel);
      if (resident == 0) return;
      const uint64_t time = job_.estimate(cost, pace, split, steps, resident);
      if (time >= best.picoseconds || (verify_each && !accepts(kernel, split))) return;
      best.split_k = split;
      best.picoseconds = time;
    };

    const uint64_t least = least_split_ == 1 ? 1 : divide_up(units, divide_up(units, least_split_));
    consider(job_.pace(kernel, cost, least > 1), least);
    const auto may_win = [&](uint64_t split) {
      return job_.reported(cost.bound + job_.sum_time(split)) < best.picoseconds;
    };
    if (!may_win(2)) return best;
    const GemmPace pace = job_.pace(kernel, cost, true);
    for (const uint64_t split : other_splits_) {
      if (may_win(split)) consider(pace, split);
    }
    return best;
  }

  /// The limit that some kernel exceeds by the least factor, where one that the device can run is
  /// nearer than any that it cannot. Any other fault is the request's own.
  [[nodiscard]] constexpr Error nearest_miss() const noexcept {
    Error nearest;
    uint64_t least_excess = UINT64_MAX;
    for (uint32_t index = 0; index < kernels_.size(); ++index) {
      const Error miss = plan_choice(policy_, job_.request, kernels_[index], least_split_).error();
      if (miss.code != ErrorCode::device_limit && miss.code != ErrorCode::index_limit) return miss;
      const bool runs = static_cast<bool>(plan_gemm(policy_, {}, kernels_[index]));
      const uint64_t excess =
          (runs ? 0 : saturated) +
          times(Size{miss.value}.value(), 65536) / larger(Size{miss.limit}.value(), uint64_t{1});
      if (excess >= least_excess) continue;
      least_excess = excess;
      nearest = miss;
      nearest.entry = index;
      nearest.entry_name = "candidate";
      if (!runs) {
        nearest.help = "no candidate fits, and this one misses by least; add a smaller kernel";
      }
    }
    return nearest;
  }

  const Policy& policy_;
  const GemmKernels& kernels_;
  GemmJob job_;
  uint64_t least_split_ = UINT64_MAX;
  List<uint64_t, max_gemm_splits> other_splits_;
  GemmCost costs_[max_gemm_candidates] = {};
  uint32_t favourite_ = 0;  ///< The candidate with the least bound.
};

constexpr void check_count(Checks& checks, const char* quantity, Size count,
                           uint64_t most) noexcept {
  checks.at_most(ErrorCode::too_large, quantity, checks.positive(quantity, count), most,
                 "give fewer");
}

/// Validates what a search relies on. `plan_gemm` finds the request's other faults.
constexpr void check_choice(Checks& checks, const GemmRequest& request, const GemmKernels& kernels,
                            const GemmChoiceOptions& options) noexcept {
  checks.size("M", request.m);
  checks.size("N", request.n);
  checks.size("K", request.k);
  checks.size("batch", request.batch);
  checks.positive("quantization block", request.quant_block);
  checks.positive("split_k", request.split_k.value_or(1));
  check_model(checks, options.model);
  checks.positive("invariant_m", options.invariant_m);
  check_count(checks, "number of allowed splits", options.splits.given(), max_gemm_splits);
  for (const Size split : options.splits) {
    checks.positive("allowed split", split);
  }
  check_count(checks, "number of candidates", kernels.given(), max_gemm_candidates);
  for (uint32_t i = 0; i < kernels.size(); ++i) {
    checks.of_entry("candidate", i, [&] { check_gemm_kernel(checks, kernels[i]); });
  }
}

/// The request for `m` rows and one batch entry, with nothing left that tells of the real ones.
constexpr GemmRequest with_fixed_rows(GemmRequest request, Size m) noexcept {
  // The stride of a single row may be anything, but that of `m` rows must span a row.
  const auto at_least = [&](GemmOperand& matrix, Size row) {
    if (request.m <= 1)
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

/// The best `count` kernels, each with its best split, for an engine that times them. Kernels that
/// `plan_gemm` refuses are dropped, so there may be fewer. If none is left, the refusal is that of
/// the nearest miss: the kernel that exceeds a limit by the least factor. An empty job gets the
/// first kernels that can run.
///
/// Under `ReductionOrder::batch_invariant` the ranking depends on neither M nor the batch. If a
/// choice in it cannot run the real job, that is a refusal, never another choice.
constexpr Result<GemmRanking> rank_gemm(const Policy& policy, const GemmRequest& request,
                                        const GemmKernels& kernels, Size count,
                                        const GemmChoiceOptions& options = {}) noexcept {
  Checks checks;
  checks.adopt(policy.error());
  detail::check_choice(checks, request, kernels, options);
  detail::check_count(checks, "number of choices", count, max_gemm_ranked);
  if (!checks.ok()) return checks.error();
  if (request.reduction != ReductionOrder::batch_invariant) {
    return detail::GemmSearch{policy, request, kernels, options}.best(count.value());
  }

  const GemmRequest fixed = detail::with_fixed_rows(request, options.invariant_m);
  const GemmRanking ranking =
      checks.take(detail::GemmSearch{policy, fixed, kernels, options}.best(count.value()));
  for (const GemmChoice& choice : ranking) {
    checks.adopt(detail::plan_choice(policy, request, choice.kernel, choice.split_k).error());
  }
  return checks.result(ranking);
}

/// The first choice of `rank_gemm`.
///
///     auto choice = choose_gemm(policy, request, kernels, {{gemm_rates::h100}});
///     if (!choice) return choice.error();
///     request.split_k = choice->split_k;
///     auto plan = plan_gemm(policy, request, choice->kernel);
constexpr Result<GemmChoice> choose_gemm(const Policy& policy, const GemmRequest& request,
                                         const GemmKernels& kernels,
                                         const GemmChoiceOptions& options = {}) noexcept {
  const Result<GemmRanking> ranking = rank_gemm(policy, request, kernels, 1, options);
  if (!ranking) return ranking.error();
  return (*ranking)[0];
}

/// Candidates for an engine that generates its kernels, with shared memory for every stage of A's
/// and B's tiles. For any types, some can run on every GPU preset. Registers are left unknown.
[[nodiscard]] constexpr GemmKernels default_gemm_kernels(ElementType a, ElementType b) noexcept {
  GemmKernels kernels = {
      // For 100 KiB of shared memory or more.
      {16, 32, 128, 4, 64},
      {16, 32, 256, 4, 64},
      {16, 64, 128, 4, 128},
      {16, 128, 128, 4, 128},
      {64, 32, 128, 5, 128},
      {64, 64, 64, 4, 128},
      {64, 64, 128, 4, 128},
      {64, 128, 64, 4, 128},
      {64, 128, 128, 4, 128},
      {128, 128, 64, 3, 128},
      {128, 128, 64, 5, 256},
      {128, 256, 64, 4, 256},
      {256, 128, 64, 4, 256},
      // For 16 to 64 KiB.
      {16, 32, 64, 2, 64},
      {16, 32, 16, 2, 64},
      {32, 32, 32, 2, 128},
      {64, 64, 16, 2, 128},
      {64, 64, 32, 2, 128},
      {128, 128, 32, 2, 256},
  };
  for (GemmKernel& kernel : kernels) {
    const Size column_bits = kernel.tile_m * bits_of(a) + kernel.tile_n * bits_of(b);
    kernel.shared_bytes = ceil_div(kernel.stages * kernel.tile_k * column_bits, 8);
  }
  return kernels;
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
