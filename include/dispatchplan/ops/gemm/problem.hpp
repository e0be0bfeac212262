// Chooses the slices of a GEMM's K, and describes its kernels and matrices as a `Problem`.
#pragma once

#include "../../layout/partition.hpp"
#include "../../planner/plan.hpp"
#include "../../planner/zero.hpp"
#include "request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The way in which the results of the slices of K are added up. A single slice needs `none`.
enum class SliceSum : uint8_t { none, atomic, serial, second_launch };

/// Gives the way in which a kernel adds up its slices, if there are several.
constexpr SliceSum slice_sum(const GemmRequest& request, const GemmKernel& kernel) noexcept {
  if (kernel.split == GemmSplit::none || request.reduction == ReductionOrder::none)
    return SliceSum::none;
  if (kernel.split == GemmSplit::serial) return SliceSum::serial;
  return request.reduction == ReductionOrder::atomic ? SliceSum::atomic : SliceSum::second_launch;
}

/// Whether the kernel "zero" runs first, to clear C or the locks.
constexpr bool starts_with_zero(SliceSum sum) noexcept {
  return sum == SliceSum::atomic || sum == SliceSum::serial;
}

/// Says how K is split, and how the slices' results are added up.
struct GemmSlices {
  uint64_t count = 0;
  uint64_t k_each = 0;  ///< The elements of K in each slice but the last.
  SliceSum sum = SliceSum::none;
  ElementType partial_type = ElementType::fp32;
  uint64_t sum_threads = 0;  ///< The threads in a group of the kernel "sum".
  uint64_t sum_tile = 0;     ///< The elements of C that such a group writes.
};

/// Checks that the kernel "sum" can read the partials, for a request that may split K.
constexpr void check_sum_kernel(Checks& checks, const GemmRequest& request,
                                const GemmKernel& kernel) noexcept {
  if (!kernel.unmasked && !kernel.unmasked_partials) return;
  require_strides_for_padding(checks, slice_sum(request, kernel) == SliceSum::second_launch,
                              kernel.takes_strides);
}

/// Validates what a request says of its split, and chooses the slices.
constexpr GemmSlices choose_slices(Checks& checks, const Policy& policy, const GemmRequest& request,
                                   const GemmKernel& kernel) noexcept {
  const uint64_t most = checks.positive("split_k", request.split_k.value_or(1));
  if (request.reduction == ReductionOrder::none) {
    checks.at_most(ErrorCode::too_large, "split_k", most, 1,
                   "choose a reduction: atomic, ordered or batch_invariant");
  }
  if (kernel.split == GemmSplit::none) {
    checks.at_most(ErrorCode::too_large, "split_k", most, 1,
                   "the kernel cannot split K; allow a split of 1, or use another kernel");
  }
  GemmSlices slices;
  slices.sum = slice_sum(request, kernel);
  // These tests use `most`, so that a small K, which makes one slice, finds the same faults.
  if (most > 1 && starts_with_zero(slices.sum))
    require_zero_kernel(checks, request.has_zero_kernel);
  if (most > 1) check_sum_kernel(checks, request, kernel);
  slices.partial_type =
      check_gemm_partials(checks, request, most > 1 && slices.sum != SliceSum::atomic);

  const uint64_t block = checks.positive("quantization block", request.quant_block);
  const uint64_t unit = checks.size("least common multiple of tile_k and the block",
                                    common_multiple(kernel.tile_k, block));
  const Parts parts = checks.take(partition(request.k, most, unit));
  slices.count = larger(parts.count, uint64_t{1});
  slices.k_each = parts.per_part;
  if (slices.count == 1) slices.sum = SliceSum::none;
  slices.sum_threads =
      checks.positive("group size", request.sum_group_size.value_or(policy.fit_group_size(256)));
  slices.sum_tile =
      checks.positive("items per thread", request.sum_items_per_thread * slices.sum_threads);
  return slices;
}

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
  // The kernel "gemm" tests rows and columns, and never counts the matrix's elements. "zero" and
  // "sum" do count them, but that count is their extent, which the grid's checks guard.
  tensor.is_counted = false;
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

/// Describes a valid GEMM to an empty `job`. Constructing this adds the axes, which are (batch
/// entries, rows, columns, slices), and `add_kernels` adds the rest.
struct GemmProblem {
  Problem<2, 6>& job;
  const GemmRequest& request;
  const GemmKernel& kernel;
  const GemmSlices& slices;

  // The order of these fields numbers the axes.
  Along entries = job.add_axis(request.batch);
  Along rows = job.add_axis(request.m).padded_to(kernel.tile_m);
  Along columns = job.add_axis(request.n).padded_to(kernel.tile_n);
  Along slice = job.add_axis(slices.count, size_max);
  Size cluster_groups = kernel.cluster_m * kernel.cluster_n;
  /// The groups of one cluster are a fifth axis, which is never cut.
  Along members = slices.sum == SliceSum::serial || has_cluster(kernel)
                      ? job.add_axis(cluster_groups, size_max)
                      : whole;
  Along clusters_m = rows.per(kernel.tile_m).per(kernel.cluster_m);
  Along clusters_n = columns.per(kernel.tile_n).per(kernel.cluster_n);

  constexpr void add_kernels(Checks& checks, const Policy& policy) const noexcept {
    job.max_workspace_bytes = request.max_workspace_bytes;
    if (slices.sum == SliceSum::atomic) {
      job.add_kernel(with_abilities(zero_kernel(policy, request.zero_group_size)),
                     {entries, rows, columns});
      add_c(checks, Access::write);
    } else if (slices.sum == SliceSum::serial) {
      job.add_kernel(with_abilities(zero_kernel(policy, request.zero_group_size)),
                     {entries, clusters_m, clusters_n, members});
      add_per_tile("locks", Access::write, ElementType::i32, 1);
    }
    add_product(checks);
    if (slices.sum == SliceSum::serial) {
      add_per_tile("locks", Access::update, ElementType::i32, 1);
      add_per_tile("partials", Access::update, slices.partial_type, kernel.tile_m * kernel.tile_n);
    } else if (slices.sum == SliceSum::second_launch) {
      add_partials(Access::write);
      job.add_kernel(with_abilities({"sum", {slices.sum_threads}, {slices.sum_tile}}),
                     {entries, rows, columns});
      add_partials(Access::read);
    }
    add_c(checks, slices.sum == SliceSum::atomic ? Access::update : Access::write);
  }

 private:
  // What a `GemmKernel` says of remainders and strides holds for "zero" and "sum" too.
  constexpr Kernel with_abilities(Kernel any) const noexcept {
    any.adds_remainders = kernel.adds_remainders;
    any.takes_strides = kernel.takes_strides;
    return any;
  }

  // Adds the kernel "gemm" with A and B.
  constexpr void add_product(Checks& checks) const noexcept {
    Kernel gemm = with_abilities({"gemm", {kernel.threads}, {1}, kernel.shared_bytes});
    gemm.stride_alignment_bytes = kernel.stride_alignment_bytes;
    gemm.unmasked = kernel.unmasked;
    const Along down = rows.per(kernel.tile_m);
    const Along across = columns.per(kernel.tile_n);
    if (request.grid == GemmGrid::m_n) {
      gemm.cluster = {kernel.cluster_m, kernel.cluster_n};
      job.add_kernel(gemm, {down}, {across}, {entries, slice});
    } else if (request.grid == GemmGrid::n_m) {
      gemm.cluster = {kernel.cluster_n, kernel.cluster_m};
      job.add_kernel(gemm, {across}, {down}, {entries, slice});
    } else if (has_cluster(kernel)) {
      gemm.cluster.x = cluster_groups;
      job.add_kernel(gemm, {clusters_m, clusters_n, members}, {slice}, {entries});
    } else {
      job.add_kernel(gemm, {down, across}, {slice}, {entries});
    }
    const Along depth = whole.padded_to(kernel.tile_k);
    Tensor& a = job.add_tensor("a", Access::read, request.a.type,
                               {request.batch, request.m, request.k}, {entries, rows, depth});
    store_as(checks, a, request.a, "leading dimension of A", "batch stride of A");
    Tensor& b = job.add_tensor("b", Access::read, request.b.type,
                               {request.batch, request.n, request.k}, {entries, columns, depth});
    store_as(checks, b, request.b, "leading dimension of B", "batch stride of B");
  }

  constexpr void add_c(Checks& checks, Access access) const noexcept {
    Tensor& c = job.add_tensor("c", access, request.c.type, {request.batch, request.m, request.n},
                               {entries, rows, columns});
    store_as(checks, c, request.c, "leading dimension of C", "batch stride of C");
    check_distinct_outputs(checks, c, request.c.transposed);
  }

  constexpr void add_partials(Access access) const noexcept {
    Tensor& partials = job.add_tensor("partials", access, slices.partial_type,
                                      {slices.count, request.batch, request.m, request.n},
                                      {slice, entries, rows, columns});
    partials.is_unmasked = kernel.unmasked_partials;
    put_in_workspace(partials);
  }

  // Adds a tensor of a serial split, which has `elements` for each tile of each cluster.
  constexpr void add_per_tile(const char* name, Access access, ElementType type,
                              Size elements) const noexcept {
    put_in_workspace(
        job.add_tensor(name, access, type,
                       {request.batch, ceil_div(request.m, clusters_m.items),
                        ceil_div(request.n, clusters_n.items), cluster_groups * elements},
                       {entries, clusters_m.padded_to(1), clusters_n.padded_to(1), whole}));
  }

  constexpr void put_in_workspace(Tensor& tensor) const noexcept {
    tensor.is_workspace = true;
    tensor.limit = request.workspace_limit;
    tensor.stride_alignment_bytes = 1;
  }
};

/// Tests a piece of (batch entries, rows, columns) against the rules that a `Problem` cannot state.
constexpr Error gemm_piece_fault(const Policy& policy, const GemmRequest& request,
                                 const GemmSlices& slices, const Dims& box) noexcept {
  Checks checks;
  if (request.guard != nullptr)
    checks.adopt(request.guard(policy.limits(), request, box[1], box[2]));
  checks.at_most(ErrorCode::index_limit, "padded K", Size{slices.k_each} * slices.count,
                 index_max(policy.index_width()), "K is never cut; use a wider index type");
  if (slices.sum != SliceSum::second_launch) return checks.error();
  // The sum counts the partials flat, so the padding of its last tile lies past the last slice.
  const Size elements = product(box, 0, 3);
  const Size last = elements * (slices.count - 1) + round_up(elements, slices.sum_tile) - 1;
  const auto check_partials = [&] {
    check_last_offset(checks, policy, request.workspace_limit, bits_of(slices.partial_type), last);
  };
  checks.of_entry("tensor", 2, check_partials, "partials");
  return checks.error();
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
