// The host time of a call with three tensors, beside that of a bare launch of the same kernel. The
// two take turns in short bursts, which never fill the stream's queue.
#include <algorithm>
#include <chrono>
#include <dispatchplan/call/cuda.hpp>

#include "device.cuh"

namespace {

struct Matrix {
  float* data;
  int rank;
  int64_t shape[2];
  int64_t strides[2];
};

template <class... Walks>
auto on(const Matrix& t, Walks... walks) {
  const auto dimension = [&](int d) { return dp::Dimension{t.shape[d], t.strides[d]}; };
  return dp::on(dp::Storage{t.data, 0, 32}, t.rank, dimension, walks...);
}

__global__ void scale(float* y, const float* x, int64_t x_stride, const float* weight, int width) {
  const int i = static_cast<int>(threadIdx.x);
  if (i < width) y[blockIdx.x * width + i] = x[blockIdx.x * x_stride + i] * weight[i];
}

struct Job {
  cudaStream_t stream;
  Matrix output, input, weight;
};

[[gnu::noinline]] void bare(const Job& job) {
  scale<<<static_cast<unsigned>(job.input.shape[0]), 256, 0, job.stream>>>(
      job.output.data, job.input.data, job.input.strides[0], job.weight.data,
      static_cast<int>(job.input.shape[1]));
}

[[gnu::noinline]] void called(const Job& job) {
  const int64_t width = job.input.shape[1];
  const auto x = on(job.input, dp::along_x, width);
  planned(dp::call(dp::cuda_target<int>(job.stream), scale, dp::per_group(256),
                   on(job.output, dp::along_x, width), x, x.stride(0), on(job.weight, width),
                   width));
}

double nanoseconds_each(void (*launch)(const Job&), const Job& job) {
  constexpr int burst = 100;
  gpu::must(cudaStreamSynchronize(job.stream));
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < burst; ++i) {
    launch(job);
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
             .count() /
         burst;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

}  // namespace

int main() {
  return exit_code_of([] {
    std::puts(gpu::properties().name);
    const auto memory = gpu::filled<float>(3 * 4096, 0);
    Job job = {nullptr,
               {memory.get(), 2, {16, 256}, {256, 1}},
               {memory.get() + 4096, 2, {16, 256}, {256, 1}},
               {memory.get() + 8192, 1, {256}, {1}}};
    gpu::must(cudaStreamCreate(&job.stream));
    std::vector<double> bare_times;
    std::vector<double> call_times;
    for (int round = 0; round < 2001; ++round) {
      bare_times.push_back(nanoseconds_each(bare, job));
      call_times.push_back(nanoseconds_each(called, job));
    }
    const double ratio = median(call_times) / median(bare_times);
    std::printf("median host time: bare launch %.0f ns, call %.0f ns, ratio %.3f, at most 1.1%s\n",
                median(bare_times), median(call_times), ratio, ratio > 1.1 ? ", MISSED" : "");
  });
}
