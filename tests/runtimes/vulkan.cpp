#include <algorithm>
#include <map>

#include "engine.hpp"
#include "harness.hpp"
#include "vulkan/device.hpp"

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace {

// Never destroyed: the validation layer's own exit handlers have run by then.
vulkan::Device& device() {
  static auto* const made = new vulkan::Device;
  return *made;
}

void expect_answers_of(const char* spirv_file) {
  expect_answers(decodes::of_grids, [&](Words& words, uint32_t groups) {
    const auto kernel = device().pipeline(spirv_file, {});
    const vulkan::Buffer buffer = device().upload(words);
    device().compute([&](vk::CommandBuffer commands) {
      device().bind(commands, *kernel, {buffer.whole()});
      commands.dispatch(groups, 1, 1);
    });
    std::copy_n(buffer.words, words.size(), words.begin());
  });
}

TEST(Decodes, Glsl) { expect_answers_of(SPIRV_DIR "/decodes_glsl.spv"); }
TEST(Decodes, GlslEs) { expect_answers_of(SPIRV_DIR "/decodes_glsl_es.spv"); }
TEST(Decodes, Hlsl) { expect_answers_of(SPIRV_DIR "/decodes_hlsl.spv"); }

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
  const vulkan::Buffer buffer = device().upload(words);
  device().compute([&](vk::CommandBuffer commands) {
    device().bind(commands, pipeline, {buffer.whole()});
    for (const auto& [launch, arguments] : calls) {
      device().push(commands, arguments);
      commands.dispatch(launch.groups.x, launch.groups.y, launch.groups.z);
      vulkan::Device::barrier(commands);
    }
  });
  std::copy_n(buffer.words, words.size(), words.begin());
  return words;
}

Words submit(const std::vector<Command>& commands, const Buffers& buffers,
             const std::string& output) {
  static std::map<std::string, vk::Pipeline> pipelines;
  std::map<std::string, vulkan::Buffer> uploaded;
  for (const auto& [name, words] : buffers) {
    if (!words.empty()) uploaded[name] = device().upload(words);
  }
  std::vector<vulkan::Buffer> arguments;
  device().compute([&](vk::CommandBuffer recorded) {
    for (const Command& command : commands) {
      vk::Pipeline& pipeline = pipelines[command.kernel];
      if (!pipeline)
        pipeline = device().pipeline(SPIRV_DIR "/" + command.kernel + ".spv", {}).release();
      std::vector parts = {arguments.emplace_back(device().upload(command.arguments)).whole()};
      for (const Command::Range& range : command.ranges) {
        parts.emplace_back(*uploaded.at(range.buffer).buffer, range.binding.offset_bytes,
                           range.binding.size_bytes);
      }
      if (command.waits) vulkan::Device::barrier(recorded);
      device().bind(recorded, pipeline, parts);
      recorded.dispatch(command.groups.x, command.groups.y, command.groups.z);
    }
  });
  const uint32_t* words = uploaded.at(output).words;
  return {words, words + buffers.at(output).size()};
}
