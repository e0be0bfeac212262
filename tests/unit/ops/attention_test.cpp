#include "attention_promise.hpp"
#include "required.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace attention_test {
namespace {

using Ints = std::vector<int>;

const dp::Policy h100{dp::devices::h100, Width::i64};

dp::AttentionRequest layer(const dp::KvCache& cache = dp::paged_cache(100000, 16)) {
  return decoding({32, 8, 128, cache});
}

template <class T>
testing::AssertionResult refuses_sequence(const dp::Result<T>& result, int64_t sequence, Code code,
                                          const char* quantity, int64_t value, int64_t limit) {
  if (result.error().entry == sequence && result.error().entry_name == std::string{"sequence"}) {
    return refuses(result, code, quantity, value, limit);
  }
  return testing::AssertionFailure() << dp::message(result.error()).c_str();
}

TEST(Attention, KeepsThePromise) { promise::holds(promise::attention, 3000); }

TEST(Attention, TheTableOfAPrefill) {
  dp::AttentionRequest request = layer();
  request.kernel.query_rows = 8;
  request.split = dp::splits::fixed_size(128);
  const Ints keys = {130, 5, 0};
  const Ints queries = {3, 0, 1};
  const auto plan = dp::plan_attention(h100, request, {keys, queries});
  Ints table(plan->table_entries, -1);
  EXPECT_TRUE(refuses(plan->write_table({keys, queries}, table.data(), 21), Code::short_buffer,
                      "entries of the table", 21, 22));
  EXPECT_EQ(table[0], -1);
  ASSERT_TRUE(plan->write_table({keys, queries}, table.data(), table.size()));
  EXPECT_EQ(table, (Ints{128, 0, 3, 3, 4, 130, 5, 0, 0, 4, 4, 5, 0, 0, 0, 1, 0, 2, 0, 3, 2, 0}));
  EXPECT_EQ(numbers(plan->launch_at(0).launch.groups), (Numbers{40, 1, 1}));
  EXPECT_EQ(numbers(plan->launch_at(1).launch.groups), (Numbers{128, 1, 1}));
}

// Holds each step of three sequences within a small bound to the plan of that bound.
void expect_bound_holds(const dp::Policy& policy, const dp::AttentionRequest& request,
                        bool is_prefill) {
  const int64_t longest = is_prefill ? 4 : 9;
  const auto graph =
      dp::plan_attention_bound(policy, request, {3, longest, is_prefill ? 5 : dp::OptionalSize{}});
  ASSERT_TRUE(graph);
  const int64_t lengths = longest + 1;
  for (int64_t n = 0; n < lengths * lengths * lengths * (is_prefill ? 27 : 1); ++n) {
    promise::Sequences step{{n % lengths, n / lengths % lengths, n / lengths / lengths % lengths}};
    if (is_prefill) {
      const int64_t rest = n / lengths / lengths / lengths;
      step.queries = {std::min(rest % 3, step.keys[0]), std::min(rest / 3 % 3, step.keys[1]),
                      std::min(rest / 9, step.keys[2] == 4 ? int64_t{1} : 0)};
    }
    ASSERT_NO_THROW(promise::lists_each_item(request, *graph, step)) << n;
    if (n % 7 != 0 || !graph->work.is_split) continue;
    const auto own = dp::plan_attention(policy, request, step.step());
    ASSERT_LE(own->work.work_items, graph->work.work_items) << n;
    ASSERT_LE(own->workspace_bytes(), graph->workspace_bytes()) << n;
  }
}

// A head is so large here that one key is worth a split, and the caps leave room for few items.
TEST(Attention, ABoundHoldsForAllSmallSteps) {
  const dp::Policy policy{dp::devices::h100, Width::i64};
  dp::AttentionRequest request = decoding({6, 2, 8, dp::paged_cache(99, 2)});
  request.head_dim = 1 << 20;
  request.value_dim = 1;
  request.kernel.key_tile = 1;
  const Ints longest = {9, 9, 9};
  for (const int rows : {2, 4}) {
    request.kernel.query_rows = rows;
    request.split = dp::splits::fill_device;
    for (const int items : {7, 12, 1000}) {
      request.max_workspace_bytes = items * 2 * (2 * rows * 2 * 4);
      ASSERT_TRUE(items == 7 || dp::plan_attention(policy, request, {longest})->work.is_split);
      expect_bound_holds(policy, request, false);
      expect_bound_holds(policy, request, true);
    }
    for (const dp::SplitRule rule :
         {dp::splits::none, dp::splits::fixed_count(3), dp::splits::fixed_size(2)}) {
      request.split = rule;
      expect_bound_holds(policy, request, false);
      expect_bound_holds(policy, request, true);
    }
  }
}

// Every step of four sequences that fits a pool of 12 keys, against the bound for that pool.
TEST(Attention, ABoundCountsNoMoreKeysThanThePoolHolds) {
  dp::AttentionRequest request = decoding({2, 1, 8, dp::paged_cache(12, 1)});
  request.kernel.key_tile = 1;
  request.split = dp::splits::fixed_size(3);
  const auto graph = dp::plan_attention_bound(h100, request, {4, 12});
  EXPECT_EQ(graph->work.work_items, 8U);
  for (int n = 0; n < 13 * 13 * 13 * 13; ++n) {
    const int keys[] = {n % 13, n / 13 % 13, n / 169 % 13, n / 2197};
    ASSERT_EQ(!!graph->work_of({keys}), keys[0] + keys[1] + keys[2] + keys[3] <= 12) << n;
  }
}

TEST(Attention, ThePoolsFollowTheQueriesTypeAndMayBeOne) {
  static_assert(!std::is_constructible_v<dp::Lengths, const Ints> &&
                !std::is_constructible_v<dp::Lengths, Ints>);
  dp::AttentionRequest request = decoding({16, 1, 576, dp::paged_cache(10, 16), Type::fp32});
  request.value_dim = 512;
  request.cache.has_values_in_keys = true;
  const dp::KernelLaunch next = dp::plan_attention_bound(h100, request, {1, 16})->launch_at(0);
  EXPECT_EQ(next.tensors[2].binding.size_bytes, 10U * 16 * 576 * 4);
  EXPECT_STREQ(next.tensors[3].name, "page_table");
}

TEST(Attention, FillingTheDeviceIsNeverTheReasonForARefusal) {
  dp::AttentionRequest request = decoding({32, 8, 64, dp::paged_cache(1024, 16)});
  request.kernel.query_rows = 64;
  const dp::Policy policy{dp::devices::webgpu, Width::u32, dp::Split};
  EXPECT_FALSE(dp::plan_attention_bound(policy, request, {4, 4096, 2048})->work.is_split);
  request.split = dp::splits::fixed_count(2);
  EXPECT_TRUE(refuses(dp::plan_attention_bound(policy, request, {4, 4096, 2048}),
                      Code::device_limit, "group count", 65536, 65535, 0));
}

TEST(Attention, AStepPastItsPlanIsRefused) {
  const auto graph = dp::plan_attention_bound(h100, layer(), {2, 1000});
  const Ints three = {1, 2, 3};
  const Ints too_long = {5, 1001};
  const Ints two = {2, 2};
  EXPECT_TRUE(refuses(graph->work_of({three}), Code::too_large, "batch", 3, 2));
  EXPECT_TRUE(refuses_sequence(graph->work_of({too_long}), 1, Code::too_large, "keys", 1001, 1000));
  EXPECT_TRUE(refuses_sequence(graph->work_of({two, two}), 0, Code::too_large, "queries", 2, 1));
  EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, layer(), {2, 1000, 3})->work_of({two, two}),
                      Code::too_large, "query tokens", 4, 3));

  dp::AttentionRequest request = layer();
  request.split = dp::splits::fixed_size(128);
  const Ints planned = {256, 1};
  const Ints more = {256, 129};
  EXPECT_TRUE(refuses(dp::plan_attention(h100, request, {planned})->work_of({more}),
                      Code::too_large, "work items", 4, 3));
}

TEST(Attention, WrongLengthsAreRefusedByEntry) {
  const auto plan = [](const Ints& keys, const Ints& queries = {},
                       const dp::KvCache& cache = dp::paged_cache(10, 16)) {
    return dp::plan_attention(h100, layer(cache), {keys, queries});
  };
  EXPECT_TRUE(refuses_sequence(plan({4, -1}), 1, Code::negative, "keys", -1, 0));
  EXPECT_TRUE(refuses_sequence(plan({4, 4}, {-2, 1}), 0, Code::negative, "queries", -2, 0));
  EXPECT_TRUE(refuses_sequence(plan({4, 4}, {1, 5}), 1, Code::too_large, "queries", 5, 4));
  EXPECT_TRUE(refuses_sequence(plan({0}, {2}), 0, Code::too_large, "queries", 2, 1));
  const int* const none = nullptr;
  EXPECT_TRUE(refuses_sequence(dp::plan_attention(h100, layer(), {{none, 5}}), 0, Code::negative,
                               "keys", -1, 0));
  EXPECT_TRUE(refuses(plan({1}, {}, dp::paged_cache(two_to(31), 1)), Code::too_large,
                      "pages of the pool", two_to(31), INT32_MAX));
  EXPECT_TRUE(refuses(plan({4, 4}, {1}), Code::mismatch, "number of query lengths", 1, 2));
  EXPECT_TRUE(refuses_sequence(plan({9, 65}, {}, dp::contiguous_cache(2, 64)), 1, Code::too_large,
                               "keys", 65, 64));
  EXPECT_TRUE(
      refuses(plan({9, 9, 9}, {}, dp::contiguous_cache(2, 64)), Code::too_large, "batch", 3, 2));
  EXPECT_TRUE(refuses(plan({9}, {}, {}), Code::not_set, "tokens per page of the cache", 0, 0));

  dp::AttentionRequest cross = layer();
  cross.is_cross_attention = true;
  const Ints keys = {4};
  const Ints queries = {5};
  EXPECT_TRUE(dp::plan_attention(h100, cross, {keys, queries}));
  cross.kv_heads = 5;
  EXPECT_TRUE(refuses(dp::plan_attention(h100, cross, {keys}), Code::not_multiple, "heads", 32, 5));
}

TEST(Attention, WrongPageCountsAreRefusedByEntry) {
  dp::KvCache cache = dp::paged_cache(10, 16);
  const auto plan = [&](const Ints& keys, const Ints& pages = {}) {
    dp::AttentionRequest request = layer();
    request.cache = cache;
    return dp::plan_attention(h100, request, {keys, {}, pages});
  };
  cache.table_columns = 11;
  EXPECT_EQ(plan({16, 17}, {7, 2})->table_columns, 11U);
  EXPECT_TRUE(refuses_sequence(plan({16, 17}, {1, 1}), 1, Code::too_small, "pages", 1, 2));
  EXPECT_TRUE(refuses(plan({16, 17}, {1}), Code::mismatch, "number of page counts", 1, 2));
  EXPECT_TRUE(refuses_sequence(plan({80, 81}), 1, Code::too_large, "pages in use", 11, 10));
  cache.shares_pages = true;
  EXPECT_TRUE(plan({160, 160}));
  EXPECT_TRUE(refuses_sequence(plan({161}), 0, Code::too_large, "pages in use", 11, 10));
  cache.table_columns = 4;
  EXPECT_TRUE(refuses_sequence(plan({1, 65}), 1, Code::too_large, "keys", 65, 64));
  EXPECT_TRUE(refuses_sequence(plan({1, 1}, {5, 1}), 0, Code::too_large, "pages", 5, 4));
  cache.page_stride_elements = 16383;
  EXPECT_TRUE(refuses(plan({1}), Code::too_small, "page stride", 16383, 16384));
}

// The table holds the size of a split, which is a whole tile even if there are no keys.
TEST(Attention, AKeyTileMustFitTheTable) {
  dp::AttentionRequest request = layer();
  request.kernel.key_tile = two_to(31);
  EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, request, {1, 0}), Code::too_large,
                      "padded keys", two_to(31), two_to(30)));
}

TEST(Attention, NoSplitMeansOneItemHoweverLongTheSequence) {
  dp::AttentionRequest request = layer();
  request.split = dp::splits::none;
  const Ints keys = {100000};
  const auto plan = dp::plan_attention(h100, request, {keys});
  EXPECT_EQ((Numbers{plan->work.work_items, plan->launch_count(), plan->workspace_bytes()}),
            (Numbers{1, 1, 0}));
}

TEST(Attention, AFixedSizeDoesNotDependOnTheBatch) {
  dp::AttentionRequest request = layer();
  request.split = dp::splits::fixed_size(2048);
  for (const Ints& keys : {Ints{100}, Ints{100, 60000}, Ints(300, 5000)}) {
    EXPECT_EQ(dp::plan_attention(h100, request, {keys})->work.keys_per_split, 2048U);
  }
  request.split = dp::splits::fixed_size(200);
  EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, request, {1, 1}), Code::not_multiple,
                      "split size", 200, 128));
}

TEST(Attention, FillingTheDeviceStaysWithinTheWorkspaceCap) {
  dp::AttentionRequest request = layer();
  const Ints keys = {100000};
  const uint64_t free = dp::plan_attention(h100, request, {keys})->workspace_bytes();
  request.max_workspace_bytes = free / 2;
  const auto capped = dp::plan_attention(h100, request, {keys});
  EXPECT_TRUE(capped->work.is_split && capped->workspace_bytes() <= free / 2);
  request.max_workspace_bytes = 0;
  EXPECT_EQ(dp::plan_attention(h100, request, {keys})->launch_count(), 1U);
}

TEST(Attention, AStepWithoutQueriesNeedsNoWork) {
  const auto graph = dp::plan_attention_bound(h100, layer(), {0, 0});
  const Ints none;
  Ints table(3, -1);
  EXPECT_TRUE(refuses(graph->write_table({none}, table.data(), 2), Code::short_buffer,
                      "entries of the table", 2, 3));
  EXPECT_EQ(graph->write_table({none}, table.data(), 3)->work_items, 0U);
  EXPECT_EQ(table, (Ints{1, 0, 0}));
}

// The long sequence had no queries in the planned step, so nothing of that step was split.
TEST(Attention, AnUnsplitPlanRefusesASplitStep) {
  dp::AttentionRequest request = layer();
  request.split = dp::splits::fixed_size(128);
  const Ints keys = {200, 1, 1};
  const Ints queries = {0, 1, 1};
  const Ints only_long = {200};
  EXPECT_TRUE(refuses(dp::plan_attention(h100, request, {keys, queries})->work_of({only_long}),
                      Code::unsupported, "a split step", 1, 0));
}

TEST(Attention, ABoundMustFitTheCache) {
  EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, layer(dp::contiguous_cache(2, 64)), {2, 65}),
                      Code::too_large, "keys", 65, 64));
  dp::AttentionRequest request = decoding({2, 1, 8, dp::paged_cache(12, 1)});
  request.cache.shares_pages = true;
  request.kernel.key_tile = 1;
  request.split = dp::splits::fixed_size(3);
  EXPECT_EQ(dp::plan_attention_bound(h100, request, {4, 12})->work.work_items, 4U * 12 / 3);
  request.cache.shares_pages = false;
  request.split = dp::splits::fixed_count(6);
  EXPECT_EQ(dp::plan_attention_bound(h100, request, {4, 12})->work.work_items, 4U * 6);
}

// A page is read through the table one token at a time, but a contiguous cache in whole tiles.
TEST(Attention, GuardsTheLastOffsetOfEachCache) {
  const dp::Policy narrow{dp::devices::h100, Width::i32};
  const int64_t row = 8 * 128;
  const auto plan = [&](const dp::KvCache& cache) {
    return dp::plan_attention_bound(narrow, layer(cache), {1, 1});
  };
  EXPECT_TRUE(refuses(plan(dp::paged_cache(1 << 20, 3)), Code::index_limit, "last offset",
                      (3 << 20) * row - 1, INT32_MAX));
  EXPECT_TRUE(refuses(plan(dp::contiguous_cache(1 << 20, 3)), Code::index_limit, "last offset",
                      ((3 << 20) - 3 + layer().kernel.key_tile.raw()) * row - 1, INT32_MAX));
}

// No cut shortens a pool or the partials, so the general advice to allow pieces would be false.
TEST(Attention, AdvisesWhatItsCallerCanChange) {
  dp::AttentionRequest request = layer();
  const dp::Policy webgpu{dp::devices::webgpu, Width::u32};
  EXPECT_TRUE(advises(dp::plan_attention_bound(webgpu, request, {1, 1}), "a smaller pool"));
  EXPECT_TRUE(advises(dp::plan_attention_bound({dp::devices::h100, Width::i32},
                                               layer(dp::paged_cache(1 << 20, 16)), {1, 1}),
                      "cache.limit"));
  request = layer(dp::paged_cache(64, 16));
  request.split = dp::splits::fixed_count(2);
  request.head_dim = 1;
  EXPECT_TRUE(advises(dp::plan_attention_bound(webgpu, request, {9000, 256}), "fewer tokens"));
  request.max_workspace_bytes = 1;
  EXPECT_TRUE(advises(dp::plan_attention_bound(webgpu, request, {1, 256}), "fewer splits"));
}

TEST(Attention, TheDefaultKernelRunsOnEveryPreset) {
  for (const auto& [name, limits] : dp::devices::all) {
    const dp::Policy policy{with_field(*limits, &dp::Limits::max_bindings, 8), Width::i32};
    EXPECT_TRUE(dp::plan_attention_bound(policy, layer(dp::paged_cache(8, 16)), {1, 16})) << name;
  }
}

TEST(Attention, FieldsThatContradictEachOtherAreRefused) {
  using Change = void (*)(dp::AttentionRequest&);
  const char* const one_stride = "only one of a token stride and a head stride";
  const std::pair<Change, const char*> cases[] = {
      {[](auto& r) {
         r.window = 8;
         r.is_cross_attention = true;
       },
       "a window in cross attention"},
      {[](auto& r) {
         r.cache.is_paged = false;
         r.cache.has_page_list = true;
       },
       "a page list for a contiguous cache"},
      {[](auto& r) { r.cache.token_stride_elements = 1024; }, one_stride},
      {[](auto& r) { r.cache.head_stride_elements = 128; }, one_stride},
      {[](auto& r) { r.cache.table_type = Type::i16; }, "a page table of this type"},
      {[](auto& r) { r.kernel.power_of_two_splits = true; },
       "power_of_two_splits with a grid of items"}};
  for (const auto& [change, quantity] : cases) {
    dp::AttentionRequest request = layer();
    change(request);
    EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, request, {1, 1}), Code::unsupported,
                        quantity, 1, 0));
  }
}

TEST(Attention, ACacheThatCannotBeAddressedIsRefused) {
  dp::AttentionRequest request = layer();
  request.cache.scale_strides = {128, 8};
  EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, request, {1, 1}), Code::mismatch,
                      "number of scale strides", 2, 3));
  EXPECT_TRUE(
      overflows(dp::plan_attention_bound(h100, layer(dp::paged_cache(1, two_to(53))), {1, 1}),
                "elements of a page"));
  request = layer(dp::paged_cache(9, 1));
  request.cache.has_page_list = request.cache.shares_pages = true;
  EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, request, {4, 1 << 29}), Code::too_large,
                      "pages of the list", two_to(31), INT32_MAX));
}

TEST(Attention, ACacheOfFourBitElementsNeedsNoFormat) {
  for (const Type type : {Type::i4, Type::u4, Type::fp4_e2m1}) {
    const auto plan = dp::plan_attention_bound(h100, layer(dp::paged_cache(10, 16, type)), {1, 1});
    ASSERT_TRUE(plan);
    EXPECT_EQ(plan->launch_at(0).tensors[2].binding.size_bytes, 10U * 16 * 8 * 128 / 2);
  }
}

TEST(Attention, ABoundOfOneKeyTileIsNotSplit) {
  for (const auto grid : {dp::AttentionGrid::items, dp::AttentionGrid::tokens_heads_splits}) {
    dp::AttentionRequest request = layer();
    request.kernel.grid = grid;
    for (const int keys : {0, 1, 128}) {
      const auto plan = dp::plan_attention_bound(h100, request, {3, keys});
      EXPECT_EQ((Numbers{plan->work.splits, plan->work.work_items, plan->workspace_bytes()}),
                (Numbers{1, 3, 0}));
    }
  }
}

// Only one sequence is long, but all four get room for its splits.
TEST(Attention, DensePartialsTakeAtMostHalfOfTheWorkspaceCap) {
  dp::AttentionRequest request = layer();
  request.kernel.grid = dp::AttentionGrid::tokens_heads_splits;
  const Ints keys = {100000, 1, 1, 1};
  const uint64_t split_bytes = 4 * 32 * (128 + 1) * 4;
  for (uint64_t cap = 0; cap <= 10 * split_bytes; cap += split_bytes / 4) {
    request.max_workspace_bytes = cap;
    EXPECT_EQ(dp::plan_attention(h100, request, {keys})->work.splits,
              std::max<uint64_t>(cap / 2 / split_bytes, 1))
        << cap;
  }
}

// A tile has 16 tokens. Those of a lone sequence in a table of items end with its last token here,
// and otherwise there must be room for a whole tile after it.
TEST(Attention, GuardsTheTokensThatPadTheLastTileOfQueries) {
  const int64_t tokens = two_to(20);
  const auto reaches = [&](dp::AttentionGrid grid, int batch, int64_t padded) {
    dp::AttentionRequest request = layer(dp::paged_cache(8, 16));
    request.kernel.query_rows = 64;
    request.kernel.grid = grid;
    request.split = dp::splits::none;
    return refuses(
        dp::plan_attention_bound({dp::devices::h100, Width::i32}, request, {batch, 16, tokens}),
        Code::index_limit, "last offset", padded * 32 * 128 - 1, INT32_MAX);
  };
  EXPECT_TRUE(reaches(dp::AttentionGrid::items, 1, tokens));
  EXPECT_TRUE(reaches(dp::AttentionGrid::items, 2, tokens + 16));
  EXPECT_TRUE(reaches(dp::AttentionGrid::tiles_heads_splits, 1, tokens + 16));
}

TEST(Attention, ABoundForADecodeKernelHasOneTokenForEachSequence) {
  for (const auto grid :
       {dp::AttentionGrid::tokens_heads_splits, dp::AttentionGrid::heads_tokens_splits}) {
    dp::AttentionRequest request = layer();
    request.kernel.grid = grid;
    EXPECT_TRUE(dp::plan_attention_bound(h100, request, {4, 100, 4}));
    for (const int tokens : {3, 5}) {
      EXPECT_TRUE(refuses(dp::plan_attention_bound(h100, request, {4, 100, tokens}), Code::mismatch,
                          "query tokens", tokens, 4));
    }
  }
}

// Partials take at most half of the cap, and every other sequence keeps one item.
TEST(Attention, ABoundLetsOneSequenceHaveAllTheSpareItems) {
  dp::AttentionRequest request = layer();
  request.kernel.query_rows = 4;
  const uint64_t item_bytes = 32 * (128 + 1) * 4;
  for (uint64_t items = 4; items <= 12; ++items) {
    request.max_workspace_bytes = 2 * items * item_bytes;
    const dp::AttentionWork work = dp::plan_attention_bound(h100, request, {4, 100000})->work;
    EXPECT_EQ((Numbers{work.work_items, work.splits}), (Numbers{items, items - 3}));
  }
}

}  // namespace
}  // namespace attention_test
