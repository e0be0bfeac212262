// Describes a GEMM.
#pragma once

#include "../ops/gemm/plan.hpp"
#include "launch.hpp"
#include "layout.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

template <class Out>
constexpr void write(Out& out, const GemmPiece& piece) noexcept {
  out.line("batch", piece.batch).line("m", piece.m).line("n", piece.n);
  out.line("a_offset_elements", piece.a_offset_elements)
      .line("b_offset_elements", piece.b_offset_elements);
  out.line("c_offset_elements", piece.c_offset_elements)
      .line("tiles_m", piece.tiles_m)
      .line("tiles_n", piece.tiles_n);
}

template <class Out>
constexpr void write(Out& out, const GemmPlan& plan) noexcept {
  const uint64_t per_piece = plan.workspace_bytes == 0 ? 1 : 2;  // The GEMM, and then its sum.
  if (out.launches(out.checks.size("launch count", Size{plan.size()} * per_piece))) {
    const GemmPiece piece = plan[out.launch / per_piece];
    const bool is_sum = out.launch % per_piece == 1;
    write(out.line("step", is_sum ? "sum" : "gemm"), is_sum ? piece.sum[0] : piece.launch);
    out.part("piece_", piece);
  }
  out.line("pieces", plan.size());
  out.line("tiles_m", plan.tiles_m).line("tiles_n", plan.tiles_n).line("tiles_k", plan.tiles_k);
  out.line("tail_m", plan.tail_m).line("tail_n", plan.tail_n).line("tail_k", plan.tail_k);
  out.line("split_k", plan.split_k).line("k_per_split", plan.k_per_split);
  out.line("workspace_bytes", plan.workspace_bytes).line("must_zero_c", plan.must_zero_c);
  out.line("resident_groups", plan.resident_groups);
  write(out, plan.waves);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
