// Lists what `choose_gemm` picks without options on a preset. With RECORD defined this is a
// program, which wrote gemm_released_choices.txt from the headers of version 1.0.0:
//
//     mkdir released && git archive 8eeae4d include | tar -x -C released
//     c++ -std=c++17 -DRECORD -Ireleased/include -x c++ tests/ops/gemm_released_choices.hpp
//     ./a.out >tests/ops/gemm_released_choices.txt
#pragma once

#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>
#include <string>

/// Gives the preset's name, and for each of 60 requests the candidate and its split, or a refusal.
inline std::string choices_on(const dispatchplan::devices::Preset& preset) {
  namespace dp = dispatchplan;
  const dp::Policy policy{*preset.limits, dp::IndexWidth::i32};
  std::string line = preset.name;
  int turn = 0;
  for (const auto type : {dp::ElementType::bf16, dp::ElementType::fp8_e4m3}) {
    dp::GemmKernels kernels = dp::default_gemm_kernels(type, type);
    for (dp::GemmKernel& kernel : kernels) {
      kernel.registers = 32 * (++turn % 8);
    }
    for (const auto& [n, k] :
         {std::pair{256, 7168}, {2048, 512}, {1280, 8192}, {4096, 4096}, {11008, 2048}}) {
      for (const int m : {1, 24, 100, 333, 1500, 4096}) {
        dp::GemmRequest request{m, n, k};
        request.a.type = request.b.type = type;
        request.reduction = m == 1 ? dp::ReductionOrder::batch_invariant
                                   : static_cast<dp::ReductionOrder>(++turn % 3);
        const auto choice = dp::choose_gemm(policy, request, kernels);
        line += choice ? ' ' + std::to_string(choice->index) + '/' + std::to_string(choice->split_k)
                       : " -";
      }
    }
  }
  return line;
}

#ifdef RECORD
#include <cstdio>

int main() {
  for (const auto& preset : dispatchplan::devices::all) {
    std::puts(choices_on(preset).c_str());
  }
}
#endif
