#include <dispatchplan/layout/index_width.hpp>
#include <functional>
#include <random>

#include "support/expect.hpp"

namespace size_test {
namespace {

using Wide = __int128_t;

static_assert((dp::Size{3U} * 4L + short{5}).value() == 17);
static_assert(!std::is_constructible_v<dp::Size, bool> &&
              !std::is_constructible_v<dp::Size, double>);
// Without an order, a size cannot be passed to std::min, which would lose a fault.
static_assert(!std::is_invocable_v<std::less<>, dp::Size, dp::Size> &&
              !std::is_invocable_v<std::greater<>, dp::Size, int>);
enum { tile = 64 };
static_assert(dp::OptionalSize{tile}.value_or(0).value() == 64 && dp::as_index<int>(7) == 7);
static_assert(dp::ceil_div(INT64_MAX, 2).value() == uint64_t{1} << 62);

// A part's offset is taken unchecked, so it must be right wherever the whole tensor's bytes fit.
TEST(Size, CountsBytesWhoseBitsWouldOverflow) {
  for (const int64_t bits : {INT64_MAX, INT64_MAX - 7, INT64_MAX / 3, INT64_MAX / 7 + 5}) {
    for (int64_t count = 0; count <= 64; ++count) {
      const Wide bytes = (Wide{count} * bits + 7) / 8;
      EXPECT_EQ(dp::detail::bytes_of(count, static_cast<uint64_t>(bits)).raw(),
                bytes <= INT64_MAX ? static_cast<int64_t>(bytes) : dp::overflowed);
    }
  }
}

TEST(Size, AgreesWithWideArithmetic) {
  std::vector<int64_t> values = {0, 1, 2, 3, 7, 3037000499, 3037000500, INT64_MAX - 1, INT64_MAX};
  std::mt19937_64 random{1};
  for (const int power : {16, 30, 31, 32, 33, 61, 62}) {
    values.insert(values.end(), {two_to(power) - 1, two_to(power), two_to(power) + 1});
  }
  for (int shift = 1; shift < 63; ++shift) {
    const auto n = static_cast<int64_t>(random() >> shift) + 2;
    values.insert(values.end(), {n, INT64_MAX / n, INT64_MAX / n + 1, INT64_MAX - n});
  }
  const auto expected = [](Wide n) {
    return n > INT64_MAX ? dp::overflowed : static_cast<int64_t>(n);
  };
  for (const int64_t a : values) {
    for (const int64_t b : values) {
      ASSERT_EQ((dp::Size{a} + b).raw(), expected(Wide{a} + b)) << a << " + " << b;
      ASSERT_EQ((dp::Size{a} * b).raw(), expected(Wide{a} * b)) << a << " * " << b;
      ASSERT_EQ((dp::Size{a} - b).raw(), a - b) << a << " - " << b;
      ASSERT_EQ(std::pair(dp::min_of(a, b).raw(), dp::max_of(a, b).raw()),
                std::pair(std::min(a, b), std::max(a, b)));
      const dp::Size left = a;
      ASSERT_EQ((std::vector{left.fits(b), left == b, left != b}),
                (std::vector{a <= b, a == b, a != b}));
      if (b == 0) continue;
      ASSERT_EQ(std::pair((left / b).raw(), (left % b).raw()), std::pair(a / b, a % b));
      ASSERT_EQ(dp::ceil_div(a, b).raw(), expected((Wide{a} + b - 1) / b)) << a << " / " << b;
      ASSERT_EQ(dp::round_up(a, b).raw(), expected((Wide{a} + b - 1) / b * b)) << a << " to " << b;
    }
  }
}

TEST(Size, RemembersTheFirstFault) {
  EXPECT_EQ((dp::Size{-3} * -4 + 100).raw(), -3);
  EXPECT_EQ((dp::Size{5} * -4).raw(), -4);
  EXPECT_EQ((dp::Size{5} + -4).raw(), -4);
  EXPECT_EQ(dp::ceil_div(-8, 2).raw(), -8);
  EXPECT_EQ(dp::ceil_div(8, -2).raw(), -2);
  EXPECT_EQ(dp::ceil_div(8, 0).raw(), dp::overflowed);
  EXPECT_EQ(dp::round_up(8, 0).raw(), dp::overflowed);
  EXPECT_EQ((dp::Size{two_to(32)} * two_to(32) * 0).raw(), dp::overflowed);
  EXPECT_EQ(dp::Size{UINT64_MAX}.raw(), dp::overflowed);
  EXPECT_EQ(dp::Size{uint64_t{INT64_MAX}}.raw(), INT64_MAX);
  EXPECT_FALSE(dp::Size{-1}.fits(UINT64_MAX));
  EXPECT_TRUE(dp::Size{0}.fits(0) && dp::Size{INT64_MAX}.fits(UINT64_MAX));
}

TEST(Size, EveryOperationCarriesAFault) {
  for (const dp::Size fault :
       {dp::Size{3} - 5, dp::Size{1} / 0, dp::Size{1} % 0, dp::Size{UINT64_MAX}, dp::Size{}}) {
    for (const dp::Size n : {dp::Size{0}, dp::Size{7}, dp::Size{INT64_MAX}}) {
      for (const dp::Size result :
           {fault + n, n + fault, fault * n, n * fault, fault - n, n - fault, fault / n, n / fault,
            fault % n, n % fault, dp::min_of(fault, n), dp::min_of(n, fault), dp::max_of(fault, n),
            dp::max_of(n, fault)}) {
        EXPECT_TRUE(!result.ok() && result.raw() == fault.raw());
      }
      EXPECT_TRUE(fault != n && !fault.fits(n) && !n.fits(fault));
    }
  }
}

TEST(Size, OptionalTellsZeroFromNothing) {
  EXPECT_EQ(dp::OptionalSize{}.value_or(7).value(), 7U);
  EXPECT_EQ(dp::OptionalSize{0}.value_or(7).value(), 0U);
}

TEST(Narrow, HoldsEachTypesRange) {
  EXPECT_EQ(*dp::narrow<int>(INT32_MAX), INT32_MAX);
  EXPECT_EQ(*dp::narrow<uint32_t>(UINT32_MAX), UINT32_MAX);
  EXPECT_EQ(*dp::narrow<int64_t>(INT64_MAX), INT64_MAX);
  EXPECT_TRUE(
      refuses(dp::narrow<int>(two_to(31), "rows"), Code::too_large, "rows", two_to(31), INT32_MAX));
  EXPECT_TRUE(refuses(dp::narrow<std::uint8_t>(256), Code::too_large, "value", 256, 255));
  EXPECT_TRUE(refuses(dp::narrow<uint64_t>(-1), Code::negative, "value", -1, 0));
}

TEST(Xyz, ComparesEveryAxis) {
  EXPECT_TRUE((dp::Xyz<int>{2} == dp::Xyz<int>{2, 1, 1}));
  for (int axis = 0; axis < 3; ++axis) {
    dp::Xyz<int> other;
    other[axis] = 2;
    EXPECT_TRUE(other != dp::Xyz<int>{});
  }
}

TEST(List, RemembersThatItWasTooLong) {
  const std::vector<int> dims(11, 3);
  const dp::Shape shape = dims;
  EXPECT_EQ(shape.given(), 11U);
  EXPECT_EQ(shape.size(), 8U);
  EXPECT_EQ(shape[7].value(), 3U);
}

TEST(Types, HaveTheirBitsAndFrozenValues) {
  Numbers bits;
  for (std::uint8_t type = 0; type <= 19; ++type) {
    bits.push_back(dp::bits_of(static_cast<Type>(type)));
  }
  EXPECT_EQ(bits, (Numbers{4, 4, 8, 8, 16, 16, 32, 32, 64, 64, 8, 8, 16, 16, 32, 64, 4, 8, 8, 0}));
}

TEST(Oversize, ValuesAreFrozen) {
  EXPECT_EQ((Numbers{dp::Refuse, dp::LoopX, dp::LoopY, dp::LoopXY, dp::LoopZ, dp::LoopXZ,
                     dp::LoopYZ, dp::Loop, dp::Fold, dp::Split}),
            (Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}));
}

TEST(ErrorCode, ValuesAreFrozen) {
  int value = 0;
  for (const Code code :
       {Code::ok, Code::negative, Code::overflow, Code::too_small, Code::too_large,
        Code::not_multiple, Code::not_power_of_two, Code::mismatch, Code::bad_limits,
        Code::device_limit, Code::index_limit, Code::short_buffer, Code::zero_groups,
        Code::dropped_tail, Code::surplus_groups, Code::unsupported, Code::not_set,
        Code::api_failed}) {
    EXPECT_EQ(static_cast<int>(code), value++);
  }
}

TEST(Exceeded, ValuesAreFrozen) {
  using E = dp::Exceeded;
  int value = 0;
  for (const E exceeded : {E::none, E::shared_memory, E::grid, E::group_size, E::registers,
                           E::cluster, E::buffer_size, E::binding_count}) {
    EXPECT_EQ(static_cast<int>(exceeded), value++);
  }
}

TEST(Shape, OneThatIsLeftOutDiffersFromAScalarsAndFromAnEmptyTensors) {
  EXPECT_TRUE(refuses(dp::index_width({}), Code::not_set, "shape", 0, 0));
  for (const dp::Shape& shape : {dp::Shape{}, dp::Shape{0}, dp::Shape{1}, dp::Shape{0, 1}}) {
    EXPECT_TRUE(dp::index_width({shape}));
  }
}

}  // namespace
}  // namespace size_test
