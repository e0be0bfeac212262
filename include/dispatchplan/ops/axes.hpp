// Merges the axes of strided tensors, and finds the offset of an element along them.
#pragma once

#include "../core/list.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The offset of element `flat`, counted in row-major order over `shape`, for flat < its product.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr Index strided_offset(Index flat, const Dims& shape,
                                                        const Dims& strides) noexcept {
  Index offset = 0;
  for (uint32_t axis = shape.size(); axis > 0; --axis) {
    const auto length = static_cast<Index>(shape[axis - 1]);
    offset += flat % length * static_cast<Index>(strides[axis - 1]);
    flat /= length;
  }
  return offset;
}

namespace detail {

/// Tensors of one shape, each with its own strides.
struct StridedTensors {
  Dims shape;
  List<Dims> strides;
};

/// Appends one `axis` of `tensors` to `merged`. If it `may_join` the last axis there, and the
/// strides allow that, it lengthens that axis instead.
constexpr void append_axis(StridedTensors& merged, const StridedTensors& tensors, uint32_t axis,
                           bool may_join) noexcept {
  const uint64_t length = tensors.shape[axis];
  const uint32_t last = merged.shape.size() - 1;
  bool joins = may_join;
  for (uint32_t i = 0; joins && i < tensors.strides.size(); ++i) {
    joins = merged.strides[i][last] == (Size{tensors.strides[i][axis]} * length).unchecked();
  }
  const bool is_new = !joins && merged.shape[last] != 1;
  if (is_new) merged.shape.push_back(1);
  const uint32_t place = is_new ? last + 1 : last;
  merged.shape[place] *= length;
  for (uint32_t i = 0; i < tensors.strides.size(); ++i) {
    if (is_new) merged.strides[i].push_back(0);
    merged.strides[i][place] = tensors.strides[i][axis];
  }
}

/// Gives the same tensors on as few axes as possible, but at least one. Axes of length 1 are
/// dropped. Two neighbours become one if, in every tensor, the outer stride is the inner length
/// times the inner stride. So the shape [2, 3, 4] with strides [24, 4, 1] becomes [2, 12] with [24,
/// 1]. `keep_last` leaves the last axis as it is. The shape must have no zero, and its product must
/// fit.
constexpr StridedTensors merge_axes(const StridedTensors& tensors, bool keep_last) noexcept {
  const uint32_t count = tensors.strides.size();
  StridedTensors merged{{1}, {}};  // The first axis that stays takes the place of this one.
  for (uint32_t i = 0; i < count; ++i) {
    merged.strides.push_back({1});
  }
  for (uint32_t axis = 0; axis < tensors.shape.size(); ++axis) {
    const bool is_kept = keep_last && axis + 1 == tensors.shape.size();
    if (is_kept || tensors.shape[axis] != 1) append_axis(merged, tensors, axis, !is_kept);
  }
  return merged;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
