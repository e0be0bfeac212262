// A GEMM and its kernel, as the caller states them: C[M,N] = A[M,K] B[N,K]^T.
#pragma once

#include "../../device/limits.hpp"
#include "../../layout/index_width.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Describes how one matrix is stored. Untransposed, its rows are those of the formula, so that K
/// is contiguous in both A and B, as in a linear layer.
struct GemmOperand {
  ElementType type = ElementType::bf16;  ///< Each element of the matrix has this type.
  bool transposed = false;  ///< If this is true, the columns of the formula are the stored rows.
  /// One stored row starts this many elements after the last, by default a row's length. A matrix
  /// with a single stored row may give any number, since no row follows.
  OptionalSize leading_elements = {};
  /// One batch entry starts this many elements after the last, by default a whole matrix. With 0,
  /// all entries share A or B.
  OptionalSize batch_stride_elements = {};
  OffsetLimit limit = OffsetLimit::policy;  ///< The kernel's offsets into the matrix must fit this.
};

/// Says whether K may be split into slices, and how the slices' results are then summed.
enum class ReductionOrder : uint8_t {
  none,    ///< K may not be split, so one group walks all of it in order.
  atomic,  ///< The slices are added into a zeroed C, so the bits differ from run to run.
  /// The slices are summed in order through a workspace, in the way that the kernel's `GemmSplit`
  /// names. The bits are the same in each run.
  ordered,
  /// The sum is ordered, and the kernel and the slices do not depend on M or the batch, so a row's
  /// bits do not either. An engine must not answer a refusal by falling back to another kernel.
  batch_invariant,
};

/// Says what each axis of a group's id means to the kernel.
enum class GemmGrid : uint8_t {
  /// The tile is on x, for `grouped_tile`, the slice of K on y, and the batch entry on z. If the
  /// kernel has clusters, x is the cluster's number * its size + the group's place in the cluster.
  flat,
  m_n,  ///< The tile's row is on x and its column on y, and z is batch entry * split_k + slice.
  n_m,  ///< The tile's column is on x and its row on y, and z is batch entry * split_k + slice.
};

struct GemmRequest;

/// A guard is a further rule that each piece of m rows and n columns must pass, such as
/// `gfx950_guard`. The function returns a default `Error` to pass, and must pass any piece that is
/// smaller than one it passes.
using GemmGuard = Error (*)(const Limits& limits, const GemmRequest& request, Size m, Size n);

/// Describes the product C[M,N] = A[M,K] B[N,K]^T: its sizes, its matrices, and how K may be split.
struct GemmRequest {
  Size m;  ///< A and C have this many rows, which in a linear layer are the tokens.
  Size n;  ///< B has this many rows, and C this many columns.
  Size k;  ///< A and B have this many columns, over which the product sums.
  ReductionOrder reduction = ReductionOrder::none;  ///< This allows or forbids a split of K.
  /// K is split into at most this many slices. If the count is left out, `plan_gemm` takes 1, and
  /// `choose_gemm` chooses.
  OptionalSize split_k = {};
  GemmGrid grid = GemmGrid::flat;  ///< The kernel reads its group's id in this way.

  Size batch = 1;        ///< One call computes this many independent products.
  GemmOperand a = {};    ///< The left input A is stored in this way.
  GemmOperand b = {};    ///< The right input B, which is a layer's weight, is stored in this way.
  GemmOperand c = {};    ///< The output C is stored in this way.
  Size quant_block = 1;  ///< Each slice of K is made of whole blocks of this many elements.

  ElementType partial_type = ElementType::fp32;  ///< A split's partial sums have this type.
  /// The kernel's offsets into the workspace must fit this.
  OffsetLimit workspace_limit = OffsetLimit::policy;
  /// A plan that needs a larger workspace than this is cut into pieces, or refused.
  OptionalSize max_workspace_bytes = {};
  /// The launch that sums the partials has groups of this many threads, by default up to 256.
  OptionalSize sum_group_size = {};
  /// Each thread of the launch that sums the partials writes this many elements of C.
  Size sum_items_per_thread = 4;

  GemmGuard guard = nullptr;  ///< Each piece must also pass this rule, if one is given.
};

/// Says how a kernel overlaps its loads with its products. The schedule changes the estimate of the
/// kernel's time, and never its plan.
enum class GemmSchedule : uint8_t {
  unstated,    ///< The kernel is estimated as a plain Triton kernel.
  multistage,  ///< All threads both load and multiply, as in CUTLASS's sm80 kernels.
  /// Some threads only load, and two teams of the others take turns, each with its own tile.
  pingpong,
  cooperative,  ///< Some threads only load, and two teams of the others share each tile.
};

/// Says how a kernel can split K, if the request's `ReductionOrder` allows a split.
enum class GemmSplit : uint8_t {
  /// The slices run independently. A second launch sums their partials, unless they are atomic.
  parallel,
  /// The slices of a tile add to its running sum in turn, under a lock, within the one launch.
  serial,
  none,  ///< The kernel cannot split K.
};

/// Describes a compiled kernel. Its tile and its cluster are in the caller's M and N, even with
/// `swap_ab`.
struct GemmKernel {
  Size tile_m;            ///< One group computes this many rows of C.
  Size tile_n;            ///< One group computes this many columns of C.
  Size tile_k;            ///< A group takes this many elements of K in each step.
  Size stages = 1;        ///< The kernel's pipeline holds the loads of this many steps.
  Size threads = 128;     ///< Each group has this many threads.
  Size registers = 0;     ///< Each thread has this many registers. Give 0 if the count is unknown.
  Size shared_bytes = 0;  ///< Each group takes this much shared memory.
  /// The strides of A, B and C must be multiples of this many bytes. CUDA's TMA copies need 16.
  Size stride_alignment_bytes = 1;

  GemmSchedule schedule = GemmSchedule::unstated;  ///< Loads and products overlap in this way.
  GemmSplit split = GemmSplit::parallel;           ///< The kernel can split K in this way.
  /// If this is true, the kernel computes the transposed product, so that N lies along the rows of
  /// its matrix instruction. A tile with few rows of M then runs at the full rate.
  bool swap_ab = false;
  Size cluster_m = 1;  ///< A cluster has this many groups along M, which share their loads of B.
  Size cluster_n = 1;  ///< A cluster has this many groups along N, which share their loads of A.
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
  checks.known("schedule", kernel.schedule, GemmSchedule::cooperative);
  checks.known("kind of split", kernel.split, GemmSplit::none);
  checks.positive("cluster_m", kernel.cluster_m);
  checks.positive("cluster_n", kernel.cluster_n);
}

constexpr bool has_cluster(const GemmKernel& kernel) noexcept {
  return (kernel.cluster_m.value() | kernel.cluster_n.value()) != 1;
}

/// Counts the tiles of `batch` outputs of `m` by `n`, with those that only fill a cluster.
DISPATCHPLAN_INLINE constexpr Size count_tiles(const GemmKernel& kernel, Size batch, Size m,
                                               Size n) noexcept {
  const Size tiles_m = ceil_div(m, kernel.tile_m);
  const Size tiles_n = ceil_div(n, kernel.tile_n);
  if (!has_cluster(kernel)) return tiles_m * tiles_n * batch;
  return round_up(tiles_m, kernel.cluster_m) * round_up(tiles_n, kernel.cluster_n) * batch;
}

/// Counts the partial sums that the workspace of an uncut job holds, with `split` > 1 slices.
constexpr Size count_partials(const GemmRequest& request, const GemmKernel& kernel,
                              uint64_t split) noexcept {
  if (kernel.split != GemmSplit::serial) return request.m * request.n * request.batch * split;
  return count_tiles(kernel, request.batch, request.m, request.n) * kernel.tile_m * kernel.tile_n;
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
