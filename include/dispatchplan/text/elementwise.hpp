// Describes an elementwise plan.
#pragma once

#include "../ops/elementwise.hpp"
#include "launch.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

template <class Out>
constexpr void write(Out& out, const ElementwisePlan& plan) noexcept {
  if (out.launches(plan.size())) {
    const ElementwisePiece piece = plan[out.launch];
    write(out, piece.launch);
    out.line("needs_guard", piece.needs_guard).line("piece_shape", piece.shape);
    out.line("piece_offset_elements", piece.offset_elements)
        .line("piece_size_bytes", piece.size_bytes);
  }
  out.line("vector_width", plan.vector_width)
      .line("threads_per_group", plan.group_size)
      .line("shape", plan.shape);
  for (uint32_t i = 0; i < plan.strides.size(); ++i) {
    out.line("strides_", i, plan.strides[i]);
  }
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
