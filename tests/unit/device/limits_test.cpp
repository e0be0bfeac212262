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

// The manual gives only ranges for these cards, so this is a second record of their makers' tables.
TEST(Presets, HoldEachCardsResources) {
  // Lanes, shared bytes per group, cores; threads, groups and shared KiB per core.
  const std::map<std::string, Numbers> cards = {
      {"sm_70", {32, 98304, 0, 2048, 32, 96}},      {"sm_75", {32, 65536, 0, 1024, 16, 64}},
      {"sm_80", {32, 166912, 0, 2048, 32, 164}},    {"sm_86", {32, 101376, 0, 1536, 16, 100}},
      {"sm_87", {32, 166912, 0, 1536, 16, 164}},    {"sm_89", {32, 101376, 0, 1536, 24, 100}},
      {"sm_90", {32, 232448, 0, 2048, 32, 228}},    {"sm_100", {32, 232448, 0, 2048, 32, 228}},
      {"sm_103", {32, 232448, 0, 2048, 32, 228}},   {"sm_110", {32, 232448, 0, 1536, 24, 228}},
      {"sm_120", {32, 101376, 0, 1536, 24, 100}},   {"sm_121", {32, 101376, 0, 1536, 24, 100}},
      {"sm_61", {32, 49152, 0, 2048, 32, 96}},      {"sm_88", {32, 101376, 0, 1536, 16, 100}},
      {"sm_107", {32, 232448, 0, 1024, 16, 228}},   {"gfx1201", {32, 65536, 0, 2048, 64, 128}},
      {"gfx1150", {32, 65536, 0, 2048, 64, 128}},   {"gfx1250", {32, 327680, 0, 0, 0, 0}},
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
