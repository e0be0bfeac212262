// Chooses a GEMM's kernel and its split of K, as an autotuner would by timing them all.
//
// An engine ships tens of kernels, and which one is fastest changes with M on every step. Timing
// them takes seconds for each shape, so this header ranks them by the estimates of cost.hpp
// instead. Every kernel gets a lower bound on its time, which is cheap. The search starts with the
// least bound, and estimates only the kernels and splits that could still win. It plans only the
// winners, to be sure that `plan_gemm` accepts them. The result is that of estimating everything.
//
//     auto choice = choose_gemm(policy, request, kernels);
//     if (!choice) return choice.error();
//     request.split_k = choice->split_k;
//     auto plan = plan_gemm(policy, request, choice->kernel);
#pragma once

#include "cost.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// One call chooses among at most this many kernels, and refuses more.
inline constexpr uint32_t max_gemm_candidates = 64;
/// The most values of `split_k` that one call of `choose_gemm` can try. A longer list is refused.
inline constexpr uint32_t max_gemm_splits = 16;
/// A ranking holds at most this many choices, and a call that asks for more is refused.
inline constexpr uint32_t max_gemm_ranked = 8;

/// Lists the kernels that an engine has. Make it from braces, or as `GemmKernels{first, last}`.
using GemmKernels = List<GemmKernel, max_gemm_candidates>;

/// Says how `choose_gemm` chooses. To change one of them, start from `gemm_options(device)`.
struct GemmChoiceOptions {
  /// The device's rates and the measured constants from which each candidate kernel's running time
  /// is estimated.
  GemmModel model = {};
  /// The chooser tries these splits, in any order, unless the request pins `split_k` or has no
  /// reduction. The least acts like a pinned one: a short K may get fewer slices. Any other is
  /// passed over if it would leave a slice empty or its partials would exceed the workspace cap.
  List<Size, max_gemm_splits> splits = {1, 2, 3, 4, 6, 8, 16};
  /// Under `ReductionOrder::batch_invariant`, the choice is made for this M, whatever the real one
  /// is.
  Size invariant_m = 64;
};

/// Gives the options for a device: the shipped constants, and the rates of the best-known card of
/// its architecture. That is the A100 for sm_80, the RTX 4090 for sm_89, the MI300X for gfx942, and
/// the H100 for any other CUDA or AMD architecture. Other devices get `gemm_rates::assumed`. An
/// H200 has the limits of an H100, so set `model.rates` for it, as for any card that you know.
[[nodiscard]] constexpr GemmChoiceOptions gemm_options(const Limits& device) noexcept {
  GemmChoiceOptions options;
  options.model.rates = detail::likely_rates(device);

  return options;
}

/// Holds a chosen kernel and its split. `plan_gemm` accepts the request with this kernel and this
/// `split_k`, provided that it says `has_zero_kernel` if the split is atomic or serial.
struct GemmChoice {
  uint32_t index = 0;      ///< The kernel has this place among the candidates, counted from 0.
  GemmKernel kernel = {};  ///< This is a copy of the chosen candidate.
  uint64_t split_k = 0;    ///< K is split into this many slices, none of which is empty.
  /// `estimate_gemm` gives this time. For a batch-invariant choice it is the time at `invariant_m`.
  uint64_t picoseconds = 0;
};

/// Lists choices of different kernels, the fastest first. Among equals, kernels without a schedule
/// come first, in the order of the candidates. The others follow in an order that only their fields
/// decide.
using GemmRanking = detail::PlannedList<GemmChoice, max_gemm_ranked>;

namespace detail {

/// Plans the request with one candidate and `split`. A split that the caller pinned is kept
/// instead, so that the plan has the caller's slices, and a faulty split is still refused.
constexpr Result<GemmPlan> plan_choice(const Policy& policy, GemmRequest request,
                                       const GemmKernel& kernel, uint64_t split) noexcept {
  request.split_k = request.split_k.value_or(split);
  return plan_for_any_host(policy, request, kernel);
}

/// Whether the kernel `a` wins a tie with `b`, given whether it comes earlier in the list.
constexpr bool wins_tie(const GemmKernel& a, const GemmKernel& b, bool is_earlier) noexcept {
  if (a.schedule != b.schedule) return a.schedule < b.schedule;
  if (a.schedule == GemmSchedule::unstated) return is_earlier;
  // The code for a split can only slow a kernel down, so one that has none goes first.
  if (a.split != b.split) return a.split > b.split;
  if (a.swap_ab != b.swap_ab) return b.swap_ab;
  for (const auto field :
       {&GemmKernel::cluster_m, &GemmKernel::cluster_n, &GemmKernel::tile_m, &GemmKernel::tile_n,
        &GemmKernel::tile_k, &GemmKernel::stages, &GemmKernel::threads, &GemmKernel::registers,
        &GemmKernel::shared_bytes, &GemmKernel::stride_alignment_bytes}) {
    if ((a.*field).raw() != (b.*field).raw()) return (a.*field).raw() < (b.*field).raw();
  }
  return is_earlier;
}

/// Ranks kernels. It skips only what a lower bound rules out, so the result is that of brute force.
class GemmSearch {
 public:
  /// For inputs that passed `check_choice`.
  constexpr GemmSearch(const Policy& policy, const GemmRequest& request, const GemmKernels& kernels,
                       const GemmChoiceOptions& options) noexcept
      : policy_(policy), kernels_(kernels), estimator_{{policy.limits(), request, options.model}} {
    if (request.split_k.given() || request.reduction == ReductionOrder::none) {
      least_split_ = request.split_k.value_or(1).unchecked();
    } else {
      for (const Size split : options.splits) {
        least_split_ = smaller(least_split_, split.unchecked());
      }
      for (const Size split : options.splits) {
        if (split.unchecked() > least_split_) other_splits_.push_back(split.unchecked());
      }
    }
    for (uint32_t index = 0; index < kernels.size(); ++index) {
      costs_[index] = estimator_.cost(kernels[index]);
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
  struct Timed {
    uint64_t split_k;
    uint64_t picoseconds;
  };

  [[nodiscard]] constexpr bool accepts(const GemmKernel& kernel, uint64_t split) const noexcept {
    return static_cast<bool>(plan_choice(policy_, job_.request, kernel, split));
  }

  /// Whether the candidate `index`, if it takes `time`, ranks before `rival`.
  [[nodiscard]] constexpr bool passes(uint32_t index, uint64_t time,
                                      const GemmChoice& rival) const noexcept {
    if (time != rival.picoseconds) return time < rival.picoseconds;
    return wins_tie(kernels_[index], rival.kernel, index < rival.index);
  }

  /// Whether the partials and the locks of an uncut job are within the request's cap on the
  /// workspace.
  [[nodiscard]] constexpr bool is_within_cap(const GemmKernel& kernel,
                                             uint64_t split) const noexcept {
    const GemmRequest& request = job_.request;
    const bool is_serial = kernel.split == GemmSplit::serial;
    if (!is_serial && request.reduction == ReductionOrder::atomic) return true;
    const Size locks = is_serial ? count_tiles(kernel, request.batch, request.m, request.n) : 0;
    return (bytes_of(count_partials(request, kernel, split), job_.partial_bits) +
            lock_region_bytes(job_.limits, locks * 4))
        .fits(request.max_workspace_bytes.value_or(0).unchecked());
  }

  [[nodiscard]] constexpr GemmRanking rank(uint64_t count, bool verify_each) const noexcept {
    GemmRanking ranking;
    for (uint32_t turn = 0; turn < kernels_.size(); ++turn) {
      // The favourite goes first, since an early good time rules out the most.
      const uint32_t index = turn == 0 ? favourite_ : turn - (turn <= favourite_ ? 1 : 0);
      const bool is_full = ranking.size() == count;
      GemmChoice* const ranked = ranking.begin();
      const GemmChoice& last = ranked[count - 1];
      if (is_full && !passes(index, job_.reported(costs_[index].bound), last)) continue;
      const Timed choice =
          best_split(index, is_full ? last.picoseconds + 1 : UINT64_MAX, verify_each);
      if (choice.split_k == 0 || (is_full && !passes(index, choice.picoseconds, last))) continue;
      if (!is_full) ranking.emplace_back();
      uint32_t place = ranking.size() - 1;
      for (; place > 0 && passes(index, choice.picoseconds, ranked[place - 1]); --place) {
        ranked[place] = ranked[place - 1];
      }
      ranked[place] = {index, kernels_[index], choice.split_k, choice.picoseconds};
    }
    return ranking;
  }

  /// Gives the best split of one kernel, or a split of 0 if none is below `to_beat`.
  [[nodiscard]] constexpr Timed best_split(uint32_t index, uint64_t to_beat,
                                           bool verify_each) const noexcept {
    const GemmKernel& kernel = kernels_[index];
    const GemmCost& cost = costs_[index];
    Timed best = {0, to_beat};
    if (kernel.split == GemmSplit::none && least_split_ > 1) return best;

    // As in plan_gemm, a slice is made of units, and a unit of whole tiles and whole blocks.
    const uint64_t block = job_.request.quant_block.unchecked();
    const uint64_t unit = block == 1 ? 1 : block / gcd(kernel.tile_k.unchecked(), block);
    const uint64_t units =
        larger(unit == 1 ? cost.steps : divide_up(cost.steps, unit), uint64_t{1});
    uint64_t resident = unlimited;
    const auto consider = [&](const GemmPace& pace, uint64_t split) {
      const uint64_t per_slice = divide_up(units, split);
      if (resident == 0 || (split - 1) * per_slice >= units) return;
      const uint64_t steps = smaller(per_slice * unit, cost.steps);
      uint64_t time = job_.estimate(cost, pace, split, steps, resident);
      // Occupancy can only slow a kernel down, and most lose without it.
      if (time < best.picoseconds && resident == unlimited) {
        resident = job_.resident_groups(kernel);
        if (resident == 0) return;
        time = job_.estimate(cost, pace, split, steps, resident);
      }
      if (time >= best.picoseconds || (verify_each && !accepts(kernel, split))) return;
      best.split_k = split;
      best.picoseconds = time;
    };

    const uint64_t least = least_split_ == 1 ? 1 : divide_up(units, divide_up(units, least_split_));
    consider(estimator_.pace(kernel, cost, least > 1), least);
    const auto may_win = [&](uint64_t split) {
      return job_.reported(cost.bound + cost.split_time(split)) < best.picoseconds;
    };
    if (kernel.split == GemmSplit::none || other_splits_.size() == 0 || !may_win(2)) return best;
    const GemmPace pace = estimator_.pace(kernel, cost, true);
    const bool is_capped = job_.request.max_workspace_bytes.given();
    for (const uint64_t split : other_splits_) {
      if (may_win(split) && (!is_capped || is_within_cap(kernel, split))) consider(pace, split);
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
      const bool cannot_split = kernels_[index].split == GemmSplit::none && least_split_ > 1;
      if (cannot_split && miss.code == ErrorCode::too_large) {
        if (least_excess == UINT64_MAX) nearest = miss;
        continue;
      }
      if (miss.code != ErrorCode::device_limit && miss.code != ErrorCode::index_limit) return miss;
      const bool runs = static_cast<bool>(plan_gemm(policy_, {0, 0, 0}, kernels_[index]));
      const uint64_t excess =
          (runs ? 0 : saturated) + times(Size{miss.value}.unchecked(), 65536) /
                                       larger(Size{miss.limit}.unchecked(), uint64_t{1});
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
  GemmEstimator estimator_;
  const GemmJob& job_ = estimator_.job;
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
  check_gemm_sizes(checks, request);
  checks.positive("quantization block", request.quant_block);
  checks.positive("split_k", request.split_k.value_or(1));
  check_gemm_partials(
      checks, request,
      request.reduction > ReductionOrder::atomic && request.split_k.value_or(2) != 1);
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
/// that of the nearest miss: the kernel that exceeds a limit by the least factor. In an empty job
/// all kernels that can run are equal.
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

/// Gives candidates for an engine that generates its kernels, with shared memory for every stage of
/// A's and B's tiles. For any types, some can run on every GPU preset. Registers are left unknown.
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

DISPATCHPLAN_END_NAMESPACE
