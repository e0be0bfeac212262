// The operators' planners, each with a loop over all its launches, as an engine would read them.
#include <dispatchplan/model.hpp>

#include "harness.hpp"

namespace {

namespace dp = dispatchplan;

template <class Request>
struct Job {
  const dp::Policy* policy;
  Request request;
};

constexpr dp::DispatchSizePolicy<std::uint32_t, dp::Fold> webgpu{dp::devices::webgpu};
constexpr dp::DispatchSizePolicy<std::uint32_t, dp::Split> webgpu_pieces{dp::devices::webgpu};
constexpr dp::DispatchSizePolicy<std::int64_t, dp::Split> h100{dp::devices::h100};
constexpr dp::DispatchSizePolicy<std::int64_t> ascend_310p{dp::devices::ascend_310p};
constexpr dp::DispatchSizePolicy<std::int64_t> ascend_910b{dp::devices::ascend_910b};

/// Hands a part of a plan to an engine that the compiler cannot see, so all of it must be computed.
template <class Part>
void use(const Part& part) {
  benchmark::DoNotOptimize(&part);
}

template <class Range>
void use_each(const Range& parts) {
  for (const auto& part : parts) {
    use(part);
  }
}

bool gather(const Job<dp::GatherRequest>& job) {
  const auto plan = dp::plan_gather(*job.policy, job.request);
  for (const dp::GatherPass& pass : *plan) {
    use(pass);
    use_each(pass.dispatch);
  }
  return plan->empty();
}

bool ascend(const Job<dp::AscendRequest>& job) {
  const auto plan = dp::plan_ascend_chunked(*job.policy, job.request);
  use(*plan);
  use_each(plan->dispatch);
  return plan->empty();
}

bool steps(const dp::Result<dp::ChunkedPlan>& plan) {
  use(*plan);
  for (const dp::Dispatch* step : {&plan->gate_step, &plan->solve_step, &plan->wu_step,
                                   &plan->scan_step, &plan->output_step}) {
    use_each(*step);
  }
  return plan->empty();
}

bool chunked(const Job<dp::ChunkedRequest>& job) {
  return steps(dp::plan_chunked(*job.policy, job.request));
}

bool gemm(const Job<dp::GemmRequest>& job) {
  dp::GemmKernel kernel{64, 64, 32, 2, 128, 96, 16384};
  kernel.adds_remainders = kernel.takes_strides = true;
  const auto plan = dp::plan_gemm(*job.policy, job.request, kernel);
  for (const dp::GemmPiece& piece : *plan) {
    use(piece);
    use_each(piece.sum);
  }
  return plan->empty();
}

bool elementwise(const Job<dp::ElementwiseRequest>& job) {
  const auto plan = dp::plan_elementwise(*job.policy, job.request);
  use_each(*plan);
  return plan->empty();
}

bool reduce(const Job<dp::ReduceRequest>& job) {
  const auto plan = dp::plan_reduce(*job.policy, job.request);
  for (const dp::ReducePass& pass : *plan) {
    use_each(pass);
  }
  return plan->empty();
}

template <class Plan>
bool use_launches(const dp::Result<Plan>& plan) {
  use_each(dp::launches(*plan));
  return plan->empty();
}

constexpr dp::Kernel matvec{"matvec", {128}, {8, 1}};

bool quantized(const Job<dp::LinearRequest>& job) {
  return use_launches(dp::plan_linear(*job.policy, job.request, matvec));
}

bool softmax(const Job<dp::RowsRequest>& job) {
  return use_launches(dp::plan_softmax(*job.policy, job.request));
}

bool experts(const Job<dp::Routing>& job) {
  use_launches(dp::plan_expert_sort(*job.policy, job.request));
  return use_launches(dp::plan_expert_gemm(*job.policy, job.request,
                                           {1024, 2048, false, {dp::formats::q4_0}}, matvec));
}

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
dp::AscendRequest layer(int tokens) {
  dp::AscendRequest request{{1, tokens, 32, 128, 128}};
  request.reserve_bytes = 0;
  return request;
}
dp::ChunkedRequest gpu_layer(dp::Size batch, dp::Size tokens) {
  dp::ChunkedRequest request{{batch, tokens, 32, 128, 128}};
  request.convention = dp::ChunkedConvention::plain;
  request.takes_base = true;
  return request;
}
dp::ChunkedRequest dense_layer(int tokens) { return gpu_layer(2, tokens); }
dp::GemmRequest linear(int tokens) { return {tokens, 4096, 4096}; }
dp::GemmRequest split_linear(int tokens) {
  return {tokens, 4096, 4096, dp::ReductionOrder::ordered, 4};
}
dp::GemmRequest output_layer(int tokens) { return {tokens, 151936, 896}; }
dp::ElementwiseRequest add(int tokens) { return {{tokens, 4096}, {{}, {}, {}}}; }
dp::ReduceRequest logits(int tokens) { return {tokens, 151936}; }
dp::LinearRequest q4_layer(int tokens) { return {tokens, 4096, 4096, {dp::formats::q4_0}}; }
dp::RowsRequest sampled_logits(int tokens) { return {tokens, 151936}; }
dp::Routing routing(int tokens) { return {tokens, 10, 512, 64}; }

bool rms_norm(const Job<int>& job) {
  constexpr auto kernel = dp::Kernel{"rms_norm"}.with_group_size({256}).with_tile({1});
  constexpr auto fp16 = dp::ElementType::fp16;
  const int rows = job.request;
  const auto plan = dp::plan_problem(
      *job.policy, dp::Problem{kernel,
                               {rows},
                               {dp::reads("x", fp16, {rows, 4096}, {dp::along_x, dp::whole}),
                                dp::reads("weight", fp16, {4096}, {dp::whole}),
                                dp::writes("y", fp16, {rows, 4096}, {dp::along_x, dp::whole})}});
  return use_launches(plan);
}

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

bool packed(const Packed& batch) {
  const dp::ChunkTables<int> tables = {batch.cu_seqlens.data(), batch.cu_seqlens.size(),
                                       batch.offsets.data(),    batch.offsets.size(),
                                       batch.indices.data(),    batch.indices.size()};
  return steps(dp::plan_chunked(
      h100, gpu_layer(batch.cu_seqlens.size() - 1, batch.cu_seqlens.back()), tables));
}

const char* const few_sequences = "packed plan, 1,000 sequences";

const bool registered[] = {
    bench::compare({39, "dispatch with three tensors", bench::unchecked, 0, 9600},
                   jobs(h100, [](int rows) { return rows; }), rms_norm),
    bench::compare({40, "gather", bench::unchecked, 10, 1800}, jobs(h100, embedding), gather),
    bench::compare({41, "gather, table in 3 segments", bench::unchecked, 10, 3000},
                   jobs(webgpu, embedding), gather),
    bench::compare({42, "Ascend chunked", bench::unchecked, 10, 1050}, jobs(ascend_310p, layer),
                   ascend),
    bench::compare({43, "Ascend chunked, step searched", bench::unchecked, 10, 1750},
                   jobs(ascend_910b, layer), ascend),
    bench::compare({44, "GPU chunked", bench::unchecked, 0, 4300}, jobs(h100, dense_layer),
                   chunked),
    bench::compare({45, "GEMM", bench::unchecked, 0, 10'300}, jobs(h100, linear), gemm),
    bench::compare({46, "GEMM, split K", bench::unchecked, 0, 17'700}, jobs(h100, split_linear),
                   gemm),
    bench::compare({47, "GEMM, in pieces", bench::unchecked, 0, 160'000},
                   jobs(webgpu_pieces, output_layer), gemm),
    bench::compare({48, "elementwise", bench::unchecked, 0, 10'300}, jobs(h100, add), elementwise),
    bench::compare({49, "reduction", bench::unchecked, 0, 13'600}, jobs(h100, logits), reduce),
    bench::compare({50, "quantized linear layer", bench::unchecked, 0, 13'200},
                   jobs(h100, q4_layer), quantized),
    bench::compare({51, "softmax", bench::unchecked, 0, 23'000}, jobs(h100, sampled_logits),
                   softmax),
    bench::compare({52, "experts, sort and GEMM", bench::unchecked, 0, 33'500}, jobs(h100, routing),
                   experts),
    bench::time(few_sequences, std::vector{Packed{1000}}, packed),
    bench::compare({120, "packed plan, 100,000 sequences", few_sequences, 0},
                   std::vector{Packed{100'000}}, packed),
};

}  // namespace
