// The least CUDA set-up that runs a kernel. Every error is thrown.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <vector>

#include "../common.hpp"

namespace gpu {

inline void must(cudaError_t status) { ensure(status == cudaSuccess, cudaGetErrorName(status)); }

/// Of the first device.
inline cudaDeviceProp properties() {
  cudaDeviceProp device{};
  const cudaError_t status = cudaGetDeviceProperties(&device, 0);
  if (status != cudaSuccess) throw NoDriver(cudaGetErrorString(status));
  return device;
}

inline dp::Limits limits() { return dp::limits_from_cuda(properties()); }

inline dim3 dim(const dp::Xyz<uint32_t>& v) { return {v.x, v.y, v.z}; }

template <class T>
using Array = std::unique_ptr<T, decltype(&cudaFree)>;

/// `count` values whose bytes are all `byte`.
template <class T>
Array<T> filled(uint64_t count, int byte) {
  T* memory = nullptr;
  must(cudaMalloc(&memory, count * sizeof(T)));
  Array<T> array(memory, cudaFree);
  must(cudaMemset(memory, byte, count * sizeof(T)));
  return array;
}

template <class T>
Array<T> upload(const std::vector<T>& values) {
  Array<T> array = filled<T>(values.size(), 0);
  must(cudaMemcpy(array.get(), values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
  return array;
}

/// Waits for the launches so far, and throws if one was rejected or failed.
template <class T>
std::vector<T> download(const T* from, uint64_t count) {
  must(cudaGetLastError());
  std::vector<T> values(count);
  must(cudaMemcpy(values.data(), from, count * sizeof(T), cudaMemcpyDefault));
  return values;
}

}  // namespace gpu
