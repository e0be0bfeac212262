// The library's choice of a split behind a C interface, for the Python programs in this folder.
#include <dispatchplan/model.hpp>

#include <algorithm>
#include <cstdint>

namespace dp = dispatchplan;

/// The mirror of `Batch` in attention_rules.py: one step of decoding, and its compiled kernel.
struct Batch {
  std::uint64_t heads;
  std::uint64_t kv_heads;
  std::uint64_t head_dim;
  std::uint64_t key_tile;
  std::uint64_t threads;
  std::uint64_t registers;
  std::uint64_t shared_bytes;
  std::uint64_t sequences;
  const std::uint64_t* lengths;

  dp::SerialRun operator()(std::uint64_t i) const { return {lengths[i], 1}; }
  std::uint64_t most_keys() const { return *std::max_element(lengths, lengths + sequences); }
  dp::AttentionStep step() const { return {{lengths, sequences}}; }
};

namespace {

constexpr dp::Policy policy{dp::devices::h100, dp::IndexWidth::i64};

dp::AttentionRequest layer_of(const Batch& batch) {
  dp::AttentionRequest request{batch.heads, batch.kv_heads, batch.head_dim,
                               dp::contiguous_cache(batch.sequences, batch.most_keys())};
  request.kernel.key_tile = batch.key_tile;
  request.kernel.query_rows = request.heads / request.kv_heads;
  request.kernel.kernel = dp::Kernel{}
                              .with_group_size({batch.threads})
                              .with_registers(batch.registers)
                              .with_shared_bytes(batch.shared_bytes);
  return request;
}

}  // namespace

extern "C" {

/// The groups of the batch's kernel that share a core of an H100, or 0 if the kernel cannot run.
std::uint64_t resident_groups(const Batch* batch) {
  const auto found =
      dp::occupancy(dp::devices::h100, {batch->threads, batch->registers, batch->shared_bytes});
  return found ? found->resident_groups : 0;
}

/// The keys per split that `plan_attention` chooses on an H100, or 0 if it refuses the batch.
std::uint64_t planned_split(const Batch* batch) {
  const auto plan = dp::plan_attention(policy, layer_of(*batch), batch->step());
  return plan ? plan->work.keys_per_split : 0;
}

/// The same for a step within the least bound that holds it, which reserves the fewest items.
std::uint64_t bounded_split(const Batch* batch) {
  const auto plan =
      dp::plan_attention_bound(policy, layer_of(*batch), {batch->sequences, batch->most_keys()});
  return plan ? plan->work_of(batch->step()).value_or({}).keys_per_split : 0;
}

/// Fills in the shipped constants.
void shipped_costs(dp::detail::SplitCosts* costs) { *costs = {}; }

/// Writes the keys per split of `count` batches that `planned_split` accepts, under other
/// constants. `plan_attention` takes no constants, so a fit calls the rule behind it.
void splits_with(const dp::detail::SplitCosts* costs, const Batch* batches, std::uint64_t count,
                 std::uint64_t* keys) {
  for (const Batch* batch = batches; batch != batches + count; ++batch) {
    dp::detail::SplitTarget target;
    target.cores = dp::devices::h100.cores;
    target.resident_groups = resident_groups(batch);
    target.groups_per_item = batch->kv_heads;
    target.tile = batch->key_tile;
    target.tile_bytes = batch->key_tile * batch->head_dim * 2 * 2;  // K and V are fp16.
    target.partial_bytes = batch->heads / batch->kv_heads * (batch->head_dim + 1) * 4;
    target.shared_bytes = batch->shared_bytes;
    const std::uint64_t longest = dp::count_splits(batch->most_keys(), target.tile).value();
    *keys++ =
        dp::detail::best_split(target, batch->sequences, *batch, longest, *costs) * target.tile;
  }
}

}  // extern "C"
