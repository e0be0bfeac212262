// The buffers of a forward pass as the caller states them, and the places that they get.
#pragma once

#include "../segments.hpp"
#include "work.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The most buffers in one call of `plan_arena`.
inline constexpr uint64_t max_arena_buffers = uint64_t{1} << 20;

/// Says where a buffer lies within another one.
struct Inside {
  OptionalSize buffer = {};  ///< The other buffer's entry in the request, or none.
  Size offset_bytes = 0;  ///< The start within that buffer, which the device must be able to bind.
};

/// A buffer to place, with the launches during which it is live. `bytes` and both launches are
/// required.
struct ArenaBuffer {
  /// The buffer's name, by which a refusal calls it. The text is not copied.
  const char* name = "";
  Size bytes;         ///< The size of the buffer.
  Size first_launch;  ///< The number of the first launch that uses the buffer.
  Size last_launch;   ///< The number of the last launch that uses the buffer.
  /// Whether each launch binds only a part of the buffer. The buffer may then be larger than the
  /// most that the device can bind at once.
  bool is_bound_in_pieces = false;
  /// Where a view, or a result that overwrites its input, lies in another buffer. It then takes no
  /// room of its own, and keeps the outer one live while it is live itself. The two share a range
  /// under any `ArenaSharing`, so a WebGPU kernel that writes one must not bind the other too.
  Inside inside = {};
};

/// The place that `plan_arena` gives a buffer: one of the device buffers, called arenas, and a
/// range in it. An empty buffer takes no room, and its arena, offset and size are 0. Until a
/// call has filled it, a place lies past the end of any buffer, where no API accepts it.
struct ArenaPlace {
  uint64_t arena = size_max;         ///< The number of its arena, counted from 0.
  uint64_t offset_bytes = size_max;  ///< Its start in that arena, where the device can bind.
  /// The size to bind, which is the buffer's bytes rounded up to `Limits::binding_granule_bytes`.
  uint64_t size_bytes = 0;
  detail::ArenaWork work = {};  ///< `plan_arena` works here, so that it need not allocate.
};

/// The means by which a layout keeps WebGPU's rules on aliasing. A launch there may not have two
/// writable ranges that overlap, nor use one device buffer both read-only and writable.
enum class ArenaSharing : uint8_t {
  /// Buffers that are live together get disjoint ranges. On WebGPU, a kernel must then declare all
  /// its ranges of an arena as `read_write`, even those that it only reads.
  ranges,
  /// Buffers that are live together get different arenas, which takes more memory. A kernel may
  /// declare its inputs read-only, and an arena may hold the arguments of an indirect dispatch.
  arenas,
};

/// The buffers to place, and the caller's storage for the answer. `buffers`, `count` and `places`
/// are required.
struct ArenaRequest {
  const ArenaBuffer* buffers = nullptr;  ///< The array of the buffers to place.
  Size count;                            ///< The number of entries in `buffers`, and in `places`.
  /// The caller's array that receives each buffer's place, in the order of the buffers.
  ArenaPlace* places = nullptr;
  /// Whether buffers that are live at the same time may lie in one device buffer. By default they
  /// may if the device `allows_aliasing`, which WebGPU does not.
  ArenaSharing sharing = detail::unset<ArenaSharing>;
  /// The offset of each buffer that lies inside no other is a multiple of this power of two. All
  /// offsets are multiples of the device's binding alignment.
  Size alignment_bytes = 16;
};

/// The totals of what `plan_arena` laid out. The place of each buffer is in the request's `places`.
struct ArenaLayout {
  uint64_t arenas = 0;       ///< The number of device buffers to allocate.
  uint64_t total_bytes = 0;  ///< The bytes of all the device buffers together.
  /// The most bytes that are in use at one time. No layout can need less memory than this.
  uint64_t peak_live_bytes = 0;
};

DISPATCHPLAN_END_NAMESPACE
