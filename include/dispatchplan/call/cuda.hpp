// A ready target for CUDA's runtime API, from CUDA 11.8 on. Unlike every other header of the
// library, this one calls a GPU API, allocates, and remembers what the driver told it.
//
//     call(cuda_target<int>(stream), relu, per_thread(256), on(x, {n}, along_x), extent_x);
#pragma once

#include <cuda_runtime_api.h>

#include "../call.hpp"
#include "../device/live.hpp"
#include "../launch/compiled.hpp"
#include "answers.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

// Each shared library may have a CUDA runtime of its own, which knows only that library's kernels.
// So no library may use another's copy of what follows.
#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility push(hidden)
#endif

namespace detail {

/// Gives a failed CUDA call as a refusal, and clears it so that no later check finds it again.
DISPATCHPLAN_COLD inline Error cuda_failure(const char* quantity, cudaError_t status) noexcept {
  static_cast<void>(cudaGetLastError());
  return {ErrorCode::api_failed, quantity, status, 0, cudaGetErrorString(status)};
}

/// Checks that the runtime, which knows only the current device, will answer for `device`.
inline Result<> check_current(int device) noexcept {
  int current = -1;
  const cudaError_t status = cudaGetDevice(&current);
  if (status != cudaSuccess) return cuda_failure("status of cudaGetDevice", status);
  Checks checks;
  checks.equal("current device", current, static_cast<uint64_t>(device),
               "a target serves the device that was current when it was made");
  return checks.result();
}

/// This type is hidden, which gives each shared library its own tables of `Answers`.
struct ThisLibrary {};
using KnownKernels = Answers<ThisLibrary, cudaFuncAttributes, 1021>;

DISPATCHPLAN_COLD inline Result<const cudaFuncAttributes*> ask_attributes(const void* function,
                                                                          int device) noexcept {
  return KnownKernels::add(function, device, [&]() -> Result<cudaFuncAttributes> {
    if (const Result<> current = check_current(device); !current) return current.error();
    cudaFuncAttributes attributes = {};
    const cudaError_t status = cudaFuncGetAttributes(&attributes, function);
    if (status != cudaSuccess) return cuda_failure("status of cudaFuncGetAttributes", status);
    return attributes;
  });
}

/// Lets a kernel in `KnownKernels` use all the shared memory that its device has, so that one
/// opt-in serves every later launch of every thread.
DISPATCHPLAN_NOINLINE inline Error opt_in(const void* function, int device,
                                          const Limits& limits) noexcept {
  using OptedIn = Answers<ThisLibrary, Done, 61>;
  if (OptedIn::find(function, device) != nullptr) return {};
  const auto ask = [&]() -> Result<> {
    if (const Result<> current = check_current(device); !current) return current;
    const uint64_t static_bytes = KnownKernels::find(function, device)->sharedSizeBytes;
    const cudaError_t status =
        cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(limits.max_shared_bytes - static_bytes));
    if (status != cudaSuccess) return cuda_failure("status of cudaFuncSetAttribute", status);
    return Done{};
  };
  return OptedIn::add(function, device, ask).error();
}

/// Makes a launch on a stream, with the kernel's `arguments` as CUDA takes them.
inline Result<> launch_on(cudaStream_t stream, const void* function, const CallLaunch& launch,
                          void** arguments) noexcept {
  cudaLaunchAttribute attributes[2];
  cudaLaunchConfig_t config = {};
  config.gridDim = {launch.groups.x, launch.groups.y, launch.groups.z};
  config.blockDim = {launch.group_size.x, launch.group_size.y, launch.group_size.z};
  config.dynamicSmemBytes = static_cast<std::size_t>(launch.shared_bytes);
  config.stream = stream;
  config.attrs = attributes;
  if (launch.cluster != Xyz<uint16_t>{}) {
    cudaLaunchAttribute& cluster = attributes[config.numAttrs++] = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {launch.cluster.x, launch.cluster.y, launch.cluster.z};
  }
  if (launch.kernel.all_resident) {
    cudaLaunchAttribute& cooperative = attributes[config.numAttrs++] = {};
    cooperative.id = cudaLaunchAttributeCooperative;
    cooperative.val.cooperative = 1;
  }
  const cudaError_t status = cudaLaunchKernelExC(&config, function, arguments);
  if (status != cudaSuccess) return cuda_failure("status of cudaLaunchKernelExC", status);
  return Done{};
}

struct StreamLauncher {
  cudaStream_t stream;

  template <class Function, class... Values>
  Result<> operator()(Function* function, const CallLaunch& launch,
                      Values... values) const noexcept {
    void* arguments[] = {static_cast<void*>(&values)..., nullptr};
    return launch_on(stream, reinterpret_cast<const void*>(function), launch, arguments);
  }
};

/// Wraps a launcher. It adds the compiled kernel's attributes, such as its most threads, to each
/// description, and opts a kernel in to more shared memory before a launch that needs it.
template <class Launcher>
struct CudaLauncher {
  Launcher launcher;
  int device;
  const Policy* policy;

  template <class Function>
  DISPATCHPLAN_INLINE Result<Kernel> describe(Function* function, const Kernel& kernel) const {
    const void* address = reinterpret_cast<const void*>(function);
    const cudaFuncAttributes* attributes = KnownKernels::find(address, device);
    if (DISPATCHPLAN_UNLIKELY(attributes == nullptr)) {
      if (policy->error().code != ErrorCode::ok) return policy->error();
      const Result<const cudaFuncAttributes*> asked = ask_attributes(address, device);
      if (!asked) return asked.error();
      attributes = *asked;
    }
    Kernel compiled = kernel_from_cuda(*attributes, kernel);
    // The driver's thread limit allows for registers, so only `all_resident` needs their count.
    if (!kernel.all_resident) compiled.registers = {};
    if constexpr (describes<Launcher, Function*>) {
      return launcher.describe(function, compiled);
    } else {
      return compiled;
    }
  }

  template <class Function, class... Values>
  DISPATCHPLAN_INLINE Result<> operator()(Function* function, const CallLaunch& launch,
                                          Values... values) const {
    if (DISPATCHPLAN_UNLIKELY(launch.shared_opt_in)) {
      const Error error = opt_in(reinterpret_cast<const void*>(function), device, policy->limits());
      if (error.code != ErrorCode::ok) return error;
    }
    return run_launcher(launcher, function, launch, values...);
  }
};

using KnownDevices = Answers<ThisLibrary, Limits, 1>;

inline Result<const Limits*> ask_limits(int device) noexcept {
  return KnownDevices::add(nullptr, device, [&]() -> Result<Limits> {
    cudaDeviceProp properties = {};
    const cudaError_t status = cudaGetDeviceProperties(&properties, device);
    if (status != cudaSuccess) return cuda_failure("status of cudaGetDeviceProperties", status);
    return limits_from_cuda(properties);
  });
}

/// Each device has one policy for each index width and strategy. `Answers` takes an address as its
/// key, so each such pair has one byte in `policy_tags`, whose address stands for it.
using KnownPolicies = Answers<ThisLibrary, Policy, 61>;
inline constexpr char policy_tags[3][Split + 1] = {};

/// Makes and keeps the policy for a device. If the driver fails, this gives a policy that refuses
/// every plan with that failure. The refusing policy is not kept, so the next call asks again.
DISPATCHPLAN_COLD inline const Policy& ask_policy(cudaError_t status, int device, IndexWidth width,
                                                  Oversize strategy, const void* tag) noexcept {
  const auto ask = [&]() -> Result<Policy> {
    if (status != cudaSuccess) return cuda_failure("status of cudaGetDevice", status);
    const Result<const Limits*> limits = ask_limits(device);
    if (!limits) return limits.error();
    return Policy{**limits, width, strategy};
  };
  const Result<const Policy*> kept = KnownPolicies::add(tag, device, ask);
  if (kept) return **kept;
  static thread_local Policy refusing;
  refusing = Policy{Result<Limits>{kept.error()}, width};
  return refusing;
}

/// The policy for the current device, whose number goes to `device`.
inline const Policy& current_policy(int& device, IndexWidth width, Oversize strategy) noexcept {
  const void* tag = &policy_tags[static_cast<int>(width)][strategy];
  const cudaError_t status = cudaGetDevice(&device);
  if (status != cudaSuccess) device = -1;
  const Policy* known = KnownPolicies::find(tag, device);
  return known != nullptr ? *known : ask_policy(status, device, width, strategy, tag);
}

}  // namespace detail

/// Makes a target for the current device, whose launches go to the engine's own `launcher`. The
/// call then plans with what the driver says of each kernel, and opts it in to shared memory.
/// `Index` and `Strategy` are those of `DispatchSizePolicy`.
template <
    class Index, Oversize Strategy = Refuse, class Launcher,
    std::enable_if_t<
        !std::is_convertible_v<Launcher, cudaStream_t> && !std::is_integral_v<Launcher>, int> = 0>
DISPATCHPLAN_INLINE inline Target<Policy, detail::CudaLauncher<Launcher>> cuda_target(
    Launcher launcher, Mode mode = Mode::run) {
  static_assert(Strategy <= Split, "use one of the named strategies");
  int device = 0;
  const Policy& policy = detail::current_policy(device, detail::width_of<Index>(), Strategy);
  return {policy, {launcher, device, &policy}, mode};
}

/// Makes a target for the current device that launches on `stream`, and returns a launch that fails
/// as a refusal with the code `api_failed`. It is cheap enough to make for each call.
template <class Index, Oversize Strategy = Refuse>
DISPATCHPLAN_INLINE inline auto cuda_target(cudaStream_t stream, Mode mode = Mode::run) {
  return cuda_target<Index, Strategy>(detail::StreamLauncher{stream}, mode);
}

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility pop
#endif

DISPATCHPLAN_END_NAMESPACE
