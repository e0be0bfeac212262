// Candidates that are dropped or refused, and the default ones.
#include <dispatchplan/text/string.hpp>

#include "gemm_choice_fixture.hpp"
#include "support/manual.hpp"

namespace gemm_candidates_test {
namespace {

using namespace choice_test;

// sglang 28038
TEST(GemmChoice, DropsATileThatExceedsSharedMemoryOnSm121) {
  const Policy policy{devices::sm_121, IndexWidth::i32};
  const GemmRequest request = ordered(4096, 4096, 4096);
  const auto ranking = rank_gemm(policy, request, {wide, square}, 2, on_unknown);
  ASSERT_EQ(ranking->size(), 1U);
  EXPECT_EQ((*ranking)[0].index, 1U);
  EXPECT_STREQ(
      message(choose_gemm(policy, request, {tall, wide}, on_unknown).error()).c_str(),
      "shared bytes (candidate 1) is 147456, above the device's limit of 101376: no candidate "
      "fits, and this one misses by least; add a smaller kernel");
}

// tfjs 4807
TEST(GemmChoice, TakesASmallerTileOrRefusesOnWebGpu) {
  Limits limits = devices::webgpu;
  limits.max_shared_bytes = 32768;
  const Policy policy{limits, IndexWidth::u32};
  constexpr GemmKernel big = {128, 128, 64, 1, 256, 0, 65536};
  constexpr GemmKernel fitting = {64, 64, 64, 1, 256, 0, 32768};
  EXPECT_EQ(choose_gemm(policy, {2048, 2048, 2048}, {big, fitting}, on_unknown)->index, 1U);
  EXPECT_EQ(fault(choose_gemm(policy, {2048, 2048, 2048}, {big}, on_unknown)),
            fault(ErrorCode::device_limit, "shared bytes", 65536, 32768));
}

TEST(GemmChoice, TheNearestMissExceedsItsLimitByTheLeastFactor) {
  const Policy policy{devices::webgpu, IndexWidth::u32};

  for (uint32_t nearest = 0; nearest < 64; ++nearest) {
    GemmKernels kernels;
    for (uint32_t index = 0; index < 64; ++index) {
      // One thread in 256 is a worse miss than 32 bytes in 16384. Of equals, the first is named.
      kernels.push_back(index < nearest ? GemmKernel{8, 8, 8, 1, 257}
                                        : GemmKernel{8, 8, 8, 1, 64, 0, 16416});
    }
    const auto refused = choose_gemm(policy, {8, 8, 8}, kernels, on_unknown);
    EXPECT_EQ(fault(refused), fault(ErrorCode::device_limit, "shared bytes", 16416, 16384));
    EXPECT_EQ(refused.error().entry, nearest);
  }
  const Limits tiny = lowered(devices::webgpu, &Limits::max_shared_bytes, 1);
  EXPECT_STREQ(choose_gemm({tiny, IndexWidth::u32}, {8, 8, 8},
                           {{8, 8, 8, 1, 64, 0, 2}, {8, 8, 8, 1, 300}}, on_unknown)
                   .error()
                   .quantity,
               plan_gemm({tiny, IndexWidth::u32}, {8, 8, 8}, {8, 8, 8, 1, 300}).error().quantity);
  EXPECT_EQ(fault(choose_gemm({devices::unlimited, IndexWidth::u32}, {8, 8, 8},
                              {square, {8, 8, 8, 1, 8, 0, 1}}, on_unknown)),
            fault(ErrorCode::device_limit, "shared bytes", 1, 0));
}

TEST(GemmChoice, AKernelThatRunsIsTheNearerMiss) {
  const auto refused = choose_gemm({devices::webgpu, IndexWidth::u32}, {200000, 8, 4096},
                                   {{8, 8, 8, 1, 257}, {8, 8, 8}}, on_unknown);
  EXPECT_EQ(fault(refused), fault(ErrorCode::device_limit, "size in bytes", 1638400000, 1 << 27));
  EXPECT_STREQ(refused.error().tensor, "a");
}

TEST(GemmChoice, RefusesBadRequestsByName) {
  const GemmRequest good = ordered(8, 8, 8);
  const auto refusal = [](const GemmRequest& request) {
    return fault(choose_gemm(h100, request, swept, on_h100));
  };
  for (const auto& [name, field] : {std::pair{"M", &GemmRequest::m},
                                    {"N", &GemmRequest::n},
                                    {"K", &GemmRequest::k},
                                    {"batch", &GemmRequest::batch}}) {
    GemmRequest request = good;
    request.*field = -1;
    EXPECT_EQ(refusal(request), fault(ErrorCode::negative, name, -1, 0));
  }
  EXPECT_EQ(refusal(with_split(good, 0)), fault(ErrorCode::too_small, "split_k", 0, 1));
  EXPECT_EQ(refusal(with_split({8, 8, 8}, 2)), fault(ErrorCode::too_large, "split_k", 2, 1));
  GemmRequest request = good;
  request.quant_block = 0;
  EXPECT_EQ(refusal(request), fault(ErrorCode::too_small, "quantization block", 0, 1));
  request = good;
  request.b.leading_elements = 7;
  EXPECT_EQ(refusal(request), fault(ErrorCode::too_small, "leading dimension of B", 7, 8));
  EXPECT_STREQ(choose_gemm(h100, request, swept, on_h100).error().help,
               plan_gemm(h100, request, thin).error().help);

  const Policy broken{lowered(devices::h100, &Limits::subgroup_size, 0), IndexWidth::i32};
  EXPECT_EQ(fault(choose_gemm(broken, good, swept, on_h100)),
            fault(ErrorCode::bad_limits, "subgroup_size", 0, 1));
}

TEST(GemmChoice, RefusesAMalformedKernelEvenAmongGoodOnes) {
  const auto refusal = [](Size GemmKernel::* field, int value) {
    GemmKernel bad = thin;
    bad.*field = value;
    return fault(choose_gemm(h100, {8, 8, 8}, {thin, bad}, on_h100));
  };
  EXPECT_EQ(refusal(&GemmKernel::tile_m, 0), fault(ErrorCode::too_small, "tile_m", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::tile_n, 0), fault(ErrorCode::too_small, "tile_n", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::tile_k, 0), fault(ErrorCode::too_small, "tile_k", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::stages, 0), fault(ErrorCode::too_small, "stages", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::threads, 0),
            fault(ErrorCode::too_small, "threads per group", 0, 1));
  EXPECT_EQ(refusal(&GemmKernel::registers, -1),
            fault(ErrorCode::negative, "registers per thread", -1, 0));
  EXPECT_EQ(refusal(&GemmKernel::shared_bytes, -1),
            fault(ErrorCode::negative, "shared bytes", -1, 0));
}

TEST(GemmChoice, StatesItsLimits) {
  const GemmRequest request = ordered(8, 8, 8);
  const auto rank = [&](std::size_t kernel_count, std::size_t split_count, int count) {
    const std::vector<GemmKernel> kernels(kernel_count, thin);
    const std::vector<int> splits(split_count, 1);
    return rank_gemm(h100, request, {kernels.begin(), kernels.end()}, count,
                     {on_h100.model, {splits.begin(), splits.end()}});
  };
  EXPECT_EQ(rank(64, 16, 8)->size(), 8U);
  EXPECT_EQ(fault(rank(65, 1, 1)), fault(ErrorCode::too_large, "number of candidates", 65, 64));
  EXPECT_EQ(fault(rank(0, 1, 1)), fault(ErrorCode::too_small, "number of candidates", 0, 1));
  EXPECT_EQ(fault(rank(1, 17, 1)), fault(ErrorCode::too_large, "number of allowed splits", 17, 16));
  EXPECT_EQ(fault(rank(1, 0, 1)), fault(ErrorCode::too_small, "number of allowed splits", 0, 1));
  EXPECT_EQ(fault(rank(1, 1, 9)), fault(ErrorCode::too_large, "number of choices", 9, 8));
  EXPECT_EQ(fault(rank(1, 1, 0)), fault(ErrorCode::too_small, "number of choices", 0, 1));
  EXPECT_EQ(fault(choose_gemm(h100, request, swept, {on_h100.model, {1, 0}})),
            fault(ErrorCode::too_small, "allowed split", 0, 1));
  EXPECT_EQ(fault(choose_gemm(h100, request, swept, {on_h100.model, {1}, 0})),
            fault(ErrorCode::too_small, "invariant_m", 0, 1));
}

TEST(GemmChoice, TheDefaultKernelsServeEveryGpu) {
  for (const devices::Preset& preset : devices::all) {
    if (std::string{preset.name}.find("ascend") == 0) continue;
    for (const ElementType type :
         {ElementType::i4, ElementType::bf16, ElementType::fp32, ElementType::fp64}) {
      for (const int m : {1, 1000}) {
        GemmRequest request = ordered(m, 2048, 2048);
        request.a.type = request.b.type = type;
        const Policy policy{*preset.limits, IndexWidth::i32};
        const auto choice =
            choose_gemm(policy, request, default_gemm_kernels(type, type), on_unknown);
        ASSERT_TRUE(choice) << preset.name << ": " << message(choice.error()).c_str();
        EXPECT_TRUE(plan_gemm(policy, with_split(request, choice->split_k), choice->kernel));
      }
    }
  }
}

TEST(GemmChoice, TheDefaultKernelsHoldEveryStageInSharedMemory) {
  for (const GemmKernel& kernel : default_gemm_kernels(ElementType::fp16, ElementType::u4)) {
    const uint64_t a_bytes = kernel.tile_m.value() * kernel.tile_k.value() * 2;
    const uint64_t b_bytes = kernel.tile_n.value() * kernel.tile_k.value() / 2;
    EXPECT_EQ(kernel.shared_bytes.value(), kernel.stages.value() * (a_bytes + b_bytes));
    for (const Size side : {kernel.tile_m, kernel.tile_n, kernel.tile_k, kernel.threads}) {
      EXPECT_EQ(side.value() & (side.value() - 1), 0U) << "Triton needs powers of two";
    }
  }
}

TEST(GemmChoice, IsDescribed) {
  EXPECT_EQ(to_string(GemmChoice{3, thin, 6, 1234}),
            "candidate=3\ntile=16,32,128,4,64,64,36864\nsplit_k=6\nestimate_ps=1234\n");
  EXPECT_EQ(to_string(GemmRanking{{3, thin, 6, 1234}, {0, tall, 1, 2345}}),
            "rank_1=16,32,128,4,64,64,36864,6\nrank_2=256,128,64,4,256,194,196608,1\n");
}

TEST(GemmChoice, IntegersNeedAPartialTypeOnlyIfASplitMayStoreSums) {
  for (const auto order : {ReductionOrder::none, ReductionOrder::atomic, ReductionOrder::ordered,
                           ReductionOrder::batch_invariant}) {
    GemmRequest request{16, 512, 8192, order};
    request.a.type = request.b.type = ElementType::i8;
    request.c.type = ElementType::i32;
    request.has_zero_kernel = true;
    const auto choice = choose_gemm(h100, request, swept);
    if (order == ReductionOrder::none || order == ReductionOrder::atomic) {
      EXPECT_TRUE(choice);
    } else {
      EXPECT_EQ(fault(choice), fault(ErrorCode::not_set, "partial_type", 0, 0));
    }
    EXPECT_TRUE(choose_gemm(h100, with_split(request, 1), swept));
  }
}

TEST(GemmChoice, ABatchInvariantChoiceIsMadeForTheRowsThatTheManualGives) {
  EXPECT_EQ(GemmChoiceOptions{}.invariant_m.raw(),
            documented("bench/gemm/README.md", "`ReductionOrder::batch_invariant`").at(0));
}

}  // namespace
}  // namespace gemm_candidates_test
