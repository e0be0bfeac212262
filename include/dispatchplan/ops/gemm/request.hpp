// A GEMM and its kernel, as the caller states them: C[M,N] = A[M,K] B[N,K]^T.
#pragma once

#include "../../device/limits.hpp"
#include "../../layout/index_width.hpp"
#include "../../layout/segments.hpp"
#include "../../planner/partials.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Describes how one matrix is stored. Untransposed, its rows are those of the formula, so that K
/// is contiguous in both A and B, as in a linear layer.
struct GemmOperand {
  ElementType type = ElementType::bf16;  ///< Each element of the matrix has this type.
  bool transposed = false;  ///< If this is true, the columns of the formula are the stored rows.
  /// One stored row starts this many elements after the one before, by default a row's length. A
  /// matrix with a single stored row may give any number, unless an `unmasked` kernel adds rows
  /// of padding.
  OptionalSize leading_elements = {};
  /// One batch entry starts this many elements after the one before, by default a whole matrix.
  /// With 0, all entries share A or B.
  OptionalSize batch_stride_elements = {};
  OffsetLimit limit = OffsetLimit::policy;  ///< The kernel's offsets into the matrix must fit this.
};

/// Says whether K may be split into slices, and how the slices' results are then summed.
enum class ReductionOrder : uint8_t {
  none,  ///< K may not be split, so one group walks all of it in order.
  /// K may be split, and its parts are added atomically into C, which a launch zeroes first. The
  /// bits differ from run to run.
  atomic,
  /// K may be split, and its parts are summed in a fixed order through a workspace, in the way that
  /// the kernel's `GemmSplit` names. The bits are the same in each run.
  ordered,
  /// As `ordered`, and neither the chosen kernel nor the split of K depends on the number of rows
  /// (M) or on the batch. So a row's result has the same bits in any batch. An engine must not
  /// answer a refusal by falling back to another kernel.
  batch_invariant,
};

/// Says what each axis of a group's id means to the kernel.
enum class GemmGrid : uint8_t {
  /// The grid's x counts all tiles of C, and `grouped_tile` finds a tile's row and column from it.
  /// y is the part of K, and z the batch entry. If the kernel has clusters, x is the cluster's
  /// number * its size + the group's place in the cluster.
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
/// The parts of a split K are its *slices*. `m`, `n` and `k` are required.
struct GemmRequest {
  Size m;  ///< A and C have this many rows, which in a linear layer are the tokens.
  Size n;  ///< B has this many rows, and C this many columns.
  Size k;  ///< A and B have this many columns, over which the product sums.
  ReductionOrder reduction = ReductionOrder::none;  ///< Whether and how K may be split.
  /// K is split into at most this many slices. If the count is left out, `plan_gemm` takes 1, and
  /// `choose_gemm` chooses.
  OptionalSize split_k = {};
  GemmGrid grid = GemmGrid::flat;  ///< The way in which the kernel reads its group's id.

  Size batch = 1;        ///< One call computes this many independent products.
  GemmOperand a = {};    ///< The left input A is stored in this way.
  GemmOperand b = {};    ///< The right input B, which is a layer's weight, is stored in this way.
  GemmOperand c = {};    ///< The output C is stored in this way.
  Size quant_block = 1;  ///< The elements of a quantization block along K. A slice is whole blocks.

  /// The type of the partial sums in the workspace, if K is split among groups. It is fp32 by
  /// default if A is a float of up to 32 bits and neither B nor C is wider, and is otherwise
  /// required.
  ElementType partial_type = detail::unset<ElementType>;
  /// The kernel's offsets into the workspace must fit this.
  OffsetLimit workspace_limit = OffsetLimit::policy;
  /// The most bytes that the partial sums of a split K may take. A GEMM that needs more is cut into
  /// smaller launches, or refused.
  OptionalSize max_workspace_bytes = {};
  OptionalSize sum_group_size = {};  ///< The group size of the kernel "sum", by default up to 256.
  Size sum_items_per_thread = 4;     ///< The elements of C that each thread of "sum" writes.

  /// An optional function that tests the M and N of each launch against a limit of your own. A GEMM
  /// that fails it is cut into smaller launches, or refused.
  GemmGuard guard = nullptr;

  /// Whether the host runs launches of the kernel "zero". An atomic split needs them for C, and a
  /// serial split for its locks.
  bool has_zero_kernel = false;
  OptionalSize zero_group_size = {};  ///< The group size of "zero", by default up to 256.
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
  /// The slices run independently. They are added atomically, or a second launch sums them.
  parallel,
  serial,  ///< The slices add to each tile's running sum in turn, under a lock, in one launch.
  none,    ///< The kernel cannot split K.
};

/// Describes a compiled kernel. The three sides of its tile are required. The tile and the cluster
/// are in the caller's M and N, even with `swap_ab`.
struct GemmKernel {
  Size tile_m;            ///< One group computes this many rows of C.
  Size tile_n;            ///< One group computes this many columns of C.
  Size tile_k;            ///< A group takes this many elements of K, a *K tile*, at a time.
  Size stages = 1;        ///< The kernel buffers the loads of this many K tiles.
  Size threads = 128;     ///< Each group has this many threads.
  Size registers = 0;     ///< Each thread has this many registers. Give 0 if the count is unknown.
  Size shared_bytes = 0;  ///< Each group takes this many bytes of shared memory.
  /// As `Kernel::stride_alignment_bytes` says, for A, B and C. CUDA's TMA copies need 16.
  Size stride_alignment_bytes = 1;

  GemmSchedule schedule = GemmSchedule::unstated;  ///< How the kernel overlaps loads and products.
  GemmSplit split = GemmSplit::parallel;           ///< Whether the kernel can split K, and how.
  /// If this is true, the kernel computes the transposed product, so that N lies along the rows of
  /// its matrix instruction. A tile with few rows of M then runs at the full rate.
  bool swap_ab = false;
  Size cluster_m = 1;  ///< A cluster has this many groups along M, which share their loads of B.
  Size cluster_n = 1;  ///< A cluster has this many groups along N, which share their loads of A.

  /// Whether the kernel adds each binding's `remainder_bytes`, as `Kernel::adds_remainders` says.
  bool adds_remainders = false;
  /// Whether the kernel takes its leading dimensions and batch strides apart from M and N, as
  /// `Kernel::takes_strides` says. This and `adds_remainders` hold for "zero" and "sum" too.
  bool takes_strides = false;
  /// Whether the kernel loads and stores whole tiles without a mask, as `Kernel::unmasked` says.
  bool unmasked = false;
  /// Whether the kernel stores its partial sums in whole tiles without a mask, even if it masks A,
  /// B and C. With this flag or with `unmasked`, the partial sums of a parallel split are [slice,
  /// batch, m, n] with m and n padded to whole tiles and clusters. The kernel "sum" must step over
  /// that padding, so a request that may split K in this way needs `takes_strides`.
  bool unmasked_partials = false;
};

namespace detail {

constexpr void check_gemm_sizes(Checks& checks, const GemmRequest& request) noexcept {
  checks.size("M", request.m);
  checks.size("N", request.n);
  checks.size("K", request.k);
  checks.size("batch", request.batch);
}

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

/// Gives the type of the partial sums. A request must state it only if the GEMM `may_need` them,
/// and fp32 might be too narrow.
constexpr ElementType check_gemm_partials(Checks& checks, const GemmRequest& request,
                                          bool may_need) noexcept {
  const bool is_wide = bits_of(request.b.type) > 32 || bits_of(request.c.type) > 32;
  return check_partial_type(checks, request.partial_type,
                            is_wide ? ElementType::fp64 : request.a.type, may_need);
}

constexpr bool has_cluster(const GemmKernel& kernel) noexcept {
  return (kernel.cluster_m.unchecked() | kernel.cluster_n.unchecked()) != 1;
}

/// Counts the tiles of `batch` outputs of `m` by `n`, rounded up to whole clusters.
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
  const bool is_packed = !kernel.unmasked && !kernel.unmasked_partials;
  if (is_packed && kernel.split != GemmSplit::serial)
    return request.m * request.n * request.batch * split;
  return count_tiles(kernel, request.batch, request.m, request.n) * kernel.tile_m * kernel.tile_n *
         (kernel.split == GemmSplit::serial ? 1 : split);
}

/// The bytes that a serial split's locks take, up to the aligned start of the partial sums.
constexpr Size lock_region_bytes(const Limits& limits, Size lock_bytes) noexcept {
  return round_up(lock_bytes, larger(BindingRules{limits}.alignment_bytes, uint64_t{16}));
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
