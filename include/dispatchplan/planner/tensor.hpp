// A tensor that a kernel reads or writes, and how the kernel's work walks through it.
#pragma once

#include "../core/xyz.hpp"
#include "../layout/index_width.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Says which axis of the work walks a dimension of a tensor, or lies on an axis of a grid. Use
/// `along_x`, `along_y`, `along_z` and `whole`, or what `Problem::add_axis` returns.
struct Along {
  uint32_t axis = UINT32_MAX;    ///< The axis of the work, counted from 0. `whole` has none.
  bool names_grid_axis = false;  ///< Whether this is `along_x`, `along_y` or `along_z`.
  Size items = 1;                ///< How many items of that axis share one entry. `per` sets it.
  Size pad = 1;  ///< The kernel's offsets run on to a multiple of this. `padded_to` sets it.

  /// Whether this is `whole`, which no axis of the work walks.
  [[nodiscard]] constexpr bool is_whole() const noexcept { return axis == UINT32_MAX; }

  /// Gives one entry to every `n` items of the axis: a scale per quantization block, a key head per
  /// group of query heads, a partial result per tile, or on a grid a group per tile. The job is cut
  /// only at multiples of `n`.
  [[nodiscard]] constexpr Along per(Size n) const noexcept {
    return {axis, names_grid_axis, items * n, pad};
  }

  /// Says of a tensor's dimension that the kernel computes offsets up to a multiple of `n` entries,
  /// as when a GEMM steps through K in tiles: `whole.padded_to(64)`. The padding of an axis that
  /// has a grid axis to itself needs no mention.
  [[nodiscard]] constexpr Along padded_to(Size n) const noexcept {
    return {axis, names_grid_axis, items, n};
  }
};

/// The dimension is walked by the x, y or z of the problem's extent, and is exactly as long. In a
/// problem that is built with `add_axis`, use the values which that returns instead.
inline constexpr Along along_x = {0, true};
inline constexpr Along along_y = {1, true};
inline constexpr Along along_z = {2, true};

/// Any group may touch any entry of the dimension: a row that one group reduces, or a pool of pages
/// that is read through a table. All of it is guarded and bound, however small the job is.
inline constexpr Along whole = {};

/// How a kernel uses a tensor. The values are frozen.
enum class Access : uint8_t { read, write, update };

/// A tensor that is attached to a kernel. Make one with `reads`, `writes` or `updates`, and change
/// the rest by name or with the calls that follow the fields.
struct [[nodiscard]] Tensor {
  /// The name in refusals and in each `TensorRange`. It is not copied, so it must outlive the plan.
  /// Two kernels of one problem that give the same name mean the same tensor.
  const char* name = "";
  Access access = Access::read;
  ElementType type = ElementType::fp32;
  Shape shape = {};  ///< The length of each dimension, outermost first.
  /// The axis of the work that walks each dimension. If this is empty, all are `whole`.
  List<Along> walks = {};
  Shape strides = {};     ///< The strides in elements, or none for a contiguous tensor.
  Size offset_bytes = 0;  ///< Where the tensor starts in its buffer.
  /// The type that the kernel's offsets into this tensor must fit, if it is not the policy's.
  OffsetLimit limit = OffsetLimit::policy;
  /// If this is given, each element is a quantization block of so many bytes, and `type` is not
  /// used. The shape, the strides and the guarded offsets count blocks, and every remainder is
  /// whole blocks.
  OptionalSize block_bytes = {};
  /// Replaces the kernel's `stride_alignment_bytes` for this tensor.
  OptionalSize stride_alignment_bytes = {};
  /// Whether the kernel also computes offsets for the padding of its tiles, as one does that masks
  /// its loads. Clear this only if it tests each coordinate before it computes an offset. Where
  /// axes share a grid axis, only their `per` pads them: the kernel must test its flat item first.
  bool has_padding = true;
  /// Whether the tensor lives in the problem's workspace. It then holds one piece at a time,
  /// contiguous in that piece's shape, and the plan gives it its offset.
  bool is_workspace = false;
  /// If this is given, the tensor is already stored in buffers of so many entries of its first
  /// dimension each. No piece then crosses from one into the next, under any policy, and each
  /// `TensorRange` names its segment. All such tensors of a problem must have the same segments.
  OptionalSize rows_per_segment = {};

  constexpr Tensor with_strides(const Shape& elements) const noexcept {
    return detail::with(*this, &Tensor::strides, elements);
  }
  constexpr Tensor with_offset_bytes(Size n) const noexcept {
    return detail::with(*this, &Tensor::offset_bytes, n);
  }
  constexpr Tensor with_limit(OffsetLimit offsets) const noexcept {
    return detail::with(*this, &Tensor::limit, offsets);
  }
  constexpr Tensor with_block_bytes(Size n) const noexcept {
    return detail::with(*this, &Tensor::block_bytes, n);
  }
  constexpr Tensor with_stride_alignment_bytes(Size n) const noexcept {
    return detail::with(*this, &Tensor::stride_alignment_bytes, n);
  }
  constexpr Tensor with_access(Access use) const noexcept {
    return detail::with(*this, &Tensor::access, use);
  }
  constexpr Tensor without_padding() const noexcept {
    return detail::with(*this, &Tensor::has_padding, false);
  }
  constexpr Tensor in_segments(OptionalSize rows) const noexcept {
    return detail::with(*this, &Tensor::rows_per_segment, rows);
  }
  constexpr Tensor in_workspace() const noexcept {
    return detail::with(*this, &Tensor::is_workspace, true);
  }
};

/// Makes a contiguous tensor that the kernel only reads. `walks` has an entry for each dimension,
/// or none if any group may touch any element.
///
///     reads("x", ElementType::fp16, {rows, hidden}, {along_x, whole})
constexpr Tensor reads(const char* name, ElementType type, const Shape& shape,
                       const List<Along>& walks = {}) noexcept {
  return {name, Access::read, type, shape, walks};
}

/// Makes a contiguous tensor that the kernel only writes. The arguments are those of `reads`.
constexpr Tensor writes(const char* name, ElementType type, const Shape& shape,
                        const List<Along>& walks = {}) noexcept {
  return {name, Access::write, type, shape, walks};
}

/// Makes a contiguous tensor that the kernel reads and writes. The arguments are those of `reads`.
constexpr Tensor updates(const char* name, ElementType type, const Shape& shape,
                         const List<Along>& walks = {}) noexcept {
  return {name, Access::update, type, shape, walks};
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
