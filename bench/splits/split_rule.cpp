// The library's choice of a split behind a C interface, for the Python programs in this folder.
#include <dispatchplan/model.hpp>

#include <algorithm>
#include <cstdint>

namespace dp = dispatchplan;
using std::uint64_t;

/// The mirror of `Job` in split_timings.py. The facts are in the order of a file's columns.
struct Job {
  enum Planner : uint64_t { attention, power_of_two_attention, softmax, argmax, sum, linear };
  Planner planner;
  uint64_t facts[9];
  uint64_t sequences;
  const uint64_t* lengths;
};

/// A group size, and the keys per split of attention or else the splits. A refusal has 0 of both.
struct Choice {
  uint64_t threads;
  uint64_t split;
};

namespace {

constexpr dp::Policy policy{dp::devices::h100, dp::IndexWidth::i64};

dp::Kernel compiled(uint64_t threads, uint64_t registers, uint64_t shared_bytes) {
  return dp::Kernel{"timed", {threads}}.with_registers(registers).with_shared_bytes(shared_bytes);
}

Choice attention(const Job& job, dp::SplitRule rule, bool is_within_bound) {
  const uint64_t* const facts = job.facts;
  const uint64_t longest = *std::max_element(job.lengths, job.lengths + job.sequences);
  dp::AttentionRequest layer{facts[0], facts[1], facts[2],
                             dp::contiguous_cache(job.sequences, longest)};
  layer.split = rule;
  layer.kernel.key_tile = facts[3];
  layer.kernel.kernel = compiled(facts[4], facts[5], facts[6]);
  layer.kernel.query_rows = dp::min_of(layer.heads / layer.kv_heads, 16);
  if (layer.head_dim == 576) {  // This is latent attention.
    layer.value_dim = 512;
    layer.cache.has_values_in_keys = true;
  }
  const bool is_dense = job.planner == Job::power_of_two_attention;
  if (is_dense) {
    layer.kernel.grid = dp::AttentionGrid::tiles_heads_splits;
    layer.kernel.max_splits = 256;
    layer.kernel.power_of_two_splits = true;
  }
  const dp::AttentionStep step = {{job.lengths, job.sequences}};
  const auto plan = is_within_bound
                        ? dp::plan_attention_bound(policy, layer, {job.sequences, longest})
                        : dp::plan_attention(policy, layer, step);
  if (!plan) return {};
  const dp::AttentionWork work = is_within_bound ? *plan->work_of(step) : plan->work;
  return {0, is_dense ? dp::ceil_div(longest, work.splits).value() : work.keys_per_split};
}

Choice rows(const Job& job, dp::SplitRule rule) {
  const auto type = job.facts[0] == 2 ? dp::ElementType::fp16 : dp::ElementType::fp32;
  dp::RowsRequest request{job.facts[1], job.facts[2], type, rule};
  request.max_group_size = 1024;
  const auto plan = job.planner == Job::softmax ? dp::plan_softmax(policy, request)
                    : job.planner == Job::argmax
                        ? dp::plan_argmax(policy, request)
                        : dp::plan_split_reduce(policy, request, {{{"partial"}}, {{"sum"}}});
  if (!plan || plan->empty()) return {};
  return {plan->launch_at(0).launch.group_size.x, plan->splits};
}

Choice linear(const Job& job, dp::SplitRule rule) {
  const uint64_t* const facts = job.facts;
  dp::LinearRequest request{facts[6], facts[7], facts[8]};
  if (facts[0] == 4) request.weights.format = dp::formats::onnx_4bit(32);
  request.tile_k = facts[3];
  request.split = rule;
  const dp::Kernel kernel = compiled(128, facts[4], facts[5]).with_tile({facts[1], facts[2]});
  const auto plan = dp::plan_linear(policy, request, kernel);
  return {0, plan ? plan->split_k : 0};
}

}  // namespace

extern "C" {

/// The groups of a kernel that share a core of an H100, or 0 if the kernel cannot run.
uint64_t resident_groups(uint64_t threads, uint64_t registers, uint64_t shared_bytes) {
  const auto found = dp::occupancy(dp::devices::h100, {threads, registers, shared_bytes});
  return found ? found->resident_groups : 0;
}

/// Fills in the shipped constants.
void shipped_costs(dp::detail::SplitCosts* costs) { *costs = {}; }

/// Plans `count` jobs on an H100 with these constants. Attention may lie within the least bound
/// that holds it, which reserves the fewest items.
void choose(const dp::detail::SplitCosts* costs, const Job* jobs, uint64_t count,
            bool is_within_bound, Choice* choices) {
  dp::SplitRule rule = dp::splits::fill_device;
  rule.costs = costs;
  std::transform(jobs, jobs + count, choices, [&](const Job& job) {
    if (job.planner <= Job::power_of_two_attention) return attention(job, rule, is_within_bound);
    return job.planner == Job::linear ? linear(job, rule) : rows(job, rule);
  });
}

}  // extern "C"
