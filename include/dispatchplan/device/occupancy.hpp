// How many groups of a kernel share a core at a time.
#pragma once

#include "limits.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// What a compiled kernel takes per group.
struct OccupancyRequest {
  Size threads;
  Size registers = 0;  ///< Per thread; 0 if unknown.
  Size shared_bytes = 0;
};

/// The resource that keeps one more group off a core. Of several, the first is named.
enum class Resource : uint8_t { threads, registers, shared, groups };

/// How a kernel fills one core.
struct Occupancy {
  uint32_t group_size = 0;
  uint32_t resident_groups = 0;  ///< At least 1.
  Resource limited_by = Resource::threads;
};

namespace detail {

/// What a core can hold of one kernel, whatever its group size. All is in 32 bits, for speed.
struct CoreRoom {
  uint32_t lanes = 1;
  uint32_t max_group_size = 0;
  uint32_t subgroups_by_threads = 0;
  uint32_t subgroups_by_registers = UINT32_MAX;
  uint32_t groups_by_shared = UINT32_MAX;
  uint32_t groups_by_slots = 0;

  /// Of a group size from 1 to `max_group_size`.
  [[nodiscard]] constexpr Occupancy at(uint32_t threads) const noexcept {
    const uint32_t subgroups = divide_up(threads, lanes);
    const uint32_t by_subgroups = smaller(subgroups_by_threads, subgroups_by_registers) / subgroups;
    const uint32_t groups = smaller(by_subgroups, smaller(groups_by_shared, groups_by_slots));
    const uint64_t with_one_more = (uint64_t{groups} + 1) * subgroups;
    if (with_one_more > subgroups_by_threads) return {threads, groups, Resource::threads};
    if (with_one_more > subgroups_by_registers) return {threads, groups, Resource::registers};
    return {threads, groups, groups == groups_by_shared ? Resource::shared : Resource::groups};
  }
};

/// How many times `each` fits in `total`, when it is handed out in multiples of `granule`.
constexpr uint32_t allocations(uint32_t total, uint64_t each, uint32_t granule) noexcept {
  if (each == 0) return UINT32_MAX;

  const uint64_t rounded = is_power_of_two(granule)
                               ? (each + (granule - 1)) & ~uint64_t{granule - 1}
                               : multiple_above<uint64_t>(each, granule);
  return rounded > total ? 0 : total / static_cast<uint32_t>(rounded);
}

constexpr CoreRoom core_room(Checks& checks, const Limits& limits,
                             const OccupancyRequest& kernel) noexcept {
  const CoreResources& core = limits.core;
  check_limit(checks, "subgroup_size", limits.subgroup_size);
  checks.at_least(ErrorCode::bad_limits, "core.max_threads", core.max_threads, limits.subgroup_size,
                  "occupancy needs Limits::core; use an NVIDIA preset or fill it for your device");
  check_limit(checks, "core.max_groups", core.max_groups);
  check_limit(checks, "core.register_banks", core.register_banks);
  check_limit(checks, "core.register_granule", core.register_granule);
  check_limit(checks, "core.shared_granule_bytes", core.shared_granule_bytes);
  const uint64_t registers =
      checks.at_most(ErrorCode::device_limit, "registers per thread", kernel.registers,
                     core.max_thread_registers, "compile the kernel with fewer registers");
  const uint64_t shared =
      checks.at_most(ErrorCode::device_limit, "shared bytes", kernel.shared_bytes,
                     limits.max_shared_bytes, "use a smaller tile or fewer stages");
  if (!checks.ok()) return {};

  CoreRoom room;
  room.lanes = static_cast<uint32_t>(limits.subgroup_size);
  room.subgroups_by_threads = core.max_threads / room.lanes;
  room.max_group_size = static_cast<uint32_t>(
      smaller(limits.max_group_threads, uint64_t{room.subgroups_by_threads} * room.lanes));
  if (registers != 0) {
    const uint32_t bank = core.registers / core.register_banks;
    room.subgroups_by_registers =
        allocations(bank, registers * room.lanes, core.register_granule) * core.register_banks;
  }
  const uint64_t allocated = shared + core.reserved_shared_bytes;
  room.groups_by_shared = allocations(core.shared_bytes, allocated, core.shared_granule_bytes);
  room.groups_by_slots = core.max_groups;
  if (room.groups_by_shared == 0) {
    checks.fail(ErrorCode::device_limit, "shared bytes as allocated",
                round_up(allocated, core.shared_granule_bytes), core.shared_bytes,
                "use a smaller tile or fewer stages");
  }
  return room;
}

constexpr void check_registers(Checks& checks, const CoreRoom& room, uint64_t threads) noexcept {
  checks.at_most(ErrorCode::device_limit, "threads per group at this register count", threads,
                 uint64_t{room.subgroups_by_registers} * room.lanes,
                 "use fewer threads or fewer registers");
}

}  // namespace detail

/// The groups of a kernel that are resident on one core. A kernel that cannot run is refused.
DISPATCHPLAN_FLATTEN constexpr Result<Occupancy> occupancy(
    const Limits& limits, const OccupancyRequest& kernel) noexcept {
  detail::Checks checks;
  const detail::CoreRoom room = detail::core_room(checks, limits, kernel);
  const uint64_t threads = checks.positive("threads per group", kernel.threads);
  checks.at_most(ErrorCode::device_limit, "threads per group", threads, room.max_group_size,
                 "use a smaller group");
  detail::check_registers(checks, room, threads);
  if (!checks.ok()) return checks.error();
  return room.at(static_cast<uint32_t>(threads));
}

/// The group size, up to `kernel.threads`, that keeps the most threads resident; of several, the
/// largest. It is a multiple of the subgroup size, or the largest size allowed.
constexpr Result<Occupancy> best_occupancy(const Limits& limits,
                                           const OccupancyRequest& kernel) noexcept {
  detail::Checks checks;
  const detail::CoreRoom room = detail::core_room(checks, limits, kernel);
  const uint64_t wanted = checks.positive("threads per group", kernel.threads);
  detail::check_limit(checks, "max_group_threads", limits.max_group_threads);
  detail::check_registers(checks, room, 1);
  const uint64_t most = detail::smaller<uint64_t>(wanted, room.max_group_size);
  checks.at_most(ErrorCode::too_large, "subgroups per group",
                 detail::divide_up<uint64_t>(most, room.lanes), 4096, "ask for fewer threads");
  if (!checks.ok()) return checks.error();

  Occupancy best;
  for (auto size = static_cast<uint32_t>(most); size > 0;
       size = detail::multiple_below(size - 1, room.lanes)) {
    const Occupancy next = room.at(size);
    if (size * next.resident_groups > best.group_size * best.resident_groups) best = next;
  }
  return best;
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
