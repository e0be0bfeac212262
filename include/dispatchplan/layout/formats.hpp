// How a block-quantized table is stored.
#pragma once

#include "../core/checks.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The way in which a quantized table stores its codes, the small integers or floats that stand for
/// its elements.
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

/// Describes how a table or a matrix of weights is quantized. Take one from `formats`, or fill in
/// your own.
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
  /// Whether the codes of a flat packing are floats of 4 or 8 bits. Those have no zero points, a
  /// block of 0 stands for the whole axis, and a gather's scales may broadcast.
  bool has_float_codes = false;
  /// Whether one more fp32 scale multiplies the whole table. It is a tensor of its own, called
  /// "table_scale", and so takes one more binding.
  bool has_table_scale = false;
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
/// `block` elements. An element's value is code * scale.
constexpr BlockFormat onnx_fp4(Size block = 128) noexcept {
  return {Packing::flat, 4, block, 0, {}, false, true};
}

/// MLX's affine format, whose value is code * scale + bias. MLX itself has 1 to 6 or 8 bits in
/// blocks of 32, 64 or 128, and others are planned alike.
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

/// NVFP4 as NVIDIA and MLX store it: blocks of 16 fp4 codes, with an fp8 scale for each in a
/// separate array. The value is code * scale. Set `has_table_scale` if the table also has a global
/// scale.
inline constexpr BlockFormat nvfp4 = {Packing::blocks, 4, 16, 8, 8};

/// MLX's mxfp4: blocks of 32 fp4 codes, with a one-byte exponent for each in a separate array.
inline constexpr BlockFormat mlx_mxfp4 = {Packing::blocks, 4, 32, 16, 8};

/// MLX's mxfp8: blocks of 32 fp8 codes, with a one-byte exponent for each in a separate array.
inline constexpr BlockFormat mlx_mxfp8 = {Packing::blocks, 8, 32, 32, 8};

/// The format Q4_0 of ggml, which stores 32 weights in 18 bytes.
inline constexpr BlockFormat q4_0 = self_contained(32, 18);
/// The format Q4_1 of ggml, which stores 32 weights in 20 bytes.
inline constexpr BlockFormat q4_1 = self_contained(32, 20);
/// The format Q5_0 of ggml, which stores 32 weights in 22 bytes.
inline constexpr BlockFormat q5_0 = self_contained(32, 22);
/// The format Q5_1 of ggml, which stores 32 weights in 24 bytes.
inline constexpr BlockFormat q5_1 = self_contained(32, 24);
/// The format Q8_0 of ggml, which stores 32 weights in 34 bytes.
inline constexpr BlockFormat q8_0 = self_contained(32, 34);
/// The format IQ4_NL of ggml, which stores 32 weights in 18 bytes.
inline constexpr BlockFormat iq4_nl = self_contained(32, 18);
/// The format MXFP4 of ggml, which stores 32 weights and their scale in 17 bytes.
inline constexpr BlockFormat ggml_mxfp4 = self_contained(32, 17);
/// The format NVFP4 of ggml, which stores 64 weights and their scales in 36 bytes.
inline constexpr BlockFormat ggml_nvfp4 = self_contained(64, 36);
/// The format Q2_K of ggml, which stores 256 weights in 84 bytes.
inline constexpr BlockFormat q2_k = self_contained(256, 84);
/// The format Q3_K of ggml, which stores 256 weights in 110 bytes.
inline constexpr BlockFormat q3_k = self_contained(256, 110);
/// The format Q4_K of ggml, which stores 256 weights in 144 bytes.
inline constexpr BlockFormat q4_k = self_contained(256, 144);
/// The format Q5_K of ggml, which stores 256 weights in 176 bytes.
inline constexpr BlockFormat q5_k = self_contained(256, 176);
/// The format Q6_K of ggml, which stores 256 weights in 210 bytes.
inline constexpr BlockFormat q6_k = self_contained(256, 210);
/// The format Q8_K of ggml, which stores 256 weights in 292 bytes.
inline constexpr BlockFormat q8_k = self_contained(256, 292);
/// The format IQ4_XS of ggml, which stores 256 weights in 136 bytes.
inline constexpr BlockFormat iq4_xs = self_contained(256, 136);

}  // namespace formats

namespace detail {

/// Records a fault in `checks` if `format` is invalid, or if `has_zero_points` is true for a format
/// that cannot have any.
constexpr void check_block_format(Checks& checks, const BlockFormat& format,
                                  bool has_zero_points) noexcept {
  checks.known("packing", format.packing, Packing::blocks);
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

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
