// Temporary memory is large enough, padding is harmless, and each device accepts the bindings.
#include <dispatchplan/device/live.hpp>
#include <dispatchplan/layout/arena.hpp>
#include <dispatchplan/ops/elementwise.hpp>
#include <dispatchplan/ops/gemm/plan.hpp>
#include <dispatchplan/ops/linear.hpp>
#include <dispatchplan/ops/reduce.hpp>

#include "obvious.hpp"

namespace memory_test {
namespace {

TEST(Defaults, AReductionOfFp64NeedsItsPartialType) {
  dp::ReduceRequest request{1, 4096, dp::ReduceOp::sum, Type::fp64};
  EXPECT_TRUE(needs(dp::plan_reduce(h100, request), "partial_type"));
  request.partial_type = Type::fp64;
  const auto plan = dp::plan_reduce(h100, request);
  EXPECT_EQ((Numbers{plan->scratch_bytes,
                     binding_of(launches_of(plan, "reduce_partials").at(0), "output").size_bytes}),
            (Numbers{2 * sizeof(double), sizeof(double)}));
}

TEST(Defaults, AMaximumOfIntegersIsPaddedWithTheLeastOne) {
  dp::ReduceRequest request{1, 4096, dp::ReduceOp::maximum, Type::i32};
  EXPECT_TRUE(needs(dp::plan_reduce(h100, request), "partial_type"));
  request.partial_type = Type::i32;
  EXPECT_EQ((*dp::plan_reduce(h100, request))[1].fill_bits, static_cast<uint32_t>(INT32_MIN));
}

TEST(Defaults, ASplitGemmOfFp64NeedsItsPartialType) {
  dp::GemmRequest request{64, 64, 4096, dp::ReductionOrder::ordered, 4};
  request.a.type = request.b.type = request.c.type = Type::fp64;
  EXPECT_TRUE(needs(dp::plan_gemm(h100, request, {64, 64, 64}), "partial_type"));
  request.partial_type = Type::fp64;
  EXPECT_EQ(dp::plan_gemm(h100, request, {64, 64, 64})->workspace_bytes,
            4 * 64 * 64 * sizeof(double));
}

TEST(Defaults, ASplitLinearLayerOfFp64NeedsItsPartialType) {
  dp::LinearRequest request{64, 64, 4096, {dp::formats::plain(Type::fp64)}, Type::fp64, Type::fp64};
  request.split = dp::splits::fixed_count(4);
  const dp::Kernel kernel{"gemm", {128}, {64, 64}};
  EXPECT_TRUE(needs(dp::plan_linear(h100, request, kernel), "partial_type"));
  request.partial_type = Type::fp64;
  EXPECT_EQ(dp::plan_linear(h100, request, kernel)->workspace_bytes(),
            4 * 64 * 64 * sizeof(double));
}

TEST(Defaults, AnEmptyRowHasAGroupButNoItem) {
  const dp::Launch launch = launches_of(dp::plan_reduce(h100, {4, 0}), "reduce").at(0).launch;
  EXPECT_EQ((std::vector{numbers(launch.groups), numbers(launch.extent)}),
            (std::vector<Numbers>{{1, 4, 1}, {0, 4, 1}}));
}

// These are the bits of the lowest float, and of minus infinity.
TEST(Defaults, WebGpuPadsWithoutInfinities) {
  const dp::ReduceRequest request{8, 1000, dp::ReduceOp::maximum};
  EXPECT_EQ((*dp::plan_reduce(webgpu, request))[0].fill_bits, 0xff7fffff);
  EXPECT_EQ((*dp::plan_reduce(h100, request))[0].fill_bits, 0xff800000);
}

// The passes leave 2442 values, then 2, and then 1.
TEST(Defaults, AReductionOnWebGpuReadsAndWritesDifferentBuffers) {
  const auto plan = dp::plan_reduce(webgpu, {1, 5'000'000});
  const dp::KernelLaunch middle = launches_of(plan, "reduce_partials").at(0);
  const dp::TensorRange& from = middle.tensors[0];
  const dp::TensorRange& to = middle.tensors[1];
  EXPECT_EQ((Numbers{from.segment, to.segment, plan->second_scratch_bytes}), (Numbers{0, 1, 8}));
  // A host that has only one scratch buffer is right too.
  EXPECT_LE(to.binding.offset_bytes + to.binding.size_bytes, from.binding.offset_bytes);
}

TEST(Defaults, LiveBuffersOnWebGpuGetDifferentArenas) {
  const dp::ArenaBuffer buffers[] = {{"input", 4096, 0, 0}, {"output", 4096, 0, 0}};
  dp::ArenaPlace places[2];
  EXPECT_EQ(dp::plan_arena(dp::devices::vulkan, {buffers, 2, places})->arenas, 1U);
  EXPECT_EQ(dp::plan_arena(dp::devices::webgpu, {buffers, 2, places})->arenas, 2U);
  EXPECT_NE(places[0].arena, places[1].arena);
}

TEST(Defaults, ARegionBehindAnotherNeedsItsAlignment) {
  const auto layout = [](dp::OptionalSize alignment) {
    return dp::WorkspaceBuilder{}.add("flags", 3).add("sums", 64, alignment).finish();
  };
  EXPECT_TRUE(needs(layout({}), "alignment"));
  EXPECT_EQ(layout(4)->regions[1].offset_bytes, 4U);
}

// The names are those of metal-cpp.
// NOLINTBEGIN(readability-identifier-naming)
struct MetalDevice {
  struct Threads {
    uint64_t width, height, depth;
  };
  static Threads maxThreadsPerThreadgroup() { return {1024, 1024, 1024}; }
  static uint64_t maxThreadgroupMemoryLength() { return 32768; }
  static uint64_t maxBufferLength() { return 1 << 30; }
};
// NOLINTEND(readability-identifier-naming)

TEST(Defaults, MetalBindsWhereEveryMacCan) {
  MetalDevice device;
  const dp::Binding view = *dp::bind_at(dp::limits_from_metal(device), 256 + 16, 64);
  EXPECT_EQ((Numbers{view.offset_bytes, view.remainder_bytes}), (Numbers{256, 16}));
}

TEST(Defaults, VulkanBindsWholeWords) {
  const auto plan = dp::plan_elementwise({dp::devices::vulkan, Width::u32}, {{3}, {{Type::fp16}}});
  EXPECT_EQ(binding_of(launches_of(plan, "elementwise").at(0), "0").size_bytes, 8U);
}

TEST(Defaults, VulkansLimitsNeedItsMemory) {
  const auto from_vulkan = [](auto... structs) -> decltype(dp::limits_from_vulkan(structs...)) {
    return {};
  };
  static_assert(!std::is_invocable_v<decltype(from_vulkan), int> &&
                std::is_invocable_v<decltype(from_vulkan), int, int>);
}

}  // namespace
}  // namespace memory_test
