// The call with no GPU at all: a launcher that runs a kernel's groups one after the other.
#include <cmath>
#include <dispatchplan/call.hpp>
#include <dispatchplan/device/presets.hpp>
#include <vector>

#include "check.hpp"

namespace dp = dispatchplan;

namespace {

int group_x = 0;  // The running group, which CUDA calls blockIdx.x.

// Each group normalizes one row. The input may be a view, so the kernel takes its stride.
void rms_norm(float* y, const float* x, int x_stride, const float* weight, int width) {
  x += group_x * x_stride;
  float squares = 0;
  for (int i = 0; i < width; ++i) {
    squares += x[i] * x[i];
  }
  for (int i = 0; i < width; ++i) {
    y[group_x * width + i] = x[i] / std::sqrt(squares / static_cast<float>(width)) * weight[i];
  }
}

// The one function through which an engine launches.
const auto run_groups = [](auto kernel, const dp::Launch& launch, auto... arguments) {
  std::printf("  launch of %u groups\n", launch.groups.x);
  for (group_x = 0; group_x < static_cast<int>(launch.groups.x); ++group_x) {
    kernel(arguments...);
  }
};

}  // namespace

int main() {
  constexpr dp::DispatchSizePolicy<int> policy{dp::devices::webgpu};  // It allows 65535 groups.
  const dp::Target cpu{policy, run_groups};
  constexpr int rows = 100'000;
  constexpr int width = 4;
  constexpr int stride = 16;
  const std::vector<float> input(rows * stride, -3);
  const std::vector<float> weight = {1, 2, 3, 4};
  std::vector<float> output(rows * width);

  // The launch site. Its arguments are the description.
  const auto normalize = [&](int row_count, int weight_count) {
    const auto x = dp::on(input.data(), {row_count, width}, {stride, 1}, dp::along_x, width);
    return dp::call(cpu, rms_norm, dp::per_group(64).with_split_axes(dp::Axes::x),
                    dp::on(output.data(), {row_count, width}, dp::along_x, width), x, x.stride(0),
                    dp::on(weight.data(), {weight_count}, width), width);
  };

  std::puts("A norm of 100000 rows, on a device that allows 65535 groups:");
  accepted(normalize(rows, width));
  for (int i = 0; i < rows * width; ++i) {
    expect(output[i] == -weight[i % width], "every element is normalized");
  }
  std::puts("An empty batch launches nothing.");
  accepted(normalize(0, width));
  const dp::Result<> refused = normalize(rows, width - 1);
  expect(!refused, "a short weight is refused");
  std::printf("A weight that is too short is refused:\n  %s\n\n",
              dp::message(refused.error()).c_str());
}
