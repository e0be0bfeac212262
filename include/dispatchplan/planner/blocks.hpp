// Rows in any `BlockFormat`, as the tensors of a problem: weights, a quantized input or a cache.
#pragma once

#include "../launch/policy.hpp"
#include "../layout/formats.hpp"
#include "padding.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The names of the tensors that a format can have.
struct BlockNames {
  const char* codes;
  const char* scales;
  const char* zero_points;
  const char* table_scale;
};

/// Rows of `k` elements in a format. Each of the format's tensors has the outer dimensions `rows`,
/// indexed by the axes `walks`. The last dimension is one row, which the kernel reads in tiles of
/// `tile_k`.
struct BlockRows {
  BlockNames names;
  const BlockFormat& format;
  const Shape& rows;
  const List<Along>& walks;
  Size k;
  Size tile_k;
  ElementType scale_type;  ///< The type of a scale, unless the format has its own.
  bool has_zero_points = false;
  Size table_scales = 1;
  OptionalSize rows_per_segment = {};
};

/// The elements in one entry of the tensor of quantized values. An entry is a block, a byte or one
/// element, as the packing says. `format` must be valid.
constexpr Size elements_per_entry(const BlockFormat& format) noexcept {
  if (format.packing == Packing::blocks) return format.block;
  return format.packing == Packing::bytes ? 8 / format.bits : 1;
}

/// Gives the bits of one scale, which has `scale_type` unless the format says otherwise.
constexpr uint64_t check_scale_bits(Checks& checks, const BlockFormat& format,
                                    ElementType scale_type) noexcept {
  const uint64_t bits =
      checks.size("scale bits", format.scale_bits.value_or(checks.bits("scale type", scale_type)));
  if (bits != 4) checks.multiple("scale bits", bits, 8, "a scale has 4 bits or whole bytes");
  return bits;
}

/// Converts a stride of a valid format from elements to entries of its codes.
constexpr Size stride_in_entries(Checks& checks, const char* quantity, const BlockFormat& format,
                                 Size elements) noexcept {
  const Size each = elements_per_entry(format);
  checks.multiple(quantity, elements, each.unchecked(), "a stride is whole blocks or bytes");
  return elements / each;
}

/// Attaches a tensor that has one entry of `bits` for every `share` elements of a row of `k`.
template <class AnyProblem>
constexpr Tensor& add_entries(AnyProblem& problem, const BlockRows& stored, const char* name,
                              Size k, Size share, uint64_t bits) noexcept {
  Tensor& tensor = problem.add_tensor(name, Access::read, ElementType::u4);
  tensor.shape = stored.rows;
  tensor.shape.push_back(ceil_div(k, share));
  tensor.walks = stored.walks;
  tensor.walks.push_back(reaching(ceil_div(max_of(k, round_up(stored.k, stored.tile_k)), share)));
  if (bits != 4) tensor.block_bytes = bits / 8;
  tensor.rows_per_segment = stored.rows_per_segment;
  return tensor;
}

/// Gives scales or zero points the shape in which their format stores them. Rows that share a scale
/// or a tile of scales become one row, so that no piece starts among them.
constexpr void shape_as_scales(Checks& checks, Tensor& tensor, const BlockFormat& format) noexcept {
  tensor.stride_alignment_bytes = 1;  // The kernel's alignment applies only to the codes.
  const Size rows = format.block_rows * format.scale_tile_rows;
  const uint32_t last = tensor.shape.size() - 1;
  if (last == 0 || (rows == 1 && format.scale_tile_columns == 1)) return;
  const auto in_tiles = [&](Size scales) {
    return round_up(scales, format.scale_tile_columns) * format.scale_tile_rows;
  };
  tensor.shape[last] = in_tiles(tensor.shape[last]);
  tensor.walks[last].pad = in_tiles(tensor.walks[last].pad);
  if (last == 1 && tensor.rows_per_segment.given()) {
    const Size segment = tensor.rows_per_segment.value_or(0);
    checks.multiple("rows per segment", has_segments(tensor) ? segment : 0,
                    checks.size("rows that share scales", rows),
                    "rows that share scales must lie in one segment");
    tensor.rows_per_segment = ceil_div(segment, rows);
  }
  tensor.shape[last - 1] = ceil_div(tensor.shape[last - 1], rows);
  if (!tensor.walks[last - 1].is_whole()) tensor.walks[last - 1] = tensor.walks[last - 1].per(rows);
}

/// Attaches the tensors of `stored` rows to the last kernel, and gives the number of the first,
/// which holds the codes. Blocks of several elements are guarded by their offsets in bytes.
template <class AnyProblem>
constexpr uint32_t add_blocks(Checks& checks, AnyProblem& problem, const Policy& policy,
                              const BlockRows& stored) noexcept {
  const BlockFormat& format = stored.format;
  const uint32_t first = problem.tensors().size();
  check_block_format(checks, format, stored.has_zero_points);
  const uint64_t scale_bits = check_scale_bits(checks, format, stored.scale_type);
  if (!checks.ok()) return first;

  const Size each = elements_per_entry(format);
  const Size k = format.pads_rows ? round_up(stored.k, max_of(format.block, 1)) : stored.k;
  const bool has_blocks = format.packing == Packing::blocks;
  uint64_t code_bits = format.packing == Packing::flat ? format.bits.unchecked() : 8;
  if (has_blocks) code_bits = checks.size("block bits", format.block_bytes * 8);
  checks.multiple(
      "K", k, each.unchecked(),
      has_blocks ? "this format has whole blocks only" : "a row of this format is whole bytes");
  Tensor& codes = add_entries(problem, stored, stored.names.codes, k, each, code_bits);
  if (has_blocks && format.block != 1) codes.limit = in_bytes(policy.offset_width());

  const auto add_scales = [&](const char* name, Size share, uint64_t bits) {
    shape_as_scales(checks, add_entries(problem, stored, name, k, share, bits), format);
  };
  const Size block = format.block == 0 ? size_max : format.block;
  if (scale_bits != 0) add_scales(stored.names.scales, block, scale_bits);
  if (scale_bits != 0 && format.has_biases) add_scales(stored.names.zero_points, block, scale_bits);
  if (stored.has_zero_points) add_scales(stored.names.zero_points, block * each, code_bits);
  if (format.has_table_scale) {
    problem
        .add_tensor(stored.names.table_scale, Access::read, ElementType::fp32,
                    {stored.table_scales}, {whole})
        .stride_alignment_bytes = 1;
  }
  return first;
}

/// Attaches a small table of 32-bit integers, which is exempt from the kernel's
/// `stride_alignment_bytes`.
template <class AnyProblem>
constexpr Tensor& add_table(AnyProblem& problem, const char* name, Access access,
                            std::initializer_list<Size> shape,
                            std::initializer_list<Along> walks) noexcept {
  Tensor& table = problem.add_tensor(name, access, ElementType::i32, shape, walks);
  table.stride_alignment_bytes = 1;
  return table;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
