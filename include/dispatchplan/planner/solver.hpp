// Finds the pieces into which a job is cut.
//
// The work of a job is a box with a length on each axis. A plan covers it with equal smaller boxes,
// of which the last on each axis may be short. A shorter box passes every guard that a longer one
// passes, so only one box has to be checked and stored, however many pieces there are.
//
// `plan_problem` makes these calls, in this order:
//
// 1. `validate` (validate.hpp) checks the description, and finds the shape of the work.
// 2. `find_pieces` first tries all the work as one box, or one stored segment of it. A trial is
//    `try_box` (guards.hpp) followed by the caller's own rule. It changes nothing, and returns the
//    first fault. Most jobs pass this trial, and are done.
// 3. Otherwise `best_cut` goes through the ways of cutting the job. They differ in whether bindings
//    may have remainders, and in which outer axes have a single entry so that inner ones can be cut
//    (contiguity.hpp). Each way has a smallest box (granules.hpp). If that passes its trial,
//    `cut_pieces` (pieces.hpp) grows it by bisection. The way with the fewest pieces wins.
// 4. If no way is left, `explain` words the refusal. It supposes that the kernels could do more
//    than they said, and if a cut then appears, it names the field that would say so.
// 5. The plan (plan.hpp) records the launches and the workspace of the chosen box.
#pragma once

#include "granules.hpp"
#include "guards.hpp"
#include "validate.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

constexpr bool passes(const Error& trial) noexcept { return trial.code == ErrorCode::ok; }

/// The ways of cutting one job. They are numbered from 0 to `count()`, but few numbers name one.
class Cuts {
 public:
  constexpr explicit Cuts(const Job& job) noexcept : job_(job), outer_(outer_axes(job)) {
    for (const PlacedKernel& placed : job.kernels) {
      if (job.adds_remainders(placed.kernel) && job.rules.alignment_bytes > 1) variants_ = 2;
    }
  }

  [[nodiscard]] constexpr uint32_t count() const noexcept {
    return variants_ << job_.work.shape.size();
  }

  /// The smallest box of way n, and as its shape the largest box that it may grow to. Both have no
  /// axes if n names no way.
  [[nodiscard]] constexpr Pieces smallest(uint32_t n) const noexcept {
    const Cutting cutting = {n % variants_ != 0, n / variants_};
    const AxisSet free = free_axes(outer_, job_.work.shape.size(), cutting.single);
    if (free == 0 && cutting.single != 0) return {};
    Pieces cut = {job_.work.box, granules_of(job_, cutting)};
    for (uint32_t axis = 0; axis < cut.box.size(); ++axis) {
      const bool may_cut = has_axis(free | cutting.single, axis);
      cut.box[axis] = may_cut ? smaller(cut.box[axis], cut.shape[axis]) : cut.shape[axis];
      if (has_axis(cutting.single, axis)) cut.shape[axis] = cut.box[axis];
    }
    // Alignment or a kernel may keep more than one entry of an axis that should have only one.
    return is_contiguous(job_, cut.box) ? cut : Pieces{};
  }

 private:
  const Job& job_;
  OuterAxes outer_;
  uint32_t variants_ = 1;  // This is 2 if each way exists with and without remainders.
};

/// Tries a box against the guards, and then against the caller's own `rule`.
template <class Rule>
constexpr Error trial(const Job& job, const Rule& rule, const Dims& box,
                      const Dims& granules) noexcept {
  const Error fault = try_box(job, box, granules);
  return passes(fault) ? rule(box) : fault;
}

/// The cut with the fewest pieces. Its box has no axes if the job cannot be cut to fit.
template <class Rule>
constexpr Pieces best_cut(const Job& job, const Rule& rule) noexcept {
  const Cuts cuts{job};
  Pieces best;
  for (uint32_t n = 0; n < cuts.count(); ++n) {
    const Pieces smallest = cuts.smallest(n);
    const auto fits = [&](const Dims& box) { return passes(trial(job, rule, box, smallest.box)); };
    if (smallest.box.size() == 0 || !fits(smallest.box)) continue;
    const Pieces pieces = job.work.with_box(cut_pieces(smallest, fits).box);
    if (best.box.size() == 0 || less(pieces.count(), best.count())) best = pieces;
    if (best.count() == 2) break;
  }
  return best;
}

/// Replaces the usual advice to allow pieces, for a guard that even the smallest piece fails.
constexpr Error past_the_smallest_piece(Error fault) noexcept {
  if (fault.code == ErrorCode::index_limit) {
    fault.help =
        "even the smallest piece does not fit; use a wider index type, or let an axis of the work "
        "walk more dimensions";
  } else if (fault.exceeded == Exceeded::grid) {
    fault.help =
        "even the smallest piece does not fit; fold or loop, or see whether the kernel, or a "
        "tensor "
        "that kernels share, keeps an axis whole";
  } else if (fault.exceeded == Exceeded::buffer_size || fault.code == ErrorCode::too_large) {
    fault.help =
        "even the smallest piece does not fit; raise that limit, use smaller tiles, or let an axis "
        "of the work walk more dimensions";
  }
  return fault;
}

/// Passes if the smallest box of some way of cutting does. Otherwise this is the fault of the
/// finest way, or `uncut_fault` if there is no way at all. The advice of the caller's own rule is
/// kept.
template <class Rule>
constexpr Error try_smallest_pieces(const Job& job, const Rule& rule, Error uncut_fault) noexcept {
  const Cuts cuts{job};
  Error fault = uncut_fault;
  for (uint32_t n = 0; n < cuts.count() && !passes(fault); ++n) {
    const Dims box = cuts.smallest(n).box;
    if (box.size() == 0) continue;
    fault = past_the_smallest_piece(try_box(job, box, box));
    if (passes(fault)) fault = rule(box);
  }
  return fault;
}

/// Words the refusal of a job whose trial as a whole gave `uncut_fault`, and that was not cut.
template <class Rule>
constexpr Error explain(Job job, const Rule& rule, Error uncut_fault) noexcept {
  Error fault = try_smallest_pieces(job, rule, uncut_fault);
  if (passes(fault)) return uncut_fault;  // Pieces would do, as its advice says.
  if (!job.policy.allows_pieces()) {
    job.supposed = {true, true, true};
    fault = try_smallest_pieces(job, rule, uncut_fault);
    if (!passes(fault) && fault.code == uncut_fault.code) uncut_fault.help = fault.help;
    return uncut_fault;
  }
  if (const Error walks = missing_walks(job); !passes(walks)) {
    fault.help = walks.help;
    return fault;
  }
  const auto would_fit = [&](const Supposed& supposed) {
    job.supposed = supposed;
    return passes(try_smallest_pieces(job, rule, uncut_fault));
  };
  const bool with_strides = would_fit({true, false, false});
  const bool with_remainders = would_fit({false, true, false});
  if (with_strides && with_remainders) {
    fault.help = "a cut would fit if the kernel said takes_strides, or else adds_remainders";
  } else if (with_strides) {
    fault.help =
        "a cut would fit, but its pieces are not contiguous; say takes_strides if the "
        "kernel takes its strides apart from its extent";
  } else if (with_remainders) {
    fault.help =
        "a cut would fit, but its pieces start where no buffer can be bound; say "
        "adds_remainders if the kernel adds the gap";
  } else if (would_fit({true, true, false})) {
    fault.help = "a cut would fit if the kernel said both takes_strides and adds_remainders";
  } else if (would_fit({true, true, true})) {
    fault.help =
        "no tensor tells the kernel which piece it has; fold, or say takes_base if the "
        "kernel adds launch.base";
  }
  return fault;
}

/// Checks that every kernel and tensor allows a cut between the job's stored segments.
constexpr void check_segment_cuts(Checks& checks, const Job& job) noexcept {
  const uint64_t granule = granules_of(job, {true, 0, true})[job.work.segment_axis];
  checks.supported("a cut between segments", true, granule != size_max,
                   "a kernel, or a tensor that kernels share, keeps that axis whole; store the "
                   "tensor in one buffer");
  checks.multiple("items per segment", job.work.segment_items, granule,
                  "the kernel or another tensor allows no cut there; say adds_remainders if the "
                  "kernel adds the gap, or store other segments");
}

/// Checks that the host can count the bytes of each whole tensor, which no cut would help.
constexpr void check_totals(Checks& checks, const Job& job) noexcept {
  for (uint32_t t = 0; t < job.tensors.count; ++t) {
    of_tensor(checks, job, t, [&](const Tensor& tensor) {
      if (tensor.is_workspace) return;
      checks.size("end in bytes", bytes_of_box(tensor, job.work.shape) + tensor.offset_bytes);
    });
  }
}

/// The pieces of a valid job in which some kernel has work, or the refusal of that job.
template <class Rule>
constexpr Result<Pieces> find_pieces(const Job& job, const Rule& rule) noexcept {
  Checks uncut;
  Checks checks;
  if (job.is_in_segments()) {
    check_segment_cuts(checks, job);
    check_totals(checks, job);
    if (!checks.ok()) return checks.error();
    uncut.supported("a cut between segments that leaves another tensor's piece strided", true,
                    is_contiguous(job, job.work.box),
                    "say takes_strides if the kernel takes its strides apart from its extent, or "
                    "allow pieces");
  }
  if (uncut.ok()) uncut.adopt(trial(job, rule, job.work.box, job.work.box));
  if (uncut.ok()) return job.work;

  check_totals(checks, job);
  if (!checks.ok()) return checks.error();
  for (const PlacedKernel& placed : job.kernels) {
    if (placed.kernel.all_resident && has_work(placed, job.work.shape))
      return for_one_launch(uncut.error());
  }
  const Pieces cut = job.policy.allows_pieces() ? best_cut(job, rule) : Pieces{};
  if (cut.box.size() != 0) return cut;
  return explain(job, rule, uncut.error());
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
