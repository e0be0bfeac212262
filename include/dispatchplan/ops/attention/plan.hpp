// Plans attention for decode and for ragged prefill, with grouped queries and split keys.
//
// A work item is one tile of a sequence's query rows against one split of its keys. The host writes
// the items into a table, and the grid has a group for each item and key head. If any sequence is
// split, every group writes partial results, and a second launch combines them.
//
// A plan that is made from a bound serves every step within it, since all that differs between
// steps is in the table. So a graph is captured once, and only its table is written for each step.
//
//     auto plan = plan_attention(policy, request, {key_lengths});
//     std::vector<int32_t> table(plan->table_entries);
//     auto written = plan->write_table({key_lengths}, table.data(), table.size());
#pragma once

#include "table.hpp"
#include "tensors.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The launches of an attention layer, and the table of each step.
///
/// The kernel "attention" has the request's `AttentionGrid`. Its tensors are "table", "q" [tokens,
/// heads, head_dim], "key_pool" and "value_pool", each followed by any scales, "page_table" for a
/// paged cache, and "output" [tokens, heads, value_dim].
///
/// If `work.is_split`, the first kernel is called "split_attention", and writes "partials" and
/// their `SplitStatistics` in place of the output. A second kernel, "combine_attention", then has
/// the tensors "table", the partial results and "output". With `AttentionGrid::items`, the partial
/// results have the outer shape [groups, query_rows], and "combine_attention" has token * heads +
/// head on x. With any other grid, their outer shape is [tokens, heads, splits], and
/// "combine_attention" has the tokens on x and the heads on y.
class AttentionPlan : public detail::AttentionLaunches, public AttentionTable {
  friend constexpr Result<AttentionPlan> plan_attention(const Policy&, const AttentionRequest&,
                                                        const AttentionStep&) noexcept;
  friend constexpr Result<AttentionPlan> plan_attention_bound(const Policy&,
                                                              const AttentionRequest&,
                                                              const AttentionBound&) noexcept;

  // Fills this newly constructed plan for `step`, or for `bound` if `step` is null.
  constexpr void plan(Checks& checks, const Policy& policy, const AttentionRequest& request,
                      SplitRule rule, const AttentionBound& bound,
                      const AttentionStep* step) noexcept {
    size_work(checks, policy, request, rule, bound, step);
    lay_out_table(checks);
    if (!checks.ok()) return;
    detail::plan_in_place(checks, policy, *this, [&](auto& job) {
      describe_job(checks, policy, {job, layer(), room(), table_entries});
    });
    detail::advise_on_attention(checks);
  }

  constexpr void describe_job(Checks& checks, const Policy& policy,
                              const detail::AttentionTensors& tensors) const noexcept {
    detail::AttentionProblem& job = tensors.job;
    const Size groups = layer().kv_heads * work.work_items;
    const Kernel main = tensors.main_kernel(work.is_split);
    is_dense() ? add_dense_kernel(job, main) : job.add_kernel(main, {job.add_axis(groups)});
    tensors.add_inputs(checks, policy);
    if (is_dense() || !work.is_split) tensors.check_spare_rows(checks);
    if (!work.is_split) return tensors.add_output();

    const Size tokens = room().tokens;
    const Shape rows =
        is_dense() ? Shape{tokens, layer().heads, work.splits} : Shape{groups, query_rows};
    tensors.add_partials(Access::write, rows, is_dense() ? tensors.tokens() : whole);
    if (is_dense()) {
      const Along token = job.add_axis(tokens);
      job.add_kernel(tensors.combining_kernel(), {token}, {job.add_axis(layer().heads)});
    } else {
      job.add_kernel(tensors.combining_kernel(), {job.add_axis(layer().heads * tokens)});
    }
    tensors.add_work_table();
    tensors.add_partials(Access::read, rows);
    tensors.add_output();
  }

  constexpr void add_dense_kernel(detail::AttentionProblem& job,
                                  const Kernel& main) const noexcept {
    const AttentionGrid grid = layer().kernel.grid;
    const bool has_tiles = grid == AttentionGrid::tiles_heads_splits && room().tokens != 0;
    const Along tokens =
        job.add_axis(has_tiles ? room().tokens / tile_tokens() + batch : room().tokens);
    const Along heads = job.add_axis(layer().kv_heads * ceil_div(packed(), query_rows));
    const Along splits = job.add_axis(work.splits);
    const bool is_turned = grid == AttentionGrid::heads_tokens_splits;
    job.add_kernel(main, {is_turned ? heads : tokens}, {is_turned ? tokens : heads}, {splits});
  }
};

/// Plans an attention layer for the exact sequence lengths of one forward pass. The plan is refused
/// if an offset anywhere in the cache would overflow the kernel's index type, since a page table
/// can send a group to any page. The time is linear in the sequences.
constexpr Result<AttentionPlan> plan_attention(const Policy& policy,
                                               const AttentionRequest& request,
                                               const AttentionStep& step) noexcept {
  return detail::split_where_it_fits<AttentionPlan>(
      request.split, [&](Checks& checks, AttentionPlan& made, SplitRule rule) {
        made.plan(checks, policy, request, rule, {}, &step);
      });
}

/// Plans an attention layer with one grid and one workspace that serve every step within `bound`,
/// as a captured graph needs. For each step, call the plan's `write_table`.
constexpr Result<AttentionPlan> plan_attention_bound(const Policy& policy,
                                                     const AttentionRequest& request,
                                                     const AttentionBound& bound) noexcept {
  return detail::split_where_it_fits<AttentionPlan>(
      request.split, [&](Checks& checks, AttentionPlan& made, SplitRule rule) {
        made.plan(checks, policy, request, rule, bound, nullptr);
      });
}

DISPATCHPLAN_END_NAMESPACE
