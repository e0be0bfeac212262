// An example of a guard that is bound to one architecture.
#pragma once

#include "../ops/gemm/request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// vLLM's rule for AITER's tuned GEMM on gfx950, for `GemmRequest::guard`: M * N stays below 2^31,
/// and max(M, N) * K * element bytes below 2^32. Every other architecture passes.
constexpr Error gfx950_guard(const Limits& limits, const GemmRequest& request, Size m,
                             Size n) noexcept {
  if (limits.architecture != "gfx950") return {};
  const auto refusal = [](const char* quantity, Size value, int64_t limit) {
    return Error{value.ok() ? ErrorCode::index_limit : ErrorCode::overflow, quantity, value.raw(),
                 limit, "the tuned gfx950 kernel has 32-bit offsets; use Split, or fall back"};
  };
  if (!(m * n).fits(INT32_MAX)) return refusal("M * N", m * n, INT32_MAX);
  const uint32_t a_bits = bits_of(request.a.type);
  const uint32_t b_bits = bits_of(request.b.type);
  const Size bytes = ceil_div(
      (m.unchecked() > n.unchecked() ? m : n) * request.k * (a_bits > b_bits ? a_bits : b_bits), 8);
  return bytes.fits(UINT32_MAX) ? Error{}
                                : refusal("max(M, N) * K * element bytes", bytes, UINT32_MAX);
}

DISPATCHPLAN_END_NAMESPACE
