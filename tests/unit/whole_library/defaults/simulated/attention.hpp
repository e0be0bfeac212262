// Simulates attention, from the plan of one step and from that of a bound.
#pragma once

#include <dispatchplan/ops/attention/plan.hpp>

#include "engine.hpp"

namespace simulated {

/// The kernels of a layer. In place of a softmax, a key weighs its value by its product with the
/// query, and the count of keys is added in the end. So the partial results are two sums.
struct AttentionKernels {
  const dp::AttentionRequest& request;
  const dp::AttentionPlan& plan;
  Type type = request.type;
  Type wide = partials_of(type);
  uint64_t heads = request.heads.value();
  uint64_t kv_heads = request.kv_heads.value();
  uint64_t dim = request.head_dim.value();
  uint64_t rows = request.kernel.query_rows.value();
  uint64_t packed = heads / kv_heads;
  // The parts of the table start at these entries.
  uint64_t first_tokens = 1;
  uint64_t key_counts = first_tokens + plan.batch + 1;
  uint64_t first_items = key_counts + plan.batch;
  uint64_t items = first_items + plan.batch + 1;

  /// Sums over some keys of a sequence, for the output `element`. `tensor(name, type)` gives a
  /// view.
  template <class Tensor>
  [[nodiscard]] uint64_t weighted(const Tensor& tensor, uint64_t sequence, dp::Span<> keys,
                                  uint64_t element) const {
    const uint64_t page_tokens = request.cache.page_tokens.value();
    uint64_t sum = 0;
    for (uint64_t key = keys.first; key < keys.first + keys.count; ++key) {
      uint64_t page = sequence;
      if (request.cache.is_paged) {
        const uint64_t columns = request.cache.table_columns.value();
        page = tensor("page_table", Type::i32)[sequence * columns + key / page_tokens];
      }
      const uint64_t kv_head = element / dim % heads / packed;
      const uint64_t at =
          ((page * page_tokens + key % page_tokens) * kv_heads + kv_head) * dim + element % dim;
      sum += tensor("q", type)[element] * tensor("key_pool", type)[at] *
             tensor("value_pool", type)[at];
    }
    return sum;
  }

  void attend(const Call& call, uint64_t group) const {
    const auto tensor = [&](const char* name, Type of) { return call.tensor(name, of); };
    const View table = tensor("table", Type::i32);
    const uint64_t item = group / kv_heads;
    if (item >= table[items - 1]) return;
    const uint64_t sequence = table[items + 2 * item];
    const uint64_t within = table[items + 2 * item + 1];
    const uint64_t splits = splits_of(table, sequence);
    const uint64_t first = within % splits * table[0];
    const dp::Span<> keys = {first, std::min(table[0], table[key_counts + sequence] - first)};
    for (uint64_t i = 0; i < rows * dim; ++i) {
      const uint64_t row = within / splits * rows + i / dim;
      const uint64_t token = table[first_tokens + sequence] + row / packed;
      const bool is_real = token < table[first_tokens + sequence + 1];
      const uint64_t head = group % kv_heads * packed + row % packed;
      const uint64_t element = (token * heads + head) * dim + i % dim;
      const uint64_t sum = is_real ? weighted(tensor, sequence, keys, element) : 0;
      if (plan.work.is_split) {
        tensor("partials", wide).set(group * rows * dim + i, sum);
        tensor("log_sums", wide).set(group * rows + i / dim, keys.count);
      } else if (is_real) {
        tensor("output", type).set(element, sum + keys.count);
      }
    }
  }

  void combine(const Call& call, uint64_t group) const {
    const View table = call.tensor("table", Type::i32);
    const uint64_t token = group / heads;
    if (token >= table[key_counts - 1]) return;
    uint64_t sequence = 0;
    while (token >= table[first_tokens + sequence + 1]) {
      ++sequence;
    }
    const uint64_t row = (token - table[first_tokens + sequence]) * packed + group % heads % packed;
    const uint64_t splits = splits_of(table, sequence);
    for (uint64_t i = 0; i < dim; ++i) {
      uint64_t sum = 0;
      for (uint64_t split = 0; split < splits; ++split) {
        const uint64_t item = table[first_items + sequence] + row / rows * splits + split;
        const uint64_t at = (item * kv_heads + group % heads / packed) * rows + row % rows;
        sum += call.tensor("partials", wide)[at * dim + i] + call.tensor("log_sums", wide)[at];
      }
      call.tensor("output", type).set(group * dim + i, sum);
    }
  }

 private:
  [[nodiscard]] uint64_t splits_of(const View& table, uint64_t sequence) const {
    return std::max<uint64_t>(ceiling(table[key_counts + sequence], table[0]), 1);
  }
};

/// A layer with room for `batch` sequences of 8 keys. So few keys would never be split to fill a
/// device, so some layers ask for splits.
inline dp::AttentionRequest draw_attention(Draw& draw, const Engine& engine, uint64_t batch) {
  const uint64_t kv_heads = draw.between(1, 3);
  dp::AttentionRequest request{kv_heads * draw.between(1, 3), kv_heads, draw.between(1, 2)};
  request.cache = draw.one_in(2) ? dp::contiguous_cache(batch, 8) : dp::paged_cache(batch * 3, 3);
  if (request.cache.is_paged) request.cache.table_columns = draw.between(3, 5);
  request.type = draw.type();
  require_partials(draw, request.type, request.partial_type);
  request.kernel.kernel = engine.can.said_by({"", {engine.policy.limits().max_group_threads}});
  request.kernel.key_tile = draw.between(1, 3);
  request.kernel.query_rows = draw.between(1, 4);
  if (draw.one_in(3)) request.split = dp::splits::fixed_count(draw.between(2, 3));
  return request;
}

inline Outcome attention(Draw& draw, bool is_from_a_bound) {
  Engine engine{draw, draw_policy(draw, 8192)};
  engine.can.takes_base = !draw.one_in(3);
  std::vector<uint64_t> keys(draw.length(4));
  std::vector<uint64_t> queries;
  uint64_t tokens = 0;
  for (uint64_t& count : keys) {
    count = draw.length(8);
    tokens += queries.emplace_back(std::min(draw.length(4), std::max<uint64_t>(count, 1)));
  }
  const uint64_t spare = is_from_a_bound ? draw.below(2) : 0;
  const uint64_t batch = keys.size() + spare;
  const dp::AttentionRequest request = draw_attention(draw, engine, batch);
  const auto plan =
      is_from_a_bound ? dp::plan_attention_bound(engine.policy, request, {batch, 8, tokens + spare})
                      : dp::plan_attention(engine.policy, request, {keys, queries});
  if (!plan) return Outcome::refused;

  std::vector<std::int32_t> table(plan->table_entries);
  require(!!plan->write_table({keys, queries}, table.data(), table.size()), "the step is refused");
  engine.filled("table", Type::i32, table.size(), [&](uint64_t i) { return table[i]; });
  const AttentionKernels kernels{request, *plan};
  const uint64_t pages = request.cache.pages.value();
  const uint64_t pool = pages * request.cache.page_tokens.value() * kernels.kv_heads * kernels.dim;
  const uint64_t width = kernels.heads * kernels.dim;
  std::map<std::string, View> whole;
  whole["q"] = engine.input("q", request.type, (tokens + spare) * width);
  whole["key_pool"] = engine.input("key_pool", request.type, pool);
  whole["value_pool"] = engine.input("value_pool", request.type, pool);
  if (request.cache.is_paged) {
    whole["page_table"] =
        engine.filled("page_table", Type::i32, batch * request.cache.table_columns.value(),
                      [&](uint64_t /*i*/) { return draw.below(pages); });
  }
  const View output = engine.output("output", request.type, (tokens + spare) * width);
  const auto tensor = [&](const char* name, Type /*type*/) { return whole.at(name); };
  for (uint64_t sequence = 0, element = 0; sequence < keys.size(); ++sequence) {
    for (uint64_t i = 0; i < queries[sequence] * width; ++i, ++element) {
      output.set(element,
                 kernels.weighted(tensor, sequence, {0, keys[sequence]}, element) + keys[sequence]);
    }
  }

  engine.kernels[plan->work.is_split ? "split_attention" : "attention"] =
      [&](const Call& call, Tile& tile) { kernels.attend(call, call.base().x + tile.index.x); };
  engine.kernels["combine_attention"] = [&](const Call& call, Tile& tile) {
    kernels.combine(call, tile.index.x);
  };
  return run(engine, *plan, plan->piece_count() > 1);
}

inline Outcome exact_attention(Draw& draw) { return attention(draw, false); }
inline Outcome bound_attention(Draw& draw) { return attention(draw, true); }

}  // namespace simulated
