// Times the planner's choice of group size and elements per thread beside every other choice, and
// beside a device copy. Each choice's output is checked too.
#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "embedding.cuh"

namespace {

constexpr int repeats = 20;

/// The median microseconds of what `enqueue` puts on this thread's stream.
template <class Enqueue>
double micros(const Enqueue& enqueue) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  gpu::must(cudaEventCreate(&start));
  gpu::must(cudaEventCreate(&stop));
  std::vector<float> millis(15);
  for (float& time : millis) {
    gpu::must(cudaEventRecord(start, cudaStreamPerThread));
    enqueue();
    gpu::must(cudaEventRecord(stop, cudaStreamPerThread));
    gpu::must(cudaEventSynchronize(stop));
    gpu::must(cudaEventElapsedTime(&time, start, stop));
  }
  gpu::must(cudaEventDestroy(start));
  gpu::must(cudaEventDestroy(stop));
  std::sort(millis.begin(), millis.end());
  return millis[millis.size() / 2] * 1000.0;
}

template <class Work>
void repeat(const Work& work) {
  for (int i = 0; i < repeats; ++i) {
    work();
  }
}

/// The microseconds of one `work()` among several in a graph, which leaves out the host's time.
template <class Work>
double micros_in_graph(const Work& work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  gpu::must(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  repeat(work);
  gpu::must(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  gpu::must(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
  const double all = micros([&] { gpu::must(cudaGraphLaunch(runnable, cudaStreamPerThread)); });
  gpu::must(cudaGraphExecDestroy(runnable));
  gpu::must(cudaGraphDestroy(graph));
  return all / repeats;
}

void sweep(const Table& table, const Embedding& embedding, uint64_t tokens) {
  const std::vector<int32_t> indices = table.any_indices(tokens);
  const auto on_device = gpu::upload(indices);
  const uint64_t elements = tokens * table.length;
  const auto output = gpu::filled<half>(elements, 0);
  const auto time = [&](const dp::GatherPlan& plan) {
    gpu::must(cudaMemset(output.get(), 0xff, plan.output.bytes));
    return micros_in_graph(
        [&] { embedding.look_up(plan, on_device.get(), output.get(), cudaStreamPerThread); });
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

  const auto other = gpu::filled<half>(elements, 0);
  const auto copy = [&] {
    gpu::must(cudaMemcpyAsync(other.get(), output.get(), chosen.output.bytes, cudaMemcpyDefault,
                              cudaStreamPerThread));
  };
  // A small copy is faster in a graph, and a large one outside.
  const double copy_micros =
      std::min(micros_in_graph(copy), micros([&] { repeat(copy); }) / repeats);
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
