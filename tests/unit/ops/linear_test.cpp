#include "linear_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace linear_test {
namespace {

using promise::Outcome;
namespace formats = dp::formats;

const dp::Policy webgpu = dp::Policy{dp::devices::webgpu, Width::u32, dp::Fold}.with_pieces();
constexpr dp::Kernel matvec = dp::Kernel{"matvec", {128}, {8, 1}}.with_adds_remainders();

TEST(Linear, KeepsThePromise) { promise::holds(promise::linear, 4000); }

TEST(Linear, PaddedPartialsNeedASumThatTakesStrides) {
  const dp::Policy h100{dp::devices::h100, Width::i64};
  const dp::Kernel unmasked = dp::Kernel{"gemm", {128}, {128, 128}}.with_unmasked();
  dp::LinearRequest request{200, 256, 65536};
  EXPECT_TRUE(dp::plan_linear(h100, request, unmasked));
  for (const dp::SplitRule rule : {dp::splits::fixed_count(4), dp::splits::fill_device}) {
    request.split = rule;
    for (const int m : {200, 256, 0}) {
      request.m = m;
      EXPECT_TRUE(
          refuses(dp::plan_linear(h100, request, unmasked), Code::not_set, "takes_strides", 0, 0));
    }
    request.m = 200;
    EXPECT_GT(dp::plan_linear(h100, request, unmasked.with_takes_strides())->split_k, 1U);
  }
}

// The gather's sizes are held to those of ONNX Runtime and of ggml by its own tests.
TEST(Linear, TakesTheGathersFormats) {
  const dp::Policy exact{dp::devices::unlimited, Width::i64};
  for (const dp::Weights& weights : std::vector<dp::Weights>{{formats::onnx_4bit(32)},
                                                             {formats::onnx_4bit(256), true},
                                                             {formats::onnx_uint8(2, 256), true},
                                                             {formats::onnx_uint8(8, 16), true},
                                                             {formats::mlx(3, 64)},
                                                             {formats::nvfp4},
                                                             {formats::onnx_fp8(0)},
                                                             {formats::onnx_fp4(32)},
                                                             {{dp::Packing::blocks, 4, 32, 16, 4}},
                                                             {formats::q4_0},
                                                             {formats::q6_k},
                                                             {formats::plain(Type::bf16)}}) {
    const dp::BlockFormat& format = weights.format;
    const dp::Size length = format.packing == dp::Packing::bytes ? format.bits * 768 / 8 : 768;
    dp::GatherRequest table{{101, length}, {1}, format};
    table.has_zero_points = weights.has_zero_points;
    const auto gather = dp::plan_gather(exact, table);
    EXPECT_EQ(dp::plan_linear(exact, {1, 101, 768, weights}, matvec)->weight_bytes,
              gather->data.bytes + gather->scales.bytes + gather->zero_points.bytes);
  }
}

// As 4-bit elements, these weights would fit one binding exactly.
TEST(Linear, CountsTheScalesInsideBlocks) {
  const dp::LinearRequest request{1, 65536, 4096, {formats::q4_0}};
  const auto whole = dp::plan_linear({dp::devices::webgpu, Width::u32}, request, matvec);
  EXPECT_TRUE(refuses(whole, Code::device_limit, "size in bytes", 150994944, two_to(27)));
  EXPECT_STREQ(whole.error().tensor, "weights");
  EXPECT_EQ(dp::plan_linear(webgpu, request, matvec)->piece_count(), 2U);
}

TEST(Linear, ScalesHaveGuardsOfTheirOwn) {
  const dp::BlockFormat wide_scales = {dp::Packing::blocks, 1, 8, 1, 32};
  const auto plan =
      dp::plan_linear({dp::devices::webgpu, Width::u32}, {1, 32769, 8192, {wide_scales}}, matvec);
  EXPECT_TRUE(
      refuses(plan, Code::device_limit, "size in bytes", int64_t{32769} * 4096, two_to(27)));
  EXPECT_STREQ(plan.error().tensor, "scales");
}

TEST(Linear, ATiedEmbeddingIsCutInTheSamePlaces) {
  dp::GatherRequest embedding{{152064, 3584}, {5}, formats::onnx_4bit(32)};
  const uint64_t rows = dp::plan_gather(webgpu, embedding)->rows_per_segment;
  ASSERT_EQ(rows, 74896U);
  embedding.rows_per_segment = rows;
  const auto gather = dp::plan_gather(webgpu, embedding);
  const auto output = dp::plan_linear(webgpu, {5, 152064, 3584, {embedding.format, false, rows}},
                                      matvec.with_tile({64, 8}).with_takes_strides());
  ASSERT_EQ(output->launch_count(), 3U);
  for (uint64_t i = 0; i < 3; ++i) {
    for (const auto& [from, to] : {std::pair{0, 1}, {1, 2}}) {
      const dp::TensorRange read = gather->launch_at(i).tensors[from];
      const dp::TensorRange again = output->launch_at(i).tensors[to];
      EXPECT_TRUE(promise::same(read.binding, again.binding));
      EXPECT_EQ((Numbers{read.segment, again.segment, read.binding.offset_bytes}),
                (Numbers{i, i, 0}));
    }
  }
}

TEST(Linear, SegmentsThatCannotBeUsedAreRefused) {
  const auto plan = [](const dp::Kernel& kernel, int rows) {
    return dp::plan_linear(webgpu, {1, 1000, 64, {formats::q8_0, false, rows}}, kernel);
  };
  EXPECT_EQ(plan(matvec, 100)->piece_count(), 10U);
  EXPECT_TRUE(refuses(plan({"matvec", {128}, {8, 1}}, 100), Code::not_multiple, "items per segment",
                      100, 128));
  EXPECT_TRUE(refuses(plan(matvec, 0), Code::too_small, "rows per segment", 0, 1));

  dp::GatherRequest embedding{{152064, 3584}, {5}, formats::onnx_4bit(32)};
  embedding.rows_per_segment = 80000;
  EXPECT_TRUE(refuses(dp::plan_gather(webgpu, embedding), Code::device_limit,
                      "data bytes of a segment", int64_t{80000} * 1792, two_to(27)));
}

TEST(Segments, AllMentionsOfATensorMustAgree) {
  dp::Problem problem;
  const dp::Along row = problem.add_axis(1024);
  const dp::Tensor plain = dp::updates("t", Type::fp32, {1024, 64}, {row, dp::whole});
  for (const dp::Tensor& tensor : {plain.in_segments(512), plain}) {
    problem.add_kernel(matvec, {row});
    problem.add_tensors({tensor});
  }
  EXPECT_TRUE(
      refuses(dp::plan_problem(webgpu, problem), Code::mismatch, "rows per segment", 0, 512));
}

TEST(Linear, RefusesWhatItsFormatCannotHold) {
  EXPECT_TRUE(refuses(dp::plan_linear(webgpu, {1, 8, 100, {formats::q4_0}}, matvec),
                      Code::not_multiple, "K", 100, 32));
  EXPECT_TRUE(refuses(dp::plan_linear(webgpu, {1, 8, 101, {formats::onnx_uint8(2)}}, matvec),
                      Code::not_multiple, "K", 101, 4));
  EXPECT_TRUE(refuses(dp::plan_linear(webgpu, {-1, 8, 8}, matvec), Code::negative, "M", -1, 0));
}

TEST(Experts, KeepThePromise) {
  promise::holds(promise::experts, 4000, {Outcome::refused, Outcome::skipped, Outcome::whole});
}

// The most tiles of any way to deal `rows` rows to `experts` experts.
uint64_t most_tiles(uint64_t rows, uint64_t experts, uint64_t tile) {
  uint64_t most = 0;
  for (uint64_t own = experts == 1 ? rows : 0; own <= rows; ++own) {
    const uint64_t rest = experts == 1 ? 0 : most_tiles(rows - own, experts - 1, tile);
    most = std::max(most, (own + tile - 1) / tile + rest);
  }
  return most;
}

TEST(Experts, NoRoutingPassesTheBound) {
  for (uint64_t tokens = 0; tokens <= 7; ++tokens) {
    for (uint64_t experts = 1; experts <= 5; ++experts) {
      for (uint64_t tile = 1; tile <= 5; ++tile) {
        const uint64_t top_k = std::min<uint64_t>(experts, 2);
        ASSERT_EQ(dp::plan_expert_sort(webgpu, {tokens, top_k, experts, tile})->row_tiles,
                  most_tiles(tokens * top_k, experts, tile));
      }
    }
  }
}

TEST(Experts, AllWeightsAreGuardedForOneToken) {
  const dp::Policy narrow{dp::devices::h100, Width::i32, dp::Split};
  const auto plan = dp::plan_expert_gemm(narrow, {1, 8, 256, 16}, {4096, 7168},
                                         dp::Kernel{"experts", {128}, {64}});
  EXPECT_TRUE(
      refuses(plan, Code::index_limit, "last offset", int64_t{256} * 4096 * 7168 - 1, INT32_MAX));
  EXPECT_STREQ(plan.error().tensor, "weights");
}

TEST(Experts, WrongRoutingsAreRefused) {
  EXPECT_TRUE(refuses(dp::plan_expert_sort(webgpu, {4, 9, 8, 16}), Code::too_large, "top_k", 9, 8));
  EXPECT_TRUE(refuses(dp::plan_expert_sort(webgpu, {4, 0, 8, 16}), Code::too_small, "top_k", 0, 1));
  EXPECT_TRUE(refuses(dp::plan_expert_sort(webgpu, {4, 2, 8, 0}), Code::too_small, "tile_m", 0, 1));
  EXPECT_EQ(dp::plan_expert_sort(webgpu, {4, 2, 4097, 16}).error().exceeded,
            dp::Exceeded::shared_memory);
}

TEST(Linear, RefusesAKernelOrAnOutputThatCannotWork) {
  const dp::LinearRequest request{8, 8, 64};
  EXPECT_TRUE(refuses(dp::plan_linear(webgpu, request, matvec.with_tile({8, 1, 2})), Code::mismatch,
                      "tile", 2, 1, 2));
  EXPECT_TRUE(refuses(
      dp::plan_linear(
          webgpu, with_field(request, &dp::LinearRequest::output_access, dp::Access::read), matvec),
      Code::unsupported, "an output that is only read", 1, 0));
  EXPECT_TRUE(overflows(dp::plan_linear(webgpu, {two_to(40), two_to(40), 1}, matvec), "tiles"));
  dp::LinearRequest split =
      with_field(request, &dp::LinearRequest::split, dp::splits::fixed_count(2));
  split.max_workspace_bytes = 1;
  EXPECT_TRUE(advises(dp::plan_linear(webgpu, split, matvec), "fewer splits"));
}

TEST(Linear, GuardsBlocksByTheirBytesInANarrowIndex) {
  const dp::LinearRequest request{1, 1 << 16, 1 << 17, {formats::q4_0}};
  const int64_t bytes = two_to(33) / 32 * 18;
  for (const auto& [width, most] :
       {std::pair<Width, int64_t>{Width::i32, INT32_MAX}, {Width::u32, UINT32_MAX}}) {
    EXPECT_TRUE(refuses(dp::plan_linear({dp::devices::h100, width}, request, matvec),
                        Code::index_limit, "last byte offset", bytes - 1, most));
  }
  EXPECT_EQ(dp::plan_linear({dp::devices::h100, Width::i64}, request, matvec)->weight_bytes,
            static_cast<uint64_t>(bytes));
}

// The table's padding names one row past the last, and an odd K shows that no tile rounds it.
TEST(Experts, GuardTheRowThatThePaddingNames) {
  const dp::Policy narrow{dp::devices::h100, Width::i32};
  const auto plan = dp::plan_expert_gemm(narrow, {1 << 20, 1, 1, 1024}, {1, 4097}, matvec);
  EXPECT_TRUE(
      refuses(plan, Code::index_limit, "last offset", (two_to(20) + 1) * 4097 - 1, INT32_MAX));
  EXPECT_TRUE(advises(plan, "fewer tokens"));
}

TEST(Experts, AdviseWhatTheirCallerCanChange) {
  EXPECT_TRUE(advises(dp::plan_expert_sort(webgpu, {1 << 26, 1, 8, 16}), "fewer tokens"));
  EXPECT_TRUE(advises(dp::plan_expert_sort(webgpu, {4, 2, 4097, 16}), "a counter for each expert"));
  const dp::Policy narrow{dp::devices::h100, Width::i32};
  EXPECT_TRUE(advises(dp::plan_expert_sort(narrow, {INT32_MAX, 1, 1, 1}, 1000), "fewer tokens"));
  const dp::Routing routing{4, 2, 256, 16};
  EXPECT_TRUE(advises(dp::plan_expert_gemm(webgpu, routing, {1024, 1024}, matvec), "fewer local"));
  EXPECT_TRUE(refuses(dp::plan_expert_gemm(webgpu, routing, {8, 8}, matvec.with_tile({8, 2})),
                      Code::mismatch, "tile", 2, 1, 1));
  EXPECT_TRUE(refuses(
      dp::plan_expert_gemm(webgpu, routing, {8, 32, false, {formats::q4_0, false, 4}}, matvec),
      Code::unsupported, "experts in segments", 1, 0));
}

TEST(Linear, AFullWorkspaceIsCuredByFewerSplitsWithOrWithoutPieces) {
  dp::LinearRequest request{8, 8, 64};
  request.split = dp::splits::fixed_count(2);
  request.max_workspace_bytes = 1;
  for (const dp::Policy& policy : {webgpu, dp::Policy{dp::devices::webgpu, Width::u32}}) {
    EXPECT_STREQ(dp::plan_linear(policy, request, matvec).error().help,
                 "raise max_workspace_bytes, or use fewer splits");
  }
}

TEST(Linear, AnInputOfFourBitElementsNeedsNoFormat) {
  for (const Type type : {Type::i4, Type::u4, Type::fp4_e2m1}) {
    const auto plan = dp::plan_linear(webgpu, {3, 8, 64, {formats::q4_0}, type}, matvec);
    ASSERT_TRUE(plan);
    EXPECT_EQ(plan->launch_at(0).tensors[0].binding.size_bytes, 3U * 64 / 2);
  }
}

TEST(Linear, GuardsKWithThePaddingOfItsLastTile) {
  dp::LinearRequest request{1, 1, INT32_MAX};
  request.tile_k = 64;
  const dp::Policy narrow{dp::devices::h100, Width::i32};
  EXPECT_TRUE(refuses(dp::plan_linear(narrow, request, matvec), Code::index_limit, "padded K",
                      two_to(31), INT32_MAX));
  request.k = INT64_MAX;
  EXPECT_TRUE(overflows(dp::plan_linear(narrow, request, matvec), "K per split"));
}

}  // namespace
}  // namespace linear_test
