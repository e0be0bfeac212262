// Reads a call's tensors, on the fast path that skips the solver (quick.hpp).
#pragma once

#include "tensor_rules.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// What the arguments say about the job. Each `uint32_t` is a mask with a bit for each axis, and
/// means what its namesake in `SiteAxis` does.
struct QuickJob {
  uint64_t extent[3] = {1, 1, 1};
  uint32_t known = 0;   ///< The axes whose extent `over` states, or a tensor tells.
  uint32_t stated = 0;  ///< The axes whose extent `over` states.
  uint32_t compound = 0;
  uint32_t gets_extent = 0;
  uint32_t gets_base = 0;
  uint32_t gets_tiles = 0;
  uint32_t finds_end = 0;
  bool has_per = false;  ///< Whether some walk has a `per`.

  uint64_t overhang = 0;   ///< No tile and no `padded_to` adds more entries to a length than this.
  uint64_t room_bits = 0;  ///< A tensor of up to this size fits any index type and one binding.

  /// Takes the extent of an axis from `items`, or tests that they agree. If the mask `axes` lacks
  /// that axis, `items` may be uninitialized, and is not read.
  DISPATCHPLAN_INLINE bool agrees(uint32_t axes, uint32_t axis, const uint64_t& items) noexcept {
    if (!has_bit(axes, axis)) return true;
    if (!has_bit(known, axis)) extent[axis] = items;
    return extent[axis] == items;
  }
};

/// How far a kernel reaches into a tensor.
struct QuickReach {
  uint64_t last = 0;            ///< The offset of the last element.
  uint64_t padded_strides = 0;  ///< The sum of the strides of the dimensions that may be padded.
  uint32_t axes = 0;            ///< The axes whose extent the tensor tells, as a mask.
};

struct QuickDimension {
  uint64_t length = 1;
  uint64_t stride = 0;

  /// Whether it has entries, and is so small that no offset into `max_rank` such dimensions can
  /// wrap.
  [[nodiscard]] DISPATCHPLAN_INLINE bool is_small() const noexcept {
    return length != 0 && (length | stride) < uint64_t{1} << 30;
  }
};

/// Dimension d, with its stride in elements. A stride that is not whole elements comes out huge.
template <bool InBytes>
DISPATCHPLAN_INLINE inline QuickDimension quick_dimension(const Layout& layout,
                                                          uint64_t d) noexcept {
  const auto length = static_cast<uint64_t>(layout.dimensions[d].length);
  const auto stride = static_cast<uint64_t>(layout.dimensions[d].stride);
  if constexpr (InBytes) {
    const uint64_t bytes = layout.bits.unchecked() / 8;
    return {length, bytes != 0 && stride % bytes == 0 ? stride / bytes : size_max};
  }
  return {length, stride};
}

/// Takes the dimension for walk d, as `DimensionReader::take` does, and counts `unread` down. The
/// result has the length 0 if the dimensions that it merges are large or not evenly spaced.
template <bool InBytes>
DISPATCHPLAN_INLINE inline QuickDimension take_quickly(const Layout& layout, uint64_t& unread,
                                                       const Walk& walk, uint64_t d) noexcept {
  if (DISPATCHPLAN_UNLIKELY(unread == 0)) return {};
  QuickDimension taken = quick_dimension<InBytes>(layout, --unread);
  while (DISPATCHPLAN_UNLIKELY(unread > d) &&
         (d == 0 || (walk.axis == Walk::exactly && taken.length < walk.number.unchecked()))) {
    const QuickDimension outer = quick_dimension<InBytes>(layout, --unread);
    if (outer.length == 1) continue;
    if (taken.length == 1) taken.stride = outer.stride;
    if (!taken.is_small() || !outer.is_small() || outer.stride != taken.length * taken.stride)
      return {0, 0};
    taken.length *= outer.length;
  }
  return taken;
}

/// Adds a dimension's walk to `reach` and its length to `items`, and tells whether walk and length
/// agree.
DISPATCHPLAN_INLINE inline bool add_walk(QuickJob& job, QuickReach& reach, uint64_t (&items)[3],
                                         Operand& tensor, const Walk& walk,
                                         QuickDimension taken) noexcept {
  if (DISPATCHPLAN_UNLIKELY(walk.pad != 1)) {
    if (walk.pad == 0 || !walk.pad.fits(1 << 15)) return false;
    job.overhang |= walk.pad.unchecked();
    reach.padded_strides += taken.stride;
  }
  const uint32_t on = walk.axis;
  if (on == Walk::exactly) return walk.number.unchecked() == taken.length;
  if (!walk.has_axis()) return on == Walk::any && walk.number == 1;
  reach.padded_strides += taken.stride;
  if (DISPATCHPLAN_UNLIKELY(walk.number != 1)) {
    job.has_per = true;
    return true;
  }
  if (DISPATCHPLAN_UNLIKELY(has_bit(reach.axes, on))) {
    if (items[on] >> 30 != 0) return false;
    tensor.compound_axes |= 1U << on;
    job.compound |= 1U << on;
    taken.length *= items[on];
  }
  reach.axes |= 1U << on;
  items[on] = taken.length;
  return true;
}

/// Fills in a tensor's shape and `reach`, and adds its axes to the job. This fails unless the
/// tensor has the strides that the kernel uses, and the lengths of its walks.
template <bool InBytes>
DISPATCHPLAN_INLINE inline bool add_shape(QuickJob& job, QuickReach& reach,
                                          Operand& tensor) noexcept {
  uint64_t unread = tensor.layout->rank.unchecked();
  uint64_t contiguous = 1;
  uint64_t items[3];  // The product of the lengths on each of `reach.axes`.
  uint64_t d = tensor.rank;
  const Walk* walk = tensor.walks + d;
  do {  // From the innermost dimension outwards. A tensor has at least one walk.
    --d;
    --walk;
    QuickDimension taken = take_quickly<InBytes>(*tensor.layout, unread, *walk, d);
    tensor.lengths[d] = taken.length;
    tensor.strides[d] = taken.stride;
    if (DISPATCHPLAN_UNLIKELY(taken.stride != contiguous) && !has_bit(tensor.passed_strides, d)) {
      if (taken.length != 1 || !taken.is_small()) return false;
      taken.stride = contiguous;
    }
    if (DISPATCHPLAN_UNLIKELY(!taken.is_small())) return false;
    contiguous = taken.length * taken.stride;
    reach.last += contiguous - taken.stride;
    if (DISPATCHPLAN_UNLIKELY(!add_walk(job, reach, items, tensor, *walk, taken))) return false;
  } while (d != 0);
  const uint32_t axes = reach.axes;
  if (!job.agrees(axes, 0, items[0])) return false;
  if (axes > 1 && !(job.agrees(axes, 1, items[1]) && job.agrees(axes, 2, items[2]))) return false;
  job.known |= axes;
  return true;
}

/// Adds to the job what a tensor's lengths and `without_padding` tell the kernel of its axes.
inline void add_known_ends(QuickJob& job, const Operand& tensor) noexcept {
  for (uint32_t d = 0; d < tensor.rank; ++d) {
    const Walk& walk = tensor.walks[d];
    if (!walk.has_axis()) continue;
    if (finds_end(tensor, walk.axis)) job.finds_end |= 1U << walk.axis;
    if (has_bit(tensor.passed_lengths, d) && walk.number == 1 && tensor.follows_grid(d))
      job.gets_extent |= 1U << walk.axis;
  }
}

/// The slow path of `add_tensor`, which checks a tensor's start and its vectors, and binds it. Its
/// last element has the offset `last`, and with all padding it spans at most `span` elements.
DISPATCHPLAN_NOINLINE inline bool bind_quickly(QuickJob& job, const Site& site, Operand& tensor,
                                               uint64_t last, uint64_t span) noexcept {
  const Layout& layout = *tensor.layout;
  const uint64_t bits = layout.bits.unchecked();
  if (bits != 4 && (bits == 0 || bits % 8 != 0)) return false;
  if (bits >> 16 != 0 || span >> 44 != 0) return false;  // Their product stays below 2^60.
  if (tensor.passed_lengths != 0 || !layout.has_padding) add_known_ends(job, tensor);
  if (layout.vector != 1) {
    Checks checks;
    checks.power_of_two("bits of a vector", layout.vector * bits);
    if (checks.ok()) check_vectors(checks, site.kernel, tensor, layout.vector.unchecked());
    if (!checks.ok()) return false;
  }
  const uint64_t vector_bits = bits * layout.vector.unchecked();
  const uint64_t offset = layout.offset_bytes.unchecked();
  const uint64_t alignment = load_alignment(tensor.pointee, bits, vector_bits);
  if (((tensor.address | offset) & (alignment - 1)) != 0 || offset >> 62 != 0 ||
      !points_to(tensor.pointee, bits, vector_bits))
    return false;
  const BindingRules rules{site.policy.limits()};
  const uint64_t gap = offset & (rules.alignment_bytes - 1);
  if (gap != 0 && (!tensor.adds_remainder || gap >> 16 != 0 || gap * 8 % bits != 0)) return false;
  bind(tensor, rules.bind(offset, ((last + 1) * bits + 7) / 8, gap));
  const OffsetLimit limit = offset_limit(site, tensor);
  // A byte of the gap holds at most two elements, and an element of 4 bits counts as a byte.
  const uint64_t offsets = (span + 2 * gap) * (counts_bytes(limit) ? (bits + 7) / 8 : 1);
  return tensor.bound_size <= rules.max_bytes && limit <= OffsetLimit::i64 &&
         offsets <= max_offset(limit, site.policy.offset_width());
}

/// Adds a tensor to the job and binds it, if it is right and far from every limit.
DISPATCHPLAN_INLINE inline bool add_tensor(QuickJob& job, const Site& site,
                                           Operand& tensor) noexcept {
  const Layout& layout = *tensor.layout;
  if (DISPATCHPLAN_UNLIKELY(!layout.is_present)) {
    for (uint32_t d = 0; d < tensor.rank; ++d) {
      tensor.lengths[d] = tensor.strides[d] = 0;
    }
    bind(tensor, {});
    return true;
  }
  QuickReach reach;
  if (DISPATCHPLAN_UNLIKELY(layout.rank.unchecked() > max_rank)) return false;
  const bool has_shape = layout.has_byte_strides ? add_shape<true>(job, reach, tensor)
                                                 : add_shape<false>(job, reach, tensor);
  if (DISPATCHPLAN_UNLIKELY(!has_shape)) return false;
  const uint64_t span = reach.last + reach.padded_strides * job.overhang + 1;
  // Most tensors are of the kernel's own type, start at their pointer, and fit any index type.
  const Pointee pointee = tensor.pointee;
  const bool is_usual = pointee.kind == Pointee::typed && layout.bits == pointee.size_bits &&
                        layout.is_plain && tensor.passed_lengths == 0 &&
                        (tensor.address & (pointee.alignment - 1U)) == 0 && span >> 31 == 0 &&
                        span * pointee.size_bits <= job.room_bits;
  if (DISPATCHPLAN_UNLIKELY(!is_usual)) return bind_quickly(job, site, tensor, reach.last, span);
  tensor.bound_offset = tensor.bound_remainder = 0;
  return true;
}

/// Whether the walks with a `per` have the lengths that the job's extent gives them.
inline bool per_lengths_agree(const QuickJob& job, const Site& site) noexcept {
  for (const Operand* tensor = site.tensors; tensor != nullptr; tensor = tensor->next) {
    for (uint32_t d = 0; d < tensor->rank; ++d) {
      const Walk& walk = tensor->walks[d];
      if (!walk.has_axis() || walk.number == 1 || !tensor->layout->is_present) continue;
      if (!has_bit(job.known, walk.axis) || dimensions_on(*tensor, walk.axis) != 1U << d ||
          ceil_div(job.extent[walk.axis], walk.number) != tensor->lengths[d])
        return false;
    }
  }
  return true;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
