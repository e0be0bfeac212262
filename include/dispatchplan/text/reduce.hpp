// Describes a reduction.
#pragma once

#include "../ops/reduce.hpp"
#include "launch.hpp"
#include "layout.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

template <class Out>
constexpr void write(Out& out, const ReducePass& pass, const ReducePiece& piece) noexcept {
  write(out, piece.launch);
  out.line("pass_length", pass.length).line("pass_row_stride_elements", pass.row_stride_elements);
  out.line("pass_output_length", pass.output_length)
      .line("pass_tail", pass.tail)
      .line("pass_fill_bits", pass.fill_bits);
  out.part("pass_input_", pass.input).part("pass_output_", pass.output);
  out.line("piece_input_offset_elements", piece.input_offset_elements);
  out.line("piece_output_offset_elements", piece.output_offset_elements)
      .line("piece_length", piece.length);
}

template <class Out>
constexpr void write(Out& out, const ReducePlan& plan) noexcept {
  Size count = 0;
  for (const ReducePass& pass : plan) {
    count = count + pass.size();
  }
  bool pending = out.launches(out.checks.size("launch count", count));
  uint64_t rest = out.launch;
  for (uint64_t i = 0; pending; ++i) {
    const ReducePass pass = plan[i];
    pending = rest >= pass.size();
    if (pending) {
      rest -= pass.size();
    } else {
      write(out.line("pass", i), pass, pass[rest]);
    }
  }
  out.line("passes", plan.size())
      .line("items_per_group", plan.tile)
      .line("threads_per_group", plan.group_size);
  out.line("scratch_bytes", plan.scratch_bytes);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
