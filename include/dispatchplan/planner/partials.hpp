// The type of the partial results that an operator keeps in its workspace.
#pragma once

#include "../core/checks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The usual type of partial sums and maxima of `input`: fp32 for floats of up to 32 bits, i64 for
/// every integer but u64, and otherwise `input` itself.
[[nodiscard]] constexpr ElementType partial_type_of(ElementType input) noexcept {
  if (input >= ElementType::fp8_e4m3) return input == ElementType::fp64 ? input : ElementType::fp32;
  return input == ElementType::u64 ? input : ElementType::i64;
}

namespace detail {

/// Gives the `partial_type` of a request, which is fp32 by default. An fp32 is sure to be wide
/// enough only if `input` is a float of up to 32 bits. For any other input, the field is required
/// if the plan `may_need` partial results.
constexpr ElementType check_partial_type(Checks& checks, ElementType partial_type,
                                         ElementType input, bool may_need = true) noexcept {
  checks.required("partial_type",
                  !may_need || partial_type != unset<ElementType> ||
                      partial_type_of(input) == ElementType::fp32,
                  "only floats of up to 32 bits default to fp32; give the type in which the kernel "
                  "stores its partial results");
  const ElementType type = given_or(partial_type, ElementType::fp32);
  checks.bits("partial type", type);
  return type;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
