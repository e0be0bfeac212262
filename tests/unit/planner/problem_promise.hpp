// The promise for any problem, each refusal's reason, and the audit's verdict on any problem.
#pragma once

#include "../support/problem_cuts.hpp"

namespace promise {

using AnyPlan = dp::ProblemPlan<3, 9>;

using Start = Rules::Start;

/// A word by which a kernel says that it can do more.
struct Word {
  const char* name;
  bool dp::Kernel::* field;
};

inline constexpr Word abilities[] = {{"takes_strides", &dp::Kernel::takes_strides},
                                     {"adds_remainders", &dp::Kernel::adds_remainders},
                                     {"takes_base", &dp::Kernel::takes_base}};

/// Gives a problem in which the kernels of a set, with one bit for each, say a word.
inline AnyProblem saying(AnyProblem job, const Word& word, uint32_t kernels = 7) {
  for (uint32_t k = 0; k < job.kernels().size(); ++k) {
    if ((kernels >> k & 1) != 0)
      const_cast<dp::Kernel&>(job.kernels()[k].kernel).*word.field = true;
  }
  return job;
}

/// Whether a job is planned, or has only too many launches to count.
inline bool has_plan(const dp::Policy& policy, const AnyProblem& job) {
  const dp::Error error = dp::plan_problem(policy, job).error();
  return error.code == dp::ErrorCode::ok || same_name(error.quantity, "number of pieces") ||
         same_name(error.quantity, "launch count");
}

inline bool advises_a_word(const dp::Error& error) {
  return std::any_of(std::begin(abilities), std::end(abilities),
                     [&](const Word& word) { return advises(error, word.name); });
}

/// Checks that the words which a refusal names give a plan, and that each of them is needed. If it
/// names none, neither strides nor remainders may be enough.
inline void confirm_words(const dp::Policy& policy, const AnyProblem& job, const dp::Error& error) {
  const auto helps = [&](bool strides, bool remainders, bool base) {
    const AnyProblem able =
        saying(saying(job, abilities[0], strides ? 7 : 0), abilities[1], remainders ? 7 : 0);
    for (uint32_t kernels = 0; kernels < (base ? 1U << job.kernels().size() : 1); ++kernels) {
      if (has_plan(policy, saying(able, abilities[2], kernels))) return true;
    }
    return false;
  };
  const bool strides = advises(error, abilities[0].name);
  const bool remainders = advises(error, abilities[1].name);
  const bool base = advises(error, abilities[2].name);
  if (!advises_a_word(error))
    return PROMISE(!helps(true, false, false) && !helps(false, true, false));
  if (advises(error, "or else"))
    return PROMISE(helps(true, false, false) && helps(false, true, false));
  PROMISE(helps(strides, remainders, base));
  PROMISE(!strides || !helps(false, remainders, false));
  PROMISE(!remainders || !helps(strides, false, false));
  PROMISE(!base || !helps(true, true, false));
}

/// The faults of pieces of the size `box`, among them that a kernel would need their strides.
inline Faults piece_faults(const Rules& rules, const Cuts& cuts, const Box& box, Start start) {
  Faults faults = rules.faults_of(box, start);
  faults.unless(cuts.is_contiguous(box), dp::ErrorCode::unsupported);
  return faults;
}

/// Checks that no cut which the planner must consider surely fits, and that some cut has the fault
/// that the refusal names.
inline void confirm_no_cut(const Rules& rules, const Cuts& cuts, const dp::Error& error) {
  bool is_explained = false;
  for (const Start start : {Start::aligned, Start::anywhere}) {
    for (const Box& box : cuts.corners(start)) {
      const bool is_expected = box == rules.uncut() || cuts.is_expected(box, start);
      if (is_explained && !is_expected) continue;
      const Faults faults = piece_faults(rules, cuts, box, start);
      PROMISE(!is_expected || faults.any());
      is_explained = is_explained || faults.explain(error);
    }
  }
  PROMISE(is_explained && !advises_pieces(error));
  for (const dp::detail::PlacedKernel* tiled : rules.working()) {
    const Cuts finer{rules, tiled};
    for (const Box& box : finer.corners(Start::aligned)) {
      PROMISE(!finer.is_expected(box, Start::aligned) ||
              piece_faults(rules, finer, box, Start::aligned).any());
    }
  }
}

/// Checks that a refusal names a rule that the problem breaks, and that its advice is true.
inline void confirm_refusal(const dp::Policy& policy, const AnyProblem& job,
                            const dp::Error& error) {
  const Rules rules{policy, job};
  if (rules.lacks_walks() && error.code == dp::ErrorCode::mismatch) return;
  // In stages, the other kernels can be cut even if one must be resident.
  if (rules.needs_one_launch() && !advises(error, "no common cut")) {
    PROMISE(!advises(error, "Split") && !advises(error, "split") && !advises(error, "pieces"));
  }
  if (const Faults fixed = rules.fixed_faults(); fixed.any()) {
    PROMISE(fixed.explain(error) && !advises_pieces(error));
    return;
  }
  const Cuts cuts{rules};
  confirm_words(policy, job, error);
  if (!cuts.allows_segments()) {
    PROMISE(error.code == dp::ErrorCode::unsupported || error.code == dp::ErrorCode::not_multiple);
  } else if (policy.allows_pieces() && !rules.needs_one_launch()) {
    confirm_no_cut(rules, cuts, error);
  } else {
    PROMISE(piece_faults(rules, cuts, rules.uncut(), Start::aligned).explain(error));
    if (!advises_pieces(error) || has_plan(policy.with_pieces(), job)) return;
    // Pieces may be only the first step, if their own refusal then names the next one.
    PROMISE(advises_a_word(dp::plan_problem(policy.with_pieces(), job).error()) ||
            Rules{policy.with_pieces(), job}.lacks_walks());
  }
}

/// Checks a launch against all that its kernel asks for.
inline void suits_kernel(const dp::Policy& policy, const Rules& rules,
                         const dp::detail::PlacedKernel& placed, const dp::KernelLaunch& next) {
  const dp::Kernel& kernel = placed.kernel;
  const dp::Launch& launch = next.launch;
  const dp::Limits& device = policy.limits();
  PROMISE(same_name(next.kernel, kernel.name) &&
          dp::as_index<Wide>(launch.extent) == extent_of(placed, box_of(next.piece.shape)));
  PROMISE(dp::as_index<Wide>(launch.tile) == numbers(kernel.tile) &&
          dp::as_index<Wide>(launch.group_size) == numbers(kernel.group_size) &&
          dp::as_index<Wide>(launch.cluster) == numbers(kernel.cluster));
  PROMISE(launch.shared_bytes == padded(wide(kernel.shared_bytes), device.shared_granule_bytes));
  PROMISE(launch.shared_opt_in ==
          (launch.shared_bytes + wide(kernel.static_shared_bytes) > device.shared_opt_in_bytes));
  PROMISE(!kernel.max_tiles.given() || volume(launch.tiles) <= wide(kernel.max_tiles.value_or(0)));
  if (kernel.all_resident || (kernel.max_clusters.given() && policy.oversize() == dp::Loop)) {
    PROMISE(volume(launch.groups) <= rules.resident(kernel));
  }
  dp::Xyz<Wide> base = {0, 0, 0};
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    const int on = grid_axis_of(placed, i);
    const dp::Along& along = placed.axes[i];
    if (placed.axis_counts[on] == 1) base[on] = next.piece.first[along.axis] / wide(along.items);
    PROMISE(along.items == 1 ||
            padded(next.piece.shape[along.axis], wide(along.items)) <= max_index(policy));
  }
  PROMISE(dp::as_index<Wide>(launch.base) == base);
  PROMISE(rules.has_dense_offsets(placed, box_of(next.piece.shape)));
  for (int axis = 0; axis < 3; ++axis) {
    const Wide reached = padded(launch.tiles[axis], launch.cluster[axis]) * launch.tile[axis];
    const bool finds_tile = policy.oversize() == dp::Fold || loops(policy.oversize(), axis);
    PROMISE(!kernel.takes_base || base[axis] + reached <= max_index(policy));
    PROMISE(!kernel.whole_tiles || (launch.idle_items()[axis] == 0 &&
                                    (finds_tile || launch.groups[axis] == launch.tiles[axis])));
  }
}

/// Checks that a range is the part of a tensor that a piece reaches, and that no offset wraps.
inline void suits_tensor(const dp::Policy& policy, const dp::detail::PlacedKernel& placed,
                         const dp::Tensor& tensor, const dp::Piece& piece,
                         const dp::TensorRange& range) {
  const Box box = box_of(piece.shape);
  const Wide bits = bits_of(tensor);
  PROMISE(same_name(range.name, tensor.name) && range.is_workspace == tensor.is_workspace &&
          range.strides.size() == tensor.shape.size() && range.element_bits == bits);
  if (reached_bits(tensor, box) == 0) return PROMISE(same(range.binding, {}));

  const Box strides = strides_of(tensor, box);
  const Box lengths = lengths_of(tensor, box);
  const Wide alignment = stride_alignment_of(placed.kernel, tensor);
  Wide offset = 0;
  Wide segment = 0;
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    const dp::Along walk = walk_of(tensor, i);
    PROMISE(range.strides[i] == strides[i]);
    PROMISE(alignment == 1 || lengths[i] == 1 || strides[i] == 1 ||
            strides[i] * bits % (alignment * 8) == 0);
    if (walk.is_whole() || tensor.is_workspace) continue;
    Wide first = piece.first[walk.axis] / wide(walk.items);
    if (i == 0) {
      segment = first / segment_rows(tensor);
      first %= segment_rows(tensor);
      PROMISE(first + lengths[0] <= segment_rows(tensor));
    }
    offset += first * strides[i];
  }
  const Wide first_bit =
      tensor.is_workspace ? start_of(range) * 8 : wide(tensor.offset_bytes) * 8 + offset * bits;
  const Wide gap = remainder_of(range, bits);
  spans(policy.limits(), range, first_bit, reached_bits(tensor, box));
  PROMISE(range.segment == segment && start_of(range) % alignment == 0);
  PROMISE(placed.kernel.adds_remainders || gap == 0);
  PROMISE(is_addressable(policy, tensor.limit, gap + last_offset(placed, tensor, box), bits));
  PROMISE(loop_end(placed, tensor, box) <= largest(policy, tensor.limit));
}

/// How many boxes of this `length` cover an axis, if they start anew in each segment.
inline Wide boxes_on(const Rules& rules, uint32_t axis, Wide length) {
  const Wide all = rules.work()[axis];
  const Wide each = rules.uncut()[axis];
  return all == 0 ? 1 : all / each * ceiling(each, length) + ceiling(all % each, length);
}

/// Checks that the pieces are equal boxes which start anew in each segment, with the last axis
/// fastest, and that `piece` is number i of them. Gives their count.
inline Wide locate(const Rules& rules, const Box& full, Wide i, const dp::Piece& piece) {
  Wide count = 1;
  for (uint32_t rest = piece.shape.size(); rest > 0; --rest) {
    const uint32_t axis = rest - 1;
    const Wide all = rules.work()[axis];
    const Wide each = rules.uncut()[axis];
    if (all == 0) continue;
    const Wide per_segment = ceiling(each, full[axis]);
    const Wide boxes = boxes_on(rules, axis, full[axis]);
    const Wide n = i / count % boxes;
    const Wide start = n / per_segment * each;
    const Wide first = start + n % per_segment * full[axis];
    PROMISE(piece.first[axis] == first &&
            first + piece.shape[axis] == std::min({first + full[axis], start + each, all}));
    count *= boxes;
  }
  return count;
}

/// How a launch must bind a tensor. Without aliasing, all of the workspace is writable or none.
inline dp::Access bound_access(const Rules& rules, const dp::detail::PlacedKernel& placed,
                               const dp::Tensor& tensor) {
  if (rules.device().allows_aliasing || !tensor.is_workspace || tensor.access != dp::Access::read)
    return tensor.access;
  for (uint32_t t = 0; t < placed.tensors.count; ++t) {
    const dp::Tensor& other = rules.tensor(placed, t);
    if (other.is_workspace && other.access != dp::Access::read) return dp::Access::update;
  }
  return dp::Access::read;
}

/// Checks launch i of a problem's plan: its place in the job, its kernel's needs and its tensors.
inline dp::KernelLaunch suits_problem(const dp::Policy& policy, const AnyPlan& plan, uint64_t i) {
  const AnyProblem& job = plan.problem();
  const Rules rules{policy, job};
  const auto kernels = rules.working();
  const dp::detail::PlacedKernel& placed = *kernels[i % kernels.size()];
  const dp::KernelLaunch next = checked_launch(policy, plan, i);
  const dp::Dims full = plan.piece(0).shape;
  const Wide count = locate(rules, box_of(full), next.part, next.piece);
  PROMISE(next.part == i / kernels.size() && count == plan.piece_count() &&
          count * kernels.size() == plan.launch_count());
  PROMISE(next.workspace_bytes == rules.workspace_bytes(box_of(full)) &&
          next.workspace_bytes <= wide(job.max_workspace_bytes.value_or(INT64_MAX)));
  suits_kernel(policy, rules, placed, next);
  PROMISE(next.tensors.size() == placed.tensors.count);
  for (uint32_t t = 0; t < placed.tensors.count; ++t) {
    const dp::TensorRange& range = next.tensors[t];
    suits_tensor(policy, placed, rules.tensor(placed, t), next.piece, range);
    PROMISE(range.access == bound_access(rules, placed, rules.tensor(placed, t)));
    PROMISE(!range.is_workspace || range.binding.size_bytes == 0 ||
            range.binding.offset_bytes >= wide(job.workspace_offset_bytes));
  }
  return next;
}

/// Whether an error is an overflow of a huge tensor, or of wild numbers, which no rule restates.
inline bool is_excused(const Source& source, const Rules& rules, const dp::Error& error) {
  return error.code == dp::ErrorCode::overflow && (!source.is_tame() || rules.overflows());
}

/// Checks the outcome of `plan_problem`.
inline Outcome planned(Source& source, const dp::Policy& policy, const AnyProblem& job,
                       const dp::Result<AnyPlan>& plan) {
  const Outcome outcome = checked(source, policy, plan);
  const Rules rules{policy, job};
  if (!rules.is_well_formed()) {
    PROMISE(!plan);
  } else if (!plan) {
    if (!is_excused(source, rules, plan.error())) confirm_refusal(policy, job, plan.error());
  } else {
    PROMISE(!rules.fixed_faults().any() && !rules.lacks_walks());
    PROMISE(plan->empty() == rules.working().empty());
  }
  if (!has_launches(outcome)) return outcome;
  suits_problem(policy, *plan, sample(source, plan->launch_count()));
  const Cuts cuts{rules};
  const Box full = box_of(plan->piece(0).shape);
  const auto kernels = rules.working();
  const auto allows = [&](const auto* tiled) {
    return Cuts{rules, tiled}.allows(full, Start::anywhere);
  };
  PROMISE(cuts.allows_segments() && std::any_of(kernels.begin(), kernels.end(), allows));
  PROMISE(
      full == rules.uncut() ||
      (policy.allows_pieces() && piece_faults(rules, cuts, rules.uncut(), Start::aligned).any()));
  return outcome;
}

inline Outcome problem(Source& source) {
  source.calm(source.one_in(4) ? 8 : 256);
  ProblemSource draw{source, Scale::large};
  const dp::Policy policy = draw.policy();
  const AnyProblem job = draw.problem(3);
  return planned(source, policy, job, dp::plan_problem(policy, job));
}

/// Whether the groups of one launch are right for a valid kernel over an extent.
inline bool is_right_grid(const dp::Policy& policy, const Rules& rules, const dp::Kernel& kernel,
                          const dp::Xyz<Wide>& extent, const dp::Xyz<Wide>& groups, bool is_bound) {
  const bool folds = policy.oversize() == dp::Fold;
  const dp::Xyz<Wide> cluster = numbers(kernel.cluster);
  if (!accepts(policy.limits(), groups, numbers(kernel.group_size))) return false;
  dp::Xyz<Wide> tiles;
  dp::Xyz<Wide> needed;
  for (int axis = 0; axis < 3; ++axis) {
    tiles[axis] = ceiling(extent[axis], wide(kernel.tile[axis]));
    needed[axis] = padded(tiles[axis], cluster[axis]);
  }
  bool holds = wide(kernel.shared_bytes) % policy.limits().shared_granule_bytes == 0 &&
               (!kernel.max_tiles.given() || volume(tiles) <= wide(kernel.max_tiles.value_or(0))) &&
               (!kernel.all_resident || volume(groups) <= rules.resident(kernel));
  for (int axis = 0; axis < 3; ++axis) {
    const bool is_direct = !folds && !loops(policy.oversize(), axis);
    Wide reached = is_direct ? groups[axis] : needed[axis];
    if (loops(policy.oversize(), axis)) reached = tiles[axis] + groups[axis];
    dp::Xyz<Wide> fewer = groups;
    fewer[axis] -= cluster[axis];
    const bool has_surplus = folds ? volume(fewer) >= volume(needed) : groups[axis] > needed[axis];
    holds = holds && groups[axis] % cluster[axis] == 0 &&
            (!is_direct || groups[axis] >= tiles[axis]) &&
            (!has_surplus || (is_bound && (folds || !kernel.whole_tiles))) &&
            times(reached, wide(kernel.tile[axis])) <= max_index(policy);
  }
  return holds &&
         (!folds || (volume(needed) <= volume(groups) && volume(tiles) <= max_index(policy) &&
                     volume(groups) - 1 <= max_index(policy)));
}

/// Audits a grid at or beside the one that a plan has, or else one group for each tile.
inline Outcome problem_audit(Source& source) {
  source.calm(source.one_in(4) ? 8 : 256);
  ProblemSource draw{source, source.one_in(2) ? Scale::small : Scale::large};
  const dp::Policy policy = draw.policy();
  const AnyProblem job = draw.problem(1);
  const Rules rules{policy, job};
  const auto plan = dp::plan_problem(policy, job);
  dp::Sizes groups;
  if (rules.is_well_formed()) {
    const dp::detail::PlacedKernel& placed = job.kernels()[0];
    for (int axis = 0; axis < 3; ++axis) {
      const Wide tiles =
          ceiling(extent_of(placed, rules.work())[axis], wide(placed.kernel.tile[axis]));
      groups[axis] = static_cast<int64_t>(std::min<Wide>(tiles, INT64_MAX));
    }
  }
  if (plan && plan->launch_count() == 1)
    groups = dp::detail::convert<dp::Size>(plan->launch_at(0).launch.groups);
  if (source.one_in(2)) {
    const auto axis = static_cast<int>(source.below(3));
    groups[axis] = groups[axis] + source.size(0, 6) - 3;
  }
  const bool is_bound = source.one_in(3);
  const auto verdict = dp::audit(policy, job, groups, is_bound);

  if (!rules.is_well_formed() || job.kernels().size() != 1 || rules.fixed_faults().any()) {
    PROMISE(!verdict);
  } else if (rules.working().empty()) {
    PROMISE(!verdict || is_bound);
  } else if (!is_excused(source, rules, verdict.error())) {
    const dp::detail::PlacedKernel& placed = job.kernels()[0];
    Faults faults;
    faults.unless(rules.uncut() == rules.work(), dp::ErrorCode::too_large);
    faults.unless(rules.has_dense_offsets(placed, rules.work()), dp::ErrorCode::index_limit);
    rules.tensor_faults(faults, placed, rules.work(), Start::aligned);
    rules.workspace_faults(faults, rules.work());
    const bool is_right = is_right_grid(policy, rules, placed.kernel,
                                        extent_of(placed, rules.work()), numbers(groups), is_bound);
    PROMISE(static_cast<bool>(verdict) == (is_right && !faults.any()));
    PROMISE(verdict || !is_right || faults.explain(verdict.error()));
    PROMISE(!placed.kernel.all_resident ||
            (!advises(verdict.error(), "Split") && !advises(verdict.error(), "pieces")));
  }
  return verdict ? Outcome::whole : refused(source, verdict.error());
}

}  // namespace promise
