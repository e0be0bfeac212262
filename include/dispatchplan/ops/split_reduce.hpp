// Plans a reduction of each row whose partial result is more than one number: the maximum and the
// sum of a softmax, the value and the index of an argmax, or the candidates of a top-k.
//
// Short or many rows get a group each, which is fitted to their length. Few long rows are split,
// and a second launch combines the partial results of each row in a fixed order.
//
//     auto plan = plan_top_k(policy, {sequences, vocabulary}, 40);
#pragma once

#include "../planner/partials.hpp"
#include "../planner/plan.hpp"
#include "../planner/splitter.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The rows to reduce, and the kernel that reduces them. `rows` and `length` are required.
struct RowsRequest {
  Size rows;    ///< The number of rows, each of which is reduced by itself.
  Size length;  ///< The number of items in each row.
  ElementType type = ElementType::fp32;  ///< The type of the input.
  /// The rule by which a long row is split among several groups. A fixed size counts items, and
  /// must be whole tiles.
  SplitRule split = splits::fill_device;
  /// The threads of a group. By default they are a power of two that suits the length of a row. If
  /// `max_group_size` is above 256 and the rule is `fill_device`, they also suit the number of
  /// rows.
  OptionalSize group_size = {};
  /// The items that each thread takes at a time. A tile is this many times the group size.
  Size items_per_thread = 8;
  /// The elements from one row of the input to the next, by default `length`.
  OptionalSize row_stride_elements = {};
  /// Whether the kernels add each tensor's `Binding::remainder_bytes` to their offsets, so that a
  /// part of the job need not start where the device can bind a buffer.
  bool adds_remainders = false;
  OptionalSize max_workspace_bytes = {};  ///< The most bytes that the partial results may take.
  /// The most threads that the planner may choose, if `group_size` is left out. More than 256 are
  /// quicker for rows of some thousand items, and for many long rows.
  Size max_group_size = 256;
};

/// One tensor of a reduction's partial or final results, which has `count` values for each row, or
/// for each split of a row.
struct PayloadField {
  const char* name = "";  ///< The name by which the plan's launches list the tensor. Use a literal.
  ElementType type = ElementType::fp32;  ///< The type of the tensor's elements.
  Size count = 1;  ///< The number of values for each row or split, such as the k of a top-k.
};

/// The tensors that pass from a split reduction's first launch to its second, and its results.
struct Payload {
  /// The tensors of partial results, which lie in the workspace and are each [rows, splits, count].
  List<PayloadField, 3> partials;
  List<PayloadField, 3> results;  ///< The tensors of final results, which are each [rows, count].
  /// Whether the second launch reads the input again, as a softmax does to scale it. That launch
  /// then has a group for each split, and each group combines all the partials of its row.
  bool rereads_input = false;
};

/// The launches of a reduction. Each launch has a group for every row on x, and one for every split
/// on y if it reads the input.
///
/// With one split, the kernel "reduce" reads "input" and writes the results. Otherwise "split"
/// reads "input" and writes the partials, and "combine" reads those and writes the results.
///
/// If the policy allows pieces, a row that is too long for one binding or the index type is cut
/// between its splits. A kernel that reads the input is then called "split_piece" or
/// "combine_piece". Its rows have `piece.shape[1]` items, of which the first is item
/// `piece.first[1]` of the whole row.
class RowsPlan : public ProblemPlan<2, 12> {
 public:
  uint64_t splits = 0;  ///< The splits of each row, which are 1 if it stays whole. None is empty.
  uint64_t items_per_split = 0;  ///< The items in each split but the last, which may have fewer.

 private:
  friend constexpr Result<RowsPlan> plan_split_reduce(const Policy&, const RowsRequest&,
                                                      const Payload&) noexcept;

  // The most items that one launch can reach of a row.
  static constexpr Size longest_row(const Policy& policy, ElementType type) noexcept {
    const uint64_t bits = detail::larger(bits_of(type), uint32_t{1});
    return detail::smaller(detail::BindingRules{policy.limits()}.most_rows(bits),
                           index_max(policy.offset_width()));
  }

  // Chooses the group size for a valid request. The answer and `most` are powers of two.
  static constexpr Size wanted_threads(const Limits& limits, const RowsRequest& request,
                                       Size most) noexcept {
    const Size subgroup = max_of(limits.subgroup_size, 1);
    const Size row_threads = ceil_div(request.length, request.items_per_thread);
    // The smallest group, from a subgroup up to `threads`, that covers a row in so many `tiles`.
    const auto covering = [&](Size threads, Size tiles) {
      while (max_of(ceil_div(row_threads, tiles), subgroup).fits(threads / 2)) {
        threads = threads / 2;
      }
      return threads;
    };
    Size usual = covering(min_of(most, 256), 1);
    if (request.split.by == detail::SplitBy::size) {
      // A fixed size must be whole tiles, which a smaller group may give.
      while (request.split.value % (usual * request.items_per_thread) != 0 &&
             subgroup.fits(usual / 2)) {
        usual = usual / 2;
      }
      return usual;
    }
    // A row of up to two tiles of the largest group is done sooner than a second launch could
    // start.
    const bool is_short = row_threads.fits(most * 2);
    if (request.split.by == detail::SplitBy::count)
      return is_short || !detail::may_split(request.split) ? covering(most, 1) : usual;
    const Size cores = Splitter::cores_of(limits);
    // With more than four rows for each core, the groups of a core hide each other's waits. Idle
    // threads would then only take their room, so a group loops over three tiles.
    if (detail::less(cores * 4, request.rows)) return max_of(covering(most, 3), usual);
    return is_short || detail::less(cores, request.rows * 3) ? covering(most, 1) : usual;
  }

  // Validates the request, chooses the group size and the split, and plans into this newly
  // constructed plan. If it `is_cut`, a row may be cut into pieces between its splits.
  constexpr void plan(Checks& checks, const Policy& policy, const RowsRequest& request,
                      const Payload& payload, SplitRule rule, bool is_cut) noexcept {
    checks.adopt(policy.error());
    const Size rows = checks.size("rows", request.rows);
    const Size length = checks.size("row length", request.length);
    const Size each = checks.positive("items per thread", request.items_per_thread);
    checks.at_least(ErrorCode::too_small, "row stride",
                    request.row_stride_elements.value_or(length),
                    detail::less(1, rows) ? length.unchecked() : 0, "it spans a whole row");
    checks.at_most(ErrorCode::too_large, "fields of a payload",
                   max_of(payload.partials.given(), payload.results.given()), 3,
                   "merge some fields");
    Size partial_bytes = 0;
    for (const PayloadField& field : payload.partials) {
      partial_bytes = partial_bytes + field.count * ceil_div(checks.bits("type", field.type), 8);
    }
    checks.at_least(ErrorCode::too_small, "number of partial fields", payload.partials.size(), 1,
                    "name what a split leaves for the second launch");
    Size result_values = 0;
    for (const PayloadField& field : payload.results) {
      result_values = result_values + field.count;
    }

    Kernel kernel = Kernel{"reduce"}.with_tile({1});
    kernel.adds_remainders = request.adds_remainders;
    kernel.power_of_two_group = !request.group_size.given();
    const Size most = checks.positive("max_group_size", request.max_group_size);
    if (!checks.ok()) return;
    kernel.group_size.x =
        request.group_size.given()
            ? request.group_size.value_or(0)
            : wanted_threads(policy.limits(), request, fit_group_size(policy, kernel, most));
    const Size tile = each * checks.positive("group size", kernel.group_size.x);
    const Size item_bytes = ceil_div(checks.bits("type", request.type), 8);
    SplitWork work = {tile, item_bytes, partial_bytes, 1, request.max_workspace_bytes};
    work.merged_at_once = kernel.group_size.x;
    const Splitter splitter{checks, policy, kernel, rule, work};
    if (!checks.ok()) return;
    // Splitting pays only while a row's partials are much smaller than the row.
    const Size most_splits = max_of(length * item_bytes / max_of(partial_bytes * 4, 1), 1);
    items_per_split = checks.size(
        "items per split",
        splitter.choose(1, [&](uint64_t) { return SerialRun{length, rows}; }, rows * most_splits));
    if (is_cut && rule.by == detail::SplitBy::device) {
      // Each piece runs by itself, so it needs enough splits to fill the device, if they have room.
      // So aim at 256 splits in the longest piece, and at no fewer than two.
      const Size longest = longest_row(policy, request.type);
      const Size afforded = min_of(splitter.affordable_items() / max_of(rows, 1), most_splits);
      const Size wanted_items = max_of(longest / 256, ceil_div(length, max_of(afforded, 1)));
      const Size tiles = max_of(min_of(ceil_div(wanted_items, tile), longest / 2 / tile), 1);
      items_per_split = min_of(items_per_split, tiles * tile).unchecked();
    }
    splits = count_splits(length, items_per_split).unchecked();

    const Size rows_with_results =
        checks.size("values of the results", result_values) == 0 ? 0 : rows;
    detail::plan_in_place(checks, policy, *this, [&](auto& job) {
      describe_job(job, request, payload, kernel, rows_with_results, is_cut && splits > 1);
    });
  }

  // The first axis of the work is the rows. The second counts a row's items if rows are cut into
  // pieces, and otherwise its splits.
  constexpr void describe_job(Problem<2, 12>& job, const RowsRequest& request,
                              const Payload& payload, Kernel kernel, Size rows,
                              bool is_cut) const noexcept {
    const Along row = job.add_axis(rows);
    const Along second = is_cut ? job.add_axis(request.length) : job.add_axis(splits, size_max);
    const Along split = second.per(is_cut ? items_per_split : 1);
    const Along item = is_cut ? second : whole.padded_to(items_per_split);
    job.max_workspace_bytes = request.max_workspace_bytes;
    kernel.names_split_axes = is_cut;
    const auto add_input = [&] {
      job.add_tensor("input", Access::read, request.type, {rows, request.length}, {row, item})
          .strides = {request.row_stride_elements.value_or(request.length), 1};
    };
    const auto add_partials = [&](Access access, const Along& walk) {
      for (const PayloadField& field : payload.partials) {
        job.add_tensor(field.name, access, field.type, {rows, splits, field.count},
                       {row, walk, whole})
            .is_workspace = true;
      }
    };
    if (splits > 1) {
      kernel.name = is_cut ? "split_piece" : "split";
      job.add_kernel(kernel, {row}, {split});
      add_input();
      add_partials(Access::write, split);
      kernel.name = is_cut && payload.rereads_input ? "combine_piece" : "combine";
    }
    payload.rereads_input ? job.add_kernel(kernel, {row}, {split}) : job.add_kernel(kernel, {row});
    if (splits == 1 || payload.rereads_input) add_input();
    if (splits > 1) add_partials(Access::read, whole);
    for (const PayloadField& field : payload.results) {
      const bool follows_input =
          payload.rereads_input && (!is_cut || field.count == request.length);
      job.add_tensor(field.name, Access::write, field.type, {rows, field.count},
                     {row, follows_input ? item : whole});
    }
  }
};

/// Plans a reduction of each row whose partial and final results are the tensors of `payload`. A
/// long row is split among groups, and a second launch combines their results. A row without items
/// still gets its results written.
constexpr Result<RowsPlan> plan_split_reduce(const Policy& policy, const RowsRequest& request,
                                             const Payload& payload) noexcept {
  Result<RowsPlan> plan = detail::split_where_it_fits<RowsPlan>(
      request.split, [&](Checks& checks, RowsPlan& made, SplitRule rule) {
        made.plan(checks, policy, request, payload, rule, false);
      });
  // Only a row near the limit is cut, since its pieces need kernels of their own.
  if (!plan && detail::passes(policy.error()) && policy.allows_pieces() &&
      detail::may_split(request.split) &&
      detail::less(RowsPlan::longest_row(policy, request.type) / 2, request.length)) {
    plan = detail::build<RowsPlan>([&](Checks& checks, RowsPlan& made) {
      made.plan(checks, policy, request, payload, request.split, true);
    });
  }
  return plan;
}

/// Plans a softmax of each row, into "output", which has the input's type. The partials are
/// "maxima" and "sums".
constexpr Result<RowsPlan> plan_softmax(const Policy& policy, const RowsRequest& request) noexcept {
  const ElementType wide = partial_type_of(request.type);
  return plan_split_reduce(
      policy, request,
      {{{"maxima", wide}, {"sums", wide}}, {{"output", request.type, request.length}}, true});
}

/// Plans the search for the `k` largest items of each row. The results are their "values" and their
/// "indices", which have 32 bits if a row's length allows it. The partials are "partial_values" and
/// "partial_indices". A split with fewer than `k` items must pad its partials.
constexpr Result<RowsPlan> plan_top_k(const Policy& policy, const RowsRequest& request,
                                      Size k) noexcept {
  Checks checks;
  checks.adopt(policy.error());
  const uint64_t length = checks.size("row length", request.length);
  checks.at_most(ErrorCode::too_large, "k", k, request.rows == 0 ? size_max : length,
                 "a row has no more items than that");
  if (!checks.ok()) return checks.error();
  const ElementType index = length <= INT32_MAX ? ElementType::i32 : ElementType::i64;
  return plan_split_reduce(policy, request,
                           {{{"partial_values", request.type, k}, {"partial_indices", index, k}},
                            {{"values", request.type, k}, {"indices", index, k}}});
}

/// Plans the search for the largest item of each row, which is a top-k of 1 with the same tensors.
constexpr Result<RowsPlan> plan_argmax(const Policy& policy, const RowsRequest& request) noexcept {
  Checks checks;
  checks.adopt(policy.error());
  checks.at_least(ErrorCode::too_small, "row length", request.length, request.rows == 0 ? 0 : 1,
                  "an empty row has no largest item");
  return checks.ok() ? plan_top_k(policy, request, 1) : checks.error();
}

DISPATCHPLAN_END_NAMESPACE
