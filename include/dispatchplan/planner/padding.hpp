// The padding that a kernel touches if it loads and stores whole tiles without a mask.
//
// Before a problem is validated, `include_padding` writes the tiles of such kernels into the walks
// of their tensors. From there on, `for_each_dimension` (reach.hpp) counts that padding as a part
// of the tensor, so every range, guard and workspace includes the padding, and no operator needs to
// handle it.
#pragma once

#include "job.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The walk of a `whole` dimension on which a kernel computes offsets for this many `entries`,
/// which are at least its length. Unlike a tile's padding, the extra entries may lie in the next
/// row.
constexpr Along reaching(Size entries) noexcept {
  Along along = whole.padded_to(max_of(entries, 1));
  along.pads_to_tile = false;
  return along;
}

/// Makes a walk's padding a multiple of `entries` too. Invalid numbers are left for `validate`.
constexpr void pad_further(Along& along, Size entries) noexcept {
  if (along.pad.raw() > 0 && entries.raw() > 0) along.pad = common_multiple(along.pad, entries);
}

/// Pads each dimension of a tensor that a kernel's grid walks to whole tiles and clusters.
constexpr void pad_to_tiles(Tensor& tensor, const PlacedKernel& placed) noexcept {
  for (Along& along : tensor.walks) {
    for (uint32_t i = 0; i < placed.axes.size(); ++i) {
      const Size items = cluster_items(placed, i);
      if (placed.axes[i].axis == along.axis && items.raw() > 0 && along.items.raw() > 0)
        pad_further(along, common_multiple(items, along.items) / along.items);
    }
  }
}

/// Refuses a kernel that would read the rows of a workspace as packed, although another kernel
/// `pads` them. This does not look at sizes, so that a job without a tail finds the fault too.
constexpr void require_strides_for_padding(Checks& checks, bool pads, bool takes_strides) noexcept {
  checks.required("takes_strides", !pads || takes_strides,
                  "an unmasked kernel pads the rows of its partial results to whole tiles; set the "
                  "field once the kernel that reads them takes their strides");
}

/// Gives a workspace tensor the padding that it has in another kernel, where it is `unmasked`. Both
/// kernels must see one layout. Returns whether that can change a stride that the kernel derives.
constexpr bool share_padding(Tensor& tensor, const Tensor& unmasked) noexcept {
  while (tensor.walks.size() < smaller(unmasked.walks.size(), tensor.shape.size())) {
    tensor.walks.push_back(whole);
  }
  bool moves_rows = false;
  bool derives_outer_stride = false;
  for (uint32_t i = 0; i < smaller(tensor.walks.size(), unmasked.walks.size()); ++i) {
    const Size own_pad = tensor.is_unmasked ? tensor.walks[i].pad : 1;
    pad_further(tensor.walks[i], unmasked.walks[i].pad);
    if (derives_outer_stride && less(own_pad, tensor.walks[i].pad)) moves_rows = true;
    if (!has_bit(tensor.passed_strides, i)) derives_outer_stride = true;
  }
  tensor.is_unmasked = true;
  return moves_rows;
}

/// Gives the padding of an `unmasked` workspace tensor to each kernel's tensor of that name.
template <uint32_t Kernels, uint32_t Tensors>
constexpr void share_with_all(Checks& checks, Problem<Kernels, Tensors>& problem,
                              const Tensor& unmasked) noexcept {
  for (const PlacedKernel& placed : problem.kernels()) {
    for (uint32_t t = placed.tensors.first; t < placed.tensors.first + placed.tensors.count; ++t) {
      Tensor& tensor = problem.tensors()[t];
      if (tensor.name == nullptr || !same_text(tensor.name, unmasked.name)) continue;
      const bool moves_rows = share_padding(tensor, unmasked);
      checks.of_entry(
          "tensor", t,
          [&] { require_strides_for_padding(checks, moves_rows, placed.kernel.takes_strides); },
          tensor.name);
    }
  }
}

/// Marks each tensor that is touched without a mask, and writes all its padding into its walks.
template <uint32_t Kernels, uint32_t Tensors>
constexpr void include_padding(Checks& checks, Problem<Kernels, Tensors>& problem) noexcept {
  List<Tensor, Tensors>& tensors = problem.tensors();
  for (const PlacedKernel& placed : problem.kernels()) {
    for (uint32_t t = placed.tensors.first; t < placed.tensors.first + placed.tensors.count; ++t) {
      Tensor& tensor = tensors[t];
      if (placed.kernel.unmasked && tensor.has_padding) tensor.is_unmasked = true;
      if (tensor.is_unmasked) pad_to_tiles(tensor, placed);
    }
  }
  // The first round marks a tensor in the masked kernels too. The second shares their `padded_to`.
  for (int round = 0; round < 2; ++round) {
    for (const Tensor& tensor : tensors) {
      if (tensor.is_unmasked && tensor.is_workspace && tensor.name != nullptr)
        share_with_all(checks, problem, tensor);
    }
  }
}

/// The entries of padding, in each dimension of an unmasked tensor, that must lie on no element. A
/// store would overwrite the element, and a loop such as that over K would add it to its result.
/// Any other padding is loaded and thrown away, so it counts as 0.
constexpr List<Size, max_rank> harmful_padding(const Tensor& tensor, const Dims& work) noexcept {
  List<Size, max_rank> padding;
  for_each_dimension(tensor, work, [&](uint32_t i, const Along& along, Size padded, Size) {
    const bool harms = tensor.access != Access::read || (along.is_whole() && along.pads_to_tile);
    padding.emplace_back();
    padding[i] = harms ? padded - tensor.shape[i] : 0;
  });
  return padding;
}

/// Checks that harmful padding lies on no element. One entry of a dimension spans all the other
/// dimensions whose strides are no greater. If the dimension or that span has harmful padding, the
/// dimension's stride must step over the whole span.
constexpr void check_room_for_padding(Checks& checks, const Tensor& tensor,
                                      const Dims& work) noexcept {
  const Dims strides = strides_of(tensor, work);
  const List<Size, max_rank> padding = harmful_padding(tensor, work);
  for_each_dimension(tensor, work, [&](uint32_t i, const Along&, Size, Size stride) {
    Size span = 1;
    Size span_padding = 0;
    for (uint32_t j = 0; j < strides.size(); ++j) {
      if (j == i || strides[j] > strides[i]) continue;
      span = span + (tensor.shape[j] - 1) * strides[j];
      // In a dimension of length 1, no second entry has elements for the span's padding to lie on.
      if (tensor.shape[i] != 1) span_padding = span_padding + padding[j] * strides[j];
    }
    if (span_padding == 0 && padding[i] == 0) return;
    checks.at_least(ErrorCode::too_small, "stride", stride,
                    checks.size("padded row", span + span_padding),
                    "without a mask, the padding of a tile would lie on other elements; pad the "
                    "strides to whole tiles, or use a kernel with masks",
                    tensor_axis(i));
  });
}

/// Checks that a buffer of `allocated_bytes` holds a range that ends at `end_bytes`.
constexpr void check_allocation(Checks& checks, Size allocated_bytes, Size end_bytes) noexcept {
  checks.at_least(ErrorCode::short_buffer, "allocated bytes", allocated_bytes,
                  checks.size("end in bytes", end_bytes),
                  "the kernel reaches that far, with any padding that it touches; allocate more");
}

/// Checks that the tensors of a kernel that has work have room for all that it touches.
constexpr void check_padding(Checks& checks, const Job& job, const PlacedKernel& placed) noexcept {
  const Kernel& kernel = placed.kernel;
  for (int on = 0; kernel.unmasked && on < 3; ++on) {
    if (placed.axis_counts[on] < 2) continue;
    checks.multiple("extent", grid_extent(placed, job.work.shape)[on],
                    (kernel.tile[on] * kernel.cluster[on]).unchecked(),
                    "the tail of axes that share a grid axis lies in no tensor, so it needs a mask",
                    grid_axis(on));
  }
  for (uint32_t t = placed.tensors.first; t < placed.tensors.first + placed.tensors.count; ++t) {
    if (!job.tensors[t].is_unmasked && !job.tensors[t].allocated_bytes.given()) continue;
    of_tensor(checks, job, t, [&](const Tensor& tensor) {
      checks.supported("allocated_bytes in the workspace", true,
                       !tensor.is_workspace || !tensor.allocated_bytes.given(),
                       "give the problem max_workspace_bytes instead");
      checks.supported("allocated_bytes in segments", true,
                       !has_segments(tensor) || !tensor.allocated_bytes.given(),
                       "each segment has a buffer of its own, which its ranges must fit");
      const Size bytes = bytes_of_box(tensor, has_segments(tensor) ? job.work.box : job.work.shape);
      if (tensor.is_workspace || bytes == 0) return;
      if (tensor.is_unmasked) check_room_for_padding(checks, tensor, job.work.shape);
      check_allocation(checks, tensor.allocated_bytes.value_or(size_max),
                       job.rules.allocated(bytes + tensor.offset_bytes));
    });
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
