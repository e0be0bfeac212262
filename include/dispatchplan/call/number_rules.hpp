// The rules for the numbers that a call passes. Each must fit its parameter, and tells the call
// what the kernel knows of an axis or of a tensor.
#pragma once

#include "layout.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

inline constexpr const char* parameter_help =
    "the kernel's parameter cannot hold it; widen that, or use a smaller job";

/// What the arguments of a call say about one axis of its grid.
struct SiteAxis {
  Size extent;            ///< This is not set until the call states it or a tensor tells it.
  uint64_t multiple = 1;  ///< Each launch's items are a multiple of this.
  uint64_t most_items = size_max;    ///< The most items that the kernel's parameters can count.
  uint64_t largest_base = size_max;  ///< The largest base that its parameters can hold.
  bool is_used = false;              ///< Whether an extent, a base or a walk names the axis.
  bool gets_extent = false;          ///< Whether the kernel is passed the axis's extent.
  bool gets_tiles = false;
  bool gets_base = false;
  bool is_walked = false;    ///< Whether the axis walks some tensor.
  bool is_compound = false;  ///< Whether it walks several dimensions of some tensor.
  bool finds_end = false;  ///< Whether the kernel stops at the whole job's end without the extent.
};

using SiteAxes = SiteAxis[3];

inline void refuse_integer(Checks& checks, const Misfit& integer) noexcept {
  if (integer.is_too_low) {
    const int64_t least = -static_cast<int64_t>(integer.most) - 1;
    checks.adopt({ErrorCode::too_small, "integer", integer.value.raw(), least, parameter_help});
  }
  checks.fail(ErrorCode::index_limit, "integer", integer.value, integer.most, parameter_help);
}

/// Records that the kernel gets an axis's base or extent, counted in units of so many `items`.
/// `items` is more than 1 for the length of a dimension whose walk has a `per`.
inline void check_axis_number(Checks& checks, SiteAxis& axis, const PassedNumber& passed,
                              Size items) noexcept {
  const Number& number = *passed.number;
  const uint64_t step = checks.positive("divisor", items * number.divisor);
  if (number.divisor != 1)
    axis.multiple = checks.positive("divisor", common_multiple(axis.multiple, step));
  const uint64_t reach = (Size{step} * passed.most).unchecked();
  axis.is_used = true;
  if (number.kind == Number::Kind::base) {
    axis.gets_base = true;
    axis.largest_base = smaller(axis.largest_base, reach);
  } else {
    axis.gets_extent = axis.gets_extent || items == 1;
    axis.most_items = smaller(axis.most_items, reach);
  }
}

/// Records in a tensor that the kernel is passed this stride, length or remainder of it.
DISPATCHPLAN_INLINE inline void note_passed(Operand& tensor, const Number& number) noexcept {
  if (number.kind == Number::Kind::stride) {
    tensor.passed_strides |= 1U << number.index;
  } else if (number.kind == Number::Kind::length) {
    tensor.passed_lengths |= 1U << number.index;
  } else {
    tensor.adds_remainder = true;
  }
  if (number.counts_bytes) tensor.counts_bytes = true;
}

/// Calls `visit(tensor)` for each argument that a number names as its tensor, and tells whether all
/// that it names are arguments. One object may be passed for several parameters.
template <class Visit>
DISPATCHPLAN_INLINE inline bool for_each_owner(const Site& site, const Number& number,
                                               const Visit& visit) noexcept {
  for (const Layout* named : number.tensors) {
    if (named == nullptr) break;
    bool is_found = false;
    for (Operand* tensor = site.tensors; tensor != nullptr; tensor = tensor->next) {
      if (tensor->layout != named) continue;
      visit(*tensor);
      is_found = true;
    }
    if (!is_found) return false;
  }
  return true;
}

/// Sets `passed.tensor`, from which a number takes its value. If several tensors share a stride, it
/// picks the first with more than one entry in that dimension, since the others do not use the
/// stride.
inline void check_owners(Checks& checks, const Site& site, PassedNumber& passed) noexcept {
  const Number& number = *passed.number;
  const char* help =
      "dimensions are numbered as the tensor's walks are, from 0 and never from the end";
  passed.tensor = nullptr;
  const bool are_arguments = for_each_owner(site, number, [&](Operand& tensor) {
    const uint64_t d =
        checks.at_most(ErrorCode::too_large, "dimension", number.index, tensor.rank - 1, help);
    checks.advise(ErrorCode::negative, help);
    if (!checks.ok()) return;
    note_passed(tensor, number);
    if (passed.tensor != nullptr && number.counts_bytes) {
      checks.equal("element bits", tensor.layout->bits, passed.tensor->layout->bits.unchecked(),
                   "tensors that share a stride in bytes must have elements of one size");
    }
    if (passed.tensor == nullptr || (passed.tensor->lengths[d] <= 1 && tensor.lengths[d] > 1))
      passed.tensor = &tensor;
  });
  checks.supported(
      "a size, stride or remainder of a tensor that is no argument", true, are_arguments,
      "keep the tensor in a variable, with any in_vectors or with_limit, and pass that "
      "variable too");
}

/// Checks a stride or a length that is the same in every launch.
inline void check_constant(Checks& checks, const PassedNumber& passed, const char* quantity,
                           Size elements) noexcept {
  if (passed.number->counts_bytes && passed.tensor->layout->bits == 4)
    checks.multiple(quantity, elements, 2, "a stride in bytes needs whole bytes");
  const Size value = in_own_unit(passed, elements);
  const uint64_t divisor = checks.positive("divisor", passed.number->divisor);
  checks.multiple(quantity, value, divisor, "the division would drop the rest");
  checks.at_most(ErrorCode::index_limit, quantity, value / divisor, passed.most, parameter_help);
}

/// Checks that a remainder's parameter and divisor suit every launch that the call could have.
inline void check_remainder(Checks& checks, const Limits& limits,
                            const PassedNumber& passed) noexcept {
  const Layout& layout = *passed.tensor->layout;
  const uint64_t divisor = checks.positive("divisor", passed.number->divisor);
  checks.multiple("vector", in_own_unit(passed, layout.vector), divisor,
                  "a remainder can be divided only by what in_vectors promises");
  const Size period = BindingRules{limits}.aligned_rows(layout.bits.unchecked());
  checks.at_most(ErrorCode::index_limit, "largest remainder",
                 in_own_unit(passed, last_of(period)) / divisor, passed.most, parameter_help);
}

/// Checks a number, once the tensors have their shapes.
inline void check_number(Checks& checks, const Site& site, SiteAxes& axes,
                         PassedNumber& passed) noexcept {
  using Kind = Number::Kind;
  const Number& number = *passed.number;
  if (number.kind == Kind::tiles) {
    checks.equal("divisor of the tiles", number.divisor, 1, "pass the tiles as they are");
    SiteAxis& axis = axes[number.index];
    axis.gets_tiles = true;
    axis.most_items =
        smaller(axis.most_items, (site.kernel.tile[number.index] * passed.most).unchecked());
    return;
  }
  if (number.kind < Kind::length) return check_axis_number(checks, axes[number.index], passed, 1);
  check_owners(checks, site, passed);
  if (!checks.ok()) return;
  const Operand& tensor = *passed.tensor;
  const auto d = static_cast<uint32_t>(number.index);
  if (number.kind == Kind::remainder) {
    check_remainder(checks, site.policy.limits(), passed);
  } else if (number.kind == Kind::stride) {
    check_constant(checks, passed, "stride", tensor.strides[d]);
  } else if (tensor.follows_grid(d)) {
    check_axis_number(checks, axes[tensor.walks[d].axis], passed, tensor.walks[d].number);
  } else {
    check_constant(checks, passed, "length", tensor.lengths[d]);
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
