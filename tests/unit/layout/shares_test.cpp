// Buckets, steps and partitions.
#include <dispatchplan/layout/split_size.hpp>
#include <numeric>

#include "layout_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace shares_test {
namespace {

using promise::Outcome;

TEST(Buckets, AgreeWithTheirDefinition) {
  promise::holds(promise::buckets, 10000, {Outcome::refused, Outcome::whole});
}

TEST(Buckets, NearestTakesTheFirstOnATieAndPadsUp) {
  constexpr auto table = dp::BucketTable{dp::Rounding::nearest}.add(64).add(96);
  EXPECT_EQ((Numbers{table.find(80)->key, table.find(81)->key, table.find(500)->key,
                     *table.padded_size(80), *table.padded_size(500)}),
            (Numbers{64, 96, 96, 96, 500}));
}

TEST(Buckets, NameABadTable) {
  EXPECT_TRUE(refuses(dp::BucketTable{}.add(96).add(64).find(1), Code::too_small,
                      "next bucket size", 64, 97));
  EXPECT_TRUE(
      refuses(dp::BucketTable{}.add(0).padded_size(1), Code::too_small, "next bucket size", 0, 1));
  EXPECT_TRUE(refuses(dp::BucketTable{}.add_multiples(16, 100).find(1), Code::not_multiple,
                      "bucket size", 100, 16));
  EXPECT_TRUE(refuses(dp::BucketTable{}.add(8).find(-1), Code::negative, "size", -1, 0));
  dp::BucketTable table;
  for (int size = 1; size <= 64; ++size) {
    table.add(size);
  }
  EXPECT_TRUE(table.find(1));
  EXPECT_TRUE(refuses(table.add(65).find(1), Code::too_large, "rows of the bucket table", 65, 64));
}

constexpr auto keyed = dp::BucketTable{}.add(1, 5).add(64, 0).add_multiples(16, 96).otherwise(2);
constexpr auto downward = dp::BucketTable{dp::Rounding::down}.add(64, 7).otherwise(3);

template <const dp::BucketTable& Table>
Numbers instance(int size) {
  Numbers seen;
  const auto found = dp::with_bucket<Table>(size, [&](auto bucket) {
    seen = {std::integral_constant<uint64_t, bucket.size>{},
            std::integral_constant<uint64_t, bucket.key>{}};
  });
  EXPECT_EQ(seen, (found ? Numbers{found->size, found->key} : Numbers{}));
  return seen;
}

constexpr auto long_table = dp::BucketTable{}.add_multiples(1, 1000);

// A call for each bucket in turn would pass the compiler's limit of 900 nested templates.
TEST(Buckets, ALongTableReachesItsInstancesToo) {
  uint64_t seen = 0;
  for (uint64_t size = 1; size <= 1000; ++size) {
    ASSERT_TRUE(dp::with_bucket<long_table>(size, [&](auto bucket) { seen = bucket.size; }));
    ASSERT_EQ(seen, size);
  }
}

// AddressSanitizer sees a reference that dangles, or a read before the first dimension.
TEST(Builders, ATemporaryOutlivesItsReferenceAndAnUnknownRankIsRefused) {
  const auto& table =
      dp::BucketTable{}.add(1).add_powers_of_two(4).add_multiples(8, 16).otherwise(9);
  const auto& builder = dp::WorkspaceBuilder{}.add("a", 8).overlay("b", 24);
  EXPECT_EQ((Numbers{table.find(9)->size, table.find(17)->key, builder.finish()->total_bytes}),
            (Numbers{16, 9, 24}));
  const std::vector<int> dims = {7, 8, 9};
  EXPECT_TRUE(overflows(dp::index_width({{&dims[1], &dims[1] - 1}}), "rank"));
}

TEST(Buckets, ReachTheirTemplateInstance) {
  EXPECT_EQ((std::vector{instance<keyed>(0), instance<keyed>(64), instance<keyed>(65),
                         instance<keyed>(96), instance<keyed>(97), instance<keyed>(-1)}),
            (std::vector<Numbers>{{1, 5}, {64, 0}, {80, 80}, {96, 96}, {0, 2}, {}}));
  EXPECT_EQ((std::vector{instance<downward>(63), instance<downward>(999)}),
            (std::vector<Numbers>{{0, 3}, {64, 7}}));
}

TEST(Step, IsTheLargestThatFits) {
  promise::holds(promise::step, 10000, {Outcome::refused, Outcome::whole, Outcome::cut});
}

TEST(Step, TriesTheWholeExtentOnItsOwn) {
  const auto cheap_if_whole = [](uint64_t step) { return step == 64 ? 10 : step * 100; };
  EXPECT_EQ(dp::solve_step({50, 2000, 16, 128}, cheap_if_whole)->size, 64U);
  EXPECT_TRUE(refuses(dp::solve_step({80, 1599, 16}, [](uint64_t step) { return step * 100; }),
                      Code::device_limit, "bytes needed at the smallest step", 1600, 1599));
}

TEST(Shares, CoverTheirWork) {
  promise::holds(promise::shares, 10000, {Outcome::refused, Outcome::whole});
}

TEST(Shares, RoundRobinDealsEachItemOnce) {
  for (uint64_t items = 0; items < 12; ++items) {
    std::vector<int> dealt(items);
    for (int core = 0; core < 5; ++core) {
      for (const uint64_t item : *dp::round_robin(items, 5, core)) {
        ++dealt.at(item);
      }
    }
    EXPECT_EQ(dealt, std::vector<int>(items, 1));
  }
  EXPECT_TRUE(refuses(dp::round_robin(9, 5, 5), Code::too_large, "core", 5, 4));
  EXPECT_TRUE(refuses(dp::round_robin(9, 0, 0), Code::too_small, "cores", 0, 1));
}

uint64_t most_tiles(uint64_t items, int runs, uint64_t tile) {
  uint64_t most = (items + tile - 1) / tile;
  for (uint64_t length = 0; runs > 1 && length <= items; ++length) {
    most = std::max(most, (length + tile - 1) / tile + most_tiles(items - length, runs - 1, tile));
  }
  return most;
}

TEST(Shares, RaggedBoundIsTheMostOverAllLengths) {
  for (uint64_t items = 0; items <= 14; ++items) {
    for (int runs = 1; runs <= 4; ++runs) {
      for (uint64_t tile = 1; tile <= 5; ++tile) {
        ASSERT_EQ(*dp::max_ragged_tiles(items, runs, tile), most_tiles(items, runs, tile));
      }
    }
  }
  EXPECT_TRUE(dp::max_ragged_tiles(0, 0, 4));
  EXPECT_TRUE(refuses(dp::max_ragged_tiles(1, 0, 4), Code::too_small, "runs", 0, 1));
}

uint64_t lightest_heaviest(const Numbers& weights, std::size_t from, std::size_t cores) {
  uint64_t load = 0;
  uint64_t best = from == weights.size() ? 0 : UINT64_MAX;
  for (std::size_t end = from; cores > 0 && end < weights.size(); ++end) {
    load += weights[end];
    best = std::min(best, std::max(load, lightest_heaviest(weights, end + 1, cores - 1)));
  }
  return best;
}

TEST(Weighted, EqualsTheBruteForceOptimum) {
  std::mt19937 random{3};
  for (int round = 0; round < 2000; ++round) {
    Numbers runs(random() % 6);
    const std::size_t repeat = random() % 4;
    Numbers items;
    for (uint64_t& weight : runs) {
      weight = random() % 3 == 0 ? random() % 2 : random() % 40;
      items.insert(items.end(), repeat, weight);
    }
    std::vector<int> starts(2 + random() % 4, -1);
    const auto load = dp::partition_weighted(
        runs.size(), repeat, [&](uint64_t i) { return runs.at(i); }, starts.data(), starts.size());
    ASSERT_TRUE(load && std::is_sorted(starts.begin(), starts.end()));
    ASSERT_EQ(std::pair(starts.front(), starts.back()),
              std::pair(0, static_cast<int>(items.size())));
    uint64_t heaviest = 0;
    for (std::size_t core = 0; core + 1 < starts.size(); ++core) {
      heaviest = std::max(heaviest, std::accumulate(items.begin() + starts[core],
                                                    items.begin() + starts[core + 1], uint64_t{0}));
    }
    ASSERT_EQ((Numbers{*load, heaviest}),
              Numbers(2, lightest_heaviest(items, 0, starts.size() - 1)));
  }
}

TEST(Weighted, WritesNothingWhenItRefuses) {
  std::int8_t starts[3] = {9, 9, 9};
  const auto weigh = [](int weight) { return [=](uint64_t) { return weight; }; };
  EXPECT_TRUE(
      refuses(dp::partition_weighted(2, 1, weigh(-1), starts, 3), Code::negative, "weight", -1, 0));
  EXPECT_TRUE(refuses(dp::partition_weighted(2, 64, weigh(1), starts, 3), Code::too_large, "items",
                      128, 127));
  EXPECT_TRUE(refuses(dp::partition_weighted(2, 1, weigh(1), starts, 1), Code::short_buffer,
                      "entries of starts", 1, 2));
  EXPECT_EQ(starts[0] + starts[1] + starts[2], 27);
}

TEST(Splits, TheLeastSizeForSoManyItemsIsAtMostTheLongestRun) {
  const auto run_at = [](uint64_t i) { return i == 0 ? dp::SerialRun{37, 2} : dp::SerialRun{9}; };
  for (const uint64_t tile : {1, 4, 37}) {
    const auto parts = [&](uint64_t length, uint64_t tiles) {
      return (length - 1) / (tiles * tile) + 1;
    };
    const uint64_t longest = parts(37, 1);
    for (uint64_t items = 0; items <= 2 * 37 + 9 + 1; ++items) {
      uint64_t least = 1;
      while (least < longest && 2 * parts(37, least) + parts(9, least) > items) {
        ++least;
      }
      EXPECT_EQ(dp::detail::least_split(2, run_at, tile, longest, items), least) << items;
    }
  }
}

}  // namespace
}  // namespace shares_test
