// Plans a call. A call that the fast path (quick.hpp) does not accept becomes a `Problem` for the
// solver of `plan_problem`, so the call has no planner of its own.
#pragma once

#include "../planner/halving.hpp"
#include "../planner/solver.hpp"
#include "quick_arguments.hpp"
#include "rules.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

using SiteProblem = Problem<1, max_tensors>;

/// The walk of a tensor's dimension d for the solver. A compound axis is never cut, so each of its
/// dimensions is `whole`, and the outermost takes the padding of the last tile. If x walks {3, 10}
/// in tiles of 16, its 30 items are padded to 32, so the 3 is padded to 4.
inline Along walk_for(const Site& site, const Operand& tensor, uint32_t d) noexcept {
  const Walk& walk = tensor.walks[d];
  if (tensor.follows_grid(d)) return Along{walk.axis, true}.per(walk.number).padded_to(walk.pad);
  const bool is_outermost =
      walk.has_axis() && lowest_bit(dimensions_on(tensor, walk.axis)) == 1U << d;
  if (!is_outermost || is_empty(tensor)) return whole.padded_to(walk.pad);
  const int on = static_cast<int>(walk.axis);
  const Size items = items_on(tensor, walk.axis);
  const Size padded = round_up(items, site.kernel.tile[on] * site.kernel.cluster[on]);
  return whole.padded_to(round_up(ceil_div(padded, items / tensor.lengths[d]), walk.pad));
}

inline void add_operand(SiteProblem& problem, const Site& site, const Operand& operand) noexcept {
  const Layout& layout = *operand.layout;
  Tensor& tensor = problem.add_tensor();
  tensor.type = ElementType::u4;  // Wider elements are described as blocks of so many bytes.
  if (layout.bits != 4) tensor.block_bytes = layout.bits / 8;
  tensor.limit = offset_limit(site, operand);
  tensor.has_padding = layout.has_padding;
  tensor.passed_strides = operand.passed_strides;
  tensor.adds_remainder = operand.adds_remainder;
  for (uint32_t d = 0; d < operand.rank; ++d) {
    tensor.shape.push_back(operand.lengths[d]);
    tensor.walks.push_back(walk_for(site, operand, d));
  }
  if (is_empty(operand)) return;
  Checks already_passed;
  tensor.strides = check_kernel_strides(already_passed, site, operand);
  tensor.offset_bytes = layout.offset_bytes;
  if (layout.vector != 1) {
    tensor.stride_alignment_bytes =
        max_of(layout.vector * layout.bits / 8, site.kernel.stride_alignment_bytes);
  }
}

/// Describes a valid call. Only its arguments say whether the kernel takes a base, a stride or a
/// remainder.
inline void describe_site(SiteProblem& problem, const Site& site, const SiteAxes& axes) noexcept {
  Kernel kernel = site.kernel;
  kernel.split_axes = axes_to_cut(kernel);
  kernel.takes_strides = kernel.adds_remainders = false;
  kernel.takes_base = gets_a_base(axes);
  kernel.whole_tiles = is_unguarded(kernel);  // An `unmasked` tail would leave the engine's tensor.
  for (int on = 0; on < 3; ++on) {
    const Size multiple = common_multiple(unguarded_items(site, axes[on], on), axes[on].multiple);
    problem.add_axis(axes[on].extent, smaller(multiple.unchecked(), size_max));
  }
  problem.add_kernel(kernel, {along_x}, {along_y}, {along_z});
  for (const Operand* tensor = site.tensors; tensor != nullptr; tensor = tensor->next) {
    add_operand(problem, site, *tensor);
  }
}

/// Rewords a refusal of the solver, so that it counts arguments and gives advice that suits a call.
inline Error in_words_of_call(Error error, const Site& site) noexcept {
  if (error.entry >= 0) {
    const Operand* tensor = site.tensors;
    for (int64_t t = 0; t < error.entry; ++t) {
      tensor = tensor->next;
    }
    error.entry = tensor->place;
    error.entry_name = "argument";
  }
  const bool is_too_large = error.code == ErrorCode::index_limit ||
                            error.exceeded == Exceeded::grid ||
                            error.exceeded == Exceeded::buffer_size;
  if (!is_too_large || site.kernel.all_resident || error.help == parameter_help) return error;
  if (axes_to_cut(site.kernel) != Axes::none) {
    error.help =
        "no cut fits; allow more axes in with_split_axes, pass the strides and "
        "remainders that pieces need, or use a kernel with wider integers";
  } else if (error.exceeded == Exceeded::buffer_size) {
    error.help = "one binding cannot hold that; name any axis that can be cut in with_split_axes";
  } else {
    error.help =
        "the job is too large for one launch; use a kernel that loops, folds or has wider "
        "integers, or name any axis that can be cut in with_split_axes";
  }
  return error;
}

/// Solves the problem of a valid call. The rules have seen to it that the problem is well formed.
DISPATCHPLAN_NOINLINE inline Result<SitePlan> solve(const Policy& policy,
                                                    const SiteProblem& problem, const Dims& shape,
                                                    const SiteAxes& axes,
                                                    const MostItems<NoRule>& rule) noexcept {
  Checks checks;
  CheckedKernel checked[1];
  Job job{policy, problem, checked};
  job.work = {shape, shape};
  const PlacedKernel& placed = job.kernels[0];
  check_kernel(checks, policy, placed.kernel, checked[0]);
  for (uint32_t t = 0; checks.ok() && t < job.tensors.count; ++t) {
    of_tensor(checks, job, t, [&](const Tensor& tensor) {
      check_alignment(checks, job.rules, placed, tensor, shape);
    });
  }
  if (!checks.ok() || !has_work(placed, shape)) return checks.result(SitePlan{});
  check_work(checks, job, placed);
  const Pieces pieces = checks.ok() ? checks.take(find_pieces(job, rule)) : Pieces{};
  if (!checks.ok()) return checks.error();
  const uint64_t count = checks.size("number of pieces", pieces.count());
  for (uint32_t on = 0; on < 3; ++on) {
    checks.at_most(ErrorCode::index_limit, "base", previous_multiple(shape[on] - 1, pieces.box[on]),
                   axes[on].largest_base, parameter_help, grid_axis(static_cast<int>(on)));
  }
  return checks.result(
      SitePlan{check_grid(checks, job, 0, pieces.box), {shape[0], shape[1], shape[2]}, count});
}

/// Checks the offsets of a kernel that gets a plain pointer, or no tensor from `on` at all. As in
/// `plan_dispatch`, the kernel is taken to index a tensor of the job's shape.
inline void check_unknown_tensors(Checks& checks, const Policy& policy, const Site& site,
                                  SitePlan plan) noexcept {
  bool knows_any = false;
  for (const Operand* tensor = site.tensors; tensor != nullptr; tensor = tensor->next) {
    knows_any = knows_any || tensor->layout->is_present;
  }
  if (plan.count == 0 || (knows_any && site.bare_pointer < 0)) return;
  plan.first.tiles = cover(plan.extent, plan.first.tile);
  grid_rules(policy).check_dense_offsets(checks, plan.first, plan.extent);
  checks.advise(ErrorCode::index_limit,
                "an offset into a plain pointer could wrap; wrap it in on(), or use wider offsets");
}

// NOLINTNEXTLINE(misc-definitions-in-headers)
DISPATCHPLAN_DETAIL_SOLVER Result<SitePlan> plan_site(const Site& site) noexcept {
  Checks checks;
  SiteAxes axes;
  check_site(checks, site, axes);
  if (!checks.ok()) return checks.error();
  SiteProblem problem;
  describe_site(problem, site, axes);
  Policy policy = site.has_wide_offsets ? site.policy.with_wide_offsets() : site.policy;
  if (axes_to_cut(site.kernel) != Axes::none) policy = policy.with_pieces();
  MostItems<NoRule> rule;
  Dims shape;
  for (const SiteAxis& axis : axes) {
    shape.push_back(axis.extent.unchecked());
    rule.most.push_back(axis.most_items);
  }
  const auto groups_under = [&](const Policy& tighter) {
    return solve(tighter, problem, shape, axes, rule).value_or({}).first.groups;
  };
  if (site.mode == Mode::halved) halve(policy, rule, shape, groups_under);
  const Result<SitePlan> plan = solve(policy, problem, shape, axes, rule);
  if (!plan) return in_words_of_call(plan.error(), site);
  check_unknown_tensors(checks, policy, site, *plan);
  return checks.result(*plan);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
