// Plans the reduction of each row of a matrix to one value, in a fixed order.
#pragma once

#include "../layout/workspace.hpp"
#include "fill.hpp"
#include "fit.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Rows to reduce.
struct ReduceRequest {
  Size rows;
  Size length;
  ReduceOp op = ReduceOp::sum;
  ElementType type = ElementType::fp32;          ///< Of the input.
  ElementType partial_type = ElementType::fp32;  ///< Of the partials and the output.
  OptionalSize row_stride_elements = {};         ///< Of the input; by default its length.
  OptionalSize group_size = {};
  Size items_per_thread = 8;
};

/// A part of a pass, and its one launch, whose extent is (items of a row, rows). The group of tile
/// t and row r reduces the tile's valid items, and writes to r * output_length + t. For an empty
/// axis the extent on x is 1, but there is nothing to read.
struct ReducePiece {
  uint64_t input_offset_elements = 0;  ///< The host applies both offsets.
  uint64_t output_offset_elements = 0;
  uint64_t length = 0;  ///< Valid items of each row in this piece.
  Launch launch = {};
};

/// One pass, which makes a value of each tile of each row: a range of `ReducePiece`, usually of
/// one.
class ReducePass : public detail::Range<ReducePass> {
 public:
  uint64_t length = 0;  ///< Items per row that it reads.
  uint64_t row_stride_elements = 0;
  uint64_t output_length = 0;  ///< Values per row that it writes; 1 in the last pass.
  uint64_t tail = 0;           ///< Valid items in the last tile of a row.
  uint64_t fill_bits = 0;      ///< For the rest of that tile, in the type that the pass reads.
  Region input = {};   ///< In the scratch buffer; empty in the first pass, which reads the input.
  Region output = {};  ///< Likewise; empty in the last pass, which writes the output.

  /// The number of pieces.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return count_; }

  /// Piece i, for i < size().
  constexpr ReducePiece operator[](uint64_t i) const noexcept {
    if (i >= count_) return {};
    const auto [first, box] = pieces_[i];
    return {first[0] * row_stride_elements + first[1], first[0] * output_length + first[1] / tile_,
            detail::smaller(box[1], length), (*plan_box(box))[0]};
  }

 private:
  friend class ReducePlan;

  // A box is (rows, items of a row).
  constexpr Result<Dispatch> plan_box(const Dims& box) const noexcept {
    return policy_.plan_dispatch({box[1], box[0]}, {tile_}, {group_size_});
  }

  constexpr void cut(detail::Checks& checks, uint64_t rows, uint64_t input_bits,
                     uint64_t output_bits) noexcept {
    const auto check_box = [&](detail::Checks& trial, const Dims& box, bool is_whole) {
      const Size last_row = Size{box[0] - 1} * row_stride_elements;
      const Size outputs = Size{box[0] - 1} * output_length + ceil_div(box[1], tile_);
      const Size padded = last_row + detail::last_of(round_up(box[1], tile_));
      const uint64_t remainder = detail::worst_remainder(policy_, is_whole);
      detail::check_offset(trial, policy_, "last padded input offset",
                           detail::past_remainder(padded, remainder, input_bits));
      detail::check_offset(
          trial, policy_, "last output offset",
          detail::past_remainder(detail::last_of(outputs), remainder, output_bits));
      detail::check_bindable(trial, policy_, "input bytes",
                             detail::bytes_of(last_row + box[1], input_bits) + remainder);
      detail::check_bindable(trial, policy_, "output bytes",
                             detail::bytes_of(outputs, output_bits) + remainder);
      detail::only_launch(trial, plan_box(box));
    };
    pieces_ = detail::fit_pieces(checks, policy_, {rows, detail::larger(length, uint64_t{1})},
                                 {1, tile_}, detail::smaller(input_bits, output_bits), check_box);
    count_ = pieces_.count().value();
  }

  Policy policy_{};
  detail::Pieces pieces_{};
  uint64_t count_ = 0;
  uint64_t tile_ = 0;
  uint64_t group_size_ = 0;
};

/// A range of `ReducePass`, to run in order, and empty if there are no rows. An empty axis still
/// has a pass, which writes the identity. The order of combining depends only on the length and the
/// tile.
class ReducePlan : public detail::Range<ReducePlan> {
 public:
  uint64_t tile = 0;  ///< Items per group.
  uint64_t group_size = 0;
  uint64_t scratch_bytes = 0;  ///< Two regions, which the passes write in turn.

  /// The number of passes: at most 63.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return count_; }

  /// Pass i, for i < size().
  constexpr ReducePass operator[](uint64_t i) const noexcept {
    detail::Checks checks;
    return i < count_ ? pass(checks, i) : ReducePass{};
  }

 private:
  friend constexpr Result<ReducePlan> plan_reduce(const Policy&, const ReduceRequest&) noexcept;

  // The values per row that are left after some passes.
  [[nodiscard]] constexpr uint64_t left_after(uint64_t passes) const noexcept {
    uint64_t left = request_.length.value();
    for (uint64_t i = 0; i < passes; ++i) {
      left = detail::larger(detail::divide_up(left, tile), uint64_t{1});
    }
    return left;
  }

  // What pass i writes to the scratch buffer.
  [[nodiscard]] constexpr Size partial_bytes(uint64_t i) const noexcept {
    return i + 1 < count_
               ? detail::bytes_of(request_.rows * left_after(i + 1), bits_of(request_.partial_type))
               : 0;
  }

  [[nodiscard]] constexpr Region partials(uint64_t i) const noexcept {
    if (i + 1 == count_) return {};
    return {"partials", i % 2 == 0 ? 0 : second_offset_, partial_bytes(i).value()};
  }

  constexpr ReducePass pass(detail::Checks& checks, uint64_t i) const noexcept {
    const ElementType type = i == 0 ? request_.type : request_.partial_type;
    ReducePass next;
    next.length = left_after(i);
    next.row_stride_elements =
        i == 0 ? request_.row_stride_elements.value_or(next.length).value() : next.length;
    next.output_length = left_after(i + 1);
    next.tail = next.length - (next.output_length - 1) * tile;
    next.fill_bits = *fill_bits(request_.op, type);
    if (i != 0) next.input = partials(i - 1);
    next.output = partials(i);
    next.policy_ = policy_;
    next.tile_ = tile;
    next.group_size_ = group_size;
    next.cut(checks, request_.rows.value(), bits_of(type), bits_of(request_.partial_type));
    return next;
  }

  Policy policy_{};
  ReduceRequest request_{};
  uint64_t count_ = 0;
  uint64_t second_offset_ = 0;
};

/// Plans a row reduction of any length. Under `Split`, a pass that is past the kernel's index, a
/// binding or one launch is cut into pieces that fit; under any other policy it is refused.
constexpr Result<ReducePlan> plan_reduce(const Policy& policy,
                                         const ReduceRequest& request) noexcept {
  detail::Checks checks;
  checks.adopt(policy.error());
  ReducePlan plan;
  plan.policy_ = policy;
  plan.request_ = request;
  const uint64_t rows = checks.size("rows", request.rows);
  const uint64_t length = checks.size("row length", request.length);
  const uint64_t stride = checks.at_least(ErrorCode::too_small, "row stride",
                                          request.row_stride_elements.value_or(length), length,
                                          "a stride holds a whole row");
  checks.adopt(fill_bits(request.op, request.type).error());
  checks.size("input bytes", detail::bytes_of(Size{rows} * stride, bits_of(request.type)));
  checks.size("output bytes",
              detail::bytes_of(rows, checks.bits("partial type", request.partial_type)));
  plan.group_size = detail::check_group_size(checks, policy, request.group_size);
  plan.tile = checks.at_least(ErrorCode::too_small, "items per group",
                              request.items_per_thread * plan.group_size, 2,
                              "a group must combine at least two items");
  checks.adopt(policy.plan_dispatch({0}, {plan.tile}, {plan.group_size}).error());
  if (!checks.ok() || rows == 0) return checks.result(plan);

  plan.count_ = 1;
  while (plan.left_after(plan.count_) > 1) {
    ++plan.count_;
  }
  const detail::BindingRules rules{policy.limits()};
  detail::ByteCounter scratch;
  scratch.add("even", plan.partial_bytes(0), rules.alignment_bytes);
  plan.second_offset_ =
      scratch.add("odd", plan.partial_bytes(1), detail::larger(rules.alignment_bytes, uint64_t{8}));
  plan.scratch_bytes =
      checks.at_most(ErrorCode::device_limit, "scratch bytes",
                     rules.allocated(plan.count_ > 2 ? scratch.bytes() : plan.partial_bytes(0)),
                     policy.limits().max_buffer_bytes, "use more items per thread");
  detail::check_bindings(checks, policy, 2);
  for (uint64_t i = 0; checks.ok() && i < plan.count_; ++i) {
    plan.pass(checks, i);
  }
  return checks.result(plan);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
