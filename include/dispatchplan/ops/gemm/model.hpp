// Holds the numbers behind an estimate of a GEMM's time: the device's rates, and a few measured
// constants for each family of kernels. bench/gemm/calibrate.py fits the constants to your own.
#pragma once

#include "../../device/rates.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The measured constants for kernels that state no schedule. The defaults are fitted to a plain
/// Triton GEMM on an H100.
struct GemmConstants {
  /// The latency of one trip to memory.
  uint64_t latency_ns = 695;
  /// The bandwidth with which one core loads or stores.
  uint64_t load_gb_per_s = 145;
  /// The cache's bandwidth to each core while all cores load.
  uint64_t cache_gb_per_s = 103;
  /// The cache's bandwidth to one row of A. A tile's padding rows load real rows again, so those
  /// are read very often. Raise this for a kernel that masks the loads of its padding.
  uint64_t hot_row_gb_per_s = 807;
  /// The memory traffic that each row of B wastes in each step through K.
  uint64_t row_overhead_bytes = 30;
  /// The time of the products in a tile shorter than `matrix_rows`, as a share of the 16-bit time.
  uint64_t short_tile_percent = 128;
  /// The time that a tile shorter than `matrix_rows` waits for each element of A in a step.
  uint64_t short_tile_wait_ps = 49;
  /// The share of a step's load time for which a group that stalls holds up the matrix units.
  uint64_t stall_percent = 49;
  /// Two activities that overlap take at least this share of the sum of their times.
  uint64_t contention_percent = 62;
  /// The time that each slice of K adds to the launch that sums the partials.
  uint64_t slice_ns = 257;
};

/// The measured constants for kernels that state a schedule. The defaults are fitted to CUTLASS's
/// multistage kernels on an H100.
struct GemmScheduleConstants {
  /// The time that a launch adds. A split pays it twice, to sum the partials or to zero the locks.
  uint64_t launch_ns = 709;
  /// The latency of one trip to memory.
  uint64_t latency_ns = 774;
  /// The time of a step's products, as a share of their time at the device's nominal rate.
  uint64_t matrix_percent = 148;
  /// The time that the subgroups which share a tile lose in each step, waiting for each other.
  uint64_t barrier_ns = 69;
  /// The bandwidth with which one core loads or stores.
  uint64_t load_gb_per_s = 167;
  /// The cache's bandwidth to each core while all cores load.
  uint64_t cache_gb_per_s = 104;
  /// Two activities that overlap take at least this share of the sum of their times.
  uint64_t contention_percent = 68;
  /// The time that each slice of a parallel split adds to the launch that sums the partials.
  uint64_t slice_ns = 267;
  /// The time that each slice of a serial split takes to pass its tile's lock to the next.
  uint64_t lock_ns = 1750;
  /// The cache's time for each row that pads a tile, in each step. A tensor copy engine is slow to
  /// fill such rows with zeros, while a masked load costs nothing.
  uint64_t padding_row_ps = 0;
  /// The number of neighbouring groups that run so closely in step that the cache serves their
  /// loads of the same rows once. With 0 or 1, each group's loads count in full.
  uint64_t merged_groups = 0;
};

/// Says where an estimate on an AMD preset learns how many groups a core holds.
enum class GemmAmdCores : uint8_t {
  /// The estimate uses `GemmRates`, as version 1.0 did, whose AMD presets had no `Limits::core`.
  /// A batch-invariant caller so keeps its kernels, and with them its bits.
  assumed,
  from_limits,  ///< The estimate uses `Limits::core`, as on any other device.
};

/// All that an estimate knows beyond the policy's limits. `gemm_options` makes one for a device.
struct GemmModel {
  GemmRates rates = {};                   ///< The device's nominal rates.
  GemmConstants constants = {};           ///< The constants of kernels without a schedule.
  GemmScheduleConstants multistage = {};  ///< The constants of multistage kernels.
  /// The constants of ping-pong and cooperative kernels, which are both warp-specialized. The
  /// defaults are fitted to CUTLASS's Hopper kernels on an H100.
  GemmScheduleConstants specialized = {1550, 870, 100, 43, 147, 67, 68, 250, 1220, 63, 10};
  /// Estimates on an AMD preset count resident groups in this way.
  GemmAmdCores amd_cores = GemmAmdCores::assumed;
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

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
