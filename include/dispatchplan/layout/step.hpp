// Finds how much of an extent can be worked on at a time, within a budget of memory.
//
// An NPU kernel keeps its buffers in a small on-chip memory, and walks a long axis in steps. The
// caller gives the bytes that a step of any size needs, and the solver bisects for the largest step
// that fits.
//
//     StepRequest request;
//     request.extent = columns;
//     request.budget_bytes = 196608;
//     auto step = solve_step(request, [](Size n) { return n * 8; });
#pragma once

#include "../core/checks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The question for `solve_step`. A step is the number of items that a kernel works on at a time.
struct StepRequest {
  Size extent;         ///< The items of all steps together. This is required.
  Size budget_bytes;   ///< The memory, usually on chip, that a step may use. This is required.
  Size alignment = 1;  ///< A step is a multiple of this many items, unless it is `preferred`.
  /// A step to take if it fits the budget, even if it exceeds the extent.
  OptionalSize preferred = {};
};

/// The answer of `solve_step`: how many items a kernel can work on at a time within its memory.
struct Step {
  uint64_t size = 0;             ///< The items of one step.
  uint64_t count = 0;            ///< The steps that cover the extent, or 0 for an empty extent.
  uint64_t footprint_bytes = 0;  ///< The memory that one step needs.
};

/// Finds how many items of an extent a kernel can work on at a time, where `footprint(n)` returns
/// the bytes that n items need. The step is the preferred one if that fits the budget, and
/// otherwise the largest aligned one that fits, up to the whole extent. The footprint must not
/// shrink as n grows, except at the preferred step and the whole extent, and is called O(log
/// extent) times. If no step fits, the refusal has the bytes of the smallest step.
template <class Footprint>
constexpr Result<Step> solve_step(const StepRequest& request, const Footprint& footprint) noexcept {
  Checks checks;
  const uint64_t extent = checks.size("extent", request.extent);
  const uint64_t budget = checks.size("budget bytes", request.budget_bytes);
  const uint64_t alignment = checks.positive("step alignment", request.alignment);
  const uint64_t units = detail::divide_up(detail::larger(extent, uint64_t{1}), alignment);
  const uint64_t all = checks.size("aligned extent", Size{units} * alignment);
  uint64_t step = checks.positive("preferred step", request.preferred.value_or(all));
  if (!checks.ok()) return checks.error();

  Size bytes = footprint(step);
  // This keeps the bytes of each step that passes, since a footprint is costly to compute again.
  const auto take_if_it_fits = [&](uint64_t n) {
    const Size needed = footprint(n * alignment);
    if (!needed.fits(budget) && n > 1) return false;
    step = n * alignment;  // The smallest is taken in any case, for the refusal to name.
    bytes = needed;
    return true;
  };
  if (!bytes.fits(budget) && (step == all || !take_if_it_fits(units))) {
    detail::bisect(0, units - 1, take_if_it_fits);
  }
  checks.at_most(Exceeded::shared_memory, "bytes needed at the smallest step", bytes, budget,
                 "shrink the other dimensions, or give a larger budget");
  return checks.result(Step{step, detail::divide_up(extent, step), bytes.unchecked()});
}

DISPATCHPLAN_END_NAMESPACE
