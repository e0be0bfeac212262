// Checked arithmetic that reads like arithmetic.
#pragma once

#include "arithmetic.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

// These stand in for <type_traits>, which would be a tenth of the library's time to compile.
template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <class T, class... Listed>
inline constexpr bool is_one_of = (is_same<T, Listed> || ...);

template <class T>
inline constexpr bool is_integer =
    is_one_of<T, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
              unsigned long, long long, unsigned long long>;

template <class Int>
inline constexpr bool is_signed = static_cast<Int>(-1) < Int{1};

template <bool Condition>
struct Enable {};
template <>
struct Enable<true> {
  using Type = int;
};

template <class T>
using IfInteger = typename Enable<is_integer<T>>::Type;

/// An integer, or what stands for one, such as a plain enum; but no bool.
template <class T>
using IfCount = typename Enable<is_integer<decltype(+T{})> && !is_same<T, bool>>::Type;

}  // namespace detail

/// What `Size::raw` and `Error::value` hold for a result past `size_max`.
inline constexpr int64_t overflowed = INT64_MIN;

/// A count from 0 to `size_max`, made from any integer type without a cast. A negative operand or
/// an overflow is remembered through all later arithmetic, so one test at the end is enough.
///
///     Size bytes = Size{rows} * columns * 4;
///     if (!bytes.ok()) ...
class Size {
 public:
  constexpr Size() noexcept = default;

  template <class Int, detail::IfCount<Int> = 0>
  constexpr Size(Int n) noexcept : raw_(overflowed) {
    if (detail::is_signed<decltype(+n)> || static_cast<uint64_t>(+n) <= size_max) {
      raw_ = static_cast<int64_t>(+n);
    }
  }

  /// Whether nothing negative went in and nothing overflowed.
  [[nodiscard]] constexpr bool ok() const noexcept { return raw_ >= 0; }

  /// Whether it is `ok` and at most `limit`.
  [[nodiscard]] constexpr bool fits(uint64_t limit) const noexcept {
    return ok() && value() <= limit;
  }

  /// The count. If it is not `ok`, this is past `size_max`, never a small number.
  [[nodiscard]] constexpr uint64_t value() const noexcept { return static_cast<uint64_t>(raw_); }

  /// The count, or the negative number that went in, or `overflowed`.
  [[nodiscard]] constexpr int64_t raw() const noexcept { return raw_; }

  DISPATCHPLAN_INLINE friend constexpr Size operator+(Size a, Size b) noexcept {
    return (a.value() | b.value()) <= size_max / 2 ? Size{a.raw_ + b.raw_} : long_sum(a, b);
  }

  DISPATCHPLAN_INLINE friend constexpr Size operator*(Size a, Size b) noexcept {
    return (a.value() | b.value()) <= INT32_MAX ? Size{a.raw_ * b.raw_} : long_product(a, b);
  }

 private:
  DISPATCHPLAN_COLD static constexpr Size long_sum(Size a, Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return detail::sum_fits(a.value(), b.value()) ? a.raw_ + b.raw_ : overflowed;
  }

  DISPATCHPLAN_COLD static constexpr Size long_product(Size a, Size b) noexcept {
    if (!a.ok() || !b.ok()) return a.ok() ? b : a;
    return detail::product_fits(a.value(), b.value()) ? a.raw_ * b.raw_ : overflowed;
  }

  int64_t raw_ = 0;
};

/// The least q with q * d >= n. A zero divisor counts as an overflow.
[[nodiscard]] constexpr Size ceil_div(Size n, Size d) noexcept {
  if (!n.ok() || !d.ok()) return n.ok() ? d : n;
  return d.value() == 0 ? Size{overflowed} : Size{detail::divide_up(n.value(), d.value())};
}

/// The least multiple of d that is at least n. A zero d counts as an overflow.
[[nodiscard]] constexpr Size round_up(Size n, Size d) noexcept {
  if (!n.ok() || d.raw() <= 0) return ceil_div(n, d);
  return detail::quick_multiple_above(n.value(), d.value());
}

/// A size that the caller may leave out. Zero is a value like any other, and is checked like one.
class OptionalSize {
 public:
  constexpr OptionalSize() noexcept = default;
  constexpr OptionalSize(Size n) noexcept : size_(n), given_(true) {}

  template <class Int, detail::IfCount<Int> = 0>
  constexpr OptionalSize(Int n) noexcept : OptionalSize(Size{n}) {}

  /// Whether the caller gave a size.
  [[nodiscard]] constexpr bool given() const noexcept { return given_; }

  /// The size given, else `otherwise`.
  [[nodiscard]] constexpr Size value_or(Size otherwise) const noexcept {
    return given_ ? size_ : otherwise;
  }

 private:
  Size size_;
  bool given_ = false;
};

namespace detail {

/// The greater size; one that is not `ok` wins.
constexpr Size larger(Size a, Size b) noexcept { return a.value() < b.value() ? b : a; }

/// The index of the last of n things, or 0 if there are none.
constexpr Size last_of(Size n) noexcept { return n.raw() > 0 ? Size{n.raw() - 1} : n; }

/// The least common multiple of two positive sizes.
constexpr Size common_multiple(Size a, Size b) noexcept {
  return ceil_div(a, common_divisor(a.value(), b.value())) * b;
}

/// The bytes that hold `count` values of `bits` each. Only the result needs to fit.
DISPATCHPLAN_INLINE constexpr Size bytes_of(Size count, uint64_t bits) noexcept {
  if (const Size all = count * bits; all.ok() || !count.ok()) return ceil_div(all, 8);
  return Size{count.value() / 8} * bits + ceil_div(Size{count.value() % 8} * bits, 8);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
