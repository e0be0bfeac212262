#include <dispatchplan/layout/segments.hpp>
#include <dispatchplan/text/layout.hpp>
#include <dispatchplan/text/string.hpp>
#include <map>
#include <set>

#include "support/expect.hpp"
#include "support/manual.hpp"

namespace limits_test {
namespace {

const dp::Limits& preset(const std::string& name) {
  for (const auto& entry : dp::devices::all) {
    if (entry.name == name) return *entry.limits;
  }
  throw std::out_of_range(name);
}

/// The different numbers among some limits, other than `unlimited`.
template <class Number>
std::set<int64_t> finite(const std::vector<Number>& limits) {
  std::set<int64_t> found{limits.begin(), limits.end()};
  found.erase(INT64_MAX);
  return found;
}

TEST(Presets, AgreeWithTheManualsTable) {
  for (const std::string name : {"webgpu", "webgpu-compat", "vulkan", "vulkan-1.4", "d3d12",
                                 "metal", "opencl", "sycl", "cuda"}) {
    SCOPED_TRACE(name);
    std::string label = '`' + name + '`';
    std::replace_if(label.begin(), label.end(), [](char c) { return c == '-' || c == '.'; }, '_');
    const auto cell = [&](int column) { return documented("docs/devices.md", label, column); };
    const dp::Limits& l = preset(name);
    Numbers grid = {l.max_groups.x, l.max_groups.y, l.max_groups.z, l.max_total_groups};
    // The table leaves out the threads of the shader APIs, which have the next test.
    if (l.max_groups.x != 65535) grid.insert(grid.end(), {l.max_axis_threads, l.max_total_threads});
    const Numbers columns[] = {
        grid,
        {l.max_group_size.x, l.max_group_size.y, l.max_group_size.z, l.max_group_threads},
        {l.max_shared_bytes},
        {std::min(l.max_binding_bytes, l.max_buffer_bytes), l.max_buffer_bytes},
        {l.binding_alignment_bytes == 1 ? dp::unlimited : l.binding_alignment_bytes},
        {l.max_bindings}};
    for (int column = 1; column <= 6; ++column) {
      EXPECT_EQ(finite(columns[column - 1]), finite(cell(column))) << "column " << column;
    }
  }
}

TEST(Presets, AShadersGlobalIdHas32Bits) {
  for (const std::string name : {"webgpu", "webgpu-compat", "vulkan", "vulkan-1.4", "d3d12"}) {
    const uint64_t in_all = name[0] == 'w' ? UINT32_MAX : dp::unlimited;
    EXPECT_EQ((Numbers{preset(name).max_axis_threads, preset(name).max_total_threads}),
              (Numbers{UINT32_MAX, in_all}))
        << name;
  }
}

TEST(Presets, RoundAsEachApiAsks) {
  using namespace dp::devices;
  const auto bound = [](const dp::Limits& api) { return dp::bind_at(api, 0, 1)->size_bytes; };
  EXPECT_EQ((Numbers{bound(webgpu), bound(webgpu_compat), bound(d3d12), bound(vulkan),
                     bound(vulkan_1_4)}),
            Numbers(5, sizeof(uint32_t)));
  EXPECT_EQ((Numbers{bound(metal), bound(cuda)}), Numbers(2, 1));
  const auto threads = [](const dp::Limits& api) {
    return dp::Policy{api, Width::i32}.fit_group_size(100).value();
  };
  EXPECT_EQ((Numbers{threads(webgpu), threads(metal), threads(cuda)}),
            (Numbers{64, 3 * 32, 3 * 32}));
  const dp::Policy npu{ascend_310p, Width::i32};
  const int64_t most = documented("docs/devices.md", "`ascend_310p`").at(0);
  for (const dp::Sizes& groups :
       {dp::Sizes{most + 1}, {1, most + 1}, {1, 1, most + 1}, {2, (most + 1) / 2}}) {
    EXPECT_TRUE(refuses(npu.plan_dispatch(groups, {1}), Code::device_limit, "groups in all",
                        most + 1, most));
  }
}

/// Compares every field, since the text of `Limits` has them all.
void expect_preset(const std::string& name, const dp::Limits& expected) {
  EXPECT_EQ(dp::to_string(preset(name)), dp::to_string(expected)) << name;
}

TEST(Presets, TheUnlimitedOneLimitsNothingAndHasNoSharedMemory) {
  const dp::Limits& l = dp::devices::unlimited;
  EXPECT_EQ(
      (Numbers{l.max_groups.x, l.max_groups.y, l.max_groups.z, l.max_total_groups,
               l.max_axis_threads, l.max_total_threads, l.max_group_size.x, l.max_group_size.y,
               l.max_group_size.z, l.max_group_threads, l.shared_opt_in_bytes, l.max_buffer_bytes,
               l.max_binding_bytes, l.max_bindings}),
      Numbers(14, INT64_MAX));
  EXPECT_EQ((Numbers{l.subgroup_size, l.max_cluster_groups, l.shared_granule_bytes,
                     l.binding_alignment_bytes, l.binding_granule_bytes}),
            Numbers(5, 1));
  EXPECT_EQ((Numbers{l.max_shared_bytes, l.cores, l.core.max_threads, l.core.registers}),
            Numbers(4, 0));
}

TEST(Presets, OnlyWebGpuForbidsAliasingAndInfinities) {
  for (const auto& [name, limits] : dp::devices::all) {
    const bool is_web = std::string{name}.rfind("webgpu", 0) == 0;
    EXPECT_EQ(std::pair(limits->allows_aliasing, limits->has_infinities),
              std::pair(!is_web, !is_web))
        << name;
  }
}

// D3D12_REQ_BUFFER_RESOURCE_TEXEL_COUNT_2_TO_EXP is 27.
TEST(Presets, Direct3dBindsTwoToThe27Words) {
  EXPECT_EQ(dp::devices::d3d12.max_binding_bytes, sizeof(uint32_t) << 27);
}

/// What all architectures share in arch_traits.h of CCCL 3.5. The banks and the granule of the
/// registers are those in cuda_occupancy.h of CUDA 13.5.
dp::Limits any_nvidia_card() {
  dp::Limits l = dp::devices::unlimited;
  l.max_groups = {INT32_MAX, 64 * 1024 - 1, 64 * 1024 - 1};
  l.max_group_size = {1024, 1024, 64};
  l.max_group_threads = 1024;
  l.subgroup_size = 32;
  l.max_shared_bytes = 48 * 1024;
  l.core.registers = 64 * 1024;
  l.core.max_thread_registers = 255;
  l.core.register_banks = 4;
  l.core.register_granule = 256;
  return l;
}

/// The rest of an architecture in those two headers.
struct NvidiaCard {
  int capability;
  uint32_t threads;
  uint32_t groups;
  uint32_t shared_kib;
  uint32_t opt_in_kib;
  uint32_t barriers_per_group = 0;

  [[nodiscard]] std::string name() const { return "sm_" + std::to_string(capability); }

  [[nodiscard]] dp::Limits limits() const {
    dp::Limits l = any_nvidia_card();
    l.architecture = name().c_str();
    l.shared_opt_in_bytes = l.max_shared_bytes;
    l.max_shared_bytes = uint64_t{opt_in_kib} * 1024;
    l.max_cluster_groups = capability >= 90 ? 8 : 1;
    l.allows_large_static_shared = capability >= 90;
    l.core.max_threads = threads;
    l.core.max_groups = groups;
    l.core.shared_bytes = shared_kib * 1024;
    l.core.shared_granule_bytes = capability >= 80 ? 128 : 256;
    l.core.reserved_shared_bytes = capability >= 80 ? 1024 : 0;
    l.core.barriers = groups * barriers_per_group;
    return l;
  }
};

TEST(Presets, OfNvidiaEqualItsHeaders) {
  expect_preset("cuda", any_nvidia_card());
  const NvidiaCard cards[] = {
      {61, 2048, 32, 96, 48},       {70, 2048, 32, 96, 96},       {75, 1024, 16, 64, 64},
      {80, 2048, 32, 164, 163},     {86, 1536, 16, 100, 99},      {87, 1536, 16, 164, 163},
      {88, 1536, 16, 100, 99},      {89, 1536, 24, 100, 99},      {90, 2048, 32, 228, 227, 2},
      {100, 2048, 32, 228, 227, 2}, {103, 2048, 32, 228, 227, 1}, {107, 1024, 16, 228, 227, 1},
      {110, 1536, 24, 228, 227, 1}, {120, 1536, 24, 100, 99, 1},  {121, 1536, 24, 100, 99, 1}};
  for (const NvidiaCard& card : cards) {
    expect_preset(card.name(), card.limits());
  }
  const int64_t cores = documented("docs/devices.md", "`sm_61`", 7).at(0);
  for (const char* name : {"h100", "h200"}) {
    expect_preset(name, with_field(dp::devices::sm_90, &dp::Limits::cores, cores));
  }
}

/// HIP's grid and groups, from the manual. Clang 22 gives the other two numbers, as a kernel's
/// `.wavefront_size` and as the limit that it names when a local array is too large.
dp::Limits amd_card(const char* name, uint64_t lanes, uint64_t shared_bytes) {
  dp::Limits l = any_nvidia_card();
  l.max_total_threads = UINT32_MAX;
  l.max_group_size = {1024, 1024, 1024};
  l.architecture = name;
  l.subgroup_size = lanes;
  l.max_shared_bytes = shared_bytes;
  l.core = {};
  return l;
}

/// Four SIMDs, in the terms of LLVM's AMDGPUBaseInfo.cpp, which counts the registers of one lane.
struct AmdCore {
  uint32_t lanes;
  uint32_t waves;
  uint32_t total_registers;
  uint32_t register_granule;
  uint32_t addressable_registers;

  [[nodiscard]] dp::CoreResources with_shared(uint32_t kib, uint32_t granule_bytes) const {
    return {4 * waves * lanes,
            4 * waves,
            4 * total_registers * lanes,
            4,
            register_granule * lanes,
            addressable_registers,
            kib * 1024,
            granule_bytes};
  }
};

// The granules of shared memory are those of LLVM's getLdsDwGranularity for CDNA, and of Mesa's
// ac_gpu_info.c for RDNA. The compute units are those of ROCm's hardware specifications.
TEST(Presets, OfAmdEqualItsCompilersNumbers) {
  const auto expect = [](const char* name, uint64_t shared_bytes, uint64_t cores,
                         const dp::CoreResources& core) {
    dp::Limits card = amd_card(name, name[3] == '9' ? 64 : 32, shared_bytes);
    card.cores = cores;
    card.core = core;
    expect_preset(name, card);
  };
  const AmdCore cdna = {64, 8, 512, 8, 512};
  expect("gfx90a", 65536, 208 / 2, cdna.with_shared(64, 128 * 4));
  expect("gfx942", 65536, 304, cdna.with_shared(64, 128 * 4));
  expect("gfx950", 163840, 256, cdna.with_shared(160, 320 * 4));
  const dp::CoreResources rdna = AmdCore{32, 16, 1536, 24, 256}.with_shared(128, 256 * 4);
  expect("gfx1100", 65536, 96 / 2, rdna);
  for (const char* name : {"gfx1101", "gfx1151", "gfx1200", "gfx1201"}) {
    expect(name, 65536, 0, rdna);
  }
  for (const char* name : {"gfx1102", "gfx1150"}) {
    expect(name, 65536, 0, AmdCore{32, 16, 1024, 16, 256}.with_shared(128, 256 * 4));
  }
  expect("gfx1250", 327680, 0, {});

  dp::Limits unknown = amd_card("", 64, 65536);
  unknown.core = cdna.with_shared(0, 1);
  unknown.core.max_threads = unknown.core.max_groups = 0;
  expect_preset("hip", unknown);
}

// An Ascend launch has one axis, so any axis of a plan may take all the groups, and no more.
TEST(Presets, OfAscendEqualTheManualsRow) {
  const auto cell = [](int column, std::size_t i) {
    return static_cast<uint64_t>(documented("docs/devices.md", "`ascend_310p`", column).at(i));
  };
  const char* const names[] = {"ascend-310p", "ascend-910b", "ascend-910b2"};
  for (std::size_t i = 0; i < 3; ++i) {
    dp::Limits npu = dp::devices::unlimited;
    npu.max_total_groups = cell(1, 0);
    npu.max_groups = {npu.max_total_groups, npu.max_total_groups, npu.max_total_groups};
    npu.max_shared_bytes = cell(3, i);
    npu.cores = cell(7, i);
    npu.architecture = i == 0 ? "ascend310p" : "ascend910b";
    expect_preset(names[i], npu);
  }
}

// The compiler builds the presets, where no sanitizer looks. This builds each kind again at run
// time.
TEST(Presets, AreTheSameWhenBuiltAtRunTime) {
  using namespace dp::detail;
  const std::map<std::string, dp::Limits> built = {
      {"d3d12", direct3d()},
      {"metal", apple()},
      {"opencl", open_cl()},
      {"h100", since_hopper(nvidia("sm_90", 2048, 32, 228, 1, 132), 64)},
      {"gfx950", amd("gfx950", 64, 160, 256, cdna_core(160, 1280))},
      {"sycl", dpcpp()},
      {"ascend-310p", ascend("ascend310p", 262144, 8)}};
  for (const auto& [name, limits] : built) {
    EXPECT_EQ(dp::to_string(limits), dp::to_string(preset(name)));
  }
}

TEST(Limits, AreOnlyEverLowered) {
  const auto threads = [](dp::Size cap) {
    return dp::lowered(dp::devices::opencl, &dp::Limits::max_group_threads, cap).max_group_threads;
  };
  EXPECT_EQ((Numbers{threads(224), threads(512), threads(UINT64_MAX), threads(-1)}),
            (Numbers{224, 256, 256, 0}));
}

TEST(Limits, ThatMakeNoSenseAreRefusedByName) {
  using L = dp::Limits;
  const auto plan = [](const L& limits) {
    return dp::Policy{limits, Width::u32}.plan_dispatch({0}, {1});
  };
  const auto with = [&](uint64_t L::* field, int value) {
    return plan(dp::lowered(dp::devices::webgpu, field, value));
  };
  for (const auto& [name, field] : {std::pair{"max_total_groups", &L::max_total_groups},
                                    {"max_axis_threads", &L::max_axis_threads},
                                    {"max_total_threads", &L::max_total_threads},
                                    {"max_group_threads", &L::max_group_threads},
                                    {"subgroup_size", &L::subgroup_size},
                                    {"max_bindings", &L::max_bindings}}) {
    EXPECT_TRUE(refuses(with(field, 0), Code::bad_limits, name, 0, 1));
    EXPECT_TRUE(with(field, 1));
  }
  EXPECT_TRUE(refuses(with(&L::max_binding_bytes, 3), Code::bad_limits, "max_binding_bytes", 3, 4));
  EXPECT_TRUE(refuses(with(&L::max_buffer_bytes, 3), Code::bad_limits, "max_buffer_bytes", 3, 4));
  EXPECT_TRUE(refuses(with(&L::binding_alignment_bytes, 48), Code::not_power_of_two,
                      "binding_alignment_bytes", 48, 32));
  EXPECT_TRUE(refuses(with(&L::binding_granule_bytes, 3), Code::not_power_of_two,
                      "binding_granule_bytes", 3, 2));
  for (int axis = 0; axis < 3; ++axis) {
    L limits = dp::devices::unlimited;
    limits.max_group_size[axis] = 0;
    EXPECT_TRUE(refuses(plan(limits), Code::bad_limits, "max_group_size", 0, 1, axis));
    limits.max_groups[axis] = 0;
    EXPECT_TRUE(refuses(plan(limits), Code::bad_limits, "max_groups", 0, 1, axis));
  }
}

TEST(Architecture, DropsFeaturesAndComparesWholeNames) {
  EXPECT_TRUE(dp::Architecture{"gfx950:sramecc+:xnack-"} == "gfx950");
  EXPECT_FALSE(dp::Architecture{"gfx9500"} == "gfx950");
  EXPECT_FALSE(dp::Architecture{"xfx950"} == "gfx950");
  EXPECT_STREQ(dp::Architecture{"0123456789abcdefgh"}.c_str(), "0123456789abcde");
}

TEST(Limits, ABlankOneAllowsNothing) {
  const dp::Limits blank;
  EXPECT_EQ(numbers(blank.max_groups), Numbers(3, 0));
  EXPECT_EQ(numbers(blank.max_group_size), Numbers(3, 0));
  EXPECT_EQ((Numbers{blank.max_total_groups, blank.max_axis_threads, blank.max_total_threads,
                     blank.max_group_threads, blank.max_shared_bytes, blank.max_buffer_bytes,
                     blank.max_binding_bytes, blank.max_bindings}),
            Numbers(8, 0));
}

}  // namespace
}  // namespace limits_test
