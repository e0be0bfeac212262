// Describes a device's limits and occupancy, and index widths, bindings, workspaces, buckets, steps
// and shares.
#pragma once

#include "../device/occupancy.hpp"
#include "../layout/buckets.hpp"
#include "../layout/index_width.hpp"
#include "../layout/partition.hpp"
#include "../layout/segments.hpp"
#include "../layout/step.hpp"
#include "../layout/workspace.hpp"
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

constexpr void write(Writer& out, const IndexVerdict& verdict) noexcept {
  out.line("outcome", "ok");
  out.line("max_offset_elements", verdict.max_offset_elements);
  out.line("max_offset_bytes", verdict.max_offset_bytes);
  out.line("element_index", verdict.element_index);
  out.line("byte_index", verdict.byte_index);
}

constexpr void write(Writer& out, const Binding& binding) noexcept {
  out.line("offset_bytes", binding.offset_bytes);
  out.line("size_bytes", binding.size_bytes);
  out.line("remainder_bytes", binding.remainder_bytes);
}

constexpr void write(Writer& out, const Segments& segments) noexcept {
  out.line("outcome", "ok");
  out.line("segments", segments.size());
  out.line("rows_per_segment", segments.rows_per_segment);
  out.line("rows", segments.rows);
  out.line("row_bits", segments.row_bits);
  if (segments.empty()) return;
  out.part("first_", segments[0].binding).part("last_", segments[segments.size() - 1].binding);
}

constexpr void write(Writer& out, const Region& region) noexcept {
  out.line("name", region.name).line("offset_bytes", region.offset_bytes);
  out.line("size_bytes", region.size_bytes);
}

/// Writes a line of `offset,size,name` for each region.
constexpr void write(Writer& out, const List<Region, max_regions>& regions) noexcept {
  for (uint32_t i = 0; i < regions.size(); ++i) {
    out.put("region_").put(i).put("=").put(Dims{regions[i].offset_bytes, regions[i].size_bytes});
    out.put(",").put(regions[i].name).put_char('\n');
  }
}

constexpr void write(Writer& out, const Workspace& workspace) noexcept {
  out.line("outcome", "ok");
  out.line("required_bytes", workspace.required_bytes);
  out.line("total_bytes", workspace.total_bytes);
  out.line("alignment_bytes", workspace.alignment_bytes);
  write(out, workspace.regions);
}

constexpr void write(Writer& out, const Bucket& bucket) noexcept {
  out.line("outcome", "ok").line("found", bucket.found).line("size", bucket.size);
  if (bucket.found || bucket.key != 0) {
    out.line("key", bucket.key);
  } else {
    out.line("key", "none");
  }
}

constexpr void write(Writer& out, const Step& step) noexcept {
  out.line("outcome", "ok").line("size", step.size).line("count", step.count);
  out.line("footprint_bytes", step.footprint_bytes);
}

constexpr void write(Writer& out, const Parts& parts) noexcept {
  out.line("outcome", "ok").line("total", parts.total).line("per_part", parts.per_part);
  out.line("count", parts.count);
}

constexpr void write(Writer& out, const RoundRobin& share) noexcept {
  out.line("outcome", "ok").line("first", share.first).line("stride", share.stride);
  out.line("count", share.count);
}

constexpr void write(Writer& out, const Waves& waves) noexcept {
  out.line("waves", waves.count).line("last_wave_groups", waves.last_groups);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
