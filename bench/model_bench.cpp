// The planning of a decode step of the hybrid model, of many sequences, and of an arena.

#include "../tests/unit/layout/arena_instances.hpp"
#include "../tests/unit/whole_library/models/steps.hpp"
#include "harness.hpp"

namespace {

namespace dp = dispatchplan;

constexpr dp::DispatchSizePolicy<std::int64_t, dp::Split> h100{dp::devices::h100};

/// Hands every launch of a plan to an engine that the compiler cannot see.
struct Launcher {
  template <class Plan>
  void operator()(const dp::Result<Plan>& plan, steps::Names /*names*/) const {
    if (!plan) std::abort();
    for (const dp::KernelLaunch& next : dp::launches(*plan)) {
      benchmark::DoNotOptimize(&next);
    }
  }
};

struct Decode {
  steps::Hybrid<Launcher> model;
  std::vector<std::int64_t> keys;
  mutable std::vector<std::int32_t> table = std::vector<std::int32_t>(1 << 16);

  /// Plans the attention of this step, and writes its table.
  dp::Result<dp::AttentionPlan> attention() const {
    auto plan = dp::plan_attention(h100, model.layer, {keys});
    if (!plan || !plan->write_table({keys}, table.data(), table.size())) std::abort();
    return plan;
  }
};

std::vector<Decode> decode(std::int64_t sequences, std::int64_t padded) {
  Decode step{{{}, h100, padded, padded}, steps::ragged_keys(sequences)};
  step.model.layer.cache.shares_pages = true;
  return {step};
}

bool attention(const Decode& step) {
  Launcher{}(step.attention(), {});
  return true;
}

bool attention_and_experts(const Decode& step) {
  step.model.experts();
  return attention(step);
}

bool each_site(const Decode& step) {
  step.model.each_site(step.attention());
  return true;
}

struct Buffers {
  std::vector<dp::ArenaBuffer> buffers;
  mutable std::vector<dp::ArenaPlace> places;
};

std::vector<Buffers> with_places(const arena_instances::Buffers& buffers) {
  return {{buffers, std::vector<dp::ArenaPlace>(buffers.size())}};
}

auto pack(const Buffers& all) {
  return dp::plan_arena(dp::devices::h100,
                        {all.buffers.data(), all.buffers.size(), all.places.data()});
}

constexpr const char* gemm_choice = "GEMM choice, 26 tiles, splits to 16";
constexpr const char* few = "Attention and its table, 256 sequences";
constexpr const char* small_graph = "Arena of a model, 1000 buffers";
constexpr const char* few_lives = "Arena of long lives, 10,000 buffers";

const bool registered[] = {
    bench::compare({70, "Hybrid decode step, attention and experts", gemm_choice, 17, 175'000},
                   decode(37, 40), attention_and_experts),
    bench::compare({71, "Hybrid decode step, every launch site", gemm_choice, 17}, decode(37, 40),
                   each_site),
    bench::time(few, decode(256, 256), attention),
    bench::compare({72, "Attention and its table, 2560 sequences", few, 11, 2'500'000},
                   decode(2560, 2560), attention),
    bench::compare({73, small_graph, gemm_choice, 0, 3'900'000},
                   with_places(arena_instances::layers(1000)), pack),
    bench::compare({74, "Arena of a model, 10,000 buffers", small_graph, 16, 51'000'000},
                   with_places(arena_instances::layers(10'000)), pack),
    bench::compare({75, few_lives, gemm_choice, 0},
                   with_places(arena_instances::long_lives(10'000)), pack),
    bench::compare({76, "Arena of long lives, 100,000 buffers", few_lives, 40},
                   with_places(arena_instances::long_lives(100'000)), pack),
};

}  // namespace
