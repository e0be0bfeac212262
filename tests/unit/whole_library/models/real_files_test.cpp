// A plan binds just the bytes that real files of weights, and the caches of real engines, hold.
#include "ops/attention_promise.hpp"
#include "ops/required.hpp"
#include "support/bound_bytes.hpp"
#include "support/expect.hpp"

namespace real_files_test {
namespace {

using Ints = std::vector<int>;

const dp::Policy wide{dp::devices::h100, Width::i64, dp::Split};
constexpr dp::Kernel tiled{"product", {128}, {128, 128}};
constexpr dp::Kernel per_column{"product", {128}, {64}};

TEST(RealFiles, GptOssPrefillsMoreTokensThanItsWindow) {
  dp::AttentionRequest request = decoding({64, 8, 64, dp::paged_cache(32, 16)});
  request.window = 128;
  request.kernel.query_rows = 64;
  const Ints tokens = {512};
  const auto plan = dp::plan_attention(wide, request, {tokens, tokens});
  EXPECT_NO_THROW(promise::lists_each_item(request, *plan, {{512}, {512}}));
}

TEST(RealFiles, DeepSeeksWeightsHaveAScaleForEach128By128) {
  const auto plan = dp::plan_linear(wide, {16, 7168, 2048, {dp::formats::fp8_128x128}}, tiled);
  EXPECT_EQ((Numbers{bound_bytes(plan, "weights"), bound_bytes(plan, "scales")}),
            (Numbers{7168 * 2048, 3584}));
  const auto stored = [](int rows) {
    return dp::plan_linear(wide, {1, 576, 256, {dp::formats::fp8_128x128, false, rows}},
                           per_column);
  };
  EXPECT_EQ(stored(256)->launch_at(2).tensors[2].segment, 2U);
  EXPECT_TRUE(refuses(stored(192), Code::not_multiple, "rows per segment", 192, 128));
}

// Three experts get one row each, and the fourth the other 509.
TEST(RealFiles, ADeviceHoldsFewerExpertsThanATokenPicks) {
  const dp::Routing routing{64, 8, 256, 64, 4, 252};
  const auto plan = dp::plan_expert_gemm(wide, routing, {128, 256}, per_column);
  EXPECT_EQ((Numbers{plan->row_tiles, plan->weight_bytes}), (Numbers{3 + 8, 4 * 128 * 256 * 2}));
  EXPECT_EQ(bound_bytes(dp::plan_expert_sort(wide, routing), "cursors"), 4U * 4);
  EXPECT_TRUE(refuses(dp::size_expert_tables({64, 8, 256, 64, 4, 253}), Code::too_large,
                      "end of the local experts", 257, 256));
}

TEST(RealFiles, Nvfp4HasScalesForEachExpertAndPadsThem) {
  const dp::Weights weights = {dp::formats::nvfp4_padded, false, {}, 2};
  const auto plan =
      dp::plan_expert_gemm(wide, {4, 4, 128, 16}, {2880, 2880, false, weights}, per_column);
  EXPECT_EQ((Numbers{bound_bytes(plan, "scales"), bound_bytes(plan, "table_scale")}),
            (Numbers{128 * 529920, 128 * 2 * 4}));
  EXPECT_EQ(
      bound_bytes(dp::plan_linear(wide, {1, 2880, 2880, {dp::formats::nvfp4}}, tiled), "scales"),
      518400U);
}

// ONNX Runtime 1.32 takes just these shapes: [8, 5, 64], [8, 5] and [8, 3], and then [8, 4, 16].
TEST(RealFiles, MatMulNBitsPadsEachRowToWholeBlocks) {
  const auto plan = dp::plan_linear(wide, {1, 8, 576, {dp::formats::matmul_nbits(), true}}, tiled);
  EXPECT_EQ((Numbers{bound_bytes(plan, "weights"), bound_bytes(plan, "scales"),
                     bound_bytes(plan, "zero_points")}),
            (Numbers{2560, 80, 24}));
  EXPECT_EQ(
      bound_bytes(dp::plan_linear(wide, {1, 8, 101, {dp::formats::matmul_nbits(4, 32)}}, tiled),
                  "weights"),
      512U);
}

// ggml's CUDA kernels read 512 weights at a time, so it pads the last row of 2880 by 6 blocks, and
// each row of their input in Q8_1.
TEST(RealFiles, GgmlPadsItsLastRow) {
  dp::LinearRequest request{4, 64, 2880, {dp::formats::q4_0}};
  request.tile_k = 512;
  request.input.format = dp::formats::q8_1;
  const dp::Kernel kernel = per_column.with_unmasked();
  EXPECT_TRUE(
      refuses(dp::plan_linear(wide, request, kernel), Code::too_small, "stride", 90, 96, 0));
  request.input.row_stride_elements = 3072;
  const auto plan = dp::plan_linear(wide, request, kernel);
  EXPECT_EQ((Numbers{plan->weight_bytes, bound_bytes(plan, "weights"), bound_bytes(plan, "x")}),
            (Numbers{(64 * 90 + 6) * 18, (64 * 90 + 6) * 18, 4 * 96 * 36}));
}

// These are `sizeof` of ggml's structs in llama.cpp f5e6915c2, and their weights.
TEST(RealFiles, GgmlsFurtherTypesHaveTheirBytes) {
  using namespace dp::formats;
  Numbers bytes;
  for (const dp::BlockFormat& format :
       {iq1_s, iq1_m, iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq3_s, tq1_0, tq2_0, q1_0, q2_0, q8_1}) {
    bytes.push_back(dp::plan_linear(wide, {1, 1, 256, {format}}, tiled)->weight_bytes);
  }
  EXPECT_EQ(bytes, (Numbers{50, 56, 66, 74, 82, 98, 110, 54, 66, 2 * 18, 4 * 18, 8 * 36}));
}

// 100 rows of 64 scales are stored as 128 rows.
TEST(RealFiles, AnInputHasPaddedScalesToo) {
  dp::LinearRequest request{100, 256, 1024, {dp::formats::nvfp4_padded}};
  request.input.format = dp::formats::nvfp4_padded;
  EXPECT_EQ(bound_bytes(dp::plan_linear(wide, request, tiled), "x_scales"), 128U * 64);
  request.weights = {dp::formats::nvfp4, false, {}, 2};
  EXPECT_EQ(dp::plan_linear(wide, request, tiled).error().code, Code::unsupported);
}

// A window of one key starts a tile of 128 at the last key.
TEST(RealFiles, TheTilesOfAWindowStartAtAnyKey) {
  dp::AttentionRequest request = decoding({1, 1, 128, dp::contiguous_cache(1, 1024)});
  request.window = 1;
  request.kernel.kernel.unmasked = true;
  EXPECT_EQ(bound_bytes(dp::plan_attention_bound(wide, request, {1, 1024}), "key_pool"),
            (1023U + 128) * 128 * 2);
}

TEST(RealFiles, AQuantizedPoolIsGuardedInBytesAndItsTableHoldsIntegers) {
  dp::AttentionRequest request = decoding({8, 8, 128, dp::paged_cache(160'000, 16)});
  request.cache.format = dp::formats::q8_0;
  request.kernel.limit = dp::OffsetLimit::i32_elements;
  EXPECT_EQ(dp::plan_attention_bound(wide, request, {1, 16}).error().code, Code::index_limit);
  request.cache.table_type = Type::u8;
  EXPECT_EQ(dp::plan_attention_bound(wide, request, {1, 16}).error().code, Code::unsupported);
}

TEST(RealFiles, AnUnmaskedKernelMustSayWhereItsTilesLie) {
  const dp::Problem job{
      tiled.with_unmasked(), {256, 100}, {dp::writes("c", Type::fp16, {100, 256})}};
  EXPECT_TRUE(refuses(dp::plan_problem(wide, job), Code::mismatch, "number of walks", 0, 2));
}

// vLLM stores [pages, heads, tokens, 2 * size], and may have an fp32 scale for each token and head.
TEST(RealFiles, ACacheHasAnyStridesAndAnyFormat) {
  dp::AttentionRequest request = decoding({32, 8, 128, dp::paged_cache(1000, 16)});
  const auto plan = [&] { return dp::plan_attention_bound(wide, request, {1, 16}); };
  request.cache.token_stride_elements = 256;
  EXPECT_EQ(plan().error().code, Code::unsupported);
  request.cache.head_stride_elements = 2048;
  EXPECT_TRUE(refuses(plan(), Code::too_small, "head stride", 2048, 15 * 256 + 128));
  request.cache.head_stride_elements = 4096;
  EXPECT_EQ(bound_bytes(plan(), "key_pool"), 65535744U);
  request.cache.format = dp::formats::fp8_blocks(1, 0);
  EXPECT_EQ((Numbers{bound_bytes(plan(), "value_pool"), bound_bytes(plan(), "value_scales")}),
            (Numbers{65535744 / 2, 1000 * 16 * 8 * 4}));
  request.cache.scale_strides = {256, 16, 2};
  EXPECT_EQ(bound_bytes(plan(), "key_scales"), (1000U * 256 - 1) * 4);
  request.cache = decoding({32, 8, 128, dp::paged_cache(1000, 16)}).cache;
  request.cache.format = dp::formats::q4_0;
  EXPECT_EQ(bound_bytes(plan(), "key_pool"), 1000U * 16 * 8 * 4 * 18);
  request.cache.format = dp::formats::q4_k;
  EXPECT_TRUE(refuses(plan(), Code::not_multiple, "head size", 128, 256));
}

}  // namespace
}  // namespace real_files_test
