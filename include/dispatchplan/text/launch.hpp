// Writes any plan as lines of `key=value`, through `launches(plan)`. To add keys, a type of plan
// has a function `describe_keys(KeyWriter&, const Plan&, const KernelLaunch& shown)` in its
// namespace. `shown` is the launch that is described, and has no groups if the plan is empty.
#pragma once

#include "../planner/view.hpp"
#include "error.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void write(Writer& out, const Launch& launch) noexcept {
  const char* const strategies[] = {"refuse",  "loop-x",  "loop-y", "loop-xy", "loop-z",
                                    "loop-xz", "loop-yz", "loop",   "fold",    "split"};
  out.line("groups", launch.groups);
  out.line("group_size", launch.group_size);
  out.line("threads", launch.threads());
  out.line("shared_bytes", launch.shared_bytes);
  out.line("oversize", strategies[smaller(launch.oversize, Split)]);
  out.line("extent", launch.extent);
  out.line("base", launch.base);
  out.line("tile_items", launch.tile);
  out.line("tiles", launch.tiles);
  out.line("tail", launch.tail());
  out.line("idle_items", launch.idle_items());
  out.line("idle_groups", launch.idle_groups());
  if (launch.cluster != Xyz<uint16_t>{}) out.line("cluster", launch.cluster);
}

constexpr void write(Writer& out, const KernelLaunch& shown) noexcept {
  write(out, shown.launch);
  out.line("kernel", shown.kernel).line("waits", shown.waits);
  out.line("work_first", shown.piece.first).line("work_shape", shown.piece.shape);
  if (shown.workspace_bytes != 0) out.line("workspace_buffer_bytes", shown.workspace_bytes);
  for (const TensorRange& tensor : shown.tensors) {
    out.tensor_line(tensor.name, "offset_bytes", tensor.binding.offset_bytes);
    out.tensor_line(tensor.name, "size_bytes", tensor.binding.size_bytes);
    out.tensor_line(tensor.name, "remainder_bytes", tensor.binding.remainder_bytes);
    if (tensor.segment != 0) out.tensor_line(tensor.name, "segment", tensor.segment);
  }
}

/// A plan of `plan_dispatch` has no kernel name and no tensors, so its launch says it all.
constexpr void write(Writer& out, const Dispatch& plan) noexcept {
  if (out.outcome(plan.size())) write(out, plan[out.launch]);
}

/// The parameter of the fallback `describe_keys` below. A plan needs a conversion to become one, so
/// the compiler prefers any overload that takes the plan's own type or a base class of it.
struct PlanWithoutKeys {
  template <class Plan>
  constexpr PlanWithoutKeys(const Plan& /*plan*/) noexcept {}
};

constexpr void describe_keys(Writer& /*out*/, PlanWithoutKeys /*plan*/,
                             const KernelLaunch& /*shown*/) noexcept {}

template <class Plan, class = decltype(&Plan::launch_at)>
constexpr void write(Writer& out, const Plan& plan) noexcept {
  const KernelLaunch shown =
      out.launch < plan.launch_count() ? launches(plan)[out.launch] : KernelLaunch{};
  if (out.outcome(plan.launch_count())) write(out, shown);
  if (out.checks.ok()) describe_keys(out, plan, shown);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
