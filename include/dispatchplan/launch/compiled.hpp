// What a driver says of a compiled kernel. Each function here adds those facts to a `Kernel`, and
// is a template over the API's own types, so no SDK header is included here.
#pragma once

#include <cstddef>

#include "../core/checks.hpp"
#include "kernel.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Gives `kernel` with the thread limit and the static shared memory that its driver reports. If
/// the caller has set a lower `max_threads`, that limit stays.
DISPATCHPLAN_INLINE constexpr Kernel with_facts(Kernel kernel, Size max_threads,
                                                Size static_shared_bytes) noexcept {
  kernel.max_threads = min_of(max_threads, kernel.max_threads.value_or(size_max));
  kernel.static_shared_bytes = static_shared_bytes;
  return kernel;
}

/// Whether `Attributes` has the fields for a kernel's cluster, which older toolkits and HIP lack.
template <class Attributes, class = void>
inline constexpr bool tells_cluster = false;
template <class Attributes>
inline constexpr bool
    tells_cluster<Attributes, std::void_t<decltype(Attributes::requiredClusterWidth)>> = true;

}  // namespace detail

/// Gives `kernel` with the registers, the most threads, the static shared memory and any fixed
/// cluster that `cudaFuncGetAttributes` reports. It also takes a `hipFuncAttributes`.
template <class FuncAttributes>
DISPATCHPLAN_INLINE constexpr Kernel kernel_from_cuda(const FuncAttributes& compiled,
                                                      Kernel kernel = {}) noexcept {
  kernel.registers = compiled.numRegs;
  if constexpr (detail::tells_cluster<FuncAttributes>) {
    if (compiled.requiredClusterWidth != 0) {
      kernel.cluster = {compiled.requiredClusterWidth, compiled.requiredClusterHeight,
                        compiled.requiredClusterDepth};
    }
  }
  return detail::with_facts(kernel, compiled.maxThreadsPerBlock, compiled.sharedSizeBytes);
}

/// Gives `kernel` with the most threads and the static shared memory of an
/// `MTL::ComputePipelineState` of metal-cpp.
template <class Pipeline>
Kernel kernel_from_metal(Pipeline& compiled, const Kernel& kernel = {}) noexcept {
  return detail::with_facts(kernel, compiled.maxTotalThreadsPerThreadgroup(),
                            compiled.staticThreadgroupMemoryLength());
}

/// Gives `kernel` with the most threads and the local memory that OpenCL reports for a device:
/// `kernel_from_opencl(clGetKernelWorkGroupInfo, compiled, device, per_thread(256))`. A kernel with
/// `reqd_work_group_size` gets that size, and is refused if it was described with another size.
///
/// OpenCL also counts the local memory of any argument that is already set, so call this before you
/// set any. If a query fails, the refusal names it, and has OpenCL's status code as its value.
template <class GetInfo, class Compiled, class Device>
Result<Kernel> kernel_from_opencl(GetInfo get_work_group_info, Compiled compiled, Device device,
                                  Kernel kernel = {}) noexcept {
  Checks checks;
  const auto ask = [&](const char* name, uint32_t code, auto& answer) {
    const int status = get_work_group_info(compiled, device, code, sizeof answer, &answer, nullptr);
    if (status != 0) checks.adopt({ErrorCode::api_failed, name, status, 0, "pass a valid kernel"});
  };
  std::size_t threads = 0;
  std::size_t required[3] = {};
  uint64_t local_bytes = 0;
  ask("status of CL_KERNEL_WORK_GROUP_SIZE", 0x11b0, threads);
  ask("status of CL_KERNEL_COMPILE_WORK_GROUP_SIZE", 0x11b1, required);
  ask("status of CL_KERNEL_LOCAL_MEM_SIZE", 0x11b2, local_bytes);
  if (required[0] != 0 && !detail::is_set(kernel.group_size.x))
    kernel.group_size = {required[0], required[1], required[2]};
  for (int axis = 0; required[0] != 0 && axis < 3; ++axis) {
    checks.equal("group size", kernel.group_size[axis], required[axis],
                 "the kernel was compiled for that size", detail::grid_axis(axis));
  }
  return checks.result(detail::with_facts(kernel, threads, local_bytes));
}

DISPATCHPLAN_END_NAMESPACE
