// The largest step through an extent whose footprint fits a budget.
#pragma once

#include "../core/checks.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The extent and the budget that `solve_step` works with. Steps are in the unit of the extent.
struct StepRequest {
  Size extent;
  Size budget_bytes;
  Size alignment = 1;           ///< Every step but the preferred one is a multiple of it.
  OptionalSize preferred = {};  ///< Tried first, even if it exceeds the extent.
};

/// A step that fits.
struct Step {
  uint64_t size = 0;
  uint64_t count = 0;  ///< Steps that cover the extent; 0 if that is empty.
  uint64_t footprint_bytes = 0;
};

/// Gives the preferred step if it fits, else the whole aligned extent if that does, else the
/// largest aligned step below it that does. `footprint(step)` gives bytes as a `Size` or an
/// integer. Apart from the first two tries it must not shrink as the step grows; it is called O(log
/// extent) times. A refusal gives the bytes needed at the smallest step, and the budget.
template <class Footprint>
constexpr Result<Step> solve_step(const StepRequest& request, const Footprint& footprint) noexcept {
  Checks checks;
  const uint64_t extent = checks.size("extent", request.extent);
  const uint64_t budget = checks.size("budget bytes", request.budget_bytes);
  const uint64_t alignment = checks.positive("step alignment", request.alignment);
  const uint64_t steps = detail::divide_up(detail::larger(extent, uint64_t{1}), alignment);
  const uint64_t all = checks.size("aligned extent", Size{steps} * alignment);
  uint64_t step = checks.positive("preferred step", request.preferred.value_or(all));
  if (!checks.ok()) return checks.error();

  Size bytes = footprint(step);
  const auto take_if_it_fits = [&](uint64_t n) {
    const Size needed = footprint(n * alignment);
    if (!needed.fits(budget) && n > 1) return false;
    step = n * alignment;  // The smallest is taken in any case, for the refusal to name.
    bytes = needed;
    return true;
  };
  if (!bytes.fits(budget) && (step == all || !take_if_it_fits(steps))) {
    detail::bisect(0, steps - 1, take_if_it_fits);
  }
  checks.at_most(Exceeded::shared_memory, "bytes needed at the smallest step", bytes, budget,
                 "shrink the other dimensions, or give a larger budget");
  return checks.result(Step{step, detail::divide_up(extent, step), bytes.value()});
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
