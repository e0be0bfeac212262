// Lays out the buffers of a forward pass, so that those which are never live together share memory.
//
// A model has hundreds of activations and workspaces, and few are needed at any one time. The
// caller numbers its launches, and gives the first and the last that use each buffer. The buffers
// then fill one device buffer, called an arena, from the bottom up. Buffers that would pass the
// device's limit go into the next arena.
//
//     std::vector<ArenaPlace> places(buffers.size());
//     auto layout = plan_arena(limits, {buffers.data(), buffers.size(), places.data()});
#pragma once

#include "arena/nesting.hpp"
#include "arena/passes.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The size to allocate for device buffer number `arena`, after `plan_arena` has filled the places
/// of this request. If no call has ever filled them, the program stops.
[[nodiscard]] constexpr uint64_t arena_bytes(const ArenaRequest& request, uint64_t arena) noexcept {
  const uint64_t count = request.count.unchecked();
  if (count > max_arena_buffers ||
      (count != 0 && (request.places == nullptr || request.places[0].arena == size_max))) {
    detail::read_of_a_refused_result(
        {ErrorCode::not_set, "layout of the arenas", 0, 0, "test the result of plan_arena"});
  }
  if (arena < count && request.places[arena].work.sized_arena == arena)
    return request.places[arena].work.arena_bytes;
  uint64_t end = 0;  // The caller has moved the places, or has kept only their public fields.
  for (uint64_t i = 0; i < count; ++i) {
    const ArenaPlace& place = request.places[i];
    if (place.arena == arena) end = detail::larger(end, place.offset_bytes + place.size_bytes);
  }
  return end;
}

namespace detail {

constexpr void check_buffer(Checks& checks, const Limits& limits, const BindingRules& rules,
                            const ArenaBuffer& buffer) noexcept {
  checks.at_least(ErrorCode::too_small, "last launch", buffer.last_launch,
                  checks.size("first launch", buffer.first_launch),
                  "a buffer is live from its first launch through its last");
  const Size bytes = rules.allocated(buffer.bytes);
  checks.at_most(Exceeded::buffer_size, "size in bytes", bytes, limits.max_buffer_bytes,
                 "that is too much for one device buffer; give it as several buffers");
  checks.at_most(Exceeded::buffer_size, "size in bytes", bytes,
                 buffer.is_bound_in_pieces ? size_max : rules.max_bytes,
                 "that is too much for one binding; bind it in pieces, and set is_bound_in_pieces");
}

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
    of_buffer(checks, request, i, [&](const ArenaBuffer& buffer) {
      check_buffer(checks, limits, rules, buffer);
      if (buffer.inside.buffer.given()) return;
      sum = sum + round_up(rules.allocated(buffer.bytes), larger(alignment, rules.alignment_bytes));
    });
  }
  checks.size("bytes of all buffers", sum);
  for (uint64_t i = 0; checks.ok() && i < count; ++i) {
    of_buffer(checks, request, i,
              [&](const ArenaBuffer& buffer) { check_inside(checks, rules, request, buffer); });
  }
}

}  // namespace detail

/// Fills `request.places` so that buffers which are live together overlap only where one lies
/// `inside` another, every buffer can be bound, and no arena passes the device's limit on a buffer.
/// A refusal changes no arena, offset or size in `request.places`.
constexpr Result<ArenaLayout> plan_arena(const Limits& limits, ArenaRequest request) noexcept {
  request.sharing = detail::given_or(
      request.sharing, limits.allows_aliasing ? ArenaSharing::ranges : ArenaSharing::arenas);
  Checks checks;
  detail::check_arena(checks, limits, request);
  const uint32_t outermost = checks.ok() ? detail::nest_buffers(checks, request) : 0;
  if (!checks.ok()) return checks.error();

  const detail::BindingRules rules{limits};
  const detail::Bricks bricks{rules, request};
  const detail::ArenaRoom room = {
      limits.max_buffer_bytes,
      detail::larger(request.alignment_bytes.unchecked(), rules.alignment_bytes),
      request.sharing == ArenaSharing::ranges};
  ArenaLayout layout = detail::ArenaPasses{bricks, room, request.places}.pack();
  layout.peak_live_bytes = bricks.peak(
      [&](const detail::Brick& brick) { return request.buffers[brick.buffer].bytes.unchecked(); });
  detail::place_inner_buffers(rules, request, outermost);
  return layout;
}

DISPATCHPLAN_END_NAMESPACE
