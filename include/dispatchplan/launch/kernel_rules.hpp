// The rules that a `Kernel` adds to those of the grid. Planning and the audit share them.
#pragma once

#include "../device/occupancy.hpp"
#include "kernel.hpp"
#include "policy_class.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// A kernel that its device can run.
struct CheckedKernel {
  Launch launch = {};  ///< One group of the kernel, to which `GridRules::fit` adds the grid.
  uint64_t resident_groups = unlimited;  ///< The groups that surely run at once, or `unlimited`.
};

constexpr Xyz<uint16_t> check_cluster(Checks& checks, const Limits& limits,
                                      const Sizes& cluster) noexcept {
  for (int axis = 0; axis < 3; ++axis) {
    checks.positive("cluster size", cluster[axis], grid_axis(axis));
  }
  checks.at_most(Exceeded::cluster, "groups per cluster", cluster.x * cluster.y * cluster.z,
                 smaller(limits.max_cluster_groups, uint64_t{UINT16_MAX}),
                 limits.max_cluster_groups == 1
                     ? "this device has no clusters; use a kernel without"
                     : "use a smaller cluster");
  if (!checks.ok()) return {};
  return detail::convert<uint16_t>(values(cluster));
}

/// Checks that a core can run one `group`, and gives how many it runs at once, or 1 if the device's
/// cores are not known.
constexpr uint64_t groups_per_core(Checks& checks, const Limits& limits,
                                   const OccupancyRequest& group) noexcept {
  if (limits.core.max_threads != 0) return checks.take(occupancy(limits, group)).resident_groups;
  check_registers(checks, limits, group.threads, group.registers);
  return 1;
}

/// Checks a kernel's registers, and gives how many of its groups surely run on the device at once.
/// That is `unlimited` for a kernel that has no `max_clusters` and is not `all_resident`.
constexpr uint64_t check_residency(Checks& checks, const Limits& limits, const Kernel& kernel,
                                   const Launch& launch) noexcept {
  const OccupancyRequest group = {volume(launch.group_size), kernel.registers.value_or(0),
                                  kernel.static_shared_bytes + launch.shared_bytes,
                                  kernel.barriers};
  const uint64_t per_core =
      kernel.registers.given() || kernel.all_resident ? groups_per_core(checks, limits, group) : 1;
  const Size cluster_groups = volume(launch.cluster);
  if (kernel.max_clusters.given()) {
    const uint64_t clusters = checks.size("max_clusters", kernel.max_clusters.value_or(0));
    checks.at_most(Exceeded::cluster, "clusters that must fit", 1, clusters,
                   "the driver has no room for one cluster; use a smaller one");
    const uint64_t by_driver = smaller((cluster_groups * clusters).unchecked(), unlimited);
    if (!kernel.all_resident || limits.core.max_threads == 0 || limits.cores == 0) return by_driver;
    // A grid barrier would hang if the caller's count were too high, so the cores limit it too.
    return smaller(by_driver, (Size{limits.cores} * per_core).unchecked());
  }
  if (!kernel.all_resident) return unlimited;
  // A cluster lies within one part of the chip, and only the driver knows the sizes of the parts.
  checks.supported("all_resident with clusters but without max_clusters", true, cluster_groups == 1,
                   "ask the driver how many clusters fit, as with cudaOccupancyMaxActiveClusters");
  checks.at_least(ErrorCode::bad_limits, "cores", smaller(limits.cores, size_max), 1,
                  "set Limits::cores, from which the resident groups are counted");
  const Size by_cores = Size{limits.cores} * (kernel.registers.given() ? per_core : 1);
  return smaller(by_cores.unchecked(), unlimited);
}

/// Validates all of a kernel that does not depend on its job, and fills in `checked`.
constexpr void check_kernel(Checks& checks, const Policy& policy, const Kernel& kernel,
                            CheckedKernel& checked) noexcept {
  const Limits& limits = policy.limits();
  checks.at_most(Exceeded::shared_memory, "static shared bytes", kernel.static_shared_bytes,
                 limits.allows_large_static_shared ? size_max : limits.shared_opt_in_bytes,
                 "only dynamic shared memory may be larger; declare it so");
  Launch& launch = checked.launch;
  grid_rules(policy).check_group(checks, launch, kernel.tile, kernel.group_size,
                                 kernel.shared_bytes, kernel.static_shared_bytes);
  const Size threads = volume(launch.group_size);
  checks.at_most(Exceeded::group_size, "threads per group", threads,
                 checks.positive("max_threads", kernel.max_threads.value_or(unlimited)),
                 "that is the compiled kernel's own limit; use a smaller group");
  if (kernel.power_of_two_group) checks.power_of_two("threads per group", threads);
  if (kernel.cluster != Sizes{}) launch.cluster = check_cluster(checks, limits, kernel.cluster);
  checks.size("registers per thread", kernel.registers.value_or(0));
  checks.size("barriers", kernel.barriers);
  checks.power_of_two("stride alignment", kernel.stride_alignment_bytes);
  checks.known("split_axes", kernel.split_axes, Axes::xyz);
  for (int axis = 0; axis < 3; ++axis) {
    checks.positive("split multiple", kernel.split_multiple[axis], grid_axis(axis));
  }
  checks.positive("max_tiles", kernel.max_tiles.value_or(1));
  if (checks.ok()) checked.resident_groups = check_residency(checks, limits, kernel, launch);
}

/// Whether a kernel has no bounds guard, so that no piece may end inside one of its tiles.
constexpr bool is_unguarded(const Kernel& kernel) noexcept {
  return kernel.whole_tiles || kernel.unmasked;
}

inline constexpr const char* whole_tiles_help =
    "without a bounds guard, the job must be whole tiles and clusters; pad the tensors";

/// Checks that a kernel without a bounds guard gets only whole tiles of this `extent`.
constexpr void check_whole_tiles(Checks& checks, const Policy& policy, const Kernel& kernel,
                                 const Sizes& extent) noexcept {
  for (int axis = 0; axis < 3; ++axis) {
    // A group that folds or loops finds out for itself that it has no tile.
    const Size unit =
        kernel.tile[axis] * (is_direct(policy.oversize(), axis) ? kernel.cluster[axis] : 1);
    checks.multiple("extent", extent[axis], unit.unchecked(), whole_tiles_help, grid_axis(axis));
  }
}

/// Checks one launch against a kernel's `max_tiles` and `all_resident`.
constexpr void check_budgets(Checks& checks, const Kernel& kernel, const CheckedKernel& checked,
                             const Xyz<uint64_t>& tiles, const Xyz<uint64_t>& groups) noexcept {
  if (kernel.max_tiles.given()) {
    checks.at_most(Exceeded::grid, "tiles in one launch", volume(tiles),
                   kernel.max_tiles.value_or(0).unchecked(),
                   "that limit is the kernel's max_tiles; allow pieces, or raise it");
  }
  if (kernel.all_resident) {
    checks.at_most(Exceeded::grid, "groups resident at once", volume(groups),
                   checked.resident_groups,
                   "let the kernel loop over its tiles, or use a larger tile");
  }
}

/// Gives `error` with advice that suits a kernel whose groups must all be resident, since the usual
/// advice on a limit is to cut the job.
constexpr Error for_one_launch(Error error) noexcept {
  if (error.code == ErrorCode::index_limit) {
    error.help = "all groups must run in one launch; use a wider index type or a smaller job";
  } else if (error.exceeded == Exceeded::grid) {
    error.help =
        "all groups must run at once; let the kernel loop over its tiles, or use a smaller job";
  } else if (error.exceeded == Exceeded::buffer_size || error.code == ErrorCode::too_large) {
    error.help = "all groups must run in one launch; raise that limit, or use a smaller job";
  }
  return error;
}

}  // namespace detail

/// The largest one-axis group size up to `wanted` that both the device and the kernel allow. It
/// respects the kernel's `max_threads`, `registers` and `power_of_two_group`.
///
///     kernel.group_size = {fit_group_size(policy, kernel, 512)};  // 256 where the limit is 384.
[[nodiscard]] constexpr Size fit_group_size(const Policy& policy, const Kernel& kernel,
                                            Size wanted) noexcept {
  Size size = policy.fit_group_size(min_of(wanted, kernel.max_threads.value_or(wanted)));
  if (size.raw() <= 0) return size;
  if (kernel.registers.given()) {
    const auto runs = [&](uint64_t threads) {
      Checks checks;
      detail::check_registers(checks, policy.limits(), threads, kernel.registers.value_or(0));
      return checks.ok();
    };
    size = detail::bisect(1, size.unchecked(), runs);
  }
  return kernel.power_of_two_group ? detail::highest_bit(size.unchecked()) : size;
}

DISPATCHPLAN_END_NAMESPACE
