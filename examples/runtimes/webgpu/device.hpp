// The least WebGPU set-up that runs a kernel, on wgpu-native. Every validation error is thrown.
#pragma once

#include <webgpu.h>
#include <wgpu.h>

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "../common.hpp"

namespace webgpu {

using Buffer = std::shared_ptr<WGPUBufferImpl>;
using Pipeline = std::shared_ptr<WGPUComputePipelineImpl>;

/// The part of a buffer that a kernel sees.
struct Bound {
  Buffer buffer;
  uint64_t offset_bytes = 0;
  uint64_t size_bytes = WGPU_WHOLE_SIZE;
};

/// Limits below WebGPU's defaults, which wgpu-native then enforces.
struct LowerLimits {
  uint32_t groups_per_axis = WGPU_LIMIT_U32_UNDEFINED;
  uint64_t binding_bytes = WGPU_LIMIT_U64_UNDEFINED;
  uint64_t buffer_bytes = WGPU_LIMIT_U64_UNDEFINED;
};

/// The fastest adapter's device, with WebGPU's default limits or with lower ones.
class Device {
 public:
  explicit Device(const LowerLimits& lower = {}) {
    // wgpu-native answers both requests before it returns.
    const auto keep = [](auto /*status*/, auto answer, WGPUStringView, void* to, void*) {
      *static_cast<decltype(answer)*>(to) = answer;
    };
    const auto instance = own(wgpuCreateInstance(nullptr), wgpuInstanceRelease);
    WGPUAdapter found = nullptr;
    WGPURequestAdapterOptions options{};
    options.powerPreference = WGPUPowerPreference_HighPerformance;
    wgpuInstanceRequestAdapter(instance.get(), &options,
                               {nullptr, mode, keep, static_cast<void*>(&found), nullptr});
    if (found == nullptr) throw NoDriver("WebGPU has no adapter");
    const auto adapter = own(found, wgpuAdapterRelease);
    WGPUAdapterInfo info{};
    ensure(wgpuAdapterGetInfo(found, &info) == WGPUStatus_Success, "cannot name the adapter");
    print_device({info.device.data, info.device.length},
                 {info.description.data, info.description.length});
    wgpuAdapterInfoFreeMembers(info);

    const auto log = [](const WGPUDevice*, WGPUErrorType, WGPUStringView text, void* to, void*) {
      static_cast<std::string*>(to)->append(text.data, text.length);
    };
    WGPULimits required;
    std::memset(&required, 0xff, sizeof required);  // Every limit is undefined.
    required.nextInChain = nullptr;
    required.maxComputeWorkgroupsPerDimension = lower.groups_per_axis;
    required.maxStorageBufferBindingSize = lower.binding_bytes;
    required.maxBufferSize = lower.buffer_bytes;
    WGPUDeviceDescriptor descriptor{};
    descriptor.requiredLimits = &required;
    descriptor.uncapturedErrorCallbackInfo = {nullptr, log, errors_.get(), nullptr};
    WGPUDevice device = nullptr;
    wgpuAdapterRequestDevice(found, &descriptor,
                             {nullptr, mode, keep, static_cast<void*>(&device), nullptr});
    if (device == nullptr) throw NoDriver("the WebGPU adapter has less than the limits asked for");
    device_ = own(device, wgpuDeviceRelease);
    queue_ = own(wgpuDeviceGetQueue(device), wgpuQueueRelease);
    ensure(wgpuDeviceGetLimits(device, &limits_) == WGPUStatus_Success, "cannot read the limits");
  }

  [[nodiscard]] dp::Limits limits() const { return dp::limits_from_webgpu(limits_); }
  [[nodiscard]] uint64_t uniform_alignment_bytes() const {
    return limits_.minUniformBufferOffsetAlignment;
  }

  /// A zeroed buffer, for storage, uniforms or the arguments of an indirect dispatch.
  Buffer buffer(uint64_t bytes) {
    return create(bytes, WGPUBufferUsage_Storage | WGPUBufferUsage_Uniform |
                             WGPUBufferUsage_Indirect | WGPUBufferUsage_CopySrc |
                             WGPUBufferUsage_CopyDst);
  }

  void write(const Buffer& to, uint64_t offset_bytes, const void* from, uint64_t bytes) {
    wgpuQueueWriteBuffer(queue_.get(), to.get(), offset_bytes, from, bytes);
    throw_errors();
  }

  template <class T>
  Buffer upload(const std::vector<T>& values) {
    Buffer result = buffer(values.size() * sizeof(T));
    write(result, 0, values.data(), values.size() * sizeof(T));
    return result;
  }

  /// Copies all of `from` to the host.
  void read(const Buffer& from, void* to) { read({from, 0, wgpuBufferGetSize(from.get())}, to); }

  /// Copies a range of a buffer to the host.
  void read(const Bound& from, void* to) {
    const uint64_t bytes = from.size_bytes;
    const Buffer staging = create(bytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    submit([&](WGPUCommandEncoder encoder) {
      wgpuCommandEncoderCopyBufferToBuffer(encoder, from.buffer.get(), from.offset_bytes,
                                           staging.get(), 0, bytes);
    });
    WGPUMapAsyncStatus mapped = WGPUMapAsyncStatus_Unknown;
    const auto keep = [](WGPUMapAsyncStatus status, WGPUStringView, void* into, void*) {
      *static_cast<WGPUMapAsyncStatus*>(into) = status;
    };
    wgpuBufferMapAsync(staging.get(), WGPUMapMode_Read, 0, bytes,
                       {nullptr, mode, keep, &mapped, nullptr});
    wgpuDevicePoll(device_.get(), 1, nullptr);
    ensure(mapped == WGPUMapAsyncStatus_Success, "cannot map a buffer");
    std::memcpy(to, wgpuBufferGetConstMappedRange(staging.get(), 0, bytes), bytes);
  }

  /// Compiles `kernel` after the library's decodes and a constant `group_size: vec3u`.
  Pipeline pipeline(const std::string& kernel, dp::Xyz<uint32_t> group_size,
                    const char* entry = "main") {
    const std::string text = "const group_size = vec3u(" + std::to_string(group_size.x) + "," +
                             std::to_string(group_size.y) + "," + std::to_string(group_size.z) +
                             ");" + dp::shaders::wgsl + kernel;
    const WGPUShaderSourceWGSL source = {{nullptr, WGPUSType_ShaderSourceWGSL},
                                         {text.data(), text.size()}};
    return compile(source.chain, entry);
  }

  /// Compiles a SPIR-V module, which wgpu-native accepts but a browser does not.
  Pipeline pipeline_from_spirv(const std::vector<uint32_t>& code) {
    const WGPUShaderSourceSPIRV source = {
        {nullptr, WGPUSType_ShaderSourceSPIRV}, static_cast<uint32_t>(code.size()), code.data()};
    return compile(source.chain, "main");
  }

  /// Sets the pipeline, and its bindings in order.
  void bind(WGPUComputePassEncoder pass, const Pipeline& kernel, const std::vector<Bound>& parts) {
    std::vector<WGPUBindGroupEntry> entries;
    entries.reserve(parts.size());
    for (const Bound& part : parts) {
      entries.push_back({nullptr, static_cast<uint32_t>(entries.size()), part.buffer.get(),
                         part.offset_bytes, part.size_bytes, nullptr, nullptr});
    }
    const auto layout =
        own(wgpuComputePipelineGetBindGroupLayout(kernel.get(), 0), wgpuBindGroupLayoutRelease);
    const WGPUBindGroupDescriptor descriptor = {
        nullptr, {}, layout.get(), entries.size(), entries.data()};
    const auto group =
        own(wgpuDeviceCreateBindGroup(device_.get(), &descriptor), wgpuBindGroupRelease);
    wgpuComputePassEncoderSetPipeline(pass, kernel.get());
    wgpuComputePassEncoderSetBindGroup(pass, 0, group.get(), 0, nullptr);
  }

  /// Submits one encoder with one compute pass, which `record(pass)` fills.
  template <class Record>
  void compute(const Record& record) {
    submit([&](WGPUCommandEncoder encoder) {
      const auto pass =
          own(wgpuCommandEncoderBeginComputePass(encoder, nullptr), wgpuComputePassEncoderRelease);
      record(pass.get());
      wgpuComputePassEncoderEnd(pass.get());
    });
  }

 private:
  static constexpr WGPUCallbackMode mode = WGPUCallbackMode_AllowSpontaneous;

  void throw_errors() {
    if (!errors_->empty()) throw std::runtime_error(std::exchange(*errors_, {}));
  }

  template <class T>
  std::shared_ptr<T> own(T* handle, void (*release)(T*)) {
    ensure(handle != nullptr, "WebGPU returned no object");
    std::shared_ptr<T> owner(handle, release);
    throw_errors();
    return owner;
  }

  Pipeline compile(const WGPUChainedStruct& source, const char* entry) {
    const WGPUShaderModuleDescriptor code = {&source, {}};
    const auto shader =
        own(wgpuDeviceCreateShaderModule(device_.get(), &code), wgpuShaderModuleRelease);
    WGPUComputePipelineDescriptor descriptor{};
    descriptor.compute.module = shader.get();
    descriptor.compute.entryPoint = {entry, WGPU_STRLEN};
    return own(wgpuDeviceCreateComputePipeline(device_.get(), &descriptor),
               wgpuComputePipelineRelease);
  }

  Buffer create(uint64_t bytes, WGPUBufferUsage usage) {
    const WGPUBufferDescriptor descriptor = {nullptr, {}, usage, bytes, 0};
    return own(wgpuDeviceCreateBuffer(device_.get(), &descriptor), wgpuBufferRelease);
  }

  template <class Record>
  void submit(const Record& record) {
    const auto encoder =
        own(wgpuDeviceCreateCommandEncoder(device_.get(), nullptr), wgpuCommandEncoderRelease);
    record(encoder.get());
    // An illegal dispatch is thrown here. Submitting it would abort the process.
    const auto commands =
        own(wgpuCommandEncoderFinish(encoder.get(), nullptr), wgpuCommandBufferRelease);
    WGPUCommandBuffer list = commands.get();
    wgpuQueueSubmit(queue_.get(), 1, &list);
    wgpuDevicePoll(device_.get(), 1, nullptr);
    throw_errors();
  }

  std::unique_ptr<std::string> errors_ = std::make_unique<std::string>();
  std::shared_ptr<WGPUDeviceImpl> device_;
  std::shared_ptr<WGPUQueueImpl> queue_;
  WGPULimits limits_{};
};

}  // namespace webgpu
