#include <dispatchplan/compat/ascend_tiling.hpp>
#include <dispatchplan/compat/bucket_rules.hpp>
#include <dispatchplan/compat/gfx950.hpp>
#include <dispatchplan/ops/gemm/plan.hpp>

#include "ops/required.hpp"
#include "support/expect.hpp"

namespace compat_test {
namespace {

constexpr dp::DispatchSizePolicy<int64_t> ascend{dp::devices::ascend_310p};

TEST(AscendTiling, HasTheKernelsFrozenLayout) {
  const auto plan = dp::plan_ascend_chunked(ascend, unreserved({{3, 1000, 32, 128, 96, 16}}));
  std::vector<uint32_t> words(17, 7);
  ASSERT_TRUE(dp::write_tiling_data(*dp::to_tiling_data(*plan, {0.5F, true}), words.data(), 64));
  EXPECT_EQ(words, (std::vector<uint32_t>{8, 262144, 229376, 1000, 16, 128, 32, 96, 64, 16, 3, 24,
                                          1, 0x3f000000, 128, 0, 7}));
  const dp::AscendTilingData other = *dp::to_tiling_data(*plan, {2, false, true});
  EXPECT_EQ((Numbers{other.has_gamma, other.debug}), (Numbers{0, 1}));
}

TEST(AscendTiling, CountsTheCoresLaunchedAndNotTheDevices) {
  const auto plan = dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 4, 64, 64}}));
  EXPECT_EQ((Numbers{dp::to_tiling_data(*plan, {})->vector_core_num, plan->cores}),
            (Numbers{4, 8}));
}

TEST(AscendTiling, RefusesWhatDoesNotFit) {
  EXPECT_TRUE(
      refuses(dp::to_tiling_data(
                  *dp::plan_ascend_chunked(ascend, unreserved({{1, two_to(32), 1, 64, 64}})), {}),
              Code::too_large, "tiling field t", two_to(32), UINT32_MAX));
  std::vector<char> buffer(63, 7);
  EXPECT_TRUE(refuses(dp::write_tiling_data({}, buffer.data(), 63), Code::short_buffer,
                      "tiling buffer bytes", 63, 64));
  EXPECT_TRUE(refuses(dp::write_tiling_data({}, nullptr, 64), Code::short_buffer,
                      "tiling buffer bytes", 0, 64));
  EXPECT_EQ(buffer, std::vector<char>(63, 7));
}

TEST(BucketRules, GiveThePublishedKeys) {
  const auto keys = [](const dp::BucketTable& rule) {
    Numbers found;
    for (const int m : {3, 17, 257, 1025, 4097}) {
      if (const auto bucket = rule.find(m)) found.push_back(bucket->key);
    }
    return found;
  };
  EXPECT_EQ(keys(dp::bucket_rules::aiter_fine), (Numbers{16, 32, 288, 1088, 4224}));
  EXPECT_EQ(keys(dp::bucket_rules::pow2_up), (Numbers{4, 32, 512, 2048, 8192}));
  EXPECT_EQ(keys(dp::bucket_rules::pow2_down), (Numbers{2, 16, 256, 1024, 4096}));
  EXPECT_EQ(keys(dp::bucket_rules::vllm_graph), (Numbers{4, 24, 272}));
}

TEST(BucketRules, FollowTheirDefinitionsAtEverySize) {
  for (uint64_t m = 1; m < 9000; ++m) {
    const auto up = [&](uint64_t step) { return (m + step - 1) / step * step; };
    const uint64_t graph = m <= 2 ? m : up(m <= 4 ? 4 : (m <= 256 ? 8 : 16));
    ASSERT_EQ(dp::bucket_rules::aiter_fine.find(m)->key,
              up(m <= 256 ? 16 : (m <= 1024 ? 32 : (m <= 4096 ? 64 : 128))));
    ASSERT_EQ(dp::bucket_rules::vllm_graph.find(m).value_or({}).key, m <= 512 ? graph : 0);
  }
  EXPECT_EQ(dp::bucket_rules::aiter_fine.find(INT64_MAX - 127)->key, uint64_t{INT64_MAX - 127});
  EXPECT_EQ(dp::bucket_rules::pow2_up.find(two_to(61) + 1)->key, uint64_t{1} << 62);
  EXPECT_FALSE(dp::bucket_rules::pow2_up.find(two_to(62) + 1));
  EXPECT_EQ(dp::bucket_rules::pow2_down.find(INT64_MAX)->key, uint64_t{1} << 62);
}

TEST(Gfx950, StopsAtTwoToThe31OnThatArchitectureOnly) {
  const auto plan = [](const dp::Limits& device, dp::Oversize oversize, int64_t m, int64_t n,
                       int64_t k) {
    dp::GemmRequest request{m, n, k};
    request.guard = dp::gfx950_guard;
    return dp::plan_gemm({device, Width::i64, oversize}, request, {256, 256, 64, 2, 256});
  };
  EXPECT_TRUE(plan(dp::devices::gfx950, dp::Refuse, INT32_MAX, 1, 1));
  EXPECT_TRUE(refuses(plan(dp::devices::gfx950, dp::Refuse, 65536, 32768, 64), Code::index_limit,
                      "M * N", two_to(31), INT32_MAX));
  EXPECT_TRUE(refuses(plan(dp::devices::gfx950, dp::Refuse, 16, 65536, 32768), Code::index_limit,
                      "max(M, N) * K * element bytes", two_to(32), UINT32_MAX));
  EXPECT_EQ(plan(dp::devices::gfx950, dp::Split, 65536, 32768, 64)->size(), 2U);
  EXPECT_EQ(plan(dp::devices::gfx942, dp::Refuse, 65536, 32768, 64)->size(), 1U);
}

TEST(AscendTiling, LeavesTheQueriesUnscaledByDefault) {
  EXPECT_EQ(
      dp::to_tiling_data(*dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 4, 64, 64}})), {})
          ->scale_value,
      1.0F);
}

TEST(AscendTiling, NamesEachFieldThatPasses32Bits) {
  dp::AscendTiling plan = *dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 4, 64, 64}}));
  const std::pair<uint64_t*, std::string> fields[] = {{&plan.block_dim, "vectorCoreNum"},
                                                      {&plan.buffer_bytes, "ubCalSize"},
                                                      {&plan.rest_bytes, "ubRestBytes"},
                                                      {&plan.dims.key_heads, "hqk"},
                                                      {&plan.dims.dk, "dk"},
                                                      {&plan.dims.value_heads, "hv"},
                                                      {&plan.dims.dv, "dv"},
                                                      {&plan.dims.chunk, "chunkSize"},
                                                      {&plan.num_chunks, "numChunks"},
                                                      {&plan.dims.batch, "b"},
                                                      {&plan.pad_size, "padSize"},
                                                      {&plan.v_step, "vStep"}};
  for (const auto& [field, name] : fields) {
    *field = two_to(32);
    EXPECT_TRUE(refuses(dp::to_tiling_data(plan, {}), Code::too_large, "tiling field " + name,
                        two_to(32), UINT32_MAX));
    *field = UINT32_MAX;
  }
  EXPECT_TRUE(dp::to_tiling_data(plan, {}));
}

}  // namespace
}  // namespace compat_test
