// The cost model against its formulas in floating point, and the search against brute force.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/text/gemm_choice.hpp>
#include <dispatchplan/text/string.hpp>
#include <memory>
#include <random>
#include <tuple>
#include <vector>

namespace {

using namespace dispatchplan;

constexpr Policy h100{devices::h100, IndexWidth::i64};
constexpr GemmChoiceOptions on_h100{{gemm_rates::h100}};
constexpr GemmChoiceOptions on_unknown{{gemm_rates::assumed}};

// Kernels of the sweep, as compiled for bf16.
constexpr GemmKernel thin = {16, 32, 128, 4, 64, 64, 36864};
constexpr GemmKernel medium = {64, 64, 128, 4, 128, 92, 131072};
constexpr GemmKernel square = {128, 128, 64, 3, 128, 200, 98304};
constexpr GemmKernel wide = {128, 256, 64, 3, 256, 183, 147456};
constexpr GemmKernel tall = {256, 128, 64, 4, 256, 194, 196608};
constexpr GemmKernels swept = {thin, medium, square, wide, tall};

constexpr GemmRequest ordered(Size m, Size n, Size k) {
  GemmRequest request{m, n, k};
  request.reduction = Reduction::ordered;
  return request;
}

constexpr GemmRequest with_split(GemmRequest request, Size split) {
  request.split_k = split;
  return request;
}

template <class T>
std::tuple<ErrorCode, std::string, int64_t, int64_t> fault(const Result<T>& result) {
  const Error& error = result.error();
  return {error.code, error.quantity, error.value, error.limit};
}

auto fault(ErrorCode code, const char* quantity, int64_t value, int64_t limit) {
  return fault(Result<>{Error{code, quantity, value, limit}});
}

/// Picoseconds, candidate and split.
using Pick = std::tuple<uint64_t, uint32_t, uint64_t>;

std::vector<Pick> picks(const Result<GemmRanking>& ranking) {
  std::vector<Pick> all;
  for (const GemmChoice& choice : *ranking) {
    all.emplace_back(choice.picoseconds, choice.index, choice.split_k);
  }
  return all;
}

class Draw {
 public:
  explicit Draw(uint64_t seed) : engine_(seed) {}

  uint64_t below(uint64_t end) { return engine_() % end; }

  template <class T>
  T one(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }

  uint64_t of(std::initializer_list<uint64_t> values) { return one(values); }

  /// From 1 to 2^bits, and small as often as large.
  uint64_t size(uint64_t bits) { return 1 + below(uint64_t{1} << below(bits + 1)); }

  ElementType type() {
    return one({ElementType::i4, ElementType::fp8_e4m3, ElementType::bf16, ElementType::fp32});
  }

  GemmKernel kernel() {
    return {of({8, 16, 48, 63, 64, 128, 256}),
            of({16, 32, 64, 128, 256}),
            of({16, 24, 64, 256}),
            1 + below(5),
            of({32, 64, 128, 129, 256}),
            of({0, 64, 200}),
            of({0, 4096, 16384, 49152, 131072, 300000})};
  }

  GemmRequest request() {
    GemmRequest request = ordered(size(13), 8 * size(12), 8 * size(12));
    request.batch = of({1, 1, 2, 7});
    request.a.type = type();
    request.b.type = type();
    request.c.type = type();
    request.partial_type = type();
    request.quant_block = of({1, 1, 32, 96, 512});
    return request;
  }

 private:
  std::mt19937_64 engine_;
};

double real(uint64_t n) { return static_cast<double>(n); }
double real(Size n) { return real(n.value()); }

/// The formulas of docs/gemm-choice.md, in nanoseconds. The plan gives the geometry.
double documented_ns(const Limits& limits, const GemmRequest& request, const GemmKernel& kernel,
                     const GemmPlan& plan, const GemmModel& model) {
  const GemmRates& rates = model.rates;
  const GemmConstants& constants = model.constants;
  const auto bytes = [](ElementType type) { return bits_of(type) / 8.0; };
  const auto overlap = [&](double x, double y) {
    return std::max({x, y, (x + y) * real(constants.contention_percent) / 100});
  };
  const double m = real(request.m);
  const double n = real(request.n);
  const double k = real(request.k);
  const double batch = real(request.batch);
  const double a = bytes(request.a.type);
  const double b = bytes(request.b.type);
  const double c = bytes(request.c.type);
  const double partial = bytes(request.partial_type);
  const double tile_m = real(kernel.tile_m);
  const double tile_n = real(kernel.tile_n);
  const double tile_k = real(kernel.tile_k);
  const double cores = real(limits.cores > 0 ? limits.cores : rates.cores);
  const double latency = real(constants.latency_ns);
  const double split = real(plan.split_k);

  const auto row = [&](double each) {
    return tile_k * each + std::max(0.0, 128 - tile_k * each) / 2;
  };
  const double step_bytes = tile_m * row(a) + tile_n * row(b);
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
  // One core loads 2 x 128 bytes at 1 GB/s in 256 ns, and multiplies 64 pairs in 128 ns.
  const GemmModel model = {{1000000, 0, 1, 1, 1, 1, 1, 1}, {1000, 1, 1000000, 1, 0, 0, 0, 0, 0, 0}};
  const Policy policy{devices::cuda, IndexWidth::i32};
  const uint64_t ramp = 1000 + (256 + 256);
  const uint64_t step = 1000 + 256 + 256;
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
  EXPECT_EQ(*estimate_gemm(policy, request, {1, 1, 1000}, model), 4 + 2000 * 1000U);
  request.a.type = request.b.type = ElementType::i8;
  model.rates.gflops_8_bit = 1;
  EXPECT_EQ(*estimate_gemm(policy, request, {2, 2, 250}, model), 1 + 2000 * 1000U);

  // A row of one byte costs 64, and two groups without shared memory ramp together.
  model.constants.load_gb_per_s = 1;
  request.n = 2;
  const uint64_t ramp = 2 * (64 + 64);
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

TEST(GemmCost, ShipsTheDocumentedNumbers) {
  const auto numbers = [](const GemmRates& r) {
    return std::vector<uint64_t>{r.memory_gb_per_s, r.cache_bytes,      r.gflops_16_bit,
                                 r.gflops_8_bit,    r.matrix_rows,      r.cores,
                                 r.core_threads,    r.core_shared_bytes};
  };
  using Numbers = std::vector<uint64_t>;
  EXPECT_EQ(numbers(gemm_rates::assumed),
            (Numbers{400, 4 << 20, 10000, 10000, 1, 32, 1024, 64 << 10}));
  EXPECT_EQ(numbers(gemm_rates::h100),
            (Numbers{3350, 50 << 20, 989000, 1979000, 64, 132, 2048, 228 << 10}));
  EXPECT_EQ(numbers(gemm_rates::h200),
            (Numbers{4800, 60 << 20, 989000, 1979000, 64, 132, 2048, 228 << 10}));
  const GemmConstants c;
  EXPECT_EQ((Numbers{c.latency_ns, c.load_gb_per_s, c.cache_gb_per_s, c.hot_row_gb_per_s,
                     c.row_overhead_bytes, c.short_tile_percent, c.short_tile_wait_ps,
                     c.stall_percent, c.contention_percent, c.slice_ns}),
            (Numbers{695, 145, 103, 807, 30, 128, 49, 49, 62, 257}));
  Numbers splits;
  for (const Size split : on_h100.splits) {
    splits.push_back(split.value());
  }
  EXPECT_EQ(splits, (Numbers{1, 2, 3, 4, 6, 8, 16}));
  EXPECT_EQ(on_h100.invariant_m.value(), 64U);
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

/// Plans and estimates every kernel with every split.
std::vector<Pick> brute_force(const Policy& policy, const GemmRequest& request,
                              const GemmKernels& kernels, uint64_t count,
                              const GemmChoiceOptions& options) {
  std::vector<Size> splits(options.splits.begin(), options.splits.end());
  if (request.reduction == Reduction::none) splits = {1};
  if (request.split_k.given()) splits = {request.split_k.value_or(0)};
  const auto least = std::min_element(splits.begin(), splits.end(),
                                      [](Size a, Size b) { return a.value() < b.value(); });
  std::rotate(splits.begin(), least, least + 1);

  std::vector<Pick> all;
  for (uint32_t index = 0; index < kernels.size(); ++index) {
    Pick best = {UINT64_MAX, index, 0};
    for (const Size& split : splits) {
      const GemmRequest pinned = with_split(request, split);
      const auto plan = plan_gemm(policy, pinned, kernels[index]);
      if (!plan) continue;
      const Size bits =
          request.m * request.n * request.batch * split * bits_of(request.partial_type);
      const bool over_cap =
          request.reduction != Reduction::atomic && request.max_workspace_bytes.given() &&
          !ceil_div(bits, 8).fits(request.max_workspace_bytes.value_or(0).value());
      if (&split != splits.data() && (over_cap || plan->split_k != split.value())) continue;
      const uint64_t time = *estimate_gemm(policy, pinned, kernels[index], options.model);
      if (time < std::get<0>(best)) best = {time, index, plan->split_k};
    }
    if (std::get<2>(best) != 0) all.push_back(best);
  }
  std::sort(all.begin(), all.end());
  all.resize(std::min<uint64_t>(all.size(), count));
  return all;
}

TEST(GemmChoice, EqualsBruteForce) {
  Draw draw{2};
  int ranked = 0;
  int split = 0;
  for (int trial = 0; trial < 1200; ++trial) {
    const Policy policy{
        draw.one({devices::h100, devices::h100, devices::sm_75, devices::gfx942, devices::webgpu}),
        draw.one({IndexWidth::i32, IndexWidth::i64}), draw.one({Refuse, Refuse, Fold, Split})};
    GemmChoiceOptions options = draw.one({on_h100, on_unknown});
    if (draw.below(4) == 0) options.splits = {draw.size(4), draw.size(4), draw.size(4)};
    // Without fixed costs, bounds are tight and times tie.
    if (draw.below(3) == 0)
      options.model.constants = {draw.of({0, 700}), 145, 103, 807, 0, 100, 0, 0, 50, 0};
    GemmRequest request = draw.request();
    request.reduction =
        draw.one({Reduction::none, Reduction::atomic, Reduction::ordered, Reduction::ordered});
    if (draw.below(6) == 0) request.split_k = draw.size(4);
    if (draw.below(3) == 0) request.max_workspace_bytes = draw.size(24);
    if (draw.below(20) == 0) request.k = 0;
    if (draw.below(20) == 0) request.m = 0;
    GemmKernels kernels;
    for (uint64_t left = 1 + draw.below(10); left > 0; --left) {
      kernels.push_back(kernels.size() > 0 && draw.below(5) == 0 ? kernels[0] : draw.kernel());
    }
    const uint64_t count = draw.of({1, 1, 2, 4, 8});
    const auto ranking = rank_gemm(policy, request, kernels, count, options);
    const auto expected = brute_force(policy, request, kernels, count, options);
    ASSERT_EQ(picks(ranking), expected) << "trial " << trial;
    ASSERT_EQ(static_cast<bool>(ranking), !expected.empty()) << "trial " << trial;
    ranked += ranking ? 1 : 0;
    split += (*ranking)[0].split_k > 1 ? 1 : 0;
  }
  EXPECT_GT(ranked, 800);
  EXPECT_GT(split, 150);
}

TEST(GemmChoice, EqualsBruteForceOnExtremeInputs) {
  Draw draw{3};
  int ranked = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const auto any = [&](uint64_t usual) {
      return draw.below(8) != 0 ? usual : draw.of({1, draw.size(40), draw.size(62), size_max});
    };
    const auto raw = [&](uint64_t usual) {
      return draw.below(16) != 0 ? any(usual) : draw.of({0, UINT64_MAX});
    };
    Limits limits = draw.one({devices::h100, Limits{}});
    limits.cores = raw(132);
    limits.max_shared_bytes = size_max;
    const Policy policy{limits, IndexWidth::i64};
    const GemmChoiceOptions options = {{{any(3350), raw(1 << 20), any(989000), any(1979000),
                                         raw(64), any(132), raw(2048), raw(65536)},
                                        {raw(700), any(145), any(103), any(807), raw(30), raw(128),
                                         raw(49), raw(49), raw(62), raw(257)}},
                                       {any(1), any(2), any(8)}};
    GemmRequest request = ordered(any(33), any(500), any(4096));
    request.batch = any(1);
    request.quant_block = any(32);
    GemmKernels kernels;
    for (uint64_t left = 3; left > 0; --left) {
      kernels.push_back({any(16 * left), any(64), any(64), any(3), any(128), 0, any(4096)});
    }
    const auto ranking = rank_gemm(policy, request, kernels, 2, options);
    ASSERT_EQ(picks(ranking), brute_force(policy, request, kernels, 2, options))
        << "trial " << trial;
    ranked += ranking ? 1 : 0;
  }
  EXPECT_GT(ranked, 2000);
}

TEST(GemmChoice, OnePicosecondDecides) {
  const GemmModel model = {{size_max, 0, size_max, size_max, 2},
                           {0, size_max, size_max, size_max, 0, 0, 1, 0, 0, 0}};
  EXPECT_EQ(picks(rank_gemm(h100, {1, 1, 0}, {{2, 14, 1}, {1, 1, 1}}, 2, {model})),
            (std::vector<Pick>{{1, 1, 1}, {2, 0, 1}}));
}

TEST(GemmChoice, PicksWhatWasTimedFastest) {
  // The best of these kernels and splits in bench/gemm/timings/h100-bf16.csv.xz, and its time.
  const std::tuple<GemmRequest, uint32_t, uint64_t, double> timed[] = {
      {ordered(8, 1280, 8192), 0, 6, 11.7},      {ordered(512, 256, 7168), 1, 4, 9.6},
      {ordered(64, 7168, 2048), 1, 1, 12.9},     {ordered(3000, 2048, 512), 2, 1, 15.6},
      {ordered(2048, 4096, 14336), 4, 1, 373.6},
  };
  for (const auto& [request, index, split, us] : timed) {
    const auto choice = choose_gemm(h100, request, swept, on_h100);
    EXPECT_EQ(choice->index, index) << us;
    EXPECT_EQ(choice->split_k, split) << us;
    EXPECT_EQ(choice->kernel.shared_bytes.value(), swept[index].shared_bytes.value());
    EXPECT_NEAR(real(choice->picoseconds) / 1e6, us, us / 5);
  }
}

static_assert(choose_gemm(h100, ordered(512, 256, 7168), swept, on_h100)->split_k == 4);

TEST(GemmChoice, EmptyJobsTakeTheFirstKernelThatRuns) {
  const Policy policy{devices::sm_121, IndexWidth::i32};
  GemmRequest no_batch = ordered(64, 64, 8192);
  no_batch.batch = 0;
  for (const GemmRequest& request : {ordered(0, 64, 8192), ordered(64, 0, 8192), no_batch}) {
    EXPECT_EQ(picks(rank_gemm(policy, request, {tall, square, thin}, 8, on_h100)),
              (std::vector<Pick>{{0, 1, 1}, {0, 2, 1}}));
  }
  const auto no_k = choose_gemm(policy, ordered(64, 64, 0), swept, on_h100);
  EXPECT_EQ(no_k->split_k, 1U);
  EXPECT_GT(no_k->picoseconds, 0U);
}

TEST(GemmChoice, SplitsOnlyAsAllowed) {
  const GemmRequest request = ordered(1, 32, 65536);
  const auto split = [](const GemmRequest& job, const List<Size, 16>& splits) {
    return choose_gemm(h100, job, {thin}, {on_h100.model, splits})->split_k;
  };
  EXPECT_EQ(split(request, on_h100.splits), 16U);
  EXPECT_EQ(split(request, {5, 1, 2}), 5U);
  EXPECT_EQ(split({1, 32, 65536}, {2, 4}), 1U);
  EXPECT_EQ(split(with_split(request, 7), {1}), 7U);
  EXPECT_EQ(split(ordered(4096, 4096, 4096), {4, 2}), 2U);
  EXPECT_EQ(split(ordered(1, 32, 384), {8, 16}), 3U);

  GemmRequest blocks = request;
  blocks.quant_block = 16384;
  EXPECT_EQ(split(blocks, on_h100.splits), 4U);
  blocks.quant_block = 2;
  blocks.k = 4;
  EXPECT_EQ(choose_gemm(h100, with_split(blocks, 4), {{16, 32, 1}}, on_h100)->split_k, 2U);

  GemmRequest capped = request;
  capped.max_workspace_bytes = 8 * 32 * 4;
  EXPECT_EQ(split(capped, on_h100.splits), 8U);
  capped.max_workspace_bytes = 8 * 32 * 4 - 1;
  EXPECT_EQ(split(capped, on_h100.splits), 6U);
  GemmRequest two_tiles = capped;
  two_tiles.n = 64;
  two_tiles.max_workspace_bytes = 8 * 64 * 4 - 1;
  const Policy splitting{devices::h100, IndexWidth::i64, Split};
  EXPECT_EQ(choose_gemm(splitting, two_tiles, {thin}, on_h100)->split_k, 6U) << "not in pieces";
  EXPECT_EQ(fault(choose_gemm(h100, with_split(capped, 8), swept, on_h100)),
            fault(ErrorCode::too_large, "workspace bytes", 1024, 1023));
  capped.reduction = Reduction::atomic;
  EXPECT_EQ(split(capped, on_h100.splits), 16U);
}

TEST(GemmChoice, DropsAKernelWhosePaddingWrapsAnOffset) {
  // Rows of A lie 2^24 elements apart, so 128 rows fit an int, and 256 do not.
  GemmRequest request = ordered(128, 1 << 16, 4096);
  request.a.leading_elements = 1 << 24;
  constexpr GemmKernel slow = {16, 16, 16};
  EXPECT_EQ(choose_gemm(h100, request, {slow, tall}, on_h100)->index, 1U);
  request.a.limit = OffsetLimit::i32_elements;
  const auto ranking = rank_gemm(h100, request, {slow, tall}, 2, on_h100);
  ASSERT_EQ(ranking->size(), 1U);
  EXPECT_EQ((*ranking)[0].index, 0U);

  request.m = 257;
  const auto refused = choose_gemm(h100, request, {tall, slow}, on_h100);
  EXPECT_EQ(fault(refused), fault(ErrorCode::index_limit, "last padded offset of A",
                                  (int64_t{271} << 24) + 4095, INT32_MAX));
  EXPECT_NE(std::string{refused.error().help}.find("number 01,"), std::string::npos);
  EXPECT_TRUE(choose_gemm({devices::h100, IndexWidth::i32, Split}, request, {tall, slow}, on_h100));
}

TEST(GemmChoice, BatchInvariantIgnoresRowsAndBatch) {
  const Policy policy{devices::h100, IndexWidth::i32, Split};
  for (const int invariant_m : {1, 64, 4096}) {
    GemmChoiceOptions options = on_h100;
    options.invariant_m = invariant_m;
    GemmRequest request = ordered(invariant_m, 576, 7168);
    request.max_workspace_bytes = 1 << 20;
    const auto expected = picks(rank_gemm(policy, request, swept, 2, options));
    ASSERT_EQ(expected.size(), 2U);
    request.reduction = Reduction::batch_invariant;
    for (const int m : {0, 1, 17, 64, 1000, 200000}) {
      for (const int batch : {0, 1, 5}) {
        request.m = m;
        request.batch = batch;
        request.a.transposed = request.c.transposed = batch == 1;
        request.a.leading_elements = batch == 1 ? m : 7168;
        request.c.leading_elements = batch == 1 ? m : 576;
        EXPECT_EQ(picks(rank_gemm(policy, request, swept, 2, options)), expected)
            << m << " " << batch;
      }
    }
  }
  EXPECT_NE(choose_gemm(h100, ordered(1, 576, 7168), swept, on_h100)->split_k,
            choose_gemm(h100, ordered(4096, 576, 7168), swept, on_h100)->split_k);
}

TEST(GemmChoice, BatchInvariantRefusesRatherThanChanges) {
  GemmRequest request = ordered(4096, 256, 7168);
  request.max_workspace_bytes = 1 << 20;
  EXPECT_TRUE(choose_gemm(h100, request, swept, on_h100));
  request.reduction = Reduction::batch_invariant;
  EXPECT_STREQ(choose_gemm(h100, request, swept, on_h100).error().quantity, "workspace bytes");
  EXPECT_STREQ(
      choose_gemm({devices::webgpu, IndexWidth::u32}, request, swept, on_unknown).error().quantity,
      "shared bytes");
}

TEST(GemmChoice, BatchInvariantRefusesOnlyOverTheChoicesItGives) {
  // Padded to 256 rows, 600 rows of A pass 2^31 elements; padded to 128, they do not.
  const Policy policy{devices::h100, IndexWidth::i32};
  GemmRequest request{600, 4096, 4096};
  request.a.leading_elements = 3 << 20;
  request.reduction = Reduction::batch_invariant;
  EXPECT_TRUE(choose_gemm(policy, request, {square, tall}, on_h100));
  EXPECT_EQ(rank_gemm(policy, request, {square, tall}, 2, on_h100).error().code,
            ErrorCode::index_limit);
}

TEST(GemmChoice, BatchInvariantStillSeesStridesThatDoNotDependOnRows) {
  for (const auto operand : {&GemmRequest::a, &GemmRequest::c}) {
    GemmRequest request{1, 1 << 16, 4096};
    request.reduction = Reduction::batch_invariant;
    (request.*operand).leading_elements = 1 << 24;
    const auto choice =
        choose_gemm({devices::h100, IndexWidth::i32}, request, {tall, {16, 16, 16}}, on_h100);
    EXPECT_EQ(choice->index, 1U);
  }
}

// sglang issue 28038
TEST(GemmChoice, DropsATileThatExceedsSharedMemoryOnSm121) {
  const Policy policy{devices::sm_121, IndexWidth::i32};
  const GemmRequest request = ordered(4096, 4096, 4096);
  const auto ranking = rank_gemm(policy, request, {wide, square}, 2, on_unknown);
  ASSERT_EQ(ranking->size(), 1U);
  EXPECT_EQ((*ranking)[0].index, 1U);
  EXPECT_STREQ(message(choose_gemm(policy, request, {tall, wide}, on_unknown).error()).c_str(),
               "shared bytes is 147456, above the device's limit of 101376: no candidate fits; the "
               "nearest miss is number 01, counted from 0: add a smaller kernel, or use Split");
}

// tfjs issue 4807
TEST(GemmChoice, TakesASmallerTileOrRefusesOnWebGpu) {
  Limits limits = devices::webgpu;
  limits.max_shared_bytes = 32768;
  const Policy policy{limits, IndexWidth::u32};
  constexpr GemmKernel big = {128, 128, 64, 1, 256, 0, 65536};
  constexpr GemmKernel fitting = {64, 64, 64, 1, 256, 0, 32768};
  EXPECT_EQ(choose_gemm(policy, {2048, 2048, 2048}, {big, fitting}, on_unknown)->index, 1U);
  EXPECT_EQ(fault(choose_gemm(policy, {2048, 2048, 2048}, {big}, on_unknown)),
            fault(ErrorCode::device_limit, "shared bytes", 65536, 32768));
}

TEST(GemmChoice, TheNearestMissExceedsItsLimitByTheLeastFactor) {
  const Policy policy{devices::webgpu, IndexWidth::u32};
  const auto built_at_run_time = std::make_unique<detail::NearestMissHelp>();
  for (uint32_t nearest = 0; nearest < 64; ++nearest) {
    GemmKernels kernels;
    for (uint32_t index = 0; index < 64; ++index) {
      // One thread in 256 is a worse miss than 32 bytes in 16384. Of equals, the first is named.
      kernels.push_back(index < nearest ? GemmKernel{8, 8, 8, 1, 257}
                                        : GemmKernel{8, 8, 8, 1, 64, 0, 16416});
    }
    const auto refused = choose_gemm(policy, {8, 8, 8}, kernels, on_unknown);
    EXPECT_EQ(fault(refused), fault(ErrorCode::device_limit, "shared bytes", 16416, 16384));
    EXPECT_EQ(refused.error().help, "no candidate fits; the nearest miss is number " +
                                        std::to_string(100 + nearest).substr(1) +
                                        ", counted from 0: add a smaller kernel, or use Split");
    EXPECT_STREQ(refused.error().help, built_at_run_time->text[nearest]);
  }
  const Limits tiny = lowered(devices::webgpu, &Limits::max_shared_bytes, 1);
  EXPECT_STREQ(choose_gemm({tiny, IndexWidth::u32}, {8, 8, 8},
                           {{8, 8, 8, 1, 64, 0, 2}, {8, 8, 8, 1, 300}}, on_unknown)
                   .error()
                   .quantity,
               plan_gemm({tiny, IndexWidth::u32}, {8, 8, 8}, {8, 8, 8, 1, 300}).error().quantity);
  EXPECT_EQ(fault(choose_gemm({Limits{}, IndexWidth::u32}, {8, 8, 8},
                              {square, {8, 8, 8, 1, 8, 0, 1}}, on_unknown)),
            fault(ErrorCode::device_limit, "shared bytes", 1, 0));
}

TEST(GemmChoice, RefusesBadRequestsByName) {
  const GemmRequest good = ordered(8, 8, 8);
  const auto refusal = [](const GemmRequest& request) {
    return fault(choose_gemm(h100, request, swept, on_h100));
  };
  for (const auto& [name, field] : {std::pair{"M", &GemmRequest::m},
                                    {"N", &GemmRequest::n},
                                    {"K", &GemmRequest::k},
                                    {"batch", &GemmRequest::batch}}) {
    GemmRequest request = good;
    request.*field = -1;
    EXPECT_EQ(refusal(request), fault(ErrorCode::negative, name, -1, 0));
  }
  EXPECT_EQ(refusal(with_split(good, 0)), fault(ErrorCode::too_small, "split_k", 0, 1));
  EXPECT_EQ(refusal(with_split({8, 8, 8}, 2)), fault(ErrorCode::too_large, "split_k", 2, 1));
  GemmRequest request = good;
  request.quant_block = 0;
  EXPECT_EQ(refusal(request), fault(ErrorCode::too_small, "quantization block", 0, 1));
  request = good;
  request.b.leading_elements = 7;
  EXPECT_EQ(refusal(request), fault(ErrorCode::too_small, "leading dimension of B", 7, 8));
  EXPECT_STREQ(choose_gemm(h100, request, swept, on_h100).error().help,
               plan_gemm(h100, request, thin).error().help);

  const Policy broken{lowered(devices::h100, &Limits::subgroup_size, 0), IndexWidth::i32};
  EXPECT_EQ(fault(choose_gemm(broken, good, swept, on_h100)),
            fault(ErrorCode::bad_limits, "subgroup_size", 0, 1));
}

TEST(GemmChoice, RefusesAMalformedKernelEvenAmongGoodOnes) {
  const auto refusal = [](Size GemmKernel::* field, int value) {
    GemmKernel bad = thin;
    bad.*field = value;
    return fault(choose_gemm(h100, {8, 8, 8}, {thin, bad}, on_h100));
  };
  EXPECT_EQ(refusal(&GemmKernel::tile_m, 0), fault(ErrorCode::too_small, "tile_m", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::tile_n, 0), fault(ErrorCode::too_small, "tile_n", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::tile_k, 0), fault(ErrorCode::too_small, "tile_k", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::stages, 0), fault(ErrorCode::too_small, "stages", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::threads, 0),
            fault(ErrorCode::too_small, "threads per group", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::registers, -1),
            fault(ErrorCode::negative, "registers per thread", -1, 0));
  EXPECT_EQ(refusal(&GemmKernel::shared_bytes, -1),
            fault(ErrorCode::negative, "shared bytes", -1, 0));
}

TEST(GemmChoice, StatesItsLimits) {
  const GemmRequest request = ordered(8, 8, 8);
  const auto rank = [&](std::size_t kernel_count, std::size_t split_count, int count) {
    const std::vector<GemmKernel> kernels(kernel_count, thin);
    const std::vector<int> splits(split_count, 1);
    return rank_gemm(h100, request, {kernels.begin(), kernels.end()}, count,
                     {on_h100.model, {splits.begin(), splits.end()}});
  };
  EXPECT_EQ(rank(64, 16, 8)->size(), 8U);
  EXPECT_EQ(fault(rank(65, 1, 1)), fault(ErrorCode::too_large, "number of candidates", 65, 64));
  EXPECT_EQ(fault(rank(0, 1, 1)), fault(ErrorCode::too_small, "number of candidates", 0, 1));
  EXPECT_EQ(fault(rank(1, 17, 1)), fault(ErrorCode::too_large, "number of allowed splits", 17, 16));
  EXPECT_EQ(fault(rank(1, 0, 1)), fault(ErrorCode::too_small, "number of allowed splits", 0, 1));
  EXPECT_EQ(fault(rank(1, 1, 9)), fault(ErrorCode::too_large, "number of choices", 9, 8));
  EXPECT_EQ(fault(rank(1, 1, 0)), fault(ErrorCode::too_small, "number of choices", 0, 1));
  EXPECT_EQ(fault(choose_gemm(h100, request, swept, {on_h100.model, {1, 0}})),
            fault(ErrorCode::too_small, "allowed split", 0, 1));
  EXPECT_EQ(fault(choose_gemm(h100, request, swept, {on_h100.model, {1}, 0})),
            fault(ErrorCode::too_small, "invariant_m", 0, 1));
}

TEST(GemmChoice, TheDefaultKernelsServeEveryGpu) {
  for (const devices::Preset& preset : devices::all) {
    if (std::string{preset.name}.find("ascend") == 0) continue;
    for (const ElementType type :
         {ElementType::i4, ElementType::bf16, ElementType::fp32, ElementType::fp64}) {
      for (const int m : {1, 1000}) {
        GemmRequest request = ordered(m, 2048, 2048);
        request.a.type = request.b.type = type;
        const Policy policy{*preset.limits, IndexWidth::i32};
        const auto choice =
            choose_gemm(policy, request, default_gemm_kernels(type, type), on_unknown);
        ASSERT_TRUE(choice) << preset.name << ": " << message(choice.error()).c_str();
        EXPECT_TRUE(plan_gemm(policy, with_split(request, choice->split_k), choice->kernel));
      }
    }
  }
}

TEST(GemmChoice, TheDefaultKernelsHoldEveryStageInSharedMemory) {
  for (const GemmKernel& kernel : default_gemm_kernels(ElementType::fp16, ElementType::u4)) {
    const uint64_t a_bytes = kernel.tile_m.value() * kernel.tile_k.value() * 2;
    const uint64_t b_bytes = kernel.tile_n.value() * kernel.tile_k.value() / 2;
    EXPECT_EQ(kernel.shared_bytes.value(), kernel.stages.value() * (a_bytes + b_bytes));
    for (const Size side : {kernel.tile_m, kernel.tile_n, kernel.tile_k, kernel.threads}) {
      EXPECT_EQ(side.value() & (side.value() - 1), 0U) << "Triton needs powers of two";
    }
  }
}

TEST(GemmChoice, IsDescribed) {
  EXPECT_EQ(to_string(GemmChoice{3, thin, 6, 1234}),
            "candidate=3\ntile=16,32,128,4,64,64,36864\nsplit_k=6\nestimate_ps=1234\n");
  EXPECT_EQ(to_string(GemmRanking{{3, thin, 6, 1234}, {0, tall, 1, 2345}}),
            "rank_1=16,32,128,4,64,64,36864,6\nrank_2=256,128,64,4,256,194,196608,1\n");
}

}  // namespace
