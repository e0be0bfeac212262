// Whole steps of DeepSeek-V3 and gpt-oss-20b, with the figures of their public configurations and
// at their longest contexts. Each weight is held to the shape and type of its published tensor.
#include <dispatchplan/compat/attention_kernels.hpp>
#include <dispatchplan/compat/flashinfer.hpp>
#include <map>

#include "../../../../examples/language_model/step.hpp"
#include "steps.hpp"
#include "support/expect.hpp"
#include "support/view.hpp"

namespace published_test {
namespace {

using dp::Size;
using Bytes = std::map<std::string, uint64_t>;

const dp::Policy h100{dp::devices::h100, Width::i64};
constexpr Type bf16 = Type::bf16;
constexpr dp::Kernel per_row{"per_row", {256}, {1}};

/// The bytes of a tensor of a checkpoint, from the bytes of its type and its shape.
uint64_t tensor(uint64_t bytes, std::initializer_list<uint64_t> shape) {
  for (const uint64_t length : shape) {
    bytes *= length;
  }
  return bytes;
}

/// Plans the launch sites of a step, and keeps the bytes that they bind of each weight.
class Model {
 public:
  Model(Size step_tokens, Size step_sequences) : tokens(step_tokens), sequences(step_sequences) {}

  const Size tokens;
  const Size sequences;
  Bytes weights;       ///< These are by name, in any layer.
  uint64_t total = 0;  ///< This counts every layer.
  llm::Step step;

  /// Checks and records a plan. `names` maps its tensors to buffers, and `own` to weights.
  template <class Plan>
  void add(const dp::Result<Plan>& plan, const llm::Names& names = {}, const llm::Names& own = {}) {
    step.add(plan, names);
    for (uint64_t i = 0; i < plan->launch_count(); ++i) {
      for (const dp::TensorRange& range : promise::checked_launch(h100, *plan, i).tensors) {
        if (own.count(range.name) == 0) continue;
        total += weights[own.at(range.name)] = range.binding.size_bytes;
      }
    }
  }

  /// A kernel that takes a row of x to a row of y, with a vector of weights if that has a name.
  void rows(const char* x, Size x_width, const char* y, Size y_width, const std::string& name = "",
            Size length = 0, Type type = bf16) {
    const dp::List<dp::Along> walks = {dp::along_x, dp::whole};
    const dp::Problem job{per_row,
                          {tokens},
                          {dp::reads("x", bf16, {tokens, x_width}, walks),
                           dp::reads("vector", type, {length}, {dp::whole}),
                           dp::writes("y", bf16, {tokens, y_width}, walks)}};
    add(dp::plan_problem(h100, job), {{"x", x}, {"y", y}},
        name.empty() ? llm::Names{} : llm::Names{{"vector", name}});
  }

  void norm(const std::string& name, const char* x, Size width) {
    rows(x, width, "normed", width, name + ".weight", width);
  }

  void embed(Size vocabulary, Size hidden) {
    dp::GatherRequest request{{vocabulary, hidden}, {tokens}, dp::formats::plain(bf16)};
    request.output_type = bf16;
    add(dp::plan_gather(h100, request), {{"output", "hidden"}}, {{"data", "embed_tokens.weight"}});
  }

  void linear(const std::string& name, const char* x, const char* y, Size n, Size k,
              const dp::BlockFormat& format = dp::formats::plain(bf16)) {
    dp::LinearRequest request{name == "lm_head" ? sequences : tokens, n, k, {format}, bf16, bf16};
    request.tile_k = 64;
    request.split = dp::splits::fill_device;
    add(dp::plan_linear(h100, request,
                        dp::Kernel{"linear", {128}, {128, 64}}.with_stride_alignment_bytes(16)),
        {{"x", x}, {"y", y}},
        {{"weights", name + ".weight"}, {"scales", name + ".weight_scale_inv"}});
  }

  /// Writes the step's keys, or its keys and values, to the pools of a layer.
  void append(const dp::AttentionRequest& layer, const char* from, Size width) {
    const dp::Shape pool = {layer.cache.pages * layer.cache.page_tokens, width};
    add(dp::plan_problem(
        h100, dp::Problem{per_row,
                          {tokens},
                          {dp::reads(from, bf16, {tokens, width}, {dp::along_x, dp::whole}),
                           dp::reads("slots", Type::i64, {tokens}, {dp::along_x}),
                           dp::updates("pool", bf16, pool, steps::anywhere)}}));
  }

  void sample(Size vocabulary, Size hidden) {
    norm("norm", "hidden", hidden);
    linear("lm_head", "normed", "logits", vocabulary, hidden);
    add(dp::plan_top_k(h100, {sequences, vocabulary, bf16}, 40), {{"input", "logits"}});
    EXPECT_LE(step.pack(h100.limits()).layout.total_bytes, uint64_t{8} << 30);
  }
};

constexpr Size deepseek_hidden = 7168;

/// Latent attention, which takes the halves of kv_b_proj into the queries and out of the result.
void deepseek_attention(Model& model, const dp::AttentionRequest& layer,
                        const dp::Result<dp::AttentionPlan>& attention) {
  const dp::BlockFormat fp8 = dp::formats::fp8_128x128;
  model.norm("input_layernorm", "hidden", deepseek_hidden);
  model.linear("kv_a_proj_with_mqa", "normed", "kv", 512 + 64, deepseek_hidden, fp8);
  model.linear("q_a_proj", "normed", "q", 1536, deepseek_hidden, fp8);
  model.norm("q_a_layernorm", "q", 1536);
  model.linear("q_b_proj", "normed", "q", 128 * (128 + 64), 1536, fp8);
  model.norm("kv_a_layernorm", "kv", 512);
  model.append(layer, "kv", 576);
  model.linear("kv_b_proj", "normed", "absorbed", 128 * (128 + 128), 512, fp8);
  model.add(attention, {{"output", "attended"}});
  model.linear("o_proj", "attended", "hidden", deepseek_hidden, 128 * 128, fp8);
}

void deepseek_mlp(Model& model, const std::string& name, Size width) {
  const dp::BlockFormat fp8 = dp::formats::fp8_128x128;
  model.linear(name + ".gate_proj", "normed", "gate", width, deepseek_hidden, fp8);
  model.linear(name + ".up_proj", "normed", "up", width, deepseek_hidden, fp8);
  model.rows("gate", width, "activated", width);
  model.linear(name + ".down_proj", "activated", "hidden", deepseek_hidden, width, fp8);
}

/// This is the sixth of eight devices.
void deepseek_experts(Model& model) {
  model.linear("gate", "normed", "scores", 256, deepseek_hidden);
  model.rows("scores", 256, "biased", 256, "gate.e_score_correction_bias", 256, Type::fp32);
  model.add(dp::plan_top_k(h100, {model.tokens, 256, bf16}, 8), {{"input", "biased"}});
  const dp::Routing routing{model.tokens, 8, 256, 64, 32, 160};
  model.add(dp::plan_expert_sort(h100, routing), {{"expert_ids", "indices"}});
  for (const std::string name : {"gate_proj", "up_proj", "down_proj"}) {
    const bool is_down = name == "down_proj";
    dp::ExpertGemm gemm{is_down ? deepseek_hidden : 2048,
                        is_down ? 2048 : deepseek_hidden,
                        is_down,
                        {dp::formats::fp8_128x128},
                        bf16,
                        128};
    gemm.input.format = dp::formats::fp8_blocks(1, 128);
    gemm.has_router_weights = is_down;
    model.add(
        dp::plan_expert_gemm(h100, routing, gemm,
                             dp::Kernel{"experts", {128}, {128}}.with_stride_alignment_bytes(16)),
        {{"x", is_down ? "routed" : "normed"}, {"y", "routed"}},
        {{"weights", "experts." + name + ".weight"},
         {"scales", "experts." + name + ".weight_scale_inv"}});
  }
  deepseek_mlp(model, "shared_experts", 2048);
}

TEST(PublishedModels, DeepSeekV3Decodes) {
  dp::AttentionRequest layer{128, 1, 576, dp::paged_cache(64 * 2560, 64), bf16};
  layer.value_dim = 512;
  layer.cache.has_values_in_keys = true;
  layer.cache.table_columns = 2560;
  const auto graph = dp::plan_attention_bound(h100, *dp::for_vllm_decode(layer), {64, 163840});
  const std::vector<int> keys(64, 163840);
  EXPECT_TRUE(graph->work_of({keys}));

  Model model{64, 64};
  model.embed(129280, deepseek_hidden);
  for (int i = 0; i < 61; ++i) {
    deepseek_attention(model, layer, graph);
    model.norm("post_attention_layernorm", "hidden", deepseek_hidden);
    i < 3 ? deepseek_mlp(model, "mlp", 18432) : deepseek_experts(model);
  }
  model.sample(129280, deepseek_hidden);

  Bytes published = {{"embed_tokens.weight", tensor(2, {129280, 7168})},
                     {"lm_head.weight", tensor(2, {129280, 7168})},
                     {"norm.weight", tensor(2, {7168})},
                     {"input_layernorm.weight", tensor(2, {7168})},
                     {"post_attention_layernorm.weight", tensor(2, {7168})},
                     {"q_a_layernorm.weight", tensor(2, {1536})},
                     {"kv_a_layernorm.weight", tensor(2, {512})},
                     {"gate.weight", tensor(2, {256, 7168})},
                     {"gate.e_score_correction_bias", tensor(4, {256})}};
  // Each of these has its codes in F8_E4M3, and its scales in F32.
  const std::map<std::string, std::pair<Numbers, Numbers>> quantized = {
      {"q_a_proj", {{1536, 7168}, {12, 56}}},
      {"q_b_proj", {{24576, 1536}, {192, 12}}},
      {"kv_a_proj_with_mqa", {{576, 7168}, {5, 56}}},
      {"kv_b_proj", {{32768, 512}, {256, 4}}},
      {"o_proj", {{7168, 16384}, {56, 128}}},
      {"mlp.gate_proj", {{18432, 7168}, {144, 56}}},
      {"mlp.up_proj", {{18432, 7168}, {144, 56}}},
      {"mlp.down_proj", {{7168, 18432}, {56, 144}}},
      {"shared_experts.gate_proj", {{2048, 7168}, {16, 56}}},
      {"shared_experts.up_proj", {{2048, 7168}, {16, 56}}},
      {"shared_experts.down_proj", {{7168, 2048}, {56, 16}}},
      {"experts.gate_proj", {{2048, 7168}, {16, 56}}},
      {"experts.up_proj", {{2048, 7168}, {16, 56}}},
      {"experts.down_proj", {{7168, 2048}, {56, 16}}}};
  for (const auto& [name, shapes] : quantized) {
    const uint64_t copies = name.rfind("experts", 0) == 0 ? 32 : 1;
    published[name + ".weight"] = tensor(1, {copies, shapes.first[0], shapes.first[1]});
    published[name + ".weight_scale_inv"] = tensor(4, {copies, shapes.second[0], shapes.second[1]});
  }
  EXPECT_EQ(model.weights, published);
}

void gpt_oss_layer(Model& model, const dp::AttentionRequest& layer,
                   const dp::Result<dp::FlashInferPlan>& attention) {
  const auto project = [&](const std::string& name, const char* x, const char* y, Size n, Size k) {
    model.linear(name, x, "product", n, k);
    model.rows("product", n, y, n, name + ".bias", n);
  };
  model.norm("input_layernorm", "hidden", 2880);
  project("q_proj", "normed", "q", 64 * 64, 2880);
  for (const std::string name : {"k_proj", "v_proj"}) {
    project(name, "normed", "kv", 8 * 64, 2880);
    model.append(layer, "kv", 8 * 64);
  }
  model.add(attention, {{"output", "attended"}});
  model.rows("attended", 4096, "sunk", 4096, "sinks", 64);
  project("o_proj", "sunk", "hidden", 2880, 4096);

  model.norm("post_attention_layernorm", "hidden", 2880);
  project("router", "normed", "scores", 32, 2880);
  model.add(dp::plan_top_k(h100, {model.tokens, 32, bf16}, 4), {{"input", "scores"}});
  const dp::Routing routing{model.tokens, 4, 32, 64};
  model.add(dp::plan_expert_sort(h100, routing), {{"expert_ids", "indices"}});
  for (const std::string name : {"gate_up_proj", "down_proj"}) {
    const bool is_down = name == "down_proj";
    dp::ExpertGemm gemm{is_down ? 2880 : 5760, 2880, is_down, {dp::formats::mlx_mxfp4}, bf16, 64};
    gemm.has_bias = true;
    gemm.has_router_weights = is_down;
    model.add(
        dp::plan_expert_gemm(h100, routing, gemm, {"experts", {128}, {128}}),
        {{"x", is_down ? "routed" : "normed"}, {"y", "routed"}},
        {{"weights", name + "_blocks"}, {"scales", name + "_scales"}, {"bias", name + "_bias"}});
  }
}

// The step prefills the last 2045 tokens of one sequence, and decodes three others.
TEST(PublishedModels, GptOss20bPrefillsAndDecodes) {
  const std::vector<int> keys = {131072, 131072, 77, 40001};
  const std::vector<int> queries = {2045, 1, 1, 1};
  dp::AttentionRequest full{64, 8, 64, dp::paged_cache(20000, 16), bf16};
  full.kernel.query_rows = 128;
  dp::AttentionRequest sliding = full;
  sliding.window = 128;
  sliding.cache.pages = 136 + 8 + 5 + 9;  // These hold 2172, 128, 77 and 128 keys.

  Model model{2048, 4};
  model.embed(201088, 2880);
  for (int i = 0; i < 24; ++i) {
    const dp::AttentionRequest& layer = i % 2 == 0 ? sliding : full;
    gpt_oss_layer(model, layer,
                  dp::plan_flashinfer(h100, dp::FlashInfer::prefill, layer, {keys, queries}));
  }
  model.sample(201088, 2880);

  const Bytes published = {{"embed_tokens.weight", tensor(2, {201088, 2880})},
                           {"lm_head.weight", tensor(2, {201088, 2880})},
                           {"norm.weight", tensor(2, {2880})},
                           {"input_layernorm.weight", tensor(2, {2880})},
                           {"post_attention_layernorm.weight", tensor(2, {2880})},
                           {"q_proj.weight", tensor(2, {4096, 2880})},
                           {"q_proj.bias", tensor(2, {4096})},
                           {"k_proj.weight", tensor(2, {512, 2880})},
                           {"k_proj.bias", tensor(2, {512})},
                           {"v_proj.weight", tensor(2, {512, 2880})},
                           {"v_proj.bias", tensor(2, {512})},
                           {"o_proj.weight", tensor(2, {2880, 4096})},
                           {"o_proj.bias", tensor(2, {2880})},
                           {"sinks", tensor(2, {64})},
                           {"router.weight", tensor(2, {32, 2880})},
                           {"router.bias", tensor(2, {32})},
                           {"gate_up_proj_blocks", tensor(1, {32, 5760, 90, 16})},
                           {"gate_up_proj_scales", tensor(1, {32, 5760, 90})},
                           {"gate_up_proj_bias", tensor(2, {32, 5760})},
                           {"down_proj_blocks", tensor(1, {32, 2880, 90, 16})},
                           {"down_proj_scales", tensor(1, {32, 2880, 90})},
                           {"down_proj_bias", tensor(2, {32, 2880})}};
  EXPECT_EQ(model.weights, published);
  EXPECT_EQ(model.total, 13'761'264'768U);
}

}  // namespace
}  // namespace published_test
