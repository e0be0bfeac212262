// The promise for any problem, each refusal's reason, and the audit's verdict on any problem.
#pragma once

#include "../support/problem_rules.hpp"

namespace promise {

using AnyPlan = dp::ProblemPlan<3, 9>;

inline bool advises(const dp::Error& error, const char* words) {
  return std::strstr(error.help, words) != nullptr;
}

inline bool advises_pieces(const dp::Error& error) {
  return advises(error, "Split") || advises(error, "allow pieces");
}

/// Checks that a refusal names a rule that the problem breaks, and that its advice is true.
inline void confirm_refusal(const dp::Policy& policy, const AnyProblem& job,
                            const dp::Error& error) {
  using Start = Rules::Start;
  const Rules rules{policy, job};
  if (rules.needs_one_launch()) {
    PROMISE(!advises(error, "Split") && !advises(error, "split") && !advises(error, "piece"));
  }
  if (const Faults fixed = rules.fixed_faults(); fixed.any()) {
    PROMISE(fixed.explain(error) && !advises_pieces(error));
    return;
  }
  const Faults whole = rules.faults_of(rules.work(), Start::aligned);
  if (!policy.allows_pieces() || rules.needs_one_launch()) {
    PROMISE(whole.explain(error));
    if (!advises_pieces(error)) return;
    const dp::ErrorCode with_pieces = dp::plan_problem(policy.with_pieces(), job).error().code;
    PROMISE(with_pieces == dp::ErrorCode::ok || with_pieces == dp::ErrorCode::overflow);
    return;
  }
  PROMISE(whole.any() && rules.faults_of(rules.smallest(Start::aligned), Start::aligned).any());
  PROMISE(rules.faults_of(rules.smallest(Start::anywhere), Start::anywhere).explain(error));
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
  for (int axis = 0; axis < 3; ++axis) {
    const Wide reached = padded(launch.tiles[axis], launch.cluster[axis]) * launch.tile[axis];
    const bool finds_tile = policy.oversize() == dp::Fold || loops(policy.oversize(), axis);
    PROMISE(!kernel.takes_base || base[axis] + reached - 1 <= max_index(policy));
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
  PROMISE(same_name(range.name, tensor.name) && range.access == tensor.access &&
          range.is_workspace == tensor.is_workspace && range.strides.size() == tensor.shape.size());
  if (reached_bits(tensor, box) == 0) return PROMISE(same(range.binding, {}));

  const Box strides = strides_of(tensor, box);
  const Box lengths = lengths_of(tensor, box);
  const Wide alignment = stride_alignment_of(placed.kernel, tensor);
  Wide offset = 0;
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    const dp::Along walk = walk_of(tensor, i);
    PROMISE(range.strides[i] == strides[i]);
    PROMISE(alignment == 1 || lengths[i] == 1 || strides[i] == 1 ||
            strides[i] * bits % (alignment * 8) == 0);
    if (walk.is_whole() || tensor.is_workspace) continue;
    offset += piece.first[walk.axis] / wide(walk.items) * strides[i];
  }
  const Wide first_bit =
      tensor.is_workspace ? start_of(range) * 8 : wide(tensor.offset_bytes) * 8 + offset * bits;
  const Wide gap = remainder_of(range, bits);
  spans(policy.limits(), range, first_bit, reached_bits(tensor, box));
  PROMISE(start_of(range) % alignment == 0);
  PROMISE(placed.kernel.adds_remainders || gap == 0);
  PROMISE(is_addressable(policy, tensor.limit, gap + last_offset(placed, tensor, box), bits));
}

/// Checks launch i of a problem's plan: its place in the job, its kernel's needs and its tensors.
inline dp::KernelLaunch suits_problem(const dp::Policy& policy, const AnyPlan& plan, uint64_t i) {
  const AnyProblem& job = plan.problem();
  const Rules rules{policy, job};
  const auto kernels = rules.working();
  const dp::detail::PlacedKernel& placed = *kernels[i % kernels.size()];
  const dp::KernelLaunch next = checked_launch(policy, plan, i);
  const dp::Dims full = plan.piece(0).shape;
  const Box unit = rules.smallest(Rules::Start::anywhere);
  Boxes boxes{next.part};
  for (uint32_t rest = job.axes().size(); rest > 0; --rest) {
    const uint32_t axis = rest - 1;
    if (rules.work()[axis] == 0) continue;
    const Wide first = boxes.axis(rules.work()[axis], full[axis], next.piece.shape[axis]);
    PROMISE(next.piece.first[axis] == first && first % unit[axis] == 0);
  }
  PROMISE(next.part == i / kernels.size() && boxes.count() == plan.piece_count() &&
          boxes.count() * kernels.size() == plan.launch_count());
  PROMISE(next.workspace_bytes == rules.workspace_bytes(box_of(full)) &&
          next.workspace_bytes <= wide(job.max_workspace_bytes.value_or(INT64_MAX)));
  suits_kernel(policy, rules, placed, next);
  PROMISE(next.tensors.size() == placed.tensors.count);
  for (uint32_t t = 0; t < placed.tensors.count; ++t) {
    const dp::TensorRange& range = next.tensors[t];
    suits_tensor(policy, placed, rules.tensor(placed, t), next.piece, range);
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
    PROMISE(!rules.fixed_faults().any() && plan->empty() == rules.working().empty());
    if (!plan->empty()) suits_problem(policy, *plan, sample(source, plan->launch_count()));
  }
  if (outcome == Outcome::cut) {
    PROMISE(policy.allows_pieces() && !rules.needs_one_launch() &&
            rules.faults_of(rules.work(), Rules::Start::aligned).any());
  }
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
    const Wide reached = is_direct ? groups[axis] : needed[axis];
    dp::Xyz<Wide> fewer = groups;
    fewer[axis] -= cluster[axis];
    const bool has_surplus = folds ? volume(fewer) >= volume(needed) : groups[axis] > needed[axis];
    holds =
        holds && groups[axis] % cluster[axis] == 0 && (!is_direct || groups[axis] >= tiles[axis]) &&
        (!has_surplus || (is_bound && (folds || !kernel.whole_tiles))) &&
        std::max(extent[axis], times(reached, wide(kernel.tile[axis])) - 1) <= max_index(policy);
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
    rules.tensor_faults(faults, placed, rules.work(), Rules::Start::aligned);
    rules.workspace_faults(faults, rules.work());
    const bool is_right = is_right_grid(policy, rules, placed.kernel,
                                        extent_of(placed, rules.work()), numbers(groups), is_bound);
    PROMISE(static_cast<bool>(verdict) == (is_right && !faults.any()));
    PROMISE(verdict || !is_right || faults.explain(verdict.error()));
    PROMISE(!placed.kernel.all_resident ||
            (!advises(verdict.error(), "Split") && !advises(verdict.error(), "piece")));
  }
  return verdict ? Outcome::whole : refused(source, verdict.error());
}

}  // namespace promise
