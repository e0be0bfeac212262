// Reads a tensor's shape as its kernel sees it, with one dimension for each walk. An engine's
// tensor may have more dimensions than that, which are merged here, or fewer.
#pragma once

#include "values.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Takes the dimensions of an engine's tensor from the innermost outwards, one walk at a time.
class DimensionReader {
 public:
  DimensionReader(Checks& checks, const Layout& layout) noexcept
      : checks_(checks), layout_(layout) {
    unread_ = static_cast<uint32_t>(checks.at_most(ErrorCode::too_large, "rank", layout.rank,
                                                   max_rank, "merge some axes first"));
    for (uint32_t d = 0; d < unread_; ++d) {
      if (checks.size("length", layout.dimensions[d].length, tensor_axis(d)) == 0) is_empty_ = true;
    }
  }

  /// Gives the dimension for the walk at `place`. A walk takes one of the tensor's dimensions, but
  /// walk 0 takes all that are left. A walk that is a number merges more until it has that length,
  /// while a dimension is left for each walk before it. So the walks `along_x, 12` read the shape
  /// {2, 5, 3, 4} as {10, 12}.
  Dimension take(uint32_t place, const Walk& walk) noexcept {
    const ErrorAxis axis = tensor_axis(place);
    const bool is_exact = walk.axis == Walk::exactly;
    const uint64_t wanted = is_exact ? checks_.size("length", walk.number, axis) : 1;
    Dimension taken = unread_ > 0 ? next(axis) : Dimension{1, 0};
    while (unread_ > place && (place == 0 || (is_exact && needs_more(taken.length, wanted)))) {
      taken = merged(taken, next(axis), axis);
    }
    if (is_exact) {
      checks_.equal("length", taken.length, wanted,
                    "the walk gives that length, and walks are outermost first", axis);
    }
    // A stride that is never used may be negative, as in a reversed dimension of one entry.
    if (!taken.stride.ok() && (is_empty_ || taken.length == 1)) taken.stride = 0;
    return taken;
  }

 private:
  // Whether a `length` must take another dimension to become `wanted`. A product grows, so it can
  // become 0 only by taking an empty dimension.
  static bool needs_more(Size length, uint64_t wanted) noexcept {
    return wanted == 0 ? length != 0 : less(length, wanted);
  }

  Dimension next(ErrorAxis axis) noexcept {
    --unread_;
    const Dimension given = {layout_.dimensions[unread_].length,
                             layout_.dimensions[unread_].stride};
    if (!layout_.has_byte_strides) return given;
    if (given.length != 1 && !is_empty_) {
      checks_.multiple("stride in bits", given.stride * 8, layout_.bits.unchecked(),
                       "a stride must be whole elements", axis);
    }
    return {given.length, given.stride * 8 / layout_.bits};
  }

  Dimension merged(const Dimension& inner, const Dimension& outer, ErrorAxis axis) noexcept {
    if (outer.length == 1) return inner;
    if (inner.length == 1) return outer;
    if (!is_empty_) {
      checks_.equal("stride", outer.stride,
                    checks_.size("stride", inner.length * inner.stride, axis),
                    "one walk takes several dimensions here, so they must be evenly spaced; give "
                    "each a walk and a stride, or make the tensor contiguous",
                    axis);
    }
    return {outer.length == 0 ? 0 : inner.length * outer.length, inner.stride};
  }

  Checks& checks_;
  const Layout& layout_;
  uint32_t unread_ = 0;    // The dimensions that no walk has taken yet.
  bool is_empty_ = false;  // The strides of an empty tensor can be anything.
};

/// Validates the elements and the walks of a tensor, and fills in its shape. The shape of an absent
/// tensor is all zeros.
inline void read_shape(Checks& checks, Operand& tensor) noexcept {
  const Layout& layout = *tensor.layout;
  const uint64_t bits = checks.positive("element bits", layout.bits);
  if (bits != 4) checks.multiple("element bits", bits, 8, "elements have 4 bits or whole bytes");
  DimensionReader reader{checks, layout};
  uint32_t seen_axes = 0;
  for (uint32_t left = tensor.rank; checks.ok() && left > 0; --left) {
    const uint32_t d = left - 1;
    const Walk& walk = tensor.walks[d];
    checks.supported("an axis from add_axis", true, walk.axis != Walk::foreign,
                     "a call has only along_x, along_y and along_z");
    checks.positive("padding", walk.pad, tensor_axis(d));
    if (walk.axis != Walk::exactly) checks.positive("items per entry", walk.number, tensor_axis(d));
    const Dimension taken = layout.is_present ? reader.take(d, walk) : Dimension{0, 0};
    tensor.lengths[d] = checks.size("length", taken.length, tensor_axis(d));
    tensor.strides[d] = checks.size("stride", taken.stride, tensor_axis(d));
    const uint32_t axis_bit = walk.has_axis() ? 1U << walk.axis : 0;
    tensor.compound_axes |= seen_axes & axis_bit;
    seen_axes |= axis_bit;
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
