// Where a well-formed `Problem` may be cut, restated from the comments on its fields. This tries
// each length that an axis can have, and knows nothing of the solver's ways of cutting.
#pragma once

#include "problem_rules.hpp"

namespace promise {

class Cuts {
 public:
  using Start = Rules::Start;

  /// The reason for a cut. Only the first needs whole tiles of every kernel.
  enum class For { size, single_entry, segments };

  /// If a kernel is named as `tiled`, only that one needs whole tiles.
  explicit Cuts(const Rules& rules, const dp::detail::PlacedKernel* tiled = nullptr)
      : rules_(rules), tiled_(tiled) {
    for (const dp::detail::PlacedKernel* placed : rules.working()) {
      if (placed->kernel.takes_strides) continue;
      for (uint32_t i = 0; i < placed->tensors.count; ++i) {
        add_nestings(rules.tensor(*placed, i));
      }
      if (placed->tensors.count == 0 && !placed->kernel.takes_base) add_nestings(*placed);
    }
  }

  /// The items of an axis at whose multiples it may be cut.
  [[nodiscard]] Wide unit(uint32_t axis, Start start, For reason) const {
    Wide items = wide(rules_.job().axes()[axis].cut_multiple);
    for (const dp::detail::PlacedKernel* placed : rules_.working()) {
      items = least_multiple(items, kernel_unit(*placed, axis, reason));
      for (uint32_t i = 0; i < placed->tensors.count; ++i) {
        items = least_multiple(items, tensor_unit(*placed, i, axis, start, reason));
      }
    }
    return items;
  }

  /// Whether the job may be cut between its stored segments, if it has any.
  [[nodiscard]] bool allows_segments() const {
    for (uint32_t axis = 0; axis < rank(); ++axis) {
      const Wide each = rules_.uncut()[axis];
      if (each != rules_.work()[axis] && each % unit(axis, Start::anywhere, For::segments) != 0)
        return false;
    }
    return true;
  }

  /// Whether every kernel that takes no strides gets those of a box from its extent.
  [[nodiscard]] bool is_contiguous(const Box& box) const {
    return std::all_of(nestings_.begin(), nestings_.end(), [&](const Nesting& two) {
      return !is_cut(two.inner, box) || (!two.outer.is_whole() && entries(two.outer, box) == 1);
    });
  }

  /// Whether the job may be cut into this box, within its segments.
  [[nodiscard]] bool allows(const Box& box, Start start) const {
    for (uint32_t axis = 0; axis < rank(); ++axis) {
      const bool is_outer = std::any_of(nestings_.begin(), nestings_.end(),
                                        [&](const auto& two) { return two.outer.axis == axis; });
      if (box[axis] != rules_.uncut()[axis] &&
          box[axis] % unit(axis, start, is_outer ? For::single_entry : For::size) != 0)
        return false;
    }
    return is_contiguous(box);
  }

  /// Whether the planner must consider an allowed box. It need not cut a transpose into single
  /// elements, nor cut inside a tile unless that keeps an inner axis contiguous.
  [[nodiscard]] bool is_expected(const Box& box, Start start) const {
    for (uint32_t axis = 0; axis < rank(); ++axis) {
      if (box[axis] != rules_.work()[axis] && lies_in_a_circle(axis, rank())) return false;
      const bool is_needed = std::any_of(nestings_.begin(), nestings_.end(), [&](const auto& two) {
        return two.outer.axis == axis && is_cut(two.inner, box);
      });
      if (!is_needed && box[axis] != rules_.uncut()[axis] &&
          box[axis] % unit(axis, start, For::size) != 0)
        return false;
    }
    return is_contiguous(box);
  }

  /// Every box in which each axis is uncut, or as short as some reason lets it be.
  [[nodiscard]] std::vector<Box> corners(Start start) const {
    std::vector<Box> boxes = {rules_.uncut()};
    for (uint32_t axis = 0; axis < rank(); ++axis) {
      const std::size_t uncut = boxes.size();
      for (const For reason : {For::size, For::single_entry}) {
        const Wide length = unit(axis, start, reason);
        if (length >= boxes.back()[axis]) continue;
        for (std::size_t i = 0; i < uncut; ++i) {
          boxes.push_back(boxes[i]);
          boxes.back()[axis] = length;
        }
      }
    }
    return boxes;
  }

 private:
  static constexpr Wide never = Wide{1} << 64;  // This unit keeps any axis whole.

  // The walks of two dimensions, of which the outer one steps over exactly the inner one.
  struct Nesting {
    dp::Along inner;
    dp::Along outer;
  };

  [[nodiscard]] uint32_t rank() const { return rules_.job().axes().size(); }

  [[nodiscard]] static Wide entries(const dp::Along& along, const Box& box) {
    return ceiling(box[along.axis], wide(along.items));
  }

  [[nodiscard]] bool is_cut(const dp::Along& along, const Box& box) const {
    return entries(along, box) < entries(along, rules_.work());
  }

  void add_nestings(const dp::Tensor& used) {
    if (used.is_workspace || reached_bits(used, rules_.work()) == 0) return;
    for (uint32_t outer = 0; outer < used.shape.size(); ++outer) {
      const uint32_t inner = inner_dimension(used, outer);
      if (inner != outer && !walk_of(used, inner).is_whole())
        nestings_.push_back({used.walks[inner], used.walks[outer]});
    }
  }

  // A kernel that describes no tensor is taken to have one in the shape of its grid.
  void add_nestings(const dp::detail::PlacedKernel& placed) {
    for (uint32_t i = 0; i < placed.axes.size(); ++i) {
      for (uint32_t j = 0; j < placed.axes.size(); ++j) {
        if (grid_axis_of(placed, i) < grid_axis_of(placed, j) &&
            entries(placed.axes[j], rules_.work()) > 1)
          nestings_.push_back({placed.axes[i], placed.axes[j]});
      }
    }
  }

  // Whether one can go outwards from an axis for more steps than there are axes.
  [[nodiscard]] bool lies_in_a_circle(uint32_t axis, uint32_t steps) const {
    return std::any_of(nestings_.begin(), nestings_.end(), [&](const Nesting& two) {
      return two.inner.axis == axis && (steps == 0 || lies_in_a_circle(two.outer.axis, steps - 1));
    });
  }

  // Whether a kernel can tell the pieces of an axis apart.
  [[nodiscard]] bool can_locate(const dp::detail::PlacedKernel& placed, uint32_t axis) const {
    bool can = placed.kernel.takes_base || placed.tensors.count == 0;
    for (uint32_t i = 0; i < placed.tensors.count; ++i) {
      for (const dp::Along& walk : rules_.tensor(placed, i).walks) {
        can = can || walk.axis == axis;
      }
    }
    return can;
  }

  // The items of an axis at whose multiples a kernel allows cuts.
  [[nodiscard]] Wide kernel_unit(const dp::detail::PlacedKernel& placed, uint32_t axis,
                                 For reason) const {
    const char* const allowed[] = {"", "x", "y", "xy", "z", "xz", "yz", "xyz"};
    const dp::Kernel& kernel = placed.kernel;
    if (kernel.all_resident || !can_locate(placed, axis)) return never;
    for (uint32_t i = 0; i < placed.axes.size(); ++i) {
      const int on = grid_axis_of(placed, i);
      if (placed.axes[i].axis != axis) continue;
      if (std::strchr(allowed[static_cast<int>(kernel.split_axes)], "xyz"[on]) == nullptr) break;
      const Wide items = wide(placed.axes[i].items);
      const Wide multiple = wide(kernel.split_multiple[on]);
      if (placed.axis_counts[on] > 1) {
        const bool has_tiles = kernel.tile[on] != 1 || kernel.cluster[on] != 1;
        if (kernel.takes_base || (kernel.whole_tiles && has_tiles)) break;
        return times(items, multiple);
      }
      const bool keeps_tiles = (reason == For::size && (tiled_ == nullptr || tiled_ == &placed)) ||
                               kernel.whole_tiles || multiple != 1 ||
                               (kernel.takes_base && reason != For::segments);
      if (!keeps_tiles) return items;
      return times(items, wide(kernel.tile[on]),
                   least_multiple(multiple, wide(kernel.cluster[on])));
    }
    return never;
  }

  // Whether each piece of an axis has a part of a tensor to itself, the same in both mentions.
  [[nodiscard]] bool walk_alike(const dp::Tensor& a, const dp::Tensor& b, uint32_t axis) const {
    if (!has_same_shape(a, b) || a.offset_bytes != b.offset_bytes) return false;
    bool moves = false;
    for (uint32_t i = 0; i < a.shape.size(); ++i) {
      const dp::Along in_a = walk_of(a, i);
      const dp::Along in_b = walk_of(b, i);
      if (strides_of(a, rules_.work())[i] != strides_of(b, rules_.work())[i] ||
          (in_a.axis == axis) != (in_b.axis == axis))
        return false;
      if (in_a.axis == axis && in_a.items != in_b.items) return false;
      moves = moves || (in_a.axis == axis && (a.strides.size() == 0 || a.strides[i] != 0));
    }
    return moves;
  }

  // The items of an axis at whose multiples the i-th tensor of a kernel allows cuts.
  [[nodiscard]] Wide tensor_unit(const dp::detail::PlacedKernel& placed, uint32_t i, uint32_t axis,
                                 Start start, For reason) const {
    const dp::Tensor& used = rules_.tensor(placed, i);
    for (uint32_t t = 0; t < placed.tensors.first; ++t) {
      const dp::Tensor& other = rules_.job().tensors()[t];
      const bool only_read = used.access == dp::Access::read && other.access == used.access;
      if (!same_name(other.name, used.name) || (only_read && !used.is_workspace)) continue;
      if (!walk_alike(other, used, axis)) return never;
    }
    const bool is_free =
        used.is_workspace || (start == Start::anywhere && placed.kernel.adds_remainders);
    const Wide copies = stride_alignment_of(placed.kernel, used);
    const Wide alignment_bits =
        8 * std::max(copies, is_free ? 1 : binding_alignment(rules_.device()));
    const Box strides = strides_of(used, rules_.work());
    Wide unit = 1;
    for (uint32_t d = 0; d < used.walks.size(); ++d) {
      if (used.walks[d].axis != axis) continue;
      // A piece of the workspace always starts aligned, but the length of its rows is a stride.
      const bool moves = used.is_workspace
                             ? copies > 1 && strides[d] == 1
                             : reason != For::segments || d != 0 || !has_segments(used);
      const bool matters = moves && reached_bits(used, rules_.work()) != 0;
      const Wide step_bits = matters ? times(strides[d], bits_of(used)) : 0;
      const Wide steps = alignment_bits / greatest_divisor(step_bits, alignment_bits);
      unit = least_multiple(unit, times(wide(used.walks[d].items), steps));
    }
    return unit;
  }

  const Rules& rules_;
  const dp::detail::PlacedKernel* tiled_;
  std::vector<Nesting> nestings_;
};

}  // namespace promise
