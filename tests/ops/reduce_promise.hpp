// The promise for a row reduction.
#pragma once

#include <dispatchplan/text/reduce.hpp>

#include "../support/promise.hpp"

namespace promise {

/// One piece of a pass that reads `bits` and writes `partial_bits` per value.
inline void reduces(Source& source, const dp::Policy& policy, const dp::ReducePass& pass, Wide rows,
                    Wide bits, Wide partial_bits) {
  const uint64_t i = sample(source, pass.size());
  const dp::ReducePiece piece = pass[i];
  const dp::Xyz<uint64_t> box = pass[0].launch.extent;
  const dp::Launch& launch = piece.launch;
  Boxes boxes{i};
  const Wide column = boxes.axis(std::max<Wide>(pass.length, 1), box.x, launch.extent.x);
  const Wide row = boxes.axis(rows, box.y, launch.extent.y);
  const Wide last_row = Wide{launch.extent.y - 1} * pass.row_stride_elements;
  const Wide outputs = Wide{launch.extent.y - 1} * pass.output_length + launch.tiles.x;
  launched(policy, launch);
  PROMISE(boxes.count() == pass.size() && column % launch.tile.x == 0);
  PROMISE(piece.length == (pass.length == 0 ? 0 : launch.extent.x));
  PROMISE(piece.input_offset_elements == row * pass.row_stride_elements + column);
  PROMISE(piece.output_offset_elements == row * pass.output_length + column / launch.tile.x);
  PROMISE(remainder(policy.limits(), piece.input_offset_elements * bits, bits) + last_row +
              Wide{launch.tiles.x} * launch.tile.x - 1 <=
          max_index(policy));
  PROMISE(remainder(policy.limits(), piece.output_offset_elements * partial_bits, partial_bits) +
              outputs - 1 <=
          max_index(policy));
  bindable(policy.limits(), pass.input.offset_bytes + piece.input_offset_elements * bits / 8,
           ceiling((last_row + piece.length) * bits, 8));
  bindable(policy.limits(),
           pass.output.offset_bytes + piece.output_offset_elements * partial_bits / 8,
           ceiling(outputs * partial_bits, 8));
}

inline Outcome reduce(Source& source) {
  const dp::Policy policy = source.policy();
  dp::ReduceRequest request{
      source.one_in(32) ? 0 : source.magnitude(18), source.one_in(16) ? 0 : source.magnitude(34),
      source.choice(dp::ReduceOp::minimum), source.choice(dp::ElementType::fp64),
      source.choice(dp::ElementType::fp64)};
  request.row_stride_elements = source.maybe(request.length + source.size(0, 9));
  request.group_size = source.maybe(source.size(1, 64));
  request.items_per_thread = source.size(1, 8);
  const auto plan = dp::plan_reduce(policy, request);
  described(source, plan);
  if (!plan) return refused(source, plan);
  const Wide rows = wide(request.rows);
  PROMISE(plan->empty() == (rows == 0));
  if (plan->empty()) return Outcome::skipped;

  const uint64_t i = sample(source, plan->size());
  const dp::ReducePass pass = (*plan)[i];
  const dp::ElementType type = i == 0 ? request.type : request.partial_type;
  const Wide partial_bits = dp::bits_of(request.partial_type);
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
          pass.fill_bits == *dp::fill_bits(request.op, type));
  PROMISE(pass.input.size_bytes == (i == 0 ? 0 : bytes(pass.length)));
  PROMISE(pass.output.size_bytes == (pass.output_length == 1 ? 0 : bytes(pass.output_length)));
  PROMISE(i == 0 || pass.input.offset_bytes == (*plan)[i - 1].output.offset_bytes);
  PROMISE(end(pass.input) <= pass.output.offset_bytes ||
          end(pass.output) <= pass.input.offset_bytes);
  PROMISE(std::max(end(pass.input), end(pass.output)) <= plan->scratch_bytes &&
          plan->scratch_bytes <= policy.limits().max_buffer_bytes);
  PROMISE(plan->scratch_bytes % policy.limits().binding_granule_bytes == 0);
  reduces(source, policy, pass, rows, dp::bits_of(type), partial_bits);
  return pass.size() == 1 ? Outcome::whole : Outcome::cut;
}

}  // namespace promise
