// Holds the CUDA target of `call` against the real driver. The kernels are compiled for sm_90.
#include <cooperative_groups.h>
#include <gtest/gtest.h>

#include <dispatchplan/call/cuda.hpp>
#include <dispatchplan/text/string.hpp>

#include "cuda/device.cuh"

namespace {

namespace cg = cooperative_groups;
using Words = std::vector<uint32_t>;

auto target(dp::Mode mode = dp::Mode::run) { return dp::cuda_target<int>(nullptr, mode); }

testing::AssertionResult runs(const dp::Result<>& result) {
  if (result) return testing::AssertionSuccess();
  return testing::AssertionFailure() << dp::message(result.error()).c_str();
}

/// Keeps 150 values alive in registers.
__global__ __maxnreg__(168) void hungry(uint32_t* words) {
  uint32_t held[150];
  const volatile uint32_t* source = words + blockIdx.x;
#pragma unroll
  for (uint32_t& value : held)
    value = *source;
  __syncthreads();
  uint32_t sum = 0;
#pragma unroll
  for (int i = 0; i < 150; ++i)
    sum += held[i] * *source + held[149 - i];
  __syncthreads();
  if (threadIdx.x == 0) words[blockIdx.x] = sum + blockDim.x;
}

TEST(CudaCall, ThunderKittens37RefusesJustTheGroupsThatTheRegistersForbid) {
  const auto words = gpu::filled<uint32_t>(2, 0);
  const auto with = [&](uint64_t threads) {
    return dp::call(target(), hungry, dp::per_group(threads),
                    dp::on(words.get(), {2}, dp::along_x));
  };
  EXPECT_EQ(with(512).error().exceeded, dp::Exceeded::group_size);
  const auto most = static_cast<uint32_t>(with(512).error().limit);
  hungry<<<2, most + 1>>>(words.get());
  EXPECT_EQ(cudaGetLastError(), cudaErrorLaunchOutOfResources);
  ASSERT_TRUE(runs(with(most)));
  EXPECT_EQ(gpu::download(words.get(), 2), (Words{most, most}));
}

__global__ void shares(uint32_t* word, int last) {
  __shared__ volatile uint32_t fixed[4];
  extern __shared__ volatile uint32_t dynamic[];
  fixed[last % 4] = 1;
  dynamic[last] = last;
  *word = fixed[last % 4] + dynamic[last];
}

TEST(CudaCall, NumbaCudaMlir143OptsInAndRunsTheLargestSharedSize) {
  const auto word = gpu::filled<uint32_t>(1, 0);
  shares<<<1, 1, 49152>>>(word.get(), 0);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  const auto with = [&](uint32_t bytes) {
    return dp::call(target(), shares, dp::per_group(1).with_shared_bytes(bytes),
                    dp::on(word.get(), {1}, dp::along_x), bytes / 4 - 1);
  };
  const auto most = static_cast<uint32_t>(gpu::limits().max_shared_bytes - 16);
  for (const uint32_t bytes : {49152U, most}) {
    ASSERT_TRUE(runs(with(bytes)));
    EXPECT_EQ(gpu::download(word.get(), 1), Words{bytes / 4});
  }
  EXPECT_EQ(with(most + 1).error().exceeded, dp::Exceeded::shared_memory);
}

__device__ void add_cluster_size(uint32_t* words, int tiles) {
  if (static_cast<int>(blockIdx.x) < tiles) words[blockIdx.x] += cg::this_cluster().num_blocks();
}

__global__ void any_cluster(uint32_t* words, int tiles) { add_cluster_size(words, tiles); }
__global__ void __cluster_dims__(2, 1, 1) fixed_cluster(uint32_t* words, int tiles) {
  add_cluster_size(words, tiles);
}

TEST(CudaCall, ClustersComeFromTheSiteOrFromTheCompiledKernel) {
  for (const dp::Mode mode : {dp::Mode::run, dp::Mode::halved}) {
    const auto words = gpu::filled<uint32_t>(12, 0);
    const auto x = dp::on(words.get(), {11}, dp::along_x);
    const dp::Kernel kernel = dp::per_group(1).with_split_axes(dp::Axes::x);
    ASSERT_TRUE(
        runs(dp::call(target(mode), any_cluster, kernel.with_cluster({4}), x, dp::tiles_x)));
    ASSERT_TRUE(runs(dp::call(target(mode), fixed_cluster, kernel, x, dp::tiles_x)));
    Words expected(11, 6);
    expected.push_back(0);
    EXPECT_EQ(gpu::download(words.get(), 12), expected);
  }
}

__global__ void counts_across_a_barrier(uint32_t* words, uint32_t* total, int count) {
  const int first = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int step = static_cast<int>(gridDim.x * blockDim.x);
  for (int i = first; i < count; i += step)
    atomicAdd(total, 1);
  cg::this_grid().sync();
  for (int i = first; i < count; i += step)
    words[i] = *total;
}

TEST(CudaCall, ALoopingKernelWithAGridBarrierGetsOnlyResidentGroups) {
  constexpr uint32_t count = 3'000'001;
  const auto words = gpu::filled<uint32_t>(count + 1, 0);
  ASSERT_TRUE(runs(dp::call(dp::cuda_target<int, dp::LoopX>(nullptr), counts_across_a_barrier,
                            dp::per_thread(256).with_all_resident(),
                            dp::on(words.get(), {count}, dp::along_x),
                            dp::on(words.get() + count, {1}, dp::whole), dp::extent_x)));
  EXPECT_EQ(gpu::download(words.get(), count + 1), Words(count + 1, count));
}

__global__ void increments(uchar4* vectors, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= count) return;
  const uchar4 old = vectors[i];
  vectors[i] = make_uchar4(old.x + 1, old.y + 1, old.z + 1, old.w + 1);
}

TEST(CudaCall, AnIntKernelCoversMoreThan2To32ElementsInPieces) {
  constexpr uint64_t count = (uint64_t{1} << 32) + 1004;
  const auto bytes = gpu::filled<std::uint8_t>(count + 4, 0);
  ASSERT_TRUE(runs(dp::call(
      target(), increments, dp::per_thread(256).with_tile({1024}).with_split_axes(dp::Axes::x),
      dp::on(bytes.get(), {count}, dp::along_x).in_vectors(4), dp::extent_x / 4)));
  const std::vector<std::uint8_t> result = gpu::download(bytes.get(), count + 4);
  EXPECT_EQ(static_cast<uint64_t>(std::count(result.begin(), result.end() - 4, 1)), count);
  EXPECT_EQ(std::count(result.end() - 4, result.end(), 0), 4);
}

TEST(CudaCall, ALaunchThatTheDriverRejectsIsARefusal) {
  // A launch on the default stream is illegal while a stream that waits for it is captured.
  const auto words = gpu::filled<uint32_t>(1, 0);
  const auto x = dp::on(words.get(), {1}, dp::along_x);
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  gpu::must(cudaStreamCreate(&stream));
  gpu::must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_TRUE(
      runs(dp::call(dp::cuda_target<uint32_t>(stream), any_cluster, dp::per_group(1), x, 1)));
  const dp::Result<> failed = dp::call(target(), any_cluster, dp::per_group(1), x, 1);
  EXPECT_EQ(failed.error().code, dp::ErrorCode::api_failed);
  EXPECT_EQ(failed.error().value, cudaErrorStreamCaptureImplicit);
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  static_cast<void>(cudaGetLastError());
  EXPECT_TRUE(runs(dp::call(target(), any_cluster, dp::per_group(1), x, 1)));
  EXPECT_EQ(gpu::download(words.get(), 1), Words{1});
}

}  // namespace
