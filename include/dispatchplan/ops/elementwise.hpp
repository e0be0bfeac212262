// Plans a kernel that computes each output element from the same element of its inputs.
#pragma once

#include "../layout/axes.hpp"
#include "../layout/index_width.hpp"
#include "fit.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The most operands of an elementwise kernel.
inline constexpr uint32_t max_operands = 8;

/// An input or output of an elementwise kernel.
struct ElementwiseOperand {
  ElementType type = ElementType::fp32;
  /// In an aligned buffer, or its address as a number. Only alignment counts.
  Size offset_bytes = 0;
  Shape strides = {};  ///< In elements; 0 broadcasts an axis. Empty for a contiguous tensor.
};

/// Operands of one shape.
struct ElementwiseRequest {
  Shape shape;
  List<ElementwiseOperand, max_operands> operands;
  OptionalSize vector_width = {};  ///< Elements per thread. If pinned, it must be a legal one.
  OptionalSize group_size = {};
  /// Blocks run along the last axis, and start anew in each row. No vector or cut divides one.
  Size quant_block = 1;
};

/// A box of the merged shape, and its one launch. The launch's items are the box's elements,
/// counted flat; `strided_offset(item, shape, strides)` finds one, from the operand's offset on.
struct ElementwisePiece {
  Dims shape = {};
  List<uint64_t> offset_elements = {};  ///< Per operand; the host applies them.
  List<uint64_t> size_bytes = {};       ///< Per operand, from that offset to its last element.
  Launch launch = {};
  bool needs_guard = false;  ///< Whether the last tile has idle threads.
};

/// A range of `ElementwisePiece`: usually one, and none for an empty tensor.
class ElementwisePlan : public detail::Range<ElementwisePlan> {
 public:
  Dims shape = {};          ///< With contiguous axes merged.
  List<Dims> strides = {};  ///< Per operand, along `shape`.
  uint64_t vector_width = 0;
  uint64_t group_size = 0;

  /// The number of pieces.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return count_; }

  /// Piece i, for i < size().
  constexpr ElementwisePiece operator[](uint64_t i) const noexcept {
    if (i >= count_) return {};
    const auto [first, box] = pieces_[i];
    ElementwisePiece piece{box};
    for (uint32_t operand = 0; operand < strides.size(); ++operand) {
      uint64_t offset = 0;
      for (uint32_t axis = 0; axis < shape.size(); ++axis) {
        offset += first[axis] * strides[operand][axis];
      }
      piece.offset_elements.push_back(offset);
      piece.size_bytes.push_back(span_bytes(box, operand).value());
    }
    piece.launch = (*plan_box(box))[0];
    piece.needs_guard = piece.launch.idle_items().x != 0;
    return piece;
  }

 private:
  friend constexpr Result<ElementwisePlan> plan_elementwise(const Policy&,
                                                            const ElementwiseRequest&) noexcept;

  constexpr Result<Dispatch> plan_box(const Dims& box) const noexcept {
    return policy_.plan_dispatch({detail::product(box)}, {Size{group_size} * vector_width},
                                 {group_size});
  }

  [[nodiscard]] constexpr Size span_bytes(const Dims& box, uint32_t operand) const noexcept {
    return detail::last_byte(detail::last_offset(box, strides[operand]), bits_[operand]) + 1;
  }

  constexpr void check_box(detail::Checks& checks, const ElementwiseRequest& request,
                           const Dims& box, bool is_whole) const noexcept {
    const detail::BindingRules rules{policy_.limits()};
    for (uint32_t operand = 0; operand < strides.size(); ++operand) {
      // Cuts of a single axis keep the operand's own remainder.
      const uint64_t remainder =
          is_whole || shape.size() == 1
              ? rules.bind(request.operands[operand].offset_bytes.value(), 0).remainder_bytes
              : detail::worst_remainder(policy_, false);
      const Size last = detail::past_remainder(detail::last_offset(box, strides[operand]),
                                               remainder, bits_[operand]);
      checks.of_entry("operand", operand, [&] {
        detail::check_offset(checks, policy_, "last offset", last);
        detail::check_bindable(checks, policy_, "size in bytes",
                               span_bytes(box, operand) + remainder);
      });
    }
    detail::only_launch(checks, plan_box(box));
  }

  Policy policy_{};
  detail::Pieces pieces_{};
  uint64_t count_ = 0;
  List<uint64_t> bits_{};
};

namespace detail {

/// Validates an operand, and gives its strides.
constexpr Dims check_operand(Checks& checks, const Dims& shape,
                             const ElementwiseOperand& operand) noexcept {
  const Dims strides = check_strides(checks, shape, operand.strides);
  const uint64_t bits = checks.bits("element type", operand.type);
  checks.multiple("offset in bytes", checks.size("offset in bytes", operand.offset_bytes),
                  divide_up(bits, uint64_t{8}), "an element must be aligned to its own size");
  if (product(shape).value() != 0) {
    checks.size("last byte offset", last_byte(last_offset(shape, strides), bits));
  }
  return strides;
}

/// The widest vector that one operand can load whole, in aligned parts of up to 16 bytes.
constexpr uint64_t widest_vector(const ElementwiseOperand& operand, const Dims& strides) noexcept {
  const uint32_t inner = strides.size() - 1;
  if (strides[inner] == 0) return size_max;  // One value serves the whole vector.
  if (strides[inner] != 1) return 1;
  uint64_t steps = operand.offset_bytes.value() % 16 * 8 / bits_of(operand.type);
  for (uint32_t axis = 0; axis < inner; ++axis) {
    steps |= strides[axis];
  }
  return steps == 0 ? size_max : lowest_bit(steps);
}

/// The caller's vector width, or the widest legal one of up to 16 bytes of each operand that it
/// loads.
constexpr uint64_t check_vector_width(Checks& checks, const ElementwiseRequest& request,
                                      const StridedTensors& tensors) noexcept {
  const uint32_t inner = tensors.shape.size() - 1;
  const uint64_t pinned = request.vector_width.value_or(1).value();
  const uint64_t block = request.quant_block.value();
  uint64_t width = lowest_bit(tensors.shape[inner] | (block > 1 ? block : 0));
  checks.at_most(ErrorCode::too_large, "vector width", pinned, width,
                 "it must divide the row and the block");
  for (uint32_t i = 0; i < tensors.strides.size(); ++i) {
    const uint64_t widest = widest_vector(request.operands[i], tensors.strides[i]);
    const uint64_t bits = tensors.strides[i][inner] == 0 ? 4 : bits_of(request.operands[i].type);
    width = smaller(width, smaller(widest, 128 / bits));
    checks.of_entry("operand", i, [&] {
      checks.at_most(ErrorCode::too_large, "vector width", pinned, widest,
                     "this operand's offset and strides allow no more");
    });
  }
  return request.vector_width.given() ? pinned : width;
}

/// Where the merged axes may be cut. A single axis is cut at whole tiles, and at offsets that can
/// be bound. The last of several is cut as finely as it can be, since a step along it may be long.
constexpr Dims cut_granules(const Policy& policy, uint32_t rank, Size vector_and_block,
                            Size tile) noexcept {
  const Size bindable = common_multiple(tile, BindingRules{policy.limits()}.alignment_bytes);
  const Size last = rank == 1 ? common_multiple(vector_and_block, bindable) : vector_and_block;
  Dims granules;
  for (uint32_t axis = 1; axis <= rank; ++axis) {
    granules.push_back(axis < rank ? 1 : smaller(last.value(), size_max));
  }
  return granules;
}

}  // namespace detail

/// Plans an elementwise kernel. Under `Split`, tensors that are past the kernel's index, a binding
/// or one launch are cut into pieces that fit; under any other policy they are refused.
constexpr Result<ElementwisePlan> plan_elementwise(const Policy& policy,
                                                   const ElementwiseRequest& request) noexcept {
  detail::Checks checks;
  checks.adopt(policy.error());
  ElementwisePlan plan;
  plan.policy_ = policy;
  detail::StridedTensors tensors{detail::check_dims(checks, "shape", request.shape), {}};
  const uint64_t count = checks.size("number of elements", detail::product(tensors.shape));
  const uint64_t block = checks.positive("quantization block", request.quant_block);
  checks.at_most(ErrorCode::too_large, "number of operands",
                 checks.positive("number of operands", request.operands.given()), max_operands,
                 "pass only the operands whose types or strides differ");
  uint64_t least_bits = 8;
  for (uint32_t i = 0; i < request.operands.size(); ++i) {
    checks.of_entry("operand", i, [&] {
      tensors.strides.push_back(detail::check_operand(checks, tensors.shape, request.operands[i]));
    });
    plan.bits_.push_back(bits_of(request.operands[i].type));
    least_bits = detail::smaller(least_bits, plan.bits_[i]);
  }
  plan.group_size = detail::check_group_size(checks, policy, request.group_size);
  plan.vector_width = checks.power_of_two("vector width", request.vector_width.value_or(1));
  checks.adopt(plan.plan_box({0}).error());
  if (!checks.ok() || count == 0) return checks.result(plan);

  const uint32_t rank = tensors.shape.size();
  tensors = detail::merge_axes(tensors, rank != 0 && tensors.shape[rank - 1] % block != 0);
  plan.shape = tensors.shape;
  plan.strides = tensors.strides;
  plan.vector_width = detail::check_vector_width(checks, request, tensors);
  const Dims granules = detail::cut_granules(policy, plan.shape.size(),
                                             detail::common_multiple(plan.vector_width, block),
                                             Size{plan.group_size} * plan.vector_width);
  detail::check_bindings(checks, policy, plan.strides.size());
  plan.pieces_ = detail::fit_pieces(checks, policy, plan.shape, granules, least_bits,
                                    [&](detail::Checks& trial, const Dims& box, bool is_whole) {
                                      plan.check_box(trial, request, box, is_whole);
                                    });
  plan.count_ = plan.pieces_.count().value();
  return checks.result(plan);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
