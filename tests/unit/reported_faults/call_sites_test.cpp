// Faults that were reported at one launch site of a real engine. Each site is written here in the
// plainest way, by someone who knows nothing of the fault.
#include <cstring>
#include <dispatchplan/launch/compiled.hpp>

#include "call/recorder.hpp"

namespace call_sites_test {
namespace {

struct Half {
  std::uint16_t bits;
};

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.
struct Attributes {
  int numRegs;
  int maxThreadsPerBlock;
  std::size_t sharedSizeBytes;
};
// NOLINTEND(readability-identifier-naming)

TEST(CallSiteFaults, Flashinfer5013RowsThatVectorsDoNotDivide) {
  Recorder gpu;
  const auto norm = [&](int64_t width, int vector) {
    const auto x = on(at_byte<Half>(), {16, width}, along_x, whole).in_vectors(vector);
    return gpu.call(cuda_int, taking<Half*, int>, dp::per_group(256), x, width);
  };
  EXPECT_TRUE(refuses(norm(3420, 8), Code::not_multiple, "length", 3420, 8, 1));
  EXPECT_TRUE(gpu.launches.empty());
  EXPECT_TRUE(runs(norm(3420, 4)));
  EXPECT_EQ(gpu.values, (std::vector<Values>{{0, 3420}}));
  EXPECT_TRUE(runs(norm(3424, 8)));

  // A kernel that takes its vectors as a type cannot be called without saying so.
  struct alignas(16) Eight {
    Half values[8];
  };
  const auto rows = on(at_byte<Half>(), {16, 3420}, along_x, whole);
  EXPECT_TRUE(refuses_argument(
      gpu.call(cuda_int, taking<Eight*, int>, dp::per_group(256), rows, rows.size(1) / 8), 1,
      "not a multiple of 8"));
  EXPECT_TRUE(refuses_argument(gpu.call(cuda_int, taking<Eight*>, dp::per_group(256), rows), 0,
                               "say in_vectors"));
}

TEST(CallSiteFaults, Tensorflow61373AGroupThatTheCompiledKernelDoesNotAllow) {
  const auto get_info = [](int /*kernel*/, int /*device*/, uint32_t code, std::size_t bytes,
                           void* answer, std::size_t* /*written*/) {
    const std::size_t threads = 128;
    std::memset(answer, 0, bytes);
    if (code == 0x11b0) std::memcpy(answer, &threads, sizeof threads);
    return 0;
  };
  const dp::DispatchSizePolicy<int> opencl{dp::devices::h100};
  Recorder gpu;
  const auto relu = [&](int threads) {
    const auto kernel = dp::kernel_from_opencl(get_info, 0, 0, dp::per_thread(threads));
    return gpu.call(opencl, taking<float*, int>, *kernel, on(at_byte(), {1000}, along_x),
                    dp::extent_x);
  };
  EXPECT_TRUE(refuses(relu(256), Code::device_limit, "threads per group", 256, 128));
  EXPECT_TRUE(runs(relu(128)));
}

TEST(CallSiteFaults, ThunderKittens37TooManyRegistersForTheGroup) {
  Recorder gpu;
  const auto attend = [&](int threads, int driver_allows) {
    const auto kernel =
        dp::kernel_from_cuda(Attributes{162, driver_allows, 0}, dp::per_group(threads));
    return gpu.call(cuda_int, taking<float*>, kernel, on(at_byte(), {8, 64}, along_x, whole));
  };
  EXPECT_TRUE(refuses(attend(512, 384), Code::device_limit, "threads per group", 512, 384));
  EXPECT_EQ(attend(512, 1024).error().exceeded, dp::Exceeded::registers);
  EXPECT_TRUE(runs(attend(384, 384)));  // 12 warps of 168 registers fill 64512 of 65536.
}

// cuda_target.cpp has the same case with the opt-in itself.
TEST(CallSiteFaults, NumbaCudaMlir143StaticSharedMemoryCountsTowardsTheOptIn) {
  Recorder gpu;
  for (const std::size_t static_bytes : {0, 16}) {
    const auto kernel = dp::kernel_from_cuda(Attributes{32, 1024, static_bytes},
                                             dp::per_group(128).with_shared_bytes(49152));
    ASSERT_TRUE(runs(gpu.call(cuda_int, taking<float*>, kernel, on(at_byte(), {8}, along_x))));
    EXPECT_EQ(gpu.launches.at(0).shared_opt_in, static_bytes != 0);
  }
}

TEST(CallSiteFaults, GgmlGroupNormWhoseCountIsOneMoreThanAnIntHolds) {
  Recorder gpu;
  const auto group_norm = [&](int64_t count) {
    return gpu.call(cuda_int, taking<float*, int, int>, dp::per_group(1024),
                    on(at_byte(), {32, count / 32}, along_x, whole), count / 32, count);
  };
  EXPECT_TRUE(refuses(group_norm(two_to(31)), Code::index_limit, "integer", two_to(31), INT32_MAX));
  EXPECT_TRUE(runs(group_norm(two_to(31) - 32)));
}

TEST(CallSiteFaults, GgmlNormWhoseOutputStridesComeFromTheGrid) {
  const auto x = on(at_byte(), {2, 70000, 3, 8}, along_z, along_y, along_x, whole);
  const auto y = on(at_byte(), {2, 70000, 3, 8}, along_z, along_y, along_x, whole);
  Recorder gpu;
  ASSERT_TRUE(runs(gpu.call(cuda_int, taking<const float*, float*, int64_t, int64_t, int64_t>,
                            dp::per_group(32).with_split_axes(dp::Axes::yz), x, y, x.stride(2),
                            x.stride(1), x.stride(0))));
  // Each piece is half of one sample, and starts where the one before it ended.
  ASSERT_EQ(gpu.launches.size(), 4U);
  for (int i = 0; i < 4; ++i) {
    const int64_t start = int64_t{i} * 35000 * 3 * 8 * 4;
    EXPECT_EQ(numbers(gpu.launches[i].groups), (Numbers{3, 35000, 1}));
    EXPECT_EQ(gpu.values[i], (Values{start, start, 8, 24, 70000 * 24}));
  }
}

}  // namespace
}  // namespace call_sites_test
