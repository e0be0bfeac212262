// Looks up rows in tables of the sizes of two real models, under WebGPU's default limits, and
// compares every element with a plain reference.
#include "embedding.hpp"

#include <cinttypes>

namespace {

void run(webgpu::Device& device, const char* model, const Table& table) {
  Embedding embedding(device, table);
  const dp::GatherPlan one = embedding.plan(1);
  ensure(one.table_segments > 1, "the table was meant to be past one binding");
  std::printf("%s: %" PRId64 " x %" PRId64 ", %" PRIu64 " segments of %" PRIu64 " rows\n", model,
              table.rows, table.length, one.table_segments, one.rows_per_segment);

  const auto look_up = [&](const char* name, const std::vector<int32_t>& indices,
                           dp::OptionalSize per_thread = {}) {
    const dp::GatherPlan plan = embedding.plan(indices.size(), per_thread);
    table.compare(indices, embedding.look_up(plan, indices));
    std::printf("  %-28s %4zu tokens, %2" PRIu64 " passes: equal to the reference\n", name,
                indices.size(), plan.size());
    return plan;
  };
  look_up("edges and out of range", table.edge_indices(one.rows_per_segment));
  ensure(look_up("no indices", {}).empty(), "an empty lookup must launch nothing");

  const dp::Limits limits = device.limits();
  const uint64_t in_binding = limits.max_binding_bytes / sizeof(float) / table.length;
  const auto cut = look_up("output past one binding", table.any_indices(in_binding + 5));
  ensure(cut.output_segments == 2, "the output was meant to be cut");

  const uint64_t on_one_axis = limits.max_groups.x * one.group_size / table.length;
  const auto folded = look_up("1 element a thread, folded", table.any_indices(on_one_axis + 5), 1);
  ensure(folded[0].dispatch[0].groups.y > 1, "the grid was meant to be folded");
}

}  // namespace

int main() {
  return exit_code_of([] {
    webgpu::Device device;
    run(device, "Qwen3 8B", {151936, 4096, true});
    run(device, "Gemma 3n E4B, per-layer", {262144, 8960, true});  // Past int32 in row 239674.
  });
}
