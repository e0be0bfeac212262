#include "indirect_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace indirect_test {
namespace {

TEST(Indirect, KeepsThePromise) { promise::holds(promise::indirect, 20000); }

TEST(Indirect, EachCountFitsASmallDevice) {
  dp::Limits device = dp::devices::unlimited;
  device.max_groups = {5, 4, 3};
  device.max_total_groups = 48;
  for (uint32_t most = 1; most <= 48; ++most) {
    const auto largest = dp::Policy{device, Width::u32, dp::Fold}.plan_dispatch({most}, {1});
    if (!largest) continue;
    const dp::Xyz<uint32_t> bound = dp::plan_indirect(largest)->max_groups;
    for (uint32_t tiles = 0; tiles <= most; ++tiles) {
      const dp::Xyz<uint32_t> groups = dp::indirect_groups(tiles, bound);
      ASSERT_TRUE(groups.x <= bound.x && groups.y <= bound.y && groups.z <= bound.z);
      ASSERT_GE(groups.x * groups.y * groups.z, tiles);
      ASSERT_EQ(groups.x == 0, tiles == 0);
    }
  }
}

TEST(Indirect, NeedsOneLaunchThatFolds) {
  const auto plan = [](dp::Oversize oversize, int offset_bytes = 0) {
    const dp::Policy policy{dp::devices::webgpu, Width::u32, oversize};
    return dp::plan_indirect(policy.plan_dispatch({65536}, {1}), offset_bytes);
  };
  EXPECT_EQ(plan(dp::Fold, 256)->arguments_bytes, 268U);
  EXPECT_TRUE(refuses(plan(dp::Fold, 2), Code::not_multiple, "offset of the arguments", 2, 4));
  EXPECT_TRUE(refuses(plan(dp::Split), Code::too_large, "launch count", 2, 1));
  EXPECT_TRUE(refuses(plan(dp::Refuse), Code::device_limit, "group count", 65536, 65535, 0));
  EXPECT_EQ(plan(dp::Loop).error().code, Code::unsupported);
}

TEST(Indirect, RefusesAKernelInClusters) {
  const dp::Problem job{dp::Kernel{"pairs", {64}, {1}}.with_cluster({2}), {8}};
  EXPECT_TRUE(refuses(dp::plan_indirect(dp::plan_problem({dp::devices::h100, Width::i32}, job)),
                      Code::mismatch, "groups per cluster", 2, 1));
}

}  // namespace
}  // namespace indirect_test
