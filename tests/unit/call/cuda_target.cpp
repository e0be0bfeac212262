// The CUDA target on the toolkit's real types, with a driver that this file plays. It runs under
// the thread sanitizer, and tests/runtimes/cuda_call.cu asks the real driver.
#include <atomic>
#include <dispatchplan/call/cuda.hpp>
#include <map>
#include <thread>

#include "recorder.hpp"

namespace {

thread_local int current_device = 0;
thread_local cudaError_t last_error = cudaSuccess;
thread_local const char* failing_call = "";
thread_local cudaLaunchConfig_t launched;
thread_local std::vector<cudaLaunchAttribute> launched_with;
thread_local int launched_count = 0;
std::atomic<int> questions{0};
std::atomic<int> opt_ins{0};
std::atomic<int> opted_in_bytes{0};

cudaError_t status_of(const std::string& call) {
  return call == failing_call ? last_error = cudaErrorInvalidValue : cudaSuccess;
}

/// Each test has a kernel of its own, since the target remembers.
template <int Test>
void kernel(float* values, int count) {
  values[count] = Test;
}

template <int Test>
dp::Result<> launch(const dp::Kernel& described = dp::per_thread(256),
                    dp::Mode mode = dp::Mode::run) {
  return dp::call(dp::cuda_target<int>(cudaStreamPerThread, mode), kernel<Test>, described,
                  on(at_byte(), {1000}, along_x), dp::extent_x);
}

struct CudaTarget : testing::Test {
  void TearDown() override {  // NOLINT(readability-identifier-naming)
    current_device = questions = opt_ins = 0;
    failing_call = "";
  }
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
const char* cudaGetErrorString(cudaError_t /*status*/) { return "the driver's words"; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return status_of("cudaGetDevice");
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device, int /*number*/) {
  std::fill_n(device->maxGridSize, 3, 65535);
  std::fill_n(device->maxThreadsDim, 3, device->maxThreadsPerBlock = 1024);
  device->warpSize = device->maxBlocksPerMultiProcessor = 32;
  device->sharedMemPerBlock = 49152;
  device->sharedMemPerBlockOptin = device->sharedMemPerMultiprocessor = 100000;
  device->maxThreadsPerMultiProcessor = 2048;
  device->regsPerMultiprocessor = 65536;
  device->multiProcessorCount = device->clusterLaunch = 1;
  return status_of("cudaGetDeviceProperties");
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  ++questions;
  attributes->numRegs = 162;
  attributes->maxThreadsPerBlock = current_device == 0 ? 384 : 128;
  attributes->sharedSizeBytes = 16;
  return status_of("cudaFuncGetAttributes");
}

cudaError_t cudaFuncSetAttribute(const void* /*kernel*/, cudaFuncAttribute what, int value) {
  ++opt_ins;
  if (what == cudaFuncAttributeMaxDynamicSharedMemorySize) opted_in_bytes = value;
  return status_of("cudaFuncSetAttribute");
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* /*kernel*/,
                                void** arguments) {
  launched = *config;
  launched_with.assign(config->attrs, config->attrs + config->numAttrs);
  launched_count = *static_cast<int*>(arguments[1]);
  return status_of("cudaLaunchKernelExC");
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace {

TEST_F(CudaTarget, LaunchesOnItsStreamAndAsksOnceForEachKernelAndDevice) {
  ASSERT_TRUE(runs(launch<0>()));
  ASSERT_TRUE(runs(launch<0>()));
  EXPECT_EQ((Values{launched.gridDim.x, launched.blockDim.x, launched_count, questions}),
            (Values{4, 256, 1000, 1}));
  EXPECT_EQ(launched.stream, cudaStreamPerThread);
  EXPECT_TRUE(launched_with.empty());
  EXPECT_TRUE(
      refuses(launch<0>(dp::per_thread(512)), Code::device_limit, "threads per group", 512, 384));
  current_device = 1;
  EXPECT_TRUE(refuses(launch<0>(), Code::device_limit, "threads per group", 256, 128));
  EXPECT_EQ(questions, 2);
}

TEST_F(CudaTarget, NumbaCudaMlir143OptsInOnceWhereStaticAndDynamicPassTheLimit) {
  const auto with = [](int bytes) { return dp::per_thread(256).with_shared_bytes(bytes); };
  ASSERT_TRUE(runs(launch<1>(with(49136))));
  ASSERT_TRUE(runs(launch<1>(with(49152), dp::Mode::dry)));
  EXPECT_EQ(opt_ins, 0);
  ASSERT_TRUE(runs(launch<1>(with(49152))));
  ASSERT_TRUE(runs(launch<1>(with(99984))));
  EXPECT_EQ((Values{opt_ins, opted_in_bytes}), (Values{1, 99984}));
  EXPECT_EQ(launched.dynamicSmemBytes, 99984U);
  EXPECT_TRUE(refuses(launch<1>(with(99985)), Code::device_limit, "shared bytes", 100001, 100000));
}

TEST_F(CudaTarget, PassesOnClustersAndCooperation) {
  ASSERT_TRUE(runs(launch<2>(dp::per_thread(256).with_cluster({2}))));
  ASSERT_EQ(launched_with.size(), 1U);
  EXPECT_EQ(launched_with[0].val.clusterDim.x, 2U);
  // The one core holds a single group of 256 threads with 162 registers each.
  EXPECT_TRUE(refuses(launch<2>(dp::per_thread(256).with_all_resident()), Code::device_limit,
                      "groups resident at once", 4, 1));
  ASSERT_TRUE(runs(launch<2>(dp::per_thread(256).with_tile({1024}).with_all_resident())));
  EXPECT_EQ(launched_with.at(0).id, cudaLaunchAttributeCooperative);
}

TEST_F(CudaTarget, EachFailureOfTheDriverIsARefusalAndIsNotKept) {
  current_device = 2;
  const dp::Kernel large = dp::per_thread(128).with_shared_bytes(60000);
  for (const char* call : {"cudaGetDevice", "cudaGetDeviceProperties", "cudaFuncGetAttributes",
                           "cudaFuncSetAttribute", "cudaLaunchKernelExC"}) {
    failing_call = call;
    const dp::Result<> result = launch<3>(large);
    EXPECT_TRUE(refuses(result, Code::api_failed, std::string{"status of "} + call,
                        cudaErrorInvalidValue, 0));
    EXPECT_TRUE(advises(result, "the driver's words"));
    EXPECT_EQ(last_error, cudaSuccess);
  }
  failing_call = "";
  EXPECT_TRUE(runs(launch<3>(large)));
}

TEST_F(CudaTarget, KeepsNothingOfAnotherDeviceUnderItsOwn) {
  const auto target = dp::cuda_target<int>(nullptr);
  current_device = 1;
  EXPECT_TRUE(refuses(dp::call(target, kernel<4>, dp::per_group(1), on(at_byte(), {8}, along_x), 0),
                      Code::mismatch, "current device", 1, 0));
}

TEST_F(CudaTarget, AnEnginesOwnLauncherGetsTheFactsAndTheOptIn) {
  int64_t count = 0;
  const auto own = dp::cuda_target<int>([&](auto, const dp::Launch&, float*, int n) { count = n; });
  const auto x = on(at_byte(), {1000}, along_x);
  EXPECT_TRUE(runs(
      dp::call(own, kernel<5>, dp::per_thread(256).with_shared_bytes(60000), x, dp::extent_x)));
  EXPECT_EQ((Values{count, opt_ins}), (Values{1000, 1}));
  EXPECT_FALSE(dp::call(own, kernel<5>, dp::per_thread(512), x, dp::extent_x));
}

struct Describing {
  template <class Function>
  dp::Kernel describe(Function /*kernel*/, const dp::Kernel& described) const {
    return described.with_max_threads(64);
  }

  template <class... All>
  void operator()(const All&... /*all*/) const {}
};

TEST_F(CudaTarget, AnEnginesOwnLauncherMayDescribeToo) {
  EXPECT_TRUE(refuses(dp::call(dp::cuda_target<int>(Describing{}), kernel<8>, dp::per_group(128),
                               on(at_byte(), {8}, along_x), 0),
                      Code::device_limit, "threads per group", 128, 64));
}

TEST_F(CudaTarget, NoThreadAsksTwiceOrAfterAnotherHasTheAnswer) {
  std::atomic<int> accepted{0};
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&accepted, i] {
      current_device = 10 + i % 2;
      const dp::Kernel large = dp::per_thread(128).with_shared_bytes(60000);
      for (int round = 0; round < 100; ++round) {
        accepted += launch<6>(large) && launch<7>(large) ? 1 : 0;
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  EXPECT_EQ(accepted, 800);
  EXPECT_LE(questions, 16);
  EXPECT_LE(opt_ins, 16);
  questions = 0;
  current_device = 11;
  EXPECT_TRUE(runs(launch<6>(dp::per_thread(128))));
  EXPECT_EQ(questions, 0);
}

}  // namespace
