// The operators' planners, each with a loop over all its launches, as an engine would read them.
// This file is also compiled against the released headers, with RELEASED defined.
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
  const auto plan = dp::plan_gemm(*job.policy, job.request, {64, 64, 32, 2, 128, 96, 16384});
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
dp::ChunkedRequest dense_layer(int tokens) { return {{2, tokens, 32, 128, 128}}; }
dp::GemmRequest linear(int tokens) { return {tokens, 4096, 4096}; }
dp::GemmRequest split_linear(int tokens) {
  return {tokens, 4096, 4096, dp::ReductionOrder::ordered, 4};
}
dp::GemmRequest output_layer(int tokens) { return {tokens, 151936, 896}; }
dp::ElementwiseRequest add(int tokens) { return {{tokens, 4096}, {{}, {}, {}}}; }
dp::ReduceRequest logits(int tokens) { return {tokens, 151936}; }

/// Times an operator. In the current build this also adds its row, beside the released build's
/// time.
template <class Input>
bool beside_released([[maybe_unused]] int place, const std::string& name,
                     const std::vector<Input>& inputs, bool (*call)(const Input&)) {
#ifdef RELEASED
  return bench::time(name + " in 1.0.0", inputs, call);
#else
  return bench::compare({place, name, name + " in 1.0.0", 1.25}, inputs, call);
#endif
}

const bool operators[] = {
    beside_released(40, "gather", jobs(h100, embedding), gather),
    beside_released(41, "gather, table in 3 segments", jobs(webgpu, embedding), gather),
    beside_released(42, "Ascend chunked", jobs(ascend_310p, layer), ascend),
    beside_released(43, "Ascend chunked, step searched", jobs(ascend_910b, layer), ascend),
    beside_released(44, "GPU chunked", jobs(h100, dense_layer), chunked),
    beside_released(45, "GEMM", jobs(h100, linear), gemm),
    beside_released(46, "GEMM, split K", jobs(h100, split_linear), gemm),
    beside_released(47, "GEMM, in pieces", jobs(webgpu_pieces, output_layer), gemm),
    beside_released(48, "elementwise", jobs(h100, add), elementwise),
    beside_released(49, "reduction", jobs(h100, logits), reduce),
};

#ifndef RELEASED

bool rms_norm(const Job<int>& job) {
  constexpr auto kernel = dp::Kernel{"rms_norm"}.with_group_size({256}).with_tile({1});
  constexpr auto fp16 = dp::ElementType::fp16;
  const int rows = job.request;
  const auto plan = dp::plan_problem(
      *job.policy, dp::Problem{kernel,
                               {rows},
                               {dp::reads("x", fp16, {rows, 4096}, {dp::along_x, dp::whole}),
                                dp::reads("weight", fp16, {4096}),
                                dp::writes("y", fp16, {rows, 4096}, {dp::along_x, dp::whole})}});
  use_each(dp::launches(*plan));
  return plan->empty();
}

/// Adds a row for an operator that is timed already, beside the unchecked line.
bool beside_unchecked(int place, const char* name) {
  bench::rows().push_back({place, name, bench::unchecked, 10});
  return true;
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
      h100, {{batch.cu_seqlens.size() - 1, batch.cu_seqlens.back(), 32, 128, 128}}, tables));
}

const char* const few_sequences = "packed plan, 1,000 sequences";

const bool registered[] = {
    bench::compare({39, "dispatch with three tensors", "elementwise in 1.0.0", 1},
                   jobs(h100, [](int rows) { return rows; }), rms_norm),
    beside_unchecked(50, "gather"),
    beside_unchecked(51, "gather, table in 3 segments"),
    beside_unchecked(52, "Ascend chunked"),
    beside_unchecked(53, "Ascend chunked, step searched"),
    bench::time(few_sequences, std::vector{Packed{1000}}, packed),
    bench::compare({120, "packed plan, 100,000 sequences", few_sequences, 0},
                   std::vector{Packed{100'000}}, packed),
};

#endif

}  // namespace
