// Plans a lookup in a block-quantized table.
#pragma once

#include "cut.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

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
  uint64_t elements_per_thread = 0;  ///< If chosen: consecutive, within one row and one block.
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
    GatherPass pass;
    pass.table_segment = i / output_segments;
    pass.output_segment = i % output_segments;
    const Span<> rows = detail::nth_span(map_.rows, rows_per_segment, pass.table_segment);
    const Span<> scale_rows = {rows.first / rows_per_scale_row_,
                               detail::divide_up(rows.count, rows_per_scale_row_)};
    pass.tokens = detail::nth_span(map_.tokens, tokens_per_segment, pass.output_segment);
    pass.data = bind(data, rows, table_segments);
    pass.scales = bind(scales, scale_rows, table_segments);
    pass.zero_points = bind(zero_points, scale_rows, table_segments);
    pass.indices = bind(indices, pass.tokens, output_segments);
    pass.output = bind(output, pass.tokens, output_segments);
    pass.map = map_;
    pass.map.tokens = pass.tokens.count;
    pass.map.first_token = pass.indices.remainder_bytes / (indices.row_stride_bits / 8);
    pass.map.first_row = rows.first;
    pass.map.rows = rows.count;
    pass.dispatch = pass.output_segment + 1 == output_segments ? last_ : full_;
    return pass;
  }

 private:
  friend constexpr Result<GatherPlan> plan_gather(const Policy&, const GatherRequest&) noexcept;

  [[nodiscard]] constexpr Binding bind(const GatherBuffer& buffer, Span<> rows,
                                       uint64_t segments) const noexcept {
    if (segments == 1) return rules_.bind(0, buffer.bytes);
    const uint64_t offset = detail::bytes_of(rows.first, buffer.row_stride_bits).value();
    const uint64_t bytes = detail::bytes_of(rows.count, buffer.row_stride_bits).value();
    return rules_.bind(
        offset, detail::smaller(bytes, buffer.bytes - offset));  // No stride after the last row.
  }

  GatherMap<uint64_t> map_{};
  uint64_t rows_per_scale_row_ = 1;
  detail::BindingRules rules_{};
  Dispatch full_{};  // Of every output segment but the last.
  Dispatch last_{};
};

namespace detail {

/// As many elements as one 16-byte store holds, if rows and blocks are made of such runs.
constexpr uint64_t elements_per_thread(const GatherMap<uint64_t>& map,
                                       ElementType output) noexcept {
  const uint64_t lengths = map.quant_stride == 1 ? map.quant_length | map.block : 0;
  return lowest_bit(map.row_elements | lengths | 128 / bits_of(output));
}

}  // namespace detail

/// Plans a gather. The table and the output are cut where a binding requires it, and under `Split`
/// also where the kernel's index does; only a gather on axis 0 can be cut.
constexpr Result<GatherPlan> plan_gather(const Policy& policy,
                                         const GatherRequest& request) noexcept {
  detail::Checks checks;
  checks.adopt(policy.error());
  GatherPlan plan;
  const detail::GatherGeometry geometry = detail::check_gather(checks, request, plan);
  if (!checks.ok()) return checks.error();

  const GatherMap<uint64_t>& map = geometry.map;
  plan.elements_per_thread = checks.positive(
      "elements per thread",
      request.elements_per_thread.value_or(detail::elements_per_thread(map, request.output_type)));
  plan.group_size = detail::check_group_size(checks, policy, request.group_size);
  const uint64_t tile = checks.positive("tile", Size{plan.group_size} * plan.elements_per_thread);
  plan.source_index = detail::width_for(detail::last_source_offset(geometry, map.rows).value());
  plan.output_index =
      detail::width_for(detail::last_of(round_up(geometry.output_elements, tile)).value());
  const auto dispatch = [&](uint64_t tokens) {
    const auto launches = policy.plan_dispatch({Size{tokens} * geometry.outer * map.row_elements},
                                               {tile}, {plan.group_size});
    checks.adopt(launches.error());
    return *launches;
  };
  if (geometry.output_elements == 0) {
    dispatch(0);  // A skip, once the kernel is found valid.
    return checks.result(plan);
  }

  detail::check_bindings(
      checks, policy,
      3U + (plan.scales.bytes != 0 ? 1U : 0U) + (plan.zero_points.bytes != 0 ? 1U : 0U));
  plan.rules_ = detail::BindingRules{policy.limits()};
  plan.rows_per_segment = detail::cut_table(checks, policy, plan.rules_, geometry, plan);
  plan.tokens_per_segment = detail::cut_output(checks, policy, plan.rules_, geometry, plan, tile);
  plan.table_segments = detail::divide_up(map.rows, plan.rows_per_segment);
  plan.output_segments = detail::divide_up(map.tokens, plan.tokens_per_segment);
  plan.rows_per_scale_row_ = geometry.rows_per_scale_row;
  plan.map_ = map;
  plan.map_.block =
      detail::smaller(map.block, map.quant_length);  // The same blocks, in any index type.

  const Size padded_output =
      round_up(Size{plan.tokens_per_segment} * geometry.outer * map.row_elements, tile);
  detail::check_offset(checks, policy, "last source offset",
                       detail::last_source_offset(geometry, plan.rows_per_segment));
  detail::check_offset(checks, policy, "last padded output offset", detail::last_of(padded_output));
  detail::check_offset(checks, policy, "number of indices", plan.tokens_per_segment);
  detail::check_offset(checks, policy, "table rows", map.rows);
  detail::check_offset(checks, policy, "longest table stride",
                       detail::larger(detail::larger(map.row_elements, map.row_stride),
                                      detail::larger(map.quant_length, map.quant_stride)));

  plan.last_ = dispatch(map.tokens - (plan.output_segments - 1) * plan.tokens_per_segment);
  if (plan.output_segments > 1) plan.full_ = dispatch(plan.tokens_per_segment);
  checks.size("launch count",
              (Size{plan.full_.size()} * (plan.output_segments - 1) + plan.last_.size()) *
                  plan.table_segments);
  return checks.result(plan);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
