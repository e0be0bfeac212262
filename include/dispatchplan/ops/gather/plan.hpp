// Plans a lookup in a block-quantized table.
#pragma once

#include "cut.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// From this many output elements on, a thread stores 32 bytes instead of 16, in groups of 128
/// instead of 256. A small gather needs many threads; a large one waits on each thread's chain of
/// loads. On an H100 the two cross near this size.
inline constexpr uint64_t large_gather = uint64_t{1} << 22;

/// The most elements, up to the power of two `wanted`, of which rows and blocks are whole runs.
constexpr uint64_t widest_run(const GatherMap<uint64_t>& map, uint64_t wanted) noexcept {
  const uint64_t lengths = map.quant_stride == 1 ? map.quant_length | map.block : 0;
  return lowest_bit(map.row_elements | lengths | wanted);
}

}  // namespace detail

/// The work of one table segment on one output segment. Bind these ranges, pass `map` to the
/// kernel, and launch `dispatch`, whose items are the output segment's elements, counted flat.
/// `Launch::base` plus a local item always fits the kernel's index.
struct GatherPass {
  uint64_t table_segment = 0;
  uint64_t output_segment = 0;
  Span<> tokens = {};  ///< Of the whole output.
  Binding data = {};
  Binding scales = {};       ///< Empty if the format has none.
  Binding zero_points = {};  ///< Likewise.
  Binding indices = {};
  Binding output = {};
  GatherMap<uint64_t> map = {};
  Dispatch dispatch = {};
};

/// A range of `GatherPass`, empty if the output is. Usually there is one. Past a binding limit the
/// table and the output are cut into segments, and each pair of them is a pass that writes only the
/// rows that it holds, so passes may run in any order.
class GatherPlan : public GatherTensors, public detail::Range<GatherPlan> {
 public:
  /// Consecutive elements. If chosen, they lie in one row; and in one block, if the last axis is
  /// quantized.
  uint64_t elements_per_thread = 0;
  uint64_t group_size = 0;
  IndexWidth source_index = IndexWidth::i32;  ///< What the whole table would need, uncut.
  IndexWidth output_index = IndexWidth::i32;  ///< What the whole padded output would need, uncut.
  uint64_t table_segments = 0;
  uint64_t rows_per_segment = 0;
  uint64_t output_segments = 0;
  uint64_t tokens_per_segment = 0;

  /// The number of passes.
  [[nodiscard]] constexpr uint64_t size() const noexcept {
    return table_segments * output_segments;
  }

  /// Pass i, for i < size(). The passes of one table segment are adjacent.
  constexpr GatherPass operator[](uint64_t i) const noexcept {
    if (i >= size()) return {};
    const GatherMap<uint64_t>& map = geometry_.map;
    const uint64_t per_scale_row = geometry_.rows_per_scale_row;
    GatherPass pass;
    pass.table_segment = i / output_segments;
    pass.output_segment = i % output_segments;
    const Span<> rows = detail::nth_span(map.rows, rows_per_segment, pass.table_segment);
    const Span<> scale_rows = {rows.first / per_scale_row,
                               detail::divide_up(rows.count, per_scale_row)};
    pass.tokens = detail::nth_span(map.tokens, tokens_per_segment, pass.output_segment);
    pass.data = bind(data, rows, table_segments);
    pass.scales = bind(scales, scale_rows, table_segments);
    pass.zero_points = bind(zero_points, scale_rows, table_segments);
    pass.indices = bind(indices, pass.tokens, output_segments);
    pass.output = bind(output, pass.tokens, output_segments);
    pass.map = map;
    pass.map.block =
        detail::smaller(map.block, map.quant_length);  // The same blocks, in any index type.
    pass.map.tokens = pass.tokens.count;
    pass.map.first_token = pass.indices.remainder_bytes / (indices.row_stride_bits / 8);
    pass.map.first_row = rows.first;
    pass.map.rows = rows.count;
    pass.dispatch = pass.output_segment + 1 == output_segments ? last_ : full_;
    return pass;
  }

 private:
  friend constexpr Result<GatherPlan> plan_gather(const Policy&, const GatherRequest&) noexcept;

  constexpr void fill(detail::Checks& checks, const Policy& policy,
                      const GatherRequest& request) noexcept;

  [[nodiscard]] constexpr Binding bind(const GatherBuffer& buffer, Span<> rows,
                                       uint64_t segments) const noexcept {
    if (segments == 1) return rules_.bind(0, buffer.bytes);
    const uint64_t offset = detail::bytes_of(rows.first, buffer.row_stride_bits).value();
    const uint64_t bytes = detail::bytes_of(rows.count, buffer.row_stride_bits).value();
    // The last row has no stride after it.
    return rules_.bind(offset, detail::smaller(bytes, buffer.bytes - offset));
  }

  detail::GatherGeometry geometry_{};
  detail::BindingRules rules_{};
  Dispatch full_{};  // Of every output segment but the last.
  Dispatch last_{};
};

constexpr void GatherPlan::fill(detail::Checks& checks, const Policy& policy,
                                const GatherRequest& request) noexcept {
  checks.adopt(policy.error());
  detail::check_gather(checks, request, geometry_, *this);
  if (!checks.ok()) return;

  const GatherMap<uint64_t>& map = geometry_.map;
  const bool large = geometry_.output_elements >= detail::large_gather;
  const uint64_t wanted = (large ? 16U : 8U) / (request.output_type == ElementType::fp32 ? 2U : 1U);
  elements_per_thread = checks.positive(
      "elements per thread", request.elements_per_thread.value_or(detail::widest_run(map, wanted)));
  group_size = detail::check_group_size(checks, policy, request.group_size, large ? 128 : 256);
  const uint64_t tile = checks.positive("tile", Size{group_size} * elements_per_thread);
  const Size source = detail::source_span(geometry_, map.rows);
  const Size padded_output = round_up(geometry_.output_elements, tile);
  source_index = detail::width_for(detail::last_of(source).value());
  output_index = detail::width_for(detail::last_of(padded_output).value());
  const auto dispatch = [&](Dispatch& launches, uint64_t tokens) {
    const Size elements = Size{tokens} * geometry_.outer * map.row_elements;
    detail::InPlace::plan_dispatch(checks, policy, launches, {elements}, tile, group_size);
  };
  if (geometry_.output_elements == 0) {
    dispatch(last_, 0);  // A skip, once the kernel is found valid.
    return;
  }

  detail::check_bindings(checks, policy,
                         3U + (scales.bytes != 0 ? 1U : 0U) + (zero_points.bytes != 0 ? 1U : 0U));
  rules_ = detail::BindingRules{policy.limits()};
  rows_per_segment = map.rows;
  tokens_per_segment = map.tokens;
  table_segments = 1;
  output_segments = 1;

  const uint64_t max_index = index_max(policy.index());
  if (!source.fits(max_index) ||
      (data.bytes | scales.bytes | zero_points.bytes) > rules_.max_bytes) {
    rows_per_segment = detail::cut_table(checks, policy, rules_, geometry_, *this);
    table_segments = detail::divide_up(map.rows, rows_per_segment);
  }
  if (!padded_output.fits(max_index) || (output.bytes | indices.bytes) > rules_.max_bytes) {
    tokens_per_segment = detail::cut_output(checks, policy, rules_, geometry_, *this, tile);
    output_segments = detail::divide_up(map.tokens, tokens_per_segment);
  }
  dispatch(last_, map.tokens - (output_segments - 1) * tokens_per_segment);
  if (output_segments > 1) dispatch(full_, tokens_per_segment);
  checks.size("launch count",
              (Size{full_.size()} * (output_segments - 1) + last_.size()) * table_segments);
}

/// Plans a gather. The table and the output are cut where a binding requires it, and under `Split`
/// also where the kernel's index does; only a gather on axis 0 can be cut.
constexpr Result<GatherPlan> plan_gather(const Policy& policy,
                                         const GatherRequest& request) noexcept {
  return detail::Checks::build<GatherPlan>(
      [&](detail::Checks& checks, GatherPlan& plan) { plan.fill(checks, policy, request); });
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
