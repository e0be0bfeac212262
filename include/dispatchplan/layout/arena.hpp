// Lays out the buffers of a whole step, so that those which are never live together share memory.
//
// A step has hundreds of activations and workspaces, and few are needed at any one time. The caller
// numbers its launches, and says from which through which each buffer is live. The buffers are then
// placed from the largest down, each in the tightest gap that the others leave during its life. A
// new device buffer, called an arena, is opened where the device's limit leaves no such gap.
//
//     std::vector<ArenaPlace> places(buffers.size());
//     auto layout = plan_arena(limits, {buffers.data(), buffers.size(), places.data()});
#pragma once

#include <initializer_list>

#include "segments.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The most buffers in one call of `plan_arena`, whose time grows with the square of their number.
inline constexpr uint64_t max_arena_buffers = 16384;

/// A buffer to place, with the launches during which it is live.
struct ArenaBuffer {
  /// The buffer's name, by which a refusal calls it. The text is not copied.
  const char* name = "";
  Size bytes;         ///< The size of the buffer.
  Size first_launch;  ///< The number of the first launch that uses the buffer.
  Size last_launch;   ///< The number of the last launch that uses the buffer.
  /// Whether each launch binds only a part of the buffer. The buffer may then be larger than the
  /// most that the device can bind at once.
  bool is_bound_in_pieces = false;
};

/// The place that `plan_arena` gives a buffer: one of the device buffers, called arenas, and a
/// range in it. An empty buffer takes no room, and its arena, offset and size are 0. Until a
/// call has filled it, a place lies past the end of any buffer, where no API accepts it.
struct ArenaPlace {
  /// The number of the device buffer that holds the buffer, counted from 0.
  uint64_t arena = size_max;
  /// The buffer's start in its arena, at an offset that the device can bind.
  uint64_t offset_bytes = size_max;
  /// The size to bind, which is the buffer's bytes rounded up to `Limits::binding_granule_bytes`.
  uint64_t size_bytes = 0;
  uint64_t link = 0;  ///< `plan_arena` works in this field, which means nothing afterwards.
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

/// The buffers to place, and the caller's storage for the answer.
struct ArenaRequest {
  const ArenaBuffer* buffers = nullptr;  ///< The array of the buffers to place.
  Size count;                            ///< The number of entries in `buffers`, and in `places`.
  /// The caller's array that receives each buffer's place, in the order of the buffers.
  ArenaPlace* places = nullptr;
  /// Whether buffers that are live at the same time may lie in one device buffer. By default they
  /// may if the device `allows_aliasing`, which WebGPU does not.
  ArenaSharing sharing = detail::unset<ArenaSharing>;
  /// Every buffer's offset is a multiple of this power of two, and of the device's binding
  /// alignment.
  Size alignment_bytes = 16;
};

/// The totals of what `plan_arena` laid out. The place of each buffer is in the request's `places`.
struct ArenaLayout {
  uint64_t arenas = 0;       ///< The number of device buffers to allocate.
  uint64_t total_bytes = 0;  ///< The bytes of all the device buffers together.
  /// The most bytes that are in use at one time. No layout can need less memory than this.
  uint64_t peak_live_bytes = 0;
};

namespace detail {

constexpr uint64_t arena_end(const ArenaRequest& request, uint64_t arena) noexcept {
  uint64_t end = 0;
  for (uint64_t i = 0; i < request.count.unchecked(); ++i) {
    const ArenaPlace& place = request.places[i];
    if (place.arena == arena) end = larger(end, place.offset_bytes + place.size_bytes);
  }
  return end;
}

}  // namespace detail

/// The size to allocate for device buffer number `arena`, after `plan_arena` has filled the places
/// of this request. If it has not, because it refused the request, the program stops.
[[nodiscard]] constexpr uint64_t arena_bytes(const ArenaRequest& request, uint64_t arena) noexcept {
  const uint64_t count = request.count.unchecked();
  if (count > max_arena_buffers ||
      (count != 0 && (request.places == nullptr || request.places[0].arena == size_max))) {
    detail::read_of_a_refused_result(
        {ErrorCode::not_set, "layout of the arenas", 0, 0, "test the result of plan_arena"});
  }
  return detail::arena_end(request, arena);
}

namespace detail {

/// Packs valid buffers. Those that are placed form a list by arena and offset, through `link`.
class ArenaPacker {
 public:
  /// The orders in which buffers can be placed. No one of them is best for all steps.
  enum class Order : uint8_t { largest, longest_lived, earliest };

  constexpr ArenaPacker(const ArenaRequest& request, const BindingRules& rules,
                        uint64_t max_bytes) noexcept
      : request_(request),
        rules_(rules),
        max_bytes_(max_bytes),
        alignment_(larger(request.alignment_bytes.unchecked(), rules.alignment_bytes)),
        count_(request.count.unchecked()) {}

  /// Places every buffer, and gives the layout without its peak.
  constexpr ArenaLayout pack(Order order) noexcept {
    head_ = count_;
    for (uint64_t i = 0; i < count_; ++i) {
      request_.places[i] = {0, 0, 0, count_};
    }
    ArenaLayout layout;
    for (uint64_t i = first_unplaced(order); i != count_; i = first_unplaced(order)) {
      place(i, layout.arenas);
      layout.arenas = larger(layout.arenas, request_.places[i].arena + 1);
    }
    for (uint64_t arena = 0; arena < layout.arenas; ++arena) {
      layout.total_bytes += arena_end(request_, arena);
    }
    return layout;
  }

 private:
  [[nodiscard]] constexpr uint64_t first_unplaced(Order order) const noexcept {
    const auto rank = [&](const ArenaBuffer& buffer) {
      if (order == Order::largest) return uint64_t{0};
      return (order == Order::earliest ? size_max : buffer.last_launch.unchecked()) -
             buffer.first_launch.unchecked();
    };
    uint64_t best = count_;
    uint64_t best_rank = 0;
    uint64_t best_bytes = 0;
    for (uint64_t i = 0; i < count_; ++i) {
      const uint64_t bytes =
          request_.places[i].size_bytes == 0 ? request_.buffers[i].bytes.unchecked() : 0;
      const uint64_t own = bytes == 0 ? 0 : rank(request_.buffers[i]);
      if (own < best_rank || (own == best_rank && bytes <= best_bytes)) continue;
      best = i;
      best_rank = own;
      best_bytes = bytes;
    }
    return best;
  }

  // Finds the tightest gap that holds buffer i. The room above an arena's live buffers counts as a
  // gap that is larger than all others, and a new arena is the last resort.
  constexpr void place(uint64_t i, uint64_t arenas) noexcept {
    ArenaPlace* const places = request_.places;
    const ArenaBuffer& buffer = request_.buffers[i];
    ArenaPlace best = {arenas, 0, rules_.allocated(buffer.bytes).unchecked()};
    uint64_t best_gap = UINT64_MAX;
    for (uint64_t arena = 0, j = head_; arena < arenas; ++arena) {
      uint64_t free = 0;
      const auto offer = [&](uint64_t end, uint64_t gap) {
        if (free > end || end - free < best.size_bytes || gap >= best_gap) return;
        best = {arena, free, best.size_bytes};
        best_gap = gap;
      };
      for (; j != count_ && places[j].arena == arena; j = places[j].link) {
        const ArenaBuffer& other = request_.buffers[j];
        if (less(other.last_launch, buffer.first_launch) ||
            less(buffer.last_launch, other.first_launch))
          continue;
        if (request_.sharing == ArenaSharing::arenas) free = UINT64_MAX;
        offer(places[j].offset_bytes,
              places[j].offset_bytes - smaller(free, places[j].offset_bytes));
        free = larger(free, align_up(places[j].offset_bytes + places[j].size_bytes, alignment_));
      }
      offer(max_bytes_, UINT64_MAX - 1);
    }
    uint64_t* link = &head_;
    while (*link != count_ &&
           (places[*link].arena == best.arena ? places[*link].offset_bytes < best.offset_bytes
                                              : places[*link].arena < best.arena)) {
      link = &places[*link].link;
    }
    best.link = *link;
    places[i] = best;
    *link = i;
  }

  const ArenaRequest& request_;
  BindingRules rules_;
  uint64_t max_bytes_;
  uint64_t alignment_;
  uint64_t count_;
  uint64_t head_ = 0;
};

constexpr void check_arena(Checks& checks, const Limits& limits,
                           const ArenaRequest& request) noexcept {
  checks.adopt(fault_in(limits));
  checks.known("sharing", request.sharing, ArenaSharing::arenas);
  const uint64_t alignment = checks.power_of_two("alignment", request.alignment_bytes);
  const uint64_t count = checks.at_most(ErrorCode::too_large, "number of buffers", request.count,
                                        max_arena_buffers, "plan each part of the step by itself");
  checks.storage("entries of buffers", request.buffers, count, count);
  checks.storage("entries of places", request.places, count, count);
  if (!checks.ok()) return;
  const BindingRules rules{limits};
  Size sum = 0;
  for (uint64_t i = 0; checks.ok() && i < count; ++i) {
    const ArenaBuffer& buffer = request.buffers[i];
    const auto tests = [&] {
      checks.at_least(ErrorCode::too_small, "last launch", buffer.last_launch,
                      checks.size("first launch", buffer.first_launch),
                      "a buffer is live from its first launch through its last");
      const Size bytes = rules.allocated(buffer.bytes);
      checks.at_most(Exceeded::buffer_size, "size in bytes", bytes, limits.max_buffer_bytes,
                     "that is too much for one device buffer; give it as several buffers");
      checks.at_most(
          Exceeded::buffer_size, "size in bytes", bytes,
          buffer.is_bound_in_pieces ? size_max : rules.max_bytes,
          "that is too much for one binding; bind it in pieces, and set is_bound_in_pieces");
      sum = sum + round_up(bytes, larger(alignment, rules.alignment_bytes));
    };
    checks.of_entry("buffer", i, tests, buffer.name == nullptr ? "" : buffer.name);
  }
  checks.size("bytes of all buffers", sum);
}

}  // namespace detail

/// Fills `request.places` so that buffers which are live together never overlap, every buffer can
/// be bound, and no arena passes the device's limit on a buffer. A refusal writes nothing.
constexpr Result<ArenaLayout> plan_arena(const Limits& limits, ArenaRequest request) noexcept {
  request.sharing = detail::given_or(
      request.sharing, limits.allows_aliasing ? ArenaSharing::ranges : ArenaSharing::arenas);
  Checks checks;
  detail::check_arena(checks, limits, request);
  if (!checks.ok()) return checks.error();
  uint64_t peak = 0;
  for (uint64_t i = 0; i < request.count.unchecked(); ++i) {
    const Size now = request.buffers[i].first_launch;
    uint64_t live = 0;
    for (uint64_t j = 0; j < request.count.unchecked(); ++j) {
      const ArenaBuffer& other = request.buffers[j];
      if (other.first_launch.fits(now) && now.fits(other.last_launch))
        live += other.bytes.unchecked();
    }
    peak = detail::larger(peak, live);
  }

  // The other orders are tried only while the best layout is more than 1% above the peak.
  using Order = detail::ArenaPacker::Order;
  detail::ArenaPacker packer{request, detail::BindingRules{limits}, limits.max_buffer_bytes};
  Order best = Order::largest;
  Order latest = best;
  ArenaLayout layout = packer.pack(best);
  for (const Order order : {Order::longest_lived, Order::earliest}) {
    if (layout.total_bytes - peak <= peak / 100) break;
    const ArenaLayout other = packer.pack(latest = order);
    if (other.total_bytes >= layout.total_bytes) continue;
    layout = other;
    best = order;
  }
  if (latest != best) packer.pack(best);
  layout.peak_live_bytes = peak;
  return layout;
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
