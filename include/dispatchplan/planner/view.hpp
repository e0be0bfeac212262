// One view of every plan, so that an engine needs only one launcher. See examples/launcher/.
#pragma once

#include "../launch/policy.hpp"
#include "../layout/index_width.hpp"
#include "../layout/segments.hpp"
#include "pieces.hpp"
#include "tensor.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The part of a tensor that one launch uses.
struct TensorRange {
  const char* name = "";  ///< The name that the tensor was described with.
  /// How the kernel uses the range. Where a device forbids a read-only and a writable range of one
  /// buffer, as WebGPU does, a launch that writes the workspace has all its ranges of the workspace
  /// as writable.
  Access access = Access::read;
  /// The range to bind, in the tensor's buffer. With an API of pointers, the host adds
  /// `offset_bytes` to the buffer's address. Only a kernel that has said `adds_remainders` gets a
  /// `remainder_bytes`, and adds it itself. For a tensor without elements the size is 0.
  Binding binding = {};
  /// The tensor's strides in elements. Those of a workspace tensor follow the piece's shape. The
  /// gather and the chunked planners give none, since their kernels locate an element by other
  /// numbers.
  detail::PlannedList<uint64_t> strides = {};
  bool is_workspace = false;  ///< Whether the range lies in the plan's buffer of temporary tensors.
  /// The number of the buffer that holds the range, for a tensor that is stored in several (see
  /// `Tensor::rows_per_segment`) or a reduction with two scratch buffers. Otherwise this is 0. The
  /// binding counts from the start of that buffer.
  uint64_t segment = 0;
  /// The bits of one element, which `strides` count, or 0 where there are no strides.
  uint64_t element_bits = 0;
};

/// One launch of any plan, with all that the host needs to run it.
struct KernelLaunch {
  const char* kernel = "";  ///< The kernel's name, which is empty in a plan of `plan_dispatch`.
  /// The grid, the group size and the other arguments of the launch. The tensors' ranges already
  /// start at `launch.base`, except on `whole` dimensions. So only a kernel that has said
  /// `takes_base` needs the base. A plan without tensors has no ranges, so there the host moves
  /// its pointers by the base.
  Launch launch = {};
  /// Whether all earlier launches must have finished before this one starts, because it may read or
  /// overwrite what they use. A plan's first launch always waits, for the plans before it.
  bool waits = true;
  /// The number of the part of the job that this launch belongs to, if the job was cut or takes
  /// several passes. An operator's `plan[part]` has further numbers for the kernel.
  uint64_t part = 0;
  Piece piece = {};  ///< The part of the job's work that this launch computes.
  /// The size of the buffer that the plan needs for temporary tensors, or 0 if it needs none.
  uint64_t workspace_bytes = 0;
  /// The range to bind for each of the kernel's tensors, in the order in which they were described.
  detail::PlannedList<TensorRange, max_tensors> tensors = {};
};

namespace detail {

template <class Plan>
constexpr uint64_t launch_count(const Plan& plan) noexcept {
  return plan.launch_count();
}

template <class Plan>
constexpr KernelLaunch launch_at(const Plan& plan, uint64_t i) noexcept {
  return plan.launch_at(i);
}

constexpr uint64_t launch_count(const Dispatch& plan) noexcept { return plan.size(); }

constexpr KernelLaunch launch_at(const Dispatch& plan, uint64_t i) noexcept {
  const Launch launch = plan[i];
  return {"",
          launch,
          i == 0,
          i,
          {{launch.base.x, launch.base.y, launch.base.z},
           {launch.extent.x, launch.extent.y, launch.extent.z}}};
}

/// The range of `KernelLaunch` that `launches` gives. It holds a reference to the plan, or a copy
/// if the plan was a temporary.
template <class Plan>
class Launches : public Range<Launches<Plan>> {
 public:
  constexpr explicit Launches(const std::remove_reference_t<Plan>& plan) noexcept : plan_(plan) {}

  [[nodiscard]] constexpr uint64_t size() const noexcept { return detail::launch_count(plan_); }

  constexpr KernelLaunch operator[](uint64_t i) const noexcept {
    require_index(i, size());
    KernelLaunch next = detail::launch_at(plan_, i);
    next.waits = next.waits || i == 0;
    return next;
  }

 private:
  Plan plan_;
};

struct MakeLaunches {
  template <class Plan>
  constexpr auto operator()(Plan&& plan) const noexcept {
    using Value = std::decay_t<Plan>;
    return Launches<std::conditional_t<std::is_reference_v<Plan>, const Value&, Value>>{plan};
  }
};

}  // namespace detail

/// `launches(plan)` walks the launches of any plan, in the order of execution. The range has
/// `size()` and `[i]`, and computes each launch when it is asked for. A type of your own is a plan
/// if it derives from `ProblemPlan`, or if it has the members `uint64_t launch_count() const` and
/// `KernelLaunch launch_at(uint64_t i) const`.
///
/// This is an object, so that it never competes with an engine's own function of the same name.
DISPATCHPLAN_DETAIL_CONSTANT detail::MakeLaunches launches = {};

DISPATCHPLAN_END_NAMESPACE
