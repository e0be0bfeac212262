// A matrix of weights in any `BlockFormat`, as the tensors of a problem.
#pragma once

#include "../launch/policy.hpp"
#include "../layout/formats.hpp"
#include "problem.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// How a matrix of N rows of K weights is stored. The layout is that of a gather's table whose last
/// axis is quantized, so one table can serve as an embedding and as an output layer.
struct Weights {
  /// The quantization format of the weights, which is plain fp16 by default.
  BlockFormat format = formats::plain(ElementType::fp16);
  /// Whether the weights have a tensor of zero points, which only ONNX's integer formats can.
  bool has_zero_points = false;
  /// The rows in each buffer, if the matrix is already stored in several, as a gather's plan or
  /// `plan_segments` would cut it. The scales and the zero points have the same segments.
  OptionalSize rows_per_segment = {};
};

/// Describes a matrix of quantized weights to the kernel that was last added to `problem`. This
/// attaches the tensors "weights", and "scales", "zero_points" and "table_scale" where the format
/// has them. Returns their bytes together, and records any fault in `checks`.
///
/// Each tensor has the dimensions `rows`, which `walks` walk, and then one for the `k` weights of a
/// row, which the kernel steps through in tiles of `tile_k`. Scales have `scale_type` unless the
/// format says otherwise. Blocks of several weights are guarded by their offsets in bytes.
template <uint32_t Kernels, uint32_t Tensors>
constexpr uint64_t add_weights(Checks& checks, Problem<Kernels, Tensors>& problem,
                               const Policy& policy, const Weights& weights, const Shape& rows,
                               const List<Along>& walks, Size k, Size tile_k,
                               ElementType scale_type) noexcept {
  const BlockFormat& format = weights.format;
  detail::check_block_format(checks, format, weights.has_zero_points);
  const uint64_t scale_bits =
      checks.size("scale bits", format.scale_bits.value_or(checks.bits("scale type", scale_type)));
  if (scale_bits != 4)
    checks.multiple("scale bits", scale_bits, 8, "a scale has 4 bits or whole bytes");
  if (!checks.ok()) return 0;

  Size bytes = 0;
  // A row has one entry of `bits` for each `share` of its weights.
  const auto add = [&](const char* name, Size share, uint64_t bits) -> Tensor& {
    Tensor& tensor = problem.add_tensor(name, Access::read, ElementType::u4);
    tensor.shape = rows;
    tensor.shape.push_back(ceil_div(k, share));
    tensor.walks = walks;
    tensor.walks.push_back(whole.padded_to(max_of(ceil_div(round_up(k, tile_k), share), 1)));
    if (bits != 4) tensor.block_bytes = bits / 8;
    tensor.rows_per_segment = weights.rows_per_segment;
    Size entries = 1;
    for (const Size length : tensor.shape) {
      entries = entries * length;
    }
    bytes = bytes + (bits == 4 ? ceil_div(entries, 2) : entries * (bits / 8));
    return tensor;
  };
  const Size per_byte = format.packing == Packing::bytes ? 8 / format.bits : 1;
  const uint64_t code_bits = format.packing == Packing::flat ? format.bits.unchecked() : 8;
  if (format.packing == Packing::blocks) {
    checks.multiple("K", k, format.block.unchecked(), "this format has whole blocks only");
    Tensor& blocks =
        add("weights", format.block, checks.size("block bits", format.block_bytes * 8));
    if (format.block != 1) blocks.limit = detail::in_bytes(policy.offset_width());
  } else {
    checks.multiple("K", k, per_byte.unchecked(), "a row of this format is whole bytes");
    add("weights", per_byte, code_bits);
  }
  if (scale_bits != 0) add("scales", format.block == 0 ? size_max : format.block, scale_bits);
  if (scale_bits != 0 && format.has_biases) add("zero_points", format.block, scale_bits);
  if (weights.has_zero_points) add("zero_points", format.block * per_byte, code_bits);
  if (format.has_table_scale)
    problem.add_tensor("table_scale", Access::read, ElementType::fp32, {1}, {whole});
  return checks.size("weight bytes", bytes + (format.has_table_scale ? 4 : 0));
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
