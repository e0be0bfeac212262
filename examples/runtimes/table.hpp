// An int4 embedding table with generated contents, and a plain reference for lookups in it. The
// reference uses nothing from the library.
#pragma once

#include <cstdint>
#include <vector>

#include "common.hpp"

/// Bits that look random and depend only on `i`: one step of SplitMix64.
inline uint32_t noise(uint64_t i) {
  i = (i + 1) * 0x9e3779b97f4a7c15;
  i = (i ^ i >> 30) * 0xbf58476d1ce4e5b9;
  return static_cast<uint32_t>((i ^ i >> 27) * 0x94d049bb133111eb >> 32);
}

struct Table {
  static constexpr int64_t block = 32;
  int64_t rows;
  int64_t length;  ///< Of a row, in whole blocks.
  bool has_zero_points;

  /// Word i of each buffer. A word holds eight codes or zero points, lowest bits first.
  static uint32_t codes(uint64_t i) { return noise(3 * i); }
  static uint32_t zero_points(uint64_t i) { return noise(3 * i + 1); }
  /// Scale i. It has so few bits that every value is exact, even in fp16.
  static float scale(uint64_t i) { return static_cast<float>(noise(3 * i + 2) % 128 + 1) / 128; }

  /// What a lookup of `index` gives in `column`: 0 if the index is out of range.
  [[nodiscard]] float value(int64_t index, int64_t column) const {
    if (index < -rows || index >= rows) return 0;
    const int64_t element = (index < 0 ? index + rows : index) * length + column;
    const int64_t in = element / block;
    const int zero_point = has_zero_points ? int4_in(zero_points(in / 8), in % 8) : 0;
    return static_cast<float>(int4_in(codes(element / 8), element % 8) - zero_point) * scale(in);
  }

  /// Throws unless `output` is the lookup of `indices`.
  template <class Value>
  void compare(const std::vector<int32_t>& indices, const std::vector<Value>& output) const {
    ensure(output.size() == indices.size() * length, "the output has the wrong size");
    const Value* next = output.data();
    for (const int32_t index : indices) {
      for (int64_t column = 0; column < length; ++column) {
        if (static_cast<float>(*next++) == value(index, column)) continue;
        throw std::runtime_error("wrong value for index " + std::to_string(index) + " in column " +
                                 std::to_string(column));
      }
    }
  }

  /// Indices from all over the table, of both signs.
  [[nodiscard]] std::vector<int32_t> any_indices(uint64_t count) const {
    std::vector<int32_t> indices(count);
    for (uint64_t i = 0; i < count; ++i) {
      indices[i] = static_cast<int32_t>(noise(i) % (2 * rows) - rows);
    }
    return indices;
  }

  /// The first and last row of each segment, from both ends, and indices that are out of range.
  [[nodiscard]] std::vector<int32_t> edge_indices(uint64_t rows_per_segment) const {
    const auto end = static_cast<int32_t>(rows);
    std::vector<int32_t> indices = {end - 1, -1, end, INT32_MAX, INT32_MIN};
    for (int32_t row = 0; row < end; row += static_cast<int32_t>(rows_per_segment)) {
      indices.insert(indices.end(), {row, row - 1, row - end, row - end - 1});
    }
    const auto straddles_int32 = static_cast<int32_t>(INT32_MAX / length);
    indices.insert(indices.end(), {straddles_int32, straddles_int32 + 1});
    return indices;
  }

 private:
  static int int4_in(uint32_t word, int64_t i) {
    const auto bits = static_cast<int>(word >> 4 * i & 15);
    return bits < 8 ? bits : bits - 16;
  }
};

/// The `bytes` from `offset_bytes` on of a buffer whose value i is `at(i)`.
template <class At>
auto generate(const At& at, uint64_t offset_bytes, uint64_t bytes) {
  using Value = decltype(at(0));
  std::vector<Value> values(bytes / sizeof(Value));
  uint64_t i = offset_bytes / sizeof(Value);
  for (Value& value : values) {
    value = at(i++);
  }
  return values;
}
