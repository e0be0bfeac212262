// Checked arithmetic that reads like arithmetic, on the host and in a kernel.
#pragma once

#include <type_traits>

#include "arithmetic.hpp"
#include "stop.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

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

/// The raw value of a `Size` that was made from a refused `Result`. Refusals with the codes
/// `negative`, `overflow` and `not_set` keep their own raw values instead.
inline constexpr int64_t refused_size = overflowed + 1;
/// The raw value of a `Size` that was never set.
inline constexpr int64_t unset_size = overflowed + 2;

/// Makes the `Error` for a faulty `Size`. Its `raw` value tells the cause: an overflow, a refused
/// call, a size that was never set, or a negative number. `quantity` names the size.
DISPATCHPLAN_HOST_DEVICE constexpr Error size_fault(const char* quantity, int64_t raw,
                                                    ErrorAxis axis = {}) noexcept {
  if (raw == overflowed) {
    return {ErrorCode::overflow,
            quantity,
            overflowed,
            INT64_MAX,
            "look for a wrapped size or a zero divisor, or use a smaller problem",
            axis};
  }
  if (raw == refused_size) {
    return {ErrorCode::unsupported,
            quantity,
            0,
            0,
            "it comes from a call that was refused; test that call's result to see why",
            axis};
  }
  if (raw == unset_size) {
    return {ErrorCode::not_set, quantity, 0, 0, "it has no default, so give it a value", axis};
  }
  return {ErrorCode::negative,
          quantity,
          raw,
          0,
          "it may not be negative; look for an unresolved dimension or a wrap",
          axis};
}

}  // namespace detail

/// A count from 0 to `size_max`, made from any integer type without a cast. A `Size` can also be a
/// *fault*: a negative number, an overflow, a refused `Result`, or a size that was never set. A
/// division by zero counts as an overflow. Arithmetic on a fault gives a fault, and every planner
/// refuses one, so one test at the end is enough.
///
///     Size bytes = Size{rows} * columns * 4;
///     if (!bytes.fits(room)) ...
///
/// Sizes have no `<`, since a comparison would lose a fault. Use `fits`, `min_of` and `max_of`.
class Size {
 public:
  /// Makes the fault "not set", so that a forgotten field is not taken for an empty job.
  constexpr Size() noexcept = default;

  /// Takes any integer. One that is negative or past `size_max` makes the size a fault.
  template <class Int, detail::IfCount<Int> = 0>
  DISPATCHPLAN_HOST_DEVICE constexpr Size(Int n) noexcept : raw_(overflowed) {
    if (std::is_signed_v<decltype(+n)> || static_cast<uint64_t>(+n) <= size_max) {
      raw_ = static_cast<int64_t>(+n);
    }
  }

  /// Takes the number that a call such as `max_ragged_tiles` returned. A refusal becomes a fault.
  template <class Int, detail::IfInteger<Int> = 0>
  constexpr Size(const Result<Int>& result) noexcept : raw_(detail::refused_size) {
    const Error& error = result.error();
    if (result) raw_ = Size{*result}.raw_;
    if (error.code == ErrorCode::overflow) raw_ = overflowed;
    if (error.code == ErrorCode::not_set) raw_ = detail::unset_size;
    if (error.code == ErrorCode::negative && error.value < 0) raw_ = error.value;
  }

  /// Whether this is a count, and no fault.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr bool ok() const noexcept { return raw_ >= 0; }

  /// Whether this size is at most `limit`. That is false if either is a fault.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr bool fits(Size limit) const noexcept {
    return ok() && raw_ <= limit.raw_;
  }

  /// Whether this is a count of at most `limit`, which may be past `size_max`, as `SIZE_MAX` is.
  template <class Int,
            std::enable_if_t<detail::is_integer<Int> && std::is_unsigned_v<Int>, int> = 0>
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr bool fits(Int limit) const noexcept {
    return ok() && unchecked() <= limit;
  }

  /// The count. If this size is a fault, the program stops.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint64_t value() const noexcept {
    if (DISPATCHPLAN_UNLIKELY(!ok()))
      detail::read_of_a_faulty_size(detail::size_fault("size", raw_));
    return unchecked();
  }

  /// The count, or for a fault some number past `size_max`. Planners read their sizes with this,
  /// since they must not stop, and leave it to `Checks` to refuse the fault.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint64_t unchecked() const noexcept {
    return static_cast<uint64_t>(raw_);
  }

  /// The count as a signed integer. For a fault this is negative: the negative number that went in,
  /// `overflowed`, or a marker just above `overflowed`.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr int64_t raw() const noexcept { return raw_; }

  /// The sum, which is a fault if it is past `size_max`.
  DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator+(Size a,
                                                                               Size b) noexcept {
    return (a.unchecked() | b.unchecked()) <= size_max / 2 ? Size{a.raw_ + b.raw_} : long_sum(a, b);
  }

  /// The product, which is a fault if it is past `size_max`.
  DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator*(Size a,
                                                                               Size b) noexcept {
    return (a.unchecked() | b.unchecked()) <= INT32_MAX ? Size{a.raw_ * b.raw_}
                                                        : long_product(a, b);
  }

  /// The difference, which is a fault below zero. To stop at zero, write `a - min_of(a, b)`.
  DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator-(Size a, Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return a.raw_ - b.raw_;
  }

  /// The quotient, rounded down.
  DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator/(Size a, Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return b.raw_ == 0 ? Size{overflowed} : Size{a.raw_ / b.raw_};
  }

  /// The remainder of a / b.
  DISPATCHPLAN_HOST_DEVICE friend constexpr Size operator%(Size a, Size b) noexcept {
    return a - a / b * b;
  }

  /// Whether two sizes are the same count, or the same fault.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator==(Size a, Size b) noexcept {
    return a.raw_ == b.raw_;
  }

  /// Whether two sizes differ.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator!=(Size a, Size b) noexcept {
    return !(a == b);
  }

 private:
  // The operators come here for faults, and for counts so large that the result could overflow.
  DISPATCHPLAN_COLD DISPATCHPLAN_HOST_DEVICE static constexpr Size long_sum(Size a,
                                                                            Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return detail::sum_fits(a.unchecked(), b.unchecked()) ? a.raw_ + b.raw_ : overflowed;
  }

  DISPATCHPLAN_COLD DISPATCHPLAN_HOST_DEVICE static constexpr Size long_product(Size a,
                                                                                Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return detail::product_fits(a.unchecked(), b.unchecked()) ? a.raw_ * b.raw_ : overflowed;
  }

  int64_t raw_ = detail::unset_size;
};

/// The smaller of two sizes, or a fault if either is one.
[[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Size min_of(Size a, Size b) noexcept {
  return b.raw() < a.raw() ? b : a;
}

/// The larger of two sizes, or a fault if either is one.
[[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Size max_of(Size a, Size b) noexcept {
  return a.unchecked() < b.unchecked() ? b : a;
}

/// Divides n by d and rounds up, without the wrap of `(n + d - 1) / d`. A zero d gives a fault.
[[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Size ceil_div(Size n, Size d) noexcept {
  if (!n.ok() || !d.ok()) return n.ok() ? d : n;
  return d.unchecked() == 0 ? Size{overflowed}
                            : Size{detail::divide_up(n.unchecked(), d.unchecked())};
}

/// The least multiple of d that is at least n. A zero d gives a fault.
[[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr Size round_up(Size n, Size d) noexcept {
  if (!n.ok() || d.raw() <= 0) return ceil_div(n, d);
  return detail::quick_next_multiple(n.unchecked(), d.unchecked());
}

/// The least common multiple of two positive sizes.
[[nodiscard]] constexpr Size common_multiple(Size a, Size b) noexcept {
  return a / detail::gcd(a.unchecked(), b.unchecked()) * b;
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

  /// Holds the number that a call returned. A refusal becomes a fault, and is not "left out".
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

constexpr bool is_set(Size n) noexcept { return n.raw() != unset_size; }

/// Whether a < b, where a fault is larger than every count. This is for searches and estimates, in
/// which an overflow simply stands for a number that is too large.
constexpr bool less(Size a, Size b) noexcept { return a.unchecked() < b.unchecked(); }

/// The index of the last of n things, or 0 if there are none.
constexpr Size last_of(Size n) noexcept { return n.raw() > 0 ? Size{n.raw() - 1} : n; }

/// The bytes that hold `count` values of `bits` each, even where `count * bits` would overflow.
DISPATCHPLAN_INLINE constexpr Size bytes_of(Size count, uint64_t bits) noexcept {
  if (const Size all = count * bits; all.ok() || !count.ok()) return ceil_div(all, 8);
  const uint64_t rest = count.unchecked() % 8;  // Each 8 values before these fill `bits` bytes.
  return Size{count.unchecked() / 8} * bits + Size{rest} * (bits / 8) + (rest * (bits % 8) + 7) / 8;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
