// The promise for an arena and for a ragged work list.
#pragma once

#include <dispatchplan/text/model.hpp>
#include <vector>

#include "../support/promise.hpp"

namespace promise {

/// Checks a layout, pair by pair of its buffers.
inline void packs(const dp::Limits& device, const dp::ArenaRequest& request,
                  const dp::ArenaLayout& layout) {
  const bool may_share = request.sharing == dp::ArenaRequest{}.sharing
                             ? device.allows_aliasing
                             : request.sharing == dp::ArenaSharing::ranges;
  std::vector<Wide> ends(layout.arenas);
  Wide peak = 0;
  for (uint64_t i = 0; i < request.count.value(); ++i) {
    const dp::ArenaBuffer& buffer = request.buffers[i];
    const dp::ArenaPlace& place = request.places[i];
    PROMISE(place.size_bytes == padded(wide(buffer.bytes), device.binding_granule_bytes));
    if (place.size_bytes == 0) continue;
    PROMISE(place.offset_bytes % binding_alignment(device) == 0 &&
            place.offset_bytes % wide(request.alignment_bytes) == 0);
    PROMISE(buffer.is_bound_in_pieces || place.size_bytes <= device.max_binding_bytes);
    const Wide end = Wide{place.offset_bytes} + place.size_bytes;
    ends.at(place.arena) = std::max(ends.at(place.arena), end);
    Wide live = 0;
    for (uint64_t j = 0; j < request.count.value(); ++j) {
      const dp::ArenaBuffer& other = request.buffers[j];
      const dp::ArenaPlace& at = request.places[j];
      if (other.bytes == 0 || wide(buffer.first_launch) < wide(other.first_launch) ||
          wide(other.last_launch) < wide(buffer.first_launch))
        continue;
      live += wide(other.bytes);
      const bool is_apart =
          end <= at.offset_bytes || Wide{at.offset_bytes} + at.size_bytes <= place.offset_bytes;
      PROMISE(i == j || at.arena != place.arena || (is_apart && may_share));
    }
    peak = std::max(peak, live);
  }
  Wide total = 0;
  for (uint64_t arena = 0; arena < layout.arenas; ++arena) {
    PROMISE(ends[arena] > 0 && ends[arena] <= device.max_buffer_bytes &&
            ends[arena] == dp::arena_bytes(request, arena));
    total += ends[arena];
  }
  PROMISE(layout.total_bytes == total && layout.peak_live_bytes == peak);
}

inline Outcome arena(Source& source) {
  source.calm(4);
  const dp::Limits device = source.limits();
  const uint64_t bits = 8 + source.below(24);
  const bool is_in_pieces = source.one_in(2);
  std::vector<dp::ArenaBuffer> buffers(source.below(24));
  for (dp::ArenaBuffer& buffer : buffers) {
    const dp::Size first = source.size(0, 20);
    buffer = {"buffer", source.one_in(16) ? 0 : source.magnitude(bits), first,
              first + source.size(0, 8), is_in_pieces};
  }
  std::vector<dp::ArenaPlace> places(buffers.size(), {7, 7, 7, 7});
  dp::ArenaRequest request{buffers.data(), buffers.size(), places.data()};
  if (source.one_in(2)) request.sharing = source.choice(dp::ArenaSharing::arenas);
  request.alignment_bytes = source.power_of_two(0, 9);
  const auto layout = dp::plan_arena(device, request);
  described(source, layout);
  if (!layout) {
    PROMISE(
        std::all_of(places.begin(), places.end(), [](const auto& at) { return at.arena == 7; }));
    return refused(source, layout.error());
  }
  packs(device, request, *layout);
  if (layout->arenas == 0) return Outcome::skipped;
  return layout->arenas == 1 ? Outcome::whole : Outcome::cut;
}

/// Checks the work list of some runs against loops over their items, and against its bound.
inline Outcome ragged(Source& source) {
  std::vector<int64_t> lengths(source.below(12));
  dp::Size total = 0;
  for (int64_t& length : lengths) {
    length = source.one_in(4) ? 0 : source.magnitude(8).raw();
    total = total + length;
  }
  const dp::Size tile = source.magnitude(6);
  std::vector<std::int16_t> first_items(lengths.size() + (source.one_in(16) ? 0 : 1), -1);
  std::vector<std::int16_t> items(source.one_in(8) ? 16 : 4096, -1);
  const auto count =
      dp::write_ragged_table(dp::Lengths{lengths}, tile,
                             dp::RaggedTable<std::int16_t>{first_items.data(), first_items.size(),
                                                           items.data(), items.size()});
  if (!count) {
    PROMISE(items[0] == -1 && (first_items.empty() || first_items[0] == -1));
    return refused(source, count.error());
  }
  size_t item = 0;
  for (size_t run = 0; run < lengths.size(); ++run) {
    PROMISE(first_items[run] == Wide{item});
    for (Wide first = 0; first < lengths[run]; first += wide(tile), ++item) {
      PROMISE(items[2 * item] == Wide{run} && items[2 * item + 1] * wide(tile) == first);
    }
  }
  PROMISE(*count == item && first_items.back() == Wide{item} &&
          (2 * item == items.size() || items[2 * item] == -1));
  PROMISE(!total.ok() || item <= *dp::max_ragged_tiles(total, lengths.size(), tile));
  return item == 0 ? Outcome::skipped : Outcome::whole;
}

}  // namespace promise
