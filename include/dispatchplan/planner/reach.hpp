// The geometry of a valid problem: the grid that a piece takes, and the part of each tensor that it
// reaches. A `box` is the shape of a piece, which is its items on each axis of the work.
#pragma once

#include "../launch/launch.hpp"
#include "../layout/binding.hpp"
#include "pieces.hpp"
#include "problem.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr uint64_t element_bits(const Tensor& tensor) noexcept {
  return tensor.block_bytes.given() ? (tensor.block_bytes.value_or(0) * 8).unchecked()
                                    : bits_of(tensor.type);
}

/// The bytes of one element, rounded up. A binding's remainder must be a multiple of them.
constexpr uint64_t element_bytes(const Tensor& tensor) noexcept {
  return divide_up(element_bits(tensor), uint64_t{8});
}

/// The alignment, in bytes, that a kernel needs of a tensor's offset and strides.
constexpr uint64_t stride_alignment(const Kernel& kernel, const Tensor& tensor) noexcept {
  return tensor.stride_alignment_bytes.value_or(kernel.stride_alignment_bytes).unchecked();
}

constexpr const Along& walk_of(const Tensor& tensor, uint32_t dimension) noexcept {
  return tensor.walks.size() == 0 ? whole : tensor.walks[dimension];
}

/// The number of entries in which a kernel touches a dimension at once. It is 1 under a mask.
constexpr Size touched_tile(const Tensor& tensor, uint32_t dimension) noexcept {
  return tensor.is_unmasked ? walk_of(tensor, dimension).pad : 1;
}

/// Whether a kernel touches more than one entry of a dimension, and so uses its stride.
constexpr bool uses_stride(const Tensor& tensor, uint32_t dimension) noexcept {
  return tensor.shape[dimension] != 1 || touched_tile(tensor, dimension) != 1;
}

/// The entries of a dimension, or of a grid axis, that a piece of the shape `box` takes.
DISPATCHPLAN_INLINE constexpr uint64_t entries(const Along& along, const Dims& box) noexcept {
  return along.items == 1 ? box[along.axis] : divide_up(box[along.axis], along.items.unchecked());
}

/// The extent of a kernel's launch for a piece of the shape `box`.
constexpr Sizes grid_extent(const PlacedKernel& placed, const Dims& box) noexcept {
  Size extent[3] = {1, 1, 1};
  for (uint32_t i = 0, end = placed.axes.size(); i < end; ++i) {
    extent[placed.grid_axis(i)] = extent[placed.grid_axis(i)] * entries(placed.axes[i], box);
  }
  return {extent[0], extent[1], extent[2]};
}

/// Whether the pieces of an axis use different parts of a tensor.
constexpr bool is_walked_by(const Tensor& tensor, uint32_t axis) noexcept {
  for (uint32_t i = 0; i < tensor.walks.size(); ++i) {
    const bool moves = tensor.strides.size() == 0 || tensor.strides[i] != 0;
    if (tensor.walks[i].axis == axis && moves) return true;
  }
  return false;
}

/// Whether a kernel's grid has any items in a piece of the shape `box`.
constexpr bool has_work(const PlacedKernel& placed, const Dims& box) noexcept {
  for (const Along& along : placed.axes) {
    if (box[along.axis] == 0) return false;
  }
  return true;
}

/// The items of `placed.axes[i]` in one cluster's tiles. Where several axes share a grid axis, the
/// kernel's tile and cluster run over all of them at once, so only the axis's `per` counts.
constexpr Size cluster_items(const PlacedKernel& placed, uint32_t i) noexcept {
  const int on = placed.grid_axis(i);
  if (placed.axis_counts[on] > 1) return placed.axes[i].items;
  return placed.axes[i].items * placed.kernel.tile[on] * placed.kernel.cluster[on];
}

/// The shape `box` of a piece, rounded up to whole tiles and clusters of a kernel.
constexpr Dims padded_box(const PlacedKernel& placed, Dims box) noexcept {
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    const uint32_t axis = placed.axes[i].axis;
    const Size unit = cluster_items(placed, i);
    if (unit != 1) box[axis] = round_up(box[axis], unit).unchecked();
  }
  return box;
}

/// Calls `visit(i, along, length, stride)` for each dimension of the part of a tensor that a piece
/// of the shape `box` reaches, innermost first. An unmasked tensor's lengths include padding.
template <class Visit>
DISPATCHPLAN_INLINE constexpr void for_each_dimension(const Tensor& tensor, const Dims& box,
                                                      const Visit& visit) noexcept {
  Size contiguous = 1;
  for (uint32_t rest = tensor.shape.size(); rest > 0; --rest) {
    const uint32_t i = rest - 1;
    const Along& along = walk_of(tensor, i);
    Size length = along.is_whole() ? tensor.shape[i] : entries(along, box);
    if (tensor.is_unmasked) length = round_up(length, along.pad);
    visit(i, along, length, tensor.strides.size() == 0 ? contiguous : tensor.strides[i]);
    if (tensor.strides.size() == 0)
      contiguous = contiguous * (tensor.is_workspace ? length : tensor.shape[i]);
  }
}

/// The strides of a tensor. Only those of a workspace tensor depend on the piece's shape `box`.
constexpr Dims strides_of(const Tensor& tensor, const Dims& box) noexcept {
  Dims strides;
  for_each_dimension(tensor, box, [&](uint32_t i, const Along&, Size, Size stride) {
    strides.emplace_back();
    strides[i] = stride.unchecked();
  });
  return strides;
}

/// How far into a tensor a kernel reaches for one piece, counted from the piece's first element.
struct Reach {
  Size bytes;        ///< The bytes through the piece's last element, or 0 if it has none.
  Size last_offset;  ///< The last element offset that the kernel computes, with its padding.
  /// The most that a loop over one dimension counts to, with the increment that ends the loop.
  uint64_t counter = 0;
};

/// How far a kernel reaches into a tensor for a piece of the shape `box`. `padded` is that shape in
/// whole tiles. The `threads` of a group may loop over a `whole` dimension together, and so count
/// past its end.
DISPATCHPLAN_FLATTEN constexpr Reach reach_of(const Tensor& tensor, const Dims& box,
                                              const Dims& padded, uint64_t threads = 1) noexcept {
  uint64_t counter = 0;
  Size last = 0;
  Size padding = 0;
  bool is_empty = false;
  for_each_dimension(tensor, box, [&](uint32_t, const Along& along, Size length, Size stride) {
    Size reached = along.is_whole() ? length : entries(along, padded);
    if (along.pad != 1) reached = round_up(reached, along.pad);
    counter = larger(counter, reached.unchecked());
    if (along.is_whole()) counter = larger(counter, last_of(length).unchecked() + threads);
    if (less(1, length)) last = last + (length - 1) * stride;
    if (reached != length && tensor.has_padding) padding = padding + (reached - length) * stride;
    is_empty = is_empty || length == 0;
  });
  return {is_empty ? 0 : bytes_of(last + 1, element_bits(tensor)), last + padding, counter};
}

/// The bytes that a piece of the shape `box` spans in a tensor, from first element to last.
DISPATCHPLAN_FLATTEN constexpr Size bytes_of_box(const Tensor& tensor, const Dims& box) noexcept {
  return reach_of(tensor, box, box).bytes;
}

/// Whether a tensor is stored in more than one segment.
constexpr bool has_segments(const Tensor& tensor) noexcept {
  return tensor.rows_per_segment.given() &&
         less(tensor.rows_per_segment.value_or(0), tensor.shape[0]);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
