#include "elementwise_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace elementwise_test {
namespace {

constexpr dp::DispatchSizePolicy<int, dp::Split> cuda{dp::devices::h100};

static_assert(dp::plan_elementwise(cuda, {{1000}, {{Type::fp16}}})->vector_width == 8);

dp::ElementwiseRequest adding_remainders(dp::ElementwiseRequest request) {
  request.adds_remainders = true;
  return request;
}

TEST(Elementwise, KeepsThePromise) { promise::holds(promise::elementwise, 20000); }

TEST(Elementwise, GivesTheGuardAndTheByteLengths) {
  const dp::ElementwisePiece piece =
      (*dp::plan_elementwise(cuda, {{1000}, {{Type::fp32}, {Type::fp16}}, 1}))[0];
  EXPECT_EQ(
      (Numbers{piece.launch.groups.x, piece.launch.group_size.x, piece.launch.idle_items().x}),
      (Numbers{4, 256, 24}));
  EXPECT_EQ(numbers(piece.size_bytes), (Numbers{4000, 2000}));
  EXPECT_TRUE(piece.needs_guard);
}

TEST(Elementwise, TakesTheWidestLegalVector) {
  const auto width = [](int length, const dp::ElementwiseOperand& other) {
    return dp::plan_elementwise(cuda, {{6, length}, {{Type::u4}, other}})->vector_width;
  };
  EXPECT_EQ((Numbers{width(64, {Type::u4}), width(64, {Type::i8}), width(64, {Type::fp32}),
                     width(64, {Type::fp16, 4}), width(64, {Type::fp64, 8}), width(5, {Type::fp16}),
                     width(64, {Type::fp16, 0, {68, 1}}), width(64, {Type::fp16, 0, {1, 6}}),
                     width(64, {Type::fp32, 4, {1, 0}})}),
            (Numbers{32, 16, 4, 2, 1, 2, 4, 1, 32}));
}

TEST(Elementwise, MergesAxesThatEveryOperandAllows) {
  const auto plan =
      dp::plan_elementwise(cuda, {{2, 3, 1, 4, 5}, {{}, {Type::fp32, 0, {0, 0, 7, 5, 1}}}});
  EXPECT_EQ(
      (std::vector{numbers(plan->shape), numbers(plan->strides[0]), numbers(plan->strides[1])}),
      (std::vector<Numbers>{{6, 20}, {20, 1}, {0, 1}}));
  EXPECT_EQ(numbers(dp::plan_elementwise(cuda, {{}, {{}}})->shape), Numbers{1});
}

TEST(Elementwise, CutsAContiguousTensorAtAlignedOffsets) {
  const auto plan =
      dp::plan_elementwise({dp::devices::webgpu, Width::u32, dp::Split}, {{two_to(26)}, {{}}});
  ASSERT_EQ(plan->size(), 2U);
  EXPECT_EQ((*plan)[1].offset_elements[0], 1U << 25);
}

TEST(Elementwise, BlocksStartAnewInEachRow) {
  EXPECT_EQ(numbers(dp::plan_elementwise(cuda, {{2, 3, 50}, {{}}, {}, {}, 32})->shape),
            (Numbers{6, 50}));
  EXPECT_EQ(dp::plan_elementwise(cuda, {{4, 50}, {{Type::fp16}}, {}, {}, 32})->vector_width, 2U);
  const auto plan = dp::plan_elementwise({dp::devices::webgpu, Width::u32, dp::Split},
                                         {{201088, 2880}, {{Type::u4}, {Type::fp16}}, {}, {}, 128});
  EXPECT_EQ(plan->size(), 9U);
  for (const dp::ElementwisePiece& piece : *plan) {
    EXPECT_EQ(piece.offset_elements[0] % 2880, 0U);
  }
}

TEST(Elementwise, CutsATransposedTensorAcrossItsLongStride) {
  const dp::Policy webgpu{dp::devices::webgpu, Width::u32, dp::Split};
  dp::ElementwiseRequest request{{1048576, 64}, {{Type::fp32, 0, {1, 1048576}}, {}}};
  EXPECT_TRUE(advises(dp::plan_elementwise(webgpu, request), "takes_strides"));
  request.takes_strides = true;
  request.adds_remainders = true;
  EXPECT_EQ((*dp::plan_elementwise(webgpu, request))[0].shape[1], 32U);
}

TEST(Elementwise, BindsWholeGranules) {
  const dp::Policy webgpu{dp::devices::webgpu, Width::u32};
  // The second operand starts 2 bytes into a granule, so its 6 bytes already end on one.
  EXPECT_EQ(numbers((*dp::plan_elementwise(
                webgpu, adding_remainders({{3}, {{Type::fp16}, {Type::fp16, 2}}})))[0]
                        .size_bytes),
            (Numbers{8, 6}));
}

TEST(Elementwise, CutsFourBitBatchesDownToSingleEntries) {
  const auto plan = dp::plan_elementwise(
      {dp::devices::webgpu, Width::u32, dp::Split},
      {{2, 14336, 4096}, {{Type::i4}, {Type::fp32, 0, {4096, 0, 1}}, {Type::fp32}}});
  EXPECT_EQ(numbers((*plan)[0].shape), (Numbers{1, 7168, 4096}));
}

TEST(Elementwise, AFoldingKernelCanHavePieces) {
  const dp::Policy folding{dp::devices::webgpu, Width::u32, dp::Fold};
  EXPECT_FALSE(dp::plan_elementwise(folding, {{two_to(26)}, {{}}, 1}));
  const auto plan = dp::plan_elementwise(folding.with_pieces(), {{two_to(26)}, {{}}, 1});
  EXPECT_EQ((Numbers{plan->size(), (*plan)[1].launch.tiles.x, (*plan)[1].launch.groups.y}),
            (Numbers{2, 131072, 3}));
}

TEST(Elementwise, CutsDownToSingleRows) {
  EXPECT_EQ(dp::plan_elementwise(cuda, {{3, 8}, {{Type::fp32, 0, {two_to(31), 1}}}})->size(), 3U);
}

TEST(Elementwise, CountsABindingsRemainderExactly) {
  const dp::Policy webgpu{dp::devices::webgpu, Width::u32};
  EXPECT_TRUE(
      dp::plan_elementwise(webgpu, adding_remainders({{two_to(25) - 4}, {{Type::fp32, 16}}})));
  EXPECT_TRUE(
      refuses(dp::plan_elementwise(webgpu, adding_remainders({{two_to(25)}, {{Type::fp32, 16}}})),
              Code::device_limit, "size in bytes", two_to(27) + 16, two_to(27)));
  dp::Limits opencl = dp::devices::opencl;
  opencl.max_buffer_bytes = dp::unlimited;
  EXPECT_TRUE(refuses(dp::plan_elementwise({opencl, Width::i32},
                                           adding_remainders({{2147483632}, {{Type::u8, 256}}})),
                      Code::index_limit, "last offset", 2147483887, INT32_MAX));
}

TEST(Elementwise, APinnedVectorMayBeSeveralLoads) {
  EXPECT_EQ(dp::plan_elementwise(cuda, {{1024}, {{Type::fp32, 16}}, 8})->vector_width, 8U);
}

TEST(Elementwise, NamesBadInput) {
  EXPECT_TRUE(
      refuses(dp::plan_elementwise(cuda, {{8}, {}}), Code::too_small, "number of operands", 0, 1));
  EXPECT_TRUE(
      refuses(dp::plan_elementwise(cuda, {{6}, {{}}, 4}), Code::too_large, "vector width", 4, 2));
  EXPECT_TRUE(refuses(dp::plan_elementwise(cuda, {{8}, {{Type::fp32, 2}}}), Code::not_multiple,
                      "offset in bytes", 2, 4));
  EXPECT_TRUE(refuses(dp::plan_elementwise(cuda, {{0}, {{}}, {}, 2048}), Code::device_limit,
                      "group size", 2048, 1024, 0));
  const auto misaligned = dp::plan_elementwise(cuda, {{1024}, {{Type::fp16}, {Type::fp16, 2}}, 4});
  EXPECT_TRUE(refuses(misaligned, Code::too_large, "vector width", 4, 1));
  EXPECT_EQ(misaligned.error().entry, 1);
  EXPECT_TRUE(refuses(dp::plan_elementwise(cuda, {{8}, {{}, {}, {}, {}, {}, {}, {}, {}, {}}}),
                      Code::too_large, "number of operands", 9, 8));
}

TEST(Elementwise, EachElementIsAlignedToItsOwnSize) {
  const dp::Policy any{dp::devices::unlimited, Width::i32};
  for (const auto& [type, bytes] : {std::pair{Type::fp16, 2}, {Type::fp32, 4}, {Type::fp64, 8}}) {
    EXPECT_TRUE(refuses(dp::plan_elementwise(any, {{9}, {{type, 1}}}), Code::not_multiple,
                        "offset in bytes", 1, bytes));
  }
}

TEST(Elementwise, RowsOfAnOddLengthMayBeCutInTheMiddle) {
  const dp::Limits device = with_field(dp::devices::unlimited, &dp::Limits::max_binding_bytes, 3);
  const auto plan =
      dp::plan_elementwise({device, Width::i32, dp::Split}, {{2, 9}, {{Type::u8, 0, {10, 1}}}});
  EXPECT_EQ(plan->size(), 2U * 9 / 3);
}

// Rows start at even bytes, so a piece leaves room for a remainder of 14, and then has as many rows
// as fit. From 79 bytes on, pieces of 8 rows fit, which have no remainder.
TEST(Elementwise, APieceOfRowsLeavesRoomForARemainder) {
  dp::Limits device = dp::devices::unlimited;
  device.binding_alignment_bytes = 16;
  for (uint64_t bytes = 40; bytes < 79; ++bytes) {
    device.max_binding_bytes = bytes;
    const auto plan = dp::plan_elementwise({device, Width::i32, dp::Split},
                                           adding_remainders({{840, 9}, {{Type::u8, 0, {10, 1}}}}));
    EXPECT_EQ((*plan)[0].shape[0], (bytes - 14 + 1) / 10) << bytes;
  }
}

}  // namespace
}  // namespace elementwise_test
