// An example of a guard that is bound to one architecture.
#pragma once

#include "../ops/gemm/request.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// vLLM's rule for AITER's tuned GEMM on gfx950, for `GemmRequest::guard`: M * N stays below 2^31,
/// and max(M, N) * K * element bytes below 2^32. Every other architecture passes.
constexpr Error gfx950_guard(const Limits& limits, const GemmRequest& request, Size m,
                             Size n) noexcept {
  if (!(limits.architecture == "gfx950")) return {};
  const char* help = "the tuned gfx950 kernel has 32-bit offsets; use Split, or fall back";
  const uint32_t bits = detail::larger(bits_of(request.a.type), bits_of(request.b.type));
  detail::Checks checks;
  checks.at_most(ErrorCode::index_limit, "M * N", m * n, INT32_MAX, help);
  checks.at_most(ErrorCode::index_limit, "max(M, N) * K * element bytes",
                 detail::bytes_of(detail::larger(m, n) * request.k, bits), UINT32_MAX, help);
  return checks.error();
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
