// The promise for a linear layer and for a mixture of experts, which share their weights.
#pragma once

#include <dispatchplan/text/model.hpp>
#include <map>
#include <string>

#include "attention_promise.hpp"
#include "gather_promise.hpp"

namespace promise {

inline dp::Weights draw_weights(Source& source) {
  dp::BlockFormat format = source.one_in(4)
                               ? dp::formats::plain(source.choice(dp::ElementType::fp8_e5m2_fnuz))
                               : draw_format(source);
  format.pads_rows = source.one_in(4);
  if (source.one_in(6)) format.block_rows = source.magnitude(7);
  if (source.one_in(6)) {
    format.scale_tile_rows = source.magnitude(7);
    format.scale_tile_columns = source.magnitude(2);
  }
  return {format,
          ((format.packing != dp::Packing::blocks && !format.has_float_codes) || source.wild()) &&
              source.one_in(2),
          {},
          format.has_table_scale || source.wild() ? source.size(1, 2) : 1};
}

/// The rows of valid weights that one row of a tensor stands for.
inline Wide rows_per_row(const dp::BlockFormat& format, const char* name) {
  return same_name(name, "weights") ? 1
                                    : times(wide(format.block_rows), wide(format.scale_tile_rows));
}

/// The bits of one row of each tensor of valid weights, by the tensor's name.
inline std::map<std::string, Wide> row_bits_of(const dp::Weights& weights, Wide k,
                                               dp::ElementType type) {
  const dp::BlockFormat& format = weights.format;
  const Wide blocks = ceiling(k, format.block == 0 ? INT64_MAX : wide(format.block));
  const Wide bits = wide(format.bits);
  if (format.pads_rows && format.block != 0) k = blocks * wide(format.block);
  const auto in_tiles = [&](Wide entries, Wide each) {
    return times(padded(entries, wide(format.scale_tile_columns)), wide(format.scale_tile_rows),
                 each);
  };
  const Wide scales = in_tiles(blocks, wide(format.scale_bits.value_or(dp::bits_of(type))));
  std::map<std::string, Wide> rows = {{"weights", format.packing == dp::Packing::blocks
                                                      ? times(blocks, wide(format.block_bytes), 8)
                                                      : k * bits}};
  if (format.scale_bits.value_or(1) != 0) rows["scales"] = scales;
  if (format.has_biases && rows.count("scales") != 0) rows["zero_points"] = scales;
  if (weights.has_zero_points) {
    rows["zero_points"] = format.packing == dp::Packing::bytes
                              ? in_tiles(ceiling(blocks * bits, 8), 8)
                              : in_tiles(blocks, bits);
  }
  return rows;
}

/// Checks that a launch binds just the rows `first` to `first + count` of each tensor of its
/// weights, which are `matrices` of `n` rows, and gives the bytes of those tensors.
inline Wide binds_weights(const dp::Policy& policy, const dp::KernelLaunch& next,
                          const dp::Weights& weights, std::map<std::string, Wide> row_bits,
                          dp::Span<> rows, Wide n, Wide matrices = 1) {
  const Wide stored = wide(weights.rows_per_segment.value_or(INT64_MAX));
  PROMISE(rows.first % stored + rows.count <= stored);
  const Wide table_scales =
      weights.format.has_table_scale ? matrices * wide(weights.table_scales) : 0;
  Wide bytes = 0;
  for (const dp::TensorRange& range : next.tensors) {
    if (same_name(range.name, "table_scale")) spans(policy.limits(), range, 0, 32 * table_scales);
    const auto found = row_bits.find(range.name);
    if (found == row_bits.end()) continue;
    const Wide bits = found->second;
    row_bits.erase(found);
    const Wide each = rows_per_row(weights.format, range.name);
    bytes += ceiling(matrices * ceiling(n, each) * bits, 8);
    if (bits == 0) continue;
    PROMISE(range.segment == rows.first / stored);
    PROMISE(rows.first % stored % each == 0);
    spans(policy.limits(), range, rows.first % stored / each * bits,
          matrices * ceiling(rows.count, each) * bits);
  }
  PROMISE(row_bits.empty());
  return bytes + 4 * table_scales;
}

/// Checks that a launch binds a box of a contiguous matrix, and can address all of it.
inline void binds_box(const dp::Policy& policy, const dp::TensorRange& range, dp::ElementType type,
                      Wide width, dp::Span<> rows, dp::Span<> columns) {
  const Wide bits = dp::bits_of(type);
  const Wide elements = Wide{rows.count - 1} * width + columns.count;
  if (columns.count == 0) return PROMISE(same(range.binding, {}));
  spans(policy.limits(), range, (rows.first * width + columns.first) * bits, elements * bits);
  PROMISE(counts_offsets(policy, remainder_of(range, bits) + elements));
}

inline dp::Kernel draw_product_kernel(Source& source, dp::Size rows) {
  dp::Kernel kernel{"product", {source.magnitude(7)}, {source.magnitude(7), rows}};
  draw_abilities(source, kernel);
  kernel.registers = source.maybe(source.size(16, 255));
  return kernel;
}

inline Outcome linear(Source& source) {
  source.calm(2);
  const dp::Policy policy = draw_policy(source);
  dp::LinearRequest request{source.one_in(32) ? 0 : source.magnitude(14),
                            source.magnitude(20),
                            0,
                            draw_weights(source),
                            source.choice(dp::ElementType::fp8_e5m2_fnuz),
                            source.choice(dp::ElementType::fp8_e5m2_fnuz)};
  const dp::Size block = dp::max_of(request.weights.format.block, 1);
  request.k = source.one_in(32) ? 0 : source.magnitude(10) * (source.one_in(8) ? 1 : block);
  if (source.one_in(3))
    request.weights.rows_per_segment = source.magnitude(10) * (source.one_in(4) ? 1 : 128);
  request.output_access = source.one_in(2) ? dp::Access::write : source.choice(dp::Access::update);
  request.tile_k = source.magnitude(6);
  if (source.one_in(2)) request.split = draw_split(source, request.tile_k * block);
  if (source.one_in(8)) request.max_workspace_bytes = source.magnitude(26);
  draw_partial_type(source, request);
  request.sum_group_size = source.maybe(source.magnitude(7));
  const dp::Kernel kernel = draw_product_kernel(source, source.magnitude(6));
  const auto plan = dp::plan_linear(policy, request, kernel);
  needs_no_split(request, [&](const auto& r) { return dp::plan_linear(policy, r, kernel); });
  const Outcome outcome = checked(source, policy, plan);
  if (!plan) return outcome;
  const Wide n = wide(request.n);
  const Wide k = wide(request.k);
  const Wide slice = plan->k_per_split;
  PROMISE(plan->empty() == (request.m == 0 || n == 0));
  PROMISE(slice % wide(request.tile_k) == 0 && slice % wide(block) == 0);
  PROMISE(plan->split_k == std::max<Wide>(ceiling(k, slice), 1));
  if (plan->empty()) return outcome;

  const uint64_t kernels = plan->split_k > 1 ? 2 : 1;
  // The sum may be cut by itself, as the simulated engine checks.
  if (plan->launch_count() != plan->piece_count() * kernels) return outcome;
  const uint64_t i = sample(source, plan->piece_count());
  const dp::KernelLaunch main = checked_launch(policy, *plan, i * kernels);
  const dp::KernelLaunch last = checked_launch(policy, *plan, i * kernels + kernels - 1);
  const dp::Span<> rows = {main.piece.first[0], main.piece.shape[0]};
  const dp::Span<> columns = {main.piece.first[1], main.piece.shape[1]};
  PROMISE(main.launch.extent == dp::Xyz<uint64_t>{columns.count, rows.count, plan->split_k});
  for (const dp::KernelLaunch& next : {main, last}) {
    suits_remainders(next, kernel.adds_remainders);
  }
  PROMISE(kernel.takes_strides || rows.count == 1 || columns.count == n);
  binds_box(policy, main.tensors[0], request.input_type, k, rows, {0, request.k.value()});
  binds_box(policy, last.tensors[last.tensors.size() - 1], request.output_type, n, rows, columns);
  PROMISE(plan->weight_bytes == binds_weights(policy, main, request.weights,
                                              row_bits_of(request.weights, k, request.output_type),
                                              columns, n));
  PROMISE(kernels == 1 || last.launch.tile.x == Wide{last.launch.group_size.x} * 4);
  PROMISE(kernels == 1 ||
          Wide{last.tensors[0].binding.size_bytes} * 8 >=
              volume(main.launch.extent) * dp::bits_of(partials_of(request, request.input_type)));
  return outcome;
}

/// The tiles that some routing makes, in which `busy` experts get one row and one gets the rest.
inline Wide skewed_tiles(Wide rows, Wide busy, Wide tile) {
  return std::min(rows, busy) + ceiling(std::max<Wide>(rows - busy, 0), tile);
}

inline Outcome experts(Source& source) {
  source.calm(2);
  const dp::Policy policy = draw_policy(source);
  const dp::Size count = source.magnitude(9);
  dp::Routing routing{source.one_in(32) ? 0 : source.magnitude(20),
                      dp::min_of(source.size(1, 8), count + source.size(0, 0)), count,
                      source.magnitude(7)};
  if (source.one_in(2)) {
    routing.local_experts = dp::min_of(source.magnitude(5), count + source.size(0, 0));
    routing.first_local_expert = (count - routing.local_experts.value_or(0)) / source.size(1, 3);
  }
  dp::ExpertGemm gemm{source.magnitude(12),
                      0,
                      source.one_in(2),
                      draw_weights(source),
                      source.choice(dp::ElementType::fp8_e5m2_fnuz),
                      source.magnitude(6)};
  gemm.k = source.magnitude(6) * gemm.weights.format.block;
  gemm.has_flat_grid = source.one_in(3);
  gemm.has_bias = source.one_in(4);
  gemm.has_router_weights = source.one_in(4);
  if (source.wild()) gemm.weights.rows_per_segment = source.magnitude(10);
  const auto sort = dp::plan_expert_sort(policy, routing, source.maybe(source.magnitude(8)));
  const dp::Kernel kernel = draw_product_kernel(source, source.size(1, 1));
  const auto plan = dp::plan_expert_gemm(policy, routing, gemm, kernel);
  if (has_launches(checked(source, policy, sort))) {
    const dp::Launch counting = sort->launch_at(0).launch;
    PROMISE(volume(counting.extent) == 1 && volume(counting.tile) == 1);
    spans(policy.limits(), sort->launch_at(0).tensors[4], 0,
          32);  // The count of tiles is one word.
  }
  const Outcome outcome = checked(source, policy, plan);
  if (!plan) return outcome;
  const Wide rows = wide(routing.tokens) * wide(routing.top_k);
  const Wide tile = wide(routing.tile_m);
  PROMISE(plan->routed_rows == rows && plan->sorted_entries == plan->row_tiles * tile);
  const uint64_t local = routing.local_experts.value_or(count).value();
  PROMISE(plan->row_tiles >= skewed_tiles(rows, sample(source, local), tile));
  PROMISE(plan->row_tiles == skewed_tiles(rows, local - 1, tile));
  PROMISE(plan->empty() == (rows == 0 || gemm.n == 0) && plan->sorted_entries <= INT32_MAX);
  PROMISE(!sort || (sort->row_tiles == plan->row_tiles && sort->empty() == (rows == 0)));
  if (plan->empty()) return outcome;

  const dp::KernelLaunch next = checked_launch(policy, *plan, sample(source, plan->launch_count()));
  suits_remainders(next, kernel.adds_remainders);
  const dp::Span<> tiles = {next.piece.first[0], next.piece.shape[0]};
  PROMISE(volume(next.launch.tiles) == tiles.count * ceiling(wide(gemm.n), wide(kernel.tile.x)));
  PROMISE(!gemm.has_flat_grid || next.launch.tiles.y == 1);
  binds_box(policy, next.tensors[0], dp::ElementType::i32, tile, tiles,
            {0, routing.tile_m.value()});
  binds_box(policy, next.tensors[2], gemm.type, wide(gemm.k),
            {0, gemm.reads_routed_rows ? plan->routed_rows : routing.tokens.value()},
            {0, gemm.k.value()});
  binds_box(policy, next.tensors[next.tensors.size() - 1], gemm.type, wide(gemm.n),
            {0, plan->routed_rows}, {0, gemm.n.value()});
  PROMISE(counts_offsets(policy, (rows + 1) * wide(gemm.n)));
  PROMISE(plan->weight_bytes == binds_weights(policy, next, gemm.weights,
                                              row_bits_of(gemm.weights, wide(gemm.k), gemm.type),
                                              {0, gemm.n.value()}, wide(gemm.n), local));
  return outcome;
}

}  // namespace promise
