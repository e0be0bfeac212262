// Calls each kind of planner inside a kernel, which is not promised, but must not fail silently. If
// device code refers to a constant of the host, nvcc says nothing, and the kernel becomes a trap.

// The library stops a program with `__trap`. Here it uses a breakpoint, so that any trap is nvcc's.
#define __trap __brkpt

#include <dispatchplan/dispatchplan.hpp>
#include <dispatchplan/model.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>

namespace dp = dispatchplan;

/// The compiler knows none of the arguments, so it keeps every path of the planner.
template <auto Planner, class... Arguments>
__global__ void plan(dp::KernelLaunch* out, const dp::Policy* policy,
                     const Arguments*... arguments) {
  const auto made = Planner(*policy, *arguments...);
  if (made) *out = dp::launches(*made)[threadIdx.x];
}

constexpr auto problem(const dp::Policy& policy, const dp::Problem<>& job) {
  return dp::plan_problem(policy, job);
}

constexpr auto chosen_gemm(const dp::Policy& policy, const dp::GemmRequest& request,
                           const dp::GemmKernels& kernels) {
  const auto choice = dp::choose_gemm(policy, request, kernels);
  return dp::plan_gemm(policy, request, choice.value_or({}).kernel);
}

constexpr auto chunked(const dp::Policy& policy, const dp::ChunkedRequest& request) {
  return dp::plan_chunked(policy, request);
}

constexpr auto ascend(const dp::Policy& policy, const dp::AscendRequest& request) {
  return dp::plan_ascend_chunked(policy, request);
}

// Taking a kernel's address makes nvcc compile it.
template <auto Planner, class... Arguments>
const void* kernel_of() {
  return reinterpret_cast<const void*>(&plan<Planner, Arguments...>);
}

const void* kernels[] = {
    kernel_of<problem, dp::Problem<>>(),
    kernel_of<dp::plan_elementwise, dp::ElementwiseRequest>(),
    kernel_of<dp::plan_reduce, dp::ReduceRequest>(),
    kernel_of<dp::plan_gather, dp::GatherRequest>(),
    kernel_of<chosen_gemm, dp::GemmRequest, dp::GemmKernels>(),
    kernel_of<chunked, dp::ChunkedRequest>(),
    kernel_of<ascend, dp::AscendRequest>(),
    kernel_of<dp::plan_attention_bound, dp::AttentionRequest, dp::AttentionBound>(),
    kernel_of<dp::plan_linear, dp::LinearRequest, dp::Kernel>(),
    kernel_of<dp::plan_expert_sort, dp::Routing, dp::OptionalSize>(),
    kernel_of<dp::plan_expert_gemm, dp::Routing, dp::ExpertGemm, dp::Kernel>(),
    kernel_of<dp::plan_softmax, dp::RowsRequest>()};

__global__ void pack(dp::Message* out, const dp::Limits* device, const dp::ArenaRequest* request) {
  *out = dp::message(dp::plan_arena(*device, *request).error());
}
