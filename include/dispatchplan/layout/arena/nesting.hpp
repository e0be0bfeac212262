// Buffers that lie inside others: their rules, how they keep the outer ones live, and their places.
#pragma once

#include "request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr uint64_t outer_of(const ArenaBuffer& buffer) noexcept {
  return buffer.inside.buffer.value_or(0).unchecked();
}

/// Runs `tests(buffer)` on buffer i. A fault gets the buffer's number and name.
template <class Tests>
constexpr void of_buffer(Checks& checks, const ArenaRequest& request, uint64_t i,
                         const Tests& tests) noexcept {
  const ArenaBuffer& buffer = request.buffers[i];
  checks.of_entry("buffer", i, [&] { tests(buffer); }, buffer.name == nullptr ? "" : buffer.name);
}

/// Checks a buffer's field `inside`, once the sizes of all buffers are known to be valid.
constexpr void check_inside(Checks& checks, const BindingRules& rules, const ArenaRequest& request,
                            const ArenaBuffer& buffer) noexcept {
  const uint64_t offset = checks.size("inside.offset_bytes", buffer.inside.offset_bytes);
  checks.required("inside.buffer", buffer.inside.buffer.given() || offset == 0,
                  "give the buffer in which this offset counts");
  if (!buffer.inside.buffer.given()) return;
  checks.at_most(ErrorCode::too_large, "inside.buffer", buffer.inside.buffer.value_or(0),
                 request.count.unchecked() - 1, "give its entry in the request, counted from 0");
  if (!checks.ok()) return;
  checks.at_most(ErrorCode::too_large, "end in the outer buffer", buffer.bytes + offset,
                 request.buffers[outer_of(buffer)].bytes.unchecked(),
                 "a buffer must lie wholly inside the other");
  if (buffer.bytes == 0) return;
  checks.multiple("inside.offset_bytes", offset, rules.alignment_bytes,
                  "the device cannot bind there; start the view earlier, and let the kernel skip "
                  "the gap");
}

/// Keeps each valid buffer live for as long as any buffer inside it is, and refuses a cycle. This
/// also links all buffers through `Nest::next`, each before those inside it, and returns the first.
/// The last one links to the number of buffers.
constexpr uint32_t nest_buffers(Checks& checks, const ArenaRequest& request) noexcept {
  const auto count = static_cast<uint32_t>(request.count.unchecked());
  const auto nest = [&](uint64_t i) -> Nest& { return request.places[i].work.nest; };
  constexpr uint32_t unlisted = UINT32_MAX;
  for (uint32_t i = 0; i < count; ++i) {
    const ArenaBuffer& buffer = request.buffers[i];
    nest(i) = {buffer.first_launch.unchecked(), buffer.last_launch.unchecked(), 0, unlisted};
  }
  for (uint32_t i = 0; i < count; ++i) {
    if (request.buffers[i].inside.buffer.given())
      ++nest(outer_of(request.buffers[i])).inner_buffers;
  }
  uint32_t head = count;
  for (uint32_t start = 0; start < count; ++start) {
    // A buffer is listed once all inside it are, which may complete the buffer around it.
    for (uint64_t i = start; nest(i).inner_buffers == 0 && nest(i).next == unlisted;) {
      nest(i).next = head;
      head = static_cast<uint32_t>(i);
      const ArenaBuffer& buffer = request.buffers[i];
      if (!buffer.inside.buffer.given()) break;
      Nest& outer = nest(outer_of(buffer));
      --outer.inner_buffers;
      if (buffer.bytes != 0) {
        outer.first_launch = smaller(outer.first_launch, nest(i).first_launch);
        outer.last_launch = larger(outer.last_launch, nest(i).last_launch);
      }
      i = outer_of(buffer);
    }
  }
  for (uint32_t i = 0; checks.ok() && i < count; ++i) {
    of_buffer(checks, request, i, [&](const ArenaBuffer&) {
      checks.supported("a buffer that lies inside itself", true, nest(i).next != unlisted,
                       "of buffers that lie inside each other, one must be the outermost");
    });
  }
  return head;
}

/// Places the empty buffers and the inner ones, once the others have their places.
constexpr void place_inner_buffers(const BindingRules& rules, const ArenaRequest& request,
                                   uint32_t head) noexcept {
  for (uint32_t i = head; request.count != i; i = request.places[i].work.nest.next) {
    const ArenaBuffer& buffer = request.buffers[i];
    ArenaPlace& place = request.places[i];
    place.size_bytes = rules.allocated(buffer.bytes).unchecked();
    if (buffer.bytes == 0) {
      place.arena = place.offset_bytes = 0;
    } else if (buffer.inside.buffer.given()) {
      const ArenaPlace& outer = request.places[outer_of(buffer)];
      place.arena = outer.arena;
      place.offset_bytes = outer.offset_bytes + buffer.inside.offset_bytes.unchecked();
    }
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
