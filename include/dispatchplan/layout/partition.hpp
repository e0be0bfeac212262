// Shares of equal work: parts, waves, round-robin, and the bound on ragged tiles.
#pragma once

#include "../core/checks.hpp"
#include "../core/range.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The answer of `partition`: consecutive parts of some work, as a range of `Span`. None is empty.
struct Parts : detail::Range<Parts> {
  uint64_t total = 0;     ///< The units of work in all parts together.
  uint64_t per_part = 0;  ///< The units of work in each part but the last, which may have fewer.
  uint64_t count = 0;     ///< The number of parts.

  /// The number of parts.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint64_t size() const noexcept { return count; }

  /// Returns the first unit and the number of units of part i. There may be fewer parts than were
  /// asked for, so any i from size() on gets an empty span.
  DISPATCHPLAN_HOST_DEVICE constexpr Span<> operator[](uint64_t i) const noexcept {
    return i < count ? detail::nth_span(total, per_part, i) : Span<>{total, 0};
  }
};

/// Cuts `total` units of work into at most `max_parts` consecutive parts, at multiples of
/// `granule`, so that the longest part is as short as it can be. There may be fewer parts than
/// allowed, and there are none for a total of 0.
constexpr Result<Parts> partition(Size total, Size max_parts, Size granule = 1) noexcept {
  Checks checks;
  Parts parts;
  parts.total = checks.size("steps", total);
  const uint64_t most = checks.positive("number of parts", max_parts);
  const uint64_t unit = checks.positive("granule", granule);
  parts.per_part = checks.size("steps per part", round_up(ceil_div(parts.total, most), unit));
  parts.count = detail::divide_up(parts.total, parts.per_part);
  return checks.result(parts);
}

/// The rounds, called waves, in which a device runs a launch that has more groups than fit at once.
struct Waves {
  uint64_t count = 0;        ///< The number of waves that the launch takes.
  uint64_t last_groups = 0;  ///< The groups of the last wave, which may be only partly full.
};

/// Counts the rounds in which a device runs `groups` groups, if `at_once` of them run at a time.
/// `at_once` is usually the device's cores times the groups that share a core.
constexpr Result<Waves> count_waves(Size groups, Size at_once) noexcept {
  Checks checks;
  const uint64_t total = checks.size("groups", groups);
  const uint64_t each = checks.positive("slots", at_once);
  const uint64_t count = detail::divide_up(total, each);
  return checks.result(Waves{count, total - detail::last_of(count).unchecked() * each});
}

/// The numbers of the work items that one core gets, if items are dealt to the cores in turn.
struct RoundRobin : detail::Range<RoundRobin> {
  uint64_t first = 0;   ///< The number of the core's first item.
  uint64_t stride = 0;  ///< The distance between the core's items, which is the number of cores.
  uint64_t count = 0;   ///< The number of items that the core gets.

  /// The number of items that the core gets.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint64_t size() const noexcept { return count; }

  /// Returns the number of the core's i-th item, for i < size().
  DISPATCHPLAN_HOST_DEVICE constexpr uint64_t operator[](uint64_t i) const noexcept {
    detail::require_index(i, count);
    return first + i * stride;
  }
};

/// Deals `items` work items to `cores` cores in turn, and returns those of core number `core`:
/// core, core + cores, and so on.
constexpr Result<RoundRobin> round_robin(Size items, Size cores, Size core) noexcept {
  Checks checks;
  const uint64_t total = checks.size("items", items);
  RoundRobin share;
  share.stride = checks.positive("cores", cores);
  share.first =
      checks.at_most(ErrorCode::too_large, "core", core, share.stride - 1, "cores count from 0");
  share.count = detail::divide_up(total - detail::smaller(total, share.first), share.stride);
  return checks.result(share);
}

/// The most tiles of `tile` items that are needed for `items` items which lie in at most `runs`
/// runs of unknown lengths, such as sequences or experts, if no tile spans two runs. The bound is
/// exact: some lengths reach it. Use it to size a grid where only the device knows the lengths.
constexpr Result<uint64_t> max_ragged_tiles(Size items, Size runs, Size tile) noexcept {
  Checks checks;
  const uint64_t total = checks.size("items", items);
  const uint64_t most = total == 0 ? checks.size("runs", runs) : checks.positive("runs", runs);
  const uint64_t each = checks.positive("tile", tile);
  // One item opens each run's first tile; after that, every further tile takes `each` more.
  const uint64_t opened = detail::smaller(total, most);
  return checks.result(opened + (total - opened) / each);
}

DISPATCHPLAN_END_NAMESPACE
