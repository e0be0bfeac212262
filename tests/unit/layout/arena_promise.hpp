// The promise for an arena and for a ragged work list.
#pragma once

#include <dispatchplan/text/model.hpp>
#include <vector>

#include "../support/promise.hpp"

namespace promise {

/// The outermost buffer around buffer i, or the number of buffers if they form a circle.
inline uint64_t outermost(const dp::ArenaRequest& request, uint64_t i) {
  for (uint64_t steps = 0; request.buffers[i].inside.buffer.given(); ++steps) {
    if (request.count == steps) return steps;
    i = request.buffers[i].inside.buffer.value_or(0).value();
  }
  return i;
}

/// The buffers, with each outermost one live for as long as any that has bytes inside it. The inner
/// ones have no bytes of their own.
inline std::vector<dp::ArenaBuffer> with_whole_lives(const dp::ArenaRequest& request) {
  std::vector<dp::ArenaBuffer> all(request.buffers, request.buffers + request.count.value());
  for (uint64_t i = 0; i < all.size(); ++i) {
    dp::ArenaBuffer& outer = all.at(outermost(request, i));
    if (&outer == &all[i] || all[i].bytes == 0) continue;
    outer.first_launch = dp::min_of(outer.first_launch, all[i].first_launch);
    outer.last_launch = dp::max_of(outer.last_launch, all[i].last_launch);
    all[i].bytes = 0;
  }
  return all;
}

/// Checks that one buffer can be bound, and lies where it said.
inline void is_placed(const dp::Limits& device, const dp::ArenaRequest& request, uint64_t i) {
  const dp::ArenaBuffer& buffer = request.buffers[i];
  const dp::ArenaPlace& place = request.places[i];
  PROMISE(place.size_bytes == padded(wide(buffer.bytes), device.binding_granule_bytes));
  if (place.size_bytes == 0) return PROMISE(place.arena == 0 && place.offset_bytes == 0);
  PROMISE(place.offset_bytes % binding_alignment(device) == 0);
  PROMISE(buffer.is_bound_in_pieces || place.size_bytes <= device.max_binding_bytes);
  if (!buffer.inside.buffer.given())
    return PROMISE(place.offset_bytes % wide(request.alignment_bytes) == 0);
  const dp::ArenaPlace& outer = request.places[buffer.inside.buffer.value_or(0).value()];
  const Wide offset = wide(buffer.inside.offset_bytes);
  PROMISE(place.arena == outer.arena && place.offset_bytes == outer.offset_bytes + offset &&
          offset + place.size_bytes <= outer.size_bytes);
}

/// Checks a layout, pair by pair of its buffers.
inline void packs(const dp::Limits& device, const dp::ArenaRequest& request,
                  const dp::ArenaLayout& layout) {
  const bool may_share = request.sharing == dp::ArenaRequest{}.sharing
                             ? device.allows_aliasing
                             : request.sharing == dp::ArenaSharing::ranges;
  const std::vector<dp::ArenaBuffer> buffers = with_whole_lives(request);
  std::vector<Wide> ends(layout.arenas);
  Wide peak = 0;
  for (uint64_t i = 0; i < buffers.size(); ++i) {
    is_placed(device, request, i);
    if (buffers[i].bytes == 0) continue;
    const dp::ArenaPlace& place = request.places[i];
    const Wide end = Wide{place.offset_bytes} + place.size_bytes;
    const int64_t now = buffers[i].first_launch.raw();
    ends.at(place.arena) = std::max(ends.at(place.arena), end);
    Wide live = 0;
    for (uint64_t j = 0; j < buffers.size(); ++j) {
      const dp::ArenaBuffer& other = buffers[j];
      const dp::ArenaPlace& at = request.places[j];
      if (other.bytes == 0 || now < other.first_launch.raw() || other.last_launch.raw() < now)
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
  PROMISE(dp::arena_bytes(request, layout.arenas) == 0);
}

/// Puts some buffers inside others, in any order of the list.
inline void draw_views(Source& source, const dp::Limits& device,
                       std::vector<dp::ArenaBuffer>& buffers) {
  const bool is_reversed = source.one_in(2);
  const auto entry = [&](uint64_t i) { return is_reversed ? buffers.size() - 1 - i : i; };
  for (uint64_t i = 1; i < buffers.size(); ++i) {
    if (!source.one_in(3)) continue;
    const uint64_t outer = entry(source.below(source.one_in(64) ? buffers.size() : i));
    const dp::Size room = buffers[outer].bytes;
    const dp::Size unit = device.binding_alignment_bytes;
    dp::ArenaBuffer& view = buffers[entry(i)];
    view.inside = {outer, source.wild() ? source.size(0, 9) : room / 4 / unit * unit};
    view.bytes = (room - view.inside.offset_bytes) / source.size(1, 3);
  }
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
  if (source.one_in(2)) draw_views(source, device, buffers);
  std::vector<dp::ArenaPlace> places(buffers.size(), {7, 7, 7});
  for (dp::ArenaPlace& place : places) {
    place.work = {{7, 7, 7, 7}, {7, 7, 7, 7, 7}, {7, 7, true}, {7, 7, 7, 7}, {7, 7, 7}, 7, 7};
  }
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
