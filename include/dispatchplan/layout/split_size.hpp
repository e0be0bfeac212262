// The size at which runs of serial work are best split, so that they fill a device.
//
// Every size reads the same bytes, so sizes differ only in the time that they lose. Long splits end
// with too few groups running to keep memory busy. Short splits pay for more waves and for more
// partial results. The rule estimates both losses for a few sizes, and takes the least.
// A wave is the groups that the device runs at once. bench/splits/README.md explains the formulas.
#pragma once

#include "../core/size.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Serial work that can be split, such as the keys of one sequence or the items of one row.
struct SerialRun {
  Size length;      ///< The elements of one row or sequence. This is required.
  Size copies = 1;  ///< The number of rows or sequences that have this length.
};

/// The number of parts that `length` elements make if they are split after every `split_size`. A
/// length of 0 still makes one part, since some group must write its result.
[[nodiscard]] constexpr Size count_splits(Size length, Size split_size) noexcept {
  return max_of(ceil_div(length, split_size), 1);
}

namespace detail {

/// `splits::fill_device` adds at most this many waves of groups.
inline constexpr uint64_t most_waves = 16;

/// A kernel on its device, as far as the size of a split depends on them. The plain integers are
/// positive.
struct SplitTarget {
  uint64_t cores = 1;
  uint64_t resident_groups = 1;  ///< The groups of the kernel that share a core.
  uint64_t groups_per_item = 1;  ///< Each split of each run is launched this many times.
  uint64_t tile = 1;             ///< The elements that a group takes at a time.
  uint64_t tile_bytes = 1;       ///< The bytes that a group reads for one tile.
  Size tile_products = 0;        ///< The multiply-adds that a group does for one tile.
  Size partial_bytes = 0;        ///< The bytes of partial results that a group writes.
  Size shared_bytes = 0;         ///< The shared memory in which a group buffers its tiles.
  uint64_t merged_at_once = 32;  ///< The splits of a run that the second launch loads at a time.
};

/// The constants of the rule, which bench/splits fits to timings of many kernels on an H100.
struct SplitCosts {
  /// The rate at which each core writes and reads partial results, which mostly stay in the cache.
  uint64_t partials_gb_per_s = 196;
  uint64_t group_gb_per_s = 82;  ///< The rate at which one group works through a loaded tile.
  uint64_t latency_ns = 653;     ///< The wait for a load, divided among the tiles in flight.
  uint64_t wave_ns = 1421;       ///< The start of each wave of groups after the first.
  uint64_t combine_ns = 2445;    ///< The launch that combines the partial results.
  uint64_t merge_ns = 1988;      ///< One round of loads in that launch.
  /// The work in short splits, as a share of one wave's, at which groups no longer end together.
  uint64_t scatter_percent = 17;
  /// The share of a split's time that the device idles at the end, if groups do not end together.
  uint64_t drain_percent = 36;
  uint64_t products_per_ns = 393;  ///< The rate at which one group does multiply-adds.
};

/// The number of splits, or work items, of all runs when each is split every `size` elements.
template <class RunAt>
constexpr Size count_items(uint64_t runs, const RunAt& run_at, Size size) noexcept {
  Size items = 0;
  for (uint64_t i = 0; i < runs; ++i) {
    const SerialRun run = run_at(i);
    items = items + count_splits(run.length, size) * run.copies;
  }
  return items;
}

/// The fewest tiles per split that make at most `items` work items, or else `longest`, which is the
/// tiles of the longest run.
template <class RunAt>
constexpr uint64_t least_split(uint64_t runs, const RunAt& run_at, uint64_t tile, uint64_t longest,
                               Size items) noexcept {
  const auto is_too_short = [&](uint64_t tiles) {
    return less(items, count_items(runs, run_at, Size{tiles} * tile));
  };
  return bisect(0, longest - 1, is_too_short) + 1;
}

/// Counts the groups at one split size. A group is long if its split is more than half that size.
struct SplitGroups {
  Size all = 0;
  Size long_ones = 0;
  Size short_length = 0;  ///< The elements of all the groups that are not long.
};

/// Counts the groups at `tiles` per split, which is at most the tiles of the longest run.
template <class RunAt>
constexpr SplitGroups count_groups(const SplitTarget& target, uint64_t runs, const RunAt& run_at,
                                   uint64_t tiles) noexcept {
  const uint64_t size = tiles * target.tile;  // This is below 2^64, since it pads a valid size.
  SplitGroups items;
  for (uint64_t i = 0; i < runs; ++i) {
    const SerialRun run = run_at(i);
    const uint64_t before = last_of(run.length).unchecked() / size;
    const uint64_t last = run.length.unchecked() - before * size;
    const bool is_long = last > tiles / 2 * target.tile;
    items.all = items.all + run.copies * (before + 1);
    items.long_ones = items.long_ones + run.copies * (is_long ? before + 1 : before);
    items.short_length = items.short_length + run.copies * (is_long ? 0 : last);
  }
  const Size each = target.groups_per_item;
  return {items.all * each, items.long_ones * each, items.short_length * each};
}

/// The tiles that a group loads at once: as many as its shared memory holds, from 1 to 4.
constexpr Size buffered_tiles(const SplitTarget& target) noexcept {
  return min_of(max_of(target.shared_bytes / target.tile_bytes, 1), 4);
}

/// The nanoseconds that a group takes for one tile, if memory is not busy.
constexpr Size lone_tile_ns(const SplitTarget& target, const SplitCosts& costs) noexcept {
  const Size work_ns = max_of(Size{target.tile_bytes} / costs.group_gb_per_s,
                              target.tile_products / costs.products_per_ns);
  return costs.latency_ns / buffered_tiles(target) + work_ns;
}

/// The nanoseconds that the device idles while the last groups finish, at `tiles` per split. One
/// group's bandwidth differs widely between kernels, so only a full wave counts as busy.
constexpr Size idle_ns(const SplitTarget& target, const SplitCosts& costs,
                       const SplitGroups& groups, Size tiles) noexcept {
  const Size wave = Size{target.cores} * target.resident_groups;
  const Size split_ns = tiles * lone_tile_ns(target, costs);
  const auto idle_with = [&](Size running) {
    const Size missing = wave - min_of(running, wave);
    return split_ns * missing / wave * missing / wave;
  };
  // Long splits end together, so their last wave decides. Short splits make the ends scatter.
  const Size in_step = idle_with(last_of(groups.long_ones) % wave + 1);
  const Size scattered = max_of(idle_with(groups.long_ones), split_ns * costs.drain_percent / 100);
  const Size short_percent = groups.short_length * 100 / (wave * tiles * target.tile);
  const Size blur = min_of(short_percent, costs.scatter_percent);
  return (in_step * (costs.scatter_percent - blur) + scattered * blur) / costs.scatter_percent;
}

/// The nanoseconds that `groups` spend on starting each wave after the first.
constexpr Size waves_ns(const SplitTarget& target, const SplitCosts& costs, Size groups) noexcept {
  return last_of(groups) / target.cores / target.resident_groups * costs.wave_ns;
}

/// The nanoseconds that `groups` spend on waves, and on writing and reading their partial results.
constexpr Size groups_ns(const SplitTarget& target, const SplitCosts& costs, Size groups) noexcept {
  return waves_ns(target, costs, groups) +
         groups * target.partial_bytes * 2 / target.cores / costs.partials_gb_per_s;
}

/// The nanoseconds that `groups` lose, apart from idling, if the longest run has so many `splits`.
constexpr Size overhead_ns(const SplitTarget& target, const SplitCosts& costs, Size groups,
                           Size splits) noexcept {
  if (splits == 1) return waves_ns(target, costs, groups);
  return groups_ns(target, costs, groups) + costs.combine_ns +
         (splits - 1) * costs.merge_ns / target.merged_at_once;
}

/// Whether splitting may add so many `groups` to work of at most `tiles` in all.
///
/// More groups shorten the drain, which is the time in which the last ones finish, but add
/// overhead. The sum is least where the two are equal. It is so flat there that half as many groups
/// do nearly as well, so the limit is where the overhead is a quarter of the drain. That limit
/// grows only with the square root of the work, so a captured graph for long sequences reserves
/// little more than its forward passes use.
constexpr bool may_add(const SplitTarget& target, Size tiles, Size groups,
                       const SplitCosts& costs) noexcept {
  if (groups.fits(target.cores)) return true;
  if (!groups.fits(Size{target.cores} * target.resident_groups * most_waves)) return false;
  const Size drain_ns = tiles * lone_tile_ns(target, costs) * costs.drain_percent / 100;
  return !less(drain_ns / groups, groups_ns(target, costs, groups) * 4);
}

/// The most groups that `may_add` allows for work of at most `tiles` in all.
constexpr Size most_added_groups(const SplitTarget& target, Size tiles,
                                 const SplitCosts& costs) noexcept {
  const Size most = Size{target.cores} * target.resident_groups * most_waves;
  return bisect(target.cores, smaller(most.unchecked(), size_max),
                [&](uint64_t groups) { return may_add(target, tiles, groups, costs); });
}

/// The time that is lost at `tiles` per split. The defaults stand for a size that is not allowed.
struct SplitLoss {
  uint64_t tiles;
  Size overhead_ns = size_max;  ///< The part of the loss that shorter splits can only increase.
  Size total_ns = size_max;
};

/// The one of two split sizes that loses less time, or `a` on a tie.
constexpr SplitLoss lesser(const SplitLoss& a, const SplitLoss& b) noexcept {
  return less(b.total_ns, a.total_ns) ? b : a;
}

/// The tiles per split that finish soonest, from 1 to `longest`. `run_at(i)` gives a valid
/// `SerialRun`, and the longest of them has `longest` >= 1 tiles. If every estimate overflows, this
/// is the size that makes one wave of groups.
template <class RunAt>
constexpr uint64_t best_split(const SplitTarget& target, uint64_t runs, const RunAt& run_at,
                              uint64_t longest, const SplitCosts& costs) noexcept {
  const SplitGroups unsplit = count_groups(target, runs, run_at, longest);
  const Size all_tiles = unsplit.all * longest;
  const auto may_make = [&](Size groups) {
    return !less(unsplit.all, groups) || may_add(target, all_tiles, groups - unsplit.all, costs);
  };
  const auto tiles_to_make = [&](Size groups, uint64_t most_tiles) {
    if (!less(unsplit.all, groups)) return most_tiles;
    return least_split(runs, run_at, target.tile, most_tiles, groups / target.groups_per_item);
  };
  const auto loss_at = [&](uint64_t tiles) -> SplitLoss {
    const auto groups = tiles == longest ? unsplit : count_groups(target, runs, run_at, tiles);
    if (!may_make(groups.all)) return {tiles};
    const Size overhead = overhead_ns(target, costs, groups.all, divide_up(longest, tiles));
    return {tiles, overhead, overhead + idle_ns(target, costs, groups, tiles)};
  };

  // These two sizes make one group for each core, and as much of one wave as is allowed.
  const uint64_t per_core = tiles_to_make(target.cores, longest);
  const Size wave = Size{target.cores} * target.resident_groups;
  const Size allowed =
      may_make(wave) ? wave : unsplit.all + most_added_groups(target, all_tiles, costs);
  const uint64_t per_wave = wave == target.cores ? per_core : tiles_to_make(allowed, per_core);

  SplitLoss best = lesser({per_wave}, loss_at(longest));
  if (per_core * 2 < longest) best = lesser(best, loss_at(per_core * 2));
  if (per_core != per_wave) best = lesser(best, loss_at(per_core));
  // Each further size is about two thirds of the one before, and cuts the longest run evenly.
  for (uint64_t tiles = per_wave;; tiles = divide_up(longest, divide_up(longest, tiles * 2 / 3))) {
    const SplitLoss loss = loss_at(tiles);
    best = lesser(best, loss);
    if (tiles == 1 || !less(loss.overhead_ns, best.total_ns)) return best.tiles;
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
