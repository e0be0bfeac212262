// Three numbers, one for each axis of a grid.
#pragma once

#include "size.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// A value per grid axis. Axes that are left out are 1.
template <class T>
struct Xyz {
  T x = 1;
  T y = 1;
  T z = 1;

  /// Axis 0, 1 or 2.
  DISPATCHPLAN_HOST_DEVICE constexpr const T& operator[](int axis) const noexcept {
    if (axis == 0) return x;
    return axis == 1 ? y : z;
  }

  DISPATCHPLAN_HOST_DEVICE constexpr T& operator[](int axis) noexcept {
    if (axis == 0) return x;
    return axis == 1 ? y : z;
  }

  friend constexpr bool operator==(const Xyz& a, const Xyz& b) noexcept {
    return a.x == b.x && a.y == b.y && a.z == b.z;
  }

  friend constexpr bool operator!=(const Xyz& a, const Xyz& b) noexcept { return !(a == b); }
};

/// An extent, a tile or a group size as a request gives it: `{n}`, `{n, rows}` or `{x, y, z}`.
using Sizes = Xyz<Size>;

/// Planned numbers in the kernel's index type, which holds them: `as_index<int>(launch.tiles)`.
template <class Index, class T>
DISPATCHPLAN_HOST_DEVICE constexpr Xyz<Index> as_index(const Xyz<T>& planned) noexcept {
  return {static_cast<Index>(planned.x), static_cast<Index>(planned.y),
          static_cast<Index>(planned.z)};
}

/// The same for one number: `as_index<int>(plan.k_per_split)`.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr Index as_index(uint64_t planned) noexcept {
  return static_cast<Index>(planned);
}

namespace detail {

template <class T>
DISPATCHPLAN_INLINE constexpr Size volume(const Xyz<T>& v) noexcept {
  return v.z == 0 ? 0 : Size{v.x} * v.y * v.z;  // A true zero wins over an overflow.
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
