// Times the planner's choice of group size and elements per thread beside every other choice, and
// beside a device copy. Each choice's output is checked too.
#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "embedding.cuh"

namespace {

/// The median microseconds of `work(stream)`. It is repeated in a graph, to leave out the host.
template <class Work>
double micros(const Work& work) {
  constexpr int repeats = 20;
  const cudaStream_t stream = cudaStreamPerThread;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  gpu::must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < repeats; ++i) {
    work(stream);
  }
  gpu::must(cudaStreamEndCapture(stream, &graph));
  gpu::must(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  gpu::must(cudaEventCreate(&start));
  gpu::must(cudaEventCreate(&stop));
  std::vector<float> millis(15);
  for (float& time : millis) {
    gpu::must(cudaEventRecord(start, stream));
    gpu::must(cudaGraphLaunch(runnable, stream));
    gpu::must(cudaEventRecord(stop, stream));
    gpu::must(cudaEventSynchronize(stop));
    gpu::must(cudaEventElapsedTime(&time, start, stop));
  }
  gpu::must(cudaEventDestroy(start));
  gpu::must(cudaEventDestroy(stop));
  gpu::must(cudaGraphExecDestroy(runnable));
  gpu::must(cudaGraphDestroy(graph));
  std::sort(millis.begin(), millis.end());
  return millis[millis.size() / 2] * 1000.0 / repeats;
}

void sweep(const Table& table, const Embedding& embedding, uint64_t tokens) {
  const std::vector<int32_t> indices = table.any_indices(tokens);
  const auto on_device = gpu::upload(indices);
  const uint64_t elements = tokens * table.length;
  const auto output = gpu::filled<half>(elements, 0);
  const auto time = [&](const dp::GatherPlan& plan) {
    gpu::must(cudaMemset(output.get(), 0xff, plan.output.bytes));
    return micros(
        [&](cudaStream_t s) { embedding.look_up(plan, on_device.get(), output.get(), s); });
  };
  const dp::GatherPlan chosen = embedding.plan(tokens);
  const double chosen_micros = time(chosen);
  const std::vector<half> right = gpu::download(output.get(), elements);
  table.compare(indices, right);

  std::printf("%" PRIu64 " tokens: microseconds by elements per thread and group size\n  ", tokens);
  const int group_sizes[] = {32, 64, 128, 256, 512, 1024};
  for (const int group_size : group_sizes) {
    std::printf("%9d", group_size);
  }
  double best = chosen_micros;
  for (const int per_thread : {1, 2, 4, 8, 16, 32}) {
    std::printf("\n%2d", per_thread);
    for (const int group_size : group_sizes) {
      const double each = time(embedding.plan(tokens, per_thread, group_size));
      const std::vector<half> got = gpu::download(output.get(), elements);
      ensure(std::memcmp(got.data(), right.data(), chosen.output.bytes) == 0, "wrong output");
      best = std::min(best, each);
      std::printf("%9.2f", each);
    }
  }

  const auto copy = gpu::filled<half>(elements, 0);
  const double copy_micros = micros([&](cudaStream_t s) {
    gpu::must(cudaMemcpyAsync(copy.get(), output.get(), chosen.output.bytes, cudaMemcpyDefault, s));
  });
  // Both rates count the bytes read and the bytes written.
  const uint64_t row_bytes = (chosen.data.row_stride_bits + chosen.scales.row_stride_bits) / 8;
  const double rate = (tokens * row_bytes + chosen.output.bytes) / chosen_micros / 1000;
  const double copy_rate = 2 * chosen.output.bytes / copy_micros / 1000;
  std::printf("\nplanned: %" PRIu64 " per thread in groups of %" PRIu64
              ", %.2f us, %.1f%% of the best; %.0f GB/s, %.1f%% of a copy's %.0f\n",
              chosen.elements_per_thread, chosen.group_size, chosen_micros,
              100 * best / chosen_micros, rate, 100 * rate / copy_rate, copy_rate);
}

}  // namespace

int main() {
  return exit_code_of([] {
    std::puts(gpu::properties().name);
    const Table table = {151936, 4096, false};
    const Embedding embedding(table);
    sweep(table, embedding, 512);
    sweep(table, embedding, 65536);
  });
}
