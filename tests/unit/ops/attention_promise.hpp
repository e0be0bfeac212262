// The promise for attention: a step's own plan, the plan of a bound on it, and their tables.
#pragma once

#include <dispatchplan/text/model.hpp>
#include <vector>

#include "attention_source.hpp"

namespace promise {

inline bool is_dense(const dp::AttentionRequest& request) {
  return request.kernel.grid != dp::AttentionGrid::items;
}

/// The first key that some query of a sequence sees.
inline Wide first_seen(const dp::AttentionRequest& request, Wide keys, Wide queries) {
  const Wide first_query = keys - std::max<Wide>(queries, 1);
  return request.window.given()
             ? std::max<Wide>(first_query + 1 - wide(request.window.value_or(0)), 0)
             : 0;
}

/// The pages of a sequence from that of key `first` on.
inline Wide pages_from(const dp::KvCache& cache, Wide first, Wide keys) {
  return ceiling(keys, wide(cache.page_tokens)) - first / wide(cache.page_tokens);
}

/// Reads a step's table as a kernel would. It must list each split of each query tile once and in
/// order, or else give a kernel with dense partials no more splits than it stores.
inline void lists_each_item(const dp::AttentionRequest& request, const dp::AttentionPlan& plan,
                            const Sequences& sequences) {
  std::vector<std::int32_t> table(plan.table_entries);
  const dp::AttentionWork work = *plan.write_table(sequences.step(), table.data(), table.size());
  const std::int32_t* const first_tokens = &table[1];
  const std::int32_t* const keys = first_tokens + plan.batch + 1;
  const std::int32_t* const first_items = keys + plan.batch;
  const Wide packed = wide(request.heads) / wide(request.kv_heads);
  const auto entry = [&](dp::Span<> array, uint64_t i) { return table.at(array.first + i); };
  uint64_t item = 0;
  for (size_t i = 0; i < plan.batch; ++i) {
    const bool is_real = i < sequences.keys.size();
    const Wide queries = is_real ? sequences.queries_of(i) : 0;
    PROMISE(first_tokens[i + 1] - first_tokens[i] == queries);
    PROMISE(keys[i] == (is_real ? sequences.keys[i] : 0));
    const Wide first = first_seen(request, keys[i], queries);
    const Wide splits = queries == 0 ? 1 : std::max<Wide>(ceiling(keys[i] - first, table[0]), 1);
    PROMISE(splits <= work.splits && (splits == 1 || plan.work.is_split));
    PROMISE(!request.window.given() || entry(plan.arrays.first_keys, i) == first);
    PROMISE(!request.cache.has_page_list ||
            entry(plan.arrays.first_pages, i + 1) - entry(plan.arrays.first_pages, i) ==
                pages_from(request.cache, first, keys[i]));
    PROMISE(is_dense(request) ? entry(plan.arrays.splits, i) == splits
                              : first_items[i] == Wide{item});
    const Wide tiles =
        is_dense(request) ? 0 : ceiling(queries * packed, wide(request.kernel.query_rows));
    for (Wide n = 0; n < tiles * splits; ++n, ++item) {
      const std::int32_t* const own = first_items + plan.batch + 1 + 2 * item;
      PROMISE(own[0] == Wide{i} && own[1] == n);
    }
  }
  PROMISE(first_tokens[0] == 0 && work.is_split == plan.work.is_split);
  PROMISE(work.splits <= wide(request.kernel.max_splits.value_or(INT64_MAX)));
  PROMISE(first_tokens[plan.batch] == 0 || table[0] % wide(request.kernel.key_tile) == 0);
  if (is_dense(request)) return PROMISE(work.splits == plan.work.splits);
  PROMISE(first_items[plan.batch] == Wide{item});
  PROMISE(work.work_items == item && work.work_items <= plan.work.work_items);
}

/// Checks that a launch binds all of a tensor that has so many `entries` of `bits` each.
inline void binds_all(const dp::Policy& policy, const dp::KernelLaunch& next, const char* name,
                      Wide entries, Wide bits, dp::OffsetLimit limit) {
  const auto is_it = [&](const dp::TensorRange& range) { return same_name(range.name, name); };
  const dp::TensorRange* range = std::find_if(next.tensors.begin(), next.tensors.end(), is_it);
  PROMISE(range != next.tensors.end());
  if (entries <= 0) return;
  spans(policy.limits(), *range, range->is_workspace ? start_of(*range) * 8 : 0, entries * bits);
  PROMISE(is_addressable(policy, limit, entries - 1, bits));
}

/// Checks that a launch binds the pools of a cache from their first head through their last.
inline void binds_pools(const dp::Policy& policy, const dp::AttentionRequest& request,
                        const dp::KernelLaunch& next) {
  const dp::KvCache& cache = request.cache;
  if (cache.pages == 0 || cache.page_tokens == 0) return;
  const bool has_blocks = cache.format.packing == dp::Packing::blocks;
  const Wide block = has_blocks ? wide(cache.format.block) : 1;
  const Wide bits = has_blocks ? wide(cache.format.block_bytes) * 8 : dp::bits_of(cache.type);
  const dp::OffsetLimit limit =
      cache.limit == dp::OffsetLimit::policy ? request.kernel.limit : cache.limit;
  const Wide tokens = wide(cache.page_tokens);
  const Wide heads = wide(request.kv_heads);
  const auto binds = [&](const char* pool, const char* scales, Wide dim) {
    const Wide head = wide(cache.head_stride_elements.value_or(static_cast<int64_t>(dim)));
    const Wide token = cache.head_stride_elements.given()
                           ? wide(cache.token_stride_elements.value_or(0))
                           : heads * dim;
    const Wide page = cache.page_stride_elements.given()
                          ? wide(cache.page_stride_elements.value_or(0))
                          : std::max(tokens * token, heads * head);
    const Wide last =
        times(wide(cache.pages) - 1, page) + (tokens - 1) * token + (heads - 1) * head;
    binds_all(policy, next, pool, (last + dim) / block, bits, limit);
    if (cache.format.scale_bits.value_or(0) != 8) return;
    binds_all(policy, next, scales, times(wide(cache.pages), tokens, heads) * dim / block, 8,
              limit);
  };
  binds("key_pool", "key_scales", wide(request.head_dim));
  if (!cache.has_values_in_keys)
    binds("value_pool", "value_scales", wide(request.value_dim.value_or(request.head_dim)));
}

/// Checks that the first launch binds and can address all that any of its groups may reach.
inline void reaches_everything(const dp::Policy& policy, const dp::AttentionRequest& request,
                               const dp::AttentionPlan& plan, Wide tokens) {
  const dp::KernelLaunch next = plan.launch_at(0);
  const dp::AttentionKernel& kernel = request.kernel;
  const auto holds = [&](const char* name, Wide elements, dp::ElementType type) {
    binds_all(policy, next, name, elements, dp::bits_of(type), kernel.limit);
  };
  const Wide value_dim = wide(request.value_dim.value_or(request.head_dim));
  const Wide heads = tokens * wide(request.heads);
  holds("table", plan.table_entries, dp::ElementType::i32);
  holds("q", times(heads, wide(request.head_dim)), request.type);
  binds_pools(policy, request, next);
  if (plan.table_columns != 0)
    holds("page_table", times(plan.batch, plan.table_columns), request.cache.table_type);
  if (!plan.work.is_split) {
    PROMISE(plan.workspace_bytes() == 0 && !kernel.always_combines);
    return holds("output", times(heads, value_dim), request.type);
  }
  const Wide rows = is_dense(request) ? heads * plan.work.splits
                                      : times(plan.work.work_items, wide(request.kv_heads),
                                              wide(kernel.query_rows));
  const dp::ElementType type = partials_of(request, request.type);
  const Wide row = value_dim + (kernel.statistics == dp::SplitStatistics::in_partials ? 1 : 0);
  holds("partials", rows * wide(kernel.partial_row_elements.value_or(static_cast<int64_t>(row))),
        type);
  if (kernel.statistics == dp::SplitStatistics::log_sums) holds("log_sums", rows, type);
  if (kernel.statistics == dp::SplitStatistics::maxima_and_sums) holds("sums", rows, type);
  const dp::KernelLaunch combine = plan.launch_at(plan.launch_count() - 1);
  PROMISE(combine.waits && same_name(combine.kernel, "combine_attention") &&
          volume(combine.launch.extent) == heads);
  PROMISE(plan.workspace_bytes() <= wide(request.max_workspace_bytes.value_or(INT64_MAX)));
}

/// The groups that the first kernel needs on each axis.
inline dp::Xyz<Wide> grid_of(const dp::AttentionRequest& request, const dp::AttentionPlan& plan,
                             Wide tokens) {
  const Wide packed = wide(request.heads) / wide(request.kv_heads);
  const Wide rows = wide(request.kernel.query_rows);
  const Wide heads = wide(request.kv_heads) * ceiling(packed, rows);
  const dp::Xyz<Wide> grids[] = {
      {plan.work.work_items * wide(request.kv_heads), 1, 1},
      {tokens, heads, plan.work.splits},
      {heads, tokens, plan.work.splits},
      {tokens / std::max<Wide>(rows / packed, 1) + plan.batch, heads, plan.work.splits}};
  return grids[static_cast<int>(request.kernel.grid)];
}

/// Checks that a job which was refused while it filled the device is refused unsplit too. Only a
/// field that any split requires is asked for at every size.
template <class Request, class PlanIt>
void needs_no_split(Request request, const PlanIt& plan) {
  const auto filling = plan(request);
  if (request.split.by != dp::detail::SplitBy::device || filling ||
      same_name(filling.error().quantity, "partial_type"))
    return;
  request.split = dp::splits::none;
  PROMISE(!plan(request));
}

/// Checks a plan that has room for `tokens` query tokens, on a step that it must serve.
inline Outcome serves(Source& source, const dp::Policy& policy, const dp::AttentionRequest& request,
                      const dp::Result<dp::AttentionPlan>& plan, const Sequences& sequences,
                      Wide tokens) {
  const Outcome outcome = checked(source, policy, plan);
  if (!plan) return outcome;
  const dp::KvCache& cache = request.cache;
  PROMISE(plan->empty() == (tokens == 0) && plan->work_of(sequences.step()));
  PROMISE(plan->query_rows == wide(request.kernel.query_rows));
  PROMISE(plan->table_columns ==
          (cache.is_paged && !cache.has_page_list ? wide(cache.table_columns) : 0));
  PROMISE(!request.kernel.power_of_two_splits ||
          (plan->work.splits & (plan->work.splits - 1)) == 0);
  if (plan->table_entries < 4096 && plan->batch != 0) lists_each_item(request, *plan, sequences);
  if (!has_launches(outcome)) return outcome;
  const dp::Launch last =
      plan->launch_at(plan->launch_count() - (plan->work.is_split ? 2 : 1)).launch;
  for (int axis = 0; axis < 3; ++axis) {
    PROMISE(last.base[axis] + last.extent[axis] == grid_of(request, *plan, tokens)[axis]);
    PROMISE(last.base[axis] == 0 || request.kernel.kernel.takes_base);
  }
  reaches_everything(policy, request, *plan, tokens);
  return outcome;
}

inline Outcome attention(Source& source) {
  source.calm(4);
  const dp::Policy policy = draw_policy(source);
  const Sequences sequences = draw_sequences(source);
  const dp::AttentionBound bound = draw_bound(source, sequences);
  const dp::AttentionRequest request = draw_attention(source, bound);

  const auto exact = dp::plan_attention(policy, request, sequences.step());
  const Outcome outcome =
      serves(source, policy, request, exact, sequences, wide(sequences.tokens()));
  needs_no_split(request,
                 [&](const auto& r) { return dp::plan_attention(policy, r, sequences.step()); });
  const auto graph = dp::plan_attention_bound(policy, request, bound);
  if (!exact || !source.is_tame()) {
    checked(source, policy, graph);
    if (graph) static_cast<void>(graph->work_of(sequences.step()));
    return outcome;
  }
  serves(source, policy, request, graph, sequences,
         bound.batch == 0 ? 0 : wide(bound.tokens.value_or(bound.batch)));
  return outcome;
}

}  // namespace promise
