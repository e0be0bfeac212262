// The size of a split, against the rule as bench/splits/README.md states it.
#include <dispatchplan/model.hpp>
#include <random>

#include "support/expect.hpp"
#include "support/manual.hpp"

namespace splitter_test {
namespace {

constexpr const char* split_page = "bench/splits/README.md";

int64_t divide_up(int64_t n, int64_t d) { return (n + d - 1) / d; }

/// Serial work on a device, with the manual's formulas in plain integers.
struct Model {
  int64_t cores;
  int64_t resident;
  int64_t tile;
  int64_t element_bytes;
  int64_t partial_bytes;
  int64_t shared_bytes;
  int64_t groups_per_item;
  std::vector<dp::SerialRun> runs;
  int64_t element_products = 0;
  int64_t merged_at_once = 32;

  /// Calls `visit(elements, groups)` for the splits of each length, at `tiles` per split.
  template <class Visit>
  void for_each_split(int64_t tiles, const Visit& visit) const {
    for (const dp::SerialRun& run : runs) {
      const int64_t copies = run.copies.raw() * groups_per_item;
      const int64_t rest = run.length.raw() % (tiles * tile);
      visit(tiles * tile, run.length.raw() / (tiles * tile) * copies);
      if (rest != 0 || run.length == 0) visit(rest, copies);
    }
  }

  [[nodiscard]] int64_t groups(int64_t tiles) const {
    int64_t all = 0;
    for_each_split(tiles, [&](int64_t, int64_t count) { all += count; });
    return all;
  }

  [[nodiscard]] int64_t longest() const {
    int64_t tiles = 1;
    for (const dp::SerialRun& run : runs) {
      tiles = std::max(tiles, divide_up(run.length.raw(), tile));
    }
    return tiles;
  }

  /// The least size that makes at most so many groups, or no split if there is no room for one.
  [[nodiscard]] int64_t least_size(int64_t most_groups) const {
    int64_t tiles = longest();
    while (most_groups > groups(longest()) && tiles > 1 && groups(tiles - 1) <= most_groups) {
      --tiles;
    }
    return tiles;
  }

  [[nodiscard]] int64_t buffered() const {
    static const int64_t most_buffers = documented(split_page, "buffers").at(1);
    return std::clamp<int64_t>(shared_bytes / (tile * element_bytes), 1, most_buffers);
  }

  [[nodiscard]] int64_t tile_time() const {
    static const auto speeds = documented(split_page, "`group_gb_per_s`");
    return speeds[2] / buffered() +
           std::max(tile * element_bytes / speeds[0], tile * element_products / speeds[1]);
  }

  /// The most groups that there may be after a split.
  [[nodiscard]] int64_t most_groups() const {
    static const auto ns = documented(split_page, "`wave_ns`");
    static const int64_t percent = documented(split_page, "`scatter_percent`").at(1);
    const int64_t drain = groups(longest()) * longest() * tile_time() * percent / 100;
    const int64_t slots = cores * resident;
    int64_t added = cores;
    for (int64_t step = 1 << 16; step > 0; step /= 2) {
      const int64_t n = added + step;
      const int64_t overhead =
          (divide_up(n, slots) - 1) * ns[0] + 2 * n * partial_bytes / bandwidth();
      if (n <= 16 * slots && 4 * overhead <= drain / n) added = n;
    }
    return groups(longest()) + added;
  }

  [[nodiscard]] int64_t idle_ns(int64_t tiles) const {
    static const auto percents = documented(split_page, "`scatter_percent`");
    const int64_t slots = cores * resident;
    const int64_t tile_ns = tile_time();
    const auto idle = [&](int64_t n) {
      return n >= slots ? 0 : tiles * tile_ns * (slots - n) / slots * (slots - n) / slots;
    };
    int64_t long_ones = 0;
    int64_t short_work = 0;
    for_each_split(tiles, [&](int64_t elements, int64_t count) {
      2 * divide_up(elements, tile) > tiles ? long_ones += count : short_work += elements * count;
    });
    const int64_t in_step = idle(std::max<int64_t>(long_ones - 1, 0) % slots + 1);
    const int64_t scattered = std::max(idle(long_ones), tiles * tile_ns * percents[1] / 100);
    const int64_t blend = std::min(100 * short_work / (slots * tiles * tile), percents[0]);
    return (in_step * percents[0] + (scattered - in_step) * blend) / percents[0];
  }

  [[nodiscard]] int64_t overhead_ns(int64_t tiles) const {
    static const auto ns = documented(split_page, "`wave_ns`");
    const int64_t waves = (divide_up(groups(tiles), cores * resident) - 1) * ns[0];
    if (tiles >= longest()) return waves;
    return waves + 2 * groups(tiles) * partial_bytes / bandwidth() + ns[1] +
           (divide_up(longest(), tiles) - 1) * ns[2] / merged_at_once;
  }

  [[nodiscard]] int64_t bandwidth() const {
    static const int64_t each = documented(split_page, "`partials_gb_per_s`").at(0);
    return each * cores;
  }

  /// The elements per split that lose the least time, if no more than `most_items` splits may be.
  [[nodiscard]] int64_t choice(int64_t most_items = INT32_MAX) const {
    const int64_t all = longest();
    const int64_t most = most_groups();
    int64_t best = all;
    const auto loss = [&](int64_t tiles) { return overhead_ns(tiles) + idle_ns(tiles); };
    const auto consider = [&](int64_t tiles) {
      if (groups(tiles) > most) return false;
      if (loss(tiles) < loss(best)) best = tiles;
      return overhead_ns(tiles) < loss(best);
    };
    consider(std::min(2 * least_size(cores), all));
    consider(least_size(cores));
    int64_t tiles = least_size(std::min(cores * resident, most));
    while (consider(tiles) && tiles > 1) {
      tiles = divide_up(all, divide_up(all, 2 * tiles / 3));
    }
    const int64_t room = most_items * groups_per_item;
    return tile * (groups(best) > room || room <= groups(all) ? least_size(room) : best);
  }
};

class Draw {
 public:
  /// A number from 1 to 2^bits, of which small ones are as likely as large ones.
  int64_t operator()(unsigned bits) {
    const uint64_t range = uint64_t{1} << random_() % (bits + 1);
    return static_cast<int64_t>(1 + random_() % range);
  }

 private:
  std::mt19937_64 random_{7};
};

/// A device with so many cores, each of which holds `resident` groups of any kernel.
dp::Policy device_of(const Model& model) {
  dp::Limits device = dp::devices::unlimited;
  device.cores = static_cast<uint64_t>(model.cores);
  device.max_shared_bytes = device.core.shared_bytes = 1 << 30;
  device.core.max_threads = 1 << 20;
  device.core.max_groups = static_cast<uint32_t>(model.resident);
  return {device, Width::i64};
}

TEST(Splitter, FillsADeviceByTheManualsRule) {
  Draw draw;
  for (int i = 0; i < 20000; ++i) {
    Model model{draw(8), draw(3), draw(7), draw(12), draw(14) - 1, draw(18) - 1, draw(3), {}};
    for (int64_t rest = draw(2); rest > 0; --rest) {
      model.runs.push_back({draw(9) * model.tile - draw(7) % (model.tile + 1), draw(4)});
    }
    model.element_products = draw(16) - 1;
    model.merged_at_once = draw(10);
    const int64_t declared = model.shared_bytes / draw(3);
    const dp::Kernel kernel{"", {1}, {1}, model.shared_bytes - declared, declared};
    const int64_t most_items = i % 4 == 0 ? draw(8) : INT32_MAX;
    dp::Checks checks;
    const dp::Splitter splitter{checks,
                                device_of(model),
                                kernel,
                                dp::splits::fill_device,
                                {model.tile,
                                 model.element_bytes,
                                 model.partial_bytes,
                                 model.groups_per_item,
                                 {},
                                 model.merged_at_once,
                                 model.element_products}};
    const auto run_at = [&](uint64_t run) { return model.runs.at(run); };
    ASSERT_EQ(splitter.choose(model.runs.size(), run_at, most_items).raw(),
              model.choice(most_items))
        << "case " << i;
  }
}

// A nanosecond more or less changes too few choices for the test above to see it.
TEST(Splitter, HasTheTimesOfTheManual) {
  const dp::detail::SplitCosts costs;
  const auto listed = [](const char* label) {
    const std::vector<int64_t> row = documented(split_page, label);
    return Numbers{row.begin(), row.end()};
  };
  EXPECT_EQ((Numbers{costs.group_gb_per_s, costs.products_per_ns, costs.latency_ns}),
            listed("`group_gb_per_s`"));
  EXPECT_EQ((Numbers{costs.wave_ns, costs.combine_ns, costs.merge_ns}), listed("`wave_ns`"));
}

// A core of the H100 has 228 KiB, of which each group takes 1 KiB more than it asks for.
TEST(Splitter, CountsTheGroupsThatShareACore) {
  const auto most_items = [](const dp::Limits& device, const dp::Kernel& kernel,
                             dp::OptionalSize cap = {}, int partial_bytes = 1) {
    dp::Checks checks;
    dp::SplitWork work = {1, 1, partial_bytes};
    work.max_workspace_bytes = cap;
    return dp::Splitter{checks, {device, Width::i64}, kernel, {}, work}.max_items(1, 1 << 30).raw();
  };
  const dp::Kernel kernel{"", {64}, {1}, 40 << 10, 35 << 10};
  EXPECT_EQ(most_items(dp::devices::h100, kernel), 1 + 16 * 132 * 3);
  EXPECT_EQ(most_items(dp::devices::webgpu, kernel), 1 + 16 * 128);
  // Without its registers, a kernel is taken to need those for 128 KiB of partials, of 256 KiB.
  const dp::Kernel bare{"", {64}, {1}};
  const auto wave = [](int partial_bytes, const dp::Kernel& of) {
    dp::Checks checks;
    const dp::Splitter splitter{
        checks, {dp::devices::h100, Width::i64}, of, {}, {1, 1, partial_bytes}};
    return (splitter.max_items(1, two_to(44)).raw() - 1) / 16 / 132;
  };
  EXPECT_EQ(std::pair(wave(128 << 10, bare), wave(128 << 10, bare.with_registers(32))),
            std::pair(int64_t{2}, int64_t{32}));
  // The partial results get half of the cap, and an item without any counts as one byte.
  EXPECT_EQ(most_items(dp::devices::h100, kernel, 60, 5), 6);
  EXPECT_EQ(most_items(dp::devices::h100, kernel, 60, 0), 30);
}

// Each sum is the codes, then the scales of two bytes, then the zero points or the biases.
TEST(Splitter, IsToldAllTheBytesOfARowOfWeights) {
  namespace formats = dp::formats;
  constexpr int64_t k = 1 << 14;
  const std::pair<dp::Weights, int64_t> cases[] = {
      {{formats::onnx_4bit(32)}, k / 2 + k / 32 * 2},
      {{formats::onnx_4bit(32), true}, k / 2 + k / 32 * 2 + k / 32 / 2},
      {{formats::onnx_uint8(8, 16), true}, k + k / 16 * 2 + k / 16},
      {{formats::mlx(4, 32)}, k / 2 + k / 32 * 2 + k / 32 * 2},
      {{formats::fp8_128x128}, k + k / 128 * 2 / 128}};  // 128 rows share each scale.
  for (const auto& [weights, bytes] : cases) {
    EXPECT_EQ(dp::detail::row_bytes(weights, k, 16).raw(), bytes);
  }
  EXPECT_EQ(dp::detail::row_bytes({formats::plain(Type::fp16)}, k, 0).raw(), k * 2);
}

// Each operator must tell the rule what its groups read and write.
TEST(Splitter, IsToldTheWorkOfEachOperator) {
  Draw draw;
  for (int i = 0; i < 1500; ++i) {
    SCOPED_TRACE(i);
    const int64_t cores = draw(8);
    const int64_t resident = draw(2);
    const int64_t rows = draw(3);
    const int64_t length = draw(17);

    const int64_t k = std::min(draw(8), length);
    const int64_t threads = 16 * draw(4);
    Model model{cores, resident, threads * 8, 2, k * (2 + 4), 0, 1, {{length, rows}}, 0, threads};
    const dp::Policy policy = device_of(model);
    const auto top = dp::plan_top_k(policy, {rows, length, Type::fp16, {}, threads}, k);
    const int64_t worthwhile = std::max<int64_t>(length * 2 / (4 * model.partial_bytes), 1);
    ASSERT_EQ(top->items_per_split, model.choice(rows * worthwhile));

    const dp::Kernel kernel{"product", {64}, {draw(7), draw(5)}};
    const int64_t columns = kernel.tile.x.raw();
    const int64_t height = kernel.tile.y.raw();
    dp::LinearRequest linear{height, rows * columns, length};
    linear.split = dp::splits::fill_device;
    // 128 weights take 256 bytes, or 64 with four scales of two.
    if (i % 2 == 0) linear.weights.format = dp::formats::onnx_4bit(32);
    const int64_t weight_bytes = divide_up(columns * (i % 2 == 0 ? 72 : 256), 128);
    model = {cores, resident, 128,        weight_bytes,    4 * columns * height,
             0,     1,        model.runs, columns * height};
    const int64_t affordable = draw(8);
    linear.max_workspace_bytes = 2 * affordable * model.partial_bytes;
    ASSERT_EQ(dp::plan_linear(policy, linear, kernel)->k_per_split, model.choice(affordable));

    const int64_t packed = draw(3);
    const int64_t kv_heads = draw(3);
    const int64_t dim = draw(8);
    dp::AttentionRequest layer{packed * kv_heads, kv_heads, dim,
                               dp::contiguous_cache(rows, length)};
    layer.kernel.query_rows = packed;
    layer.cache.has_values_in_keys = i % 2 == 0;
    const int64_t key_bytes = (layer.cache.has_values_in_keys ? 1 : 2) * dim * 2;
    const std::vector<int64_t> keys(static_cast<std::size_t>(rows), length);
    model = {cores,
             resident,
             layer.kernel.key_tile.raw(),
             key_bytes,
             packed * (dim + 1) * 4,
             0,
             kv_heads,
             model.runs,
             2 * dim * packed};
    ASSERT_EQ(dp::plan_attention(policy, layer, {keys})->work.keys_per_split, model.choice());
  }
}

// A graph for 64 sequences of 131072 keys, against the busiest of many steps within it.
TEST(Splitter, ABoundReservesLittleMoreThanItsStepsUse) {
  dp::AttentionRequest latent{128, 1, 576, dp::paged_cache(1 << 18, 64)};
  latent.value_dim = 512;
  latent.cache.has_values_in_keys = true;
  latent.kernel.query_rows = 128;
  dp::AttentionRequest described = latent;
  described.kernel.key_tile = 64;
  described.kernel.query_rows = 64;
  described.kernel.kernel = dp::Kernel{"", {256}, {1}, 230000}.with_registers(232);
  dp::AttentionRequest grouped{32, 8, 128, latent.cache};
  grouped.cache.has_values_in_keys = false;
  grouped.kernel.query_rows = 4;
  dp::AttentionRequest padded = grouped;
  padded.kernel.query_rows = 64;
  const dp::Policy h100{dp::devices::h100, Width::i64};
  for (dp::AttentionRequest layer : {latent, described, grouped, padded}) {
    layer.cache.table_columns = 2048;
    const auto graph = dp::plan_attention_bound(h100, layer, {64, 131072});
    std::mt19937_64 random{7};
    uint64_t most = 0;
    for (int i = 0; i < 300; ++i) {
      std::vector<uint64_t> keys(1 + random() % 64);
      std::generate(keys.begin(), keys.end(), [&] { return random() % (131073 >> i % 3); });
      const dp::AttentionWork within = *graph->work_of({keys});
      ASSERT_EQ(within.keys_per_split,
                dp::plan_attention(h100, layer, {keys})->work.keys_per_split);
      most = std::max(most, within.work_items);
    }
    EXPECT_LE(graph->work.work_items, 4 * most);
    std::cout << graph->work.work_items << " items and " << graph->workspace_bytes()
              << " bytes are reserved, and steps use " << most << '\n';
  }
}

TEST(Splitter, TakesOneRunAndOneSplitUnlessItIsToldMore) {
  const Model model{64, 1, 1, 4096, 1, 0, 1, {{640, 1}}};
  const auto choice = [&](dp::SplitRule rule) {
    dp::Checks checks;
    return dp::Splitter{checks, device_of(model), {"", {1}}, rule, {1, 4096, 1}}
        .choose({640})
        .raw();
  };
  EXPECT_EQ(choice({}), model.choice());
  EXPECT_EQ(choice({dp::detail::SplitBy::count}), 640);
}

TEST(Splitter, LeavesRowsUnsplitUnlessTheMostItemsAreValidAndExceedTheRows) {
  const Model model{64, 1, 1, 4096, 1, 0, 1, {{640, 2}}};
  dp::Checks checks;
  const dp::Splitter splitter{checks, device_of(model), {"", {1}}, {}, {1, 4096, 1}};
  const auto run_at = [&](uint64_t run) { return model.runs.at(run); };
  for (const dp::Size most : {dp::Size{}, dp::Size{-1}, dp::Size{0}, dp::Size{2}}) {
    EXPECT_EQ(splitter.choose(1, run_at, most).raw(), 640) << most.raw();
  }
  EXPECT_EQ(splitter.choose(1, run_at, 4).raw(), 640 / 2);
}

}  // namespace
}  // namespace splitter_test
