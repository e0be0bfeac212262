// The chunked gated delta rule on one core, which keeps all that it works on in the planned buffer.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <dispatchplan/ops/chunked/ascend.hpp>
#include <memory>
#include <new>
#include <numeric>
#include <vector>

#include "check.hpp"
#include "half.hpp"

namespace dp = dispatchplan;
using std::uint64_t;

/// The inputs of a layer, with the tokens of all sequences packed.
struct Layer {
  std::vector<uint64_t> cu_seqlens;
  std::vector<float> q;              ///< [token, key head, dk]
  std::vector<float> k;              ///< Likewise.
  std::vector<float> v;              ///< [token, value head, dv]
  std::vector<float> gate;           ///< [token, value head]: the logarithm of the decay.
  std::vector<float> beta;           ///< [token, value head]
  std::vector<float> initial_state;  ///< [sequence, value head, dk, dv]
  float scale = 1;
};

/// Exactly the bytes of a layout. They start as NaN, so a read of what was never written shows.
class Arena {
 public:
  explicit Arena(const dp::Workspace& layout)
      : layout_(layout),
        bytes_(::operator new(layout.total_bytes, std::align_val_t{layout.alignment_bytes}),
               Release{std::align_val_t{layout.alignment_bytes}}) {
    accepted(dp::check_buffer(layout, bytes_.get(), layout.total_bytes));
    std::memset(bytes_.get(), 0xff, layout.required_bytes);
  }

  /// The region of that name, which must hold `count` values.
  template <class T = float>
  T* region(const char* name, uint64_t count) const {
    const dp::Region found = accepted(layout_.find(name));
    expect(count * sizeof(T) <= found.size_bytes, "each region holds what the kernel puts there");
    return reinterpret_cast<T*>(static_cast<char*>(bytes_.get()) + found.offset_bytes);
  }

 private:
  struct Release {
    std::align_val_t alignment;
    void operator()(void* bytes) const { ::operator delete(bytes, alignment); }
  };

  dp::Workspace layout_;
  std::unique_ptr<void, Release> bytes_;
};

/// With G the running sum of the gates and S the state before a chunk, token i adds k_i d_i^T, for
///
///     d_i = beta_i (v_i - exp(G_i) S^T k_i - sum over j < i of exp(G_i - G_j) (k_i . k_j) d_j)
///
/// Scores and state share their bytes, so a chunk has three phases: scores, state, scores. Between
/// chunks the state lives in the workspace.
class DeltaRuleCore {
 public:
  DeltaRuleCore(const dp::AscendPlan<>& plan, const Layer& layer)
      : plan_(plan), layer_(layer), on_chip_(plan.on_chip()) {}

  /// Runs a work item. `states` is [sequence, value head, dk, state_row_elements].
  void run(uint64_t item, float* states, float* output) {
    const auto [sequence, head, v_tile] =
        dp::chunked_item(item, dims_.value_heads, plan_.v_tile_count);
    const uint64_t state_stride = plan_.state_row_elements;
    head_ = head;
    columns_ = dp::tile_items(v_tile, plan_.v_step, dims_.dv);
    float* saved = states + (sequence * dims_.value_heads + head) * dims_.dk * state_stride;
    const uint64_t end = layer_.cu_seqlens[sequence + 1];
    for (uint64_t first = layer_.cu_seqlens[sequence]; first < end; first += chunk_) {
      tokens_ = {first, std::min(chunk_, end - first)};
      load();
      solve();
      advance_state(saved + columns_.first, state_stride);
      attend();
      store(output);
    }
  }

 private:
  /// Fills v with beta v, and k_decayed with beta exp(G) k.
  void load() {
    for (uint64_t i = 0; i < tokens_.count; ++i) {
      beta_[i] = layer_.beta[value_row(i)];
      gate_sums_[i] = layer_.gate[value_row(i)] + (i == 0 ? 0 : gate_sums_[i - 1]);
      gate_exps_[i] = std::exp(gate_sums_[i]);
      for (uint64_t j = 0; j <= i; ++j) {
        decay_mask_[i * chunk_ + j] = std::exp(gate_sums_[i] - gate_sums_[j]);
      }
      set(k(i), 1, &layer_.k[key_row(i) * dims_.dk], dims_.dk);
      set(k_decayed(i), beta_[i] * gate_exps_[i], k(i), dims_.dk);
      set(v(i), beta_[i], &layer_.v[value_row(i) * dims_.dv + columns_.first], columns_.count);
    }
  }

  /// The triangular solve, which needs no state. After it, d = v - k_decayed S.
  void solve() {
    for (uint64_t i = 0; i < tokens_.count; ++i) {
      score(i, k(i), -beta_[i]);
      for (uint64_t j = 0; j < i; ++j) {
        add(k_decayed(i), scores_[i * chunk_ + j], k_decayed(j), dims_.dk);
        add(v(i), scores_[i * chunk_ + j], v(j), columns_.count);
      }
    }
  }

  /// Turns v into d, starts the output with what the old state gives, and saves the new state.
  void advance_state(float* saved, uint64_t stride) {
    for (uint64_t row = 0; row < dims_.dk; ++row) {
      set(state(row), 1, saved + row * stride, columns_.count);
    }
    for (uint64_t i = 0; i < tokens_.count; ++i) {
      load_query(i);
      std::fill_n(delta_, columns_.count, 0.0F);
      std::fill_n(attention(i), columns_.count, 0.0F);
      for (uint64_t row = 0; row < dims_.dk; ++row) {
        add(delta_, k_decayed(i)[row], state(row), columns_.count);
        add(attention(i), gate_exps_[i] * query_[row], state(row), columns_.count);
      }
      add(v(i), -1, delta_, columns_.count);
    }
    const uint64_t last = tokens_.count - 1;
    for (uint64_t row = 0; row < dims_.dk; ++row) {
      set(state(row), gate_exps_[last], state(row), columns_.count);
      for (uint64_t j = 0; j <= last; ++j) {
        add(state(row), decay_mask_[last * chunk_ + j] * k(j)[row], v(j), columns_.count);
      }
      set(saved + row * stride, 1, state(row), columns_.count);
    }
  }

  /// Adds what the chunk's own tokens give to the output.
  void attend() {
    for (uint64_t i = 0; i < tokens_.count; ++i) {
      load_query(i);
      score(i, query_, 1);
      for (uint64_t j = 0; j <= i; ++j) {
        add(attention(i), scores_[i * chunk_ + j], v(j), columns_.count);
      }
    }
  }

  /// The output leaves the chip through the FP16 queue.
  void store(float* output) {
    for (uint64_t i = 0; i < tokens_.count; ++i) {
      std::uint16_t* queued = queue_ + i * plan_.v_step;
      std::transform(attention(i), attention(i) + columns_.count, queued, to_fp16);
      std::transform(queued, queued + columns_.count,
                     output + value_row(i) * dims_.dv + columns_.first, from_fp16);
    }
  }

  /// Row i of the scores: factor * exp(G_i - G_j) (x . k_j), for j <= i.
  void score(uint64_t i, const float* x, float factor) {
    for (uint64_t j = 0; j <= i; ++j) {
      const float dot = std::inner_product(x, x + dims_.dk, k(j), 0.0F);
      scores_[i * chunk_ + j] = factor * decay_mask_[i * chunk_ + j] * dot;
    }
  }

  void load_query(uint64_t i) {
    set(query_, layer_.scale, &layer_.q[key_row(i) * dims_.dk], dims_.dk);
  }

  static void set(float* to, float factor, const float* from, uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) {
      to[i] = factor * from[i];
    }
  }

  static void add(float* to, float factor, const float* from, uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) {
      to[i] += factor * from[i];
    }
  }

  // The rows of the chunk's token i in the layer's tensors.
  uint64_t value_row(uint64_t i) const { return (tokens_.first + i) * dims_.value_heads + head_; }
  uint64_t key_row(uint64_t i) const {
    return value_row(i) / (dims_.value_heads / dims_.key_heads);
  }

  // Rows on chip.
  float* k(uint64_t i) { return k_ + i * plan_.align_k; }
  float* k_decayed(uint64_t i) { return k_decayed_ + i * plan_.align_k; }
  float* v(uint64_t i) { return v_ + i * plan_.v_step; }
  float* attention(uint64_t i) { return attention_ + i * plan_.v_step; }
  float* state(uint64_t row) { return state_ + row * plan_.v_step; }

  const dp::AscendPlan<>& plan_;
  const Layer& layer_;
  const dp::ChunkedDims& dims_ = plan_.dims;
  const uint64_t chunk_ = dims_.chunk;
  uint64_t head_ = 0;
  dp::Span<> columns_;
  dp::Span<> tokens_;

  Arena on_chip_;
  std::uint16_t* queue_ = on_chip_.region<std::uint16_t>("queue", plan_.v_step* chunk_);
  float* k_ = on_chip_.region("k", plan_.align_k* chunk_);
  float* k_decayed_ = on_chip_.region("k_decayed", plan_.align_k* chunk_);
  float* decay_mask_ = on_chip_.region("decay_mask", dims_.chunk* chunk_);
  float* v_ = on_chip_.region("v", plan_.v_step* chunk_);
  float* scores_ = on_chip_.region("scores", dims_.chunk* chunk_);
  float* state_ = on_chip_.region("state", plan_.align_k* plan_.v_step);
  float* attention_ = on_chip_.region("attention", plan_.v_step* chunk_);
  float* gate_sums_ = on_chip_.region("gate_sums", chunk_);
  float* delta_ = on_chip_.region("delta", plan_.v_step);
  float* query_ = on_chip_.region("dot", plan_.align_k);
  float* gate_exps_ = on_chip_.region("gate_exps", chunk_);
  float* beta_ = on_chip_.region("beta", chunk_);
};
