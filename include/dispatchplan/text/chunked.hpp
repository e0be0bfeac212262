// Describes the plans of a chunked layer.
#pragma once

#include "../ops/chunked/ascend.hpp"
#include "../ops/chunked/gpu.hpp"
#include "launch.hpp"
#include "layout.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

template <class Out>
constexpr void write(Out& out, const ChunkedDims& dims) noexcept {
  out.line("batch", dims.batch).line("tokens", dims.tokens).line("chunk", dims.chunk);
  out.line("key_heads", dims.key_heads)
      .line("value_heads", dims.value_heads)
      .line("dk", dims.dk)
      .line("dv", dims.dv);
}

template <class Out, class Footprint>
constexpr void write(Out& out, const AscendPlan<Footprint>& plan) noexcept {
  write(out, plan.dispatch);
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
  out.line("state_bytes", plan.state_bytes)
      .line("required_bytes", plan.required_bytes)
      .line("workspace_bytes", plan.workspace_bytes);
  write(out, plan.on_chip().regions);
}

template <class Out>
constexpr void write(Out& out, const ChunkedTensor& tensor) noexcept {
  out.line("bytes", tensor.bytes).line("index", tensor.index);
}

template <class Out>
constexpr void write(Out& out, const ChunkedPlan& plan) noexcept {
  struct Named {
    const char* name;
    const Dispatch& dispatch;
  };
  const Named steps[] = {{"gate", plan.gate_step},
                         {"solve", plan.solve_step},
                         {"wu", plan.wu_step},
                         {"scan", plan.scan_step},
                         {"output", plan.output_step}};
  Size count = 0;
  for (const Named& step : steps) {
    count = count + step.dispatch.size();
  }
  out.launches(out.checks.size("launch count", count));
  Size first = 0;
  for (const Named& step : steps) {
    const Size end = first + step.dispatch.size();
    if (first.value() <= out.launch && out.launch < end.value()) {
      write(out.line("step", step.name), step.dispatch[out.launch - first.value()]);
    }
    out.line(step.name, "_launches", step.dispatch.size());
    if (!step.dispatch.empty()) out.line(step.name, "_groups", step.dispatch[0].groups);
    first = end;
  }
  write(out, plan.dims);
  out.line("num_chunks", plan.num_chunks)
      .line("is_bound", plan.is_bound)
      .line("scan_v_tiles", plan.scan_v_tiles);
  out.part("gate_sums_", plan.gate_sums).part("a_", plan.a).part("w_", plan.w).part("u_", plan.u);
  out.part("new_v_", plan.new_v)
      .part("output_", plan.output)
      .part("h_", plan.h)
      .part("final_state_", plan.final_state);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
