// The offsets that a GEMM kernel computes into its matrices, and their guards.
#pragma once

#include "../../layout/index_width.hpp"
#include "../fit.hpp"
#include "request.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// What errors call the quantities of one matrix.
struct MatrixNames {
  const char* leading;
  const char* batch_stride;
  const char* elements;
  const char* bytes;
  const char* binding;
};

inline constexpr MatrixNames a_names = {"leading dimension of A", "batch stride of A",
                                        "last padded offset of A", "last padded byte offset of A",
                                        "bytes of A"};
inline constexpr MatrixNames b_names = {"leading dimension of B", "batch stride of B",
                                        "last padded offset of B", "last padded byte offset of B",
                                        "bytes of B"};
inline constexpr MatrixNames c_names = {"leading dimension of C", "batch stride of C",
                                        "last padded offset of C", "last padded byte offset of C",
                                        "bytes of C"};
inline constexpr MatrixNames workspace_names = {"", "", "last padded offset of the workspace",
                                                "last padded byte offset of the workspace",
                                                "workspace bytes"};

/// A validated matrix. Its rows and columns are those of the formula, however it is stored.
struct Matrix {
  uint64_t batch_stride = 0;
  uint64_t row_stride = 0;
  uint64_t column_stride = 0;
  uint64_t bits = 0;
  OffsetLimit limit = OffsetLimit::policy;

  [[nodiscard]] constexpr Size offset(Size entry, Size row, Size column) const noexcept {
    return entry * batch_stride + row * row_stride + column * column_stride;
  }

  /// The offset of the last element of a box.
  [[nodiscard]] constexpr Size last(Size entries, Size rows, Size columns) const noexcept {
    return offset(last_of(entries), last_of(rows), last_of(columns));
  }
};

constexpr Matrix check_matrix(Checks& checks, const MatrixNames& names, const GemmOperand& operand,
                              uint64_t batch, uint64_t rows, uint64_t columns) noexcept {
  const uint64_t line = operand.transposed ? rows : columns;
  const uint64_t lines = operand.transposed ? columns : rows;
  const uint64_t leading =
      checks.at_least(ErrorCode::too_small, names.leading, operand.leading_elements.value_or(line),
                      line, "it spans a whole stored row");
  Matrix matrix;
  matrix.batch_stride =
      checks.size(names.batch_stride,
                  operand.batch_stride_elements.value_or(batch > 1 ? Size{lines} * leading : 0));
  matrix.row_stride = operand.transposed ? 1 : leading;
  matrix.column_stride = operand.transposed ? leading : 1;
  matrix.bits = checks.bits("element type", operand.type);
  matrix.limit = operand.limit;
  checks.known("offset limit", operand.limit, OffsetLimit::i64);
  checks.size(names.bytes, last_byte(matrix.last(batch, rows, columns), matrix.bits) + 1);
  return matrix;
}

/// That no two batch entries of C overlap: they follow each other, or interleave within each line.
constexpr void check_distinct_outputs(Checks& checks, const Matrix& c, bool transposed,
                                      uint64_t batch, uint64_t m, uint64_t n) noexcept {
  const uint64_t line = transposed ? m : n;
  const uint64_t leading = transposed ? c.column_stride : c.row_stride;
  if (batch == 1 ||
      (c.batch_stride >= line && (Size{batch - 1} * c.batch_stride + line).fits(leading))) {
    return;
  }
  checks.at_least(ErrorCode::too_small, c_names.batch_stride, c.batch_stride,
                  (c.last(1, m, n) + 1).value(), "batch entries of the output may not overlap");
}

constexpr bool counts_bytes(OffsetLimit limit) noexcept {
  return limit == OffsetLimit::i32_bytes || limit == OffsetLimit::u32_bytes;
}

/// The last offset that a limit allows, in its own unit.
constexpr uint64_t max_offset(const Policy& policy, OffsetLimit limit) noexcept {
  if (limit == OffsetLimit::i32_elements || limit == OffsetLimit::i32_bytes) return INT32_MAX;
  if (limit == OffsetLimit::u32_elements || limit == OffsetLimit::u32_bytes) return UINT32_MAX;
  return limit == OffsetLimit::policy ? index_max(policy.index()) : size_max;
}

/// The longest buffer that a kernel can bind and address.
constexpr uint64_t most_bytes(const Policy& policy, OffsetLimit limit, uint64_t bits) noexcept {
  const Size bytes = bytes_of(Size{max_offset(policy, limit)} + 1, counts_bytes(limit) ? 8 : bits);
  return smaller(bytes.value(), BindingRules{policy.limits()}.max_bytes);
}

/// That the kernel's offsets, of which `padded` is the last, keep their limit, and that the
/// elements up to `last` fit one binding.
constexpr void check_offsets(Checks& checks, const Policy& policy, const MatrixNames& names,
                             OffsetLimit limit, uint64_t bits, Size padded, Size last,
                             bool is_whole) noexcept {
  const bool in_bytes = counts_bytes(limit);
  const uint64_t remainder = worst_remainder(policy, is_whole);
  checks.at_most(
      ErrorCode::index_limit, in_bytes ? names.bytes : names.elements,
      in_bytes ? last_byte(padded, bits) + remainder : past_remainder(padded, remainder, bits),
      max_offset(policy, limit),
      "this kernel cannot run it whole; use Split, or a kernel with wider offsets");
  check_bindable(checks, policy, names.binding, last_byte(last, bits) + 1 + remainder);
}

/// The same for a piece's (rows, columns, batch entries) of a matrix, which the kernel pads to
/// `tile`.
constexpr void check_box_offsets(Checks& checks, const Policy& policy, const MatrixNames& names,
                                 const Matrix& matrix, const Xyz<uint64_t>& box,
                                 const Xyz<uint64_t>& tile, bool is_whole) noexcept {
  const Size padded = matrix.last(box.z, round_up(box.x, tile.x), round_up(box.y, tile.y));
  check_offsets(checks, policy, names, matrix.limit, matrix.bits, padded,
                matrix.last(box.z, box.x, box.y), is_whole);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
