// What a planned call's kernel gets in one launch: the range of each tensor, and each number.
#pragma once

#include "site.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

inline bool is_empty(const Operand& tensor) noexcept {
  for (uint32_t d = 0; d < tensor.rank; ++d) {
    if (tensor.lengths[d] == 0) return true;
  }
  return false;
}

DISPATCHPLAN_INLINE inline void bind(Operand& tensor, const Binding& binding) noexcept {
  tensor.bound_offset = binding.offset_bytes;
  tensor.bound_size = binding.size_bytes;
  tensor.bound_remainder = binding.remainder_bytes;
}

/// The range of a valid tensor's buffer that a launch uses.
inline Binding range_of(const Limits& limits, const Operand& tensor,
                        const Launch& launch) noexcept {
  if (is_empty(tensor)) return {};
  uint64_t first = 0;
  uint64_t span = 1;
  for (uint32_t d = 0; d < tensor.rank; ++d) {
    uint64_t length = tensor.lengths[d];
    if (tensor.follows_grid(d)) {
      const int on = static_cast<int>(tensor.walks[d].axis);
      const uint64_t items = tensor.walks[d].number.unchecked();
      first += launch.base[on] / items * tensor.strides[d];
      length = divide_up(launch.extent[on], items);
    }
    span += (length - 1) * tensor.strides[d];
  }
  const BindingRules rules{limits};
  const uint64_t bits = tensor.layout->bits.unchecked();
  const uint64_t start = (tensor.layout->offset_bytes + bytes_of(first, bits)).unchecked();
  const Size remainder = rules.remainder(start, divide_up(bits, uint64_t{8}));
  return rules.bind(start, bytes_of(span, bits).unchecked(), remainder.unchecked());
}

/// Turns a number of elements into bytes, if that is what a stride or a remainder counts.
DISPATCHPLAN_INLINE inline Size in_own_unit(const PassedNumber& passed, Size elements) noexcept {
  if (!passed.number->counts_bytes) return elements;
  return bytes_of(elements, passed.tensor->layout->bits.unchecked());
}

/// The value of a number, before its divisor, in the launch that has this `base` and `extent`. Call
/// `bind` on the tensors first, since a remainder comes from the tensor's binding.
inline uint64_t undivided(const PassedNumber& passed, const Kernel& kernel,
                          const Xyz<uint64_t>& base, const Xyz<uint64_t>& extent) noexcept {
  using Kind = Number::Kind;
  const Number& number = *passed.number;
  if (number.kind == Kind::extent) return extent[number.index];
  if (number.kind == Kind::base) return base[number.index];
  if (number.kind == Kind::tiles)
    return divide_up(extent[number.index], kernel.tile[number.index].unchecked());
  const Operand& tensor = *passed.tensor;
  const auto d = static_cast<uint32_t>(number.index);
  if (number.kind == Kind::stride) return in_own_unit(passed, tensor.strides[d]).unchecked();
  if (number.kind == Kind::remainder) {
    const uint64_t bytes = tensor.bound_remainder;
    return number.counts_bytes ? bytes : bytes * 8 / tensor.layout->bits.unchecked();
  }
  if (!tensor.follows_grid(d)) return tensor.lengths[d];
  const Walk& walk = tensor.walks[d];
  return divide_up(extent[static_cast<int>(walk.axis)], walk.number.unchecked());
}

/// Launch i of a plan, with x fastest.
inline Launch nth_launch(const SitePlan& plan, uint64_t i) noexcept {
  Xyz<uint64_t> base;
  Xyz<uint64_t> extent;
  for (int on = 0; on < 3; ++on) {
    const uint64_t boxes = divide_up(plan.extent[on], plan.first.extent[on]);
    const Span<> items = nth_span(plan.extent[on], plan.first.extent[on], i % boxes);
    base[on] = items.first;
    extent[on] = items.count;
    i /= boxes;
  }
  return with(shortened(plan.first, extent), &Launch::base, base);
}

// NOLINTNEXTLINE(misc-definitions-in-headers)
DISPATCHPLAN_DETAIL_SOLVER Launch enter_launch(const Site& site, const SitePlan& plan,
                                               uint64_t i) noexcept {
  const Launch launch = nth_launch(plan, i);
  for (Operand* tensor = site.tensors; tensor != nullptr; tensor = tensor->next) {
    bind(*tensor, range_of(site.policy.limits(), *tensor, launch));
  }
  for (PassedNumber* passed = site.numbers; passed != nullptr; passed = passed->next) {
    passed->value = undivided(*passed, site.kernel, launch.base, launch.extent) /
                    passed->number->divisor.unchecked();
  }
  return launch;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
