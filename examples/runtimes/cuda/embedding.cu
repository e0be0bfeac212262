// Looks up rows with a 32-bit kernel, in one table that fits its index and in one that does not.
#include <cinttypes>

#include "embedding.cuh"

int main() {
  return exit_code_of([] {
    for (const Table& table : {Table{151936, 4096, false}, Table{256000, 18432, false}}) {
      const Embedding embedding(table);
      const std::vector<int32_t> indices = table.edge_indices(embedding.plan(1).rows_per_segment);
      const dp::GatherPlan plan = embedding.plan(indices.size());
      const uint64_t elements = plan.output.bytes / sizeof(half);
      const auto on_device = gpu::upload(indices);
      const auto output = gpu::filled<half>(elements, 0xff);  // NaN.
      embedding.look_up(plan, on_device.get(), output.get());
      table.compare(indices, gpu::download(output.get(), elements));
      std::printf("%" PRId64 " x %" PRId64 ", %" PRIu64 " passes: equal to the reference\n",
                  table.rows, table.length, plan.size());
    }
  });
}
