// Runs the checks that it is linked with, or skips them on a card older than sm_90.
#include <gtest/gtest.h>

#include "cuda/device.cuh"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return exit_code_of([] {
    if (gpu::properties().major < 9) {
      std::puts("skipped: these kernels need sm_90 or later");
      return;
    }
    ensure(RUN_ALL_TESTS() == 0, "a check failed");
  });
}
