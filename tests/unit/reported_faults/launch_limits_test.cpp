// Launch faults that were reported in real engines, each named after its report. The inputs are the
// reports'; the right answers follow from the limits. Where a report gives a grid, the audit finds
// it.
#include <dispatchplan/dispatchplan.hpp>

#include "support/expect.hpp"

namespace launch_limits_test {
namespace {

using namespace dp::devices;

dp::Policy on(const dp::Limits& device, dp::Oversize oversize = dp::Refuse,
              Width index = Width::i64) {
  return {device, index, oversize};
}

/// What the audit says of a kernel with one item per thread.
Code verdict(const dp::Policy& policy, const dp::Sizes& extent, const dp::Sizes& size,
             const dp::Sizes& grid) {
  return dp::audit(policy, {extent, size, size, grid}).error().code;
}

uint64_t total(const Numbers& grid) { return grid[0] * grid[1] * grid[2]; }

TEST(LaunchLimitFaults, Onnxruntime28772Sglang23609FlagGems5410) {
  EXPECT_TRUE(skips(dp::plan_gather(on(webgpu), {{100, 128}, {0}, dp::formats::onnx_4bit()})));
  for (const auto& [device, size] : {std::pair{webgpu, 64}, {cuda, 256}, {ascend_910b, 1024}}) {
    EXPECT_TRUE(skips(on(device).plan_dispatch({0}, {size})));
    EXPECT_EQ(verdict(on(device), {0}, {size}, {0}), Code::zero_groups);
  }
}

TEST(LaunchLimitFaults, Candle3604) {
  const dp::Size count = dp::Size{128} * 8192 * 32 * 128;
  EXPECT_EQ(groups(on(cuda).plan_dispatch({count}, {1024})), (Numbers{1 << 22, 1, 1}));
  EXPECT_TRUE(refuses(on(cuda, dp::Refuse, Width::u32).plan_dispatch({count}, {1024}),
                      Code::index_limit, "extent", two_to(32), UINT32_MAX, 0));
  EXPECT_EQ(verdict(on(cuda), {count}, {1024}, {0}), Code::zero_groups);
}

TEST(LaunchLimitFaults, Mlx4250) {
  EXPECT_EQ((Numbers{groups(on(metal).plan_dispatch({32}, {64}))[0],
                     groups(on(metal).plan_dispatch({96}, {64}))[0]}),
            (Numbers{1, 2}));
  EXPECT_EQ(verdict(on(metal), {32}, {64}, {0}), Code::zero_groups);
  EXPECT_EQ(verdict(on(metal), {96}, {64}, {1}), Code::dropped_tail);
}

TEST(LaunchLimitFaults, Vllm49087) {
  EXPECT_EQ(first(on(cuda).plan_dispatch({100}, {256})).tail().x, 100U);
  const dp::Launch launch = first(on(cuda).plan_dispatch({600}, {256}));
  EXPECT_EQ((Numbers{launch.groups.x, launch.tail().x}), (Numbers{3, 88}));
  EXPECT_EQ(verdict(on(cuda), {600}, {256}, {2}), Code::dropped_tail);
}

TEST(LaunchLimitFaults, LlamaCpp10213) {
  const dp::Parts parts = *dp::partition(301, 4 * 132);
  EXPECT_EQ((Numbers{parts.size(), parts.per_part}), (Numbers{301, 1}));
}

TEST(LaunchLimitFaults, Onnxruntime24020) {
  EXPECT_TRUE(refuses(dp::audit(on(webgpu), {{1000}, {64}, {64}, {1000 + 63 / 64}}),
                      Code::surplus_groups, "group count", 1000, 16, 0));
}

TEST(LaunchLimitFaults, LlamaCpp23750Executorch20583) {
  for (const uint64_t count : {196608, 65536}) {
    EXPECT_EQ(total(groups(on(webgpu, dp::Fold, Width::u32).plan_dispatch({count}, {1}))), count);
    EXPECT_EQ(verdict(on(webgpu), {count}, {1}, {count}), Code::device_limit);
  }
  EXPECT_EQ(verdict(on(webgpu, dp::Fold), {65536}, {1}, {65535, 2}), Code::surplus_groups);
}

TEST(LaunchLimitFaults, Onnxruntime21687) {
  EXPECT_TRUE(refuses(on(webgpu).plan_dispatch({70000}, {1}, {64}), Code::device_limit,
                      "group count", 70000, 65535, 0));
  EXPECT_EQ(verdict(on(webgpu), {70000}, {1}, {265, 265}), Code::dropped_tail);
}

TEST(LaunchLimitFaults, FlashLinearAttention172Flashinfer3125) {
  EXPECT_TRUE(on(cuda).plan_dispatch({1, 1, 10922 * 6}, {1}));
  for (const auto& [y, z] : {std::pair{1, 10923 * 6}, {64, 65536}}) {
    EXPECT_TRUE(refuses(on(cuda).plan_dispatch({1, y, z}, {1}), Code::device_limit, "group count",
                        z, 65535, 2));
    EXPECT_EQ(verdict(on(cuda), {1, y, z}, {1}, {1, y, z}), Code::device_limit);
    EXPECT_EQ(groups(on(cuda, dp::Fold).plan_dispatch({1, y, z}, {1}))[0],
              static_cast<uint64_t>(y * z));
    EXPECT_EQ(groups(on(cuda, dp::LoopZ).plan_dispatch({1, y, z}, {1}))[2], 65535U);
    EXPECT_EQ(on(cuda, dp::Split).plan_dispatch({1, y, z}, {1})->size(), 2U);
  }
}

TEST(LaunchLimitFaults, TritonAscend16) {
  EXPECT_EQ(groups(on(ascend_910b, dp::Loop).plan_dispatch({8192, 8}, {1})), (Numbers{8192, 7, 1}));
  EXPECT_EQ(on(ascend_910b, dp::Split).plan_dispatch({8192, 8}, {1})->size(), 2U);
  EXPECT_TRUE(refuses(on(ascend_910b, dp::Fold).plan_dispatch({8192, 8}, {1}), Code::device_limit,
                      "groups in all", 65536, 65535));
  EXPECT_EQ(verdict(on(ascend_910b), {8192, 8}, {1}, {8192, 8}), Code::device_limit);
}

TEST(LaunchLimitFaults, RocmSystems2374) {
  EXPECT_EQ(groups(on(gfx942, dp::Split).plan_dispatch({two_to(40)}, {1024}))[0], 4194303U);
  EXPECT_EQ(verdict(on(gfx942), {two_to(40)}, {1024}, {1 << 30}), Code::device_limit);
  EXPECT_EQ(verdict(on(cuda), {two_to(40)}, {1024}, {1 << 30}), Code::ok);
}

TEST(LaunchLimitFaults, Fbgemm6016) {
  EXPECT_EQ(groups(on(gfx942, dp::LoopX).plan_dispatch({20000 * 128, 2047}, {128})),
            (Numbers{16392, 2047, 1}));
  EXPECT_EQ(verdict(on(gfx942, dp::LoopX), {20000 * 128, 2047}, {128}, {20000, 2047}),
            Code::device_limit);
}

TEST(LaunchLimitFaults, ComputeLibrary141) {
  const dp::Launch launch = first(on(opencl).plan_dispatch({757}, {8}));
  EXPECT_EQ((Numbers{launch.threads().x, launch.idle_items().x}), (Numbers{760, 3}));
}

TEST(LaunchLimitFaults, Mlx4534) {
  const dp::Launch launch = first(on(metal).plan_dispatch({24}, {1}, {256}));
  EXPECT_EQ((Numbers{launch.groups.x, launch.threads().x}), (Numbers{24, 6144}));
  EXPECT_EQ(verdict(on(metal), {6144}, {256}, {1}),
            Code::dropped_tail);  // 24 threads make one group.
}

TEST(LaunchLimitFaults, MlcLlm838LlamaCpp26383Caffe6239) {
  const dp::Policy kernel = on(dp::lowered(opencl, &dp::Limits::max_group_threads, 224));
  EXPECT_TRUE(refuses(on(webgpu).plan_dispatch({4096}, {512}), Code::device_limit, "group size",
                      512, 256, 0));
  EXPECT_EQ(on(opencl).fit_group_size(512).value(), 256U);
  EXPECT_EQ(dp::plan_elementwise(kernel, {{4096}, {{}}})->group_size, 224U);
  EXPECT_EQ(
      (std::vector{verdict(on(webgpu), {512}, {512}, {1}), verdict(on(opencl), {512}, {512}, {1}),
                   verdict(kernel, {256}, {256}, {1})}),
      std::vector(3, Code::device_limit));
}

// The tests of the GEMM choice see these candidates dropped.
TEST(LaunchLimitFaults, Sglang28038Tfjs4807) {
  dp::Limits browser = webgpu;
  browser.max_shared_bytes = 32768;
  EXPECT_TRUE(refuses(dp::plan_gemm(on(sm_121), {9, 9, 9}, {128, 256, 64, 3, 256, 0, 147456}),
                      Code::device_limit, "shared bytes", 147456, 101376));
  EXPECT_TRUE(refuses(dp::plan_gemm(on(browser), {9, 9, 9}, {64, 64, 128, 1, 256, 0, 65536}),
                      Code::device_limit, "shared bytes", 65536, 32768));
}

TEST(LaunchLimitFaults, TritonAscend302) {
  EXPECT_EQ(dp::solve_step({48000, 196608}, [](dp::Size step) { return step * 8; })->size, 24576U);
}

TEST(LaunchLimitFaults, FlashAttention2611) {
  EXPECT_EQ(dp::index_width({{410923, 16, 96}})->element_index, Width::i32);
  EXPECT_EQ(dp::index_width({{410923, 16, 96}, {9728, 96, 1}})->element_index, Width::u32);
}

TEST(LaunchLimitFaults, Bitsandbytes2071) {
  const auto plan = dp::plan_elementwise(
      on(cuda, dp::Split, Width::i32), {{128, 4096, 4096}, {{Type::u4}, {Type::bf16}}, {}, {}, 64});
  ASSERT_EQ(plan->size(), 2U);
  EXPECT_EQ((*plan)[1].offset_elements[0], 1U << 30);
}

TEST(LaunchLimitFaults, Aiter2517) {
  const dp::Size bytes = dp::Size{8401239} * 8 * 64;
  EXPECT_EQ(dp::index_width({{8401239, 8, 64}})->byte_index, Width::i64);
  EXPECT_TRUE(refuses(dp::narrow<uint32_t>(bytes, "bytes"), Code::too_large, "bytes", 4301434368,
                      UINT32_MAX));
}

TEST(LaunchLimitFaults, Aiter4743) {
  const auto plan = [](int m) {
    return dp::plan_gemm(on(gfx942, dp::Refuse, Width::i32), {m, 256, 12288}, {1, 256, 64});
  };
  EXPECT_TRUE(plan(174762));
  EXPECT_TRUE(refuses(plan(174763), Code::index_limit, "last offset", 2147487743, INT32_MAX));
}

TEST(LaunchLimitFaults, Aiter5643) {
  dp::GemmRequest request{149790, 7168, 64};  // 94208 bytes short of 2 GiB.
  request.c.limit = dp::OffsetLimit::i32_bytes;
  EXPECT_TRUE(dp::plan_gemm(on(gfx942), request, {2, 256, 64}));
  EXPECT_TRUE(refuses(dp::plan_gemm(on(gfx942), request, {256, 256, 64}), Code::index_limit,
                      "last byte offset", 2150629375, INT32_MAX));
}

/// A GEMM whose K is split.
dp::GemmRequest split_k(int m, int n, int k, int splits,
                        dp::ReductionOrder reduction = dp::ReductionOrder::ordered, int block = 1) {
  dp::GemmRequest request{m, n, k, reduction, splits};
  request.quant_block = block;
  return request;
}

TEST(LaunchLimitFaults, Vllm1295) {
  EXPECT_TRUE(refuses(dp::plan_gemm(on(cuda, dp::Refuse, Width::i32),
                                    split_k(16384, 32768, 4096, 8), {128, 128, 32}),
                      Code::index_limit, "last offset", UINT32_MAX, INT32_MAX));
}

TEST(LaunchLimitFaults, FlagTree1195Xnnpack10837) {
  EXPECT_EQ(dp::WorkspaceBuilder{}.add("blocks", dp::Size{147456U} * 32768U).finish()->total_bytes,
            4831838208U);
  EXPECT_TRUE(
      refuses(dp::WorkspaceBuilder{}.add("rows", dp::Size{65536} * 65540).finish(0, UINT32_MAX),
              Code::too_large, "workspace bytes", 4295229440, UINT32_MAX));
}

TEST(LaunchLimitFaults, Vllm40383) {
  const char buffer = 0;
  EXPECT_TRUE(refuses(
      dp::check_buffer(*dp::WorkspaceBuilder{}.add("all", 536346624).finish(), &buffer, 413138944),
      Code::short_buffer, "workspace buffer bytes", 413138944, 536346624));
}

TEST(LaunchLimitFaults, FlashAttention2337) {
  const dp::Size padded_bytes = dp::round_up(130, 128) * 4;
  const dp::Workspace layout =
      *dp::WorkspaceBuilder{}.add("sums", padded_bytes).add("gradients", padded_bytes, 4).finish();
  EXPECT_EQ((Numbers{layout.regions[1].offset_bytes, layout.total_bytes}), (Numbers{1024, 2048}));
}

TEST(LaunchLimitFaults, Onnxruntime25962And27853) {
  dp::Limits device = webgpu;
  device.max_binding_bytes = 256 << 20;
  const auto segments = dp::plan_segments(device, (257 << 20) / 1000, 8000);
  ASSERT_EQ(segments->size(), 2U);
  EXPECT_EQ((*segments)[1].binding.offset_bytes, 268416000U);  // 1048500 * 256
}

TEST(LaunchLimitFaults, LlamaCpp10984) {
  const dp::Binding binding =
      *dp::bind_at(dp::lowered(vulkan, &dp::Limits::binding_alignment_bytes, 16), 44040706, 100);
  EXPECT_EQ((Numbers{binding.offset_bytes, binding.remainder_bytes, binding.size_bytes}),
            (Numbers{44040704, 2, 104}));
}

TEST(LaunchLimitFaults, Sglang3345) {
  const dp::Parts shards = *dp::partition(18432, 32, 128);
  EXPECT_EQ((Numbers{shards.per_part, shards.size(), shards[28].count}), (Numbers{640, 29, 512}));
}

TEST(LaunchLimitFaults, Mlx3854And3445) {
  EXPECT_EQ(
      dp::plan_gemm(on(metal), split_k(1, 64, 64, 4, dp::ReductionOrder::ordered, 16), {32, 32, 32})
          ->split_k,
      2U);
  EXPECT_EQ(dp::plan_gemm(on(metal), split_k(1, 64, 544, 1, dp::ReductionOrder::ordered, 32),
                          {32, 32, 64})
                ->tail_k,
            32U);
}

TEST(LaunchLimitFaults, Onnxruntime26506) {
  const auto plan =
      dp::plan_gather(on(cuda), {{10, 24}, {1}, dp::formats::onnx_uint8(4, 16), 0, 1, true});
  EXPECT_EQ((Numbers{plan->scales_shape[1], plan->zero_points.bytes}), (Numbers{3, 20}));
}

TEST(LaunchLimitFaults, Triton9838TtMetal4599) {
  EXPECT_EQ(dp::tile_items(0, 32, 17).count, 17);
  const dp::ReducePass pass = (*dp::plan_reduce(
      on(cuda), {16, 2, dp::ReduceOp::maximum, Type::bf16, Type::bf16, 32, 32, 1}))[0];
  EXPECT_EQ((Numbers{pass.tail, pass.fill_bits}), (Numbers{2, 0xff80}));
}

TEST(LaunchLimitFaults, Vllm42240) {
  const auto plan = dp::plan_gemm(on(cuda), split_k(4, 7168, 4096, 4), {16, 64, 128});
  EXPECT_EQ((Numbers{(*plan)[0].zero.size(), (*plan)[0].sum.size(), plan->workspace_bytes}),
            (Numbers{0, 1, 4 * 4 * 7168 * 4}));
}

TEST(LaunchLimitFaults, Sglang38337) {
  for (const int m : {1, 16, 17, 100000}) {
    const auto plan = dp::plan_gemm(on(cuda, dp::Split, Width::i32),
                                    split_k(m, 512, 8192, 64, dp::ReductionOrder::batch_invariant),
                                    {16, 256, 64});
    EXPECT_EQ((Numbers{plan->split_k, plan->k_per_split}), (Numbers{64, 128}));
  }
}

}  // namespace
}  // namespace launch_limits_test
