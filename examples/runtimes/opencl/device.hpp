// The least OpenCL set-up that runs a kernel. Every error is thrown.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120

#include <CL/opencl.hpp>

#include "../common.hpp"

namespace opencl {

/// The first GPU of any platform, or else the first device of any kind.
inline cl::Device find_device() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl_device_type type :
       {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (const cl::Platform& platform : platforms) {
      std::vector<cl::Device> devices;
      platform.getDevices(type, &devices);
      if (!devices.empty()) return devices[0];
    }
  }
  throw NoDriver("no OpenCL platform has a device");
}

/// Gives the device of `find_device`. The first call makes it the default of the C++ bindings, so
/// it must come before any buffer or program.
inline cl::Device device() {
  try {
    static const cl::Device chosen = [] {
      const cl::Device found = find_device();
      print_device(found.getInfo<CL_DEVICE_NAME>(), found.getInfo<CL_DRIVER_VERSION>());
      cl::Context::setDefault(cl::Context(found));
      return cl::Device::setDefault(found);
    }();
    return chosen;
  } catch (const cl::Error& error) {
    throw NoDriver("no OpenCL device: status " + std::to_string(error.err()));
  }
}

inline dp::Limits limits() {
  return planned(dp::limits_from_opencl(clGetDeviceInfo, device().get()));
}

/// Compiles `kernels` after the library's decodes.
inline cl::Program build(const std::string& kernels, const char* options = "") {
  cl::Program program(dp::shaders::opencl + kernels);
  try {
    program.build(options);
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
