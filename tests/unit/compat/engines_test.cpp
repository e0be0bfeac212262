// Holds the library to the plans on which the kernels of vLLM, SGLang and FlashInfer were right.
#include <fstream>
#include <sstream>

#include "../../runtimes/engines/cases.hpp"
#include "engines_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace engines_test {
namespace {

std::string recorded(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream{TESTS_DIR "/runtimes/engines/" + name}.rdbuf();
  return text.str();
}

TEST(Engines, TheTritonKernelsGetThePlansThatRan) {
  EXPECT_EQ(engines::triton_plans(true), recorded("triton.txt"));
}

TEST(Engines, FlashInferGetsThePlansThatRan) {
  std::string text;
  for (const engines::AttentionCase& c : engines::flashinfer_cases()) {
    if (c.is_recorded()) text += engines::attention_lines(c, engines::flashinfer_plan(c));
  }
  EXPECT_EQ(text, recorded("flashinfer.txt"));
}

TEST(Engines, FlashInferKeepsThePromise) {
  using promise::Outcome;
  promise::holds(promise::flashinfer, 1000, {Outcome::refused, Outcome::skipped, Outcome::whole});
}

TEST(Engines, VllmsExpertsKeepThePromise) {
  using promise::Outcome;
  promise::holds(promise::vllm_experts, 1000, {Outcome::refused, Outcome::skipped, Outcome::whole});
}

const dp::AttentionRequest llama = {32, 8, 128, dp::paged_cache(1000, 256)};

dp::AttentionRequest with_columns(dp::AttentionRequest layer, int columns = 128) {
  layer.cache.table_columns = columns;
  return layer;
}

// FlashAttention stores 12 * 4 * 32 rows of 128 values and one sum. vLLM takes 16 splits, and
// stores two numbers beside each row.
TEST(Engines, DensePartialsHaveTheBytesThatTheKernelsWrite) {
  const int keys[] = {700, 30000, 2500, 1200};
  const auto plan = [&](const dp::Result<dp::AttentionRequest>& layer) {
    dp::AttentionRequest request = *layer;
    request.split = dp::splits::fixed_size(2560);
    return *dp::plan_attention(engines::policy, request, {keys});
  };
  EXPECT_EQ(plan(dp::for_flash_attention_2(with_columns(llama))).workspace_bytes(), 792576U);
  EXPECT_EQ(plan(dp::for_flash_attention_3(with_columns(llama))).workspace_bytes(), 792576U);
  EXPECT_EQ(plan(dp::for_vllm_unified(with_columns(llama))).workspace_bytes(), 1064960U);
  // Version 2 pads heads of 80 to 96, and heads of 160 to 192.
  for (const auto& [dim, row] : {std::pair{80, 96}, {160, 192}}) {
    const auto layer = with_field(with_columns(llama), &dp::AttentionRequest::head_dim, dim);
    EXPECT_EQ(plan(dp::for_flash_attention_2(layer)).workspace_bytes(),
              12U * 4 * 32 * (row + 1) * 4);
  }
}

TEST(Engines, FlashAttentionGetsNoMoreSplitsThanItIsCompiledFor) {
  const dp::AttentionRequest layer = with_columns({1, 1, 128, dp::paged_cache(9000, 256)}, 8192);
  const int keys[] = {1 << 21};
  const auto splits = [&](dp::AttentionRequest request) {
    return dp::plan_attention(engines::policy, request, {keys})->work.splits;
  };
  dp::AttentionRequest free = *dp::for_flash_attention_2(layer);
  EXPECT_EQ(splits(free), 128U);
  free.kernel.max_splits = {};
  EXPECT_GT(splits(free), 128U);
}

TEST(Engines, ALayerThatAKernelCannotRunIsRefused) {
  EXPECT_TRUE(refuses(dp::for_sglang_decode(llama), Code::mismatch, "tokens per page of the cache",
                      256, 1));
  EXPECT_TRUE(refuses(dp::for_vllm_decode({40, 2, 64, llama.cache}), Code::not_multiple,
                      "query heads per key head", 20, 16));
  EXPECT_TRUE(refuses(dp::for_vllm_unified(with_columns({8, 8, 64, dp::paged_cache(9, 16)}, 7)),
                      Code::not_multiple, "keys of a row of the page table", 112, 32));
  EXPECT_TRUE(refuses(dp::for_flash_attention_2({8, 8, 64, dp::paged_cache(9, 16)}),
                      Code::not_multiple, "tokens per page of the cache", 16, 256));
  const int keys[] = {9, 9};
  const int queries[] = {1, 2};
  EXPECT_TRUE(
      refuses(dp::plan_flashinfer(engines::policy, dp::FlashInfer::decode, llama, {keys, queries}),
              Code::mismatch, "queries", 2, 1));
}

TEST(Engines, AFormatOrATileThatAKernelLacksIsRefused) {
  const int keys[] = {9, 9};
  const auto flashinfer = [&](dp::FlashInfer which, const dp::AttentionRequest& layer) {
    return dp::plan_flashinfer(engines::policy, which, layer, {keys});
  };
  dp::AttentionRequest layer = with_columns({28, 4, 128, llama.cache});
  EXPECT_TRUE(refuses(flashinfer(dp::FlashInfer::decode, layer), Code::too_large,
                      "query heads per key head", 7, 4));
  layer.kernel.query_rows = 32;
  EXPECT_STREQ(flashinfer(dp::FlashInfer::prefill, layer).error().quantity,
               "this kernel.query_rows");
  layer.kernel.query_rows = 16;
  EXPECT_TRUE(flashinfer(dp::FlashInfer::prefill, layer));
  layer.cache.format = dp::formats::fp8_blocks(1, 0);
  EXPECT_TRUE(dp::for_vllm_unified(layer) && !dp::for_vllm_decode(layer));
  layer.cache.format = dp::formats::q4_0;
  EXPECT_FALSE(flashinfer(dp::FlashInfer::prefill, layer) || dp::for_vllm_unified(layer));
  EXPECT_TRUE(refuses(dp::for_flash_attention_2({8, 8, 512, llama.cache}), Code::too_large,
                      "head size", 512, 256));
}

TEST(Engines, VllmsExpertKernelTakesOneScaleForATileOfK) {
  const auto plan = [](int tile_m, const dp::BlockFormat& format, int tile_k) {
    const dp::ExpertGemm gemm = {256, 512, false, {format}, dp::ElementType::fp16, tile_k};
    return dp::plan_vllm_expert_gemm(engines::policy, {4, 2, 8, tile_m}, gemm, {"e", {128}, {64}});
  };
  EXPECT_TRUE(
      refuses(plan(16, dp::formats::fp8_128x128, 256), Code::not_multiple, "block size", 128, 256));
  EXPECT_TRUE(plan(16, dp::formats::fp8_blocks(1, 0), 256));
  EXPECT_STREQ(plan(24, dp::formats::fp8_128x128, 128).error().quantity, "tile_m");
  EXPECT_EQ(plan(16, dp::formats::q4_k, 128).error().code, Code::unsupported);
}

TEST(Engines, AStepThatAKernelCannotSplitStaysWholeOrIsRefused) {
  const int keys[] = {30000, 100};
  const int few[] = {8, 1};
  const int many[] = {9, 0};
  dp::AttentionRequest unified = *dp::for_vllm_unified(with_columns(llama));
  const auto split = dp::plan_attention(engines::policy, unified, {keys, few});
  EXPECT_TRUE(split->work.is_split);
  EXPECT_TRUE(
      refuses(split->work_of({keys, many}), Code::too_large, "queries of one sequence", 9, 8));
  EXPECT_FALSE(dp::plan_attention(engines::policy, unified, {keys, many})->work.is_split);
  unified.split = dp::splits::fixed_count(4);
  EXPECT_FALSE(dp::plan_attention(engines::policy, unified, {keys, many}));
  const auto dense = dp::for_flash_attention_2(with_columns(llama));
  EXPECT_TRUE(refuses(dp::plan_attention(engines::policy, *dense, {keys, few}), Code::mismatch,
                      "queries", 1, 8));
}

TEST(Engines, APaddedTokenGetsNoRows) {
  std::vector<std::int32_t> entries(12, 7);
  const int ids[] = {-1, 1};
  EXPECT_EQ(*dp::write_vllm_expert_tables({2, 1, 2, 4}, ids,
                                          {entries.data(), 8, &entries[8], 2, &entries[10], 2}),
            4U);
  entries.resize(10);
  EXPECT_EQ(entries, (std::vector<std::int32_t>{1, 2, 2, 2, 2, 2, 2, 2, 1, -1}));
}

TEST(Engines, ABadRoutingWritesNothing) {
  std::vector<std::int32_t> entries(12, 7);
  const dp::VllmExpertTables tables = {entries.data(), 8, &entries[8], 2, &entries[10], 2};
  const int ids[] = {1, 2};
  EXPECT_TRUE(refuses(dp::write_vllm_expert_tables({2, 1, 2, 4}, ids, tables), Code::too_large,
                      "expert", 2, 1));
  EXPECT_TRUE(refuses(dp::write_vllm_expert_tables({2, 1, 3, 4}, ids, tables), Code::short_buffer,
                      "entries of cursors", 2, 3));
  EXPECT_EQ(entries, std::vector<std::int32_t>(12, 7));
}

}  // namespace
}  // namespace engines_test
