// Shares out work of unequal cost, so that the busiest core has as little as possible.
#pragma once

#include "../core/checks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Whether `cores` suffice if each in turn takes items up to a cost of `load`, which is at least
/// every weight. Unless `starts` is null, it receives the first item of each further core in use.
template <class Int, class Weight>
constexpr bool fill_cores(uint64_t runs, uint64_t items_per_run, const Weight& weight_of,
                          uint64_t cores, uint64_t load, Int* starts = nullptr) noexcept {
  uint64_t core = 0;
  uint64_t room = load;
  for (uint64_t run = 0; run < runs; ++run) {
    const uint64_t weight = Size{weight_of(run)}.unchecked();
    uint64_t left = items_per_run;
    while (left * weight > room) {
      left -= room / weight;
      if (++core == cores) return false;
      if (starts != nullptr) starts[core] = static_cast<Int>((run + 1) * items_per_run - left);
      room = load;
    }
    room -= left * weight;
  }
  return true;
}

}  // namespace detail

/// Shares out work items of unequal cost, so that each core gets consecutive items and the busiest
/// core has as little as possible. There are `runs` runs of `items_per_run` items, and each item of
/// run r costs `weight_of(r)`. Core c gets the items [starts[c], starts[c + 1]), so `starts` has
/// one entry more than there are cores. Returns the cost on the busiest core. The time is O((runs +
/// cores) log(largest weight)), and a refusal writes nothing.
template <class Weight, class Int>
constexpr Result<uint64_t> partition_weighted(Size runs, Size items_per_run,
                                              const Weight& weight_of, Int* starts,
                                              Size starts_count) noexcept {
  Checks checks;
  const uint64_t count = checks.size("runs", runs);
  const uint64_t repeat = checks.size("items per run", items_per_run);
  const Int items = checks.narrow<Int>("items", Size{count} * repeat);
  checks.storage("entries of starts", starts, starts_count, 2);
  Size sum = 0;
  uint64_t heaviest = 0;
  for (uint64_t run = 0; checks.ok() && repeat != 0 && run < count; ++run) {
    const uint64_t weight = checks.size("weight", weight_of(run));
    sum = sum + Size{weight} * repeat;
    heaviest = detail::larger(heaviest, weight);
  }
  const uint64_t total = checks.size("total weight", sum);
  if (!checks.ok()) return checks.error();

  // A load of the mean plus the heaviest item always suffices. Find how much less still does.
  const uint64_t cores = starts_count.unchecked() - 1;
  const uint64_t mean = detail::divide_up(total, cores);
  const uint64_t ample = mean + heaviest;
  const auto can_save = [&](uint64_t saved) {
    return detail::fill_cores<Int>(count, repeat, weight_of, cores, ample - saved);
  };
  const uint64_t load = ample - detail::bisect(0, detail::smaller(mean, heaviest), can_save);
  for (uint64_t core = 0; core <= cores; ++core) {
    starts[core] = core == 0 ? Int{0} : items;
  }
  if (total != 0) detail::fill_cores(count, repeat, weight_of, cores, load, starts);
  return load;
}

DISPATCHPLAN_END_NAMESPACE
