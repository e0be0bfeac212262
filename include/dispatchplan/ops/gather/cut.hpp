// Where a gather's table and output are cut into segments.
#pragma once

#include "../../launch/policy.hpp"
#include "../../layout/segments.hpp"
#include "request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

inline constexpr const char* cut_help =
    "use a wider index type; only pieces can mend it, and only in a gather on axis 0";

/// Checks that the kernel's index type holds `offset`.
constexpr void check_gather_offset(Checks& checks, const Policy& policy, const char* quantity,
                                   Size offset) noexcept {
  checks.at_most(ErrorCode::index_limit, quantity, offset, index_max(policy.index_width()),
                 cut_help);
}

/// Checks that the kernel's index type holds each of `count` offsets, and that count too.
constexpr void check_gather_offsets(Checks& checks, const Policy& policy, const char* last_name,
                                    Size count) noexcept {
  check_gather_offset(checks, policy, last_name, last_of(count));
  check_gather_offset(checks, policy, "number of offsets", count);
}

/// Finds how many rows a segment can have, for several buffers that are cut at the same rows. Each
/// segment must fit a binding, and must start where the device can bind every one of the buffers.
/// Call `align` for each buffer and `limit` for any other bound, and then ask for the `rows`.
class RowCut {
 public:
  constexpr RowCut(Checks& checks, const BindingRules& rules, uint32_t gather_axis) noexcept
      : checks_(checks), rules_(rules), gather_axis_(gather_axis) {}

  /// Whether `buffer` must be cut. The cut is refused unless the table is gathered on axis 0.
  constexpr bool needs(const char* quantity, const GatherBuffer& buffer) noexcept {
    if (gather_axis_ != 0) {
      checks_.at_most(Exceeded::buffer_size, quantity, buffer.bytes, rules_.max_bytes,
                      "that is too much for one binding, and only a gather on axis 0 can be cut");
    }
    return buffer.bytes > rules_.max_bytes;
  }

  /// Adds `buffer` to those that are cut. One of its rows serves `rows_per_row` rows of a segment,
  /// as a row of scales serves a block of the table's rows.
  constexpr void align(const GatherBuffer& buffer, uint64_t rows_per_row = 1) noexcept {
    if (buffer.bytes == 0) return;
    granule_ = max_of(granule_, rules_.aligned_rows(buffer.row_stride_bits) * rows_per_row);
    limit((Size{rules_.most_rows(buffer.row_stride_bits)} * rows_per_row).unchecked());
  }

  constexpr void limit(uint64_t rows) noexcept { most_ = smaller(most_, rows); }

  /// Whether even the fewest aligned rows are too many. Ask this after all buffers were added.
  [[nodiscard]] constexpr bool is_stuck() const noexcept { return !granule_.fits(most_); }

  /// Refuses `buffer` by name if even the smallest aligned segment of it is too large for a
  /// binding.
  constexpr void check_least(const char* quantity, const GatherBuffer& buffer,
                             uint64_t rows_per_row = 1) noexcept {
    if (buffer.bytes == 0) return;
    rules_.check_least(checks_, quantity, ceil_div(granule_, rows_per_row), buffer.row_stride_bits);
  }

  /// The rows of each segment. This is never 0, so that the index guards can name what does not
  /// fit.
  [[nodiscard]] constexpr uint64_t rows(uint64_t total) const noexcept {
    return smaller(total, larger(most_ & ~(granule_.unchecked() - 1), granule_.unchecked()));
  }

 private:
  Checks& checks_;
  const BindingRules& rules_;
  uint32_t gather_axis_;
  // This is a power of two, so the larger of two granules is a multiple of both.
  Size granule_ = 1;
  uint64_t most_ = size_max;
};

/// The offsets that `rows` rows of the table take up: in elements, or in the units of
/// `GatherMap::row_stride` if that is more.
constexpr Size source_span(const GatherGeometry& geometry, uint64_t rows) noexcept {
  return Size{geometry.outer} * rows * larger(geometry.map.row_elements, geometry.map.row_stride);
}

/// Guards every offset into a segment of `rows` rows of the table.
constexpr void check_source_offsets(Checks& checks, const Policy& policy,
                                    const GatherGeometry& geometry, uint64_t rows) noexcept {
  const GatherMap<uint64_t>& map = geometry.map;
  if (source_span(geometry, map.rows).fits(index_max(policy.index_width()))) return;
  check_gather_offsets(checks, policy, "last source offset", source_span(geometry, rows));
  check_gather_offset(checks, policy, "table rows", map.rows);
  check_gather_offset(checks, policy, "lines that have or share scales",
                      larger(map.scale_x_share, map.scale_x_count));
}

/// Whether a gather may be cut to fit the kernel's index type, and not only to fit a binding.
constexpr bool cuts_for_index(const Policy& policy, const GatherGeometry& geometry) noexcept {
  return policy.allows_pieces() && geometry.gather_axis == 0;
}

/// Chooses the rows of each segment of the table, and guards every offset into a segment.
constexpr uint64_t cut_table(Checks& checks, const Policy& policy, const BindingRules& rules,
                             const GatherGeometry& geometry,
                             const GatherTensors& tensors) noexcept {
  const GatherMap<uint64_t>& map = geometry.map;
  const uint64_t max_index = index_max(policy.index_width());
  const uint64_t row_span = larger(map.row_elements, map.row_stride);
  const Size span = source_span(geometry, map.rows);
  const bool for_index = cuts_for_index(policy, geometry) && !span.fits(max_index);
  uint64_t rows = map.rows;
  const GatherBuffer scales = geometry.rows_share_scales ? GatherBuffer{} : tensors.scales;
  checks.at_most(Exceeded::buffer_size, "scale bytes", tensors.scales.bytes - scales.bytes,
                 rules.max_bytes,
                 "that is too much for one binding, and scales that all rows share cannot be cut");
  RowCut cut{checks, rules, geometry.gather_axis};
  if (cut.needs("data bytes", tensors.data) || cut.needs("scale bytes", scales) ||
      cut.needs("zero point bytes", tensors.zero_points) || for_index) {
    if (cuts_for_index(policy, geometry)) cut.limit(max_index / row_span);
    cut.align(tensors.data);
    cut.align(scales, geometry.rows_per_scale_row);
    cut.align(tensors.zero_points, geometry.rows_per_scale_row);
    if (cut.is_stuck()) {
      cut.check_least("data bytes of the smallest aligned segment", tensors.data);
      cut.check_least("scale bytes of the smallest aligned segment", scales,
                      geometry.rows_per_scale_row);
      cut.check_least("zero point bytes of the smallest aligned segment", tensors.zero_points,
                      geometry.rows_per_scale_row);
    }
    rows = cut.rows(rows);
  }
  check_source_offsets(checks, policy, geometry, rows);
  return rows;
}

/// Guards the segments in which a table is already stored, and gives the rows of each.
constexpr uint64_t check_stored_rows(Checks& checks, const Policy& policy,
                                     const GatherGeometry& geometry, const GatherTensors& tensors,
                                     uint64_t stored) noexcept {
  const GatherMap<uint64_t>& map = geometry.map;
  const uint64_t rows = smaller(stored, map.rows);
  checks.equal("gather axis", geometry.gather_axis, 0, "only a gather on axis 0 has segments");
  const auto guard = [&](const char* quantity, const GatherBuffer& buffer, uint64_t rows_per_row) {
    if (buffer.bytes == 0) return;
    const Size on_a_byte = BindingRules{}.aligned_rows(buffer.row_stride_bits) * rows_per_row;
    checks.multiple("rows per segment", rows == map.rows ? 0 : rows, on_a_byte.unchecked(),
                    "a segment holds whole bytes and blocks");
    const Size bytes = bytes_of(divide_up(rows, rows_per_row), buffer.row_stride_bits);
    checks.at_most(Exceeded::buffer_size, quantity, smaller(bytes.unchecked(), buffer.bytes),
                   BindingRules{policy.limits()}.max_bytes, "store the table in smaller segments");
  };
  guard("data bytes of a segment", tensors.data, 1);
  guard("scale bytes of a segment", tensors.scales, geometry.rows_per_scale_row);
  guard("zero point bytes of a segment", tensors.zero_points, geometry.rows_per_scale_row);
  check_source_offsets(checks, policy, geometry, rows);
  checks.advise(ErrorCode::index_limit, "use a wider index type, or smaller segments");
  return rows;
}

/// Chooses the tokens of each segment of the output, and guards every offset into a segment. A
/// segment has at most `most_elements`, unless the fewest aligned tokens already make more. For a
/// kernel that `takes_base`, the range of the indices may start early, so they need no alignment.
constexpr uint64_t cut_output(Checks& checks, const Policy& policy, const GatherGeometry& geometry,
                              const GatherTensors& tensors, uint64_t tile, bool takes_base,
                              uint64_t most_elements = size_max) noexcept {
  const GatherMap<uint64_t>& map = geometry.map;
  const BindingRules rules{policy.limits()};
  most_elements = smaller(most_elements, previous_multiple(index_max(policy.index_width()), tile));
  const bool for_index =
      cuts_for_index(policy, geometry) && geometry.output_elements > most_elements;
  const uint64_t index_bytes = tensors.indices.row_stride_bits / 8;
  const uint64_t spare_bytes =
      takes_base ? rules.alignment_bytes - smaller(rules.alignment_bytes, index_bytes) : 0;
  uint64_t tokens = map.tokens;
  RowCut cut{checks, rules, geometry.gather_axis};
  if (cut.needs("output bytes", tensors.output) || cut.needs("index bytes", tensors.indices) ||
      for_index) {
    if (tensors.indices.bytes > rules.max_bytes) {
      cut.limit((rules.max_bytes - smaller(rules.max_bytes, spare_bytes)) / index_bytes);
    }
    if (for_index) cut.limit(most_elements / map.row_elements);
    cut.align(tensors.output);
    if (!takes_base) cut.align(tensors.indices);
    cut.check_least("output bytes of the smallest aligned segment", tensors.output);
    tokens = cut.rows(tokens);
  }
  const Size bound_bytes =
      smaller((Size{tokens} * index_bytes + spare_bytes).unchecked(), tensors.indices.bytes);
  const Size padded = round_up(Size{tokens} * geometry.outer * map.row_elements, tile);
  checks.at_most(Exceeded::buffer_size, "index bytes of the smallest aligned segment", bound_bytes,
                 rules.max_bytes, "gather fewer indices at a time");
  check_gather_offset(checks, policy, "entries of the indices' binding",
                      ceil_div(bound_bytes, index_bytes));
  check_gather_offsets(checks, policy, "last padded output offset", padded);
  return tokens;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
