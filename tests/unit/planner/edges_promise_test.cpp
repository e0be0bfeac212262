// Problems at the planner's edges, which seeded draws and the fuzzer seldom reach.
#include <dispatchplan/ops/chunked/ascend.hpp>
#include <dispatchplan/planner/plan.hpp>
#include <dispatchplan/planner/weights.hpp>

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

TEST(ProblemEdges, EachPieceOfAnEmptyTensorStartsAtZeroIfItsOffsetWouldOverflow) {
  const dp::Tensor empty = dp::reads("empty", Type::fp32, {100, 0}, {dp::along_x, dp::whole})
                               .with_strides({two_to(60), 1});
  const auto plan = dp::plan_problem(with_binding_bytes(4096),
                                     dp::Problem{one_item.with_max_tiles(50), {100}, {empty}});
  ASSERT_TRUE(plan);
  EXPECT_EQ(plan->offset_elements(0, plan->piece(1)), 0U);
}

TEST(ProblemEdges, OnlyATensorWithElementsMustLieInsideItsAllocation) {
  const auto plan = [](int length, int allocated) {
    const dp::Tensor t =
        dp::reads("t", Type::fp32, {length}).with_offset_bytes(256).with_allocated_bytes(allocated);
    return dp::plan_problem({dp::devices::h100, Width::i32}, dp::Problem{one_item, {1}, {t}});
  };
  EXPECT_TRUE(plan(0, 0));
  EXPECT_TRUE(plan(1, 260));
  EXPECT_TRUE(refuses(plan(1, 259), Code::short_buffer, "allocated bytes", 259, 260));
}

TEST(ProblemEdges, ATensorOfTheMostDimensionsIsCutIntoContiguousPieces) {
  using dp::whole;
  for (uint64_t half = 1; half <= 8; ++half) {
    const dp::Tensor t =
        dp::reads("t", Type::fp32, {2, 1, 1, 1, 1, 1, 1, 2 * half},
                  {dp::along_y, whole, whole, whole, whole, whole, whole, dp::along_x});
    const auto plan =
        dp::plan_problem(with_binding_bytes(half * 4), dp::Problem{one_item, {2 * half, 2}, {t}});
    ASSERT_TRUE(plan) << half;
    EXPECT_EQ(numbers(plan->piece(0).shape), (Numbers{half, 1, 1}));
  }
}

TEST(ProblemEdges, StagesDoNotExcuseATensorThatEndsPastTheLargestSize) {
  dp::Problem job;
  const dp::Along item = job.add_axis(100);
  job.add_kernel(one_item.with_max_tiles(50).with_split_axes(dp::Axes::x), {item});
  job.add_tensors({dp::writes("y", Type::fp32, {100}, {item})});
  job.add_kernel(one_item, {job.add_axis(0)});
  job.add_tensors({dp::reads("huge", Type::fp32, {two_to(62)}, {dp::whole})});
  EXPECT_TRUE(overflows(dp::plan_problem(with_binding_bytes(4096), job), "end in bytes"));
}

// Such an operator reads `piece(i)`, which a plan in stages lacks.
TEST(ProblemEdges, AnOperatorThatMovesItsOwnPointersGetsNoStages) {
  const auto describe = [](dp::Problem<>& job) {
    const dp::Along row = job.add_axis(100);
    const dp::Kernel cut = one_item.with_max_tiles(50).with_split_axes(dp::Axes::x);
    job.add_kernel(cut, {row});
    job.add_tensors({dp::writes("t", Type::fp32, {100}, {row}).in_workspace()});
    job.add_kernel(cut, {row});
    job.add_tensors({dp::reads("t", Type::fp32, {100}, {dp::whole}).in_workspace(),
                     dp::writes("y", Type::fp32, {100}, {row})});
  };
  for (const auto bases : {dp::detail::Bases::given, dp::detail::Bases::zero}) {
    dp::Checks checks;
    dp::ProblemPlan<4, 16> plan;
    dp::detail::plan_in_place(checks, with_binding_bytes(4096), plan, describe, bases);
    EXPECT_EQ(checks.ok(), bases == dp::detail::Bases::given);
  }
}

TEST(ProblemEdges, WeightsWithoutOuterDimensionsHaveTheScalesOfOneRow) {
  const dp::Policy policy{dp::devices::h100, Width::i32};
  dp::Problem<> job{one_item, {1}};
  dp::Checks checks;
  const uint64_t bytes =
      dp::add_weights(checks, job, policy, {dp::formats::fp8_128x128}, {}, {}, 512, 1, Type::fp16);
  EXPECT_TRUE(checks.ok());
  EXPECT_EQ(bytes, 512 + 512 / 128 * sizeof(float));
  EXPECT_TRUE(dp::plan_problem(policy, job));
}

}  // namespace
}  // namespace edges_promise_test
