// Plans real shapes for WebGPU's default limits, and runs the plans on the CPU as a kernel would.
#include <cinttypes>
#include <cstdio>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/walk.hpp>
#include <dispatchplan/ops/gather/plan.hpp>
#include <vector>

#include "check.hpp"

namespace dp = dispatchplan;
using std::uint32_t;
using std::uint64_t;

namespace {

// Two kernels that index with u32. The second can decode a folded grid.
constexpr dp::DispatchSizePolicy<uint32_t> plain{dp::devices::webgpu};
constexpr dp::DispatchSizePolicy<uint32_t, dp::Fold> folding{dp::devices::webgpu};

void launch_elements(const char* title, const dp::Policy& policy, uint64_t elements) {
  const dp::Dispatch plan = accepted(policy.plan_dispatch({elements}, {256}));
  std::printf("%-10s %" PRIu64 " elements: ", title, elements);
  uint64_t covered = 0;
  for (const dp::Launch& launch : plan) {
    std::printf("%u x %u x %u groups of %u, ", launch.groups.x, launch.groups.y, launch.groups.z,
                launch.group_size.x);
    dp::for_each_tile(launch, [&](dp::Span<> x, dp::Span<>, dp::Span<>) {
      expect(x.first == covered, "each tile starts where the one before it ended");
      covered += x.count;
    });
  }
  expect(covered == elements, "the tiles end with the last element");
  std::puts(plan.empty() ? "nothing to launch" : "each element covered once");
}

void refuse_elements(uint64_t elements) {
  const auto plan = plain.plan_dispatch({elements}, {256});  // extent, group size
  expect(!plan, "a grid that the device would reject is refused");
  std::printf("%-10s %s\n", "Refused", dp::message(plan.error()).c_str());
}

// The per-layer embedding table of Gemma 3n E4B in uint4. It would take 1.2 GB, so its contents are
// computed from their address.
constexpr int table_rows = 262144;
constexpr int row_elements = 8960;
constexpr int block = 32;
constexpr uint64_t fp32_bytes = 4;

uint32_t table_byte(uint64_t i) { return static_cast<uint32_t>(i * 0x9e3779b97f4a7c15 >> 56); }
float table_scale(uint64_t i) { return static_cast<float>(table_byte(~i) + 1) / 256; }

/// The kernel, for one element of one pass. All that it computes fits 32 bits; the 64-bit offsets
/// stand for the bindings.
void gather_element(const dp::GatherPass& pass, uint32_t element, const std::vector<int>& indices,
                    std::vector<float>& output) {
  const auto map = dp::as_index<uint32_t>(pass.map);
  const auto position = dp::gather_position(map, element);
  const int index = indices.at(pass.indices.offset_bytes / sizeof(int) + position.token);
  const auto [action, row] = dp::gather_row(map, index);
  if (action != dp::RowAction::copy) return;
  const auto source = dp::gather_source(map, position, row);
  const uint32_t byte = table_byte(pass.data.offset_bytes + source.code.byte);
  const float scale = table_scale(pass.scales.offset_bytes / fp32_bytes + source.scale);
  output.at(pass.output.offset_bytes / fp32_bytes + element) +=  // A second write would show.
      static_cast<float>(byte >> source.code.shift & 15) * scale;
}

void look_up_embeddings() {
  const std::vector<int> indices = {0, 9906, 131072, 239674, 262143};
  dp::GatherRequest request{{table_rows, row_elements}, {indices.size()}};
  request.format = dp::formats::onnx_4bit(block);
  request.output_type = dp::ElementType::fp32;
  const dp::GatherPlan plan = accepted(dp::plan_gather(folding, request));

  std::vector<float> output(plan.output.bytes / fp32_bytes);
  for (const dp::GatherPass& pass : plan) {
    for (const dp::Launch& launch : pass.dispatch) {
      dp::for_each_tile(launch, [&](dp::Span<> x, dp::Span<>, dp::Span<>) {
        for (uint64_t element = x.first; element < x.first + x.count; ++element) {
          gather_element(pass, static_cast<uint32_t>(element), indices, output);
        }
      });
    }
  }

  for (uint64_t i = 0; i < indices.size() * row_elements; ++i) {
    const uint64_t at = uint64_t{row_elements} * indices[i / row_elements] + i % row_elements;
    const uint32_t code = table_byte(at / 2) >> at % 2 * 4 & 15;
    expect(output.at(i) == static_cast<float>(code) * table_scale(at / block),
           "the lookup equals a plain one with 64-bit offsets");
  }
  std::printf("%-10s %zu tokens from %d x %d uint4: %" PRIu64 " table segments of %" PRIu64
              " rows, all %zu values right\n",
              "Embedding", indices.size(), table_rows, row_elements, plan.table_segments,
              plan.rows_per_segment, output.size());
}

}  // namespace

int main() {
  launch_elements("Plain", plain, 1000);
  launch_elements("Empty", plain, 0);
  refuse_elements(20000000);
  launch_elements("Folded", folding, 20000000);
  look_up_embeddings();
}
