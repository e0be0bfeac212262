// Which integer type holds every offset into a tensor.
#pragma once

#include "../core/checks.hpp"
#include "../core/list.hpp"
#include "offset_limit.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A tensor as a kernel addresses it, for `index_width` to find its largest offset.
struct IndexRequest {
  Shape shape = detail::unset_shape();  ///< The lengths, outermost first. This is required.
  Shape strides = {};  ///< The strides in elements, or none for a contiguous tensor.
  /// The kernel's tile on each axis, if it also computes offsets for the padding that fills up its
  /// last tiles. Leave this empty if it does not.
  Shape pad_to = {};
  Size element_bits = 8;  ///< The bits of one element.
};

/// The largest offsets that a kernel computes, and the narrowest types that hold them and their
/// count. An empty tensor has offsets of 0.
struct IndexVerdict {
  uint64_t max_offset_elements = 0;  ///< The offset of the furthest element.
  uint64_t max_offset_bytes = 0;     ///< The offset of the furthest element's last byte.
  /// The narrowest index type that holds every offset, if the kernel counts elements.
  IndexWidth element_index = IndexWidth::i32;
  /// The narrowest index type that holds every offset, if the kernel counts bytes.
  IndexWidth byte_index = IndexWidth::i32;
};

namespace detail {

/// Validates a shape or strides, and gives them as plain numbers.
constexpr Dims check_dims(Checks& checks, const char* quantity, const Shape& shape) noexcept {
  checks.required(quantity, is_set(shape), "give the length of each axis, or {} for a scalar");
  checks.at_most(ErrorCode::too_large, "rank", shape.given(), max_rank, "merge some axes first");
  Dims dims;
  for (uint32_t axis = 0; axis < shape.size(); ++axis) {
    dims.push_back(checks.size(quantity, shape[axis], tensor_axis(axis)));
  }
  return dims;
}

/// Validates a tensor's strides. If none are given, this gives those of a contiguous tensor.
constexpr Dims check_strides(Checks& checks, const Dims& shape, const Shape& strides) noexcept {
  if (strides.size() != 0) {
    checks.equal("number of strides", strides.given(), shape.size(), "give one per axis, or none");
    return check_dims(checks, "stride", strides);
  }
  Dims contiguous;
  for (uint32_t axis = 0; axis < shape.size(); ++axis) {
    const Size stride = product(shape).unchecked() == 0 ? 0 : product(shape, axis + 1);
    contiguous.push_back(checks.size("stride", stride, tensor_axis(axis)));
  }
  return contiguous;
}

/// The offset of the last element.
constexpr Size last_offset(const Dims& shape, const Dims& strides) noexcept {
  Size last = 0;
  for (uint32_t axis = 0; axis < shape.size(); ++axis) {
    last = last + last_of(shape[axis]) * strides[axis];
  }
  return last;
}

}  // namespace detail

/// Finds the largest offset into a tensor, and the narrowest integer type that holds it. The number
/// of elements does not tell this, since strides, padding and offsets in bytes all reach further.
constexpr Result<IndexVerdict> index_width(const IndexRequest& tensor) noexcept {
  Checks checks;
  Dims shape = detail::check_dims(checks, "shape", tensor.shape);
  const Dims strides = detail::check_strides(checks, shape, tensor.strides);
  const uint64_t bits = checks.positive("element bits", tensor.element_bits);
  const bool empty = detail::product(shape).unchecked() == 0;
  if (tensor.pad_to.size() != 0) {
    checks.equal("length of pad_to", tensor.pad_to.given(), shape.size(),
                 "give one per axis, or none");
  }
  for (uint32_t axis = 0; axis < tensor.pad_to.size(); ++axis) {
    const ErrorAxis on = detail::tensor_axis(axis);
    const uint64_t tile = checks.positive("pad_to", tensor.pad_to[axis], on);
    if (!empty) shape[axis] = checks.size("padded shape", round_up(shape[axis], tile), on);
  }
  if (empty) return checks.result(IndexVerdict{});
  const uint64_t elements = checks.size("last element offset", detail::last_offset(shape, strides));
  const uint64_t bytes = checks.size("last byte offset", detail::last_byte(elements, bits));
  return checks.result(
      IndexVerdict{elements, bytes, detail::width_for(elements), detail::width_for(bytes)});
}

DISPATCHPLAN_END_NAMESPACE
