// Placeholders for a kernel's integer arguments. Passing one gives the kernel that number, and also
// tells the call what the kernel knows.
#pragma once

#include "../core/xyz.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

struct Layout;

template <class Return, class Int>
struct Converted;

}  // namespace detail

/// An integer argument of `call` whose value comes from the plan or from a tensor: `extent_x`,
/// `base_x`, `tiles_x`, or a tensor's `size`, `stride` or `remainder`.
class Number {
 public:
  /// Divides the number, for a kernel that counts in vectors or blocks: `extent_x / 4`. A number
  /// that the divisor does not divide is refused, and a job is cut only at its multiples.
  constexpr Number operator/(Size by) const noexcept {
    Number quotient = *this;
    quotient.divisor = divisor * by;
    return quotient;
  }

  /// Gives the kernel `convert(number)`, as for a divider that the host prepares:
  /// `x.size(1).through(make_divider)`. The number must fit that function's parameter. The function
  /// runs only for a launch, so it never gets an extent of 0, but it may get a `whole` length of 0.
  template <class Return, class Int>
  constexpr detail::Converted<Return, Int> through(Return (*convert)(Int)) const noexcept {
    return {*this, convert};
  }

  /// @cond
  // The first three kinds belong to an axis of the grid, and the others to a tensor.
  enum class Kind : uint8_t { extent, base, tiles, length, stride, remainder };

  Kind kind = Kind::extent;
  int index = 0;  // The axis of the grid, or the dimension of the tensor.
  // The number's own tensor, and up to two others that `stride(d, others...)` says share the
  // stride. They may have been destroyed, so only their addresses are compared.
  const detail::Layout* tensors[3] = {};
  bool counts_bytes = false;
  Size divisor = 1;
  /// @endcond
};

namespace detail {

template <class Return, class Int>
struct Converted {
  Number number;
  Return (*convert)(Int);
};

}  // namespace detail

///@{
/// The items of the current launch on one axis, which the kernel's bounds check compares with.
inline constexpr Number extent_x = {Number::Kind::extent, 0};
inline constexpr Number extent_y = {Number::Kind::extent, 1};
inline constexpr Number extent_z = {Number::Kind::extent, 2};
///@}

///@{
/// The coordinate in the whole job of the current launch's first item, as a causal mask needs it.
/// Each tensor's pointer or binding already starts there.
inline constexpr Number base_x = {Number::Kind::base, 0};
inline constexpr Number base_y = {Number::Kind::base, 1};
inline constexpr Number base_z = {Number::Kind::base, 2};
///@}

///@{
/// The tiles of the current launch on one axis, which `fold_tile` and `loop_trips` take.
inline constexpr Number tiles_x = {Number::Kind::tiles, 0};
inline constexpr Number tiles_y = {Number::Kind::tiles, 1};
inline constexpr Number tiles_z = {Number::Kind::tiles, 2};
///@}

/// The extents that `over` states.
struct StatedExtent {
  Xyz<OptionalSize> items;  ///< The items of the job on each axis that is not left out.
  bool is_checked = false;  ///< Whether `with_own_check` was said.

  /// Gives a copy for a kernel that checks these extents without being passed `extent_x` or its
  /// like, as when it gets them in a struct. The job may then end inside a tile. But an axis whose
  /// end the kernel needs cannot be cut, since each piece would have another end.
  [[nodiscard]] constexpr StatedExtent with_own_check() const noexcept { return {items, true}; }
};

/// States a job's extent on the axes that no tensor tells. It stands before the kernel's arguments.
[[nodiscard]] constexpr StatedExtent over(OptionalSize x, OptionalSize y = {},
                                          OptionalSize z = {}) noexcept {
  return {{x, y, z}};
}

DISPATCHPLAN_END_NAMESPACE
