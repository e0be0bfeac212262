// The CUDA toolkit's occupancy calculator, as an oracle and a baseline. It needs no GPU.
#pragma once

#include <cuda_occupancy.h>

/// An architecture, from CCCL's table and not from the library's presets.
struct CudaArchitecture {
  int major_version;
  int minor_version;
  int threads;
  std::size_t shared_kib;
  std::size_t opt_in_kib;
};

class CudaCalculator {
 public:
  explicit CudaCalculator(const CudaArchitecture& architecture) {
    device_.computeMajor = architecture.major_version;
    device_.computeMinor = architecture.minor_version;
    device_.maxThreadsPerBlock = 1024;
    device_.maxThreadsPerMultiprocessor = architecture.threads;
    device_.regsPerBlock = 65536;
    device_.regsPerMultiprocessor = 65536;
    device_.warpSize = 32;
    device_.sharedMemPerBlock = 49152;
    device_.sharedMemPerMultiprocessor = architecture.shared_kib * 1024;
    device_.numSms = 1;
    device_.sharedMemPerBlockOptin = architecture.opt_in_kib * 1024;
    device_.reservedSharedMemPerBlock = architecture.major_version >= 8 ? 1024 : 0;
  }

  [[nodiscard]] cudaOccResult resident(int threads, int registers, int shared_bytes,
                                       int barriers = 1) const {
    cudaOccFuncAttributes kernel = attributes(1024, registers);
    kernel.numBlockBarriers = barriers;
    cudaOccResult result{};
    cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device_, &kernel, &state_, threads,
                                            static_cast<std::size_t>(shared_bytes));
    return result;
  }

  [[nodiscard]] int best_group_size(int max_threads, int registers, int shared_bytes) const {
    const cudaOccFuncAttributes kernel = attributes(max_threads, registers);
    int groups = 0;
    int size = 0;
    cudaOccMaxPotentialOccupancyBlockSize(&groups, &size, &device_, &kernel, &state_,
                                          static_cast<std::size_t>(shared_bytes));
    return size;
  }

 private:
  [[nodiscard]] cudaOccFuncAttributes attributes(int max_threads, int registers) const {
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = max_threads;
    kernel.numRegs = registers;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = device_.sharedMemPerBlockOptin;
    kernel.numBlockBarriers = 1;
    return kernel;
  }

  cudaOccDeviceProp device_;
  cudaOccDeviceState state_;
};
