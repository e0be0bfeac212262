// Finds the size at which to test a launch site.
#pragma once

#include "checks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The largest size from `low` to `high` that `accepts(size)` does not refuse. That function
/// returns the `Result` of a dry `call` or of any planner. A refusal of `low` is passed on.
///
/// A kernel whose integers are narrower than its description says goes wrong only near that size,
/// so run it there once. The search bisects, so every smaller size must be accepted too. If only
/// multiples of n are accepted, search over size / n.
template <class Accepts>
constexpr Result<uint64_t> largest_accepted(Size low, Size high, const Accepts& accepts) {
  Checks checks;
  const uint64_t first = checks.size("low", low);
  const uint64_t last = checks.at_least(ErrorCode::too_small, "high", high, first, "swap the two");
  if (!checks.ok()) return checks.error();
  if (const auto least = accepts(first); !least) return least.error();
  return detail::bisect(first, last, [&](uint64_t n) { return static_cast<bool>(accepts(n)); });
}

DISPATCHPLAN_END_NAMESPACE
