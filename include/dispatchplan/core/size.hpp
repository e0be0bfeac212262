// Checked arithmetic that reads like arithmetic, on the host and in a kernel.
#pragma once

#include <type_traits>

#include "arithmetic.hpp"
#include "error.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

template <class T>
class Result;

/// The marker for a number that is past 2^63 - 1. `Size::raw` and `Error::value` hold it in place
/// of that number.
inline constexpr int64_t overflowed = INT64_MIN;

namespace detail {

template <class T>
inline constexpr bool is_integer =
    std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

template <class T>
using IfInteger = std::enable_if_t<is_integer<T>, int>;

/// Enables a template for integers and for types that stand for one, such as a plain enum.
template <class T>
using IfCount = std::enable_if_t<is_integer<decltype(+T{})> && !std::is_same_v<T, bool>, int>;

/// The raw value of a `Size` that was made from a refusal other than a negative or an overflow.
inline constexpr int64_t refused_size = overflowed + 1;

}  // namespace detail

/// A count from 0 to `size_max`, made from any integer type without a cast. A `Size` can also be a
/// *fault*: a negative number, an overflow, a division by zero or a refused `Result`. All
/// arithmetic carries a fault along, and every planner refuses one, so one test at the end is
/// enough.
///
///     Size bytes = Size{rows} * columns * 4;
///     if (!bytes.ok()) ...
///
/// A fault compares greater than every valid size, so a faulty `bytes` never passes `bytes <=
/// limit`. A faulty limit would pass every size, so test a limit that you computed. For the same
/// reason, use `min_of` and not `std::min`.
class Size {
 public:
  constexpr Size() noexcept = default;

  /// Takes any integer. One that is negative or past `size_max` makes the size a fault.
  template <class Int, detail::IfCount<Int> = 0>
  DISPATCHPLAN_HOST_DEVICE constexpr Size(Int n) noexcept : raw_(overflowed) {
    if (std::is_signed_v<decltype(+n)> || static_cast<uint64_t>(+n) <= size_max) {
      raw_ = static_cast<int64_t>(+n);
    }
  }

  /// Takes the number that a call such as `max_ragged_tiles` returned. If that call was refused,
  /// the size is invalid, and any planner that gets it refuses too.
  template <class Int, detail::IfInteger<Int> = 0>
  constexpr Size(const Result<Int>& result) noexcept : raw_(detail::refused_size) {
    const Error& error = result.error();
    if (result) raw_ = Size{*result}.raw_;
    if (error.code == ErrorCode::overflow) raw_ = overflowed;
    if (error.code == ErrorCode::negative && error.value < 0) raw_ = error.value;
  }

  /// Whether this is a valid count, and not the result of a negative number, an overflow, a
  /// division by zero or a refused call.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr bool ok() const noexcept { return raw_ >= 0; }

  /// Whether this is a valid size of at most `limit`.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr bool fits(uint64_t limit) const noexcept {
    return ok() && value() <= limit;
  }

  /// The count as an unsigned integer. For an invalid size this is past `size_max`, so it can never
  /// be mistaken for a small number.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint64_t value() const noexcept {
    return static_cast<uint64_t>(raw_);
  }

  /// The count as a signed integer. For an invalid size this is negative: the negative number that
  /// went in, `overflowed`, or `overflowed + 1` if the size came from a refused call.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr int64_t raw() const noexcept { return raw_; }

  /// Adds two sizes. The sum is invalid if either is, or if it is past `size_max`.
  DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator+(Size a,
                                                                               Size b) noexcept {
    return (a.value() | b.value()) <= size_max / 2 ? Size{a.raw_ + b.raw_} : long_sum(a, b);
  }

  /// Multiplies two sizes. The product is invalid if either is, or if it is past `size_max`.
  DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator*(Size a,
                                                                               Size b) noexcept {
    return (a.value() | b.value()) <= INT32_MAX ? Size{a.raw_ * b.raw_} : long_product(a, b);
  }

  /// Subtracts two sizes. A difference below zero is invalid; to stop at zero, write `a - min_of(a,
  /// b)`.
  DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator-(Size a, Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return a.raw_ - b.raw_;
  }

  /// Divides two sizes, rounding down. Dividing by zero gives an invalid size, which is reported as
  /// an overflow.
  DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator/(Size a, Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return b.raw_ == 0 ? Size{overflowed} : Size{a.raw_ / b.raw_};
  }

  /// Gives the remainder of a / b. Dividing by zero gives an invalid size.
  DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator%(Size a, Size b) noexcept {
    return a - a / b * b;
  }

  /// Whether two sizes have the same count, or are invalid in the same way.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator==(Size a, Size b) noexcept {
    return a.raw_ == b.raw_;
  }

  /// Orders two sizes. An invalid size is greater than every valid one.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator<(Size a, Size b) noexcept {
    return a.value() < b.value();
  }

  /// Whether two sizes differ.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator!=(Size a, Size b) noexcept {
    return !(a == b);
  }

  /// Whether a is greater than b. An invalid size is greater than every valid one.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator>(Size a, Size b) noexcept {
    return b < a;
  }

  /// Whether a is at most b. An invalid size is greater than every valid one.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator<=(Size a, Size b) noexcept {
    return !(b < a);
  }

  /// Whether a is at least b. An invalid size is greater than every valid one.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator>=(Size a, Size b) noexcept {
    return !(a < b);
  }

 private:
  DISPATCHPLAN_COLD DISPATCHPLAN_HOST_DEVICE static constexpr Size long_sum(Size a,
                                                                            Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return detail::sum_fits(a.value(), b.value()) ? a.raw_ + b.raw_ : overflowed;
  }

  DISPATCHPLAN_COLD DISPATCHPLAN_HOST_DEVICE static constexpr Size long_product(Size a,
                                                                                Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return detail::product_fits(a.value(), b.value()) ? a.raw_ * b.raw_ : overflowed;
  }

  int64_t raw_ = 0;
};

/// The smaller of two sizes. If either is invalid, as after an overflow, so is the result.
/// `std::min` would drop the invalid one, and hide the fault.
[[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Size min_of(Size a, Size b) noexcept {
  return b.raw() < a.raw() ? b : a;
}

/// The larger of two sizes. If either is invalid, as after an overflow, so is the result.
[[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Size max_of(Size a, Size b) noexcept {
  return a < b ? b : a;
}

/// Divides n by d and rounds up, without the wrap of `(n + d - 1) / d`. A zero d gives an invalid
/// size, which is reported as an overflow.
[[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Size ceil_div(Size n, Size d) noexcept {
  if (!n.ok() || !d.ok()) return n.ok() ? d : n;
  return d.value() == 0 ? Size{overflowed} : Size{detail::divide_up(n.value(), d.value())};
}

/// The least multiple of d that is at least n. A zero d gives an invalid size, which is reported as
/// an overflow.
[[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Size round_up(Size n, Size d) noexcept {
  if (!n.ok() || d.raw() <= 0) return ceil_div(n, d);
  return detail::quick_next_multiple(n.value(), d.value());
}

/// The least common multiple of two positive sizes.
[[nodiscard]] constexpr Size common_multiple(Size a, Size b) noexcept {
  return a / detail::gcd(a.value(), b.value()) * b;
}

/// A size that the caller may leave out by writing `{}`. A 0 does not mean "left out": it is
/// validated like any other value.
class OptionalSize {
 public:
  constexpr OptionalSize() noexcept = default;
  /// Holds the size n.
  constexpr OptionalSize(Size n) noexcept : size_(n), given_(true) {}

  /// Holds any integer as a size.
  template <class Int, detail::IfCount<Int> = 0>
  constexpr OptionalSize(Int n) noexcept : OptionalSize(Size{n}) {}

  /// Holds the number that a call returned. If that call was refused, this holds an invalid size,
  /// and does not count as left out.
  template <class Int, detail::IfInteger<Int> = 0>
  constexpr OptionalSize(const Result<Int>& result) noexcept : OptionalSize(Size{result}) {}

  /// Whether the caller gave a size.
  [[nodiscard]] constexpr bool given() const noexcept { return given_; }

  /// The size that was given, or else `otherwise`.
  [[nodiscard]] constexpr Size value_or(Size otherwise) const noexcept {
    return given_ ? size_ : otherwise;
  }

 private:
  Size size_;
  bool given_ = false;
};

namespace detail {

/// The index of the last of n things, or 0 if there are none.
constexpr Size last_of(Size n) noexcept { return n.raw() > 0 ? Size{n.raw() - 1} : n; }

/// The bytes that hold `count` values of `bits` each. The bits themselves may pass `size_max`.
DISPATCHPLAN_INLINE constexpr Size bytes_of(Size count, uint64_t bits) noexcept {
  if (const Size all = count * bits; all.ok() || !count.ok()) return ceil_div(all, 8);
  return Size{count.value() / 8} * bits + ceil_div(Size{count.value() % 8} * bits, 8);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
