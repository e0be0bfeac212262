// A device's limits on launches and buffers, as plain data.
#pragma once

#include "../core/checks.hpp"
#include "../core/xyz.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The value of a field of `Limits` on a device or an API that sets no such limit.
inline constexpr uint64_t unlimited = size_max;

/// The name of an instruction set, such as "gfx950", for rules that hold on only one.
class Architecture {
 public:
  constexpr Architecture() noexcept = default;

  /// Stores up to 15 characters of a name, without any feature suffix such as ":xnack-".
  constexpr Architecture(const char* name) noexcept {
    for (int i = 0; i < 15 && name[i] != '\0' && name[i] != ':'; ++i) {
      text_[i] = name[i];
    }
  }

  /// The architecture's name as text, which is empty if it is unknown.
  [[nodiscard]] constexpr const char* c_str() const noexcept { return text_; }

  /// Whether two architectures have the same name.
  friend constexpr bool operator==(const Architecture& a, const Architecture& b) noexcept {
    return detail::same_text(a.text_, b.text_);
  }

  /// Whether two architectures have different names.
  friend constexpr bool operator!=(const Architecture& a, const Architecture& b) noexcept {
    return !(a == b);
  }

 private:
  char text_[16] = {};
};

/// The resources of one core (a multiprocessor or compute unit), which the groups on it share. A
/// subgroup is a warp or a wave. With `max_threads` at 0 the resources are unknown, and `occupancy`
/// refuses. The fields on registers limit a group's size even then, unless `registers` is 0 too.
struct CoreResources {
  uint32_t max_threads = 0;  ///< The most threads that one core holds at once, or 0 if unknown.
  uint32_t max_groups = 0;   ///< The most groups that one core holds at once.
  uint32_t registers = 0;    ///< The 32-bit registers of one core, in all its banks together.
  /// The equal banks into which the registers are divided. A subgroup takes its own from one bank.
  uint32_t register_banks = 1;
  uint32_t register_granule = 1;      ///< Each subgroup gets a multiple of this many registers.
  uint32_t max_thread_registers = 0;  ///< The most registers that one thread can have.
  uint32_t shared_bytes = 0;          ///< The shared memory of one core.
  uint32_t shared_granule_bytes = 1;  ///< Each group gets a multiple of this much shared memory.
  /// The shared memory that the driver takes for each group, on top of the kernel's own.
  uint32_t reserved_shared_bytes = 0;
  uint32_t barriers = 0;  ///< The barriers that a core's groups share, or 0 if those never run out.
};

/// The limits of one device, or of one kernel on it. Start from a preset in `devices` or from a
/// `limits_from_...` call, and change any field. For a device of your own, start from
/// `devices::unlimited`. A blank `Limits` allows nothing, so every planner refuses it.
struct Limits {
  /// The most groups (workgroups or CUDA blocks) that one launch may have on each axis of its grid.
  Xyz<uint64_t> max_groups = {0, 0, 0};
  uint64_t max_total_groups = 0;  ///< The most groups on all axes together, which Ascend limits.
  /// The most threads along one axis, which is the groups times the group size there. The global
  /// ids of Metal, Vulkan and Direct3D set such a limit.
  uint64_t max_axis_threads = 0;
  /// The most threads in all groups of a launch together, which HIP, SYCL and WebGPU limit.
  uint64_t max_total_threads = 0;

  Xyz<uint64_t> max_group_size = {0, 0, 0};  ///< The most threads in a group, along each axis.
  uint64_t max_group_threads = 0;            ///< The most threads in a group, over all its axes.
  /// The threads of a subgroup (a warp or wave). Where a planner chooses a group size, it takes a
  /// multiple of this.
  uint64_t subgroup_size = 1;
  /// The most groups in a cluster, which is 1 on a device without clusters. Raise it for a CUDA
  /// kernel that has opted in to a cluster size that is not portable.
  uint64_t max_cluster_groups = 1;

  /// The most shared memory of one group, in bytes. On Ascend this is a core's unified buffer.
  uint64_t max_shared_bytes = 0;
  /// The most shared memory that a kernel gets without asking. To use more, the host must opt the
  /// kernel in first, as with `cudaFuncSetAttribute`.
  uint64_t shared_opt_in_bytes = unlimited;
  /// Whether the shared memory that a kernel's code declares may pass `shared_opt_in_bytes` too.
  bool allows_large_static_shared = false;
  /// A launch must ask for dynamic shared memory in multiples of this power of two, so plans round
  /// up to it. Metal's is 16.
  uint64_t shared_granule_bytes = 1;

  uint64_t max_buffer_bytes = 0;   ///< The largest buffer that the device can allocate.
  uint64_t max_binding_bytes = 0;  ///< The largest range of a buffer that a kernel can bind.
  uint64_t max_bindings = 0;       ///< The most storage buffers that one kernel can bind.
  /// A range of a buffer can be bound only at an offset that is a multiple of this power of two.
  uint64_t binding_alignment_bytes = 1;
  /// The size of a bound range of a buffer must be a multiple of this power of two.
  uint64_t binding_granule_bytes = 1;
  /// Whether one launch may bind a buffer both read-only and writable. WebGPU forbids that, even
  /// for ranges that do not overlap.
  bool allows_aliasing = true;
  /// Whether a kernel can compute with infinite floats. WGSL leaves them indeterminate.
  bool has_infinities = true;

  /// The number of multiprocessors, compute units or Ascend's vector cores, or 0 if it is unknown.
  uint64_t cores = 0;
  CoreResources core = {};         ///< The resources of each core, which `occupancy` needs.
  Architecture architecture = {};  ///< The instruction set, such as "sm_90", if it is known.
};

namespace detail {

inline constexpr const char* shared_help = "use a smaller tile or fewer stages";

/// Lowers a limit to 2^32 - 1, since APIs take counts in 32 bits, whatever the device allows.
constexpr uint64_t api_limit(uint64_t limit) noexcept {
  return smaller(limit, uint64_t{UINT32_MAX});
}

constexpr void check_limit(Checks& checks, const char* field, uint64_t value, uint64_t least = 1,
                           ErrorAxis axis = {}) noexcept {
  checks.at_least(ErrorCode::bad_limits, field, smaller(value, size_max), least,
                  "start from a preset, from devices::unlimited or from a query that succeeded",
                  axis);
}

/// The first limit that makes no sense, if there is one.
constexpr Error fault_in(const Limits& limits) noexcept {
  Checks checks;
  for (int axis = 0; axis < 3; ++axis) {
    check_limit(checks, "max_groups", limits.max_groups[axis], 1, grid_axis(axis));
    check_limit(checks, "max_group_size", limits.max_group_size[axis], 1, grid_axis(axis));
  }
  check_limit(checks, "max_total_groups", limits.max_total_groups);
  check_limit(checks, "max_axis_threads", limits.max_axis_threads);
  check_limit(checks, "max_total_threads", limits.max_total_threads);
  check_limit(checks, "max_group_threads", limits.max_group_threads);
  check_limit(checks, "subgroup_size", limits.subgroup_size);
  check_limit(checks, "max_bindings", limits.max_bindings);
  checks.power_of_two("binding_alignment_bytes", limits.binding_alignment_bytes);
  checks.power_of_two("binding_granule_bytes", limits.binding_granule_bytes);
  checks.power_of_two("shared_granule_bytes", limits.shared_granule_bytes);
  check_limit(checks, "max_cluster_groups", limits.max_cluster_groups);
  check_limit(checks, "max_buffer_bytes", limits.max_buffer_bytes, limits.binding_granule_bytes);
  check_limit(checks, "max_binding_bytes", limits.max_binding_bytes, limits.binding_granule_bytes);
  return checks.error();
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
