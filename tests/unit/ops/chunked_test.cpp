#include <numeric>

#include "chunked_promise.hpp"
#include "required.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace chunked_test {
namespace {

constexpr dp::DispatchSizePolicy<int64_t, dp::Split> cuda{dp::devices::h100};

struct Packed {
  std::vector<int> cu_seqlens;
  std::vector<int> offsets = std::vector<int>(cu_seqlens.size(), -1);
  std::vector<int> indices = std::vector<int>(10, -1);

  dp::Result<dp::ChunkedPlan> plan(int batch, int tokens) {
    return dp::plan_chunked(
        cuda, on_plain_grids({{batch, tokens, 4, 128, 128}}),
        dp::ChunkTables<int>{cu_seqlens.data(), cu_seqlens.size(), offsets.data(), offsets.size(),
                             indices.data(), indices.size()});
  }
};

TEST(Chunked, KeepsThePromise) { promise::holds(promise::chunked, 20000); }

TEST(Chunked, GivesEachStepsGrid) {
  const dp::ChunkedPlan plan = *dp::plan_chunked(cuda, on_plain_grids({{3, 130, 6, 256, 512}}));
  EXPECT_EQ((std::vector{groups(plan.gate_step), groups(plan.scan_step), groups(plan.output_step)}),
            (std::vector<Numbers>{{3, 18, 1}, {144, 1, 1}, {8, 3, 18}}));
  EXPECT_FALSE(plan.is_bound);
  EXPECT_TRUE(dp::plan_chunked(cuda, on_plain_grids({{3, 130, 6, 256, 512}, true}))->is_bound);
}

TEST(Chunked, PlansGridsPast65535) {
  for (const dp::Oversize oversize : {dp::Fold, dp::Loop, dp::Split}) {
    const dp::Policy policy{dp::devices::h100, Width::i64, oversize};
    for (dp::ChunkedRequest request :
         {dp::ChunkedRequest{{10923, 64, 6, 256, 512}}, {{65536, 65536, 6, 256, 512}, true}}) {
      request.takes_base = request.packed;
      const auto plan = dp::plan_chunked(policy, on_plain_grids(request));
      EXPECT_NO_THROW(promise::launched(policy, first(plan->output_step)));
    }
  }
}

TEST(Chunked, CountsItsBindings) {
  const auto plan = [](int bindings, bool packed) {
    return dp::plan_chunked(
        {dp::lowered(dp::devices::webgpu, &dp::Limits::max_bindings, bindings), Width::u32},
        on_plain_grids({{1, 64, 1, 64, 64}, packed}));
  };
  EXPECT_TRUE(plan(7, false) && plan(8, true));
  EXPECT_TRUE(refuses(plan(6, false), Code::device_limit, "number of storage bindings", 7, 6));
  EXPECT_TRUE(refuses(plan(7, true), Code::device_limit, "number of storage bindings", 8, 7));
}

TEST(Chunked, CountsTheBindingOfAJoinedSolve) {
  dp::ChunkedRequest request{{1, 64, 1, 64, 64}};
  request.convention = dp::ChunkedConvention::fla_0_6_1;
  const dp::Limits seven = dp::lowered(dp::devices::webgpu, &dp::Limits::max_bindings, 7);
  EXPECT_TRUE(refuses(dp::plan_chunked({seven, Width::u32}, request), Code::device_limit,
                      "number of storage bindings", 8, 7));
}

dp::Result<dp::ChunkedPlan> unsplit(dp::ChunkedConvention convention, dp::ChunkedRequest request) {
  request.convention = convention;
  request.has_zero_kernel = true;
  return dp::plan_chunked({dp::devices::h100, Width::i64}, request);
}

/// Plans a packed batch whose sequences have one token each.
dp::Result<dp::ChunkedPlan> single_tokens(dp::ChunkedConvention convention, size_t batch) {
  dp::ChunkedRequest request{{batch, batch, 32, 128, 128}};
  request.convention = convention;
  request.has_zero_kernel = true;
  std::vector<int> cu_seqlens(batch + 1);
  std::iota(cu_seqlens.begin(), cu_seqlens.end(), 0);
  std::vector<int> offsets(batch + 1);
  std::vector<int> indices(2 * batch);
  return dp::plan_chunked({dp::devices::h100, Width::i64}, request,
                          dp::ChunkTables<int>{cu_seqlens.data(), cu_seqlens.size(), offsets.data(),
                                               offsets.size(), indices.data(), indices.size()});
}

TEST(Chunked, ChecksLimitsOnAConventionsOwnGrids) {
  using Convention = dp::ChunkedConvention;
  // The scan of 0.5 has a group on y for each of 2048 * 32 states, one more than CUDA allows.
  const dp::Error error = single_tokens(Convention::fla_0_5, 2048).error();
  EXPECT_EQ((std::vector<int64_t>{error.value, error.limit, error.axis.index}),
            (std::vector<int64_t>{65536, 65535, 1}));
  EXPECT_EQ(std::string{error.help}.find("flash-linear-attention"), 0U);
  EXPECT_TRUE(single_tokens(Convention::fla_0_5, 2047));
  EXPECT_TRUE(single_tokens(Convention::plain, 2048) && single_tokens(Convention::fla_0_6, 2048));
  // From 0.6 on, the output's chunks lie on x, where 65536 of them fit.
  const dp::ChunkedRequest lengthy = {{1, 65536 * 64, 1, 128, 128}};
  EXPECT_EQ(unsplit(Convention::fla_0_5, lengthy).error().exceeded, dp::Exceeded::grid);
  EXPECT_EQ(groups(unsplit(Convention::fla_0_6, lengthy)->output_step), (Numbers{131072, 1, 1}));
}

TEST(Chunked, NeverFoldsOrCutsAConventionsGrid) {
  dp::ChunkedRequest many = {{2048, 64, 32, 128, 128}};
  many.convention = dp::ChunkedConvention::fla_0_5;
  many.has_zero_kernel = many.takes_base = true;
  for (const dp::Oversize strategy : {dp::Fold, dp::Loop, dp::Split}) {
    EXPECT_TRUE(refuses(dp::plan_chunked({dp::devices::h100, Width::i64, strategy}, many),
                        Code::device_limit, "group count", 65536, 65535, 1));
  }
}

// In release 0.5.2, chunk_fwd.py finds k and A in int32, and chunk_delta_h.py the final state.
TEST(Chunked, HoldsRelease05ToItsNarrowOffsets) {
  using Convention = dp::ChunkedConvention;
  const dp::ChunkedRequest states = {{1025, 1, 32, 256, 256}};
  EXPECT_TRUE(refuses(unsplit(Convention::fla_0_5, states), Code::index_limit,
                      "last offset of the final state", int64_t{1025} * 32 * 65536 - 1, INT32_MAX));
  const dp::ChunkedRequest tokens = {{40, 32768, 32, 128, 128}};
  EXPECT_TRUE(refuses(unsplit(Convention::fla_0_5, tokens), Code::index_limit, "last offset of A",
                      int64_t{40} * 32768 * 32 * 64 - 1, INT32_MAX));
  EXPECT_TRUE(unsplit(Convention::fla_0_6, states) && unsplit(Convention::fla_0_6, tokens));
  EXPECT_EQ(unsplit(Convention::fla_0_5, {{15, 32768, 32, 128, 128}})->h.index, Width::u32);
}

TEST(Chunked, RefusesWhatAConventionHasNoKernelFor) {
  const auto plan = [](int dk, int chunk, int scan_tile = 64, int output_tile = 64) {
    return unsplit(dp::ChunkedConvention::fla_0_5,
                   {{1, 64, 1, dk, 64, {}, chunk}, false, Type::bf16, scan_tile, output_tile});
  };
  EXPECT_TRUE(plan(256, 16));
  EXPECT_TRUE(refuses(plan(257, 64), Code::too_large, "dk", 257, 256));
  EXPECT_TRUE(refuses(plan(64, 8), Code::too_small, "chunk size", 8, 16));
  EXPECT_TRUE(refuses(plan(64, 128), Code::too_large, "chunk size", 128, 64));
  EXPECT_TRUE(refuses(plan(64, 48), Code::not_power_of_two, "chunk size", 48, 32));
  EXPECT_TRUE(refuses(plan(64, 64, 48), Code::not_power_of_two, "V tile of the scan", 48, 32));
  EXPECT_TRUE(
      refuses(plan(64, 64, 64, 96), Code::not_power_of_two, "V tile of the output", 96, 64));
  EXPECT_TRUE(unsplit(dp::ChunkedConvention::plain, {{1, 64, 1, 257, 64, {}, 48}}));
}

TEST(Chunked, RefusesPackedTokensInNoSequence) {
  EXPECT_TRUE(refuses(dp::plan_chunked(cuda, on_plain_grids({{0, 100, 8, 64, 64}, true})),
                      Code::too_small, "batch", 0, 1));
  EXPECT_TRUE(refuses(Packed{{0}}.plan(0, 100), Code::too_small, "batch", 0, 1));
  EXPECT_TRUE(skips(dp::plan_chunked(cuda, on_plain_grids({{0, 0, 8, 64, 64}, true}))));
  EXPECT_TRUE(skips(
      dp::plan_chunked(cuda, on_plain_grids({{0, 100, 8, 64, 64}}))));  // No dense token exists.
}

TEST(Chunked, HPassesInt32First) {
  const auto h = [](int batch, int tokens, bool packed) {
    return dp::plan_chunked(cuda, on_plain_grids({{batch, tokens, 32, 128, 128}, packed}))->h.index;
  };
  // With 4096 chunks, h has 2^31 elements.
  EXPECT_EQ((std::vector{h(1, 4095 * 64, false), h(1, 4095 * 64 + 1, false), h(4095, 4095, true),
                         h(4096, 4096, true)}),
            (std::vector{Width::i32, Width::u32, Width::i32, Width::u32}));
  EXPECT_TRUE(refuses(dp::plan_chunked({dp::devices::h100, Width::i32},
                                       on_plain_grids({{1, 262145, 32, 128, 128}})),
                      Code::index_limit, "last offset of h", 2148007935, INT32_MAX));
}

TEST(Chunked, FillsAPackedBatchsTables) {
  Packed batch{{0, 100, 100, 230}};
  EXPECT_EQ(batch.plan(3, 230)->num_chunks, 5U);
  EXPECT_EQ(batch.offsets, (std::vector{0, 2, 2, 5}));
  EXPECT_EQ(batch.indices, (std::vector{0, 0, 0, 1, 2, 0, 2, 1, 2, 2}));
  Packed empty{{0, 0}, {-1, -1}, {}};
  EXPECT_TRUE(empty.plan(1, 0));
}

TEST(Chunked, NamesBadTablesAndWritesNothing) {
  EXPECT_TRUE(
      refuses(Packed{{0, 100, 90, 230}}.plan(3, 230), Code::too_small, "cu_seqlens", 90, 100));
  EXPECT_EQ((Packed{{0, 100, 90, 230}}.plan(3, 230).error().entry), 2);
  EXPECT_TRUE(refuses(Packed{{0, 100, 230}}.plan(2, 231), Code::mismatch,
                      "last entry of cu_seqlens", 230, 231));
  EXPECT_TRUE(refuses(Packed{{1, 100, 230}}.plan(2, 230), Code::mismatch,
                      "first entry of cu_seqlens", 1, 0));
  EXPECT_TRUE(refuses(Packed{{0, 100, 230}}.plan(1, 100), Code::mismatch,
                      "number of entries of cu_seqlens", 3, 2));
  EXPECT_TRUE(refuses((Packed{{0, 100, 230}, {0, 0}}.plan(2, 230)), Code::short_buffer,
                      "entries of chunk_offsets", 2, 3));
  EXPECT_TRUE(refuses((Packed{{0, 9}, {0, 0}, {0}}.plan(1, 9)), Code::short_buffer,
                      "entries of chunk_indices", 1, 2));
  Packed batch{{0, 100, 300}};
  EXPECT_TRUE(refuses(batch.plan(2, 300), Code::short_buffer, "entries of chunk_indices", 10, 12));
  EXPECT_EQ(batch.offsets, std::vector<int>(3, -1));
}

// The last chunk of a packed batch may hold one token, and its padding then reaches furthest.
TEST(Chunked, GuardsThePaddingOfAPackedBatchExactly) {
  const int64_t tokens = two_to(26);
  const dp::ChunkedRequest request = on_plain_grids({{1, tokens, 1, 1, 1}, true});
  dp::Limits device = dp::devices::unlimited;
  const int64_t chunk = request.shape.chunk.raw();
  EXPECT_TRUE(refuses(dp::plan_chunked({device, Width::i32}, request), Code::index_limit,
                      "last offset of A", (tokens + chunk - 1) * chunk - 1, INT32_MAX));
}

TEST(Chunked, ALayerWithoutValueHeadsMayHaveAnyKeyHeads) {
  const dp::Policy any{dp::devices::unlimited, Width::i32};
  for (const int key_heads : {0, 3}) {
    EXPECT_TRUE(skips(dp::plan_chunked(any, on_plain_grids({{1, 9, 0, 16, 16, key_heads}}))));
  }
}

// The grid's y holds 65535 heads, so one sequence fits or none does.
TEST(Chunked, IsCutDownToOneSequenceAndNoFurther) {
  const auto plan = [](int heads) {
    return dp::plan_chunked(cuda, on_plain_grids({{3, 64, heads, 64, 64}}));
  };
  EXPECT_EQ(plan(65535)->gate_step.size(), 3U);
  EXPECT_TRUE(refuses(plan(65536), Code::device_limit, "group count", 3 * 65536, 65535, 1));
  EXPECT_TRUE(advises(plan(65536), "no cut at whole sequences"));
}

TEST(Chunked, TheTablesTypeMustHoldTheLastSequenceNumber) {
  const auto plan = [](std::size_t batch) {
    std::vector<std::int8_t> cu_seqlens(batch + 1);
    cu_seqlens.back() = 1;
    std::vector<std::int8_t> offsets(batch + 1);
    std::int8_t indices[2] = {};
    return dp::plan_chunked(cuda, on_plain_grids({{batch, 1, 4, 128, 128}}),
                            dp::ChunkTables<std::int8_t>{cu_seqlens.data(), batch + 1,
                                                         offsets.data(), batch + 1, indices, 2});
  };
  EXPECT_TRUE(plan(128));
  EXPECT_TRUE(refuses(plan(129), Code::too_large, "last sequence number", 128, INT8_MAX));
}

}  // namespace
}  // namespace chunked_test
