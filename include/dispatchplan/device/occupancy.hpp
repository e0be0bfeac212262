// How many groups of a kernel share a core at a time.
#pragma once

#include "limits.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The resources that one group of a compiled kernel takes.
struct OccupancyRequest {
  Size threads;           ///< The threads of the group. This is required.
  Size registers = 0;     ///< The registers of each thread, or 0 to ignore registers.
  Size shared_bytes = 0;  ///< The group's shared memory, static and dynamic together.
  Size barriers = 1;      ///< The highest barrier number that the kernel uses, plus one.
};

/// The resource of a core that runs out first as more groups of a kernel are placed on it. If
/// several run out together, the earliest in this list is named.
enum class Resource : uint8_t {
  threads,    ///< The core has no room for the threads of one more group.
  registers,  ///< The core has too few registers for one more group.
  shared,     ///< The core has too little shared memory for one more group.
  groups,     ///< The core already holds as many groups as it can track.
  barriers,   ///< The core has too few barriers for one more group.
};

/// Says how many groups of a kernel run on one core at the same time, and why no more do.
struct Occupancy {
  uint32_t group_size = 0;       ///< The threads of each group.
  uint32_t resident_groups = 0;  ///< The groups that run on one core at once, at least 1.
  Resource limited_by = Resource::threads;  ///< What keeps one more group off the core.
};

namespace detail {

/// How many times `each` fits in `total`, or UINT32_MAX for an `each` of 0. This divides in 32
/// bits, since divisions take most of the time of `occupancy`.
constexpr uint32_t allocations(uint32_t total, uint64_t each) noexcept {
  if (each == 0) return UINT32_MAX;
  return each > total ? 0 : total / static_cast<uint32_t>(each);
}

/// The room that a core has for one kernel, whatever its group size. A field such as
/// `threads_by_registers` is the most threads that the registers allow. A core's slots are its
/// fixed number of places for threads and for groups.
struct CoreRoom {
  uint64_t lanes = 1;  ///< The threads of a subgroup. A group takes whole subgroups.
  uint32_t threads_by_slots = 0;
  uint64_t threads_by_registers = UINT64_MAX;
  uint64_t group_bytes = 0;  ///< The shared memory that the core allocates for one group.
  uint32_t groups_by_shared = 0;
  uint32_t groups_by_slots = 0;  ///< The most groups that the core's slots and its barriers allow.
  /// Whether slots or barriers limit `groups_by_slots`.
  Resource slot_resource = Resource::groups;

  /// The occupancy at a group size of `threads` >= 1. A size that cannot run has no groups.
  [[nodiscard]] DISPATCHPLAN_INLINE constexpr Occupancy at(uint32_t threads) const noexcept {
    const uint64_t taken = quick_next_multiple(threads, lanes);
    const auto room =
        static_cast<uint32_t>(smaller<uint64_t>(threads_by_slots, threads_by_registers));
    const uint32_t groups =
        smaller(allocations(room, taken), smaller(groups_by_shared, groups_by_slots));
    const uint64_t with_one_more = (uint64_t{groups} + 1) * taken;
    if (with_one_more > threads_by_slots) return {threads, groups, Resource::threads};
    if (with_one_more > threads_by_registers) return {threads, groups, Resource::registers};
    return {threads, groups, groups == groups_by_shared ? Resource::shared : slot_resource};
  }

  /// Gives `found`, or if not even one group fits, a refusal that names the resource that is short.
  DISPATCHPLAN_INLINE constexpr Result<Occupancy> result(const Occupancy& found,
                                                         const CoreResources& core) const noexcept {
    if (found.resident_groups != 0) return found;
    Checks checks;
    checks.at_most(Exceeded::group_size, "threads per group", found.group_size,
                   previous_multiple<uint64_t>(threads_by_slots, lanes), "use a smaller group");
    checks.at_most(Exceeded::registers, "threads per group at this register count",
                   found.group_size, threads_by_registers, "use fewer threads or fewer registers");
    checks.at_most(Exceeded::shared_memory, "shared bytes as allocated", group_bytes,
                   core.shared_bytes, shared_help);
    return checks.error();
  }
};

/// Validates a core's register file, and the registers of a kernel's threads.
DISPATCHPLAN_INLINE constexpr void check_register_file(Checks& checks, const CoreResources& core,
                                                       Size registers) noexcept {
  check_limit(checks, "core.register_banks", core.register_banks);
  check_limit(checks, "core.register_granule", core.register_granule);
  checks.at_most(Exceeded::registers, "registers per thread", registers, core.max_thread_registers,
                 "compile the kernel with fewer registers");
}

/// The most threads that a valid register file holds, if each has `registers`.
DISPATCHPLAN_INLINE constexpr uint64_t threads_by_registers(const Limits& limits,
                                                            uint64_t registers) noexcept {
  if (registers == 0) return UINT64_MAX;
  const CoreResources& core = limits.core;
  const uint64_t lanes = api_limit(limits.subgroup_size);
  const uint64_t each = quick_next_multiple(registers * lanes, core.register_granule);
  const uint64_t per_bank =
      each > core.registers ? 0 : allocations(core.registers, each * core.register_banks);
  return per_bank * core.register_banks * lanes;
}

/// Checks that one group has room in a core's registers, if the limits tell how many there are.
constexpr void check_registers(Checks& checks, const Limits& limits, Size threads,
                               Size registers) noexcept {
  if (limits.core.registers == 0 || registers == 0) return;
  check_register_file(checks, limits.core, registers);
  if (!checks.ok()) return;
  checks.at_most(Exceeded::registers, "threads per group at this register count", threads,
                 threads_by_registers(limits, registers.unchecked()),
                 "use fewer threads or fewer registers");
}

/// Validates a core's resources, and a kernel's registers and shared bytes.
DISPATCHPLAN_INLINE constexpr void check_core(Checks& checks, const Limits& limits,
                                              const OccupancyRequest& kernel) noexcept {
  const CoreResources& core = limits.core;
  check_limit(checks, "subgroup_size", limits.subgroup_size);
  checks.at_least(
      ErrorCode::bad_limits, "core.max_threads", core.max_threads, limits.subgroup_size,
      "occupancy needs Limits::core; use the preset of a card, or fill it for your device");
  check_limit(checks, "core.max_groups", core.max_groups);
  check_limit(checks, "core.shared_granule_bytes", core.shared_granule_bytes);
  check_register_file(checks, core, kernel.registers);
  checks.at_most(ErrorCode::too_large, "barriers", kernel.barriers,
                 core.barriers == 0 ? size_max : smaller(core.barriers, 16U), "use fewer barriers");
  checks.at_most(Exceeded::shared_memory, "shared bytes", kernel.shared_bytes,
                 limits.max_shared_bytes, shared_help);
}

DISPATCHPLAN_INLINE constexpr CoreRoom core_room(const Limits& limits,
                                                 const OccupancyRequest& kernel) noexcept {
  const CoreResources& core = limits.core;
  CoreRoom room{limits.subgroup_size, core.max_threads,
                threads_by_registers(limits, kernel.registers.unchecked())};
  room.group_bytes = quick_next_multiple(
      kernel.shared_bytes.unchecked() + core.reserved_shared_bytes, core.shared_granule_bytes);
  room.groups_by_shared = allocations(core.shared_bytes, room.group_bytes);
  const uint32_t by_barriers = allocations(core.barriers, kernel.barriers.unchecked());
  if (core.barriers != 0 && by_barriers < core.max_groups) room.slot_resource = Resource::barriers;
  room.groups_by_slots = room.slot_resource == Resource::barriers ? by_barriers : core.max_groups;
  return room;
}

}  // namespace detail

/// Computes how many groups of a kernel run on one core at the same time. A kernel of which not
/// even one group fits is refused.
DISPATCHPLAN_INLINE constexpr Result<Occupancy> occupancy(const Limits& limits,
                                                          const OccupancyRequest& kernel) noexcept {
  Checks checks;
  detail::check_core(checks, limits, kernel);
  const uint64_t threads =
      checks.at_most(Exceeded::group_size, "threads per group",
                     checks.positive("threads per group", kernel.threads),
                     detail::api_limit(limits.max_group_threads), "use a smaller group");
  if (!checks.ok()) return checks.error();
  const detail::CoreRoom room = detail::core_room(limits, kernel);
  return room.result(room.at(static_cast<uint32_t>(threads)), limits.core);
}

DISPATCHPLAN_END_NAMESPACE
