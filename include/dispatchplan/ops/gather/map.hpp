// From an output element to its code, scale and zero point: one formula for host and kernel.
#pragma once

#include "../../core/stop.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The numbers from which a gather kernel finds the source of each output element.
///
/// A table or an output that is too large for one binding is cut into segments. A *pass* runs the
/// kernel on one segment of the table and one of the output. Each pass has its own map, whose
/// offsets count from the start of the ranges that it binds.
///
/// For gathering, the table is [outer, rows, row_elements] and the output [outer, tokens,
/// row_elements], where a *token* is one index. For quantizing, the table is [X, quant_length,
/// quant_stride], and an element lies at (x, y, z).
template <class Index>
struct GatherMap {
  Index tokens = 0;  ///< The number of indices that this pass looks up.
  /// The place of this pass's first index in the range of indices that it binds. It is 0 unless the
  /// request says `takes_base`.
  Index first_token = 0;
  Index table_rows = 0;    ///< The rows of the whole table, against which an index is checked.
  Index first_row = 0;     ///< The first row of the table that is bound in this pass.
  Index rows = 0;          ///< The number of the table's rows that are bound in this pass.
  Index row_elements = 0;  ///< The number of elements in one row of the table, and of the output.
  /// The codes from one row of the table to the next, or the bytes if `block_bytes` is not 0.
  Index row_stride = 0;
  Index quant_length = 0;  ///< The length of the table's axis along which quantization blocks run.
  Index quant_stride = 0;  ///< The elements between neighbours on the quantized axis.
  Index block = 0;         ///< The number of elements that share one scale.
  Index blocks = 0;        ///< The number of quantization blocks along the table's quantized axis.
  /// The zero points that are stored along the quantized axis: `blocks`, padded to a whole byte.
  Index zero_point_blocks = 0;
  /// The bits of one element's code, or 0 if only the kernel knows the layout inside a block.
  Index bits = 0;
  Index block_bytes = 0;  ///< The bytes of a block if the format stores whole blocks, or else 0.
  /// If the scales broadcast, the element at (x, y, z) takes the scales of x / scale_x_share %
  /// scale_x_count, and likewise for z. Otherwise this and the next three fields are 0.
  Index scale_x_share = 0;
  Index scale_x_count = 0;  ///< The number of different scales along x.
  Index scale_z_share = 0;  ///< The number of consecutive z that share their scales.
  Index scale_z_count = 0;  ///< The number of different scales along z.
};

/// Applies `as_index` to each field of a gather pass's map.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr GatherMap<Index> as_index(
    const GatherMap<uint64_t>& map) noexcept {
  return {as_index<Index>(map.tokens),        as_index<Index>(map.first_token),
          as_index<Index>(map.table_rows),    as_index<Index>(map.first_row),
          as_index<Index>(map.rows),          as_index<Index>(map.row_elements),
          as_index<Index>(map.row_stride),    as_index<Index>(map.quant_length),
          as_index<Index>(map.quant_stride),  as_index<Index>(map.block),
          as_index<Index>(map.blocks),        as_index<Index>(map.zero_point_blocks),
          as_index<Index>(map.bits),          as_index<Index>(map.block_bytes),
          as_index<Index>(map.scale_x_share), as_index<Index>(map.scale_x_count),
          as_index<Index>(map.scale_z_share), as_index<Index>(map.scale_z_count)};
}

/// The coordinates of one element of a gather's output, as `gather_position` finds them.
template <class Index>
struct GatherPosition {
  /// The position on the table's axes before the gathered one, or 0 without any.
  Index outer = 0;
  Index token = 0;   ///< The entry of the bound indices that names this element's table row.
  Index column = 0;  ///< The element's place within its row.
};

/// Finds the index entry and the column of one output element of a gather. `element` counts flat
/// through the output that the pass binds.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr GatherPosition<Index> gather_position(
    const GatherMap<Index>& map, Index element) noexcept {
  const Index row = element / map.row_elements;
  const Index outer = row < map.tokens ? Index{0} : row / map.tokens;
  return {outer, map.first_token + (row - outer * map.tokens), element % map.row_elements};
}

/// Says what a gather kernel must do for one index. A large table is looked up in several passes,
/// each over some of its rows, and exactly one of them does not `skip`.
enum class RowAction : uint8_t {
  copy,  ///< The row lies in this pass's part of the table, so the kernel copies it.
  skip,  ///< Another pass writes the output for this index, so the kernel leaves it alone.
  /// The index lies outside the table, and this pass must write zeros or raise an error.
  out_of_range,
};

/// The answer of `gather_row`: what a gather kernel must do for one index, and which row to copy.
template <class Index>
struct GatherRow {
  RowAction action = RowAction::skip;  ///< What the kernel must do for the index.
  Index row = 0;  ///< If the action is `copy`, the row to copy, counted from the first bound one.
};

/// Says what this pass of a gather must do for one `index` into the table, and which of its bound
/// rows to copy. A negative index counts from the table's end.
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

/// The place in a buffer of a value that may be smaller than a byte.
template <class Index>
struct BitPlace {
  Index byte = 0;  ///< The offset of the byte in which the value starts.
  /// The bit of that byte at which the value starts, counted from the low end. A value of 3, 5 or 6
  /// bits may run on into the next byte.
  Index shift = 0;
};

/// The places of the code, the scale and the zero point from which one element is computed. The
/// format says how: (code - zero point) * scale for ONNX's integers, code * scale + bias for MLX's.
template <class Index>
struct GatherSource {
  /// The place of the element's code in the data. For a format with 0 `bits`, such as ggml's, this
  /// is the start of the element's block.
  BitPlace<Index> code = {};
  /// The element's number within its quantization block. If one block spans all rows of the table,
  /// this counts from the first row that is bound.
  Index in_block = 0;
  Index scale = 0;  ///< The entry of the element's scale in its buffer, and of any bias in theirs.
  BitPlace<Index> zero_point = {};  ///< The place of the element's zero point in its buffer.
};

namespace detail {

/// The place of value i in a packed array. Every 8 values fill `bits` whole bytes, so this need not
/// compute i * bits, which could wrap.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr BitPlace<Index> bit_place(Index i, Index bits) noexcept {
  return {i / 8 * bits + i % 8 * bits / 8, i % 8 * bits % 8};
}

}  // namespace detail

/// Finds where the code, the scale and the zero point of one output element are stored. `position`
/// comes from `gather_position`, and `row` from `gather_row`.
template <class Index>
DISPATCHPLAN_HOST_DEVICE constexpr GatherSource<Index> gather_source(
    const GatherMap<Index>& map, const GatherPosition<Index>& position, Index row) noexcept {
  const Index flat_row = position.outer * map.rows + row;
  // The element lies at (x, y, z) in the table's quantizing shape. Usually a row is exactly the
  // quantized axis, and then its row and column give that place without a division.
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

DISPATCHPLAN_END_NAMESPACE
