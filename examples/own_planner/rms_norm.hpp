// A planner of your own: an RMS norm whose rows are too long for one group. The kernel "squares"
// sums the squares of each tile of a row into the workspace, and "scale" adds up a row's sums and
// scales its tile. The planner only validates, chooses the tile, and describes the job. Guards,
// pieces, the workspace, `launches` and `describe` come from the library.
#pragma once

#include <dispatchplan/planner/plan.hpp>
#include <dispatchplan/text/launch.hpp>

namespace own {

namespace dp = dispatchplan;

struct RmsNormRequest {
  dp::Size rows;
  dp::Size length;
  dp::OptionalSize items_per_group = {};  ///< The caller can pin whatever the planner chooses.
};

/// Deriving from `ProblemPlan` makes this a plan for `launches` and `describe`.
struct RmsNormPlan : dp::ProblemPlan<> {
  std::uint64_t tiles_per_row = 0;
};

/// Adds this planner's own key to those that `describe` writes for every plan.
inline void describe_keys(dp::KeyWriter& out, const RmsNormPlan& plan,
                          const dp::KernelLaunch& /*shown*/) {
  out.line("tiles_per_row", plan.tiles_per_row);
}

constexpr dp::Result<RmsNormPlan> plan_rms_norm(const dp::Policy& policy,
                                                const RmsNormRequest& request) {
  dp::Checks checks;
  const dp::Size rows = checks.size("rows", request.rows);
  const dp::Size length = checks.size("row length", request.length);

  // Both kernels reduce by a tree. Every group of "scale" reads all of its row's sums, so the tile
  // grows to keep those at 64 or fewer.
  dp::Kernel kernel = dp::Kernel{}.with_power_of_two_group().with_adds_remainders();
  const dp::Size threads = dp::fit_group_size(policy, kernel, 256);
  const dp::Size chosen = dp::round_up(dp::max_of(dp::ceil_div(length, 64), 1), threads * 4);
  const dp::Size tile =
      checks.positive("items per group", request.items_per_group.value_or(chosen));
  const std::uint64_t tiles = checks.size("tiles per row", dp::ceil_div(length, tile));
  kernel =
      kernel.with_group_size({threads}).with_tile({tile}).with_static_shared_bytes(threads * 4);

  constexpr auto fp32 = dp::ElementType::fp32;
  dp::Problem problem;
  const dp::Along row = problem.add_axis(rows);
  const dp::Along item = problem.add_axis(length);
  const dp::Tensor x = dp::reads("x", fp32, {rows, length}, {row, item});

  kernel.name = "squares";
  problem.add_kernel(kernel, {item}, {row});
  problem.add_tensors(
      {x, dp::writes("sums", fp32, {rows, tiles}, {row, item.per(tile)}).in_workspace()});

  // This kernel reads whole rows of "sums", so the library will cut the job only between rows.
  kernel.name = "scale";
  problem.add_kernel(kernel, {item}, {row});
  problem.add_tensors({x, dp::reads("sums", fp32, {rows, tiles}, {row, dp::whole}).in_workspace(),
                       dp::reads("weight", fp32, {length}, {item}),
                       dp::writes("y", fp32, {rows, length}, {row, item})});

  const RmsNormPlan plan = {checks.take(dp::plan_problem(policy, problem)), tiles};
  return checks.result(plan);
}

}  // namespace own
