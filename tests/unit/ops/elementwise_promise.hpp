// The promise for an elementwise kernel.
#pragma once

#include <dispatchplan/text/operators.hpp>

#include "abilities.hpp"

namespace promise {

inline dp::ElementwiseRequest draw_elementwise(Source& source) {
  dp::ElementwiseRequest request;
  request.shape = {};
  const uint64_t rank = source.wild() ? source.below(10) : source.below(5);
  for (uint64_t axis = 0; axis < rank; ++axis) {
    request.shape.push_back(
        source.one_in(32) ? 0 : source.magnitude(36 / rank) * (source.one_in(2) ? 16 : 1));
  }
  for (uint64_t rest = source.wild() ? source.below(10) : 1 + source.below(3); rest > 0; --rest) {
    dp::ElementwiseOperand operand{source.choice(dp::ElementType::fp8_e5m2_fnuz),
                                   source.size(0, 4) * source.power_of_two(1, 8)};
    if (source.one_in(2)) {
      operand.strides = request.shape;
      dp::Size step = 1;
      for (uint32_t axis = request.shape.size(); axis > 0; --axis) {
        if (source.one_in(4)) step = step * source.size(1, 3) + source.size(0, 4);
        operand.strides[axis - 1] = source.one_in(6) ? 0 : step;
        step = step * request.shape[axis - 1];
      }
    }
    request.operands.push_back(operand);
  }
  request.vector_width = source.maybe(source.power_of_two(0, 3));
  request.group_size = source.maybe(source.size(1, 128));
  if (source.one_in(4)) request.quant_block = source.size(1, 64);
  draw_abilities(source, request);
  return request;
}

/// The offset of an element in the tensor as the caller described it.
inline Wide offset_of(const dp::Shape& shape, const dp::Shape& strides, Wide element) {
  if (strides.size() == 0) return element;
  Wide offset = 0;
  for (uint32_t axis = shape.size(); axis > 0; --axis) {
    offset += element % wide(shape[axis - 1]) * wide(strides[axis - 1]);
    element /= wide(shape[axis - 1]);
  }
  return offset;
}

inline Outcome elementwise(Source& source) {
  const dp::Policy policy = draw_policy(source);
  const dp::ElementwiseRequest request = draw_elementwise(source);
  const auto plan = dp::plan_elementwise(policy, request);
  const Outcome outcome = checked(source, policy, plan);
  if (!plan) return refused(source, plan);
  Wide count = 1;
  for (const dp::Size length : request.shape) {
    count = times(count, wide(length));
  }
  PROMISE(plan->empty() == (count == 0));
  if (plan->empty()) return Outcome::skipped;

  // One thread's first item, and the element of the whole tensor that it stands for.
  const uint64_t i = sample(source, plan->size());
  const dp::ElementwisePiece piece = (*plan)[i];
  const dp::Dims box = (*plan)[0].shape;
  const uint64_t width = plan->vector_width;
  const uint64_t item = sample(source, piece.launch.extent.x) / width * width;
  Boxes boxes{i};
  Wide start = 0;
  Wide element = 0;
  Wide step = 1;
  Wide items = 1;
  for (uint32_t axis = plan->shape.size(); axis > 0; --axis) {
    start += boxes.axis(plan->shape[axis - 1], box[axis - 1], piece.shape[axis - 1]) * step;
    element += item / items % piece.shape[axis - 1] * step;
    step *= plan->shape[axis - 1];
    items *= piece.shape[axis - 1];
  }
  const dp::KernelLaunch shown = checked_launch(policy, *plan, i);
  PROMISE(same(shown.launch, piece.launch) && same(shown.piece.shape, piece.shape) &&
          shown.part == i && plan->launch_count() == plan->size() && shown.waits == (i == 0));
  needs_no_more(shown, request.adds_remainders);
  PROMISE(step == count && boxes.count() == plan->size() &&
          (plan->size() == 1 || policy.allows_pieces()));
  PROMISE(items == piece.launch.extent.x && items % width == 0);
  const Wide row = request.shape.size() == 0 ? 1 : wide(request.shape[request.shape.size() - 1]);
  PROMISE(start % row % wide(request.quant_block) == 0 &&
          (wide(request.quant_block) == 1 || row % width == 0));
  PROMISE(piece.launch.tile.x == width * plan->group_size &&
          piece.needs_guard == (items % piece.launch.tile.x != 0));
  PROMISE(wide(request.quant_block) == 1 || wide(request.quant_block) % width == 0);
  PROMISE(shown.tensors.size() == request.operands.size());

  for (uint32_t o = 0; o < request.operands.size(); ++o) {
    const dp::ElementwiseOperand& operand = request.operands[o];
    const dp::TensorRange& range = shown.tensors[o];
    const Wide bits = dp::bits_of(operand.type);
    const Wide base = piece.offset_elements[o];
    const Wide offset = offset_of(request.shape, operand.strides, start + element);
    const Wide reach =
        offset_of(request.shape, operand.strides, start + element + width - 1) - offset;
    const Wide first_bit = wide(operand.offset_bytes) * 8;
    PROMISE(reach == 0 || (reach == width - 1 &&
                           (first_bit + offset * bits) % std::min<Wide>(width * bits, 128) == 0));
    PROMISE(reach == 0 || request.vector_width.given() || width * bits <= 128);
    PROMISE(counts_offsets(policy, remainder_of(range, bits) + offset + reach - base + 1));
    PROMISE(ceiling((offset + reach - base + 1) * bits, 8) <= piece.size_bytes[o]);
    spans(policy.limits(), range, first_bit + base * bits, Wide{piece.size_bytes[o]} * 8);
    PROMISE(same(range.strides, plan->strides[o]));
    if (!request.takes_strides) stays_contiguous(plan->shape, piece.shape, range.strides);
    in_index_type({policy.limits(), policy.offset_width()}, [&](auto zero) {
      PROMISE(base + dp::strided_offset(static_cast<decltype(zero)>(item), piece.shape,
                                        plan->strides[o]) ==
              offset);
    });
  }
  return outcome;
}

}  // namespace promise
