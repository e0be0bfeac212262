// The call on WebGPU. Tensors become bindings and numbers become uniforms, both in the order of the
// arguments. The job needs a fold and two bindings, and starts where no buffer can be bound.
#include "device.hpp"

namespace {

constexpr const char* scale_shader = R"(
struct Uniforms { remainder: u32, tiles: u32, extent: u32, factor: f32 }
@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@group(0) @binding(1) var<uniform> u: Uniforms;

@compute @workgroup_size(group_size.x)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u,
        @builtin(local_invocation_index) thread: u32) {
  let folded = dp_fold_tile(id, groups, vec3u(u.tiles, 1u, 1u));
  let i = folded.tile.x * group_size.x + thread;
  if (!folded.idle && i < u.extent) { values[u.remainder + i] *= u.factor; }
}
)";

// The one function through which an engine launches.
struct Launcher {
  webgpu::Device* device;

  template <class... Arguments>
  void operator()(const webgpu::Pipeline& kernel, const dp::Launch& launch,
                  const Arguments&... arguments) const {
    std::vector<webgpu::Bound> bindings;
    std::vector<uint32_t> uniforms;
    const auto add = [&](const auto& argument) {
      if constexpr (std::is_arithmetic_v<std::decay_t<decltype(argument)>>) {
        static_assert(sizeof argument == 4);
        std::memcpy(&uniforms.emplace_back(), &argument, 4);
      } else {
        bindings.push_back(
            {argument.buffer, argument.binding.offset_bytes, argument.binding.size_bytes});
      }
    };
    (add(arguments), ...);
    bindings.push_back({device->upload(uniforms)});
    device->compute([&](WGPUComputePassEncoder pass) {
      device->bind(pass, kernel, bindings);
      wgpuComputePassEncoderDispatchWorkgroups(pass, launch.groups.x, launch.groups.y,
                                               launch.groups.z);
    });
    std::printf("dispatch(%u, %u, %u)\n", launch.groups.x, launch.groups.y, launch.groups.z);
  }
};

}  // namespace

int main() {
  return exit_code_of([] {
    webgpu::Device device{{64, 1 << 20}};  // 64 groups on each axis, and bindings of 1 MiB.
    const dp::DispatchSizePolicy<uint32_t, dp::Fold> policy{device.limits()};
    const dp::Target gpu{policy, Launcher{&device}};
    const webgpu::Pipeline scale = device.pipeline(scale_shader, {256});
    constexpr int first = 5;
    constexpr int count = 400'001;
    std::vector<float> values(first + count + 5, 1);
    const webgpu::Buffer buffer = device.upload(values);

    const auto v = dp::on(dp::Storage{buffer, first * 4, 32}, {count}, dp::along_x);
    planned(dp::call(gpu, scale, dp::per_thread(256).with_split_axes(dp::Axes::x), v, v.remainder(),
                     dp::tiles_x, dp::extent_x, 3.0F));

    device.read(buffer, values.data());
    for (int i = 0; i < first + count + 5; ++i) {
      ensure(values[i] == (i >= first && i < first + count ? 3.0F : 1.0F), "an element is wrong");
    }
    std::puts("each element of the view was scaled once, and none beside it");
  });
}
