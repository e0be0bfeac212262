#include <dispatchplan/text/device.hpp>
#include <dispatchplan/text/string.hpp>
#include <map>

#include "support/expect.hpp"

namespace {

constexpr uint64_t none = dp::unlimited;
constexpr uint64_t mib = 1 << 20;

const dp::Limits& preset(const std::string& name) {
  for (const auto& entry : dp::devices::all) {
    if (entry.name == name) return *entry.limits;
  }
  throw std::out_of_range(name);
}

TEST(Presets, HoldEachApisGridAndGroupRules) {
  // Groups on x, y, z and in all; threads per axis and in all; group size on x, y, z and in all;
  // subgroup.
  const std::map<std::string, Numbers> rules = {
      {"webgpu", {65535, 65535, 65535, none, none, none, 256, 256, 64, 256, 64}},
      {"webgpu-compat", {65535, 65535, 65535, none, none, none, 128, 128, 64, 128, 64}},
      {"vulkan", {65535, 65535, 65535, none, none, none, 128, 128, 64, 128, 64}},
      {"vulkan-1.4", {65535, 65535, 65535, none, none, none, 256, 256, 64, 256, 64}},
      {"d3d12", {65535, 65535, 65535, none, none, none, 1024, 1024, 64, 1024, 64}},
      {"metal", {none, none, none, none, UINT32_MAX, none, 1024, 1024, 1024, 1024, 32}},
      {"opencl", {none, none, none, none, UINT32_MAX, UINT32_MAX, 256, 256, 64, 256, 32}},
      {"sycl", {INT32_MAX, 65535, 65535, none, INT32_MAX, INT32_MAX, 256, 256, 64, 256, 32}},
      {"h100", {INT32_MAX, 65535, 65535, none, none, none, 1024, 1024, 64, 1024, 32}},
      {"gfx942", {INT32_MAX, 65535, 65535, none, none, UINT32_MAX, 1024, 1024, 1024, 1024, 64}},
      {"ascend-310p", {65535, 65535, 65535, 65535, none, none, none, none, none, none, 1}}};
  for (const auto& [name, expected] : rules) {
    const dp::Limits& l = preset(name);
    EXPECT_EQ(
        (Numbers{l.max_groups.x, l.max_groups.y, l.max_groups.z, l.max_total_groups,
                 l.max_axis_threads, l.max_total_threads, l.max_group_size.x, l.max_group_size.y,
                 l.max_group_size.z, l.max_group_threads, l.subgroup_size}),
        expected)
        << name;
  }
}

TEST(Presets, HoldEachApisMemoryRules) {
  // Shared bytes; buffer and binding bytes; bindings; their alignment and granule.
  const std::map<std::string, Numbers> rules = {
      {"webgpu", {16384, 256 * mib, 128 * mib, 8, 256, 4}},
      {"webgpu-compat", {16384, 256 * mib, 128 * mib, 8, 256, 4}},
      {"vulkan", {16384, 1024 * mib, 128 * mib, 4, 256, 1}},
      {"vulkan-1.4", {16384, 1024 * mib, 128 * mib, 4, 256, 1}},
      {"d3d12", {32768, 128 * mib, 512 * mib, 8, 16, 4}},
      {"metal", {32768, 256 * mib, none, 31, 16, 1}},
      {"opencl", {32768, 128 * mib, none, none, 512, 1}},
      {"cuda", {49152, none, none, none, 1, 1}}};
  for (const auto& [name, expected] : rules) {
    const dp::Limits& l = preset(name);
    EXPECT_EQ((Numbers{l.max_shared_bytes, l.max_buffer_bytes, l.max_binding_bytes, l.max_bindings,
                       l.binding_alignment_bytes, l.binding_granule_bytes}),
              expected)
        << name;
  }
}

TEST(Presets, HoldEachCardsResources) {
  // Lanes, shared bytes per group, cores; threads, groups and shared KiB per core.
  const std::map<std::string, Numbers> cards = {
      {"sm_70", {32, 98304, 0, 2048, 32, 96}},      {"sm_75", {32, 65536, 0, 1024, 16, 64}},
      {"sm_80", {32, 166912, 0, 2048, 32, 164}},    {"sm_86", {32, 101376, 0, 1536, 16, 100}},
      {"sm_87", {32, 166912, 0, 1536, 16, 164}},    {"sm_89", {32, 101376, 0, 1536, 24, 100}},
      {"sm_90", {32, 232448, 0, 2048, 32, 228}},    {"sm_100", {32, 232448, 0, 2048, 32, 228}},
      {"sm_103", {32, 232448, 0, 2048, 32, 228}},   {"sm_110", {32, 232448, 0, 1536, 24, 228}},
      {"sm_120", {32, 101376, 0, 1536, 24, 100}},   {"sm_121", {32, 101376, 0, 1536, 24, 100}},
      {"h200", {32, 232448, 132, 2048, 32, 228}},   {"hip", {64, 65536, 0, 0, 0, 0}},
      {"gfx90a", {64, 65536, 104, 2048, 32, 64}},   {"gfx942", {64, 65536, 304, 2048, 32, 64}},
      {"gfx950", {64, 163840, 256, 2048, 32, 160}}, {"gfx1100", {32, 65536, 48, 2048, 64, 128}},
      {"ascend-310p", {1, 262144, 8, 0, 0, 0}},     {"ascend-910b", {1, 196352, 40, 0, 0, 0}},
      {"ascend-910b2", {1, 196352, 48, 0, 0, 0}}};
  for (const auto& [name, expected] : cards) {
    const dp::Limits& l = preset(name);
    EXPECT_EQ((Numbers{l.subgroup_size, l.max_shared_bytes, l.cores, l.core.max_threads,
                       l.core.max_groups, l.core.shared_bytes / 1024}),
              expected)
        << name;
  }
  EXPECT_EQ((Numbers{dp::devices::h100.shared_opt_in_bytes, dp::devices::h100.core.registers}),
            (Numbers{49152, 65536}));
}

// The compiler builds the presets, where no sanitizer looks. This builds each kind again at run
// time.
TEST(Presets, AreTheSameWhenBuiltAtRunTime) {
  using namespace dp::detail;
  const std::map<std::string, dp::Limits> built = {
      {"d3d12", direct3d()},
      {"metal", apple()},
      {"opencl", open_cl()},
      {"h100", with_clusters(nvidia("sm_90", 2048, 32, 228, 1, 132))},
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
    L limits;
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

}  // namespace
