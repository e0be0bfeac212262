// What must hold of each piece of a valid job. `try_box` applies these guards to one shape of a
// piece.
#pragma once

#include "job.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Checks that a kernel can compute the offset of element `last` of a tensor, plus a binding's
/// remainder. If the tensor `is_counted`, the number of offsets, which is one more, must fit too.
constexpr void check_last_offset(Checks& checks, const Policy& policy, OffsetLimit limit,
                                 uint64_t bits, Size last, Size remainder_bytes = 0,
                                 bool is_counted = true) noexcept {
  const char* help = "the kernel's offsets would wrap; use a wider index type, or allow pieces";
  const bool in_bytes = counts_bytes(limit);
  const uint64_t most = max_offset(limit, policy.offset_width());
  const uint64_t offset = checks.at_most(
      ErrorCode::index_limit, in_bytes ? "last byte offset" : "last offset",
      in_bytes ? last_byte(last, bits) + remainder_bytes
               : last + (remainder_bytes == 0 ? 0 : ceil_div(remainder_bytes * 8, bits)),
      most, help);
  if (is_counted)
    checks.at_most(ErrorCode::index_limit, "number of offsets", offset + 1, most, help);
}

/// Checks the offsets and the binding of a tensor for one piece, whose binding may have a remainder
/// of up to `remainder_bytes`.
constexpr void check_reach(Checks& checks, const Job& job, const Tensor& tensor, const Reach& reach,
                           Size remainder_bytes) noexcept {
  check_last_offset(checks, job.policy, tensor.limit, element_bits(tensor), reach.last_offset,
                    remainder_bytes, tensor.is_counted);
  checks.at_most(ErrorCode::index_limit, "end of a loop over one dimension", reach.counter,
                 max_offset(tensor.limit, job.policy.offset_width()),
                 "the loop's counter would wrap; use a wider index type");
  checks.size("end in bytes", reach.bytes + tensor.offset_bytes);
  checks.at_most(Exceeded::buffer_size, "size in bytes", reach.bytes + remainder_bytes,
                 job.rules.max_bytes,
                 "that is too much for one binding; allow pieces, or use the live device's limits");
}

/// Every piece starts on dimension i of a tensor at a multiple of this many entries, given that
/// cuts lie at multiples of `granule` entries. This is 0 if every piece starts at entry 0.
constexpr uint64_t start_multiple(const Tensor& tensor, uint32_t i, const Pieces& pieces,
                                  uint64_t granule) noexcept {
  const Along& along = walk_of(tensor, i);
  if (along.is_whole()) return 0;
  const uint64_t cuts = pieces.box[along.axis] == pieces.longest(along.axis) ? 0 : granule;
  // A new segment also starts a piece, but at entry 0 of a tensor that is itself in segments.
  if (along.axis != pieces.segment_axis || (i == 0 && has_segments(tensor))) return cuts;
  return gcd(cuts, pieces.segment_items / along.items.unchecked());
}

/// A bound on the remainder, in bytes, of a tensor's binding in any of the `pieces`, which start at
/// multiples of `granules`. It is the smaller of two bounds.
///
/// Take fp32 rows of 20 elements, each a piece, on a device that binds at 256 bytes. That is a
/// `period` of 64 elements, so the remainders are 0, 20, 40, 60, 16, 36 and so on. All are
/// multiples of the `spacing` gcd(20, 64) = 4, so none is above 64 - 4 elements. Each cut also adds
/// at most 20, so with three rows none is above 40.
constexpr Size max_remainder(const BindingRules& rules, const Tensor& tensor, const Pieces& pieces,
                             const Dims& granules) noexcept {
  if (rules.alignment_bytes == 1 || tensor.is_workspace) return 0;
  const uint64_t bits = element_bits(tensor);
  const Size own_bytes = rules.remainder(tensor.offset_bytes.unchecked(), element_bytes(tensor));
  const Size period = rules.aligned_rows(bits);
  Size spacing = period;  // Any remainder is the tensor's own plus a multiple of so many elements.
  Size added = 0;         // All cuts together add at most so many elements to the tensor's own.
  for_each_dimension(tensor, granules, [&](uint32_t i, const Along&, Size granule, Size stride) {
    const uint64_t apart = start_multiple(tensor, i, pieces, granule.unchecked());
    if (apart == 0 || stride == 0) return;
    // The period is a power of two, so only the lowest bit of a distance counts for the gcd.
    const Size lowest = Size{lowest_bit(apart)} * lowest_bit(stride.unchecked());
    if (less(lowest, spacing)) spacing = lowest;
    added = added + last_of(tensor.shape[i]) / apart * (stride * apart % period);
  });
  if (spacing == period) return own_bytes;
  const Size by_spacing = bytes_of(period - spacing + own_bytes * 8 / bits % spacing, bits);
  const Size by_cuts = own_bytes + bytes_of(added, bits);
  return less(by_cuts, by_spacing) ? by_cuts : by_spacing;
}

/// Guards the tensors of kernel k, and the axes that its grid counts in tiles, for one piece.
constexpr void check_tensors(Checks& checks, const Job& job, uint32_t k, const Pieces& pieces,
                             const Dims& granules) noexcept {
  const PlacedKernel& placed = job.kernels[k];
  const Dims padded = padded_box(placed, pieces.box);
  const uint64_t threads = volume(job.checked[k].launch.group_size).unchecked();
  const uint32_t first = placed.tensors.first;
  for (uint32_t t = first; checks.ok() && t < first + placed.tensors.count; ++t) {
    of_tensor(checks, job, t, [&](const Tensor& tensor) {
      const Reach reach = reach_of(tensor, pieces.box, padded, threads);
      if (reach.bytes == 0) return;
      check_reach(checks, job, tensor, reach, max_remainder(job.rules, tensor, pieces, granules));
    });
  }
  for (const Along& along : placed.axes) {
    if (along.items == 1) continue;
    checks.at_most(ErrorCode::index_limit, "padded extent",
                   round_up(pieces.box[along.axis], along.items),
                   index_max(job.policy.index_width()), index_help, tensor_axis(along.axis));
  }
}

/// Guards the grid of kernel k for a piece of the shape `box`, and gives the piece's launch.
constexpr Launch check_grid(Checks& checks, const Job& job, uint32_t k, const Dims& box) noexcept {
  const PlacedKernel& placed = job.kernels[k];
  const GridRules rules = grid_rules(job.policy);
  const Xyz<uint64_t> extent = check_extent(checks, grid_extent(placed, box));
  Launch launch = job.checked[k].launch;
  if (!checks.ok()) return launch;
  rules.fit(checks, launch, extent, job.checked[k].resident_groups);
  check_budgets(checks, placed.kernel, job.checked[k], launch.tiles,
                convert<uint64_t>(launch.groups));
  if (placed.tensors.count == 0) {
    const Sizes all = grid_extent(placed, job.work.shape);
    rules.check_dense_offsets(
        checks, launch,
        {smaller(all.x.unchecked(), size_max), smaller(all.y.unchecked(), size_max), 1});
  }
  return launch;
}

/// Gives each workspace tensor a region for a piece of the shape `box`, and returns the bytes to
/// allocate. Tensors of one name share a region. Unless `starts` is null, it receives each tensor's
/// byte offset. A region starts where it can be bound, and on 16 bytes at least, which suits the
/// widest vector loads.
constexpr Size lay_out_workspace(const Job& job, const Dims& box, uint64_t* starts) noexcept {
  uint64_t alignment = 0;
  for (const PlacedKernel& placed : job.kernels) {
    for (const Tensor& tensor : job.tensors_of(placed)) {
      if (tensor.is_workspace)
        alignment = larger(alignment, stride_alignment(placed.kernel, tensor));
    }
  }
  if (alignment == 0) return 0;
  alignment = larger(larger(alignment, job.rules.alignment_bytes), uint64_t{16});
  Size end = job.workspace_offset;
  for (uint32_t t = 0; t < job.tensors.count; ++t) {
    if (!job.tensors[t].is_workspace) continue;
    const uint32_t first = job.first_mention(t);
    const Size start = round_up(end, alignment);
    if (starts != nullptr) starts[t] = first == t ? start.unchecked() : starts[first];
    if (first == t) end = start + bytes_of_box(job.tensors[t], box);
  }
  return job.rules.allocated(end);
}

constexpr void check_workspace(Checks& checks, const Job& job, const Dims& box) noexcept {
  const uint64_t bytes = checks.at_most(
      Exceeded::buffer_size, "workspace bytes", lay_out_workspace(job, box, nullptr),
      job.policy.limits().max_buffer_bytes, "that is too much for one buffer; allow pieces");
  checks.at_most(ErrorCode::too_large, "workspace bytes", bytes, job.workspace_cap.unchecked(),
                 "raise max_workspace_bytes, or allow pieces");
}

/// The first guard that fails if the work is cut into pieces of the shape `box`, with every piece
/// starting at a multiple of `granules`. The code is `ok` if all pass.
constexpr Error try_box(const Job& job, const Dims& box, const Dims& granules) noexcept {
  Checks checks;
  const Pieces pieces = job.work.with_box(box);
  for (uint32_t k = 0; checks.ok() && k < job.kernels.count; ++k) {
    if (!has_work(job.kernels[k], box)) continue;
    of_kernel(checks, job, k, [&] {
      check_tensors(checks, job, k, pieces, granules);
      check_grid(checks, job, k, box);
    });
  }
  if (checks.ok()) check_workspace(checks, job, box);
  return checks.error();
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
