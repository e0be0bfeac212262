// Runs the plans of experts, top-k, attention and an indirect dispatch on WebGPU, through the
// launcher of the language model example, against plain loops on the host.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "../../examples/language_model/kernels.hpp"

namespace {

using Floats = std::vector<float>;
using Words = std::vector<uint32_t>;
constexpr auto fp32 = dp::ElementType::fp32;

const char* const count_kernel = R"(// words: expert_ids cursors sorted_rows tile_experts tile_count
var<workgroup> counts: array<atomic<u32>, EXPERTS>;
fn body(tile: vec3u, thread: u32) {
  if (thread < EXPERTS) { atomicStore(&counts[thread], 0u); }
  workgroupBarrier();
  for (var row = thread; row < ROWS; row += group_size.x) { atomicAdd(&counts[expert_ids[row]], 1u); }
  workgroupBarrier();
  if (thread != 0u) { return; }
  var next = 0u;
  for (var expert = 0u; expert < EXPERTS; expert++) {
    cursors[expert] = next * TILE;
    let tiles = (atomicLoad(&counts[expert]) + TILE - 1u) / TILE;
    for (var i = 0u; i < tiles; i++) { tile_experts[next + i] = expert; }
    next += tiles;
  }
  tile_count[0] = next;
  for (; next < TILES; next++) { tile_experts[next] = EXPERTS; }
  for (var i = 0u; i < TILES * TILE; i++) { sorted_rows[i] = ROWS; }
}
)";

const char* const scatter_kernel = R"(// words: expert_ids sorted_rows atomics: cursors
fn body(tile: vec3u, thread: u32) {
  let row = tile.x * launch.tile.x + thread;
  if (row < launch.extent.x) { sorted_rows[atomicAdd(&cursors[expert_ids[row]], 1u)] = row; }
}
)";

const char* const experts_kernel = R"(// words: sorted_rows tile_experts
fn body(tile: vec3u, thread: u32) {
  let column = tile.x * launch.tile.x + thread;
  let expert = tile_experts[tile.y];
  if (expert == EXPERTS || column >= N) { return; }
  for (var i = 0u; i < TILE; i++) {
    let row = sorted_rows[tile.y * TILE + i];
    if (row == ROWS) { break; }
    var sum = 0.0;
    for (var k = 0u; k < K; k++) { sum += x[row / TOP * K + k] * weights[(expert * N + column) * K + k]; }
    y[row * N + column] = sum;
  }
}
)";

// Never destroyed: a driver's own exit handlers may have run by then.
llm::Runner& runner() {
  static auto* const made = [] {
    llm::Sources sources = llm::kernels();
    sources.insert(
        {{"count", count_kernel}, {"scatter", scatter_kernel}, {"experts", experts_kernel}});
    return new llm::Runner{sources, {}};
  }();
  return *made;
}

dp::Policy policy() { return {runner().device.limits(), dp::IndexWidth::u32, dp::Fold}; }

/// Small whole numbers, whose products and sums are exact.
Floats noise(size_t count, uint32_t range = 9) {
  std::mt19937 random{static_cast<uint32_t>(count)};
  Floats values(count);
  std::generate(values.begin(), values.end(),
                [&] { return static_cast<float>(random() % range) - 4; });
  return values;
}

template <class T>
std::vector<T> read(const llm::Prepared& prepared, int temporary) {
  std::vector<T> values(prepared.temporaries[temporary].size_bytes / sizeof(T));
  runner().device.read(prepared.temporaries[temporary], values.data());
  return values;
}

// One prepared step serves every routing, since nothing is read back to plan it.
TEST(WebGpuModel, ExpertsWithAnyRouting) {
  constexpr size_t tokens = 150;
  constexpr size_t experts = 20;
  constexpr size_t n = 70;
  constexpr size_t k = 12;
  const dp::Routing routing{tokens, 2, experts, 16};
  const auto sort = dp::plan_expert_sort(policy(), routing);
  const std::string constants = llm::constants({{"EXPERTS", experts},
                                                {"TOP", routing.top_k},
                                                {"TILE", routing.tile_m},
                                                {"ROWS", sort->routed_rows},
                                                {"TILES", sort->row_tiles},
                                                {"N", n},
                                                {"K", k}});
  llm::Step step;
  step.add(sort, {}, constants);
  step.add(dp::plan_expert_gemm(policy(), routing, {n, k, false, {dp::formats::plain(fp32)}, fp32},
                                dp::Kernel{"experts", {32}, {32}}),
           {}, constants);
  const int y = step.keep("y");
  const int tile_count = step.keep("tile_count");
  const llm::Prepared prepared = runner().prepare(step);
  const Floats x = noise(tokens * k);
  const Floats weights = noise(experts * n * k);
  runner().write("x", x);
  runner().write("weights", weights);

  // The routings are uniform, skewed to the most tiles, and empty for all but two experts.
  const std::pair<size_t (*)(size_t), uint32_t> routings[] = {
      {[](size_t row) { return row % experts; }, 20},
      {[](size_t row) { return row < 18 ? row + 2 : (row < 290 ? row % 2 : row % 2 * 2); }, 36},
      {[](size_t row) { return 7 + row % 2 * 12; }, 20}};
  for (const auto& [expert_of, tiles] : routings) {
    Words ids;
    Floats expected;
    for (size_t row = 0; row < tokens * 2; ++row) {
      ids.push_back(static_cast<uint32_t>(expert_of(row)));
      for (size_t column = 0; column < n; ++column) {
        const float* const from = &x[row / 2 * k];
        expected.push_back(
            std::inner_product(from, from + k, &weights[(ids[row] * n + column) * k], 0.0F));
      }
    }
    runner().write("expert_ids", ids);
    runner().run(prepared);
    EXPECT_EQ(read<float>(prepared, y), expected);
    EXPECT_EQ(read<uint32_t>(prepared, tile_count), Words{tiles});
  }
}

TEST(WebGpuModel, TopKOfLongAndOfManyRows) {
  for (const auto& [rows, length, k] : {std::tuple<size_t, size_t, size_t>{3, 50001, 40},
                                        {2, 8193, 5},  // The last split has fewer than k items.
                                        {66000, 9, 2}}) {
    dp::RowsRequest request{rows, length};
    if (length == 8193) request.split = dp::splits::fixed_size(2048);
    if (length == 9) request.group_size = 4;
    const auto plan = dp::plan_top_k(policy(), request, k);
    ASSERT_EQ(plan->splits > 1, length > 9);
    llm::Step step;
    step.add(plan, {},
             llm::constants({{"TOP", k},
                             {"LENGTH", length},
                             {"SPLITS", plan->splits},
                             {"PER_SPLIT", plan->items_per_split}}));
    const int indices = step.keep("indices");
    const llm::Prepared prepared = runner().prepare(step);
    Floats input = noise(rows * length, 5000);
    input.back() = 9999;
    runner().write("input", input);
    runner().run(prepared);

    Words expected;
    Words order(length);
    for (size_t row = 0; row < rows; ++row) {
      const float* const values = &input[row * length];
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](uint32_t a, uint32_t b) { return values[a] > values[b]; });
      expected.insert(expected.end(), order.data(), order.data() + k);
    }
    EXPECT_EQ(read<uint32_t>(prepared, indices), expected);
  }
}

// Each sequence has every third page. With keys of zero, attention is the mean of the values.
TEST(WebGpuModel, OneAttentionGraphServesEachStep) {
  constexpr size_t columns = 100;
  constexpr size_t dim = 8;
  dp::AttentionRequest request{4, 1, dim, dp::paged_cache(3 * columns, 16, fp32), fp32};
  request.cache.table_columns = columns;
  request.kernel.key_tile = 16;
  request.kernel.query_rows = 4;
  const auto graph = dp::plan_attention_bound(policy(), request, {3, columns * 16});
  llm::Step step;
  step.add(graph, {},
           llm::constants({{"HEADS", 4},
                           {"KV_HEADS", 1},
                           {"DIM", dim},
                           {"PAGE", 16},
                           {"BATCH", 3},
                           {"ROWS", graph->query_rows},
                           {"COLUMNS", graph->table_columns}}));
  const int output = step.keep("output");
  const llm::Prepared prepared = runner().prepare(step);
  const Floats values = noise(3 * columns * 16 * dim);
  Words pages(3 * columns);
  for (size_t i = 0; i < pages.size(); ++i) {
    pages[i] = static_cast<uint32_t>(i % columns * 3 + i / columns);
  }
  runner().write("value_pool", values);
  runner().write("page_table", pages);

  for (const Words& keys : {Words{1600, 0, 333}, Words{7}, Words{1599, 1600, 1585}}) {
    Words table(graph->table_entries);
    planned(graph->write_table({keys}, table.data(), table.size()));
    runner().write("table", table);
    runner().run(prepared);
    const Floats found = read<float>(prepared, output);
    for (size_t i = 0; i < keys.size() * 4 * dim; ++i) {
      const size_t sequence = i / (4 * dim);
      double sum = 0;
      for (size_t key = 0; key < keys[sequence]; ++key) {
        sum +=
            values[(size_t{pages[sequence * columns + key / 16]} * 16 + key % 16) * dim + i % dim];
      }
      ASSERT_NEAR(found[i], sum / std::max(keys[sequence], 1U), 1e-4) << i;
    }
  }
}

const char* const indirect_kernels = R"(
@group(0) @binding(0) var<storage> given: array<u32>;  // The tiles, and then the most groups.
@group(0) @binding(1) var<storage, read_write> words: array<atomic<u32>>;

@compute @workgroup_size(1)
fn arguments() {
  let groups = dp_indirect_groups(given[0], vec3u(given[1], given[2], given[3]));
  for (var i = 0; i < 3; i++) { atomicStore(&words[i], groups[i]); }
}

@compute @workgroup_size(1)
fn visit(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let folded = dp_fold_tile(id, groups, vec3u(given[0], 1u, 1u));
  if (!folded.idle) { atomicAdd(&words[folded.tile.x], 1u); }
}
)";

TEST(WebGpuModel, AnIndirectDispatchPastTheLimitOfAnAxis) {
  webgpu::Device& device = runner().device;
  const dp::Problem largest{dp::Kernel{"visit", {1}, {1}},
                            {200000},
                            {dp::updates("visits", dp::ElementType::u32, {200000}, {dp::along_x})}};
  const dp::IndirectPlan plan = planned(dp::plan_indirect(dp::plan_problem(policy(), largest)));
  const webgpu::Pipeline fold = device.pipeline(indirect_kernels, {1, 1, 1}, "arguments");
  const webgpu::Pipeline visit = device.pipeline(indirect_kernels, {1, 1, 1}, "visit");
  const auto visits = [&](uint32_t tiles, dp::Xyz<uint32_t> most) {
    Words counts(plan.max_tiles);
    const webgpu::Buffer given = device.upload(Words{tiles, most.x, most.y, most.z});
    const webgpu::Buffer arguments = device.buffer(plan.arguments_bytes);
    const webgpu::Buffer counted = device.upload(counts);
    device.compute([&](WGPUComputePassEncoder pass) {
      device.bind(pass, fold, {{given}, {arguments}});
      wgpuComputePassEncoderDispatchWorkgroups(pass, 1, 1, 1);
      device.bind(pass, visit, {{given}, {counted}});
      wgpuComputePassEncoderDispatchWorkgroupsIndirect(pass, arguments.get(), 0);
    });
    device.read(counted, counts.data());
    return counts;
  };
  for (const uint32_t tiles : {0, 1, 65535, 65536, 131073, 200000}) {
    Words expected(tiles, 1);
    expected.resize(plan.max_tiles);
    EXPECT_EQ(visits(tiles, plan.max_groups), expected) << tiles;
  }
  EXPECT_EQ(visits(65536, {65536, 1, 1}), Words(plan.max_tiles)) << "an unfolded count ran";
}

}  // namespace
