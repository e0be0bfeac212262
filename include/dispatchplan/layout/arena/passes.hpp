// Packs the buffers that need room, called bricks, in several orders, and keeps the smallest
// layout.
//
// Each attempt is called a pass, and places bricks of a higher rank first. No one ranking is best
// for all models, but mostly one of the first few reaches the peak of live bytes, and the search
// ends there. Each later pass raises the ranks of the bricks that ended above that peak.
#pragma once

#include "skyline.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// About 65536 times one more than the binary logarithm of n >= 1, without floating point.
constexpr uint64_t fixed_log(uint64_t n) noexcept {
  uint64_t exponent = 0;
  for (uint64_t step = 32; step > 0; step /= 2) {
    if (n >> (exponent + step) != 0) exponent += step;
  }
  return exponent * 65536 + (exponent < 16 ? n << (16 - exponent) : n >> (exponent - 16));
}

class ArenaPasses {
 public:
  constexpr ArenaPasses(const Bricks& bricks, const ArenaRoom& room, ArenaPlace* places) noexcept
      : bricks_(bricks), room_(room), places_(places) {}

  /// Places the buffer of each brick, sizes the arenas, and gives the layout without
  /// `peak_live_bytes`.
  constexpr ArenaLayout pack() noexcept {
    if (bricks_.count() == 0) return {};
    const uint64_t peak = bricks_.peak(
        [&](const Brick& brick) { return align_up(brick.bytes, room_.alignment_bytes); });
    ArenaLayout best = {0, UINT64_MAX};
    for (uint32_t pass = 0; pass < passes() && best.total_bytes > peak + peak / 2048; ++pass) {
      pass <= ranks ? rank_bricks(pass) : promote_above(peak);
      const ArenaLayout layout = fill_arenas(pass > ranks && pass % 2 == 0 && best.arenas > 1);
      if (layout.total_bytes >= best.total_bytes) continue;
      best = layout;
      keep(layout.arenas);
    }
    return best;
  }

 private:
  static constexpr uint32_t ranks = 5;  // The number of fixed rankings.
  // A brick's sort `key` is its main criterion times this number, plus a smaller one for ties.
  static constexpr uint64_t ties = max_arena_buffers * 2;

  // The passes after the fixed rankings place at most 131072 bricks in all, which bounds their
  // time. Such passes gain nothing where an arena holds only one brick at a time.
  [[nodiscard]] constexpr uint32_t passes() const noexcept {
    const uint32_t count = bricks_.count();
    return ranks + (room_.may_stack ? smaller(count, 131072 / count) : 0);
  }

  // The fixed rankings favour in turn the largest product of size and lifetime, the earliest start,
  // the largest size (with two ways to break ties) and the latest end.
  constexpr void rank_bricks(uint32_t pass) const noexcept {
    for (uint32_t i = 0; i < bricks_.count(); ++i) {
      Brick& brick = bricks_.at(i).brick;
      const uint64_t length = brick.last - brick.first + 1;
      const uint64_t early = bricks_.sections() - brick.first;
      const uint64_t size = fixed_log(brick.bytes);
      switch (pass) {
        case 0: brick.key = (size + fixed_log(length)) * ties + length; break;
        case 2: brick.key = size * ties + early; break;
        case 3: brick.key = size * ties + brick.last; break;
        case 4: brick.key = brick.last * ties + length; break;
        default: brick.key = early * ties + length;  // The later passes start from this too.
      }
    }
  }

  // Park and Miller's minimal standard generator, so that every host gets the same layout.
  constexpr uint64_t random_below(uint64_t n) noexcept {
    seed_ = seed_ * 48271 % 2147483647;
    return seed_ % n;
  }

  [[nodiscard]] constexpr uint64_t start_of(uint32_t arena) const noexcept {
    return arena == 0 ? 0 : bricks_.at(arena - 1).arena_end;
  }

  constexpr void promote_above(uint64_t peak) noexcept {
    for (uint32_t i = 0; i < bricks_.count(); ++i) {
      ArenaWork& work = bricks_.at(i);
      if (start_of(work.spot.arena) + work.spot.offset_bytes + work.brick.bytes > peak)
        work.brick.key += random_below(131072) * ties;
    }
  }

  // Packs all bricks once. An arena that is full at one time may have much unused room at the
  // busiest time. So a pass that `lowers` fills each arena only to a random size of at least a
  // quarter of the limit, and leaves the other bricks to later arenas.
  constexpr ArenaLayout fill_arenas(bool lowers) noexcept {
    bricks_.reset();
    uint64_t total = 0;
    uint32_t arenas = 0;
    for (; bricks_.has_waiting(); ++arenas) {
      const uint64_t lower_by = lowers ? room_.max_bytes / 1024 * random_below(768) : 0;
      total += Skyline{bricks_, room_}.fill(arenas, room_.max_bytes - lower_by);
      bricks_.at(arenas).arena_end = total;
    }
    return {arenas, total};
  }

  // Copies the places and arena sizes of the current pass to where the caller reads them.
  constexpr void keep(uint64_t arenas) const noexcept {
    for (uint32_t i = 0; i < bricks_.count(); ++i) {
      ArenaWork& work = bricks_.at(i);
      places_[work.brick.buffer].arena = work.spot.arena;
      places_[work.brick.buffer].offset_bytes = work.spot.offset_bytes;
      work.arena_bytes = i < arenas ? work.arena_end - start_of(i) : 0;
    }
  }

  const Bricks& bricks_;
  ArenaRoom room_;
  ArenaPlace* places_;
  uint64_t seed_ = 1;
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
