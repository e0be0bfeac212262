// Lets `describe` and `to_string` print the plan of a GEMM, as lines of key=value.
#pragma once

#include "../ops/gemm/plan.hpp"
#include "launch.hpp"
#include "layout.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void write(Writer& out, const GemmPiece& piece) noexcept {
  out.line("batch", piece.batch).line("m", piece.m).line("n", piece.n);
  out.line("a_offset_elements", piece.a_offset_elements)
      .line("b_offset_elements", piece.b_offset_elements);
  out.line("c_offset_elements", piece.c_offset_elements)
      .line("tiles_m", piece.tiles_m)
      .line("tiles_n", piece.tiles_n);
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

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
