// A tensor that a kernel reads or writes, and how the kernel's work walks through it.
#pragma once

#include "../core/list.hpp"
#include "../core/xyz.hpp"
#include "../layout/offset_limit.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The most tensors of one kernel.
inline constexpr uint32_t max_tensors = 16;

/// A handle for one axis of a job's work. In a `Tensor` it is the walk of a dimension, which says
/// that this axis indexes it. In `Problem::add_kernel`, it puts this axis on an axis of the grid.
/// Use `along_x`, `along_y`, `along_z` and `whole`, or what `Problem::add_axis` returns.
struct Along {
  /// The number of the work's axis, counted from 0, or UINT32_MAX for `whole`.
  uint32_t axis = UINT32_MAX;
  /// Whether the handle is `along_x`, `along_y` or `along_z`, and not one from `Problem::add_axis`.
  bool names_grid_axis = false;
  /// Whether `pad` is the tile of a loop, and not just a bound on the kernel's offsets.
  bool pads_to_tile = true;
  Size items = 1;  ///< The consecutive items of the axis that map to one entry; see `per`.
  Size pad = 1;    ///< Offsets reach up to a multiple of this many entries; see `padded_to`.

  /// Whether this is the walk `whole`, which names no axis.
  [[nodiscard]] constexpr bool is_whole() const noexcept { return axis == UINT32_MAX; }

  /// Returns a handle under which every n consecutive items of the axis map to one entry: a scale
  /// per quantization block, a key head per n query heads, a partial result per tile, or on a grid
  /// a group per tile. A job is cut only at multiples of n.
  [[nodiscard]] constexpr Along per(Size n) const noexcept {
    return {axis, names_grid_axis, pads_to_tile, items * n, pad};
  }

  /// Returns a handle which says that the kernel computes offsets into this dimension up to a
  /// multiple of n entries, as when a GEMM steps through K in tiles: `whole.padded_to(64)`. The
  /// plan then guards those offsets too. If an axis of the grid walks the dimension, the padding of
  /// the kernel's own tile needs no mention.
  [[nodiscard]] constexpr Along padded_to(Size n) const noexcept {
    return {axis, names_grid_axis, true, items, n};
  }
};

///@{
/// Says that a tensor's dimension is indexed by this coordinate of the kernel's items, and so is
/// exactly as long as the extent on that axis. In a problem that is built with `add_axis`, use the
/// handles which `add_axis` returns instead.
DISPATCHPLAN_DETAIL_CONSTANT Along along_x = {0, true};
DISPATCHPLAN_DETAIL_CONSTANT Along along_y = {1, true};
DISPATCHPLAN_DETAIL_CONSTANT Along along_z = {2, true};
///@}

/// Says that any group may touch any entry of a tensor's dimension, as for a row that one group
/// reduces, or a pool of pages that is read through a table. All of the dimension is guarded and
/// bound, however small the job is.
DISPATCHPLAN_DETAIL_CONSTANT Along whole = {};

/// Says how a kernel uses a tensor. The numbers never change between versions.
enum class Access : uint8_t {
  read,    ///< The kernel only reads the tensor.
  write,   ///< The kernel only writes the tensor.
  update,  ///< The kernel both reads and writes the tensor.
};

/// Describes a tensor that a kernel uses, so that a plan can guard its offsets and give the range
/// to bind. Make one with `reads`, `writes` or `updates`, and change the rest by name or with the
/// calls that follow the fields.
struct Tensor {
  /// The tensor's name, by which refusals and launches call it. The text is not copied, so it must
  /// outlive the plan. Two kernels of one problem that give the same name mean the same tensor.
  const char* name = "";
  Access access = Access::read;  ///< Whether the kernel reads the tensor, writes it, or does both.
  ElementType type = ElementType::fp32;  ///< The type of the tensor's elements.
  Shape shape = {};                      ///< The length of each dimension, outermost first.
  /// For each dimension, the axis of the work that indexes it, such as `along_x`, or `whole` if any
  /// group may touch any entry. The list may be left empty for all `whole`, unless the policy
  /// allows pieces or some tensor has several segments.
  List<Along> walks = {};
  Shape strides = {};     ///< The strides in elements, or none for a contiguous tensor.
  Size offset_bytes = 0;  ///< Where the tensor starts in its buffer.
  /// The type that the kernel's offsets into this tensor must fit, if it is not the policy's.
  OffsetLimit limit = OffsetLimit::policy;
  /// If this is given, each element is a quantization block of so many bytes, and `type` is not
  /// used. The shape, the strides and the guarded offsets then count blocks, and so does the gap
  /// that a binding may leave before the data.
  OptionalSize block_bytes = {};
  /// The bytes of which this tensor's offset and strides must be multiples. If this is left out,
  /// the kernel's `stride_alignment_bytes` holds.
  OptionalSize stride_alignment_bytes = {};
  /// Whether the kernel also computes offsets for the padding of its tiles, as one does that masks
  /// its loads. Clear this only if it tests each coordinate before it computes an offset. Where
  /// axes share a grid axis, only their `per` pads them: the kernel must test its flat item first.
  bool has_padding = true;
  /// Whether the tensor is temporary, so that the plan gives it a place in its workspace buffer. If
  /// the job is cut into pieces, the tensor holds only the current piece, contiguously.
  bool is_workspace = false;
  /// Whether the count of offsets must fit the kernel's type too, as for `i < rows * columns`.
  /// Clear this only if it tests each coordinate by itself; the last offset may then be the limit.
  bool is_counted = true;
  /// If this is given, the tensor is stored in several buffers, called segments, each with so many
  /// entries of its first dimension. No launch then crosses from one into the next, under any
  /// policy, and each `TensorRange` names its segment. All such tensors of a problem must have the
  /// same segments.
  OptionalSize rows_per_segment = {};
  /// The dimensions whose strides the kernel takes as arguments of their own, with bit d for
  /// dimension d. A kernel that says `takes_strides` takes the strides of all dimensions.
  uint32_t passed_strides = 0;
  bool adds_remainder = false;  ///< Whether the kernel adds this tensor's remainder.
  bool is_unmasked = false;     ///< Whether the kernel touches whole tiles of it, with no mask.
  /// The size of the tensor's buffer. If this is given, a plan that reaches past it is refused. A
  /// tensor in segments or in the workspace cannot have it.
  OptionalSize allocated_bytes = {};

  ///@{
  /// Gives a copy with the field of that name set.
  [[nodiscard]] constexpr Tensor with_strides(const Shape& elements) const noexcept {
    return detail::with(*this, &Tensor::strides, elements);
  }

  [[nodiscard]] constexpr Tensor with_offset_bytes(Size n) const noexcept {
    return detail::with(*this, &Tensor::offset_bytes, n);
  }

  [[nodiscard]] constexpr Tensor with_limit(OffsetLimit offsets) const noexcept {
    return detail::with(*this, &Tensor::limit, offsets);
  }

  [[nodiscard]] constexpr Tensor with_block_bytes(Size n) const noexcept {
    return detail::with(*this, &Tensor::block_bytes, n);
  }

  [[nodiscard]] constexpr Tensor with_stride_alignment_bytes(Size n) const noexcept {
    return detail::with(*this, &Tensor::stride_alignment_bytes, n);
  }

  [[nodiscard]] constexpr Tensor with_allocated_bytes(Size n) const noexcept {
    return detail::with(*this, &Tensor::allocated_bytes, n);
  }

  [[nodiscard]] constexpr Tensor with_access(Access use) const noexcept {
    return detail::with(*this, &Tensor::access, use);
  }
  ///@}

  /// Gives a copy with `has_padding` cleared.
  [[nodiscard]] constexpr Tensor without_padding() const noexcept {
    return detail::with(*this, &Tensor::has_padding, false);
  }

  /// Gives a copy with `rows_per_segment` set.
  [[nodiscard]] constexpr Tensor in_segments(OptionalSize rows) const noexcept {
    return detail::with(*this, &Tensor::rows_per_segment, rows);
  }

  /// Gives a copy with `is_workspace` set.
  [[nodiscard]] constexpr Tensor in_workspace() const noexcept {
    return detail::with(*this, &Tensor::is_workspace, true);
  }
};

/// Describes a contiguous tensor that the kernel only reads. `walks` says for each dimension which
/// axis of the work indexes it.
///
///     reads("x", ElementType::fp16, {rows, hidden}, {along_x, whole})
[[nodiscard]] constexpr Tensor reads(const char* name, ElementType type, const Shape& shape,
                                     const List<Along>& walks = {}) noexcept {
  return {name, Access::read, type, shape, walks};
}

/// Like `reads`, for a tensor that the kernel only writes.
[[nodiscard]] constexpr Tensor writes(const char* name, ElementType type, const Shape& shape,
                                      const List<Along>& walks = {}) noexcept {
  return {name, Access::write, type, shape, walks};
}

/// Like `reads`, for a tensor that the kernel both reads and writes.
[[nodiscard]] constexpr Tensor updates(const char* name, ElementType type, const Shape& shape,
                                       const List<Along>& walks = {}) noexcept {
  return {name, Access::update, type, shape, walks};
}

DISPATCHPLAN_END_NAMESPACE
