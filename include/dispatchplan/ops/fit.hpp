// How an operator keeps a kernel within its index type, its bindings and one launch: whole if it
// can, else in pieces if the policy splits.
#pragma once

#include "../launch/policy.hpp"
#include "../layout/pieces.hpp"
#include "../layout/segments.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// `plan_dispatch` straight into an operator's plan, since a copy takes longer than the planning.
struct InPlace {
  static constexpr void plan_dispatch(Checks& checks, const Policy& policy, Dispatch& plan,
                                      const Sizes& extent, Size tile, Size group_size,
                                      Size shared_bytes = 0) noexcept {
    policy.plan_into(checks, plan, extent, {tile}, {group_size}, shared_bytes);
  }
};

/// The caller's group size, or as much of the `wanted` one as the limits allow.
constexpr uint64_t check_group_size(Checks& checks, const Policy& policy, OptionalSize pinned,
                                    Size wanted = 256) noexcept {
  return checks.positive("group size", pinned.value_or(policy.fit_group_size(wanted)));
}

constexpr void check_bindings(Checks& checks, const Policy& policy, uint64_t count) noexcept {
  checks.at_most(ErrorCode::device_limit, "number of storage bindings", count,
                 policy.limits().max_bindings,
                 "use the live device's limits, which are usually higher");
}

/// That the kernel's index type holds `offset`.
constexpr void check_offset(Checks& checks, const Policy& policy, const char* quantity, Size offset,
                            const char* help = index_help) noexcept {
  checks.at_most(ErrorCode::index_limit, quantity, offset, index_max(policy.index()), help);
}

/// The remainder that `bind_at` may give for a part of an operand: anything, unless it is all of
/// it.
constexpr uint64_t worst_remainder(const Policy& policy, bool is_whole) noexcept {
  return is_whole ? 0 : BindingRules{policy.limits()}.alignment_bytes - 1;
}

/// The offset that a kernel computes for `offset`, once it has added a binding's remainder.
constexpr Size past_remainder(Size offset, uint64_t remainder_bytes, uint64_t bits) noexcept {
  return offset + ceil_div(Size{remainder_bytes} * 8, bits);
}

constexpr void check_bindable(Checks& checks, const Policy& policy, const char* quantity,
                              Size bytes) noexcept {
  checks.at_most(ErrorCode::device_limit, quantity, bytes, BindingRules{policy.limits()}.max_bytes,
                 "that is too much for one binding; use Split");
}

/// The one launch of a piece.
constexpr Launch only_launch(Checks& checks, const Result<Dispatch>& plan) noexcept {
  checks.adopt(plan.error());
  checks.at_most(ErrorCode::device_limit, "launches of one piece", plan->size(), 1, "");
  return (*plan)[0];
}

/// Cuts a shape without zeros until `check_box(checks, box, is_whole)` finds no fault. Only a
/// policy that splits may cut; with any other, the whole problem's fault is the refusal. Where the
/// narrowest operand has 4 bits, cuts are at even granules, so that every piece starts on a byte.
template <class CheckBox>
constexpr Pieces fit_pieces(Checks& checks, const Policy& policy, const Dims& shape, Dims granules,
                            uint64_t least_bits, const CheckBox& check_box) noexcept {
  for (uint32_t axis = 0; least_bits < 8 && axis < granules.size(); ++axis) {
    granules[axis] = smaller(granules[axis] * 2, size_max);
  }
  const auto fault_of = [&](const Dims& box, bool is_whole) {
    Checks trial;
    check_box(trial, box, is_whole);
    return trial.error();
  };
  Pieces pieces{shape, shape};
  Error fault = fault_of(shape, true);
  if (fault.code != ErrorCode::ok && policy.oversize() == Split) {
    pieces = cut_pieces(shape, granules, [&](const Dims& box) {
      return fault_of(box, false).code == ErrorCode::ok;
    });
    fault = fault_of(pieces.box, false);
    fault.help = "even the smallest piece is past it; raise that limit, as with a wider index";
  }
  checks.adopt(fault);
  checks.size("number of pieces", pieces.count());
  return pieces;
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
