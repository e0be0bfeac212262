// Plans one step of a Llama-style model. Nothing here knows about WebGPU, and no grid, binding or
// buffer size is computed here: each comes from a plan.
#pragma once

#include <cstring>

#include "step.hpp"

namespace llm {

/// The model's sizes, and those of its cache. generate.py fills this in, field by field.
struct Config {
  uint32_t layers, hidden, intermediate, heads, kv_heads, head_dim, vocabulary;
  uint32_t sequences, max_keys;
  uint32_t is_q4_0;
  float epsilon, rope_theta;
};

inline constexpr uint32_t page_tokens = 16;
inline constexpr auto fp32 = dp::ElementType::fp32;

class Model {
 public:
  /// The rows in each stored segment of each matrix, by its name.
  std::map<std::string, uint64_t> rows_per_segment;

  Model(const dp::Limits& limits, const Config& config)
      : policy_(dp::DispatchSizePolicy<uint32_t, dp::Fold>{limits}.with_pieces()),
        config_(config) {}

  /// The attention of every layer, for a kernel whose groups take `query_rows` rows.
  [[nodiscard]] dp::AttentionRequest attention(dp::Size query_rows) const {
    dp::AttentionRequest request{config_.heads, config_.kv_heads, config_.head_dim};
    request.cache = dp::paged_cache(table_columns() * config_.sequences, page_tokens);
    request.cache.table_columns = table_columns();
    request.type = fp32;
    request.kernel.kernel.group_size = {64};
    request.kernel.key_tile = page_tokens;
    request.kernel.query_rows = query_rows;
    // A fixed size keeps an answer independent of its batch. It also keeps each thread's loop
    // short, which matters on lavapipe: that driver silently ends loops after 65535 trips.
    request.split = dp::splits::fixed_size(64);
    return request;
  }

  [[nodiscard]] const dp::Policy& policy() const { return policy_; }

  /// Records a step of `tokens` tokens, which ends with the "logits" and the "next_tokens" of each
  /// sequence. All layers share one plan of their attention.
  [[nodiscard]] Step step(dp::Size tokens, const dp::Result<dp::AttentionPlan>& layer_plan) const {
    const dp::AttentionPlan plan = planned(layer_plan);
    const dp::Size queries = dp::Size{config_.heads} * config_.head_dim;
    const dp::Size keys = dp::Size{config_.kv_heads} * config_.head_dim;
    const dp::Size slots = table_columns() * config_.sequences * page_tokens;
    const std::string shape = constants({{"HEADS", config_.heads},
                                         {"KV_HEADS", config_.kv_heads},
                                         {"DIM", config_.head_dim},
                                         {"PAGE", page_tokens},
                                         {"BATCH", plan.batch},
                                         {"ROWS", plan.query_rows},
                                         {"COLUMNS", plan.table_columns}});
    Step step;
    embed(step, tokens);
    for (uint32_t i = 0; i < config_.layers; ++i) {
      const std::string layer = "model.layers." + std::to_string(i) + '.';
      norm(step, tokens, "hidden", layer + "input_layernorm");
      linear(step, {tokens, queries, config_.hidden}, "normed", layer + "self_attn.q_proj", "q");
      linear(step, {tokens, keys, config_.hidden}, "normed", layer + "self_attn.k_proj", "k");
      linear(step, {tokens, keys, config_.hidden}, "normed", layer + "self_attn.v_proj", "v");
      rope(step, tokens, queries, "q");
      rope(step, tokens, keys, "k");
      append(step, {tokens, keys}, slots, "k", layer + "keys");
      append(step, {tokens, keys}, slots, "v", layer + "values");
      step.add(
          layer_plan,
          {{"key_pool", layer + "keys"}, {"value_pool", layer + "values"}, {"output", "attended"}},
          shape);
      linear(step, {tokens, config_.hidden, queries}, "attended", layer + "self_attn.o_proj",
             "hidden");

      const dp::Size wide = config_.intermediate;
      norm(step, tokens, "hidden", layer + "post_attention_layernorm");
      linear(step, {tokens, wide, config_.hidden}, "normed", layer + "mlp.gate_proj", "gate");
      linear(step, {tokens, wide, config_.hidden}, "normed", layer + "mlp.up_proj", "up");
      swiglu(step, tokens);
      linear(step, {tokens, config_.hidden, wide}, "up", layer + "mlp.down_proj", "hidden");
    }
    sample(step, tokens, plan.batch);
    return step;
  }

 private:
  static constexpr const char* embedding = "model.embed_tokens";
  static constexpr dp::Along row = dp::along_x;

  static constexpr dp::Kernel group_per_row(const char* name) { return {name, {64}, {1}}; }

  // The most pages of one sequence.
  [[nodiscard]] dp::Size table_columns() const {
    return dp::ceil_div(config_.max_keys, page_tokens);
  }

  [[nodiscard]] dp::BlockFormat format() const {
    return config_.is_q4_0 != 0 ? dp::formats::q4_0 : dp::formats::plain(dp::ElementType::bf16);
  }

  void embed(Step& step, dp::Size tokens) const {
    dp::GatherRequest request{{config_.vocabulary, config_.hidden}, {tokens}, format()};
    request.output_type = fp32;
    request.elements_per_thread = 8;
    request.rows_per_segment = rows_per_segment.at(embedding);
    step.add(dp::plan_gather(policy_, request),
             {{"data", embedding}, {"indices", "tokens"}, {"output", "hidden"}},
             constants({{"K", config_.hidden}, {"IS_Q4_0", config_.is_q4_0}}));
  }

  // A product whose output is "hidden" adds into that residual stream.
  void linear(Step& step, dp::LinearRequest request, const std::string& x,
              const std::string& weights, const std::string& y) const {
    request.weights.format = format();
    request.weights.rows_per_segment = rows_per_segment.at(weights);
    request.input_type = request.output_type = fp32;
    request.output_access = y == "hidden" ? dp::Access::update : dp::Access::write;
    request.tile_k = 8;
    // Each segment of the weights gives some columns of "y", whose rows stay N apart.
    constexpr auto kernel = dp::Kernel{"linear"}
                                .with_group_size({16})
                                .with_tile({64, 4})
                                .with_adds_remainders()
                                .with_takes_strides();
    step.add(dp::plan_linear(policy_, request, kernel), {{"x", x}, {"weights", weights}, {"y", y}},
             constants({{"N", request.n},
                        {"K", request.k},
                        {"IS_Q4_0", config_.is_q4_0},
                        {"ADDS", y == "hidden" ? 1 : 0}}));
  }

  void norm(Step& step, dp::Size rows, const std::string& x, const std::string& gain) const {
    const dp::Size width = config_.hidden;
    uint32_t epsilon = 0;
    std::memcpy(&epsilon, &config_.epsilon, sizeof epsilon);
    const dp::Problem problem{dp::Kernel{"rms_norm"}.with_group_size({64}).with_tile({64}),
                              {rows},
                              {dp::reads("x", fp32, {rows, width}, {row, dp::whole}),
                               dp::reads("gain", fp32, {width}, {dp::whole}),
                               dp::writes("y", fp32, {rows, width}, {row, dp::whole})}};
    step.add(dp::plan_problem(policy_, problem), {{"x", x}, {"gain", gain}, {"y", "normed"}},
             constants({{"WIDTH", width}, {"EPSILON_BITS", epsilon}}));
  }

  void rope(Step& step, dp::Size tokens, dp::Size width, const std::string& x) const {
    const dp::Problem problem{
        group_per_row("rope"),
        {tokens},
        {dp::reads("rotations", fp32, {tokens, config_.head_dim}, {row, dp::whole}),
         dp::updates("x", fp32, {tokens, width}, {row, dp::whole})}};
    step.add(dp::plan_problem(policy_, problem), {{"x", x}},
             constants({{"WIDTH", width}, {"DIM", config_.head_dim}}));
  }

  // Copies the rows of `x` to their slots, which may lie anywhere in the pool.
  void append(Step& step, const dp::Shape& shape, dp::Size slots, const std::string& x,
              const std::string& pool) const {
    const dp::Problem problem{group_per_row("scatter_rows"),
                              {shape[0]},
                              {dp::reads("rows", dp::ElementType::u32, {shape[0]}, {row}),
                               dp::reads("x", fp32, shape, {row, dp::whole}),
                               dp::updates("y", fp32, {slots, shape[1]}, {dp::whole, dp::whole})}};
    step.add(dp::plan_problem(policy_, problem), {{"rows", "slots"}, {"x", x}, {"y", pool}},
             constants({{"WIDTH", shape[1]}}));
  }

  void swiglu(Step& step, dp::Size tokens) const {
    const dp::Shape shape = {tokens, config_.intermediate};
    const dp::Problem problem{group_per_row("swiglu"),
                              {tokens},
                              {dp::reads("gate", fp32, shape, {row, dp::whole}),
                               dp::updates("x", fp32, shape, {row, dp::whole})}};
    step.add(dp::plan_problem(policy_, problem), {{"x", "up"}}, constants({{"WIDTH", shape[1]}}));
  }

  // The output layer is the embedding again, in the same segments.
  void sample(Step& step, dp::Size tokens, dp::Size batch) const {
    const dp::Size width = config_.hidden;
    const dp::Problem last_rows{group_per_row("gather_rows"),
                                {batch},
                                {dp::reads("rows", dp::ElementType::u32, {batch}, {row}),
                                 dp::reads("x", fp32, {tokens, width}, {dp::whole, dp::whole}),
                                 dp::writes("y", fp32, {batch, width}, {row, dp::whole})}};
    step.add(dp::plan_problem(policy_, last_rows),
             {{"rows", "last_tokens"}, {"x", "hidden"}, {"y", "last"}},
             constants({{"WIDTH", width}}));
    norm(step, batch, "last", "model.norm");
    linear(step, {batch, config_.vocabulary, width}, "normed", embedding, "logits");
    const auto argmax = dp::plan_argmax(policy_, {batch, config_.vocabulary});
    const dp::RowsPlan plan = planned(argmax);
    step.add(argmax, {{"input", "logits"}, {"indices", "next_tokens"}},
             constants({{"TOP", 1},
                        {"LENGTH", config_.vocabulary},
                        {"SPLITS", plan.splits},
                        {"PER_SPLIT", plan.items_per_split}}));
  }

  dp::Policy policy_;
  Config config_;
};

}  // namespace llm
