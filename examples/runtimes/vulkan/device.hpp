// The least Vulkan set-up that runs a kernel. Every validation error is thrown.
#pragma once

// A program names VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE once, to hold the functions.
#define VULKAN_HPP_DISPATCH_LOADER_DYNAMIC 1

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>
#include <vulkan/vulkan.hpp>

#include "../common.hpp"

namespace vulkan {

/// A storage buffer that the host can read and write.
struct Buffer {
  vk::UniqueDeviceMemory memory;
  vk::UniqueBuffer buffer;
  uint32_t* words = nullptr;

  [[nodiscard]] vk::DescriptorBufferInfo whole() const { return {*buffer, 0, VK_WHOLE_SIZE}; }
};

/// A GPU if there is one, or else a CPU driver, under the validation layer. Its kernels have up to
/// six storage buffers and 128 bytes of push constants, and take their group size from
/// specialization constants 0, 1 and 2.
class Device {
 public:
  Device() {
    open_instance();
    using Driver = vk::PhysicalDeviceDriverProperties;
    const auto driver =
        physical_.getProperties2<vk::PhysicalDeviceProperties2, Driver>().get<Driver>();
    print_device(physical_.getProperties().deviceName, driver.driverInfo);
    const auto families = physical_.getQueueFamilyProperties();
    while (!(families.at(family_).queueFlags & vk::QueueFlagBits::eCompute)) {
      ++family_;
    }
    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue({}, family_, 1, &priority);
    device_ = physical_.createDeviceUnique({{}, queue});
    vk::DescriptorSetLayoutBinding bindings[max_bindings];
    for (uint32_t i = 0; i < max_bindings; ++i) {
      bindings[i] = {i, storage, 1, stage};
    }
    set_layout_ = device_->createDescriptorSetLayoutUnique({{}, max_bindings, bindings});
    const vk::PushConstantRange constants(stage, 0, 128);
    layout_ = device_->createPipelineLayoutUnique({{}, *set_layout_, constants});
  }

  [[nodiscard]] dp::Limits limits() const {
    using Memory = vk::PhysicalDeviceMaintenance3Properties;
    const auto chain = physical_.getProperties2<vk::PhysicalDeviceProperties2, Memory>();
    return dp::limits_from_vulkan(physical_.getProperties().limits, chain.get<Memory>());
  }

  Buffer buffer(uint64_t bytes) {
    auto made = device_->createBufferUnique({{}, bytes, vk::BufferUsageFlagBits::eStorageBuffer});
    const auto needs = device_->getBufferMemoryRequirements(*made);
    const auto types = physical_.getMemoryProperties().memoryTypes;
    const auto wanted =
        vk::MemoryPropertyFlagBits::eHostVisible | vk::MemoryPropertyFlagBits::eHostCoherent;
    uint32_t type = 0;  // The specification guarantees that there is one.
    while ((needs.memoryTypeBits >> type & 1) == 0 ||
           (types[type].propertyFlags & wanted) != wanted) {
      ++type;
    }
    auto memory = device_->allocateMemoryUnique({needs.size, type});
    device_->bindBufferMemory(*made, *memory, 0);
    auto* words = static_cast<uint32_t*>(device_->mapMemory(*memory, 0, bytes));
    return {std::move(memory), std::move(made), words};
  }

  Buffer upload(const std::vector<uint32_t>& words) {
    Buffer result = buffer(words.size() * 4);
    std::copy(words.begin(), words.end(), result.words);
    return result;
  }

  vk::UniquePipeline pipeline(const std::string& spirv_file, dp::Xyz<uint32_t> group_size) {
    const std::vector<uint32_t> code = read_spirv(spirv_file);
    const auto shader = device_->createShaderModuleUnique({{}, code});
    const vk::SpecializationMapEntry axes[] = {{0, 0, 4}, {1, 4, 4}, {2, 8, 4}};
    const vk::SpecializationInfo sizes(3, axes, sizeof group_size, &group_size);
    const vk::ComputePipelineCreateInfo info({}, {{}, stage, *shader, "main", &sizes}, *layout_);
    return device_->createComputePipelineUnique({}, info).value;
  }

  template <class T>
  void push(vk::CommandBuffer commands, const T& constants) {
    commands.pushConstants(*layout_, stage, 0, sizeof constants, &constants);
  }

  /// Makes what kernels wrote so far visible to later kernels and to the host.
  static void barrier(vk::CommandBuffer commands) {
    using Access = vk::AccessFlagBits;
    using Stage = vk::PipelineStageFlagBits;
    const vk::MemoryBarrier writes(Access::eShaderWrite,
                                   Access::eShaderRead | Access::eShaderWrite | Access::eHostRead);
    commands.pipelineBarrier(Stage::eComputeShader, Stage::eComputeShader | Stage::eHost, {},
                             writes, {}, {});
  }

  /// Sets the pipeline, and its bindings in order.
  void bind(vk::CommandBuffer commands, vk::Pipeline kernel,
            const std::vector<vk::DescriptorBufferInfo>& parts) {
    const vk::DescriptorPoolSize size(storage, max_bindings);
    sets_.push_back(device_->createDescriptorPoolUnique({{}, 1, size}));
    const vk::DescriptorSet set = device_->allocateDescriptorSets({*sets_.back(), *set_layout_})[0];
    for (uint32_t i = 0; i < parts.size(); ++i) {
      device_->updateDescriptorSets(vk::WriteDescriptorSet(set, i, 0, storage, {}, parts[i]), {});
    }
    commands.bindPipeline(vk::PipelineBindPoint::eCompute, kernel);
    commands.bindDescriptorSets(vk::PipelineBindPoint::eCompute, *layout_, 0, set, {});
  }

  /// Submits one command buffer, which `record(commands)` fills, and waits for it.
  template <class Record>
  void compute(const Record& record) {
    sets_.clear();
    const auto pool = device_->createCommandPoolUnique({{}, family_});
    const vk::CommandBuffer commands =
        device_->allocateCommandBuffers({*pool, vk::CommandBufferLevel::ePrimary, 1})[0];
    commands.begin(vk::CommandBufferBeginInfo{});
    record(commands);
    barrier(commands);
    commands.end();
    throw_errors();  // What an invalid command does when it runs is undefined.
    device_->getQueue(family_, 0).submit(vk::SubmitInfo({}, {}, commands));
    device_->waitIdle();
    throw_errors();
  }

 private:
  static constexpr uint32_t max_bindings = 6;
  static constexpr auto stage = vk::ShaderStageFlagBits::eCompute;
  static constexpr auto storage = vk::DescriptorType::eStorageBuffer;

  void open_instance() {
    const vk::ApplicationInfo application("dispatchplan", 0, nullptr, 0, VK_API_VERSION_1_1);
    const char* layer = "VK_LAYER_KHRONOS_validation";
    const char* extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    try {
      VULKAN_HPP_DEFAULT_DISPATCHER.init(vkGetInstanceProcAddr);
      instance_ = vk::createInstanceUnique({{}, &application, layer, extension});
      VULKAN_HPP_DEFAULT_DISPATCHER.init(*instance_);
      auto devices = instance_->enumeratePhysicalDevices();
      std::stable_partition(devices.begin(), devices.end(), [](vk::PhysicalDevice device) {
        return device.getProperties().deviceType != vk::PhysicalDeviceType::eCpu;
      });
      physical_ = devices.at(0);
    } catch (const std::exception& error) {
      throw NoDriver(std::string("no Vulkan device with validation layers: ") + error.what());
    }
    vk::DebugUtilsMessengerCreateInfoEXT messages(
        {}, vk::DebugUtilsMessageSeverityFlagBitsEXT::eError,
        vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation);
    messages.pUserData = errors_.get();
    messages.pfnUserCallback = [](auto, auto, const auto* data, void* to) -> VkBool32 {
      static_cast<std::string*>(to)->append(data->pMessage);
      return VK_FALSE;
    };
    messenger_ = instance_->createDebugUtilsMessengerEXTUnique(messages);
  }

  void throw_errors() {
    if (!errors_->empty()) throw std::runtime_error(std::exchange(*errors_, {}));
  }

  std::unique_ptr<std::string> errors_ = std::make_unique<std::string>();
  vk::UniqueInstance instance_;
  vk::UniqueDebugUtilsMessengerEXT messenger_;
  vk::PhysicalDevice physical_;
  uint32_t family_ = 0;
  vk::UniqueDevice device_;
  vk::UniqueDescriptorSetLayout set_layout_;
  vk::UniquePipelineLayout layout_;
  std::vector<vk::UniqueDescriptorPool> sets_;  // Each holds the set of one call of `bind`.
};

}  // namespace vulkan
