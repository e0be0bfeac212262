// Describes a reduction.
#pragma once

#include "../ops/reduce.hpp"
#include "launch.hpp"
#include "layout.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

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
  out.line("passes", plan.size())
      .line("items_per_group", plan.tile)
      .line("threads_per_group", plan.group_size);
  out.line("scratch_bytes", plan.scratch_bytes);
  if (plan.second_scratch_bytes != 0) out.line("second_scratch_bytes", plan.second_scratch_bytes);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
