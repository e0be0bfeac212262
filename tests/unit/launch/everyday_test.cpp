// Common launches, planned for an unchanged kernel. Each test has the lines that an engine writes
// by hand, and then the plan, which gives the same numbers in no more lines.
#include <algorithm>
#include <dispatchplan/layout/index_width.hpp>
#include <dispatchplan/layout/partition.hpp>

#include "support/expect.hpp"

namespace everyday_test {
namespace {

constexpr dp::DispatchSizePolicy<int> cuda{dp::devices::h100};

TEST(Everyday, OneRowPerGroup) {
  for (const uint64_t hidden : {768, 4096}) {
    const Numbers grid = {333, 1, 1};
    const Numbers block = {std::min<uint64_t>(hidden, 1024), 1, 1};

    const auto launch = first(cuda.plan_dispatch({333}, {1}, {std::min<uint64_t>(hidden, 1024)}));
    EXPECT_EQ(std::pair(numbers(launch.groups), numbers(launch.group_size)),
              std::pair(grid, block));
  }
}

TEST(Everyday, ATileThatIsNotTheGroupSize) {
  const Numbers grid = {(1000 + 127) / 128, (300 + 63) / 64, 1};

  EXPECT_EQ(groups(cuda.plan_dispatch({1000, 300}, {128, 64}, {256})), grid);
}

TEST(Everyday, XDirectWhileYAndZLoop) {
  const uint64_t rows = 100000;
  const Numbers grid = {(2000 + 255) / 256, std::min<uint64_t>(rows, 65535),
                        std::min<uint64_t>(7, 65535)};

  constexpr dp::DispatchSizePolicy<int, dp::LoopYZ> policy{dp::devices::h100};
  EXPECT_EQ(groups(policy.plan_dispatch({2000, rows, 7}, {256})), grid);
}

TEST(Everyday, ExactThreadsWithoutABoundsGuard) {
  const Numbers threads = {757, 3, 1};

  const dp::DispatchSizePolicy<uint32_t> metal{dp::devices::metal};
  EXPECT_EQ(numbers(first(metal.plan_dispatch({757, 3}, {256})).extent), threads);
}

TEST(Everyday, AnIndexWidthPickedAtRunTime) {
  for (const uint64_t rows : {1000, 1000000}) {
    const bool narrow = (rows - 1) * 9728 + 1535 <= INT32_MAX;
    const Numbers grid = {(rows * 1536 + 255) / 256, 1, 1};

    const dp::Policy policy{
        dp::devices::h100,
        dp::index_width({{rows, 1536}, {9728, 1}}).field(&dp::IndexVerdict::element_index)};
    EXPECT_EQ(groups(policy.plan_dispatch({rows * 1536}, {256})), grid);
    EXPECT_EQ(policy.index_width() == Width::i32, narrow);
  }
}

TEST(Everyday, ExpertTilesBoundedWithoutReadingTheCounts) {
  const uint64_t padded = 4096 * 8 + 256 * (64 - 1);
  const Numbers grid = {padded / 64, (2048 + 127) / 128, 1};

  const auto tiles = dp::max_ragged_tiles(4096 * 8, 256, 64);
  EXPECT_EQ(groups(cuda.plan_dispatch({tiles, 2048}, {1, 128}, {256})), grid);
}

TEST(Everyday, AnAttentionSplitOverFewTiles) {
  const uint64_t blocks = (1100 + 127) / 128;
  const uint64_t per_split = (blocks + 132 / 32 - 1) / (132 / 32);
  const Numbers grid = {(blocks + per_split - 1) / per_split, 32, 1};

  const auto splits = dp::partition(1100, dp::max_of(dp::Size{cuda.limits().cores} / 32, 1), 128);
  EXPECT_EQ(groups(cuda.plan_dispatch({1100, 32}, {splits.field(&dp::Parts::per_part)}, {128})),
            grid);
}

}  // namespace
}  // namespace everyday_test
