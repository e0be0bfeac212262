// The group size at which a core holds the most threads of a kernel.
#pragma once

#include "occupancy.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Finds the group size, up to `kernel.threads`, at which a core holds the most threads at once. If
/// several sizes tie, the largest wins. The size is a multiple of the subgroup size, or else the
/// largest one allowed.
constexpr Result<Occupancy> best_occupancy(const Limits& limits,
                                           const OccupancyRequest& kernel) noexcept {
  Checks checks;
  detail::check_core(checks, limits, kernel);
  detail::check_limit(checks, "max_group_threads", limits.max_group_threads);
  const uint64_t allowed =
      detail::smaller<uint64_t>(limits.max_group_threads, limits.core.max_threads);
  const uint64_t most =
      detail::smaller(checks.positive("threads per group", kernel.threads), allowed);
  checks.at_most(ErrorCode::too_large, "subgroups per group", ceil_div(most, limits.subgroup_size),
                 4096, "ask for fewer threads");
  if (!checks.ok()) return checks.error();

  const detail::CoreRoom room = detail::core_room(limits, kernel);
  Occupancy best;
  // After `most`, try each smaller multiple of the subgroup size: 100, 96, 64, 32.
  for (uint64_t size = most; size > 0;
       size = detail::quick_next_multiple(size, room.lanes) - room.lanes) {
    const Occupancy next = room.at(static_cast<uint32_t>(size));
    if (best.resident_groups == 0 ||
        size * next.resident_groups > uint64_t{best.group_size} * best.resident_groups) {
      best = next;
    }
  }
  return room.result(best, limits.core);
}

DISPATCHPLAN_END_NAMESPACE
