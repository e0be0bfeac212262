// What each driver says of a kernel reaches its `Kernel`. The runtime tests ask the real drivers.
#include <cstring>
#include <dispatchplan/model.hpp>

#include "support/expect.hpp"

namespace compiled_test {
namespace {

// NOLINTBEGIN(readability-identifier-naming): the names are the APIs'.
struct HipAttributes {
  int numRegs = 40;
  int maxThreadsPerBlock = 512;
  std::size_t sharedSizeBytes = 16;
};

struct CudaAttributes : HipAttributes {
  int requiredClusterWidth = 0, requiredClusterHeight = 0, requiredClusterDepth = 0;
};

struct Pipeline {
  uint64_t maxTotalThreadsPerThreadgroup() { return 448; }
  uint64_t staticThreadgroupMemoryLength() { return 2048; }
};
// NOLINTEND(readability-identifier-naming)

Numbers facts(const dp::Kernel& kernel) {
  return {kernel.registers.value_or(0).value(), kernel.max_threads.value_or(0).value(),
          kernel.static_shared_bytes.value(), kernel.cluster.x.value()};
}

TEST(CompiledKernel, FromCudaAndHip) {
  EXPECT_EQ(facts(dp::kernel_from_cuda(HipAttributes{})), (Numbers{40, 512, 16, 1}));
  const dp::Kernel own = dp::Kernel{"own"}.with_max_threads(128).with_cluster({2});
  EXPECT_EQ(facts(dp::kernel_from_cuda(CudaAttributes{}, own)), (Numbers{40, 128, 16, 2}));
  EXPECT_EQ(facts(dp::kernel_from_cuda(CudaAttributes{{}, 4, 1, 1})), (Numbers{40, 512, 16, 4}));
  EXPECT_STREQ(dp::kernel_from_cuda(CudaAttributes{}, own).name, "own");
}

TEST(CompiledKernel, ServesAProblemAndAnOperator) {
  const dp::Policy h100{dp::devices::h100, Width::i32};
  const auto with = [](int registers, int threads) {
    return dp::kernel_from_cuda(HipAttributes{registers, 512, 0}, dp::per_group(threads));
  };
  EXPECT_TRUE(refuses(dp::plan_problem(h100, dp::Problem<1, 1>{with(40, 1024), {8}}),
                      Code::device_limit, "threads per group", 1024, 512));
  // Fewer groups fit a core with more registers, so a long sequence is worth fewer splits.
  const auto most_splits = [&](int registers) {
    dp::Checks checks;
    return dp::Splitter{checks, h100, with(registers, 128), dp::splits::fill_device, {64, 512, 512}}
        .max_items(1, 1 << 24)
        .value();
  };
  EXPECT_GT(most_splits(32), most_splits(255));
}

TEST(CompiledKernel, FromMetal) {
  Pipeline pipeline;
  EXPECT_EQ(facts(dp::kernel_from_metal(pipeline)), (Numbers{0, 448, 2048, 1}));
}

/// Stands for `clGetKernelWorkGroupInfo`. A kernel is the group size that it was compiled for.
int get_info(int kernel, int /*device*/, uint32_t code, std::size_t bytes, void* answer,
             std::size_t* /*written*/) {
  if (kernel < 0) return -48;
  const std::size_t threads = 256;
  const std::size_t required[3] = {static_cast<std::size_t>(kernel), 1, 1};
  const uint64_t local_bytes = 96;
  const void* answers[] = {&threads, required, &local_bytes};
  std::memcpy(answer, answers[code - 0x11b0], bytes);
  return 0;
}

TEST(CompiledKernel, FromOpenCl) {
  EXPECT_EQ(facts(*dp::kernel_from_opencl(get_info, 0, 0)), (Numbers{0, 256, 96, 1}));
  EXPECT_EQ(dp::kernel_from_opencl(get_info, 64, 0)->group_size, (dp::Sizes{64, 1, 1}));
  EXPECT_TRUE(refuses(dp::kernel_from_opencl(get_info, 64, 0, dp::Kernel{}.with_group_size({128})),
                      Code::mismatch, "group size", 128, 64, 0));
  EXPECT_TRUE(refuses(dp::kernel_from_opencl(get_info, -1, 0), Code::api_failed,
                      "status of CL_KERNEL_WORK_GROUP_SIZE", -48, 0));
}

}  // namespace
}  // namespace compiled_test
