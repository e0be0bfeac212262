// Whole steps of two published models, site by site, for the tests and the speed table. Every size
// is a `Size`, and every launch is planned with its tensors.
#pragma once

#include <dispatchplan/model.hpp>
#include <utility>
#include <vector>

namespace steps {

namespace dp = dispatchplan;
using dp::Size;

/// Maps the names of a plan's tensors to those of the step's buffers.
using Names = std::initializer_list<std::pair<const char*, const char*>>;

/// The walks of a matrix of which any group may reach any element.
inline constexpr dp::List<dp::Along> anywhere = {dp::whole, dp::whole};

/// The launch sites that both models have. Each gives its plan to `sink(plan, names)`.
template <class Sink>
struct Sites {
  Sink sink;
  dp::Policy policy;
  dp::ElementType type;
  dp::Weights weights;
  Size tokens;
  Size sequences;

  /// A kernel that takes one row of each tensor in each group.
  void per_row(const char* name, Size rows, std::initializer_list<dp::Tensor> tensors) const {
    dp::Problem<1, 7> problem{dp::Kernel{name, {256}, {1}}.with_adds_remainders(), {rows}};
    problem.add_tensors(tensors);
    sink(dp::plan_problem(policy, problem), {});
  }

  dp::Tensor in(const char* name, Size width) const {
    return dp::reads(name, type, {tokens, width}, {dp::along_x, dp::whole});
  }
  dp::Tensor out(const char* name, Size width) const {
    return in(name, width).with_access(dp::Access::write);
  }
  dp::Tensor in_out(const char* name, Size width) const {
    return in(name, width).with_access(dp::Access::update);
  }

  void embed(Size vocabulary, Size hidden, dp::OptionalSize rows_per_segment) const {
    dp::GatherRequest request{{vocabulary, hidden}, {tokens}, weights.format};
    request.output_type = type;
    request.rows_per_segment = rows_per_segment;
    sink(dp::plan_gather(policy, request), {{"output", "hidden"}});
  }

  /// Adds the last block's result to the residual stream, and norms the sum.
  void add_and_norm(Size hidden) const {
    per_row("add_and_norm", tokens,
            {in("result", hidden), in_out("hidden", hidden),
             dp::reads("gain", type, {hidden}, {dp::whole}), out("normed", hidden)});
  }

  void linear(const char* x, const char* y, Size rows, Size n, Size k,
              dp::OptionalSize rows_per_segment = {}) const {
    dp::LinearRequest request{rows, n, k, weights, type, type};
    request.weights.rows_per_segment = rows_per_segment;
    request.tile_k = 32;
    request.split = dp::splits::fill_device;
    const dp::Kernel kernel{"linear", {128}, rows == 1 ? dp::Sizes{8, 1} : dp::Sizes{64, 64}};
    sink(dp::plan_linear(policy, request, kernel.with_adds_remainders().with_takes_strides()),
         {{"x", x}, {"y", y}});
  }

  void swiglu(const char* x, const char* y, Size rows, Size width) const {
    const dp::List<dp::Along> walks = {dp::along_x, dp::whole};
    per_row(
        "swiglu", rows,
        {dp::reads(x, type, {rows, width * 2}, walks), dp::writes(y, type, {rows, width}, walks)});
  }

  /// Rotates the queries and the keys of "qkv", and appends the keys and the values to the cache.
  void rotate_and_append(const dp::AttentionRequest& layer, Size qkv_width) const {
    const dp::Shape pool = {layer.cache.pages * layer.cache.page_tokens,
                            layer.kv_heads * layer.head_dim};
    per_row("rope", tokens,
            {in("qkv", qkv_width),
             dp::reads("positions", dp::ElementType::i32, {tokens}, {dp::along_x}),
             out("q", layer.heads * layer.head_dim), out("kv", pool[1] * 2)});
    per_row(
        "append", tokens,
        {in("kv", pool[1] * 2), dp::reads("slots", dp::ElementType::i32, {tokens}, {dp::along_x}),
         dp::updates("key_pool", type, pool, anywhere),
         dp::updates("value_pool", type, pool, anywhere)});
  }

  /// Takes each sequence's last token to its 40 likeliest successors and their probabilities.
  void sample(Size vocabulary, Size hidden, dp::OptionalSize rows_per_segment) const {
    per_row("last_tokens", sequences,
            {dp::reads("normed", type, {tokens, hidden}, anywhere),
             dp::writes("last", type, {sequences, hidden}, {dp::along_x, dp::whole})});
    linear("last", "logits", sequences, vocabulary, hidden, rows_per_segment);
    sink(dp::plan_top_k(policy, {sequences, vocabulary, type}, 40), {{"input", "logits"}});
    sink(dp::plan_softmax(policy, {sequences, 40, type}), {{"input", "values"}});
  }
};

/// Qwen2.5-7B with int4 weights in blocks of 32, on WebGPU, for one sequence.
template <class Sink>
void dense_step(const Sink& sink, const dp::Policy& policy, Size tokens, Size keys) {
  const Size hidden = 3584;
  const Size wide = 18944;
  const Size vocabulary = 152064;
  const Sites<const Sink&> sites{
      sink, policy, dp::ElementType::fp16, {dp::formats::onnx_4bit(32)}, tokens, 1};
  const Size stored = dp::plan_segments(policy.limits(), vocabulary, hidden * 4)->rows_per_segment;
  dp::AttentionRequest layer{28, 4, 128, dp::contiguous_cache(1, 32768)};
  layer.kernel.query_rows = tokens == 1 ? 7 : 64;
  const int64_t lengths[] = {keys.raw(), tokens.raw()};
  const auto attention = dp::plan_attention(policy, layer, {{&lengths[0], 1}, {&lengths[1], 1}});
  const Size qkv = (layer.heads + layer.kv_heads * 2) * layer.head_dim;

  sites.embed(vocabulary, hidden, stored);
  sites.add_and_norm(hidden);
  for (int i = 0; i < 28; ++i) {
    sites.linear("normed", "qkv", tokens, qkv, hidden);
    sites.rotate_and_append(layer, qkv);
    sink(attention, {{"output", "attended"}});
    sites.linear("attended", "result", tokens, hidden, hidden);
    sites.add_and_norm(hidden);
    sites.linear("normed", "gate_up", tokens, wide * 2, hidden);
    sites.swiglu("gate_up", "activated", tokens, wide);
    sites.linear("activated", "result", tokens, hidden, wide);
    sites.add_and_norm(hidden);
  }
  sites.sample(vocabulary, hidden, stored);
}

/// Qwen3-Next-80B in bf16. Three of four layers use the gated delta rule, the fourth attention, and
/// all have experts. The step has room for `sequences` and `tokens`, which may be padded.
template <class Sink>
class Hybrid {
 public:
  Hybrid(Sink sink, const dp::Policy& policy, Size tokens, Size sequences)
      : sites_{sink, policy, bf16, {dp::formats::plain(bf16)}, tokens, sequences} {
    layer.cache = dp::paged_cache(320000, 16, bf16);
    layer.cache.table_columns = 4096;
    layer.type = bf16;
    layer.kernel.kernel =
        dp::Kernel{}.with_group_size({128}).with_registers(168).with_shared_bytes(139264);
    layer.kernel.key_tile = 64;
    layer.kernel.query_rows = tokens == sequences ? 16 : 128;
  }

  dp::AttentionRequest layer{16, 2, 256};

  /// Plans `layers` layers, which share one plan of their attention.
  void step(int layers, const dp::Result<dp::AttentionPlan>& attention) const {
    sites_.embed(vocabulary, hidden, {});
    sites_.add_and_norm(hidden);
    for (int i = 1; i <= layers; ++i) {
      i % 4 == 0 ? attend(attention) : delta_rule();
      mixture();
    }
    sites_.sample(vocabulary, hidden, {});
  }

  /// Plans each site of the model once, which is all that a step needs, since layers are alike.
  void each_site(const dp::Result<dp::AttentionPlan>& attention) const {
    sites_.embed(vocabulary, hidden, {});
    delta_rule();
    attend(attention);
    mixture();
    sites_.sample(vocabulary, hidden, {});
  }

  /// Plans the routed experts, from the sort to the down projection.
  void experts() const {
    const dp::Policy& policy = sites_.policy;
    const dp::Routing routing{sites_.tokens, top_k, 512, is_decode() ? 16 : 64};
    const dp::Kernel kernel{"experts", {128}, {64}};
    sites_.sink(dp::plan_expert_sort(policy, routing), {{"expert_ids", "indices"}});
    sites_.sink(dp::plan_expert_gemm(policy, routing,
                                     {wide * 2, hidden, false, sites_.weights, bf16, 64}, kernel),
                {{"x", "normed"}, {"y", "gate_up"}});
    sites_.swiglu("gate_up", "activated", sites_.tokens * top_k, wide);
    sites_.sink(dp::plan_expert_gemm(policy, routing,
                                     {hidden, wide, true, sites_.weights, bf16, 64}, kernel),
                {{"x", "activated"}, {"y", "routed"}});
  }

 private:
  static constexpr auto bf16 = dp::ElementType::bf16;
  static constexpr Size hidden = 2048;
  static constexpr Size wide = 512;
  static constexpr Size top_k = 10;
  static constexpr Size vocabulary = 151936;

  [[nodiscard]] bool is_decode() const { return sites_.tokens == sites_.sequences; }

  void attend(const dp::Result<dp::AttentionPlan>& attention) const {
    const auto& s = sites_;
    const Size width = layer.heads * layer.head_dim;
    const Size qkv = (layer.heads + layer.kv_heads) * layer.head_dim * 2;  // With a gate per query.
    s.linear("normed", "qkv", s.tokens, qkv, hidden);
    s.rotate_and_append(layer, qkv);
    s.sink(attention, {{"output", "attended"}});
    s.per_row("gate", s.tokens, {s.in("qkv", qkv), s.in_out("attended", width)});
    s.linear("attended", "result", s.tokens, hidden, width);
  }

  void delta_rule() const {
    const auto& s = sites_;
    const dp::ChunkedShape shape = {s.sequences, s.tokens, 32, 128, 128, 16};
    const Size keys = shape.key_heads.value_or(0) * shape.dk;
    const Size values = shape.value_heads * shape.dv;
    const Size mixed = keys * 2 + values;
    const Size slots = 256;
    s.linear("normed", "qkvz", s.tokens, mixed + values, hidden);
    s.linear("normed", "ba", s.tokens, shape.value_heads * 2, hidden);
    // The convolution has a group for each tile of a sequence, and finds its rows through a table.
    const Size tiles = dp::max_ragged_tiles(s.tokens, s.sequences, 8);
    s.per_row(
        "convolve", tiles,
        {dp::reads("tile_table", dp::ElementType::i32, {tiles, 2}, {dp::along_x, dp::whole}),
         dp::reads("qkvz", bf16, {s.tokens, mixed + values}, anywhere),
         dp::updates("window_pool", bf16, {slots, 3, mixed}, {dp::whole, dp::whole, dp::whole}),
         dp::writes("q", bf16, {s.tokens, keys}, anywhere),
         dp::writes("k", bf16, {s.tokens, keys}, anywhere),
         dp::writes("v", bf16, {s.tokens, values}, anywhere)});
    dp::Tensor gates = s.out("gates", shape.value_heads);
    gates.type = dp::ElementType::fp32;
    s.per_row("decay", s.tokens,
              {s.in("ba", shape.value_heads * 2), s.out("beta", shape.value_heads), gates});
    if (is_decode()) {
      const dp::Shape states = {slots, shape.value_heads, shape.dk, shape.dv};
      s.per_row("recur", s.tokens,
                {s.in("q", keys), s.in("k", keys), s.in("v", values),
                 s.in("beta", shape.value_heads), gates.with_access(dp::Access::read),
                 dp::updates("state_pool", dp::ElementType::fp32, states,
                             {dp::whole, dp::whole, dp::whole, dp::whole}),
                 s.out("mixed", values)});
    } else {
      dp::ChunkedRequest request{shape, true};
      request.convention = dp::ChunkedConvention::plain;
      s.sink(dp::plan_chunked(s.policy, request), {{"output", "mixed"}});
    }
    s.per_row("gated_norm", s.tokens, {s.in("qkvz", mixed + values), s.in_out("mixed", values)});
    s.linear("mixed", "result", s.tokens, hidden, values);
  }

  void mixture() const {
    const auto& s = sites_;
    s.add_and_norm(hidden);
    s.linear("normed", "scores", s.tokens, 512, hidden);
    s.sink(dp::plan_top_k(s.policy, {s.tokens, 512, bf16}, top_k), {{"input", "scores"}});
    s.sink(dp::plan_softmax(s.policy, {s.tokens, top_k, bf16}),
           {{"input", "values"}, {"output", "shares"}});
    experts();
    s.linear("normed", "gate_up", s.tokens, wide * 2, hidden);
    s.swiglu("gate_up", "activated", s.tokens, wide);
    s.linear("activated", "result", s.tokens, hidden, wide);
    s.per_row("sum_experts", s.tokens,
              {s.in("routed", top_k * hidden), s.in("shares", top_k), s.in_out("result", hidden)});
    s.add_and_norm(hidden);
  }

  Sites<Sink> sites_;
};

/// The keys of `count` sequences, from 411 to 60000, of which most are short.
inline std::vector<int64_t> ragged_keys(int64_t count) {
  std::vector<int64_t> keys;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t place = i * 11 % 37;
    keys.push_back(411 + (60000 - 411) * place * place * place / (int64_t{36} * 36 * 36));
  }
  return keys;
}

}  // namespace steps
