// A plan asks of the host only to launch.
#include <dispatchplan/ops/axes.hpp>
#include <dispatchplan/ops/chunked/gpu.hpp>
#include <dispatchplan/ops/gemm/plan.hpp>

#include "obvious.hpp"

namespace duties_test {
namespace {

using Names = std::vector<std::string>;

/// The kernels of a plan's launches, with "|" for each barrier.
template <class Plan>
Names order_of(const dp::Result<Plan>& plan) {
  Names order;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    if (next.waits) order.emplace_back("|");
    order.emplace_back(next.kernel);
  }
  return order;
}

TEST(Defaults, ABarrierPartsTwoPlans) {
  const dp::Tensor y = dp::writes("y", Type::i32, {1}, {dp::along_x});
  EXPECT_EQ(order_of(dp::plan_problem(cuda, dp::Problem{{"second", {64}, {64}}, {1}, {y}})),
            (Names{"|", "second"}));
  EXPECT_EQ(order_of(webgpu.with_pieces().plan_dispatch({65536}, {1})), (Names{"|", "", ""}));
}

TEST(Defaults, ZeroingIsALaunch) {
  dp::GemmRequest request{8, 64, 128, dp::ReductionOrder::atomic, 2};
  EXPECT_TRUE(needs(dp::plan_gemm(cuda, request, {8, 16, 64}), "has_zero_kernel"));
  request.has_zero_kernel = true;
  EXPECT_EQ(order_of(dp::plan_gemm(cuda, request, {8, 16, 64})), (Names{"|", "zero", "|", "gemm"}));
}

// N is cut, so the ranges of C interleave. Each of the two slices adds 1 to every element.
TEST(Defaults, ZeroingSparesTheOtherPieces) {
  dp::Limits narrow = dp::devices::cuda;
  narrow.max_groups.x = 2;
  dp::GemmRequest request{8, 64, 128, dp::ReductionOrder::atomic, 2};
  request.has_zero_kernel = true;
  dp::GemmKernel kernel{8, 16, 64};
  kernel.takes_strides = true;
  const dp::GemmPlan plan = *dp::plan_gemm({narrow, Width::i32, dp::Split}, request, kernel);
  ASSERT_EQ(plan.size(), 2U);
  std::vector<int> c(512, 7);
  for (const dp::KernelLaunch& next : dp::launches(plan)) {
    const uint64_t start = binding_of(next, "c").offset_bytes / 2;
    if (next.kernel == std::string{"zero"}) {
      for (uint64_t i = 0; i < next.launch.extent.x; ++i) {
        c.at(start + dp::strided_offset(i, next.piece.shape, next.tensors[0].strides)) = 0;
      }
      continue;
    }
    for (uint64_t i = 0; i < 256; ++i) {
      c.at(start + i / 32 * 64 + i % 32) += 2;
    }
  }
  EXPECT_EQ(c, std::vector<int>(512, 2));
}

TEST(Defaults, ZeroingComesBeforeTheSolve) {
  dp::ChunkedRequest request{{1, 4096, 32, 128, 128}};
  request.convention = dp::ChunkedConvention::fla_0_5;
  EXPECT_TRUE(needs(dp::plan_chunked(h100, request), "has_zero_kernel"));
  request.has_zero_kernel = true;
  const auto plan = dp::plan_chunked(h100, request);
  EXPECT_EQ(order_of(plan),
            (Names{"|", "zero", "|", "gate", "|", "solve", "|", "wu", "|", "scan", "|", "output"}));
  const dp::KernelLaunch zero = launches_of(plan, "zero").at(0);
  EXPECT_EQ((Numbers{zero.launch.extent.x, binding_of(zero, "a").size_bytes}),
            (Numbers{4096 * 32 * 64, 4096 * 32 * 64 * 2}));
}

TEST(Defaults, TheStateIsWrittenWithoutTokens) {
  dp::ChunkedRequest request{{4, 0, 32, 128, 128}};
  request.convention = dp::ChunkedConvention::fla_0_6_1;
  const auto plan = dp::plan_chunked(h100, request);
  EXPECT_EQ(order_of(plan), (Names{"|", "scan"}));
  const dp::KernelLaunch scan = launches_of(plan, "scan").at(0);
  EXPECT_EQ((Numbers{scan.launch.groups.x, binding_of(scan, "final_state").size_bytes}),
            (Numbers{4 * 32 * 2, 4 * 32 * 128 * 128 * sizeof(float)}));
}

}  // namespace
}  // namespace duties_test
