// The least OpenCL set-up that runs a kernel. Every error is thrown.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120

#include <CL/opencl.hpp>

#include "../common.hpp"

namespace opencl {

/// The default device of the default platform.
inline cl::Device device() {
  try {
    return cl::Device::getDefault();
  } catch (const cl::Error& error) {
    throw NoDriver("no OpenCL device: status " + std::to_string(error.err()));
  }
}

inline dp::Limits limits() {
  return planned(dp::limits_from_opencl(clGetDeviceInfo, device().get()));
}

/// Compiles `kernels` after the library's decodes.
inline cl::Program build(const char* kernels) {
  cl::Program program(std::string(dp::shaders::opencl) + kernels);
  try {
    program.build();
  } catch (const cl::BuildError&) {
    throw std::runtime_error(program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device()));
  }
  return program;
}

/// OpenCL counts threads, not groups.
inline void enqueue(const cl::Kernel& kernel, const dp::Launch& launch) {
  const dp::Xyz<uint64_t> threads = launch.threads();
  const dp::Xyz<uint32_t> size = launch.group_size;
  cl::CommandQueue::getDefault().enqueueNDRangeKernel(
      kernel, cl::NullRange, {threads.x, threads.y, threads.z}, {size.x, size.y, size.z});
}

}  // namespace opencl
