// Describes the plans of the operators in dispatchplan.hpp: elementwise, reduce, GEMM, gather and
// chunked.
#pragma once

#include "../ops/chunked/ascend.hpp"
#include "../ops/chunked/gpu.hpp"
#include "../ops/elementwise.hpp"
#include "../ops/gather/plan.hpp"
#include "../ops/gemm/plan.hpp"
#include "../ops/reduce.hpp"
#include "launch.hpp"
#include "layout.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void describe_keys(Writer& out, const ElementwisePlan& plan,
                             const KernelLaunch& shown) noexcept {
  if (!plan.empty()) {
    const ElementwisePiece piece = plan[shown.part];
    out.line("needs_guard", piece.needs_guard).line("piece_shape", piece.shape);
    out.line("piece_offset_elements", piece.offset_elements);
    out.line("piece_size_bytes", piece.size_bytes);
  }
  out.line("vector_width", plan.vector_width).line("threads_per_group", plan.group_size);
  out.line("shape", plan.shape);
  for (uint32_t i = 0; i < plan.strides.size(); ++i) {
    out.line("strides_", i, plan.strides[i]);
  }
}

constexpr void describe_keys(Writer& out, const ReducePlan& plan,
                             const KernelLaunch& shown) noexcept {
  if (!plan.empty()) {
    const ReducePass pass = plan[shown.part];
    out.line("pass", shown.part).line("pass_length", pass.length);
    out.line("pass_row_stride_elements", pass.row_stride_elements);
    out.line("pass_output_length", pass.output_length);
    out.line("pass_tail", pass.tail).line("pass_fill_bits", pass.fill_bits);
    out.part("pass_input_", pass.input).part("pass_output_", pass.output);
    // Each pass's launches follow those of the passes before it.
    uint64_t i = out.launch;
    for (uint64_t earlier = 0; earlier < shown.part; ++earlier) {
      i -= plan[earlier].size();
    }
    out.line("piece_input_offset_elements", pass[i].input_offset_elements);
    out.line("piece_output_offset_elements", pass[i].output_offset_elements);
    out.line("piece_length", shown.piece.shape[1]);
  }
  out.line("passes", plan.size()).line("items_per_group", plan.tile);
  out.line("threads_per_group", plan.group_size);
  out.line("scratch_bytes", plan.scratch_bytes);
  if (plan.second_scratch_bytes != 0) out.line("second_scratch_bytes", plan.second_scratch_bytes);
}

constexpr void write(Writer& out, const GemmPiece& piece) noexcept {
  out.line("batch", piece.batch).line("m", piece.m).line("n", piece.n);
  out.line("a_offset_elements", piece.a_offset_elements);
  out.line("b_offset_elements", piece.b_offset_elements);
  out.line("c_offset_elements", piece.c_offset_elements).line("tiles_m", piece.tiles_m);
  out.line("tiles_n", piece.tiles_n);
}

constexpr void describe_keys(Writer& out, const GemmPlan& plan,
                             const KernelLaunch& shown) noexcept {
  if (!plan.empty()) out.line("step", shown.kernel).part("piece_", plan[shown.part]);
  out.line("pieces", plan.size());
  out.line("tiles_m", plan.tiles_m).line("tiles_n", plan.tiles_n).line("tiles_k", plan.tiles_k);
  out.line("tail_m", plan.tail_m).line("tail_n", plan.tail_n).line("tail_k", plan.tail_k);
  out.line("split_k", plan.split_k).line("k_per_split", plan.k_per_split);
  out.line("workspace_bytes", plan.workspace_bytes);
  if (plan.lock_bytes != 0) out.line("lock_bytes", plan.lock_bytes);
  out.line("resident_groups", plan.resident_groups);
  write(out, plan.waves);
}

constexpr void write(Writer& out, const GatherBuffer& buffer) noexcept {
  out.line("bytes", buffer.bytes).line("row_stride_bits", buffer.row_stride_bits);
}

constexpr void write(Writer& out, const GatherMap<uint64_t>& map) noexcept {
  out.line("tokens", map.tokens).line("first_token", map.first_token);
  out.line("table_rows", map.table_rows).line("first_row", map.first_row).line("rows", map.rows);
  out.line("row_elements", map.row_elements).line("row_stride", map.row_stride);
  out.line("quant_length", map.quant_length).line("quant_stride", map.quant_stride);
  out.line("block", map.block).line("blocks", map.blocks);
  out.line("zero_point_blocks", map.zero_point_blocks);
  out.line("bits", map.bits).line("block_bytes", map.block_bytes);
  if (map.scale_x_count == 0) return;
  out.line("scale_x_share", map.scale_x_share).line("scale_x_count", map.scale_x_count);
  out.line("scale_z_share", map.scale_z_share).line("scale_z_count", map.scale_z_count);
}

constexpr void write(Writer& out, const GatherPass& pass) noexcept {
  out.line("pass_table_segment", pass.table_segment);
  out.line("pass_output_segment", pass.output_segment);
  out.line("pass_tokens", pass.tokens);
  out.part("pass_data_", pass.data).part("pass_scale_", pass.scales);
  out.part("pass_zero_point_", pass.zero_points);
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
  out.line("elements_per_thread", plan.elements_per_thread);
  out.line("threads_per_group", plan.group_size);
  out.line("source_index", plan.source_index).line("output_index", plan.output_index);
  out.line("table_segments", plan.table_segments).line("rows_per_segment", plan.rows_per_segment);
  out.line("output_segments", plan.output_segments);
  out.line("tokens_per_segment", plan.tokens_per_segment);
}

constexpr void write(Writer& out, const ChunkedDims& dims) noexcept {
  out.line("batch", dims.batch).line("tokens", dims.tokens).line("chunk", dims.chunk);
  out.line("key_heads", dims.key_heads).line("value_heads", dims.value_heads).line("dk", dims.dk);
  out.line("dv", dims.dv);
}

template <class Footprint>
constexpr void describe_keys(Writer& out, const AscendPlan<Footprint>& plan,
                             const KernelLaunch& /*shown*/) noexcept {
  write(out, plan.dims);
  out.line("cores", plan.cores).line("ub_bytes", plan.buffer_bytes);
  out.line("num_chunks", plan.num_chunks).line("pad_size", plan.pad_size);
  out.line("cube_dk", plan.cube_dk).line("tiling_key", plan.tiling_key);
  out.line("align_k", plan.align_k);
  out.line("v_step", plan.v_step).line("v_tile_count", plan.v_tile_count);
  out.line("fast_path", plan.fast_path);
  out.line("queue_bytes", plan.queue_bytes).line("scratch_bytes", plan.scratch_bytes);
  out.line("rest_bytes", plan.rest_bytes);
  out.line("items", plan.items).line("block_dim", plan.block_dim);
  out.line("state_row_elements", plan.state_row_elements);
  out.line("reserve_bytes", plan.reserve_bytes).line("state_bytes", plan.state_bytes);
  out.line("required_bytes", plan.required_bytes).line("workspace_bytes", plan.workspace_bytes);
  write(out, plan.on_chip().regions);
}

constexpr void write(Writer& out, const ChunkedTensor& tensor) noexcept {
  out.line("bytes", tensor.bytes).line("index", tensor.index);
}

constexpr void write_step(Writer& out, const char* name, const Dispatch& step) noexcept {
  out.line(name, "_launches", step.size());
  if (!step.empty()) out.line(name, "_groups", step[0].groups);
}

constexpr void describe_keys(Writer& out, const ChunkedPlan& plan,
                             const KernelLaunch& shown) noexcept {
  const char* const conventions[] = {"plain", "fla-0.5", "fla-0.6", "fla-0.6.1"};
  if (!plan.empty()) out.line("step", shown.kernel);
  out.line("convention", conventions[smaller(static_cast<int>(plan.convention), 3)]);
  write_step(out, "zero", plan.zero_step);
  write_step(out, "gate", plan.gate_step);
  write_step(out, "kkt", plan.kkt_step);
  write_step(out, "solve", plan.solve_step);
  write_step(out, "wu", plan.wu_step);
  write_step(out, "scan", plan.scan_step);
  write_step(out, "output", plan.output_step);
  write(out, plan.dims);
  out.line("num_chunks", plan.num_chunks).line("is_bound", plan.is_bound);
  out.line("scan_v_tiles", plan.scan_v_tiles);
  out.part("gate_sums_", plan.gate_sums).part("a_", plan.a).part("w_", plan.w).part("u_", plan.u);
  out.part("new_v_", plan.new_v).part("output_", plan.output).part("h_", plan.h);
  out.part("final_state_", plan.final_state).part("a_fp32_", plan.a_fp32);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
