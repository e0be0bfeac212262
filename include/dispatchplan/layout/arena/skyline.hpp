// Fills one arena from the bottom up.
//
// With time across and offsets upwards, the tops of the placed buffers, called bricks, form a
// skyline of level ledges. A valley is a ledge that is lower than both its neighbours. It gets the
// brick of the highest rank that is live only within the valley's time. If there is none, the
// valley is given up: it rises to its lower neighbour.
#pragma once

#include "bricks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// What each arena allows.
struct ArenaRoom {
  uint64_t max_bytes;
  uint64_t alignment_bytes;
  bool may_stack;  ///< Whether bricks that are live together may lie in one arena.
};

class Skyline {
 public:
  constexpr Skyline(const Bricks& bricks, const ArenaRoom& room) noexcept
      : bricks_(bricks), room_(room) {}

  /// Puts unplaced bricks into a new arena until none fits, and returns the arena's bytes. The
  /// bricks are stacked up to `ceiling` bytes, or up to the top of a taller brick at offset 0.
  [[nodiscard]] constexpr uint64_t fill(uint32_t arena, uint64_t ceiling) const noexcept {
    uint64_t top = 0;
    ledge(0) = {0, 0, bricks_.sections()};
    for (uint32_t first = 0;;) {
      first = next_valley(first);
      const Ledge valley = ledge(first);
      const uint32_t i =
          bricks_.take({first, valley.end, room_above(valley.height, larger(ceiling, top))});
      if (i != bricks_.count()) {
        const Brick& brick = bricks_.at(i).brick;
        bricks_.at(i).spot = {valley.height, arena, true};
        top = larger(top, valley.height + brick.bytes);
        split(first, brick.last + 1);
        split(first, brick.first);
        raise(brick.first, align_up(valley.height + brick.bytes, room_.alignment_bytes));
      } else if (first != 0 || valley.end != bricks_.sections()) {
        raise(first, smaller(first == 0 ? UINT64_MAX : ledge(valley.previous).height,
                             height_at(valley.end)));
      } else {
        return top;
      }
      // The ledges before this one still descend, so no valley lies among them.
      first = valley.previous;
    }
  }

 private:
  [[nodiscard]] constexpr Ledge& ledge(uint32_t first) const noexcept {
    return bricks_.at(first).ledge;
  }

  [[nodiscard]] constexpr uint64_t height_at(uint32_t first) const noexcept {
    return first == bricks_.sections() ? UINT64_MAX : ledge(first).height;
  }

  [[nodiscard]] constexpr uint64_t room_above(uint64_t height, uint64_t ceiling) const noexcept {
    if (height == 0) return room_.max_bytes;
    return room_.may_stack ? ceiling - smaller(height, ceiling) : 0;
  }

  [[nodiscard]] constexpr uint32_t next_valley(uint32_t first) const noexcept {
    while (height_at(ledge(first).end) < ledge(first).height) {
      first = ledge(first).end;
    }
    return first;
  }

  constexpr void end_at(uint32_t first, uint32_t end) const noexcept {
    ledge(first).end = end;
    if (end != bricks_.sections()) ledge(end).previous = first;
  }

  // Starts a new ledge at `section`, if that lies within the ledge `first`.
  constexpr void split(uint32_t first, uint32_t section) const noexcept {
    if (section == first || section == ledge(first).end) return;
    ledge(section).height = ledge(first).height;
    end_at(section, ledge(first).end);
    end_at(first, section);
  }

  // Lifts a ledge, and joins it with each neighbour that is then as high.
  constexpr void raise(uint32_t first, uint64_t height) const noexcept {
    Ledge& own = ledge(first);
    own.height = height;
    if (height_at(own.end) == height) end_at(first, ledge(own.end).end);
    if (first != 0 && ledge(own.previous).height == height) end_at(own.previous, own.end);
  }

  const Bricks& bricks_;
  ArenaRoom room_;
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
