// Kernels that state their schedule, swap, cluster and kind of split.
#include <cmath>
#include <dispatchplan/text/operators.hpp>
#include <dispatchplan/text/string.hpp>
#include <fstream>

#include "gemm_choice_fixture.hpp"

namespace gemm_schedule_test {
namespace {

using namespace choice_test;

constexpr GemmChoiceOptions options = gemm_options(devices::h100);

constexpr GemmKernel hopper(Size tile_m, Size tile_n, GemmSchedule schedule, GemmSplit split) {
  GemmKernel kernel{tile_m, tile_n, 64, 4, 384, 168, 214016};
  kernel.schedule = schedule;
  kernel.split = split;
  return kernel;
}

constexpr GemmKernel serial = hopper(128, 128, GemmSchedule::cooperative, GemmSplit::serial);
constexpr GemmKernel unsplit = hopper(128, 128, GemmSchedule::cooperative, GemmSplit::none);

std::vector<int64_t> fields(const GemmKernel& k) {
  return {k.tile_m.raw(),
          k.tile_n.raw(),
          k.tile_k.raw(),
          k.stages.raw(),
          k.threads.raw(),
          k.registers.raw(),
          k.shared_bytes.raw(),
          k.stride_alignment_bytes.raw(),
          static_cast<int64_t>(k.schedule),
          static_cast<int64_t>(k.split),
          k.swap_ab ? 1 : 0,
          k.cluster_m.raw(),
          k.cluster_n.raw()};
}

double up(double n, double unit) { return std::ceil(n / unit) * unit; }

/// Gives the columns of a multistage grid, with those that only fill a band.
double banded(double columns) { return columns < 3 ? columns : up(columns, columns < 6 ? 4 : 8); }

/// Evaluates the formulas of bench/gemm/README.md, in nanoseconds.
double documented_ns(const GemmRequest& request, const GemmKernel& kernel, const GemmPlan& plan,
                     double cores, const GemmRates& rates, const GemmScheduleConstants& constants) {
  const bool is_multistage = kernel.schedule == GemmSchedule::multistage;
  const bool is_pingpong = kernel.schedule == GemmSchedule::pingpong;
  const auto [m, n, k, batch, a, b, c, partial, tile_m, tile_n, tile_k] = symbols(request, kernel);
  const double down = up(real(plan.tiles_m), real(kernel.cluster_m));
  const double across = up(real(plan.tiles_n), real(kernel.cluster_n));
  const double split = real(plan.split_k);
  const double latency = real(constants.latency_ns);
  const double core_rate = real(constants.load_gb_per_s);
  const double cache_rate = cores * real(constants.cache_gb_per_s);
  const double memory_rate = real(rates.memory_gb_per_s);

  const double load =
      tile_k * (tile_m * a + tile_n * b * real(constants.b_load_percent) / 100) / core_rate;
  const double rows =
      std::max(kernel.swap_ab ? tile_n : tile_m, is_multistage ? 1 : real(rates.matrix_rows));
  const double gflops =
      a <= 1 && b <= 1 ? real(rates.gflops_8_bit) : real(rates.gflops_16_bit) * 2 / std::max(a, b);
  const double matrix = 2 * rows * (kernel.swap_ab ? tile_m : tile_n) * tile_k * cores / gflops *
                            real(constants.matrix_percent) / 100 +
                        (is_pingpong ? 0 : real(constants.barrier_ns));
  const double busy = is_multistage ? matrix : std::max(matrix, load);
  const double wait = is_multistage ? load : 0;
  const double store = tile_m * tile_n * c / core_rate;

  const double resident = real(plan.resident_groups);
  double left = std::ceil(down * across * batch * split / cores);
  if (is_multistage && left < resident) {
    const double columns = kernel.swap_ab ? down : across;
    left = std::min(resident,
                    std::ceil(down * across / columns * banded(columns) * batch * split / cores));
  }
  const double steps = std::ceil(std::min(real(plan.k_per_split), k) / tile_k);
  const double ahead = std::max(real(kernel.stages) - 1, 1.0);
  double core = is_pingpong ? 2 * latency + store : 0;
  while (left > 0) {
    const double groups = std::min(left, resident);
    core += steps * std::max(groups * busy + wait, (latency + busy) / ahead);
    core += is_pingpong ? 0 : 2 * latency + groups * store;
    left -= groups;
  }

  const double a_reads = across / real(kernel.cluster_n);
  const double b_reads = down / real(kernel.cluster_m);
  double walked = batch * m * k * a * a_reads;
  double shared = batch * n * k * b * b_reads;
  if (constants.merged_groups > 1 && kernel.cluster_m * kernel.cluster_n == 1) {
    if (down > across || (down == across && !kernel.swap_ab)) std::swap(walked, shared);
    const double side = std::min(down, across);
    walked *= std::min(1.0, side / real(constants.merged_groups));
    shared /= std::min(side, 2.0);
  }
  const double padding = (down * tile_m - m) * a_reads + (across * tile_n - n) * b_reads;
  const double cache = (walked + shared) / cache_rate +
                       padding * batch * real(plan.tiles_k * constants.padding_row_ps) / 1000;
  const double traffic = std::max(cache, batch * (m * k * a + n * k * b + m * n * c) / memory_rate);

  const double launch = real(constants.launch_ns);
  const double partials = batch * m * n * partial;
  const double combine = kernel.split == GemmSplit::serial
                             ? split * (real(constants.lock_ns) + partials / cache_rate +
                                        2 * tile_m * tile_n * partial / core_rate)
                             : split * (real(constants.slice_ns) + partials / memory_rate) +
                                   batch * m * n * c / memory_rate;
  return launch +
         std::max({core, traffic, (core + traffic) * real(constants.contention_percent) / 100}) +
         (split > 1 ? launch + combine : 0);
}

TEST(GemmSchedule, FollowsTheDocumentedFormulas) {
  Draw draw{11};
  Limits limits = devices::sm_90;
  limits.cores = 100;
  const Policy policy{limits, IndexWidth::i64};
  int compared = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    // The rates divide a million, so that only picoseconds are rounded.
    GemmModel model = {{draw.of({50, 4000}), 0, draw.of({4000, 400000}), draw.of({8000, 1000000}),
                        draw.of({1, 64})}};
    for (GemmScheduleConstants* constants : {&model.multistage, &model.specialized}) {
      *constants = {draw.below(2000),  draw.below(900),     draw.of({100, 150}),
                    draw.below(99),    draw.of({10, 125}),  draw.of({100, 250}),
                    draw.of({5, 100}), 45 + draw.below(55), draw.below(500),
                    draw.below(2000),  draw.below(99),      draw.below(12)};
    }
    const GemmRequest request = with_split(draw.request(), draw.size(4));
    const GemmKernel kernel = draw.scheduled_kernel();
    const auto plan = plan_gemm(policy, request, kernel);
    const auto estimate = estimate_gemm(policy, request, kernel, model);
    ASSERT_EQ(fault(estimate), fault(plan));
    if (!plan) continue;
    const double expected = documented_ns(
        request, kernel, *plan, 100, model.rates,
        kernel.schedule == GemmSchedule::multistage ? model.multistage : model.specialized);
    ASSERT_NEAR(real(*estimate) / 1000, expected, expected * 1e-3) << "trial " << trial;
    ++compared;
  }
  EXPECT_GT(compared, 2000);
}

TEST(GemmSchedule, TheManualHasTheShippedConstants) {
  std::ifstream page{TESTS_DIR "/../bench/gemm/README.md"};
  const std::string manual{std::istreambuf_iterator{page}, {}};
  using C = GemmScheduleConstants;
  for (const auto& [name, field] : {std::pair{"launch_ns", &C::launch_ns},
                                    {"latency_ns", &C::latency_ns},
                                    {"matrix_percent", &C::matrix_percent},
                                    {"barrier_ns", &C::barrier_ns},
                                    {"load_gb_per_s", &C::load_gb_per_s},
                                    {"b_load_percent", &C::b_load_percent},
                                    {"cache_gb_per_s", &C::cache_gb_per_s},
                                    {"contention_percent", &C::contention_percent},
                                    {"slice_ns", &C::slice_ns},
                                    {"lock_ns", &C::lock_ns},
                                    {"padding_row_ps", &C::padding_row_ps},
                                    {"merged_groups", &C::merged_groups}}) {
    const std::string row = std::string{"| `"} + name + "` | " +
                            std::to_string(options.model.multistage.*field) + " | " +
                            std::to_string(options.model.specialized.*field) + " |";
    EXPECT_NE(manual.find(row), std::string::npos) << row;
  }
}

/// Plans and estimates a kernel with every split, and gives the least time, or UINT64_MAX.
uint64_t least_time(const Policy& policy, const GemmRequest& request, const GemmKernel& kernel,
                    const GemmChoiceOptions& allowed) {
  uint64_t best = UINT64_MAX;
  for (const Size split : allowed.splits) {
    const GemmRequest pinned = with_split(request, split);
    const auto plan = plan_gemm(policy, pinned, kernel);
    if (!plan || plan->split_k != split) continue;
    best = std::min(best, *estimate_gemm(policy, pinned, kernel, allowed.model));
  }
  return best;
}

TEST(GemmSchedule, AMixedListIsRankedAsByBruteForce) {
  Draw draw{12};
  int by_kind[3] = {};
  for (int trial = 0; trial < 1500; ++trial) {
    const Policy policy{draw.one({devices::h100, devices::h100, devices::sm_80, devices::gfx942}),
                        IndexWidth::i64};
    GemmChoiceOptions drawn = gemm_options(policy.limits());
    drawn.splits = {1, 2, 3, 8};
    // Without fixed costs, the search's bounds are tight.
    if (draw.below(3) == 0)
      drawn.model.multistage = drawn.model.specialized = {0, 0, 100, 0, 200, 100, 100, 50, 0, 0};
    GemmRequest request = draw.request();
    if (draw.below(4) == 0) request.max_workspace_bytes = draw.size(24);
    GemmKernels kernels;
    std::vector<uint64_t> fastest;
    for (uint64_t left = 1 + draw.below(10); left > 0; --left) {
      const GemmKernel kernel = draw.below(5) == 0 ? draw.kernel() : draw.scheduled_kernel();
      kernels.push_back(kernel);
      const uint64_t best = least_time(policy, request, kernel, drawn);
      if (best != UINT64_MAX) fastest.push_back(best);
    }
    std::sort(fastest.begin(), fastest.end());
    const uint64_t count = draw.of({1, 1, 3, 8});
    fastest.resize(std::min<uint64_t>(fastest.size(), count));

    std::vector<uint64_t> times;
    for (const GemmChoice& choice :
         rank_gemm(policy, request, kernels, count, drawn).value_or({})) {
      times.push_back(choice.picoseconds);
      ASSERT_EQ(fields(choice.kernel), fields(kernels[choice.index]));
      ASSERT_EQ(
          *estimate_gemm(policy, with_split(request, choice.split_k), choice.kernel, drawn.model),
          choice.picoseconds);
      by_kind[static_cast<int>(choice.kernel.split)] += choice.split_k > 1 ? 1 : 0;
    }
    ASSERT_EQ(times, fastest) << "trial " << trial;
  }
  EXPECT_GT(by_kind[static_cast<int>(GemmSplit::parallel)], 100);
  EXPECT_GT(by_kind[static_cast<int>(GemmSplit::serial)], 50);
  EXPECT_EQ(by_kind[static_cast<int>(GemmSplit::none)], 0);
}

/// Draws 21 kernels that differ in few fields, and so often have the same estimate.
std::vector<GemmKernel> similar_kernels(Draw& draw) {
  std::vector<GemmKernel> kernels = {draw.scheduled_kernel(), draw.scheduled_kernel()};
  while (kernels.size() < 21) {
    GemmKernel kernel = kernels[draw.below(kernels.size())];
    const GemmKernel other = draw.scheduled_kernel();
    const auto field =
        draw.one({&GemmKernel::tile_m, &GemmKernel::tile_n, &GemmKernel::tile_k,
                  &GemmKernel::stages, &GemmKernel::threads, &GemmKernel::registers,
                  &GemmKernel::shared_bytes, &GemmKernel::cluster_m, &GemmKernel::cluster_n});
    kernel.*field = other.*field;
    if (draw.below(4) == 0) kernel.schedule = other.schedule;
    if (draw.below(4) == 0) kernel.split = other.split;
    if (draw.below(4) == 0) kernel.swap_ab = other.swap_ab;
    if (draw.below(4) == 0) kernel.stride_alignment_bytes = draw.of({1, 2});
    kernels.push_back(kernel);
  }
  return kernels;
}

TEST(GemmSchedule, ShufflingNeverChangesTheChoice) {
  Draw draw{13};
  int ties = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::vector<GemmKernel> kernels = similar_kernels(draw);
    GemmRequest request = draw.request();
    request.reduction =
        draw.one({ReductionOrder::none, ReductionOrder::ordered, ReductionOrder::batch_invariant});
    if (draw.below(8) == 0) request.m = 0;
    const uint64_t count = draw.of({1, 8});
    const auto ranked = [&] {
      std::vector<std::tuple<std::vector<int64_t>, uint64_t, uint64_t>> all;
      for (const GemmChoice& choice :
           rank_gemm(h100, request, {kernels.begin(), kernels.end()}, count, options)
               .value_or({})) {
        all.emplace_back(fields(kernels[choice.index]), choice.split_k, choice.picoseconds);
      }
      return all;
    };
    const auto first = ranked();
    const bool is_tie =
        first.size() > 1 && std::get<2>(first[0]) == std::get<2>(first[1]) && first[0] != first[1];
    ties += is_tie ? 1 : 0;
    for (int shuffle = 0; shuffle < 10; ++shuffle) {
      for (std::size_t i = kernels.size() - 1; i > 0; --i) {
        std::swap(kernels[i], kernels[draw.below(i + 1)]);
      }
      ASSERT_EQ(ranked(), first) << "trial " << trial;
    }
  }
  EXPECT_GT(ties, 50);
}

TEST(GemmSchedule, AKernelWithoutASplitIsANearMissLikeAnyOther) {
  GemmKernel large = unsplit;
  large.shared_bytes = 300000;
  GemmRequest request = ordered(64, 64, 4096);
  EXPECT_EQ(choose_gemm(h100, request, {large}, options).error().entry, 0);
  request.split_k = 2;
  request.max_workspace_bytes = 1;
  EXPECT_STREQ(choose_gemm(h100, request, {serial, unsplit}, options).error().quantity,
               "workspace bytes");
}

TEST(GemmSchedule, NeverNamesASplitThatAKernelCannotRun) {
  const GemmRequest deep = ordered(1, 128, 65536);
  EXPECT_GT(choose_gemm(h100, deep, {serial}, options)->split_k, 1U);
  EXPECT_EQ(choose_gemm(h100, deep, {unsplit}, options)->split_k, 1U);
  EXPECT_EQ(rank_gemm(h100, with_split(deep, 2), {unsplit, serial}, 2, options)->size(), 1U);
  const auto cannot = fault(ErrorCode::too_large, "split_k", 2, 1);
  EXPECT_EQ(fault(plan_gemm(h100, with_split(deep, 2), unsplit)), cannot);
  EXPECT_EQ(fault(choose_gemm(h100, with_split(deep, 2), {unsplit}, options)), cannot);

  // A kernel that could split, but does not fit, is the nearer miss.
  GemmKernel large = serial;
  large.shared_bytes = 300000;
  for (const GemmKernels& kernels : {GemmKernels{unsplit, large}, GemmKernels{large, unsplit}}) {
    EXPECT_STREQ(choose_gemm(h100, with_split(deep, 2), kernels, options).error().quantity,
                 "shared bytes");
  }
}

TEST(GemmSchedule, ASerialSplitClearsItsLocksAndNeedsNoSum) {
  for (const ReductionOrder order : {ReductionOrder::atomic, ReductionOrder::ordered}) {
    GemmRequest request{200, 300, 4096, order, 4};
    request.has_zero_kernel = true;
    const GemmPlan plan = *plan_gemm(h100, request, serial);
    // Six tiles each have a lock of 4 bytes, and from byte 32 on a running sum in fp32.
    EXPECT_EQ(plan.lock_bytes, 24U);
    EXPECT_EQ(plan.workspace_bytes, 32U + 6 * 128 * 128 * 4);

    EXPECT_EQ(plan[0].launch.groups, (Xyz<uint32_t>{6, 4, 1}));
    std::string tensors;
    for (const KernelLaunch& next : launches(plan)) {
      tensors += next.kernel + std::string{": "};
      for (const TensorRange& range : next.tensors) {
        tensors += range.name + std::string{" "};
      }
    }
    EXPECT_EQ(tensors, "zero: locks gemm: a b locks partials c ");
    EXPECT_NE(to_string(plan).find("\nlock_bytes=24\n"), std::string::npos);
  }
  const GemmPlan whole_k = *plan_gemm(h100, {200, 300, 4096}, serial);
  EXPECT_EQ(whole_k.lock_bytes + whole_k.workspace_bytes, 0U);
}

TEST(GemmSchedule, TheGridHoldsWholeClusters) {
  GemmKernel kernel = unsplit;
  kernel.cluster_m = 2;
  GemmRequest request{300, 640, 64};  // Three by five tiles.
  for (const auto& [grid, groups, cluster] :
       {std::tuple{GemmGrid::flat, Xyz<uint32_t>{20, 1, 1}, Xyz<uint32_t>{2, 1, 1}},
        {GemmGrid::m_n, {4, 5, 1}, {2, 1, 1}},
        {GemmGrid::n_m, {5, 4, 1}, {1, 2, 1}}}) {
    request.grid = grid;
    const GemmPlan plan = *plan_gemm(h100, request, kernel);
    EXPECT_EQ(plan[0].launch.groups, groups);
    EXPECT_EQ(as_index<uint32_t>(plan[0].launch.cluster), cluster);
    EXPECT_EQ(plan.waves.last_groups, 20U);
  }
  kernel.shared_bytes = 0;
  EXPECT_EQ(fault(plan_gemm({devices::sm_80, IndexWidth::i64}, request, kernel)),
            fault(ErrorCode::device_limit, "groups per cluster", 2, 1));
}

TEST(GemmSchedule, RefusesBadFieldsByName) {
  const auto refusal = [](const auto& change) {
    GemmKernel kernel = serial;
    GemmChoiceOptions changed = options;
    change(kernel, changed.model);
    return std::string{choose_gemm(h100, {8, 8, 8}, {serial, kernel}, changed).error().quantity};
  };
  EXPECT_EQ(refusal([](auto& k, auto&) { k.cluster_m = 0; }), "cluster_m");
  EXPECT_EQ(refusal([](auto& k, auto&) { k.cluster_n = -1; }), "cluster_n");
  // NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_EQ(refusal([](auto& k, auto&) { k.schedule = static_cast<GemmSchedule>(4); }), "schedule");
  EXPECT_EQ(refusal([](auto& k, auto&) { k.split = static_cast<GemmSplit>(3); }), "kind of split");
  // NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_EQ(refusal([](auto&, auto& m) { m.multistage.load_gb_per_s = 0; }),
            "multistage.load_gb_per_s");
  EXPECT_EQ(refusal([](auto&, auto& m) { m.multistage.cache_gb_per_s = 0; }),
            "multistage.cache_gb_per_s");
  EXPECT_EQ(refusal([](auto&, auto& m) { m.specialized.load_gb_per_s = 0; }),
            "specialized.load_gb_per_s");
  EXPECT_EQ(refusal([](auto&, auto& m) { m.specialized.cache_gb_per_s = 0; }),
            "specialized.cache_gb_per_s");
}

TEST(GemmOptions, HaveTheRatesOfTheArchitecturesBestKnownCard) {
  // The bandwidths are those of the cards' data sheets.
  for (const auto& [device, gb_per_s] : {std::pair{devices::h100, 3350U},
                                         {devices::sm_80, 2039U},
                                         {devices::sm_89, 1008U},
                                         {devices::gfx942, 5300U},
                                         {devices::sm_120, 3350U},
                                         {devices::gfx950, 3350U},
                                         {devices::webgpu, 400U},
                                         {devices::cuda, 400U},
                                         {devices::ascend_910b, 400U}}) {
    EXPECT_EQ(gemm_options(device).model.rates.memory_gb_per_s, gb_per_s)
        << device.architecture.c_str();
  }
}

TEST(GemmOptions, CountResidentGroupsByRegistersOnAmd) {
  const Policy policy{devices::gfx942, IndexWidth::i64};
  const auto time = [&](int registers, const GemmModel& model) {
    return *estimate_gemm(policy, {8192, 8192, 512}, {64, 64, 32, 2, 256, registers, 8192}, model);
  };
  const GemmModel model = gemm_options(devices::gfx942).model;
  EXPECT_GT(time(512, model), time(64, model));
}

TEST(GemmSchedule, PassesOverASerialSplitThatTheCapWouldCut) {
  GemmKernel kernel{128, 128, 64};
  kernel.schedule = GemmSchedule::cooperative;
  kernel.split = GemmSplit::serial;
  GemmRequest request{200, 300, 65536, ReductionOrder::ordered};
  const Policy policy{devices::h100, IndexWidth::i64, Split};
  const auto split_within = [&](int bytes) {
    request.max_workspace_bytes = bytes;
    return choose_gemm(policy, request, {kernel}, gemm_options(policy.limits()))->split_k;
  };
  const int needed = 32 + 6 * 128 * 128 * 4;  // Six locks are aligned to 16 bytes.
  EXPECT_GT(split_within(needed), 1U);
  EXPECT_EQ(split_within(needed - 1), 1U);
}

}  // namespace
}  // namespace gemm_schedule_test
