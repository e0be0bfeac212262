// The kernel "zero", which clears a tensor that a later kernel adds to or only partly writes.
//
// Its one tensor has the shape `piece.shape`, and its items are that tensor's elements, counted
// flat. Item i clears the element at `strided_offset(i, piece.shape, strides)`. That is element i
// unless the tensor has gaps, so for most plans a host may run the launch as a memset.
#pragma once

#include "../launch/kernel.hpp"
#include "../launch/policy.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Refuses a plan that needs the kernel "zero", unless its request says that the host has one. A
/// host that knows only one kernel would otherwise run that kernel in place of "zero".
constexpr void require_zero_kernel(Checks& checks, bool has_zero_kernel) noexcept {
  checks.required("has_zero_kernel", has_zero_kernel,
                  "this plan has launches of a kernel named zero, which clears its one tensor; set "
                  "the field once the host runs them");
}

/// Describes the kernel "zero". Each thread clears four elements.
constexpr Kernel zero_kernel(const Policy& policy, OptionalSize group_size) noexcept {
  const Size threads = group_size.value_or(policy.fit_group_size(256));
  return {"zero", {threads}, {threads * 4}};
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
