// The operators' planners. Each writes its whole plan.
#include <dispatchplan/dispatchplan.hpp>

#include "harness.hpp"

namespace {

namespace dp = dispatchplan;

template <class Request>
struct Job {
  const dp::Policy* policy;
  Request request;
};

constexpr dp::DispatchSizePolicy<std::uint32_t, dp::Fold> webgpu{dp::devices::webgpu};
constexpr dp::DispatchSizePolicy<std::int64_t, dp::Split> h100{dp::devices::h100};
constexpr dp::DispatchSizePolicy<std::int64_t> ascend_310p{dp::devices::ascend_310p};
constexpr dp::DispatchSizePolicy<std::int64_t> ascend_910b{dp::devices::ascend_910b};

auto gather(const Job<dp::GatherRequest>& job) { return dp::plan_gather(*job.policy, job.request); }

auto ascend(const Job<dp::AscendRequest>& job) {
  return dp::plan_ascend_chunked(*job.policy, job.request);
}

auto gemm(const Job<dp::GemmRequest>& job) {
  return dp::plan_gemm(*job.policy, job.request, {128, 128, 64, 3, 128, 168, 98304});
}

auto elementwise(const Job<dp::ElementwiseRequest>& job) {
  return dp::plan_elementwise(*job.policy, job.request);
}

auto reduce(const Job<dp::ReduceRequest>& job) { return dp::plan_reduce(*job.policy, job.request); }

/// One job for each of a few token counts.
template <class Make>
auto jobs(const dp::Policy& policy, const Make& request_for) {
  std::vector<Job<decltype(request_for(0))>> all;
  for (const int tokens : {1, 7, 512, 4096}) {
    all.push_back({&policy, request_for(tokens)});
  }
  return all;
}

dp::GatherRequest embedding(int tokens) {
  return {{151936, 4096}, {tokens}, dp::formats::onnx_4bit(32)};
}
dp::AscendRequest layer(int tokens) { return {{1, tokens, 32, 128, 128}}; }
dp::GemmRequest linear(int tokens) { return {tokens, 4096, 4096}; }
dp::ElementwiseRequest add(int tokens) { return {{tokens, 4096}, {{}, {}, {}}}; }
dp::ReduceRequest logits(int tokens) { return {tokens, 151936}; }

/// A packed batch of sequences of up to 200 tokens, and room for its tables.
struct Packed {
  std::vector<int> cu_seqlens = {0};
  mutable std::vector<int> offsets;
  mutable std::vector<int> indices;

  explicit Packed(std::size_t sequences) : offsets(sequences + 1), indices(sequences * 8) {
    for (std::size_t i = 0; i < sequences; ++i) {
      cu_seqlens.push_back(cu_seqlens.back() + static_cast<int>(i * 37 % 201));
    }
  }
};

auto packed(const Packed& batch) {
  const dp::ChunkTables<int> tables = {batch.cu_seqlens.data(), batch.cu_seqlens.size(),
                                       batch.offsets.data(),    batch.offsets.size(),
                                       batch.indices.data(),    batch.indices.size()};
  return dp::plan_chunked(
      h100, {{batch.cu_seqlens.size() - 1, batch.cu_seqlens.back(), 32, 128, 128}}, tables);
}

const char* const few_sequences = "packed plan, 1,000 sequences";

const bool registered[] = {
    bench::compare({40, "gather plan", bench::unchecked, 10}, jobs(h100, embedding), gather),
    bench::compare({41, "gather plan, table in 3 segments", bench::unchecked, 10},
                   jobs(webgpu, embedding), gather),
    bench::compare({50, "Ascend chunked plan", bench::unchecked, 10}, jobs(ascend_310p, layer),
                   ascend),
    bench::compare({51, "Ascend chunked plan, step searched", bench::unchecked, 10},
                   jobs(ascend_910b, layer), ascend),
    bench::compare({130, "GEMM plan", bench::unchecked, 0}, jobs(h100, linear), gemm),
    bench::compare({131, "elementwise plan", bench::unchecked, 0}, jobs(h100, add), elementwise),
    bench::compare({132, "reduction plan", bench::unchecked, 0}, jobs(h100, logits), reduce),
    bench::time(few_sequences, std::vector{Packed{1000}}, packed),
    bench::compare({120, "packed plan, 100,000 sequences", few_sequences, 0},
                   std::vector{Packed{100'000}}, packed),
};

}  // namespace
