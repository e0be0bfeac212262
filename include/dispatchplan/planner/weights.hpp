// The two operands of a product in any `BlockFormat`, as the tensors of a problem.
#pragma once

#include "blocks.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// How a matrix of N rows of K weights is stored. The layout is that of a gather's table whose last
/// axis is quantized, so one table can serve as an embedding and as an output layer.
struct Weights {
  BlockFormat format = formats::plain(ElementType::fp16);  ///< The quantization format.
  /// Whether the weights have a tensor of zero points, which only ONNX's integer formats can.
  bool has_zero_points = false;
  /// The rows in each buffer, if the matrix is already stored in several, as a gather's plan or
  /// `plan_segments` would cut it. The scales and the zero points have the same segments.
  OptionalSize rows_per_segment = {};
  /// The number of global scales of each matrix, if the format `has_table_scale`. A matrix that
  /// joins a gate and an up projection often has two.
  Size table_scales = 1;
};

/// How the input of a product is stored, if it is not a plain and contiguous matrix.
struct Activations {
  /// The format of a quantized input, such as `formats::fp8_blocks(1, 128)`. By default it has
  /// plain elements of the request's type. Its tensors are "x", and "x_scales", "x_zero_points" and
  /// "x_table_scale" where it has them.
  BlockFormat format = detail::unset_format();
  /// The elements from one row to the next, by default K. An `unmasked` kernel needs room there for
  /// whole tiles of K, which must hold zeros.
  OptionalSize row_stride_elements = {};
};

namespace detail {

/// The bytes of all of a tensor, with the padding that an unmasked kernel touches.
constexpr Size stored_bytes(Tensor tensor, const PlacedKernel& placed) noexcept {
  tensor.is_unmasked = placed.kernel.unmasked;
  if (tensor.is_unmasked) pad_to_tiles(tensor, placed);
  for (Along& along : tensor.walks) {
    along.axis = whole.axis;
  }
  return bytes_of_box(tensor, {});
}

/// Estimates the bytes of `k` weights of one row in a valid format, with their scales and zero
/// points.
constexpr Size row_bytes(const Weights& weights, Size k, Size scale_bits) noexcept {
  const BlockFormat& format = weights.format;
  const Size block_bits =
      scale_bits * (format.has_biases ? 2 : 1) + (weights.has_zero_points ? format.bits : 0);
  const Size blocks = format.block == 0 ? 0 : k / format.block / format.block_rows;
  return code_bytes(format, k) + blocks * block_bits / 8;
}

/// Attaches the input of a product, whose `rows` rows are indexed by the axis `walk`.
template <class AnyProblem>
constexpr void add_input(Checks& checks, AnyProblem& problem, const Policy& policy,
                         const Activations& input, ElementType type, Size rows, const Along& walk,
                         Size k, Size tile_k) noexcept {
  checks.bits("element type", type);
  const BlockFormat format = given_or(input.format, type);
  checks.supported("an input whose rows are padded to blocks", true, !format.pads_rows,
                   "give the padded K");
  const BlockNames names = {"x", "x_scales", "x_zero_points", "x_table_scale"};
  const uint32_t first =
      add_blocks(checks, problem, policy, {names, format, {rows}, {walk}, k, tile_k, type});
  if (!checks.ok()) return;
  // Past K, the kernel may read the next row of the weights. It multiplies those weights by the
  // input's padding, which therefore needs room of its own.
  Tensor& x = problem.tensors()[first];
  x.walks[1].pads_to_tile = true;
  if (!input.row_stride_elements.given()) return;
  const Size stride =
      checks.at_least(ErrorCode::too_small, "row stride", input.row_stride_elements.value_or(k),
                      less(1, rows) ? k.unchecked() : 0, "it spans a whole row");
  x.strides = {stride_in_entries(checks, "row stride", format, stride), 1};
}

/// Refuses a partly filled tile of N or K if a product's kernel has no bounds guard. The solver
/// would refuse it too, but would not call the axis N or K. `tile_k` is positive, and N lies on x.
constexpr void check_whole_product(Checks& checks, const Kernel& kernel, Size rows, Size n, Size k,
                                   Size tile_k) noexcept {
  if (!kernel.whole_tiles || rows == 0 || n == 0) return;
  checks.multiple("N", n, checks.positive("tile", kernel.tile.x, grid_axis(0)), whole_tiles_help);
  checks.multiple("K", k, tile_k.unchecked(), whole_tiles_help);
}

}  // namespace detail

/// Describes a matrix of quantized weights to the kernel that was last added to `problem`. This
/// attaches the tensors "weights", and "scales", "zero_points" and "table_scale" where the format
/// has them. Returns their bytes together, and records any fault in `checks`.
///
/// Each tensor has the outer dimensions `rows`, indexed by the axes `walks`. The last of those
/// dimensions is N, and any before it count matrices. The innermost dimension is the `k` weights of
/// a row, which the kernel reads in tiles of `tile_k`. Scales have `scale_type` unless the format
/// has its own.
template <uint32_t Kernels, uint32_t Tensors>
constexpr uint64_t add_weights(Checks& checks, Problem<Kernels, Tensors>& problem,
                               const Policy& policy, const Weights& weights, const Shape& rows,
                               const List<Along>& walks, Size k, Size tile_k,
                               ElementType scale_type) noexcept {
  Size table_scales = checks.positive("table_scales", weights.table_scales);
  checks.supported("table_scales for a format without a global scale", true,
                   table_scales == 1 || weights.format.has_table_scale,
                   "set the format's has_table_scale");
  for (uint32_t i = 0; i + 1 < rows.size(); ++i) {
    table_scales = table_scales * rows[i];
  }
  checks.positive("number of kernels", problem.kernels().size());
  const detail::BlockNames names = {"weights", "scales", "zero_points", "table_scale"};
  const uint32_t first =
      detail::add_blocks(checks, problem, policy,
                         {names, weights.format, rows, walks, k, tile_k, scale_type,
                          weights.has_zero_points, table_scales, weights.rows_per_segment});
  Size bytes = 0;
  for (uint32_t t = first; checks.ok() && t < problem.tensors().size(); ++t) {
    bytes = bytes + detail::stored_bytes(problem.tensors()[t],
                                         problem.kernels()[problem.kernels().size() - 1]);
  }
  return checks.size("weight bytes", bytes);
}

DISPATCHPLAN_END_NAMESPACE
