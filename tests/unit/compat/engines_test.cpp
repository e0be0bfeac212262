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

template <class T>
testing::AssertionResult lacks(const dp::Result<T>& result, const char* feature) {
  return refuses(result, Code::unsupported, feature, 1, 0);
}

/// Plans a step of two short sequences, after `change` has had the layer.
template <class Change>
dp::Result<dp::FlashInferPlan> changed(dp::FlashInfer which, const Change& change) {
  dp::AttentionRequest layer = llama;
  if (which == dp::FlashInfer::prefill) layer.kernel.query_rows = 16;
  change(layer);
  const int keys[] = {9, 9};
  return dp::plan_flashinfer(engines::policy, which, layer, {keys});
}

TEST(Engines, FlashInferRefusesEachLayoutThatIsNotItsOwn) {
  using Change = void (*)(dp::AttentionRequest&);
  const char* const partials = "another grid or other partial results than FlashInfer's";
  const char* const cache = "a quantized or latent cache";
  const std::pair<Change, const char*> cases[] = {
      {[](auto& r) { r.kernel.grid = dp::AttentionGrid::tiles_heads_splits; }, partials},
      {[](auto& r) { r.kernel.partial_row_elements = 256; }, partials},
      {[](auto& r) { r.kernel.statistics = dp::SplitStatistics::maxima_and_sums; }, partials},
      {[](auto& r) { r.cache = dp::contiguous_cache(2, 128); }, "a contiguous cache"},
      {[](auto& r) { r.cache.format = dp::formats::q8_0; }, cache},
      {[](auto& r) { r.cache.has_values_in_keys = true; }, cache},
      {[](auto& r) { r.cache.table_type = Type::i64; }, "a page table of this type"}};
  for (const auto& [change, feature] : cases) {
    EXPECT_TRUE(lacks(changed(dp::FlashInfer::decode, change), feature));
    EXPECT_TRUE(lacks(changed(dp::FlashInfer::prefill, change), feature));
  }
  EXPECT_TRUE(refuses(changed(static_cast<dp::FlashInfer>(2), [](auto&) {}), Code::unsupported,
                      "FlashInfer kernel", 2, 0));
}

TEST(Engines, FlashInferTakesOnlyTheTilesThatItIsCompiledFor) {
  for (int n = 1; n <= 130; ++n) {
    const auto prefill =
        changed(dp::FlashInfer::prefill, [&](auto& r) { r.kernel.query_rows = n; });
    const auto decode = changed(dp::FlashInfer::decode, [&](auto& r) { r.heads = 8 * n; });
    EXPECT_EQ(static_cast<bool>(prefill), n == 16 || n == 64 || n == 128) << n;
    EXPECT_EQ(static_cast<bool>(decode), n <= 4 || n == 8) << n;
  }
  EXPECT_TRUE(refuses(changed(dp::FlashInfer::decode, [](auto& r) { r.kernel.query_rows = 16; }),
                      Code::mismatch, "kernel.query_rows", 16, 4));
  EXPECT_TRUE(refuses(changed(dp::FlashInfer::decode, [](auto& r) { r.kv_heads = 0; }),
                      Code::too_small, "key heads", 0, 1));
}

TEST(Engines, FlashInferWritesNoTableThatDoesNotFit) {
  dp::AttentionRequest layer = {1, 1, 128, dp::paged_cache(9, 128)};
  layer.kernel.query_rows = 16;
  layer.split = dp::splits::fixed_size(128);
  const int keys[] = {256, 128};
  const int planned[] = {1, 8};
  const auto plan =
      *dp::plan_flashinfer(engines::policy, dp::FlashInfer::prefill, layer, {keys, planned});
  const std::vector<int> untouched(plan.table_entries, 7);
  std::vector<int> table = untouched;
  const int64_t count = dp::Size{table.size()}.raw();
  EXPECT_TRUE(refuses(plan.write_table({keys, planned}, table.data(), count - 1),
                      Code::short_buffer, "entries of the table", count - 1, count));
  EXPECT_TRUE(refuses(plan.write_table<int>({keys, planned}, nullptr, count), Code::short_buffer,
                      "entries of the table", 0, count));
  // The same tokens and items, but now eight tokens have two splits each.
  const int swapped[] = {8, 1};
  EXPECT_TRUE(refuses(plan.write_table({keys, swapped}, table.data(), count), Code::too_large,
                      "rows of partial results", 8 * 2 + 1, 2 + 8));
  const int longer[] = {256, 129};
  EXPECT_TRUE(refuses(plan.write_table({longer, planned}, table.data(), count), Code::too_large,
                      "pages of the list", 4, 3));
  EXPECT_EQ(table, untouched);
  EXPECT_TRUE(plan.write_table({keys, planned}, table.data(), count));
}

TEST(Engines, FlashInferCountsKeysAndRowsIn32Bits) {
  dp::AttentionRequest layer = {1, 1, 128, dp::paged_cache(1 << 23, 256)};
  layer.kernel.query_rows = 16;
  layer.split = dp::splits::fixed_count(8);
  const auto plan = [&](const dp::AttentionBound& bound) {
    return dp::plan_flashinfer_bound(engines::policy, dp::FlashInfer::prefill, layer, bound);
  };
  EXPECT_TRUE(refuses(plan({4, 1 << 29}), Code::too_large, "keys of the page list",
                      two_to(31) + layer.kernel.key_tile.raw(), INT32_MAX));
  EXPECT_TRUE(refuses(plan({1, 1 << 29, 1 << 29}), Code::too_large, "rows of partial results",
                      two_to(32), UINT32_MAX));
}

using Adopt = dp::Result<dp::AttentionRequest> (*)(dp::AttentionRequest);

TEST(Engines, EveryKernelNamesBadHeadsAndFormats) {
  for (const Adopt adopt : {dp::for_sglang_decode, dp::for_vllm_decode, dp::for_vllm_unified,
                            dp::for_flash_attention_2, dp::for_flash_attention_3}) {
    EXPECT_TRUE(refuses(adopt({0, 8, 128, llama.cache}), Code::too_small, "heads", 0, 1));
    EXPECT_TRUE(refuses(adopt({8, 0, 128, llama.cache}), Code::too_small, "key heads", 0, 1));
    dp::AttentionRequest layer = with_columns(llama);
    for (const dp::BlockFormat& format : {dp::formats::onnx_fp8(32), dp::formats::onnx_fp4(0)}) {
      layer.cache.format = format;
      EXPECT_TRUE(lacks(adopt(layer), "a cache in this format"));
    }
  }
}

TEST(Engines, OnlyFlashAttentionTakesAContiguousCache) {
  const dp::AttentionRequest layer = {32, 8, 128, dp::contiguous_cache(4, 100)};
  for (const Adopt adopt : {dp::for_sglang_decode, dp::for_vllm_decode, dp::for_vllm_unified}) {
    EXPECT_TRUE(lacks(adopt(layer), "a contiguous cache"));
  }
  EXPECT_TRUE(dp::for_flash_attention_2(layer) && dp::for_flash_attention_3(layer));
}

TEST(Engines, AKernelThatIndexesColumnsRefusesAShiftedTable) {
  for (const Adopt adopt : {dp::for_vllm_decode, dp::for_vllm_unified, dp::for_flash_attention_2,
                            dp::for_flash_attention_3}) {
    for (const auto flag : {&dp::KvCache::starts_at_window, &dp::KvCache::has_page_list}) {
      dp::AttentionRequest layer = with_columns(llama);
      layer.cache.*flag = true;
      EXPECT_TRUE(lacks(adopt(layer), "a cache that starts at the window, or a page list"));
    }
  }
}

TEST(Engines, VllmsUnifiedKernelTakesAllHeadsOfAKeyHeadAndOneHeadSize) {
  dp::AttentionRequest layer = with_columns(llama);
  layer.kernel.query_rows = 3;
  EXPECT_TRUE(refuses(dp::for_vllm_unified(layer), Code::too_small, "kernel.query_rows", 3, 4));
  layer.kernel.query_rows = 4;
  EXPECT_EQ(dp::for_vllm_unified(layer)->kernel.query_rows.value(), 4U);
  layer.value_dim = 64;
  EXPECT_TRUE(refuses(dp::for_vllm_unified(layer), Code::mismatch, "value head size", 64, 128));
  layer.head_dim = 0;
  EXPECT_TRUE(refuses(dp::for_vllm_unified(layer), Code::too_small, "head size", 0, 1));
  EXPECT_TRUE(refuses(dp::for_vllm_unified(llama), Code::not_set, "cache.table_columns", 0, 0));
}

// The tiles are kBlockM and kBlockN of its run_mha_fwd_splitkv_dispatch.
TEST(Engines, FlashAttention2HasTheTilesOfEachHeadSize) {
  for (const Numbers& expected : {Numbers{32, 256, 32},
                                  {64, 256, 64},
                                  {65, 128, 96},
                                  {128, 128, 128},
                                  {129, 64, 192},
                                  {256, 64, 256}}) {
    const dp::AttentionKernel kernel =
        dp::for_flash_attention_2({8, 8, expected[0], llama.cache})->kernel;
    EXPECT_EQ((Numbers{expected[0], kernel.key_tile.value(),
                       kernel.partial_row_elements.value_or(0).value()}),
              expected);
    EXPECT_EQ(kernel.query_rows.value(), 64U);
  }
}

TEST(Engines, VllmsExpertKernelNeedsPowersOfTwoAndCodesOfAByte) {
  const auto plan = [](const dp::ExpertGemm& gemm, int tile_n = 64) {
    return dp::plan_vllm_expert_gemm(engines::policy, {4, 2, 8, 16}, gemm, {"e", {128}, {tile_n}});
  };
  dp::ExpertGemm gemm = {256, 512, false, {dp::formats::fp8_128x128}, Type::fp16, 48};
  EXPECT_TRUE(refuses(plan(gemm), Code::not_power_of_two, "tile_k", 48, 32));
  gemm.tile_k = 64;
  EXPECT_TRUE(refuses(plan(gemm, 96), Code::not_power_of_two, "tile", 96, 64));
  for (const dp::BlockFormat& format : {dp::formats::onnx_4bit(), dp::formats::mlx_mxfp8}) {
    gemm.input.format = format;
    EXPECT_TRUE(lacks(plan(gemm), "this format"));
  }
}

// Two rows of two experts make two tiles of four entries.
TEST(Engines, ShortExpertTablesAreRefusedAndLeftAlone) {
  std::vector<std::int32_t> entries(12, 7);
  const int ids[] = {0, 1};
  const auto write = [&](int tokens, int rows, int tiles) {
    return dp::write_vllm_expert_tables(
        {tokens, 1, 2, 4}, ids, {entries.data(), rows, &entries[8], tiles, &entries[10], 2});
  };
  EXPECT_TRUE(refuses(write(2, 7, 2), Code::short_buffer, "entries of sorted_rows", 7, 8));
  EXPECT_TRUE(refuses(write(2, 8, 1), Code::short_buffer, "entries of tile_experts", 1, 2));
  EXPECT_TRUE(refuses(write(1, 8, 2), Code::mismatch, "number of expert ids", 2, 1));
  EXPECT_TRUE(refuses(write(-1, 8, 2), Code::negative, "tokens", -1, 0));
  EXPECT_EQ(entries, std::vector<std::int32_t>(12, 7));
}

TEST(Engines, AStepWithoutTokensHasNoPaddedRowsAndNeedsNoTables) {
  const std::vector<int> none;
  const auto rows = dp::write_vllm_expert_tables({0, 2, 8, 16}, none, {});
  ASSERT_TRUE(rows);
  EXPECT_EQ(*rows, 0U);
  const int one[] = {0};
  const dp::VllmExpertTables tables = {nullptr, 0, nullptr, 0, nullptr, 0};
  EXPECT_EQ(dp::write_vllm_expert_tables({1, 1, 8, 16}, one, tables).error().code,
            Code::short_buffer);
}

}  // namespace
}  // namespace engines_test
