// The promise for a GEMM.
#pragma once

#include <dispatchplan/compat/gfx950.hpp>
#include <dispatchplan/text/operators.hpp>

#include "abilities.hpp"

namespace promise {

inline dp::GemmRequest draw_gemm(Source& source) {
  dp::GemmRequest request{source.one_in(32) ? 0 : source.magnitude(22), source.magnitude(18),
                          source.one_in(16) ? 0 : source.magnitude(16)};
  if (source.one_in(3)) request.batch = source.magnitude(8);
  for (dp::GemmOperand* operand : {&request.a, &request.b, &request.c}) {
    if (source.one_in(2)) continue;
    *operand = {source.choice(dp::ElementType::fp64), source.one_in(2)};
    if (source.one_in(4)) operand->leading_elements = source.magnitude(24);
    if (source.one_in(6)) operand->batch_stride_elements = source.magnitude(40);
    operand->limit = source.choice(dp::OffsetLimit::i64);
  }
  if (source.one_in(2)) request.quant_block = source.size(1, 128);
  request.reduction = source.choice(dp::ReductionOrder::batch_invariant);
  if (request.reduction != dp::ReductionOrder::none || source.wild()) {
    request.split_k = source.size(1, 16);
  }
  draw_partial_type(source, request);
  request.workspace_limit = source.choice(dp::OffsetLimit::i64);
  request.max_workspace_bytes = source.maybe(source.magnitude(34));
  request.sum_group_size = source.maybe(source.size(1, 64));
  request.sum_items_per_thread = source.size(1, 8);
  request.grid = source.choice(dp::GemmGrid::n_m);
  if (source.one_in(2)) request.guard = dp::gfx950_guard;
  request.has_zero_kernel = !source.one_in(16);
  request.zero_group_size = source.maybe(source.size(1, 64));
  return request;
}

inline dp::GemmKernel draw_kernel(Source& source) {
  dp::GemmKernel kernel = {source.size(1, 256), source.power_of_two(4, 8), source.size(1, 128),
                           source.size(1, 5),   source.size(1, 128),       source.size(0, 255),
                           source.magnitude(14)};
  draw_abilities(source, kernel);
  return kernel;
}

/// Draws a kernel that also states its schedule, its kind of split, its swap and its cluster.
inline dp::GemmKernel draw_described_kernel(Source& source) {
  dp::GemmKernel kernel = draw_kernel(source);
  kernel.schedule = source.choice(dp::GemmSchedule::cooperative);
  kernel.split = source.choice(dp::GemmSplit::none);
  kernel.swap_ab = source.one_in(2);
  if (source.one_in(4)) kernel.cluster_m = source.size(1, 3);
  if (source.one_in(4)) kernel.cluster_n = source.size(1, 2);
  return kernel;
}

/// The rows or columns of one matrix that a piece works on.
struct Side {
  Wide total;
  dp::Span<> span;
  Wide tile;
};

/// Checks that a piece's offset into one matrix is right, and that all it addresses from there
/// fits.
inline void reaches(const dp::Policy& policy, const dp::GemmOperand& operand, Side entries,
                    Side rows, Side columns, uint64_t offset, const dp::TensorRange& range,
                    bool takes_strides) {
  const dp::Span<> batch = entries.span;
  if (!takes_strides) {
    const auto length = [](const Side& side) { return static_cast<uint64_t>(side.total); };
    stays_contiguous({length(entries), length(rows), length(columns)},
                     {batch.count, rows.span.count, columns.span.count}, range.strides);
  }
  if (operand.transposed) std::swap(rows, columns);
  const Wide bits = dp::bits_of(operand.type);
  const Wide leading =
      operand.leading_elements.given() ? wide(operand.leading_elements.value_or(0)) : columns.total;
  const Wide entry = operand.batch_stride_elements.given()
                         ? wide(operand.batch_stride_elements.value_or(0))
                         : rows.total * std::max(leading, columns.total);
  const auto last = [&](Wide row_tile, Wide column_tile) {
    return (batch.count - 1) * entry + (padded(rows.span.count, row_tile) - 1) * leading +
           padded(columns.span.count, column_tile) - 1;
  };
  PROMISE((leading >= columns.total || rows.total == 1) &&
          offset == batch.first * entry + rows.span.first * leading + columns.span.first);
  PROMISE(is_addressable(policy, operand.limit,
                         last(rows.tile, columns.tile) + remainder_of(range, bits), bits,
                         /*is_counted=*/false));

  spans(policy.limits(), range, offset * bits, (last(1, 1) + 1) * bits);
}

inline void slices(const dp::GemmRequest& request, const dp::GemmKernel& kernel,
                   const dp::GemmPlan& plan) {
  const Wide k = wide(request.k);
  const dp::Span<> last = plan.k_slice(plan.split_k - 1);
  PROMISE(plan.split_k >= 1 && plan.split_k <= wide(request.split_k.value_or(1)));
  PROMISE(plan.k_per_split % wide(kernel.tile_k) == 0 &&
          plan.k_per_split % wide(request.quant_block) == 0);
  PROMISE(last.first == Wide{plan.split_k - 1} * plan.k_per_split && last.first + last.count == k &&
          (last.count > 0 || k == 0));
  PROMISE(plan.tiles_k == ceiling(k, wide(kernel.tile_k)) &&
          (k == 0 ? 0 : (plan.tiles_k - 1) * wide(kernel.tile_k)) + plan.tail_k == k);
}

inline Wide partial_bits(const dp::GemmRequest& request) {
  const bool is_wide = dp::bits_of(request.b.type) > 32 || dp::bits_of(request.c.type) > 32;
  return dp::bits_of(partials_of(request, is_wide ? dp::ElementType::fp64 : request.a.type));
}

/// Checks that launch i clears just the range `target` of the launch after it, whose shape is
/// `shape`, and that the host has said that it can run it.
inline void zeroes(const dp::Policy& policy, const dp::GemmRequest& request,
                   const dp::GemmKernel& kernel, const dp::GemmPlan& plan, uint64_t i,
                   uint32_t target, const dp::Dims& shape) {
  const dp::KernelLaunch zero = checked_launch(policy, plan, i);
  const dp::KernelLaunch next = checked_launch(policy, plan, i + 1);
  const dp::TensorRange& cleared = zero.tensors[0];
  const dp::TensorRange& used = next.tensors[target];
  needs_no_more(zero, kernel.adds_remainders);
  PROMISE(request.has_zero_kernel && same_name(zero.kernel, "zero") && zero.tensors.size() == 1);
  PROMISE(next.waits && same_name(cleared.name, used.name) && same(cleared.binding, used.binding));
  PROMISE(cleared.access == dp::Access::write && used.access == dp::Access::update);
  PROMISE(same(zero.piece.shape, shape) &&
          same(cleared.strides, used.is_workspace ? dp::Dims{1} : dp::Dims{used.strides}));
  Wide elements = 1;
  for (const uint64_t length : shape) {
    elements *= length;
  }
  PROMISE(dp::as_index<Wide>(zero.launch.extent) == dp::Xyz<Wide>{elements});
  PROMISE(zero.launch.tile.x == Wide{zero.launch.group_size.x} * 4 &&
          zero.launch.group_size.x == request.zero_group_size.value_or(zero.launch.group_size.x));
  PROMISE(same(zero.launch, plan[zero.part].zero[0]));
}

inline void sums(Source& source, const dp::Policy& policy, const dp::GemmRequest& request,
                 const dp::GemmKernel& kernel, const dp::GemmPlan& plan,
                 const dp::GemmPiece& piece) {
  const Wide elements = times(piece.batch.count, piece.m.count, piece.n.count);
  const Wide bits = partial_bits(request);
  const Wide last_row = (Wide{plan.split_k} * piece.batch.count - 1) * piece.m.count +
                        padded(piece.m.count, wide(kernel.tile_m)) - 1;
  PROMISE(piece.sum.size() == 1 &&
          ceiling(elements * plan.split_k * bits, 8) <= plan.workspace_bytes);
  PROMISE(plan.workspace_bytes <= wide(request.max_workspace_bytes.value_or(INT64_MAX)));
  dispatched(source, policy, piece.sum, {elements});
  PROMISE(is_addressable(policy, request.workspace_limit,
                         last_row * piece.n.count + padded(piece.n.count, wide(kernel.tile_n)) - 1,
                         bits));
  PROMISE(is_addressable(policy, request.workspace_limit,
                         (plan.split_k - 1) * elements + padded(elements, piece.sum[0].tile.x) - 1,
                         bits));

  dp::GemmRequest fewer_rows = request;
  fewer_rows.m = 1 + source.below(request.m.value());
  PROMISE(dp::plan_gemm(policy, fewer_rows, kernel).value_or({}).workspace_bytes <=
          *dp::max_workspace_bytes(policy, request, kernel));
}

inline Outcome gemm(Source& source) {
  const dp::Policy policy = draw_policy(source);
  const dp::GemmRequest request = draw_gemm(source);
  const dp::GemmKernel kernel = draw_kernel(source);
  const auto plan = dp::plan_gemm(policy, request, kernel);
  const Outcome outcome = checked(source, policy, plan);
  if (!plan) return refused(source, plan);
  PROMISE(plan->empty() == (times(wide(request.m), wide(request.n), wide(request.batch)) == 0));
  if (plan->empty()) return Outcome::skipped;

  const uint64_t i = sample(source, plan->size());
  const dp::GemmPiece piece = (*plan)[i];
  const dp::GemmPiece first = (*plan)[0];
  const Side entries = {wide(request.batch), piece.batch, 1};
  const Side m = {wide(request.m), piece.m, wide(kernel.tile_m)};
  const Side n = {wide(request.n), piece.n, wide(kernel.tile_n)};
  const Side k = {wide(request.k), {0, request.k.value()}, wide(kernel.tile_k)};
  Boxes boxes{i};
  PROMISE(piece.n.first == boxes.axis(n.total, first.n.count, piece.n.count) &&
          piece.n.first % n.tile == 0);
  PROMISE(piece.m.first == boxes.axis(m.total, first.m.count, piece.m.count) &&
          piece.m.first % m.tile == 0);
  PROMISE(piece.batch.first ==
          boxes.axis(wide(request.batch), first.batch.count, piece.batch.count));
  PROMISE(boxes.count() == plan->size() && (plan->size() == 1 || policy.allows_pieces()));
  PROMISE(piece.tiles_m == ceiling(piece.m.count, m.tile) &&
          (plan->tiles_m - 1) * m.tile + plan->tail_m == m.total);
  PROMISE(piece.tiles_n == ceiling(piece.n.count, n.tile) &&
          (plan->tiles_n - 1) * n.tile + plan->tail_n == n.total);
  PROMISE(std::max({piece.tiles_m * m.tile, piece.tiles_n * n.tile,
                    Wide{plan->split_k} * plan->k_per_split}) <= max_index(policy));
  slices(request, kernel, *plan);

  const Wide layers = Wide{piece.batch.count} * plan->split_k;
  const dp::Xyz<Wide> grids[] = {
      {Wide{piece.tiles_m} * piece.tiles_n, plan->split_k, piece.batch.count},
      {piece.tiles_m, piece.tiles_n, layers},
      {piece.tiles_n, piece.tiles_m, layers}};
  const bool is_atomic = plan->split_k > 1 && request.reduction == dp::ReductionOrder::atomic;
  PROMISE(piece.zero.size() == (is_atomic ? 1 : 0));
  if (is_atomic)
    zeroes(policy, request, kernel, *plan, 2 * i, 2,
           {piece.batch.count, piece.m.count, piece.n.count});
  const uint64_t each = plan->split_k > 1 ? 2 : 1;
  const dp::KernelLaunch shown = checked_launch(policy, *plan, i * each + piece.zero.size());
  const dp::KernelLaunch last = checked_launch(policy, *plan, i * each + each - 1);
  PROMISE(plan->launch_count() == plan->size() * each && shown.part == i && last.part == i);
  PROMISE(same(shown.launch, piece.launch) && shown.workspace_bytes == plan->workspace_bytes);
  PROMISE(shown.waits == (each == 2 || i == 0) &&
          (piece.sum.empty() || same(last.launch, piece.sum[0])));
  needs_no_more(shown, kernel.adds_remainders);
  needs_no_more(last, kernel.adds_remainders);
  PROMISE(dp::as_index<Wide>(piece.launch.tiles) == grids[static_cast<int>(request.grid)]);
  if (k.total != 0) {
    reaches(policy, request.a, entries, m, k, piece.a_offset_elements, shown.tensors[0],
            kernel.takes_strides);
    reaches(policy, request.b, entries, n, k, piece.b_offset_elements, shown.tensors[1],
            kernel.takes_strides);
  }
  reaches(policy, request.c, entries, m, n, piece.c_offset_elements,
          last.tensors[piece.sum.empty() ? 2 : 1], kernel.takes_strides);
  if (request.guard != nullptr && policy.limits().architecture == "gfx950") {
    PROMISE(Wide{piece.m.count} * piece.n.count <= INT32_MAX);
  }
  if (plan->split_k > 1 && !is_atomic) {
    sums(source, policy, request, kernel, *plan, piece);
  } else {
    PROMISE(piece.sum.empty() && plan->workspace_bytes == 0);
  }
  return outcome;
}

/// The promise for kernels with clusters, a serial split or unmasked partials.
inline Outcome described_gemm(Source& source) {
  const dp::Policy policy = draw_policy(source);
  const dp::GemmRequest request = draw_gemm(source);
  dp::GemmKernel kernel = draw_described_kernel(source);
  if (source.one_in(2)) kernel.split = dp::GemmSplit::serial;
  kernel.unmasked_partials = source.one_in(3);
  const auto plan = dp::plan_gemm(policy, request, kernel);
  const Outcome outcome = checked(source, policy, plan);
  if (!has_launches(outcome)) return outcome;

  const uint64_t i = sample(source, plan->size());
  const dp::GemmPiece piece = (*plan)[i];
  const Wide tiles = padded(piece.tiles_m, wide(kernel.cluster_m)) *
                     padded(piece.tiles_n, wide(kernel.cluster_n)) * piece.batch.count;
  PROMISE(volume(piece.launch.cluster) == wide(kernel.cluster_m) * wide(kernel.cluster_n));
  PROMISE(volume(piece.launch.groups) >= tiles * plan->split_k ||
          piece.launch.oversize != dp::Refuse);
  PROMISE(plan->split_k == 1 || kernel.split != dp::GemmSplit::none);
  if (!piece.sum.empty() && !kernel.takes_strides) {
    const uint64_t matrix = piece.m.count * piece.n.count;
    PROMISE(same(checked_launch(policy, *plan, 2 * i + 1).tensors[0].strides,
                 dp::Dims{piece.batch.count * matrix, matrix, piece.n.count, 1}));
  }
  if (plan->split_k == 1 || kernel.split != dp::GemmSplit::serial) {
    PROMISE(plan->lock_bytes == 0);
  } else {
    zeroes(policy, request, kernel, *plan, 2 * i, 2, {static_cast<uint64_t>(tiles)});
    const dp::KernelLaunch product = checked_launch(policy, *plan, 2 * i + 1);
    needs_no_more(product, kernel.adds_remainders);
    const dp::TensorRange& locks = product.tensors[2];
    const dp::Binding& partials = product.tensors[3].binding;
    const Wide tile_bits = wide(kernel.tile_m) * wide(kernel.tile_n) * partial_bits(request);
    PROMISE(plan->launch_count() == 2 * plan->size() && piece.sum.empty() && locks.is_workspace);
    PROMISE(start_of(locks) == 0 && end_of(locks) >= 4 * tiles &&
            end_of(locks) <= plan->lock_bytes);
    PROMISE(partials.offset_bytes >= plan->lock_bytes &&
            Wide{partials.size_bytes} * 8 >= tiles * tile_bits);
  }
  dp::GemmRequest fewer_rows = request;
  fewer_rows.m = 1 + source.below(request.m.value());
  PROMISE(dp::plan_gemm(policy, fewer_rows, kernel).value_or({}).workspace_bytes <=
          *dp::max_workspace_bytes(policy, request, kernel));
  return outcome;
}

}  // namespace promise
