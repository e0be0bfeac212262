// The description of a compiled kernel, whose needs every launch must meet.
#pragma once

#include "../core/xyz.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A set of a grid's axes, with which `Kernel::split_axes` says where a job may be cut.
enum class Axes : uint8_t {
  none,  ///< The set has no axis.
  x,     ///< The set has only the x axis.
  y,     ///< The set has only the y axis.
  xy,    ///< The set has the x and y axes.
  z,     ///< The set has only the z axis.
  xz,    ///< The set has the x and z axes.
  yz,    ///< The set has the y and z axes.
  xyz,   ///< The set has all three axes.
};

namespace detail {

constexpr bool has_axis(Axes axes, int axis) noexcept {
  return has_bit(static_cast<uint32_t>(axes), axis);
}

}  // namespace detail

/// The needs of a compiled kernel, which `call`, `plan_problem` and `audit` respect. Set the fields
/// by name, or chain the `with_...` calls. Only `group_size` and `tile` are required. In a `Sizes`,
/// an axis that is left out is 1.
///
///     constexpr auto rms_norm = Kernel{"rms_norm"}.with_group_size({256}).with_tile({1});
struct [[nodiscard]] Kernel {
  /// The name that each launch carries. The text is not copied, so use a literal.
  const char* name = "";
  Sizes group_size = {Size{}};  ///< The threads of each group.
  /// The items that each group computes, which is the group size for one item per thread.
  Sizes tile = {Size{}};

  Size shared_bytes = 0;  ///< The bytes of dynamic shared memory, which the launch asks for.
  /// The bytes of static shared memory, which the kernel's code declares. Their sum with the
  /// dynamic `shared_bytes` must fit the device, and decides `Launch::shared_opt_in`.
  Size static_shared_bytes = 0;
  /// The registers of each thread, as the compiler reports them. A group that needs more than a
  /// core has is refused, if the device's `Limits::core` is known.
  OptionalSize registers = {};
  /// The barriers that the compiled kernel uses, as ptxas reports them: the highest number in a
  /// `bar.sync`, plus one. From sm_90 on, they limit the groups that share a core.
  Size barriers = 1;
  /// The compiled kernel's own limit on its threads per group, such as CUDA's launch bounds or
  /// Metal's `maxTotalThreadsPerThreadgroup`.
  OptionalSize max_threads = {};
  /// Whether the threads of a group must be a power of two, as a tree reduction needs.
  bool power_of_two_group = false;

  /// The groups of each cluster, by default 1. Every grid is rounded up to whole clusters, so a
  /// group may have no tile, and must then compute nothing.
  Sizes cluster = {};
  /// The number of this kernel's clusters that the device can run at once, as
  /// `cudaOccupancyMaxActiveClusters` reports it. A kernel that loops gets no more clusters than
  /// this, as far as its looping axes allow. More are legal, unless the kernel is `all_resident`.
  OptionalSize max_clusters = {};
  /// Whether all groups must run at the same time, as they must to meet at a grid barrier. A kernel
  /// that loops is capped to fit, any other is refused if it does not fit, and neither is ever cut.
  /// The number that fits is `max_clusters`, or else the device's cores times the kernel's
  /// occupancy. Without `registers` and `Limits::core`, only one group per core is sure to fit.
  bool all_resident = false;

  /// Whether the kernel has no bounds check, so that a job is refused if a tile would be only
  /// partly filled, on the grid or on a dimension that is `padded_to` a tile.
  bool whole_tiles = false;
  /// Whether the kernel loads and stores whole tiles without a mask, so that the range of each
  /// tensor, and the workspace, must include their padding. `call` refuses a tail instead.
  bool unmasked = false;
  /// The alignment that the kernel's copies need, a power of two such as 16 for CUDA's TMA or 32 on
  /// Ascend. Each tensor's offset, its strides other than 1, and its tiles' rows must be multiples
  /// of it.
  Size stride_alignment_bytes = 1;

  /// The axes of the grid along which a job may be cut into several launches. `plan_problem` may
  /// cut all three by default, but `call` cuts none until you name some.
  Axes split_axes = Axes::xyz;
  bool names_split_axes = false;  ///< Set by `with_split_axes`, to tell its `xyz` from the default.
  /// When a job is cut into several launches, each starts at a multiple of this many tiles. If y
  /// counts batch * heads and the host moves its pointers by whole sequences, set y to the heads.
  Sizes split_multiple = {};
  /// The most tiles in one launch, for a device whose watchdog ends a launch that runs too long.
  OptionalSize max_tiles = {};
  /// Whether the kernel is passed `Launch::base` in its index type, to find its coordinates in the
  /// whole job, as for a causal mask. Those coordinates must then fit that type. Each launch's
  /// range of a tensor already starts at the base, so if the kernel adds the base to index a
  /// dimension, give that dimension the walk `whole` in its `Tensor`, or the base counts twice.
  bool takes_base = false;
  /// Whether the kernel adds each tensor's `Binding::remainder_bytes` to its offsets, so that a
  /// tensor may start between the aligned offsets at which the device binds buffers. Otherwise
  /// every tensor, and every piece of a job that is cut, must start on such an offset.
  bool adds_remainders = false;
  /// Whether the kernel takes each tensor's strides apart from the extent, as a GEMM takes its
  /// leading dimensions. Otherwise every piece of a contiguous tensor is contiguous, even if that
  /// takes a launch for each row.
  bool takes_strides = false;

  ///@{
  /// Gives a copy with the field of that name set.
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

  constexpr Kernel with_barriers(Size n) const noexcept {
    return detail::with(*this, &Kernel::barriers, n);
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

  constexpr Kernel with_unmasked() const noexcept {
    return detail::with(*this, &Kernel::unmasked, true);
  }

  constexpr Kernel with_stride_alignment_bytes(Size n) const noexcept {
    return detail::with(*this, &Kernel::stride_alignment_bytes, n);
  }

  constexpr Kernel with_split_axes(Axes axes) const noexcept {
    return detail::with(detail::with(*this, &Kernel::split_axes, axes), &Kernel::names_split_axes,
                        true);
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

  constexpr Kernel with_takes_strides() const noexcept {
    return detail::with(*this, &Kernel::takes_strides, true);
  }
  ///@}
};

DISPATCHPLAN_END_NAMESPACE
