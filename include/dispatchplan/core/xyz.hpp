// Three numbers, one for each axis of a grid.
#pragma once

#include "arithmetic.hpp"
#ifndef DISPATCHPLAN_DETAIL_KERNEL_ONLY
#include "size.hpp"
#endif

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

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

/// Converts planned numbers to the kernel's index type, without a check, since the plan has made
/// sure that they fit: `as_index<int>(launch.tiles)`.
template <class Index, class T>
DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr Xyz<Index> as_index(
    const Xyz<T>& planned) noexcept {
  return {static_cast<Index>(planned.x), static_cast<Index>(planned.y),
          static_cast<Index>(planned.z)};
}

/// Converts one number of a plan to the kernel's index type, without a check, since the plan has
/// made sure that it fits: `as_index<int>(plan.k_per_split)`.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr Index as_index(uint64_t planned) noexcept {
  return static_cast<Index>(planned);
}

#ifndef DISPATCHPLAN_DETAIL_KERNEL_ONLY

/// Up to three sizes in a request, in the order of the grid's axes: `{x}`, `{x, y}` or `{x, y, z}`.
/// An axis that is left out is 1.
using Sizes = Xyz<Size>;

namespace detail {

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

DISPATCHPLAN_INLINE constexpr Xyz<uint64_t> values(const Sizes& v) noexcept {
  return {v.x.value(), v.y.value(), v.z.value()};
}

template <class T>
DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr Size volume(const Xyz<T>& v) noexcept {
  return v.z == 0 ? 0 : Size{v.x} * v.y * v.z;  // A true zero wins over an overflow.
}

}  // namespace detail

#endif

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
