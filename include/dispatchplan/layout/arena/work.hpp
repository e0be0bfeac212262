// The working storage of `plan_arena`. It needs several arrays, none longer than the list of
// buffers, so each of the caller's places holds one entry of each.
#pragma once

#include "../../core/size.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// How one buffer lies among those that contain it, and how long those inside it keep it live.
struct Nest {
  uint64_t first_launch = 0;
  uint64_t last_launch = 0;
  uint32_t inner_buffers = 0;  ///< The buffers directly inside it that are not yet counted in.
  uint32_t next = 0;           ///< This links all buffers, each outer one before its inner ones.
};

/// A buffer that needs room of its own. Its life counts sections, which are runs of launches that
/// no layout needs to tell apart.
struct Brick {
  uint64_t key = 0;    ///< The number by which bricks are sorted, and later the brick's rank.
  uint64_t bytes = 0;  ///< The size to bind.
  uint32_t buffer = 0;
  uint32_t first = 0;
  uint32_t last = 0;
};

/// Where one pass has put a brick.
struct Spot {
  uint64_t offset_bytes = 0;
  uint32_t arena = 0;
  bool is_placed = false;
};

/// The bounds of some bricks that wait for a place. The defaults are those of none.
struct Bounds {
  uint64_t best_rank = 0;
  uint64_t least_bytes = UINT64_MAX;
  uint32_t latest_first = 0;
  uint32_t earliest_last = UINT32_MAX;
};

/// A level stretch of the skyline. It has the number of its first section.
struct Ledge {
  uint64_t height = 0;
  uint32_t previous = 0;  ///< The ledge before it, unless it is ledge 0.
  uint32_t end = 0;       ///< The section behind its last, at which the next ledge starts.
};

struct ArenaWork {
  Nest nest = {};
  Brick brick = {};
  Spot spot = {};
  Bounds bounds = {};
  Ledge ledge = {};
  uint64_t arena_end = 0;    ///< In one pass, the bytes of the arenas up to that of this number.
  uint64_t arena_bytes = 0;  ///< The final size of the arena `sized_arena`.
  uint64_t sized_arena = size_max;  ///< This is the place's own number, or none.
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
