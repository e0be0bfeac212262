// Which cuts the planner tries, and how `plan_halved` forces them.
#include <dispatchplan/planner/plan.hpp>

#include "support/expect.hpp"

namespace cuts_test {
namespace {

constexpr dp::Kernel per_item = dp::Kernel{"per_item"}.with_group_size({64}).with_tile({1});

/// Cuts 15 bytes into pieces of at most 5, and gives the number of pieces and of trials.
std::pair<uint64_t, int> pieces_and_trials(uint64_t alignment, const dp::Kernel& kernel) {
  const dp::Limits device =
      with_field(dp::devices::unlimited, &dp::Limits::binding_alignment_bytes, alignment);
  int trials = 0;
  const auto at_most_5 = [&](const dp::Dims& piece) {
    ++trials;
    dp::Checks checks;
    checks.at_most(Code::too_large, "items", piece[0], 5, "use fewer");
    return checks.error();
  };
  const dp::Problem job{kernel, {15}, {dp::updates("x", Type::u8, {15}, {dp::along_x})}};
  const auto plan = dp::plan_problem(dp::Policy{device, Width::i32}.with_pieces(), job, at_most_5);
  return {plan->piece_count(), trials};
}

TEST(Cuts, RemaindersAreTriedOnlyWhereABindingCanHaveOne) {
  const dp::Kernel adding = per_item.with_adds_remainders();
  EXPECT_EQ(pieces_and_trials(1, adding), pieces_and_trials(1, per_item));
  EXPECT_EQ(pieces_and_trials(2, adding).first, 3U);
  EXPECT_EQ(pieces_and_trials(2, per_item).first, 4U);
}

TEST(Cuts, AShorterPieceFreesRoomOnlyIfAnEarlierAxisCanDouble) {
  const dp::detail::Pieces pieces = {{8, 8, 8}, {2, 2, 5}};
  for (uint32_t roomy = 0; roomy < 3; ++roomy) {
    for (const uint64_t most : {3U, 4U}) {
      dp::Dims longest = pieces.box;
      longest[roomy] = std::max(longest[roomy], most);
      const auto fits = [&](const dp::Dims& box) {
        return box[0] <= longest[0] && box[1] <= longest[1] && box[2] <= longest[2];
      };
      for (uint32_t axis = 0; axis < 3; ++axis) {
        EXPECT_EQ(dp::detail::frees_room(pieces, axis, 1, fits), roomy < axis && most == 4)
            << roomy << " " << most << " " << axis;
      }
    }
  }
  const auto any = [](const dp::Dims&) { return true; };
  EXPECT_FALSE(dp::detail::frees_room({{2, 8}, {2, 5}}, 1, 1, any)) << "a whole axis cannot grow";
}

TEST(Cuts, AHalvedJobIsCutOnEachOfItsAxes) {
  const dp::Policy policy = dp::Policy{dp::devices::h100, Width::i32}.with_pieces();
  for (uint32_t rank = 1; rank <= dp::max_rank; ++rank) {
    dp::Problem job;
    dp::Tensor t = dp::updates("t", Type::fp32, {});
    for (uint32_t axis = 0; axis < rank; ++axis) {
      t.shape.push_back(2);
      t.walks.push_back(job.add_axis(2));
    }
    job.add_kernel(per_item, t.walks);
    job.add_tensors({t});
    EXPECT_EQ(dp::plan_halved(policy, job)->piece_count(), 1U << rank);
  }
}

/// The most items that halving leaves on the last axis of a job that has as many axes as it may.
constexpr uint64_t halved_last_axis(uint64_t items) {
  dp::Dims shape;
  for (uint32_t axis = 0; axis < dp::max_rank; ++axis) {
    shape.push_back(items);
  }
  dp::Policy policy = dp::Policy{dp::devices::h100, Width::i32}.with_pieces();
  dp::detail::MostItems<dp::detail::NoRule> rule = {shape, {}};
  dp::detail::halve(policy, rule, shape, [](const dp::Policy&) { return dp::Xyz<uint32_t>{}; });
  return rule.most[dp::max_rank - 1];
}

// A constant expression may not reach past the end of a list.
static_assert(halved_last_axis(5) < 5);

}  // namespace
}  // namespace cuts_test
