#include <algorithm>
#include <map>

#include "harness.hpp"
#include "vulkan/device.hpp"

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace {

// Never destroyed: the validation layer's own exit handlers have run by then.
vulkan::Device& device() {
  static auto* const made = new vulkan::Device;
  return *made;
}

TEST(Vulkan, AllowsAllThatThePresetDoes) { expect_at_least(dp::devices::vulkan); }

TEST(Vulkan, ValidationRejectsAnUnplannedGrid) {
  const auto most = dp::as_index<uint32_t>(live_limits().max_groups);
  if (most.y == UINT32_MAX) GTEST_SKIP() << "no count is past this device's limit";
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "VUID-vkCmdDispatch-groupCountY",
                      rejection_of({1, most.y + 1, 1}, {1}));
}

}  // namespace

dp::Limits live_limits() { return device().limits(); }

Words run(Kernel kernel, const std::vector<Call>& calls, Words words) {
  static std::map<PipelineKey, vk::Pipeline> pipelines;
  const dp::Xyz<uint32_t> size = calls.at(0).launch.group_size;
  vk::Pipeline& pipeline = pipelines[{kernel, size.x, size.y, size.z}];
  const std::string file = std::string(SPIRV_DIR "/") + name_of(kernel) + ".spv";
  if (!pipeline) pipeline = device().pipeline(file, size).release();
  const vulkan::Buffer buffer = device().buffer(words.size() * 4);
  std::copy(words.begin(), words.end(), buffer.words);
  device().compute(pipeline, {*buffer.buffer}, [&](vk::CommandBuffer commands) {
    for (const auto& [launch, arguments] : calls) {
      device().push(commands, arguments);
      commands.dispatch(launch.groups.x, launch.groups.y, launch.groups.z);
      vulkan::Device::barrier(commands);
    }
  });
  std::copy_n(buffer.words, words.size(), words.begin());
  return words;
}
