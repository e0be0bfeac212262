// Runs every operator on small random devices, through the manual's launcher. A request describes
// its job and its kernel, and says no more than that kernel can do. Any plan that is accepted must
// give the result of a plain loop.
#include <gtest/gtest.h>

#include "simulated/attention.hpp"
#include "simulated/chunked.hpp"
#include "simulated/gemm.hpp"
#include "simulated/grids.hpp"
#include "simulated/rows.hpp"
#include "simulated/weights.hpp"

namespace every_operator_test {
namespace {

using simulated::Outcome;

/// An operator that is seldom accepted or seldom cut would prove little. `usual_cut` says whether
/// it must be cut for a kernel with no abilities, or only for one with some.
void expect_right(Outcome (*subject)(simulated::Draw&), Outcome usual_cut = Outcome::cut) {
  constexpr int runs = 1000;
  std::map<Outcome, int> seen;
  for (int seed = 0; seed < runs; ++seed) {
    simulated::Draw draw{static_cast<std::uint64_t>(seed)};
    try {
      ++seen[subject(draw)];
    } catch (const std::logic_error& fault) {
      FAIL() << fault.what() << ", with seed " << seed;
    }
  }
  EXPECT_GE(runs - seen[Outcome::refused], runs / 3);
  EXPECT_GE(seen[Outcome::cut] + seen[Outcome::cut_with_help], runs / 20);
  EXPECT_GE(seen[usual_cut], runs / 100);
}

TEST(EveryOperator, Dispatch) { expect_right(simulated::dispatch); }
TEST(EveryOperator, Indirect) { expect_right(simulated::indirect); }
TEST(EveryOperator, BareProblem) { expect_right(simulated::bare_problem); }
TEST(EveryOperator, Problem) { expect_right(simulated::problem); }
TEST(EveryOperator, Elementwise) { expect_right(simulated::elementwise); }
TEST(EveryOperator, Reduce) { expect_right(simulated::reduce); }
TEST(EveryOperator, Softmax) { expect_right(simulated::softmax); }
TEST(EveryOperator, Argmax) { expect_right(simulated::argmax); }
TEST(EveryOperator, TopK) { expect_right(simulated::top_k); }
TEST(EveryOperator, UnsplitGemm) { expect_right(simulated::unsplit_gemm); }
TEST(EveryOperator, AtomicGemm) { expect_right(simulated::atomic_gemm); }
TEST(EveryOperator, OrderedGemm) { expect_right(simulated::ordered_gemm); }
TEST(EveryOperator, SerialGemm) { expect_right(simulated::serial_gemm); }
TEST(EveryOperator, Linear) { expect_right(simulated::linear); }
TEST(EveryOperator, Gather) { expect_right(simulated::gather); }
TEST(EveryOperator, Experts) { expect_right(simulated::experts); }
TEST(EveryOperator, Chunked) { expect_right(simulated::chunked); }
TEST(EveryOperator, Ascend) { expect_right(simulated::ascend); }

// Attention is cut only for a kernel that takes a base.
TEST(EveryOperator, ExactAttention) {
  expect_right(simulated::exact_attention, Outcome::cut_with_help);
}

TEST(EveryOperator, BoundAttention) {
  expect_right(simulated::bound_attention, Outcome::cut_with_help);
}

}  // namespace
}  // namespace every_operator_test
