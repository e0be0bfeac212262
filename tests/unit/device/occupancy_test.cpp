#include <dispatchplan/device/best_occupancy.hpp>
#include <dispatchplan/ops/gemm/plan.hpp>

#include "support/expect.hpp"

#ifdef HAVE_CUDA_CALCULATOR
#include "cuda_calculator.hpp"
#endif

namespace occupancy_test {
namespace {

static_assert(dp::occupancy(dp::devices::sm_90, {256, 32})->resident_groups == 8);
static_assert(dp::best_occupancy(dp::devices::sm_86, {1024, 32})->group_size == 768);

TEST(Occupancy, RefusesAKernelThatCannotRun) {
  const dp::Limits& h100 = dp::devices::h100;
  EXPECT_TRUE(refuses(dp::occupancy(h100, {0}), Code::too_small, "threads per group", 0, 1));
  EXPECT_TRUE(
      refuses(dp::occupancy(h100, {1025}), Code::device_limit, "threads per group", 1025, 1024));
  EXPECT_TRUE(refuses(dp::occupancy(h100, {32, 256}), Code::device_limit, "registers per thread",
                      256, 255));
  EXPECT_TRUE(refuses(dp::occupancy(h100, {1024, 128}), Code::device_limit,
                      "threads per group at this register count", 1024, 512));
  EXPECT_TRUE(refuses(dp::occupancy(h100, {32, 0, 232449}), Code::device_limit, "shared bytes",
                      232449, 232448));
  EXPECT_TRUE(refuses(dp::occupancy(dp::devices::webgpu, {64}), Code::bad_limits,
                      "core.max_threads", 0, 64));
}

TEST(Occupancy, TakesAnotherDevicesResources) {
  dp::Limits device = dp::devices::gfx950;
  device.core = {2048, 16, 131072, 4, 512, 512, 163840, 1280, 0};
  EXPECT_EQ(dp::occupancy(device, {256, 160})->resident_groups,
            3U);  // 512 / 160 subgroups in each of 4 banks.
  EXPECT_EQ(dp::occupancy(device, {64, 0, 32768})->resident_groups, 4U);  // Each takes 33280 bytes.
  EXPECT_EQ(dp::best_occupancy(device, {100})->group_size, 100U);
  device.core.shared_bytes = 1000;
  EXPECT_TRUE(refuses(dp::occupancy(device, {64, 0, 1}), Code::device_limit,
                      "shared bytes as allocated", 1280, 1000));
}

// Clang 22 prints these waves per SIMD as "Occupancy" for an OpenCL kernel that clobbers its last
// vector register, under `-target amdgcn-amd-amdhsa -mcpu=NAME -S`. A core has four SIMDs.
TEST(Occupancy, EqualsClangsOnAmdCards) {
  using namespace dp::devices;
  const auto waves = [](const dp::Limits& device) {
    Numbers all;
    for (const int registers : {24, 64, 65, 72, 80, 96, 97, 120, 128, 129, 168, 192, 240, 256}) {
      all.push_back(dp::occupancy(device, {device.subgroup_size * 4, registers})->resident_groups);
    }
    return all;
  };
  for (const dp::Limits& device : {gfx90a, gfx942, gfx950}) {
    EXPECT_EQ(waves(device), (Numbers{8, 8, 7, 7, 6, 5, 4, 4, 4, 3, 3, 2, 2, 2}));
  }
  for (const dp::Limits& device : {gfx1100, gfx1101, gfx1151, gfx1200, gfx1201}) {
    EXPECT_EQ(waves(device), (Numbers{16, 16, 16, 16, 16, 16, 12, 12, 10, 10, 9, 8, 6, 5}));
  }
  for (const dp::Limits& device : {gfx1102, gfx1150}) {
    EXPECT_EQ(waves(device), (Numbers{16, 16, 12, 12, 12, 10, 9, 8, 8, 7, 5, 5, 4, 4}));
  }
}

// The largest groups on CUDA are those that an H100's driver accepts.
TEST(Occupancy, EveryCudaAndAmdPresetLimitsRegisters) {
  for (const auto& [name, limits] : dp::devices::all) {
    const bool is_cuda = limits->max_total_threads == dp::unlimited;
    if (limits->max_groups.x != INT32_MAX || limits == &dp::devices::sycl ||
        limits == &dp::devices::gfx1250)
      continue;
    const dp::Policy policy{*limits, Width::i32};
    const auto kernel = dp::Kernel{"large", {1024}, {1}}.with_registers(255);
    EXPECT_EQ(dp::plan_problem(policy, dp::Problem{kernel, {1}}).error().exceeded,
              dp::Exceeded::registers)
        << name;
    EXPECT_EQ(dp::plan_gemm(policy, {64, 64, 64}, {64, 64, 16, 2, 1024, 255}).error().exceeded,
              dp::Exceeded::registers)
        << name;
    const dp::Size fitted = dp::fit_group_size(policy, kernel.with_registers(65), 1024);
    EXPECT_EQ(fitted.value(), is_cuda ? 896U : 1024U) << name;
    EXPECT_TRUE(dp::plan_problem(
        policy, dp::Problem{kernel.with_registers(65).with_group_size({fitted}), {1}}));
  }
}

TEST(Occupancy, BarriersLimitTheResidentGroups) {
  const auto groups = [](dp::Limits device, int cores, int barriers) {
    device.cores = cores;
    const auto kernel = dp::Kernel{"sync", {128}, {1}}.with_registers(32).with_all_resident();
    const dp::Problem job{kernel.with_barriers(barriers), {100000}};
    return dp::plan_problem({device, Width::i32, dp::Loop}, job)->launch_at(0).launch.groups.x;
  };
  using namespace dp::devices;
  EXPECT_EQ((Numbers{groups(h100, 132, 1), groups(h100, 132, 8), groups(sm_120, 170, 8),
                     groups(sm_103, 1, 8), groups(sm_107, 1, 8), groups(sm_80, 1, 8)}),
            (Numbers{2112, 1056, 510, 4, 2, 16}));
  EXPECT_TRUE(refuses(dp::occupancy(sm_107, {32, 0, 0, 17}), Code::too_large, "barriers", 17, 16));
}

TEST(Occupancy, BoundsItsSearch) {
  dp::Limits device = dp::devices::unlimited;
  device.core = {1 << 20, 1};
  EXPECT_EQ(dp::best_occupancy(device, {4096})->group_size, 4096U);
  EXPECT_TRUE(refuses(dp::best_occupancy(device, {4097}), Code::too_large, "subgroups per group",
                      4097, 4096));
}

/// The largest of the sizes up to `most` that keep the most threads resident, by trying each.
uint32_t best_size(const dp::Limits& device, uint32_t most) {
  std::pair<uint32_t, uint32_t> best;
  for (uint32_t size = 1; size <= most; ++size) {
    if (size != most && size % device.subgroup_size != 0) continue;
    const uint32_t groups = dp::occupancy(device, {size}).value_or({}).resident_groups;
    best = std::max(best, {size * groups, size});
  }
  return best.second;
}

// On a core of 13 threads and single lanes, only groups of one thread leave no slot empty.
TEST(Occupancy, TheBestSizeIsThatOfAFullSearchDownToOneThread) {
  dp::Limits device = dp::devices::unlimited;
  for (device.subgroup_size = 1; device.subgroup_size <= 4; ++device.subgroup_size) {
    for (const uint32_t groups : {1, 3, 13}) {
      device.core = {13, groups};
      for (uint32_t most = 1; most <= 14; ++most) {
        EXPECT_EQ(dp::best_occupancy(device, {most}).value_or({}).group_size,
                  best_size(device, most))
            << device.subgroup_size << " lanes, " << groups << " groups, at most " << most;
      }
    }
  }
}

#ifdef HAVE_CUDA_CALCULATOR
void expect_as_toolkit(const dp::Limits& device, const CudaCalculator& toolkit, int registers,
                       int shared) {
  const unsigned factors[] = {OCC_LIMIT_WARPS, OCC_LIMIT_REGISTERS, OCC_LIMIT_SHARED_MEMORY,
                              OCC_LIMIT_BLOCKS};
  for (int threads = 1 + registers % 32; threads <= 1056; threads += 32) {
    const cudaOccResult expected = toolkit.resident(threads, registers, shared);
    const auto found = dp::occupancy(device, {threads, registers, shared});
    ASSERT_EQ(static_cast<int>(found.value_or({}).resident_groups),
              expected.activeBlocksPerMultiprocessor)
        << threads << " threads";
    ASSERT_TRUE(!found ||
                (factors[static_cast<int>(found->limited_by)] & expected.limitingFactors) != 0);
  }
  for (const int most : {1024, 1000, 224}) {
    ASSERT_EQ(static_cast<int>(
                  dp::best_occupancy(device, {most, registers, shared}).value_or({}).group_size),
              toolkit.best_group_size(most, registers, shared));
  }
}

TEST(Occupancy, EqualsTheCudaToolkitsCalculator) {
  using namespace dp::devices;
  const std::pair<const dp::Limits&, CudaArchitecture> architectures[] = {
      {sm_61, {6, 1, 2048, 96, 48}},     {sm_88, {8, 8, 1536, 100, 99}},
      {sm_70, {7, 0, 2048, 96, 96}},     {sm_75, {7, 5, 1024, 64, 64}},
      {sm_80, {8, 0, 2048, 164, 163}},   {sm_86, {8, 6, 1536, 100, 99}},
      {sm_87, {8, 7, 1536, 164, 163}},   {sm_89, {8, 9, 1536, 100, 99}},
      {sm_90, {9, 0, 2048, 228, 227}},   {sm_100, {10, 0, 2048, 228, 227}},
      {sm_103, {10, 3, 2048, 228, 227}}, {sm_110, {11, 0, 1536, 228, 227}},
      {sm_120, {12, 0, 1536, 100, 99}},  {sm_121, {12, 1, 1536, 100, 99}}};
  for (const auto& [device, architecture] : architectures) {
    const int most = static_cast<int>(architecture.opt_in_kib) * 1024;
    // The toolkit of CUDA 13.5 gives sm_103 half the barriers that 13.0 does, and the preset
    // follows.
    for (int barriers = 0; barriers <= 16 && &device != &sm_103; ++barriers) {
      EXPECT_EQ(
          static_cast<int>(dp::occupancy(device, {32, 0, 0, barriers})->resident_groups),
          CudaCalculator{architecture}.resident(32, 0, 0, barriers).activeBlocksPerMultiprocessor);
    }
    for (int registers = 0; registers <= 255; ++registers) {
      for (const int shared : {0, registers * 67, registers * 907, most + registers % 2}) {
        SCOPED_TRACE(testing::Message() << device.architecture.c_str() << ", " << registers
                                        << " registers, " << shared << " bytes");
        ASSERT_NO_FATAL_FAILURE(
            expect_as_toolkit(device, CudaCalculator{architecture}, registers, shared));
      }
    }
  }
}
#endif

TEST(Occupancy, NamesEachResourceOfACoreThatMakesNoSense) {
  using Core = dp::CoreResources;
  const auto with = [](uint32_t Core::* field, uint32_t value, int threads = 32) {
    const dp::Limits& h100 = dp::devices::h100;
    return dp::occupancy(with_field(h100, &dp::Limits::core, with_field(h100.core, field, value)),
                         {threads, 8});
  };
  for (const auto& [name, field] : {std::pair{"core.max_groups", &Core::max_groups},
                                    {"core.register_banks", &Core::register_banks},
                                    {"core.register_granule", &Core::register_granule},
                                    {"core.shared_granule_bytes", &Core::shared_granule_bytes}}) {
    EXPECT_TRUE(refuses(with(field, 0), Code::bad_limits, name, 0, 1));
    EXPECT_TRUE(with(field, 1));
  }
  EXPECT_TRUE(refuses(with(&Core::max_threads, 100, 97), Code::device_limit, "threads per group",
                      97, 3 * 32));
}

// The presets for any card know only a register file, which must be that of the cards they cover.
TEST(Occupancy, AGeneralPresetAllowsTheGroupsThatItsCardsAllow) {
  using namespace dp::devices;
  for (const auto& [general, card] : {std::pair{cuda, sm_80}, {hip, gfx942}}) {
    for (int registers = 1; registers <= 513; ++registers) {
      const auto fitted = [&](const dp::Limits& device) {
        const dp::Kernel kernel = dp::Kernel{}.with_registers(registers);
        return dp::fit_group_size({device, Width::i32}, kernel, 1024).raw();
      };
      ASSERT_EQ(fitted(general), fitted(card)) << registers;
    }
  }
}

}  // namespace
}  // namespace occupancy_test
