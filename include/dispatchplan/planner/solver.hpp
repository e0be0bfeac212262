// Validates a problem, tries boxes of its work against the guards, and searches for the best one.
#pragma once

#include "granules.hpp"
#include "guards.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// Who asks for a plan.
enum class Planner : uint8_t {
  general,
  /// An operator of version 1.0, whose plans must not change: it is cut `Cutting::roomy`, and its
  /// launches have no base. It validated its own request, so its tensors' form is not checked
  /// again.
  released,
};

/// The numbers that a plan stores beside its problem. The two arrays that go with it are in the
/// plan, since their lengths vary.
struct Solution {
  BindingRules rules = {};
  Pieces pieces = {};
  uint64_t working_kernels = 0;  ///< How many kernels have work.
  uint64_t workspace_bytes = 0;
};

/// The launch that a plan stores for each kernel.
struct KernelSolution : CheckedKernel {
  bool has_work = false;
};

/// The place and the size that a plan stores for each tensor.
struct TensorSolution {
  uint64_t offset_bytes = 0;  ///< Where the tensor starts in its buffer.
  uint64_t piece_bytes = 0;   ///< The bytes of it that a piece of full size spans.
};

/// Runs `tests()` on kernel k of `count`, whose faults get its number if there are several. This is
/// no member of `Solver`, since Clang cannot evaluate a member template before its definition.
template <class Tests>
constexpr void of_kernel(Checks& checks, uint32_t k, uint32_t count, const Tests& tests) noexcept {
  count == 1 ? tests() : checks.of_entry("kernel", k, tests);
}

/// Solves one problem. The solver refers to the problem and to the plan's storage, and so needs no
/// template for their sizes.
class Solver {
 public:
  template <uint32_t Kernels, uint32_t Tensors>
  constexpr Solver(const Policy& policy, const Problem<Kernels, Tensors>& problem, Planner planner,
                   Solution& solution, KernelSolution* solved, TensorSolution* spans) noexcept
      : policy_(policy),
        planner_(planner),
        axes_(problem.axes()),
        kernels_(problem.kernels().begin()),
        kernel_count_(problem.kernels().size()),
        tensors_(problem.tensors().begin()),
        workspace_offset_(problem.workspace_offset_bytes),
        workspace_cap_(problem.max_workspace_bytes.value_or(size_max)),
        solution_(solution),
        work_(solution.pieces.shape),
        solved_(solved),
        spans_(spans) {}

  /// Validates the problem, and finds which of its kernels have work.
  constexpr void validate(Checks& checks) noexcept {
    checks.size("workspace offset", workspace_offset_);
    checks.size("workspace cap", workspace_cap_);
    for (uint32_t axis = 0; axis < axes_.size(); ++axis) {
      // An error calls the axes x, y and z where the first kernel has those of an extent.
      const ErrorAxis on = {static_cast<int>(axis), kernels_[0].axes[axis].names_grid_axis};
      solution_.pieces.shape.push_back(checks.size("extent", axes_[axis].extent, on));
      checks.positive("cut multiple", axes_[axis].cut_multiple, on);
    }
    solution_.rules = BindingRules{policy_.limits()};
    for (uint32_t k = 0; checks.ok() && k < kernel_count_; ++k) {
      of_kernel(checks, k, kernel_count_, [&] { validate_kernel(checks, k); });
    }
  }

  /// Takes the whole work as one piece if it fits, and otherwise cuts it or refuses it.
  template <class Rule>
  constexpr void solve(Checks& checks, const Rule& rule) noexcept {
    const auto try_with_rule = [&](Checks& trial, const Dims& box, const Dims& granules,
                                   Cutting cutting) {
      try_box(trial, box, granules, cutting);
      if (trial.ok()) trial.adopt(rule(box));
    };
    const uint32_t axis = solution_.pieces.segment_axis;
    if (axis == max_rank) {
      try_with_rule(checks, work_, work_, Cutting::tight);
    } else {
      checks.multiple("items per segment", solution_.pieces.segment_items,
                      smallest_box(Cutting::stored)[axis],
                      "the kernel or another tensor allows no cut there; let the kernel add "
                      "remainders, or store other segments");
      check_totals(checks);
      if (!checks.ok()) return;
      try_with_rule(checks, largest_box(), largest_box(), Cutting::tight);
    }
    if (checks.ok()) return;
    const Error whole_fault = checks.error();
    checks = {};
    check_totals(checks);
    if (checks.ok()) cut(checks, whole_fault, try_with_rule);
  }

  /// Guards the first kernel's tensors and workspace for the whole work, and leaves the grid to an
  /// audit.
  constexpr void check_whole_tensors(Checks& checks) noexcept {
    solution_.pieces.box = largest_box();
    checks.at_most(ErrorCode::too_large, "number of segments", solution_.pieces.count(), 1,
                   "one launch binds one segment");
    try_tensors(checks, 0, work_, Cutting::tight);
    if (checks.ok() && workspace_alignment_ != 0) lay_out_workspace(checks);
  }

 private:
  // Finds the cut with the fewest pieces, for a job that does not fit whole.
  template <class Try>
  constexpr void cut(Checks& checks, const Error& whole_fault, const Try& try_with_rule) noexcept {
    for (uint32_t k = 0; k < kernel_count_; ++k) {
      if (solved_[k].has_work && kernels_[k].kernel.all_resident)
        return checks.adopt(for_one_launch(whole_fault));
    }
    Checks least;  // The trial of the latest smallest box.
    Pieces best;
    Dims best_granules;
    for (const Cutting cutting :
         {planner_ == Planner::released ? Cutting::roomy : Cutting::aligned, Cutting::tight}) {
      const Dims granules = smallest_box(cutting);
      least = {};
      try_with_rule(least, granules, granules, cutting);
      if (!least.ok()) continue;
      if (!policy_.allows_pieces()) return checks.adopt(whole_fault);
      const auto fits = [&](const Dims& box) {
        Checks trial;
        try_with_rule(trial, box, granules, cutting);
        return trial.ok();
      };
      // A cut that an operator made in version 1.0 stands, unless it is far worse than another.
      const Pieces pieces =
          cut_pieces({largest_box(), granules}, cutting == Cutting::roomy ? 4 : 1, fits);
      if (best.box.size() == 0 || pieces.count() < best.count()) {
        best = pieces;
        best_granules = granules;
      }
      if (cutting == Cutting::roomy || best.count() == 2) break;
    }
    if (best.box.size() != 0) {
      check_written_walks(checks);
      return try_with_rule(checks, best.box, best_granules, Cutting::tight);
    }
    // Advice to cut the job would be false now. That of a caller's own rule is left as it is.
    Checks own;
    const Dims box = policy_.allows_pieces() ? smallest_box(Cutting::tight) : largest_box();
    try_box(own, box, box, Cutting::tight);
    const Error& fault = policy_.allows_pieces() ? least.error() : whole_fault;
    checks.adopt(own.ok() && planner_ == Planner::general ? fault : past_the_smallest_piece(fault));
  }

  // Every piece binds a tensor without walks from its start. That is right for a kernel that finds
  // its own places there, but far more often the caller forgot them, so a written one must say so.
  constexpr void check_written_walks(Checks& checks) const noexcept {
    for (uint32_t t = 0; t < tensors_end(kernel_count_ - 1); ++t) {
      const Tensor& tensor = tensors_[t];
      if (tensor.access == Access::read) continue;
      const auto test = [&] {
        checks.equal("number of walks", tensor.walks.size(), tensor.shape.size(),
                     "the job is cut, and each piece would write this tensor from its start; give "
                     "each dimension its axis, or `whole` if the kernel finds its own places");
      };
      checks.of_entry("tensor", t, test, tensor.name);
    }
  }

  // Checks that the host can count the bytes of each whole tensor, which no cut would help.
  constexpr void check_totals(Checks& checks) const noexcept {
    for (uint32_t t = 0; t < tensors_end(kernel_count_ - 1); ++t) {
      const Tensor& tensor = tensors_[t];
      if (tensor.is_workspace) continue;
      const auto tests = [&] {
        checks.size("end in bytes", bytes_of_box(tensor, work_) + tensor.offset_bytes);
      };
      checks.of_entry("tensor", t, tests, tensor.name);
    }
  }

  static constexpr Error past_the_smallest_piece(Error fault) noexcept {
    if (fault.code == ErrorCode::index_limit) {
      fault.help =
          "even the smallest piece does not fit; use a wider index type, or let an axis of the "
          "work walk more dimensions";
    } else if (fault.exceeded == Exceeded::grid) {
      fault.help =
          "even the smallest piece does not fit; fold or loop, or see whether the kernel, or a "
          "tensor that kernels share, keeps an axis whole";
    } else if (fault.exceeded == Exceeded::buffer_size || fault.code == ErrorCode::too_large) {
      fault.help =
          "even the smallest piece does not fit; raise that limit, use smaller tiles, or let an "
          "axis of the work walk more dimensions";
    }
    return fault;
  }

  [[nodiscard]] constexpr uint32_t tensors_end(uint32_t k) const noexcept {
    return kernels_[k].tensors.first + kernels_[k].tensors.count;
  }

  [[nodiscard]] constexpr bool same_name(uint32_t t, uint32_t u) const noexcept {
    return same_text(tensors_[t].name, tensors_[u].name);
  }

  [[nodiscard]] constexpr uint32_t first_mention(uint32_t t) const noexcept {
    uint32_t first = 0;
    while (!same_name(first, t)) {
      ++first;
    }
    return first;
  }

  // Validates the description of tensor t, and holds it against each earlier mention of its name.
  constexpr void validate_tensor(Checks& checks, const PlacedKernel& placed, uint32_t t) noexcept {
    const Tensor& tensor = tensors_[t];
    check_tensor(checks, placed, tensor, work_);
    if (checks.ok() && tensor.rows_per_segment.given())
      check_segments(checks, tensor, solution_.pieces);
    for (uint32_t u = 0; checks.ok() && u < t; ++u) {
      if (same_name(t, u)) check_same_name(checks, tensors_[u], tensor, u >= placed.tensors.first);
    }
    if (checks.ok() && tensor.is_workspace && first_mention(t) == t)
      check_first_mention(checks, tensor);
  }

  constexpr void validate_kernel(Checks& checks, uint32_t k) noexcept {
    const PlacedKernel& placed = kernels_[k];
    check_kernel(checks, policy_, placed.kernel, solved_[k]);
    const bool checks_form = planner_ == Planner::general;
    if (checks_form) check_placement(checks, placed, work_);
    for (uint32_t t = placed.tensors.first; checks.ok() && t < tensors_end(k); ++t) {
      const Tensor& tensor = tensors_[t];
      const auto tests = [&] {
        if (checks_form) validate_tensor(checks, placed, t);
        if (checks.ok()) check_alignment(checks, solution_.rules, placed, tensor, work_);
      };
      checks.of_entry("tensor", t, tests, tensor.name != nullptr ? tensor.name : "");
      spans_[t].offset_bytes = tensor.offset_bytes.value();
      if (tensor.is_workspace)
        workspace_alignment_ =
            larger(workspace_alignment_, stride_alignment(placed.kernel, tensor));
    }
    if (!checks.ok() || !has_work(placed, work_)) return;
    check_work(checks, policy_, placed, work_);
    solved_[k].has_work = true;
    ++solution_.working_kernels;
  }

  // Guards every kernel on a box of the work. The box, its launches and its workspace stay in the
  // solution, so the chosen box must be the last one to be tried.
  constexpr void try_box(Checks& checks, const Dims& box, const Dims& granules,
                         Cutting cutting) noexcept {
    solution_.pieces.box = box;
    for (uint32_t k = 0; checks.ok() && k < kernel_count_; ++k) {
      if (!solved_[k].has_work) continue;
      of_kernel(checks, k, kernel_count_, [&] {
        try_tensors(checks, k, granules, cutting);
        try_grid(checks, k);
      });
    }
    if (checks.ok() && workspace_alignment_ != 0) lay_out_workspace(checks);
  }

  constexpr void try_tensors(Checks& checks, uint32_t k, const Dims& granules,
                             Cutting cutting) const noexcept {
    const PlacedKernel& placed = kernels_[k];
    const BindingRules& rules = solution_.rules;
    const Dims& box = solution_.pieces.box;
    const Dims padded = padded_box(placed, box);
    // In version 1.0, the pieces of a single axis kept their tensor's remainder and left no room.
    const bool is_roomy = cutting == Cutting::roomy && box.size() > 1;
    for (uint32_t t = placed.tensors.first; checks.ok() && t < tensors_end(k); ++t) {
      const Tensor& tensor = tensors_[t];
      const Reach reach = reach_of(tensor, box, padded);
      spans_[t].piece_bytes = reach.bytes.value();
      if (reach.bytes == 0) continue;
      Size remainder = 0;
      if (!tensor.is_workspace) {
        remainder = is_roomy ? rules.alignment_bytes - 1
                             : max_remainder(rules, tensor, solution_.pieces, granules);
      }
      const auto tests = [&] { check_reach(checks, policy_, rules, tensor, reach, remainder); };
      checks.of_entry("tensor", t, tests, tensor.name);
    }
    check_tiled_axes(checks, policy_, placed, box);
  }

  constexpr void try_grid(Checks& checks, uint32_t k) noexcept {
    const PlacedKernel& placed = kernels_[k];
    const Xyz<uint64_t> extent = check_extent(checks, grid_extent(placed, solution_.pieces.box));
    if (!checks.ok()) return;
    Launch& launch = solved_[k].launch;
    grid_rules(policy_).fit(checks, launch, extent, solved_[k].resident_groups);
    check_budgets(checks, placed.kernel, solved_[k], launch.tiles,
                  as_index<uint64_t>(launch.groups));
  }

  // Gives each workspace tensor a region of its own, in the order of first mention. A region starts
  // where it can be bound, and on 16 bytes at least, which suits the widest vector loads.
  constexpr void lay_out_workspace(Checks& checks) noexcept {
    const uint64_t alignment =
        larger(larger(workspace_alignment_, solution_.rules.alignment_bytes), uint64_t{16});
    Size end = workspace_offset_;
    for (uint32_t t = 0; t < tensors_end(kernel_count_ - 1); ++t) {
      if (!tensors_[t].is_workspace) continue;
      const uint32_t first = first_mention(t);
      spans_[t].offset_bytes =
          first == t ? round_up(end, alignment).value() : spans_[first].offset_bytes;
      if (first != t) continue;
      // A kernel without work has measured nothing.
      const bool is_measured = spans_[t].piece_bytes != 0;
      end =
          (is_measured ? spans_[t].piece_bytes : bytes_of_box(tensors_[t], solution_.pieces.box)) +
          spans_[t].offset_bytes;
    }
    solution_.workspace_bytes = checks.at_most(
        Exceeded::buffer_size, "workspace bytes", solution_.rules.allocated(end),
        policy_.limits().max_buffer_bytes, "that is too much for one buffer; allow pieces");
    checks.at_most(ErrorCode::too_large, "workspace bytes", solution_.workspace_bytes,
                   workspace_cap_.value(), "raise max_workspace_bytes, or allow pieces");
  }

  // The whole work, or one stored segment of it.
  [[nodiscard]] constexpr Dims largest_box() const noexcept {
    Dims box;
    for (uint32_t axis = 0; axis < work_.size(); ++axis) {
      box.push_back(solution_.pieces.longest(axis));
    }
    return box;
  }

  // The smallest box that a way of cutting permits. Every piece starts at a multiple of it.
  [[nodiscard]] constexpr Dims smallest_box(Cutting cutting) const noexcept {
    Dims box;
    for (const WorkAxis& axis : axes_) {
      box.push_back(axis.cut_multiple.value());
    }
    uint64_t factor = 1;
    for (uint32_t k = 0; k < kernel_count_; ++k) {
      const PlacedKernel& placed = kernels_[k];
      if (solved_[k].has_work) widen_for_kernel(box, placed, cutting);
      for (uint32_t t = placed.tensors.first; solved_[k].has_work && t < tensors_end(k); ++t) {
        const Tensor& tensor = tensors_[t];
        if (cutting == Cutting::roomy && element_bits(tensor) < 8 && !tensor.is_workspace)
          factor = 2;
        widen_for_tensor(box, tensor, strides_of(tensor, work_),
                         piece_period(solution_.rules, placed.kernel, tensor, cutting));
        for (uint32_t u = 0; u < placed.tensors.first; ++u) {
          if (same_name(t, u)) widen_for_handover(box, tensors_[u], tensor, work_);
        }
      }
    }
    for (uint32_t axis = 0; axis < box.size(); ++axis) {
      box[axis] = smaller(box[axis] * factor,
                          cutting == Cutting::stored ? size_max : solution_.pieces.longest(axis));
    }
    return box;
  }

  const Policy& policy_;
  Planner planner_;
  const List<WorkAxis>& axes_;
  const PlacedKernel* kernels_;
  uint32_t kernel_count_;
  const Tensor* tensors_;
  Size workspace_offset_;
  Size workspace_cap_;
  uint64_t workspace_alignment_ = 0;  // The most that a kernel needs; 0 if there is no workspace.
  Solution& solution_;
  const Dims& work_;
  KernelSolution* solved_;
  TensorSolution* spans_;
};

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
