// Holds the numbers behind an estimate of a GEMM's time: the device's rates, and a few measured
// constants for each family of kernels. bench/gemm/calibrate.py fits the constants to your own
// kernels.
#pragma once

#include "rates.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Holds the measured constants from which the time of a GEMM kernel is estimated, if its
/// `GemmKernel::schedule` is unstated. The defaults are fitted to a plain Triton GEMM on an H100. A
/// *short* tile has fewer rows than `GemmRates::matrix_rows`.
struct GemmConstants {
  uint64_t latency_ns = 695;     ///< One trip to memory takes this long.
  uint64_t load_gb_per_s = 145;  ///< One core loads or stores with this bandwidth.
  /// The cache gives each core this bandwidth while all cores load.
  uint64_t cache_gb_per_s = 103;
  /// The cache gives this bandwidth to a single row of A. When M is not a multiple of `tile_m`, the
  /// padding rows reload real rows, so many groups load those few rows at once. Raise this if your
  /// kernel masks such loads.
  uint64_t hot_row_gb_per_s = 807;
  /// Each row of B wastes this much memory traffic for each K tile that a group loads.
  uint64_t row_overhead_bytes = 30;
  /// A short tile multiplies in this percentage of the time that the 16-bit rate would give.
  uint64_t short_tile_percent = 128;
  /// A short tile waits this long for each element of A that it loads.
  uint64_t short_tile_wait_ps = 49;
  /// In some of Triton's large groups, loads hold up the matrix units for this share of their time.
  uint64_t stall_percent = 49;
  /// Computing and memory traffic overlap, but take at least this percentage of their summed times.
  uint64_t contention_percent = 62;
  /// Each slice of a split K adds this time to the launch that sums them.
  uint64_t slice_ns = 257;
};

/// Holds the measured constants from which the time of a GEMM kernel is estimated, if it states a
/// `GemmKernel::schedule`. The defaults are fitted to CUTLASS's multistage kernels on an H100.
struct GemmScheduleConstants {
  /// Each launch adds this time. A split K pays it twice, to sum the slices or to zero the locks.
  uint64_t launch_ns = 692;
  uint64_t latency_ns = 764;  ///< One trip to memory takes this long.
  /// The products take this percentage of the time that the device's nominal rate would give.
  uint64_t matrix_percent = 148;
  /// The subgroups of a tile wait this long for each other at each K tile.
  uint64_t barrier_ns = 37;
  uint64_t load_gb_per_s = 218;  ///< One core loads A, or stores a tile, with this bandwidth.
  /// A core loads a byte of B in this share of the time for a byte of A. B is a weight, which comes
  /// from memory, while A was just written and comes from the cache.
  uint64_t b_load_percent = 223;
  /// The cache gives each core this bandwidth while all cores load.
  uint64_t cache_gb_per_s = 98;
  /// Computing and memory traffic overlap, but take at least this percentage of their summed times.
  uint64_t contention_percent = 71;
  /// Each slice of a parallel split adds this time to the launch that sums them.
  uint64_t slice_ns = 234;
  /// Each slice of a serial split takes this long to hand on a tile's lock.
  uint64_t lock_ns = 1719;
  /// Each row that only pads a tile occupies the cache this long for each K tile. A tensor copy
  /// engine is slow to fill such rows with zeros, while a masked load costs nothing.
  uint64_t padding_row_ps = 0;
  /// This many neighbouring groups run so closely together that the cache serves their loads of the
  /// same rows once. With 0 or 1, each group's loads count in full.
  uint64_t merged_groups = 0;
};

namespace detail {

/// Gives the constants that are fitted to CUTLASS's Hopper kernels on an H100. None of those
/// kernels has a parallel split, so `slice_ns` stays that of the multistage kernels.
constexpr GemmScheduleConstants specialized_constants() noexcept {
  GemmScheduleConstants constants;
  constants.launch_ns = 1252;
  constants.latency_ns = 890;
  constants.matrix_percent = 100;
  constants.barrier_ns = 44;
  constants.load_gb_per_s = 147;
  constants.b_load_percent = 100;
  constants.cache_gb_per_s = 70;
  constants.contention_percent = 72;
  constants.lock_ns = 1396;
  constants.padding_row_ps = 64;
  constants.merged_groups = 10;
  return constants;
}

}  // namespace detail

/// Holds all that an estimate knows beyond the policy's limits. `gemm_options(device).model` is the
/// one for a device.
struct GemmModel {
  GemmRates rates = {};                   ///< The device's nominal rates.
  GemmConstants constants = {};           ///< The constants for `GemmSchedule::unstated`.
  GemmScheduleConstants multistage = {};  ///< The constants for `GemmSchedule::multistage`.
  /// The constants for `GemmSchedule::pingpong` and `cooperative`. The defaults are fitted to
  /// CUTLASS's Hopper kernels on an H100.
  GemmScheduleConstants specialized = detail::specialized_constants();
};

namespace detail {

constexpr void check_model(Checks& checks, const GemmModel& model) noexcept {
  checks.positive("memory_gb_per_s", model.rates.memory_gb_per_s);
  checks.positive("gflops_16_bit", model.rates.gflops_16_bit);
  checks.positive("gflops_8_bit", model.rates.gflops_8_bit);
  checks.positive("cores", model.rates.cores);
  checks.positive("load_gb_per_s", model.constants.load_gb_per_s);
  checks.positive("cache_gb_per_s", model.constants.cache_gb_per_s);
  checks.positive("hot_row_gb_per_s", model.constants.hot_row_gb_per_s);
  checks.positive("multistage.load_gb_per_s", model.multistage.load_gb_per_s);
  checks.positive("multistage.cache_gb_per_s", model.multistage.cache_gb_per_s);
  checks.positive("specialized.load_gb_per_s", model.specialized.load_gb_per_s);
  checks.positive("specialized.cache_gb_per_s", model.specialized.cache_gb_per_s);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
