// Runs the chunked gated delta rule from an Ascend plan alone, and holds it against the recurrence.
#include <cinttypes>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/walk.hpp>

#include "delta_rule_kernel.hpp"
#include "noise.hpp"

namespace {

struct Outputs {
  std::vector<float> output;  // Like the layer's v.
  std::vector<float> state;   // Like its initial state.
};

Layer make_layer(const dp::ChunkedDims& dims, const std::vector<uint64_t>& cu_seqlens) {
  const uint64_t key_elements = dims.tokens * dims.key_heads * dims.dk;
  const uint64_t rows = dims.tokens * dims.value_heads;
  const float scale = 1 / std::sqrt(static_cast<float>(dims.dk));
  const float key_range = 1.7F * scale;  // Keys of about unit length, as in the models.
  return {cu_seqlens,
          noise(1, key_elements),
          noise(2, key_elements, -key_range, key_range),
          noise(3, rows * dims.dv),
          noise(4, rows, -0.05F, 0),
          noise(5, rows, 0, 1),
          noise(6, dims.batch * dims.value_heads * dims.dk * dims.dv),
          scale};
}

/// The host's side: deals out the items, and launches one core for each share.
Outputs run_plan(const dp::AscendPlan<>& plan, const Layer& layer) {
  Outputs result{std::vector<float>(layer.v.size(), NAN), layer.initial_state};
  if (plan.dispatch.empty()) return result;  // No kernel runs, so the caller copies the state.

  const uint64_t dv = plan.dims.dv;
  const uint64_t state_rows = result.state.size() / dv;
  const uint64_t stride = plan.state_row_elements;
  const Arena workspace{plan.workspace()};
  float* states = workspace.region("state", state_rows * stride);
  for (uint64_t row = 0; row < state_rows; ++row) {
    std::copy_n(&layer.initial_state[row * dv], dv, states + row * stride);
  }

  std::vector<uint64_t> starts(plan.block_dim + 1);
  accepted(dp::deal_items(plan, layer.cu_seqlens.data(), layer.cu_seqlens.size(), starts.data(),
                          starts.size()));
  dp::for_each_tile(plan.dispatch[0], [&](dp::Span<> id, dp::Span<>, dp::Span<>) {
    DeltaRuleCore core{plan, layer};
    for (uint64_t item = starts.at(id.first); item < starts.at(id.first + 1); ++item) {
      core.run(item, states, result.output.data());
    }
  });

  for (uint64_t row = 0; row < state_rows; ++row) {
    std::copy_n(states + row * stride, dv, &result.state[row * dv]);
  }
  return result;
}

/// The definition, for one token and head: decay S, add beta k (v - S^T k)^T, give S^T (scale q).
void recur(const dp::ChunkedDims& dims, const Layer& layer, uint64_t token, uint64_t head,
           float* state, float* output) {
  const uint64_t row = token * dims.value_heads + head;
  const uint64_t key_row = token * dims.key_heads + head * dims.key_heads / dims.value_heads;
  const float* q = &layer.q[key_row * dims.dk];
  const float* k = &layer.k[key_row * dims.dk];
  const float decay = std::exp(layer.gate[row]);
  for (uint64_t column = 0; column < dims.dv; ++column) {
    float recalled = 0;
    for (uint64_t i = 0; i < dims.dk; ++i) {
      recalled += (state[i * dims.dv + column] *= decay) * k[i];
    }
    const float delta = layer.beta[row] * (layer.v[row * dims.dv + column] - recalled);
    float sum = 0;
    for (uint64_t i = 0; i < dims.dk; ++i) {
      sum += (state[i * dims.dv + column] += k[i] * delta) * q[i];
    }
    output[row * dims.dv + column] = layer.scale * sum;
  }
}

Outputs run_recurrence(const dp::ChunkedDims& dims, const Layer& layer) {
  Outputs result{std::vector<float>(layer.v.size()), layer.initial_state};
  for (uint64_t sequence = 0; sequence < dims.batch; ++sequence) {
    for (uint64_t t = layer.cu_seqlens[sequence]; t < layer.cu_seqlens[sequence + 1]; ++t) {
      for (uint64_t head = 0; head < dims.value_heads; ++head) {
        float* state = &result.state[(sequence * dims.value_heads + head) * dims.dk * dims.dv];
        recur(dims, layer, t, head, state, result.output.data());
      }
    }
  }
  return result;
}

bool is_close(const std::vector<float>& got, const std::vector<float>& wanted, float relative) {
  return std::equal(got.begin(), got.end(), wanted.begin(), wanted.end(), [&](float a, float b) {
    return std::fabs(a - b) <= 1e-5F + relative * std::fabs(b);
  });
}

struct Case {
  const char* title;
  const dp::Limits& device;
  std::vector<uint64_t> cu_seqlens;
  uint64_t key_heads, value_heads, dk, dv;
  uint64_t cube_dk, v_tile_count;  // What the case is meant to reach.
  bool overlay = true;
};

void run_case(const Case& c) {
  const dp::ChunkedShape shape{
      c.cu_seqlens.size() - 1, c.cu_seqlens.back(), c.value_heads, c.dk, c.dv, c.key_heads};
  const dp::DispatchSizePolicy<std::int64_t> policy{c.device};
  dp::AscendRequest request{shape};
  request.reserve_bytes = dp::ascend_reserve_bytes::on_310p;
  const auto plan =
      accepted(dp::plan_ascend_chunked(policy, request, dp::DeltaRuleFootprint{c.overlay}));
  std::printf("%-29s dk %3" PRIu64 ", dv %3" PRIu64 ": step %3" PRIu64 ", items %2" PRIu64
              ", cores %" PRIu64 ", %6" PRIu64 " bytes on chip\n",
              c.title, c.dk, c.dv, plan.v_step, plan.items, plan.block_dim,
              plan.on_chip().total_bytes);
  expect(plan.cube_dk == c.cube_dk && plan.v_tile_count == c.v_tile_count,
         "the case reaches its bucket and its number of V tiles");

  const Layer layer = make_layer(plan.dims, c.cu_seqlens);
  const Outputs got = run_plan(plan, layer);
  const Outputs wanted = run_recurrence(plan.dims, layer);
  expect(is_close(got.output, wanted.output, 0x1p-11F), "the output is right, rounded to FP16");
  expect(is_close(got.state, wanted.state, 0), "the final state is right");
}

}  // namespace

int main() {
  using dp::devices::ascend_310p;
  const dp::Limits small_buffer = dp::lowered(ascend_310p, &dp::Limits::max_shared_bytes, 196352);
  const dp::Limits three_cores = dp::lowered(ascend_310p, &dp::Limits::cores, 3);
  const Case cases[] = {
      {"Bucket 64, two full chunks", ascend_310p, {0, 128}, 1, 1, 48, 64, 64, 1},
      {"Bucket 80, three V tiles", ascend_310p, {0, 65}, 1, 1, 65, 197, 80, 3},
      {"Bucket 96, a partial chunk", ascend_310p, {0, 100}, 1, 1, 96, 96, 96, 1},
      {"Bucket 128, a smaller buffer", small_buffer, {0, 70}, 1, 1, 128, 128, 128, 2},
      {"The fallback", ascend_310p, {0, 70}, 1, 1, 129, 20, 0, 1},
      {"The fallback, smallest step", ascend_310p, {0, 66}, 1, 1, 384, 24, 0, 2},
      {"No overlay", ascend_310p, {0, 70}, 1, 1, 16, 100, 64, 2, false},
      {"Packed, one sequence empty", three_cores, {0, 100, 100, 230, 231}, 2, 4, 8, 20, 64, 1},
      {"No tokens: a skip", ascend_310p, {0, 0}, 1, 1, 64, 64, 0, 0},
  };
  for (const Case& c : cases) {
    run_case(c);
  }
  std::puts("Every output and final state equals the token-by-token recurrence.");
}
