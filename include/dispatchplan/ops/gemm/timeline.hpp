// Adds the terms of a GEMM's estimate up to a time, whatever the kernel's schedule.
//
// A *step* is one group's work on one K tile: it loads `tile_k` columns of A and B, and multiplies
// them. Times are in picoseconds, except that a name that ends in `_fs` holds the femtoseconds of
// one byte or one multiply-add.
//
// Checking with `Size` would take most of a choice's time, so products stop at 2^60 instead. No sum
// can wrap, since every term comes from `times` and no sum has 16 terms.
#pragma once

#include "../../device/occupancy.hpp"
#include "model.hpp"
#include "request.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

inline constexpr uint64_t saturated = uint64_t{1} << 60;
/// No estimate is longer than this, which is 19 minutes. Beyond it, saturation could make a
/// kernel's lower bound exceed its estimate.
inline constexpr uint64_t longest_time = uint64_t{1} << 50;

/// Gives a * b, or `saturated` if that is less.
constexpr uint64_t times(uint64_t a, uint64_t b) noexcept {
  // The first test spares nearly every call a division. So put the factor that may be large first.
  if (DISPATCHPLAN_UNLIKELY((a >> 38 | b >> 22) != 0) && b != 0 && a > saturated / b)
    return saturated;
  return a * b;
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

/// The time of two activities that run side by side: the longer one, but at least
/// `contention_percent` of their sum.
constexpr uint64_t overlap(uint64_t a, uint64_t b, uint64_t contention_percent) noexcept {
  return larger(larger(a, b), percent_of(a + b, contention_percent));
}

/// The counts and the picoseconds of one kernel on one job that do not depend on its split.
struct GemmCost {
  uint64_t tiles = 0;       ///< The tiles of all batch entries, in whole clusters.
  uint64_t idle_tiles = 0;  ///< The groups of each slice that are launched without a tile.
  uint64_t steps = 0;       ///< The K tiles that cover all of K.
  uint64_t load = 0;        ///< The time in which a group loads one K tile of A and B.
  uint64_t matrix = 0;      ///< The time in which a group multiplies one K tile.
  uint64_t traffic = 0;     ///< The time in which the cache and the memory serve the whole job.
  uint64_t contention_percent = 0;  ///< For the `overlap` of the cores' time and `traffic`.
  uint64_t launch = 0;              ///< The time that the kernel's launch adds.
  uint64_t any_split = 0;           ///< The time that a split adds, however many slices it has.
  uint64_t slice = 0;               ///< The time that each slice of a split adds.
  uint64_t bound = 0;  ///< A lower bound on any split's estimate, less its `split_time`.

  /// The picoseconds to combine the results of `split` slices.
  [[nodiscard]] constexpr uint64_t split_time(uint64_t split) const noexcept {
    return split == 1 ? 0 : any_split + times(slice, split);
  }
};

/// The picoseconds that say how fast one group works. A step is its work on one K tile, and a wave
/// is the groups that a core runs at once.
struct GemmPace {
  uint64_t busy = 0;        ///< The part of a step in which the group has the core to itself.
  uint64_t wait = 0;        ///< The rest of a step, in which other groups may use the core.
  uint64_t least_step = 0;  ///< The shortest step that latency allows with all stages in flight.
  uint64_t ramp = 0;        ///< The time that each wave takes to fill its stages.
  uint64_t store = 0;       ///< The time that each group takes to store its tile.
  uint64_t once = 0;        ///< The time that a core pays once, however many groups it runs.

  /// The time in which a core runs `groups` of `steps` each, in waves of `resident` groups.
  [[nodiscard]] constexpr uint64_t core_time(uint64_t groups, uint64_t steps,
                                             uint64_t resident) const noexcept {
    const auto wave = [&](uint64_t together) {
      return ramp + times(larger(times(busy, together) + wait, least_step), steps);
    };
    const uint64_t ends = once + times(store, groups);
    if (groups <= resident) return ends + (groups == 0 ? 0 : wave(groups));
    const uint64_t rest = groups % resident;
    return ends + times(wave(resident), groups / resident) + (rest == 0 ? 0 : wave(rest));
  }
};

/// The facts of one request that all kernels' estimates share, so that they are computed once. The
/// limits, the request and the rates must be valid.
struct GemmJob {
  const Limits& limits;
  const GemmRequest& request;
  const GemmModel& model;

  const GemmRates& rates = model.rates;
  uint64_t m = request.m.unchecked();
  uint64_t n = request.n.unchecked();
  uint64_t k = request.k.unchecked();
  uint64_t batch = request.batch.unchecked();
  uint64_t outputs = times(batch, m, n);
  uint64_t a_bits = bits_of(request.a.type);
  uint64_t b_bits = bits_of(request.b.type);
  uint64_t c_bits = bits_of(request.c.type);
  uint64_t partial_bits = bits_of(given_or(request.partial_type, ElementType::fp32));
  uint64_t cores = limits.cores != 0 ? limits.cores : rates.cores;

  uint64_t a_bytes = times(times(batch, m, k), a_bits) / 8;
  uint64_t b_bytes = times(times(batch, n, k), b_bits) / 8;
  uint64_t partial_bytes = times(outputs, partial_bits) / 8;  ///< The partials of one slice.
  uint64_t memory_fs = byte_fs(rates.memory_gb_per_s);
  uint64_t matrix_fs = multiply_add_fs(larger(a_bits, b_bits));
  uint64_t a_time = time_of(a_bytes, memory_fs);
  uint64_t c_time = time_of(times(outputs, c_bits) / 8, memory_fs);
  uint64_t partial_time = time_of(partial_bytes, memory_fs);

  /// The femtoseconds that one core takes for a multiply-add of elements of so many `bits`.
  [[nodiscard]] constexpr uint64_t multiply_add_fs(uint64_t bits) const noexcept {
    if (bits <= 8) return times(cores, 2000000) / rates.gflops_8_bit;
    return times(cores, 2000000, bits / 16) / rates.gflops_16_bit;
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
    const uint64_t shared_bytes = larger(kernel.shared_bytes.unchecked(), uint64_t{1});
    return larger(uint64_t{1}, smaller(rates.core_threads / kernel.threads.unchecked(),
                                       rates.core_shared_bytes / shared_bytes));
  }

  /// The picoseconds of the whole job, in `split` slices of up to `steps` K tiles, if a core holds
  /// `resident` groups at once.
  [[nodiscard]] DISPATCHPLAN_FLATTEN constexpr uint64_t estimate(const GemmCost& cost,
                                                                 const GemmPace& pace,
                                                                 uint64_t split, uint64_t steps,
                                                                 uint64_t resident) const noexcept {
    // The core with the most groups decides the time. Idle groups take their turns while the first
    // wave is dealt out, so that some cores get more than their share of the groups with work.
    uint64_t groups = divide_up(times(cost.tiles, split), cores);
    if (cost.idle_tiles != 0 && groups < resident) {
      groups = smaller(resident, divide_up(times(cost.tiles + cost.idle_tiles, split), cores));
    }
    const uint64_t core = pace.core_time(groups, steps, resident);
    return reported(cost.launch + overlap(core, cost.traffic, cost.contention_percent) +
                    cost.split_time(split));
  }
};

/// The tiles that cover `extent`, rounded up to whole clusters.
constexpr uint64_t clustered_tiles(uint64_t extent, uint64_t tile, uint64_t cluster) noexcept {
  const uint64_t tiles = divide_up(extent, tile);
  return cluster == 1 ? tiles : times(divide_up(tiles, cluster), cluster);
}

/// The rows or columns by which `tiles` reach past `extent`.
constexpr uint64_t padding(uint64_t extent, uint64_t tiles, uint64_t tile) noexcept {
  return larger(times(tiles, tile), extent) - extent;
}

/// The side of a kernel's tile that lies along the rows of the matrix instruction.
constexpr uint64_t instruction_rows(const GemmKernel& kernel) noexcept {
  return (kernel.swap_ab ? kernel.tile_n : kernel.tile_m).unchecked();
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
