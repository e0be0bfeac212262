#include <dispatchplan/launch/walk.hpp>

#include "dispatch_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace policy_test {
namespace {

constexpr dp::DispatchSizePolicy<uint32_t> webgpu{dp::devices::webgpu};
constexpr dp::DispatchSizePolicy<uint32_t, dp::Fold> folding{dp::devices::webgpu};

static_assert((*webgpu.plan_dispatch({1000}, {256}))[0].groups.x == 4);
static_assert((*folding.plan_dispatch({65536}, {1}))[0].groups == dp::Xyz<uint32_t>{32768, 2, 1});
static_assert(webgpu.plan_dispatch({0}, {256})->empty() && !webgpu.plan_dispatch({65536}, {1}));
static_assert(dp::DispatchSizePolicy<int>{dp::devices::cuda}.index_width() == Width::i32);
static_assert(dp::DispatchSizePolicy<uint64_t>{dp::devices::cuda}.index_width() == Width::i64 &&
              webgpu.index_width() == Width::u32);

TEST(Policy, KeepsThePromise) { promise::holds(promise::dispatch, 30000); }

TEST(Policy, RoundsUpAndSkips) {
  EXPECT_EQ(groups(webgpu.plan_dispatch({200, 128}, {64, 64}, {256})), (Numbers{4, 2, 1}));
  EXPECT_EQ(groups(webgpu.plan_dispatch({1, 1}, {64, 64}, {256})), (Numbers{1, 1, 1}));
  EXPECT_TRUE(skips(webgpu.plan_dispatch({0, 128}, {64, 64}, {256})));
  EXPECT_TRUE(skips(webgpu.plan_dispatch({INT64_MAX, 1, 0}, {64})));
  int launches = 0;
  for (const dp::Launch& launch : *webgpu.plan_dispatch({1000}, {256})) {  // Over a temporary.
    EXPECT_EQ(numbers(launch.idle_items()), (Numbers{24, 0, 0}));
    EXPECT_EQ(numbers(launch.tail()), (Numbers{232, 1, 1}));
    ++launches;
  }
  EXPECT_EQ(launches, 1);
}

TEST(Policy, NamesBadInput) {
  EXPECT_TRUE(refuses(webgpu.plan_dispatch({4, -2}, {64}), Code::negative, "extent", -2, 0, 1));
  EXPECT_TRUE(
      refuses(webgpu.plan_dispatch({0}, {64, 1, 0}), Code::too_small, "group size", 0, 1, 2));
  EXPECT_TRUE(refuses(webgpu.plan_dispatch({9}, {0}, {64}), Code::too_small, "tile", 0, 1, 0));
  EXPECT_TRUE(refuses(webgpu.plan_dispatch({9}, {32, 16}), Code::device_limit, "threads per group",
                      512, 256));
  EXPECT_TRUE(refuses(webgpu.plan_dispatch({9}, {1}, {1}, 16385), Code::device_limit,
                      "shared bytes", 16385, 16384));
  // Metal's granule rounds these bytes up past the largest size, whatever the device allows.
  const dp::Policy boundless{
      with_field(dp::devices::metal, &dp::Limits::max_shared_bytes, UINT64_MAX), Width::i64};
  EXPECT_TRUE(overflows(boundless.plan_dispatch({0}, {1}, {1}, INT64_MAX), "shared bytes"));
  EXPECT_TRUE(
      overflows(webgpu.plan_dispatch({dp::Size{two_to(32)} * two_to(32)}, {64}), "extent", 0));
  EXPECT_TRUE(refuses(webgpu.plan_dispatch({dp::Size{}}, {64}), Code::not_set, "extent", 0, 0, 0));
}

TEST(Policy, PaddingNeverWrapsTheIndex) {
  const dp::Policy policy{dp::devices::cuda, Width::i32};
  EXPECT_TRUE(policy.plan_dispatch({INT32_MAX}, {1}));
  EXPECT_TRUE(policy.plan_dispatch({two_to(31) - 256}, {256}));
  EXPECT_TRUE(refuses(policy.plan_dispatch({two_to(31) - 255}, {256}), Code::index_limit,
                      "padded extent", two_to(31), INT32_MAX, 0));
  EXPECT_EQ(policy.with_pieces().plan_dispatch({two_to(31) - 255}, {256})->size(), 2U);
  EXPECT_TRUE(refuses(policy.plan_dispatch({two_to(31)}, {256}), Code::index_limit, "extent",
                      two_to(31), INT32_MAX, 0));
  EXPECT_TRUE(folding.plan_dispatch({4294049793}, {128}));  // A square fold wraps here.
  const dp::Policy vulkan{dp::devices::vulkan, Width::u32, dp::Fold};
  EXPECT_TRUE(refuses(vulkan.plan_dispatch({UINT32_MAX}, {1}), Code::index_limit,
                      "last linear group id", 4295032829, UINT32_MAX));
  EXPECT_TRUE(refuses(vulkan.plan_dispatch({65535, 65535, 2}, {1}), Code::index_limit,
                      "tiles in all", 8589672450, UINT32_MAX));
}

TEST(Policy, GuardsDenseOffsetsUnlessTheyAreWide) {
  const dp::Policy policy{dp::devices::cuda, Width::i32};
  const dp::AuditRequest square = {{65536, 32768}, {16, 16}, {16, 16}, {4096, 2048}};
  for (const dp::Error& error : {policy.plan_dispatch({65536, 32753}, {16, 16}).error(),
                                 dp::audit(policy, square).error()}) {
    EXPECT_TRUE(
        is_error(error, Code::index_limit, "padded items in all", two_to(31), INT32_MAX, -1));
  }
  EXPECT_TRUE(policy.plan_dispatch({65536, 32752}, {16, 16}));
  EXPECT_TRUE(dp::audit(policy.with_wide_offsets(), square));
  EXPECT_EQ(groups(policy.with_wide_offsets().plan_dispatch({65536, 32768}, {16, 16})),
            (Numbers{4096, 2048, 1}));
  EXPECT_EQ(numbers(first(policy.with_pieces().plan_dispatch({65536, 32768}, {16, 16})).extent),
            (Numbers{65536, 32752, 1}));
  // The second row of any tile lies past the index type, however the job is cut.
  EXPECT_TRUE(refuses(policy.with_pieces().plan_dispatch({two_to(31), 2}, {16, 2}),
                      Code::index_limit, "padded items in all", two_to(31) + 16, INT32_MAX));
}

TEST(Policy, ALoopGetsNoMoreGroupsThanItsLastIncrementAllows) {
  const dp::Policy policy{dp::devices::cuda, Width::i32, dp::LoopX};
  const int64_t tiles = 1500000000 / 256;
  const int64_t room = INT32_MAX / 256 - tiles;
  EXPECT_EQ(first(policy.plan_dispatch({tiles * 256}, {256})).groups.x, room);
  EXPECT_TRUE(dp::audit(policy, {{tiles * 256}, {256}, {256}, {room}}));
  EXPECT_TRUE(refuses(dp::audit(policy, {{tiles * 256}, {256}, {256}, {room + 1}}),
                      Code::index_limit, "loop counter after its last increment", two_to(31),
                      INT32_MAX, 0));
  EXPECT_EQ(groups(policy.plan_dispatch({two_to(31) - 512}, {256})), (Numbers{1, 1, 1}));
  EXPECT_EQ(policy.plan_dispatch({two_to(31) - 511}, {256}).error().code, Code::index_limit);
}

TEST(Policy, CutsOneAxisWhereATensorCanBeBound) {
  const auto plan = webgpu.with_pieces().plan_dispatch({5000000, 3}, {64});
  EXPECT_EQ(numbers(first(plan).extent), (Numbers{65535 * 64 / 256 * 256, 1, 1}));
  EXPECT_EQ(plan->size(), 2U * 3);
}

TEST(Policy, FoldsWithFewIdleGroups) {
  const dp::Launch launch = first(folding.plan_dispatch({1000003}, {1}));
  EXPECT_EQ(numbers(launch.groups), (Numbers{62501, 16, 1}));
  EXPECT_EQ(launch.idle_groups(), 13U);
}

TEST(Launch, ABlankOneLaunchesNothingOnAnyAxis) {
  const dp::Launch blank;
  EXPECT_EQ(numbers(blank.groups), Numbers(3, 0));
  EXPECT_EQ(numbers(blank.threads()), Numbers(3, 0));
  EXPECT_EQ(numbers(blank.base), Numbers(3, 0));
  EXPECT_EQ(blank.shared_bytes, 0U);
  EXPECT_FALSE(blank.shared_opt_in);
}

TEST(Launch, ALoopOnOneAxisHidesNoIdleGroupsOfAnother) {
  for (int looped = 0; looped < 3; ++looped) {
    dp::Launch launch;
    launch.oversize = static_cast<dp::Oversize>(1 << looped);
    launch.groups = {4, 4, 4};
    launch.tiles = {3, 3, 3};
    launch.tiles[looped] = 9;
    EXPECT_EQ(launch.idle_groups(), 4U * (4 * 4 - 3 * 3)) << looped;
  }
}

TEST(Policy, SplitsAnyExtentIntoACountedRange) {
  const dp::Policy policy{dp::devices::webgpu, Width::i32, dp::Split};
  const auto plan = policy.plan_dispatch({INT64_MAX}, {256});
  EXPECT_EQ(plan->size(), 549764202625U);  // ceil(2^55 / 65535)
  const dp::Launch last = (*plan)[plan->size() - 1];
  EXPECT_EQ(last.base.x + last.extent.x, uint64_t{INT64_MAX});
  EXPECT_TRUE(overflows(policy.plan_dispatch({INT64_MAX, INT64_MAX}, {1}), "launch count"));
}

TEST(Policy, FitsAGroupSizeToTheLimits) {
  const auto fit = [](const dp::Limits& limits, int wanted) {
    return dp::Policy{limits, Width::i32}.fit_group_size(wanted).raw();
  };
  dp::Limits narrow = dp::devices::cuda;
  narrow.max_group_size.x = 100;
  EXPECT_EQ((std::vector{fit(dp::devices::cuda, 5000), fit(narrow, 256), fit(narrow, 33),
                         fit(narrow, 31), fit(narrow, 0), fit(narrow, -4)}),
            (std::vector<int64_t>{1024, 96, 32, 31, 0, -4}));
}

/// Runs every group of every launch, and counts the writes to each item.
std::vector<int> writes(const dp::Dispatch& plan, const dp::Xyz<uint64_t>& extent) {
  std::vector<int> counts(extent.x * extent.y * extent.z);
  for (const dp::Launch& launch : plan) {
    dp::for_each_tile(launch, [&](dp::Span<> x, dp::Span<> y, dp::Span<> z) {
      for (uint64_t i = 0; i < x.count * y.count * z.count; ++i) {
        const uint64_t row =
            (z.first + i / x.count / y.count) * extent.y + y.first + i / x.count % y.count;
        ++counts.at(row * extent.x + x.first + i % x.count);
      }
    });
  }
  return counts;
}

TEST(Policy, WritesEachItemOnceUnderEveryStrategy) {
  std::mt19937 random{2};
  const auto up_to = [&](uint64_t n) { return 1 + random() % n; };
  for (std::uint8_t oversize = dp::Refuse; oversize <= dp::Split; ++oversize) {
    int planned = 0;
    for (int round = 0; round < 400; ++round) {
      dp::Limits limits = dp::devices::unlimited;
      limits.max_groups = {up_to(6), up_to(6), up_to(6)};
      limits.max_total_groups = up_to(150);
      const dp::Xyz<uint64_t> extent = {up_to(24), up_to(9), up_to(5)};
      const auto plan =
          dp::Policy{limits, Width::i32, static_cast<dp::Oversize>(oversize)}.plan_dispatch(
              dp::detail::convert<dp::Size>(extent), {up_to(5), up_to(3), up_to(2)}, {1});
      if (!plan) continue;
      ASSERT_EQ(writes(*plan, extent), std::vector<int>(extent.x * extent.y * extent.z, 1));
      ++planned;
    }
    EXPECT_GT(planned, 40);
  }
}

TEST(Policy, APlansIteratorCountsLaunches) {
  const auto plan =
      dp::Policy{dp::devices::cuda, Width::u32, dp::Split}.plan_dispatch({1, 65536}, {1});
  auto at = plan->begin();
  EXPECT_EQ((*at++).groups.y, 65535U);
  EXPECT_EQ((*at).groups.y, 1U);
  EXPECT_TRUE(++at == plan->end());
}

TEST(Decode, AGroupPastTheTilesMakesNoTrips) {
  EXPECT_EQ(dp::loop_trips(5U, 8U, 5U), 0U);
  EXPECT_EQ(dp::loop_trips(4U, 8U, 5U), 1U);
}

TEST(Decode, ATilePastTheEndHasNoItems) {
  EXPECT_EQ((std::vector{dp::tile_items(2, 4, 9).count, dp::tile_items(3, 4, 9).count,
                         dp::tile_items(2, 4, 8).count}),
            (std::vector{1, 0, 0}));
}

TEST(Audit, AgreesWithAnIndependentVerdict) {
  promise::holds(promise::audit, 30000, {promise::Outcome::refused, promise::Outcome::whole});
}

TEST(Audit, NamesTheFault) {
  EXPECT_TRUE(refuses(dp::audit(webgpu, {{200, 128}, {64, 64}, {256}, {3, 2}}), Code::dropped_tail,
                      "group count", 3, 4, 0));
  EXPECT_TRUE(refuses(dp::audit(folding, {{70000}, {1}, {1}, {34999, 2}}), Code::dropped_tail,
                      "groups in all", 69998, 70000));
  EXPECT_TRUE(refuses(dp::audit(webgpu, {{0}, {64}, {64}, {1}}), Code::surplus_groups,
                      "groups in all", 1, 0));
  EXPECT_TRUE(dp::audit(webgpu, {{100}, {64}, {64}, {9}, 0, true}));
  EXPECT_TRUE(refuses(dp::audit(webgpu, {}), Code::not_set, "extent", 0, 0, 0));
  const auto help = [](const dp::Policy& policy) {
    return std::string{dp::audit(policy, {{70000}, {1}, {1}, {70000}}).error().help};
  };
  EXPECT_TRUE(help(webgpu).find("Fold") != std::string::npos &&
              help(folding).find("Fold") == std::string::npos);
  EXPECT_TRUE(dp::audit({dp::devices::cuda, Width::i64, dp::Fold},
                        {{two_to(62), 630, 0}, {1}, {1}, {1}, 0, true}));
  EXPECT_TRUE(refuses(dp::audit(dp::Policy{dp::devices::cuda, Width::i32},
                                {{100}, {1024}, {1024}, {1 << 22}, 0, true}),
                      Code::index_limit, "padded extent", two_to(32), INT32_MAX, 0));
}

// Each limit is lowered to about what the job needs, where the quick path and the full one meet.
TEST(Policy, KeepsThePromiseAtTheEdgeOfEachLimit) {
  const auto at_the_edge = [](Source& source) {
    source.calm(256);
    const auto around = [&](dp::Size n) {
      return dp::max_of(n + source.below(3) - 1, 1).unchecked();
    };
    const promise::Job job{source};
    const dp::Size threads = job.size.x * job.size.y * job.size.z;
    dp::Limits device = dp::devices::unlimited;
    dp::Size tiles = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const dp::Size groups = dp::max_of(dp::ceil_div(job.extent[axis], job.tile[axis]), 1);
      if (source.one_in(3)) device.max_groups[axis] = around(groups);
      if (source.one_in(8)) device.max_axis_threads = around(groups * job.size[axis]);
      if (source.one_in(8)) device.max_group_size[axis] = around(job.size[axis]);
      tiles = tiles * groups;
    }
    if (source.one_in(4)) device.max_total_groups = around(tiles);
    if (source.one_in(4)) device.max_total_threads = around(tiles * threads);
    if (source.one_in(4)) device.max_group_threads = around(threads);
    device.shared_granule_bytes = source.power_of_two(0, 3).value();
    device.max_shared_bytes = around(job.shared_bytes + 1);
    device.shared_opt_in_bytes = around(job.shared_bytes + 1);
    const dp::Policy policy =
        with_any_offsets(source, {device, source.choice(Width::i64),
                                  source.one_in(3) ? dp::Fold : source.choice(dp::Split)});
    return promise::dispatched_job(source, source.one_in(3) ? policy.with_pieces() : policy, job);
  };
  promise::holds(at_the_edge, 10000);
}

TEST(Policy, NamesTheTotalThatIsPastItsLimit) {
  dp::Limits small = dp::devices::unlimited;
  small.max_groups = {5, 4, 3};
  EXPECT_TRUE(refuses(dp::Policy{small, Width::i32, dp::Fold}.plan_dispatch({61}, {1}),
                      Code::device_limit, "groups in all", 61, 5 * 4 * 3));
  const dp::Sizes huge = {two_to(21), two_to(21), two_to(21)};
  EXPECT_TRUE(overflows(dp::Policy{dp::devices::unlimited, Width::i64}.plan_dispatch(huge, {1}),
                        "groups in all"));
}

// A job that is cut on y has the longest x that the index holds, whatever the tile.
TEST(Policy, CutsAnAxisOnlyIfItsPaddedExtentWouldWrap) {
  dp::Limits device = dp::devices::unlimited;
  device.max_groups.y = 1;
  const dp::Policy policy{device, Width::i32, dp::Split};
  for (int64_t tile = 1; tile <= 9; ++tile) {
    for (int64_t extent = INT32_MAX - 9; extent <= two_to(31) + 1; ++extent) {
      const bool fits = (extent + tile - 1) / tile * tile <= INT32_MAX;
      EXPECT_EQ(policy.plan_dispatch({extent, 2}, {tile}, {1})->size(), fits ? 2U : 4U);
    }
  }
}

TEST(Policy, FitsEachSmallGroupSize) {
  dp::Limits device = dp::devices::unlimited;
  device.subgroup_size = 4;
  device.max_group_threads = 10;
  for (int wanted = -1; wanted <= 12; ++wanted) {
    EXPECT_EQ(dp::Policy(device, Width::i32).fit_group_size(wanted).raw(),
              wanted < 4 ? wanted : std::min(wanted, 10) / 4 * 4);
  }
}

// A fold less than doubles the groups, so a launch may take half of a limit on their total.
TEST(Policy, AFoldIsCutAtHalfOfTheTotal) {
  dp::Limits device = dp::devices::unlimited;
  device.max_groups.x = 7;
  device.max_total_groups = 60;
  const dp::Policy policy = dp::Policy{device, Width::i32, dp::Fold}.with_pieces();
  EXPECT_EQ(policy.plan_dispatch({600}, {1})->size(), 600U / (60 / 2));
}

}  // namespace
}  // namespace policy_test
