#include <set>

#include "gemm_choice_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace gemm_test {
namespace {

constexpr dp::DispatchSizePolicy<int> whole{dp::devices::h100};
constexpr dp::DispatchSizePolicy<int, dp::Split> in_pieces{dp::devices::h100};
constexpr dp::GemmKernel kernel = {128, 128, 64, 3, 128, 168, 98304};

static_assert(dp::plan_gemm(whole, {4096, 4096, 4096}, kernel)->waves.count == 4);

dp::GemmRequest split(int m, int n, int k, int split_k,
                      dp::ReductionOrder reduction = dp::ReductionOrder::ordered) {
  dp::GemmRequest request{m, n, k, reduction, split_k};
  request.has_zero_kernel = true;
  return request;
}

TEST(Gemm, KeepsThePromise) { promise::holds(promise::gemm, 30000); }

TEST(Gemm, ClustersAndSerialSplitsKeepThePromise) {
  promise::holds(promise::described_gemm, 30000);
}

TEST(Gemm, AChoiceKeepsThePromise) { promise::holds(promise::gemm_choice, 5000); }

TEST(Gemm, GivesTilesSlicesWavesAndWorkspace) {
  const dp::GemmPlan plan = *dp::plan_gemm(whole, split(200, 9000, 1000, 3), kernel);
  EXPECT_EQ((Numbers{plan.tiles_m, plan.tail_m, plan.tiles_n, plan.tail_n, plan.split_k,
                     plan.k_per_split}),
            (Numbers{2, 72, 71, 40, 3, 384}));
  EXPECT_EQ((Numbers{plan.resident_groups, plan.waves.count, plan.waves.last_groups}),
            (Numbers{2, 2, 426 - 264}));
  EXPECT_EQ(plan.workspace_bytes, 3U * 200 * 9000 * 4);
  EXPECT_EQ(groups(plan[0].sum), (Numbers{1758, 1, 1}));  // A group has 256 threads of 4 items.
  EXPECT_EQ(*dp::max_workspace_bytes(whole, split(200, 9000, 1000, 3), kernel),
            plan.workspace_bytes);
}

TEST(Gemm, LaunchesForAnEmptyKButNotForAnEmptyOutput) {
  const dp::GemmPlan plan = *dp::plan_gemm(whole, split(200, 100, 0, 4), kernel);
  EXPECT_EQ((Numbers{plan.size(), plan.split_k, plan.workspace_bytes, plan[0].launch.groups.x}),
            (Numbers{1, 1, 0, 2}));
  for (const dp::GemmRequest& request :
       {dp::GemmRequest{0, 5, 5}, {5, 0, 5}, {5, 5, 5, {}, {}, {}, 0}}) {
    EXPECT_TRUE(skips(dp::plan_gemm(whole, request, kernel)));
    EXPECT_FALSE(dp::plan_gemm(whole, request, {16, 16, 16, 1, 2048}));
  }
}

TEST(Gemm, CutsOnlyPastTheLimitAndEvenly) {
  EXPECT_EQ(dp::plan_gemm(whole, {32768, 65536, 64}, kernel)->size(), 1U);
  // Unlike the product, the kernel "zero" counts the elements of C.
  EXPECT_TRUE(
      refuses(dp::plan_gemm(whole, split(32768, 65536, 128, 2, dp::ReductionOrder::atomic), kernel),
              Code::index_limit, "extent", two_to(31), INT32_MAX, 0));
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, {32769, 65536, 64}, kernel), Code::index_limit,
                      "last offset", 2155872255, INT32_MAX));
  const dp::GemmPlan plan = *dp::plan_gemm(in_pieces, {32769, 65536, 64}, kernel);
  ASSERT_EQ(plan.size(), 2U);
  EXPECT_EQ(std::pair(numbers(plan[1].m), numbers(plan[1].n)),
            std::pair(Numbers{16512, 16257}, Numbers{0, 65536}));
  EXPECT_EQ(dp::plan_gemm(in_pieces, {128, 128, two_to(25)}, kernel).error().code,
            Code::index_limit);  // K is never cut.
}

TEST(Gemm, AWorkspaceCapNeverChangesTheSlices) {
  dp::GemmRequest request = split(1000, 256, 4096, 8, dp::ReductionOrder::batch_invariant);
  request.max_workspace_bytes = 8 * 128 * 256 * 4;
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, kernel), Code::too_large, "workspace bytes",
                      8192000, 1048576));
  const dp::GemmPlan plan = *dp::plan_gemm(in_pieces, request, kernel);
  EXPECT_EQ((Numbers{plan.size(), plan.split_k, plan.k_per_split,
                     *dp::max_workspace_bytes(in_pieces, request, kernel)}),
            (Numbers{8, 8, 512, 1048576}));
  request.max_workspace_bytes = 1000;
  EXPECT_TRUE(refuses(dp::plan_gemm(in_pieces, request, kernel), Code::too_large, "workspace bytes",
                      8 * 128 * 256 * 4, 1000));
  EXPECT_TRUE(advises(dp::plan_gemm(whole, request, kernel), "max_workspace_bytes"));
  // Only a kernel that takes strides has its columns cut too.
  EXPECT_TRUE(refuses(
      dp::plan_gemm(in_pieces, request, with_field(kernel, &dp::GemmKernel::takes_strides, true)),
      Code::too_large, "workspace bytes", 8 * 128 * 128 * 4, 1000));
  EXPECT_FALSE(dp::max_workspace_bytes(in_pieces, request, kernel));
}

TEST(Gemm, BoundsTheWorkspaceOfPiecesByTheOffsetLimit) {
  dp::GemmRequest request = split(100000, 8192, 4096, 8);
  EXPECT_EQ(*dp::max_workspace_bytes(in_pieces, request, kernel), uint64_t{4} << 31);
  request.workspace_limit = dp::OffsetLimit::u32_bytes;
  EXPECT_EQ(*dp::max_workspace_bytes(in_pieces, request, kernel), uint64_t{1} << 32);
}

TEST(Gemm, AtomicPiecesNeedNoWorkspace) {
  const auto bytes = dp::max_workspace_bytes(
      in_pieces, split(65536, 65536, 4096, 8, dp::ReductionOrder::atomic), kernel);
  EXPECT_TRUE(bytes && *bytes == 0);
}

TEST(Gemm, CutsABatchDownToSingleEntries) {
  dp::GemmRequest request{32768, 65536, 64};
  request.batch = 3;
  EXPECT_EQ(dp::plan_gemm(in_pieces, request, kernel)->size(), 3U);
}

TEST(Gemm, CutsFourBitBatchesDownToSingleEntries) {
  dp::GemmRequest request{32768, 65536, 4096};
  request.batch = 2;
  request.b.type = Type::i4;
  const auto plan = dp::plan_gemm(in_pieces, request, kernel);
  EXPECT_EQ((Numbers{plan->size(), (*plan)[1].b_offset_elements}), (Numbers{2, 65536 * 4096}));
}

TEST(Gemm, ASingleRowMayHaveAnyLeadingDimension) {
  dp::GemmRequest request{1, 4096, 4096};
  request.a.leading_elements = 1;
  request.batch = 3;
  EXPECT_EQ(numbers(dp::launches(*dp::plan_gemm(whole, request, kernel))[0].tensors[0].strides),
            (Numbers{4096, 1, 1}));
  request.reduction = dp::ReductionOrder::batch_invariant;
  EXPECT_TRUE(dp::choose_gemm(whole, request, {kernel}));
  request.m = 2;
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, kernel), Code::too_small,
                      "leading dimension of A", 1, 4096));
}

TEST(Gemm, NamesBadInput) {
  dp::GemmRequest request{10, 20, 30};
  request.batch = 2;
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, {16, 0, 16}), Code::too_small, "tile_n", 0, 1));
  EXPECT_TRUE(
      refuses(dp::plan_gemm(whole, request, {16, 16, 16, 0}), Code::too_small, "stages", 0, 1));
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, {16, 16, 16, 1, 128, 256}), Code::device_limit,
                      "registers per thread", 256, 255));
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, split(1, 1, 999, 2, dp::ReductionOrder::none), kernel),
                      Code::too_large, "split_k", 2, 1));
  EXPECT_TRUE(refuses(
      dp::plan_gemm({dp::lowered(dp::devices::cuda, &dp::Limits::max_bindings, 2), Width::i32},
                    request, {16, 16, 16}),
      Code::device_limit, "number of storage bindings", 3, 2));
  request.c.batch_stride_elements = 199;
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, kernel), Code::too_small, "batch stride of C",
                      199, 200));
  request.c = {Type::bf16, false, 40, 20};  // The two outputs lie side by side.
  EXPECT_TRUE(dp::plan_gemm(whole, request, kernel));
  for (const int stride : {19, 21}) {
    request.c.batch_stride_elements = stride;
    EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, kernel), Code::too_small, "batch stride of C",
                        stride, 380));
  }
  request.b.leading_elements = 29;
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, kernel), Code::too_small,
                      "leading dimension of B", 29, 30));
}

TEST(Gemm, GroupedOrderGoesDownEachBand) {
  for (int tiles_m = 1; tiles_m < 8; ++tiles_m) {
    for (const int band : {1, 3, INT32_MAX}) {
      std::set<std::tuple<int, int, int>> expected;  // By band, column and row.
      for (int tile = 0; tile < tiles_m * 4; ++tile) {
        expected.insert({tile / 4 / band, tile % 4, tile / 4});
      }
      int id = 0;
      for (const auto& [unused, n, m] : expected) {
        const auto tile = dp::grouped_tile(id++, tiles_m, 4, band);
        ASSERT_EQ(std::pair(tile.m, tile.n), std::pair(m, n));
      }
    }
  }
}

// The sum counts its items flat, so its last tile of 10^6 reaches past the last of three slices.
TEST(Gemm, GuardsThePaddingOfTheSumExactly) {
  dp::GemmRequest request = split(21845, 1 << 14, 192, 3);
  request.batch = 2;
  request.sum_group_size = 1000;
  request.sum_items_per_thread = 1000;
  const int64_t elements = int64_t{21845} << 15;
  const int64_t last = 2 * elements + (elements + 999999) / 1000000 * 1000000 - 1;
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, {1, 1, 64}), Code::index_limit, "last offset",
                      last, INT32_MAX));
}

// Each of the 100 tiles has a lock of 4 bytes and a running sum in fp32.
TEST(Gemm, ASerialSplitNeedsExactlyItsLocksAndSums) {
  constexpr int64_t bytes = 100 * (4 + 16 * 16 * 4);
  dp::GemmKernel serial = {16, 16, 16};
  serial.split = dp::GemmSplit::serial;
  dp::GemmRequest request = split(16, 1600, 1 << 16, 2);
  EXPECT_EQ(dp::plan_gemm(whole, request, serial)->workspace_bytes, uint64_t{bytes});
  request.split_k = {};
  const auto chosen_split = [&](int64_t cap) {
    request.max_workspace_bytes = cap;
    return dp::choose_gemm(whole, request, {serial}, dp::gemm_options(whole.limits()))->split_k;
  };
  EXPECT_GT(chosen_split(bytes), 1U);
  EXPECT_EQ(chosen_split(bytes - 1), 1U);
}

TEST(Gemm, TransposedOutputsMayInterleaveButNotOverlap) {
  dp::GemmRequest request{4, 3, 8};
  request.batch = 2;
  request.c = {Type::fp32, true, 8, 4};
  EXPECT_TRUE(dp::plan_gemm(whole, request, kernel));
  request.c.batch_stride_elements = 3;
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, kernel), Code::too_small, "batch stride of C",
                      3, 2 * 8 + 4));
}

TEST(Gemm, PaddedPartialsNeedASumThatTakesStrides) {
  const auto lacks_strides = [](const dp::GemmRequest& request, const dp::GemmKernel& compiled) {
    return refuses(dp::plan_gemm(whole, request, compiled), Code::not_set, "takes_strides", 0, 0);
  };
  const dp::GemmKernel padding = with_field(kernel, &dp::GemmKernel::unmasked_partials, true);
  const dp::GemmKernel unmasked = with_field(kernel, &dp::GemmKernel::unmasked, true);
  const dp::GemmRequest with_tail = split(200, 256, 4096, 4);
  // A job without a tail, with one slice or with no work finds the fault too.
  for (const dp::GemmRequest& request :
       {with_tail, split(256, 256, 4096, 4), split(200, 256, 64, 4), split(0, 200, 4096, 4)}) {
    EXPECT_TRUE(lacks_strides(request, padding));
    EXPECT_TRUE(lacks_strides(request, unmasked));
    EXPECT_TRUE(
        dp::plan_gemm(whole, request, with_field(padding, &dp::GemmKernel::takes_strides, true)));
  }

  // None of these has a kernel "sum".
  EXPECT_TRUE(dp::plan_gemm(whole, split(200, 256, 4096, 1), padding));
  EXPECT_TRUE(dp::plan_gemm(whole, split(200, 256, 4096, 4, dp::ReductionOrder::atomic), padding));
  dp::GemmKernel serial = with_field(unmasked, &dp::GemmKernel::split, dp::GemmSplit::serial);
  serial.cluster_m = 2;
  EXPECT_TRUE(dp::plan_gemm(whole, with_tail, serial));

  // The choice names the candidate, and does not quietly leave K whole.
  dp::GemmRequest open{200, 256, 65536, dp::ReductionOrder::ordered};
  const dp::Error fault = dp::choose_gemm(whole, open, {kernel, padding}).error();
  EXPECT_EQ(std::tuple(fault.code, fault.entry), std::tuple(Code::not_set, 1));
  open.split_k = 1;
  EXPECT_TRUE(dp::choose_gemm(whole, open, {padding}));
}

TEST(Gemm, TheDefaultsRoundNothingAndRunOnEveryPreset) {
  dp::GemmRequest request = split(3, 5, 7, 7);
  request.a.type = request.b.type = request.c.type = request.partial_type = Type::u8;
  for (const auto& [name, limits] : dp::devices::all) {
    const auto plan = dp::plan_gemm({*limits, Width::i32}, request, {1, 1, 1});
    EXPECT_EQ(plan.value_or({}).split_k, 7U) << name;
  }
}

TEST(Gemm, NamesAnOperandsUnknownTypeOrLimit) {
  for (const auto operand : {&dp::GemmRequest::a, &dp::GemmRequest::b, &dp::GemmRequest::c}) {
    dp::GemmRequest request{10, 20, 30};
    (request.*operand).limit = static_cast<dp::OffsetLimit>(200);
    EXPECT_TRUE(
        refuses(dp::plan_gemm(whole, request, kernel), Code::unsupported, "offset limit", 200, 0));
    request.*operand = dp::GemmRequest{}.*operand;
    (request.*operand).type = static_cast<Type>(200);
    EXPECT_TRUE(
        refuses(dp::plan_gemm(whole, request, kernel), Code::unsupported, "element type", 200, 0));
  }
}

TEST(Gemm, GuardsKWithThePaddingOfItsSlices) {
  dp::GemmRequest request{1, 1, INT32_MAX};
  request.a.limit = request.b.limit = dp::OffsetLimit::i64;
  EXPECT_TRUE(refuses(dp::plan_gemm(whole, request, kernel), Code::index_limit, "padded K",
                      two_to(31), INT32_MAX));
  request.quant_block = INT64_MAX;
  EXPECT_TRUE(overflows(dp::plan_gemm(whole, request, kernel),
                        "least common multiple of tile_k and the block"));
}

// A lone matrix has no next one, so a kernel is not given a stride that its type might not hold.
TEST(Gemm, ABatchStrideIsAWholeMatrixOrZeroForALoneOne) {
  for (const uint64_t batch : {1U, 2U}) {
    dp::GemmRequest request{8, 16, 32};
    request.batch = batch;
    request.a.leading_elements = 40;
    const dp::KernelLaunch next = dp::plan_gemm(whole, request, kernel)->launch_at(0);
    EXPECT_EQ(numbers(next.tensors[0].strides), (Numbers{(batch - 1) * 8 * 40, 40, 1}));
    EXPECT_EQ(numbers(next.tensors[1].strides), (Numbers{(batch - 1) * 16 * 32, 32, 1}));
    EXPECT_EQ(numbers(next.tensors[2].strides), (Numbers{(batch - 1) * 8 * 16, 16, 1}));
  }
}

}  // namespace
}  // namespace gemm_test
