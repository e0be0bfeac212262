// Describes index widths, bindings, workspaces, buckets, steps and shares.
#pragma once

#include "../layout/buckets.hpp"
#include "../layout/index_width.hpp"
#include "../layout/partition.hpp"
#include "../layout/segments.hpp"
#include "../layout/step.hpp"
#include "../layout/workspace.hpp"
#include "error.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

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
  out.line("name", region.name)
      .line("offset_bytes", region.offset_bytes)
      .line("size_bytes", region.size_bytes);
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
  out.line("outcome", "ok")
      .line("size", step.size)
      .line("count", step.count)
      .line("footprint_bytes", step.footprint_bytes);
}

constexpr void write(Writer& out, const Parts& parts) noexcept {
  out.line("outcome", "ok")
      .line("total", parts.total)
      .line("per_part", parts.per_part)
      .line("count", parts.count);
}

constexpr void write(Writer& out, const RoundRobin& share) noexcept {
  out.line("outcome", "ok")
      .line("first", share.first)
      .line("stride", share.stride)
      .line("count", share.count);
}

constexpr void write(Writer& out, const Waves& waves) noexcept {
  out.line("waves", waves.count).line("last_wave_groups", waves.last_groups);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
