// Describes the plans of a chunked layer.
#pragma once

#include "../ops/chunked/ascend.hpp"
#include "../ops/chunked/gpu.hpp"
#include "launch.hpp"
#include "layout.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void write(Writer& out, const ChunkedDims& dims) noexcept {
  out.line("batch", dims.batch).line("tokens", dims.tokens).line("chunk", dims.chunk);
  out.line("key_heads", dims.key_heads)
      .line("value_heads", dims.value_heads)
      .line("dk", dims.dk)
      .line("dv", dims.dv);
}

template <class Footprint>
constexpr void describe_keys(Writer& out, const AscendPlan<Footprint>& plan,
                             const KernelLaunch& /*shown*/) noexcept {
  write(out, plan.dims);
  out.line("cores", plan.cores).line("ub_bytes", plan.buffer_bytes);
  out.line("num_chunks", plan.num_chunks).line("pad_size", plan.pad_size);
  out.line("cube_dk", plan.cube_dk)
      .line("tiling_key", plan.tiling_key)
      .line("align_k", plan.align_k);
  out.line("v_step", plan.v_step)
      .line("v_tile_count", plan.v_tile_count)
      .line("fast_path", plan.fast_path);
  out.line("queue_bytes", plan.queue_bytes)
      .line("scratch_bytes", plan.scratch_bytes)
      .line("rest_bytes", plan.rest_bytes);
  out.line("items", plan.items).line("block_dim", plan.block_dim);
  out.line("state_row_elements", plan.state_row_elements);
  out.line("reserve_bytes", plan.reserve_bytes)
      .line("state_bytes", plan.state_bytes)
      .line("required_bytes", plan.required_bytes)
      .line("workspace_bytes", plan.workspace_bytes);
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
  out.line("num_chunks", plan.num_chunks)
      .line("is_bound", plan.is_bound)
      .line("scan_v_tiles", plan.scan_v_tiles);
  out.part("gate_sums_", plan.gate_sums).part("a_", plan.a).part("w_", plan.w).part("u_", plan.u);
  out.part("new_v_", plan.new_v)
      .part("output_", plan.output)
      .part("h_", plan.h)
      .part("final_state_", plan.final_state)
      .part("a_fp32_", plan.a_fp32);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
