// For running another project's kernel on this library's plans: the limits of AITER's tuned GEMM on
// AMD's gfx950. This is also an example of a guard that holds for only one architecture.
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
  const Size bits = max_of(bits_of(request.a.type), bits_of(request.b.type));
  const Size bytes = ceil_div(max_of(m, n) * request.k * bits, 8);
  return bytes.fits(UINT32_MAX) ? Error{}
                                : refusal("max(M, N) * K * element bytes", bytes, UINT32_MAX);
}

DISPATCHPLAN_END_NAMESPACE
