// Words the refusal of a problem that no cut fits, with what would give it a plan.
#pragma once

#include "stages.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Replaces the usual advice to allow pieces, for a guard that even the smallest piece fails.
constexpr Error past_the_smallest_piece(Error fault) noexcept {
  if (fault.code == ErrorCode::index_limit) {
    fault.help =
        "even the smallest piece does not fit; use a wider index type, or shorten what one group "
        "may reach";
  } else if (fault.exceeded == Exceeded::grid) {
    fault.help =
        "even the smallest piece does not fit; fold or loop, or see whether the kernel, or a "
        "tensor that kernels share, keeps an axis whole";
  } else if (fault.code == ErrorCode::too_large) {
    fault.help =
        "even the smallest piece does not fit; raise max_workspace_bytes, or use fewer splits or "
        "smaller tiles";
  } else if (fault.exceeded == Exceeded::buffer_size) {
    fault.help =
        "even the smallest piece does not fit; raise that limit, use smaller tiles, or shorten "
        "what one group may reach";
  }
  return fault;
}

/// Tries the smallest piece of each `Cutting` of the job, and passes as soon as one fits. Otherwise
/// this returns the fault of the last piece tried, or that of the uncut job if no `Cutting`
/// applies. A fault of the caller's `rule` keeps its own advice.
template <class Rule>
constexpr Error try_smallest_pieces(const Job& job, const Rule& rule, Error uncut_fault) noexcept {
  const Cuts cuts{job};
  Error fault = past_the_smallest_piece(try_box(job, job.work.box, job.work.box));
  if (passes(fault)) fault = uncut_fault;
  for (uint32_t n = 0; n < cuts.count() && !passes(fault); ++n) {
    const Dims box = cuts.smallest(n).box;
    if (box.size() == 0) continue;
    fault = past_the_smallest_piece(try_box(job, box, box));
    if (passes(fault)) fault = rule(box);
  }
  return fault;
}

/// Whether a job would have a plan if its kernels had the abilities in `job.supposed`. The job may
/// be cut only if `in_pieces` is set.
template <class Rule>
constexpr bool would_fit(const Job& job, const Rule& rule, bool in_pieces) noexcept {
  Checks checks;
  for (const PlacedKernel& placed : job.kernels) {
    if (!has_work(placed, job.work.shape)) continue;
    if (job.takes_base(placed)) check_true_coordinates(checks, job, placed);
  }
  if (!checks.ok()) return false;
  if (passes(try_segment_cuts(job))) {
    const Error uncut = try_uncut(job, rule);
    if (passes(uncut) || (in_pieces && passes(try_smallest_pieces(job, rule, uncut)))) return true;
  }
  return in_pieces && (cut_inside_tiles(job, rule).box.size() != 0 || fits_in_stages(job, rule));
}

/// The advice that names the fields of `Kernel` which would give a refused job a plan, or null if
/// none would.
template <class Rule>
constexpr const char* missing_abilities(Job job, const Rule& rule, bool in_pieces) noexcept {
  enum : uint32_t { strides = 1, remainders = 2, base = 4 };
  const auto fits_with = [&](uint32_t said) {
    job.supposed = {(said & strides) != 0, (said & remainders) != 0, (said & base) != 0};
    return would_fit(job, rule, in_pieces);
  };
  const bool with_remainders = fits_with(remainders);
  if (fits_with(strides)) {
    return with_remainders
               ? "a cut would fit if the kernel said takes_strides, or else adds_remainders"
               : "a cut would fit, but its pieces are not contiguous; say takes_strides if the "
                 "kernel takes its strides apart from its extent";
  }
  if (with_remainders) {
    return "a cut would fit, but its pieces start where no buffer can be bound; say "
           "adds_remainders if the kernel adds the gap";
  }
  if (fits_with(strides | remainders))
    return "a cut would fit if the kernel said both takes_strides and adds_remainders";
  if (fits_with(base)) {
    return "no tensor tells the kernel which piece it has; fold, or say takes_base if the kernel "
           "adds launch.base";
  }
  if (fits_with(base | strides))
    return "a cut would fit if the kernel said both takes_base and takes_strides";
  if (fits_with(base | remainders))
    return "a cut would fit if the kernel said both takes_base and adds_remainders";
  if (fits_with(base | strides | remainders))
    return "a cut would fit if the kernel said takes_base, takes_strides and adds_remainders";
  return nullptr;
}

/// Returns a `fault` that no cut cures. If stating more about the tensors or the kernels would cure
/// the fault, its advice is replaced by what to state.
template <class Rule>
constexpr Error with_missing_description(const Job& job, const Rule& rule, Error fault) noexcept {
  const Error walks = missing_walks(job);
  const char* help =
      passes(walks) ? missing_abilities(job, rule, job.policy.allows_pieces()) : walks.help;
  if (help == nullptr && job.policy.allows_pieces() && fits_in_stages(job, rule, true)) {
    help =
        "the kernels allow no common cut; name the axes of each in with_split_axes, so that it "
        "can be cut by itself";
  }
  if (help != nullptr) fault.help = help;
  return fault;
}

/// Words the refusal of a job that failed as a whole with `uncut_fault`, and was not cut.
template <class Rule>
constexpr Error explain(const Job& job, const Rule& rule, Error uncut_fault) noexcept {
  const Error fault = try_smallest_pieces(job, rule, uncut_fault);
  if (job.policy.allows_pieces()) return with_missing_description(job, rule, fault);
  // The advice to allow pieces stays if they would fit, or would once a kernel could do more.
  if (!passes(fault) && missing_abilities(job, rule, true) == nullptr) {
    const bool is_alike = fault.code == uncut_fault.code && fault.exceeded == uncut_fault.exceeded;
    uncut_fault.help = is_alike ? fault.help : past_the_smallest_piece(uncut_fault).help;
  }
  return job.is_in_segments() ? with_missing_description(job, rule, uncut_fault) : uncut_fault;
}

/// Gives a `fault` of `find_pieces` the advice that suits it.
template <class Rule>
constexpr Error with_advice(const Job& job, const Rule& rule, const Error& fault) noexcept {
  Checks totals;
  check_totals(totals, job);
  if (!totals.ok()) return fault;
  if (!passes(try_segment_cuts(job))) return with_missing_description(job, rule, fault);
  return must_be_resident(job) ? fault : explain(job, rule, fault);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
