// Plans a lookup in a block-quantized table, such as an embedding.
//
// A vocabulary's table is often larger than one binding, and its offsets pass 32 bits even for one
// token. The host does not know which rows the indices name. So the planner cuts the table into
// segments of whole rows, and runs a pass over all indices for each segment. A pass writes only the
// rows that its segment holds. An output that is too large is cut in the same way.
//
//     GatherRequest lookup;
//     lookup.data_shape = {vocabulary, hidden};
//     lookup.indices_shape = {tokens};
//     lookup.format = formats::q4_0;
//     auto plan = plan_gather(policy, lookup);
#pragma once

#include "../../planner/view.hpp"
#include "cut.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// From this many output elements on, a thread stores 32 bytes instead of 16, in groups of 128
/// instead of 256. A small gather needs many threads; a large one waits on each thread's chain of
/// loads. On an H100 the two settings are equally fast near this size.
inline constexpr uint64_t large_gather = uint64_t{1} << 22;

/// The most consecutive elements that a thread can take, up to the power of two `wanted`. The count
/// divides the rows and the blocks, so that a thread needs only one index and one scale.
constexpr uint64_t widest_run(const GatherMap<uint64_t>& map, uint64_t wanted) noexcept {
  const uint64_t lengths = map.quant_stride == 1 ? map.quant_length | map.block : 0;
  return lowest_bit(map.row_elements | lengths | wanted);
}

}  // namespace detail

/// The work of one table segment on one output segment. Bind these ranges, pass `map` to the
/// kernel, and launch `dispatch`, whose items are the output segment's elements, counted flat.
/// That is one launch, unless the request says `takes_base`. The sum of the base and an item always
/// fits the kernel's index.
struct GatherPass {
  uint64_t table_segment = 0;   ///< The segment of the table that the pass reads, counted from 0.
  uint64_t output_segment = 0;  ///< The segment of the output that the pass writes, counted from 0.
  Span<> tokens = {};  ///< The run of the request's indices whose output this pass may write.
  Binding data = {};   ///< The range to bind of the buffer that holds the table's codes.
  /// The range to bind of the scales, or an empty range if there are none.
  Binding scales = {};
  Binding zero_points = {};      ///< The range to bind of the zero points, or an empty one.
  Binding indices = {};          ///< The range to bind of the indices' buffer.
  Binding output = {};           ///< The range to bind of the output's buffer.
  GatherMap<uint64_t> map = {};  ///< The numbers to pass to the kernel.
  Dispatch dispatch = {};        ///< The launches of the pass.
};

/// The plan of a gather, as a range of `GatherPass`, which is empty if the output is. Usually there
/// is one pass. A table or an output that is too large for one binding is cut into segments. Each
/// pair of a table segment and an output segment is then a pass, which writes only the rows that it
/// holds, so passes may run in any order.
class GatherPlan : public GatherTensors, public detail::Range<GatherPlan> {
 public:
  /// The consecutive elements that each thread writes. Unless the caller pinned the count, they lie
  /// in one row, and in one block if the last axis is quantized.
  uint64_t elements_per_thread = 0;
  uint64_t group_size = 0;  ///< The threads of each group.
  /// The narrowest index type that would hold every offset into the table if it were not cut.
  IndexWidth source_index = IndexWidth::i32;
  /// The narrowest index type that would hold every offset into the output if it were not cut.
  IndexWidth output_index = IndexWidth::i32;
  uint64_t table_segments = 0;      ///< The segments of the table, which are 1 if it fits whole.
  uint64_t rows_per_segment = 0;    ///< The rows in each segment of the table but the last.
  uint64_t output_segments = 0;     ///< The segments of the output, which are 1 if it fits whole.
  uint64_t tokens_per_segment = 0;  ///< The indices in each segment of the output but the last.

  /// The number of passes, which is `table_segments` times `output_segments`.
  [[nodiscard]] constexpr uint64_t size() const noexcept {
    return table_segments * output_segments;
  }

  /// Returns pass i, for i < size(). The passes that read one table segment follow each other.
  constexpr GatherPass operator[](uint64_t i) const noexcept {
    detail::require_index(i, size());
    const GatherMap<uint64_t>& map = geometry_.map;
    const uint64_t per_scale_row = geometry_.rows_per_scale_row;
    GatherPass pass;
    pass.table_segment = i / output_segments;
    pass.output_segment = i % output_segments;
    const Span<> rows = detail::nth_span(map.rows, rows_per_segment, pass.table_segment);
    const Span<> scale_rows = {rows.first / per_scale_row,
                               detail::divide_up(rows.count, per_scale_row)};
    pass.tokens = detail::nth_span(map.tokens, tokens_per_segment, pass.output_segment);
    pass.data = bind(data, rows, table_segments, is_stored_in_segments_);
    pass.scales = bind(scales, scale_rows, geometry_.rows_share_scales ? 1 : table_segments,
                       is_stored_in_segments_);
    pass.zero_points = bind(zero_points, scale_rows, table_segments, is_stored_in_segments_);
    pass.indices = bind(indices, pass.tokens, output_segments);
    pass.output = bind(output, pass.tokens, output_segments);
    pass.map = map;
    // A block longer than the quantized axis acts like that whole axis, whose length fits any index
    // type.
    pass.map.block = detail::smaller(map.block, map.quant_length);
    pass.map.tokens = pass.tokens.count;
    pass.map.first_token = pass.indices.remainder_bytes / (indices.row_stride_bits / 8);
    pass.indices.remainder_bytes = 0;  // The map holds the gap, so nothing may add it again.
    pass.map.first_row = rows.first;
    pass.map.rows = rows.count;
    pass.dispatch = pass.output_segment + 1 == output_segments ? last_ : full_;
    return pass;
  }

  /// The number of launches of all passes, for `launches(plan)`.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept {
    return launches_per_segment() * table_segments;
  }

  /// Launch i of the kernel "gather", for `launches(plan)`. Its piece is (table rows, tokens), and
  /// its tensors are "data", then "scales", "zero_points" and "table_scale" if there are any,
  /// "indices" and "output".
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    detail::require_index(i, launch_count());
    const uint64_t within = i % launches_per_segment();
    const uint64_t per_pass = full_.size();
    const uint64_t part = i / launches_per_segment() * output_segments + within / per_pass;
    const GatherPass pass = (*this)[part];
    KernelLaunch next{
        "gather",
        pass.dispatch[within % per_pass],
        i == 0,
        part,
        {{pass.map.first_row, pass.tokens.first}, {pass.map.rows, pass.tokens.count}}};
    next.tensors.push_back({"data", Access::read, pass.data});
    if (scales.bytes != 0) next.tensors.push_back({"scales", Access::read, pass.scales});
    if (zero_points.bytes != 0)
      next.tensors.push_back({"zero_points", Access::read, pass.zero_points});
    for (TensorRange& of_table : next.tensors) {
      of_table.segment = is_stored_in_segments_ ? pass.table_segment : 0;
    }
    if (geometry_.rows_share_scales && scales.bytes != 0) next.tensors[1].segment = 0;
    if (has_table_scale_) next.tensors.push_back({"table_scale", Access::read, rules_.bind(0, 4)});
    next.tensors.push_back({"indices", Access::read, pass.indices});
    next.tensors.push_back({"output", Access::write, pass.output});
    return next;
  }

 private:
  friend constexpr Result<GatherPlan> plan_gather(const Policy&, const GatherRequest&) noexcept;

  // Plans the request into this newly constructed plan, for a kernel that `takes_base` or does not.
  DISPATCHPLAN_FLATTEN constexpr void plan(Checks& checks, const Policy& policy,
                                           const GatherRequest& request, bool takes_base) noexcept;

  // The launches of one table segment. Only its last pass can have fewer than the others.
  [[nodiscard]] constexpr uint64_t launches_per_segment() const noexcept {
    return empty() ? 0 : full_.size() * (output_segments - 1) + last_.size();
  }

  // The range of some `rows` of a buffer that is cut into `segments`, which may each be a buffer.
  [[nodiscard]] DISPATCHPLAN_INLINE constexpr Binding bind(
      const GatherBuffer& buffer, Span<> rows, uint64_t segments,
      bool is_own_buffer = false) const noexcept {
    if (segments == 1) return rules_.bind(0, buffer.bytes);
    const uint64_t offset = detail::bytes_of(rows.first, buffer.row_stride_bits).unchecked();
    const uint64_t bytes = detail::bytes_of(rows.count, buffer.row_stride_bits).unchecked();
    // The last row has no stride after it.
    return rules_.bind(is_own_buffer ? 0 : offset, detail::smaller(bytes, buffer.bytes - offset));
  }

  detail::GatherGeometry geometry_{};
  detail::BindingRules rules_{};
  bool is_stored_in_segments_ = false;
  bool has_table_scale_ = false;
  Dispatch full_{};  // The launches of every output segment but the last.
  Dispatch last_{};
};

constexpr void GatherPlan::plan(Checks& checks, const Policy& policy, const GatherRequest& request,
                                bool takes_base) noexcept {
  checks.adopt(policy.error());
  detail::check_gather(checks, request, geometry_, *this);
  if (!checks.ok()) return;

  const GatherMap<uint64_t>& map = geometry_.map;
  const bool large = geometry_.output_elements >= detail::large_gather;
  const uint64_t wanted = (large ? 16U : 8U) / (request.output_type == ElementType::fp32 ? 2U : 1U);
  elements_per_thread = checks.positive(
      "elements per thread", request.elements_per_thread.value_or(detail::widest_run(map, wanted)));
  group_size = checks.positive(
      "group size", request.group_size.value_or(policy.fit_group_size(large ? 128 : 256)));
  const uint64_t tile = checks.positive("tile", Size{group_size} * elements_per_thread);
  const uint64_t stored_rows =
      checks.positive("rows per segment", request.rows_per_segment.value_or(size_max));
  const Size source = detail::source_span(geometry_, map.rows);
  const Size padded_output = round_up(geometry_.output_elements, tile);
  source_index = detail::width_for(detail::last_of(source).unchecked());
  output_index = detail::width_for(detail::last_of(padded_output).unchecked());
  const auto dispatch = [&](uint64_t tokens) {
    const Size elements = Size{tokens} * geometry_.outer * map.row_elements;
    return checks.take(policy.plan_dispatch({elements}, {tile}, {group_size}));
  };
  if (geometry_.output_elements == 0) {
    dispatch(0);  // The plan is empty, but the kernel must still be valid.
    return;
  }

  has_table_scale_ = request.format.has_table_scale;
  detail::check_bindings(checks, policy.limits(),
                         (has_table_scale_ ? 4U : 3U) + (scales.bytes != 0 ? 1U : 0U) +
                             (zero_points.bytes != 0 ? 1U : 0U));
  rules_ = detail::BindingRules{policy.limits()};
  rows_per_segment = map.rows;
  tokens_per_segment = map.tokens;
  table_segments = 1;

  const uint64_t max_index = index_max(policy.index_width());
  is_stored_in_segments_ = request.rows_per_segment.given();
  if (is_stored_in_segments_) {
    rows_per_segment = detail::check_stored_rows(checks, policy, geometry_, *this, stored_rows);
    table_segments = detail::divide_up(map.rows, rows_per_segment);
  } else if (!source.fits(max_index) ||
             (data.bytes | scales.bytes | zero_points.bytes) > rules_.max_bytes) {
    rows_per_segment = detail::cut_table(checks, policy, rules_, geometry_, *this);
    table_segments = detail::divide_up(map.rows, rows_per_segment);
  }
  if (!padded_output.fits(max_index) || (output.bytes | indices.bytes) > rules_.max_bytes) {
    tokens_per_segment = detail::cut_output(checks, policy, geometry_, *this, tile, takes_base);
  }
  full_ = dispatch(tokens_per_segment);
  if (full_.size() > 1 && !takes_base) {
    // Without a base, a segment cannot have several launches, so cut the output further.
    const uint64_t most = full_[0].extent.x;
    tokens_per_segment = detail::cut_output(checks, policy, geometry_, *this, tile, false, most);
    checks.at_most(Exceeded::grid, "elements of the smallest aligned part of the output",
                   Size{tokens_per_segment} * geometry_.outer * map.row_elements, most,
                   "let the kernel fold, or say takes_base");
    full_ = dispatch(tokens_per_segment);
  }
  output_segments = detail::divide_up(map.tokens, tokens_per_segment);
  last_ = output_segments == 1 ? full_
                               : dispatch(map.tokens - (output_segments - 1) * tokens_per_segment);
  checks.size("launch count",
              (Size{full_.size()} * (output_segments - 1) + last_.size()) * table_segments);
  for (GatherBuffer* buffer : {&data, &scales, &zero_points, &indices, &output}) {
    buffer->bytes = checks.size("buffer bytes", rules_.allocated(buffer->bytes));
  }
}

/// Plans a lookup of rows in a quantized table. A table or an output that is too large for one
/// binding is cut into parts. If the policy allows pieces, so is a table or an output whose offsets
/// would overflow the kernel's index type. Only a gather on axis 0 can be cut.
constexpr Result<GatherPlan> plan_gather(const Policy& policy,
                                         const GatherRequest& request) noexcept {
  return detail::build<GatherPlan>([&](Checks& checks, GatherPlan& made) {
    made.plan(checks, policy, request, request.takes_base);
    if (checks.ok() || request.takes_base) return;
    // Advise `takes_base` only if that would mend the refusal.
    Checks with_base;
    GatherPlan{}.plan(with_base, policy, request, true);
    if (!with_base.ok()) return;
    checks.advise(checks.error().code,
                  "no cut at aligned tokens fits; say takes_base if the kernel adds launch.base "
                  "and map.first_token");
  });
}

DISPATCHPLAN_END_NAMESPACE
