// A refusal never turns into a number.
#include <dispatchplan/layout/index_width.hpp>
#include <dispatchplan/layout/partition.hpp>

#include "support/expect.hpp"

namespace result_test {
namespace {

constexpr dp::DispatchSizePolicy<int> cuda{dp::devices::cuda};

TEST(Result, ASizeCarriesItsRefusal) {
  const auto plan = [](dp::Size tokens, int experts) {
    return cuda.plan_dispatch({dp::max_ragged_tiles(tokens, experts, 64)}, {1}, {256});
  };
  EXPECT_EQ(groups(plan(128, 2)), (Numbers{3, 1, 1}));
  EXPECT_TRUE(refuses(plan(-1, 2), Code::negative, "extent", -1, 0, 0));
  EXPECT_TRUE(overflows(plan(dp::Size{INT64_MAX} + 1, 2), "extent", 0));
  EXPECT_TRUE(refuses(plan(128, 0), Code::unsupported, "extent", 0, 0, 0));
  EXPECT_FALSE(dp::OptionalSize{dp::max_ragged_tiles(128, 0, 64)}.value_or(1).ok());
}

TEST(Result, AFieldCarriesItsRefusal) {
  EXPECT_EQ(*dp::partition(10, 4).field(&dp::Parts::per_part), 3U);
  EXPECT_TRUE(refuses(dp::partition(10, 0).field(&dp::Parts::per_part), Code::too_small,
                      "number of parts", 0, 1));
  EXPECT_EQ((std::pair{dp::narrow<int>(5).value_or(7), dp::narrow<int>(-5).value_or(7)}),
            (std::pair{5, 7}));
}

TEST(Result, APolicyCarriesItsRefusal) {
  const auto policy = [](int64_t stride) {
    return dp::Policy{dp::devices::cuda,
                      dp::index_width({{4}, {stride}}).field(&dp::IndexVerdict::element_index),
                      dp::Fold};
  };
  EXPECT_EQ(std::pair(policy(two_to(30)).index_width(), policy(1).oversize()),
            std::pair(Width::u32, dp::Fold));
  EXPECT_TRUE(refuses(policy(-2).plan_dispatch({1}, {1}), Code::negative, "stride", -2, 0, 0));

  const dp::Result<dp::Limits> failed =
      dp::Error{Code::mismatch, "status", -33, 0, "pass a device"};
  EXPECT_TRUE(refuses(dp::DispatchSizePolicy<int>{failed}.plan_dispatch({1}, {1}), Code::mismatch,
                      "status", -33, 0));
  EXPECT_TRUE(dp::DispatchSizePolicy<int>{dp::Result{dp::devices::cuda}}.plan_dispatch({1}, {1}));
}

TEST(Result, ABlankErrorIsNoSuccess) {
  EXPECT_TRUE(refuses(dp::Result<int>{dp::Error{}}, Code::not_set, "code of a refusal", 0, 0));
  EXPECT_TRUE(dp::Result<>{dp::Done{}});
}

// The planners divide by these numbers and loop over them before they ask whether all is well.
TEST(Checks, AFaultyNumberComesBackAsOne) {
  dp::Checks checks;
  EXPECT_EQ((Numbers{checks.size("n", -7), checks.positive("n", 0), checks.power_of_two("n", 6),
                     checks.at_most(Code::too_large, "n", 9, 8, ""),
                     checks.at_most(dp::Exceeded::grid, "n", 9, 8, ""),
                     checks.bits("n", static_cast<Type>(200))}),
            Numbers(6, 1));
}

TEST(Checks, AdviceAndEntriesGoOnlyToTheirOwnFault) {
  dp::Checks checks;
  checks.at_most(Code::too_large, "n", 9, 8, "first");
  checks.advise(Code::too_small, "other");
  checks.advise(dp::Exceeded::grid, "other");
  checks.of_entry("row", 3, [&] { checks.positive("m", 0); });
  EXPECT_TRUE(refuses(checks.result(), Code::too_large, "n", 9, 8));
  EXPECT_STREQ(checks.error().help, "first");
  EXPECT_EQ(checks.error().entry, -1);
  checks.advise(Code::too_large, "better");
  EXPECT_STREQ(checks.error().help, "better");

  dp::Checks nested;
  nested.of_entry("row", 2, [] {});
  EXPECT_EQ(nested.error().entry, -1);
  nested.of_entry("row", 3,
                  [&] { nested.of_entry("column", 0, [&] { nested.positive("m", 0); }); });
  EXPECT_EQ(nested.error().entry_name + std::to_string(nested.error().entry), "column0");
}

TEST(Result, OnlyANegativeNumberKeepsItsValueInASize) {
  const auto carried = [](Code code, int64_t value) {
    dp::Checks checks;
    checks.size("n", dp::Result<int>{dp::Error{code, "m", value}});
    return checks.result();
  };
  EXPECT_TRUE(refuses(carried(Code::negative, -3), Code::negative, "n", -3, 0));
  EXPECT_TRUE(refuses(carried(Code::not_set, 0), Code::not_set, "n", 0, 0));
  EXPECT_TRUE(refuses(carried(Code::negative, 0), Code::unsupported, "n", 0, 0));
  EXPECT_TRUE(refuses(carried(Code::too_small, -3), Code::unsupported, "n", 0, 0));
}

}  // namespace
}  // namespace result_test
