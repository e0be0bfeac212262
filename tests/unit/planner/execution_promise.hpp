// Runs every launch of a small problem's plan, item by item and element by element.
#pragma once

#include <dispatchplan/launch/walk.hpp>
#include <map>
#include <set>
#include <tuple>

#include "problem_promise.hpp"

namespace promise {

/// Calls `visit(point)` for each point of a box of `rank` axes.
template <class Visit>
void for_each_point(const Box& lengths, uint32_t rank, const Visit& visit) {
  if (std::count(lengths.begin(), lengths.begin() + rank, 0) != 0) return;
  Box point = {};
  while (true) {
    visit(point);
    uint32_t axis = 0;
    for (; axis < rank && ++point[axis] == lengths[axis]; ++axis) {
      point[axis] = 0;
    }
    if (axis == rank) return;
  }
}

/// The stride that a kernel uses on dimension i of its range. Unless it takes strides, it
/// multiplies the piece's own lengths wherever that would be right for the whole tensor. In the
/// workspace it always does.
inline Wide used_stride(const dp::Kernel& kernel, const dp::Tensor& tensor, const Box& lengths,
                        const dp::TensorRange& range, uint32_t i) {
  const uint32_t inner = kernel.takes_strides ? i : inner_dimension(tensor, i);
  if (tensor.is_workspace)
    return i + 1 == tensor.shape.size()
               ? 1
               : lengths[i + 1] * used_stride(kernel, tensor, lengths, range, i + 1);
  if (inner == i) return range.strides[i];
  return lengths[inner] * used_stride(kernel, tensor, lengths, range, inner);
}

/// Whether some item reaches the element of a tensor at these `entries`. An axis that walks two
/// dimensions reaches only their diagonal.
inline bool is_reached(const dp::Tensor& tensor, const Box& entries) {
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    const dp::Along walk = walk_of(tensor, i);
    for (uint32_t j = 0; !walk.is_whole() && j < tensor.shape.size(); ++j) {
      const dp::Along other = walk_of(tensor, j);
      if (other.axis == walk.axis &&
          entries[j] * wide(other.items) >= (entries[i] + 1) * wide(walk.items))
        return false;
    }
  }
  return true;
}

/// A device that records what each launch computes and touches. Its kernels do only what they have
/// said, and it lets launches run at the same time unless they wait.
class Machine {
 public:
  explicit Machine(const Rules& rules) : rules_(rules) {}

  void run(const dp::detail::PlacedKernel& placed, const dp::KernelLaunch& next) {
    ++now_;
    if (next.waits) barrier_ = now_;
    dp::for_each_tile(next.launch, [&](dp::Span<> x, dp::Span<> y, dp::Span<> z) {
      const dp::Xyz<uint64_t>& base = next.launch.base;
      for_each_point({x.count, y.count, z.count}, 3, [&](const Box& at) {
        compute(placed, next,
                {x.first - base.x + at[0], y.first - base.y + at[1], z.first - base.z + at[2]});
      });
    });
    for (uint32_t t = 0; t < placed.tensors.count; ++t) {
      touch(placed, rules_.tensor(placed, t), next.piece, next.tensors[t]);
    }
  }

  /// The items of its grid that a kernel has computed, all of which were different.
  [[nodiscard]] Wide computed(const dp::detail::PlacedKernel& placed) {
    return items_[&placed].size();
  }

  /// Whether two launches wrote one place.
  [[nodiscard]] bool overwrote() const { return overwrote_; }

 private:
  // An element is the first letter of its tensor's name, its segment and its offset there. A place
  // is a buffer, its segment and a bit in it, where the buffer 0 is the workspace.
  using Key = std::tuple<char, Wide, Wide>;

  struct Place {
    Key holds = {};
    uint64_t written = 0;  // The number of the last launch that wrote here, counted from 1.
    uint64_t read = 0;
  };

  // The latest kernels of the problem that have written and that have read an element.
  struct Users {
    const dp::detail::PlacedKernel* writer = nullptr;
    const dp::detail::PlacedKernel* reader = nullptr;
  };

  // Where a kernel believes its piece to start on `placed.axes[i]`. It learns that from its base,
  // or from a tensor that the axis walks. Without any tensors, the host moves its pointers.
  [[nodiscard]] Wide origin(const dp::detail::PlacedKernel& placed, const dp::KernelLaunch& next,
                            uint32_t i) const {
    const dp::Along& along = placed.axes[i];
    if (placed.kernel.takes_base)
      return next.launch.base[grid_axis_of(placed, i)] * wide(along.items);
    bool is_told = placed.tensors.count == 0;
    for (uint32_t t = 0; t < placed.tensors.count; ++t) {
      for (const dp::Along& walk : rules_.tensor(placed, t).walks) {
        is_told = is_told || walk.axis == along.axis;
      }
    }
    return is_told ? next.piece.first[along.axis] : 0;
  }

  // Decodes an item of a launch into an item of the whole job's grid.
  void compute(const dp::detail::PlacedKernel& placed, const dp::KernelLaunch& next,
               dp::Xyz<Wide> item) {
    Wide number = 0;
    for (uint32_t i = 0; i < placed.axes.size(); ++i) {
      const uint32_t axis = placed.axes[i].axis;
      const Wide per = wide(placed.axes[i].items);
      const Wide entries = ceiling(next.piece.shape[axis], per);
      Wide& rest = item[grid_axis_of(placed, i)];
      const Wide first = origin(placed, next, i) + rest % entries * per;
      PROMISE(first % per == 0 && first < rules_.work()[axis]);
      number = number * rules_.work()[axis] + first;
      rest /= entries;
    }
    PROMISE(item == dp::Xyz<Wide>{0, 0, 0} && items_[&placed].insert(number).second);
  }

  void touch(const dp::detail::PlacedKernel& placed, const dp::Tensor& tensor,
             const dp::Piece& piece, const dp::TensorRange& range) {
    const Box strides = strides_of(tensor, rules_.work());
    const Wide bits = bits_of(tensor);
    const Box lengths = lengths_of(tensor, box_of(piece.shape));
    Box steps = {};
    for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
      steps[i] = used_stride(placed.kernel, tensor, lengths, range, i) * bits;
    }
    const Wide start = placed.kernel.adds_remainders ? start_of(range) : range.binding.offset_bytes;
    for_each_point(lengths, tensor.shape.size(), [&](const Box& at) {
      Wide segment = 0;
      Wide element = 0;
      Wide bit = start * 8;
      Box entries = {};
      for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
        const dp::Along walk = walk_of(tensor, i);
        const Wide entry =
            at[i] + (walk.is_whole() ? 0 : piece.first[walk.axis] / wide(walk.items));
        entries[i] = entry;
        if (i == 0) segment = entry / segment_rows(tensor);
        element += (i == 0 ? entry % segment_rows(tensor) : entry) * strides[i];
        bit += at[i] * steps[i];
      }
      PROMISE(range.segment == segment && bit + bits <= end_of(range) * 8);
      PROMISE(tensor.is_workspace || bit == wide(tensor.offset_bytes) * 8 + element * bits);
      const Key key = {*tensor.name, segment, element};
      Place& place = memory_[{tensor.is_workspace ? '\0' : *tensor.name, segment, bit}];
      PROMISE(tensor.access == dp::Access::write || place.holds == key ||
              !is_written_before(placed, tensor, entries));
      use(placed, tensor.access, key, place);
    });
  }

  // Checks that no other launch races for a place, and that the kernels use its element in order.
  void use(const dp::detail::PlacedKernel& placed, dp::Access access, const Key& key,
           Place& place) {
    Users& users = users_[key];
    const auto is_over = [&](uint64_t launch) { return launch < barrier_ || launch == now_; };
    const auto is_earlier = [&](const auto* other) { return other == nullptr || other <= &placed; };
    PROMISE(is_over(place.written) && is_earlier(users.writer));
    if (access == dp::Access::read) {
      place.read = now_;
      if (is_earlier(users.reader)) users.reader = &placed;
      return;
    }
    PROMISE(is_over(place.read) && is_earlier(users.reader));
    overwrote_ = overwrote_ || (place.written != 0 && place.written != now_);
    place.holds = key;
    place.written = now_;
    users.writer = &placed;
  }

  [[nodiscard]] bool is_written_before(const dp::detail::PlacedKernel& placed,
                                       const dp::Tensor& tensor, const Box& entries) const {
    for (const dp::detail::PlacedKernel* earlier : rules_.working()) {
      for (uint32_t t = 0; earlier < &placed && t < earlier->tensors.count; ++t) {
        const dp::Tensor& other = rules_.tensor(*earlier, t);
        if (other.access != dp::Access::read && same_name(other.name, tensor.name) &&
            is_reached(other, entries))
          return true;
      }
    }
    return false;
  }

  const Rules& rules_;
  std::map<const dp::detail::PlacedKernel*, std::set<Wide>> items_;
  std::map<Key, Place> memory_;
  std::map<Key, Users> users_;
  uint64_t now_ = 0;
  uint64_t barrier_ = 1;  // The launches before this one have finished.
  bool overwrote_ = false;
};

inline Outcome small_problem(Source& source) {
  source.calm(256);
  ProblemSource draw{source, Scale::small};
  const dp::Policy policy = draw.policy();
  const AnyProblem job = draw.problem(3);
  const auto plan = dp::plan_problem(policy, job);
  const Outcome outcome = planned(source, policy, job, plan);
  if (!has_launches(outcome)) return outcome;

  const Rules rules{policy, job};
  const auto kernels = rules.working();
  Machine machine{rules};
  uint64_t i = 0;
  bool waits = false;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    launched(policy, next.launch);
    binds(policy.limits(), next);
    machine.run(*kernels[i++ % kernels.size()], next);
    waits = waits || (next.waits && i > 1);
  }
  for (const dp::detail::PlacedKernel* placed : kernels) {
    PROMISE(machine.computed(*placed) == volume(extent_of(*placed, rules.work())));
  }
  // The later pieces of a single kernel wait only if they overwrite one another. A tensor that is
  // empty, or has only one row in each segment, may make them wait without need.
  const auto is_odd = [&](const dp::Tensor& used) {
    return reached_bits(used, rules.work()) == 0 ||
           (has_segments(used) && strides_of(used, rules.work())[0] == 0);
  };
  PROMISE(kernels.size() > 1 || waits == machine.overwrote() ||
          std::any_of(job.tensors().begin(), job.tensors().end(), is_odd));
  return outcome;
}

}  // namespace promise
