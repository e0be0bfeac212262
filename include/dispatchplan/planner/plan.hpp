// Plans any job that is described as a `Problem`, with all the library's guarantees.
//
// The planner guards each tensor's offsets and binding, and fits each kernel's grid. If something
// is past a limit and the policy allows pieces, it cuts the job, as solver.hpp explains. Each piece
// runs all the kernels in turn, unless each kernel had to be cut by itself (stages.hpp). Only one
// piece is stored for each kernel, and a launch is computed on demand.
#pragma once

#include "advice.hpp"
#include "allocation.hpp"
#include "halving.hpp"
#include "locate.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Whether the launches of a plan say where their piece starts.
enum class Bases : uint8_t {
  given,
  zero,  ///< The host moves every pointer instead, so a kernel that adds the base stays right.
};

/// Whether two pieces can write the same place of a tensor.
constexpr bool pieces_collide(const Tensor& tensor, const Pieces& pieces) noexcept {
  for (uint32_t axis = 0; tensor.access != Access::read && axis < pieces.box.size(); ++axis) {
    const bool is_cut = pieces.box[axis] != pieces.shape[axis];
    if (is_cut && (tensor.is_workspace || !is_walked_by(tensor, axis))) return true;
  }
  return false;
}

struct Solver;

}  // namespace detail

/// The plan that `plan_problem` makes of a `Problem`. Walk its launches with `launches(plan)`. If
/// the job was too large for one launch of each kernel, it was cut into parts, called pieces.
template <uint32_t Kernels = 4, uint32_t Tensors = 16>
class ProblemPlan {
 public:
  /// Makes a plan without launches.
  constexpr ProblemPlan() = default;

  /// Whether the plan has no launches, because the job has no work.
  [[nodiscard]] constexpr bool empty() const noexcept { return piece_count_ == 0; }

  /// The number of pieces that the job was cut into, which is 1 if it fits whole. If each kernel
  /// was cut by itself, every launch counts as a piece.
  [[nodiscard]] constexpr uint64_t piece_count() const noexcept { return piece_count_; }

  /// The part of the job's work that piece i covers, for i < piece_count(). If each kernel was cut
  /// by itself, the kernels have no piece in common, and this call stops the program.
  [[nodiscard]] constexpr Piece piece(uint64_t i) const noexcept {
    detail::require_index(i, piece_count_);
    if (is_in_stages_) {
      detail::read_of_a_refused_result(
          {ErrorCode::unsupported, "a piece of a plan in stages", 1, 0, "walk launches(plan)"});
    }
    return pieces_[working_[0]][i];
  }

  /// The launch of the problem's kernel number k for a `piece` that comes from `piece(i)`.
  [[nodiscard]] constexpr Launch launch(uint32_t k, const Piece& piece) const noexcept {
    detail::require_index(k, problem_.kernels().size());
    if (piece_count_ == 1) return launches_[k];
    Launch launch = detail::launch_of(problem_.kernels()[k], launches_[k], piece);
    if (bases_ == detail::Bases::zero) launch.base = {0, 0, 0};
    return launch;
  }

  /// The offset, in elements, at which a `piece` starts in the problem's tensor number t.
  [[nodiscard]] constexpr uint64_t offset_elements(uint32_t t, const Piece& piece) const noexcept {
    detail::require_index(t, problem_.tensors().size());
    return piece_count_ == 1 ? 0 : detail::offset_of(problem_.tensors()[t], piece);
  }

  /// The range to bind for a `piece`, in the buffer of the problem's tensor number t.
  [[nodiscard]] constexpr Binding binding(uint32_t t, const Piece& piece) const noexcept {
    const uint64_t offset = offset_elements(t, piece);
    const Tensor& tensor = problem_.tensors()[t];
    const uint64_t start =
        tensor.is_workspace ? region_starts_[t] : tensor.offset_bytes.unchecked();
    return detail::binding_of(tensor, start, offset, detail::bytes_of_box(tensor, piece.shape),
                              rules_);
  }

  /// The size to allocate for the buffer of temporary tensors, which all launches share.
  [[nodiscard]] constexpr uint64_t workspace_bytes() const noexcept { return workspace_bytes_; }

  /// The description of the job that this plan was made from.
  [[nodiscard]] constexpr const Problem<Kernels, Tensors>& problem() const noexcept {
    return problem_;
  }

  /// The number of launches that `launches(plan)` walks.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept { return launch_count_; }

  /// Returns launch i in the order of execution. An index past the end stops the program.
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    detail::require_index(i, launch_count_);
    KernelLaunch next;
    const Place place = is_in_stages_ ? place_in_stages(i) : place_in_pieces(i);
    const detail::PlacedKernel& placed = problem_.kernels()[place.kernel];
    const detail::Pieces& pieces = pieces_[place.kernel];
    next.kernel = placed.kernel.name;
    next.part = place.part;
    next.piece = pieces[place.piece];
    next.launch = launch(place.kernel, next.piece);
    next.waits = place.follows_another_kernel;
    next.workspace_bytes = workspace_bytes_;
    bool writes_workspace = false;
    for (uint32_t t = placed.tensors.first; t < placed.tensors.first + placed.tensors.count; ++t) {
      const Tensor& tensor = problem_.tensors()[t];
      TensorRange& range = next.tensors.emplace_back();
      range.name = tensor.name;
      range.access = tensor.access;
      range.binding = binding(t, next.piece);
      range.strides = detail::strides_of(tensor, next.piece.shape);
      range.is_workspace = tensor.is_workspace || lies_in_workspace_[t];
      range.segment = detail::segment_of(tensor, next.piece);
      range.element_bits = detail::element_bits(tensor);
      next.waits = next.waits || detail::pieces_collide(tensor, pieces);
      writes_workspace = writes_workspace || (range.is_workspace && tensor.access != Access::read);
    }
    if (!writes_workspace || allows_aliasing_) return next;
    // WebGPU forbids a launch to bind one buffer both as read-only and as writable.
    for (TensorRange& range : next.tensors) {
      if (!range.is_workspace || range.access != Access::read) continue;
      range.access = Access::update;
      next.waits = true;  // To its API, the launch now writes what an earlier one may use.
    }
    return next;
  }

 private:
  friend struct detail::Solver;

  // Where a launch stands in the plan.
  struct Place {
    uint32_t kernel;
    uint64_t piece;  // The number of its piece among those of its kernel.
    uint64_t part;   // The number of its piece among those of the plan.
    bool follows_another_kernel;
  };

  // Locates launch i where each piece runs all the kernels before the next piece starts.
  [[nodiscard]] constexpr Place place_in_pieces(uint64_t i) const noexcept {
    const uint32_t kernels = working_.size();
    const uint32_t k = working_[static_cast<uint32_t>(i % kernels)];
    return {k, i / kernels, i / kernels, i == 0 || kernels > 1};
  }

  // Locates launch i where each kernel runs all its own pieces before the next kernel starts.
  [[nodiscard]] constexpr Place place_in_stages(uint64_t i) const noexcept {
    uint32_t stage = 0;
    uint64_t piece = i;
    for (; pieces_[working_[stage]].count().fits(piece); ++stage) {
      piece -= pieces_[working_[stage]].count().unchecked();
    }
    return {working_[stage], piece, i, piece == 0};
  }

  Problem<Kernels, Tensors> problem_;
  detail::BindingRules rules_;
  List<uint32_t, Kernels> working_;  // The numbers of the kernels that have work.
  // The cut of each kernel that has work. The cuts differ only if each kernel was cut by itself.
  detail::Pieces pieces_[Kernels] = {};
  Launch launches_[Kernels] = {};         // Each kernel's launch for a piece of full size.
  uint64_t region_starts_[Tensors] = {};  // The byte offset of each tensor of the workspace.
  uint64_t workspace_bytes_ = 0;
  uint64_t piece_count_ = 0;
  uint64_t launch_count_ = 0;
  detail::Bases bases_ = detail::Bases::given;
  bool allows_aliasing_ = true;
  bool is_in_stages_ = false;
  // Marks the workspace tensors whose `is_workspace` was cleared by `record_stages`.
  bool lies_in_workspace_[Tensors] = {};
};

namespace detail {

/// Fills in a `ProblemPlan`. This is a struct only so that the plan can name it as a friend.
struct Solver {
  template <uint32_t Kernels, uint32_t Tensors>
  static constexpr Problem<Kernels, Tensors>& problem_of(
      ProblemPlan<Kernels, Tensors>& plan) noexcept {
    return plan.problem_;
  }

  /// On each axis, the fewest groups that any kernel launches for a piece of full size. A single
  /// group counts only if no kernel has more. A plan without launches gives 0.
  template <class Plan>
  static constexpr Xyz<uint32_t> fewest_groups(const Plan& plan) noexcept {
    Xyz<uint32_t> fewest = {0, 0, 0};
    for (const uint32_t k : plan.working_) {
      for (int axis = 0; axis < 3; ++axis) {
        const uint32_t groups = plan.launches_[k].groups[axis];
        if (fewest[axis] <= 1 || (groups > 1 && groups < fewest[axis])) fewest[axis] = groups;
      }
    }
    return fewest;
  }

  /// Plans the problem that `plan` holds, and records any fault in `checks`.
  template <uint32_t Kernels, uint32_t Tensors, class Rule>
  static constexpr void solve(Checks& checks, const Policy& policy,
                              ProblemPlan<Kernels, Tensors>& plan, const Rule& rule,
                              Bases bases) noexcept {
    check_room(checks, policy, plan.problem_);
    if (!checks.ok()) return;
    include_padding(checks, plan.problem_);
    CheckedKernel checked[Kernels] = {};
    Job job{policy, plan.problem_, checked};
    // An operator that moves the pointers itself reads `piece(i)`, which a plan lacks if each
    // kernel is cut by itself.
    job.allows_stages = bases == Bases::given;
    validate(checks, job);
    if (!checks.ok()) return;
    for (uint32_t k = 0; k < job.kernels.count; ++k) {
      if (has_work(job.kernels[k], job.work.shape)) plan.working_.push_back(k);
    }
    if (plan.working_.size() == 0) return checks.adopt(missing_walks(job));
    plan.rules_ = job.rules;
    plan.bases_ = bases;
    plan.allows_aliasing_ = policy.limits().allows_aliasing;

    const Result<Pieces> at_whole_tiles = find_pieces(job, rule);
    if (at_whole_tiles) return record_pieces(checks, job, *at_whole_tiles, plan);
    if (policy.allows_pieces()) {
      const Pieces inside_tiles = cut_inside_tiles(job, rule);
      if (inside_tiles.box.size() != 0) return record_pieces(checks, job, inside_tiles, plan);
      if (fits_in_stages(job, rule, false, plan.pieces_)) return record_stages(checks, job, plan);
    }
    checks.adopt(with_advice(job, rule, at_whole_tiles.error()));
  }

 private:
  // Records a job whose kernels are all cut alike. Its workspace holds one piece.
  template <class Plan>
  static constexpr void record_pieces(Checks& checks, const Job& job, const Pieces& pieces,
                                      Plan& plan) noexcept {
    checks.adopt(missing_walks(job));
    if (!checks.ok()) return;
    for (const uint32_t k : plan.working_) {
      plan.pieces_[k] = pieces;
      plan.launches_[k] = check_grid(checks, job, k, pieces.box);
    }
    plan.piece_count_ = checks.size("number of pieces", pieces.count());
    plan.launch_count_ =
        checks.size("launch count", Size{plan.piece_count_} * plan.working_.size());
    plan.workspace_bytes_ = lay_out_workspace(job, pieces.box, plan.region_starts_).unchecked();
  }

  // Records a job in which each kernel is cut by itself. The plan already has the cuts. The
  // workspace holds all the work.
  template <class Plan>
  static constexpr void record_stages(Checks& checks, const Job& job, Plan& plan) noexcept {
    checks.adopt(missing_walks(job));
    if (!checks.ok()) return;
    Size launches = 0;
    for (const uint32_t k : plan.working_) {
      plan.launches_[k] = check_grid(checks, job, k, plan.pieces_[k].box);
      launches = launches + checks.size("number of pieces", plan.pieces_[k].count());
    }
    plan.is_in_stages_ = true;
    plan.piece_count_ = plan.launch_count_ = checks.size("launch count", launches);
    plan.workspace_bytes_ = lay_out_workspace(job, job.work.shape, plan.region_starts_).unchecked();
    for (uint32_t t = 0; t < job.tensors.count; ++t) {
      plan.lies_in_workspace_[t] = job.tensors[t].is_workspace;
      fix_in_place(plan.problem_.tensors()[t], job.work.shape, plan.region_starts_[t]);
    }
  }
};

/// Does what `plan_problem` does, inside the `plan` of an operator, which must still be empty.
/// `describe(problem)` fills in the problem that the plan holds, so that neither the problem nor
/// the plan is copied.
template <uint32_t Kernels, uint32_t Tensors, class Describe, class Rule = NoRule>
constexpr void plan_in_place(Checks& checks, const Policy& policy,
                             ProblemPlan<Kernels, Tensors>& plan, const Describe& describe,
                             Bases bases = Bases::given, const Rule& rule = {}) noexcept {
  describe(Solver::problem_of(plan));
  Solver::solve(checks, policy, plan, rule, bases);
}

}  // namespace detail

/// Plans a job of any kernels with their tensors. The device accepts every launch and every
/// binding, each launch meets the needs of its `Kernel`, and no coordinate or offset overflows the
/// kernel's index type. A job that does not fit one launch is cut into several if the policy allows
/// pieces, and is otherwise refused.
///
///     auto plan = plan_problem(policy.with_pieces(), Problem{kernel, {rows}, {x, y}});
///     for (const KernelLaunch& next : launches(*plan)) engine.run(next);
///
/// `rule` adds a limit of your own. It is called with a piece's items on each axis of the work, and
/// returns an `Error`, which is `Error{}` if the piece passes. If a piece passes, every smaller
/// piece must pass too.
template <uint32_t Kernels, uint32_t Tensors, class Rule = detail::NoRule>
constexpr Result<ProblemPlan<Kernels, Tensors>> plan_problem(
    const Policy& policy, const Problem<Kernels, Tensors>& problem,
    const Rule& rule = {}) noexcept {
  using Plan = ProblemPlan<Kernels, Tensors>;
  return detail::build<Plan>([&](Checks& checks, Plan& plan) {
    const auto describe = [&](Problem<Kernels, Tensors>& own) { own = problem; };
    detail::plan_in_place(checks, policy, plan, describe, detail::Bases::given, rule);
  });
}

/// Plans as `plan_problem` does, but even a small job is cut on each axis that may be cut, and gets
/// half its groups on each axis that loops or folds. So a small test shows whether a kernel does
/// what its description says. This refuses only what `plan_problem` refuses.
template <uint32_t Kernels, uint32_t Tensors, class Rule = detail::NoRule>
constexpr Result<ProblemPlan<Kernels, Tensors>> plan_halved(
    Policy policy, const Problem<Kernels, Tensors>& problem, const Rule& rule = {}) noexcept {
  detail::MostItems<Rule> shorter = {{}, rule};
  Dims shape;
  for (const detail::WorkAxis& axis : problem.axes()) {
    shape.push_back(axis.extent.unchecked());
    shorter.most.push_back(size_max);
  }
  const auto groups_under = [&](const Policy& tighter) {
    const auto plan = plan_problem(tighter, problem, shorter);
    return plan ? detail::Solver::fewest_groups(*plan) : Xyz<uint32_t>{0, 0, 0};
  };
  detail::halve(policy, shorter, shape, groups_under);
  return plan_problem(policy, problem, shorter);
}

DISPATCHPLAN_END_NAMESPACE
