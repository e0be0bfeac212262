// The description of a compiled kernel, whose needs every launch must meet.
#pragma once

#include "../core/xyz.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// A set of grid axes.
enum class Axes : uint8_t { none, x, y, xy, z, xz, yz, xyz };

/// The needs of a compiled kernel, which `plan_problem` and `audit` respect. Set the fields by
/// name, or chain the `with_...` calls, each of which gives a copy with the field of its name set.
///
///     constexpr auto rms_norm = Kernel{"rms_norm"}.with_group_size({256}).with_tile({1});
struct [[nodiscard]] Kernel {
  const char* name = "";   ///< The name in each `KernelLaunch`. It is not copied, so use a literal.
  Sizes group_size = {0};  ///< The threads of each group. This has no default, and must be set.
  /// The items that each group computes, which is the group size for one item per thread. The
  /// tile has no default, and must be set.
  Sizes tile = {0};

  Size shared_bytes = 0;  ///< The dynamic shared memory, which the launch asks for.
  /// The shared memory that the kernel's code declares. The sum of both kinds must fit the device,
  /// and decides `Launch::shared_opt_in`.
  Size static_shared_bytes = 0;
  /// The registers of each thread, as the compiler reports them. They are checked on a device whose
  /// `Limits::core` is known.
  OptionalSize registers = {};
  /// The compiled kernel's own limit on its threads per group, such as CUDA's launch bounds or
  /// Metal's `maxTotalThreadsPerThreadgroup`.
  OptionalSize max_threads = {};
  /// Whether the threads of a group must be a power of two, as a tree reduction needs.
  bool power_of_two_group = false;

  /// The groups of each cluster. Every grid is rounded up to whole clusters, so a group may have no
  /// tile, and must then compute nothing.
  Sizes cluster = {};
  /// How many clusters the driver says are resident at once, as `cudaOccupancyMaxActiveClusters`
  /// does. A kernel that loops is capped to these, as far as its looping axes allow. More are
  /// legal, unless the kernel is `all_resident`.
  OptionalSize max_clusters = {};
  /// Whether all groups must run at the same time, as they must to meet at a grid barrier. A kernel
  /// that loops is capped to fit, any other is refused if it does not fit, and neither is ever cut.
  /// The count is `max_clusters`, or else the device's cores times the kernel's occupancy. Without
  /// `registers` and `Limits::core`, only one group per core is sure to fit.
  bool all_resident = false;

  /// Whether the kernel lacks a bounds guard, so that a tail is refused.
  bool whole_tiles = false;
  /// The alignment that the kernel's copies need, such as 16 bytes for CUDA's TMA or 32 on Ascend.
  /// Each tensor's offset, its strides other than 1, and the rows of its tiles must be multiples.
  Size stride_alignment_bytes = 1;

  Axes split_axes = Axes::xyz;  ///< The grid axes that may be cut into several launches.
  /// Each launch starts at a multiple of this many tiles. If y counts batch * heads and the host
  /// moves its pointers by whole sequences, set y to the heads.
  Sizes split_multiple = {};
  /// The most tiles in one launch, for a device whose watchdog ends a launch that runs too long.
  OptionalSize max_tiles = {};
  /// Whether the kernel is passed `Launch::base` in its index type, to find its true coordinates,
  /// as for a causal mask. Those of the whole job must then fit that type. The tensors' ranges
  /// already start at the base, so a dimension that the kernel addresses with it must be `whole`.
  bool takes_base = false;
  /// Whether the kernel adds each tensor's `Binding::remainder_bytes` to its offsets. If it does
  /// not, every tensor must start where the device can bind it, and so must every piece.
  bool adds_remainders = false;

  constexpr Kernel with_group_size(Sizes n) const noexcept {
    return detail::with(*this, &Kernel::group_size, n);
  }
  constexpr Kernel with_tile(Sizes items) const noexcept {
    return detail::with(*this, &Kernel::tile, items);
  }
  constexpr Kernel with_shared_bytes(Size n) const noexcept {
    return detail::with(*this, &Kernel::shared_bytes, n);
  }
  constexpr Kernel with_static_shared_bytes(Size n) const noexcept {
    return detail::with(*this, &Kernel::static_shared_bytes, n);
  }
  constexpr Kernel with_registers(Size n) const noexcept {
    return detail::with(*this, &Kernel::registers, n);
  }
  constexpr Kernel with_max_threads(Size n) const noexcept {
    return detail::with(*this, &Kernel::max_threads, n);
  }
  constexpr Kernel with_power_of_two_group() const noexcept {
    return detail::with(*this, &Kernel::power_of_two_group, true);
  }
  constexpr Kernel with_cluster(Sizes n) const noexcept {
    return detail::with(*this, &Kernel::cluster, n);
  }
  constexpr Kernel with_max_clusters(Size n) const noexcept {
    return detail::with(*this, &Kernel::max_clusters, n);
  }
  constexpr Kernel with_all_resident() const noexcept {
    return detail::with(*this, &Kernel::all_resident, true);
  }
  constexpr Kernel with_whole_tiles() const noexcept {
    return detail::with(*this, &Kernel::whole_tiles, true);
  }
  constexpr Kernel with_stride_alignment_bytes(Size n) const noexcept {
    return detail::with(*this, &Kernel::stride_alignment_bytes, n);
  }
  constexpr Kernel with_split_axes(Axes axes) const noexcept {
    return detail::with(*this, &Kernel::split_axes, axes);
  }
  constexpr Kernel with_split_multiple(Sizes n) const noexcept {
    return detail::with(*this, &Kernel::split_multiple, n);
  }
  constexpr Kernel with_max_tiles(Size n) const noexcept {
    return detail::with(*this, &Kernel::max_tiles, n);
  }
  constexpr Kernel with_takes_base() const noexcept {
    return detail::with(*this, &Kernel::takes_base, true);
  }
  constexpr Kernel with_adds_remainders() const noexcept {
    return detail::with(*this, &Kernel::adds_remainders, true);
  }
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
