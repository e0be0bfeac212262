// Where one piece of a planned problem lies: in each tensor, and on the grid of each kernel.
#pragma once

#include "reach.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The stored segment of a tensor in which a piece lies.
constexpr uint64_t segment_of(const Tensor& tensor, const Piece& piece) noexcept {
  if (!has_segments(tensor)) return 0;
  return entries(tensor.walks[0], piece.first) / tensor.rows_per_segment.value_or(1).unchecked();
}

/// The offset in elements at which a piece starts in a tensor, or in the tensor's stored segment.
constexpr uint64_t offset_of(const Tensor& tensor, const Piece& piece) noexcept {
  if (tensor.is_workspace) return 0;
  Size offset = 0;
  const auto add = [&](uint32_t i, const Along& along, Size first, Size stride) {
    if (i == 0 && has_segments(tensor)) first = first % tensor.rows_per_segment.value_or(1);
    if (!along.is_whole() && first != 0) offset = offset + first * stride;
  };
  for_each_dimension(tensor, piece.first, add);
  // Only the offset into an empty tensor can overflow.
  return offset.ok() ? offset.unchecked() : 0;
}

/// The binding of a tensor for the `bytes` that start `offset_elements` into it. The tensor itself
/// starts at `offset_bytes`.
constexpr Binding binding_of(const Tensor& tensor, uint64_t offset_bytes, uint64_t offset_elements,
                             Size bytes, const BindingRules& rules) noexcept {
  if (bytes == 0) return {};
  const uint64_t start = offset_bytes + bytes_of(offset_elements, element_bits(tensor)).unchecked();
  const Size remainder = tensor.is_workspace ? 0 : rules.remainder(start, element_bytes(tensor));
  return rules.bind(start, bytes.unchecked(), remainder.unchecked());
}

/// The launch of a kernel for one piece, from its launch for a piece of full size.
constexpr Launch launch_of(const PlacedKernel& placed, Launch launch, const Piece& piece) noexcept {
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    const int on = placed.grid_axis(i);
    if (placed.axis_counts[on] == 1) launch.base[on] = entries(placed.axes[i], piece.first);
  }
  return shortened(launch, values(grid_extent(placed, piece.shape)));
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
