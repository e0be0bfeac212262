// Using what a call did not give stops the program. This file is built twice: with the other tests,
// and as an optimized program whose handler prints the cause.
#include <cstdio>
#include <dispatchplan/layout/arena.hpp>
#include <dispatchplan/layout/buckets.hpp>
#include <dispatchplan/layout/partition.hpp>
#include <dispatchplan/layout/workspace.hpp>
#include <dispatchplan/planner/plan.hpp>

#include "support/expect.hpp"

#ifdef DISPATCHPLAN_STOP_HANDLER
void DISPATCHPLAN_STOP_HANDLER(const dp::Error& cause) {
  std::fprintf(stderr, "handler: %s\n", dp::message(cause).c_str());
}
#define EXPECT_STOP(value, cause) EXPECT_DEATH(static_cast<void>(value), "handler: " cause)
#else
#define EXPECT_STOP(value, cause) EXPECT_DEATH(static_cast<void>(value), "")
#endif

namespace stop_test {
namespace {

constexpr dp::Policy webgpu{dp::devices::webgpu, Width::u32};

TEST(StopDeathTest, OnReadingARefusal) {
  const auto named = webgpu.plan_dispatch({20000000}, {256});
  EXPECT_STOP(*named, "group count.* is 78125.*65535");
  EXPECT_STOP(named->size(), "group count.* is 78125.*65535");
  EXPECT_STOP(*dp::max_ragged_tiles(-1, 2, 64), "items is -1");
  EXPECT_STOP(*dp::partition(10, 0).field(&dp::Parts::per_part), "number of parts is 0");
}

TEST(StopDeathTest, OnReadingTheArenasOfARefusedRequest) {
  const dp::ArenaBuffer buffer = {"negative", -4, 0, 0};
  dp::ArenaPlace place;
  const dp::ArenaRequest request = {&buffer, 1, &place};
  ASSERT_FALSE(dp::plan_arena(dp::devices::webgpu, request));
  EXPECT_STOP(dp::arena_bytes(request, 0), "layout of the arenas");
}

TEST(StopDeathTest, OnReadingAFaultySize) {
  EXPECT_EQ((Numbers{dp::Size{0}.value(), dp::Size{INT64_MAX}.value()}), (Numbers{0, INT64_MAX}));
  EXPECT_STOP(dp::Size{}.value(), "size.*has no default");
  EXPECT_STOP((dp::Size{3} - 5).value(), "size is -2");
  EXPECT_STOP(dp::min_of(dp::Size{INT64_MAX} + 1, 7).value(), "size.*wrapped size");
  EXPECT_STOP(dp::Size{dp::max_ragged_tiles(128, 0, 64)}.value(), "size.*a call that was refused");
}

TEST(StopDeathTest, OnALaunchPastTheEnd) {
  const dp::Dispatch two = *webgpu.with_pieces().plan_dispatch({70000}, {1});
  EXPECT_EQ(two[1].base.x + two[1].extent.x, 70000U);
  EXPECT_STOP(two[2], "index into a plan is 2");
  EXPECT_STOP(*two.end(), "index into a plan is 2");
  EXPECT_STOP(dp::launches(two)[2], "index into a plan is 2");
  EXPECT_STOP((*webgpu.plan_dispatch({0}, {1}))[0], "index into a plan is 0");
}

TEST(StopDeathTest, OnAnIndexPastAProblemsPlan) {
  const dp::Tensor x = dp::reads("x", Type::fp32, {8}, {dp::along_x});
  const auto plan = *dp::plan_problem(webgpu, dp::Problem{dp::Kernel{"k", {8}, {8}}, {8}, {x}});
  const dp::Piece piece = plan.piece(0);
  EXPECT_EQ(plan.binding(0, piece).size_bytes, 32U);
  EXPECT_STOP(plan.piece(1), "index into a plan is 1");
  EXPECT_STOP(plan.launch_at(1), "index into a plan is 1");
  EXPECT_STOP(plan.launch(1, piece), "index into a plan is 1");
  EXPECT_STOP(plan.binding(1, piece), "index into a plan is 1");
  EXPECT_STOP(plan.launch_at(0).tensors[1], "index into a plan is 1");
}

TEST(StopDeathTest, OnAnIndexPastALayout) {
  EXPECT_STOP((*dp::round_robin(10, 4, 1))[3], "index into a plan is 3");
  EXPECT_STOP((*dp::plan_segments(dp::devices::webgpu, 10, 4))[1], "index into a plan is 1");
  EXPECT_STOP((*dp::BucketTable{}.add(4).add(8).list())[2], "index into a plan is 2");
  const auto workspace = dp::WorkspaceBuilder{}.add("a", 8).finish();
  EXPECT_STOP(workspace->regions[1], "index into a plan is 1");
}

TEST(StopDeathTest, OnANarrowingThatLosesTheNumber) {
  EXPECT_EQ(dp::as_index<int>(INT32_MAX), INT32_MAX);
  EXPECT_EQ(dp::as_index<uint32_t>(UINT32_MAX), UINT32_MAX);
  EXPECT_EQ(dp::as_index<uint64_t>(UINT64_MAX), UINT64_MAX);
  EXPECT_STOP(dp::as_index<int>(two_to(31)), "argument of as_index is 2147483648.*2147483647");
  EXPECT_STOP(dp::as_index<uint32_t>(two_to(32)), "argument of as_index is 4294967296");
  EXPECT_STOP(dp::as_index<int64_t>(uint64_t{1} << 63), "argument of as_index");
  for (int axis = 0; axis < 3; ++axis) {
    dp::Xyz<uint64_t> base;
    base[axis] = two_to(31);
    EXPECT_STOP(dp::as_index<int>(base), "argument of as_index is 2147483648");
  }
}

}  // namespace
}  // namespace stop_test
