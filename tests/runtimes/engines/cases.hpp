// The steps on which other projects' kernels run, and their plans as text.
//
// The slow checks run each kernel with nothing but such a plan. The plans that gave right outputs
// are recorded in triton.txt and flashinfer.txt, and engines_test.cpp holds the library to those.
// A case that fills the device is run but not recorded, since its split follows a fitted rule.
//
// A case starts with a line of its kernel and its name. Each further line is a key and numbers.
#pragma once

#include <dispatchplan/compat/attention_kernels.hpp>
#include <dispatchplan/compat/flashinfer.hpp>
#include <dispatchplan/compat/vllm_experts.hpp>
#include <dispatchplan/device/presets.hpp>
#include <string>
#include <vector>

namespace engines {

namespace dp = dispatchplan;
using Ints = std::vector<std::int64_t>;

inline const dp::Policy policy =
    dp::Policy{dp::devices::h100, dp::IndexWidth::i32}.with_wide_offsets();

struct AttentionCase {
  std::string kernel;
  std::string name;
  int heads;
  int kv_heads;
  int head_dim;
  int page_tokens;
  dp::SplitRule split;
  Ints keys;
  Ints queries = {};
  int window = 0;
  Ints bound = {};  ///< The batch, the keys and any tokens of a captured graph.
  int query_rows = 0;
  /// The size of a value that lies within its key. With -1, each key is followed by its value, and
  /// the heads lie outside the tokens.
  int latent_dim = 0;

  [[nodiscard]] dp::AttentionStep step() const { return {keys, queries}; }
  [[nodiscard]] bool is_recorded() const { return split.by != dp::splits::fill_device.by; }

  [[nodiscard]] dp::AttentionBound graph() const {
    return {bound.at(0), bound.at(1), bound.size() > 2 ? bound[2] : dp::OptionalSize{}};
  }

  /// The pool has just the pages that are seen, and page 0 for all others to point to.
  [[nodiscard]] dp::AttentionRequest layer() const {
    dp::AttentionRequest request{heads, kv_heads, head_dim, dp::paged_cache(1, page_tokens)};
    request.split = split;
    if (window != 0) request.window = window;
    if (query_rows != 0) request.kernel.query_rows = query_rows;
    dp::KvCache& cache = request.cache;
    dp::Size longest = bound.empty() ? 1 : bound[1];
    for (std::size_t i = 0; i < keys.size(); ++i) {
      cache.pages =
          cache.pages + dp::seen_keys(request, keys[i], step().queries_of(i))->pages.count;
      longest = dp::max_of(longest, keys[i]);
    }
    cache.table_columns = dp::round_up(dp::ceil_div(longest, page_tokens), 4);
    cache.has_values_in_keys = latent_dim > 0;
    if (latent_dim > 0) request.value_dim = latent_dim;
    if (latent_dim < 0) {
      cache.token_stride_elements = 2 * head_dim;
      cache.head_stride_elements = 2 * head_dim * page_tokens;
    }
    return request;
  }
};

inline std::vector<AttentionCase> triton_attention_cases() {
  using namespace dp::splits;
  const Ints ragged = {70, 301, 0, 1, 129};
  std::vector<AttentionCase> all;
  for (const std::string kernel : {"sglang", "vllm-decode", "vllm-unified"}) {
    const int page = kernel == "sglang" ? 1 : 16;
    all.insert(
        all.end(),
        {{kernel, "ragged", 6, 2, 32, page, fixed_size(64), ragged},
         {kernel, "unsplit", 6, 2, 24, page, none, ragged},
         {kernel, "no-shared-heads", 2, 2, 24, page, fixed_count(4), {200, 0, 33}},
         {kernel, "window", 6, 2, 32, page, fixed_size(32), {301, 0, 40, 1000}, {}, 70},
         {kernel, "graph", 6, 2, 32, page, fixed_size(96), {250, 0, 7}, {}, 0, {5, 320}},
         {kernel, "graph-window", 4, 1, 32, page, fixed_count(2), {250, 7}, {}, 70, {3, 320}},
         {kernel, "interleaved", 6, 2, 32, page, fixed_count(2), ragged, {}, 0, {}, 0, -1},
         {kernel, "filling", 6, 2, 32, page, fill_device, {1500, 0, 90}},
         {kernel, "filling-graph", 4, 1, 32, page, fill_device, {1500, 90}, {}, 0, {3, 2000}}});
    if (kernel == "vllm-unified") continue;
    all.push_back(
        {kernel, "latent", 32, 1, 288, page, fixed_count(3), {150, 20}, {}, 0, {}, 0, 256});
  }
  const Ints keys = {130, 5, 0, 200};
  const Ints queries = {21, 5, 0, 1};
  all.insert(
      all.end(),
      {{"vllm-unified", "prefill", 6, 2, 32, 16, none, keys, queries},
       {"vllm-unified", "prefill-window", 14, 2, 32, 16, none, keys, queries, 40},
       {"vllm-unified", "split-prefill", 6, 2, 32, 16, fixed_count(4), keys, {8, 5, 0, 1}},
       {"vllm-unified", "prefill-graph", 6, 2, 32, 16, none, keys, queries, 0, {6, 256, 40}}});
  return all;
}

inline std::vector<AttentionCase> flashinfer_cases() {
  using namespace dp::splits;
  const Ints ragged = {700, 3001, 0, 1, 1290};
  std::vector<AttentionCase> all;
  for (const int rows : {0, 16}) {  // The prefill kernel decodes too.
    const std::string kernel = rows == 0 ? "flashinfer-decode" : "flashinfer-prefill";
    all.insert(
        all.end(),
        {{kernel, "ragged", 8, 2, 128, 16, fixed_size(512), ragged, {}, 0, {}, rows},
         {kernel, "unsplit", 8, 2, 128, 16, none, ragged, {}, 0, {}, rows},
         {kernel, "odd-pages", 2, 2, 128, 5, fixed_count(3), ragged, {}, 0, {}, rows},
         {kernel, "window", 8, 2, 128, 16, fixed_size(256), ragged, {}, 1024, {}, rows},
         {kernel, "graph", 8, 2, 128, 16, fixed_size(1024), ragged, {}, 0, {8, 4096}, rows},
         {kernel, "unsplit-graph", 8, 2, 128, 16, none, ragged, {}, 0, {8, 4096}, rows},
         {kernel, "graph-window", 8, 2, 128, 16, fixed_size(128), ragged, {}, 250, {8, 4096}, rows},
         {kernel, "interleaved", 8, 2, 128, 16, fixed_count(2), ragged, {}, 0, {}, rows, -1},
         {kernel, "filling", 32, 8, 128, 16, fill_device, {700, 30000, 2500, 0}, {}, 0, {}, rows},
         {kernel, "filling-graph", 8, 2, 128, 16, fill_device, ragged, {}, 0, {64, 131072}, rows}});
  }
  const Ints keys = {1300, 50, 0, 700, 0, 90};
  const Ints queries = {41, 50, 0, 1, 1, 0};
  const std::string kernel = "flashinfer-prefill";
  all.insert(
      all.end(),
      {{kernel, "prompts", 14, 2, 128, 16, none, keys, queries, 0, {}, 128},
       {kernel, "split-prompts", 14, 2, 128, 16, fixed_size(384), keys, queries, 0, {}, 64},
       {kernel, "window-prompts", 2, 2, 128, 16, fixed_size(128), keys, queries, 200, {}, 16},
       {kernel, "gpt-oss-window", 8, 1, 128, 16, none, {512}, {512}, 128, {}, 128},
       {kernel,
        "graph-prompts",
        14,
        2,
        128,
        16,
        fixed_size(512),
        keys,
        queries,
        0,
        {8, 2048, 128},
        64},
       {kernel,
        "graph-window-prompts",
        8,
        2,
        128,
        16,
        fixed_size(128),
        keys,
        queries,
        200,
        {8, 2048, 128},
        64},
       {kernel, "filling-prompts", 14, 2, 128, 16, fill_device, {9000, 50}, {41, 50}, 0, {}, 64},
       {kernel,
        "filling-graph-prompts",
        8,
        2,
        128,
        16,
        fill_device,
        keys,
        queries,
        0,
        {8, 32768, 256},
        64}});
  return all;
}

inline std::string line(const std::string& key, const Ints& numbers) {
  std::string text = "  " + key;
  for (const std::int64_t n : numbers) {
    text += ' ' + std::to_string(n);
  }
  return text + '\n';
}

inline std::int64_t number(dp::Size n) { return n.raw(); }

inline std::string span_line(const std::string& key, dp::Span<> span) {
  return line(key, {number(span.first), number(span.count)});
}

/// Gives the grid of each launch, and each tensor's offset, bytes and strides.
template <class Plan>
std::string launch_lines(const Plan& plan) {
  std::string text = line("workspace", {number(plan.workspace_bytes())});
  std::string ranges;
  for (const dp::KernelLaunch& next : dp::launches(plan)) {
    const auto [x, y, z] = next.launch.groups;
    text += line(std::string{"grid."} + next.kernel, {x, y, z});
    for (const dp::TensorRange& range : next.tensors) {
      Ints numbers = {number(range.binding.offset_bytes), number(range.binding.size_bytes)};
      numbers.insert(numbers.end(), range.strides.begin(), range.strides.end());
      const std::string own =
          line((range.is_workspace ? "workspace." : "tensor.") + std::string{range.name}, numbers);
      if (ranges.find(own) == std::string::npos) ranges += own;
    }
  }
  return text + ranges;
}

/// The table of a step. The entries that the plan leaves unwritten are -1.
template <class Plan>
std::vector<std::int32_t> table_of(const AttentionCase& step, const Plan& plan) {
  std::vector<std::int32_t> table(plan.table_entries, -1);
  static_cast<void>(*plan.write_table(step.step(), table.data(), table.size()));
  return table;
}

template <class Plan>
std::string attention_lines(const AttentionCase& c, const Plan& plan) {
  const dp::AttentionRequest layer = c.layer();
  Ints first_pages;
  for (std::size_t i = 0; i < c.keys.size(); ++i) {
    first_pages.push_back(
        number(dp::seen_keys(layer, c.keys[i], c.step().queries_of(i))->pages.first));
  }
  const std::vector<std::int32_t> table = table_of(c, plan);
  return c.kernel + ' ' + c.name + '\n' +
         line("layer", {c.heads, c.kv_heads, c.head_dim, c.latent_dim, c.window}) +
         line("pool", {number(layer.cache.pages), c.page_tokens}) + line("keys", c.keys) +
         line("queries", c.queries) + line("first_pages", first_pages) +
         line("splits", {number(plan.work.splits)}) + launch_lines(plan) +
         line("table", {table.begin(), table.end()});
}

inline std::string triton_text(const AttentionCase& c) {
  dp::AttentionRequest layer = c.layer();
  layer.type = dp::ElementType::fp32;
  const auto describe = c.kernel == "vllm-decode" ? dp::for_vllm_decode : dp::for_vllm_unified;
  layer = *(c.kernel == "sglang" ? dp::for_sglang_decode : describe)(layer);
  const auto plan = c.bound.empty() ? dp::plan_attention(policy, layer, c.step())
                                    : dp::plan_attention_bound(policy, layer, c.graph());
  const dp::AttentionArrays& at = plan->arrays;
  return attention_lines(c, *plan) + span_line("array.first_tokens", at.first_tokens) +
         span_line("array.keys", at.keys) + span_line("array.splits", at.splits) +
         span_line("array.first_pages", at.first_pages);
}

inline dp::FlashInferPlan flashinfer_plan(const AttentionCase& c) {
  const auto which = c.query_rows == 0 ? dp::FlashInfer::decode : dp::FlashInfer::prefill;
  return c.bound.empty() ? *dp::plan_flashinfer(policy, which, c.layer(), c.step())
                         : *dp::plan_flashinfer_bound(policy, which, c.layer(), c.graph());
}

struct ExpertCase {
  std::string name;
  dp::Routing routing;
  dp::ExpertGemm gemm;
  int spread = 1;  ///< Token t goes to the experts from t * t * spread on.
};

inline std::vector<ExpertCase> expert_cases() {
  const dp::ExpertGemm up = {72, 40, false, {}, dp::ElementType::fp16, 32};
  dp::ExpertGemm down = up;
  down.reads_routed_rows = down.has_bias = down.has_router_weights = true;
  dp::ExpertGemm fp8 = {160, 192, false, {dp::formats::fp8_128x128}, dp::ElementType::fp16, 64};
  fp8.input.format = dp::formats::fp8_blocks(1, 128);
  return {{"up", {37, 2, 8, 16}, up},
          {"down", {37, 2, 8, 16}, down},
          {"one-token", {1, 4, 64, 16}, up},
          {"same-experts", {40, 2, 8, 16}, up, 0},
          {"few-local", {9, 8, 16, 16, 4, 6}, down},
          {"none-local", {5, 2, 8, 16, 2, 6}, up, 0},
          {"fp8-blocks", {11, 2, 6, 16, 3, 3}, fp8}};
}

inline std::string expert_text(const ExpertCase& c) {
  const dp::Routing& routing = c.routing;
  const auto plan = dp::plan_vllm_expert_gemm(policy, routing, c.gemm, {"experts", {128}, {32}});
  Ints ids;
  for (std::int64_t row = 0; row < number(plan->routed_rows); ++row) {
    const std::int64_t token = row / number(routing.top_k);
    ids.push_back((token * token * c.spread + row % number(routing.top_k)) %
                  number(routing.experts));
  }
  std::vector<std::int32_t> sorted(plan->sorted_entries);
  std::vector<std::int32_t> tiles(plan->row_tiles);
  std::vector<std::int32_t> cursors(routing.experts.value());
  const std::uint64_t padded = *dp::write_vllm_expert_tables(
      routing, ids,
      {sorted.data(), sorted.size(), tiles.data(), tiles.size(), cursors.data(), cursors.size()});
  return "vllm-experts " + c.name + '\n' +
         line("routing", {number(routing.tokens), number(routing.top_k),
                          number(routing.first_local_expert), number(plan->local_experts)}) +
         line("gemm", {number(c.gemm.n), number(c.gemm.k), c.gemm.reads_routed_rows ? 1 : 0}) +
         line("tile", {number(routing.tile_m), 32, number(c.gemm.tile_k)}) +
         line("expert_ids", ids) + launch_lines(*plan) +
         line("sorted_rows", {sorted.begin(), sorted.end()}) +
         line("tile_experts", {tiles.begin(), tiles.end()}) + line("padded_rows", {number(padded)});
}

/// The plans of the Triton kernels: those for the record, or else the others.
inline std::string triton_plans(bool recorded) {
  std::string text;
  for (const AttentionCase& c : triton_attention_cases()) {
    if (c.is_recorded() == recorded) text += triton_text(c);
  }
  for (const ExpertCase& c : expert_cases()) {
    if (recorded) text += expert_text(c);
  }
  return text;
}

}  // namespace engines
