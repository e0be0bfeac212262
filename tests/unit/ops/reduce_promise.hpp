// The promise for a row reduction.
#pragma once

#include <dispatchplan/text/operators.hpp>

#include "abilities.hpp"

namespace promise {

/// The launches of a reduction, in which the one group of an empty row counts as having an item.
struct WithFilledRows {
  const dp::ReducePlan& plan;

  [[nodiscard]] uint64_t launch_count() const { return plan.launch_count(); }
  [[nodiscard]] dp::KernelLaunch launch_at(uint64_t i) const {
    dp::KernelLaunch next = plan.launch_at(i);
    next.launch.extent.x = std::max<uint64_t>(next.launch.extent.x, 1);
    return next;
  }
};

/// One piece of pass number `part`, which reads `bits` and writes `partial_bits` per value.
inline void reduces(Source& source, const dp::Policy& policy, const dp::ReduceRequest& request,
                    const dp::ReducePlan& plan, uint64_t part, Wide bits, Wide partial_bits) {
  const dp::ReducePass pass = plan[part];
  const uint64_t i = sample(source, pass.size());
  uint64_t before = 0;
  for (uint64_t earlier = 0; earlier < part; ++earlier) {
    before += plan[earlier].size();
  }
  checked_launch(policy, WithFilledRows{plan}, before + i);
  const dp::KernelLaunch shown = dp::launches(plan)[before + i];
  needs_no_more(shown, request.adds_remainders);
  const dp::TensorRange& input = shown.tensors[0];
  const dp::TensorRange& output = shown.tensors[1];
  const dp::ReducePiece piece = pass[i];
  const dp::Xyz<uint64_t> box = pass[0].launch.extent;
  const dp::Launch& launch = piece.launch;
  Boxes boxes{i};
  const Wide column = pass.length == 0 ? 0 : boxes.axis(pass.length, box.x, launch.extent.x);
  const Wide row = boxes.axis(wide(request.rows), box.y, launch.extent.y);
  const Wide last_row = Wide{launch.extent.y - 1} * pass.row_stride_elements;
  const Wide outputs = Wide{launch.extent.y - 1} * pass.output_length + launch.tiles.x;
  PROMISE(same(shown.launch, launch) && shown.part == part && shown.waits == (i == 0));
  PROMISE(part + 1 < plan.size() || before + pass.size() == plan.launch_count());
  PROMISE(shown.workspace_bytes == plan.scratch_bytes && input.is_workspace == (part != 0) &&
          output.is_workspace == (pass.output_length != 1));
  const char* const partials[] = {"even_partials", "odd_partials"};
  PROMISE(same_name(shown.kernel, part == 0 ? "reduce" : "reduce_partials"));
  PROMISE(same_name(input.name, part == 0 ? "input" : partials[(part + 1) % 2]) &&
          same_name(output.name, part + 1 == plan.size() ? "output" : partials[part % 2]));
  for (const dp::TensorRange& range : shown.tensors) {
    const bool is_second = plan.second_scratch_bytes != 0 && same_name(range.name, partials[1]);
    PROMISE(range.segment == (is_second ? 1 : 0));
  }
  PROMISE(boxes.count() == pass.size() && column % launch.tile.x == 0);
  PROMISE(piece.length == launch.extent.x && (pass.length == 0) == (piece.length == 0));
  if (!request.takes_strides) {
    const uint64_t rows = request.rows.value();
    stays_contiguous({rows, pass.length}, {launch.extent.y, piece.length},
                     {pass.row_stride_elements, 1});
    stays_contiguous({rows, pass.output_length}, {launch.extent.y, launch.tiles.x},
                     {pass.output_length, 1});
  }
  PROMISE(piece.input_offset_elements == row * pass.row_stride_elements + column);
  PROMISE(piece.output_offset_elements == row * pass.output_length + column / launch.tile.x);
  PROMISE(counts_offsets(
      policy, remainder_of(input, bits) + last_row + Wide{launch.tiles.x} * launch.tile.x));
  PROMISE(counts_offsets(policy, remainder_of(output, partial_bits) + outputs));
  spans(policy.limits(), output,
        Wide{pass.output.offset_bytes} * 8 + piece.output_offset_elements * partial_bits,
        outputs * partial_bits);
  if (pass.length == 0) return PROMISE(same(input.binding, {}));
  spans(policy.limits(), input,
        Wide{pass.input.offset_bytes} * 8 + piece.input_offset_elements * bits,
        (last_row + piece.length) * bits);
}

inline Outcome reduce(Source& source) {
  const dp::Policy policy = draw_policy(source);
  const dp::Limits& device = policy.limits();
  dp::ReduceRequest request{
      source.one_in(32) ? 0 : source.magnitude(18), source.one_in(16) ? 0 : source.magnitude(34),
      source.choice(dp::ReduceOp::minimum), source.choice(dp::ElementType::fp8_e5m2_fnuz)};
  draw_partial_type(source, request);
  request.row_stride_elements = source.maybe(request.length + source.size(0, 9));
  request.group_size = source.maybe(source.size(1, 64));
  request.items_per_thread = source.size(1, 8);
  request.has_two_scratch_buffers = source.one_in(4);
  const bool states_extremes = source.one_in(4);
  if (states_extremes) request.extremes = source.choice(dp::Extremes::finite);
  draw_abilities(source, request);
  const auto plan = dp::plan_reduce(policy, request);
  const bool has_empty_rows = plan && request.length == 0;
  if (has_empty_rows) described(source, plan);
  const Outcome outcome = has_empty_rows ? Outcome::whole : checked(source, policy, plan);
  if (!plan) return refused(source, plan);
  const Wide rows = wide(request.rows);
  PROMISE(plan->empty() == (rows == 0));
  if (plan->empty()) return Outcome::skipped;

  const uint64_t i = sample(source, plan->size());
  const dp::ReducePass pass = (*plan)[i];
  const dp::ElementType partial_type = partials_of(request, request.type);
  const dp::ElementType type = i == 0 ? request.type : partial_type;
  const Wide partial_bits = dp::bits_of(partial_type);
  const dp::Extremes usual = device.has_infinities ? dp::Extremes::infinite : dp::Extremes::finite;
  const auto bytes = [&](Wide length) { return ceiling(rows * length * partial_bits, 8); };
  const auto end = [](const dp::Region& region) {
    return Wide{region.offset_bytes} + region.size_bytes;
  };
  PROMISE(pass.length == (i == 0 ? wide(request.length) : (*plan)[i - 1].output_length));
  PROMISE(pass.row_stride_elements ==
          (i == 0 ? wide(request.row_stride_elements.value_or(request.length)) : pass.length));
  PROMISE(pass.output_length == std::max<Wide>(ceiling(pass.length, plan->tile), 1) &&
          (pass.output_length == 1) == (i + 1 == plan->size()));
  PROMISE(Wide{pass.output_length - 1} * plan->tile + pass.tail == pass.length &&
          pass.fill_bits ==
              *dp::fill_bits(request.op, type, states_extremes ? request.extremes : usual));
  PROMISE(pass.input.size_bytes == (i == 0 ? 0 : bytes(pass.length)));
  PROMISE(pass.output.size_bytes == (pass.output_length == 1 ? 0 : bytes(pass.output_length)));
  PROMISE(i == 0 || pass.input.offset_bytes == (*plan)[i - 1].output.offset_bytes);
  PROMISE(end(pass.input) <= pass.output.offset_bytes ||
          end(pass.output) <= pass.input.offset_bytes);
  PROMISE(std::max(end(pass.input), end(pass.output)) <= plan->scratch_bytes);
  const bool has_second =
      (request.has_two_scratch_buffers || !device.allows_aliasing) && plan->size() > 2;
  PROMISE(plan->second_scratch_bytes ==
          (has_second ? padded(end((*plan)[1].output), device.binding_granule_bytes) : 0));
  PROMISE(plan->scratch_bytes % device.binding_granule_bytes == 0);
  reduces(source, policy, request, *plan, i, dp::bits_of(type), partial_bits);
  return outcome;
}

}  // namespace promise
