// The policy that every planner takes, and the plainest plan: a grid for one kernel.
//
// The usual `(n + 255) / 256` gives a grid of 0 for an empty tensor, passes the device's limit for
// a large one, and wraps for a huge one. A policy knows the device's limits, the kernel's index
// type, and what the kernel can do about a grid that is too large. From those it makes launches
// that are legal and cover every item once, or no launch, or a refusal that names the limit.
//
//     constexpr DispatchSizePolicy<std::uint32_t, Fold> policy{devices::webgpu};
//     auto plan = policy.plan_dispatch({elements}, {256});
//     if (!plan) return fail(message(plan.error()).c_str());
//     for (const Launch& launch : *plan) dispatch(launch.groups);
#pragma once

#include "dispatch.hpp"
#include "policy_class.hpp"
#include "split.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The slow path of `plan_dispatch`, which plans any job, and makes every refusal.
DISPATCHPLAN_NOINLINE constexpr Result<Grid> full_grid(const Policy& policy, Sizes extent,
                                                       Sizes tile, Sizes group_size,
                                                       Size shared_bytes) noexcept {
  const GridRules rules = grid_rules(policy);
  Checks checks;
  checks.adopt(policy.error());
  const Xyz<uint64_t> items = check_extent(checks, extent);
  Launch launch;
  rules.check_group(checks, launch, tile, group_size, shared_bytes);
  if (!checks.ok() || has_zero(items)) return checks.result(Grid{});

  rules.fit(checks, launch, items);
  rules.check_dense_offsets(checks, launch, items);
  if (!checks.ok() && policy.allows_pieces()) {
    // Start again with the job's first piece. The other pieces are no larger, so they fit too.
    Error uncut = checks.error();
    checks = {};
    rules.fit(checks, launch, largest_box(rules, launch, items));
    rules.check_dense_offsets(checks, launch, items);
    checks.advise(Exceeded::grid, "even a launch of one group does not fit; use a smaller group");
    checks.advise(ErrorCode::index_limit,
                  "even a launch of one tile does not fit; use a wider index type or a smaller "
                  "tile, or say with_wide_offsets() if the kernel's offsets have 64 bits");
    uncut.help =
        "a cut through tiles of several rows is not contiguous; fold, loop, or call "
        "plan_problem, where a kernel can say takes_strides";
    if (!is_dense(launch.extent, items)) checks.adopt(uncut);
  }
  const Size count = volume(cover(items, launch.extent));
  return checks.result(Grid{checks.size("launch count", count), launch.groups, launch.tiles});
}

}  // namespace detail

DISPATCHPLAN_INLINE constexpr Result<Dispatch> Policy::plan_dispatch(
    const Sizes& extent, const Sizes& group_size) const noexcept {
  return plan_dispatch(extent, group_size, group_size);
}

DISPATCHPLAN_INLINE constexpr Result<Dispatch> Policy::plan_dispatch(
    const Sizes& extent, const Sizes& tile, const Sizes& group_size,
    Size shared_bytes) const noexcept {
  Grid grid = fast_grid(extent, tile, group_size, shared_bytes);
  if (DISPATCHPLAN_UNLIKELY(grid.launches == 0)) {
    const Result<Grid> full = detail::full_grid(*this, extent, tile, group_size, shared_bytes);
    if (!full) return full.error();
    grid = *full;
  }
  Dispatch plan;
  plan.count_ = grid.launches;
  fill(plan.whole_, grid, extent, tile, group_size, shared_bytes);
  return plan;
}

DISPATCHPLAN_END_NAMESPACE
