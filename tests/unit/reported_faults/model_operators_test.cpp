// Faults that were reported in the attention, linear and expert layers of real engines.
#include <dispatchplan/compat/bucket_rules.hpp>

#include <dispatchplan/ops/gemm/plan.hpp>

#include "ops/attention_promise.hpp"
#include "ops/required.hpp"
#include "support/bound_bytes.hpp"
#include "support/expect.hpp"

namespace model_operators_test {
namespace {

using Ints = std::vector<int>;

const dp::Policy narrow{dp::devices::h100, Width::i32, dp::Split};
const dp::Policy wide{dp::devices::h100, Width::i64, dp::Split};

TEST(ModelOperatorFaults, Vllm47671) {
  const Ints keys = {5};
  const dp::AttentionRequest request =
      decoding({16, 1, 576, dp::paged_cache(163000, 480, Type::fp8_e4m3)});
  const auto plan = dp::plan_attention(narrow, request, {keys});
  EXPECT_TRUE(
      refuses(plan, Code::index_limit, "last offset", int64_t{163000} * 480 * 576 - 1, INT32_MAX));
  EXPECT_STREQ(plan.error().tensor, "key_pool");
  EXPECT_TRUE(dp::plan_attention(wide, request, {keys}));
}

TEST(ModelOperatorFaults, Vllm50427) {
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

TEST(ModelOperatorFaults, LigerKernel1248) {
  const auto plan = [](const dp::Policy& policy) {
    return dp::plan_expert_gemm(policy, {1079839, 1, 8, 64}, {2048, 64},
                                dp::Kernel{"experts", {128}, {64}});
  };
  EXPECT_TRUE(refuses(plan(narrow), Code::index_limit, "last offset", int64_t{1079840} * 2048 - 1,
                      INT32_MAX));
  EXPECT_STREQ(plan(narrow).error().tensor, "y");
  EXPECT_TRUE(plan(wide));
}

TEST(ModelOperatorFaults, TensorRtLlm15138) {
  const Ints keys = {4096};
  dp::AttentionRequest request = decoding({16, 1, 512, dp::paged_cache(1000, 64)});
  request.split = dp::splits::fixed_count(4);
  EXPECT_EQ(dp::plan_attention(wide, request, {keys})->workspace_bytes(), 131328U);
  request.kernel.query_rows = 128;
  EXPECT_EQ(dp::plan_attention(wide, request, {keys})->workspace_bytes(), 1050624U);
}

TEST(ModelOperatorFaults, MoreHeadsThanCoresOrNoCoreCount) {
  const dp::AttentionRequest request = decoding({32, 8, 64, dp::paged_cache(8000, 16)});
  for (const dp::Limits& device : {dp::devices::h100, dp::devices::webgpu}) {
    for (const Ints& keys : {Ints(17, 4096), Ints(300, 128), Ints{8192}}) {
      const auto plan = dp::plan_attention({device, Width::u32, dp::Fold}, request, {keys});
      EXPECT_GE(plan->work.work_items, keys.size());
      EXPECT_TRUE(keys.size() > 1 || plan->work.is_split);
    }
  }
}

TEST(ModelOperatorFaults, FlashInfer726) {
  dp::Limits device = dp::devices::webgpu;
  device.cores = 264;
  const dp::AttentionRequest request = decoding({32, 8, 128, dp::paged_cache(528, 16)});
  const auto graph = dp::plan_attention_bound({device, Width::u32}, request, {2, 264 * 16});
  EXPECT_NO_THROW(promise::lists_each_item(request, *graph, {{int64_t{264} * 16, 0}}));
}

TEST(ModelOperatorFaults, Vllm50065) {
  const uint64_t padded = dp::bucket_rules::vllm_graph.find(33 * 4)->size;
  ASSERT_EQ(padded, 136U);
  const dp::AttentionRequest request = decoding({32, 8, 128, dp::paged_cache(9000, 16)});
  const auto graph = dp::plan_attention_bound(wide, request, {33, 4096, padded});
  EXPECT_EQ(graph->launch_at(0).tensors[1].binding.size_bytes, 136U * 32 * 128 * 2);
  EXPECT_NO_THROW(promise::lists_each_item(
      request, *graph, {std::vector<int64_t>(33, 4096), std::vector<int64_t>(33, 4)}));
  EXPECT_EQ(dp::plan_expert_sort(wide, {padded, 8, 64, 16})->routed_rows, 136U * 8);
}

TEST(ModelOperatorFaults, OnnxRuntime28803) {
  const dp::Policy policy{dp::devices::webgpu, Width::u32, dp::Fold};
  const auto plan = dp::plan_indirect(policy.plan_dispatch({65536}, {1}));
  EXPECT_EQ(numbers(dp::indirect_groups(65536U, plan->max_groups)), (Numbers{32768, 2, 1}));
}

constexpr dp::Kernel tiled{"product", {128}, {128, 128}};
constexpr dp::Kernel per_column{"product", {128}, {64}};

// The kernel loads whole tiles of 128 rows, first of compact rows, and then through the table.
TEST(ModelOperatorFaults, LlamaCpp27792) {
  const auto compact = [](dp::Size allocated) {
    const dp::Tensor rows = dp::reads("rows", Type::fp32, {200, 512}, {dp::along_x, dp::whole});
    return dp::plan_problem(wide, dp::Problem{tiled.with_tile({128}).with_unmasked(),
                                              {200},
                                              {rows.with_allocated_bytes(allocated)}});
  };
  EXPECT_TRUE(
      refuses(compact(200 * 2048), Code::short_buffer, "allocated bytes", 200 * 2048, 256 * 2048));
  EXPECT_EQ(bound_bytes(compact(256 * 2048), "rows"), 256U * 2048);

  const auto plan =
      dp::plan_expert_gemm(wide, {100, 2, 8, 128}, {256, 512}, per_column.with_unmasked());
  EXPECT_EQ((Numbers{bound_bytes(plan, "x"), bound_bytes(plan, "y")}),
            (Numbers{101 * 1024, 201 * 512}));
  EXPECT_TRUE(refuses(dp::audit_allocation(*plan, "x", 100 * 1024), Code::short_buffer,
                      "allocated bytes", 100 * 1024, 101 * 1024));
  EXPECT_TRUE(dp::audit_allocation(*plan, "x", 101 * 1024));
  EXPECT_EQ(dp::audit_allocation(*plan, "z", 1 << 30).error().code, Code::unsupported);
  EXPECT_TRUE(
      refuses(dp::plan_expert_gemm(wide, {100, 2, 8, 128}, {200, 512}, per_column.with_unmasked()),
              Code::too_small, "stride", 200, 256, 0));
}

TEST(ModelOperatorFaults, PartialsThatAreStoredInWholeTiles) {
  const dp::GemmRequest request{200, 256, 4096, dp::ReductionOrder::ordered, 4};
  dp::GemmKernel kernel{128, 128, 64};
  EXPECT_EQ(dp::plan_gemm(wide, request, kernel)->workspace_bytes, 819200U);
  kernel.unmasked_partials = kernel.takes_strides = true;
  const auto plan = dp::plan_gemm(wide, request, kernel);
  EXPECT_EQ((Numbers{plan->workspace_bytes, bound_bytes(plan, "a")}),
            (Numbers{1048576, 200 * 8192}));
  EXPECT_EQ(numbers(plan->launch_at(1).tensors[0].strides), (Numbers{65536, 65536, 256, 1}));
  kernel.unmasked_partials = false;
  kernel.unmasked = true;
  EXPECT_EQ(bound_bytes(dp::plan_gemm(wide, request, kernel), "a"), 256U * 8192);

  dp::LinearRequest linear{200, 256, 4096};
  linear.split = dp::splits::fixed_count(4);
  EXPECT_EQ(
      dp::plan_linear(wide, linear, tiled.with_unmasked().with_takes_strides())->workspace_bytes(),
      1048576U);
}

TEST(ModelOperatorFaults, Vllm36807) {
  const dp::Kernel kernel = tiled.with_tile({64, 16}).with_whole_tiles();
  const auto plan = [&](int n, int k) {
    return dp::plan_linear(
        wide, with_field(dp::LinearRequest{16, n, k}, &dp::LinearRequest::tile_k, 16), kernel);
  };
  EXPECT_TRUE(refuses(plan(464, 232), Code::not_multiple, "N", 464, 64));
  EXPECT_TRUE(refuses(plan(512, 232), Code::not_multiple, "K", 232, 16));
  EXPECT_TRUE(plan(512, 240));
  const dp::Tensor w =
      dp::reads("w", Type::fp16, {512, 232}, {dp::along_x, dp::whole.padded_to(16)});
  EXPECT_TRUE(refuses(dp::plan_problem(wide, dp::Problem{kernel, {512, 16}, {w}}),
                      Code::not_multiple, "shape", 232, 16, 1));
}

// The window starts at key 976, which is the first of page 61, or at key 977 within it.
TEST(ModelOperatorFaults, OpenVino38034) {
  dp::AttentionRequest request = decoding({8, 8, 64, dp::paged_cache(65, 16)});
  request.window = 1024;
  request.cache.starts_at_window = true;
  EXPECT_EQ(numbers(dp::seen_keys(request, 2000)->pages), (Numbers{61, 64}));
  EXPECT_EQ(numbers(dp::seen_keys(request, 2001)->pages), (Numbers{61, 65}));
  EXPECT_EQ(numbers(dp::seen_keys(request, 2001)->keys), (Numbers{977, 1024}));
  const Ints keys = {2001};
  EXPECT_EQ(bound_bytes(dp::plan_attention(wide, request, {keys}), "page_table"), 65U * 4);
  request.cache.table_columns = 64;
  EXPECT_TRUE(refuses(dp::plan_attention(wide, request, {keys}), Code::too_large, "pages", 65, 64));
  EXPECT_TRUE(refuses(dp::plan_attention_bound(wide, request, {1, 9000}), Code::too_large, "pages",
                      65, 64));
}

}  // namespace
}  // namespace model_operators_test
