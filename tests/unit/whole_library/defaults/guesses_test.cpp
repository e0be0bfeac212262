// No default guesses at what only the kernel's author knows.
#include <dispatchplan/ops/attention/plan.hpp>
#include <dispatchplan/ops/chunked/ascend.hpp>
#include <dispatchplan/ops/chunked/gpu.hpp>
#include <dispatchplan/ops/gather/plan.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>

#include "obvious.hpp"

// This is outside the tests' namespace, where it would hide the library's names and not meet them.
namespace own {
constexpr bool mxfp4 = true;
}

namespace guesses_test {
namespace {

// The scan of flash-linear-attention 0.5 takes its sequence and head from y.
TEST(Defaults, AChunkedLayerNeedsItsConvention) {
  dp::ChunkedRequest request{{2, 4096, 32, 128, 128}};
  request.has_zero_kernel = true;
  EXPECT_TRUE(needs(dp::plan_chunked(h100, request), "convention"));
  request.convention = dp::ChunkedConvention::fla_0_5;
  EXPECT_EQ(groups(dp::plan_chunked(h100, request)->scan_step), (Numbers{2, 64, 1}));
}

TEST(Defaults, FlashLinearAttentionNeedsTheTablesOfAPackedBatch) {
  dp::ChunkedRequest request{{3, 192, 32, 128, 128}, true};
  request.convention = dp::ChunkedConvention::fla_0_5;
  request.has_zero_kernel = true;
  EXPECT_TRUE(refuses(dp::plan_chunked(h100, request), Code::unsupported,
                      "a packed batch without its tables", 1, 0));
  const int starts[] = {0, 64, 128, 192};
  int offsets[4];
  int indices[6];
  const auto plan =
      dp::plan_chunked(h100, request, dp::ChunkTables<int>{starts, 4, offsets, 4, indices, 6});
  EXPECT_EQ(groups(plan->gate_step), (Numbers{3, 32, 1}));
}

// The state has 32 MiB, and each of the 8 cores has 128 KiB for staging.
TEST(Defaults, AscendNeedsItsReserve) {
  const dp::Policy ascend{dp::devices::ascend_310p, Width::i64};
  dp::AscendRequest request{{16, 8192, 32, 128, 128}};
  EXPECT_TRUE(needs(dp::plan_ascend_chunked(ascend, request), "reserve_bytes"));
  request.reserve_bytes = dp::ascend_reserve_bytes::on_310p;
  EXPECT_EQ(dp::plan_ascend_chunked(ascend, request)->workspace_bytes, (2U + 32 + 1) << 20);
}

TEST(Defaults, APagedCacheNeedsTheWidthOfItsTable) {
  dp::AttentionRequest layer{32, 8, 128, dp::paged_cache(2000, 16)};
  layer.kernel.query_rows = 4;
  layer.split = dp::splits::none;
  const int keys[] = {100, 5000};
  EXPECT_TRUE(needs(dp::plan_attention(h100, layer, {keys}), "cache.table_columns"));
  layer.cache.table_columns = 512;
  const auto all = launches_of(dp::plan_attention(h100, layer, {keys}), "attention");
  EXPECT_EQ(binding_of(all.at(0), "page_table").size_bytes, 2U * 512 * 4);
}

// The sequences have 3 splits and 1, for each of 8 key heads.
TEST(Defaults, AttentionNeedsItsQueryRows) {
  dp::AttentionRequest layer{32, 8, 128, dp::contiguous_cache(2, 16384)};
  layer.split = dp::splits::fixed_size(2048);
  const int keys[] = {5000, 100};
  EXPECT_TRUE(needs(dp::plan_attention(h100, layer, {keys}), "kernel.query_rows"));
  layer.kernel.query_rows = 16;
  const auto all = launches_of(dp::plan_attention(h100, layer, {keys}), "split_attention");
  EXPECT_EQ(binding_of(all.at(0), "partials").size_bytes, 4 * 8 * 16 * 128 * sizeof(float));
}

TEST(Defaults, AGatherNeedsItsFormat) {
  EXPECT_TRUE(needs(dp::plan_gather(h100, {{1000, 4096}, {1}}), "format"));
}

TEST(Defaults, EachMxfp4IsNamedForItsOwner) {
  using namespace own;
  using namespace dp::formats;
  static_assert(mxfp4);  // The name would be ambiguous if the library had it too.
  const auto row_bytes = [](const dp::BlockFormat& format) {
    return dp::plan_gather(h100, {{1000, 4096}, {1}, format})->data.row_stride_bits / 8;
  };
  EXPECT_EQ((Numbers{row_bytes(mlx_mxfp4), row_bytes(ggml_mxfp4)}),
            (Numbers{4096 / 2, 4096 / 32 * 17}));
}

Numbers numbers(const dp::GemmChoice& choice) {
  return {choice.index, choice.split_k, choice.picoseconds};
}

/// Holds the calls without options to those with the options of the device.
void expect_own_rates(const dp::Policy& policy, const dp::GemmRequest& request) {
  const dp::GemmKernels kernels = dp::default_gemm_kernels(Type::bf16, Type::bf16);
  const dp::GemmChoiceOptions options = dp::gemm_options(policy.limits());
  const dp::GemmRanking expected = *dp::rank_gemm(policy, request, kernels, 3, options);
  const dp::GemmRanking ranking = *dp::rank_gemm(policy, request, kernels, 3);
  ASSERT_EQ(ranking.size(), expected.size());
  for (uint32_t i = 0; i < ranking.size(); ++i) {
    EXPECT_EQ(numbers(ranking[i]), numbers(expected[i]));
  }
  EXPECT_EQ(numbers(*dp::choose_gemm(policy, request, kernels)), numbers(expected[0]));
  const dp::GemmKernel& best = expected[0].kernel;
  EXPECT_EQ(*dp::estimate_gemm(policy, request, best),
            *dp::estimate_gemm(policy, request, best, options.model));
}

TEST(Defaults, TheGemmChoiceHasTheRatesOfItsDevice) {
  for (const auto& [name, limits] : dp::devices::all) {
    if (limits->max_shared_bytes == 0) continue;
    SCOPED_TRACE(name);
    for (const int m : {16, 2048}) {
      expect_own_rates({*limits, Width::i64, dp::Fold},
                       {m, 4096, 4096, dp::ReductionOrder::ordered});
    }
  }
  const dp::GemmRequest request{16, 4096, 4096};
  EXPECT_LT(*dp::estimate_gemm(h100, request, {16, 64, 64}),
            *dp::estimate_gemm(h100, request, {16, 64, 64}, {dp::gemm_rates::assumed}));
}

}  // namespace
}  // namespace guesses_test
