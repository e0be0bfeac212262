// Values for the padding of a partial tile, chosen so that they do not change a reduction.
#pragma once

#include "../core/checks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The operation with which a reduction combines two values.
enum class ReduceOp : uint8_t {
  sum,      ///< The reduction adds its values.
  product,  ///< The reduction multiplies its values.
  maximum,  ///< The reduction keeps the largest value.
  minimum,  ///< The reduction keeps the smallest value.
};

/// The values with which the maximum or minimum of floats is padded.
enum class Extremes : uint8_t {
  infinite,  ///< The padding is an infinity, if the type has one.
  finite,    ///< The padding is the largest finite value, since WGSL has no infinities.
};

namespace detail {

/// The bit patterns of one type's 1, lowest value and highest value, which pad a reduction.
struct Identities {
  uint64_t one;
  uint64_t lowest;
  uint64_t highest;
};

constexpr Identities identities(ElementType type, Extremes extremes) noexcept {
  const uint64_t sign = uint64_t{1} << (bits_of(type) - 1);
  const auto finite = [&](uint64_t one, uint64_t highest) {
    return Identities{one, sign | highest, highest};
  };
  // The bits of the largest finite value come just before those of infinity.
  const auto infinite = [&](uint64_t one, uint64_t infinity) {
    return finite(one, extremes == Extremes::finite ? infinity - 1 : infinity);
  };
  switch (type) {
    case ElementType::fp4_e2m1: return finite(0x2, 0x7);
    case ElementType::fp8_e4m3: return finite(0x38, 0x7e);
    case ElementType::fp8_e4m3_fnuz:
    case ElementType::fp8_e5m2_fnuz: return finite(0x40, 0x7f);
    case ElementType::fp8_e5m2: return infinite(0x3c, 0x7c);
    case ElementType::fp16: return infinite(0x3c00, 0x7c00);
    case ElementType::bf16: return infinite(0x3f80, 0x7f80);
    case ElementType::fp32: return infinite(0x3f800000, 0x7f800000);
    case ElementType::fp64: return infinite(0x3ff0000000000000, 0x7ff0000000000000);
    case ElementType::i4:
    case ElementType::i8:
    case ElementType::i16:
    case ElementType::i32:
    case ElementType::i64: return {1, sign, sign - 1};
    default: return {1, 0, sign | (sign - 1)};
  }
}

}  // namespace detail

/// Returns the bit pattern with which to pad a partly filled tile, so that the padding does not
/// change a reduction: 0 for a sum, 1 for a product, the lowest value for a maximum and the highest
/// for a minimum. `extremes` says whether the lowest and the highest may be infinities. The value
/// has the element `type`, and lies in the low bits of the answer. It is also the result of
/// reducing no items.
constexpr Result<uint64_t> fill_bits(ReduceOp op, ElementType type,
                                     Extremes extremes = Extremes::infinite) noexcept {
  Checks checks;
  checks.known("reduce op", op, ReduceOp::minimum);
  checks.bits("element type", type);
  checks.known("extremes", extremes, Extremes::finite);
  if (!checks.ok()) return checks.error();
  if (op == ReduceOp::sum) return 0;
  const detail::Identities values = detail::identities(type, extremes);
  if (op == ReduceOp::product) return values.one;
  return op == ReduceOp::maximum ? values.lowest : values.highest;
}

DISPATCHPLAN_END_NAMESPACE
