// Runs the table of cases on the host: with the C++ decodes, and with Metal's compiled as C++.
#include <gtest/gtest.h>

#include <algorithm>
#include <dispatchplan/launch/decode.metal>

#include "cases.hpp"
#include "kernel.hpp"

namespace {

void answer_in_metal(unsigned* one) {
#define WORD(i) one[i]
#define XYZ uint3
#include "kernel.inc"
}

std::string mistake_of(void (*kernel)(unsigned*), const std::vector<decodes::Decode>& wanted) {
  std::vector<std::uint32_t> words = decodes::cases(wanted);
  for (std::size_t at = 0; at < words.size(); at += decodes::case_words) {
    kernel(&words[at]);
  }
  return decodes::first_mistake(wanted, words);
}

TEST(Decodes, Cpp) { EXPECT_EQ(mistake_of(decodes::answer, decodes::all), ""); }

TEST(Decodes, MetalAsCpp) { EXPECT_EQ(mistake_of(answer_in_metal, decodes::of_grids), ""); }

TEST(Decodes, TheTableCatchesEachDecodeThatGivesNoAnswer) {
  for (const decodes::Decode decode : decodes::all) {
    EXPECT_NE(mistake_of([](unsigned*) {}, {decode}), "") << decode;
  }
}

// The usual (n + d - 1) / d is right for small numbers, and wraps near 2^32.
TEST(Decodes, TheTableCatchesACeilingThatWraps) {
  const auto wraps = [](unsigned* one) { one[32] = (one[3] + one[2] - 1 - one[1]) / one[2]; };
  EXPECT_NE(mistake_of(wraps, {decodes::loop_trips}), "");
}

// The usual min(tile, extent - first) wraps for a tile past the end, and gives it items.
TEST(Decodes, TheTableCatchesItemsPastTheEnd) {
  const auto wraps = [](unsigned* one) {
    one[32] = one[1] * one[2];
    one[33] = std::min(one[2], one[3] - one[32]);
  };
  EXPECT_NE(mistake_of(wraps, {decodes::tile_items}), "");
}

}  // namespace
