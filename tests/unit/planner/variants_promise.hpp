// The promise for kernels that are cut each by itself, and for those that have no masks.
#pragma once

#include "execution_promise.hpp"

namespace promise {

inline const dp::detail::PlacedKernel& kernel_of(const AnyProblem& job,
                                                 const dp::KernelLaunch& next) {
  const auto is_it = [&](const auto& placed) { return same_name(placed.kernel.name, next.kernel); };
  return *std::find_if(job.kernels().begin(), job.kernels().end(), is_it);
}

/// Runs a small problem whose kernels have named their axes. It counts as cut if it is in stages.
inline Outcome staged_problem(Source& source) {
  source.calm(256);
  ProblemSource draw{source, Scale::small};
  const dp::Policy policy = draw.policy().with_pieces();
  const AnyProblem job = saying(draw.problem(3), {"", &dp::Kernel::names_split_axes});
  const auto plan = dp::plan_problem(policy, job);
  const Outcome outcome = checked(source, policy, plan);
  if (!has_launches(outcome)) return outcome;

  const Rules rules{policy, job};
  Machine machine{rules};
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    const dp::detail::PlacedKernel& placed = kernel_of(job, next);
    launched(policy, next.launch);
    binds(policy.limits(), next);
    suits_kernel(policy, rules, placed, next);
    machine.run(placed, next);
  }
  for (const dp::detail::PlacedKernel* placed : rules.working()) {
    PROMISE(machine.computed(*placed) == volume(extent_of(*placed, rules.work())));
  }
  PROMISE(plan->workspace_bytes() <= wide(job.max_workspace_bytes.value_or(INT64_MAX)));
  const bool is_staged = rules.working().size() > 1 && plan->piece_count() == plan->launch_count();
  return is_staged ? Outcome::cut : Outcome::whole;
}

/// Checks each stride that a launch steps by as it touches that many entries of a tensor. It is
/// aligned, and a kernel that derives it from the `lengths` of its piece gets it right.
inline void suits_strides(const dp::Kernel& kernel, const dp::Tensor& tensor, const Box& lengths,
                          const Box& touched, const dp::Dims& strides) {
  const Wide alignment = stride_alignment_of(kernel, tensor);
  for (uint32_t i = 0; i < strides.size(); ++i) {
    if (touched[i] == 1 || strides[i] <= 1) continue;
    PROMISE(alignment == 1 || times(strides[i], bits_of(tensor)) % (alignment * 8) == 0);
    if (kernel.takes_strides || tensor.is_workspace) continue;
    for (uint32_t j = 0; j < strides.size(); ++j) {
      const Wide length = wide(tensor.shape[j]);
      PROMISE(times(length, strides[j]) != strides[i] || lengths[j] == length);
    }
  }
}

/// Touches all the padded tiles of one launch in a tensor. They must lie in its range, and a store
/// of padding must not hit an element of any piece.
inline void touch_tiles(const Rules& rules, const dp::detail::PlacedKernel& placed,
                        const dp::Tensor& tensor, const dp::Piece& piece,
                        const dp::TensorRange& range) {
  const Box box = box_of(piece.shape);
  const Box lengths = lengths_of(tensor, box);
  const Box touched = tensor.has_padding ? padded_lengths(placed, tensor, box) : lengths;
  const uint32_t rank = tensor.shape.size();
  const auto offset_of = [&](const Box& at) {
    Wide offset = 0;
    for (uint32_t i = 0; i < rank; ++i) {
      offset += at[i] * range.strides[i];
    }
    return offset * bits_of(tensor);
  };
  Wide points = 1;
  Box last = {};
  for (uint32_t i = 0; i < rank; ++i) {
    points = times(points, touched[i]);
    last[i] = touched[i] - 1;
  }
  if (points == 0) return;
  suits_strides(placed.kernel, tensor, lengths, touched, range.strides);
  PROMISE(start_of(range) * 8 + offset_of(last) + bits_of(tensor) <= end_of(range) * 8);
  if (tensor.access == dp::Access::read || points > 4096 || has_segments(tensor)) return;

  std::set<Wide> elements;
  const Wide start = (tensor.is_workspace ? start_of(range) : wide(tensor.offset_bytes)) * 8;
  for_each_point(tensor.is_workspace ? lengths : lengths_of(tensor, rules.work()), rank,
                 [&](const Box& at) { elements.insert(start + offset_of(at)); });
  for_each_point(touched, rank, [&](const Box& at) {
    bool is_padding = false;
    for (uint32_t i = 0; i < rank; ++i) {
      is_padding = is_padding || at[i] >= lengths[i];
    }
    PROMISE(!is_padding || elements.count(start_of(range) * 8 + offset_of(at)) == 0);
  });
}

/// Checks a small problem whose kernels are unmasked, and that the end of its first tensor's ranges
/// is just what must be allocated.
inline Outcome unmasked_problem(Source& source) {
  source.calm(256);
  ProblemSource draw{source, Scale::small};
  const dp::Policy policy = draw.policy();
  AnyProblem job = saying(draw.problem(2), {"", &dp::Kernel::unmasked});
  const auto plan = dp::plan_problem(policy, job);
  const Outcome outcome = checked(source, policy, plan);
  if (!has_launches(outcome)) return outcome;

  const Rules rules{policy, job};
  dp::Tensor& first = job.tensors()[0];
  int64_t end = 0;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    const dp::detail::PlacedKernel& placed = kernel_of(job, next);
    binds(policy.limits(), next);
    for (uint32_t t = 0; t < placed.tensors.count; ++t) {
      touch_tiles(rules, placed, rules.tensor(placed, t), next.piece, next.tensors[t]);
      if (placed.tensors.first + t == 0)
        end = std::max(end, static_cast<int64_t>(end_of(next.tensors[t])));
    }
  }
  if (end == 0 || first.is_workspace) return outcome;
  PROMISE(!dp::audit_allocation(*plan, first.name, end - 1));
  first.allocated_bytes = end;
  if (has_segments(first)) {
    PROMISE(dp::plan_problem(policy, job).error().code == dp::ErrorCode::unsupported);
    return outcome;
  }
  PROMISE(dp::plan_problem(policy, job));
  first.allocated_bytes = end - 1;
  PROMISE(dp::plan_problem(policy, job).error().code == dp::ErrorCode::short_buffer);
  return outcome;
}

}  // namespace promise
