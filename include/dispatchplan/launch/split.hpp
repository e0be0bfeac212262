// Where `plan_dispatch` cuts a grid that does not fit one launch.
#pragma once

#include "grid.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The most tiles on one axis whose items fit the index type. If the axis loops, half of the type's
/// range is left for the loop's last increment. The result is at least 1, so that `GridRules` names
/// the fault.
template <class T>
constexpr T indexable_tiles(T tile, T max_index, bool loops) noexcept {
  return larger(max_index / tile / (loops ? 2U : 1U), T{1});
}

/// Whether the items of a `part` follow each other in a tensor of the `whole` job's shape.
constexpr bool is_dense(const Xyz<uint64_t>& part, const Xyz<uint64_t>& whole) noexcept {
  const bool has_whole_rows = part.x == whole.x;
  return part.z == 1 ? has_whole_rows || part.y == 1 : has_whole_rows && part.y == whole.y;
}

/// The most tiles on each axis, up to `tiles`, that the device and the kernel's coordinates allow
/// in one launch without clusters.
constexpr Xyz<uint64_t> most_tiles(const GridRules& rules, const Launch& launch,
                                   Xyz<uint64_t> tiles) noexcept {
  Xyz<uint64_t> most = rules.most_groups(launch.group_size);
  uint64_t total = rules.most_groups_in_all(launch.group_size);
  if (rules.oversize == Fold) {
    // A fold less than doubles the groups, so half of a limit on their total is always safe.
    total =
        larger(smaller(smaller(total, rules.max_index) / 2, volume(most).unchecked()), uint64_t{1});
    most = {total, total, total};
  }
  Xyz<uint64_t> direct;  // A looping axis can make do with one group, so it counts as 1 here.
  for (int axis = 0; axis < 3; ++axis) {
    const bool loops = loops_on(rules.oversize, axis);
    tiles[axis] = smaller(tiles[axis], indexable_tiles(launch.tile[axis], rules.max_index, loops));
    if (!loops) direct[axis] = tiles[axis];
  }
  direct = cap_groups(direct, most, total, Loop);  // `Loop` here means "on every axis".
  for (int axis = 0; axis < 3; ++axis) {
    if (!loops_on(rules.oversize, axis)) tiles[axis] = direct[axis];
  }
  return tiles;
}

/// The extent of the first piece of a job: the largest that one launch without clusters surely
/// takes. The piece grows along x, then y, then z.
///
/// Once an axis is cut, the axes after it keep one tile each, so that the piece is contiguous
/// (`is_dense`) if those tiles have one row. A cut lies at a multiple of the binding alignment if a
/// launch holds that many items, so that the host can bind a tensor of any type there.
constexpr Xyz<uint64_t> largest_box(const GridRules& rules, const Launch& launch,
                                    const Xyz<uint64_t>& extent) noexcept {
  const Xyz<uint64_t> all = cover(extent, launch.tile);
  const Xyz<uint64_t> most = most_tiles(rules, launch, all);
  Xyz<uint64_t> tiles = {1, 1, 1};
  for (int axis = 0; axis < 3; ++axis) {
    const auto offsets_fit = [&](uint64_t n) {
      Xyz<uint64_t> trial = tiles;
      trial[axis] = n;
      return rules.max_offset == size_max ||
             GridRules::padded_span(trial, launch.tile, extent).fits(rules.max_offset);
    };
    tiles[axis] = offsets_fit(most[axis]) ? most[axis] : bisect(1, most[axis], offsets_fit);
    if (tiles[axis] < all[axis]) {
      // With an alignment of 256 and a tile of 96 = 3 * 32 items, every 8th tile starts aligned.
      const uint64_t aligned =
          divide_up(rules.limits.binding_alignment_bytes, lowest_bit(launch.tile[axis]));
      if (tiles[axis] > aligned) tiles[axis] = previous_multiple(tiles[axis], aligned);
      break;
    }
  }
  const Xyz<uint64_t> box = groups_of(tiles, launch.tile);
  return {smaller(box.x, extent.x), smaller(box.y, extent.y), smaller(box.z, extent.z)};
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
