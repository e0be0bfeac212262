// A GEMM's matrices, as the tensors of a problem.
#pragma once

#include "../../planner/tensor.hpp"
#include "request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Gives a `tensor` the strides and the offset limit of an operand. Its shape is (batch entries,
/// rows, columns) as in the formula, even if the matrices are stored transposed.
constexpr void store_as(Checks& checks, Tensor& tensor, const GemmOperand& operand,
                        const char* leading_name, const char* batch_name) noexcept {
  const Shape& shape = tensor.shape;
  const Size line = shape[operand.transposed ? 1 : 2];
  const Size lines = shape[operand.transposed ? 2 : 1];
  const Size leading =
      checks.at_least(ErrorCode::too_small, leading_name, operand.leading_elements.value_or(line),
                      less(1, lines) ? line.unchecked() : 0, "it spans a whole stored row");
  const Size matrix = less(1, shape[0]) ? lines * max_of(leading, line) : 0;
  const Size batch_stride = checks.size(batch_name, operand.batch_stride_elements.value_or(matrix));
  tensor.strides.push_back(batch_stride);
  tensor.strides.push_back(operand.transposed ? 1 : leading);
  tensor.strides.push_back(operand.transposed ? leading : 1);
  tensor.limit = operand.limit;
  // The product tests rows and columns. The flat count of "zero" and "sum" is their extent, which
  // the grid guards.
  tensor.is_counted = false;
  checks.bits("element type", operand.type);
  checks.known("offset limit", operand.limit, OffsetLimit::i64);
}

/// Checks that no two batch entries of C overlap: they follow each other, or interleave within each
/// stored row.
constexpr void check_distinct_outputs(Checks& checks, const Tensor& c, bool transposed) noexcept {
  const Size line = c.shape[transposed ? 1 : 2];
  const Size leading = c.strides[transposed ? 2 : 1];
  const bool interleave =
      line.fits(c.strides[0]) && ((c.shape[0] - 1) * c.strides[0] + line).fits(leading);
  const Size matrix = (c.shape[1] - 1) * c.strides[1] + (c.shape[2] - 1) * c.strides[2] + 1;
  // `matrix` is no valid size if C is empty, or if it overflows, which the plan reports itself.
  if (c.shape[0].fits(1) || interleave || !matrix.ok()) return;
  checks.at_least(ErrorCode::too_small, "batch stride of C", c.strides[0], matrix.unchecked(),
                  "batch entries of the output may not overlap");
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
