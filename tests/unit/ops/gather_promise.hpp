// The promise for a gather, against the contract written out in coordinates.
#pragma once

#include <dispatchplan/text/operators.hpp>

#include "abilities.hpp"

namespace promise {

inline dp::BlockFormat draw_format(Source& source) {
  const uint64_t kind = source.below(8);
  const dp::Size block = source.power_of_two(4, 7);
  if (kind == 0)
    return (source.one_in(2) ? dp::formats::onnx_fp8
                             : dp::formats::onnx_fp4)(source.one_in(3) ? 0 : block);
  if (kind < 3) return dp::formats::onnx_4bit(block);
  if (kind < 5) return dp::formats::onnx_uint8(source.power_of_two(1, 3), block);
  if (kind == 5) return dp::formats::mlx(source.size(2, 8), block);
  if (kind == 6) return dp::formats::self_contained(source.size(1, 256), source.size(1, 300));
  return {
      source.choice(dp::Packing::blocks), source.size(0, 8), block,         source.size(128, 140),
      source.maybe(source.size(0, 32)),   source.one_in(2),  source.wild(), source.one_in(4)};
}

inline void draw_shapes(Source& source, dp::GatherRequest& request) {
  const bool in_blocks = request.format.packing == dp::Packing::blocks;
  const uint64_t rank = source.wild() ? source.below(10) : 2 + source.below(3);
  for (uint64_t axis = 0; axis < rank; ++axis) {
    const dp::Size length = source.magnitude(axis == 0 ? 22 : (rank == 2 ? 12 : 5));
    request.data_shape.push_back(in_blocks && axis + 1 == rank ? length * request.format.block
                                                               : length);
  }
  for (uint64_t rest = source.wild() ? source.below(10) : source.below(3); rest > 0; --rest) {
    request.indices_shape.push_back(source.one_in(32) ? 0 : source.magnitude(12));
  }
}

/// Gives the scales a shape that broadcasts on some axes.
inline void draw_scales(Source& source, dp::GatherRequest& request) {
  const uint64_t rank = request.data_shape.size();
  for (uint32_t i = 0; i < rank; ++i) {
    const dp::Size length = request.data_shape[i];
    const dp::Size block = request.format.block == 0 ? length : request.format.block;
    const bool is_quantized = request.quantize_axis == i || request.quantize_axis == Wide{i} - rank;
    request.scales_shape.push_back(is_quantized ? dp::ceil_div(length, block)
                                                : (source.one_in(2) ? 1 : length));
  }
}

inline dp::GatherRequest draw_gather(Source& source) {
  dp::GatherRequest request{{}, {}, draw_format(source)};
  draw_shapes(source, request);
  const dp::Packing packing = request.format.packing;
  const uint64_t rank = request.data_shape.size();
  const auto axis = [&](int64_t usual) {
    if (source.wild()) return static_cast<int64_t>(source.raw());
    return packing == dp::Packing::flat && source.one_in(2)
               ? static_cast<int64_t>(source.below(2 * rank + 1)) - static_cast<int64_t>(rank)
               : usual;
  };
  request.gather_axis = axis(0);
  request.quantize_axis = axis(-1);
  const bool has_floats = request.format.has_float_codes;
  request.has_zero_points =
      ((packing != dp::Packing::blocks && !has_floats) || source.wild()) && source.one_in(2);
  if (has_floats) draw_scales(source, request);
  if (source.one_in(2)) {
    request.output_type =
        source.wild() ? source.choice(dp::ElementType::fp8_e5m2_fnuz) : dp::ElementType::fp32;
  }
  if (source.one_in(2)) {
    request.indices_type =
        source.wild() ? source.choice(dp::ElementType::fp8_e5m2_fnuz) : dp::ElementType::i64;
  }
  if (source.one_in(4)) request.row_stride_bytes = source.magnitude(18);
  if (source.wild()) request.scales_shape = request.data_shape;
  request.elements_per_thread = source.maybe(source.size(1, 16));
  request.group_size = source.maybe(source.size(1, 128));
  if (source.one_in(8)) request.rows_per_segment = source.magnitude(18);
  request.takes_base = source.one_in(2);
  return request;
}

/// A request that was accepted, as plain numbers.
struct Table {
  const dp::GatherRequest& request;
  uint32_t rank = request.data_shape.size();
  uint32_t gather_axis = static_cast<uint32_t>((request.gather_axis + rank) % rank);
  uint32_t quantize_axis = static_cast<uint32_t>((request.quantize_axis + rank) % rank);
  Wide bits = wide(request.format.bits);
  Wide block = request.format.block == 0 ? INT64_MAX : wide(request.format.block);
  bool in_blocks = request.format.packing == dp::Packing::blocks;
  bool in_bytes = request.format.packing == dp::Packing::bytes;

  [[nodiscard]] Wide length(uint32_t axis) const {
    return wide(request.data_shape[axis]) * (in_bytes && axis + 1 == rank ? 8 / bits : 1);
  }

  [[nodiscard]] Wide elements(uint32_t first, uint32_t last) const {
    return first == last ? 1 : times(length(first), elements(first + 1, last));
  }

  /// The place of an element among the scales or the zero points, whose lines hold a multiple of
  /// `unit`.
  [[nodiscard]] Wide scale_of(Wide element, Wide unit) const {
    Wide place = 0;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      const Wide at = element / elements(axis + 1, rank) % length(axis);
      if (request.format.has_float_codes && request.scales_shape[axis] == 1) continue;
      place = axis == quantize_axis
                  ? place * padded(ceiling(length(axis), block), unit) + at / block
                  : place * length(axis) + at;
    }
    return place;
  }

  /// The first bit of an element's code.
  [[nodiscard]] Wide code_of(Wide element) const {
    const auto tight = [&](Wide i) {
      return in_blocks ? i / block * wide(request.format.block_bytes) * 8 + i % block * bits
                       : i * bits;
    };
    if (!request.row_stride_bytes.given()) return tight(element);
    return element / elements(1, rank) * wide(request.row_stride_bytes.value_or(0)) * 8 +
           tight(element % elements(1, rank));
  }
};

/// That `bits` at bit `local` of a binding are those at bit `global` of its buffer.
inline void same_place(const dp::Binding& binding, Wide local, Wide global, Wide bits) {
  PROMISE(Wide{binding.offset_bytes} * 8 + local == global &&
          local + bits <= Wide{binding.size_bytes} * 8);
}

/// Follows one output element of a pass, as its kernel would.
template <class Index>
void gathers(Source& source, const Table& table, const dp::GatherPlan& plan,
             const dp::GatherPass& pass, Wide count) {
  const auto map = dp::as_index<Index>(pass.map);
  const Wide inner = table.elements(table.gather_axis + 1, table.rank);
  const Wide rows = table.length(table.gather_axis);
  const auto element = static_cast<Index>(sample(source, static_cast<uint64_t>(count)));
  const Wide token = pass.tokens.first + element / inner % pass.tokens.count;
  const Wide output_bits = dp::bits_of(table.request.output_type);
  const Wide index_bits = dp::bits_of(table.request.indices_type);
  const auto position = dp::gather_position(map, element);
  same_place(pass.output, element * output_bits,
             (pass.tokens.first * inner + element) * output_bits, output_bits);
  same_place(pass.indices, position.token * index_bits, token * index_bits, index_bits);

  const Wide row = pass.map.first_row + sample(source, pass.map.rows);
  const auto found = dp::gather_row(map, static_cast<int64_t>(source.one_in(2) ? row : row - rows));
  const auto action = [&](Wide index) {
    return dp::gather_row(map, static_cast<int64_t>(index)).action;
  };
  const auto stray = pass.table_segment == 0 ? dp::RowAction::out_of_range : dp::RowAction::skip;
  PROMISE(found.action == dp::RowAction::copy && action(rows) == stray &&
          action(-rows - 1) == stray);
  PROMISE(pass.map.first_row == 0 || action(pass.map.first_row - 1) == dp::RowAction::skip);
  PROMISE(pass.map.first_row + pass.map.rows == rows ||
          action(pass.map.first_row + pass.map.rows) == dp::RowAction::skip);

  const Wide from = (element / inner / pass.tokens.count * rows + row) * inner + element % inner;
  const auto at = dp::gather_source(map, position, found.row);
  const Wide scale_bits =
      wide(table.request.format.scale_bits.value_or(static_cast<int>(output_bits)));
  // A stored segment is a buffer of its own, which starts at this element.
  const Wide start = table.request.rows_per_segment.given() ? pass.map.first_row * inner : 0;
  same_place(pass.data, Wide{at.code.byte} * 8 + at.code.shift,
             table.code_of(from) - table.code_of(start), table.bits);
  PROMISE((table.request.format.has_float_codes && table.quantize_axis == 0 &&
           table.block >= rows && pass.map.rows < rows) ||
          at.in_block == from / table.elements(table.quantize_axis + 1, table.rank) %
                             table.length(table.quantize_axis) % table.block);
  if (scale_bits != 0) {
    same_place(pass.scales, at.scale * scale_bits,
               (table.scale_of(from, 1) - table.scale_of(start, 1)) * scale_bits, scale_bits);
  }
  if (table.request.format.has_biases) {
    PROMISE(pass.zero_points.size_bytes == pass.scales.size_bytes);
  }
  if (table.request.has_zero_points) {
    const Wide unit = table.in_bytes ? 8 / table.bits : 1;
    same_place(pass.zero_points, Wide{at.zero_point.byte} * 8 + at.zero_point.shift,
               (table.scale_of(from, unit) - table.scale_of(start, unit)) * table.bits, table.bits);
  }
  if (!table.request.elements_per_thread.given()) {
    const Wide run = plan.elements_per_thread;
    PROMISE(inner % run == 0);
    PROMISE(table.quantize_axis + 1 != table.rank ||
            table.scale_of(from / run * run, 1) == table.scale_of(from, 1));
  }
}

/// The number in `launches(plan)` of the first launch of pass i. Of the passes of a table segment,
/// only the last can have fewer launches than the first.
inline uint64_t first_launch(const dp::GatherPlan& plan, uint64_t i) {
  const uint64_t passes = plan.output_segments;
  const uint64_t full = plan[0].dispatch.size();
  return i / passes * (full * (passes - 1) + plan[passes - 1].dispatch.size()) + i % passes * full;
}

inline Outcome gather(Source& source) {
  const dp::Policy policy = draw_policy(source);
  const dp::GatherRequest request = draw_gather(source);
  const auto plan = dp::plan_gather(policy, request);
  checked(source, policy, plan);
  if (!plan) return refused(source, plan);
  const Table table{request};
  Wide tokens = 1;
  for (const dp::Size length : request.indices_shape) {
    tokens = times(tokens, wide(length));
  }
  const Wide per_token = times(table.elements(0, table.gather_axis),
                               table.elements(table.gather_axis + 1, table.rank));
  PROMISE(plan->output.bytes ==
          padded(times(tokens, per_token, dp::bits_of(request.output_type) / 8),
                 policy.limits().binding_granule_bytes));
  PROMISE(plan->empty() == (plan->output.bytes == 0));
  if (plan->empty()) return Outcome::skipped;

  const uint64_t i = sample(source, plan->size());
  const dp::GatherPass pass = (*plan)[i];
  Boxes boxes{i};
  PROMISE(pass.tokens.first == boxes.axis(tokens, plan->tokens_per_segment, pass.tokens.count));
  PROMISE(pass.map.first_row ==
          boxes.axis(table.length(table.gather_axis), plan->rows_per_segment, pass.map.rows));
  PROMISE(boxes.count() == plan->size() && (plan->size() == 1 || table.gather_axis == 0));
  const dp::KernelLaunch shown = checked_launch(policy, *plan, first_launch(*plan, i));
  PROMISE(shown.part == i && same(shown.launch, pass.dispatch[0]) && shown.waits == (i == 0));
  needs_no_more(shown, false);
  PROMISE(request.takes_base || (pass.dispatch.size() == 1 && pass.map.first_token == 0));
  const uint64_t last = first_launch(*plan, i + 1) - 1;
  PROMISE(same(plan->launch_at(last).launch, pass.dispatch[pass.dispatch.size() - 1]));
  PROMISE(plan->launch_count() == first_launch(*plan, plan->size()));
  uint32_t bindings = 0;
  for (const auto& [binding, buffer] : {std::pair{pass.data, plan->data},
                                        {pass.scales, plan->scales},
                                        {pass.zero_points, plan->zero_points},
                                        {pass.indices, plan->indices},
                                        {pass.output, plan->output}}) {
    if (buffer.bytes == 0) continue;
    if (same_name(shown.tensors[bindings].name, "table_scale"))
      spans(policy.limits(), shown.tensors[bindings++], 0, 32);
    PROMISE(same(shown.tensors[bindings].binding, binding) &&
            end_of(shown.tensors[bindings]) <= buffer.bytes);
    ++bindings;
  }
  for (const dp::TensorRange& range : shown.tensors) {
    const bool is_shared = same_name(range.name, "scales") && request.format.has_float_codes &&
                           plan->scales_shape[0] == 1;
    const bool is_stored = request.rows_per_segment.given() && !is_shared &&
                           std::strstr("data scales zero_points", range.name) != nullptr;
    PROMISE(range.segment == (is_stored ? pass.table_segment : 0));
  }
  const Wide count = pass.tokens.count * per_token;
  PROMISE(bindings == shown.tensors.size() &&
          same_name(shown.tensors[bindings - 3].name, "table_scale") ==
              request.format.has_table_scale);
  PROMISE(padded(count, Wide{plan->group_size} * plan->elements_per_thread) <= max_index(policy));
  dispatched(source, policy, pass.dispatch, {count});
  in_index_type(policy,
                [&](auto zero) { gathers<decltype(zero)>(source, table, *plan, pass, count); });
  return plan->size() == 1 ? Outcome::whole : Outcome::cut;
}

}  // namespace promise
