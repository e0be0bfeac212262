// The cost model against its formulas in floating point.
#include <cmath>
#include <fstream>
#include <map>

#include "gemm_choice_fixture.hpp"
#include "support/manual.hpp"

namespace gemm_cost_test {
namespace {

using namespace choice_test;

/// The formulas of bench/gemm/README.md, in nanoseconds. The plan gives the geometry.
double documented_ns(const Limits& limits, const GemmRequest& request, const GemmKernel& kernel,
                     const GemmPlan& plan, const GemmModel& model) {
  const GemmRates& rates = model.rates;
  const GemmConstants& constants = model.constants;
  const auto overlap = [&](double x, double y) {
    return std::max({x, y, (x + y) * real(constants.contention_percent) / 100});
  };
  const auto [m, n, k, batch, a, b, c, partial, tile_m, tile_n, tile_k] = symbols(request, kernel);
  const double cores = real(limits.cores > 0 ? limits.cores : rates.cores);
  const double latency = real(constants.latency_ns);
  const double split = real(plan.split_k);

  const auto row = [](double bytes) { return bytes + std::max(0.0, 128 - bytes) / 2; };
  const double step_bytes = tile_m * row(tile_k * a) + tile_n * row(tile_k * b);
  const double load = step_bytes / real(constants.load_gb_per_s);
  const bool is_short = tile_m < real(rates.matrix_rows);
  double gflops = real(rates.gflops_16_bit) * 2 / std::max({a, b, 2.0});
  if (is_short) gflops *= 100 / real(constants.short_tile_percent);
  if (!is_short && a <= 1 && b <= 1) gflops = real(rates.gflops_8_bit);
  double matrix = 2 * tile_m * tile_n * tile_k * cores / gflops;
  if (rates.matrix_rows != 1 && real(kernel.threads) / real(limits.subgroup_size) > 4 &&
      (split == 1 ? tile_n > tile_m : tile_n <= tile_m)) {
    matrix += load * real(constants.stall_percent) / 100;
  }
  if (rates.matrix_rows <= 1) matrix += load;
  const double busy = std::max(matrix, load);
  const double ahead = std::max(real(kernel.stages) - 1, 1.0);
  const double wait =
      busy / ahead + (is_short ? tile_m * tile_k * real(constants.short_tile_wait_ps) / 1000 : 0);

  double resident = real(plan.resident_groups);
  if (resident == 0) {
    resident = std::max(1.0, std::floor(std::min(real(rates.core_threads) / real(kernel.threads),
                                                 real(rates.core_shared_bytes) /
                                                     std::max(real(kernel.shared_bytes), 1.0))));
  }
  const double tiles = real(plan.tiles_m * plan.tiles_n) * batch;
  const double steps = std::ceil(std::min(real(plan.k_per_split), k) / tile_k);
  const double store =
      latency + tile_m * tile_n * (split > 1 ? partial : c) / real(constants.load_gb_per_s);
  double core = 0;
  for (double left = std::ceil(tiles * split / cores); left > 0;) {
    const double groups = std::min(left, resident);
    core += latency + real(kernel.stages) * (load + wait) + groups * store;
    core += steps * std::max(groups * busy + wait, (latency + busy + wait) / ahead);
    left -= groups;
  }

  const double padding = real(plan.tiles_m) * tile_m / m - 1;
  const double cache =
      tiles * real(plan.tiles_k) * step_bytes / (cores * real(constants.cache_gb_per_s)) +
      padding * real(plan.tiles_n) * batch * k * a / real(constants.hot_row_gb_per_s);
  const double passes = n * k * b > real(rates.cache_bytes) ? std::ceil(real(plan.tiles_m) / 8) : 1;
  const double b_bytes = n * (k * b + real(plan.tiles_k * constants.row_overhead_bytes));
  const double memory =
      batch * (m * k * a + passes * b_bytes + m * n * c) / real(rates.memory_gb_per_s);
  const double sum = latency + split * real(constants.slice_ns) +
                     batch * m * n * (split * partial + c) / real(rates.memory_gb_per_s);
  return overlap(core, overlap(cache, memory)) + (split > 1 ? sum : 0);
}

TEST(GemmCost, FollowsTheDocumentedFormulas) {
  Draw draw{1};
  int compared = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    // Rates that divide a million, so that only picoseconds are rounded.
    const GemmModel model = {
        {draw.of({50, 4000}), draw.of({65536, 1 << 22}), draw.of({4000, 400000}),
         draw.of({8000, 1000000}), draw.of({1, 2, 64}), draw.of({1, 20}), draw.of({64, 1024}),
         draw.of({16384, 65536})},
        {draw.of({0, 700}), draw.of({10, 125}), draw.of({5, 100}), draw.of({10, 1000}),
         draw.below(64), draw.of({100, 300}), draw.below(99), draw.below(200), 45 + draw.below(55),
         draw.below(500)}};
    Limits limits = draw.one({devices::sm_90, devices::hip});
    limits.cores = draw.of({0, 100});
    const Policy policy{limits, IndexWidth::i64};
    const GemmRequest request = with_split(draw.request(), draw.size(4));
    const GemmKernel kernel = draw.kernel();
    const auto plan = plan_gemm(policy, request, kernel);
    const auto estimate = estimate_gemm(policy, request, kernel, model);
    ASSERT_EQ(fault(estimate), fault(plan));
    if (!plan) continue;
    const double expected = documented_ns(limits, request, kernel, *plan, model);
    ASSERT_NEAR(real(*estimate) / 1000, expected, expected * 2e-4) << "trial " << trial;
    ++compared;
  }
  EXPECT_GT(compared, 2000);
}

TEST(GemmCost, OneStepByHand) {
  // One core loads 2 x 128 bytes at 1 GB/s in 256 ns, and multiplies 64 pairs in 128 ns: 384 in
  // all.
  const GemmModel model = {{1000000, 0, 1, 1, 1, 1, 1, 1}, {1000, 1, 1000000, 1, 0, 0, 0, 0, 0, 0}};
  const Policy policy{devices::cuda, IndexWidth::i32};
  const uint64_t ramp = 1000 + (256 + 384);
  const uint64_t step = 1000 + 384 + 384;
  const uint64_t store = 1000 + 2;
  EXPECT_EQ(*estimate_gemm(policy, {1, 1, 64}, {1, 1, 64}, model), (ramp + step + store) * 1000);
  EXPECT_EQ(*estimate_gemm(policy, {1, 1, 0}, {1, 1, 64}, model), (ramp + store) * 1000);
}

TEST(GemmCost, SmallTermsByHand) {
  // With K = 0 and nothing else that takes time, an estimate is its ramp: load + wait.
  GemmModel model = {{size_max, 0, 1, 2, 1, 1, 64, 2},
                     {0, size_max, size_max, size_max, 0, 0, 0, 0, 0, 0}};
  const Policy policy{devices::cuda, IndexWidth::i32};
  GemmRequest request{1, 1, 0};
  EXPECT_EQ(*estimate_gemm(policy, request, {1, 1, 1000}, model), 2 * 4 + 2000 * 1000U);
  request.a.type = request.b.type = ElementType::i8;
  model.rates.gflops_8_bit = 1;
  EXPECT_EQ(*estimate_gemm(policy, request, {2, 2, 250}, model), 2 * 1 + 2000 * 1000U);

  // A row of one byte costs 64, and two groups without shared memory ramp together.
  model.constants.load_gb_per_s = 1;
  request.n = 2;
  const uint64_t ramp = 2 * (64 + 64) + 2;
  const uint64_t stores = 2 * 2;
  EXPECT_EQ(*estimate_gemm(policy, request, {1, 1, 1, 1, 32}, model), (ramp + stores) * 1000);
}

TEST(GemmCost, WeightsThatJustFitTheCacheAreReadOnce) {
  const auto estimate = [](uint64_t cache_bytes) {
    GemmModel model = {gemm_rates::h100};
    model.rates.memory_gb_per_s = 10;
    model.rates.cache_bytes = cache_bytes;
    return *estimate_gemm(h100, {4096, 1024, 1024}, square, model);
  };
  EXPECT_EQ(estimate(2097152), estimate(size_max));
  EXPECT_EQ(estimate(2097151), estimate(0));
  EXPECT_GT(estimate(2097151), estimate(2097152));
}

TEST(GemmCost, ShipsTheConstantsThatTheManualGives) {
  std::ifstream page{TESTS_DIR "/../bench/gemm/README.md"};
  const std::string manual{std::istreambuf_iterator{page}, {}};
  const GemmConstants c;
  for (const auto& [name, value] :
       std::map<std::string, uint64_t>{{"latency_ns", c.latency_ns},
                                       {"load_gb_per_s", c.load_gb_per_s},
                                       {"cache_gb_per_s", c.cache_gb_per_s},
                                       {"hot_row_gb_per_s", c.hot_row_gb_per_s},
                                       {"row_overhead_bytes", c.row_overhead_bytes},
                                       {"short_tile_percent", c.short_tile_percent},
                                       {"short_tile_wait_ps", c.short_tile_wait_ps},
                                       {"stall_percent", c.stall_percent},
                                       {"contention_percent", c.contention_percent},
                                       {"slice_ns", c.slice_ns}}) {
    const std::string row = "| `" + name + "` | " + std::to_string(value) + " |";
    EXPECT_NE(manual.find(row), std::string::npos) << row;
  }
}

TEST(GemmCost, ShipsTheRatesThatTheManualGives) {
  using namespace gemm_rates;
  int column = 0;
  for (const GemmRates& card : {assumed, gemm_rates::h100, h200, a100, rtx_4090, mi300x}) {
    ++column;
    for (const auto& [label, value] : {std::pair{"`memory_gb_per_s`", card.memory_gb_per_s},
                                       {"`cache_bytes`", card.cache_bytes},
                                       {"`gflops_16_bit`", card.gflops_16_bit},
                                       {"`gflops_8_bit`", card.gflops_8_bit},
                                       {"`matrix_rows`", card.matrix_rows},
                                       {"`cores`", card.cores},
                                       {"`core_threads`", card.core_threads},
                                       {"`core_shared_bytes`", card.core_shared_bytes}}) {
      EXPECT_EQ(Size{value}.raw(), documented("bench/gemm/README.md", label, column).at(0))
          << label << " in column " << column;
    }
  }
}

TEST(GemmCost, ProductsSaturateExactly) {
  constexpr uint64_t top = uint64_t{1} << 60;
  EXPECT_EQ(detail::times((1 << 30) - 1, (1 << 30) - 1), top - (uint64_t{1} << 31) + 1);
  EXPECT_EQ(detail::times(INT32_MAX, INT32_MAX), top);
  EXPECT_EQ(detail::times(top / 3, 3), top - 1);
  EXPECT_EQ(detail::times(top / 3 + 1, 3), top);
  EXPECT_EQ(detail::times(UINT64_MAX, 1), top);
  EXPECT_EQ(detail::times(UINT64_MAX, 0), 0U);
  EXPECT_EQ(detail::times(0, UINT64_MAX), 0U);
  GemmModel slow = {gemm_rates::h100};
  slow.constants.latency_ns = UINT64_MAX;
  EXPECT_EQ(*estimate_gemm(h100, {1, 1, 1}, thin, slow), uint64_t{1} << 50);
}

TEST(GemmCost, RefusesARateOfZero) {
  const auto expect_refused = [](const char* name, auto part, auto field) {
    GemmChoiceOptions options = on_h100;
    options.model.*part.*field = 0;
    const auto expected = fault(ErrorCode::too_small, name, 0, 1);
    EXPECT_EQ(fault(estimate_gemm(h100, {1, 1, 1}, thin, options.model)), expected);
    EXPECT_EQ(fault(choose_gemm(h100, {1, 1, 1}, swept, options)), expected);
  };
  expect_refused("memory_gb_per_s", &GemmModel::rates, &GemmRates::memory_gb_per_s);
  expect_refused("gflops_16_bit", &GemmModel::rates, &GemmRates::gflops_16_bit);
  expect_refused("gflops_8_bit", &GemmModel::rates, &GemmRates::gflops_8_bit);
  expect_refused("cores", &GemmModel::rates, &GemmRates::cores);
  expect_refused("load_gb_per_s", &GemmModel::constants, &GemmConstants::load_gb_per_s);
  expect_refused("cache_gb_per_s", &GemmModel::constants, &GemmConstants::cache_gb_per_s);
  expect_refused("hot_row_gb_per_s", &GemmModel::constants, &GemmConstants::hot_row_gb_per_s);
}

TEST(GemmCost, ProductsAgreeWithWideArithmetic) {
  using Wide = __uint128_t;
  for (int n = 0; n < 64 * 64 * 4; ++n) {
    const uint64_t a = (uint64_t{1} << n % 64) - static_cast<uint64_t>(n / 4096 % 2);
    const uint64_t b = (uint64_t{1} << n / 64 % 64) - static_cast<uint64_t>(n / 8192);
    ASSERT_TRUE(detail::times(a, b) == std::min<Wide>(Wide{a} * b, detail::saturated))
        << a << " " << b;
  }
}

// Each of these times is paid a known number of times by a single tile, whose two slices have one
// step each.
TEST(GemmCost, EachFixedTimeIsPaidExactly) {
  using Constants = GemmScheduleConstants;
  const auto paid = [](uint64_t Constants::* field, GemmSplit split) {
    GemmKernel kernel = {16, 16, 16, 2};
    kernel.schedule = GemmSchedule::multistage;
    kernel.split = split;
    const auto estimate = [&](uint64_t ns) {
      GemmModel model = {gemm_rates::h100};
      model.multistage.*field = ns;
      return *estimate_gemm(h100, with_split(ordered(16, 16, 32), 2), kernel, model);
    };
    return estimate(200000) - estimate(100000);
  };
  const uint64_t once = 100000 * 1000;
  EXPECT_EQ(paid(&Constants::launch_ns, GemmSplit::parallel), 2 * once);
  EXPECT_EQ(paid(&Constants::latency_ns, GemmSplit::parallel), 3 * once);
  EXPECT_EQ(paid(&Constants::barrier_ns, GemmSplit::parallel), once);
  EXPECT_EQ(paid(&Constants::slice_ns, GemmSplit::parallel), 2 * once);
  EXPECT_EQ(paid(&Constants::lock_ns, GemmSplit::serial), 2 * once);
}

}  // namespace
}  // namespace gemm_cost_test
