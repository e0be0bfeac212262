// Describes a `GemmChoice` or a `GemmRanking`. Neither dispatchplan.hpp nor model.hpp includes this
// header, since it would bring the cost model of ops/gemm/choose.hpp into programs that choose no
// tile.
#pragma once

#include "../ops/gemm/choose.hpp"
#include "error.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The numbers by which `describe` names a GEMM kernel in its text.
constexpr Dims numbers_of(const GemmKernel& kernel) noexcept {
  return {kernel.tile_m.unchecked(),      kernel.tile_n.unchecked(),  kernel.tile_k.unchecked(),
          kernel.stages.unchecked(),      kernel.threads.unchecked(), kernel.registers.unchecked(),
          kernel.shared_bytes.unchecked()};
}

constexpr void write(Writer& out, const GemmChoice& choice) noexcept {
  out.line("candidate", choice.index).line("tile", numbers_of(choice.kernel));
  out.line("split_k", choice.split_k).line("estimate_ps", choice.picoseconds);
}

/// Writes a line for each choice, from `rank_1` on: the kernel's numbers, and then the split.
constexpr void write(Writer& out, const GemmRanking& ranking) noexcept {
  for (uint32_t place = 0; place < ranking.size(); ++place) {
    Dims numbers = numbers_of(ranking[place].kernel);
    numbers.push_back(ranking[place].split_k);
    out.line("rank_", place + 1, numbers);
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
