// The call, from an engine's tensors to the arguments of its launch.
#include <dispatchplan/device/presets.hpp>

#include "call_site.hpp"
#include "harness.hpp"

void engine::launch(Norm* /*kernel*/, unsigned groups, unsigned /*threads*/, float* /*y*/,
                    const float* /*x*/, std::int64_t /*x_stride*/, const float* /*weight*/,
                    int /*width*/, float /*eps*/) {
  benchmark::DoNotOptimize(groups);
}

namespace {

namespace dp = dispatchplan;

constexpr dp::DispatchSizePolicy<int> h100{dp::devices::h100};
constexpr std::int64_t width = 4096;

/// A job of `batch` sequences, in a tensor of two dimensions if that is 0. No launch reads memory.
std::vector<engine::Job> job(std::int64_t batch, std::int64_t tokens) {
  engine::Tensor x = {nullptr, 32, 2, {tokens, width}, {width, 1}};
  if (batch != 0) x = {nullptr, 32, 3, {batch, tokens, width}, {tokens * width, width, 1}};
  static float memory = 0;
  x.data = &memory;
  const engine::Job one = {&h100, nullptr, x, x, {&memory, 32, 1, {width}, {1}}, 1e-6F};
  if (!engine::normalize(one)) throw std::logic_error("the call was refused");
  return std::vector<engine::Job>(16, one);
}

const bool registered[] = {
    bench::compare({36, "call with three tensors", bench::unchecked, 0, 1000}, job(0, 512),
                   engine::normalize),
    bench::compare({37, "call, leading dimensions merged", bench::unchecked, 0, 1150}, job(4, 128),
                   engine::normalize),
    bench::compare({38, "call, cut in two", bench::unchecked, 0, 60000}, job(0, 600'000),
                   engine::normalize),
};

}  // namespace
