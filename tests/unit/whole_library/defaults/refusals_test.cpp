// A refusal, a fault or an index past the end never turns into an answer.
#include <dispatchplan/layout/arena.hpp>
#include <dispatchplan/layout/buckets.hpp>
#include <dispatchplan/layout/workspace.hpp>
#include <dispatchplan/ops/gemm/plan.hpp>

#include "obvious.hpp"
#include "ops/stops.hpp"

namespace refusals_test {
namespace {

TEST(DefaultsDeathTest, AnUntestedRefusalIsNoEmptyLoop) {
  const auto plan = webgpu.plan_dispatch({20'000'000}, {256});
  EXPECT_TRUE(refuses(plan, Code::device_limit, "group count", 78125, 65535, 0));
  EXPECT_STOPS(plan->begin());
  EXPECT_TRUE(
      share_out(*webgpu.with_pieces().plan_dispatch({20'000'000}, {256}), 20'000'000, items_on_x));
}

TEST(DefaultsDeathTest, ARefusalIsNoNumber) {
  EXPECT_STOPS(*dp::max_ragged_tiles(-1, 8, 64));
  EXPECT_TRUE(refuses(cuda.plan_dispatch({dp::max_ragged_tiles(-1, 8, 64)}, {1}, {256}),
                      Code::negative, "extent", -1, 0, 0));
}

TEST(DefaultsDeathTest, ARefusalHasNoFields) {
  const dp::Workspace layout =
      *dp::WorkspaceBuilder{}.add("keys", 1024, 256).add("sums", 64, 256).finish();
  EXPECT_STOPS(layout.find("sum")->offset_bytes);
  EXPECT_EQ(layout.find("sums")->offset_bytes, 1024U);
}

TEST(DefaultsDeathTest, ARefusedArenaHasNoSizeAndNoPlaces) {
  const dp::ArenaBuffer buffers[] = {{"small", 4096, 0, 1}, {"logits", 300 << 20, 1, 2}};
  dp::ArenaPlace places[2];
  dp::ArenaRequest request{buffers, 2, places};
  const dp::Error error = dp::plan_arena(dp::devices::webgpu, request).error();
  EXPECT_EQ(std::pair(error.exceeded, error.value),
            std::pair(dp::Exceeded::buffer_size, int64_t{300} << 20));
  EXPECT_GT(places[0].offset_bytes, dp::devices::webgpu.max_buffer_bytes);
  EXPECT_STOPS(dp::arena_bytes(request, 0));
  request.count = -1;
  EXPECT_STOPS(dp::arena_bytes(request, 0));
}

TEST(Defaults, ABlankErrorIsARefusal) {
  EXPECT_TRUE(needs(dp::Result<dp::Dispatch>{dp::Error{}}, "code of a refusal"));
}

template <class Compare>
constexpr bool takes_sizes(const Compare& /*compare*/) {
  return std::is_invocable_v<Compare, dp::Size, dp::Size> ||
         std::is_invocable_v<Compare, dp::Size, int>;
}

TEST(Defaults, AMinimumKeepsAFault) {
  static_assert(!takes_sizes(std::less<>{}) && !takes_sizes(std::greater<>{}));
  EXPECT_TRUE(refuses(cuda.plan_dispatch({dp::min_of(-1, 4096)}, {256}), Code::negative, "extent",
                      -1, 0, 0));
}

TEST(Defaults, NothingFitsAFaultyLimit) {
  static_assert(!takes_sizes(std::less_equal<>{}) && !takes_sizes(std::greater_equal<>{}));
  EXPECT_FALSE(dp::Size{1 << 30}.fits(dp::Size{1000} - 2000));
}

TEST(DefaultsDeathTest, AnOverflowHasNoValue) {
  const dp::Size bytes = dp::Size{two_to(40)} * two_to(40);
  EXPECT_STOPS(bytes.value());
  EXPECT_EQ(bytes.raw(), dp::overflowed);
}

TEST(Defaults, AForgottenSizeIsNoEmptyJob) {
  dp::GemmRequest request;
  request.m = request.k = 4096;
  EXPECT_TRUE(needs(dp::plan_gemm(h100, request, {64, 64, 64}), "N"));
  request.n = 0;
  EXPECT_TRUE(skips(dp::plan_gemm(h100, request, {64, 64, 64})));
}

TEST(Defaults, BlankLimitsAllowNothing) {
  const auto plan = [](const dp::Limits& limits) {
    return dp::Policy{limits, Width::i64}.plan_dispatch({1, 1 << 20}, {4096});
  };
  EXPECT_TRUE(refuses(plan({}), Code::bad_limits, "max_groups", 0, 1, 0));
  EXPECT_EQ(groups(plan(dp::devices::unlimited)), (Numbers{1, 1 << 20, 1}));
}

TEST(Defaults, AMissingBucketIsRefused) {
  dp::BucketTable table = dp::BucketTable{}.add(64).add(128);
  EXPECT_TRUE(refuses(table.find(256), Code::too_large, "size", 256, 128));
  const dp::Bucket fallback = *table.otherwise(7).find(256);
  EXPECT_EQ((Numbers{fallback.found, fallback.key}), (Numbers{0, 7}));
}

TEST(DefaultsDeathTest, ASkipHasNoFirstLaunch) {
  const auto plan = cuda.plan_dispatch({0}, {256});
  ASSERT_TRUE(skips(plan));
  EXPECT_STOPS((*plan)[0]);
}

TEST(DefaultsDeathTest, ALaunchHasNoAxisOrStridePastItsLast) {
  const dp::Tensor x = dp::reads("x", dp::ElementType::fp32, {8}, {dp::along_x});
  const auto plan = dp::plan_problem(cuda, dp::Problem{{"sum", {256}, {256}}, {8}, {x}});
  const dp::KernelLaunch next = dp::launches(*plan)[0];
  EXPECT_EQ(next.tensors[0].strides[0], 1U);
  EXPECT_STOPS(next.tensors[0].strides[1]);
  EXPECT_STOPS(next.piece.shape[3]);
  EXPECT_STOPS(next.piece.first[3]);
}

// Parts of 640 columns are the shortest that cover 18432 with 32 ranks, and 29 of them do.
TEST(Defaults, APartPastTheEndIsEmpty) {
  const dp::Parts parts = *dp::partition(18432, 32, 128);
  EXPECT_EQ((std::vector{numbers(parts[28]), numbers(parts[29]), numbers(parts[31])}),
            (std::vector<Numbers>{{17920, 512}, {18432, 0}, {18432, 0}}));
}

TEST(Defaults, ASlicePastTheEndIsEmpty) {
  const auto plan =
      dp::plan_gemm(h100, {4, 7168, 320, dp::ReductionOrder::ordered, 4}, {16, 128, 64});
  EXPECT_EQ((std::vector{numbers(plan->k_slice(2)), numbers(plan->k_slice(3))}),
            (std::vector<Numbers>{{256, 64}, {320, 0}}));
}

}  // namespace
}  // namespace refusals_test
