// Legal jobs that an operator must not refuse, nor plan badly, for reasons of its own making.
#include <dispatchplan/model.hpp>

#include "ops/required.hpp"
#include "support/expect.hpp"

namespace needless_refusals_test {
namespace {

const dp::Policy h100{dp::devices::h100, Width::i64};
const dp::Policy web_split{dp::devices::webgpu, Width::u32, dp::Split};
const dp::Policy web = dp::Policy{dp::devices::webgpu, Width::u32, dp::Fold}.with_pieces();
constexpr dp::Kernel per_row{"k", {64}, {1}};

template <class Plan>
std::vector<std::string> kernels_of(const dp::Result<Plan>& plan) {
  std::vector<std::string> names;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    names.push_back((next.waits ? "wait " : "") + std::string{next.kernel});
  }
  return names;
}

TEST(NeedlessRefusals, AKernelsAlignmentIsNotHeldAgainstTablesScalesOrPartials) {
  const dp::Kernel tma = per_row.with_tile({64}).with_stride_alignment_bytes(16);
  dp::ExpertGemm gemm{2048, 3584, false, {dp::formats::onnx_4bit(128), true}};
  gemm.has_bias = gemm.has_router_weights = true;
  EXPECT_TRUE(dp::plan_expert_gemm(h100, {8192, 8, 64, 3}, gemm, tma));
  gemm.k = 3592;  // The rows of the codes must still be aligned.
  EXPECT_STREQ(dp::plan_expert_gemm(h100, {8192, 8, 64, 3}, gemm, tma).error().tensor, "weights");

  dp::LinearRequest linear{16, 4097, 3584, gemm.weights};
  linear.split = dp::splits::fixed_count(2);
  EXPECT_TRUE(dp::plan_linear(h100, linear, tma));

  dp::AttentionRequest layer = decoding({28, 4, 128, dp::paged_cache(8193, 16)});
  const uint64_t items = dp::plan_attention_bound(h100, layer, {2, 131072})->work.work_items;
  layer.kernel.kernel.stride_alignment_bytes = 16;
  EXPECT_EQ(dp::plan_attention_bound(h100, layer, {2, 131072})->work.work_items, items);
  EXPECT_GT(items, 2U);
}

TEST(NeedlessRefusals, SplitAttentionIsCutForAKernelThatTakesABase) {
  dp::AttentionRequest layer = decoding({8, 8, 64, dp::paged_cache(8000, 16)});
  layer.cache.shares_pages = true;
  layer.split = dp::splits::fixed_size(256);
  const std::vector<int> keys(256, 8448);
  EXPECT_TRUE(advises(dp::plan_attention(web_split, layer, {keys}), "takes_base"));
  layer.kernel.kernel.takes_base = true;
  EXPECT_EQ(kernels_of(dp::plan_attention(web_split, layer, {keys})),
            (std::vector<std::string>{"wait split_attention", "wait split_attention",
                                      "wait combine_attention"}));
  layer.kernel.kernel.max_tiles = 10000;
  EXPECT_EQ(dp::plan_attention(web_split, layer, {keys})->launch_count(), 7U + 1);
}

TEST(NeedlessRefusals, KernelsOverDifferentAxesAreCutOnceTheyNameTheirAxes) {
  const auto plan = [](const dp::Kernel& first) {
    dp::Problem job;
    const dp::Along item = job.add_axis(100000);
    job.add_kernel(first, {item});
    job.add_tensors({dp::writes("parts", Type::fp32, {100000}, {item}).in_workspace()});
    job.add_kernel(dp::Kernel{"total", {64}, {1}}, {job.add_axis(1)});
    job.add_tensors({dp::reads("parts", Type::fp32, {100000}, {dp::whole}).in_workspace()});
    return dp::plan_problem(web_split, job);
  };
  EXPECT_TRUE(advises(plan(per_row), "with_split_axes"));
  const auto staged = plan(per_row.with_split_axes(dp::Axes::x));
  EXPECT_EQ(kernels_of(staged), (std::vector<std::string>{"wait k", "k", "wait total"}));
  const dp::KernelLaunch second = staged->launch_at(1);
  EXPECT_EQ(second.tensors[0].binding.offset_bytes, second.piece.first[0] * 4);
  EXPECT_TRUE(second.tensors[0].is_workspace && second.workspace_bytes == 400000);
  EXPECT_DEATH(static_cast<void>(staged->piece(0)), "");
}

// The weights have 448 MiB, and a binding 128.
TEST(NeedlessRefusals, TheTileOfTheSumDoesNotWidenPieces) {
  dp::LinearRequest down{1, 8192, 28672};
  down.split = dp::splits::fixed_count(4);
  const auto plan = dp::plan_linear(web, down, per_row.with_tile({96, 1}).with_adds_remainders());
  EXPECT_EQ((Numbers{plan->piece_count(), plan->piece(1).first[1] % 96}), (Numbers{4, 0}));
}

TEST(NeedlessRefusals, ARowThatIsLongerThanABindingIsCut) {
  EXPECT_EQ(kernels_of(dp::plan_argmax(web, {1, 40'000'000})),
            (std::vector<std::string>{"wait split_piece", "split_piece", "wait combine"}));
  EXPECT_EQ(kernels_of(dp::plan_softmax(web, {1, 40'000'000})),
            (std::vector<std::string>{"wait split_piece", "split_piece", "wait combine_piece",
                                      "combine_piece"}));
  dp::RowsRequest many{300, 40'000'001};
  EXPECT_TRUE(advises(dp::plan_top_k(web, many, 40), "adds_remainders"));
  many.adds_remainders = true;
  EXPECT_EQ(dp::plan_top_k(web, many, 40)->launch_count(), 2U * 300 + 1);
  EXPECT_TRUE(advises(dp::plan_argmax(web, {256, 1 << 20}), "adds_remainders"));
}

TEST(NeedlessRefusals, ARowIsCutWithinTheWorkspaceAndJustBelowTheLimit) {
  dp::RowsRequest row{1, 100'000'000};
  row.adds_remainders = true;
  EXPECT_TRUE(dp::plan_top_k(web, row, 50000));
  row.max_workspace_bytes = 65536;
  EXPECT_LE(dp::plan_top_k(web, row, 50)->workspace_bytes(), 65536U);
  dp::RowsRequest two{2, 33'554'431};
  two.adds_remainders = true;
  EXPECT_TRUE(dp::plan_softmax(web, two));
  EXPECT_TRUE(dp::plan_argmax({dp::devices::h100, Width::i32, dp::Split}, {1, INT32_MAX - 4}));
}

TEST(NeedlessRefusals, EmptyOrUnusedThingsDoNotCount) {
  const std::vector<int> none;
  EXPECT_TRUE(
      skips(dp::plan_attention(h100, decoding({8, 8, 64, dp::contiguous_cache(0, 0)}), {none})));
  const uint64_t rows = dp::plan_segments(dp::devices::webgpu, 0, 4096)->rows_per_segment;
  const dp::Tensor table = dp::reads("t", Type::fp16, {0, 256}, {dp::along_x, dp::whole});
  EXPECT_TRUE(skips(dp::plan_problem(web, dp::Problem{per_row, {0}, {table.in_segments(rows)}})));
  EXPECT_TRUE(
      skips(dp::plan_linear(web, {1, 0, 128, {dp::formats::fp8_128x128, false, rows}}, per_row)));
  EXPECT_TRUE(
      dp::plan_argmax(h100, with_field({1, 1000}, &dp::RowsRequest::row_stride_elements, 1)));
}

// Rows lie 264 bytes apart, so three pieces have remainders of 0, 8 and 16 bytes.
TEST(NeedlessRefusals, TheGuardAssumesNoRemainderThatNoPieceHas) {
  const auto plan = [](int most_bytes) {
    const dp::Limits small =
        dp::lowered(dp::devices::webgpu, &dp::Limits::max_binding_bytes, most_bytes);
    const dp::Tensor rows = dp::reads("t", Type::fp32, {3, 66}, {dp::along_x, dp::whole});
    return dp::plan_problem({small, Width::u32, dp::Split},
                            dp::Problem{per_row.with_adds_remainders(), {3}, {rows}});
  };
  EXPECT_EQ(plan(280)->launch_at(2).tensors[0].binding.size_bytes, 280U);
  EXPECT_FALSE(plan(276));
}

TEST(NeededRefusals, AValueCannotBeLargerThanTheKeyThatHoldsIt) {
  dp::AttentionRequest latent = decoding({8, 1, 64, dp::paged_cache(100, 16)});
  latent.cache.has_values_in_keys = true;
  latent.value_dim = 65;
  EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, latent, {1, 9}), Code::too_large,
                      "value head size", 65, 64));
}

// A tile of 64 rows is 16 tokens, and the last key tile looks up 8 pages.
TEST(NeededRefusals, UnmaskedAttentionMayOverrunOnlyItsLastSequence) {
  dp::AttentionRequest layer = decoding({32, 8, 128, dp::paged_cache(7, 16)});
  layer.kernel.query_rows = 64;
  layer.kernel.kernel.unmasked = true;
  layer.split = dp::splits::none;
  const dp::KernelLaunch alone = dp::plan_attention_bound(h100, layer, {1, 100, 20})->launch_at(0);
  EXPECT_EQ((Numbers{alone.tensors[4].binding.size_bytes, alone.tensors[5].binding.size_bytes}),
            (Numbers{8 * 4, 32 * 32 * 128 * 2}));
  EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, layer, {2, 100, 20}), Code::not_multiple,
                      "query heads per key head", 4, 64));
}

}  // namespace
}  // namespace needless_refusals_test
