// A gather as the caller states it, and the shapes and bytes that follow from it on any device.
#pragma once

#include "../../layout/formats.hpp"
#include "../../layout/index_width.hpp"
#include "map.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A lookup in a block-quantized table, with the contract of ONNX Runtime's GatherBlockQuantized.
/// Both shapes and `format` are required.
struct GatherRequest {
  Shape data_shape = detail::unset_shape();  ///< The shape of the table, outermost axis first.
  /// The shape of the indices, which is `{}` for a scalar.
  Shape indices_shape = detail::unset_shape();
  BlockFormat format = detail::unset_format();  ///< The format in which the table is quantized.
  /// The table's axis that the indices select from. A negative axis counts from the end.
  int64_t gather_axis = 0;
  /// The table's axis along which quantization blocks run. It must be the last axis, unless the
  /// format's packing is `Packing::flat`.
  int64_t quantize_axis = 1;
  /// Whether the table has a tensor of zero points, which only ONNX's integer formats can.
  bool has_zero_points = false;
  ElementType output_type = ElementType::fp16;  ///< This must be fp16, bf16 or fp32.
  ElementType indices_type = ElementType::i32;  ///< This must be i32 or i64.
  /// The shape of the scales, which is checked if it is given. With float codes, a 1 on any axis
  /// but the quantize axis broadcasts the scales along it.
  Shape scales_shape = {};
  /// The shape of the zero points. Give it only to have it checked against the table's shape.
  Shape zero_points_shape = {};
  /// The bytes from one row to the next, for a table with padded rows that is gathered on axis 0.
  OptionalSize row_stride_bytes = {};
  /// The consecutive output elements that each thread writes. By default the planner chooses by the
  /// sizes, so set this for a kernel that is compiled for one value.
  OptionalSize elements_per_thread = {};
  /// The threads of each group. By default the planner chooses by the sizes, so set this for a
  /// kernel that is compiled for one value.
  OptionalSize group_size = {};
  /// The rows of each buffer, for a table that is already stored in segments and gathered on axis
  /// 0. The plan cuts the table just there, and its bindings count from each segment's start.
  OptionalSize rows_per_segment = {};
  /// Whether the kernel adds `Launch::base` to its item, and `GatherMap::first_token` to its token,
  /// as `gather_position` does. Otherwise the output is cut only where both are 0.
  bool takes_base = false;
};

/// The size of one of a gather's buffers. Both fields are 0 if the format has no such buffer.
struct GatherBuffer {
  /// The bytes to allocate. They are rounded up to the device's binding granule, so that the last
  /// binding ends within the buffer.
  uint64_t bytes = 0;
  /// The bits from one row of the buffer to the next. A row is all that lies under one entry of the
  /// gathered axis.
  uint64_t row_stride_bits = 0;
};

/// The shapes and the sizes of the buffers that a gather reads and writes.
struct GatherTensors {
  /// The shape of the output: the table's, with the indices' shape in place of the gathered axis.
  Dims output_shape = {};
  Dims scales_shape = {};    ///< The shape of the tensor of scales.
  GatherBuffer data = {};    ///< The buffer of the table's codes, which are its quantized values.
  GatherBuffer scales = {};  ///< The buffer of the table's scales.
  GatherBuffer zero_points = {};  ///< The buffer of the table's zero points, or of its biases.
  GatherBuffer indices = {};      ///< The buffer of the indices, in which each index is one row.
  GatherBuffer output = {};       ///< The buffer of the output.
  /// The number that the kernel subtracts from each code if the table has no zero points.
  uint64_t default_zero_point = 0;
};

namespace detail {

/// The numbers that the planner needs beyond the tensors' sizes.
struct GatherGeometry {
  GatherMap<uint64_t> map = {};  ///< The map of a gather that is not cut.
  uint32_t gather_axis = 0;
  uint32_t quantize_axis = 0;
  uint64_t outer = 0;  ///< The product of the table's lengths before the gathered axis.
  /// The table's rows that one row of scales serves: a block if the gathered axis is quantized.
  uint64_t rows_per_scale_row = 1;
  uint64_t output_elements = 0;
  bool rows_share_scales = false;  ///< If so, every segment of the table binds all the scales.
};

constexpr uint32_t check_axis(Checks& checks, const char* quantity, int64_t axis,
                              int64_t rank) noexcept {
  if (axis >= -rank && axis < rank) return static_cast<uint32_t>(axis < 0 ? axis + rank : axis);
  checks.adopt({axis < 0 ? ErrorCode::too_small : ErrorCode::too_large, quantity, axis,
                axis < 0 ? -rank : rank - 1, "an axis lies in [-rank, rank - 1]"});
  return 0;
}

/// Checks that a shape which the caller may leave out is the expected one.
constexpr void check_shape(Checks& checks, const char* rank, const char* quantity,
                           const Shape& given, const Dims& expected) noexcept {
  if (given.size() == 0) return;
  const char* help = "it follows the data's shape, with ceil(length / block) on the quantize axis";
  checks.equal(rank, given.given(), expected.size(), help);
  for (uint32_t axis = 0; axis < given.size(); ++axis) {
    checks.equal(quantity, given[axis], expected[axis], help, tensor_axis(axis));
  }
}

/// Validates the axes, and gives the table's shape in elements.
constexpr Dims check_table(Checks& checks, const GatherRequest& request,
                           GatherGeometry& geometry) noexcept {
  Dims table = check_dims(checks, "data shape", request.data_shape);
  const Packing packing = request.format.packing;
  const uint64_t rank = checks.at_least(ErrorCode::too_small, "data rank", table.size(), 2,
                                        "a table has rows, each of one or more blocks");
  const auto last = static_cast<uint32_t>(rank - 1);
  geometry.gather_axis = check_axis(checks, "gather axis", request.gather_axis, last + 1);
  geometry.quantize_axis = check_axis(checks, "quantize axis", request.quantize_axis, last + 1);
  if (packing == Packing::flat) return table;

  checks.equal("gather axis", geometry.gather_axis, 0, "only a flat packing allows any axis");
  checks.equal("quantize axis", geometry.quantize_axis, last,
               "only a flat packing allows any axis");
  if (packing == Packing::bytes) {
    table[last] =
        checks.size("row length", Size{table[last]} * (8 / geometry.map.bits), tensor_axis(last));
  } else {
    checks.multiple("data shape", table[last], geometry.map.block,
                    "this format has whole blocks only", tensor_axis(last));
  }
  return table;
}

/// Sizes a buffer of this `shape`, whose entries each have so many `bits`.
constexpr GatherBuffer check_buffer_size(Checks& checks, const char* quantity, const Dims& shape,
                                         const GatherGeometry& geometry, uint64_t bits) noexcept {
  const uint64_t row_bits = checks.size(quantity, product(shape, geometry.gather_axis + 1) * bits);
  return {checks.size(quantity, bytes_of(product(shape, 0, geometry.gather_axis + 1), row_bits)),
          row_bits};
}

/// Sizes the data buffer, and fills the map's row stride.
constexpr GatherBuffer check_data(Checks& checks, const GatherRequest& request,
                                  GatherGeometry& geometry) noexcept {
  GatherMap<uint64_t>& map = geometry.map;
  // The stride counts codes, or bytes in a format that stores whole blocks.
  const uint64_t unit_bits = map.block_bytes == 0 ? map.bits : 8;
  const Size row = map.block_bytes == 0 ? map.row_elements
                                        : Size{map.row_elements / map.block} * map.block_bytes;
  map.row_stride = checks.size("data row length", row);
  if (request.row_stride_bytes.given()) {
    checks.equal("gather axis", geometry.gather_axis, 0,
                 "only a table gathered on axis 0 can have a row stride");
    const uint64_t bytes = checks.at_least(
        ErrorCode::too_small, "row stride bytes", request.row_stride_bytes.value_or(0),
        bytes_of(map.row_stride, unit_bits).unchecked(), "a stride holds a whole row");
    map.row_stride = checks.size("row stride", Size{bytes} * (8 / unit_bits));
  }
  const Size rows = Size{geometry.outer} * map.rows;
  const Size units = rows.unchecked() == 0 ? 0 : last_of(rows) * map.row_stride + row;
  return {checks.size("data bytes", bytes_of(units, unit_bits)),
          checks.size("data row bits", Size{map.row_stride} * unit_bits)};
}

/// Says that a flat coordinate c over some axes has the scales of c / share % count.
struct SharedScales {
  uint64_t share = 1;
  uint64_t count = 1;
};

/// Sets each of the axes [first, last) of the scales' `shape` to 1 where the `given` shape has a 1.
/// For lengths [2, 3, 4] that are given as [1, 3, 1], `share` is 4 and `count` is 3.
constexpr SharedScales broadcast_scales(Checks& checks, const Shape& given, Dims& shape,
                                        uint32_t first, uint32_t last) noexcept {
  SharedScales scales;
  bool is_closed = false;  // Whether an axis that broadcasts lies outside those that do not.
  for (uint32_t rest = last; rest > first; --rest) {
    uint64_t& length = shape[rest - 1];
    if (length <= 1) continue;
    if (given[rest - 1] == 1) {
      is_closed = scales.count != 1;
      if (!is_closed) scales.share = checks.size("data elements", Size{scales.share} * length);
      length = 1;
    } else {
      checks.supported("scales that broadcast between two axes that do not", true, !is_closed,
                       "expand the scales along that axis");
      scales.count = checks.size("data elements", Size{scales.count} * length);
    }
  }
  return scales;
}

/// Validates and sizes the scales and the zero points.
constexpr void check_scales(Checks& checks, const GatherRequest& request, const Dims& table,
                            GatherGeometry& geometry, GatherTensors& tensors) noexcept {
  GatherMap<uint64_t>& map = geometry.map;
  const uint32_t axis = geometry.quantize_axis;
  map.quant_length = table[axis];
  map.quant_stride = checks.size("data elements", product(table, axis + 1));
  if (map.block == 0) map.block = larger(map.quant_length, uint64_t{1});
  map.blocks = divide_up(map.quant_length, map.block);
  map.zero_point_blocks = map.blocks;
  if (axis == geometry.gather_axis) geometry.rows_per_scale_row = map.block;

  Dims shape = table;
  shape[axis] = map.blocks;
  if (request.format.has_float_codes && request.scales_shape.size() == shape.size()) {
    const Size unshared = product(shape);
    const Shape& given = request.scales_shape;
    const SharedScales x = broadcast_scales(checks, given, shape, 0, axis);
    const SharedScales z = broadcast_scales(checks, given, shape, axis + 1, shape.size());
    if (product(shape) != unshared) {
      map.scale_x_share = x.share;
      map.scale_x_count = x.count;
      map.scale_z_share = z.share;
      map.scale_z_count = z.count;
    }
  }
  geometry.rows_share_scales = request.format.has_float_codes && shape[geometry.gather_axis] == 1;
  if (geometry.rows_share_scales) geometry.rows_per_scale_row = 1;
  check_shape(checks, "scales rank", "scales shape", request.scales_shape, shape);
  const uint64_t scale_bits =
      checks.size("scale bits", request.format.scale_bits.value_or(bits_of(request.output_type)));
  tensors.scales_shape = shape;
  tensors.scales = check_buffer_size(checks, "scale bytes", shape, geometry, scale_bits);
  if (request.format.has_biases) tensors.zero_points = tensors.scales;

  uint64_t zero_point_bits = map.bits;
  if (request.format.packing == Packing::bytes) {
    shape[axis] = bytes_of(map.blocks, map.bits).unchecked();  // Padded to a whole byte.
    map.zero_point_blocks = shape[axis] * (8 / map.bits);
    zero_point_bits = 8;
    tensors.default_zero_point = uint64_t{1} << (map.bits - 1);
  }
  check_shape(checks, "zero points rank", "zero points shape", request.zero_points_shape, shape);
  if (request.has_zero_points) {
    tensors.zero_points =
        check_buffer_size(checks, "zero point bytes", shape, geometry, zero_point_bits);
  } else if (!request.format.has_biases) {
    checks.equal("zero points rank", request.zero_points_shape.given(), 0, "set has_zero_points");
  }
}

/// Validates and sizes the indices and the output.
constexpr void check_output(Checks& checks, const GatherRequest& request, const Dims& table,
                            GatherGeometry& geometry, GatherTensors& tensors) noexcept {
  const ElementType type = request.output_type;
  const ElementType index = request.indices_type;
  checks.supported("this output type", type, type >= ElementType::fp16 && type <= ElementType::fp32,
                   "use fp16, bf16 or fp32");
  checks.supported("this type of indices", index,
                   index == ElementType::i32 || index == ElementType::i64, "use i32 or i64");
  const Dims indices = check_dims(checks, "indices shape", request.indices_shape);
  GatherMap<uint64_t>& map = geometry.map;
  map.tokens = checks.size("number of indices", product(indices));
  for (uint32_t axis = 0; axis < table.size(); ++axis) {
    if (axis != geometry.gather_axis) {
      tensors.output_shape.push_back(table[axis]);
    } else {
      for (const uint64_t length : indices) {
        tensors.output_shape.push_back(length);
      }
    }
  }
  checks.at_most(ErrorCode::too_large, "output rank", tensors.output_shape.given(), max_rank,
                 "flatten the indices");
  geometry.output_elements =
      checks.size("output elements", Size{map.row_elements} * geometry.outer * map.tokens);
  const uint64_t index_bits = bits_of(request.indices_type);
  tensors.indices = {checks.size("index bytes", Size{map.tokens} * (index_bits / 8)), index_bits};
  tensors.output = {
      checks.size("output bytes", Size{geometry.output_elements} * (bits_of(type) / 8)),
      checks.size("output row bits", Size{map.row_elements} * bits_of(type))};
}

/// Validates a request, and fills `geometry` and `tensors`.
constexpr void check_gather(Checks& checks, const GatherRequest& request, GatherGeometry& geometry,
                            GatherTensors& tensors) noexcept {
  GatherMap<uint64_t>& map = geometry.map;
  const BlockFormat& format = request.format;
  checks.required("format", is_set(format.block) || is_set(format.bits),
                  "take one from `formats`, such as onnx_4bit()");
  check_block_format(checks, format, request.has_zero_points);
  check_single_rows(checks, format);
  if (!checks.ok()) return;
  map.bits = format.bits.unchecked();
  map.block = format.block.unchecked();
  map.block_bytes = format.packing == Packing::blocks ? format.block_bytes.unchecked() : 0;
  const Dims table = check_table(checks, request, geometry);
  if (!checks.ok()) return;
  map.table_rows = table[geometry.gather_axis];
  map.rows = map.table_rows;
  map.row_elements = checks.size("data elements", product(table, geometry.gather_axis + 1));
  geometry.outer = checks.size("data elements", product(table, 0, geometry.gather_axis));
  checks.size("data elements", Size{map.row_elements} * map.rows * geometry.outer);
  tensors.data = check_data(checks, request, geometry);
  check_scales(checks, request, table, geometry, tensors);
  check_output(checks, request, table, geometry, tensors);
  if (geometry.output_elements != 0) {
    checks.at_least(ErrorCode::too_small, "data shape", map.rows, 1,
                    "no index is valid in an empty table", tensor_axis(geometry.gather_axis));
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
