// Binding buffers that are too large, or that start at the wrong place.
#pragma once

#include "../core/range.hpp"
#include "../device/limits.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// A range of a buffer that the device can bind. The buffer must reach its end, which is rounded up
/// to `Limits::binding_granule_bytes`.
struct Binding {
  uint64_t offset_bytes = 0;
  uint64_t size_bytes = 0;
  uint64_t remainder_bytes = 0;  ///< From the binding's start to the first byte that was asked for.
};

/// Whole rows of a buffer, and where to bind them.
struct Segment {
  Span<> rows = {};
  Binding binding = {};
};

namespace detail {

/// The rules of one device for bindings, from valid limits.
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
    const uint64_t remainder = offset_bytes & (alignment_bytes - 1);
    return {offset_bytes - remainder, align_up(remainder + size_bytes, granule_bytes), remainder};
  }

  /// What to allocate, so that `bytes` can be bound to their end.
  [[nodiscard]] constexpr Size allocated(Size bytes) const noexcept {
    return round_up(bytes, granule_bytes);
  }

  [[nodiscard]] constexpr Binding bind_rows(Span<> rows, uint64_t row_bits) const noexcept {
    return bind(bytes_of(rows.first, row_bits).value(), bytes_of(rows.count, row_bits).value());
  }

  /// The fewest rows of `row_bits` >= 1 that end on an aligned offset: a power of two.
  [[nodiscard]] constexpr Size aligned_rows(uint64_t row_bits) const noexcept {
    const uint64_t aligned_bits = lowest_bit(row_bits);
    return aligned_bits / 8 >= alignment_bytes ? 1
                                               : ceil_div(Size{alignment_bytes} * 8, aligned_bits);
  }

  /// The most rows of `row_bits` >= 1 in one binding. No device binds 2^60 bytes, so bits can
  /// count.
  [[nodiscard]] constexpr uint64_t most_rows(uint64_t row_bits) const noexcept {
    return smaller(max_bytes, size_max / 8) * 8 / row_bits;
  }

  /// That `rows` of `row_bits`, the least that can be cut off aligned, fit one binding.
  constexpr void check_least(Checks& checks, const char* quantity, Size rows,
                             uint64_t row_bits) const noexcept {
    checks.at_most(ErrorCode::device_limit, quantity, bytes_of(rows, row_bits),
                   smaller(max_bytes, size_max / 8),
                   rows.value() == 1
                       ? "a single row is too long for a binding; use shorter rows"
                       : "use shorter rows, or pad each row to the binding alignment");
  }
};

}  // namespace detail

/// A buffer cut into segments of whole rows: a range of `Segment`, empty for an empty buffer. Each
/// starts aligned, and may also be a buffer of its own.
class Segments : public detail::Range<Segments> {
 public:
  uint64_t rows = 0;
  uint64_t row_bits = 0;
  uint64_t rows_per_segment = 0;  ///< The last segment may have fewer.

  /// The number of segments.
  [[nodiscard]] constexpr uint64_t size() const noexcept {
    return rows_per_segment == 0 ? 0 : detail::divide_up(rows, rows_per_segment);
  }

  /// Segment i, for i < size().
  constexpr Segment operator[](uint64_t i) const noexcept {
    if (i >= size()) return {};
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
  detail::Checks checks;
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
    plan.rows_per_segment = detail::multiple_below(rules.most_rows(plan.row_bits), least.value());
  }
  return checks.result(plan);
}

/// Binds `size_bytes` >= 1 at any offset: at the aligned offset below it, with a remainder for the
/// kernel to add.
constexpr Result<Binding> bind_at(const Limits& limits, Size offset_bytes,
                                  Size size_bytes) noexcept {
  detail::Checks checks;
  checks.adopt(detail::fault_in(limits));
  const uint64_t offset = checks.size("offset bytes", offset_bytes);
  const uint64_t size = checks.at_least(ErrorCode::too_small, "binding bytes", size_bytes, 1,
                                        "skip an empty tensor instead of binding it");
  checks.size("end of the binding", Size{offset} + size);
  if (!checks.ok()) return checks.error();
  const detail::BindingRules rules{limits};
  const Binding binding = rules.bind(offset, size);
  checks.at_most(ErrorCode::device_limit, "binding bytes", binding.size_bytes, rules.max_bytes,
                 "cut the buffer with plan_segments");
  return checks.result(binding);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
