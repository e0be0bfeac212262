// A device's limits on launches and buffers, as plain data.
#pragma once

#include "../core/checks.hpp"
#include "../core/xyz.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The value of a limit that an API does not have.
inline constexpr uint64_t unlimited = size_max;

/// The name of an instruction set, such as "gfx950", for rules that hold on only one.
class Architecture {
 public:
  constexpr Architecture() noexcept = default;

  /// Keeps up to 15 characters, and drops feature suffixes such as ":xnack-".
  constexpr Architecture(const char* name) noexcept {
    for (int i = 0; i < 15 && name[i] != '\0' && name[i] != ':'; ++i) {
      text_[i] = name[i];
    }
  }

  [[nodiscard]] constexpr const char* c_str() const noexcept { return text_; }

  friend constexpr bool operator==(const Architecture& a, const Architecture& b) noexcept {
    return detail::same_text(a.text_, b.text_);
  }

  friend constexpr bool operator!=(const Architecture& a, const Architecture& b) noexcept {
    return !(a == b);
  }

 private:
  char text_[16] = {};
};

/// The resources that the groups resident on one core (a multiprocessor or compute unit) share.
/// They decide a kernel's occupancy, unless `max_threads` is 0 for unknown. The four fields on
/// registers still limit a group's size then, unless `registers` is 0 too.
struct CoreResources {
  uint32_t max_threads = 0;
  uint32_t max_groups = 0;
  uint32_t registers = 0;         ///< 32-bit registers, in all banks together.
  uint32_t register_banks = 1;    ///< A subgroup's registers all come from one bank.
  uint32_t register_granule = 1;  ///< A subgroup gets a multiple of this many registers.
  uint32_t max_thread_registers = 0;
  uint32_t shared_bytes = 0;
  uint32_t shared_granule_bytes = 1;   ///< A group gets a multiple of this much shared memory.
  uint32_t reserved_shared_bytes = 0;  ///< The driver adds this much to each group.
};

/// The limits of one device, or of one kernel on it. Start from a preset in `devices` or from a
/// `limits_from_...` call, and change any field.
struct Limits {
  Xyz<uint64_t> max_groups = {unlimited, unlimited, unlimited};  ///< The most groups on each axis.
  uint64_t max_total_groups = unlimited;   ///< The most groups in a launch, as Ascend limits them.
  uint64_t max_axis_threads = unlimited;   ///< The most threads along one axis, as on Metal.
  uint64_t max_total_threads = unlimited;  ///< The most threads in a launch, as on HIP and SYCL.

  Xyz<uint64_t> max_group_size = {unlimited, unlimited, unlimited};
  uint64_t max_group_threads = unlimited;  ///< The most threads in a group, over all its axes.
  uint64_t subgroup_size = 1;              ///< A group size that is chosen is a multiple of this.

  uint64_t max_shared_bytes = 0;  ///< A group's shared memory; on Ascend, the unified buffer.
  /// A kernel with more shared bytes than this must opt in, as with `cudaFuncSetAttribute`.
  uint64_t shared_opt_in_bytes = unlimited;

  uint64_t max_buffer_bytes = unlimited;
  uint64_t max_binding_bytes = unlimited;
  uint64_t max_bindings = unlimited;     ///< The most storage buffers that a kernel binds.
  uint64_t binding_alignment_bytes = 1;  ///< A binding starts at a multiple of this power of two.
  uint64_t binding_granule_bytes = 1;    ///< A binding's size is a multiple of this power of two.

  uint64_t cores = 0;  ///< Multiprocessors, compute units or AI cores; 0 if unknown.
  CoreResources core = {};
  Architecture architecture = {};

  /// A launch's dynamic shared bytes are rounded up to this power of two. Metal's is 16.
  uint64_t shared_granule_bytes = 1;
  /// The most groups in a cluster, which is 1 on a device without clusters. Raise it for a CUDA
  /// kernel that has opted in to a cluster size that is not portable.
  uint64_t max_cluster_groups = 1;
};

/// Gives `limits` with one field no higher than `cap`, for a kernel that allows less than its
/// device. A negative cap gives 0, which allows nothing.
///
///     lowered(devices::opencl, &Limits::max_group_threads, kernel_work_group_size)
[[nodiscard]] constexpr Limits lowered(Limits limits, uint64_t Limits::* field, Size cap) noexcept {
  const bool negative = !cap.ok() && cap.raw() != overflowed;
  limits.*field = negative ? 0 : detail::smaller(limits.*field, cap.value());
  return limits;
}

namespace detail {

/// APIs take counts as 32-bit numbers, whatever the device allows.
constexpr uint64_t api_limit(uint64_t limit) noexcept {
  return smaller(limit, uint64_t{UINT32_MAX});
}

constexpr void check_limit(Checks& checks, const char* field, uint64_t value, uint64_t least = 1,
                           ErrorAxis axis = {}) noexcept {
  checks.at_least(ErrorCode::bad_limits, field, smaller(value, size_max), least,
                  "fill the device's limits from a preset or a query that succeeded", axis);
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

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
