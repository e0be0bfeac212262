// What must hold of a problem's description, however its work is cut.
#pragma once

#include "needs.hpp"
#include "padding.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Checks that the policy is usable, and that the problem had room for all that was added to it.
template <uint32_t Kernels, uint32_t Tensors>
constexpr void check_room(Checks& checks, const Policy& policy,
                          const Problem<Kernels, Tensors>& problem) noexcept {
  const char* room_help = "give the problem more room, as in Problem<4, 32>";
  checks.adopt(policy.error());
  checks.at_most(ErrorCode::too_large, "number of axes", problem.axes().given(), max_rank,
                 "merge some axes first");
  checks.positive("number of kernels", problem.kernels().given());
  checks.at_most(ErrorCode::too_large, "number of kernels", problem.kernels().given(), Kernels,
                 room_help);
  checks.at_most(ErrorCode::too_large, "number of tensors", problem.tensors().given(), Tensors,
                 room_help);
  checks.equal("tensors before the first kernel", problem.kernels()[0].tensors.first, 0,
               "add a kernel, and then its tensors");
}

/// Checks that `along` names an axis of the work, and that its numbers are positive.
constexpr void check_along(Checks& checks, const Along& along, const Dims& work) noexcept {
  checks.at_most(ErrorCode::too_large, "axes up to the one named", Size{along.axis} + 1,
                 work.size(),
                 "use a value that this problem's add_axis gave; a grid has no whole axis");
  checks.positive("items per entry", along.items);
}

/// Validates how the axes of the work lie on a kernel's grid, and the number of its tensors.
constexpr void check_placement(Checks& checks, const PlacedKernel& placed,
                               const Dims& work) noexcept {
  checks.at_most(ErrorCode::too_large, "axes on one grid", placed.axes.given(), max_rank,
                 "merge some axes first");
  checks.at_most(ErrorCode::too_large, "tensors of one kernel", placed.tensors.count, max_tensors,
                 "split the kernel, or keep several small tensors in one buffer");
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    check_along(checks, placed.axes[i], work);
    for (uint32_t earlier = 0; earlier < i; ++earlier) {
      checks.supported("an axis that lies on a grid twice", true,
                       placed.axes[earlier].axis != placed.axes[i].axis, "place each axis once");
    }
  }
}

/// Whether an axis of the work is alone on the grid axis of the same number: 0 on x, and so on.
constexpr bool is_own_grid_axis(const PlacedKernel& placed, uint32_t axis) noexcept {
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    const int on = placed.grid_axis(i);
    if (placed.axes[i].axis == axis)
      return static_cast<uint32_t>(on) == axis && placed.axis_counts[on] == 1;
  }
  return false;
}

/// Validates a tensor's description, and that its shape is that of the work which walks it.
constexpr void check_tensor(Checks& checks, const PlacedKernel& placed, const Tensor& tensor,
                            const Dims& work) noexcept {
  checks.supported("a tensor without a name", true, tensor.name != nullptr && *tensor.name != '\0',
                   "give it one");
  checks.known("access", tensor.access, Access::update);
  checks.known("offset limit", tensor.limit, OffsetLimit::i64);
  checks.size("bits of a block",
              Size{checks.positive("block bytes", tensor.block_bytes.value_or(1))} * 8);
  checks.bits("element type", tensor.type);
  checks.power_of_two("stride alignment", tensor.stride_alignment_bytes.value_or(1));
  checks.size("offset in bytes", tensor.offset_bytes);
  checks.size("allocated bytes", tensor.allocated_bytes.value_or(0));
  const uint32_t rank = tensor.shape.size();
  checks.at_most(ErrorCode::too_large, "rank", tensor.shape.given(), max_rank,
                 "merge some axes first");
  const char* each_help = "give one per dimension, or none";
  if (tensor.walks.size() != 0)
    checks.equal("number of walks", tensor.walks.given(), rank, each_help);
  if (tensor.strides.size() != 0)
    checks.equal("number of strides", tensor.strides.given(), rank, each_help);
  for (uint32_t i = 0; checks.ok() && i < rank; ++i) {
    const Along& along = walk_of(tensor, i);
    checks.size("shape", tensor.shape[i], tensor_axis(i));
    if (tensor.strides.size() != 0) checks.size("stride", tensor.strides[i], tensor_axis(i));
    checks.positive("padding", along.pad, tensor_axis(i));
    checks.supported("per on a whole dimension", true, !along.is_whole() || along.items == 1,
                     "only an axis of the work has items to share");
    if (along.is_whole()) continue;
    checks.supported("along_x, along_y or along_z", true,
                     !along.names_grid_axis || is_own_grid_axis(placed, along.axis),
                     "this grid holds other axes; use the values that add_axis gave");
    check_along(checks, along, work);
    if (!checks.ok()) return;
    checks.equal("shape", tensor.shape[i], entries(along, work),
                 "it must equal the extent that walks it, divided by any per; shapes are outermost "
                 "first, and a part of a larger tensor needs strides",
                 tensor_axis(i));
  }
  checks.supported("an offset or strides in the workspace", true,
                   !tensor.is_workspace || (tensor.offset_bytes == 0 && tensor.strides.size() == 0),
                   "the plan lays out the workspace; use the problem's workspace_offset_bytes");
}

/// Validates the stored segments of a valid tensor that has some, and records them in `pieces`.
constexpr void check_segments(Checks& checks, const Tensor& tensor, Pieces& pieces) noexcept {
  const Along& along = walk_of(tensor, 0);
  checks.supported("segments in the workspace, or of a whole first dimension", true,
                   !tensor.is_workspace && !along.is_whole(),
                   "a launch binds one segment, so an axis of the work must walk them");
  // `plan_segments` gives an empty table segments of no rows.
  const Size rows = tensor.rows_per_segment.value_or(0);
  const Size items =
      along.items * (tensor.shape[0] == 0 ? checks.size("rows per segment", rows)
                                          : checks.positive("rows per segment", rows));
  if (!checks.ok() || !has_segments(tensor)) return;
  if (pieces.segment_axis == max_rank) {
    pieces.segment_axis = along.axis;
    pieces.segment_items = items.unchecked();
  }
  const char* help = "all tensors in segments must have the same ones";
  checks.equal("axis of the segments", along.axis, pieces.segment_axis, help);
  checks.equal("items per segment", items, pieces.segment_items, help);
}

/// Checks two tensors that have one name. Each kernel binds a tensor once, and kernels that share a
/// workspace tensor must agree on its size.
constexpr void check_same_name(Checks& checks, const Tensor& earlier, const Tensor& tensor,
                               bool in_one_kernel) noexcept {
  checks.supported("a name that one kernel uses twice", true, !in_one_kernel,
                   "attach the tensor once, with updates() if the kernel reads and writes it");
  checks.equal("rows per segment", tensor.rows_per_segment.value_or(0),
               earlier.rows_per_segment.value_or(0).unchecked(),
               "every kernel must give a tensor the same segments");
  if (!earlier.is_workspace && !tensor.is_workspace) return;
  const char* help = "every kernel must describe a workspace tensor alike";
  checks.equal("is_workspace", tensor.is_workspace ? 1 : 0, earlier.is_workspace ? 1 : 0, help);
  checks.equal("element bits", element_bits(tensor), element_bits(earlier), help);
  checks.equal("rank", tensor.shape.size(), earlier.shape.size(), help);
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    checks.equal("shape", tensor.shape[i], earlier.shape[i].unchecked(), help, tensor_axis(i));
  }
}

/// Validates kernel k and its tensors, and compares each with earlier tensors of the same name.
constexpr void validate_kernel(Checks& checks, Job& job, uint32_t k) noexcept {
  const PlacedKernel& placed = job.kernels[k];
  const uint32_t first = placed.tensors.first;
  check_kernel(checks, job.policy, placed.kernel, job.checked[k]);
  check_placement(checks, placed, job.work.shape);
  for (uint32_t t = first; checks.ok() && t < first + placed.tensors.count; ++t) {
    of_tensor(checks, job, t, [&](const Tensor& tensor) {
      check_tensor(checks, placed, tensor, job.work.shape);
      if (checks.ok() && tensor.rows_per_segment.given()) check_segments(checks, tensor, job.work);
      for (uint32_t u = 0; checks.ok() && u < t; ++u) {
        if (job.same_name(t, u)) check_same_name(checks, job.tensors[u], tensor, u >= first);
      }
      if (!checks.ok()) return;
      const bool is_new = tensor.is_workspace && job.first_mention(t) == t;
      checks.supported("reading a workspace tensor that no earlier kernel writes", true,
                       !is_new || tensor.access != Access::read,
                       "check its name, and the order of the kernels");
      check_alignment(checks, job.rules, placed, tensor, job.work.shape);
    });
  }
}

/// Validates a job whose problem has passed `check_room`, and fills in its `work` and `checked`.
constexpr void validate(Checks& checks, Job& job) noexcept {
  checks.size("workspace offset", job.workspace_offset);
  checks.size("workspace cap", job.workspace_cap);
  for (uint32_t axis = 0; axis < job.axes.size(); ++axis) {
    // An error says x, y or z if the problem was made from a kernel and an extent.
    const ErrorAxis on = {static_cast<int>(axis), job.kernels[0].axes[axis].names_grid_axis};
    job.work.shape.push_back(checks.size("extent", job.axes[axis].extent, on));
    checks.positive("cut multiple", job.axes[axis].cut_multiple, on);
  }
  for (uint32_t k = 0; checks.ok() && k < job.kernels.count; ++k) {
    of_kernel(checks, job, k, [&] { validate_kernel(checks, job, k); });
  }
  job.work.box = job.work.shape;
  if (job.is_in_segments()) job.work.box[job.work.segment_axis] = job.work.segment_items;
  for (uint32_t k = 0; checks.ok() && k < job.kernels.count; ++k) {
    if (!has_work(job.kernels[k], job.work.shape)) continue;
    of_kernel(checks, job, k, [&] {
      check_work(checks, job, job.kernels[k]);
      check_padding(checks, job, job.kernels[k]);
    });
  }
}

/// Refuses a tensor without walks in a valid job that may be cut. Every piece would bind it from
/// its start, which is right only if the kernel computes the piece's offset itself. Far more often
/// the caller forgot the walks, so this is refused even while the job is small.
constexpr Error missing_walks(const Job& job) noexcept {
  Checks checks;
  bool may_be_cut = job.policy.allows_pieces();
  for (const Tensor& tensor : job.tensors) {
    may_be_cut = may_be_cut || tensor.rows_per_segment.given();
  }
  for (uint32_t t = 0; t < job.tensors.count; ++t) {
    if (!may_be_cut && !job.tensors[t].is_unmasked) continue;
    of_tensor(checks, job, t, [&](const Tensor& tensor) {
      checks.equal("number of walks", tensor.walks.size(), tensor.shape.size(),
                   may_be_cut ? "the job may be cut, so give each dimension its axis, such as "
                                "along_x, or `whole` if every piece uses all of it"
                              : "the tiles have no mask, so give each dimension its axis, such as "
                                "along_x, or `whole` if no tile pads it");
    });
  }
  return checks.error();
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
