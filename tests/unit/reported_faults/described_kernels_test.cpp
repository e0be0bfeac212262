// Faults that were reported in the kernels of real engines, each named after its report. A test
// only describes the kernel and its tensors, as a user who knows nothing of the fault would.
#include <dispatchplan/dispatchplan.hpp>

#include "support/expect.hpp"

namespace described_kernels_test {
namespace {

using dp::along_x;
using dp::along_y;
using dp::whole;
using namespace dp::devices;

constexpr dp::Kernel per_row = dp::Kernel{"per_row"}.with_group_size({128}).with_tile({1});

template <class Plan>
dp::KernelLaunch first_of(const dp::Result<Plan>& plan) {
  return dp::launches(*plan)[0];
}

TEST(DescribedKernelFaults, RmsNormOverLongRows) {
  const dp::Problem norm{
      per_row, {4096}, {dp::reads("x", Type::fp16, {4096, 528384}, {along_x, whole})}};
  const dp::Policy narrow{h100, Width::i32};
  EXPECT_TRUE(refuses(dp::plan_problem(narrow, norm), Code::index_limit, "last offset",
                      int64_t{4096} * 528384 - 1, INT32_MAX));
  EXPECT_EQ(dp::plan_problem(narrow.with_pieces(), norm)->piece_count(), 2U);
}

// The pool is read through a page table, so one short request can reach any page.
TEST(DescribedKernelFaults, Vllm47671And50427) {
  const dp::Tensor pages = dp::reads("pool", Type::fp8_e4m3, {163000, 480, 576});
  const dp::Tensor all_layers =
      dp::reads("pool", Type::bf16, {2067, 9216}).with_strides({1039680, 1});
  for (const auto& [pool, last] : {std::pair{pages, int64_t{163000} * 480 * 576 - 1},
                                   {all_layers, int64_t{2066} * 1039680 + 9215}}) {
    const auto plan =
        dp::plan_problem({h100, Width::i32, dp::Split}, dp::Problem{per_row, {1}, {pool}});
    EXPECT_TRUE(refuses(plan, Code::index_limit, "last offset", last, INT32_MAX));
    EXPECT_STREQ(plan.error().tensor, "pool");
    EXPECT_TRUE(dp::plan_problem({h100, Width::i64}, dp::Problem{per_row, {1}, {pool}}));
    EXPECT_TRUE(dp::plan_problem(
        {h100, Width::i32}, dp::Problem{per_row, {1}, {pool.with_limit(dp::OffsetLimit::i64)}}));
  }
}

TEST(DescribedKernelFaults, LigerKernel1248) {
  const dp::Problem rows{
      per_row, {1079839}, {dp::writes("routed", Type::bf16, {1079839, 2048}, {along_x, whole})}};
  EXPECT_EQ(dp::plan_problem({h100, Width::i32}, rows).error().value, int64_t{1079839} * 2048 - 1);
  const auto plan = dp::plan_problem({h100, Width::i32, dp::Split}, rows);
  ASSERT_EQ(plan->launch_count(), 2U);
  EXPECT_EQ(dp::launches(*plan)[1].tensors[0].binding.offset_bytes, uint64_t{539920} * 2048 * 2);
}

TEST(DescribedKernelFaults, Cutlass1921) {
  const dp::Kernel persistent = per_row.with_cluster({4, 2}).with_max_clusters(15);
  const dp::Xyz<uint32_t> groups =
      first_of(dp::plan_problem({h100, Width::i32, dp::Loop}, dp::Problem{persistent, {32, 32}}))
          .launch.groups;
  EXPECT_EQ((Numbers{groups.x % 4, groups.y % 2, groups.x * groups.y}), (Numbers{0, 0, 120}));
  EXPECT_TRUE(
      refuses(dp::audit({h100, Width::i32, dp::Loop}, dp::Problem{persistent, {32, 32}}, {12, 11}),
              Code::not_multiple, "group count", 11, 2, 1));
}

TEST(DescribedKernelFaults, Cutlass1523) {
  const dp::Policy policy{h100, Width::i64};
  const dp::Kernel tma = per_row.with_tile({128, 128}).with_stride_alignment_bytes(16);
  const auto plan = [&](int m) {
    return dp::plan_problem(
        policy,
        dp::Problem{
            tma,
            {m, 2048},
            {dp::writes("c", Type::fp8_e4m3, {m, 2048}, {along_x, along_y}).with_strides({1, m})}});
  };
  EXPECT_TRUE(refuses(plan(2), Code::not_multiple, "stride in bytes", 2, 16, 1));
  EXPECT_STREQ(plan(2).error().tensor, "c");
  EXPECT_TRUE(plan(16));

  dp::GemmRequest request{2, 2048, 2048};
  request.a.type = request.b.type = request.c.type = Type::fp8_e4m3;
  request.c.transposed = true;
  dp::GemmKernel gemm{128, 128, 128};
  gemm.stride_alignment_bytes = 16;
  EXPECT_TRUE(refuses(dp::plan_gemm(policy, request, gemm), Code::not_multiple, "stride in bytes",
                      2, 16, 2));
}

TEST(DescribedKernelFaults, TilelangAscend996) {
  const auto plan = [](int tile, int columns) {
    const dp::Kernel copy = per_row.with_tile({tile, 16}).with_stride_alignment_bytes(32);
    return dp::plan_problem(
        {ascend_910b, Width::i64},
        dp::Problem{
            copy, {columns, 64}, {dp::reads("a", Type::fp32, {64, columns}, {along_y, along_x})}});
  };
  EXPECT_TRUE(refuses(plan(4, 64), Code::not_multiple, "bytes in a row of a tile", 16, 32, 1));
  EXPECT_TRUE(refuses(plan(4, 4), Code::not_multiple, "stride in bytes", 16, 32, 0));
  EXPECT_TRUE(plan(8, 64) && plan(8, 8));
}

TEST(DescribedKernelFaults, NumbaCudaMlir143) {
  const auto plan = [](const dp::Limits& device, int dynamic_bytes, int static_bytes) {
    return dp::plan_problem(
        {device, Width::i32},
        dp::Problem{per_row.with_shared_bytes(dynamic_bytes).with_static_shared_bytes(static_bytes),
                    {1}});
  };
  EXPECT_FALSE(first_of(plan(h100, 49152, 0)).launch.shared_opt_in);
  const dp::Launch launch = first_of(plan(h100, 49152, 16)).launch;
  EXPECT_TRUE(launch.shared_opt_in && launch.shared_bytes == 49152);
  EXPECT_TRUE(refuses(plan(cuda, 49152, 16), Code::device_limit, "shared bytes", 49168, 49152));
  // These are the most bytes that nvcc 13.0 compiles for sm_80, sm_90a and sm_120a.
  EXPECT_TRUE(refuses(plan(dp::devices::sm_80, 0, 49153), Code::device_limit, "static shared bytes",
                      49153, 49152));
  for (const auto& [device, most] : {std::pair{h100, 232448}, {dp::devices::sm_120, 101376}}) {
    EXPECT_TRUE(plan(device, 0, most));
    EXPECT_TRUE(
        refuses(plan(device, 0, most + 1), Code::device_limit, "shared bytes", most + 1, most));
  }
}

TEST(DescribedKernelFaults, LlamaCpp3938) {
  const dp::Policy policy{metal, Width::u32};
  EXPECT_EQ(first(policy.plan_dispatch({1}, {1}, {32}, 4)).shared_bytes, 16U);
  EXPECT_EQ(first_of(dp::plan_problem(policy, dp::Problem{per_row.with_shared_bytes(140), {1}}))
                .launch.shared_bytes,
            144U);
  EXPECT_TRUE(refuses(dp::audit(policy, {{1}, {1}, {32}, {1}, 4}), Code::not_multiple,
                      "shared bytes", 4, 16));
}

TEST(DescribedKernelFaults, MlxVlm1799) {
  const dp::Policy policy{metal, Width::u32};
  const dp::Kernel pipeline = per_row.with_group_size({1024}).with_max_threads(896);
  EXPECT_TRUE(refuses(dp::plan_problem(policy, dp::Problem{pipeline, {1}}), Code::device_limit,
                      "threads per group", 1024, 896));
  EXPECT_EQ(dp::fit_group_size(policy, pipeline, 1024).raw(), 896);
}

TEST(DescribedKernelFaults, LlamaCpp28382) {
  const dp::Tensor view =
      dp::reads("view", Type::u8, {100}, {along_x}).with_block_bytes(18).with_offset_bytes(432);
  const dp::Policy policy{webgpu, Width::u32};
  const dp::Binding planned =
      first_of(dp::plan_problem(policy, dp::Problem{per_row.with_adds_remainders(), {100}, {view}}))
          .tensors[0]
          .binding;
  for (const dp::Binding& binding : {planned, *dp::bind_at(webgpu, 432, 1800, 18)}) {
    EXPECT_EQ((Numbers{binding.offset_bytes, binding.remainder_bytes, binding.size_bytes}),
              (Numbers{0, 432, 2232}));
  }
  EXPECT_TRUE(refuses(dp::plan_problem(policy, dp::Problem{per_row, {100}, {view}}),
                      Code::not_multiple, "offset in bytes", 432, 256));
}

// A tile is 8 queries over all 131072 keys, and the engine's budget is 2^24 scores for one launch.
TEST(DescribedKernelFaults, LlamaCpp27076) {
  const dp::Kernel attention =
      per_row.with_tile({8}).with_max_tiles(dp::Size{1 << 24} / (8 * 131072));
  const dp::Policy policy{vulkan, Width::u32};
  Numbers bases;
  for (const dp::KernelLaunch& next :
       dp::launches(*dp::plan_problem(policy.with_pieces(), dp::Problem{attention, {512}}))) {
    EXPECT_EQ(next.launch.groups.x, 16U);
    bases.push_back(next.launch.base.x);
  }
  EXPECT_EQ(bases, (Numbers{0, 128, 256, 384}));
  EXPECT_TRUE(refuses(dp::plan_problem(policy, dp::Problem{attention, {512}}), Code::device_limit,
                      "tiles in one launch", 64, 16));
}

TEST(DescribedKernelFaults, MaliG52) {
  dp::Limits mali = vulkan;
  mali.max_group_threads = mali.max_group_size.x = 384;
  const dp::Policy policy{mali, Width::u32};
  const dp::Kernel tree = per_row.with_power_of_two_group();
  EXPECT_EQ(dp::fit_group_size(policy, tree, 512).raw(), 256);
  EXPECT_TRUE(
      refuses(dp::plan_problem(
                  policy, dp::Problem{tree.with_group_size({policy.fit_group_size(512)}), {1}}),
              Code::not_power_of_two, "threads per group", 384, 256));
}

}  // namespace
}  // namespace described_kernels_test
