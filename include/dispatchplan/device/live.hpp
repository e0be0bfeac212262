// Limits from a live device. Each call is a template over the API's own types, so no SDK header is
// included here.
#pragma once

#include <cstddef>

#include "presets.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// A number that an API reports, as a limit. A negative one becomes 0, which planners refuse.
template <class Int>
constexpr uint64_t reported(Int n) noexcept {
  return n > 0 ? smaller(static_cast<uint64_t>(n), size_max) : 0;
}

template <class Array>
constexpr Xyz<uint64_t> reported_axes(const Array& n) noexcept {
  return {reported(n[0]), reported(n[1]), reported(n[2])};
}

/// Gives `limits` with the fields that the device properties of CUDA and HIP have in common.
template <class Properties>
constexpr Limits from_properties(Limits limits, const Properties& device) noexcept {
  limits.max_groups = reported_axes(device.maxGridSize);
  limits.max_group_size = reported_axes(device.maxThreadsDim);
  limits.max_group_threads = reported(device.maxThreadsPerBlock);
  limits.subgroup_size = reported(device.warpSize);
  limits.max_shared_bytes = reported(device.sharedMemPerBlock);
  limits.cores = reported(device.multiProcessorCount);
  return limits;
}

/// Whether a `cudaDeviceProp` has the field `clusterLaunch`, which older toolkits lack.
template <class Properties, class = void>
inline constexpr bool knows_clusters = false;
template <class Properties>
inline constexpr bool knows_clusters<Properties, std::void_t<decltype(Properties::clusterLaunch)>> =
    true;

/// Whether Vulkan's properties have the field `subgroupSize`, as those of Vulkan 1.1 do.
template <class Properties, class = void>
inline constexpr bool tells_subgroup = false;
template <class Properties>
inline constexpr bool tells_subgroup<Properties, std::void_t<decltype(Properties::subgroupSize)>> =
    true;

/// Gives the architecture of a `cudaDeviceProp`, such as "sm_90" for compute capability 9.0.
template <class Properties>
constexpr auto cuda_architecture(const Properties& device, int /*preferred*/) noexcept
    -> decltype(void(device.major), Architecture{}) {
  const auto digit = [](auto n) { return static_cast<char>('0' + reported(n) % 10); };
  const char units = digit(device.major);
  const char below_100[] = {'s', 'm', '_', units, digit(device.minor), '\0'};
  const char from_100[] = {'s', 'm', '_', digit(device.major / 10), units, digit(device.minor),
                           '\0'};
  return device.major < 10 ? Architecture{below_100} : Architecture{from_100};
}

/// The fallback for an engine's own struct of properties that lacks `major` and `minor`.
template <class Properties>
constexpr Architecture cuda_architecture(const Properties& /*device*/, ...) noexcept {
  return {};
}

}  // namespace detail

/// Makes `Limits` from the `WGPULimits` that `wgpuDeviceGetLimits` gives. Do not pass the adapter's
/// limits, which can be higher than those that the device enforces.
template <class WgpuLimits>
[[nodiscard]] constexpr Limits limits_from_webgpu(const WgpuLimits& device) noexcept {
  Limits limits = devices::webgpu;
  const uint64_t groups = device.maxComputeWorkgroupsPerDimension;
  limits.max_groups = {groups, groups, groups};
  limits.max_group_size = {device.maxComputeWorkgroupSizeX, device.maxComputeWorkgroupSizeY,
                           device.maxComputeWorkgroupSizeZ};
  limits.max_group_threads = device.maxComputeInvocationsPerWorkgroup;
  limits.max_shared_bytes = device.maxComputeWorkgroupStorageSize;
  limits.max_buffer_bytes = device.maxBufferSize;
  limits.max_binding_bytes = device.maxStorageBufferBindingSize;
  limits.max_bindings = device.maxStorageBuffersPerShaderStage;
  limits.binding_alignment_bytes = device.minStorageBufferOffsetAlignment;
  return limits;
}

/// Makes `Limits` from a `VkPhysicalDeviceLimits`, and takes the size of the largest buffer from
/// the device's `VkPhysicalDeviceMaintenance3Properties` or `VkPhysicalDeviceVulkan11Properties`.
/// The Vulkan 1.1 properties also tell the size of a subgroup.
template <class VkLimits, class Maintenance3>
[[nodiscard]] constexpr Limits limits_from_vulkan(const VkLimits& device,
                                                  const Maintenance3& memory) noexcept {
  Limits limits = devices::vulkan;
  limits.max_groups = detail::reported_axes(device.maxComputeWorkGroupCount);
  limits.max_group_size = detail::reported_axes(device.maxComputeWorkGroupSize);
  limits.max_group_threads = device.maxComputeWorkGroupInvocations;
  limits.max_shared_bytes = device.maxComputeSharedMemorySize;
  limits.max_binding_bytes = device.maxStorageBufferRange;
  limits.max_bindings = device.maxPerStageDescriptorStorageBuffers;
  limits.binding_alignment_bytes = device.minStorageBufferOffsetAlignment;
  limits.max_buffer_bytes = detail::reported(memory.maxMemoryAllocationSize);
  if constexpr (detail::tells_subgroup<Maintenance3>) limits.subgroup_size = memory.subgroupSize;
  return limits;
}

/// Makes `Limits` for a Vulkan 1.3 device. The third argument is its
/// `VkPhysicalDeviceMaintenance4Properties` or `VkPhysicalDeviceVulkan13Properties`, which can
/// limit a buffer to less than the largest allocation that the second argument states.
template <class VkLimits, class Maintenance3, class Maintenance4>
[[nodiscard]] constexpr Limits limits_from_vulkan(const VkLimits& device,
                                                  const Maintenance3& memory,
                                                  const Maintenance4& buffers) noexcept {
  return lowered(limits_from_vulkan(device, memory), &Limits::max_buffer_bytes,
                 buffers.maxBufferSize);
}

/// Makes `Limits` by querying an `MTL::Device` of metal-cpp. A pipeline may allow smaller groups
/// than its device, so give its `maxTotalThreadsPerThreadgroup()` as `Kernel::max_threads`.
template <class MetalDevice>
[[nodiscard]] Limits limits_from_metal(MetalDevice& device) noexcept {
  Limits limits = devices::metal;
  const auto threads = device.maxThreadsPerThreadgroup();
  limits.max_group_size = {detail::reported(threads.width), detail::reported(threads.height),
                           detail::reported(threads.depth)};
  limits.max_group_threads = limits.max_group_size.x;
  limits.max_shared_bytes = detail::reported(device.maxThreadgroupMemoryLength());
  limits.max_buffer_bytes = detail::reported(device.maxBufferLength());
  return limits;
}

/// Makes `Limits` from the `D3D12_FEATURE_DATA_D3D12_OPTIONS` of a device and the
/// `DXGI_ADAPTER_DESC` of its adapter. The limits hold for raw views, which may span a whole
/// buffer.
template <class Options, class AdapterDescription>
[[nodiscard]] constexpr Limits limits_from_d3d12(const Options& options,
                                                 const AdapterDescription& adapter) noexcept {
  Limits limits = devices::d3d12;
  // Direct3D allows a buffer a quarter of the video memory, within 128 MiB and 2 GiB.
  const uint64_t quarter = detail::reported(adapter.DedicatedVideoMemory) / 4;
  limits.max_buffer_bytes =
      detail::smaller(detail::larger(quarter, 128 * detail::mib), 2048 * detail::mib);
  limits.max_binding_bytes = limits.max_buffer_bytes;
  if (static_cast<int>(options.ResourceBindingTier) >= 2) limits.max_bindings = 64;
  return limits;
}

/// The answers of `sycl::device::get_info` that limit a launch, under their descriptors' names.
struct SyclInfo {
  Sizes max_work_item_sizes;  ///< The most threads of a group in SYCL's dimensions 0, 1 and 2.
  Size max_work_group_size;   ///< The most threads of a group in all.
  Size local_mem_size;        ///< The bytes of a group's shared memory.
  Size max_mem_alloc_size;    ///< The bytes of the largest buffer.
  Size max_compute_units;     ///< The number of cores.
};

/// Gives the limits of a SYCL device. The plan's x is SYCL's last dimension, so reverse the axes of
/// a launch for its `nd_range`. The grid keeps the limits of `devices::sycl`, since SYCL has no
/// standard query for it.
[[nodiscard]] constexpr Limits limits_from_sycl(const SyclInfo& device) noexcept {
  const auto known = [](Size n) {
    return n.raw() == overflowed ? unlimited : detail::reported(n.raw());
  };
  const Sizes& threads = device.max_work_item_sizes;
  Limits limits = devices::sycl;
  limits.max_group_size = {known(threads.z), known(threads.y), known(threads.x)};
  limits.max_group_threads = known(device.max_work_group_size);
  limits.max_shared_bytes = known(device.local_mem_size);
  limits.max_buffer_bytes = known(device.max_mem_alloc_size);
  limits.cores = known(device.max_compute_units);
  return limits;
}

/// Makes `Limits` from the `cudaDeviceProp` of a live device.
template <class CudaProperties>
[[nodiscard]] constexpr Limits limits_from_cuda(const CudaProperties& device) noexcept {
  Limits limits = detail::from_properties(devices::cuda, device);
  limits.architecture = detail::cuda_architecture(device, 0);
  limits.shared_opt_in_bytes = limits.max_shared_bytes;
  limits.max_shared_bytes = detail::reported(device.sharedMemPerBlockOptin);
  const auto count = [](Size n) { return narrow<uint32_t>(n).value_or(0); };
  limits.core = detail::nvidia_core(
      count(device.maxThreadsPerMultiProcessor), count(device.maxBlocksPerMultiProcessor),
      count(device.sharedMemPerMultiprocessor), count(device.reservedSharedMemPerBlock));
  limits.core.registers = count(device.regsPerMultiprocessor);
  if constexpr (detail::knows_clusters<CudaProperties>) {
    // CUDA does not tell the barriers. Only sm_90 and sm_100 have two for each group.
    const bool has_two = limits.architecture == "sm_90" || limits.architecture == "sm_100";
    if (device.clusterLaunch != 0)
      limits = detail::since_hopper(limits, limits.core.max_groups * (has_two ? 2 : 1));
  }
  return limits;
}

/// Makes `Limits` from the `hipDeviceProp_t` of a live device. HIP does not tell a core's resources
/// reliably, so those come from the preset of the device's architecture, and a card without a
/// preset gets at most the register limit of `devices::hip`.
template <class HipProperties>
[[nodiscard]] constexpr Limits limits_from_hip(const HipProperties& device) noexcept {
  Limits limits = detail::from_properties(devices::hip, device);
  limits.architecture = device.gcnArchName;
  if (limits.subgroup_size != 64) limits.core = {};  // The `hip` preset has CDNA's registers.
  for (const devices::Preset& preset : devices::all) {
    if (limits.architecture == preset.name) limits.core = preset.limits->core;
  }
  return limits;
}

/// Makes `Limits` by querying an OpenCL device: `limits_from_opencl(clGetDeviceInfo, device)`. If a
/// query fails, the refusal names it, and has OpenCL's status code as its value.
template <class GetDeviceInfo, class Device>
Result<Limits> limits_from_opencl(GetDeviceInfo get_device_info, Device device) noexcept {
  Checks checks;
  const auto ask = [&](const char* name, uint32_t code, auto& answer) {
    const int status = get_device_info(device, code, sizeof answer, &answer, nullptr);
    if (status != 0) checks.adopt({ErrorCode::api_failed, name, status, 0, "pass a valid device"});
  };
  uint32_t cores = 0;
  std::size_t threads = 0;
  std::size_t sizes[16] = {};  // One per dimension; a device may have more than three.
  uint32_t address_bits = 0;
  uint32_t alignment_bits = 0;
  Limits limits = devices::opencl;
  ask("status of CL_DEVICE_MAX_COMPUTE_UNITS", 0x1002, cores);
  ask("status of CL_DEVICE_MAX_WORK_GROUP_SIZE", 0x1004, threads);
  ask("status of CL_DEVICE_MAX_WORK_ITEM_SIZES", 0x1005, sizes);
  ask("status of CL_DEVICE_ADDRESS_BITS", 0x100d, address_bits);
  ask("status of CL_DEVICE_MAX_MEM_ALLOC_SIZE", 0x1010, limits.max_buffer_bytes);
  ask("status of CL_DEVICE_MEM_BASE_ADDR_ALIGN", 0x1019, alignment_bits);
  ask("status of CL_DEVICE_LOCAL_MEM_SIZE", 0x1023, limits.max_shared_bytes);
  limits.cores = cores;
  limits.max_group_threads = threads;
  limits.max_group_size = detail::reported_axes(sizes);
  limits.binding_alignment_bytes = alignment_bits / 8;
  // Work sizes pass through the size_t of both the host and the device.
  if (address_bits == 64) limits.max_total_threads = detail::reported(SIZE_MAX);
  limits.max_axis_threads = limits.max_total_threads;
  return checks.result(limits);
}

DISPATCHPLAN_END_NAMESPACE
