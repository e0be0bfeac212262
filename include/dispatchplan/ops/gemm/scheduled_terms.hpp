// Computes the terms of the estimate for a GEMM kernel that states its schedule, as CUTLASS's
// kernels do. The order of the tiles is taken to be CUTLASS's default for that schedule.
#pragma once

#include "timeline.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Computes the terms of kernels with a schedule, for one job. timeline.hpp gives the units.
struct ScheduledTerms {
  const GemmJob& job;
  const GemmScheduleConstants& constants;

  uint64_t launch = times(constants.launch_ns, 1000);
  uint64_t latency = times(constants.latency_ns, 1000);
  uint64_t barrier = times(constants.barrier_ns, 1000);
  uint64_t matrix_fs = percent_of(job.matrix_fs, constants.matrix_percent);
  uint64_t load_fs = byte_fs(constants.load_gb_per_s);
  uint64_t cache_fs = byte_fs(times(job.cores, constants.cache_gb_per_s));
  uint64_t memory_time = job.a_time + time_of(job.b_bytes, job.memory_fs) + job.c_time;
  uint64_t parallel_slice = times(constants.slice_ns, 1000) + job.partial_time;
  uint64_t serial_slice = times(constants.lock_ns, 1000) + time_of(job.partial_bytes, cache_fs);

  /// The columns of groups that a multistage kernel launches without a tile. With the swizzle width
  /// of 8 that the fitted kernels have, CUTLASS rounds 3 to 5 columns of tiles up to a multiple of
  /// 4, and 6 or more up to a multiple of 8.
  static constexpr uint64_t idle_columns(uint64_t tiles_n) noexcept {
    if (tiles_n < 3) return 0;
    return tiles_n < 6 ? (4 - tiles_n % 4) % 4 : (8 - tiles_n % 8) % 8;
  }

  /// The time in which one core loads or stores a tile of the output.
  [[nodiscard]] constexpr uint64_t tile_time(const GemmKernel& kernel,
                                             uint64_t bits) const noexcept {
    return time_of(times(kernel.tile_m.unchecked(), kernel.tile_n.unchecked(), bits) / 8, load_fs);
  }

  /// The bytes that the cache serves, where `a` and `b` count each operand once for each cluster
  /// that reads it.
  [[nodiscard]] constexpr uint64_t served_bytes(const GemmKernel& kernel, uint64_t tiles_m,
                                                uint64_t tiles_n, uint64_t a,
                                                uint64_t b) const noexcept {
    if (constants.merged_groups <= 1 || has_cluster(kernel)) return a + b;
    // Neighbouring groups walk along the side with fewer tiles. Each pair of them shares its rows
    // of the other operand. If that side is short, the neighbours also come back to the same rows.
    const bool walks_m = kernel.swap_ab ? tiles_m <= tiles_n : tiles_m < tiles_n;
    const uint64_t side = smaller(tiles_m, tiles_n);
    const uint64_t walked = walks_m ? a : b;
    const uint64_t shared = walks_m ? b : a;
    return (side < constants.merged_groups ? times(walked, side) / constants.merged_groups
                                           : walked) +
           (side > 1 ? shared / 2 : shared);
  }

  /// The time in which the cache serves the whole job. The groups of a cluster share their loads.
  [[nodiscard]] constexpr uint64_t cache_time(const GemmKernel& kernel, uint64_t tiles_m,
                                              uint64_t tiles_n, uint64_t steps) const noexcept {
    const uint64_t a_reads = tiles_n / kernel.cluster_n.unchecked();
    const uint64_t b_reads = tiles_m / kernel.cluster_m.unchecked();
    const uint64_t bytes = served_bytes(kernel, tiles_m, tiles_n, times(job.a_bytes, a_reads),
                                        times(job.b_bytes, b_reads));
    const uint64_t padding_rows =
        times(padding(job.m, tiles_m, kernel.tile_m.unchecked()), a_reads) +
        times(padding(job.n, tiles_n, kernel.tile_n.unchecked()), b_reads);
    return time_of(bytes, cache_fs) +
           times(times(padding_rows, job.batch), steps, constants.padding_row_ps);
  }

  /// The time in which a group multiplies one K tile, with the barrier that follows.
  [[nodiscard]] constexpr uint64_t matrix_time(const GemmKernel& kernel) const noexcept {
    // A warp-specialized kernel has only the full matrix instruction, however short its tile is.
    const uint64_t least_rows =
        kernel.schedule == GemmSchedule::multistage ? 1 : job.rates.matrix_rows;
    const uint64_t rows = larger(instruction_rows(kernel), least_rows);
    const uint64_t columns = (kernel.swap_ab ? kernel.tile_m : kernel.tile_n).unchecked();
    // Each team of a ping-pong kernel has a tile to itself, and so waits for no other.
    return time_of(times(rows, columns, kernel.tile_k.unchecked()), matrix_fs) +
           (kernel.schedule == GemmSchedule::pingpong ? 0 : barrier);
  }

  [[nodiscard]] constexpr GemmCost cost(const GemmKernel& kernel) const noexcept {
    const bool is_multistage = kernel.schedule == GemmSchedule::multistage;
    const uint64_t tile_m = kernel.tile_m.unchecked();
    const uint64_t tile_n = kernel.tile_n.unchecked();
    const uint64_t tiles_m = clustered_tiles(job.m, tile_m, kernel.cluster_m.unchecked());
    const uint64_t tiles_n = clustered_tiles(job.n, tile_n, kernel.cluster_n.unchecked());
    const uint64_t column_bits =
        times(tile_m, job.a_bits) + percent_of(times(tile_n, job.b_bits), constants.b_load_percent);
    GemmCost result;
    result.tiles = times(tiles_m, tiles_n, job.batch);
    if (is_multistage) {
      result.idle_tiles = kernel.swap_ab ? times(idle_columns(tiles_m), tiles_n, job.batch)
                                         : times(idle_columns(tiles_n), tiles_m, job.batch);
    }
    result.steps = divide_up(job.k, kernel.tile_k.unchecked());
    result.load = time_of(times(column_bits, kernel.tile_k.unchecked()) / 8, load_fs);
    result.matrix = matrix_time(kernel);
    result.traffic = larger(cache_time(kernel, tiles_m, tiles_n, result.steps), memory_time);
    result.contention_percent = constants.contention_percent;
    result.launch = launch;
    if (kernel.split == GemmSplit::serial) {
      // The slices of a tile take turns to load its running sum and to store it again.
      result.any_split = launch;
      result.slice = serial_slice + 2 * tile_time(kernel, job.partial_bits);
    } else {
      result.any_split = launch + job.c_time;
      result.slice = parallel_slice;
    }

    // At best the K tiles spread evenly over the cores, which wait for memory only at both ends.
    const uint64_t work = times(divide_up(times(result.tiles, result.steps), job.cores),
                                is_multistage ? result.matrix : larger(result.matrix, result.load));
    result.bound = launch + overlap(work + 2 * latency, result.traffic, result.contention_percent);
    return result;
  }

  [[nodiscard]] constexpr GemmPace pace(const GemmKernel& kernel,
                                        const GemmCost& cost) const noexcept {
    GemmPace result;
    if (kernel.schedule == GemmSchedule::multistage) {
      // The threads that multiply also issue the loads, and meanwhile another group may multiply.
      result.busy = cost.matrix;
      result.wait = cost.load;
    } else {
      result.busy = larger(cost.matrix, cost.load);
    }
    result.least_step =
        (latency + result.busy) / larger(kernel.stages.unchecked() - 1, uint64_t{1});
    // A tile begins with one trip to memory and ends with another. In a ping-pong kernel, one team
    // multiplies while the other makes those trips and stores, so a core pays for them only once.
    const uint64_t store = tile_time(kernel, job.c_bits);
    if (kernel.schedule == GemmSchedule::pingpong) {
      result.once = 2 * latency + store;
    } else {
      result.ramp = 2 * latency;
      result.store = store;
    }
    return result;
  }
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
