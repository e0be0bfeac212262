#include "split_reduce_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace split_reduce_test {
namespace {

const dp::Policy h100{dp::devices::h100, Width::i64};

TEST(SplitReduce, KeepsThePromise) { promise::holds(promise::split_reduce, 4000); }

TEST(SplitReduce, PartialsAreAsWideAsTheInput) {
  for (const auto& [type, bytes] : {std::pair{Type::fp64, 8}, {Type::fp16, 4}, {Type::i32, 8}}) {
    const auto plan = dp::plan_softmax(h100, {1, 4096, type, dp::splits::fixed_count(2)});
    EXPECT_EQ(plan->launch_at(0).tensors[1].binding.size_bytes, 2U * bytes);
  }
  const auto indices = [](int64_t length) {
    return dp::plan_argmax(h100, {1, length, Type::fp16, dp::splits::none})
        ->launch_at(0)
        .tensors[2]
        .binding.size_bytes;
  };
  EXPECT_EQ((Numbers{indices(INT32_MAX), indices(two_to(31))}), (Numbers{4, 8}));
}

TEST(SplitReduce, EachTypeHasTheDocumentedPartials) {
  for (const Type type : {Type::fp4_e2m1, Type::fp8_e4m3, Type::fp8_e5m2, Type::fp8_e4m3_fnuz,
                          Type::fp8_e5m2_fnuz, Type::fp16, Type::bf16, Type::fp32}) {
    EXPECT_EQ(dp::partial_type_of(type), Type::fp32);
  }
  for (const Type type : {Type::i4, Type::u4, Type::i8, Type::u8, Type::i16, Type::u16, Type::i32,
                          Type::u32, Type::i64}) {
    EXPECT_EQ(dp::partial_type_of(type), Type::i64);
  }
  for (const Type type : {Type::u64, Type::fp64}) {
    EXPECT_EQ(dp::partial_type_of(type), type);
  }
}

TEST(SplitReduce, ManyShortRowsAreOneLaunchOfSmallGroups) {
  const auto plan = dp::plan_softmax(h100, {two_to(20), 128});
  ASSERT_EQ(plan->launch_count(), 1U);
  EXPECT_EQ(numbers(plan->launch_at(0).launch.groups), (Numbers{1 << 20, 1, 1}));
  EXPECT_EQ(plan->launch_at(0).launch.group_size.x, 32U);
}

TEST(SplitReduce, ALongRowIsSplitWithoutACoreCount) {
  const auto plan = dp::plan_argmax({dp::devices::webgpu, Width::u32}, {1, 152064});
  EXPECT_GT(plan->splits, 8U);
  EXPECT_STREQ(plan->launch_at(0).kernel, "split");
  EXPECT_STREQ(plan->launch_at(1).kernel, "combine");
}

TEST(SplitReduce, AnEmptyRowStillGetsItsResult) {
  const dp::Payload sum = {{{"sums"}}, {{"sum"}}};
  EXPECT_EQ(dp::plan_split_reduce(h100, {3, 0}, sum)->launch_at(0).launch.groups.x, 3U);
  EXPECT_TRUE(refuses(dp::plan_argmax(h100, {3, 0}), Code::too_small, "row length", 0, 1));
  EXPECT_TRUE(refuses(dp::plan_top_k(h100, {3, 4}, 5), Code::too_large, "k", 5, 4));
  EXPECT_TRUE(refuses(dp::plan_split_reduce(h100, {3, 9}, {{}, {{"sum"}}}), Code::too_small,
                      "number of partial fields", 0, 1));
  EXPECT_TRUE(skips(dp::plan_argmax(h100, {0, 0})));
  EXPECT_TRUE(refuses(dp::plan_split_reduce(h100, {3, 9}, {{{"a"}, {"b"}, {"c"}, {"d"}}, {{"e"}}}),
                      Code::too_large, "fields of a payload", 4, 3));
}

// Each count of splits, for each length, against a loop over the steps.
TEST(Splitter, NoSplitIsEmptyAndAFixedCountIsTheShortest) {
  for (uint64_t steps = 1; steps <= 60; ++steps) {
    for (uint64_t count = 1; count <= 12; ++count) {
      dp::Checks checks;
      const dp::Splitter splitter{checks, h100, {}, dp::splits::fixed_count(count), {4, 1, 1}};
      uint64_t size = 4;
      while (size * count < steps) {
        size += 4;
      }
      ASSERT_EQ(splitter.choose({steps}).value(), size);
      ASSERT_LT((dp::count_splits(steps, size).value() - 1) * size, steps);
    }
  }
}

TEST(SplitReduce, AGroupIsTheLeastPowerOfTwoThatCoversARow) {
  for (const uint64_t subgroup : {1U, 32U}) {
    const dp::Policy policy{
        with_field(dp::devices::unlimited, &dp::Limits::subgroup_size, subgroup), Width::i64};
    for (uint64_t length = 1; length < 2100; length += 1 + length / 16) {
      uint64_t threads = subgroup;
      while (threads * 8 < length && threads < 256) {
        threads *= 2;
      }
      ASSERT_EQ(dp::plan_softmax(policy, {1, length})->launch_at(0).launch.group_size.x, threads);
    }
  }
}

TEST(SplitReduce, AGroupPasses256ThreadsOnlyIfItsKernelSaysSo) {
  const auto choice = [](dp::RowsRequest request, int most = 1024) {
    request.max_group_size = most;
    const auto plan = dp::plan_argmax({dp::devices::h100, Width::i64}, request);
    return std::pair(plan->launch_at(0).launch.group_size.x, plan->splits > 1);
  };
  EXPECT_EQ(choice({4, 4096}, 256), std::pair(256U, false));
  EXPECT_EQ(choice({4, 4096}), std::pair(512U, false));
  EXPECT_EQ(choice({4, 16384}), std::pair(1024U, false));
  EXPECT_EQ(choice({4, 16384}, 1000).first, 256U);
  EXPECT_EQ(choice({4, 151936}), std::pair(256U, true));
  EXPECT_EQ(choice({264, 151936}), std::pair(1024U, false));
  EXPECT_EQ(choice({1, 151936, Type::fp32, dp::splits::fixed_size(3072)}), std::pair(128U, true));
  EXPECT_EQ(choice({2048, 5120}), std::pair(256U, false));
}

// The order of summing depends on the group size.
TEST(SplitReduce, UnderAFixedRuleTheGroupDoesNotDependOnTheBatch) {
  for (const dp::SplitRule rule :
       {dp::splits::none, dp::splits::fixed_size(2048), dp::splits::fixed_count(4)}) {
    for (const int length : {1000, 5120, 151936}) {
      const auto threads = [&](int rows) {
        dp::RowsRequest request{rows, length, Type::fp32, rule};
        request.max_group_size = 1024;
        return dp::plan_softmax({dp::devices::h100, Width::i64}, request)
            ->launch_at(0)
            .launch.group_size.x;
      };
      EXPECT_TRUE(threads(1) == threads(100) && threads(1) == threads(4096)) << length;
    }
  }
}

TEST(SplitReduce, ResultsThatAreWrittenOnceHaveNoPadding) {
  const dp::Payload wide = {{{"sums"}}, {{"all", Type::u8, 4097}}};
  EXPECT_TRUE(refuses(dp::plan_split_reduce({dp::devices::h100, Width::i32}, {1 << 20, 1}, wide),
                      Code::index_limit, "last offset", two_to(20) * 4097 - 1, INT32_MAX));
}

TEST(SplitReduce, PastFourRowsForEachCoreAGroupLoopsOverThreeTiles) {
  const auto threads = [](uint64_t rows, int length) {
    dp::RowsRequest request{rows, length};
    request.max_group_size = 1024;
    return dp::plan_softmax(h100, request)->launch_at(0).launch.group_size.x;
  };
  const uint64_t rows = dp::devices::h100.cores * 4;
  for (const int group : {256, 512}) {
    const int length = 3 * 8 * group;
    EXPECT_EQ(threads(rows + 1, length), 1U * group);
    EXPECT_EQ(threads(rows + 1, length + 1), 2U * group);
    EXPECT_EQ(threads(rows, length), 1024U);
  }
}

TEST(SplitReduce, ResultsThatOverflowAreRefused) {
  const dp::Payload huge = {{{"sums"}}, {{"a", Type::u8, INT64_MAX}, {"b", Type::u8, 1}}};
  EXPECT_TRUE(overflows(dp::plan_split_reduce(h100, {1, 1}, huge), "values of the results"));
}

/// Holds the chosen size against those that bench/splits/README.md says the rule always tries, for
/// one run of `longest` tiles and so many `copies` of half that length.
void expect_least_loss(const dp::detail::SplitTarget& target, uint64_t longest, uint64_t copies) {
  namespace detail = dp::detail;
  const dp::SerialRun runs[] = {{longest}, {longest / 2, copies}};
  const auto run_at = [&](uint64_t i) { return runs[i]; };
  const auto groups_at = [&](uint64_t tiles) {
    return detail::count_groups(target, 2, run_at, tiles);
  };
  const auto loss_at = [&](uint64_t tiles) {
    const detail::SplitGroups groups = groups_at(tiles);
    return (detail::overhead_ns(target, {}, groups.all, dp::ceil_div(longest, tiles)) +
            detail::idle_ns(target, {}, groups, tiles))
        .value();
  };
  uint64_t per_core = 1;
  while (per_core < longest && groups_at(per_core).all.value() > target.cores) {
    ++per_core;
  }
  const uint64_t chosen = loss_at(detail::best_split(target, 2, run_at, longest, {}));
  for (const uint64_t tiles : {longest, per_core, std::min(2 * per_core, longest)}) {
    EXPECT_LE(chosen, loss_at(tiles)) << longest << " tiles and " << copies << " copies";
  }
}

TEST(Splitter, NoSizeThatTheRuleMustTryLosesLessThanItsChoice) {
  for (const uint64_t resident : {1U, 2U}) {
    for (const int partial_bytes : {1 << 10, 1 << 19}) {
      for (uint64_t longest = 2; longest <= 12; ++longest) {
        for (uint64_t copies = 0; copies <= 41; ++copies) {
          expect_least_loss({41, resident, 1, 1, 65536, 0, partial_bytes}, longest, copies);
        }
      }
    }
  }
}

}  // namespace
}  // namespace split_reduce_test
