// Problems at the planner's edges, which seeded draws and the fuzzer seldom reach.
#include <dispatchplan/ops/chunked/ascend.hpp>
#include <dispatchplan/planner/plan.hpp>

#include "support/expect.hpp"

namespace edges_promise_test {
namespace {

constexpr dp::Kernel one_item = dp::Kernel{"kernel"}.with_group_size({1}).with_tile({1});

dp::Policy with_binding_bytes(uint64_t bytes) {
  return {dp::lowered(dp::devices::unlimited, &dp::Limits::max_binding_bytes, bytes), Width::i32,
          dp::Split};
}

TEST(ProblemEdges, AKernelThatTakesAWorkspaceTensorWholeForbidsItsCut) {
  dp::Problem job;
  const dp::Along item = job.add_axis(100);
  job.add_kernel(one_item.with_max_tiles(50), {item});
  job.add_tensors({dp::writes("shared", Type::fp32, {100}, {item}).in_workspace()});
  job.add_kernel(one_item, {item});
  job.add_tensors({dp::reads("shared", Type::fp32, {100}).in_workspace()});
  EXPECT_TRUE(refuses(dp::plan_problem(with_binding_bytes(4096), job), Code::device_limit,
                      "tiles in one launch", 100, 50));
}

TEST(ProblemEdges, APieceOfTheWorkspaceKeepsItsStridesAligned) {
  dp::Problem job;
  const dp::Along row = job.add_axis(2, dp::size_max);
  const dp::Along column = job.add_axis(1024);
  job.add_kernel(one_item.with_tile({4}).with_stride_alignment_bytes(16), {row, column});
  job.add_tensors({dp::writes("t", Type::fp32, {2, 1024}, {row, column}).in_workspace()});
  const auto plan = dp::plan_problem(with_binding_bytes(2 * 43 * 4), job);
  EXPECT_EQ(numbers(plan->launch_at(0).tensors[0].strides), (Numbers{40, 1}));
}

TEST(ProblemEdges, NoRefusalAdvisesPiecesThatWouldNotHelp) {
  const dp::Policy policy{dp::devices::h100, Width::i32};
  const auto advises_pieces = [&](const dp::Kernel& kernel, dp::Size extent, dp::Size per) {
    dp::Problem job;
    job.add_kernel(kernel, {}, {job.add_axis(extent).per(per)});
    const auto plan = dp::plan_problem(policy, job);
    EXPECT_FALSE(plan);
    const std::string help = plan.error().help;
    return help.find("pieces") != std::string::npos || help.find("Split") != std::string::npos;
  };
  const dp::Kernel uncut = one_item.with_split_axes(dp::Axes::none);
  EXPECT_TRUE(advises_pieces(one_item.with_max_tiles(50), 100, 1));
  EXPECT_FALSE(advises_pieces(uncut.with_max_tiles(50), 100, 1));
  EXPECT_TRUE(advises_pieces(one_item, 70000, 1));
  EXPECT_FALSE(advises_pieces(uncut, 70000, 1));
  EXPECT_TRUE(advises_pieces(one_item, two_to(31), two_to(20)));
  EXPECT_FALSE(advises_pieces(one_item.with_takes_base(), two_to(31), two_to(20)));
}

TEST(ProblemEdges, AnEmptyTensorsOverflowedStrideKeepsNoAxisWhole) {
  const dp::Problem job{one_item.with_max_tiles(50),
                        {100},
                        {dp::reads("empty", Type::fp32, {100, 0, two_to(40), two_to(40)},
                                   {dp::along_x, dp::whole, dp::whole, dp::whole})}};
  EXPECT_EQ(dp::plan_problem(with_binding_bytes(4096), job)->piece_count(), 2U);
}

// A broadcast dimension has no offsets to speak of, but a group still steps through it.
TEST(ProblemEdges, ALoopOverADimensionEndsWithinEachIndexType) {
  for (const Width index : {Width::i32, Width::u32, Width::i64}) {
    const auto plan = [&](uint64_t length) {
      const dp::Tensor x = dp::reads("x", Type::u8, {length}, {dp::whole}).with_strides({0});
      return dp::plan_problem({dp::devices::h100, index},
                              dp::Problem{one_item.with_group_size({64}), {1}, {x}});
    };
    EXPECT_TRUE(plan(dp::index_max(index) - 63));
    EXPECT_STREQ(plan(dp::index_max(index) - 62).error().quantity,
                 "end of a loop over one dimension");
  }
}

TEST(ProblemEdges, AscendsWorkspaceMustFitABuffer) {
  const dp::Limits device =
      dp::lowered(dp::devices::ascend_910b, &dp::Limits::max_buffer_bytes, 4096);
  const auto plan = dp::plan_ascend_chunked({device, Width::i64}, {{1, 64, 1, 64, 64}, 0, 0, 0});
  EXPECT_TRUE(refuses(plan, Code::device_limit, "workspace bytes", 64 * 64 * 4, 4096));
}

}  // namespace
}  // namespace edges_promise_test
