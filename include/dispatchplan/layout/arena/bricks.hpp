// The buffers that need room, called bricks, in a tree that finds the best one for a gap.
//
// Time is counted in sections, which are runs of launches (work.hpp). The time in which a brick is
// live, its life, is a point (first section, last section). The bricks are sorted along the Z curve
// of those points, so that neighbours in the array are alike in both numbers. The middle brick of
// any range is the root of that range, and holds the `Bounds` of all its bricks that still wait for
// a place. A search thus skips most ranges, whether lives are short or long.
#pragma once

#include "request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Puts a 0 in front of each bit, so 0b111 becomes 0b010101. The Z curve interleaves two results.
constexpr uint64_t spread_bits(uint32_t n) noexcept {
  uint64_t bits = n;
  bits = (bits | bits << 16) & 0x0000ffff0000ffff;
  bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
  bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
  bits = (bits | bits << 2) & 0x3333333333333333;
  return (bits | bits << 1) & 0x5555555555555555;
}

/// Free room in an arena: `bytes` bytes during the sections of time from `first` up to `end`.
struct Gap {
  uint32_t first;
  uint32_t end;
  uint64_t bytes;
};

class Bricks {
 public:
  /// Makes a `Brick` of each buffer that needs room of its own. `nest_buffers` must have recorded
  /// the launches during which each is live.
  constexpr Bricks(const BindingRules& rules, const ArenaRequest& request) noexcept
      : places_(request.places) {
    for (uint32_t i = 0; request.count != i; ++i) {
      const ArenaBuffer& buffer = request.buffers[i];
      at(i).arena_bytes = 0;
      at(i).sized_arena = i;
      if (buffer.bytes == 0 || buffer.inside.buffer.given()) continue;
      at(count_++).brick = {at(i).nest.first_launch, rules.allocated(buffer.bytes).unchecked(), i};
    }
    sort();
    count_in_sections();
    for (uint32_t i = 0; i < count_; ++i) {
      Brick& brick = at(i).brick;
      brick.key = spread_bits(brick.first) * 2 + spread_bits(brick.last);
    }
    sort();
  }

  [[nodiscard]] constexpr ArenaWork& at(uint32_t i) const noexcept { return places_[i].work; }
  [[nodiscard]] constexpr uint32_t count() const noexcept { return count_; }
  [[nodiscard]] constexpr uint32_t sections() const noexcept { return sections_; }

  /// The largest sum of `bytes_of(brick)` over bricks that are live at one time.
  template <class BytesOf>
  [[nodiscard]] constexpr uint64_t peak(const BytesOf& bytes_of) const noexcept {
    // No packing is under way, so these fields can hold the bytes that start and end in a section.
    const auto born = [&](uint32_t section) -> uint64_t& { return at(section).ledge.height; };
    const auto died = [&](uint32_t section) -> uint64_t& { return at(section).spot.offset_bytes; };
    for (uint32_t section = 0; section < sections_; ++section) {
      born(section) = died(section) = 0;
    }
    for (uint32_t i = 0; i < count_; ++i) {
      const uint64_t bytes = bytes_of(at(i).brick);
      born(at(i).brick.first) += bytes;
      died(at(i).brick.last) += bytes;
    }
    uint64_t most = 0;
    uint64_t live = 0;
    for (uint32_t section = 0; section < sections_; ++section) {
      most = larger(most, live + born(section));
      live = live + born(section) - died(section);
    }
    return most;
  }

  /// Marks every brick as not placed. Each brick's `key` must hold its priority, or rank, above 0.
  constexpr void reset() const noexcept { reset(0, count_); }

  [[nodiscard]] constexpr bool has_waiting() const noexcept {
    return bounds(0, count_).best_rank != 0;
  }

  /// Marks as placed the brick of the highest rank that fits a gap and has no place yet, and gives
  /// its number, or `count()` if none fits.
  [[nodiscard]] constexpr uint32_t take(const Gap& gap) const noexcept {
    Found found = {count_, 0};
    if (may_improve(bounds(0, count_), gap, found)) search(0, count_, gap, found);
    if (found.brick != count_) remove(0, count_, found.brick);
    return found.brick;
  }

 private:
  struct Found {
    uint32_t brick;
    uint64_t rank;
  };

  // A heapsort by key. Equal keys are in the order of their sizes, so that the order in which the
  // caller lists the buffers does not change the layout.
  constexpr void sort() const noexcept {
    const auto is_before = [](const Brick& a, const Brick& b) {
      return a.key != b.key ? a.key < b.key : a.bytes < b.bytes;
    };
    const auto sink = [&](const Brick brick, uint32_t hole, uint32_t end) {
      for (uint32_t child = 2 * hole + 1; child < end; child = 2 * hole + 1) {
        if (child + 1 < end && is_before(at(child).brick, at(child + 1).brick)) ++child;
        if (!is_before(brick, at(child).brick)) break;
        at(hole).brick = at(child).brick;
        hole = child;
      }
      at(hole).brick = brick;
    };
    for (uint32_t rest = count_ / 2; rest > 0; --rest) {
      sink(at(rest - 1).brick, rest - 1, count_);
    }
    for (uint32_t end = count_; end > 1; --end) {
      const Brick displaced = at(end - 1).brick;
      at(end - 1).brick = at(0).brick;
      sink(displaced, 0, end - 1);
    }
  }

  // Converts the bricks' lives from launches to sections. Their keys must be their first launches,
  // in ascending order. A section ends with the last brick that starts within some brick's life, so
  // all that are live in a section are live at one time. Lives of [0, 5], [2, 3] and [4, 9] thus
  // become [0, 1], [0, 0] and [1, 1]. Until the final loop, `last` is the number of a brick.
  constexpr void count_in_sections() noexcept {
    const auto ends_section = [&](uint32_t i) -> bool& { return at(i).spot.is_placed; };
    for (uint32_t i = 0; i < count_; ++i) {
      ends_section(i) = false;
    }
    for (uint32_t i = 0; i < count_; ++i) {
      const uint64_t last_launch = at(at(i).brick.buffer).nest.last_launch;
      const auto starts_within = [&](uint64_t j) {
        return places_[j].work.brick.key <= last_launch;
      };
      at(i).brick.last = static_cast<uint32_t>(bisect(i, count_ - 1, starts_within));
      ends_section(at(i).brick.last) = true;
    }
    for (uint32_t i = 0; i < count_; ++i) {
      at(i).brick.first = sections_;
      if (ends_section(i)) ++sections_;
    }
    for (uint32_t i = 0; i < count_; ++i) {
      at(i).brick.last = at(at(i).brick.last).brick.first;
    }
  }

  [[nodiscard]] constexpr Bounds bounds(uint32_t low, uint32_t end) const noexcept {
    return low == end ? Bounds{} : at((low + end) / 2).bounds;
  }

  [[nodiscard]] constexpr Bounds own_bounds(uint32_t i) const noexcept {
    const Brick& brick = at(i).brick;
    return at(i).spot.is_placed ? Bounds{}
                                : Bounds{brick.key, brick.bytes, brick.first, brick.last};
  }

  // Computes the bounds of the range [low, end) from its root and its two halves.
  constexpr void join(uint32_t low, uint32_t end) const noexcept {
    const uint32_t root = (low + end) / 2;
    const auto both = [](const Bounds& a, const Bounds& b) {
      return Bounds{larger(a.best_rank, b.best_rank), smaller(a.least_bytes, b.least_bytes),
                    larger(a.latest_first, b.latest_first),
                    smaller(a.earliest_last, b.earliest_last)};
    };
    at(root).bounds = both(own_bounds(root), both(bounds(low, root), bounds(root + 1, end)));
  }

  constexpr void reset(uint32_t low, uint32_t end) const noexcept {
    if (low == end) return;
    const uint32_t root = (low + end) / 2;
    at(root).spot.is_placed = false;
    reset(low, root);
    reset(root + 1, end);
    join(low, end);
  }

  constexpr void remove(uint32_t low, uint32_t end, uint32_t i) const noexcept {
    const uint32_t root = (low + end) / 2;
    if (i == root) at(i).spot.is_placed = true;
    if (i < root) remove(low, root, i);
    if (i > root) remove(root + 1, end, i);
    join(low, end);
  }

  static constexpr bool may_improve(const Bounds& some, const Gap& gap,
                                    const Found& found) noexcept {
    return some.latest_first >= gap.first && some.earliest_last < gap.end &&
           some.best_rank > found.rank && some.least_bytes <= gap.bytes;
  }

  constexpr void search(uint32_t low, uint32_t end, const Gap& gap, Found& found) const noexcept {
    const uint32_t root = (low + end) / 2;
    if (may_improve(own_bounds(root), gap, found)) found = {root, at(root).brick.key};
    const Bounds lower = bounds(low, root);
    const Bounds upper = bounds(root + 1, end);
    // The half with the higher rank comes first, since what it holds may rule out the other.
    const bool is_lower_better = lower.best_rank >= upper.best_rank;
    if (is_lower_better && may_improve(lower, gap, found)) search(low, root, gap, found);
    if (may_improve(upper, gap, found)) search(root + 1, end, gap, found);
    if (!is_lower_better && may_improve(lower, gap, found)) search(low, root, gap, found);
  }

  ArenaPlace* places_;
  uint32_t count_ = 0;
  uint32_t sections_ = 0;
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
