#include <dispatchplan/text/string.hpp>
#include <map>

#include "engine.hpp"
#include "harness.hpp"
#include "webgpu/device.hpp"

namespace {

constexpr const char* kernels = R"(
struct Arguments {
  tiles: vec3u, oversize: u32, tile: vec3u, offset: u32, extent: vec3u, row_stride: u32,
  plane_stride: u32, output_offset: u32, output_stride: u32, fill: f32,
}
@group(0) @binding(0) var<uniform> a: Arguments;
@group(0) @binding(1) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(1) var<storage, read_write> values: array<f32>;

fn count_tile(tile: vec3u, thread: vec3u) {
  let xs = dp_tile_items(tile.x, a.tile.x, a.extent.x);
  let ys = dp_tile_items(tile.y, a.tile.y, a.extent.y);
  let zs = dp_tile_items(tile.z, a.tile.z, a.extent.z);
  for (var z = thread.z; z < zs.count; z += group_size.z) {
    for (var y = thread.y; y < ys.count; y += group_size.y) {
      let row = a.offset + (zs.first + z) * a.plane_stride + (ys.first + y) * a.row_stride;
      for (var x = thread.x; x < xs.count; x += group_size.x) {
        atomicAdd(&counts[row + xs.first + x], 1u);
      }
    }
  }
}

@compute @workgroup_size(group_size.x, group_size.y, group_size.z)
fn count(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u,
         @builtin(local_invocation_id) thread: vec3u) {
  if (a.oversize == 8u) {  // Fold
    let folded = dp_fold_tile(id, groups, a.tiles);
    if (!folded.idle) { count_tile(folded.tile, thread); }
  } else if (a.oversize == 7u) {  // Loop
    for (var k = 0u; k < dp_loop_trips(id.z, groups.z, a.tiles.z); k++) {
      for (var j = 0u; j < dp_loop_trips(id.y, groups.y, a.tiles.y); j++) {
        for (var i = 0u; i < dp_loop_trips(id.x, groups.x, a.tiles.x); i++) {
          count_tile(vec3u(dp_loop_tile(id.x, groups.x, i), dp_loop_tile(id.y, groups.y, j),
                           dp_loop_tile(id.z, groups.z, k)), thread);
        }
      }
    }
  } else {
    count_tile(id, thread);
  }
}

var<workgroup> padded: array<f32, 192>;

@compute @workgroup_size(group_size.x)
fn row_max(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let items = dp_tile_items(id.x, a.tile.x, a.extent.x);
  for (var i = thread; i < a.tile.x; i += group_size.x) {
    padded[i] = a.fill;
    if (i < items.count) { padded[i] = values[a.offset + id.y * a.row_stride + items.first + i]; }
  }
  workgroupBarrier();
  if (thread != 0u) { return; }
  var most = padded[0];
  for (var i = 1u; i < a.tile.x; i++) { most = max(most, padded[i]); }
  values[a.output_offset + id.y * a.output_stride + id.x] = most;
}
)";

// Never destroyed: a driver's own exit handlers may have run by then.
struct State {
  webgpu::Device device;
  std::map<PipelineKey, webgpu::Pipeline> pipelines;
  std::map<Words, webgpu::Pipeline> plan_pipelines;
};

State& state() {
  static auto* const made = new State;
  return *made;
}

// Gives the SPIR-V of a command's kernel, in which each range that the plan only reads is declared
// read-only. WebGPU then enforces its rule on aliasing, and rejects a kernel that writes the range.
Words spirv_of(const Command& command) {
  constexpr uint32_t op_decorate = 71;
  constexpr uint32_t binding = 33;
  constexpr uint32_t non_writable = 24;
  constexpr uint32_t header_words = 5;
  Words code = read_spirv(SPIRV_DIR "/" + command.kernel + ".spv");
  for (uint32_t i = header_words; i < code.size(); i += code[i] >> 16) {
    if (code[i] != (4 << 16 | op_decorate) || code[i + 2] != binding || code[i + 3] == 0) continue;
    if (code[i + 3] > command.ranges.size() || !command.ranges[code[i + 3] - 1].is_read_only)
      continue;
    code.insert(code.begin() + i + 4, {3 << 16 | op_decorate, code[i + 1], non_writable});
  }
  return code;
}

TEST(WebGpu, DefaultLimitsAreThePreset) {
  EXPECT_EQ(dp::to_string(live_limits()), dp::to_string(dp::devices::webgpu));
}

TEST(Decodes, Wgsl) {
  expect_answers(decodes::all, [](Words& words, uint32_t groups) {
    webgpu::Device& device = state().device;
    const auto kernel =
        device.pipeline(dp::shaders::wgsl_gather + decodes_source("kernel.wgsl"), {});
    const webgpu::Buffer buffer = device.upload(words);
    device.compute([&](WGPUComputePassEncoder pass) {
      device.bind(pass, kernel, {{buffer}});
      wgpuComputePassEncoderDispatchWorkgroups(pass, groups, 1, 1);
    });
    device.read(buffer, words.data());
  });
}

TEST(WebGpu, RejectsAnUnplannedGrid) {
  EXPECT_EQ(rejection_of({65535, 1, 1}, {1}), "");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "[65536, 1, 1]", rejection_of({65536, 1, 1}, {1}));
}

}  // namespace

dp::Limits live_limits() { return state().device.limits(); }

Words run(Kernel kernel, const std::vector<Call>& calls, Words words) {
  webgpu::Device& device = state().device;
  const dp::Xyz<uint32_t> size = calls.at(0).launch.group_size;
  webgpu::Pipeline& pipeline = state().pipelines[{kernel, size.x, size.y, size.z}];
  if (!pipeline) pipeline = device.pipeline(kernels, size, name_of(kernel));
  const webgpu::Buffer buffer = device.upload(words);
  device.compute([&](WGPUComputePassEncoder pass) {
    for (const auto& [launch, arguments] : calls) {
      device.bind(pass, pipeline, {{device.upload(std::vector{arguments})}, {buffer}});
      wgpuComputePassEncoderDispatchWorkgroups(pass, launch.groups.x, launch.groups.y,
                                               launch.groups.z);
    }
  });
  device.read(buffer, words.data());
  return words;
}

// WebGPU orders the dispatches itself, so `waits` needs no call here.
Words submit(const std::vector<Command>& commands, const Buffers& buffers,
             const std::string& output) {
  webgpu::Device& device = state().device;
  std::map<std::string, webgpu::Buffer> uploaded;
  for (const auto& [name, words] : buffers) {
    if (!words.empty()) uploaded[name] = device.upload(words);
  }
  device.compute([&](WGPUComputePassEncoder pass) {
    for (const Command& command : commands) {
      const Words code = spirv_of(command);
      webgpu::Pipeline& pipeline = state().plan_pipelines[code];
      if (!pipeline) pipeline = device.pipeline_from_spirv(code);
      std::vector<webgpu::Bound> parts = {{device.upload(command.arguments)}};
      for (const Command::Range& range : command.ranges) {
        parts.push_back(
            {uploaded.at(range.buffer), range.binding.offset_bytes, range.binding.size_bytes});
      }
      device.bind(pass, pipeline, parts);
      wgpuComputePassEncoderDispatchWorkgroups(pass, command.groups.x, command.groups.y,
                                               command.groups.z);
    }
  });
  Words words(buffers.at(output).size());
  device.read(uploaded.at(output), words.data());
  return words;
}
