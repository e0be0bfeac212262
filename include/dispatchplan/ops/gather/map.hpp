// From an output element to its code, scale and zero point: one formula for host and kernel.
#pragma once

#include "../../core/config.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The numbers that a gather kernel needs for one pass. They count from the pass's own bindings.
///
/// For gathering, the table is [outer, rows, row_elements] and the output [outer, tokens,
/// row_elements]. For quantizing, the table is [X, quant_length, quant_stride].
template <class Index>
struct GatherMap {
  Index tokens = 0;       ///< The number of indices in this pass.
  Index first_token = 0;  ///< The place of the pass's first index in the indices' binding.
  Index table_rows = 0;   ///< The rows of the whole table.
  Index first_row = 0;    ///< The first table row that this pass holds.
  Index rows = 0;         ///< The number of table rows that this pass holds.
  Index row_elements = 0;
  Index row_stride = 0;  ///< A row's stride in codes, or in bytes if `block_bytes` is not 0.
  Index quant_length = 0;
  Index quant_stride = 0;
  Index block = 0;
  Index blocks = 0;             ///< The number of blocks along `quant_length`.
  Index zero_point_blocks = 0;  ///< `blocks`, plus the padding of the zero points.
  Index bits = 0;
  Index block_bytes = 0;
  /// The next four fields are 0 unless the scales broadcast. An element at (x, y, z) of the
  /// quantizing shape then takes the scales of x / scale_x_share % scale_x_count, and likewise for
  /// z.
  Index scale_x_share = 0;
  Index scale_x_count = 0;  ///< The values of x that have scales of their own, if scales broadcast.
  Index scale_z_share = 0;  ///< The consecutive values of z that share scales, if scales broadcast.
  Index scale_z_count = 0;  ///< The values of z that have scales of their own, if scales broadcast.
};

/// A pass's map in the kernel's index type, which holds every field.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr GatherMap<Index> as_index(
    const GatherMap<uint64_t>& map) noexcept {
  return {static_cast<Index>(map.tokens),        static_cast<Index>(map.first_token),
          static_cast<Index>(map.table_rows),    static_cast<Index>(map.first_row),
          static_cast<Index>(map.rows),          static_cast<Index>(map.row_elements),
          static_cast<Index>(map.row_stride),    static_cast<Index>(map.quant_length),
          static_cast<Index>(map.quant_stride),  static_cast<Index>(map.block),
          static_cast<Index>(map.blocks),        static_cast<Index>(map.zero_point_blocks),
          static_cast<Index>(map.bits),          static_cast<Index>(map.block_bytes),
          static_cast<Index>(map.scale_x_share), static_cast<Index>(map.scale_x_count),
          static_cast<Index>(map.scale_z_share), static_cast<Index>(map.scale_z_count)};
}

/// Where an output element lies.
template <class Index>
struct GatherPosition {
  Index outer = 0;
  Index token = 0;  ///< The entry of the indices' binding to read.
  Index column = 0;
};

/// The position of an element of the pass's output, counted flat.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr GatherPosition<Index> gather_position(
    const GatherMap<Index>& map, Index element) noexcept {
  const Index row = element / map.row_elements;
  const Index outer = row < map.tokens ? Index{0} : row / map.tokens;
  return {outer, map.first_token + (row - outer * map.tokens), element % map.row_elements};
}

/// The action that a gather pass takes for one index. Exactly one of the passes over an output
/// segment does not `skip`, so each output is written once.
enum class RowAction : uint8_t {
  copy,          ///< This pass holds the row.
  skip,          ///< Another pass writes this output.
  out_of_range,  ///< No pass holds the row, and this one must write zeros or raise an error.
};

/// The result of `gather_row`: a pass's action for one index, and the row to copy.
template <class Index>
struct GatherRow {
  RowAction action = RowAction::skip;
  Index row = 0;  ///< The row within the pass's bindings, if the action is `copy`.
};

/// Normalises an index in [-table_rows, table_rows), and says whether this pass holds its row.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr GatherRow<Index> gather_row(const GatherMap<Index>& map,
                                                               int64_t index) noexcept {
  const auto table_rows = static_cast<int64_t>(map.table_rows);
  if (index < -table_rows || index >= table_rows) {
    return {map.first_row == 0 ? RowAction::out_of_range : RowAction::skip, 0};
  }
  const auto row = static_cast<Index>(index < 0 ? index + table_rows : index);
  if (row < map.first_row || row - map.first_row >= map.rows) return {};
  return {RowAction::copy, row - map.first_row};
}

/// The place of a packed value: it starts at bit `shift` of `byte`, counted from the low end.
template <class Index>
struct BitPlace {
  Index byte = 0;
  Index shift = 0;
};

/// The places of the code, the scale and the zero point from which one element is computed. The
/// format says how: (code - zero point) * scale for ONNX's integers, code * scale + bias for MLX's.
template <class Index>
struct GatherSource {
  BitPlace<Index> code = {};  ///< For a format of 0 bits, the start of the block.
  Index in_block = 0;  ///< The element's number within its block, if the format has whole blocks.
  Index scale = 0;     ///< An index into the scales, and into the biases.
  BitPlace<Index> zero_point = {};
};

namespace detail {

/// The place of value i in a packed array. This never computes i * bits, which could wrap.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr BitPlace<Index> bit_place(Index i, Index bits) noexcept {
  return {i / 8 * bits + i % 8 * bits / 8, i % 8 * bits % 8};
}

}  // namespace detail

/// The source of the output element at `position`, whose index gave `row`.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr GatherSource<Index> gather_source(
    const GatherMap<Index>& map, const GatherPosition<Index>& position, Index row) noexcept {
  const Index flat_row = position.outer * map.rows + row;
  // The element lies at (x, y, z) in the table's quantizing shape. Usually a row is one line of
  // blocks, and then its row and column give that place without a division.
  Index x = flat_row;
  Index y = position.column;
  Index z = 0;
  if (map.quant_stride != 1 || map.quant_length != map.row_elements) {
    const Index element = flat_row * map.row_elements + position.column;
    x = element / map.quant_stride / map.quant_length;
    y = element / map.quant_stride % map.quant_length;
    z = element % map.quant_stride;
  }
  GatherSource<Index> source;
  source.in_block = y % map.block;
  source.scale = (x * map.blocks + y / map.block) * map.quant_stride + z;
  if (map.scale_x_count != 0) {
    const Index line = x / map.scale_x_share % map.scale_x_count;
    source.scale = (line * map.blocks + y / map.block) * map.scale_z_count +
                   z / map.scale_z_share % map.scale_z_count;
  }
  if (map.block_bytes == 0) {
    const Index zero_point = (x * map.zero_point_blocks + y / map.block) * map.quant_stride + z;
    source.zero_point = detail::bit_place(zero_point, map.bits);
    source.code = detail::bit_place(flat_row * map.row_stride + position.column, map.bits);
  } else {
    source.code = detail::bit_place(source.in_block, map.bits);
    source.code.byte += flat_row * map.row_stride + position.column / map.block * map.block_bytes;
  }
  return source;
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
