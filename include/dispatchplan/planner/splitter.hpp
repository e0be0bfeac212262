// Splits serial work among groups, whose partial results a second launch combines.
//
// A long row, or the keys of a long sequence, would keep one group busy while the device idles.
// Such serial work is called a run. All runs of a job are split at one size, in whole tiles, and no
// split is empty. A split is also called a work item. Attention, `plan_linear` and
// `plan_split_reduce` all choose the size here.
//
//     const Splitter splitter{checks, policy, kernel, splits::fill_device, work};
//     const Size items_per_split = splitter.choose({row_length, rows});
#pragma once

#include "../launch/kernel_rules.hpp"
#include "../layout/segments.hpp"
#include "../layout/split_size.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Says what decides the size at which a `SplitRule` splits long serial work among groups.
enum class SplitBy : uint8_t {
  device,  ///< The planner chooses the size whose estimated time is least.
  count,   ///< The caller gives the most splits of the longest run.
  size,    ///< The caller gives the elements of each split.
};

}  // namespace detail

/// Says how a planner splits long serial work, such as a sequence's keys, among several groups.
/// Take one from `splits`.
struct SplitRule {
  detail::SplitBy by = detail::SplitBy::device;  ///< What decides the size of a split.
  Size value = 1;  ///< The number of splits or the elements of each, whichever `by` names.
  /// Replaces the constants of the time estimate. Only the program that fits them sets this.
  const detail::SplitCosts* costs = nullptr;
};

/// The rules by which long serial work, such as a sequence's keys, can be split among groups.
namespace splits {

/// Splits long serial work as finely as keeps the device busy. The order of summing, and so the
/// last bits of a result, then depend on the batch.
DISPATCHPLAN_DETAIL_CONSTANT SplitRule fill_device = {};

/// Leaves each row or sequence to one group, so there are no partial results and no launch to
/// combine them.
DISPATCHPLAN_DETAIL_CONSTANT SplitRule none = {detail::SplitBy::count, 1};

/// Gives the longest row or sequence at most `count` splits, and splits the others at the same
/// size.
constexpr SplitRule fixed_count(Size count) noexcept { return {detail::SplitBy::count, count}; }

/// Splits every row or sequence after each `size` elements. That must be a multiple of the elements
/// that a group takes at a time, such as attention's `key_tile`. A row is then split alike whatever
/// else is in its batch, so its result does not depend on the batch.
constexpr SplitRule fixed_size(Size size) noexcept { return {detail::SplitBy::size, size}; }

}  // namespace splits

/// The facts about a kernel's work that a `Splitter` needs. `tile`, `element_bytes` and
/// `partial_bytes` are required.
struct SplitWork {
  /// The elements that a group reads in each iteration of its loop. A long row is split only at
  /// multiples of this.
  Size tile;
  Size element_bytes;  ///< The bytes that a group reads for one element.
  Size partial_bytes;  ///< The bytes of partial results that one group writes.
  /// The groups that are launched for each split, such as one for each attention head.
  Size groups_per_item = 1;
  /// The most bytes that the partial results may take if the rule is `splits::fill_device`.
  OptionalSize max_workspace_bytes = {};
  /// The splits of one row whose partial results the second launch loads at a time.
  Size merged_at_once = 32;
  Size element_products = 0;  ///< The multiply-adds that a group does for one element.
};

/// Chooses the size at which long rows or sequences are split among several groups. Construct one
/// for a kernel, and call `choose`. `max_items` tells the most splits that any lengths can make,
/// for a grid that must be fixed in advance.
class Splitter {
 public:
  /// The cores that are assumed of a device that does not report them, as on WebGPU.
  static constexpr uint64_t assumed_cores = 128;

  /// The device's cores, or `assumed_cores` if it does not report them.
  static constexpr uint64_t cores_of(const Limits& limits) noexcept {
    return limits.cores == 0 ? assumed_cores : detail::api_limit(limits.cores);
  }

  constexpr Splitter() = default;

  /// Prepares to split the long rows of `work` by `rule`, and records any invalid argument in
  /// `checks`. Of the kernel, only its group size, registers, barriers and shared memory matter.
  /// They tell how many groups share a core.
  constexpr Splitter(Checks& checks, const Policy& policy, const Kernel& kernel, SplitRule rule,
                     const SplitWork& work) noexcept
      : rule_(rule) {
    const Limits& limits = policy.limits();
    checks.adopt(policy.error());
    checks.known("split rule", rule.by, detail::SplitBy::size);
    target_.tile = checks.positive("tile", work.tile);
    target_.tile_bytes = checks.positive("bytes of a tile", work.tile * work.element_bytes);
    target_.groups_per_item = checks.positive("groups per work item", work.groups_per_item);
    target_.partial_bytes = work.partial_bytes;
    target_.tile_products =
        work.tile * checks.size("products of an element", work.element_products);
    target_.merged_at_once = checks.positive("parts that are merged at once", work.merged_at_once);
    target_.shared_bytes = kernel.shared_bytes + kernel.static_shared_bytes;
    if (rule.by == detail::SplitBy::count) checks.positive("number of splits", rule.value);
    if (rule.by == detail::SplitBy::size) {
      checks.multiple("split size", checks.positive("split size", rule.value), target_.tile,
                      "a split is whole tiles");
    }
    if (!checks.ok()) return;
    target_.cores = cores_of(limits);
    if (limits.core.max_threads != 0) {
      // A kernel that cannot run is refused later, by the plan of its problem.
      const Sizes& group = kernel.group_size;
      const auto resident =
          occupancy(limits, {group.x * group.y * group.z, kernel.registers.value_or(0),
                             target_.shared_bytes, kernel.barriers});
      if (resident) target_.resident_groups = resident->resident_groups;
    }
    if (limits.core.registers != 0 && !kernel.registers.given()) {
      // A group needs at least the registers in which it sums up its partial results.
      const Size holders = Size{limits.core.registers} * 4 / max_of(work.partial_bytes, 1);
      target_.resident_groups =
          detail::smaller(target_.resident_groups, max_of(holders, 1).unchecked());
    }
    // Partials take at most half of the allowed bytes, which leaves the rest for the gaps between
    // regions.
    const uint64_t cap = checks.size("workspace cap", work.max_workspace_bytes.value_or(size_max));
    const Size room = min_of(min_of(cap, detail::BindingRules{limits}.max_bytes) / 2,
                             index_max(policy.index_width()));
    affordable_ = room / checks.positive("bytes of a work item's partials",
                                         max_of(work.partial_bytes, 1) * work.groups_per_item);
  }

  /// The most splits in all that `choose` can make of `copies` rows of up to `length` elements.
  [[nodiscard]] constexpr Size max_items(Size copies, Size length) const noexcept {
    if (rule_.by == detail::SplitBy::size) return copies * count_splits(length, rule_.value);
    const Size tiles = count_splits(length, target_.tile);
    if (rule_.by == detail::SplitBy::count) return copies * min_of(tiles, rule_.value);
    if (!detail::less(copies, affordable_)) return copies;
    const Size each = target_.groups_per_item;
    const Size extra = detail::most_added_groups(target_, copies * each * tiles, costs()) / each;
    const Size items = min_of(copies + extra, affordable_);
    return detail::less(copies * tiles, items) ? copies * tiles : items;
  }

  /// The most splits in all whose partial results have room in the workspace.
  [[nodiscard]] constexpr Size affordable_items() const noexcept { return affordable_; }

  /// Chooses the elements of each split, for rows of different lengths. `run_at(i)` returns a valid
  /// `SerialRun` for each i below `runs`. Under `splits::fill_device`, the rows make at most
  /// `most_items` splits in all, or else stay unsplit, and no row makes more than `most_splits` >=
  /// 1. The time is linear in `runs`.
  template <class RunAt>
  [[nodiscard]] constexpr Size choose(uint64_t runs, const RunAt& run_at,
                                      Size most_items = size_max,
                                      Size most_splits = size_max) const noexcept {
    if (rule_.by == detail::SplitBy::size) return rule_.value;
    Size length = 0;
    Size copies = 0;
    for (uint64_t i = 0; i < runs; ++i) {
      const SerialRun run = run_at(i);
      if (run.copies != 0) length = max_of(length, run.length);
      copies = copies + run.copies;
    }
    const uint64_t longest = count_splits(length, target_.tile).unchecked();
    if (rule_.by == detail::SplitBy::count) return ceil_div(longest, rule_.value) * target_.tile;
    const Size most = min_of(most_items, affordable_);
    if (longest == 1 || !most.ok() || !detail::less(copies, most))
      return Size{longest} * target_.tile;
    uint64_t tiles = detail::larger(detail::best_split(target_, runs, run_at, longest, costs()),
                                    detail::divide_up(longest, most_splits.unchecked()));
    if (!detail::count_items(runs, run_at, Size{tiles} * target_.tile).fits(most)) {
      tiles = detail::least_split(runs, run_at, target_.tile, longest, most);
    }
    return Size{tiles} * target_.tile;
  }

  /// Chooses the elements of each split, for rows that all have one length.
  [[nodiscard]] constexpr Size choose(const SerialRun& run) const noexcept {
    return choose(1, [&](uint64_t /*i*/) { return run; });
  }

 private:
  [[nodiscard]] constexpr detail::SplitCosts costs() const noexcept {
    return rule_.costs != nullptr ? *rule_.costs : detail::SplitCosts{};
  }

  SplitRule rule_ = {};
  detail::SplitTarget target_ = {};
  Size affordable_ = 0;  // The most work items whose partials fit the workspace.
};

namespace detail {

/// Returns the `Plan` that `fill(checks, plan, rule)` makes. If the rule is `splits::fill_device`
/// and that plan is refused, the job is planned again with `splits::none`. A split adds groups,
/// bindings and padding, and a split that the caller did not ask for must not be the reason for a
/// refusal.
template <class Plan, class Fill>
constexpr Result<Plan> split_where_it_fits(SplitRule rule, const Fill& fill) noexcept {
  return build<Plan>([&](Checks& checks, Plan& plan) {
    fill(checks, plan, rule);
    if (checks.ok() || rule.by != SplitBy::device) return;
    checks = {};
    plan = {};
    fill(checks, plan, splits::none);
  });
}

/// Whether `rule` may split any work, so that partial results may be needed.
constexpr bool may_split(SplitRule rule) noexcept {
  return rule.by != SplitBy::count || rule.value != 1;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
