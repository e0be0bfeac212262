// Four whole steps: each launch keeps the promise, and all buffers are packed by their lifetimes.
#include "steps.hpp"

#include <dispatchplan/compat/bucket_rules.hpp>

#include "../../../../examples/language_model/step.hpp"
#include "layout/arena_promise.hpp"
#include "support/expect.hpp"
#include "support/view.hpp"

namespace steps_test {
namespace {

const dp::Policy webgpu = dp::Policy{dp::devices::webgpu, Width::u32, dp::Fold}.with_pieces();
const dp::Policy h100{dp::devices::h100, Width::i64, dp::Split};

/// Checks every launch of each plan, and records it.
struct Recorder {
  const dp::Policy& policy;
  llm::Step& step;

  template <class Plan>
  void operator()(const dp::Result<Plan>& plan, steps::Names names) const {
    step.add(plan, {names.begin(), names.end()});
    for (uint64_t i = 0; i < plan->launch_count(); ++i) {
      const dp::KernelLaunch next = promise::checked_launch(policy, *plan, i);
      EXPECT_GE(next.tensors.size(), 2U) << next.kernel << " is not guarded";
    }
  }
};

void expect_tight_arena(const dp::Policy& policy, llm::Step& step, size_t least_launches) {
  step.keep("indices");
  step.keep("output");
  llm::Packing packing = step.pack(policy.limits());
  const dp::ArenaLayout& layout = packing.layout;
  promise::packs(policy.limits(),
                 {step.temporaries.data(), step.temporaries.size(), packing.places.data()}, layout);
  EXPECT_GE(step.calls.size(), least_launches);
  EXPECT_LE(layout.total_bytes * 100, layout.peak_live_bytes * 108);
  const dp::ArenaRequest shared{step.temporaries.data(), step.temporaries.size(),
                                packing.places.data(), dp::ArenaSharing::ranges};
  EXPECT_EQ(dp::plan_arena(policy.limits(), shared)->total_bytes, layout.peak_live_bytes);
  std::cout << step.calls.size() << " launches and " << step.temporaries.size() << " buffers take "
            << layout.total_bytes << " bytes in " << layout.arenas << " arenas, for a peak of "
            << layout.peak_live_bytes << '\n';
}

TEST(WholeStep, DensePrefill) {
  llm::Step step;
  steps::dense_step(Recorder{webgpu, step}, webgpu, 2048, 2048);
  expect_tight_arena(webgpu, step, size_t{28} * 10);
}

TEST(WholeStep, DenseDecode) {
  llm::Step step;
  steps::dense_step(Recorder{webgpu, step}, webgpu, 1, 8192);
  expect_tight_arena(webgpu, step, size_t{28} * 11);
}

TEST(WholeStep, HybridPrefill) {
  const std::vector<int> lengths = {3000, 17, 1500, 1, 900, 2048, 226, 500};
  llm::Step step;
  const steps::Hybrid<Recorder> model{{h100, step}, h100, 8192, 8};
  model.step(48, dp::plan_attention(h100, model.layer, {lengths, lengths}));
  expect_tight_arena(h100, step, size_t{48} * 20);
}

TEST(WholeStep, HybridDecode) {
  const std::vector<int64_t> keys = steps::ragged_keys(37);
  const uint64_t batch = dp::bucket_rules::vllm_graph.find(keys.size())->size;
  ASSERT_EQ(batch, 40U);
  llm::Step step;
  const steps::Hybrid<Recorder> model{{h100, step}, h100, batch, batch};
  const auto graph = dp::plan_attention_bound(h100, model.layer, {batch, 65536});
  model.step(48, graph);
  EXPECT_TRUE(graph->work_of({keys})->is_split);
  expect_tight_arena(h100, step, size_t{48} * 20);
}

// The pool has 320000 * 16 * 2 * 256 elements, which is more than 2^31.
TEST(WholeStep, ANarrowIndexIsRefusedAtThePool) {
  const dp::Policy narrow{dp::devices::h100, Width::i32, dp::Split};
  llm::Step step;
  const steps::Hybrid<Recorder> model{{narrow, step}, narrow, 40, 40};
  try {
    model.step(4, dp::plan_attention_bound(narrow, model.layer, {40, 65536}));
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "key_pool", error.what());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "2621439999", error.what());
  }
}

}  // namespace
}  // namespace steps_test
