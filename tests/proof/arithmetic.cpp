// The claims about core/arithmetic.hpp, and about the prover itself.
#include <gtest/gtest.h>

#include <dispatchplan/launch/decode.hpp>

#include "prover.hpp"

namespace proof {
namespace {

namespace dp = dispatchplan;

std::string is_ceiling(Int (*divide)(Int, Int)) {
  return prove([&] {
    const Number n = input("n");
    const Number d = input("d", 1);
    const Number q = *divide(n, d);
    show("it is enough", q * d >= n);
    show("one less is not", (q - 1) * d < n);
  });
}

TEST(Arithmetic, DivideUp) {
  EXPECT_EQ(is_ceiling(dp::detail::divide_up<Int>), "proved");
  EXPECT_REFUTED(is_ceiling([](Int n, Int d) { return (n + d - 1) / d; }), "no wrap");
  EXPECT_REFUTED(is_ceiling([](Int n, Int d) { return (n - 1) / d + 1; }), "no wrap");
  EXPECT_REFUTED(is_ceiling([](Int n, Int d) { return n / d; }), "it is enough");
  EXPECT_REFUTED(is_ceiling([](Int n, Int d) { return d / n; }), "no division by zero");
}

std::string is_round_up(Int (*round)(Int, Int)) {
  return prove([&] {
    const Number n = size_input("n");
    const Number d = size_input("d", 1);
    const Number m = *round(n, d);
    show("it is the first from n on", n <= m && m < n + d);
    show("it is a multiple", m == *dp::detail::divide_up<Int>(n, d) * d);
  });
}

TEST(Arithmetic, NextMultiple) {
  EXPECT_EQ(is_round_up(dp::detail::next_multiple<Int>), "proved");
  EXPECT_REFUTED(is_round_up([](Int n, Int d) { return n + d - n % d; }),
                 "it is the first from n on");
}

template <class Operation>
std::string is_exact_guard(bool (*fits)(Int, Int), Operation operation) {
  return prove([&] {
    const Number a = size_input("a");
    const Number b = size_input("b");
    const Fact exact = operation(a, b) <= constant(dp::size_max);
    show("it is exact", fits(a, b) ? exact : !exact);
  });
}

TEST(Arithmetic, SumFits) {
  EXPECT_EQ(is_exact_guard(dp::detail::sum_fits<Int>, std::plus{}), "proved");
  const auto off_by_one = [](Int a, Int b) { return a < dp::size_max - b; };
  EXPECT_REFUTED(is_exact_guard(off_by_one, std::plus{}), "it is exact");
}

TEST(Arithmetic, ProductFits) {
  EXPECT_EQ(is_exact_guard(dp::detail::product_fits<Int>, std::multiplies{}), "proved");
  const auto too_late = [](Int a, Int b) { return a * b <= dp::size_max; };
  EXPECT_REFUTED(is_exact_guard(too_late, std::multiplies{}), "no wrap");
}

using Cut = dp::Span<Int> (*)(Int total, Int each, Int i);

std::string is_partition(Cut cut) {
  return prove([&] {
    const Number total = input("total", 1);
    const Number each = input("each", 1);
    const Number item = input("item");
    const Number i = input("i");
    const Number parts = *dp::detail::divide_up<Int>(total, each);
    const Number owner = quotient(item, each);
    assume(item < total && i < parts);
    show("each item has a part", owner < parts);
    const dp::Span<Int> part = cut(total, each, i);
    const Number end = *part.first + *part.count;
    show("a part is within the total", end <= total);
    show("it has 1 to `each` items", 1 <= *part.count && *part.count <= each);
    show("an item is in its part alone", (*part.first <= item && item < end) == (i == owner));
  });
}

TEST(Arithmetic, NthSpanAndTileItems) {
  EXPECT_EQ(is_partition(dp::detail::nth_span<Int>), "proved");
  EXPECT_EQ(is_partition([](Int n, Int tile, Int i) { return dp::tile_items(i, tile, n); }),
            "proved");
  const auto no_tail = [](Int /*total*/, Int each, Int i) { return dp::Span<Int>{i * each, each}; };
  EXPECT_REFUTED(is_partition(no_tail), "a part is within the total");
}

std::string is_empty_past_the_end(dp::Span<Int> (*items_of)(Int index, Int tile, Int extent)) {
  return prove([&] {
    const Number index = input("index");
    const Number tile = input("tile", 1);
    const Number extent = input("extent");
    assume(extent <= index * tile && index * tile <= type_max());
    show("it has no items", *items_of(index, tile, extent).count == 0);
  });
}

TEST(Arithmetic, ATilePastTheEndHasNoItems) {
  EXPECT_EQ(is_empty_past_the_end(dp::tile_items<Int>), "proved");
  const auto unclamped = [](Int i, Int tile, Int n) { return dp::detail::nth_span(n, tile, i); };
  EXPECT_REFUTED(is_empty_past_the_end(unclamped), "no wrap");
}

TEST(Prover, RejectsAClaimThatNoInputReaches) {
  const auto contradiction = [] {
    const Number n = input("n");
    assume(n > type_max());
    show("anything", n == 7);
  };
  EXPECT_EQ(prove(contradiction), "vacuous: anything");
  EXPECT_EQ(prove([] {}), "vacuous: nothing is shown");
}

TEST(Prover, VisitsEveryPath) {
  for (int wrong = 0; wrong < 4; ++wrong) {
    const auto claim = [&] {
      const int high = Int{input("a")} < input("b") ? 2 : 0;
      const int low = Int{input("c")} == 0 ? 1 : 0;
      show("it is another path", constant(high + low) != wrong);
    };
    EXPECT_REFUTED(prove(claim), "it is another path");
  }
}

// 33 is a sum of three cubes, but only of numbers with 16 digits.
TEST(Prover, DoesNotTakeGivingUpForAProof) {
  const auto claim = [] {
    const auto cube = [](const Number& n) { return n * n * n; };
    show("no cubes make 33", cube(input("a")) - cube(input("b")) - cube(input("c")) != 33);
  };
  EXPECT_EQ(prove(claim, 1000), "unknown: no cubes make 33");
}

}  // namespace
}  // namespace proof
