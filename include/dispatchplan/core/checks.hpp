// Validation without a ladder of ifs, and checked narrowing.
#pragma once

#include "result.hpp"
#include "types.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

constexpr bool same_text(const char* a, const char* b) noexcept {
  for (; *a == *b; ++a, ++b) {
    if (*a == '\0') return true;
  }
  return false;
}

constexpr ErrorAxis grid_axis(int axis) noexcept { return {axis, true}; }
constexpr ErrorAxis tensor_axis(uint32_t axis) noexcept { return {static_cast<int>(axis), false}; }

/// Keeps the first fault of a request. Each test returns its number, or a harmless one after a
/// fault, so a planner states all its rules in a row and asks `ok` once.
class Checks {
 public:
  [[nodiscard]] constexpr bool ok() const noexcept { return error_.code == ErrorCode::ok; }
  [[nodiscard]] constexpr const Error& error() const noexcept { return error_; }

  /// `value`, or the first fault.
  template <class T = Done>
  constexpr Result<T> result(const T& value = {}) const noexcept {
    if (!ok()) return error_;
    return value;
  }

  /// What `fill(checks, value)` makes of a default `T`, or its first fault. A large plan is built
  /// where the caller receives it, since copying it would cost as much as planning it.
  template <class T, class Fill>
  DISPATCHPLAN_FLATTEN static constexpr Result<T> build(const Fill& fill) noexcept {
    Result<T> built;
    Checks checks;
    fill(checks, built.value_);
    if (!checks.ok()) built = checks.error();
    return built;
  }

  /// Takes over the refusal of another call, if it has one.
  constexpr void adopt(const Error& error) noexcept {
    if (ok() && error.code != ErrorCode::ok) error_ = error;
  }

  /// Runs `tests()` on entry i of a list, and puts i in the fault that they find.
  template <class Tests>
  constexpr void of_entry(const char* name, uint64_t i, const Tests& tests) noexcept {
    const bool was_ok = ok();
    tests();
    if (!was_ok || ok()) return;
    error_.entry = Size{i}.raw();
    error_.entry_name = name;
  }

  /// Records a fault. A negative or overflowed value is reported as that, whatever the code.
  DISPATCHPLAN_COLD constexpr void fail(ErrorCode code, const char* quantity, Size value,
                                        uint64_t limit, const char* help,
                                        ErrorAxis axis = {}) noexcept {
    if (value.raw() == overflowed) {
      adopt({ErrorCode::overflow, quantity, overflowed, INT64_MAX,
             "look for a wrapped size or a zero divisor, or use a smaller problem", axis});
    } else if (!value.ok()) {
      adopt({ErrorCode::negative, quantity, value.raw(), 0,
             "it may not be negative; look for an unresolved dimension or a wrap", axis});
    } else {
      adopt({code, quantity, value.raw(), Size{smaller(limit, size_max)}.raw(), help, axis});
    }
  }

  DISPATCHPLAN_INLINE constexpr uint64_t at_most(ErrorCode code, const char* quantity, Size value,
                                                 uint64_t limit, const char* help,
                                                 ErrorAxis axis = {}) noexcept {
    if (value.fits(limit)) return value.value();
    fail(code, quantity, value, limit, help, axis);
    return 1;
  }

  DISPATCHPLAN_INLINE constexpr uint64_t at_least(ErrorCode code, const char* quantity, Size value,
                                                  uint64_t limit, const char* help,
                                                  ErrorAxis axis = {}) noexcept {
    if (value.ok() && value.value() >= limit) return value.value();
    fail(code, quantity, value, limit, help, axis);
    return 1;
  }

  /// Neither negative nor overflowed.
  DISPATCHPLAN_INLINE constexpr uint64_t size(const char* quantity, Size value,
                                              ErrorAxis axis = {}) noexcept {
    return at_least(ErrorCode::too_small, quantity, value, 0, "", axis);
  }

  DISPATCHPLAN_INLINE constexpr uint64_t positive(const char* quantity, Size value,
                                                  ErrorAxis axis = {}) noexcept {
    return at_least(ErrorCode::too_small, quantity, value, 1, "set it to a positive number", axis);
  }

  DISPATCHPLAN_INLINE constexpr uint64_t power_of_two(const char* quantity, Size value) noexcept {
    const uint64_t n = positive(quantity, value);
    if (is_power_of_two(n)) return n;
    fail(ErrorCode::not_power_of_two, quantity, n, highest_bit(n), "use a power of two");
    return 1;
  }

  DISPATCHPLAN_INLINE constexpr void equal(const char* quantity, Size value, uint64_t expected,
                                           const char* help, ErrorAxis axis = {}) noexcept {
    if (value.value() != expected) fail(ErrorCode::mismatch, quantity, value, expected, help, axis);
  }

  /// For a positive `unit`.
  constexpr void multiple(const char* quantity, uint64_t value, uint64_t unit, const char* help,
                          ErrorAxis axis = {}) noexcept {
    if (value % unit != 0) fail(ErrorCode::not_multiple, quantity, value, unit, help, axis);
  }

  /// That an enum or a flag has a value which is `allowed` here.
  template <class Enum>
  DISPATCHPLAN_INLINE constexpr void supported(const char* quantity, Enum value, bool allowed,
                                               const char* help) noexcept {
    if (!allowed) fail(ErrorCode::unsupported, quantity, static_cast<uint8_t>(value), 0, help);
  }

  /// That an enum holds one of its values, which run from 0 to `last`.
  template <class Enum>
  DISPATCHPLAN_INLINE constexpr void known(const char* quantity, Enum value, Enum last) noexcept {
    supported(quantity, value, value <= last, "use one of the named values");
  }

  /// The bits of an element type.
  constexpr uint64_t bits(const char* quantity, ElementType type) noexcept {
    known(quantity, type, ElementType::fp64);
    return larger(bits_of(type), uint32_t{1});
  }

  /// That the caller's storage exists and holds `needed` entries.
  constexpr void storage(const char* quantity, const void* data, Size count, Size needed) noexcept {
    const bool null = data == nullptr;
    at_least(ErrorCode::short_buffer, quantity, null ? 0 : count, size(quantity, needed),
             null ? "the pointer is null; allocate it first" : "pass a larger buffer");
  }

  /// `value` as an `Int`.
  template <class Int>
  constexpr Int narrow(const char* quantity, Size value) noexcept {
    constexpr int unused_bits = 64 - 8 * int{sizeof(Int)} + (is_signed<Int> ? 1 : 0);
    return static_cast<Int>(at_most(ErrorCode::too_large, quantity, value,
                                    UINT64_MAX >> unused_bits,
                                    "its integer type cannot hold it; use a smaller problem"));
  }

 private:
  Error error_{};
};

}  // namespace detail

/// `value` as an `Int`, or a refusal that names `quantity` if that type cannot hold it.
template <class Int, detail::IfInteger<Int> = 0>
constexpr Result<Int> narrow(Size value, const char* quantity = "value") noexcept {
  detail::Checks checks;
  const Int narrowed = checks.narrow<Int>(quantity, value);
  return checks.result(narrowed);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
