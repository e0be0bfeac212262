#include <algorithm>
#include <dispatchplan/text/string.hpp>

#include "cuda/device.cuh"
#include "harness.hpp"
#include "kernel.hpp"

namespace {

template <class Index>
__device__ dp::Xyz<Index> xyz(dim3 v) {
  return dp::as_index<Index>(dp::Xyz<uint32_t>{v.x, v.y, v.z});
}

template <class Index>
__device__ void count_tile(uint32_t* counts, const Arguments<Index>& a, dp::Xyz<Index> tile) {
  const auto xs = dp::tile_items(tile.x, a.tile.x, a.extent.x);
  const auto ys = dp::tile_items(tile.y, a.tile.y, a.extent.y);
  const auto zs = dp::tile_items(tile.z, a.tile.z, a.extent.z);
  for (Index z = threadIdx.z; z < zs.count; z += blockDim.z) {
    for (Index y = threadIdx.y; y < ys.count; y += blockDim.y) {
      const Index row = a.offset + (zs.first + z) * a.plane_stride + (ys.first + y) * a.row_stride;
      for (Index x = threadIdx.x; x < xs.count; x += blockDim.x) {
        atomicAdd(&counts[row + xs.first + x], 1);
      }
    }
  }
}

template <class Index>
__global__ void count(uint32_t* counts, Arguments<Index> a) {
  const auto id = xyz<Index>(blockIdx);
  const auto groups = xyz<Index>(gridDim);
  if (a.oversize == dp::Fold) {
    const auto folded = dp::fold_tile(id, groups, a.tiles);
    if (!folded.idle) count_tile(counts, a, folded.tile);
  } else if (a.oversize == dp::Loop) {
    for (Index k = 0; k < dp::loop_trips(id.z, groups.z, a.tiles.z); ++k) {
      for (Index j = 0; j < dp::loop_trips(id.y, groups.y, a.tiles.y); ++j) {
        for (Index i = 0; i < dp::loop_trips(id.x, groups.x, a.tiles.x); ++i) {
          count_tile(counts, a,
                     {dp::loop_tile(id.x, groups.x, i), dp::loop_tile(id.y, groups.y, j),
                      dp::loop_tile(id.z, groups.z, k)});
        }
      }
    }
  } else {
    count_tile(counts, a, id);
  }
}

__global__ void row_max(uint32_t* words, Arguments<uint32_t> a) {
  __shared__ float padded[192];
  const auto items = dp::tile_items(blockIdx.x, a.tile.x, a.extent.x);
  const uint32_t first = a.offset + blockIdx.y * a.row_stride + items.first;
  for (uint32_t i = threadIdx.x; i < a.tile.x; i += blockDim.x) {
    padded[i] = __uint_as_float(i < items.count ? words[first + i] : a.fill);
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  float most = padded[0];
  for (uint32_t i = 1; i < a.tile.x; ++i) {
    most = fmaxf(most, padded[i]);
  }
  words[a.output_offset + blockIdx.y * a.output_stride + blockIdx.x] = __float_as_uint(most);
}

/// Counts `items` on one axis, and expects 1 in each and 0 in a margin after them.
template <class Index, dp::Oversize Strategy>
void expect_counted_once(uint64_t items, uint32_t tile, uint32_t group_size) {
  constexpr uint64_t margin = 4096;
  constexpr uint64_t step = 1 << 20;
  const dp::DispatchSizePolicy<Index, Strategy> policy{live_limits()};
  const dp::Dispatch plan = planned(policy.plan_dispatch({items}, {tile}, {group_size}));
  SCOPED_TRACE(dp::to_string(plan));
  const auto counts = gpu::filled<uint32_t>(items + margin, 0);
  for (const dp::Launch& launch : plan) {
    count<<<gpu::dim(launch.groups), gpu::dim(launch.group_size)>>>(counts.get() + launch.base.x,
                                                                    Arguments<Index>{launch});
  }
  for (uint64_t first = 0; first < items; first += step) {
    const Words part = gpu::download(counts.get() + first, std::min(step, items - first));
    ASSERT_EQ(std::count(part.begin(), part.end(), 1U), part.size()) << "from item " << first;
  }
  EXPECT_EQ(gpu::download(counts.get() + items, margin), Words(margin));
}

// In tiles of 2, these are also more tiles than the x axis allows. They take 16 GiB.
constexpr uint64_t past_32_bits = (uint64_t{1} << 32) + 12345;

TEST(CudaPast32Bits, Fold) { expect_counted_once<int64_t, dp::Fold>(past_32_bits, 2, 2); }
TEST(CudaPast32Bits, Loop) { expect_counted_once<int64_t, dp::Loop>(past_32_bits, 2, 2); }
TEST(CudaPast32Bits, Split) { expect_counted_once<int64_t, dp::Split>(past_32_bits, 2, 2); }
TEST(CudaPast32Bits, SplitForAnInt32Kernel) {
  expect_counted_once<int32_t, dp::Split>(past_32_bits, 1000, 256);
}

__global__ void answer(uint32_t* words) {
  decodes::answer(words + blockIdx.x * decodes::case_words);
}

TEST(Decodes, Cuda) {
  expect_answers(decodes::all, [](Words& words, uint32_t groups) {
    const auto buffer = gpu::upload(words);
    answer<<<groups, 1>>>(buffer.get());
    words = gpu::download(buffer.get(), words.size());
  });
}

TEST(Cuda, AllowsAllThatThePresetDoes) { expect_at_least(dp::devices::cuda); }

TEST(Cuda, LimitsAreThePresetOfItsArchitecture) {
  const cudaDeviceProp device = gpu::properties();
  const std::string name = "sm_" + std::to_string(10 * device.major + device.minor);
  for (const dp::devices::Preset& preset : dp::devices::all) {
    if (name != preset.name) continue;
    dp::Limits expected = *preset.limits;
    expected.cores = device.multiProcessorCount;
    dp::Limits live = live_limits();
    live.architecture = preset.name;
    EXPECT_EQ(dp::to_string(live), dp::to_string(expected));
    return;
  }
  GTEST_SKIP() << name << " has no preset";
}

TEST(Cuda, RejectsAnUnplannedGrid) {
  EXPECT_EQ(rejection_of({1, 65535, 1}, {1}), "");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "cudaErrorInvalid", rejection_of({1, 65536, 1}, {1}));
}

}  // namespace

dp::Limits live_limits() { return gpu::limits(); }

Words run(Kernel kernel, const std::vector<Call>& calls, Words words) {
  const auto function = kernel == Kernel::count ? &count<uint32_t> : &row_max;
  const auto buffer = gpu::upload(words);
  for (const Call& call : calls) {
    function<<<gpu::dim(call.launch.groups), gpu::dim(call.launch.group_size)>>>(buffer.get(),
                                                                                 call.arguments);
  }
  return gpu::download(buffer.get(), words.size());
}
