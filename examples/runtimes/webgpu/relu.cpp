// y = relu(2x + 1) on several tensors: one encoder, one buffer of uniforms, and the CPU for a
// tensor that is too small to pay for a launch.
#include <algorithm>

#include "device.hpp"

namespace {

constexpr const char* kernel = R"(
struct Uniforms { tiles: u32, tile: u32, extent: u32 }
@group(0) @binding(0) var<uniform> u: Uniforms;
@group(0) @binding(1) var<storage> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(group_size.x)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u,
        @builtin(local_invocation_index) thread: u32) {
  let folded = dp_fold_tile(id, groups, vec3u(u.tiles, 1u, 1u));
  if (folded.idle) { return; }
  let items = dp_tile_items(folded.tile.x, u.tile, u.extent);
  for (var i = thread; i < items.count; i += group_size.x) {
    y[items.first + i] = max(2.0 * x[items.first + i] + 1.0, 0.0);
  }
}
)";

struct alignas(16) Uniforms {
  uint32_t tiles, tile, extent;
};

constexpr uint32_t group_size = 256;
constexpr std::size_t cpu_below = 4096;  // Elements. Measure this on your own device.

using Tensor = std::vector<float>;

struct Job {
  Tensor* tensor;
  dp::Launch launch;
  webgpu::Buffer x, y;
};

/// Replaces each x by its y. One layout holds the uniforms of up to `dp::max_regions` launches.
void relu(webgpu::Device& device, std::vector<Tensor>& tensors) {
  const dp::DispatchSizePolicy<uint32_t, dp::Fold> policy{device.limits()};
  std::vector<Job> jobs;
  dp::WorkspaceBuilder builder;
  for (Tensor& tensor : tensors) {
    if (tensor.size() < cpu_below) {
      for (float& x : tensor) {
        x = std::max(2 * x + 1, 0.0F);
      }
      continue;
    }
    dp::ElementwiseRequest request{{tensor.size()},
                                   {{dp::ElementType::fp32}, {dp::ElementType::fp32}}};
    request.group_size = group_size;
    // Only a policy that splits makes more than one piece.
    const dp::ElementwisePiece piece = planned(dp::plan_elementwise(policy, request))[0];
    jobs.push_back(
        {&tensor, piece.launch, device.upload(tensor), device.buffer(piece.size_bytes[1])});
    builder.add("uniforms", sizeof(Uniforms), device.uniform_alignment_bytes());
  }
  if (jobs.empty()) return;

  const dp::Workspace layout = planned(builder.finish());
  const auto uniforms = device.buffer(layout.total_bytes);
  const auto pipeline = device.pipeline(kernel, {group_size});
  device.compute([&](WGPUComputePassEncoder pass) {
    for (uint32_t i = 0; i < jobs.size(); ++i) {
      // Every write lands before the encoder runs, so each dispatch needs a region of its own.
      const dp::Region& region = layout.regions[i];
      const dp::Launch& launch = jobs[i].launch;
      const Uniforms values = {dp::as_index<uint32_t>(launch.tiles).x,
                               dp::as_index<uint32_t>(launch.tile).x,
                               dp::as_index<uint32_t>(launch.extent).x};
      device.write(uniforms, region.offset_bytes, &values, sizeof values);
      device.bind(pass, pipeline,
                  {{uniforms, region.offset_bytes, region.size_bytes}, {jobs[i].x}, {jobs[i].y}});
      wgpuComputePassEncoderDispatchWorkgroups(pass, launch.groups.x, launch.groups.y,
                                               launch.groups.z);
      std::printf("%zu elements: groups (%u, %u, %u)\n", jobs[i].tensor->size(), launch.groups.x,
                  launch.groups.y, launch.groups.z);
    }
  });
  for (const Job& job : jobs) {
    device.read(job.y, job.tensor->data());
  }
}

}  // namespace

int main() {
  return exit_code_of([] {
    constexpr float x[] = {3, -2, -0.5, -0.25, 0, 0.5, 100};
    constexpr float y[] = {7, 0, 0, 0.5, 1, 2, 201};
    std::vector<Tensor> tensors;
    for (const std::size_t size : {0, 100, 5000, 1000003, 17000001}) {
      Tensor& tensor = tensors.emplace_back(size);
      for (std::size_t i = 0; i < size; ++i) {
        tensor[i] = x[i % 7];
      }
    }
    webgpu::Device device;
    relu(device, tensors);
    for (const Tensor& tensor : tensors) {
      for (std::size_t i = 0; i < tensor.size(); ++i) {
        ensure(tensor[i] == y[i % 7], "wrong value");
      }
    }
    std::puts("every value is right");
  });
}
