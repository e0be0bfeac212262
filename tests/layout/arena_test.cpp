#include <dispatchplan/compat/bucket_rules.hpp>

#include <numeric>

#include "arena_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace {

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
  EXPECT_TRUE(refuses(pack(std::vector<dp::ArenaBuffer>(16385)), Code::too_large,
                      "number of buffers", 16385, 16384));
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

using Buffers = std::vector<dp::ArenaBuffer>;

/// Places buffers in one arena in the order of `is_before`, each at the start of the tightest run
/// of free bytes, by marking single bytes. Gives their offsets, and then the end of the arena.
template <class Order>
Numbers best_fit(const Buffers& buffers, const Order& is_before) {
  std::vector<std::size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t i, std::size_t j) { return is_before(buffers[i], buffers[j]); });
  Numbers offsets(buffers.size() + 1);
  for (auto next = order.begin(); next != order.end(); ++next) {
    const dp::ArenaBuffer& buffer = buffers[*next];
    std::string taken(offsets.back(), ' ');
    for (auto earlier = order.begin(); earlier != next; ++earlier) {
      const dp::ArenaBuffer& other = buffers[*earlier];
      if (other.last_launch.value() < buffer.first_launch.value() ||
          buffer.last_launch.value() < other.first_launch.value())
        continue;
      taken.replace(offsets[*earlier], other.bytes.value(), other.bytes.value(), '#');
    }
    std::pair<std::size_t, std::size_t> tightest = {SIZE_MAX, taken.find_last_of('#') + 1};
    for (std::size_t first = 0, end = 0; (end = taken.find('#', first)) != std::string::npos;
         first = end + 1) {
      if (end - first >= buffer.bytes.value()) tightest = std::min(tightest, {end - first, first});
    }
    offsets[*next] = tightest.second;
    offsets.back() = std::max<uint64_t>(offsets.back(), tightest.second + buffer.bytes.value());
  }
  return offsets;
}

TEST(Arena, TakesTheBestOfThreeOrdersUntilItIsNearThePeak) {
  using Key = std::pair<int64_t, int64_t> (*)(const dp::ArenaBuffer&);
  const Key keys[] = {
      [](const dp::ArenaBuffer& b) { return std::pair{int64_t{0}, b.bytes.raw()}; },
      [](const dp::ArenaBuffer& b) {
        return std::pair{(b.last_launch - b.first_launch).raw(), b.bytes.raw()};
      },
      [](const dp::ArenaBuffer& b) { return std::pair{-b.first_launch.raw(), b.bytes.raw()}; }};
  std::mt19937_64 random{7};
  for (int i = 0; i < 1000; ++i) {
    Buffers buffers(4 + random() % 12);
    for (dp::ArenaBuffer& buffer : buffers) {
      const uint64_t first = random() % 8;
      buffer = {"buffer", 1 + random() % (i % 2 == 0 ? 4 : 50), first, first + random() % 4};
    }
    std::vector<dp::ArenaPlace> places(buffers.size());
    const auto layout = dp::plan_arena(dp::devices::unlimited,
                                       {buffers.data(), buffers.size(), places.data(), {}, 1});
    Numbers best;
    for (const Key key : keys) {
      if (!best.empty() && best.back() * 100 <= layout->peak_live_bytes * 101) break;
      const Numbers next =
          best_fit(buffers, [&](const auto& a, const auto& b) { return key(a) > key(b); });
      if (best.empty() || next.back() < best.back()) best = next;
    }
    Numbers found;
    found.reserve(best.size());
    for (const dp::ArenaPlace& place : places) {
      found.push_back(place.offset_bytes);
    }
    found.push_back(layout->total_bytes);
    ASSERT_EQ(found, best) << "case " << i;
  }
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

}  // namespace
