// The promise for any plan, written once on `dp::launches(plan)`. A new planner gets this checker
// by passing its result to `promise::checked`.
#pragma once

#include <dispatchplan/text/launch.hpp>

#include "promise.hpp"

namespace promise {

inline bool same_name(const char* a, const char* b) { return std::strcmp(a, b) == 0; }

inline bool same(const dp::Dims& a, const dp::Dims& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end());
}

inline bool same(const dp::Binding& a, const dp::Binding& b) {
  return a.offset_bytes == b.offset_bytes && a.size_bytes == b.size_bytes &&
         a.remainder_bytes == b.remainder_bytes;
}

inline bool same(const dp::Launch& a, const dp::Launch& b) {
  return a.groups == b.groups && a.group_size == b.group_size && a.shared_bytes == b.shared_bytes &&
         a.tile == b.tile && a.tiles == b.tiles && a.extent == b.extent && a.base == b.base &&
         a.oversize == b.oversize && a.shared_opt_in == b.shared_opt_in && a.cluster == b.cluster;
}

/// The first byte of its buffer that a launch uses of a tensor.
inline Wide start_of(const dp::TensorRange& range) {
  return Wide{range.binding.offset_bytes} + range.binding.remainder_bytes;
}

inline Wide end_of(const dp::TensorRange& range) {
  return Wide{range.binding.offset_bytes} + range.binding.size_bytes;
}

/// Checks that a range starts at the bit `first_bit` of its buffer, and that it holds the `bits`
/// from there on with less than a binding granule to spare.
inline void spans(const dp::Limits& device, const dp::TensorRange& range, Wide first_bit,
                  Wide bits) {
  PROMISE(start_of(range) * 8 == first_bit);
  PROMISE(end_of(range) == padded(ceiling(first_bit + bits, 8), device.binding_granule_bytes));
}

/// The elements that a kernel adds to its offsets for a range's remainder.
inline Wide remainder_of(const dp::TensorRange& range, Wide bits) {
  PROMISE(Wide{range.binding.remainder_bytes} * 8 % bits == 0);
  return Wide{range.binding.remainder_bytes} * 8 / bits;
}

/// Whether two ranges lie in one buffer. An empty range lies in none.
inline bool share_a_buffer(const dp::TensorRange& a, const dp::TensorRange& b) {
  return (a.is_workspace ? b.is_workspace : !b.is_workspace && same_name(a.name, b.name)) &&
         a.segment == b.segment && a.binding.size_bytes != 0 && b.binding.size_bytes != 0;
}

/// Whether two ranges lie in one buffer and have a byte in common.
inline bool overlap(const dp::TensorRange& a, const dp::TensorRange& b) {
  return share_a_buffer(a, b) &&
         std::max(a.binding.offset_bytes, b.binding.offset_bytes) < std::min(end_of(a), end_of(b));
}

/// Checks that the device can bind all the tensors of a launch.
inline void binds(const dp::Limits& device, const dp::KernelLaunch& next) {
  PROMISE(next.tensors.given() <= std::min<uint64_t>(device.max_bindings, dp::max_tensors));
  PROMISE(next.workspace_bytes <= device.max_buffer_bytes);
  for (const dp::TensorRange& range : next.tensors) {
    PROMISE(*range.name != '\0');
    for (const dp::TensorRange* other = next.tensors.begin(); other != &range; ++other) {
      PROMISE(!same_name(other->name, range.name) && !overlap(*other, range));
      PROMISE(device.allows_aliasing || !share_a_buffer(*other, range) ||
              (other->access == dp::Access::read) == (range.access == dp::Access::read));
    }
    const dp::Binding& binding = range.binding;
    if (same(binding, {})) continue;  // The tensor has no elements.
    bound(device, binding.offset_bytes, binding.size_bytes, INT64_MAX);
    PROMISE(binding.remainder_bytes < binding.size_bytes);
    PROMISE(!range.is_workspace || end_of(range) <= next.workspace_bytes);
  }
}

/// Whether two launches surely race if they run at once. The ranges of one kernel's pieces may
/// interleave, so those race only if they start at one element. A range without strides belongs to
/// a kernel that finds its own elements in it, and does not tell which.
inline bool race(const dp::KernelLaunch& first, const dp::KernelLaunch& second) {
  for (const dp::TensorRange& a : first.tensors) {
    for (const dp::TensorRange& b : second.tensors) {
      if (!overlap(a, b) || (a.access == dp::Access::read && b.access == a.access)) continue;
      if (!same_name(first.kernel, second.kernel) || a.access != b.access) return true;
      if (a.strides.size() != 0 && start_of(a) == start_of(b)) return true;
    }
  }
  return false;
}

/// Whether a launch can have a reason to wait for the one before it.
inline bool may_wait(const dp::KernelLaunch& before, const dp::KernelLaunch& next) {
  const auto writes = [](const dp::TensorRange& range) { return range.access != dp::Access::read; };
  return !same_name(before.kernel, next.kernel) ||
         std::any_of(next.tensors.begin(), next.tensors.end(), writes);
}

/// Checks launch i of any plan, by itself and against the few launches before it, and gives it.
template <class Plan>
dp::KernelLaunch checked_launch(const dp::Policy& policy, const Plan& plan, uint64_t i) {
  const auto all = dp::launches(plan);
  PROMISE(i < all.size());
  const dp::KernelLaunch next = all[i];
  launched(policy, next.launch);
  binds(policy.limits(), next);
  PROMISE(next.piece.first.size() == next.piece.shape.size() && (i != 0 || next.waits));
  for (uint64_t back = 1; back <= std::min<uint64_t>(i, 3); ++back) {
    const dp::KernelLaunch before = all[i - back];
    PROMISE(before.workspace_bytes == next.workspace_bytes && before.part <= next.part);
    PROMISE(next.waits ? may_wait(before, next) : !race(before, next));
    if (next.waits || before.waits) break;
  }
  return next;
}

/// Checks the outcome of any planner: a refusal's numbers, or else a sample of the launches.
template <class Plan>
Outcome checked(Source& source, const dp::Policy& policy, const dp::Result<Plan>& plan) {
  described(source, plan);
  if (!plan) {
    PROMISE(dp::launches(dp::Checks{}.take(plan)).empty());
    return refused(source, plan.error());
  }
  const auto all = dp::launches(*plan);
  PROMISE(all.size() <= INT64_MAX && all.empty() == plan->empty());
  if (all.empty()) return Outcome::skipped;
  checked_launch(policy, *plan, sample(source, all.size()));
  const dp::KernelLaunch last = checked_launch(policy, *plan, all.size() - 1);
  const bool is_cut = last.launch.base != dp::Xyz<uint64_t>{0, 0, 0} ||
                      std::any_of(last.piece.first.begin(), last.piece.first.end(),
                                  [](uint64_t first) { return first != 0; });
  return is_cut ? Outcome::cut : Outcome::whole;
}

/// Whether an outcome is a plan with launches.
inline bool has_launches(Outcome outcome) {
  return outcome == Outcome::whole || outcome == Outcome::cut;
}

}  // namespace promise
