// The promise for the GEMM choice: whatever the rates, it gives a kernel that can be planned.
#pragma once

#include <dispatchplan/text/gemm_choice.hpp>

#include "gemm_promise.hpp"

namespace promise {

inline Outcome gemm_choice(Source& source) {
  const dp::Policy policy = draw_policy(source);
  dp::GemmRequest request = draw_gemm(source);
  if (source.one_in(2)) request.split_k = {};
  dp::GemmKernels kernels;
  for (uint64_t rest = 1 + source.below(3); rest > 0; --rest) {
    kernels.push_back(source.one_in(2) ? draw_kernel(source) : draw_described_kernel(source));
  }
  dp::GemmChoiceOptions options{
      {source.one_in(2) ? dp::gemm_rates::h100 : dp::gemm_rates::assumed}};
  uint64_t words[sizeof options.model / sizeof(uint64_t)];  // Every rate and constant.
  std::memcpy(words, &options.model, sizeof words);
  while (source.wild()) {
    words[source.below(std::size(words))] = source.raw();
  }
  std::memcpy(static_cast<void*>(&options.model), words, sizeof words);
  if (source.one_in(2)) options.splits = {source.size(1, 4), source.size(1, 16)};

  const auto ranking = dp::rank_gemm(policy, request, kernels, source.size(1, 3), options);
  described(source, ranking);
  if (!ranking) return refused(source, ranking.error());
  PROMISE(ranking->size() >= 1);
  PROMISE(std::is_sorted(ranking->begin(), ranking->end(), [](const auto& a, const auto& b) {
    return a.picoseconds < b.picoseconds;
  }));
  const dp::GemmChoice& choice = (*ranking)[static_cast<uint32_t>(source.below(ranking->size()))];
  request.split_k = choice.split_k;
  request.has_zero_kernel = true;
  const auto plan = dp::plan_gemm(policy, request, kernels[choice.index]);
  PROMISE(plan && plan->split_k == choice.split_k);
  return checked(source, policy, plan);
}

}  // namespace promise
