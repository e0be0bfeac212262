// How a block-quantized table is stored.
#pragma once

#include "../core/checks.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// How a table's codes are laid out.
enum class Packing : uint8_t {
  flat,    ///< ONNX's int4 and uint4: two codes a byte over the flat tensor. Any axes.
  bytes,   ///< ONNX's uint8: the shape counts bytes, each of 8 / bits codes, low bits first.
  blocks,  ///< The last axis is whole blocks of `block_bytes`. The shape counts elements.
};

/// A quantization format: one of `formats`, or your own.
struct BlockFormat {
  Packing packing = Packing::flat;
  Size bits = 4;                 ///< Per code. 0 if the inside of a block is the kernel's business.
  Size block = 128;              ///< Elements that share a scale.
  Size block_bytes = 0;          ///< Data bytes per block, for `Packing::blocks`.
  OptionalSize scale_bits = {};  ///< 0 for scales inside the blocks. By default, the output's bits.
  bool has_biases = false;  ///< A bias beside each scale, of its type, in the zero points' buffer.
  /// Whether the codes of a flat packing are floats of 4 or 8 bits. Those have no zero points, a
  /// block of 0 stands for the whole axis, and a gather's scales may broadcast.
  bool has_float_codes = false;
  /// Whether one more fp32 scale multiplies the whole table. It takes a binding, "table_scale".
  bool has_table_scale = false;
};

namespace formats {

/// GatherBlockQuantized on int4 or uint4 data. A block is a power of two, at least 16.
constexpr BlockFormat onnx_4bit(Size block = 128) noexcept { return {Packing::flat, 4, block}; }

/// GatherBlockQuantized on uint8 data, with codes of 2, 4 or 8 bits.
constexpr BlockFormat onnx_uint8(Size bits = 4, Size block = 128) noexcept {
  return {Packing::bytes, bits, block};
}

/// GatherBlockQuantized on any of the four kinds of fp8 data. The value is code * scale.
constexpr BlockFormat onnx_fp8(Size block = 128) noexcept {
  return {Packing::flat, 8, block, 0, {}, false, true};
}

/// GatherBlockQuantized on float4e2m1 data. The value is code * scale.
constexpr BlockFormat onnx_fp4(Size block = 128) noexcept {
  return {Packing::flat, 4, block, 0, {}, false, true};
}

/// MLX's affine format, whose value is code * scale + bias. MLX itself has 1 to 6 or 8 bits in
/// blocks of 32, 64 or 128, and others are planned alike.
constexpr BlockFormat mlx(Size bits = 4, Size block = 64) noexcept {
  return {Packing::blocks, bits, block, ceil_div(bits * block, 8), {}, true};
}

/// A format that keeps its scales inside each block, as ggml's do.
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

/// ggml's types.
inline constexpr BlockFormat q4_0 = self_contained(32, 18);
inline constexpr BlockFormat q4_1 = self_contained(32, 20);
inline constexpr BlockFormat q5_0 = self_contained(32, 22);
inline constexpr BlockFormat q5_1 = self_contained(32, 24);
inline constexpr BlockFormat q8_0 = self_contained(32, 34);
inline constexpr BlockFormat iq4_nl = self_contained(32, 18);
inline constexpr BlockFormat ggml_mxfp4 = self_contained(32, 17);
inline constexpr BlockFormat ggml_nvfp4 = self_contained(64, 36);
inline constexpr BlockFormat q2_k = self_contained(256, 84);
inline constexpr BlockFormat q3_k = self_contained(256, 110);
inline constexpr BlockFormat q4_k = self_contained(256, 144);
inline constexpr BlockFormat q5_k = self_contained(256, 176);
inline constexpr BlockFormat q6_k = self_contained(256, 210);
inline constexpr BlockFormat q8_k = self_contained(256, 292);
inline constexpr BlockFormat iq4_xs = self_contained(256, 136);

/// An older name of `ggml_mxfp4`. MLX's format of this name is `mlx_mxfp4`, which has other
/// strides.
inline constexpr BlockFormat mxfp4 = ggml_mxfp4;

}  // namespace formats

/// Validates a format, and whether it can have zero points, and gives a fault to `checks`.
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
                    max_of(detail::bytes_of(block, bits), 1).value(),
                    "a block must hold its codes");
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

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
