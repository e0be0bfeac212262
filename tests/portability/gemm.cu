// Plans and chooses a GEMM inside a kernel, which is not promised, but must not fail silently. If
// device code refers to a constant of the host, nvcc says nothing, and the kernel becomes a trap.
#include <dispatchplan/ops/gemm/choose.hpp>

namespace dp = dispatchplan;

__global__ void plan(const dp::Policy* policy, const dp::GemmRequest* request,
                     const dp::GemmKernels* kernels, std::uint64_t* out) {
  const auto options = dp::gemm_options(policy->limits());
  out[0] = dp::choose_gemm(*policy, *request, *kernels, options).value_or({}).index;
  out[1] = dp::plan_gemm(*policy, *request, (*kernels)[0]).value_or({}).workspace_bytes;
}
