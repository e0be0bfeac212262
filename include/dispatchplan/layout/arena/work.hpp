// The working storage of `plan_arena`. It needs several arrays, none longer than the list of
// buffers, so each of the caller's places holds one entry of each array.
//
// A buffer's life is the launches during which it is live. The packing counts time in sections,
// which are runs of launches that no layout needs to tell apart.
#pragma once

#include "../../core/size.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// How one buffer lies among those that contain it, and how long those inside it keep it live.
struct Nest {
  uint64_t first_launch = 0;
  uint64_t last_launch = 0;
  uint32_t inner_buffers = 0;  ///< The buffers directly inside it that are still to be counted.
  uint32_t next = 0;           ///< The next buffer in a list that has outer before inner ones.
};

/// A buffer that needs room of its own, and is live from section `first` through section `last`.
struct Brick {
  uint64_t key = 0;    ///< The sort key, and later the rank. A higher rank is placed first.
  uint64_t bytes = 0;  ///< The size to bind.
  uint32_t buffer = 0;
  uint32_t first = 0;
  uint32_t last = 0;
};

/// Where one attempt at packing has put a brick.
struct Spot {
  uint64_t offset_bytes = 0;
  uint32_t arena = 0;
  bool is_placed = false;
};

/// The extremes among some bricks that wait for a place. The defaults stand for no bricks.
struct Bounds {
  uint64_t best_rank = 0;
  uint64_t least_bytes = UINT64_MAX;
  uint32_t latest_first = 0;
  uint32_t earliest_last = UINT32_MAX;
};

/// A level stretch of the skyline (skyline.hpp). It is stored at the number of its first section.
struct Ledge {
  uint64_t height = 0;    ///< The offset in bytes at which the next brick can lie.
  uint32_t previous = 0;  ///< The ledge before it, unless it is ledge 0.
  uint32_t end = 0;       ///< The section behind its last, at which the next ledge starts.
};

/// Entry i of each array. That is the nest of buffer i, the spot and bounds of brick i, the ledge
/// at section i, and the sizes of arena i.
struct ArenaWork {
  Nest nest = {};
  Brick brick = {};
  Spot spot = {};
  Bounds bounds = {};
  Ledge ledge = {};
  uint64_t arena_end = 0;           ///< The bytes of arenas 0 through i in the current attempt.
  uint64_t arena_bytes = 0;         ///< The final size of the arena `sized_arena`.
  uint64_t sized_arena = size_max;  ///< This is i, unless the caller has moved the place.
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
