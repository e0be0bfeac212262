// How a block-quantized table is stored.
#pragma once

#include "../core/checks.hpp"
#include "../core/xyz.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// How a quantized table stores its codes, the small numbers that stand for its elements.
enum class Packing : uint8_t {
  /// The codes follow each other through the whole tensor without padding, as in ONNX's int4. The
  /// shape counts elements, and any axis can be gathered or quantized.
  flat,
  /// Each byte holds 8 / bits codes, low bits first, as in ONNX's uint8 data. The shape's last axis
  /// counts bytes.
  bytes,
  /// Each row is a whole number of blocks of `BlockFormat::block_bytes` each, as in ggml and MLX.
  /// The shape counts elements.
  blocks,
};

/// How a table or a matrix of weights is quantized. Take one from `formats`, or fill in your own.
struct BlockFormat {
  Packing packing = Packing::flat;  ///< The way in which the codes are laid out in memory.
  /// The bits of one element's code, or 0 if only the kernel knows the layout inside a block.
  Size bits = 4;
  Size block = 128;  ///< The number of consecutive elements that share one scale.
  /// The bytes that one block takes in the data buffer. Only `Packing::blocks` uses this.
  Size block_bytes = 0;
  /// The bits of one scale in the scales' own buffer, or 0 if the scales lie inside the blocks. If
  /// this is left out, a scale has the type of the output.
  OptionalSize scale_bits = {};
  /// Whether each block has a bias as well as a scale. The biases have the scales' type, and are
  /// bound in place of the zero points.
  bool has_biases = false;
  /// Whether the codes of a flat packing are floats of 4 or 8 bits. Float codes have no zero
  /// points, a `block` of 0 stands for the whole axis, and a gather's scales may broadcast.
  bool has_float_codes = false;
  /// Whether one more fp32 scale multiplies the whole table. It is a tensor of its own, called
  /// "table_scale", and so takes one more binding.
  bool has_table_scale = false;

  /// The number of consecutive rows that share each scale. This and the fields below are for the
  /// operands of a product, and a gather or a cache refuses them.
  Size block_rows = 1;
  /// Whether a row of flat or byte codes is padded to whole blocks.
  bool pads_rows = false;
  /// The scales of a matrix are stored in whole tiles of this many rows. The order within a tile is
  /// the kernel's business.
  Size scale_tile_rows = 1;
  Size scale_tile_columns = 1;  ///< The scales of each row in one such stored tile of scales.
};

/// The quantization formats of ONNX Runtime, MLX, NVIDIA and ggml.
namespace formats {

/// The format of ONNX Runtime's GatherBlockQuantized for int4 or uint4 data, with one scale for
/// every `block` elements. The block must be a power of two, and at least 16.
constexpr BlockFormat onnx_4bit(Size block = 128) noexcept { return {Packing::flat, 4, block}; }

/// The format of ONNX Runtime's GatherBlockQuantized for uint8 data, whose bytes hold codes of 2, 4
/// or 8 `bits`, with one scale for every `block` elements.
constexpr BlockFormat onnx_uint8(Size bits = 4, Size block = 128) noexcept {
  return {Packing::bytes, bits, block};
}

/// The format of ONNX Runtime's GatherBlockQuantized for any of the four kinds of fp8 data, with
/// one scale for every `block` elements. An element's value is code * scale.
constexpr BlockFormat onnx_fp8(Size block = 128) noexcept {
  return {Packing::flat, 8, block, 0, {}, false, true};
}

/// The format of ONNX Runtime's GatherBlockQuantized for float4e2m1 data, with one scale for every
/// `block` elements.
constexpr BlockFormat onnx_fp4(Size block = 128) noexcept {
  return {Packing::flat, 4, block, 0, {}, false, true};
}

/// The format of ONNX Runtime's MatMulNBits, which is that of `onnx_uint8` with each row padded to
/// whole blocks.
constexpr BlockFormat matmul_nbits(Size bits = 4, Size block = 128) noexcept {
  return detail::with(onnx_uint8(bits, block), &BlockFormat::pads_rows, true);
}

/// A matrix of fp8 codes, with one fp32 scale for each block of `rows` by `columns`. With 0 columns
/// a scale spans whole rows. The last block on either axis may be short.
constexpr BlockFormat fp8_blocks(Size rows, Size columns) noexcept {
  return {Packing::flat, 8, columns, 0, 32, false, true, false, rows};
}

/// The fp8 weights of DeepSeek-V3 and the models that follow it.
inline constexpr BlockFormat fp8_128x128 = fp8_blocks(128, 128);

/// MLX's affine format, whose value is code * scale + bias. MLX itself has 1 to 6 or 8 bits in
/// blocks of 32, 64 or 128, but other widths and blocks are accepted too.
constexpr BlockFormat mlx(Size bits = 4, Size block = 64) noexcept {
  return {Packing::blocks, bits, block, ceil_div(bits * block, 8), {}, true};
}

/// A format that stores each `block` elements in `block_bytes`, scales included, as ggml's formats
/// do. It has no separate buffer of scales.
constexpr BlockFormat self_contained(Size block, Size block_bytes) noexcept {
  return {Packing::blocks, 0, block, block_bytes, 0};
}

/// A table that is not quantized, whose elements have a type of 8 bits or more.
constexpr BlockFormat plain(ElementType type) noexcept {
  return self_contained(1, bits_of(type) / 8);
}

/// NVFP4 as NVIDIA and MLX store it: blocks of 16 fp4 codes, with one fp8 scale for each block, in
/// a separate array. The value is code * scale. Set `has_table_scale` if the table also has a
/// global scale.
inline constexpr BlockFormat nvfp4 = {Packing::blocks, 4, 16, 8, 8};

/// NVFP4 as CUTLASS's kernels read it: the scales are padded to tiles of 128 rows by 4 scales, and
/// each matrix has a global scale.
inline constexpr BlockFormat nvfp4_padded = {Packing::blocks, 4,    16, 8,     8,   false,
                                             false,           true, 1,  false, 128, 4};

/// The mxfp4 of MLX and of gpt-oss: blocks of 32 fp4 codes, with a one-byte exponent for each
/// block, in a separate array.
inline constexpr BlockFormat mlx_mxfp4 = {Packing::blocks, 4, 32, 16, 8};

/// MLX's mxfp8: blocks of 32 fp8 codes, with a one-byte exponent for each block, in a separate
/// array.
inline constexpr BlockFormat mlx_mxfp8 = {Packing::blocks, 8, 32, 32, 8};

///@{
/// The quantized type of ggml with this name. The two arguments are the elements and the bytes of
/// one block.
inline constexpr BlockFormat q1_0 = self_contained(128, 18);
inline constexpr BlockFormat q2_0 = self_contained(64, 18);
inline constexpr BlockFormat q4_0 = self_contained(32, 18);
inline constexpr BlockFormat q4_1 = self_contained(32, 20);
inline constexpr BlockFormat q5_0 = self_contained(32, 22);
inline constexpr BlockFormat q5_1 = self_contained(32, 24);
inline constexpr BlockFormat q8_0 = self_contained(32, 34);
inline constexpr BlockFormat q8_1 = self_contained(32, 36);
inline constexpr BlockFormat q2_k = self_contained(256, 84);
inline constexpr BlockFormat q3_k = self_contained(256, 110);
inline constexpr BlockFormat q4_k = self_contained(256, 144);
inline constexpr BlockFormat q5_k = self_contained(256, 176);
inline constexpr BlockFormat q6_k = self_contained(256, 210);
inline constexpr BlockFormat q8_k = self_contained(256, 292);
inline constexpr BlockFormat iq1_s = self_contained(256, 50);
inline constexpr BlockFormat iq1_m = self_contained(256, 56);
inline constexpr BlockFormat iq2_xxs = self_contained(256, 66);
inline constexpr BlockFormat iq2_xs = self_contained(256, 74);
inline constexpr BlockFormat iq2_s = self_contained(256, 82);
inline constexpr BlockFormat iq3_xxs = self_contained(256, 98);
inline constexpr BlockFormat iq3_s = self_contained(256, 110);
inline constexpr BlockFormat iq4_nl = self_contained(32, 18);
inline constexpr BlockFormat iq4_xs = self_contained(256, 136);
inline constexpr BlockFormat tq1_0 = self_contained(256, 54);
inline constexpr BlockFormat tq2_0 = self_contained(256, 66);
inline constexpr BlockFormat ggml_mxfp4 = self_contained(32, 17);
inline constexpr BlockFormat ggml_nvfp4 = self_contained(64, 36);
///@}

}  // namespace formats

namespace detail {

/// The default of a request's format. Its `block` is not set, which marks it as left out.
constexpr BlockFormat unset_format() noexcept { return {Packing::flat, Size{}, Size{}}; }

/// Whether a request's format is left out, or has single elements without scales.
constexpr bool is_plain(const BlockFormat& format) noexcept {
  return !is_set(format.block) || (format.block == 1 && format.scale_bits.value_or(1) == 0);
}

/// The `format` of a request, or plain elements of a `type` if it was left out.
constexpr BlockFormat given_or(const BlockFormat& format, ElementType type) noexcept {
  if (is_set(format.block)) return format;
  // Elements of 4 bits are flat codes without scales.
  return bits_of(type) == 4 ? BlockFormat{Packing::flat, 4, 0, 0, 0, false, true}
                            : formats::plain(type);
}

/// The bytes of the codes of `k` elements in a valid format.
constexpr Size code_bytes(const BlockFormat& format, Size k) noexcept {
  return format.packing == Packing::blocks ? ceil_div(k, format.block) * format.block_bytes
                                           : bytes_of(k, format.bits.unchecked());
}

/// Refuses a format with padded rows or with scales shared by rows, for a kernel that picks rows.
constexpr void check_single_rows(Checks& checks, const BlockFormat& format) noexcept {
  checks.supported("a format with padding, or with scales for several rows", true,
                   format.block_rows == 1 && !format.pads_rows && format.scale_tile_rows == 1 &&
                       format.scale_tile_columns == 1,
                   "this kernel picks single rows, unlike a linear layer or an expert's weights");
}

/// Records a fault in `checks` if `format` is invalid, or if `has_zero_points` is true for a format
/// that cannot have any.
constexpr void check_block_format(Checks& checks, const BlockFormat& format,
                                  bool has_zero_points) noexcept {
  checks.known("packing", format.packing, Packing::blocks);
  checks.positive("block_rows", format.block_rows);
  checks.positive("scale_tile_rows", format.scale_tile_rows);
  checks.positive("scale_tile_columns", format.scale_tile_columns);
  const uint64_t bits =
      checks.at_most(ErrorCode::too_large, "bits", format.bits, 8, "a code fits a byte");
  checks.supported("has_float_codes", true,
                   !format.has_float_codes || format.packing == Packing::flat,
                   "only a flat packing needs to say so");
  if (format.packing == Packing::blocks) {
    const uint64_t block = checks.positive("block size", format.block);
    checks.at_least(ErrorCode::too_small, "block bytes", format.block_bytes,
                    max_of(bytes_of(block, bits), 1).unchecked(), "a block must hold its codes");
    checks.supported("has_zero_points", true, !has_zero_points,
                     "only ONNX formats have zero points");
    return;
  }
  if (!format.has_float_codes || format.block != 0) {
    checks.power_of_two("block size",
                        checks.at_least(ErrorCode::too_small, "block size", format.block, 16,
                                        "use a power of two, at least 16"));
  }
  if (bits != 2 && bits != 4 && bits != 8) {
    checks.fail(ErrorCode::mismatch, "bits", bits, 4, "ONNX codes have 2, 4 or 8 bits");
  }
  if (format.has_float_codes) {
    checks.at_least(ErrorCode::too_small, "bits", bits, 4, "float codes have 4 or 8 bits");
    checks.supported("has_zero_points", true, !has_zero_points, "float codes have no zero points");
  } else if (format.packing == Packing::flat) {
    checks.equal("bits", bits, 4, "use uint8 data for 2 or 8 bits");
  }
  checks.supported("has_biases", true, !format.has_biases, "ONNX formats have zero points instead");
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
