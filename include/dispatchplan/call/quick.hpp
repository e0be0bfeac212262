// The fast path of `call`, which lets the common call launch without the rules and the solver.
//
// It accepts a call only if the kernel has no special needs, the arguments agree, and nothing is
// near a limit. Its bounds are stricter than the rules', and so small that its arithmetic cannot
// wrap. It refuses nothing: whenever a function in these files gives false, the call goes to the
// solver. A seeded test and a fuzz target check that the solver gives the same launch.
//
// This file checks the kernel and the grid. It is inlined at each site, where most of a `Kernel` is
// constant. The arguments are checked in quick_arguments.hpp.
#pragma once

#include "site.hpp"
#ifndef DISPATCHPLAN_COMPILED_SOLVER
#include "quick_arguments.hpp"
#endif

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Whether a kernel has none of the needs that only the solver meets, and valid fields for a cut.
DISPATCHPLAN_INLINE inline bool is_plain(const Kernel& kernel) noexcept {
  const Sizes& multiple = kernel.split_multiple;
  return kernel.cluster == Sizes{} && !kernel.max_clusters.given() && !kernel.all_resident &&
         !kernel.whole_tiles && !kernel.unmasked && kernel.stride_alignment_bytes == 1 &&
         !kernel.max_tiles.given() && !kernel.takes_base && kernel.barriers == 1 &&
         axes_to_cut(kernel) <= Axes::xyz && multiple.x.raw() > 0 && multiple.y.raw() > 0 &&
         multiple.z.raw() > 0;
}

/// Whether the compiled kernel can run the launch's group. This also sets `shared_opt_in` anew, if
/// the kernel has static shared memory.
DISPATCHPLAN_INLINE inline bool kernel_allows(const Limits& limits, const Kernel& kernel,
                                              Launch& launch) noexcept {
  const uint32_t threads = launch.group_size.x * launch.group_size.y * launch.group_size.z;
  if (kernel.max_threads.value_or(threads).raw() < int64_t{threads}) return false;
  if (kernel.power_of_two_group && !is_power_of_two(threads)) return false;
  const uint64_t static_bytes = kernel.static_shared_bytes.unchecked();
  if ((static_bytes | launch.shared_bytes) >> 31 != 0) return false;
  const uint64_t shared_bytes = static_bytes + launch.shared_bytes;
  if (static_bytes != 0) {
    if (static_bytes > limits.shared_opt_in_bytes || shared_bytes > limits.max_shared_bytes)
      return false;
    launch.shared_opt_in = shared_bytes > limits.shared_opt_in_bytes;
  }
  return !kernel.registers.given() ||
         has_registers(limits, threads, kernel.registers.value_or(0), shared_bytes);
}

/// Gives the call's only launch, and the arguments their values for it. If the fast path does not
/// accept the call, the launch has no groups.
DISPATCHPLAN_INLINE inline Launch quick_launch(const Site& site) noexcept {
  const Policy& policy = site.policy;
  // The compiler knows that nothing changes this copy, so it can fold the site's constants.
  const Kernel kernel = site.kernel;
  if (site.mode > Mode::dry || site.misfit.place >= 0 || !is_plain(kernel)) return {};
  const Sizes extent = quick_extent(site);
  Launch launch =
      FastPath::launch(policy, extent, kernel.tile, kernel.group_size, kernel.shared_bytes);
  if (!kernel_allows(policy.limits(), kernel, launch)) launch.groups.x = 0;
  return launch;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
