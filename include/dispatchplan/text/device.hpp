// Describes limits and occupancy.
#pragma once

#include "../device/occupancy.hpp"
#include "error.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void write(Writer& out, const CoreResources& core) noexcept {
  out.line("max_threads", core.max_threads);
  out.line("max_groups", core.max_groups);
  out.line("registers", core.registers);
  out.line("register_banks", core.register_banks);
  out.line("register_granule", core.register_granule);
  out.line("max_thread_registers", core.max_thread_registers);
  out.line("shared_bytes", core.shared_bytes);
  out.line("shared_granule_bytes", core.shared_granule_bytes);
  out.line("reserved_shared_bytes", core.reserved_shared_bytes);
  out.line("barriers", core.barriers);
}

constexpr void write(Writer& out, const Limits& limits) noexcept {
  out.line("outcome", "ok");
  out.line("architecture", limits.architecture.c_str());
  out.line("max_groups", limits.max_groups);
  out.line("max_total_groups", limits.max_total_groups);
  out.line("max_axis_threads", limits.max_axis_threads);
  out.line("max_total_threads", limits.max_total_threads);
  out.line("max_group_size", limits.max_group_size);
  out.line("max_group_threads", limits.max_group_threads);
  out.line("subgroup_size", limits.subgroup_size);
  out.line("max_shared_bytes", limits.max_shared_bytes);
  out.line("shared_opt_in_bytes", limits.shared_opt_in_bytes);
  out.line("allows_large_static_shared", limits.allows_large_static_shared);
  out.line("max_buffer_bytes", limits.max_buffer_bytes);
  out.line("max_binding_bytes", limits.max_binding_bytes);
  out.line("max_bindings", limits.max_bindings);
  out.line("binding_alignment_bytes", limits.binding_alignment_bytes);
  out.line("binding_granule_bytes", limits.binding_granule_bytes);
  out.line("allows_aliasing", limits.allows_aliasing);
  out.line("has_infinities", limits.has_infinities);
  out.line("shared_granule_bytes", limits.shared_granule_bytes);
  out.line("max_cluster_groups", limits.max_cluster_groups);
  out.line("cores", limits.cores);
  out.part("core_", limits.core);
}

constexpr void write(Writer& out, const Occupancy& occupancy) noexcept {
  const char* const resources[] = {"threads", "registers", "shared", "groups", "barriers"};
  out.line("outcome", "ok");
  out.line("group_size", occupancy.group_size);
  out.line("resident_groups", occupancy.resident_groups);
  out.line("limited_by", resources[static_cast<uint8_t>(occupancy.limited_by)]);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
