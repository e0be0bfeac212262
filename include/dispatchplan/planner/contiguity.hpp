// Keeps the pieces of a contiguous tensor contiguous.
//
// A kernel that computes y[row * columns + column] uses one number as its bound and as its stride.
// If the columns are cut, that is right only for a piece of a single row. So unless a kernel says
// `takes_strides`, an axis is cut only if a piece has one entry in each dimension outside the one
// that the axis walks.
#pragma once

#include "job.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Whether a kernel may derive an `outer` stride from the dimension `inner`, as that dimension's
/// `stride` times its length, with or without the padding that the kernel touches.
constexpr bool may_derive(const Tensor& tensor, uint32_t inner, Size stride, Size outer) noexcept {
  const Size length = tensor.shape[inner];
  return length * stride == outer ||
         round_up(length, touched_tile(tensor, inner)) * stride == outer;
}

/// Calls `visit(inner, outer)` with the walks of each pair of a tensor's dimensions in which a
/// kernel may derive the outer stride. If every piece touches several entries of the outer
/// dimension, since the kernel has no mask there, that dimension counts as `whole`.
template <class Visit>
constexpr void for_each_nesting(const Tensor& tensor, const Dims& work,
                                const Visit& visit) noexcept {
  if (tensor.is_workspace || bytes_of_box(tensor, work) == 0) return;
  const Dims strides = strides_of(tensor, work);
  for (uint32_t inner = 0; inner < tensor.walks.size(); ++inner) {
    const bool can_be_cut =
        !tensor.walks[inner].is_whole() && tensor.shape[inner] != 1 && strides[inner] != 0;
    for (uint32_t outer = 0; can_be_cut && outer < strides.size(); ++outer) {
      const bool is_derived = uses_stride(tensor, outer) && !has_bit(tensor.passed_strides, outer);
      if (is_derived && may_derive(tensor, inner, strides[inner], strides[outer]))
        visit(tensor.walks[inner], touched_tile(tensor, outer) == 1 ? tensor.walks[outer] : whole);
    }
  }
}

/// Visits each pair of dimensions, in all of a kernel's tensors, whose outer stride the kernel may
/// derive from the inner length. A kernel that describes no tensor, and takes no base, is assumed
/// to have a tensor in the shape of its grid.
template <class Visit>
constexpr void for_each_nesting(const Job& job, const PlacedKernel& placed,
                                const Visit& visit) noexcept {
  const Dims& work = job.work.shape;
  for (const Tensor& tensor : job.tensors_of(placed)) {
    for_each_nesting(tensor, work, visit);
  }
  if (placed.tensors.count != 0 || placed.kernel.takes_base) return;
  for (uint32_t inner = 0; inner < placed.axes.size(); ++inner) {
    for (uint32_t outer = inner; outer < placed.axes.size(); ++outer) {
      const Along& around = placed.axes[outer];
      const bool in_tiles = placed.kernel.unmasked && cluster_items(placed, outer) != around.items;
      if (placed.grid_axis(inner) < placed.grid_axis(outer) &&
          (in_tiles || entries(around, work) > 1))
        visit(placed.axes[inner], in_tiles ? whole : around);
    }
  }
}

/// Visits each pair of dimensions with a derived stride, in all kernels that have work and do not
/// say `takes_strides`.
template <class Visit>
constexpr void for_each_nesting(const Job& job, const Visit& visit) noexcept {
  for (const PlacedKernel& placed : job.kernels) {
    const bool takes_strides = placed.kernel.takes_strides || job.supposed.takes_strides;
    if (!takes_strides && has_work(placed, job.work.shape)) for_each_nesting(job, placed, visit);
  }
}

/// Whether a piece of the shape `box` is contiguous in every tensor whose kernel takes no strides.
constexpr bool is_contiguous(const Job& job, const Dims& box) noexcept {
  bool is_strided = false;
  for_each_nesting(job, [&](const Along& inner, const Along& outer) {
    const bool is_cut = entries(inner, box) != entries(inner, job.work.shape);
    is_strided = is_strided || (is_cut && (outer.is_whole() || entries(outer, box) > 1));
  });
  return !is_strided;
}

/// A set of the axes of the work, with one bit for each.
using AxisSet = uint32_t;

/// For each axis of the work, the outer axes on which a piece must have a single entry if that axis
/// is cut, so that the piece stays contiguous.
struct OuterAxes {
  /// Marks an axis that is never cut. Either a dimension outside it is `whole`, or it lies inside
  /// another axis in one tensor and outside that axis in another, as in a transpose.
  static constexpr AxisSet never = AxisSet{1} << max_rank;
  AxisSet of[max_rank] = {};
};

constexpr OuterAxes outer_axes(const Job& job) noexcept {
  OuterAxes outer;
  for_each_nesting(job, [&](const Along& inner, const Along& around) {
    outer.of[inner.axis] |= around.is_whole() ? OuterAxes::never : AxisSet{1} << around.axis;
  });
  // Bringing an outer axis down to one entry cuts it too, so its own outer axes are added.
  const uint32_t rank = job.work.shape.size();
  for (uint32_t via = 0; via < rank; ++via) {
    if (has_bit(outer.of[via], via)) outer.of[via] |= OuterAxes::never;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      if (has_bit(outer.of[axis], via)) outer.of[axis] |= outer.of[via];
    }
  }
  return outer;
}

/// The axes that may be cut to any length while a piece has one entry on each axis of `single`. The
/// result is empty if a smaller `single` would free the same axes, so no cut is tried twice.
constexpr AxisSet free_axes(const OuterAxes& outer, uint32_t rank, AxisSet single) noexcept {
  AxisSet free = 0;
  AxisSet needed = 0;
  for (uint32_t axis = 0; axis < rank; ++axis) {
    if (has_bit(single, axis) || (outer.of[axis] & ~single) != 0) continue;
    free |= AxisSet{1} << axis;
    needed |= outer.of[axis];
  }
  return needed == single ? free : 0;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
