// An estimate of a GEMM's time, from facts of the device and a few constants, in integers.
#pragma once

#include "plan.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// A device's nominal rates, from its data sheet. The defaults assume a mid-range card without
/// matrix units, since an API such as WebGPU reports no rates. Replace those that you know.
struct GemmRates {
  uint64_t memory_gb_per_s = 400;
  uint64_t cache_bytes = 4194304;  ///< The size of the last cache, which all cores share.
  uint64_t gflops_16_bit = 10000;  ///< The dense rate. Wider types are slower in proportion.
  uint64_t gflops_8_bit = 10000;   ///< The rate where neither A nor B is wider than 8 bits.
  /// The least `tile_m` that reaches those rates. A device without matrix units has 1.
  uint64_t matrix_rows = 1;

  // An estimate uses the next three fields where the limits lack `cores` or `core`.
  uint64_t cores = 32;
  uint64_t core_threads = 1024;
  uint64_t core_shared_bytes = 65536;
};

namespace gemm_rates {

/// The rates to assume for a device whose own are unknown.
inline constexpr GemmRates assumed = {};

/// The nominal rates of the H100 80GB HBM3 and of the H200.
inline constexpr GemmRates h100 = {3350, 52428800, 989000, 1979000, 64, 132, 2048, 233472};
inline constexpr GemmRates h200 = {4800, 62914560, 989000, 1979000, 64, 132, 2048, 233472};

}  // namespace gemm_rates

/// The measured constants of the GEMM estimate. The defaults are fitted to a plain Triton GEMM on
/// an H100, and bench/gemm/calibrate.py fits them to other kernels and cards.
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

/// All that an estimate knows beyond the policy's limits: `GemmModel{gemm_rates::h100}`.
struct GemmModel {
  GemmRates rates = {};
  GemmConstants constants = {};
};

// Times are in picoseconds, and a rate is held as the femtoseconds of one unit. `Size` would take
// most of the time here, so the arithmetic saturates instead: every term of a sum comes from
// `times`, and no sum has 16 terms.
namespace detail {

inline constexpr uint64_t saturated = uint64_t{1} << 60;
/// Estimates stop here, at 19 minutes, before saturation can lift a bound above one.
inline constexpr uint64_t longest_time = uint64_t{1} << 50;

inline constexpr uint64_t cache_line_bytes = 128;
/// This many rows of tiles share one pass over B.
inline constexpr uint64_t band_tiles = 8;
/// This many subgroups issue a matrix instruction together.
inline constexpr uint64_t lockstep_subgroups = 4;

/// Gives a * b, or `saturated` if that is less.
constexpr uint64_t times(uint64_t a, uint64_t b) noexcept {
  const bool fits = (a | b) >> 30 == 0 || b == 0 || a <= saturated / b;
  return fits ? a * b : saturated;
}

constexpr uint64_t times(uint64_t a, uint64_t b, uint64_t c) noexcept {
  return times(times(a, b), c);
}

constexpr uint64_t time_of(uint64_t units, uint64_t unit_fs) noexcept {
  return times(units, unit_fs) / 1000;
}

constexpr uint64_t percent_of(uint64_t whole, uint64_t percent) noexcept {
  return times(whole, percent) / 100;
}

constexpr uint64_t byte_fs(uint64_t gb_per_s) noexcept {
  return divide_up(uint64_t{1000000}, gb_per_s);
}

/// The bytes that one row of a step costs to load. A row that is shorter than a cache line also
/// pays for half of the rest of that line.
constexpr uint64_t loaded_row_bytes(uint64_t tile_k, uint64_t bits) noexcept {
  const uint64_t bytes = times(tile_k, bits) / 8;
  return larger(bytes, (bytes + cache_line_bytes) / 2);
}

constexpr void check_model(Checks& checks, const GemmModel& model) noexcept {
  checks.positive("memory_gb_per_s", model.rates.memory_gb_per_s);
  checks.positive("gflops_16_bit", model.rates.gflops_16_bit);
  checks.positive("gflops_8_bit", model.rates.gflops_8_bit);
  checks.positive("cores", model.rates.cores);
  checks.positive("load_gb_per_s", model.constants.load_gb_per_s);
  checks.positive("cache_gb_per_s", model.constants.cache_gb_per_s);
  checks.positive("hot_row_gb_per_s", model.constants.hot_row_gb_per_s);
}

/// The cost of one kernel on one job, whatever its split. A step is one `tile_k` of one group.
struct GemmCost {
  uint64_t tiles = 0;
  uint64_t steps = 0;    ///< The steps that one tile takes through all of K.
  uint64_t load = 0;     ///< The time of one step's loads.
  uint64_t matrix = 0;   ///< The time of one step's products.
  uint64_t traffic = 0;  ///< The time of the whole job in the cache and memory.
  uint64_t bound = 0;    ///< No split's estimate is lower, even without `sum_time`.
};

/// How fast one group works.
struct GemmPace {
  uint64_t busy = 0;        ///< The part of a step in which the group has the core to itself.
  uint64_t wait = 0;        ///< The rest, in which other groups may use the core.
  uint64_t least_step = 0;  ///< The shortest step that latency allows with all stages in flight.
  uint64_t ramp = 0;        ///< The time until the group's stages are full.
  uint64_t store = 0;
};

/// The terms that all kernels' estimates for one request share, so that they are computed once. The
/// limits, the request and the model must be valid.
struct GemmJob {
  const Limits& limits;
  const GemmRequest& request;
  const GemmModel& model;

  uint64_t m = request.m.value();
  uint64_t n = request.n.value();
  uint64_t k = request.k.value();
  uint64_t batch = request.batch.value();
  uint64_t outputs = times(batch, m, n);
  uint64_t a_bits = bits_of(request.a.type);
  uint64_t b_bits = bits_of(request.b.type);
  uint64_t c_bits = bits_of(request.c.type);
  uint64_t partial_bits = bits_of(request.partial_type);
  uint64_t cores = limits.cores != 0 ? limits.cores : model.rates.cores;

  uint64_t latency = times(model.constants.latency_ns, 1000);
  uint64_t memory_fs = byte_fs(model.rates.memory_gb_per_s);
  uint64_t load_fs = byte_fs(model.constants.load_gb_per_s);
  uint64_t cache_fs = byte_fs(times(cores, model.constants.cache_gb_per_s));
  uint64_t matrix_fs = multiply_add_fs(larger(a_bits, b_bits));
  uint64_t short_matrix_fs =
      percent_of(multiply_add_fs(larger(larger(a_bits, b_bits), uint64_t{16})),
                 model.constants.short_tile_percent);
  /// The time to load one row of padding in one column of tiles. The M real rows share that load.
  uint64_t padding_fs =
      times(times(batch, k, a_bits) / 8, byte_fs(model.constants.hot_row_gb_per_s)) /
      larger(m, uint64_t{1});

  uint64_t a_time = time_of(times(times(batch, m, k), a_bits) / 8, memory_fs);
  uint64_t b_bytes = times(times(batch, n, k), b_bits) / 8;
  uint64_t b_step_overhead_bytes = times(batch, n, model.constants.row_overhead_bytes);
  bool b_stays_cached = times(n, k, b_bits) / 8 <= model.rates.cache_bytes;
  uint64_t c_time = time_of(times(outputs, c_bits) / 8, memory_fs);
  uint64_t slice_time =
      times(model.constants.slice_ns, 1000) + time_of(times(outputs, partial_bits) / 8, memory_fs);

  /// The time of one multiply-add on one core.
  [[nodiscard]] constexpr uint64_t multiply_add_fs(uint64_t bits) const noexcept {
    if (bits <= 8) return times(cores, 2000000) / model.rates.gflops_8_bit;
    return times(cores, 2000000, bits / 16) / model.rates.gflops_16_bit;
  }

  /// Two activities that run side by side take the longer time, and more when they are close.
  [[nodiscard]] constexpr uint64_t overlap(uint64_t a, uint64_t b) const noexcept {
    return larger(larger(a, b), percent_of(a + b, model.constants.contention_percent));
  }

  /// The time of the second launch, which sums the partials.
  [[nodiscard]] constexpr uint64_t sum_time(uint64_t split) const noexcept {
    return split == 1 ? 0 : latency + times(split, slice_time) + c_time;
  }

  /// Gives a time as an estimate reports it: 0 for an empty job, and at most `longest_time`.
  [[nodiscard]] constexpr uint64_t reported(uint64_t time) const noexcept {
    return outputs == 0 ? 0 : smaller(time, longest_time);
  }

  /// The groups that one core holds at once, or 0 if the kernel cannot run.
  [[nodiscard]] constexpr uint64_t resident_groups(const GemmKernel& kernel) const noexcept {
    if (limits.core.max_threads != 0) {
      return occupancy(limits, {kernel.threads, kernel.registers, kernel.shared_bytes})
          .value_or({})
          .resident_groups;
    }
    Checks checks;
    check_registers(checks, limits, kernel.threads, kernel.registers);
    if (!checks.ok() || !kernel.threads.fits(limits.max_group_threads)) return 0;
    if (!kernel.shared_bytes.fits(limits.max_shared_bytes)) return 0;
    const uint64_t shared_bytes = larger(kernel.shared_bytes.value(), uint64_t{1});
    return larger(uint64_t{1}, smaller(model.rates.core_threads / kernel.threads.value(),
                                       model.rates.core_shared_bytes / shared_bytes));
  }

  [[nodiscard]] constexpr bool is_short(const GemmKernel& kernel) const noexcept {
    return kernel.tile_m.value() < model.rates.matrix_rows;
  }

  /// Whether loads hold up the matrix units. This is a trait of Triton's code, not of the card: in
  /// large groups, it shows in wide tiles without a split, and in all other tiles with one.
  [[nodiscard]] constexpr bool stalls(const GemmKernel& kernel, bool is_split) const noexcept {
    const bool is_wide = kernel.tile_n.value() > kernel.tile_m.value();
    const bool is_large = kernel.threads.value() > times(limits.subgroup_size, lockstep_subgroups);
    return is_large && is_wide != is_split;
  }

  [[nodiscard]] constexpr GemmCost cost(const GemmKernel& kernel) const noexcept {
    const uint64_t tile_m = kernel.tile_m.value();
    const uint64_t tile_n = kernel.tile_n.value();
    const uint64_t tile_k = kernel.tile_k.value();
    const uint64_t tiles_m = divide_up(m, tile_m);
    const uint64_t tiles_n = divide_up(n, tile_n);
    const uint64_t step_bytes = times(tile_m, loaded_row_bytes(tile_k, a_bits)) +
                                times(tile_n, loaded_row_bytes(tile_k, b_bits));
    GemmCost result;
    result.tiles = times(tiles_m, tiles_n, batch);
    result.steps = divide_up(k, tile_k);
    result.load = time_of(step_bytes, load_fs);
    result.matrix =
        time_of(times(tile_m, tile_n, tile_k), is_short(kernel) ? short_matrix_fs : matrix_fs);

    const uint64_t all_steps = times(result.tiles, result.steps);
    const uint64_t cache = time_of(times(all_steps, step_bytes), cache_fs) +
                           time_of(times(tiles_m * tile_m - m, tiles_n), padding_fs);
    const uint64_t b_passes = b_stays_cached ? 1 : divide_up(tiles_m, band_tiles);
    const uint64_t b_pass_bytes = b_bytes + times(result.steps, b_step_overhead_bytes);
    const uint64_t b_time = time_of(times(b_pass_bytes, b_passes), memory_fs);
    result.traffic = overlap(cache, a_time + b_time + c_time);

    // At best the steps spread evenly over the cores, between one ramp and one store.
    const uint64_t work = times(divide_up(all_steps, cores), larger(result.matrix, result.load));
    const uint64_t ends = 2 * latency + times(kernel.stages.value(), result.load);
    result.bound = overlap(work + ends, result.traffic);
    return result;
  }

  [[nodiscard]] constexpr GemmPace pace(const GemmKernel& kernel, const GemmCost& cost,
                                        bool is_split) const noexcept {
    const uint64_t tile_m = kernel.tile_m.value();
    const uint64_t ahead = larger(kernel.stages.value() - 1, uint64_t{1});
    // Without matrix units, the same threads load and multiply, so the two times add up.
    const uint64_t unit_stall = stalls(kernel, is_split) ? model.constants.stall_percent : 0;
    const uint64_t stall_percent = model.rates.matrix_rows > 1 ? unit_stall : 100;
    const uint64_t element_wait = is_short(kernel) ? model.constants.short_tile_wait_ps : 0;
    const uint64_t tile_bits =
        times(tile_m, kernel.tile_n.value(), is_split ? partial_bits : c_bits);
    GemmPace result;
    result.busy = larger(cost.matrix + percent_of(cost.load, stall_percent), cost.load);
    result.wait = result.busy / ahead + times(tile_m, kernel.tile_k.value(), element_wait);
    result.least_step = (latency + result.busy + result.wait) / ahead;
    result.ramp = latency + times(kernel.stages.value(), cost.load + result.wait);
    result.store = latency + time_of(tile_bits / 8, load_fs);
    return result;
  }

  /// The time of both launches, with `split` slices of up to `steps` and `resident` groups per
  /// core.
  [[nodiscard]] constexpr uint64_t estimate(const GemmCost& cost, const GemmPace& pace,
                                            uint64_t split, uint64_t steps,
                                            uint64_t resident) const noexcept {
    const auto wave = [&](uint64_t groups) {
      const uint64_t step = larger(times(groups, pace.busy) + pace.wait, pace.least_step);
      return pace.ramp + times(steps, step);
    };
    // The core with the most groups decides the time.
    const uint64_t groups = divide_up(times(cost.tiles, split), cores);
    uint64_t core = times(groups, pace.store);
    if (groups >= resident) core += times(groups / resident, wave(resident));
    if (groups % resident != 0) core += wave(groups % resident);
    return reported(overlap(core, cost.traffic) + sum_time(split));
  }
};

}  // namespace detail

/// The picoseconds that the plan of `plan_gemm` should take, both launches together: 0 for an empty
/// job, and at most 2^50. It is made for ranking: it takes a plan in pieces for a whole one, and an
/// atomic split for an ordered one. Refuses what `plan_gemm` refuses, and a rate of zero.
constexpr Result<uint64_t> estimate_gemm(const Policy& policy, const GemmRequest& request,
                                         const GemmKernel& kernel,
                                         const GemmModel& model = {}) noexcept {
  Checks checks;
  const Result<GemmPlan> plan = plan_gemm(policy, request, kernel);
  checks.adopt(plan.error());
  detail::check_model(checks, model);
  if (!checks.ok()) return checks.error();

  const detail::GemmJob job{policy.limits(), request, model};
  const detail::GemmCost cost = job.cost(kernel);
  const uint64_t split = plan->split_k;
  const uint64_t steps = detail::divide_up(plan->k_slice(0).count, kernel.tile_k.value());
  return job.estimate(cost, job.pace(kernel, cost, split > 1), split, steps,
                      job.resident_groups(kernel));
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
