// Binds buffers that are too large, or that start at the wrong place.
//
// WebGPU and Vulkan bind only so many bytes at a time, and only from aligned offsets. A table that
// is too large is therefore cut into segments of whole rows, each of which starts aligned. A view
// that starts elsewhere is bound a little lower, and the kernel adds the gap.
//
//     for (const Segment& part : *plan_segments(limits, rows, row_bytes * 8)) bind(part.binding);
//     auto view = bind_at(limits, offset_bytes, size_bytes);
#pragma once

#include "../core/range.hpp"
#include "../device/limits.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// A range of a buffer that the device can bind. The buffer must reach its end, which is rounded up
/// to `Limits::binding_granule_bytes`.
struct Binding {
  /// The offset in the buffer at which to bind. It meets the device's alignment.
  uint64_t offset_bytes = 0;
  uint64_t size_bytes = 0;  ///< The number of bytes to bind, from `offset_bytes` on.
  /// The gap from the start of the bound range to the first byte of the data. The kernel must add
  /// it to its offsets.
  uint64_t remainder_bytes = 0;
};

/// A run of whole rows of a large buffer, which is small enough to be bound at once.
struct Segment {
  Span<> rows = {};      ///< The first row of the segment, and its number of rows.
  Binding binding = {};  ///< The range of the whole buffer that holds the segment's rows.
};

namespace detail {

/// The rules of one device for bindings. The limits that they are made from must be valid.
struct BindingRules {
  uint64_t max_bytes = size_max;
  uint64_t alignment_bytes = 1;
  uint64_t granule_bytes = 1;

  constexpr BindingRules() noexcept = default;
  constexpr explicit BindingRules(const Limits& limits) noexcept
      : max_bytes(smaller(smaller(limits.max_binding_bytes, limits.max_buffer_bytes), size_max) &
                  ~(limits.binding_granule_bytes - 1)),
        alignment_bytes(larger(limits.binding_alignment_bytes, limits.binding_granule_bytes)),
        granule_bytes(limits.binding_granule_bytes) {}

  [[nodiscard]] constexpr Binding bind(uint64_t offset_bytes, uint64_t size_bytes) const noexcept {
    return bind(offset_bytes, size_bytes, offset_bytes & (alignment_bytes - 1));
  }

  [[nodiscard]] constexpr Binding bind(uint64_t offset_bytes, uint64_t size_bytes,
                                       uint64_t remainder) const noexcept {
    return {offset_bytes - remainder, align_up(remainder + size_bytes, granule_bytes), remainder};
  }

  /// The fewest bytes, in whole blocks, that lie between an aligned offset and `offset_bytes`. The
  /// result is above `offset_bytes` if no aligned offset is a whole number of blocks below it.
  [[nodiscard]] constexpr Size remainder(uint64_t offset_bytes,
                                         uint64_t block_bytes) const noexcept {
    // Each round makes one more low bit of the remainder equal that of the offset.
    Size bytes = 0;
    while (bytes.fits(offset_bytes) &&
           ((bytes.unchecked() ^ offset_bytes) & (alignment_bytes - 1)) != 0) {
      const uint64_t blocks =
          lowest_bit(bytes.unchecked() ^ offset_bytes) / lowest_bit(block_bytes);
      bytes = blocks == 0 ? Size{overflowed} : bytes + Size{blocks} * block_bytes;
    }
    return bytes;
  }

  /// Gives `remainder`, and refuses an offset that has none.
  constexpr uint64_t check_remainder(Checks& checks, uint64_t offset_bytes,
                                     uint64_t block_bytes) const noexcept {
    const Size bytes = remainder(offset_bytes, block_bytes);
    if (bytes.fits(offset_bytes)) return bytes.unchecked();
    checks.fail(
        ErrorCode::not_multiple, "offset in bytes", offset_bytes, block_bytes,
        "nor is it a whole number of blocks past an offset that can be bound; move the tensor");
    return 0;
  }

  /// The bytes to allocate, so that a buffer of `bytes` can be bound to its end.
  [[nodiscard]] constexpr Size allocated(Size bytes) const noexcept {
    return round_up(bytes, granule_bytes);
  }

  [[nodiscard]] constexpr Binding bind_rows(Span<> rows, uint64_t row_bits) const noexcept {
    return bind(bytes_of(rows.first, row_bits).unchecked(),
                bytes_of(rows.count, row_bits).unchecked());
  }

  /// The fewest rows of `row_bits` >= 1 that end on an aligned offset. This is a power of two.
  [[nodiscard]] constexpr Size aligned_rows(uint64_t row_bits) const noexcept {
    const uint64_t aligned_bits = lowest_bit(row_bits);
    return aligned_bits / 8 >= alignment_bytes ? 1
                                               : ceil_div(Size{alignment_bytes} * 8, aligned_bits);
  }

  /// The most rows of `row_bits` >= 1 in one binding. Sizes here are counted in bits. That cannot
  /// overflow, because no device binds as much as 2^60 bytes.
  [[nodiscard]] constexpr uint64_t most_rows(uint64_t row_bits) const noexcept {
    return smaller(max_bytes, size_max / 8) * 8 / row_bits;
  }

  /// Checks that the smallest segment, which has `rows` rows of `row_bits`, fits one binding.
  constexpr void check_least(Checks& checks, const char* quantity, Size rows,
                             uint64_t row_bits) const noexcept {
    checks.at_most(
        Exceeded::buffer_size, quantity, bytes_of(rows, row_bits), smaller(max_bytes, size_max / 8),
        rows.unchecked() == 1 ? "a single row is too long for a binding; use shorter rows"
                              : "use shorter rows, or pad each row to the binding alignment");
  }
};

constexpr void check_bindings(Checks& checks, const Limits& limits, uint64_t count) noexcept {
  checks.at_most(Exceeded::binding_count, "number of storage bindings", count, limits.max_bindings,
                 "use the live device's limits, which are usually higher");
}

}  // namespace detail

/// A buffer cut into segments of whole rows: a range of `Segment`, empty for an empty buffer. Each
/// starts aligned, and may also be a buffer of its own.
class Segments : public detail::Range<Segments> {
 public:
  uint64_t rows = 0;              ///< The number of rows in the whole buffer.
  uint64_t row_bits = 0;          ///< The size of one row in bits.
  uint64_t rows_per_segment = 0;  ///< The rows in each segment but the last, which may have fewer.

  /// The number of segments.
  [[nodiscard]] constexpr uint64_t size() const noexcept {
    return rows_per_segment == 0 ? 0 : detail::divide_up(rows, rows_per_segment);
  }

  /// Returns segment i, for i < size().
  constexpr Segment operator[](uint64_t i) const noexcept {
    detail::require_index(i, size());
    const Span<> span = detail::nth_span(rows, rows_per_segment, i);
    return {span, rules_.bind_rows(span, row_bits)};
  }

 private:
  friend constexpr Result<Segments> plan_segments(const Limits&, Size, Size) noexcept;
  detail::BindingRules rules_;
};

/// Cuts `rows` rows into segments within the binding and buffer limits, each with as many rows as
/// alignment allows. A row is counted in bits, since a packed one may end inside a byte.
constexpr Result<Segments> plan_segments(const Limits& limits, Size rows, Size row_bits) noexcept {
  Checks checks;
  checks.adopt(detail::fault_in(limits));
  Segments plan;
  plan.rows = checks.size("rows", rows);
  plan.row_bits = checks.size("row bits", row_bits);
  const uint64_t bytes = checks.size("buffer bytes", detail::bytes_of(plan.rows, plan.row_bits));
  if (!checks.ok() || bytes == 0) return checks.result(plan);

  const detail::BindingRules rules{limits};
  plan.rules_ = rules;
  plan.rows_per_segment = plan.rows;
  if (bytes > rules.max_bytes) {
    const Size least = rules.aligned_rows(plan.row_bits);
    rules.check_least(checks, "bytes of the smallest aligned segment", least, plan.row_bits);
    plan.rows_per_segment =
        detail::previous_multiple(rules.most_rows(plan.row_bits), least.unchecked());
  }
  return checks.result(plan);
}

/// Binds `size_bytes` >= 1 at any offset: at the aligned offset below it, with a remainder for the
/// kernel to add. For a view into a quantized tensor, pass the bytes of one block. The binding then
/// starts low enough to leave a remainder of whole blocks, which the kernel can add to its index.
///
///     bind_at(devices::webgpu, 432, 1800, 18)  // Binds at 0, since 432 - 256 is no whole block.
constexpr Result<Binding> bind_at(const Limits& limits, Size offset_bytes, Size size_bytes,
                                  Size block_bytes = 1) noexcept {
  Checks checks;
  checks.adopt(detail::fault_in(limits));
  const uint64_t offset = checks.size("offset bytes", offset_bytes);
  const uint64_t size = checks.at_least(ErrorCode::too_small, "binding bytes", size_bytes, 1,
                                        "skip an empty tensor instead of binding it");
  const uint64_t block = checks.positive("block bytes", block_bytes);
  checks.size("end of the binding", Size{offset} + size);
  if (!checks.ok()) return checks.error();
  const detail::BindingRules rules{limits};
  const Binding binding = rules.bind(offset, size, rules.check_remainder(checks, offset, block));
  checks.at_most(Exceeded::buffer_size, "binding bytes", binding.size_bytes, rules.max_bytes,
                 "cut the buffer with plan_segments");
  return checks.result(binding);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
