// Holds what the library says about a `Kernel` against the CUDA driver: clusters, grid barriers,
// shared memory and registers. The kernels are compiled for sm_90, which introduced clusters.
#include <cooperative_groups.h>
#include <gtest/gtest.h>

#include <dispatchplan/text/string.hpp>

#include "cuda/device.cuh"

namespace {

namespace cg = cooperative_groups;
using Point = dp::Xyz<uint32_t>;
using Words = std::vector<uint32_t>;

/// Every kernel that `start` launches takes these arguments.
struct Arguments {
  dp::Launch launch;
  Point job_tiles = {};  ///< The tiles of the whole job, which may have several launches.
  uint32_t* words = nullptr;
};

using Function = void (*)(Arguments);

__device__ Point point(dim3 v) { return {v.x, v.y, v.z}; }

/// Calls `compute` with the number in the whole job of each tile that this group has.
template <class Compute>
__device__ void for_each_tile(const Arguments& a, const Compute& compute) {
  const Point id = point(blockIdx);
  const Point groups = point(gridDim);
  const Point tiles = dp::as_index<uint32_t>(a.launch.tiles);
  const auto visit = [&](Point tile) {
    const uint64_t x = a.launch.base.x / a.launch.tile.x + tile.x;
    const uint64_t y = a.launch.base.y / a.launch.tile.y + tile.y;
    const uint64_t z = a.launch.base.z / a.launch.tile.z + tile.z;
    compute(x + a.job_tiles.x * (y + a.job_tiles.y * z));
  };
  if (a.launch.oversize == dp::Fold) {
    const auto folded = dp::fold_tile(id, groups, tiles);
    if (!folded.idle) visit(folded.tile);
  } else if (a.launch.oversize == dp::Loop) {
    for (uint32_t k = 0; k < dp::loop_trips(id.z, groups.z, tiles.z); ++k) {
      for (uint32_t j = 0; j < dp::loop_trips(id.y, groups.y, tiles.y); ++j) {
        for (uint32_t i = 0; i < dp::loop_trips(id.x, groups.x, tiles.x); ++i) {
          visit({dp::loop_tile(id.x, groups.x, i), dp::loop_tile(id.y, groups.y, j),
                 dp::loop_tile(id.z, groups.z, k)});
        }
      }
    }
  } else if (id.x < tiles.x && id.y < tiles.y && id.z < tiles.z) {
    visit(id);
  }
}

/// Adds the size of the cluster to each tile's word. The groups find that size by counting
/// themselves in each other's shared memory, so it is right only in a real cluster.
__global__ void count_in_clusters(Arguments a) {
  __shared__ uint32_t members;
  const cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0) members = 0;
  cluster.sync();
  if (threadIdx.x < cluster.num_blocks()) {
    atomicAdd(cluster.map_shared_rank(&members, threadIdx.x), 1);
  }
  cluster.sync();
  if (threadIdx.x == 0)
    for_each_tile(a, [&](uint64_t tile) { atomicAdd(&a.words[tile], members); });
}

/// Counts all tiles in the word after the last tile's, meets at a grid barrier, and then adds that
/// total to each tile's word. A group that passed the barrier early would add too little.
__global__ void count_across_barrier(Arguments a) {
  uint32_t* total = &a.words[a.job_tiles.x];
  if (threadIdx.x == 0) for_each_tile(a, [&](uint64_t) { atomicAdd(total, 1); });
  cg::this_grid().sync();
  if (threadIdx.x == 0) for_each_tile(a, [&](uint64_t tile) { atomicAdd(&a.words[tile], *total); });
}

/// Passes a 1 through the last byte of each kind of shared memory, and writes their sum.
template <int StaticBytes>
__global__ void use_shared(Arguments a) {
  extern __shared__ volatile uint8_t dynamic[];
  dynamic[a.launch.shared_bytes - 1] = 1;
  if constexpr (StaticBytes == 0) {
    a.words[0] = 1 + dynamic[a.launch.shared_bytes - 1];
  } else {
    __shared__ volatile uint8_t declared[StaticBytes];
    declared[StaticBytes - a.job_tiles.x] = 1;
    a.words[0] = declared[StaticBytes - 1] + dynamic[a.launch.shared_bytes - 1];
  }
}

/// Keeps more values alive than a thread has registers, so that it uses all that it may.
template <int Registers>
__global__ void __maxnreg__(Registers) use_registers(Arguments a) {
  volatile uint32_t* words = a.words;
  uint32_t values[256];
#pragma unroll
  for (int i = 0; i < 256; ++i) {
    values[i] = words[i];
  }
#pragma unroll
  for (int i = 0; i < 256; ++i) {
    words[i] = values[255 - i];
  }
}

__global__ void __launch_bounds__(384) bounded(Arguments) {}

cudaFuncAttributes attributes_of(Function function) {
  cudaFuncAttributes attributes{};
  gpu::must(cudaFuncGetAttributes(&attributes, function));
  return attributes;
}

/// Describes a compiled kernel as the driver reports it, with one item in each tile.
dp::Kernel kernel_of(Function function, uint32_t threads) {
  const cudaFuncAttributes attributes = attributes_of(function);
  return dp::Kernel{}
      .with_group_size({threads})
      .with_tile({1})
      .with_registers(attributes.numRegs)
      .with_static_shared_bytes(attributes.sharedSizeBytes);
}

const dp::Limits& live_limits() {
  static const dp::Limits limits = gpu::limits();
  return limits;
}

auto plan(const dp::Kernel& kernel, const dp::Sizes& extent, dp::Oversize oversize = dp::Refuse,
          const dp::Limits& limits = live_limits()) {
  return dp::plan_problem({limits, dp::IndexWidth::u32, oversize},
                          dp::Problem<1, 1>{kernel, extent});
}

/// Calls `use(config)` with the driver's form of a launch, and gives its status. The kernel is
/// opted in to its shared memory only if the launch says so, and only for that call.
template <class Use>
cudaError_t with_config(Function function, const dp::Launch& launch, bool cooperative,
                        const Use& use) {
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeCooperative;
  attributes[0].val.cooperative = cooperative ? 1 : 0;
  attributes[1].id = cudaLaunchAttributeClusterDimension;
  attributes[1].val.clusterDim = {launch.cluster.x, launch.cluster.y, launch.cluster.z};
  const bool has_clusters = launch.cluster != dp::Xyz<uint16_t>{};
  const cudaLaunchConfig_t config = {gpu::dim(launch.groups),
                                     gpu::dim(launch.group_size),
                                     launch.shared_bytes,
                                     nullptr,
                                     attributes,
                                     has_clusters ? 2U : 1U};
  const auto allow = [&](uint64_t bytes) {
    return cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                static_cast<int>(bytes));
  };
  const int before = attributes_of(function).maxDynamicSharedSizeBytes;
  cudaError_t status = launch.shared_opt_in ? allow(launch.shared_bytes) : cudaSuccess;
  if (status == cudaSuccess) status = use(config);
  cudaGetLastError();  // A rejection must not be reported again by the next call.
  gpu::must(cudaDeviceSynchronize());
  if (launch.shared_opt_in) gpu::must(allow(before));
  return status;
}

/// Runs one launch to its end, and gives the driver's verdict on it.
cudaError_t start(Function function, const Arguments& arguments, bool cooperative = false) {
  return with_config(function, arguments.launch, cooperative, [&](const auto& config) {
    return cudaLaunchKernelEx(&config, function, arguments);
  });
}

/// Gives `kernel` with the number of its clusters that the driver says are resident at once.
dp::Kernel with_drivers_clusters(Function function, const dp::Kernel& kernel) {
  int clusters = 0;
  const dp::Launch one = planned(plan(kernel, {1})).launch_at(0).launch;
  gpu::must(with_config(function, one, false, [&](const auto& config) {
    return cudaOccupancyMaxActiveClusters(&clusters, function, &config);
  }));
  return kernel.with_max_clusters(clusters);
}

/// Runs a job of `count_in_clusters` whose last tiles are short, expects that each tile is computed
/// once in a whole cluster, and gives the launches.
std::vector<dp::Launch> expect_tiles_once(dp::Kernel kernel, Point tiles, dp::Oversize oversize,
                                          const dp::Limits& limits = live_limits()) {
  kernel.tile = {5, 3, 2};
  kernel.takes_base = true;
  const auto job =
      planned(plan(kernel, {tiles.x * 5 - 4, tiles.y * 3 - 1, tiles.z * 2}, oversize, limits));
  Words expected(tiles.x * tiles.y * tiles.z,
                 (kernel.cluster.x * kernel.cluster.y * kernel.cluster.z).value());
  expected.resize(2 * expected.size());  // The second half is a margin, which must stay 0.
  const auto words = gpu::filled<uint32_t>(expected.size(), 0);
  std::vector<dp::Launch> launches;
  for (const dp::KernelLaunch& next : dp::launches(job)) {
    for (int axis = 0; axis < 3; ++axis) {
      EXPECT_LE(next.launch.groups[axis], limits.max_groups[axis]);
    }
    gpu::must(start(count_in_clusters, {next.launch, tiles, words.get()}));
    launches.push_back(next.launch);
  }
  EXPECT_TRUE(gpu::download(words.get(), expected.size()) == expected) << dp::to_string(job);
  return launches;
}

const dp::Sizes clusters[] = {{2}, {3}, {8}, {1, 2}, {1, 7}, {4, 2}, {1, 2, 4}, {2, 2, 2}};

dp::Kernel clustered(const dp::Sizes& cluster) {
  return kernel_of(count_in_clusters, 32).with_cluster(cluster);
}

TEST(Clusters, AGridIsRoundedUpAndTheDriverRejectsOneThatIsNot) {
  for (const dp::Sizes& cluster : clusters) {
    dp::Launch launch = expect_tiles_once(clustered(cluster), {13, 11, 5}, dp::Refuse).at(0);
    EXPECT_GT(launch.idle_groups(), 0U);
    launch.groups = {13, 11, 5};
    launch.tiles = {0, 0, 0};
    EXPECT_EQ(start(count_in_clusters, {launch}), cudaErrorInvalidClusterSize);
  }
}

TEST(Clusters, EveryStrategyComputesEachTileOncePastTheLimits) {
  dp::Limits lowered = live_limits();
  lowered.max_groups = {19, 15, 7};
  for (const dp::Oversize oversize : {dp::Fold, dp::Loop, dp::Split}) {
    for (const dp::Sizes& cluster : clusters) {
      const dp::Kernel kernel = clustered(cluster);
      const auto expect_past = [&](Point tiles, const dp::Limits& limits) {
        EXPECT_FALSE(plan(kernel, {tiles.x, tiles.y, tiles.z}, dp::Refuse, limits));
        const size_t launches = expect_tiles_once(kernel, tiles, oversize, limits).size();
        EXPECT_EQ(launches > 1, oversize == dp::Split);
      };
      expect_past({3, 70001, 1}, live_limits());
      expect_past({1, 3, 65537}, live_limits());
      expect_past({29, 3, 2}, lowered);
      expect_past({2, 17, 9}, lowered);
    }
  }
}

TEST(Clusters, RoundingAloneCanPassTheLimit) {
  const dp::Kernel kernel = clustered({1, 2});
  expect_tiles_once(kernel, {1, 65534}, dp::Refuse);
  EXPECT_EQ(plan(kernel, {1, 65535}).error().exceeded, dp::Exceeded::grid);
  for (const dp::Oversize oversize : {dp::Fold, dp::Loop, dp::Split}) {
    expect_tiles_once(kernel, {1, 65535}, oversize);
  }
}

TEST(Clusters, TheDriverAcceptsExactlyTheSizesThatTheLibraryDoes) {
  const auto compare = [](const dp::Limits& limits) {
    for (uint16_t size = 1; size <= 17; ++size) {
      dp::Launch launch{{size}, {32}};
      launch.tiles = {0, 0, 0};
      launch.cluster = {size};
      const dp::Exceeded verdict =
          plan(clustered({size}), {size}, dp::Refuse, limits).error().exceeded;
      const bool runs = start(count_in_clusters, {launch}) == cudaSuccess;
      EXPECT_EQ(verdict, runs ? dp::Exceeded::none : dp::Exceeded::cluster) << size << " groups";
    }
  };
  compare(live_limits());
  if (gpu::properties().major != 9) return;  // Other architectures have other largest clusters.
  const auto allow_large = [](int allowed) {
    gpu::must(cudaFuncSetAttribute(count_in_clusters,
                                   cudaFuncAttributeNonPortableClusterSizeAllowed, allowed));
  };
  dp::Limits raised = live_limits();
  raised.max_cluster_groups = 16;
  allow_large(1);
  compare(raised);
  expect_tiles_once(clustered({4, 4}), {13, 11, 5}, dp::Refuse, raised);
  allow_large(0);
}

TEST(Clusters, APersistentGridHasTheClustersThatTheDriverSaysFit) {
  for (const uint32_t size : {2, 3, 4, 8}) {
    for (const uint32_t shared_bytes : {0, 90000}) {
      const dp::Kernel kernel = with_drivers_clusters(
          count_in_clusters,
          clustered({size}).with_group_size({256}).with_shared_bytes(shared_bytes));
      const auto most = static_cast<uint32_t>(kernel.max_clusters.value_or(0).value());
      EXPECT_EQ(expect_tiles_once(kernel, {100003}, dp::Loop).at(0).groups, Point{most * size});
      const Point groups = expect_tiles_once(kernel, {37, 41, 11}, dp::Loop).at(0).groups;
      EXPECT_LE(groups.x * groups.y * groups.z, most * size);
      std::printf("clusters of %u with %u shared bytes: %u fit\n", size, shared_bytes, most);
    }
  }
}

/// Runs a looping `count_across_barrier` on more tiles than can be resident. Its grid must be the
/// largest that the driver accepts, and also the largest that a kernel without a loop may have.
void expect_all_resident(const dp::Kernel& kernel) {
  constexpr uint32_t tiles = 100003;
  const auto job = planned(plan(kernel, {tiles}, dp::Loop));
  SCOPED_TRACE(dp::to_string(job));
  ASSERT_EQ(job.launch_count(), 1U);
  dp::Launch launch = job.launch_at(0).launch;
  const auto words = gpu::filled<uint32_t>(tiles + 1, 0);
  ASSERT_EQ(start(count_across_barrier, {launch, {tiles}, words.get()}, true), cudaSuccess);
  EXPECT_TRUE(gpu::download(words.get(), tiles + 1) == Words(tiles + 1, tiles));
  std::printf("%u threads, %u shared bytes, clusters of %u: %u groups\n", launch.group_size.x,
              static_cast<uint32_t>(launch.shared_bytes), launch.cluster.x, launch.groups.x);

  EXPECT_TRUE(plan(kernel, {launch.groups.x}));
  EXPECT_EQ(plan(kernel, {launch.groups.x + 1}, dp::Split).error().exceeded, dp::Exceeded::grid);
  launch.groups.x += launch.cluster.x;
  EXPECT_EQ(start(count_across_barrier, {launch, {tiles}, words.get()}, true),
            cudaErrorCooperativeLaunchTooLarge);
}

TEST(AllResident, AGridBarrierRunsAndOneMoreGroupIsRejected) {
  for (const uint32_t threads : {32, 96, 256, 1024}) {
    for (const uint32_t shared_bytes : {0, 20000, 90000}) {
      expect_all_resident(kernel_of(count_across_barrier, threads)
                              .with_shared_bytes(shared_bytes)
                              .with_all_resident());
    }
  }
}

TEST(AllResident, AGridBarrierRunsInClustersAndOneMoreClusterIsRejected) {
  for (const uint32_t size : {2, 4, 8}) {
    const dp::Kernel kernel = kernel_of(count_across_barrier, 1024).with_cluster({size});
    expect_all_resident(with_drivers_clusters(count_across_barrier, kernel).with_all_resident());
  }
}

TEST(SharedMemory, TheSumOfBothKindsDecidesTheOptInAndTheLimit) {
  const dp::Limits& limits = live_limits();
  for (const Function function :
       {use_shared<0>, use_shared<1000>, use_shared<4096>, use_shared<40000>}) {
    const dp::Kernel kernel = kernel_of(function, 1);
    for (const uint64_t edge : {limits.shared_opt_in_bytes, limits.max_shared_bytes}) {
      for (const uint64_t sum : {edge - 1, edge, edge + 1, edge + 500}) {
        const uint64_t dynamic = sum - kernel.static_shared_bytes.value();
        SCOPED_TRACE(testing::Message() << dynamic << " dynamic bytes of " << sum);
        const auto words = gpu::filled<uint32_t>(1, 0);
        const auto runs = [&](bool opt_in) {
          dp::Launch launch{{1}, {1}, dynamic};
          launch.shared_opt_in = opt_in;
          return start(function, {launch, {}, words.get()}) == cudaSuccess;
        };
        const auto job = plan(kernel.with_shared_bytes(dynamic), {1});
        if (job) {
          const dp::Launch launch = job->launch_at(0).launch;
          EXPECT_EQ(start(function, {launch, {}, words.get()}), cudaSuccess);
          EXPECT_EQ(gpu::download(words.get(), 1), Words{2});
          EXPECT_EQ(launch.shared_opt_in, !runs(false));
        } else {
          EXPECT_EQ(job.error().exceeded, dp::Exceeded::shared_memory);
          EXPECT_FALSE(runs(true));
        }
        EXPECT_EQ(static_cast<bool>(job), sum <= limits.max_shared_bytes);
      }
    }
  }
}

TEST(SharedMemory, AKernelForOneArchitectureMayDeclareMoreThan48KiB) {
  const auto words = gpu::filled<uint32_t>(1, 0);
  const auto job = plan(kernel_of(use_shared<200000>, 1).with_shared_bytes(32448), {1});
  EXPECT_EQ(start(use_shared<200000>, {job->launch_at(0).launch, {}, words.get()}), cudaSuccess);
  EXPECT_EQ(gpu::download(words.get(), 1), Words{2});
}

template <int Number>
__global__ void use_barrier(Arguments) {
  asm volatile("bar.sync %0;" ::"n"(Number));
}

TEST(Occupancy, BarriersLimitTheGroupsAsTheDriverSays) {
  for (const auto& [function, barriers] : {std::pair<Function, int>{use_barrier<0>, 1},
                                           {use_barrier<2>, 3},
                                           {use_barrier<7>, 8},
                                           {use_barrier<15>, 16}}) {
    for (const int threads : {32, 128, 1024}) {
      int resident = 0;
      gpu::must(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, function, threads, 0));
      EXPECT_EQ(dp::occupancy(live_limits(), {threads, 0, 0, barriers})->resident_groups, resident);
    }
  }
}

/// Tries every group size on the library and on the driver, and gives the largest that runs.
uint32_t expect_same_group_sizes(Function function, const dp::Kernel& kernel, dp::Exceeded cause) {
  const auto words = gpu::filled<uint32_t>(256, 0);
  uint32_t largest = 0;
  for (uint32_t threads = 1; threads <= 1024 && !testing::Test::HasFailure(); ++threads) {
    const bool runs = start(function, {{{1}, {threads}}, {}, words.get()}) == cudaSuccess;
    const auto job = plan(kernel.with_group_size({threads}), {1});
    EXPECT_EQ(static_cast<bool>(job), runs) << threads << " threads";
    EXPECT_EQ(job.error().exceeded, runs ? dp::Exceeded::none : cause) << threads << " threads";
    if (runs) largest = threads;
  }
  const dp::Policy policy{live_limits(), dp::IndexWidth::u32};
  EXPECT_EQ(dp::fit_group_size(policy, kernel, 1024).value(), largest);
  return largest;
}

TEST(GroupSize, TheDriverAcceptsExactlyWhatTheRegistersAllow) {
  int limited = 0;
  for (const Function function : {use_registers<64>, use_registers<65>, use_registers<100>,
                                  use_registers<168>, use_registers<169>, use_registers<255>}) {
    const uint32_t largest =
        expect_same_group_sizes(function, kernel_of(function, 1), dp::Exceeded::registers);
    std::printf("%d registers: up to %u threads\n", attributes_of(function).numRegs, largest);
    limited += largest < 1024 ? 1 : 0;
  }
  EXPECT_EQ(limited, 5);
}

TEST(GroupSize, TheDriverAcceptsExactlyWhatTheLaunchBoundsAllow) {
  const dp::Kernel kernel =
      kernel_of(bounded, 1).with_max_threads(attributes_of(bounded).maxThreadsPerBlock);
  EXPECT_EQ(expect_same_group_sizes(bounded, kernel, dp::Exceeded::group_size), 384U);
}

TEST(Limits, OfAnH100AreItsPreset) {
  const std::string name = gpu::properties().name;
  if (name != "NVIDIA H100 80GB HBM3" && name != "NVIDIA H200") GTEST_SKIP() << name;
  dp::Limits live = live_limits();
  EXPECT_EQ(dp::to_string(live), dp::to_string(dp::devices::h100));
  EXPECT_EQ(live.max_cluster_groups, dp::devices::h100.max_cluster_groups);
  EXPECT_EQ(live.shared_granule_bytes, dp::devices::h100.shared_granule_bytes);
}

constexpr int size_operators = 9;

__host__ __device__ void apply_size_operators(dp::Size a, dp::Size b, int64_t* results) {
  const int64_t all[size_operators] = {(a - b).raw(),
                                       (a / b).raw(),
                                       (a % b).raw(),
                                       dp::min_of(a, b).raw(),
                                       dp::max_of(a, b).raw(),
                                       (a == b),
                                       (a != b),
                                       a.fits(b),
                                       b.fits(a)};
  for (int i = 0; i < size_operators; ++i) {
    results[i] = all[i];
  }
}

__global__ void apply_to_pairs(const int64_t* values, int64_t* results) {
  apply_size_operators(values[blockIdx.x], values[threadIdx.x],
                       results + (blockIdx.x * blockDim.x + threadIdx.x) * size_operators);
}

TEST(Size, GivesInAKernelWhatItGivesOnTheHost) {
  const std::vector<int64_t> values = {17, 5, 0, 1, -3, 1LL << 32, INT64_MAX, dp::overflowed};
  const auto count = static_cast<uint32_t>(values.size());
  std::vector<int64_t> expected(count * count * size_operators);
  for (uint32_t i = 0; i < count * count; ++i) {
    apply_size_operators(values[i / count], values[i % count], &expected[i * size_operators]);
  }
  const auto inputs = gpu::upload(values);
  const auto outputs = gpu::filled<int64_t>(expected.size(), 0x55);
  apply_to_pairs<<<count, count>>>(inputs.get(), outputs.get());
  EXPECT_EQ(gpu::download(outputs.get(), expected.size()), expected);
  EXPECT_EQ(gpu::download(outputs.get() + size_operators, size_operators),
            (std::vector<int64_t>{12, 3, 2, 5, 17, 0, 1, 0, 1}));  // The pair is 17 and 5.
}

}  // namespace
