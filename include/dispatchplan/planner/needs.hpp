// What the kernels of a well-formed problem need of its tensors and its work, however it is cut.
#pragma once

#include "job.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Checks a valid tensor against the alignment that a kernel's copies need.
constexpr void check_stride_alignment(Checks& checks, const PlacedKernel& placed,
                                      const Tensor& tensor, const Dims& strides) noexcept {
  const uint64_t alignment = stride_alignment(placed.kernel, tensor);
  const uint64_t bits = element_bits(tensor);
  const char* help = "the kernel's copies need that alignment; pad the rows, or use another kernel";
  checks.multiple("offset in bytes", tensor.offset_bytes, alignment, help);
  const auto aligned = [&](const char* quantity, Size elements, uint32_t i) {
    checks.multiple("4-bit elements in a stride or tile", elements, bits < 8 ? 2 : 1, help,
                    tensor_axis(i));
    checks.multiple(quantity, bytes_of(elements, bits), alignment, help, tensor_axis(i));
  };
  for (uint32_t i = 0; i < strides.size(); ++i) {
    const bool is_used = uses_stride(tensor, i);
    if (is_used && strides[i] != 1) aligned("stride in bytes", strides[i], i);
    for (uint32_t j = 0; is_used && strides[i] == 1 && j < placed.axes.size(); ++j) {
      if (placed.axes[j].axis != walk_of(tensor, i).axis) continue;
      const Size tile = placed.axes[j].items * placed.kernel.tile[placed.grid_axis(j)];
      aligned("bytes in a row of a tile", ceil_div(tile, tensor.walks[i].items), i);
    }
  }
}

/// Checks that a valid tensor starts where it can be bound, and is aligned as its kernel needs.
constexpr void check_alignment(Checks& checks, const BindingRules& rules,
                               const PlacedKernel& placed, const Tensor& tensor,
                               const Dims& work) noexcept {
  if (stride_alignment(placed.kernel, tensor) > 1 && bytes_of_box(tensor, work) != 0) {
    check_stride_alignment(checks, placed, tensor, strides_of(tensor, work));
  }
  const uint64_t offset = tensor.offset_bytes.unchecked();
  if (offset == 0) return;
  if (!tensor.block_bytes.given()) {
    checks.multiple("offset in bytes", offset, element_bytes(tensor),
                    "an element must be aligned to its own size");
  }
  rules.check_remainder(checks, offset, element_bytes(tensor));
  if (!placed.kernel.adds_remainders && !tensor.adds_remainder) {
    checks.multiple("offset in bytes", offset, rules.alignment_bytes,
                    "the device cannot bind there; align the tensor, or set adds_remainders if the "
                    "kernel adds the gap");
  }
}

/// The furthest item at which a tile of `unit` items ends, on `all` items in segments of `each`.
/// Tiles start anew in each segment, so the furthest tile may belong to the last segment but one.
constexpr Size padded_end(uint64_t all, uint64_t each, Size unit) noexcept {
  const uint64_t last_start = previous_multiple(all - 1, each);
  const Size end = round_up(all - last_start, unit) + last_start;
  return last_start == 0 ? end : max_of(end, round_up(each, unit) + (last_start - each));
}

/// Checks that a kernel which adds its base can hold every coordinate of the whole job.
constexpr void check_true_coordinates(Checks& checks, const Job& job,
                                      const PlacedKernel& placed) noexcept {
  const char* help = "pass the base in a wider type, or let the host move the pointers";
  const uint64_t max_index = index_max(job.policy.index_width());
  Sizes ends = grid_extent(placed, job.work.shape);
  for (int on = 0; on < 3; ++on) {
    ends[on] = round_up(ends[on], placed.kernel.tile[on] * placed.kernel.cluster[on]);
  }
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    const Along& along = placed.axes[i];
    const int on = placed.grid_axis(i);
    if (along.axis != job.work.segment_axis || placed.axis_counts[on] > 1) continue;
    ends[on] = padded_end(entries(along, job.work.shape), entries(along, job.work.box),
                          placed.kernel.tile[on] * placed.kernel.cluster[on]);
  }
  Size items = 1;
  for (int on = 0; on < 3; ++on) {
    items = items * checks.at_most(ErrorCode::index_limit, "base plus padded extent", ends[on],
                                   max_index, help, grid_axis(on));
  }
  for (const Along& along : placed.axes) {
    checks.at_most(ErrorCode::index_limit, "base plus padded extent",
                   round_up(job.work.shape[along.axis], along.items), max_index, help,
                   tensor_axis(along.axis));
  }
  if (placed.tensors.count == 0 && job.policy.offset_width() != IndexWidth::i64) {
    checks.at_most(ErrorCode::index_limit, "padded items in all", items, max_index,
                   "the kernel adds its base, so a cut does not help; use a wider index type, or "
                   "say with_wide_offsets() if the kernel computes its offsets in 64 bits");
  }
}

/// Checks that a kernel without a bounds guard has no tail in its loops over a tensor, as over K.
constexpr void check_whole_loops(Checks& checks, const Tensor& tensor) noexcept {
  for (uint32_t i = 0; i < tensor.walks.size(); ++i) {
    const Size tile = tensor.walks[i].pads_to_tile ? tensor.walks[i].pad : 1;
    checks.multiple("shape", tensor.shape[i], tile.unchecked(), whole_tiles_help, tensor_axis(i));
  }
}

/// Checks what a kernel needs of the whole job, which is not empty.
constexpr void check_work(Checks& checks, const Job& job, const PlacedKernel& placed) noexcept {
  const Dims& work = job.work.shape;
  check_bindings(checks, job.policy.limits(), placed.tensors.count);
  if (placed.kernel.takes_base) check_true_coordinates(checks, job, placed);
  if (!placed.kernel.whole_tiles) return;
  check_whole_tiles(checks, job.policy, placed.kernel, grid_extent(placed, work));
  for (const Along& along : placed.axes) {
    checks.multiple("extent", work[along.axis], along.items.unchecked(), whole_tiles_help,
                    tensor_axis(along.axis));
  }
  for (uint32_t t = placed.tensors.first; t < placed.tensors.first + placed.tensors.count; ++t) {
    of_tensor(checks, job, t, [&](const Tensor& tensor) { check_whole_loops(checks, tensor); });
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
