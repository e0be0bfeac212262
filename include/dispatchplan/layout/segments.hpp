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
#include "binding.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A run of whole rows of a large buffer, which is small enough to be bound at once.
struct Segment {
  Span<> rows = {};      ///< The first row of the segment, and its number of rows.
  Binding binding = {};  ///< The range of the whole buffer that holds the segment's rows.
};

/// A buffer cut into segments of whole rows: a range of `Segment`, empty for an empty buffer. Each
/// segment starts aligned, and may also be a buffer of its own.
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
    return {span, rules_.bind(detail::bytes_of(span.first, row_bits).unchecked(),
                              detail::bytes_of(span.count, row_bits).unchecked())};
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

DISPATCHPLAN_END_NAMESPACE
