// The search against brute force, and what it may choose.
#include <utility>

#include "gemm_choice_fixture.hpp"

namespace gemm_choice_test {
namespace {

using namespace choice_test;

/// Picoseconds, candidate and split.
using Pick = std::tuple<uint64_t, uint32_t, uint64_t>;

std::vector<Pick> picks(const Result<GemmRanking>& ranking) {
  std::vector<Pick> all;
  for (const GemmChoice& choice : ranking.value_or({})) {
    all.emplace_back(choice.picoseconds, choice.index, choice.split_k);
  }
  return all;
}

/// Plans and estimates every kernel with every split.
std::vector<Pick> brute_force(const Policy& policy, const GemmRequest& request,
                              const GemmKernels& kernels, uint64_t count,
                              const GemmChoiceOptions& options) {
  std::vector<Size> splits(options.splits.begin(), options.splits.end());
  if (request.reduction == ReductionOrder::none) splits = {1};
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
          request.reduction != ReductionOrder::atomic && request.max_workspace_bytes.given() &&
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
    if (draw.below(3) == 0) {
      options.model.constants = {draw.of({0, 700}), 145, 103, 807, 0, 100, 0, 0, 50, 0};
    }
    GemmRequest request = draw.request();
    request.reduction = draw.one({ReductionOrder::none, ReductionOrder::atomic,
                                  ReductionOrder::ordered, ReductionOrder::ordered});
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
    split += ranking && (*ranking)[0].split_k > 1 ? 1 : 0;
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
    Limits limits = draw.one({devices::h100, devices::unlimited});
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

TEST(GemmChoice, ALargeProblemGetsALargeTileWithoutMatrixUnits) {
  const auto kernels = default_gemm_kernels(ElementType::fp16, ElementType::fp16);
  const auto choice = choose_gemm({devices::metal, IndexWidth::u32}, {8192, 8192, 8192}, kernels);
  EXPECT_GE((choice->kernel.tile_m * choice->kernel.tile_n).value(), 64U * 64);
}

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
  capped.reduction = ReductionOrder::atomic;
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
  EXPECT_EQ(fault(refused),
            fault(ErrorCode::index_limit, "last offset", (int64_t{271} << 24) + 4095, INT32_MAX));
  EXPECT_EQ(refused.error().entry, 1);
  EXPECT_STREQ(refused.error().tensor, "a");
  EXPECT_TRUE(choose_gemm({devices::h100, IndexWidth::i32, Split}, request, {tall, slow}, on_h100));
}

TEST(GemmChoice, BatchInvariantIgnoresRowsAndBatch) {
  const Policy policy{devices::h100, IndexWidth::i32, Split};
  GemmKernels kernels = swept;
  for (GemmKernel& kernel : kernels) {
    kernel.takes_strides = true;  // The rows of a transposed matrix are cut.
  }
  for (const int invariant_m : {1, 64, 4096}) {
    GemmChoiceOptions options = on_h100;
    options.invariant_m = invariant_m;
    GemmRequest request = ordered(invariant_m, 576, 7168);
    request.max_workspace_bytes = 1 << 20;
    const auto expected = picks(rank_gemm(policy, request, kernels, 2, options));
    ASSERT_EQ(expected.size(), 2U);
    request.reduction = ReductionOrder::batch_invariant;
    for (const int m : {0, 1, 17, 64, 1000, 200000}) {
      for (const int batch : {0, 1, 5}) {
        request.m = m;
        request.batch = batch;
        request.a.transposed = request.c.transposed = batch == 1;
        request.a.leading_elements = batch == 1 ? m : 7168;
        request.c.leading_elements = batch == 1 ? m : 576;
        EXPECT_EQ(picks(rank_gemm(policy, request, kernels, 2, options)), expected)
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
  request.reduction = ReductionOrder::batch_invariant;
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
  request.reduction = ReductionOrder::batch_invariant;
  EXPECT_TRUE(choose_gemm(policy, request, {square, tall}, on_h100));
  EXPECT_EQ(rank_gemm(policy, request, {square, tall}, 2, on_h100).error().code,
            ErrorCode::index_limit);
}

TEST(GemmChoice, BatchInvariantStillSeesStridesThatDoNotDependOnRows) {
  for (const auto operand : {&GemmRequest::a, &GemmRequest::c}) {
    GemmRequest request{1, 1 << 16, 4096};
    request.reduction = ReductionOrder::batch_invariant;
    (request.*operand).leading_elements = 1 << 24;
    const auto choice =
        choose_gemm({devices::h100, IndexWidth::i32}, request, {tall, {16, 16, 16}}, on_h100);
    EXPECT_EQ(choice->index, 1U);
  }
}

// A plan asks the request's guard, and an estimate does not.
TEST(GemmChoice, PlansOnlyTheWinner) {
  static int asked = 0;
  GemmRequest request = ordered(1, 32, 65536);
  request.guard = [](const Limits&, const GemmRequest&, Size, Size) {
    ++asked;
    return Error{};
  };
  GemmKernel unsplit = thin;
  unsplit.split = GemmSplit::none;
  asked = 0;
  const auto choice = choose_gemm(h100, request, {unsplit, thin, wide}, on_h100);
  const int by_the_search = std::exchange(asked, 0);
  EXPECT_EQ(choice->index, 1U);
  ASSERT_TRUE(plan_gemm(h100, with_split(request, choice->split_k), choice->kernel));
  EXPECT_GT(asked, 0);
  EXPECT_EQ(by_the_search, asked);
}

/// Chooses from a full list, in which only the kernel at `place` has tiles of a useful size.
constexpr uint32_t choice_of_full_list(uint32_t place) {
  GemmKernels kernels;
  for (uint32_t index = 0; index < max_gemm_candidates; ++index) {
    kernels.push_back(index == place ? square : GemmKernel{8, 8, 8});
  }
  return choose_gemm(h100, {4096, 4096, 4096}, kernels, on_h100)->index;
}

// A constant expression may not reach past the end of the list.
static_assert(choice_of_full_list(1) == 1);

TEST(GemmChoice, FindsTheBestAtEachPlaceOfAFullList) {
  for (uint32_t place = 0; place < max_gemm_candidates; ++place) {
    EXPECT_EQ(choice_of_full_list(place), place);
  }
}

// A batch-invariant search replaces M and the batch, so it would not come upon their faults.
TEST(GemmChoice, NamesABadSizeEvenIfNoKernelFits) {
  for (const auto& [name, field] : {std::pair{"M", &GemmRequest::m},
                                    {"N", &GemmRequest::n},
                                    {"K", &GemmRequest::k},
                                    {"batch", &GemmRequest::batch}}) {
    GemmRequest request = ordered(64, 64, 64);
    request.reduction = ReductionOrder::batch_invariant;
    request.*field = -1;
    EXPECT_EQ(fault(choose_gemm({devices::webgpu, IndexWidth::u32}, request, swept, on_unknown)),
              fault(ErrorCode::negative, name, -1, 0));
  }
}

}  // namespace
}  // namespace gemm_choice_test
