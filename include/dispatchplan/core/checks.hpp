// Validation without a ladder of ifs, and checked narrowing.
#pragma once

#include "result.hpp"
#include "types.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr bool same_text(const char* a, const char* b) noexcept {
  for (; *a == *b; ++a, ++b) {
    if (*a == '\0') return true;
  }
  return false;
}

/// The value of an enum field that the caller has left out.
template <class Enum>
inline constexpr Enum unset = static_cast<Enum>(UINT8_MAX);

/// The `value` of an enum field, or `otherwise` if the caller has left it out.
template <class Enum>
constexpr Enum given_or(Enum value, Enum otherwise) noexcept {
  return value == unset<Enum> ? otherwise : value;
}

constexpr ErrorAxis grid_axis(int axis) noexcept { return {axis, true}; }
constexpr ErrorAxis tensor_axis(uint32_t axis) noexcept { return {static_cast<int>(axis), false}; }

}  // namespace detail

/// Validates a request, and keeps its first fault. A test that returns a number gives a harmless
/// 1 if it failed, so a planner can state all its rules in a row and ask `ok` once.
/// The `quantity` and `help` of a test become those of the `Error`, so they must be literals.
///
///     Checks checks;
///     const uint64_t rows = checks.size("rows", request.rows);
///     const uint64_t tile = checks.positive("tile", request.tile);
///     return checks.result(rows / tile);
class Checks {
 public:
  /// Whether every test of this object so far has passed.
  [[nodiscard]] constexpr bool ok() const noexcept { return error_.code == ErrorCode::ok; }

  /// The first fault that a test found. Its code is `ErrorCode::ok` if every test has passed.
  [[nodiscard]] constexpr const Error& error() const noexcept { return error_; }

  /// Gives `value` if every test has passed, and otherwise the first fault.
  template <class T = Done>
  constexpr Result<T> result(const T& value = {}) const noexcept {
    if (!ok()) return error_;
    return value;
  }

  /// Records the refusal of another call. An `error` whose code is `ok` changes nothing.
  constexpr void adopt(const Error& error) noexcept {
    if (ok() && error.code != ErrorCode::ok) error_ = error;
  }

  /// Gives the answer of another call, or else adopts its refusal and gives a default value.
  template <class T>
  DISPATCHPLAN_INLINE constexpr T take(const Result<T>& other) noexcept {
    adopt(other.error());
    return other ? *other : T{};
  }

  /// Replaces the advice of the recorded fault, if that fault has this `code`. An operator often
  /// knows a better cure than the general test that found the fault.
  constexpr void advise(ErrorCode code, const char* help) noexcept {
    if (error_.code == code) error_.help = help;
  }

  /// Replaces the advice of the recorded fault, if that fault is about this limit of the device.
  constexpr void advise(Exceeded exceeded, const char* help) noexcept {
    if (error_.exceeded == exceeded) error_.help = help;
  }

  /// Calls `tests()`, which validates entry i of some list. A fault that it finds is labelled with
  /// i, with an `entry_name` such as "operand", and with the name of the `tensor` if there is one.
  template <class Tests>
  constexpr void of_entry(const char* entry_name, uint64_t i, const Tests& tests,
                          const char* tensor = "") noexcept {
    const bool was_ok = ok();
    tests();
    if (!was_ok || ok() || error_.entry >= 0) return;
    error_.entry = Size{i}.raw();
    error_.entry_name = entry_name;
    error_.tensor = tensor;
  }

  /// Records a fault with these fields. If `value` is itself a fault, such as a negative or
  /// overflowed size, that cause is recorded in place of `code`.
  DISPATCHPLAN_COLD constexpr void fail(ErrorCode code, const char* quantity, Size value,
                                        uint64_t limit, const char* help, ErrorAxis axis = {},
                                        Exceeded exceeded = Exceeded::none) noexcept {
    if (!value.ok()) {
      adopt(detail::size_fault(quantity, value.raw(), axis));
    } else {
      const int64_t bound = Size{detail::smaller(limit, size_max)}.raw();
      adopt({code, quantity, value.raw(), bound, help, axis, -1, "", "", exceeded});
    }
  }

  /// Tests that `value` is at most `limit`.
  DISPATCHPLAN_INLINE constexpr uint64_t at_most(ErrorCode code, const char* quantity, Size value,
                                                 uint64_t limit, const char* help,
                                                 ErrorAxis axis = {}) noexcept {
    if (value.fits(limit)) return value.unchecked();
    fail(code, quantity, value, limit, help, axis);
    return 1;
  }

  /// Tests that `value` is at most a `limit` of the device. The fault's code is `device_limit`.
  DISPATCHPLAN_INLINE constexpr uint64_t at_most(Exceeded exceeded, const char* quantity,
                                                 Size value, uint64_t limit, const char* help,
                                                 ErrorAxis axis = {}) noexcept {
    if (value.fits(limit)) return value.unchecked();
    fail(ErrorCode::device_limit, quantity, value, limit, help, axis, exceeded);
    return 1;
  }

  /// Tests that `value` is at least `limit`.
  DISPATCHPLAN_INLINE constexpr uint64_t at_least(ErrorCode code, const char* quantity, Size value,
                                                  uint64_t limit, const char* help,
                                                  ErrorAxis axis = {}) noexcept {
    if (value.ok() && value.unchecked() >= limit) return value.unchecked();
    fail(code, quantity, value, limit, help, axis);
    return 1;
  }

  /// Tests that `value` is a count, which may be 0, and not a faulty `Size`.
  DISPATCHPLAN_INLINE constexpr uint64_t size(const char* quantity, Size value,
                                              ErrorAxis axis = {}) noexcept {
    return at_least(ErrorCode::too_small, quantity, value, 0, "", axis);
  }

  /// Tests that `value` is at least 1.
  DISPATCHPLAN_INLINE constexpr uint64_t positive(const char* quantity, Size value,
                                                  ErrorAxis axis = {}) noexcept {
    return at_least(ErrorCode::too_small, quantity, value, 1, "set it to a positive number", axis);
  }

  /// Tests that `value` is a power of two.
  DISPATCHPLAN_INLINE constexpr uint64_t power_of_two(const char* quantity, Size value) noexcept {
    const uint64_t n = positive(quantity, value);
    if (detail::is_power_of_two(n)) return n;
    fail(ErrorCode::not_power_of_two, quantity, n, detail::highest_bit(n), "use a power of two");
    return 1;
  }

  /// Records an `ErrorCode::mismatch` unless `value` equals `expected`.
  DISPATCHPLAN_INLINE constexpr void equal(const char* quantity, Size value, uint64_t expected,
                                           const char* help, ErrorAxis axis = {}) noexcept {
    if (!value.ok() || value.unchecked() != expected) {
      fail(ErrorCode::mismatch, quantity, value, expected, help, axis);
    }
  }

  /// Records an `ErrorCode::not_multiple` unless `value` is a multiple of `unit` >= 1.
  DISPATCHPLAN_INLINE constexpr void multiple(const char* quantity, Size value, uint64_t unit,
                                              const char* help, ErrorAxis axis = {}) noexcept {
    if (!value.ok() || value.unchecked() % unit != 0) {
      fail(ErrorCode::not_multiple, quantity, value, unit, help, axis);
    }
  }

  /// Records an `ErrorCode::unsupported` unless `allowed` is true. The `value` is the enum or flag
  /// that the fault reports.
  template <class Enum>
  DISPATCHPLAN_INLINE constexpr void supported(const char* quantity, Enum value, bool allowed,
                                               const char* help) noexcept {
    if (!allowed) fail(ErrorCode::unsupported, quantity, static_cast<uint8_t>(value), 0, help);
  }

  /// Records an `ErrorCode::not_set` for a field that has no default, unless it `is_set`.
  DISPATCHPLAN_INLINE constexpr void required(const char* quantity, bool is_set,
                                              const char* help) noexcept {
    if (!is_set) fail(ErrorCode::not_set, quantity, 0, 0, help);
  }

  /// Tests that an enum holds one of its named values, which run from 0 to `last`.
  template <class Enum>
  DISPATCHPLAN_INLINE constexpr void known(const char* quantity, Enum value, Enum last) noexcept {
    supported(quantity, value, value <= last, "use one of the named values");
  }

  /// Tests that `type` is one of the named element types, and returns the bits of one element.
  constexpr uint64_t bits(const char* quantity, ElementType type) noexcept {
    known(quantity, type, ElementType::fp8_e5m2_fnuz);
    return detail::larger(bits_of(type), uint32_t{1});
  }

  /// Tests an array that the caller provides: its `count` entries must be at least the `needed`
  /// number, and `data` must not be null unless `needed` is 0.
  constexpr void storage(const char* quantity, const void* data, Size count, Size needed) noexcept {
    const bool null = data == nullptr;
    at_least(ErrorCode::short_buffer, quantity, null ? 0 : count, size(quantity, needed),
             null ? "the pointer is null; allocate it first" : "pass a larger buffer");
  }

  /// Tests that the integer type `Int` can hold `value`, and returns the value in that type.
  template <class Int>
  constexpr Int narrow(const char* quantity, Size value) noexcept {
    return static_cast<Int>(at_most(ErrorCode::too_large, quantity, value, detail::largest<Int>(),
                                    "its integer type cannot hold it; use a smaller problem"));
  }

 private:
  Error error_{};
};

namespace detail {

/// Makes a default `T` inside its `Result`, and calls `fill(checks, value)` on it. A fault in
/// `checks` turns the result into a refusal. Operators make their plans in this way, since copying
/// a finished plan into a `Result` would cost a third more instructions.
template <class T, class Fill>
constexpr Result<T> build(const Fill& fill) noexcept {
  Result<T> built{InPlace{}};
  Checks checks;
  fill(checks, built.value_);
  if (!checks.ok()) built.error_ = checks.error();
  return built;
}

}  // namespace detail

/// Gives `value` as an `Int`, or a refusal that names `quantity` if that type cannot hold it.
template <class Int, detail::IfInteger<Int> = 0>
constexpr Result<Int> narrow(Size value, const char* quantity = "value") noexcept {
  Checks checks;
  const Int narrowed = checks.narrow<Int>(quantity, value);
  return checks.result(narrowed);
}

DISPATCHPLAN_END_NAMESPACE
