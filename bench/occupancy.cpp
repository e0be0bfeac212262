// Occupancy beside the CUDA toolkit's calculator, with the same run-time device.
#include <dispatchplan/device/best_occupancy.hpp>
#include <dispatchplan/device/presets.hpp>

#include "../tests/unit/device/cuda_calculator.hpp"
#include "harness.hpp"

namespace {

namespace dp = dispatchplan;

struct Job {
  const dp::Limits* limits;
  const CudaCalculator* calculator;
  int threads;
  int registers;
  int shared_bytes;
};

int resident(const Job& job) {
  return static_cast<int>(
      dp::occupancy(*job.limits, {job.threads, job.registers, job.shared_bytes})->resident_groups);
}

int best(const Job& job) {
  return static_cast<int>(
      dp::best_occupancy(*job.limits, {1024, job.registers, job.shared_bytes})->group_size);
}

int toolkit_resident(const Job& job) {
  return job.calculator->resident(job.threads, job.registers, job.shared_bytes)
      .activeBlocksPerMultiprocessor;
}

int toolkit_best(const Job& job) {
  return job.calculator->best_group_size(1024, job.registers, job.shared_bytes);
}

const CudaCalculator calculator{{9, 0, 2048, 228, 227}};
const std::vector<Job> jobs = {{&dp::devices::sm_90, &calculator, 128, 168, 98304},
                               {&dp::devices::sm_90, &calculator, 256, 32, 0},
                               {&dp::devices::sm_90, &calculator, 64, 72, 36864},
                               {&dp::devices::sm_90, &calculator, 1024, 40, 4096}};

const bool registered[] = {
    bench::time("CUDA's calculator", jobs, toolkit_resident),
    bench::time("CUDA's search", jobs, toolkit_best),
    bench::compare({90, "occupancy", "CUDA's calculator", 0.5}, jobs, resident),
    bench::compare({91, "best group size", "CUDA's search", 0.5}, jobs, best),
};

}  // namespace
