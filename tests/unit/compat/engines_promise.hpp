// The promise for the tables of FlashInfer and of vLLM's experts, read as their kernels read them.
#pragma once

#include <dispatchplan/compat/flashinfer.hpp>
#include <dispatchplan/compat/vllm_experts.hpp>

#include "../ops/attention_promise.hpp"

namespace promise {

/// Checks that FlashInfer's kernel finds each split of each query tile of a step once, and that the
/// rows which it writes lie within its tensors.
inline void drives_flashinfer(const dp::AttentionRequest& request, dp::FlashInfer which,
                              const dp::FlashInferPlan& plan, const Sequences& sequences) {
  std::vector<std::int32_t> table(plan.table_entries, -1);
  PROMISE(plan.write_table(sequences.step(), table.data(), table.size()));
  const dp::FlashInferArrays& at = plan.arrays;
  const auto entry = [&](dp::Span<> array, Wide i) {
    PROMISE(i < array.count);
    return Wide{table.at(array.first + static_cast<uint64_t>(i))};
  };
  const bool is_prefill = which == dp::FlashInfer::prefill;
  const Wide page = wide(request.cache.page_tokens);
  const Wide packed = wide(request.heads) / wide(request.kv_heads);
  Wide item = 0;
  for (size_t i = 0; i < plan.batch; ++i) {
    const Wide keys = i < sequences.keys.size() ? sequences.keys[i] : 0;
    const Wide queries = entry(at.q_indptr, i + 1) - entry(at.q_indptr, i);
    const Wide pages = entry(at.kv_indptr, i + 1) - entry(at.kv_indptr, i);
    const Wide length = pages == 0 ? 0 : (pages - 1) * page + entry(at.last_page_len, i);
    PROMISE(queries == (i < sequences.keys.size() ? sequences.queries_of(i) : 0));
    PROMISE(keys - length == first_seen(request, keys, queries) / page * page);
    const Wide span =
        is_prefill ? wide(request.window.value_or(INT64_MAX)) - 1 + plan.query_rows : length;
    const Wide splits =
        std::max<Wide>(ceiling(std::min(length, span), entry(at.kv_chunk_size, 0)), 1);
    PROMISE(entry(at.o_indptr, i + 1) - entry(at.o_indptr, i) == queries * splits);
    PROMISE(plan.work.is_split || queries == 0 || splits == 1);
    for (Wide token = 0; is_prefill && token <= queries; ++token) {
      PROMISE(entry(at.merge_indptr, entry(at.q_indptr, i) + token) ==
              entry(at.o_indptr, i) + token * splits);
    }
    for (Wide n = 0; n < ceiling(queries * packed, plan.query_rows) * splits; ++n, ++item) {
      PROMISE(entry(at.request_indices, item) == Wide{i} &&
              entry(at.kv_tile_indices, item) == n % splits);
      PROMISE(!is_prefill || entry(at.qo_tile_indices, item) == n / splits);
    }
  }
  for (Wide n = 0; n < plan.work.work_items; ++n) {
    PROMISE((entry(at.block_valid_mask, n / 4) >> n % 4 * 8 & 255) == (n < item ? 1 : 0));
  }
  for (const dp::TensorRange& range : plan.launch_at(0).tensors) {
    const Wide entries = Wide{range.binding.size_bytes} * 8 / range.element_bits;
    if (same_name(range.name, "page_table")) PROMISE(entry(at.kv_indptr, plan.batch) <= entries);
    if (same_name(range.name, "log_sums"))
      PROMISE(entry(at.o_indptr, plan.batch) * wide(request.heads) <= entries);
  }
}

inline Outcome flashinfer(Source& source) {
  source.calm(4);
  const dp::Policy policy =
      source.one_in(4) ? draw_policy(source) : dp::Policy{dp::devices::h100, dp::IndexWidth::i32};
  const Sequences sequences = draw_sequences(source);
  const dp::AttentionBound bound = draw_bound(source, sequences);
  const dp::FlashInfer which = source.choice(dp::FlashInfer::prefill);
  const dp::Size kv_heads = source.magnitude(3);
  const dp::Size page_tokens = source.magnitude(6);
  dp::AttentionRequest request{
      kv_heads * source.size(1, 8), kv_heads, source.magnitude(8),
      dp::paged_cache(dp::ceil_div(bound.keys, page_tokens) * bound.batch, page_tokens)};
  if (which == dp::FlashInfer::prefill || source.wild())
    request.kernel.query_rows = source.wild() ? source.magnitude(7) : source.power_of_two(4, 7);
  request.kernel.key_tile = source.magnitude(8);
  request.split = draw_split(source, request.kernel.key_tile);
  request.window = source.maybe(source.magnitude(14));
  const auto exact = dp::plan_flashinfer(policy, which, request, sequences.step());
  const auto graph = dp::plan_flashinfer_bound(policy, which, request, bound);
  for (const auto* plan : {&exact, &graph}) {
    const bool must_serve = plan == &exact || (exact && source.is_tame());
    if (has_launches(checked(source, policy, *plan)) && must_serve && (*plan)->table_entries < 8192)
      drives_flashinfer(request, which, **plan, sequences);
  }
  return checked(source, policy, exact);
}

/// Sorts a random routing, which may repeat an expert, and reads the tables as the kernel does.
inline Outcome vllm_experts(Source& source) {
  source.calm(2);
  dp::Routing routing{source.size(0, 20), source.size(1, 4), source.size(4, 12),
                      source.power_of_two(0, 3)};
  routing.local_experts = source.maybe(source.size(1, 4));
  if (routing.local_experts.given()) routing.first_local_expert = source.size(0, 3);
  const dp::Policy policy = draw_policy(source);
  const auto plan =
      dp::plan_vllm_expert_gemm(policy, routing, {source.magnitude(8), source.magnitude(8)},
                                {"experts", {64}, {source.power_of_two(0, 6)}});
  const Outcome outcome = checked(source, policy, plan);
  if (!has_launches(outcome) || plan->sorted_entries > 4096 || !routing.experts.fits(4096))
    return outcome;
  PROMISE(plan->launch_count() == 1);
  std::vector<uint64_t> ids(plan->routed_rows);
  std::generate(ids.begin(), ids.end(), [&] { return sample(source, routing.experts.value()); });
  std::vector<std::int32_t> sorted(plan->sorted_entries);
  std::vector<std::int32_t> tiles(plan->row_tiles);
  std::vector<std::int32_t> cursors(routing.experts.value());
  const uint64_t padded_rows = *dp::write_vllm_expert_tables(
      routing, ids,
      {sorted.data(), sorted.size(), tiles.data(), tiles.size(), cursors.data(), cursors.size()});
  PROMISE(padded_rows % wide(routing.tile_m) == 0);
  std::vector<int> computed(ids.size());
  for (uint64_t i = 0; i < padded_rows; ++i) {
    const auto row = static_cast<uint64_t>(sorted.at(i));
    if (row == ids.size()) continue;
    const Wide local = ids.at(row) - wide(routing.first_local_expert);
    PROMISE(tiles.at(i / routing.tile_m.value()) ==
            (local >= 0 && local < plan->local_experts ? local : -1));
    ++computed[row];
  }
  PROMISE(std::count(computed.begin(), computed.end(), 1) == Wide{ids.size()});
  return outcome;
}

}  // namespace promise
