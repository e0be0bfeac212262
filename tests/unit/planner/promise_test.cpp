// Seeded problems against the independent rules, and cuts against brute force.
#include <dispatchplan/ops/elementwise.hpp>

#include "../../../examples/own_planner/rms_norm.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"
#include "variants_promise.hpp"

namespace planner_promise_test {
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

TEST(AnyProblem, RunsInStagesIfItsKernelsHaveNoCommonCut) {
  holds_for_problems(promise::staged_problem, 3000);
}

TEST(AnyProblem, HasRoomForAllThatAnUnmaskedKernelTouches) {
  holds_for_problems(promise::unmasked_problem, 4000);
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
    dp::Limits device = dp::devices::unlimited;
    // Every other limit is one that some columns fill almost exactly, which invites slivers.
    const uint64_t elements = rows * (1 + random() % columns);
    device.max_binding_bytes = 4 * (elements + random() % (i % 2 == 0 ? 4 : rows));
    const dp::Problem job{
        dp::Kernel{"transpose"}.with_group_size({1}).with_tile({1}).with_takes_strides(),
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

TEST(AnyProblem, AnElementwiseTransposeIsCutWithoutSlivers) {
  const dp::Policy policy{dp::devices::webgpu, Width::u32, dp::Split};
  const auto factor = [&](uint64_t rows, uint64_t columns) {
    dp::ElementwiseRequest request{{rows, columns}, {{Type::fp32, 0, {1, rows}}, {Type::fp32}}};
    request.takes_strides = request.adds_remainders = true;
    const auto plan = dp::plan_elementwise(policy, request);
    return excess(plan->size(), fewest_boxes(rows, columns, policy.limits().max_binding_bytes));
  };
  EXPECT_LE(factor(65664, 512), 2);
  EXPECT_LE(factor(150468, 896), 2);
  for (uint64_t filled = 100; filled < 700; ++filled) {
    ASSERT_LE(factor((two_to(25) - 64) / filled, 896), 2) << filled;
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
    const promise::Cuts cuts{rules};
    const uint32_t rank = job.axes().size();
    promise::Box unit = {};
    promise::Box units = {};
    for (uint32_t axis = 0; axis < rank; ++axis) {
      unit[axis] = cuts.unit(axis, Start::aligned, promise::Cuts::For::single_entry);
      units[axis] = std::max<Wide>(promise::ceiling(rules.uncut()[axis], unit[axis]), 1);
    }
    promise::for_each_point(units, rank, [&](promise::Box box) {
      Wide count = 1;
      for (uint32_t axis = 0; axis < rank; ++axis) {
        box[axis] = std::min((box[axis] + 1) * unit[axis], rules.uncut()[axis]);
        count *= promise::boxes_on(rules, axis, box[axis]);
      }
      PROMISE(count * 2 >= plan->piece_count() || !cuts.is_expected(box, Start::aligned) ||
              rules.faults_of(box, Start::aligned).any());
    });
    return Outcome::cut;
  };
  promise::holds(near_best, 3000, {Outcome::whole, Outcome::cut}, problem_bytes);
}

// A job of rows, of which one tensor may be stored in segments, is planned exactly if the binding
// of each single row fits. There are so many rows that they meet every remainder that they can.
TEST(AnyProblem, RowsArePlannedExactlyIfEachCanBeBound) {
  const auto by_rows = [](Source& source) {
    source.calm(256);
    dp::Limits device = dp::devices::unlimited;
    device.binding_alignment_bytes = source.power_of_two(1, 4).value();
    device.max_binding_bytes = source.size(8, 48).value();
    const Wide alignment = device.binding_alignment_bytes;
    const uint64_t rows = 64;
    const uint64_t bytes = source.power_of_two(0, 1).value();
    const dp::Size length = source.size(1, 12);
    const dp::Tensor x =
        dp::reads("x", bytes == 1 ? Type::u8 : Type::u16, {rows, length}, {dp::along_x, dp::whole})
            .with_offset_bytes(source.size(0, 9) * bytes);
    dp::Tensor y = dp::writes("y", Type::u8, {rows}, {dp::along_x});
    if (source.one_in(2)) y.rows_per_segment = source.size(1, 20);
    const dp::Policy policy{device, Width::i32, dp::Split};
    const dp::Kernel kernel = dp::Kernel{"rows", {1}, {1}}.with_adds_remainders();
    const auto plan = dp::plan_problem(policy, dp::Problem{kernel, {rows}, {x, y}});

    const Wide row_bytes = promise::wide(length) * bytes;
    const auto start = [&](Wide row) { return promise::wide(x.offset_bytes) + row * row_bytes; };
    bool fits = alignment <= device.max_binding_bytes;
    for (uint64_t row = 0; row < rows; ++row) {
      fits = fits && start(row) % alignment + row_bytes <= device.max_binding_bytes;
    }
    PROMISE(!fits || plan);
    if (!plan) return promise::refused(source, plan.error());
    const Wide stored = promise::wide(y.rows_per_segment.value_or(rows));
    Wide done = 0;
    for (const dp::KernelLaunch& next : dp::launches(*plan)) {
      const Wide count = next.piece.shape[0];
      promise::binds(device, next);
      PROMISE(next.piece.first[0] == done && done % stored + count <= stored);
      PROMISE(next.tensors[0].segment == 0 && next.tensors[1].segment == done / stored);
      promise::spans(device, next.tensors[0], start(done) * 8, count * row_bytes * 8);
      promise::spans(device, next.tensors[1], done % stored * 8, count * 8);
      done += count;
    }
    PROMISE(done == rows);
    return Outcome::cut;
  };
  promise::holds(by_rows, 1500, {Outcome::refused, Outcome::cut});
}

// A kernel that adds remainders may also be cut as one that does not. It must then get the cut with
// fewer pieces, and the aligned one if they are as many.
TEST(AnyProblem, RemaindersAreUsedOnlyToSavePieces) {
  for (int n = 0; n < 3000; ++n) {
    dp::Limits device = dp::devices::unlimited;
    device.binding_alignment_bytes = 16;
    device.max_binding_bytes = static_cast<uint64_t>(64 + n % 50 * 5);
    const int rows = 20 + n / 50;
    const int length = 1 + n % 7;
    const auto plan = [&](bool adds_remainders) {
      const dp::Kernel kernel =
          with_field(dp::Kernel{"rows", {1}, {1}}, &dp::Kernel::adds_remainders, adds_remainders);
      const dp::Tensor x = dp::reads("x", Type::u8, {rows, length}, {dp::along_x, dp::whole});
      return dp::plan_problem({device, Width::i32, dp::Split}, dp::Problem{kernel, {rows}, {x}});
    };
    const auto aligned = plan(false);
    const auto free = plan(true);
    const int surely_fit = (static_cast<int>(device.max_binding_bytes) - 15) / length;
    ASSERT_LE(free->piece_count(), promise::ceiling(rows, surely_fit)) << n;
    if (!aligned) continue;
    ASSERT_LE(free->piece_count(), aligned->piece_count()) << n;
    if (free->piece_count() != aligned->piece_count()) continue;
    ASSERT_EQ(free->piece(0).shape[0], aligned->piece(0).shape[0]) << n;
  }
}

// A kernel that adds no remainders needs every piece to start aligned within its own segment.
TEST(AnyProblem, APieceOfASegmentStartsAligned) {
  dp::Limits device = dp::devices::unlimited;
  device.binding_alignment_bytes = 8;
  device.max_binding_bytes = 64;
  for (int n = 0; n < 7 * 40; ++n) {
    const int length = 1 + n % 7;
    const int stored = 1 + n / 7;
    const dp::Tensor x = dp::reads("x", Type::u8, {90, length}, {dp::along_x, dp::whole});
    const auto plan =
        dp::plan_problem({device, Width::i32, dp::Split},
                         dp::Problem{dp::Kernel{"rows", {1}, {1}}, {90}, {x.in_segments(stored)}});
    for (const dp::KernelLaunch& next : dp::launches(*plan)) {
      const dp::Binding& binding = next.tensors[0].binding;
      ASSERT_TRUE(binding.offset_bytes == Wide{next.piece.first[0]} % stored * length) << n;
      ASSERT_EQ(binding.offset_bytes % 8, 0U) << n;
    }
  }
}

// A fold can fail for a short box and pass for a longer one, so an evened size must be tried too.
TEST(AnyProblem, ACutIsEvenedOutOnlyIfThatFits) {
  const auto box = [](uint64_t refused) {
    const auto fits = [&](const dp::Dims& tried) { return tried[0] <= 40 && tried[0] != refused; };
    return dp::detail::cut_pieces({{100}, {1}}, fits).box[0];
  };
  EXPECT_EQ((Numbers{box(0), box(34)}), (Numbers{(100 + 2) / 3, 40}));
}

}  // namespace
}  // namespace planner_promise_test
