// Three numbers, one for each axis of a grid.
#pragma once

#include "arithmetic.hpp"
#include "stop.hpp"
#ifndef DISPATCHPLAN_DETAIL_KERNEL_ONLY
#include "size.hpp"
#endif

DISPATCHPLAN_BEGIN_NAMESPACE

/// Three values, one for each axis of a grid. An axis that is left out in braces is 1.
template <class T>
struct Xyz {
  T x = 1;  ///< The value on the grid's first axis, along which ids change fastest.
  T y = 1;  ///< The value on the grid's second axis.
  T z = 1;  ///< The value on the grid's third axis.

  /// Returns x, y or z for an `axis` of 0, 1 or 2.
  DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr const T& operator[](
      int axis) const noexcept {
    if (axis == 0) return x;
    return axis == 1 ? y : z;
  }

  /// Returns x, y or z for an `axis` of 0, 1 or 2, for the caller to change.
  DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr T& operator[](int axis) noexcept {
    if (axis == 0) return x;
    return axis == 1 ? y : z;
  }

  /// Whether the values are equal on all three axes.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator==(const Xyz& a, const Xyz& b) noexcept {
    return a.x == b.x && a.y == b.y && a.z == b.z;
  }

  /// Whether the values differ on any axis.
  DISPATCHPLAN_HOST_DEVICE friend constexpr bool operator!=(const Xyz& a, const Xyz& b) noexcept {
    return !(a == b);
  }
};

/// Applies `as_index` on each axis: `as_index<int>(launch.tiles)`.
template <class Index, class T>
DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr Xyz<Index> as_index(
    const Xyz<T>& planned) noexcept {
  return {as_index<Index>(static_cast<uint64_t>(planned.x)),
          as_index<Index>(static_cast<uint64_t>(planned.y)),
          as_index<Index>(static_cast<uint64_t>(planned.z))};
}

#ifndef DISPATCHPLAN_DETAIL_KERNEL_ONLY

/// Up to three sizes in a request, in the order of the grid's axes: `{x}`, `{x, y}` or `{x, y, z}`.
/// An axis that is left out is 1.
using Sizes = Xyz<Size>;

namespace detail {

/// Casts three numbers. Unlike `as_index`, this does not check that they fit.
template <class To, class T>
DISPATCHPLAN_INLINE constexpr Xyz<To> convert(const Xyz<T>& v) noexcept {
  return {static_cast<To>(v.x), static_cast<To>(v.y), static_cast<To>(v.z)};
}

/// Calls `visit(axis)` for x, y and z. Unlike a loop, this lets the compiler resolve `v[axis]`.
template <class Visit>
DISPATCHPLAN_FLATTEN constexpr void for_each_axis(const Visit& visit) noexcept {
  visit(0);
  visit(1);
  visit(2);
}

/// Gives a copy of a struct with one field changed, for its `with_...` calls.
template <class Struct, class Field, class Value>
constexpr Struct with(Struct copy, Field Struct::* field, const Value& value) noexcept {
  copy.*field = value;
  return copy;
}

/// Three validated sizes as plain integers.
DISPATCHPLAN_INLINE constexpr Xyz<uint64_t> values(const Sizes& v) noexcept {
  return {v.x.unchecked(), v.y.unchecked(), v.z.unchecked()};
}

template <class T>
DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr Size volume(const Xyz<T>& v) noexcept {
  return v.z == 0 ? 0 : Size{v.x} * v.y * v.z;  // The result is 0 even if x * y overflows.
}

}  // namespace detail

#endif

DISPATCHPLAN_END_NAMESPACE
