// Where a job may be cut. Each axis of the work has a granule, and every piece starts at a multiple
// of it. An axis whose granule is `size_max` is never cut.
#pragma once

#include "reach.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// The ways to cut a job, which differ in the remainders that their bindings may have.
enum class Cutting : uint8_t {
  /// Every piece of a tensor has the remainder that the tensor's start has, which is usually none.
  aligned,
  tight,  ///< For kernels that add remainders, a piece may start on any byte.
  /// Pieces leave room for any remainder, and take even granules if a tensor has 4 bits.
  /// Version 1.0 cut its operators so, and their plans must not change.
  roomy,
  /// The cuts between stored segments, which are given. Tiles start anew in each segment, so these
  /// cuts may lie inside a tile of a kernel that has a bounds guard.
  stored,
};

/// Makes a granule a multiple of `unit` too.
constexpr void widen(uint64_t& granule, Size unit) noexcept {
  if (unit != 1)
    granule = smaller((unit.ok() ? common_multiple(granule, unit) : unit).value(), size_max);
}

/// Widens the granules to whole tiles and clusters of a kernel, and to the cuts that it allows.
constexpr void widen_for_kernel(Dims& granules, const PlacedKernel& placed,
                                Cutting cutting) noexcept {
  const Kernel& kernel = placed.kernel;
  bool may_cut[max_rank] = {};
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    const int on = placed.grid_axis(i);
    const bool is_shared = placed.axis_counts[on] > 1;
    // A piece of axes that share a grid axis has no base, and could end inside a tile.
    const bool may_leave_tail = is_shared && kernel.tile[on] * kernel.cluster[on] != 1;
    const uint32_t axis = placed.axes[i].axis;
    may_cut[axis] = !kernel.all_resident && (static_cast<int>(kernel.split_axes) >> on & 1) != 0 &&
                    !(kernel.whole_tiles && may_leave_tail) && !(kernel.takes_base && is_shared);
    widen(granules[axis], placed.axes[i].items);
    if (cutting == Cutting::stored && !kernel.whole_tiles && kernel.split_multiple[on] == 1)
      continue;
    widen(granules[axis], cluster_items(placed, i));
    widen(granules[axis],
          placed.axes[i].items * (is_shared ? 1 : kernel.tile[on]) * kernel.split_multiple[on]);
  }
  for (uint32_t axis = 0; axis < granules.size(); ++axis) {
    if (!may_cut[axis]) granules[axis] = size_max;
  }
}

/// The elements of a tensor after which a piece may start: a power of two. Every piece of a
/// workspace tensor starts at its region, but the length of its rows becomes a stride.
constexpr Size piece_period(BindingRules rules, const Kernel& kernel, const Tensor& tensor,
                            Cutting cutting) noexcept {
  if (cutting == Cutting::stored && tensor.rows_per_segment.given()) return 1;
  if (tensor.is_workspace || (cutting != Cutting::aligned && kernel.adds_remainders)) {
    rules.alignment_bytes = 1;
  }
  rules.alignment_bytes = larger(rules.alignment_bytes, stride_alignment(kernel, tensor));
  // Roomy granules are doubled afterwards, which starts 4-bit tensors on a byte.
  if ((tensor.is_workspace || cutting == Cutting::roomy) && rules.alignment_bytes == 1) return 1;
  return rules.aligned_rows(element_bits(tensor));
}

/// Widens the granules to whole entries of a tensor, and so that all its pieces lie a multiple of
/// `period` elements apart. The period is a power of two.
constexpr void widen_for_tensor(Dims& granules, const Tensor& tensor, const Dims& strides,
                                Size period) noexcept {
  for (uint32_t i = 0; i < tensor.walks.size(); ++i) {
    const Along& along = tensor.walks[i];
    if (along.is_whole()) continue;
    const bool moves = tensor.is_workspace ? strides[i] == 1 : strides[i] != 0;
    // The stride of an empty tensor may have overflowed, and is then a multiple of any period.
    const bool is_off = moves && lowest_bit(strides[i]) < period.value();
    widen(granules[along.axis], along.items * (is_off ? period / lowest_bit(strides[i]) : 1));
  }
}

/// Whether the pieces of an axis use different parts of a tensor.
constexpr bool is_walked_by(const Tensor& tensor, uint32_t axis) noexcept {
  for (uint32_t i = 0; i < tensor.walks.size(); ++i) {
    const bool moves = tensor.strides.size() == 0 || tensor.strides[i] != 0;
    if (tensor.walks[i].axis == axis && moves) return true;
  }
  return false;
}

/// Whether two pieces can write the same place of a tensor.
constexpr bool pieces_collide(const Tensor& tensor, const Pieces& pieces) noexcept {
  for (uint32_t axis = 0; tensor.access != Access::read && axis < pieces.box.size(); ++axis) {
    const bool is_cut = pieces.box[axis] != pieces.shape[axis];
    if (is_cut && (tensor.is_workspace || !is_walked_by(tensor, axis))) return true;
  }
  return false;
}

/// Keeps whole each axis along which two kernels that pass a tensor on do not walk it alike. A
/// piece runs all its kernels before the next one starts, so it must find all that it reads within
/// itself. All mentions of a workspace tensor share one region, so they must be cut alike too.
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

/// The largest remainder that a binding of a tensor can have, when the work is cut into `pieces`
/// that start at multiples of `granules`.
constexpr Size max_remainder(const BindingRules& rules, const Tensor& tensor, const Pieces& pieces,
                             const Dims& granules) noexcept {
  if (rules.alignment_bytes == 1) return 0;
  const uint64_t bits = element_bits(tensor);
  const Size own = rules.remainder(tensor.offset_bytes.value(), element_bytes(tensor));
  const Size period = rules.aligned_rows(bits);
  // In elements, every remainder is the tensor's own plus a multiple of this.
  Size spacing = period;
  const bool is_in_segments = tensor.rows_per_segment.given();
  const auto visit = [&](uint32_t, const Along& along, Size granule, Size stride) {
    if (along.is_whole() || stride == 0) return;
    const uint32_t axis = along.axis;
    if (pieces.box[axis] == (is_in_segments ? pieces.longest(axis) : pieces.shape[axis])) return;
    uint64_t starts = granule.value();
    if (axis == pieces.segment_axis && !is_in_segments)
      starts |= pieces.segment_items / along.items.value();
    const Size step = Size{lowest_bit(starts)} * lowest_bit(stride.value());
    if (step < spacing) spacing = step;
  };
  for_each_dimension(tensor, granules, visit);
  if (spacing == period) return own;
  return bytes_of(period - spacing + own * 8 / bits % spacing, bits);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
