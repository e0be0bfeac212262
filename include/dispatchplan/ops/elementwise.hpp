// Plans a kernel that computes each output element from the same element of its inputs.
#pragma once

#include "../layout/axes.hpp"
#include "../layout/index_width.hpp"
#include "fit.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// An input or output of an elementwise kernel.
struct ElementwiseOperand {
  ElementType type = ElementType::fp32;
  Size offset_bytes =
      0;               ///< Its address, or its offset in an aligned buffer. Only alignment counts.
  Shape strides = {};  ///< In elements; 0 broadcasts an axis. Empty for a contiguous tensor.
};

/// Operands of one shape.
struct ElementwiseRequest {
  Shape shape;
  List<ElementwiseOperand> operands;
  OptionalSize vector_width = {};  ///< Elements per thread. If pinned, it must be a legal one.
  OptionalSize group_size = {};
  Size block = 1;  ///< A quantization block along the last axis, which no vector or cut may divide.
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
      // Cuts of a single axis keep the operand's alignment.
      const bool aligned =
          (is_whole || shape.size() == 1) &&
          rules.bind(request.operands[operand].offset_bytes.value(), 0).remainder_bytes == 0;
      checks.of_entry(operand, [&] {
        detail::check_offset(checks, policy_, "last offset of an operand",
                             detail::last_offset(box, strides[operand]));
        detail::check_bindable(checks, policy_, "bytes of an operand", span_bytes(box, operand),
                               aligned);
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
  checks.multiple("offset bytes of an operand",
                  checks.size("offset bytes of an operand", operand.offset_bytes),
                  divide_up(bits, uint64_t{8}), "an element must be aligned to its own size");
  if (product(shape).value() != 0)
    checks.size("last byte of an operand", last_byte(last_offset(shape, strides), bits));
  return strides;
}

/// The widest vector of at most 16 bytes that every operand can load whole and aligned.
constexpr uint64_t widest_vector(const ElementwiseRequest& request,
                                 const StridedTensors& tensors) noexcept {
  const uint32_t inner = tensors.shape.size() - 1;
  uint64_t lengths = tensors.shape[inner] | (request.block.value() > 1 ? request.block.value() : 0);
  for (uint32_t i = 0; i < tensors.strides.size(); ++i) {
    const Dims& strides = tensors.strides[i];
    const uint64_t aligned_bits = lowest_bit(request.operands[i].offset_bytes.value() | 16) * 8;
    if (strides[inner] == 0) continue;  // One value serves the whole vector.
    if (strides[inner] != 1) return 1;
    lengths |= larger(aligned_bits / bits_of(request.operands[i].type), uint64_t{1});
    for (uint32_t axis = 0; axis < inner; ++axis) {
      lengths |= strides[axis];
    }
  }
  return lowest_bit(lengths | 32);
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
  const uint64_t block = checks.positive("quantization block", request.block);
  checks.at_most(ErrorCode::too_large, "number of operands",
                 checks.positive("number of operands", request.operands.given()), max_rank,
                 "pass only the operands whose types or strides differ");
  for (uint32_t i = 0; i < request.operands.size(); ++i) {
    checks.of_entry(i, [&] {
      tensors.strides.push_back(detail::check_operand(checks, tensors.shape, request.operands[i]));
    });
    plan.bits_.push_back(bits_of(request.operands[i].type));
  }
  plan.group_size = detail::check_group_size(checks, policy, request.group_size);
  plan.vector_width = checks.power_of_two("vector width", request.vector_width.value_or(1));
  checks.adopt(plan.plan_box({0}).error());
  if (!checks.ok() || count == 0) return checks.result(plan);

  tensors = detail::merge_axes(tensors);
  plan.shape = tensors.shape;
  plan.strides = tensors.strides;
  const uint64_t widest = detail::widest_vector(request, tensors);
  plan.vector_width =
      checks.at_most(ErrorCode::too_large, "vector width", request.vector_width.value_or(widest),
                     widest, "the operands' alignment, strides and length allow no more");
  const uint32_t inner = plan.shape.size() - 1;
  if (inner != 0)
    checks.multiple("length of a strided row", plan.shape[inner], block,
                    "a row must be whole blocks");

  // The last axis is cut at whole tiles and blocks, where even 4-bit operands can be bound.
  const Size bindable = Size{detail::BindingRules{policy.limits()}.alignment_bytes} * 2;
  const Size whole = detail::common_multiple(Size{plan.group_size} * plan.vector_width, block);
  Dims granules;
  for (uint32_t axis = 0; axis <= inner; ++axis) {
    granules.push_back(
        axis < inner ? 1
                     : detail::smaller(detail::common_multiple(whole, bindable).value(), size_max));
  }
  detail::check_bindings(checks, policy, plan.strides.size());
  plan.pieces_ = detail::fit_pieces(checks, policy, plan.shape, granules,
                                    [&](detail::Checks& trial, const Dims& box, bool is_whole) {
                                      plan.check_box(trial, request, box, is_whole);
                                    });
  plan.count_ = plan.pieces_.count().value();
  return checks.result(plan);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
