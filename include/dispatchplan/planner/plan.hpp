// Plans any job that is described as a `Problem`, with all the library's guarantees.
//
// The planner first tries the whole job as one piece: it guards each tensor's offsets and binding,
// and fits each kernel's grid. If something is past a limit and the policy allows pieces, it finds
// the largest box of the work that passes the same guards, and covers the job with such boxes. Each
// piece runs all the kernels in turn. Only one box is stored, and a launch is computed on demand.
//
//     const Problem problem{kernel, {rows}, {reads("x", type, {rows, n}, {along_x, whole})}};
//     auto plan = plan_problem(policy.with_pieces(), problem);
//     for (const KernelLaunch& next : launches(*plan)) engine.run(next);
#pragma once

#include "solver.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// The rule of a problem that has none of its own.
struct NoRule {
  constexpr Error operator()(const Dims& /*box*/) const noexcept { return {}; }
};

}  // namespace detail

/// The plan that `plan_problem` makes of a `Problem`. Walk its launches with `launches(plan)`. If
/// the job was too large for one launch of each kernel, it was cut into parts, called pieces.
template <uint32_t Kernels = 4, uint32_t Tensors = 16>
class ProblemPlan {
 public:
  /// Makes a plan without launches.
  constexpr ProblemPlan() = default;

  /// Makes a plan without launches, which holds a problem for `fill` to plan.
  constexpr explicit ProblemPlan(const Problem<Kernels, Tensors>& problem) noexcept
      : problem_(problem) {}

  /// Plans a job in place, into a plan that has no launches yet, and records any fault in `checks`.
  /// `describe_job(problem)` must fill in the empty problem that it is given. This saves an
  /// operator two large copies; other callers use `plan_problem`.
  template <class Describe, class Rule = detail::NoRule>
  constexpr void fill(Checks& checks, const Policy& policy, const Describe& describe_job,
                      const Rule& rule = {},
                      detail::Planner planner = detail::Planner::general) noexcept {
    describe_job(problem_);
    detail::check_room(checks, policy, problem_);
    if (!checks.ok()) return;
    has_base_ = planner == detail::Planner::general;
    detail::Solver solver{policy, problem_, planner, solution_, solved_, spans_};
    solver.validate(checks);
    if (!checks.ok() || solution_.working_kernels == 0) return;
    solver.solve(checks, rule);
    if (!checks.ok()) return;
    count_ = checks.size("number of pieces", solution_.pieces.count());
    checks.size("launch count", Size{count_} * solution_.working_kernels);
  }

  /// Whether the plan has no launches, because the job has no work or was refused.
  [[nodiscard]] constexpr bool empty() const noexcept { return count_ == 0; }

  /// The number of pieces that the job was cut into, which is 1 if it fits whole.
  [[nodiscard]] constexpr uint64_t piece_count() const noexcept { return count_; }

  /// Returns the part of the job's work that piece i covers, for i < piece_count().
  [[nodiscard]] constexpr Piece piece(uint64_t i) const noexcept {
    return i < count_ ? solution_.pieces[i] : Piece{};
  }

  /// Returns a kernel's launch for one part of this plan's job. `k` is the kernel's place in the
  /// problem, and `piece` comes from `piece(i)`.
  [[nodiscard]] constexpr Launch launch(uint32_t k, const Piece& piece) const noexcept {
    if (count_ == 1) return solved_[k].launch;
    Launch launch = detail::launch_of(problem_.kernels()[k], solved_[k].launch, piece);
    if (!has_base_) launch.base = {0, 0, 0};
    return launch;
  }

  /// The offset, in elements, at which one part of this plan's job starts in a tensor. `t` is the
  /// tensor's place in the problem, and `piece` comes from `piece(i)`.
  [[nodiscard]] constexpr uint64_t offset_elements(uint32_t t, const Piece& piece) const noexcept {
    return count_ == 1 ? 0 : detail::offset_of(problem_.tensors()[t], piece);
  }

  /// The range of a tensor's buffer to bind for one part of this plan's job. `t` is the tensor's
  /// place in the problem, and `piece` comes from `piece(i)`.
  [[nodiscard]] constexpr Binding binding(uint32_t t, const Piece& piece) const noexcept {
    const Tensor& tensor = problem_.tensors()[t];
    const Size bytes =
        count_ == 1 ? spans_[t].piece_bytes : detail::bytes_of_box(tensor, piece.shape);
    return detail::binding_of(tensor, spans_[t].offset_bytes, offset_elements(t, piece), bytes,
                              solution_.rules);
  }

  /// The size to allocate for the buffer that holds the plan's temporary tensors. All launches
  /// share that buffer.
  [[nodiscard]] constexpr uint64_t workspace_bytes() const noexcept {
    return solution_.workspace_bytes;
  }

  /// The description of the job that this plan was made from.
  [[nodiscard]] constexpr const Problem<Kernels, Tensors>& problem() const noexcept {
    return problem_;
  }

  /// The number of launches that `launches(plan)` walks: one for each kernel that has work, times
  /// the parts that the job was cut into.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept {
    return count_ * solution_.working_kernels;
  }

  /// Returns launch i in the order of execution. For i >= launch_count(), this has no groups.
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    KernelLaunch next;
    if (i >= launch_count()) return next;
    const uint32_t k = working_kernel(i % solution_.working_kernels);
    const PlacedKernel& placed = problem_.kernels()[k];
    next.kernel = placed.kernel.name;
    next.part = i / solution_.working_kernels;
    next.piece = solution_.pieces[next.part];
    next.launch = launch(k, next.piece);
    next.waits = i != 0 && solution_.working_kernels > 1;
    next.workspace_bytes = solution_.workspace_bytes;
    for (uint32_t t = placed.tensors.first; t < placed.tensors.first + placed.tensors.count; ++t) {
      const Tensor& tensor = problem_.tensors()[t];
      TensorRange& range = next.tensors.emplace_back();
      range.name = tensor.name;
      range.access = tensor.access;
      range.binding = binding(t, next.piece);
      range.strides = detail::strides_of(tensor, next.piece.shape);
      range.is_workspace = tensor.is_workspace;
      range.segment = detail::segment_of(tensor, next.piece);
      next.waits = next.waits || (i != 0 && detail::pieces_collide(tensor, solution_.pieces));
    }
    return next;
  }

 private:
  // The number in the problem of the n-th kernel that has work.
  [[nodiscard]] constexpr uint32_t working_kernel(uint64_t n) const noexcept {
    uint32_t k = 0;
    for (; !solved_[k].has_work || n > 0; ++k) {
      if (solved_[k].has_work) --n;
    }
    return k;
  }

  Problem<Kernels, Tensors> problem_;
  bool has_base_ = true;  // The operators of version 1.0 give their pieces offsets, but no base.
  detail::Solution solution_;
  detail::KernelSolution solved_[Kernels] = {};  // Each has its launch for a piece of full size.
  detail::TensorSolution spans_[Tensors] = {};
  uint64_t count_ = 0;
};

/// Plans a job of any kernels with their tensors. The device accepts every launch and every
/// binding, each launch meets the needs of its `Kernel`, and no coordinate or offset overflows the
/// kernel's index type. A job that does not fit one launch is cut into several if the policy allows
/// pieces, and is otherwise refused.
///
///     auto plan = plan_problem(policy.with_pieces(), Problem{kernel, {rows}, {x, y}});
///
/// `rule` adds a limit of your own. It is called with a piece's items on each axis of the work, and
/// returns an `Error`, which is the default one if the piece passes. It must pass any piece that is
/// smaller than one it passes.
template <uint32_t Kernels, uint32_t Tensors, class Rule = detail::NoRule>
constexpr Result<ProblemPlan<Kernels, Tensors>> plan_problem(
    const Policy& policy, const Problem<Kernels, Tensors>& problem,
    const Rule& rule = {}) noexcept {
  using Plan = ProblemPlan<Kernels, Tensors>;
  const auto as_given = [](const auto& /*problem*/) {};
  return Checks::build<Plan>(
      [&](Checks& checks, Plan& plan) { plan.fill(checks, policy, as_given, rule); }, problem);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
