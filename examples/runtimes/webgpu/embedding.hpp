// An int4 embedding lookup on WebGPU, for a table and an output of any size. A binding holds
// 128 MiB and a buffer 256 MiB, so each segment of either is a buffer of its own.
#pragma once

#include <cmath>

#include "../table.hpp"
#include "device.hpp"

class Embedding {
 public:
  /// Uploads a table that has zero points. Where it is cut does not depend on the indices, and a
  /// plan for one index has one pass for each segment.
  Embedding(webgpu::Device& device, const Table& table)
      : device_(device), table_(table), policy_(device.limits()) {
    const auto upload = [&](auto contents, const dp::Binding& part) {
      return device.upload(generate(contents, part.offset_bytes, part.size_bytes));
    };
    for (const dp::GatherPass& pass : plan(1)) {
      segments_.push_back({upload(Table::codes, pass.data), upload(Table::scale, pass.scales),
                           upload(Table::zero_points, pass.zero_points)});
    }
  }

  [[nodiscard]] dp::GatherPlan plan(uint64_t tokens, dp::OptionalSize per_thread = {}) const {
    dp::GatherRequest request{{table_.rows, table_.length}, {tokens}};
    request.format = dp::formats::onnx_4bit(Table::block);
    request.has_zero_points = true;
    request.output_type = dp::ElementType::fp32;
    request.elements_per_thread = per_thread;
    return planned(dp::plan_gather(policy_, request));
  }

  /// The rows of `indices`, by a plan for that many. An index out of range gives zeros.
  std::vector<float> look_up(const dp::GatherPlan& gather, const std::vector<int32_t>& indices) {
    if (gather.empty()) return {};  // WebGPU cannot even bind an empty buffer.
    ensure(8 % gather.elements_per_thread == 0, "a thread's codes must lie within one word");
    const auto pipeline = device_.pipeline(std::string(dp::shaders::wgsl_gather) + kernel,
                                           {static_cast<uint32_t>(gather.group_size)});
    const auto index_buffer = device_.upload(indices);
    std::vector<webgpu::Buffer> outputs(gather.output_segments);

    device_.compute([&](WGPUComputePassEncoder encoder) {
      for (const dp::GatherPass& pass : gather) {
        const Segment& segment = segments_[pass.table_segment];
        webgpu::Buffer& output = outputs[pass.output_segment];
        // NaN shows an element that no pass wrote. An engine would leave the buffer as it is.
        if (!output) output = device_.upload(std::vector<float>(pass.output.size_bytes / 4, NAN));
        for (const dp::Launch& launch : pass.dispatch) {
          device_.bind(encoder, pipeline,
                       {{device_.upload(std::vector{uniforms(pass, launch)})},
                        {segment.codes},
                        {segment.scales},
                        {segment.zero_points},
                        {index_buffer, pass.indices.offset_bytes, pass.indices.size_bytes},
                        {output}});
          wgpuComputePassEncoderDispatchWorkgroups(encoder, launch.groups.x, launch.groups.y,
                                                   launch.groups.z);
        }
      }
    });

    std::vector<float> rows(gather.output.bytes / sizeof(float));
    for (uint64_t i = 0; i < outputs.size(); ++i) {
      device_.read(outputs[i], &rows[i * gather.tokens_per_segment * table_.length]);
    }
    return rows;
  }

 private:
  struct Segment {
    webgpu::Buffer codes, scales, zero_points;
  };

  // The struct `Pass` of the kernel. The plan promises that each number fits its u32.
  struct Uniforms {
    dp::shaders::WgslGatherMap map;
    uint32_t tiles, tile, extent;
  };

  static Uniforms uniforms(const dp::GatherPass& pass, const dp::Launch& launch) {
    return {{dp::as_index<uint32_t>(pass.map)},
            dp::as_index<uint32_t>(launch.tiles.x),
            dp::as_index<uint32_t>(launch.tile.x),
            dp::as_index<uint32_t>(launch.extent.x)};
  }

  // Offsets count from the pass's bindings, so they fit 32 bits however large the table is.
  static constexpr const char* kernel = R"(
struct Pass { map: DpGatherMap, tiles: u32, tile: u32, extent: u32 }
@group(0) @binding(0) var<uniform> p: Pass;
@group(0) @binding(1) var<storage> codes: array<i32>;
@group(0) @binding(2) var<storage> scales: array<f32>;
@group(0) @binding(3) var<storage> zero_points: array<i32>;
@group(0) @binding(4) var<storage> indices: array<i32>;
@group(0) @binding(5) var<storage, read_write> output: array<f32>;

// Gives the i-th int4 after `place`, from the word that holds that place.
fn int4_in(word: i32, place: DpBitPlace, i: u32) -> i32 {
  return extractBits(word, place.byte % 4u * 8u + place.shift + 4u * i, 4u);
}

@compute @workgroup_size(group_size.x)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u,
        @builtin(local_invocation_index) thread: u32) {
  let folded = dp_fold_tile(id, groups, vec3u(p.tiles, 1u, 1u));
  if (folded.idle) { return; }
  let items = dp_tile_items(folded.tile.x, p.tile, p.extent);
  let per_thread = p.tile / group_size.x;
  if (thread * per_thread >= items.count) { return; }
  let first = items.first + thread * per_thread;

  let position = dp_gather_position(p.map, first);
  let row = dp_gather_row(p.map, indices[position.token]);
  if (row.action == dp_row_out_of_range) {
    for (var i = 0u; i < per_thread; i++) { output[first + i] = 0.0; }
  }
  if (row.action != dp_row_copy) { return; }

  // A thread's elements lie within one block and one word of codes.
  let source = dp_gather_source(p.map, position, row.row);
  let word = codes[source.code.byte / 4u];
  let zero_point = int4_in(zero_points[source.zero_point.byte / 4u], source.zero_point, 0u);
  let scale = scales[source.scale];
  for (var i = 0u; i < per_thread; i++) {
    output[first + i] = f32(int4_in(word, source.code, i) - zero_point) * scale;
  }
}
)";

  webgpu::Device& device_;
  Table table_;
  dp::DispatchSizePolicy<uint32_t, dp::Fold> policy_;
  std::vector<Segment> segments_;
};
