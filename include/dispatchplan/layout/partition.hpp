// Shares of equal work: parts, waves, round-robin, and the bound on ragged tiles.
#pragma once

#include "../core/checks.hpp"
#include "../core/range.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Consecutive parts of `total` steps, none empty: a range of `Span`.
struct Parts : detail::Range<Parts> {
  uint64_t total = 0;
  uint64_t per_part = 0;  ///< A multiple of the granule. The last part may be shorter.
  uint64_t count = 0;

  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint64_t size() const noexcept { return count; }

  /// Part i, for i < size().
  DISPATCHPLAN_HOST_DEVICE constexpr Span<> operator[](uint64_t i) const noexcept {
    return detail::nth_span(total, per_part, i);
  }
};

/// Cuts `total` steps at multiples of `granule` into at most `max_parts` parts, with the longest as
/// short as it can be. There may be fewer parts than allowed, and none for a total of 0.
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

/// The rounds in which a device works off its groups.
struct Waves {
  uint64_t count = 0;
  uint64_t last_groups = 0;  ///< In the last wave.
};

/// The waves of `groups` when `at_once` of them run at a time: cores times resident groups.
constexpr Result<Waves> count_waves(Size groups, Size at_once) noexcept {
  Checks checks;
  const uint64_t total = checks.size("groups", groups);
  const uint64_t each = checks.positive("slots", at_once);
  const uint64_t count = detail::divide_up(total, each);
  return checks.result(Waves{count, total - detail::last_of(count).value() * each});
}

/// One core's items when they are dealt out in turn: a range of item numbers.
struct RoundRobin : detail::Range<RoundRobin> {
  uint64_t first = 0;
  uint64_t stride = 0;
  uint64_t count = 0;

  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint64_t size() const noexcept { return count; }

  /// The core's item i, for i < size().
  DISPATCHPLAN_HOST_DEVICE constexpr uint64_t operator[](uint64_t i) const noexcept {
    return first + i * stride;
  }
};

/// The items of `core`, one of `cores`: core, core + cores, and so on.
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

/// The most tiles that `items` make in at most `runs` runs of unknown lengths, when no tile spans
/// two runs. Some lengths reach it. Use it where the lengths live only on the device.
constexpr Result<uint64_t> max_ragged_tiles(Size items, Size runs, Size tile) noexcept {
  Checks checks;
  const uint64_t total = checks.size("items", items);
  const uint64_t most = total == 0 ? checks.size("runs", runs) : checks.positive("runs", runs);
  const uint64_t each = checks.positive("tile", tile);
  // One item opens each run's first tile; after that, every further tile takes `each` more.
  const uint64_t opened = detail::smaller(total, most);
  return checks.result(opened + (total - opened) / each);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
