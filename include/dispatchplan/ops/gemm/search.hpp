// Finds the GEMM kernels and splits with the least estimates, without estimating them all.
//
// Every kernel gets a lower bound on its time, which is cheap. The search starts with the least
// bound, and estimates only the kernels and splits that could still win. It plans only the winners,
// to be sure that `plan_gemm` accepts them. The result is that of estimating everything.
#pragma once

#include "candidates.hpp"
#include "cost.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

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

/// Ranks the candidates for one request. Construct it, and call `best`.
class GemmSearch {
 public:
  /// The arguments must have passed `check_choice`, and must outlive this object.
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

  /// Gives the best `count` choices. A plan costs far more than an estimate, so this plans only the
  /// winners. If a winner is refused, it searches again and plans each choice before it is ranked.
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
  /// A split of one kernel with its estimate. Only the time is valid unless it `is_found`.
  struct Timed {
    uint64_t picoseconds = 0;
    uint64_t split_k = 0;
    bool is_found = false;
  };

  [[nodiscard]] constexpr bool accepts(const GemmKernel& kernel, uint64_t split) const noexcept {
    return static_cast<bool>(plan_choice(policy_, job_.request, kernel, split));
  }

  /// Whether the candidate `index`, if it takes `time`, ranks before `rival`.
  [[nodiscard]] constexpr bool ranks_before(uint32_t index, uint64_t time,
                                            const GemmChoice& rival) const noexcept {
    if (time != rival.picoseconds) return time < rival.picoseconds;
    return wins_tie(kernels_[index], rival.kernel, index < rival.index);
  }

  /// Whether the partials and the locks of an uncut job fit the request's cap on the workspace.
  [[nodiscard]] constexpr bool is_within_cap(const GemmKernel& kernel,
                                             uint64_t split) const noexcept {
    const GemmRequest& request = job_.request;
    if (!request.max_workspace_bytes.given()) return true;
    const bool is_serial = kernel.split == GemmSplit::serial;
    if (!is_serial && request.reduction == ReductionOrder::atomic) return true;
    const Size locks = is_serial ? count_tiles(kernel, request.batch, request.m, request.n) : 0;
    return (bytes_of(count_partials(request, kernel, split), job_.partial_bits) +
            lock_region_bytes(job_.limits, locks * 4))
        .fits(request.max_workspace_bytes.value_or(0).unchecked());
  }

  /// Ranks the best `count` candidates. With `verify_each`, it drops those that `plan_gemm`
  /// refuses.
  [[nodiscard]] constexpr GemmRanking rank(uint64_t count, bool verify_each) const noexcept {
    GemmRanking ranking;
    for (uint32_t turn = 0; turn < kernels_.size(); ++turn) {
      // The candidate with the least lower bound on its time goes first, since an early good time
      // rules out the most rivals. The other candidates keep their order.
      const uint32_t index = turn == 0 ? favourite_ : turn - (turn <= favourite_ ? 1 : 0);
      const bool is_full = ranking.size() == count;
      GemmChoice* const ranked = ranking.begin();
      const GemmChoice& last = ranked[count - 1];
      if (is_full && !ranks_before(index, least_time(costs_[index], 1), last)) continue;
      const Timed choice =
          best_split(index, is_full ? last.picoseconds + 1 : UINT64_MAX, verify_each);
      if (!choice.is_found || (is_full && !ranks_before(index, choice.picoseconds, last))) continue;
      if (!is_full) ranking.emplace_back();
      uint32_t place = ranking.size() - 1;
      for (; place > 0 && ranks_before(index, choice.picoseconds, ranked[place - 1]); --place) {
        ranked[place] = ranked[place - 1];
      }
      ranked[place] = {index, kernels_[index], choice.split_k, choice.picoseconds};
    }
    return ranking;
  }

  /// Gives the fastest split of the candidate `index`, if any takes less than `to_beat`.
  [[nodiscard]] constexpr Timed best_split(uint32_t index, uint64_t to_beat,
                                           bool verify_each) const noexcept {
    const GemmKernel& kernel = kernels_[index];
    const GemmCost& cost = costs_[index];
    const uint64_t resident = job_.resident_groups(kernel);
    if (resident == 0 || (kernel.split == GemmSplit::none && least_split_ > 1)) return {};

    // As in `plan_gemm`, a slice is made of units, and a unit of whole K tiles and whole blocks.
    const uint64_t block = job_.request.quant_block.unchecked();
    const uint64_t unit = block == 1 ? 1 : block / gcd(kernel.tile_k.unchecked(), block);
    const uint64_t units =
        larger(unit == 1 ? cost.steps : divide_up(cost.steps, unit), uint64_t{1});
    const auto faster_of = [&](const Timed& best, uint64_t split, const GemmPace& pace) {
      const uint64_t per_slice = divide_up(units, split);
      if ((split - 1) * per_slice >= units) return best;  // The last slice would be empty.
      const uint64_t steps = smaller(per_slice * unit, cost.steps);
      const uint64_t time = job_.estimate(cost, pace, split, steps, resident);
      const bool wins = time < best.picoseconds && (!verify_each || accepts(kernel, split));
      return wins ? Timed{time, split, true} : best;
    };

    // The least split is always tried, without the slices that would be empty.
    const uint64_t least = least_split_ == 1 ? 1 : divide_up(units, divide_up(units, least_split_));
    Timed best = faster_of({to_beat}, least, estimator_.pace(kernel, cost, least > 1));
    if (kernel.split == GemmSplit::none || least_time(cost, 2) >= best.picoseconds) return best;
    const GemmPace pace = estimator_.pace(kernel, cost, true);
    for (const uint64_t split : other_splits_) {
      if (least_time(cost, split) < best.picoseconds && is_within_cap(kernel, split))
        best = faster_of(best, split, pace);
    }
    return best;
  }

  /// A lower bound on the picoseconds of a kernel with `split` slices.
  [[nodiscard]] constexpr uint64_t least_time(const GemmCost& cost, uint64_t split) const noexcept {
    return job_.reported(cost.bound + cost.split_time(split));
  }

  /// Gives the refusal when no candidate is left: that of the kernel which exceeds a limit by the
  /// least factor. A kernel that the device can run at all counts as nearer than any that it cannot
  /// run. A fault that is not about a limit lies in the request, and is given at once.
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
      // An empty job has only the kernel's own faults. The excess is 65536 * value / limit.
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
  uint32_t favourite_ = 0;  ///< The candidate with the least lower bound on its time.
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
