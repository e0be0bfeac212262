// This file includes no other header of the library, since that one must be enough.
#include <gtest/gtest.h>

#include <dispatchplan/text/gemm_choice.hpp>
#include <string>

namespace {

namespace dp = dispatchplan;

TEST(DescribeGemmChoice, ItsHeaderAloneDescribesARefusal) {
  const dp::Result<dp::GemmChoice> refused = dp::Error{dp::ErrorCode::too_small, "m", 0, 1};
  char text[512] = {};
  ASSERT_TRUE(dp::describe(refused, text, sizeof text));
  EXPECT_NE(std::string{text}.find("code=too_small\n"), std::string::npos);
}

}  // namespace
