// Limits from a live device. Each call is a template over the API's own types, so no SDK header is
// included here.
#pragma once

#include <cstddef>

#include "presets.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// A reported number. A negative one becomes 0, which planners refuse by name.
template <class Int>
constexpr uint64_t reported(Int n) noexcept {
  return n > 0 ? smaller(static_cast<uint64_t>(n), size_max) : 0;
}

template <class Array>
constexpr Xyz<uint64_t> reported_axes(const Array& n) noexcept {
  return {reported(n[0]), reported(n[1]), reported(n[2])};
}

/// The fields that CUDA and HIP have in common.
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

}  // namespace detail

/// Reads the `WGPULimits` of `wgpuDeviceGetLimits`. The adapter's limits are not the device's.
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

/// Reads `VkPhysicalDeviceLimits`. That struct has no subgroup size or buffer size, so those keep
/// the values of `devices::vulkan`.
template <class VkLimits>
[[nodiscard]] constexpr Limits limits_from_vulkan(const VkLimits& device) noexcept {
  Limits limits = devices::vulkan;
  limits.max_groups = detail::reported_axes(device.maxComputeWorkGroupCount);
  limits.max_group_size = detail::reported_axes(device.maxComputeWorkGroupSize);
  limits.max_group_threads = device.maxComputeWorkGroupInvocations;
  limits.max_shared_bytes = device.maxComputeSharedMemorySize;
  limits.max_binding_bytes = device.maxStorageBufferRange;
  limits.max_bindings = device.maxPerStageDescriptorStorageBuffers;
  limits.binding_alignment_bytes = device.minStorageBufferOffsetAlignment;
  return limits;
}

/// Reads a `cudaDeviceProp`. The limits' `architecture` stays empty.
template <class CudaProperties>
[[nodiscard]] constexpr Limits limits_from_cuda(const CudaProperties& device) noexcept {
  Limits limits = detail::from_properties(devices::cuda, device);
  limits.shared_opt_in_bytes = limits.max_shared_bytes;
  limits.max_shared_bytes = detail::reported(device.sharedMemPerBlockOptin);
  const auto count = [](Size n) { return narrow<uint32_t>(n).value_or(0); };
  limits.core = detail::nvidia_core(
      count(device.maxThreadsPerMultiProcessor), count(device.maxBlocksPerMultiProcessor),
      count(device.sharedMemPerMultiprocessor), count(device.reservedSharedMemPerBlock));
  limits.core.registers = count(device.regsPerMultiprocessor);
  if constexpr (detail::knows_clusters<CudaProperties>) {
    if (device.clusterLaunch != 0) limits.max_cluster_groups = detail::portable_cluster;
  }
  return limits;
}

/// Reads a `hipDeviceProp_t`. The limits' `core` stays unknown.
template <class HipProperties>
[[nodiscard]] constexpr Limits limits_from_hip(const HipProperties& device) noexcept {
  Limits limits = detail::from_properties(devices::hip, device);
  limits.architecture = device.gcnArchName;
  return limits;
}

/// Asks an OpenCL device: `limits_from_opencl(clGetDeviceInfo, device)`. A failed query is refused
/// by name, with its status as the value.
template <class GetDeviceInfo, class Device>
Result<Limits> limits_from_opencl(GetDeviceInfo get_device_info, Device device) noexcept {
  Checks checks;
  const auto ask = [&](const char* name, uint32_t code, auto& answer) {
    const int status = get_device_info(device, code, sizeof answer, &answer, nullptr);
    if (status != 0) checks.adopt({ErrorCode::mismatch, name, status, 0, "pass a valid device"});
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

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
