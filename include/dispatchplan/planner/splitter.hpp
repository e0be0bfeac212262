// Splits serial work among groups, whose partial results a second launch combines.
//
// A long row, or the keys of a long sequence, would keep one group busy while the device idles. So
// every run of a job is split at one size, in whole tiles, and no split is empty. One split of one
// run is a work item. Attention, `plan_linear` and `plan_split_reduce` all choose that size here.
#pragma once

#include "../launch/kernel_rules.hpp"
#include "../layout/segments.hpp"
#include "../layout/split_size.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The kinds of `SplitRule`.
enum class SplitBy : uint8_t { device, count, size };

/// How a planner splits serial work. Use one of the values in `splits`.
struct SplitRule {
  SplitBy by = SplitBy::device;
  Size value = 1;  ///< The count or the size.
};

namespace splits {

/// Splits as finely as keeps the device busy. The last bits of a result then depend on the batch.
inline constexpr SplitRule fill_device = {};

/// Never splits, so there are no partial results and no second launch.
inline constexpr SplitRule none = {SplitBy::count, 1};

/// Splits the longest run into at most `count` parts, and the other runs at the same size.
constexpr SplitRule fixed_count(Size count) noexcept { return {SplitBy::count, count}; }

/// Splits every run after each `size` elements, which must be whole tiles. A run is then split
/// alike whatever else is in its batch, which batch invariance needs.
constexpr SplitRule fixed_size(Size size) noexcept { return {SplitBy::size, size}; }

}  // namespace splits

/// The facts about a kernel's work that a `Splitter` needs.
struct SplitWork {
  Size tile;                 ///< The elements that a group takes at a time. A split is whole tiles.
  Size element_bytes;        ///< The bytes that a group reads for one element.
  Size partial_bytes;        ///< The bytes of partial results that one group writes.
  Size groups_per_item = 1;  ///< How many groups run each work item, such as one for each head.
  OptionalSize max_workspace_bytes = {};  ///< Filling the device keeps the partials within this.
};

/// Chooses the size of a split, and bounds the work items that its choices make.
class Splitter {
 public:
  /// A device that does not tell its cores, as on WebGPU, is taken to have this many.
  static constexpr uint64_t assumed_cores = 128;

  constexpr Splitter() = default;

  /// Validates the rule and the work, and gives a fault to `checks`. Of the kernel, only its group
  /// size, registers and shared memory matter. They tell how many groups share a core.
  constexpr Splitter(Checks& checks, const Policy& policy, const Kernel& kernel, SplitRule rule,
                     const SplitWork& work) noexcept
      : rule_(rule) {
    const Limits& limits = policy.limits();
    checks.adopt(policy.error());
    checks.known("split rule", rule.by, SplitBy::size);
    target_.tile = checks.positive("tile", work.tile);
    target_.tile_bytes = checks.positive("bytes of a tile", work.tile * work.element_bytes);
    target_.groups_per_item = checks.positive("groups per work item", work.groups_per_item);
    target_.partial_bytes = work.partial_bytes;
    target_.shared_bytes = kernel.shared_bytes + kernel.static_shared_bytes;
    if (rule.by == SplitBy::count) checks.positive("number of splits", rule.value);
    if (rule.by == SplitBy::size) {
      checks.multiple("split size", checks.positive("split size", rule.value), target_.tile,
                      "a split is whole tiles");
    }
    if (!checks.ok()) return;
    target_.cores = limits.cores == 0 ? assumed_cores : detail::api_limit(limits.cores);
    if (limits.core.max_threads != 0) {
      // A kernel that cannot run is refused later, by the plan of its problem.
      const Sizes& group = kernel.group_size;
      const auto resident =
          occupancy(limits, {group.x * group.y * group.z, kernel.registers.value_or(0),
                             kernel.shared_bytes + kernel.static_shared_bytes});
      if (resident) target_.resident_groups = resident->resident_groups;
    }
    // Partials take at most half of the room, which leaves the rest for the gaps between regions.
    const uint64_t cap = checks.size("workspace cap", work.max_workspace_bytes.value_or(size_max));
    const Size room = min_of(min_of(cap, detail::BindingRules{limits}.max_bytes) / 2,
                             index_max(policy.index_width()));
    affordable_ = room / checks.positive("bytes of a work item's partials",
                                         max_of(work.partial_bytes, 1) * work.groups_per_item);
  }

  /// The most work items that `choose` makes of at most `copies` runs of at most `length` each.
  [[nodiscard]] constexpr Size max_items(Size copies, Size length) const noexcept {
    if (rule_.by == SplitBy::size) return copies * count_splits(length, rule_.value);
    const Size tiles = count_splits(length, target_.tile);
    if (rule_.by == SplitBy::count) return copies * min_of(tiles, rule_.value);
    const Size extra = Size{target_.cores} * target_.resident_groups * detail::most_waves /
                       target_.groups_per_item;
    if (copies >= affordable_) return copies;
    const Size items = min_of(copies + extra, affordable_);
    return copies * tiles < items ? copies * tiles : items;
  }

  /// The size of a split for `runs` runs, where `run_at(i)` gives a valid `SerialRun`. Filling the
  /// device makes at most `most_items` work items, or else splits nothing. The time is linear in
  /// `runs`.
  template <class RunAt>
  [[nodiscard]] constexpr Size choose(uint64_t runs, const RunAt& run_at,
                                      Size most_items = size_max) const noexcept {
    if (rule_.by == SplitBy::size) return rule_.value;
    Size length = 0;
    Size copies = 0;
    for (uint64_t i = 0; i < runs; ++i) {
      const SerialRun run = run_at(i);
      if (run.copies != 0) length = max_of(length, run.length);
      copies = copies + run.copies;
    }
    const uint64_t longest = count_splits(length, target_.tile).value();
    if (rule_.by == SplitBy::count) return ceil_div(longest, rule_.value) * target_.tile;
    const Size most = min_of(most_items, max_items(copies, length));
    if (!most.ok() || most <= copies) return Size{longest} * target_.tile;
    uint64_t tiles = detail::best_split(target_, runs, run_at, longest);
    if (detail::count_items(runs, run_at, Size{tiles} * target_.tile) > most) {
      tiles = detail::least_split(runs, run_at, target_.tile, longest, most);
    }
    return Size{tiles} * target_.tile;
  }

  /// The size of a split for runs that all have one length.
  [[nodiscard]] constexpr Size choose(const SerialRun& run) const noexcept {
    return choose(1, [&](uint64_t /*i*/) { return run; });
  }

 private:
  SplitRule rule_ = {};
  detail::SplitTarget target_ = {};
  Size affordable_ = 0;  // The most work items whose partials fit the workspace.
};

/// Gives the `Plan` that `fill(checks, plan, rule)` makes. If a rule that fills the device is
/// refused, the job is planned again unsplit. A split adds groups, bindings and padding, and one
/// that the caller did not ask for must not be the reason for a refusal.
template <class Plan, class Fill>
constexpr Result<Plan> split_where_it_fits(SplitRule rule, const Fill& fill) noexcept {
  return Checks::build<Plan>([&](Checks& checks, Plan& plan) {
    fill(checks, plan, rule);
    if (checks.ok() || rule.by != SplitBy::device) return;
    checks = {};
    plan = {};
    fill(checks, plan, splits::none);
  });
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
