// A GEMM and its kernel, as the caller states them: C[M,N] = A[M,K] B[N,K]^T.
#pragma once

#include "../../device/limits.hpp"
#include "../../layout/index_width.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// How one matrix is stored. Untransposed, its rows are those of the formula: K is contiguous in
/// both A and B, as in a linear layer.
struct GemmOperand {
  ElementType type = ElementType::bf16;
  bool transposed = false;
  /// The elements from one stored row to the next, by default a row's length. A matrix with a
  /// single stored row may give any number, since no row follows.
  OptionalSize leading_elements = {};
  /// The elements from one batch entry to the next, by default a matrix. 0 shares A or B among all.
  OptionalSize batch_stride_elements = {};
  OffsetLimit limit = OffsetLimit::policy;
};

/// How the slices of a split K are summed. With no split, one group walks K in order.
enum class ReductionOrder : uint8_t {
  none,     ///< K may not be split.
  atomic,   ///< Added into a zeroed C. The bits differ from run to run.
  ordered,  ///< Partials in a workspace, summed in order by a second launch. The same bits each
            ///< run.
  /// Ordered, with a kernel and slices that do not depend on M or the batch, so that a row's bits
  /// do not either. An engine must not answer a refusal by falling back to another kernel.
  batch_invariant,
};

/// Which group id means what, in the kernel.
enum class GemmGrid : uint8_t {
  flat,  ///< x is the tile, for `grouped_tile`; y the K slice; z the batch entry.
  m_n,   ///< x is the tile's row and y its column; z is batch entry * split_k + K slice.
  n_m,   ///< x is the tile's column and y its row; z is batch entry * split_k + K slice.
};

struct GemmRequest;

/// A further rule that each piece of m rows and n columns must pass, such as `gfx950_guard`. It
/// returns a default `Error` to pass, and must pass any piece that is smaller than one it passes.
using GemmGuard = Error (*)(const Limits& limits, const GemmRequest& request, Size m, Size n);

/// A GEMM's sizes, its matrices, and how its K may be split.
struct GemmRequest {
  Size m;
  Size n;
  Size k;
  ReductionOrder reduction = ReductionOrder::none;
  OptionalSize split_k = {};  ///< The most K slices. `plan_gemm` takes 1 if it is left out.
  GemmGrid grid = GemmGrid::flat;

  Size batch = 1;
  GemmOperand a = {};
  GemmOperand b = {};
  GemmOperand c = {};
  Size quant_block = 1;  ///< K slices are made of whole blocks.

  ElementType partial_type = ElementType::fp32;
  OffsetLimit workspace_limit = OffsetLimit::policy;
  OptionalSize max_workspace_bytes = {};
  OptionalSize sum_group_size = {};  ///< The group size of the launch that sums the partials.
  Size sum_items_per_thread = 4;

  GemmGuard guard = nullptr;
};

/// A compiled kernel.
struct GemmKernel {
  Size tile_m;
  Size tile_n;
  Size tile_k;
  Size stages = 1;  ///< The depth of the kernel's pipeline of loads.
  Size threads = 128;
  Size registers = 0;  ///< The registers of each thread, or 0 if they are unknown.
  Size shared_bytes = 0;
  /// The alignment that the kernel's copies need of the strides of A, B and C: 16 for CUDA's TMA.
  Size stride_alignment_bytes = 1;
};

namespace detail {

constexpr void check_gemm_kernel(Checks& checks, const GemmKernel& kernel) noexcept {
  checks.positive("tile_m", kernel.tile_m);
  checks.positive("tile_n", kernel.tile_n);
  checks.positive("tile_k", kernel.tile_k);
  checks.positive("stages", kernel.stages);
  checks.positive("threads per group", kernel.threads);
  checks.size("registers per thread", kernel.registers);
  checks.size("shared bytes", kernel.shared_bytes);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
