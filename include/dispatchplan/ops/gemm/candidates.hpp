// The kernels among which `choose_gemm` chooses, its options, and the choice that it gives.
#pragma once

#include "model.hpp"
#include "request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// One call chooses among at most this many kernels, and refuses more.
inline constexpr uint32_t max_gemm_candidates = 64;
/// One call tries at most this many values of `split_k`, and refuses a longer list.
inline constexpr uint32_t max_gemm_splits = 16;
/// A ranking holds at most this many choices, and a call that asks for more is refused.
inline constexpr uint32_t max_gemm_ranked = 8;

/// Lists the kernels that an engine has. Make it from braces, or as `GemmKernels{first, last}`.
using GemmKernels = List<GemmKernel, max_gemm_candidates>;

/// Says how `choose_gemm` chooses. To change one option, start from `gemm_options(device)`.
struct GemmChoiceOptions {
  GemmModel model = {};  ///< The rates and the constants from which times are estimated.
  /// The values of `split_k` to try, in any order, unless the request pins `split_k` or has no
  /// reduction. The smallest is always tried, and a short K may get fewer slices from it. Any other
  /// value is passed over if it would leave a slice empty or its partials would exceed the
  /// workspace cap.
  List<Size, max_gemm_splits> splits = {1, 2, 3, 4, 6, 8, 16};
  Size invariant_m = 64;  ///< A batch-invariant choice is made for this M, whatever the real one.
};

/// Gives the options for a device: the shipped constants, and the rates of the best-known card of
/// its architecture. That is the A100 for sm_80, the RTX 4090 for sm_89, the MI300X for gfx942, and
/// the H100 for any other CUDA or AMD architecture. Other devices get `gemm_rates::assumed`. An
/// H200 has the limits of an H100, so set `model.rates` for it, as for any card that you know.
[[nodiscard]] constexpr GemmChoiceOptions gemm_options(const Limits& device) noexcept {
  GemmChoiceOptions options;
  options.model.rates = detail::likely_rates(device);
  return options;
}

/// Holds a chosen kernel and its split. `plan_gemm` accepts the request with this kernel and this
/// `split_k`, provided that it says `has_zero_kernel` if the split is atomic or serial.
struct GemmChoice {
  uint32_t index = 0;      ///< The kernel has this place among the candidates, counted from 0.
  GemmKernel kernel = {};  ///< This is a copy of the chosen candidate.
  uint64_t split_k = 0;    ///< K is split into this many slices, none of which is empty.
  /// `estimate_gemm` gives this time. For a batch-invariant choice it is the time at `invariant_m`.
  uint64_t picoseconds = 0;
};

/// Lists choices of different kernels, the fastest first. Among equals, kernels without a schedule
/// come first, in the order of the candidates. The others follow in an order that only their fields
/// decide.
using GemmRanking = detail::PlannedList<GemmChoice, max_gemm_ranked>;

/// Gives candidates for an engine that generates its kernels, with shared memory for every stage of
/// A's and B's tiles. For any types, some can run on every GPU preset. Registers are left unknown.
[[nodiscard]] constexpr GemmKernels default_gemm_kernels(ElementType a, ElementType b) noexcept {
  GemmKernels kernels = {
      // For 100 KiB of shared memory or more.
      {16, 32, 128, 4, 64},
      {16, 32, 256, 4, 64},
      {16, 64, 128, 4, 128},
      {16, 128, 128, 4, 128},
      {64, 32, 128, 5, 128},
      {64, 64, 64, 4, 128},
      {64, 64, 128, 4, 128},
      {64, 128, 64, 4, 128},
      {64, 128, 128, 4, 128},
      {128, 128, 64, 3, 128},
      {128, 128, 64, 5, 256},
      {128, 256, 64, 4, 256},
      {256, 128, 64, 4, 256},
      // For 16 to 64 KiB.
      {16, 32, 64, 2, 64},
      {16, 32, 16, 2, 64},
      {32, 32, 32, 2, 128},
      {64, 64, 16, 2, 128},
      {64, 64, 32, 2, 128},
      {128, 128, 32, 2, 256},
  };
  for (GemmKernel& kernel : kernels) {
    const Size column_bits = kernel.tile_m * bits_of(a) + kernel.tile_n * bits_of(b);
    kernel.shared_bytes = ceil_div(kernel.stages * kernel.tile_k * column_bits, 8);
  }
  return kernels;
}

DISPATCHPLAN_END_NAMESPACE
