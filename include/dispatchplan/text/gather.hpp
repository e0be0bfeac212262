// Describes a gather.
#pragma once

#include "../ops/gather/plan.hpp"
#include "launch.hpp"
#include "layout.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void write(Writer& out, const GatherBuffer& buffer) noexcept {
  out.line("bytes", buffer.bytes).line("row_stride_bits", buffer.row_stride_bits);
}

constexpr void write(Writer& out, const GatherMap<uint64_t>& map) noexcept {
  out.line("tokens", map.tokens).line("first_token", map.first_token);
  out.line("table_rows", map.table_rows).line("first_row", map.first_row).line("rows", map.rows);
  out.line("row_elements", map.row_elements).line("row_stride", map.row_stride);
  out.line("quant_length", map.quant_length).line("quant_stride", map.quant_stride);
  out.line("block", map.block)
      .line("blocks", map.blocks)
      .line("zero_point_blocks", map.zero_point_blocks);
  out.line("bits", map.bits).line("block_bytes", map.block_bytes);
  if (map.scale_x_count == 0) return;
  out.line("scale_x_share", map.scale_x_share).line("scale_x_count", map.scale_x_count);
  out.line("scale_z_share", map.scale_z_share).line("scale_z_count", map.scale_z_count);
}

constexpr void write(Writer& out, const GatherPass& pass) noexcept {
  out.line("pass_table_segment", pass.table_segment)
      .line("pass_output_segment", pass.output_segment);
  out.line("pass_tokens", pass.tokens);
  out.part("pass_data_", pass.data)
      .part("pass_scale_", pass.scales)
      .part("pass_zero_point_", pass.zero_points);
  out.part("pass_index_", pass.indices).part("pass_output_", pass.output).part("map_", pass.map);
}

constexpr void describe_keys(Writer& out, const GatherPlan& plan,
                             const KernelLaunch& shown) noexcept {
  if (!plan.empty()) write(out, plan[shown.part]);
  out.line("passes", plan.size());
  out.line("output_shape", plan.output_shape).line("scales_shape", plan.scales_shape);
  out.part("data_", plan.data).part("scale_", plan.scales).part("zero_point_", plan.zero_points);
  out.part("index_", plan.indices).part("output_", plan.output);
  out.line("default_zero_point", plan.default_zero_point);
  out.line("elements_per_thread", plan.elements_per_thread)
      .line("threads_per_group", plan.group_size);
  out.line("source_index", plan.source_index).line("output_index", plan.output_index);
  out.line("table_segments", plan.table_segments).line("rows_per_segment", plan.rows_per_segment);
  out.line("output_segments", plan.output_segments)
      .line("tokens_per_segment", plan.tokens_per_segment);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
