// The call on CUDA: an elementwise kernel, and a norm whose input is a view.
#include <dispatchplan/call/cuda.hpp>

#include "device.cuh"

__global__ void relu(float* values, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) values[i] = fmaxf(values[i], 0);
}

dp::Result<> launch_relu(cudaStream_t stream, float* values, int64_t count) {
  return dp::call(dp::cuda_target<int>(stream), relu, dp::per_thread(256),
                  dp::on(values, {count}, dp::along_x), dp::extent_x);
}

// An engine's own tensor, and the one function that lets it into any call.
struct Matrix {
  float* data;
  int64_t shape[2];
  int64_t strides[2];
};

template <class... Walks>
auto on(const Matrix& t, Walks... walks) {
  const auto dimension = [&](int d) { return dp::Dimension{t.shape[d], t.strides[d]}; };
  return dp::on(dp::Storage{t.data, 0, 32}, 2, dimension, walks...);
}

// One warp normalizes each row.
__global__ void rms_norm(float* y, const float* x, int x_stride, const float* weight, int width) {
  const int row = static_cast<int>(blockIdx.x);
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += 32)
    squares += x[row * x_stride + i] * x[row * x_stride + i];
  for (int lanes = 16; lanes > 0; lanes /= 2)
    squares += __shfl_xor_sync(~0U, squares, lanes);
  const float scale = rsqrtf(squares / width);
  for (int i = threadIdx.x; i < width; i += 32)
    y[row * width + i] = x[row * x_stride + i] * scale * weight[i];
}

dp::Result<> launch_norm(cudaStream_t stream, const Matrix& output, const Matrix& input,
                         const Matrix& weight, dp::Mode mode = dp::Mode::run) {
  const int64_t width = input.shape[1];
  const auto x = on(input, dp::along_x, width);
  return dp::call(dp::cuda_target<int>(stream, mode), rms_norm,
                  dp::per_group(32).with_split_axes(dp::Axes::x), on(output, dp::along_x, width), x,
                  x.stride(0), on(weight, width), width);
}

int main() {
  return exit_code_of([] {
    gpu::properties();
    constexpr int rows = 1000;
    constexpr int width = 100;
    const auto input = gpu::upload(std::vector<float>(rows * 128, 2));
    std::vector<float> weights(width, 3);
    weights[7] = -1;
    const auto weight = gpu::upload(weights);
    for (const dp::Mode mode : {dp::Mode::run, dp::Mode::halved}) {
      const auto output = gpu::filled<float>(rows * width, 0xff);
      planned(launch_norm(nullptr, {output.get(), {rows, width}, {width, 1}},
                          {input.get(), {rows, width}, {128, 1}},
                          {weight.get(), {1, width}, {0, 1}}, mode));
      planned(launch_relu(nullptr, output.get(), rows * width));
      const std::vector<float> result = gpu::download(output.get(), rows * width);
      for (int i = 0; i < rows * width; ++i) {
        ensure(fabsf(result[i] - fmaxf(weights[i % width], 0)) < 1e-5F, "an element is wrong");
      }
    }
    planned(launch_relu(nullptr, nullptr, 0));
    const dp::Result<> too_large = launch_relu(nullptr, nullptr, int64_t{1} << 32);
    ensure(!too_large, "an int kernel cannot take 2^32 elements");
    std::printf("both kernels equal the reference, and 2^32 elements are refused: %s\n",
                dp::message(too_large.error()).c_str());
  });
}
