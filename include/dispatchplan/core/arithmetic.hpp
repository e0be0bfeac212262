// Arithmetic on plain integers that are already validated. Some functions are templates so that
// the tests can run them on a solver's symbolic integers, and prove them for every input.
#pragma once

#include "config.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The largest size, count or offset that the library handles: 2^63 - 1.
inline constexpr uint64_t size_max = 0x7fffffffffffffff;

/// A run of consecutive things, such as the rows of a segment or the valid items of a tile.
template <class T = uint64_t>
struct Span {
  T first = 0;  ///< The number of the first thing in the run, counted from 0.
  T count = 0;  ///< The number of things in the run.
};

namespace detail {

template <class T>
DISPATCHPLAN_HOST_DEVICE constexpr T smaller(T a, T b) noexcept {
  return b < a ? b : a;
}

template <class T>
DISPATCHPLAN_HOST_DEVICE constexpr T larger(T a, T b) noexcept {
  return a < b ? b : a;
}

template <class Int>
DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr bool has_bit(uint32_t mask,
                                                                    Int bit) noexcept {
  return (mask >> bit & 1) != 0;
}

/// Gives ceil(n / d) for n >= 0 and d >= 1. Unlike (n + d - 1) / d, this cannot wrap.
template <class T>
DISPATCHPLAN_HOST_DEVICE constexpr T divide_up(T n, T d) noexcept {
  return n == 0 ? n : (n - 1) / d + 1;
}

/// The least multiple of d >= 1 that is at least n. It stays below 2^64 for n, d <= size_max.
template <class T>
DISPATCHPLAN_HOST_DEVICE constexpr T next_multiple(T n, T d) noexcept {
  return divide_up(n, d) * d;
}

/// The greatest multiple of d >= 1 that is at most n.
template <class T>
DISPATCHPLAN_HOST_DEVICE constexpr T previous_multiple(T n, T d) noexcept {
  return n - n % d;
}

/// Part i of `total` things that are cut into parts of `each`; the last part may be short.
template <class T>
DISPATCHPLAN_HOST_DEVICE constexpr Span<T> nth_span(T total, T each, T i) noexcept {
  return {i * each, smaller(each, total - i * each)};
}

/// Whether a + b <= size_max, for a, b <= size_max.
template <class T>
DISPATCHPLAN_HOST_DEVICE constexpr bool sum_fits(T a, T b) noexcept {
  return a <= size_max - b;
}

/// Whether a * b <= size_max, for a, b <= size_max. The smaller factor must be below 2^32. The
/// larger is split into two 32-bit digits, which gives a * b / 2^32 without a wrap.
template <class T>
DISPATCHPLAN_HOST_DEVICE constexpr bool product_fits(T a, T b) noexcept {
  constexpr uint64_t digit = uint64_t{1} << 32;
  const T low = smaller(a, b);
  const T high = larger(a, b);
  return low < digit && high / digit * low + high % digit * low / digit < digit / 2;
}

DISPATCHPLAN_HOST_DEVICE constexpr bool is_power_of_two(uint64_t n) noexcept {
  return n != 0 && (n & (n - 1)) == 0;
}

/// The least multiple of a power of two that is at least n, found without a division.
DISPATCHPLAN_HOST_DEVICE constexpr uint64_t align_up(uint64_t n, uint64_t power) noexcept {
  return (n + (power - 1)) & ~(power - 1);
}

/// Gives `next_multiple(n, d)`, and saves the division where d is a power of two, as it mostly is.
DISPATCHPLAN_HOST_DEVICE constexpr uint64_t quick_next_multiple(uint64_t n, uint64_t d) noexcept {
  return (d & (d - 1)) != 0 ? next_multiple(n, d) : align_up(n, d);
}

/// The greatest power of two that divides n >= 1.
DISPATCHPLAN_HOST_DEVICE constexpr uint64_t lowest_bit(uint64_t n) noexcept { return n & ~(n - 1); }

/// The greatest power of two that is at most n >= 1.
DISPATCHPLAN_HOST_DEVICE constexpr uint64_t highest_bit(uint64_t n) noexcept {
  for (int shift = 1; shift < 64; shift *= 2) {
    n |= n >> shift;
  }
  return n - (n >> 1);
}

/// The least power of two that is at least n, for n <= 2^63. That is 1 for an n of 0.
DISPATCHPLAN_HOST_DEVICE constexpr uint64_t next_power_of_two(uint64_t n) noexcept {
  return n <= 1 ? 1 : 2 * highest_bit(n - 1);
}

/// The greatest common divisor.
DISPATCHPLAN_HOST_DEVICE constexpr uint64_t gcd(uint64_t a, uint64_t b) noexcept {
  while (b != 0) {
    const uint64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

#ifndef DISPATCHPLAN_DETAIL_KERNEL_ONLY
/// The greatest n in [low, high] for which `fits(n)` holds. The test must pass at `low`, and
/// never pass again once it has failed.
template <class Fits>
constexpr uint64_t bisect(uint64_t low, uint64_t high, const Fits& fits) noexcept {
  while (low < high) {
    const uint64_t middle = high - (high - low) / 2;
    if (fits(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}
#endif

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
