// Computes the terms of the estimate for a GEMM kernel that states no schedule, such as Triton's.
#pragma once

#include "timeline.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Computes the terms of kernels without a schedule, for one job. timeline.hpp gives the units.
struct PlainTerms {
  static constexpr uint64_t cache_line_bytes = 128;
  /// B is read from memory once for this many rows of tiles, unless it stays in the cache.
  static constexpr uint64_t band_tiles = 8;
  /// This many subgroups issue a matrix instruction together.
  static constexpr uint64_t lockstep_subgroups = 4;

  const GemmJob& job;
  const GemmConstants& constants;

  uint64_t latency = times(constants.latency_ns, 1000);
  uint64_t load_fs = byte_fs(constants.load_gb_per_s);
  uint64_t cache_fs = byte_fs(times(job.cores, constants.cache_gb_per_s));
  uint64_t short_matrix_fs =
      percent_of(job.multiply_add_fs(larger(larger(job.a_bits, job.b_bits), uint64_t{16})),
                 constants.short_tile_percent);
  /// The femtoseconds in which a column of tiles loads one row of padding. Such a row reloads one
  /// of the M real rows of A, so the smaller M is, the more the loads contend.
  uint64_t padding_fs =
      times(times(job.batch, job.k, job.a_bits) / 8, byte_fs(constants.hot_row_gb_per_s)) /
      larger(job.m, uint64_t{1});
  uint64_t b_step_overhead_bytes = times(job.batch, job.n, constants.row_overhead_bytes);
  bool b_stays_cached = times(job.n, job.k, job.b_bits) / 8 <= job.rates.cache_bytes;
  uint64_t slice_time = times(constants.slice_ns, 1000) + job.partial_time;

  /// The bytes that it costs to load one row of a K tile. A row that is shorter than a cache line
  /// also pays for half of the rest of that line.
  static constexpr uint64_t loaded_row_bytes(uint64_t tile_k, uint64_t bits) noexcept {
    const uint64_t bytes = times(tile_k, bits) / 8;
    return larger(bytes, (bytes + cache_line_bytes) / 2);
  }

  /// Whether the tile is too short for the fast matrix instruction.
  [[nodiscard]] constexpr bool is_short(const GemmKernel& kernel) const noexcept {
    return instruction_rows(kernel) < job.rates.matrix_rows;
  }

  /// Whether loads hold up the matrix units. This is a trait of Triton's code, and not of the card.
  /// It shows only in groups of more than four subgroups: with an unsplit K if `tile_n` exceeds
  /// `tile_m`, and with a split K otherwise.
  [[nodiscard]] constexpr bool stalls(const GemmKernel& kernel, bool is_split) const noexcept {
    const bool is_wide = kernel.tile_n.unchecked() > kernel.tile_m.unchecked();
    const bool is_large =
        kernel.threads.unchecked() > times(job.limits.subgroup_size, lockstep_subgroups);
    return is_large && is_wide != is_split;
  }

  [[nodiscard]] constexpr GemmCost cost(const GemmKernel& kernel) const noexcept {
    const uint64_t tile_m = kernel.tile_m.unchecked();
    const uint64_t tile_n = kernel.tile_n.unchecked();
    const uint64_t tile_k = kernel.tile_k.unchecked();
    const uint64_t tiles_m = clustered_tiles(job.m, tile_m, kernel.cluster_m.unchecked());
    const uint64_t tiles_n = clustered_tiles(job.n, tile_n, kernel.cluster_n.unchecked());
    const uint64_t step_bytes = times(tile_m, loaded_row_bytes(tile_k, job.a_bits)) +
                                times(tile_n, loaded_row_bytes(tile_k, job.b_bits));
    GemmCost result;
    result.tiles = times(tiles_m, tiles_n, job.batch);
    result.steps = divide_up(job.k, tile_k);
    result.load = time_of(step_bytes, load_fs);
    result.matrix =
        time_of(times(tile_m, tile_n, tile_k), is_short(kernel) ? short_matrix_fs : job.matrix_fs);
    result.contention_percent = constants.contention_percent;
    result.any_split = latency + job.c_time;
    result.slice = slice_time;

    const uint64_t all_steps = times(result.tiles, result.steps);
    const uint64_t cache = time_of(times(all_steps, step_bytes), cache_fs) +
                           time_of(times(padding(job.m, tiles_m, tile_m), tiles_n), padding_fs);
    const uint64_t b_passes = b_stays_cached ? 1 : divide_up(tiles_m, band_tiles);
    const uint64_t b_pass_bytes = job.b_bytes + times(result.steps, b_step_overhead_bytes);
    const uint64_t b_time = time_of(times(b_pass_bytes, b_passes), job.memory_fs);
    result.traffic = overlap(cache, job.a_time + b_time + job.c_time, result.contention_percent);

    // At best the K tiles spread evenly over the cores, which fill their stages and store only
    // once.
    const uint64_t work =
        times(larger(result.matrix, result.load), divide_up(all_steps, job.cores));
    const uint64_t ends = 2 * latency + times(kernel.stages.unchecked(), result.load);
    result.bound = overlap(work + ends, result.traffic, result.contention_percent);
    return result;
  }

  [[nodiscard]] constexpr GemmPace pace(const GemmKernel& kernel, const GemmCost& cost,
                                        bool is_split) const noexcept {
    const uint64_t tile_m = kernel.tile_m.unchecked();
    const uint64_t ahead = larger(kernel.stages.unchecked() - 1, uint64_t{1});
    // Without matrix units, the same threads load and multiply, so the two times add up.
    const uint64_t unit_stall = stalls(kernel, is_split) ? constants.stall_percent : 0;
    const uint64_t stall_percent = job.rates.matrix_rows > 1 ? unit_stall : 100;
    const uint64_t element_wait = is_short(kernel) ? constants.short_tile_wait_ps : 0;
    const uint64_t tile_bits =
        times(tile_m, kernel.tile_n.unchecked(), is_split ? job.partial_bits : job.c_bits);
    GemmPace result;
    result.busy = larger(cost.matrix + percent_of(cost.load, stall_percent), cost.load);
    result.wait = result.busy / ahead + times(tile_m, kernel.tile_k.unchecked(), element_wait);
    result.least_step = (latency + result.busy + result.wait) / ahead;
    result.ramp = latency + times(cost.load + result.wait, kernel.stages.unchecked());
    result.store = latency + time_of(tile_bits / 8, load_fs);
    return result;
  }
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
