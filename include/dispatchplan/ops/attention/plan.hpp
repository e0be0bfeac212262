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

#include "../../planner/plan.hpp"
#include "work.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The launches of an attention layer, and the table of each step.
///
/// The kernel "attention" has item * kv_heads + key head on x. Its
/// tensors are "table", "q" [tokens, heads, head_dim], "key_pool", "value_pool", "page_table"
/// [batch, table_columns] for a paged cache, and "output" [tokens, heads, value_dim].
///
/// If `work.is_split`, that kernel is called "split_attention", and writes "partials"
/// [groups, query_rows, value_dim] and "log_sums" [groups, query_rows] in place of the output.
/// The kernel "combine_attention" then has token * heads + head on x, and the tensors "table",
/// "partials", "log_sums" and "output".
class AttentionPlan : public ProblemPlan<2, 12>, public AttentionTable {
  friend constexpr Result<AttentionPlan> plan_attention(const Policy&, const AttentionRequest&,
                                                        const AttentionStep&) noexcept;
  friend constexpr Result<AttentionPlan> plan_attention_bound(const Policy&,
                                                              const AttentionRequest&,
                                                              const AttentionBound&) noexcept;

  // Plans a `step`, or else a `bound`, into this default plan.
  constexpr void plan(Checks& checks, const Policy& policy, const AttentionRequest& request,
                      SplitRule rule, const AttentionBound& bound,
                      const AttentionStep* step) noexcept {
    size_work(checks, policy, request, rule, bound, step);
    const KvCache& cache = request.cache;
    checks.at_least(ErrorCode::too_small, "page stride",
                    cache.page_stride_elements.value_or(size_max),
                    checks.size("elements of a page",
                                cache.page_tokens * request.kv_heads *
                                    max_of(request.head_dim, request.value_dim.value_or(0))),
                    "it spans a whole page");
    if (!checks.ok()) return;
    detail::plan_in_place(checks, policy, *this, [&](auto& job) { describe_job(job, request); });
    checks.advise(ErrorCode::index_limit,
                  "any group may reach all of a tensor, however short its sequence; use a wider "
                  "index type or cache.limit, a smaller pool or fewer tokens");
    checks.advise(Exceeded::buffer_size,
                  "any group may reach all of a tensor, however short its sequence; use a smaller "
                  "pool, fewer tokens or fewer splits");
    checks.advise(ErrorCode::too_large, "raise max_workspace_bytes, or use fewer splits");
    checks.advise(Exceeded::grid,
                  "let the kernels fold, or use fewer tokens or fewer splits; unsplit keys can "
                  "also run in pieces, if the kernel says takes_base");
  }

  constexpr void describe_job(Problem<2, 12>& job, const AttentionRequest& request) const noexcept {
    const KvCache& cache = request.cache;
    const Size key_tile = request.kernel.key_tile;
    const Size value_dim = request.value_dim.value_or(request.head_dim);
    const Size groups = request.kv_heads * work.work_items;
    const Along group = job.add_axis(groups);
    job.max_workspace_bytes = request.max_workspace_bytes;
    // A sequence's last query tile may start at the step's last token.
    const Along tokens = whole.padded_to(ceil_div(query_rows, packed_) + tokens_);
    const auto add_pool = [&](const char* name, Size dim) {
      const Size row = request.kv_heads * dim;
      Tensor& pool =
          job.add_tensor(name, Access::read, cache_.type, {cache.pages, cache.page_tokens, row},
                         {whole, whole.padded_to(cache.is_paged ? 1 : key_tile), whole});
      pool.strides = {cache.page_stride_elements.value_or(cache.page_tokens * row), row, 1};
      pool.limit = cache.limit;
    };
    const auto add_partials = [&](Access access, Along walk) {
      job.add_tensor("partials", access, partial_type_, {groups, query_rows, value_dim},
                     {walk, whole, whole})
          .is_workspace = true;
      job.add_tensor("log_sums", access, partial_type_, {groups, query_rows}, {walk, whole})
          .is_workspace = true;
    };

    Kernel main = request.kernel.kernel.with_tile({1});
    main.name = work.is_split ? "split_attention" : "attention";
    job.add_kernel(main, {group});
    job.add_tensor("table", Access::read, ElementType::i32, {table_entries}, {whole});
    job.add_tensor("q", Access::read, request.type, {tokens_, request.heads, request.head_dim},
                   {tokens, whole, whole});
    add_pool("key_pool", request.head_dim);
    if (!cache.has_values_in_keys) add_pool("value_pool", value_dim);
    if (cache.is_paged) {
      const Size reached = ceil_div(round_up(keys_, key_tile), cache.page_tokens);
      job.add_tensor("page_table", Access::read, ElementType::i32, {batch, table_columns},
                     {whole, whole.padded_to(max_of(max_of(reached, table_columns), 1))});
    }
    if (work.is_split) {
      add_partials(Access::write, group);
      const Size threads = main.group_size.x * main.group_size.y * main.group_size.z;
      const Kernel combine{
          "combine_attention", {request.kernel.combine_group_size.value_or(threads)}, {1}};
      job.add_kernel(combine, {job.add_axis(request.heads * tokens_)});
      job.add_tensor("table", Access::read, ElementType::i32, {table_entries}, {whole});
      add_partials(Access::read, whole);
    }
    job.add_tensor("output", Access::write, request.type, {tokens_, request.heads, value_dim},
                   {tokens, whole, whole});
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

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
