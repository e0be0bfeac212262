// Each field of each API reaches its limit. The runtime tests do the same with the real structs.
#include <cstring>
#include <dispatchplan/device/live.hpp>
#include <dispatchplan/layout/segments.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>
#include <map>

#include "support/expect.hpp"

namespace live_test {
namespace {

Numbers fields(const dp::Limits& l) {
  return {l.max_groups.x,     l.max_groups.y,     l.max_groups.z,      l.max_group_size.x,
          l.max_group_size.y, l.max_group_size.z, l.max_group_threads, l.max_shared_bytes};
}

Numbers bindings(const dp::Limits& l) {
  return {l.max_buffer_bytes, l.max_binding_bytes, l.max_bindings, l.binding_alignment_bytes};
}

// NOLINTBEGIN(readability-identifier-naming): the names are the APIs'.
struct WebGpu {
  uint32_t maxComputeWorkgroupsPerDimension = 1, maxComputeWorkgroupSizeX = 2,
           maxComputeWorkgroupSizeY = 3, maxComputeWorkgroupSizeZ = 4,
           maxComputeInvocationsPerWorkgroup = 5, maxComputeWorkgroupStorageSize = 6,
           maxBufferSize = 7, maxStorageBufferBindingSize = 8, maxStorageBuffersPerShaderStage = 9,
           minStorageBufferOffsetAlignment = 10;
};

struct Vulkan {
  uint32_t maxComputeWorkGroupCount[3] = {1, 2, 3}, maxComputeWorkGroupSize[3] = {4, 5, 6},
           maxComputeWorkGroupInvocations = 7, maxComputeSharedMemorySize = 8,
           maxStorageBufferRange = 9, maxPerStageDescriptorStorageBuffers = 10,
           minStorageBufferOffsetAlignment = 11;
};

struct Properties {
  int maxGridSize[3] = {1, 2, -1}, maxThreadsDim[3] = {4, 5, 6}, maxThreadsPerBlock = 7,
      sharedMemPerBlock = 8, sharedMemPerBlockOptin = 9, warpSize = 10, multiProcessorCount = 11,
      maxThreadsPerMultiProcessor = 12, maxBlocksPerMultiProcessor = 13, regsPerMultiprocessor = 14,
      sharedMemPerMultiprocessor = 15, reservedSharedMemPerBlock = 16;
  char gcnArchName[32] = "gfx950:xnack-";
};

struct VulkanMemory {
  uint64_t maxMemoryAllocationSize = 0, maxBufferSize = 0;
};

struct Metal {
  struct Size {
    uint64_t width, height, depth;
  };
  static Size maxThreadsPerThreadgroup() { return {6, 5, 4}; }
  static uint64_t maxThreadgroupMemoryLength() { return 7; }
  static uint64_t maxBufferLength() { return 8; }
};

struct Direct3d {
  int ResourceBindingTier = 1;
  uint64_t DedicatedVideoMemory = 0;
};
// NOLINTEND(readability-identifier-naming)

TEST(Live, WebGpuAndVulkan) {
  EXPECT_EQ(fields(dp::limits_from_webgpu(WebGpu{})), (Numbers{1, 1, 1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(bindings(dp::limits_from_webgpu(WebGpu{})), (Numbers{7, 8, 9, 10}));
  const dp::Limits vulkan = dp::limits_from_vulkan(Vulkan{}, VulkanMemory{12});
  EXPECT_EQ(fields(vulkan), (Numbers{1, 2, 3, 4, 5, 6, 7, 8}));
  EXPECT_EQ(bindings(vulkan), (Numbers{12, 9, 10, 11}));
}

// A Qwen3 output layer in bf16 has 1244659712 bytes.
TEST(Live, VulkanHoldsAsMuchAsItsDevice) {
  Vulkan device = {{65535, 65535, 65535}, {64, 64, 64}, 64, 0, UINT32_MAX, 8, 16};
  const auto binds = [](const dp::Limits& limits) { return dp::bind_at(limits, 0, 1244659712); };
  const VulkanMemory large = {UINT32_MAX, UINT64_MAX};
  const VulkanMemory small = {UINT32_MAX, two_to(30) + 16};

  EXPECT_TRUE(binds(dp::limits_from_vulkan(device, large)));
  EXPECT_EQ(dp::limits_from_vulkan(device, large, large).max_buffer_bytes, UINT32_MAX);
  EXPECT_EQ(binds(dp::limits_from_vulkan(device, small, small)).error().limit, two_to(30) + 16);
  EXPECT_TRUE(refuses(binds(dp::limits_from_vulkan(device, VulkanMemory{})), Code::bad_limits,
                      "max_buffer_bytes", 0, 4));
}

TEST(Live, MetalDirect3dAndSycl) {
  const Metal apple;
  const dp::Limits metal = dp::limits_from_metal(apple);
  EXPECT_EQ(fields(metal), (Numbers{dp::unlimited, dp::unlimited, dp::unlimited, 6, 5, 4, 6, 7}));
  EXPECT_EQ(metal.max_buffer_bytes, 8U);

  const auto direct3d = [](const Direct3d& device) {
    return bindings(dp::limits_from_d3d12(device, device));
  };
  EXPECT_EQ(direct3d({1, 0}), (Numbers{1U << 27, 1U << 27, 8, 16}));
  EXPECT_EQ(direct3d({2, two_to(32)}), (Numbers{1U << 30, 1U << 30, 64, 16}));
  EXPECT_EQ(direct3d({3, two_to(36)}), (Numbers{1U << 31, 1U << 31, 64, 16}));

  const dp::Limits sycl = dp::limits_from_sycl({{4, 5, 6}, 7, 8, 9, 10});
  EXPECT_EQ(fields(sycl), (Numbers{INT32_MAX, 65535, 65535, 6, 5, 4, 7, 8}));
  EXPECT_EQ((Numbers{sycl.max_buffer_bytes, sycl.cores}), (Numbers{9, 10}));
  EXPECT_TRUE(refuses(dp::Policy(dp::devices::sycl, Width::i32).plan_dispatch({1, 100000}, {1}),
                      Code::device_limit, "group count", 100000, 65535, 1));
}

TEST(Live, ACudaCardGetsTheRatesOfItsArchitecture) {
  struct Card : Properties {
    int major = 0, minor = 0;
  };
  for (int capability = 70; capability < 140; ++capability) {
    const dp::Limits card = dp::limits_from_cuda(Card{{}, capability / 10, capability % 10});
    EXPECT_EQ(card.architecture.c_str(), "sm_" + std::to_string(capability));
  }
  const auto bandwidth = [](const auto& card) {
    return dp::gemm_options(dp::limits_from_cuda(card)).model.rates.memory_gb_per_s;
  };
  EXPECT_EQ(bandwidth(Card{{}, 8, 0}), dp::gemm_rates::a100.memory_gb_per_s);
  EXPECT_EQ(bandwidth(Card{{}, 9, 0}), dp::gemm_rates::h100.memory_gb_per_s);
  EXPECT_EQ(bandwidth(Properties{}), dp::gemm_rates::h100.memory_gb_per_s);
}

TEST(Live, CudaAndHip) {
  const dp::Limits cuda = dp::limits_from_cuda(Properties{});
  EXPECT_EQ(fields(cuda), (Numbers{1, 2, 0, 4, 5, 6, 7, 9}));
  EXPECT_EQ((Numbers{cuda.shared_opt_in_bytes, cuda.subgroup_size, cuda.cores,
                     cuda.core.max_threads, cuda.core.max_groups, cuda.core.registers,
                     cuda.core.shared_bytes, cuda.core.reserved_shared_bytes}),
            (Numbers{8, 10, 11, 12, 13, 14, 15, 16}));
  const dp::Limits hip = dp::limits_from_hip(Properties{});
  EXPECT_EQ(fields(hip), (Numbers{1, 2, 0, 4, 5, 6, 7, 8}));
  EXPECT_EQ(hip.max_total_threads, UINT32_MAX);
  EXPECT_STREQ(hip.architecture.c_str(), "gfx950");
  EXPECT_EQ(hip.core.shared_bytes, 163840U);
  Properties unknown;
  unknown.gcnArchName[3] = '7';
  EXPECT_EQ(dp::limits_from_hip(unknown).core.registers, 0U);
  unknown.warpSize = 64;
  EXPECT_EQ(dp::limits_from_hip(unknown).core.registers, dp::devices::hip.core.registers);
}

TEST(Live, CudaHasClustersWhereTheDeviceSaysSo) {
  struct Newer : Properties {
    int clusterLaunch = 1;  // NOLINT(readability-identifier-naming)
  };
  const auto cluster = [](const auto& device) {
    return dp::limits_from_cuda(device).max_cluster_groups;
  };
  EXPECT_EQ((Numbers{cluster(Properties{}), cluster(Newer{{}, 0}), cluster(Newer{})}),
            (Numbers{1, 1, 8}));
}

// The barriers for each group are those in cuda_occupancy.h of CUDA 13.5.
TEST(Live, ACudaCardGetsTheBarriersOfItsArchitecture) {
  struct Card : Properties {
    int major = 0, minor = 0, clusterLaunch = 0;  // NOLINT(readability-identifier-naming)
  };
  for (const auto& [capability, each] :
       {std::pair{80, 0}, {89, 0}, {90, 2}, {100, 2}, {103, 1}, {107, 1}, {110, 1}, {120, 1}}) {
    const Card card = {{}, capability / 10, capability % 10, capability >= 90 ? 1 : 0};
    EXPECT_EQ(int64_t{dp::limits_from_cuda(card).core.barriers},
              each * card.maxBlocksPerMultiProcessor)
        << capability;
  }
}

// The answers of an OpenCL device on a little-endian host, by the codes of cl.h.
using Answers = std::map<uint32_t, Numbers>;

int get_device_info(const Answers* device, uint32_t code, std::size_t size, void* out,
                    std::size_t* /*written*/) {
  const auto found = device->find(code);
  if (found == device->end()) return -30;
  std::memcpy(out, found->second.data(), std::min(size, found->second.size() * 8));
  return 0;
}

TEST(Live, OpenCl) {
  Answers device = {{0x1002, {2}}, {0x1004, {7}},    {0x1005, {4, 5, 6}}, {0x100d, {32}},
                    {0x1010, {9}}, {0x1019, {1024}}, {0x1023, {8}}};
  const dp::Limits limits = *dp::limits_from_opencl(get_device_info, &device);
  EXPECT_EQ(fields(limits), (Numbers{dp::unlimited, dp::unlimited, dp::unlimited, 4, 5, 6, 7, 8}));
  EXPECT_EQ((Numbers{limits.cores, limits.max_buffer_bytes, limits.binding_alignment_bytes,
                     limits.max_axis_threads}),
            (Numbers{2, 9, 128, UINT32_MAX}));
  device[0x100d] = {64};
  EXPECT_EQ(dp::limits_from_opencl(get_device_info, &device)->max_axis_threads, dp::unlimited);
  device.erase(0x1023);
  EXPECT_TRUE(refuses(dp::limits_from_opencl(get_device_info, &device), Code::api_failed,
                      "status of CL_DEVICE_LOCAL_MEM_SIZE", -30, 0));
}

}  // namespace
}  // namespace live_test
