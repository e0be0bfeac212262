// Checks that a buffer which is already allocated is large enough for a plan.
#pragma once

#include "padding.hpp"
#include "view.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Succeeds if a buffer of `allocated_bytes` holds every range that a plan gives the tensor `name`.
/// This is the check of `Tensor::allocated_bytes`, for a plan whose tensors an operator described.
/// The time is linear in the launches.
///
///     auto fits = audit_allocation(*plan, "weights", weights.size_bytes);
template <class Plan>
constexpr Result<> audit_allocation(const Plan& plan, const char* name,
                                    Size allocated_bytes) noexcept {
  Checks checks;
  Size end = 0;
  bool is_known = launches(plan).empty();
  for (const KernelLaunch& next : launches(plan)) {
    for (uint32_t t = 0; name != nullptr && t < next.tensors.size(); ++t) {
      const TensorRange& range = next.tensors[t];
      if (!detail::same_text(range.name, name)) continue;
      is_known = true;
      end = max_of(end, Size{range.binding.offset_bytes} + range.binding.size_bytes);
    }
  }
  const auto check = [&] {
    checks.supported("the name", true, is_known, "no launch of the plan has such a tensor");
    detail::check_allocation(checks, allocated_bytes, end);
  };
  checks.of_entry("tensor", 0, check, name != nullptr ? name : "");
  return checks.result();
}

DISPATCHPLAN_END_NAMESPACE
