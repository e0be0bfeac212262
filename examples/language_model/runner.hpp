// Runs a recorded step on WebGPU. One launcher serves every kernel, since each launch carries its
// own grid and ranges.
#pragma once

#include "../runtimes/webgpu/device.hpp"
#include "step.hpp"

namespace llm {

/// The WGSL of each kernel, by its name.
using Sources = std::map<std::string, std::string>;

/// A step whose buffers and pipelines exist, so that it can be run again and again.
struct Prepared {
  struct Dispatch {
    webgpu::Pipeline pipeline;
    std::vector<webgpu::Bound> bindings;
    dp::Xyz<uint32_t> groups;
  };
  std::vector<Dispatch> dispatches;
  std::vector<webgpu::Bound> temporaries;
};

class Runner {
 public:
  webgpu::Device device;
  /// The buffers that outlive a step, by name and segment. `prepare` makes those that are missing.
  std::map<std::pair<std::string, uint64_t>, webgpu::Buffer> buffers;

  Runner(Sources sources, const webgpu::LowerLimits& limits)
      : device(limits), sources_(std::move(sources)) {}

  /// Makes the step's arenas, any other buffer that it needs, and its pipelines.
  Prepared prepare(const Step& step) {
    const Packing packing = step.pack(device.limits());
    std::vector<webgpu::Buffer> arenas;
    arenas.reserve(packing.arena_bytes.size());
    for (const uint64_t bytes : packing.arena_bytes) {
      arenas.push_back(device.buffer(bytes));
    }
    Prepared prepared;
    for (const dp::ArenaPlace& place : packing.places) {
      prepared.temporaries.push_back({arenas[place.arena], place.offset_bytes, place.size_bytes});
    }
    allocate_missing(step);
    for (const Call& call : step.calls) {
      std::vector<webgpu::Bound> bindings = {{device.upload(uniforms(call.next))}};
      for (uint32_t i = 0; i < call.uses.size(); ++i) {
        const dp::TensorRange& range = call.next.tensors[i];
        const Use& use = call.uses[i];
        const webgpu::Bound whole = use.temporary < 0
                                        ? webgpu::Bound{buffers.at({use.name, range.segment})}
                                        : prepared.temporaries[use.temporary];
        bindings.push_back({whole.buffer, whole.offset_bytes + range.binding.offset_bytes,
                            range.binding.size_bytes});
      }
      prepared.dispatches.push_back({pipeline(call), bindings, call.next.launch.groups});
    }
    return prepared;
  }

  /// Runs a step. WebGPU itself makes each dispatch wait for those before it.
  void run(const Prepared& step) {
    device.compute([&](WGPUComputePassEncoder pass) {
      for (const auto& [pipeline, bindings, groups] : step.dispatches) {
        device.bind(pass, pipeline, bindings);
        wgpuComputePassEncoderDispatchWorkgroups(pass, groups.x, groups.y, groups.z);
      }
    });
  }

  /// Writes an input of the step that was prepared.
  template <class T>
  void write(const std::string& name, const std::vector<T>& values) {
    device.write(buffers.at({name, 0}), 0, values.data(), values.size() * sizeof(T));
  }

 private:
  // A buffer that is missing, or too short for this step, is made anew with the size that is bound.
  void allocate_missing(const Step& step) {
    for (const Call& call : step.calls) {
      for (uint32_t i = 0; i < call.uses.size(); ++i) {
        if (call.uses[i].temporary >= 0) continue;
        const uint64_t bytes = Step::end_of(call.next.tensors[i]).value();
        webgpu::Buffer& buffer = buffers[{call.uses[i].name, call.next.tensors[i].segment}];
        if (!buffer || wgpuBufferGetSize(buffer.get()) < bytes) buffer = device.buffer(bytes);
      }
    }
  }

  // The fields of `Launch` below. The plan promises that each fits the kernel's u32.
  static std::vector<uint32_t> uniforms(const dp::KernelLaunch& next) {
    std::vector<uint32_t> words;
    const auto add = [&](auto... numbers) {
      (words.push_back(dp::as_index<uint32_t>(numbers)), ...);
    };
    for (const auto& v : {next.launch.tiles, next.launch.tile, next.launch.extent}) {
      add(v.x, v.y, v.z, 0U);
    }
    add(next.piece.first[0], next.piece.shape[0], 0U, 0U);
    for (uint32_t i = 0; i < dp::max_tensors; ++i) {
      add(i < next.tensors.size() ? next.tensors[i].binding.remainder_bytes : 0, 0U, 0U, 0U);
    }
    return words;
  }

  // A kernel's source is a function `body(tile, thread)`. It sees each tensor as an array of its
  // name, which holds floats unless the source's first line lists it under `words` or `atomics`.
  webgpu::Pipeline pipeline(const Call& call) {
    const std::string& source = sources_.at(call.next.kernel);
    const std::string words = source.substr(0, source.find('\n', 1)) + ' ';
    std::string text = call.constants + frame + source;
    for (uint32_t i = 0; i < call.uses.size(); ++i) {
      const dp::TensorRange& range = call.next.tensors[i];
      const std::string name = range.name;
      const size_t listed = words.find(' ' + name + ' ');
      const char* const integer = listed > words.find("atomics:") ? "atomic<u32>" : "u32";
      text += "@group(0) @binding(" + std::to_string(i + 1) + ") var<storage, " +
              (range.access == dp::Access::read ? "read> " : "read_write> ") + name + ": array<" +
              (listed == std::string::npos ? "f32" : integer) + ">;";
      text += "fn " + name + "_remainder() -> u32 { return launch.remainders[" + std::to_string(i) +
              "].x; }\n";
    }
    const dp::Xyz<uint32_t> threads = call.next.launch.group_size;
    webgpu::Pipeline& cached = pipelines_[{text, threads.x}];
    if (!cached) cached = device.pipeline(text.c_str(), threads);
    return cached;
  }

  static constexpr const char* frame = R"(
struct Launch {
  tiles: vec3u, tile: vec3u, extent: vec3u,
  piece: vec4u,  // The first item and the count on the first axis of the work.
  remainders: array<vec4u, 16>,
}
@group(0) @binding(0) var<uniform> launch: Launch;

@compute @workgroup_size(group_size.x)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u,
        @builtin(local_invocation_index) thread: u32) {
  let folded = dp_fold_tile(id, groups, launch.tiles);
  if (!folded.idle) { body(folded.tile, thread); }
}
)";

  Sources sources_;
  std::map<std::pair<std::string, uint32_t>, webgpu::Pipeline> pipelines_;
};

}  // namespace llm
