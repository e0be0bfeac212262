// Says how fast a device is, as its data sheet states it.
#pragma once

#include "../../device/limits.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Holds a device's nominal rates, from its data sheet, for estimates of a GEMM's time. The
/// defaults assume a mid-range card without matrix units, since an API such as WebGPU reports no
/// rates. Replace those that you know.
struct GemmRates {
  uint64_t memory_gb_per_s = 400;  ///< The device's memory has this bandwidth.
  uint64_t cache_bytes = 4194304;  ///< The last cache, which all cores share, has this size.
  /// The device multiplies dense 16-bit matrices at this rate, and wider types slower in
  /// proportion.
  uint64_t gflops_16_bit = 10000;
  /// The device multiplies at this rate if neither A nor B is wider than 8 bits.
  uint64_t gflops_8_bit = 10000;
  /// The rows of the matrix instruction, which a tile needs to reach those rates. A device without
  /// matrix units has 1.
  uint64_t matrix_rows = 1;

  uint64_t cores = 32;  ///< An estimate assumes this many cores if `Limits::cores` is 0.
  /// An estimate assumes that a core holds this many threads, if `Limits::core` is unknown.
  uint64_t core_threads = 1024;
  /// An estimate assumes that a core has this much shared memory, if `Limits::core` is unknown.
  uint64_t core_shared_bytes = 65536;
};

/// Holds the published rates of some well-known cards, among which `gemm_options` picks. The
/// estimates have been compared with timings only on the H100 and the H200.
namespace gemm_rates {

/// A device whose own rates are unknown is taken for a mid-range card without matrix units.
DISPATCHPLAN_DETAIL_CONSTANT GemmRates assumed = {};

/// The rates of the H100 80GB HBM3.
DISPATCHPLAN_DETAIL_CONSTANT GemmRates h100 = {3350, 52428800, 989000, 1979000,
                                               64,   132,      2048,   233472};
/// The rates of the H200, on which only Triton's kernels were timed.
DISPATCHPLAN_DETAIL_CONSTANT GemmRates h200 = {4800, 62914560, 989000, 1979000,
                                               64,   132,      2048,   233472};

/// The rates of the A100 80GB SXM. The card has no fp8, so its 8-bit rate is that of int8.
DISPATCHPLAN_DETAIL_CONSTANT GemmRates a100 = {2039, 41943040, 312000, 624000,
                                               16,   108,      2048,   167936};
/// The rates of the RTX 4090.
DISPATCHPLAN_DETAIL_CONSTANT GemmRates rtx_4090 = {1008, 75497472, 165200, 330300,
                                                   16,   128,      1536,   102400};
/// The rates of the MI300X.
DISPATCHPLAN_DETAIL_CONSTANT GemmRates mi300x = {5300, 268435456, 1307400, 2614900,
                                                 16,   304,       2048,    65536};

}  // namespace gemm_rates

namespace detail {

/// Gives the rates of the best-known card of a device's architecture. Any other CUDA or AMD
/// card, and any device whose cores are known, borrows the H100's, which are a better guess than
/// those without matrix units.
constexpr GemmRates likely_rates(const Limits& device) noexcept {
  if (device.architecture == "sm_80") return gemm_rates::a100;
  if (device.architecture == "sm_89") return gemm_rates::rtx_4090;
  if (device.architecture == "gfx942") return gemm_rates::mi300x;
  const char* const name = device.architecture.c_str();
  const char family[] = {name[0], name[1], name[2], '\0'};
  const bool is_card = same_text(family, "sm_") || same_text(family, "gfx");
  return is_card || device.core.max_threads != 0 ? gemm_rates::h100 : gemm_rates::assumed;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
