// Faults that were reported in the attention, experts and indirect dispatches of real engines.
#include <dispatchplan/compat/bucket_rules.hpp>

#include "ops/attention_promise.hpp"
#include "ops/required.hpp"
#include "support/expect.hpp"

namespace {

using Ints = std::vector<int>;

const dp::Policy narrow{dp::devices::h100, Width::i32, dp::Split};
const dp::Policy wide{dp::devices::h100, Width::i64, dp::Split};

TEST(ModelCases, Vllm47671) {
  const Ints keys = {5};
  const dp::AttentionRequest request =
      decoding({16, 1, 576, dp::paged_cache(163000, 480, Type::fp8_e4m3)});
  const auto plan = dp::plan_attention(narrow, request, {keys});
  EXPECT_TRUE(
      refuses(plan, Code::index_limit, "last offset", int64_t{163000} * 480 * 576 - 1, INT32_MAX));
  EXPECT_STREQ(plan.error().tensor, "key_pool");
  EXPECT_TRUE(dp::plan_attention(wide, request, {keys}));
}

TEST(ModelCases, Vllm50427) {
  const Ints keys = {5};
  dp::AttentionRequest request = decoding({16, 1, 576, dp::paged_cache(2066, 16)});
  request.cache.page_stride_elements = 1039680;
  EXPECT_TRUE(dp::plan_attention(narrow, request, {keys}));
  request.cache.pages = 2067;
  EXPECT_TRUE(refuses(dp::plan_attention(narrow, request, {keys}), Code::index_limit, "last offset",
                      int64_t{2066} * 1039680 + 9215, INT32_MAX));
  request.cache.limit = dp::OffsetLimit::i64;
  EXPECT_TRUE(dp::plan_attention(narrow, request, {keys}));
}

TEST(ModelCases, LigerKernel1248) {
  const auto plan = [](const dp::Policy& policy) {
    return dp::plan_expert_gemm(policy, {1079839, 1, 8, 64}, {2048, 64},
                                dp::Kernel{"experts", {128}, {64}});
  };
  EXPECT_TRUE(refuses(plan(narrow), Code::index_limit, "last offset", int64_t{1079840} * 2048 - 1,
                      INT32_MAX));
  EXPECT_STREQ(plan(narrow).error().tensor, "y");
  EXPECT_TRUE(plan(wide));
}

TEST(ModelCases, TensorRtLlm15138) {
  const Ints keys = {4096};
  dp::AttentionRequest request = decoding({16, 1, 512, dp::paged_cache(1000, 64)});
  request.split = dp::splits::fixed_count(4);
  EXPECT_EQ(dp::plan_attention(wide, request, {keys})->workspace_bytes(), 131328U);
  request.kernel.query_rows = 128;
  EXPECT_EQ(dp::plan_attention(wide, request, {keys})->workspace_bytes(), 1050624U);
}

TEST(ModelCases, MoreHeadsThanCoresOrNoCoreCount) {
  const dp::AttentionRequest request = decoding({32, 8, 64, dp::paged_cache(8000, 16)});
  for (const dp::Limits& device : {dp::devices::h100, dp::devices::webgpu}) {
    for (const Ints& keys : {Ints(17, 4096), Ints(300, 128), Ints{8192}}) {
      const auto plan = dp::plan_attention({device, Width::u32, dp::Fold}, request, {keys});
      EXPECT_GE(plan->work.work_items, keys.size());
      EXPECT_TRUE(keys.size() > 1 || plan->work.is_split);
    }
  }
}

TEST(ModelCases, FlashInfer726) {
  dp::Limits device = dp::devices::webgpu;
  device.cores = 264;
  const dp::AttentionRequest request = decoding({32, 8, 128, dp::paged_cache(528, 16)});
  const auto graph = dp::plan_attention_bound({device, Width::u32}, request, {2, 264 * 16});
  EXPECT_NO_THROW(promise::lists_each_item(request, *graph, {{int64_t{264} * 16, 0}}));
}

TEST(ModelCases, Vllm50065) {
  const uint64_t padded = dp::bucket_rules::vllm_graph.find(33 * 4)->size;
  ASSERT_EQ(padded, 136U);
  const dp::AttentionRequest request = decoding({32, 8, 128, dp::paged_cache(9000, 16)});
  const auto graph = dp::plan_attention_bound(wide, request, {33, 4096, padded});
  EXPECT_EQ(graph->launch_at(0).tensors[1].binding.size_bytes, 136U * 32 * 128 * 2);
  EXPECT_NO_THROW(promise::lists_each_item(
      request, *graph, {std::vector<int64_t>(33, 4096), std::vector<int64_t>(33, 4)}));
  EXPECT_EQ(dp::plan_expert_sort(wide, {padded, 8, 64, 16})->routed_rows, 136U * 8);
}

TEST(ModelCases, OnnxRuntime28803) {
  const dp::Policy policy{dp::devices::webgpu, Width::u32, dp::Fold};
  const auto plan = dp::plan_indirect(policy.plan_dispatch({65536}, {1}));
  EXPECT_EQ(numbers(dp::indirect_groups(65536U, plan->max_groups)), (Numbers{32768, 2, 1}));
}

}  // namespace
