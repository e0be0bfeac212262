// A simulated device for the manual's launcher. It enforces its limits and WebGPU's rule on
// aliasing, starts every buffer as garbage, and shuffles all groups that lie between two barriers.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>

#include "../../../../../examples/launcher/launcher.hpp"
#include "memory.hpp"

namespace simulated {

using Point = dp::Xyz<uint64_t>;

/// The arguments of one launch, as far as its kernel has said that it takes them.
struct Call {
  dp::KernelLaunch next;
  Abilities can;
  std::vector<View> bindings;

  [[nodiscard]] Point base() const { return can.takes_base ? next.launch.base : Point{0, 0, 0}; }

  [[nodiscard]] View tensor(const char* name, Type type) const {
    const uint32_t t = place_of(name);
    View view = bindings[t];
    view.name = name;
    view.element_bytes = bytes_of(type);
    return view.from(can.adds_remainders ? next.tensors[t].binding.remainder_bytes : 0);
  }

  /// The layout by which the kernel addresses a `piece` of a tensor that is stored as `whole`.
  [[nodiscard]] Layout layout(const char* name, Layout whole, const dp::Dims& piece) const {
    if (!can.takes_strides) return whole.assumed_for(piece);
    whole.strides = next.tensors[place_of(name)].strides;
    return whole;
  }

 private:
  [[nodiscard]] uint32_t place_of(const char* name) const {
    for (uint32_t t = 0; t < next.tensors.size(); ++t) {
      if (std::strcmp(next.tensors[t].name, name) == 0) return t;
    }
    throw std::logic_error(std::string{"nothing is bound as "} + name);
  }
};

/// One tile of a launch.
struct Tile {
  const Call* call = nullptr;
  Point index = {};
  bool is_blocked = false;  ///< A kernel sets this to wait for a lock, and is then run again.

  /// Calls `visit(x, y, z)` for the tile's items that pass the kernel's bounds check.
  template <class Visit>
  void each_item(const Visit& visit) const {
    const dp::Launch& launch = call->next.launch;
    const auto end = [&](int axis) {
      return std::min((index[axis] + 1) * launch.tile[axis], launch.extent[axis]);
    };
    for (uint64_t z = index.z * launch.tile.z; z < end(2); ++z) {
      for (uint64_t y = index.y * launch.tile.y; y < end(1); ++y) {
        for (uint64_t x = index.x * launch.tile.x; x < end(0); ++x) {
          visit(x, y, z);
        }
      }
    }
  }
};

class Engine {
 public:
  Engine(Draw& draw, const dp::Policy& for_kernels)
      : policy(for_kernels), can(draw_abilities(draw)), draw_(draw) {}

  const dp::Policy policy;
  Abilities can;
  std::map<std::string, std::function<void(const Call&, Tile&)>> kernels;

  /// Makes a buffer of garbage, and gives the reference's view of its tensor.
  View output(const char* name, Type type, uint64_t elements, uint64_t offset_bytes = 0,
              uint64_t segment = 0) {
    const uint64_t bytes = offset_bytes + elements * bytes_of(type);
    const uint64_t granule = policy.limits().binding_granule_bytes;
    Buffer& made = buffers_[{name, segment}] = garbage(ceiling(bytes, granule) * granule);
    return View{name, made.expected.data(), bytes, bytes_of(type)}.from(offset_bytes);
  }

  /// Does the same, and fills the tensor with `value_of(i)`.
  template <class Value>
  View filled(const char* name, Type type, uint64_t elements, const Value& value_of,
              uint64_t offset_bytes = 0, uint64_t segment = 0) {
    const View view = output(name, type, elements, offset_bytes, segment);
    for (uint64_t i = 0; i < elements; ++i) {
      view.set(i, value_of(i));
    }
    buffer(name, segment).bytes = buffer(name, segment).expected;
    return view;
  }

  /// Does the same with small integers.
  View input(const char* name, Type type, uint64_t elements, uint64_t offset_bytes = 0,
             uint64_t segment = 0) {
    const auto small = [&](uint64_t /*i*/) { return draw_.below(100); };
    return filled(name, type, elements, small, offset_bytes, segment);
  }

  /// Gives the kernels' view of a whole buffer, for a plan that does not list that tensor.
  View pointer(const char* name, Type type) {
    Bytes& bytes = buffer(name, 0).bytes;
    return {name, bytes.data(), bytes.size(), bytes_of(type)};
  }

  /// Leaves a buffer out of the comparison, since the order of the groups decides its contents.
  void ignore(const char* name) { buffer(name, 0).expected.clear(); }

  /// Waits for all launches, and compares every byte of the caller's buffers with the reference.
  void finish() {
    barrier();
    for (const auto& [key, held] : buffers_) {
      require(held.expected.empty() || held.bytes == held.expected, "the result is wrong in",
              key.first.c_str());
    }
  }

  // These are the calls of `run_plan`.

  Buffer& buffer(const char* name, uint64_t segment) { return buffers_.at({name, segment}); }
  Buffer& spare_buffer(uint32_t slot) {
    return spares_.try_emplace(slot, garbage(4)).first->second;
  }

  Buffer& workspace(uint64_t segment, uint64_t bytes) {
    require(bytes <= policy.limits().max_buffer_bytes, "the workspace cannot be allocated");
    return workspaces_.try_emplace(segment, garbage(bytes)).first->second;
  }

  void bind(Buffer& held, const dp::Binding& binding, dp::Access access) {
    const dp::Limits& limits = policy.limits();
    require(binding.offset_bytes % limits.binding_alignment_bytes == 0, "a binding is misaligned");
    require(binding.size_bytes != 0 && binding.size_bytes % limits.binding_granule_bytes == 0 &&
                binding.size_bytes <= std::min(limits.max_binding_bytes, limits.max_buffer_bytes),
            "a binding has an illegal size");
    require(binding.offset_bytes + binding.size_bytes <= held.bytes.size(),
            "a binding ends past its buffer");
    // Any access through a spare buffer is a fault, since it stands for a tensor of no elements.
    const bool is_spare = std::any_of(spares_.begin(), spares_.end(),
                                      [&](const auto& spare) { return &spare.second == &held; });
    const uint64_t size = is_spare ? 0 : binding.size_bytes;
    const View view{"", held.bytes.data() + binding.offset_bytes, size, 1, access};
    for (size_t t = 0; !limits.allows_aliasing && t < bound_.size(); ++t) {
      if (owners_[t] != &held) continue;
      const View& other = bound_[t];
      require((other.access == dp::Access::read) == (access == dp::Access::read),
              "a launch binds one buffer as read-only and as writable");
      const bool apart =
          other.start + other.size_bytes <= view.start || view.start + size <= other.start;
      require(access == dp::Access::read || (apart && !is_spare), "two writable bindings overlap");
    }
    bound_.push_back(view);
    owners_.push_back(&held);
  }

  void dispatch(const dp::KernelLaunch& next) {
    check_limits(next.launch);
    require(kernels.count(next.kernel) != 0, "the host has no kernel", next.kernel);
    const Call& call = calls_.emplace_back(Call{next, can, std::move(bound_)});
    bound_.clear();
    owners_.clear();
    const Point groups = dp::as_index<uint64_t>(next.launch.groups);
    for (uint64_t id = 0; id < groups.x * groups.y * groups.z; ++id) {
      queue_tiles(call, id, groups);
    }
  }

  void barrier() {
    for (size_t rest = queue_.size(); rest > 1; --rest) {
      std::swap(queue_[rest - 1], queue_[draw_.below(rest)]);
    }
    while (!queue_.empty()) {
      std::vector<Tile> blocked;
      for (Tile tile : queue_) {
        kernels.at(tile.call->next.kernel)(*tile.call, tile);
        if (tile.is_blocked) blocked.push_back({tile.call, tile.index});
      }
      require(blocked.size() < queue_.size(), "all groups wait for a lock");
      queue_ = blocked;
    }
    calls_.clear();
  }

 private:
  Buffer garbage(uint64_t bytes) {
    return {Bytes(bytes, static_cast<std::uint8_t>(draw_.between(101, 255)))};
  }

  void check_limits(const dp::Launch& launch) const {
    const dp::Limits& limits = policy.limits();
    uint64_t groups = 1;
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; ++axis) {
      require(launch.groups[axis] >= 1 && launch.groups[axis] <= limits.max_groups[axis],
              "an axis has an illegal number of groups");
      groups *= launch.groups[axis];
      threads *= launch.group_size[axis];
    }
    require(threads >= 1 && threads <= limits.max_group_threads, "a group has an illegal size");
    require(groups <= limits.max_total_groups && groups * threads <= limits.max_total_threads,
            "a launch is too large");
    require(launch.shared_bytes <= limits.max_shared_bytes, "a group has too much shared memory");
    require(bound_.size() <= limits.max_bindings, "a launch has too many bindings");
  }

  // Finds the tiles of one group by the strategy that the policy says the kernel has.
  void queue_tiles(const Call& call, uint64_t id, const Point& groups) {
    const Point tiles = call.next.launch.tiles;
    const dp::Oversize strategy = policy.oversize();
    if (strategy == dp::Fold) {
      if (id < tiles.x * tiles.y * tiles.z)
        queue_.push_back({&call, {id % tiles.x, id / tiles.x % tiles.y, id / tiles.x / tiles.y}});
      return;
    }
    const auto step = [&](int axis) {
      const bool loops = strategy <= dp::Loop && (strategy >> axis & 1) != 0;
      return loops ? groups[axis] : tiles[axis];
    };
    for (uint64_t z = id / groups.x / groups.y; z < tiles.z; z += step(2)) {
      for (uint64_t y = id / groups.x % groups.y; y < tiles.y; y += step(1)) {
        for (uint64_t x = id % groups.x; x < tiles.x; x += step(0)) {
          queue_.push_back({&call, {x, y, z}});
        }
      }
    }
  }

  Draw& draw_;
  std::map<std::pair<std::string, uint64_t>, Buffer> buffers_;
  std::map<uint64_t, Buffer> workspaces_;
  std::map<uint32_t, Buffer> spares_;
  std::vector<View> bound_;
  std::vector<const Buffer*> owners_;
  std::deque<Call> calls_;
  std::vector<Tile> queue_;
};

/// Gives the host the kernel "zero", if it has said that it has one. Its tensor has `type`.
inline void add_zero_kernel(Engine& engine, Type type) {
  if (!engine.can.has_zero_kernel) return;
  engine.kernels["zero"] = [type](const Call& call, Tile& tile) {
    const dp::TensorRange& range = call.next.tensors[0];
    const View cleared = call.tensor(range.name, type);
    Layout layout{call.next.piece.shape, {}};
    layout.strides = range.strides;
    tile.each_item([&](uint64_t i, uint64_t /*y*/, uint64_t /*z*/) {
      cleared.set(layout.offset(coordinates(i, layout.shape)), 0);
    });
  };
}

/// How one run ended. A wrong result throws instead.
enum class Outcome { refused, whole, cut, cut_with_help };

/// Runs an accepted plan through the manual's launcher, and checks the result.
template <class Plan>
Outcome run(Engine& engine, const Plan& plan, bool is_cut) {
  run_plan(plan, engine);
  engine.finish();
  if (!is_cut) return Outcome::whole;
  return engine.can.helps_to_cut() ? Outcome::cut_with_help : Outcome::cut;
}

}  // namespace simulated
