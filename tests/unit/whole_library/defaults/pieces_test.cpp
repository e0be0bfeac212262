// A piece asks for no base, remainder or stride that its kernel has not said it takes.
#include <dispatchplan/ops/attention/plan.hpp>
#include <dispatchplan/ops/chunked/gpu.hpp>
#include <dispatchplan/ops/elementwise.hpp>
#include <dispatchplan/ops/gather/plan.hpp>
#include <dispatchplan/ops/gemm/plan.hpp>
#include <dispatchplan/ops/reduce.hpp>

#include "obvious.hpp"

namespace pieces_test {
namespace {

constexpr dp::Policy in_pieces = webgpu.with_pieces();

/// Gives the run of a launch whose kernel takes its items from the start of a tensor's binding.
auto from_start_of(const char* tensor, uint64_t item_bytes) {
  return [=](const dp::KernelLaunch& next) {
    const dp::Xyz<uint64_t> extent = next.launch.extent;
    return dp::Span<>{binding_of(next, tensor).offset_bytes / item_bytes, extent.x * extent.y};
  };
}

dp::Span<> from_base(const dp::KernelLaunch& next) { return items_on_x(next.launch); }

TEST(Defaults, AGatherIsCutWithoutABase) {
  dp::GatherRequest request{{1000, 4096}, {4096}, dp::formats::onnx_4bit(32)};
  request.elements_per_thread = 1;
  request.group_size = 128;
  EXPECT_TRUE(share_out(launches_of(dp::plan_gather(in_pieces, request), "gather"), 4096 * 4096,
                        from_start_of("output", 2)));
  request.takes_base = true;
  EXPECT_TRUE(share_out(launches_of(dp::plan_gather(in_pieces, request), "gather"), 4096 * 4096,
                        from_base));
}

// Each head has one chunk, whose gate sums take 256 bytes.
TEST(Defaults, AChunkedLayerIsCutWithoutABase) {
  dp::ChunkedRequest request{{2049, 64, 32, 128, 128}};
  request.convention = dp::ChunkedConvention::plain;
  EXPECT_TRUE(share_out(launches_of(dp::plan_chunked(h100.with_pieces(), request), "gate"),
                        2049 * 32, from_start_of("gate_sums", 256)));
  request.takes_base = true;
  EXPECT_TRUE(share_out(launches_of(dp::plan_chunked(h100.with_pieces(), request), "gate"),
                        2049 * 32, [](const dp::KernelLaunch& next) {
                          EXPECT_EQ(binding_of(next, "gate_sums").offset_bytes, 0U);
                          return dp::Span<>{next.launch.base.y, next.launch.extent.y};
                        }));
}

TEST(Defaults, AttentionIsCutOnlyWithABase) {
  dp::AttentionRequest layer{32, 8, 128, dp::contiguous_cache(2, 16384)};
  layer.kernel.query_rows = 4;
  const int tokens[] = {10'000};
  EXPECT_TRUE(refuses(dp::plan_attention(in_pieces, layer, {tokens, tokens}), Code::device_limit,
                      "group count", 80'000, 65535, 0));
  layer.kernel.kernel.takes_base = true;
  EXPECT_TRUE(
      share_out(launches_of(dp::plan_attention(in_pieces, layer, {tokens, tokens}), "attention"),
                80'000, from_base));
}

TEST(Defaults, AHostCanBindAtEachBase) {
  const dp::Dispatch plan = *in_pieces.plan_dispatch({5'000'000}, {64});
  ASSERT_TRUE(share_out(plan, 5'000'000, items_on_x));
  EXPECT_EQ(plan[1].base.x, 65535U * 64 / 256 * 256);
}

TEST(Defaults, AnElementwiseViewNeedsARemainder) {
  dp::ElementwiseRequest request{{1000}, {{Type::fp32, 16}}};
  EXPECT_TRUE(refuses(dp::plan_elementwise(webgpu, request), Code::not_multiple, "offset in bytes",
                      16, 256));
  request.adds_remainders = true;
  const dp::Binding view =
      binding_of(launches_of(dp::plan_elementwise(webgpu, request), "elementwise").at(0), "0");
  EXPECT_EQ((Numbers{view.offset_bytes, view.remainder_bytes, view.size_bytes}),
            (Numbers{0, 16, 4016}));
}

// The first pass leaves 75 partials of each row.
TEST(Defaults, AReductionIsCutWithoutRemainders) {
  const auto first_pass = launches_of(dp::plan_reduce(in_pieces, {300, 151936}), "reduce");
  EXPECT_TRUE(share_out(first_pass, 300 * 151936, from_start_of("input", 4)));
  EXPECT_TRUE(share_out(first_pass, 300 * 75, [](const dp::KernelLaunch& next) {
    return dp::Span<>{binding_of(next, "even_partials").offset_bytes / 4,
                      next.launch.extent.y * 75};
  }));
}

// B is too large for one binding, so N must be cut.
TEST(Defaults, AGemmIsCutWithoutRemainders) {
  dp::GemmRequest request{1024, 50257, 768};
  request.a.type = request.b.type = request.c.type = Type::fp32;
  dp::GemmKernel kernel{16, 16, 64};
  EXPECT_TRUE(refuses(dp::plan_gemm(in_pieces, request, kernel), Code::device_limit,
                      "size in bytes", 50257 * 768 * 4, two_to(27)));
  kernel.takes_strides = true;
  uint64_t elements = 0;
  for (const dp::KernelLaunch& next :
       launches_of(dp::plan_gemm(in_pieces, request, kernel), "gemm")) {
    const uint64_t row = next.piece.first[1];
    const uint64_t column = next.piece.first[2];
    EXPECT_EQ((Numbers{binding_of(next, "a").offset_bytes, binding_of(next, "b").offset_bytes,
                       binding_of(next, "c").offset_bytes}),
              (Numbers{row * 768 * 4, column * 768 * 4, (row * 50257 + column) * 4}));
    elements += next.piece.shape[1] * next.piece.shape[2];
  }
  EXPECT_EQ(elements, 1024U * 50257);
}

// This kernel adds both the remainder and the map's first token. A binding holds 18724 rows.
TEST(Defaults, AGathersGapIsCountedOnce) {
  dp::GatherRequest request{{1000, 3584}, {20'000}, dp::formats::onnx_4bit(32)};
  for (const auto& [takes_base, cut] : {std::pair{false, 18724U / 64 * 64}, {true, 18724}}) {
    request.takes_base = takes_base;
    const auto plan = dp::plan_gather(in_pieces, request);
    const dp::KernelLaunch second = launches_of(plan, "gather").at(1);
    const dp::Binding indices = binding_of(second, "indices");
    const uint64_t token = dp::gather_position((*plan)[1].map, uint64_t{0}).token;
    EXPECT_EQ((Numbers{(indices.offset_bytes + indices.remainder_bytes) / 4 + token,
                       binding_of(second, "output").offset_bytes / (3584 * 2)}),
              (Numbers{cut, cut}));
  }
}

TEST(Defaults, ATensorBesideSegmentsNeedsItsWalksWhileThereIsOnlyOne) {
  constexpr dp::DispatchSizePolicy<int> one_launch{dp::devices::h100};
  for (const uint64_t n : {8, 4096}) {
    const dp::Problem copy{{"copy", {256}, {256}},
                           {n},
                           {dp::reads("x", Type::fp32, {n}, {dp::along_x}).in_segments(1024),
                            dp::writes("y", Type::fp32, {n})}};
    EXPECT_TRUE(
        refuses(dp::plan_problem(one_launch, copy), Code::mismatch, "number of walks", 0, 1));
  }
}

TEST(Defaults, ATensorThatIsReadNeedsItsWalks) {
  const auto copy = [](uint64_t n, const dp::List<dp::Along>& walks) {
    return dp::plan_problem(in_pieces,
                            dp::Problem{{"copy", {256}, {256}},
                                        {n},
                                        {dp::reads("x", Type::fp32, {n}, walks),
                                         dp::writes("y", Type::fp32, {n}, {dp::along_x})}});
  };
  for (const uint64_t n : {8, 20'000'000}) {
    EXPECT_TRUE(refuses(copy(n, {}), Code::mismatch, "number of walks", 0, 1));
  }
  for (const char* tensor : {"x", "y"}) {
    EXPECT_TRUE(share_out(launches_of(copy(20'000'000, {dp::along_x}), "copy"), 20'000'000,
                          from_start_of(tensor, 4)));
  }
}

// The kernel writes y[row * extent.x + column].
TEST(Defaults, APieceOfAContiguousMatrixIsContiguous) {
  const dp::Tensor y = dp::writes("y", Type::fp16, {2, 20'000'000}, {dp::along_y, dp::along_x});
  const auto plan =
      dp::plan_problem(in_pieces, dp::Problem{{"fill", {256}, {256, 1}}, {20'000'000, 2}, {y}});
  EXPECT_TRUE(share_out(launches_of(plan, "fill"), 40'000'000, from_start_of("y", 2)));
}

TEST(Defaults, APlainDispatchIsNotCutThroughSeveralRows) {
  const auto wide = in_pieces.plan_dispatch({1'100'000, 16}, {16, 16});
  EXPECT_TRUE(refuses(wide, Code::device_limit, "group count", 1'100'000 / 16, 65535, 0));
  EXPECT_TRUE(advises(wide, "takes_strides"));
  EXPECT_EQ(in_pieces.plan_dispatch({16, 1'100'000}, {16, 16})->size(), 2U);
}

TEST(Defaults, ManyShortRowsAreRefusedOrCut) {
  const auto plan = dp::plan_reduce(cuda, {65536, 128});
  EXPECT_TRUE(refuses(plan, Code::device_limit, "group count", 65536, 65535, 1));
  EXPECT_TRUE(advises(plan, "plan_split_reduce"));
  EXPECT_TRUE(share_out(launches_of(dp::plan_reduce(cuda.with_pieces(), {65536, 128}), "reduce"),
                        65536 * 128, from_start_of("input", 4)));
}

// One tile of 256 rows spans more of C than a binding holds.
TEST(Defaults, AGemmIsNotCutInsideATile) {
  dp::GemmRequest request{256, 151936, 896};
  request.c.type = Type::fp32;
  dp::GemmKernel kernel{256, 64, 64};
  kernel.takes_strides = true;
  EXPECT_TRUE(refuses(dp::plan_gemm(in_pieces, request, kernel), Code::device_limit,
                      "size in bytes", (255 * 151936 + 64) * 4, two_to(27)));
  kernel.tile_m = 128;
  EXPECT_EQ((*dp::plan_gemm(in_pieces, request, kernel))[0].m.count, 128U);
}

}  // namespace
}  // namespace pieces_test
