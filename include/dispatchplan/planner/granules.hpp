// Where a job may be cut. Each axis of the work has a granule, and every piece starts at a multiple
// of it. An axis whose granule is `size_max` is never cut.
#pragma once

#include "contiguity.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The choices that decide where a job may be cut.
struct Cutting {
  /// Whether a piece may start on any element, in the tensors of kernels that add remainders.
  /// Otherwise each piece has the remainder of its tensor's start, which is usually none.
  bool has_remainders = false;
  /// The axes that are cut down to one entry, even inside the tile of a kernel with a bounds guard.
  AxisSet single = 0;
  /// Whether these are the cuts between stored segments. Tiles start anew in each segment, so these
  /// cuts too may lie inside a tile.
  bool is_between_segments = false;
};

/// Makes a `granule`, at whose multiples an axis may be cut, a multiple of `unit` too.
constexpr void widen(uint64_t& granule, Size unit) noexcept {
  if (unit != 1)
    granule = smaller((unit.ok() ? common_multiple(granule, unit) : unit).unchecked(), size_max);
}

/// Whether a kernel lets `placed.axes[i]` be cut at all.
constexpr bool allows_cut(const Job& job, const PlacedKernel& placed, uint32_t i) noexcept {
  const Kernel& kernel = placed.kernel;
  const int on = placed.grid_axis(i);
  if (kernel.all_resident || !has_axis(kernel.split_axes, on)) return false;
  // Where axes share a grid axis, one base cannot locate a piece, and a piece can end inside a
  // tile.
  const bool is_shared = placed.axis_counts[on] > 1;
  if (is_shared && job.takes_base(placed)) return false;
  if (is_shared && is_unguarded(kernel) && kernel.tile[on] * kernel.cluster[on] != 1) return false;
  // Without a base, only the ranges of its tensors tell a kernel which piece it computes.
  return job.takes_base(placed) || placed.tensors.count == 0 ||
         job.walks_a_tensor(placed, placed.axes[i].axis);
}

/// Restricts the `granules`, at whose multiples each axis may be cut, to whole tiles and clusters
/// of a kernel, and to the cuts that the kernel allows.
constexpr void widen_for_kernel(Dims& granules, const Job& job, const PlacedKernel& placed,
                                const Cutting& cutting) noexcept {
  const Kernel& kernel = placed.kernel;
  bool may_cut[max_rank] = {};
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    const int on = placed.grid_axis(i);
    const Along& along = placed.axes[i];
    may_cut[along.axis] = allows_cut(job, placed, i);
    widen(granules[along.axis], along.items);
    // A kernel that takes a base may rely on the base being whole tiles, except between segments.
    const bool is_finer =
        has_bit(cutting.single, along.axis) || (job.tiled != nullptr && job.tiled != &placed);
    const bool cuts_tiles = cutting.is_between_segments || (is_finer && !job.takes_base(placed));
    if (cuts_tiles && !is_unguarded(kernel) && kernel.split_multiple[on] == 1) continue;
    const Size tile = placed.axis_counts[on] > 1 ? 1 : kernel.tile[on];
    widen(granules[along.axis], cluster_items(placed, i));
    widen(granules[along.axis], along.items * tile * kernel.split_multiple[on]);
  }
  for (uint32_t axis = 0; axis < granules.size(); ++axis) {
    if (!may_cut[axis]) granules[axis] = size_max;
  }
}

/// Pieces of a tensor must start a multiple of this many elements apart, which is a power of two.
/// All pieces of a workspace tensor start at one place, so for such a tensor the number aligns the
/// length of a row.
constexpr Size piece_period(const Job& job, const Kernel& kernel, const Tensor& tensor,
                            const Cutting& cutting) noexcept {
  BindingRules rules = job.rules;
  if (tensor.is_workspace || (cutting.has_remainders && job.adds_remainder(kernel, tensor))) {
    rules.alignment_bytes = 1;
  }
  rules.alignment_bytes = larger(rules.alignment_bytes, stride_alignment(kernel, tensor));
  if (tensor.is_workspace && rules.alignment_bytes == 1) return 1;
  return rules.aligned_rows(element_bits(tensor));
}

/// Restricts the `granules`, at whose multiples each axis may be cut, so that the pieces of a
/// tensor hold whole entries and lie a multiple of its `piece_period` apart.
constexpr void widen_for_tensor(Dims& granules, const Job& job, const Kernel& kernel,
                                const Tensor& tensor, const Cutting& cutting) noexcept {
  const bool is_empty = bytes_of_box(tensor, job.work.shape) == 0;
  const Size period = is_empty ? 1 : piece_period(job, kernel, tensor, cutting);
  const Dims strides = strides_of(tensor, job.work.shape);
  for (uint32_t i = 0; i < tensor.walks.size(); ++i) {
    const Along& along = tensor.walks[i];
    if (along.is_whole()) continue;
    // Each segment is a buffer of its own, so a cut between two does not move the first dimension.
    const bool starts_anew = cutting.is_between_segments && i == 0 && has_segments(tensor);
    const bool moves = tensor.is_workspace ? strides[i] == 1 : strides[i] != 0 && !starts_anew;
    const bool is_off = moves && lowest_bit(strides[i]) < period.unchecked();
    widen(granules[along.axis], along.items * (is_off ? period / lowest_bit(strides[i]) : 1));
    if (tensor.is_unmasked) widen(granules[along.axis], along.items * along.pad);
  }
}

/// Keeps whole each axis that walks a shared tensor differently in two kernels, `a` and `b` being
/// their descriptions of it. A piece runs all its kernels before the next one starts, so the same
/// piece must write what it reads. A workspace tensor has one region, so it must be cut alike even
/// where both kernels only read it.
constexpr void widen_for_handover(Dims& granules, const Tensor& a, const Tensor& b,
                                  const Dims& work) noexcept {
  if (a.access == Access::read && b.access == Access::read && !a.is_workspace) return;
  const Dims a_strides = strides_of(a, work);
  const Dims b_strides = strides_of(b, work);
  for (uint32_t axis = 0; axis < granules.size(); ++axis) {
    bool alike = is_walked_by(a, axis) && a.shape.size() == b.shape.size() &&
                 a.offset_bytes == b.offset_bytes && element_bits(a) == element_bits(b);
    for (uint32_t i = 0; i < a.shape.size(); ++i) {
      const Along in_a = walk_of(a, i);
      const Along in_b = walk_of(b, i);
      const bool is_walked = in_a.axis == axis || in_b.axis == axis;
      alike = alike && a.shape[i] == b.shape[i] && a_strides[i] == b_strides[i] &&
              (!is_walked || (in_a.axis == in_b.axis && in_a.items == in_b.items));
    }
    if (!alike) granules[axis] = size_max;
  }
}

/// For each axis of a valid job, the items at whose multiples it may be cut under this `cutting`.
constexpr Dims granules_of(const Job& job, const Cutting& cutting) noexcept {
  Dims granules;
  for (const WorkAxis& axis : job.axes) {
    granules.push_back(axis.cut_multiple.unchecked());
  }
  for (const PlacedKernel& placed : job.kernels) {
    // GCC 7 never ends a constant evaluation in which a loop follows a `continue`.
    const bool runs = has_work(placed, job.work.shape);
    if (runs) widen_for_kernel(granules, job, placed, cutting);
    const uint32_t first = placed.tensors.first;
    for (uint32_t t = first; runs && t < first + placed.tensors.count; ++t) {
      widen_for_tensor(granules, job, placed.kernel, job.tensors[t], cutting);
      for (uint32_t u = 0; u < first; ++u) {
        if (job.same_name(t, u))
          widen_for_handover(granules, job.tensors[u], job.tensors[t], job.work.shape);
      }
    }
  }
  return granules;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
