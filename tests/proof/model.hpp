// The few lines that join the proved templates in a split. The proof runs them on a symbolic
// integer, and glue.cpp checks that `Dispatch` gives the same.
#pragma once

#include <dispatchplan/core/arithmetic.hpp>

namespace proof {

/// The launches on one axis of a split, when a full one has `groups` groups.
template <class T>
T split_boxes(const T& extent, const T& tile, const T& groups) {
  using dispatchplan::detail::divide_up;
  return divide_up(divide_up(extent, tile), groups);
}

/// The items of launch i on that axis.
template <class T>
dispatchplan::Span<T> split_box(const T& extent, const T& tile, const T& groups, const T& i) {
  return dispatchplan::detail::nth_span(extent, groups * tile, i);
}

}  // namespace proof
