#include <array>
#include <dispatchplan/compat/bucket_rules.hpp>

#include "arena_instances.hpp"
#include "arena_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace arena_test {
namespace {

using arena_instances::Buffers;
using promise::Outcome;

dp::Result<dp::ArenaLayout> pack(const std::vector<dp::ArenaBuffer>& buffers,
                                 dp::ArenaSharing sharing = dp::ArenaSharing::ranges) {
  std::vector<dp::ArenaPlace> places(buffers.size());
  const dp::ArenaRequest request{buffers.data(), buffers.size(), places.data(), sharing};
  const auto layout = dp::plan_arena(dp::devices::webgpu, request);
  if (layout) promise::packs(dp::devices::webgpu, request, *layout);
  return layout;
}

TEST(Arena, KeepsThePromise) { promise::holds(promise::arena, 3000); }

TEST(Arena, AChainTakesTwoBuffersRoom) {
  std::vector<dp::ArenaBuffer> chain(300, {"x", 4096, 0, 0});
  for (size_t i = 0; i < chain.size(); ++i) {
    chain[i].first_launch = i;
    chain[i].last_launch = i + 1;
  }
  EXPECT_EQ((Numbers{pack(chain)->arenas, pack(chain)->total_bytes}), (Numbers{1, 8192}));
  const auto apart = pack(chain, dp::ArenaSharing::arenas);
  EXPECT_EQ((Numbers{apart->arenas, apart->total_bytes}), (Numbers{2, 8192}));
}

TEST(Arena, OpensAnotherDeviceBufferOnlyPastTheLimit) {
  std::vector<dp::ArenaBuffer> buffers(2, {"half", two_to(27), 0, 1});
  EXPECT_EQ(pack(buffers)->arenas, 1U);
  buffers.push_back({"word", 4, 1, 2});
  EXPECT_EQ(pack(buffers)->arenas, 2U);
}

TEST(Arena, WrongBuffersAreRefusedByNameAndEntry) {
  const auto with = [](const dp::ArenaBuffer& wrong) {
    const auto layout = pack({{"fine", 4, 0, 0}, wrong});
    EXPECT_EQ(layout.error().entry, 1);
    EXPECT_STREQ(layout.error().tensor, "b");
    return layout;
  };
  EXPECT_TRUE(refuses(with({"b", 4, 3, 2}), Code::too_small, "last launch", 2, 3));
  EXPECT_TRUE(refuses(with({"b", 4, -1, 2}), Code::negative, "first launch", -1, 0));
  EXPECT_TRUE(refuses(with({"b", -4, 0, 0}), Code::negative, "size in bytes", -4, 0));
  EXPECT_TRUE(refuses(with({"b", two_to(27) + 1, 0, 0}), Code::device_limit, "size in bytes",
                      two_to(27) + 4, two_to(27)));
  EXPECT_TRUE(refuses(with({"b", two_to(28) + 4, 0, 0, true}), Code::device_limit, "size in bytes",
                      two_to(28) + 4, two_to(28)));
  EXPECT_TRUE(refuses(dp::plan_arena(dp::devices::webgpu, {nullptr, two_to(20) + 1}),
                      Code::too_large, "number of buffers", two_to(20) + 1, two_to(20)));
  const dp::ArenaBuffer one = {"one", 4, 0, 0};
  EXPECT_TRUE(refuses(dp::plan_arena(dp::devices::webgpu, {&one, 1}), Code::short_buffer,
                      "entries of places", 0, 1));
  dp::ArenaPlace place;
  EXPECT_TRUE(refuses(dp::plan_arena(dp::devices::webgpu, {nullptr, 1, &place}), Code::short_buffer,
                      "entries of buffers", 0, 1));
}

TEST(Ragged, KeepsThePromise) {
  promise::holds(promise::ragged, 3000, {Outcome::refused, Outcome::skipped, Outcome::whole});
}

TEST(Ragged, AWrongLengthIsRefusedByEntry) {
  const std::vector<int> totals = {0, 7, 5};
  const dp::ComputedLengths lengths{
      2, [&](uint64_t i) { return dp::Size{totals[i + 1]} - totals[i]; }};
  const auto count = dp::count_ragged_tiles(lengths, 4);
  EXPECT_TRUE(refuses(count, Code::negative, "length", -2, 0));
  EXPECT_EQ(count.error().entry, 1);
}

// The sizes that `find` gives for every input are the list.
TEST(Buckets, AreListedInOrder) {
  const dp::BucketTable mixed =
      dp::BucketTable{}.add(3, 77).add_powers_of_two(32).add_multiples(24, 96);
  for (const dp::BucketTable& table : {dp::bucket_rules::vllm_graph, mixed}) {
    Numbers found;
    for (auto bucket = table.find(1); bucket && bucket->found;
         bucket = table.find(bucket->size + 1)) {
      found.insert(found.end(), {bucket->size, bucket->key});
    }
    Numbers listed;
    for (const dp::Bucket bucket : *table.list()) {
      listed.insert(listed.end(), {bucket.size, bucket.key});
    }
    EXPECT_EQ(listed, found);
  }
  EXPECT_EQ(dp::bucket_rules::vllm_graph.list()->size(), 51U);
  EXPECT_EQ((*dp::bucket_rules::pow2_up.list())[62].size, uint64_t{1} << 62);

  EXPECT_FALSE(dp::BucketTable{}.add(4).add(2).list());
}

/// The bytes of a checked layout, in thousandths of its peak and rounded up.
uint64_t per_mille(const Buffers& buffers, uint64_t max_bytes = dp::size_max) {
  dp::Limits device = dp::devices::cuda;
  device.max_buffer_bytes = max_bytes;
  std::vector<dp::ArenaPlace> places(buffers.size());
  const dp::ArenaRequest request{buffers.data(), buffers.size(), places.data()};
  const dp::ArenaLayout layout = *dp::plan_arena(device, request);
  promise::packs(device, request, layout);
  return dp::ceil_div(layout.total_bytes * 1000, layout.peak_live_bytes).value();
}

Buffers reversed(Buffers buffers) {
  for (dp::ArenaBuffer& buffer : buffers) {
    buffer = {"", buffer.bytes, dp::Size{INT64_MAX} - buffer.last_launch,
              dp::Size{INT64_MAX} - buffer.first_launch};
  }
  return buffers;
}

TEST(Arena, AModelsGraphTakesOnlyItsPeak) {
  EXPECT_LE(per_mille(arena_instances::layers(1000)), 1001U);
  EXPECT_LE(per_mille(reversed(arena_instances::layers(1000))), 1001U);
}

TEST(Arena, AJigsawIsSolvedOrNearly) {
  uint64_t sum = 0;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    sum += per_mille(arena_instances::jigsaw(60, seed));
  }
  EXPECT_LE(sum / 10, 1005U);
}

TEST(Arena, LongLivesPackTightlyInOneArenaOrSeveral) {
  EXPECT_LE(per_mille(arena_instances::long_lives(200)), 1020U);
  EXPECT_LE(per_mille(arena_instances::long_lives(200), 4 << 20), 1050U);
}

TEST(Arena, TheOrderOfTheListDoesNotChangeTheSize) {
  Buffers buffers = arena_instances::long_lives(100);
  const uint64_t bytes = pack(buffers)->total_bytes;
  std::shuffle(buffers.begin(), buffers.end(), std::mt19937_64{7});
  EXPECT_EQ(pack(buffers)->total_bytes, bytes);
}

TEST(Arena, PlacesKeepTheirSizesWhenTheyAreMovedOrTrimmed) {
  const Buffers buffers = {{"a", 256, 0, 1}, {"b", 4096, 1, 2}, {"c", 1024, 1, 3}};
  std::vector<dp::ArenaPlace> places(3);
  const dp::ArenaRequest request{buffers.data(), 3, places.data()};
  ASSERT_TRUE(dp::plan_arena(dp::devices::cuda, request));
  std::swap(places[0], places[1]);
  EXPECT_EQ((Numbers{dp::arena_bytes(request, 0), dp::arena_bytes(request, 1)}),
            (Numbers{5376, 0}));
  for (dp::ArenaPlace& place : places) {
    place = {place.arena, place.offset_bytes, place.size_bytes};
  }
  EXPECT_EQ(dp::arena_bytes(request, 0), 5376U);
}

// ExecuTorch 21840: a view outlived its base, whose memory went to another buffer.
TEST(Arena, AViewKeepsItsBaseLive) {
  Buffers buffers = {{"base", 4096, 0, 1}, {"other", 4096, 2, 3}};
  EXPECT_EQ(pack(buffers)->total_bytes, 4096U);
  buffers.push_back({"view", 1024, 1, 3, false, {0, 256}});
  EXPECT_EQ((Numbers{pack(buffers)->total_bytes, pack(buffers)->peak_live_bytes}),
            (Numbers{8192, 8192}));
}

// Each result overwrites the one before, or else lies in the one after, as the parts of a concat
// do.
TEST(Arena, ALongChainInPlaceTakesOneBuffersRoom) {
  constexpr uint64_t count = 100'000;
  for (const bool is_forward : {true, false}) {
    Buffers chain;
    for (uint64_t i = 0; i < count; ++i) {
      chain.push_back({"x", 4096, i, i + 1, false, {is_forward ? dp::Size{i} - 1 : i + 1}});
    }
    (is_forward ? chain.front() : chain.back()).inside = {};
    std::vector<dp::ArenaPlace> places(count);
    EXPECT_EQ(
        dp::plan_arena(dp::devices::webgpu, {chain.data(), count, places.data()})->total_bytes,
        4096U);
    EXPECT_EQ(places[count / 2].offset_bytes, 0U);
  }
}

TEST(Arena, AViewThatCannotLieThereIsRefused) {
  const auto with = [](int bytes, const dp::Inside& inside) {
    return pack({{"base", 4096, 0, 0}, {"view", bytes, 0, 0, false, inside}});
  };
  EXPECT_TRUE(with(3840, {0, 256}));
  EXPECT_TRUE(
      refuses(with(3841, {0, 256}), Code::too_large, "end in the outer buffer", 4097, 4096));
  EXPECT_TRUE(refuses(with(4, {0, 16}), Code::not_multiple, "inside.offset_bytes", 16, 256));
  EXPECT_TRUE(refuses(with(4, {2}), Code::too_large, "inside.buffer", 2, 1));
  EXPECT_EQ(with(4, {{}, 256}).error().code, Code::not_set);
  EXPECT_STREQ(with(4, {1}).error().quantity, "a buffer that lies inside itself");
  EXPECT_STREQ(
      pack({{"a", 4, 0, 0}, {"b", 4, 0, 0, false, {2}}, {"c", 4, 0, 0, false, {1}}}).error().tensor,
      "b");
}

TEST(Arena, AnEmptyBufferTakesNoPlaceAndHugeOnesAreRefused) {
  const dp::ArenaBuffer buffers[] = {{"empty", 0, 0, 0}, {"a", 1, 0, 0}, {"b", 1, 0, 0}};
  dp::ArenaPlace places[3] = {{7, 7, 7}};
  ASSERT_TRUE(dp::plan_arena(dp::devices::unlimited, {buffers, 3, places}));
  EXPECT_EQ((Numbers{places[0].arena, places[0].offset_bytes, places[0].size_bytes}),
            Numbers(3, 0));
  EXPECT_TRUE(
      overflows(dp::plan_arena(dp::devices::unlimited, {buffers, 3, places, {}, two_to(62)}),
                "bytes of all buffers"));
}

TEST(Ragged, NeedsRoomForItsOnlyItem) {
  const int lengths[] = {1};
  int first_items[2] = {};
  EXPECT_TRUE(refuses(dp::write_ragged_table(dp::Lengths{lengths}, 1,
                                             dp::RaggedTable<int>{first_items, 2, nullptr, 0}),
                      Code::short_buffer, "entries of items", 0, 2));
}

// A wrong curve still gives valid layouts, but each search then visits most buffers.
TEST(Arena, TheZCurveMovesEachBitToTwiceItsPlace) {
  for (int low = 0; low < 32; ++low) {
    uint32_t bits = 0;
    uint64_t spread = 0;
    for (int bit = low; bit < 32; ++bit) {
      bits |= uint32_t{1} << bit;
      spread |= uint64_t{1} << 2 * bit;
      ASSERT_EQ(dp::detail::spread_bits(bits), spread);
    }
  }
}

// Each list is of (KiB, first launch, last launch), and needs another of the fixed rankings. No
// layout can be smaller than the peak.
TEST(Arena, WholeArenasAreSharedWithoutWasteWhereOneRankingFindsHow) {
  using Lives = std::vector<std::array<int, 3>>;
  for (const Lives& lives :
       {Lives{{1, 3, 5}, {3, 3, 4}, {2, 0, 2}, {4, 4, 6}, {1, 0, 3}},
        Lives{{1, 1, 2}, {2, 4, 6}, {2, 1, 1}, {4, 0, 0}, {3, 2, 5}, {4, 3, 6}, {3, 2, 3}},
        Lives{{4, 2, 2}, {4, 3, 3}, {4, 5, 8}, {4, 4, 6}, {3, 3, 5}, {3, 1, 4}},
        Lives{{2, 3, 5}, {2, 2, 3}, {2, 2, 2}, {3, 5, 5}, {3, 1, 2}, {3, 5, 7}},
        Lives{{4, 1, 2}, {1, 3, 5}, {3, 1, 4}, {4, 0, 0}, {3, 5, 5}}}) {
    Buffers buffers;
    Numbers live(9);
    for (const auto& [kib, from, to] : lives) {
      buffers.push_back({"", kib * 1024, from, to});
      for (int launch = from; launch <= to; ++launch) {
        live[launch] += buffers.back().bytes.value();
      }
    }
    EXPECT_EQ(pack(buffers, dp::ArenaSharing::arenas)->total_bytes,
              *std::max_element(live.begin(), live.end()));
  }
}

TEST(Arena, ItsRankingsTakeLogarithmsThatAreExactAtPowersOfTwoAndLinearBetween) {
  for (uint64_t power = 0; power < 64; ++power) {
    const uint64_t n = uint64_t{1} << power;
    EXPECT_EQ(dp::detail::fixed_log(n), (power + 1) * 65536);
    EXPECT_EQ(dp::detail::fixed_log(n + n / 2), (power + 1) * 65536 + (power == 0 ? 0 : 32768));
  }
}

}  // namespace
}  // namespace arena_test
