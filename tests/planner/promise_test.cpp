// Seeded problems against the independent rules, and cuts against brute force.
#include <dispatchplan/ops/elementwise.hpp>

#include "../../examples/own_planner/rms_norm.hpp"
#include "execution_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace {

using promise::Outcome;
using promise::Wide;

constexpr std::size_t problem_bytes = 1024;

void holds_for_problems(Outcome (*subject)(Source&), int cases) {
  promise::holds(subject, cases, {Outcome::refused, Outcome::skipped, Outcome::whole, Outcome::cut},
                 problem_bytes);
}

TEST(AnyProblem, KeepsThePromiseOrIsRefusedForAReason) {
  holds_for_problems(promise::problem, 10000);
}

TEST(AnyProblem, ComputesEachItemOnceAndFindsItsElements) {
  holds_for_problems(promise::small_problem, 6000);
}

TEST(AnyProblem, TheAuditAgreesWithTheRules) {
  promise::holds(promise::problem_audit, 5000, {Outcome::refused, Outcome::whole}, problem_bytes);
}

TEST(AnyProblem, AUsersPlannerGetsTheChecker) {
  const auto rms_norm = [](Source& source) {
    const dp::Policy policy = source.policy();
    const own::RmsNormRequest request = {source.one_in(32) ? 0 : source.magnitude(24),
                                         source.magnitude(22), source.maybe(source.magnitude(12))};
    return promise::checked(source, policy, own::plan_rms_norm(policy, request));
  };
  promise::holds(rms_norm, 2000);
}

// The fewest equal boxes that cover a matrix of fp32 and its transpose, where no binding may pass
// `bytes`. This tries every width, with the most rows that fit it.
Wide fewest_boxes(Wide rows, Wide columns, Wide bytes) {
  const Wide last = bytes / 4 - 1;
  Wide fewest = rows * columns;
  for (Wide width = 1; width <= columns && (width - 1) * rows <= last; ++width) {
    const Wide height =
        1 + std::min({rows - 1, (last - (width - 1)) / columns, last - (width - 1) * rows});
    fewest = std::min(fewest, promise::ceiling(rows, height) * promise::ceiling(columns, width));
  }
  return fewest;
}

double excess(uint64_t pieces, Wide fewest) {
  return static_cast<double>(pieces) / static_cast<double>(fewest);
}

TEST(AnyProblem, ATransposeIsCutWithoutSlivers) {
  std::mt19937_64 random{7};
  for (int i = 0; i < 1500; ++i) {
    const uint64_t rows = 2 + random() % 600;
    const uint64_t columns = 2 + random() % 300;
    dp::Limits device;
    // Every other limit is one that some columns fill almost exactly, which invites slivers.
    const uint64_t elements = rows * (1 + random() % columns);
    device.max_binding_bytes = 4 * (elements + random() % (i % 2 == 0 ? 4 : rows));
    const dp::Problem job{
        dp::Kernel{"transpose"}.with_group_size({1}).with_tile({1}),
        {rows, columns},
        {dp::reads("x", Type::fp32, {columns, rows}, {dp::along_y, dp::along_x}),
         dp::writes("y", Type::fp32, {rows, columns}, {dp::along_x, dp::along_y})}};
    const auto plan = dp::plan_problem({device, Width::i32, dp::Split}, job);
    ASSERT_TRUE(plan);
    const double factor =
        excess(plan->piece_count(), fewest_boxes(rows, columns, device.max_binding_bytes));
    ASSERT_TRUE(factor >= 1 && factor <= 2)
        << factor << " for " << rows << " x " << columns << " in " << device.max_binding_bytes;
  }
}

// The cut of version 1.0 stands until another has a quarter of its pieces, so the bound is looser.
TEST(AnyProblem, AnElementwiseTransposeIsCutWithoutSlivers) {
  const dp::Policy policy{dp::devices::webgpu, Width::u32, dp::Split};
  const auto factor = [&](uint64_t rows, uint64_t columns) {
    const auto plan =
        dp::plan_elementwise(policy, {{rows, columns}, {{Type::fp32, 0, {1, rows}}, {Type::fp32}}});
    return excess(plan->size(), fewest_boxes(rows, columns, policy.limits().max_binding_bytes));
  };
  EXPECT_LE(factor(65664, 512), 2);
  EXPECT_LE(factor(150468, 896), 2);
  for (uint64_t filled = 100; filled < 700; ++filled) {
    ASSERT_LE(factor((two_to(25) - 64) / filled, 896), 8) << filled;
  }
}

// No small problem gets more than twice the pieces of the best box that surely fits.
TEST(AnyProblem, ACutIsNearTheBestBox) {
  const auto near_best = [](Source& source) {
    using Start = promise::Rules::Start;
    source.calm(256);
    promise::ProblemSource draw{source, promise::Scale::small};
    const dp::Policy policy = draw.policy().with_pieces();
    const promise::AnyProblem job = draw.problem(1);
    const auto plan = dp::plan_problem(policy, job);
    if (!plan || plan->piece_count() <= 1) return Outcome::whole;
    const promise::Rules rules{policy, job};
    const promise::Box unit = rules.smallest(Start::aligned);
    promise::Box units = {};
    for (uint32_t axis = 0; axis < job.axes().size(); ++axis) {
      units[axis] = unit[axis] == 0 ? 1 : promise::ceiling(rules.work()[axis], unit[axis]);
    }
    promise::for_each_point(units, job.axes().size(), [&](promise::Box box) {
      Wide count = 1;
      for (uint32_t axis = 0; axis < job.axes().size(); ++axis) {
        count *= promise::ceiling(units[axis], box[axis] + 1);
        box[axis] = std::min((box[axis] + 1) * unit[axis], rules.work()[axis]);
      }
      PROMISE(count * 2 >= plan->piece_count() || rules.faults_of(box, Start::aligned).any());
    });
    return Outcome::cut;
  };
  promise::holds(near_best, 3000, {Outcome::whole, Outcome::cut}, problem_bytes);
}

}  // namespace
