// The engine that generate.py loads: it holds the weights and the cache, and runs steps.
#include <cmath>
#include <numeric>

#include "kernels.hpp"
#include "model.hpp"

namespace llm {

class Engine {
 public:
  Engine(const Config& config, const webgpu::LowerLimits& limits)
      : config_(config),
        runner_(kernels(), limits),
        model_(runner_.device.limits(), config),
        keys_(config.sequences),
        pages_(config.sequences) {}

  /// Uploads a matrix, or a vector as a single row, in as many buffers as the device needs.
  void load(const std::string& name, const char* data, uint64_t rows, uint64_t row_bytes) {
    const dp::Segments segments =
        planned(dp::plan_segments(runner_.device.limits(), rows, dp::Size{row_bytes} * 8));
    model_.rows_per_segment[name] = segments.rows_per_segment;
    for (uint64_t i = 0; i < segments.size(); ++i) {
      const auto [span, binding] = segments[i];
      std::vector<char> part(binding.size_bytes);
      std::memcpy(part.data(), data + binding.offset_bytes, span.count * row_bytes);
      runner_.buffers[{name, i}] = runner_.device.upload(part);
    }
  }

  /// Appends `counts[i]` of the `tokens` to each of the `sequences`, and gives each one's logits
  /// and next token.
  void step(const std::vector<uint32_t>& sequences, const std::vector<uint32_t>& counts,
            const std::vector<uint32_t>& tokens, uint32_t* next_tokens, float* logits) {
    std::vector<uint32_t> keys;
    std::vector<uint32_t> slots;
    std::vector<float> rotations;
    for (size_t i = 0; i < sequences.size(); ++i) {
      for (uint32_t n = 0; n < counts[i]; ++n) {
        append_rotations(rotations, keys_.at(sequences[i]));
        slots.push_back(next_slot(sequences[i]));
      }
      keys.push_back(keys_[sequences[i]]);
    }
    const dp::AttentionStep lengths{keys, counts};

    // A decode step is planned once for each batch size, from a bound, and then only replayed.
    const bool is_decode = tokens.size() == sequences.size();
    if (!is_decode || decode_batch_ != sequences.size()) {
      const dp::AttentionRequest request =
          model_.attention(is_decode ? dp::Size{config_.heads} / config_.kv_heads : 64);
      const auto attention = is_decode
                                 ? dp::plan_attention_bound(model_.policy(), request,
                                                            {sequences.size(), config_.max_keys})
                                 : dp::plan_attention(model_.policy(), request, lengths);
      Step step = model_.step(tokens.size(), attention);
      attention_ = *attention;
      logits_ = step.keep("logits");
      next_tokens_ = step.keep("next_tokens");
      prepared_ = runner_.prepare(step);
      decode_batch_ = is_decode ? sequences.size() : 0;
    }

    std::vector<uint32_t> table(attention_.table_entries);
    planned(attention_.write_table(lengths, table.data(), table.size()));
    std::vector<uint32_t> page_table;
    for (const uint32_t sequence : sequences) {
      std::vector<uint32_t> row = pages_[sequence];
      row.resize(attention_.table_columns);
      page_table.insert(page_table.end(), row.begin(), row.end());
    }
    std::vector<uint32_t> last_tokens = counts;
    --last_tokens.at(0);
    std::partial_sum(last_tokens.begin(), last_tokens.end(), last_tokens.begin());

    runner_.write("tokens", tokens);
    runner_.write("slots", slots);
    runner_.write("rotations", rotations);
    runner_.write("table", table);
    runner_.write("page_table", page_table);
    runner_.write("last_tokens", last_tokens);
    runner_.run(prepared_);
    runner_.device.read(prepared_.temporaries[next_tokens_], next_tokens);
    runner_.device.read(prepared_.temporaries[logits_], logits);
  }

 private:
  // Gives a sequence's next token a slot in the pool. Pages are dealt out as sequences grow, so
  // those of one sequence do not lie together.
  uint32_t next_slot(uint32_t sequence) {
    const uint32_t within = keys_[sequence]++ % page_tokens;
    if (within == 0) pages_[sequence].push_back(used_pages_++);
    return pages_[sequence].back() * page_tokens + within;
  }

  // The host computes the angles, since WGSL promises only 11 bits of a sine.
  void append_rotations(std::vector<float>& rotations, uint32_t position) const {
    for (const bool is_sine : {false, true}) {
      for (uint32_t i = 0; i < config_.head_dim; i += 2) {
        const double angle =
            position * std::pow(double{config_.rope_theta}, -1.0 * i / config_.head_dim);
        rotations.push_back(static_cast<float>(is_sine ? std::sin(angle) : std::cos(angle)));
      }
    }
  }

  Config config_;
  Runner runner_;
  Model model_;
  std::vector<uint32_t> keys_;                // The tokens of each sequence so far.
  std::vector<std::vector<uint32_t>> pages_;  // The pages of each sequence.
  uint32_t used_pages_ = 0;

  size_t decode_batch_ = 0;  // The batch size of the prepared step, if that is a decode.
  dp::AttentionPlan attention_;
  Prepared prepared_;
  int logits_ = 0;
  int next_tokens_ = 0;
};

}  // namespace llm

namespace {

std::unique_ptr<llm::Engine> engine;

// Gives null, or the message of what `work` threw.
template <class Work>
const char* guarded(const Work& work) {
  static std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace

extern "C" {

/// Starts the engine. A small device has 64 groups per axis, 4 MiB per binding and 16 MiB per
/// buffer.
const char* llm_start(const llm::Config* config, bool is_small_device) {
  const auto limits =
      is_small_device ? webgpu::LowerLimits{64, 4 << 20, 16 << 20} : webgpu::LowerLimits{};
  return guarded([&] { engine = std::make_unique<llm::Engine>(*config, limits); });
}

const char* llm_load(const char* name, const char* data, uint32_t rows, uint32_t row_bytes) {
  return guarded([&] { engine->load(name, data, rows, row_bytes); });
}

const char* llm_step(uint32_t batch, const uint32_t* sequences, const uint32_t* counts,
                     const uint32_t* tokens, uint32_t* next_tokens, float* logits) {
  return guarded([&] {
    const uint32_t total = std::accumulate(counts, counts + batch, 0U);
    engine->step({sequences, sequences + batch}, {counts, counts + batch}, {tokens, tokens + total},
                 next_tokens, logits);
  });
}

/// Frees the device, which must not wait until the process is torn down.
const char* llm_stop() {
  return guarded([] { engine.reset(); });
}
}
