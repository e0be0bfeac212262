// Fewer axes for strided tensors, and the offset of an element along them.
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

/// Gives the tensors' elements in their old order, on as few axes as can be, but at least one. Axes
/// of length 1 go, and two neighbours become one if every tensor steps over the inner one to reach
/// the outer one. `keep_last` leaves the last axis as it is. The shape has no zero, and its product
/// fits.
constexpr StridedTensors merge_axes(const StridedTensors& tensors, bool keep_last) noexcept {
  const uint32_t count = tensors.strides.size();
  StridedTensors merged{{1}, {}};
  for (uint32_t i = 0; i < count; ++i) {
    merged.strides.push_back({1});
  }
  const auto append = [&](uint32_t axis, bool joins) {
    const uint64_t length = tensors.shape[axis];
    uint32_t last = merged.shape.size() - 1;
    for (uint32_t i = 0; i < count; ++i) {
      joins =
          joins && merged.strides[i][last] == (Size{tensors.strides[i][axis]} * length).unchecked();
    }
    if (!joins && merged.shape[last] != 1) {
      merged.shape.push_back(1);
      ++last;
    }
    merged.shape[last] *= length;
    for (uint32_t i = 0; i < count; ++i) {
      if (merged.strides[i].size() == last) merged.strides[i].push_back(0);
      merged.strides[i][last] = tensors.strides[i][axis];
    }
  };
  for (uint32_t axis = 0; axis < tensors.shape.size(); ++axis) {
    const bool may_join = !keep_last || axis + 1 < tensors.shape.size();
    if (tensors.shape[axis] != 1 || !may_join) append(axis, may_join);
  }
  return merged;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
