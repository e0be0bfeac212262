// The rules for a call's tensors. Each must be laid out as its kernel supposes, which follows from
// the pointer that the kernel takes and from the numbers that it is passed.
#pragma once

#include "number_rules.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Whether the kernel can read elements of these `bits`, or their vectors, through its pointer.
constexpr bool points_to(Pointee pointee, uint64_t bits, uint64_t vector_bits) noexcept {
  return pointee.size_bits == vector_bits || pointee.kind != Pointee::typed ||
         pointee.size_bits == larger(bits, uint64_t{8});
}

/// The alignment in bytes of the kernel's loads. A vector is aligned to its size. So is an element
/// of 1, 2, 4 or 8 bytes, if the kernel's parameter has no type that tells its alignment.
constexpr uint64_t load_alignment(Pointee pointee, uint64_t bits, uint64_t vector_bits) noexcept {
  const bool is_scalar = pointee.kind != Pointee::typed && bits <= 64 && is_power_of_two(bits);
  return is_scalar || vector_bits != bits ? larger<uint64_t>(pointee.alignment, vector_bits / 8)
                                          : pointee.alignment;
}

/// The limit on a tensor's offsets. They count bytes if the kernel gets a `char*` for the tensor,
/// or a stride or a remainder in bytes.
inline OffsetLimit offset_limit(const Site& site, const Operand& tensor) noexcept {
  if (tensor.layout->limit != OffsetLimit::policy) return tensor.layout->limit;
  if (site.has_wide_offsets) return OffsetLimit::i64;
  const bool counts_bytes = tensor.counts_bytes || tensor.pointee.kind == Pointee::bytes;
  return counts_bytes && tensor.layout->bits != 4 ? in_bytes(site.policy.offset_width())
                                                  : OffsetLimit::policy;
}

/// The dimensions of a tensor that an axis walks, as a mask.
inline uint32_t dimensions_on(const Operand& tensor, uint32_t axis) noexcept {
  uint32_t walked = 0;
  for (uint32_t d = 0; d < tensor.rank; ++d) {
    if (tensor.walks[d].axis == axis) walked |= 1U << d;
  }
  return walked;
}

/// Whether the kernel stops at the end of an axis that walks a tensor, even without the extent. It
/// does if the tensor is `without_padding`, or if it gets all the lengths of a compound axis.
inline bool finds_end(const Operand& tensor, uint32_t axis) noexcept {
  return !tensor.layout->has_padding ||
         (has_bit(tensor.compound_axes, axis) &&
          (dimensions_on(tensor, axis) & ~tensor.passed_lengths) == 0);
}

/// The extent of an axis as a tensor tells it, which is the product of the lengths that the axis
/// walks. A walk with a `per` tells nothing, and without another walk the result is not set.
inline Size items_on(const Operand& tensor, uint32_t axis) noexcept {
  Size items;
  for (uint32_t d = 0; d < tensor.rank; ++d) {
    if (tensor.walks[d].axis != axis || tensor.walks[d].number != 1) continue;
    if (tensor.lengths[d] == 0) return 0;
    items = is_set(items) ? items * tensor.lengths[d] : tensor.lengths[d];
  }
  return items;
}

/// Records which axes a tensor walks, and takes from it each extent that is not yet known.
inline void note_walks(SiteAxes& axes, const Operand& tensor) noexcept {
  for (uint32_t on = 0; on < 3; ++on) {
    if (dimensions_on(tensor, on) == 0) continue;
    SiteAxis& axis = axes[on];
    if (!is_set(axis.extent)) axis.extent = items_on(tensor, on);
    axis.is_used = axis.is_walked = true;
    axis.is_compound = axis.is_compound || has_bit(tensor.compound_axes, on);
    axis.finds_end = axis.finds_end || finds_end(tensor, on);
  }
}

/// Checks that a tensor's lengths are those of the axes that walk it.
inline void check_lengths(Checks& checks, const SiteAxes& axes, const Operand& tensor) noexcept {
  for (uint32_t d = 0; d < tensor.rank; ++d) {
    const Walk& walk = tensor.walks[d];
    if (walk.axis == Walk::exactly) continue;
    checks.supported("per on a whole dimension, or on an axis that walks two", true,
                     tensor.follows_grid(d) || walk.number == 1,
                     "only a dimension that has an axis to itself can share its items");
    if (walk.axis == Walk::any || !axes[walk.axis].extent.ok()) continue;
    checks.equal("length", tensor.follows_grid(d) ? tensor.lengths[d] : items_on(tensor, walk.axis),
                 divide_up(axes[walk.axis].extent.unchecked(), walk.number.unchecked()),
                 "all tensors on one axis must agree, and walks are outermost first",
                 tensor_axis(d));
  }
}

/// The stride that the kernel is passed for dimension d of a tensor, or `otherwise` if there is
/// none. If the kernel is passed several, this prefers a wrong one, so that the caller refuses it.
inline Size kernel_stride(const Site& site, const Operand& tensor, uint32_t d,
                          Size otherwise) noexcept {
  if (!has_bit(tensor.passed_strides, d)) return otherwise;
  for (const PassedNumber* passed = site.numbers; passed != nullptr; passed = passed->next) {
    const Number& number = *passed->number;
    if (number.kind != Number::Kind::stride || static_cast<uint32_t>(number.index) != d) continue;
    for (const Layout* named : number.tensors) {
      if (named == tensor.layout && passed->tensor->strides[d] != tensor.strides[d])
        return passed->tensor->strides[d];
    }
  }
  return tensor.strides[d];
}

/// Gives the strides that the kernel uses, and checks that they are the tensor's own wherever it
/// has more than one entry.
inline Dims check_kernel_strides(Checks& checks, const Site& site, const Operand& tensor) noexcept {
  Dims strides = {tensor.strides, tensor.strides + tensor.rank};
  Size contiguous = 1;
  for (uint32_t left = tensor.rank; left > 0; --left) {
    const uint32_t d = left - 1;
    strides[d] = checks.size("stride", kernel_stride(site, tensor, d, contiguous), tensor_axis(d));
    if (tensor.lengths[d] != 1) {
      checks.equal("stride", tensor.strides[d], strides[d],
                   has_bit(tensor.passed_strides, d)
                       ? "the kernel gets one stride for several tensors, so they must agree"
                       : "the kernel is not passed this stride; make the tensor contiguous, or "
                         "pass its stride() if the kernel takes one",
                   tensor_axis(d));
    }
    contiguous = Size{strides[d]} * tensor.lengths[d];
  }
  return strides;
}

/// Checks that every vector of a valid tensor is aligned and whole, if its start is aligned.
inline void check_vectors(Checks& checks, const Kernel& kernel, const Operand& tensor,
                          uint64_t vector) noexcept {
  const char* help = "the kernel's vectors need that; use a kernel with shorter vectors";
  const uint32_t last = tensor.rank - 1;
  checks.multiple("length", tensor.lengths[last], vector, help, tensor_axis(last));
  checks.equal("stride", tensor.strides[last], 1, "a vector's elements lie side by side",
               tensor_axis(last));
  for (uint32_t d = 0; d < last; ++d) {
    if (tensor.lengths[d] != 1)
      checks.multiple("stride", tensor.strides[d], vector, help, tensor_axis(d));
  }
  const Walk& walk = tensor.walks[last];
  if (!walk.has_axis()) return;
  const int on = static_cast<int>(walk.axis);
  help = "a tile counts elements, so say with_tile({threads * vector})";
  checks.supported("a vector in a kernel of one element per thread", true,
                   kernel.tile != kernel.group_size || walk.number != 1, help);
  checks.multiple("tile", ceil_div(kernel.tile[on], walk.number), vector, help, grid_axis(on));
}

/// Checks that the kernel can load from where a tensor starts, and that the device can bind there.
inline void check_start(Checks& checks, const Site& site, const Operand& tensor,
                        uint64_t alignment) noexcept {
  const Size offset = tensor.layout->offset_bytes;
  const Size copies = site.kernel.stride_alignment_bytes;
  alignment = larger(alignment, checks.power_of_two("stride alignment", copies));
  const char* help = "the kernel's loads need that; move the tensor, or use shorter vectors";
  checks.multiple("offset in bytes", offset, alignment, help);
  checks.multiple("address", tensor.address & size_max, alignment, help);
  if (tensor.adds_remainder) return;
  checks.multiple("offset in bytes", offset, BindingRules{site.policy.limits()}.alignment_bytes,
                  "the device cannot bind there; align the tensor, or pass its remainder()");
}

/// Checks a tensor, once the numbers have said what the kernel is passed of it.
inline void check_operand(Checks& checks, const Site& site, const SiteAxes& axes,
                          const Operand& tensor) noexcept {
  const Layout& layout = *tensor.layout;
  if (!layout.is_present) return;
  const uint64_t bits = layout.bits.unchecked();
  const uint64_t vector = checks.positive("elements of a vector", layout.vector);
  const uint64_t vector_bits =
      vector == 1 ? bits : checks.power_of_two("bits of a vector", Size{bits} * vector);
  if (!points_to(tensor.pointee, bits, vector_bits)) {
    checks.equal("element bits", bits, tensor.pointee.size_bits,
                 "the kernel's pointer has another type; if that is a vector, say in_vectors");
  }
  checks.size("offset in bytes", layout.offset_bytes);
  checks.known("offset limit", layout.limit, OffsetLimit::i64);
  check_lengths(checks, axes, tensor);
  if (is_empty(tensor)) return;  // Its strides and its address can be anything.
  check_kernel_strides(checks, site, tensor);
  if (vector != 1) check_vectors(checks, site.kernel, tensor, vector);
  check_start(checks, site, tensor, load_alignment(tensor.pointee, bits, vector_bits));
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
