// Describes an elementwise plan.
#pragma once

#include "../ops/elementwise.hpp"
#include "launch.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void describe_keys(Writer& out, const ElementwisePlan& plan,
                             const KernelLaunch& shown) noexcept {
  if (!plan.empty()) {
    const ElementwisePiece piece = plan[shown.part];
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

DISPATCHPLAN_END_NAMESPACE
