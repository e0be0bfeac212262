// A call without options chooses as version 1.0.0 did, since batch-invariant callers rely on its
// bits.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>

#include "gemm_released_choices.hpp"

namespace {

namespace dp = dispatchplan;

TEST(GemmChoice, WithoutOptionsIsTheReleasedOneOnEveryPreset) {
  std::ifstream recorded{TESTS_DIR "/ops/gemm_released_choices.txt"};
  int compared = 0;
  for (std::string line; std::getline(recorded, line); ++compared) {
    const std::string name = line.substr(0, line.find(' '));
    const auto* const preset =
        std::find_if(std::begin(dp::devices::all), std::end(dp::devices::all),
                     [&](const auto& each) { return each.name == name; });
    ASSERT_NE(preset, std::end(dp::devices::all)) << name;
    EXPECT_EQ(choices_on(*preset), line);
  }
  EXPECT_EQ(compared, 31);
}

TEST(GemmChoice, DropsAGroupWithMoreRegistersThanACoreHas) {
  for (const dp::Limits& device : {dp::devices::cuda, dp::devices::hip, dp::devices::gfx942}) {
    const dp::GemmKernels kernels = {{128, 128, 32, 2, 1024, 255}, {8, 8, 8}};
    const dp::Policy policy{device, dp::IndexWidth::i32};
    EXPECT_EQ(dp::choose_gemm(policy, {4096, 4096, 4096}, kernels)->index, 1U);
  }
}

}  // namespace
