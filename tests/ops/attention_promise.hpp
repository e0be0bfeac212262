// The promise for attention: a step's own plan, the plan of a bound on it, and their tables.
#pragma once

#include <dispatchplan/text/model.hpp>
#include <vector>

#include "abilities.hpp"

namespace promise {

/// The sequences of a step. Without queries, the step is a decode.
struct Sequences {
  std::vector<int64_t> keys;
  std::vector<int64_t> queries = {};

  [[nodiscard]] dp::AttentionStep step() const { return {keys, queries}; }
  [[nodiscard]] int64_t queries_of(size_t i) const { return queries.empty() ? 1 : queries[i]; }
};

/// Reads a step's table as a kernel would, and checks that it lists each split of each query tile
/// once, in order, and that no split is empty.
inline void lists_each_item(const dp::AttentionRequest& request, const dp::AttentionPlan& plan,
                            const Sequences& sequences) {
  std::vector<std::int32_t> table(plan.table_entries);
  const dp::AttentionWork work = *plan.write_table(sequences.step(), table.data(), table.size());
  const std::int32_t* const first_tokens = &table[1];
  const std::int32_t* const keys = first_tokens + plan.batch + 1;
  const std::int32_t* const first_items = keys + plan.batch;
  const std::int32_t* const items = first_items + plan.batch + 1;
  const Wide packed = wide(request.heads) / wide(request.kv_heads);
  int64_t item = 0;
  for (size_t i = 0; i < plan.batch; ++i) {
    const bool is_real = i < sequences.keys.size();
    const Wide queries = is_real ? sequences.queries_of(i) : 0;
    PROMISE(first_tokens[i + 1] - first_tokens[i] == queries && first_items[i] == item);
    PROMISE(keys[i] == (is_real ? sequences.keys[i] : 0));
    std::int32_t n = 0;
    for (Wide row = 0; row < queries * packed; row += wide(request.kernel.query_rows)) {
      for (Wide key = 0; key == 0 || key < keys[i]; key += table[0], ++n, ++item) {
        PROMISE(items[2 * item] == Wide{i} && items[2 * item + 1] == n);
        PROMISE(key == 0 || plan.work.is_split);
      }
    }
  }
  PROMISE(first_tokens[0] == 0 && first_items[plan.batch] == item);
  PROMISE(work.is_split == plan.work.is_split);
  PROMISE(Wide{work.work_items} == item && work.work_items <= plan.work.work_items);
  PROMISE(item == 0 || table[0] % wide(request.kernel.key_tile) == 0);
}

/// Checks that the first launch binds and can address all that any of its groups may reach.
inline void reaches_everything(const dp::Policy& policy, const dp::AttentionRequest& request,
                               const dp::AttentionPlan& plan, Wide tokens) {
  const dp::KvCache& cache = request.cache;
  const dp::KernelLaunch next = plan.launch_at(0);
  const Wide value_dim = wide(request.value_dim.value_or(request.head_dim));
  const auto holds = [&](uint32_t t, const char* name, Wide elements, dp::ElementType type,
                         dp::OffsetLimit limit = dp::OffsetLimit::policy) {
    const Wide bits = dp::bits_of(type);
    PROMISE(same_name(next.tensors[t].name, name) && elements > 0);
    spans(policy.limits(), next.tensors[t],
          next.tensors[t].is_workspace ? start_of(next.tensors[t]) * 8 : 0, elements * bits);
    PROMISE(is_addressable(policy, limit, elements - 1, bits));
  };
  const auto pool = [&](Wide dim) {
    const Wide page = times(wide(cache.page_tokens), wide(request.kv_heads), dim);
    const bool has_stride = cache.page_stride_elements.given();
    return times(wide(cache.pages) - 1,
                 has_stride ? wide(cache.page_stride_elements.value_or(0)) : page) +
           page;
  };
  holds(0, "table", plan.table_entries, dp::ElementType::i32);
  holds(1, "q", times(tokens, wide(request.heads), wide(request.head_dim)), request.type);
  if (cache.pages != 0 && cache.page_tokens != 0) {
    holds(2, "key_pool", pool(wide(request.head_dim)), cache.type, cache.limit);
    holds(3, "value_pool", pool(value_dim), cache.type, cache.limit);
  }
  if (cache.is_paged && cache.table_columns != 0) {
    holds(4, "page_table", times(plan.batch, wide(cache.table_columns)), dp::ElementType::i32);
  }
  const uint32_t last = next.tensors.size() - 1;
  if (!plan.work.is_split) {
    PROMISE(plan.workspace_bytes() == 0);
    return holds(last, "output", times(tokens, wide(request.heads), value_dim), request.type);
  }
  const Wide rows = times(next.launch.extent.x, wide(request.kernel.query_rows));
  const dp::ElementType partial_type = partials_of(request, request.type);
  holds(last - 1, "partials", rows * value_dim, partial_type);
  holds(last, "log_sums", rows, partial_type);
  PROMISE(plan.launch_count() == 2 && plan.launch_at(1).waits &&
          plan.launch_at(1).launch.extent.x == tokens * wide(request.heads));
  PROMISE(plan.workspace_bytes() <= wide(request.max_workspace_bytes.value_or(INT64_MAX)));
}

inline dp::SplitRule draw_split(Source& source, dp::Size tile) {
  const uint64_t kind = source.below(6);
  if (kind == 0) return dp::splits::fixed_count(source.size(1, 9));
  if (kind == 1) return dp::splits::fixed_size(tile * source.magnitude(6));
  return source.wild()
             ? dp::SplitRule{source.choice(dp::detail::SplitBy::size), source.magnitude(8)}
             : dp::splits::fill_device;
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

inline dp::AttentionRequest draw_attention(Source& source, const dp::AttentionBound& bound) {
  const dp::Size kv_heads = source.magnitude(4);
  dp::AttentionRequest request{kv_heads * source.size(1, 8), kv_heads, source.magnitude(8)};
  const dp::Size page_tokens = source.magnitude(8);
  const dp::Size pages = dp::ceil_div(bound.keys, page_tokens);
  request.cache = source.one_in(2)
                      ? dp::paged_cache(pages * bound.batch + source.size(0, 9), page_tokens)
                      : dp::contiguous_cache(bound.batch, bound.keys + source.size(0, 9));
  request.cache.type = source.choice(dp::ElementType::fp8_e5m2_fnuz);
  if (!source.one_in(32)) request.cache.table_columns = pages + source.size(0, 3);
  request.cache.shares_pages = source.one_in(8);
  if (source.one_in(8)) request.cache.page_stride_elements = source.magnitude(30);
  if (source.one_in(4)) request.cache.limit = source.choice(dp::OffsetLimit::i64);
  request.type = source.choice(dp::ElementType::fp8_e5m2_fnuz);
  request.kernel.kernel.group_size = {source.magnitude(7)};
  request.kernel.kernel.registers = source.maybe(source.size(16, 255));
  request.kernel.kernel.shared_bytes = source.magnitude(14);
  if (source.one_in(4)) request.kernel.kernel.max_tiles = source.magnitude(8);
  request.kernel.key_tile = source.magnitude(8);
  if (!source.one_in(32))
    request.kernel.query_rows = source.one_in(2) ? source.magnitude(7) : request.heads / kv_heads;
  request.kernel.kernel.takes_base = !source.one_in(4);
  draw_partial_type(source, request);
  request.kernel.combine_group_size = source.maybe(source.magnitude(7));
  request.split = draw_split(source, request.kernel.key_tile);
  request.value_dim = source.maybe(source.magnitude(8));
  if (source.one_in(4)) request.max_workspace_bytes = source.magnitude(26);
  request.is_cross_attention = source.one_in(8);
  return request;
}

/// Checks a plan that has room for `tokens` query tokens, on a step that it must serve.
inline Outcome serves(Source& source, const dp::Policy& policy, const dp::AttentionRequest& request,
                      const dp::Result<dp::AttentionPlan>& plan, const Sequences& sequences,
                      Wide tokens) {
  const Outcome outcome = checked(source, policy, plan);
  if (!plan) return outcome;
  PROMISE(plan->empty() == (tokens == 0) && plan->work_of(sequences.step()));
  PROMISE(plan->query_rows == wide(request.kernel.query_rows));
  PROMISE(plan->table_columns == (request.cache.is_paged ? wide(request.cache.table_columns) : 0));
  if (plan->table_entries < 4096 && plan->batch != 0) lists_each_item(request, *plan, sequences);
  if (!has_launches(outcome)) return outcome;
  const dp::Launch last =
      plan->launch_at(plan->work.is_split ? 0 : plan->launch_count() - 1).launch;
  PROMISE(last.base.x + last.extent.x == plan->work.work_items * wide(request.kv_heads));
  PROMISE(last.base.x == 0 || request.kernel.kernel.takes_base);
  reaches_everything(policy, request, *plan, tokens);
  return outcome;
}

inline Outcome attention(Source& source) {
  source.calm(4);
  const dp::Policy policy = draw_policy(source);
  const bool is_prefill = source.one_in(3);
  Sequences sequences;
  dp::Size longest = 0;
  dp::Size tokens = 0;
  for (uint64_t rest = source.below(source.one_in(4) ? 40 : 6); rest > 0; --rest) {
    const dp::Size keys = source.one_in(16) ? 0 : source.magnitude(17);
    const dp::Size queries =
        is_prefill ? dp::min_of(source.size(0, 70), keys + source.size(0, 0)) : 1;
    sequences.keys.push_back(keys.raw());
    if (is_prefill) sequences.queries.push_back(queries.raw());
    longest = dp::max_of(longest, keys);
    tokens = tokens + queries;
  }
  dp::AttentionBound bound{source.size(0, 3) + sequences.keys.size(), longest + source.size(0, 99)};
  if (is_prefill) bound.tokens = tokens + source.size(0, 9);
  const dp::AttentionRequest request = draw_attention(source, bound);

  const auto exact = dp::plan_attention(policy, request, sequences.step());
  const Outcome outcome = serves(source, policy, request, exact, sequences, wide(tokens));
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
