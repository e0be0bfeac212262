// The size at which runs of serial work are best split, so that they fill a device.
#pragma once

#include "../core/size.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Serial work that can be split, such as the keys of one sequence or the items of one row.
struct SerialRun {
  Size steps;       ///< The length of the run.
  Size copies = 1;  ///< How many independent runs have this length.
};

/// The number of splits that a run of `steps` makes. An empty run has one, which writes its result.
[[nodiscard]] constexpr Size count_splits(Size steps, Size steps_per_split) noexcept {
  return max_of(ceil_div(steps, steps_per_split), 1);
}

namespace detail {

/// Filling a device never adds more groups than this many for each of its slots.
inline constexpr uint64_t most_waves = 16;

/// A kernel on its device, as far as the size of a split depends on them. All numbers are positive.
struct SplitTarget {
  uint64_t cores = 1;
  uint64_t resident_groups = 1;  ///< The groups of the kernel that share a core.
  uint64_t groups_per_item = 1;  ///< Each split of each run is launched this many times.
  uint64_t tile = 1;             ///< The steps that a group takes at a time.
  uint64_t tile_bytes = 1;       ///< The bytes that a group reads for one tile.
};

/// The work items of all runs, when each is split every `size` steps.
template <class RunAt>
constexpr Size count_items(uint64_t runs, const RunAt& run_at, Size size) noexcept {
  Size items = 0;
  for (uint64_t i = 0; i < runs; ++i) {
    const SerialRun run = run_at(i);
    items = items + count_splits(run.steps, size) * run.copies;
  }
  return items;
}

/// The fewest tiles per split that make at most `items` work items, or else `longest`, which is the
/// tiles of the longest run.
template <class RunAt>
constexpr uint64_t least_split(uint64_t runs, const RunAt& run_at, uint64_t tile, uint64_t longest,
                               Size items) noexcept {
  const auto is_too_short = [&](uint64_t tiles) {
    return count_items(runs, run_at, Size{tiles} * tile) > items;
  };
  return bisect(0, longest - 1, is_too_short) + 1;
}

/// The tiles per split that finish soonest, from 1 to `longest`. `run_at(i)` gives a valid
/// `SerialRun`, and the longest of them has `longest` >= 1 tiles.
template <class RunAt>
constexpr uint64_t best_split(const SplitTarget& target, uint64_t runs, const RunAt& run_at,
                              uint64_t longest) noexcept {
  if (longest <= 3) return longest;
  const Size slots = Size{target.cores} * target.resident_groups;
  return least_split(runs, run_at, target.tile, longest, slots / target.groups_per_item);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
