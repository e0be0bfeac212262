// The promise, checked in 128-bit arithmetic and without the library's own. Each subject has a
// function that draws a request from a Source, plans it and checks the outcome. The property tests
// and the fuzzers share them.
#pragma once

#include <algorithm>
#include <cstring>
#include <dispatchplan/launch/audit.hpp>
#include <dispatchplan/launch/decode.hpp>
#include <dispatchplan/layout/index_width.hpp>
#include <dispatchplan/text/error.hpp>
#include <stdexcept>

#include "source.hpp"

#define PROMISE_TEXT(line) #line
#define PROMISE_AT(line) __FILE__ ":" PROMISE_TEXT(line) ": "
#define PROMISE(...) \
  ((__VA_ARGS__) ? void() : throw std::logic_error(PROMISE_AT(__LINE__) #__VA_ARGS__))

namespace promise {

using Wide = __int128_t;

enum class Outcome { refused, skipped, whole, cut };

inline Wide wide(dp::Size n) { return n.raw(); }
inline dp::Xyz<Wide> numbers(const dp::Sizes& v) { return {wide(v.x), wide(v.y), wide(v.z)}; }
inline Wide ceiling(Wide n, Wide d) { return (n + d - 1) / d; }
inline Wide padded(Wide n, Wide d) { return ceiling(n, d) * d; }

/// A product that stops at 2^100, far past every limit, instead of wrapping.
inline Wide times(Wide a, Wide b, Wide c = 1) {
  const Wide far_past = Wide{1} << 100;
  const auto two = [&](Wide p, Wide q) {
    if ((p | q) >> 50 == 0) return p * q;
    return p != 0 && q > far_past / p ? far_past : p * q;
  };
  return two(two(a, b), c);
}

template <class T>
Wide volume(const dp::Xyz<T>& v) {
  return times(v.x, v.y, v.z);
}

inline Wide largest(dp::IndexWidth width) {
  const int bits[] = {31, 32, 63};
  return (Wide{1} << bits[static_cast<int>(width)]) - 1;
}

inline Wide max_index(const dp::Policy& policy) { return largest(policy.index_width()); }

/// Whether the offsets (z * height + y) * width + x into a `job` fit the policy's type for them, up
/// to the end of a `part` at its start. No tensor is so large as to need this guard in 64 bits.
inline bool has_dense_offsets(const dp::Policy& policy, const dp::Xyz<Wide>& part,
                              const dp::Xyz<Wide>& job, const dp::Xyz<Wide>& tile) {
  const Wide width = padded(job.x, tile.x);
  const Wide last = times(padded(part.z, tile.z) - 1, padded(job.y, tile.y), width) +
                    times(padded(part.y, tile.y) - 1, width) + padded(part.x, tile.x) - 1;
  return policy.offset_width() == dp::IndexWidth::i64 || last < largest(policy.offset_width());
}

/// Calls `use` with a zero of the kernel's index type, in which a wrap trips a sanitizer.
template <class Use>
void in_index_type(const dp::Policy& policy, const Use& use) {
  if (policy.index_width() == dp::IndexWidth::i32) return use(std::int32_t{0});
  if (policy.index_width() == dp::IndexWidth::u32) return use(uint32_t{0});
  use(int64_t{0});
}

/// The first, the last or any other of n >= 1 things.
inline uint64_t sample(Source& source, uint64_t n) {
  const uint64_t kind = source.below(4);
  return kind == 0 ? n - 1 : (kind == 1 ? 0 : source.below(n));
}

/// That an error's numbers say what its code does, and that its message is whole.
inline Outcome refused(Source& source, const dp::Error& error) {
  using Code = dp::ErrorCode;
  PROMISE(*error.quantity != '\0' && *error.help != '\0');
  PROMISE((error.code == Code::device_limit) == (error.exceeded != dp::Exceeded::none));
  switch (error.code) {
    case Code::overflow: PROMISE(error.value == dp::overflowed); break;
    case Code::unsupported:
    case Code::not_set: break;
    case Code::not_multiple: PROMISE(error.value % error.limit != 0); break;
    case Code::not_power_of_two:
    case Code::mismatch: PROMISE(error.value != error.limit); break;
    case Code::too_large:
    case Code::device_limit:
    case Code::index_limit:
    case Code::surplus_groups: PROMISE(error.value > error.limit); break;
    default: PROMISE(error.value < error.limit);
  }
  if (source.one_in(16)) PROMISE(std::strstr(dp::message(error).c_str(), error.help) != nullptr);
  return Outcome::refused;
}

template <class Plan>
Outcome refused(Source& source, const dp::Result<Plan>& plan) {
  const Plan held = dp::Checks{}.take(plan);
  PROMISE(held.empty() && held.begin() == held.end());
  return refused(source, plan.error());
}

inline bool advises(const dp::Error& error, const char* words) {
  return std::strstr(error.help, words) != nullptr;
}

inline bool advises_pieces(const dp::Error& error) {
  return advises(error, "Split") || advises(error, "allow pieces") || advises(error, "or pieces");
}

/// Now and then, that a plan can be described.
template <class Plan>
void described(Source& source, const Plan& plan) {
  if (!source.one_in(32)) return;
  char text[4096];
  const auto length = dp::describe(plan, text, sizeof text);
  PROMISE(length ? std::strlen(text) == *length : length.error().code == dp::ErrorCode::overflow);
}

inline bool is_unlimited(uint64_t limit) { return limit >= dp::unlimited; }

/// Whether a device takes these groups.
inline bool accepts(const dp::Limits& device, const dp::Xyz<Wide>& groups,
                    const dp::Xyz<Wide>& size) {
  for (int axis = 0; axis < 3; ++axis) {
    if (groups[axis] < 1 || groups[axis] > device.max_groups[axis] || groups[axis] > UINT32_MAX) {
      return false;
    }
    if (size[axis] < 1 || size[axis] > device.max_group_size[axis]) return false;
    if (times(groups[axis], size[axis]) > device.max_axis_threads) return false;
  }
  return volume(size) <= std::min<Wide>(device.max_group_threads, UINT32_MAX) &&
         volume(groups) <= std::min<Wide>(device.max_total_groups, INT64_MAX) &&
         (is_unlimited(device.max_total_threads) ||
          times(volume(groups), volume(size)) <= device.max_total_threads);
}

inline bool loops(dp::Oversize oversize, int axis) {
  const char* const axes[] = {"", "x", "y", "xy", "z", "xz", "yz", "xyz", "", ""};
  return std::strchr(axes[oversize], "xyz"[axis]) != nullptr;
}

/// That the last group's decode, in the kernel's own type, stays within the launch.
template <class Index>
void decodes(const dp::Launch& launch) {
  const auto groups = dp::as_index<Index>(launch.groups);
  const auto tiles = dp::as_index<Index>(launch.tiles);
  if (launch.oversize == dp::Fold) {
    const auto last =
        dp::fold_tile<Index>({groups.x - 1, groups.y - 1, groups.z - 1}, groups, tiles);
    PROMISE(last.idle == (launch.idle_groups() != 0));
    PROMISE(last.idle || last.tile == dp::Xyz<Index>{tiles.x - 1, tiles.y - 1, tiles.z - 1});
  }
  for (int axis = 0; axis < 3; ++axis) {
    const Index last = tiles[axis] - 1;
    const auto items = dp::tile_items(last, static_cast<Index>(launch.tile[axis]),
                                      static_cast<Index>(launch.extent[axis]));
    PROMISE(Wide{items.first} + items.count == launch.extent[axis] &&
            Wide{items.count} == launch.tail()[axis]);
    if (launch.oversize == dp::Fold) continue;
    const Index id = last % groups[axis];
    PROMISE(dp::loop_tile<Index>(id, groups[axis],
                                 dp::loop_trips(id, groups[axis], tiles[axis]) - 1) == last);
  }
}

/// That a launch has a group for each tile, or folds or loops, and has few groups to spare.
inline void covers(const dp::Launch& launch) {
  dp::Xyz<Wide> needed;
  dp::Xyz<Wide> busy = dp::as_index<Wide>(launch.tiles);
  for (int axis = 0; axis < 3; ++axis) {
    PROMISE(launch.cluster[axis] >= 1 && launch.groups[axis] % launch.cluster[axis] == 0);
    needed[axis] = padded(launch.tiles[axis], launch.cluster[axis]);
    if (launch.oversize == dp::Fold) continue;
    PROMISE(launch.groups[axis] == needed[axis] ||
            (loops(launch.oversize, axis) && launch.groups[axis] < needed[axis]));
    busy[axis] = std::min<Wide>(busy[axis], launch.groups[axis]);
  }
  const Wide spare = volume(launch.groups) - volume(needed);
  PROMISE(launch.idle_groups() == volume(launch.groups) - volume(busy));
  PROMISE(spare < Wide{launch.cluster.x} * launch.groups.y * launch.groups.z &&
          (launch.oversize != dp::Fold || spare >= 0));
}

/// That the device accepts a launch, that it covers its own extent, and that no index wraps.
inline void launched(const dp::Policy& policy, const dp::Launch& launch) {
  const Wide most = max_index(policy);
  const dp::Limits& device = policy.limits();
  PROMISE(
      accepts(device, dp::as_index<Wide>(launch.groups), dp::as_index<Wide>(launch.group_size)));
  PROMISE(volume(launch.cluster) <= device.max_cluster_groups &&
          launch.oversize == policy.oversize());
  PROMISE(launch.shared_bytes <= device.max_shared_bytes &&
          launch.shared_bytes % device.shared_granule_bytes == 0);
  // A launch does not tell its static shared bytes, which may also call for the opt-in.
  PROMISE(launch.shared_opt_in ? device.max_shared_bytes > device.shared_opt_in_bytes
                               : launch.shared_bytes <= device.shared_opt_in_bytes);
  covers(launch);
  for (int axis = 0; axis < 3; ++axis) {
    PROMISE(launch.extent[axis] >= 1 && launch.extent[axis] <= most && launch.tile[axis] <= most);
    PROMISE(launch.tiles[axis] == ceiling(launch.extent[axis], launch.tile[axis]));
    PROMISE(padded(launch.tiles[axis], launch.cluster[axis]) * launch.tile[axis] <= most);
    PROMISE(!loops(launch.oversize, axis) ||
            (Wide{launch.tiles[axis]} + launch.groups[axis]) * launch.tile[axis] <= most);
    PROMISE(launch.threads()[axis] == Wide{launch.groups[axis]} * launch.group_size[axis]);
  }
  PROMISE(launch.oversize != dp::Fold ||
          (volume(launch.groups) - 1 <= most && volume(launch.tiles) <= most));
  in_index_type(policy, [&](auto zero) { decodes<decltype(zero)>(launch); });
  if (volume(launch.cluster) != 1) return;  // The plain audit knows no clusters, and no tensors.
  using dp::detail::convert;
  PROMISE(dp::audit(policy.with_wide_offsets(),
                    {convert<dp::Size>(launch.extent), convert<dp::Size>(launch.tile),
                     convert<dp::Size>(launch.group_size), convert<dp::Size>(launch.groups),
                     launch.shared_bytes}));
}

/// Follows box i of a problem that is cut into equal boxes, axis by axis from the fastest. If every
/// box is where this expects it, they cover the problem exactly once.
class Boxes {
 public:
  explicit Boxes(uint64_t i) : rest_(i) {}

  /// Gives where the box starts on this axis. `step` is the first box's length.
  Wide axis(Wide total, Wide step, Wide length) {
    const Wide boxes = ceiling(total, step);
    const Wide first = rest_ % boxes * step;
    PROMISE(length == std::min(step, total - first));
    rest_ /= boxes;
    count_ = times(count_, boxes);
    return first;
  }

  [[nodiscard]] Wide count() const { return count_; }

 private:
  Wide rest_;
  Wide count_ = 1;
};

/// That a dispatch keeps the promise for `extent`.
inline void dispatched(Source& source, const dp::Policy& policy, const dp::Dispatch& plan,
                       const dp::Xyz<Wide>& extent) {
  PROMISE(plan.empty() == (volume(extent) == 0));
  if (plan.empty()) return;
  PROMISE(plan.size() == 1 || policy.allows_pieces());
  const uint64_t i = sample(source, plan.size());
  const dp::Launch launch = plan[i];
  const dp::Launch first = plan[0];
  launched(policy, launch);
  Boxes boxes{i};
  for (int axis = 0; axis < 3; ++axis) {
    PROMISE(launch.base[axis] == boxes.axis(extent[axis], first.extent[axis], launch.extent[axis]));
    PROMISE(launch.base[axis] % launch.tile[axis] == 0);
  }
  PROMISE(boxes.count() == plan.size());
}

inline Wide binding_alignment(const dp::Limits& device) {
  return std::max(device.binding_alignment_bytes, device.binding_granule_bytes);
}

/// The largest number in the type of a tensor's offsets.
inline Wide largest(const dp::Policy& policy, dp::OffsetLimit limit) {
  const Wide most[] = {
      largest(policy.offset_width()), INT32_MAX, UINT32_MAX, INT32_MAX, UINT32_MAX, INT64_MAX};
  return most[static_cast<int>(limit)];
}

/// Whether a tensor's limit holds all offsets through the element at `offset`, and if the tensor
/// `is_counted`, their count too.
inline bool is_addressable(const dp::Policy& policy, dp::OffsetLimit limit, Wide offset, Wide bits,
                           bool is_counted = true) {
  const bool in_bytes = limit == dp::OffsetLimit::i32_bytes || limit == dp::OffsetLimit::u32_bytes;
  const Wide count = in_bytes ? ceiling(times(offset + 1, bits), 8) : offset + 1;
  return count <= largest(policy, limit) + (is_counted ? 0 : 1);
}

/// That the device accepts a binding, which lies in a buffer of `buffer_bytes`.
inline void bound(const dp::Limits& device, uint64_t offset, uint64_t size, Wide buffer_bytes) {
  PROMISE(size > 0 && offset % device.binding_alignment_bytes == 0 &&
          size % device.binding_granule_bytes == 0);
  PROMISE(size <= device.max_binding_bytes && size <= device.max_buffer_bytes);
  PROMISE(Wide{offset} + size <= padded(buffer_bytes, device.binding_granule_bytes));
}

}  // namespace promise
