// The manual's two CUDA launches: a plain grid, and a kernel with tensors that runs in pieces.
#include <numeric>

#include "device.cuh"

__global__ void relu(float* values, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) values[i] = fmaxf(values[i], 0);
}

// The kernel indexes with int, and takes its group id as it is.
dp::Result<dp::Dispatch> plan_relu(const dp::Limits& device, int64_t count) {
  return dp::DispatchSizePolicy<int>{device}.plan_dispatch({count}, {256});
}

bool launch_relu(const dp::Limits& device, float* values, int64_t count) {
  const auto plan = plan_relu(device, count);
  if (!plan) {
    std::puts(dp::message(plan.error()).c_str());
    return false;
  }
  for (const dp::Launch& launch : *plan) {
    relu<<<launch.groups.x, launch.group_size.x>>>(values, dp::as_index<int>(launch.extent.x));
  }
  return true;
}

bool supports_relu(const dp::Limits& device, int64_t count) {
  return static_cast<bool>(plan_relu(device, count));
}

__global__ void add_bias(float* y, const float* bias, int columns, int row_stride) {
  const int column = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int row = static_cast<int>(blockIdx.y);
  if (column < columns) y[row * row_stride + column] += bias[column];
}

bool launch_add_bias(const dp::Limits& device, float* y, float* bias, int64_t rows, int columns) {
  constexpr auto fp32 = dp::ElementType::fp32;
  constexpr auto kernel =
      dp::Kernel{"add_bias"}.with_group_size({256}).with_tile({256, 1}).with_takes_strides();
  const dp::Tensor matrix = dp::updates("y", fp32, {rows, columns}, {dp::along_y, dp::along_x});
  const dp::Tensor vector = dp::reads("bias", fp32, {columns}, {dp::along_x});
  const auto plan = dp::plan_problem(dp::DispatchSizePolicy<int>{device}.with_pieces(),
                                     dp::Problem{kernel, {columns, rows}, {matrix, vector}});
  if (!plan) return false;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    const dp::Launch& launch = next.launch;
    float* const y_part = y + next.tensors[0].binding.offset_bytes / sizeof(float);
    float* const bias_part = bias + next.tensors[1].binding.offset_bytes / sizeof(float);
    add_bias<<<dim3(launch.groups.x, launch.groups.y), launch.group_size.x, launch.shared_bytes>>>(
        y_part, bias_part, dp::as_index<int>(launch.extent.x), columns);
  }
  return true;
}

int main() {
  return exit_code_of([] {
    const dp::Limits device = gpu::limits();
    constexpr int rows = 70000;  // This is past the 65535 groups that y allows.
    constexpr int columns = 1000;
    std::vector<float> bias(columns);
    std::iota(bias.begin(), bias.end(), -500.0F);
    const auto on_device = gpu::upload(bias);
    const auto y = gpu::filled<float>(rows * columns, 0);
    ensure(launch_add_bias(device, y.get(), on_device.get(), rows, columns),
           "no plan for the bias");
    ensure(launch_relu(device, y.get(), rows * columns), "no plan for the ReLU");
    ensure(launch_relu(device, nullptr, 0), "an empty tensor was refused");
    const std::vector<float> result = gpu::download(y.get(), rows * columns);
    for (int i = 0; i < rows * columns; ++i) {
      ensure(result[i] == fmaxf(bias[i % columns], 0), "an element is wrong");
    }
    ensure(!supports_relu(device, int64_t{1} << 32), "an int kernel cannot take 2^32 elements");
    std::puts("both launches equal the reference");
  });
}
