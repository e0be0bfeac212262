#include "chunked_promise.hpp"
#include "required.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace ascend_test {
namespace {

dp::Policy device(uint64_t buffer_bytes, uint64_t cores) {
  dp::Limits limits = dp::devices::ascend_310p;
  limits.max_shared_bytes = buffer_bytes;
  limits.cores = cores;
  return {limits, Width::i64};
}

constexpr dp::DispatchSizePolicy<int64_t> ascend{dp::devices::ascend_310p};
static_assert(dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 8, 144, 128}}))->v_step == 112);

TEST(Ascend, KeepsThePromise) { promise::holds(promise::ascend, 10000); }

TEST(Ascend, ReproducesTheGoldenVectors) {
  constexpr uint64_t f = 33554432;
  // B, T, Hv, dk, dv, buffer, cores; then cubeDk, key, alignK, vStep, vTileCount, blockDim,
  // scratch, required, workspace.
  const std::pair<Numbers, Numbers> vectors[] = {
      {{1, 1, 8, 64, 64, 262144, 1}, {64, 0, 64, 64, 1, 1, 99584, 262144, f}},
      {{1, 1, 8, 80, 80, 262144, 1}, {80, 1, 80, 80, 1, 1, 125312, 335872, f}},
      {{1, 1, 8, 96, 96, 262144, 1}, {96, 2, 96, 96, 1, 1, 153088, 425984, f}},
      {{1, 1, 8, 128, 128, 262144, 1}, {128, 3, 128, 128, 1, 1, 214784, 655360, f}},
      {{1, 1, 4, 48, 64, 262144, 1}, {64, 0, 64, 64, 1, 1, 99584, 180224, f}},
      {{1, 1, 8, 144, 128, 268160, 1}, {0, 2, 144, 128, 1, 1, 231296, 720896, f}},
      {{1, 1, 8, 144, 128, 262144, 1}, {0, 2, 144, 112, 2, 1, 213888, 720896, f}},
      {{1, 65, 2, 65, 200, 262144, 8}, {80, 1, 80, 80, 3, 6, 125312, 890432, f}},
      {{1, 64, 1, 81, 16, 262144, 8}, {96, 2, 96, 96, 1, 1, 153088, 136256, f}},
      {{1, 64, 4, 129, 20, 262144, 8}, {0, 2, 144, 32, 1, 4, 126848, 573824, f}},
      {{1, 4096, 30, 96, 192, 262144, 8}, {96, 2, 96, 96, 2, 8, 153088, 3260416, f}},
      {{16, 8192, 32, 128, 128, 262144, 8}, {128, 3, 128, 128, 1, 8, 214784, 34603008, 34603008}},
      {{1, 64, 1, 384, 128, 262144, 8}, {0, 2, 384, 16, 8, 8, 249600, 1245184, f}},
      {{1, 64, 1, 385, 128, 262144, 8}, Numbers(9, 0)},
      {{1, 64, 8, 128, 128, 247552, 8}, {128, 3, 128, 128, 1, 8, 214784, 1572864, f}},
      {{1, 64, 8, 128, 128, 247551, 8}, {128, 3, 128, 112, 2, 8, 198400, 1572864, f}},
      {{64, 4096, 48, 128, 128, 196352, 40},
       {128, 3, 128, 80, 2, 40, 165632, 206569472, 206569472}}};
  for (const auto& [in, expected] : vectors) {
    const auto p = dp::plan_ascend_chunked(device(in[5], in[6]),
                                           unreserved({{in[0], in[1], in[2], in[3], in[4]}}))
                       .value_or({});
    EXPECT_EQ((Numbers{p.cube_dk, p.tiling_key, p.align_k, p.v_step, p.v_tile_count, p.block_dim,
                       p.scratch_bytes, p.required_bytes, p.workspace_bytes}),
              expected);
  }
}

/// The first step that fits, tried in the kernel's own order; 0 if none does.
uint64_t searched_step(uint64_t dk, uint64_t dv, uint64_t buffer_bytes, bool overlay) {
  uint64_t cube = 0;
  for (const uint64_t size : {128, 96, 80, 64}) {
    if (dk <= size) cube = size;
  }
  const uint64_t k = cube != 0 ? cube : (dk + 15) / 16 * 16;
  const auto fits = [&](uint64_t v) {
    const uint64_t shared = overlay || v >= dv ? (k * v > 4096 ? k * v : 4096) : k * v + 4096;
    return 4 * (128 * k + 4096 + 128 * v + shared + 192 + (k > v ? k : v) + k) + 2 * v * k <=
           buffer_bytes;
  };
  if (cube != 0 && fits(cube)) return cube;
  uint64_t v = (dv + 15) / 16 * 16;
  while (v > 0 && !fits(v)) {
    v -= 16;
  }
  return v;
}

TEST(Ascend, SolverEqualsABruteForceSearch) {
  for (const auto& [bytes, overlay] : {std::pair{98304, true}, {196352, false}, {262144, true}}) {
    const dp::Policy policy = device(bytes, 8);
    for (uint64_t dk = 1; dk <= 512; ++dk) {
      for (uint64_t dv = 1; dv <= 512; ++dv) {
        const auto plan = dp::plan_ascend_chunked(policy, unreserved({{1, 64, 1, dk, dv}}),
                                                  dp::DeltaRuleFootprint{overlay});
        ASSERT_EQ(plan.value_or({}).v_step, searched_step(dk, dv, bytes, overlay))
            << dk << " x " << dv << " in " << bytes;
      }
    }
  }
}

TEST(Ascend, LaysOutTheBufferInTheKernelsOrder) {
  Numbers offsets;
  for (const dp::Region& region :
       dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 8, 128, 128}}))->on_chip().regions) {
    offsets.push_back(region.offset_bytes);
  }
  EXPECT_EQ(offsets, (Numbers{0, 32768, 65536, 98304, 114688, 147456, 147456, 212992, 245760,
                              246016, 246528, 247040, 247296}));
}

TEST(Ascend, FastPathNeedsAChunkOf64AndTheCubeStep) {
  const auto fast = [](int tokens, int dk, int chunk = 64) {
    return dp::plan_ascend_chunked(ascend, unreserved({{1, tokens, 8, dk, 128, {}, chunk}}))
        ->fast_path;
  };
  EXPECT_EQ((std::vector{fast(64, 128), fast(63, 128), fast(64, 144), fast(64, 128, 32)}),
            (std::vector{true, false, false, false}));
}

TEST(Ascend, GivesEachRevisionOfTheKernelItsStaging) {
  const auto bytes = [](uint64_t per_core_bytes) {
    return dp::plan_ascend_chunked(ascend, unreserved({{16, 8192, 32, 128, 128}, per_core_bytes}))
        ->workspace_bytes;
  };
  // The state is 32 MiB. Each of 8 cores has slots of 64 KiB, and a cache of 128 x 64 FP16 values.
  constexpr uint64_t state = 32 << 20;
  EXPECT_EQ(bytes(dp::ascend_core_bytes::two_slots), state + 8 * 2 * 65536);
  EXPECT_EQ(bytes(dp::ascend_core_bytes::two_slots_and_cache), state + 8 * (2 * 65536 + 16384));
  EXPECT_EQ(bytes(dp::ascend_core_bytes::four_slots_and_cache), state + 8 * (4 * 65536 + 16384));
}

TEST(Ascend, LeavesRoomForTheSystemsReserve) {
  constexpr uint64_t mib = 1 << 20;
  // Each sequence has 2 MiB of state, and the cores have 1 MiB of staging together.
  const auto plan = [](int batch, dp::Size reserve_bytes) {
    dp::AscendRequest request{{batch, 8192, 32, 128, 128}};
    request.reserve_bytes = reserve_bytes;
    return dp::plan_ascend_chunked(ascend, request);
  };
  EXPECT_EQ(plan(14, dp::ascend_reserve_bytes::on_310p)->workspace_bytes, 32 * mib);
  EXPECT_EQ(plan(15, 0)->workspace_bytes, 32 * mib);
  EXPECT_EQ(plan(15, dp::ascend_reserve_bytes::on_910b)->workspace_bytes, 47 * mib);
  const dp::Workspace layout = plan(15, dp::ascend_reserve_bytes::on_310p)->workspace();
  EXPECT_EQ((Numbers{layout.find("state")->offset_bytes, layout.find("staging")->offset_bytes,
                     layout.find("staging")->size_bytes, layout.total_bytes}),
            (Numbers{2 * mib, 32 * mib, mib, 33 * mib}));
  EXPECT_TRUE(refuses(plan(15, 100), Code::not_multiple, "reserve_bytes", 100, 32));
  EXPECT_TRUE(refuses(plan(15, -32), Code::negative, "reserve_bytes", -32, 0));
  EXPECT_TRUE(overflows(plan(15, INT64_MAX - 31), "workspace bytes"));
}

struct TinyFootprint {
  static dp::Size queue_bytes(const dp::ChunkTile& /*tile*/) { return 32; }
  template <class Layout>
  void add_scratch(Layout& layout, const dp::ChunkTile& tile) const {
    layout.add("state", tile.k * tile.v);
  }
};

struct CrowdedFootprint : TinyFootprint {
  template <class Layout>
  void add_scratch(Layout& layout, const dp::ChunkTile& /*tile*/) const {
    for (int i = 0; i < 16; ++i) {
      layout.overlay("buffer", 1);
    }
  }
};

TEST(Ascend, RefusesAFootprintThatItCouldNotLayOut) {
  EXPECT_TRUE(
      refuses(dp::plan_ascend_chunked(ascend, unreserved({{1, 1, 1, 1, 1}}), CrowdedFootprint{}),
              Code::too_large, "number of regions", 17, 16));
}

TEST(Ascend, TakesAnotherKernelsParameters) {
  static constexpr auto buckets = dp::BucketTable{}.add(256, 9);
  const auto plan = dp::plan_ascend_chunked(device(32 + 256 * 48, 2),
                                            unreserved({{1, 33, 1, 200, 100, {}, 32}, 64, 0}),
                                            TinyFootprint{}, buckets);
  EXPECT_EQ((Numbers{plan->num_chunks, plan->pad_size, plan->tiling_key, plan->v_step,
                     plan->workspace_bytes}),
            (Numbers{2, 31, 9, 48, 4 * 200 * 104 + 2 * 64}));
  static constexpr auto downward = dp::BucketTable{dp::Rounding::down}.add(64);
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(ascend, unreserved({{1, 1, 1, 65, 1}}), {}, downward),
                      Code::too_small, "padded dk", 64, 65));
  EXPECT_STREQ(
      dp::plan_ascend_chunked(ascend, unreserved({{1, 1, 1, 65, 1}}), {}, dp::BucketTable{}.add(0))
          .error()
          .quantity,
      "next bucket size");
}

TEST(Ascend, NamesBadInput) {
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(device(262144, 0), unreserved({{1, 64, 8, 64, 64}})),
                      Code::bad_limits, "cores", 0, 1));
  const dp::Policy looping{device(262144, 70000).limits(), Width::i64, dp::Loop};
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(looping, unreserved({{65536, 64, 1, 64, 64}})),
                      Code::device_limit, "cores in use", 65536, 65535));
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 1, 385, 128}})),
                      Code::device_limit, "bytes needed at the smallest step", 271744, 262144));
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 8, 0, 64}})),
                      Code::too_small, "dk", 0, 1));
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 8, 64, 64, 8, 0}})),
                      Code::too_small, "chunk size", 0, 1));
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(ascend, unreserved({{1, 64, 8, 64, 64, 3}})),
                      Code::not_multiple, "number of value heads", 8, 3));
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(ascend, unreserved({{0, 100, 8, 64, 64}})),
                      Code::too_small, "batch", 0, 1));
  for (const dp::ChunkedShape& shape :
       {dp::ChunkedShape{0, 0, 1, 1, 1}, {1, 0, 1, 1, 1}, {1, 1, 0, 1, 1, 0}, {1, 1, 1, 1, 0}}) {
    const auto plan = dp::plan_ascend_chunked(ascend, unreserved({shape}));
    EXPECT_TRUE(plan && plan->dispatch.empty() && plan->workspace_bytes == 0 &&
                plan->on_chip().total_bytes == 0);
  }
}

TEST(Ascend, DealsItemsBySequenceLength) {
  const auto plan = dp::plan_ascend_chunked(device(262144, 3), unreserved({{3, 230, 2, 64, 64}}));
  const int cu_seqlens[] = {0, 100, 100, 230};
  std::vector<int> starts(4);
  EXPECT_EQ(*dp::deal_items(*plan, cu_seqlens, 4, starts.data(), 4), 200U);
  EXPECT_EQ(starts, (std::vector{0, 4, 5, 6}));
  EXPECT_TRUE(refuses(dp::deal_items(*plan, cu_seqlens, 4, starts.data(), 3), Code::short_buffer,
                      "entries of starts", 3, 4));
  EXPECT_TRUE(refuses(dp::deal_items(*plan, cu_seqlens, 3, starts.data(), 4), Code::mismatch,
                      "number of entries of cu_seqlens", 3, 4));
  EXPECT_EQ(dp::deal_items<int>(*plan, nullptr, 4, starts.data(), 4).error().code,
            Code::short_buffer);
  const auto skip =
      dp::deal_items(*dp::plan_ascend_chunked(ascend, unreserved({{0, 0, 2, 64, 64}})), cu_seqlens,
                     1, starts.data(), 0);
  EXPECT_TRUE(skip && *skip == 0);
  const auto item = dp::chunked_item((2 * 5 + 3) * 4 + 1, 5, 4);
  EXPECT_EQ((std::vector{item.sequence, item.head, item.v_tile}), (std::vector{2, 3, 1}));
}

TEST(Ascend, AdvisesASmallerLayerIfNoStepFits) {
  const dp::Policy policy{dp::devices::ascend_310p, Width::i32};
  EXPECT_TRUE(
      advises(dp::plan_ascend_chunked(policy, unreserved({{1, 64, 1, 4096, 64}})), "a smaller dk"));
  EXPECT_TRUE(refuses(dp::plan_ascend_chunked(policy, unreserved({{1 << 16, 64, 1 << 16, 1, 1}})),
                      Code::index_limit, "work items", two_to(32), INT32_MAX));
}

TEST(Ascend, NamesTheSizeThatOverflows) {
  const auto plan = [](uint64_t buffer_bytes, int64_t batch) {
    return dp::plan_ascend_chunked(device(buffer_bytes, 8), unreserved({{batch, 64, 1, 64, 64}}));
  };
  EXPECT_TRUE(plan(INT64_MAX, 1));
  EXPECT_TRUE(overflows(plan(uint64_t{INT64_MAX} + 1, 1), "unified buffer bytes"));
  // The state of one sequence has 64 * 64 * 4 = 2^14 bytes.
  EXPECT_TRUE(overflows(plan(262144, two_to(63 - 14)), "state bytes"));
  EXPECT_STRNE(plan(262144, two_to(63 - 14) - 1).error().quantity, "state bytes");
}

}  // namespace
}  // namespace ascend_test
