// No index wraps in the code that a kernel usually has.
#include <dispatchplan/planner/plan.hpp>

#include "obvious.hpp"
#include "ops/stops.hpp"

namespace wraps_test {
namespace {

TEST(Defaults, ADenseOffsetIsGuarded) {
  const dp::Sizes matrix = {528384, 4096};
  EXPECT_TRUE(refuses(cuda.plan_dispatch(matrix, {256}), Code::index_limit, "padded items in all",
                      int64_t{528384} * 4096, INT32_MAX));
  EXPECT_EQ(groups(cuda.with_wide_offsets().plan_dispatch(matrix, {256})),
            (Numbers{2064, 4096, 1}));
}

TEST(DefaultsDeathTest, ABaseIsNotNarrowedInSilence) {
  const dp::Dispatch plan = *cuda.with_pieces().plan_dispatch({5'000'000'000}, {256});
  const dp::Launch last = plan[plan.size() - 1];
  EXPECT_STOPS(dp::as_index<int>(last.base.x));
  EXPECT_EQ(dp::as_index<int64_t>(last.base.x) + dp::as_index<int>(last.extent.x), 5'000'000'000);
}

// The loop is `for (int i = thread; i < n; i += threads)`. One more group would let it wrap.
TEST(Defaults, AGridStrideLoopDoesNotWrap) {
  const dp::Policy looping{dp::devices::cuda, Width::i32, dp::Loop};
  EXPECT_EQ(groups(looping.plan_dispatch({1'500'000'000}, {256})),
            (Numbers{(INT32_MAX - 1'500'000'000) / 256, 1, 1}));
}

// The loop is `for (int i = 0; i < length; i += 256)`.
TEST(Defaults, ATileLoopDoesNotWrap) {
  const auto plan = [](int64_t length) {
    const dp::Tensor row = dp::reads("x", Type::i8, {length}, {dp::whole.padded_to(256)});
    return dp::plan_problem(cuda, dp::Problem{{"row", {256}, {1}}, {1}, {row}});
  };
  EXPECT_TRUE(refuses(plan(two_to(31) - 100), Code::index_limit, "number of offsets", two_to(31),
                      INT32_MAX));
  EXPECT_TRUE(plan(two_to(31) - 256));
}

// The 2^24 - 1 groups fold into 257 rows of 65281, which makes two more.
TEST(Defaults, TheFlatIdOfWebGpuDoesNotWrap) {
  const dp::Policy folding{dp::devices::webgpu, Width::u32, dp::Fold};
  const int64_t items = two_to(32) - 256;
  EXPECT_TRUE(refuses(folding.plan_dispatch({items}, {256}), Code::device_limit, "threads in all",
                      two_to(32) + 256, UINT32_MAX));
  const dp::Dispatch pieces = *folding.with_pieces().plan_dispatch({items}, {256});
  EXPECT_TRUE(share_out(pieces, items, items_on_x));
  for (const dp::Launch& launch : pieces) {
    EXPECT_LE(launch.threads().x * launch.threads().y * launch.threads().z, UINT32_MAX);
  }
}

TEST(Defaults, TheGlobalIdOfVulkanDoesNotWrap) {
  dp::Limits card = dp::devices::vulkan_1_4;
  card.max_groups.x = INT32_MAX;
  const dp::Policy policy{card, Width::i64};
  EXPECT_TRUE(refuses(policy.plan_dispatch({5'000'000'000}, {256}), Code::device_limit,
                      "thread count", 5'000'000'000, UINT32_MAX, 0));
  const dp::Dispatch pieces = *policy.with_pieces().plan_dispatch({5'000'000'000}, {256});
  EXPECT_TRUE(share_out(pieces, 5'000'000'000, items_on_x));
  EXPECT_LE(pieces[0].threads().x, UINT32_MAX);
}

}  // namespace
}  // namespace wraps_test
