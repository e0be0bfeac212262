// Finds the pieces into which a job is cut.
//
// The work of a job has a length on each axis. A plan covers it with pieces of one shape, called
// the box, though the last piece on each axis may be short. A short piece reaches no further into a
// tensor than a full one, and its grid is the full one's with fewer groups (`fewer_groups`). So
// only one piece has to be checked and stored, however many there are.
//
// `plan_problem` makes these calls, in this order:
//
// 1. `validate` (validate.hpp) checks the description, and finds the shape of the work.
// 2. `find_pieces` first tries all the work, or one stored segment of it, as one piece. A trial is
//    `try_box` (guards.hpp) followed by the caller's own rule. It changes nothing, and returns the
//    first fault. Most jobs pass this trial, and are done.
// 3. Otherwise `best_cut` tries each `Cutting` of the job. These differ in whether bindings may
//    have remainders, and in which outer axes have a single entry so that inner ones can be cut
//    (contiguity.hpp). Each has a smallest piece (granules.hpp). If that piece passes its trial,
//    `cut_pieces` (pieces.hpp) grows it by bisection. The cut with the fewest pieces wins.
// 4. If no cut fits, several kernels may be cut inside tiles, or each by itself (stages.hpp).
// 5. Otherwise `with_advice` (advice.hpp) words the refusal. It supposes that the kernels could do
//    more than they said, and if a plan then appears, it names the fields that would say so.
// 6. The plan (plan.hpp) records the launches and the workspace of the chosen cut.
#pragma once

#include "granules.hpp"
#include "guards.hpp"
#include "needs.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr bool passes(const Error& trial) noexcept { return trial.code == ErrorCode::ok; }

/// Lists every `Cutting` of one job. A number below `count()` encodes the set of its `single` axes,
/// and in the lowest bit `has_remainders`, if remainders are possible. Most sets give no cut.
class Cuts {
 public:
  constexpr explicit Cuts(const Job& job) noexcept : job_(job), outer_(outer_axes(job)) {
    for (const PlacedKernel& placed : job.kernels) {
      for (const Tensor& tensor : job.tensors_of(placed)) {
        if (job.adds_remainder(placed.kernel, tensor) && job.rules.alignment_bytes > 1)
          variants_ = 2;
      }
    }
  }

  [[nodiscard]] constexpr uint32_t count() const noexcept {
    return variants_ << job_.work.shape.size();
  }

  /// For `Cutting` number n, gives the smallest piece as `box`, and the largest that it may grow to
  /// as `shape`. Both lists are empty if that `Cutting` is impossible or repeats another.
  [[nodiscard]] constexpr Pieces smallest(uint32_t n) const noexcept {
    const Cutting cutting = {n % variants_ != 0, n / variants_};
    const AxisSet free = free_axes(outer_, job_.work.shape.size(), cutting.single);
    if (free == 0 && cutting.single != 0) return {};
    Pieces cut = {job_.work.box, granules_of(job_, cutting)};
    for (uint32_t axis = 0; axis < cut.box.size(); ++axis) {
      const bool may_cut = has_bit(free | cutting.single, axis);
      cut.box[axis] = may_cut ? smaller(cut.box[axis], cut.shape[axis]) : cut.shape[axis];
      if (has_bit(cutting.single, axis)) cut.shape[axis] = cut.box[axis];
    }
    // The axis of the segments is always cut, so the axes outside it may not be free to grow.
    if (job_.is_in_segments() && !is_contiguous(job_, cut.shape)) return {};
    return is_contiguous(job_, cut.box) ? cut : with_fewer_cuts(cut, free, cutting.single);
  }

 private:
  /// Mends a cut that is not contiguous, because alignment, a kernel or a `per` keeps several
  /// entries of a `single` axis. The `free` axes inside that axis stay whole. The result is empty
  /// if the other `free` axes do not need all the `single` axes.
  [[nodiscard]] constexpr Pieces with_fewer_cuts(Pieces cut, AxisSet free,
                                                 AxisSet single) const noexcept {
    AxisSet needed = 0;
    for (uint32_t axis = 0; axis < cut.box.size(); ++axis) {
      if (!has_bit(free, axis)) continue;
      Dims alone = cut.shape;
      alone[axis] = cut.box[axis];
      if (is_contiguous(job_, alone)) {
        needed |= outer_.of[axis];
      } else {
        cut.box[axis] = cut.shape[axis];
      }
    }
    return needed == single && is_contiguous(job_, cut.box) ? cut : Pieces{};
  }

  const Job& job_;
  OuterAxes outer_;
  uint32_t variants_ = 1;  // This is 2 if each cut is tried with and without remainders.
};

/// Tries a piece of the shape `box` against the guards, and then against the caller's own `rule`.
template <class Rule>
constexpr Error trial(const Job& job, const Rule& rule, const Dims& box,
                      const Dims& granules) noexcept {
  const Error fault = try_box(job, box, granules);
  return passes(fault) ? rule(box) : fault;
}

/// The cut with the fewest pieces. Its `box` is an empty list if the job cannot be cut to fit.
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

/// Passes if every kernel and tensor allows a cut between the job's stored segments.
constexpr Error try_segment_cuts(const Job& job) noexcept {
  if (!job.is_in_segments()) return {};
  Checks checks;
  Cutting between;
  between.has_remainders = between.is_between_segments = true;
  const uint64_t granule = granules_of(job, between)[job.work.segment_axis];
  checks.supported("a cut between segments", true, granule != size_max,
                   "a kernel, or a tensor that kernels share, keeps that axis whole; store the "
                   "tensor in one buffer");
  checks.multiple("items per segment", job.work.segment_items, granule,
                  "a kernel or another tensor allows no cut there; store other segments");
  return checks.error();
}

/// Tries all the work, or one stored segment of it, as a single piece.
template <class Rule>
constexpr Error try_uncut(const Job& job, const Rule& rule) noexcept {
  Checks checks;
  checks.adopt(trial(job, rule, job.work.box, job.work.box));
  checks.supported("a cut between segments that leaves another tensor's piece strided", true,
                   !job.is_in_segments() || is_contiguous(job, job.work.box),
                   "say takes_strides if the kernel takes its strides apart from its extent");
  return checks.error();
}

/// Checks that each whole tensor ends within 2^63 - 1 bytes. No cut could cure a larger one.
constexpr void check_totals(Checks& checks, const Job& job) noexcept {
  for (uint32_t t = 0; t < job.tensors.count; ++t) {
    of_tensor(checks, job, t, [&](const Tensor& tensor) {
      if (tensor.is_workspace) return;
      checks.size("end in bytes", bytes_of_box(tensor, job.work.shape) + tensor.offset_bytes);
    });
  }
}

/// Whether some kernel with work is `all_resident`, so that the job is never cut.
constexpr bool must_be_resident(const Job& job) noexcept {
  for (const PlacedKernel& placed : job.kernels) {
    if (placed.kernel.all_resident && has_work(placed, job.work.shape)) return true;
  }
  return false;
}

/// The pieces of a valid job in which some kernel has work, or else the fault of the uncut job.
template <class Rule>
constexpr Result<Pieces> find_pieces(const Job& job, const Rule& rule) noexcept {
  const Error between = try_segment_cuts(job);
  const Error uncut = passes(between) ? try_uncut(job, rule) : between;
  if (passes(uncut) && !job.is_in_segments()) return job.work;

  Checks checks;
  check_totals(checks, job);
  if (!checks.ok()) return checks.error();
  if (passes(uncut)) return job.work;
  if (!passes(between)) return between;
  if (must_be_resident(job)) return for_one_launch(uncut);
  const bool may_cut = job.policy.allows_pieces() || job.supposed.allows_pieces;
  const Pieces cut = may_cut ? best_cut(job, rule) : Pieces{};
  if (cut.box.size() != 0) return cut;
  return uncut;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
