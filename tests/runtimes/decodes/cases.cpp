// Makes the table of cases. The answers for grids come from the textbook formulas in 64 bits, where
// nothing can wrap. Those for the gather come from the C++ map in 64 bits, which
// tests/unit/ops/gather_onnx_test.cpp holds to ONNX Runtime.
#include "cases.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/ops/gather/plan.hpp>
#include <dispatchplan/ops/gather/shaders.hpp>

namespace decodes {
namespace {

namespace dp = dispatchplan;
using dp::int64_t;
using dp::uint32_t;
using dp::uint64_t;
using Numbers = std::vector<uint64_t>;
using Point = dp::Xyz<uint64_t>;

constexpr uint64_t top = UINT32_MAX;
constexpr uint64_t half = uint64_t{1} << 31;
// A float is exact up to 2^24, so the count after that shows a division that goes through one.
constexpr uint64_t edges[] = {1,     2,        3,        7,    256,      65535,   65536,
                              65537, 16777217, half - 1, half, half + 1, top - 1, top};

struct Case {
  Decode decode;
  Numbers arguments;
  Numbers answer;
  dp::GatherMap<uint64_t> map = {};
};

using Table = std::vector<Case>;

uint64_t ceiling(uint64_t n, uint64_t d) { return (n + d - 1) / d; }

// Some numbers below n: both ends, their neighbours and the middle.
Numbers below(uint64_t n) { return {0, 1 % n, n / 2, (2 * n - 2) % n, n - 1}; }

Point point_at(uint64_t index, const Point& box) {
  return {index % box.x, index / box.x % box.y, index / (box.x * box.y)};
}

// Folds the tiles within `most`, and decodes some groups of that grid, on both sides of the last
// tile. A plan keeps the grid's last id within 32 bits, so larger grids are not decoded.
void add_fold(Table& table, const Point& tiles, const Point& most) {
  const uint64_t count = tiles.x * tiles.y * tiles.z;
  const uint64_t z = ceiling(count, most.x * most.y);
  if (z > most.z) return;
  const uint64_t y = ceiling(count, most.x * z);
  const Point groups = {ceiling(count, y * z), y, z};
  table.push_back({indirect_groups, {count, most.x, most.y, most.z}, {groups.x, y, z}});

  const uint64_t launched = groups.x * y * z;
  if (launched - 1 > top) return;
  Numbers indices = below(launched);
  indices.insert(indices.end(), {count - 1, count % launched});
  for (const uint64_t index : indices) {
    const Point id = point_at(index, groups);
    const Point tile = point_at(index, tiles);
    table.push_back({fold_tile,
                     {id.x, id.y, id.z, groups.x, y, z, tiles.x, tiles.y, tiles.z},
                     index < count ? Numbers{0, tile.x, tile.y, tile.z} : Numbers{1}});
  }
}

void add_folds(Table& table) {
  std::vector<Point> shapes = {{5, 4, 3}, {3, 70001, 2}, {65537, 257, 255}, {1, 2, half - 1}};
  for (const uint64_t count : edges) {
    shapes.push_back({count, 1, 1});
  }
  for (const Point& most : {Point{65535, 65535, 65535}, Point{half - 1, 65535, 65535},
                            Point{5, 4, 65535}, Point{256, 256, 65536}, Point{top, top, top}}) {
    table.push_back({indirect_groups, {0, most.x, most.y, most.z}, {0, 1, 1}});
    table.push_back({fold_tile, {0, 0, 0, 1, 1, 1, 0, 1, 1}, {1}});
    for (const Point& tiles : shapes) {
      add_fold(table, tiles, most);
    }
  }
}

// Cuts `total` things into steps of `each`, as tiles over groups and as items over tiles.
void add_steps(Table& table, uint64_t total, uint64_t each) {
  for (const uint64_t id : below(each)) {
    const uint64_t trips = (total + each - 1 - id) / each;
    table.push_back({loop_trips, {id, each, total}, {trips}});
    if (trips != 0) table.push_back({loop_tile, {id, each, trips - 1}, {id + (trips - 1) * each}});
  }
  // The groups that only fill up a cluster have tiles past the end, whose first item fits the type.
  const uint64_t tiles = ceiling(total, each);
  Numbers indices = total == 0 ? Numbers{} : below(tiles);
  indices.insert(indices.end(), {tiles, tiles + 1, top / each});
  for (const uint64_t index : indices) {
    const uint64_t first = index * each;
    const uint64_t count = first < total ? std::min(first + each, total) - first : 0;
    if (first <= top) table.push_back({tile_items, {index, each, total}, {first, count}});
  }
}

void add_lookup(Table& table, const dp::GatherMap<uint64_t>& map, uint64_t element, int64_t index) {
  const auto at = dp::gather_position(map, element);
  const auto row = dp::gather_row(map, index);
  const auto source = dp::gather_source(map, at, row.row);
  const auto bits = static_cast<uint64_t>(index);
  Case lookup = {gather_i64,
                 {element, bits & top, bits >> 32},
                 {at.outer, at.token, at.column, static_cast<uint64_t>(row.action), row.row,
                  source.code.byte, source.code.shift, source.in_block, source.scale,
                  source.zero_point.byte, source.zero_point.shift},
                 map};
  table.push_back(lookup);
  lookup.decode = gather;
  lookup.arguments.pop_back();
  if (index >= INT32_MIN && index <= INT32_MAX) table.push_back(lookup);
}

// Looks up the rows at the edges of the table and of its first and last pass.
void add_gather(Table& table, const dp::Limits& limits, const dp::GatherRequest& request) {
  const auto plan = dp::plan_gather(dp::DispatchSizePolicy<uint32_t, dp::Split>{limits}, request);
  if (!plan) std::abort();
  for (const dp::GatherPass& pass : {(*plan)[0], (*plan)[plan->size() - 1]}) {
    const auto rows = static_cast<int64_t>(pass.map.table_rows);
    const auto first = static_cast<int64_t>(pass.map.first_row);
    const auto end = first + static_cast<int64_t>(pass.map.rows);
    const dp::Launch last = pass.dispatch[pass.dispatch.size() - 1];
    for (const uint64_t element : below(last.base.x + last.extent.x)) {
      add_lookup(table, pass.map, element, end - 1);
      add_lookup(table, pass.map, element, (first + end) / 2 - rows);
    }
    constexpr int64_t word = int64_t{1} << 32;
    for (const int64_t index :
         {first - 1, first, end, rows, -rows, -rows - 1, int64_t{-1}, int64_t{INT32_MIN},
          int64_t{INT32_MAX}, first + word, -word, -word - 1, INT64_MIN, INT64_MAX}) {
      add_lookup(table, pass.map, 0, index);
    }
  }
}

void add_gathers(Table& table) {
  namespace formats = dp::formats;
  for (const dp::BlockFormat& format :
       {formats::onnx_4bit(32), formats::onnx_uint8(2, 16), formats::onnx_uint8(4, 128),
        formats::onnx_uint8(8, 64), formats::mlx(3, 64), formats::mlx(6, 32), formats::nvfp4,
        formats::q4_0, formats::q6_k, formats::plain(dp::ElementType::fp16)}) {
    // WebGPU's bindings cut this job into many passes. CUDA lets its offsets reach 2^32.
    for (const dp::Limits& limits : {dp::devices::webgpu, dp::devices::cuda}) {
      add_gather(table, limits, {{1000003, 8960}, {500001}, format});
    }
  }
  for (const int64_t gather_axis : {0, 1, 2}) {
    for (const int64_t quantize_axis : {0, 1, 2}) {
      add_gather(table, dp::devices::cuda,
                 {{1601, 1615, 1633}, {7}, formats::onnx_4bit(16), gather_axis, quantize_axis});
    }
  }
  // Scales that broadcast, before and after the quantize axis.
  for (const dp::Shape& scales :
       {dp::Shape{1, 103, 7, 1, 59}, dp::Shape{101, 1, 7, 53, 1}, dp::Shape{1, 1, 7, 1, 1}}) {
    dp::GatherRequest shared{{101, 103, 107, 53, 59}, {7}, formats::onnx_fp8(16), 1, 2};
    shared.scales_shape = scales;
    add_gather(table, dp::devices::cuda, shared);
  }
  // In a square table that is quantized down its columns, a line is as long as a row.
  add_gather(table, dp::devices::cuda, {{65535, 65535}, {7}, formats::onnx_4bit(16), 0, 0});
  add_gather(table, dp::devices::cuda, {{top, 1}, {5}, formats::plain(dp::ElementType::i8)});
  for (const dp::BlockFormat& format : {formats::onnx_uint8(2, 16), formats::q4_0}) {
    dp::GatherRequest padded{{1001, 96}, {5}, format};
    padded.row_stride_bytes = 256;
    add_gather(table, dp::devices::webgpu, padded);
  }
  add_gather(table, dp::devices::webgpu, {{1001, 41}, {5}, formats::onnx_uint8(4, 32)});
}

Table table_of(const std::vector<Decode>& wanted) {
  Table table;
  add_folds(table);
  for (const uint64_t each : edges) {
    add_steps(table, 0, each);
    for (const uint64_t total : edges) {
      add_steps(table, total, each);
    }
  }
  add_gathers(table);
  const auto is_unwanted = [&](const Case& one) {
    return std::count(wanted.begin(), wanted.end(), one.decode) == 0;
  };
  table.erase(std::remove_if(table.begin(), table.end(), is_unwanted), table.end());
  return table;
}

std::string listed(const Numbers& numbers) {
  std::string text;
  for (const uint64_t n : numbers) {
    text += " " + std::to_string(n);
  }
  return text;
}

}  // namespace

std::vector<uint32_t> cases(const std::vector<Decode>& wanted) {
  std::vector<uint32_t> words;
  for (const Case& one : table_of(wanted)) {
    uint32_t made[case_words] = {one.decode};
    std::transform(one.arguments.begin(), one.arguments.end(), made + 1,
                   [](uint64_t n) { return static_cast<uint32_t>(n); });
    const dp::shaders::WgslGatherMap map{dp::as_index<uint32_t>(one.map)};
    std::memcpy(made + 12, &map, sizeof map);
    std::fill(made + 32, made + case_words, 0xdeadbeef);
    words.insert(words.end(), made, made + case_words);
  }
  return words;
}

std::string first_mistake(const std::vector<Decode>& wanted,
                          const std::vector<uint32_t>& answered) {
  const Table table = table_of(wanted);
  if (answered.size() != table.size() * case_words) return "the table has the wrong size";
  const uint32_t* words = answered.data() + 32;
  for (const Case& one : table) {
    const Numbers answer(words, words + one.answer.size());
    if (answer != one.answer) {
      return "decode " + std::to_string(one.decode) + " of" + listed(one.arguments) + " gives" +
             listed(answer) + ", but must give" + listed(one.answer);
    }
    words += case_words;
  }
  return "";
}

}  // namespace decodes
