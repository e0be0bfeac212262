// The class `Policy`, which is all that `call` and the solver need of policy.hpp. policy.hpp adds
// the definition of `plan_dispatch`.
#pragma once

#include "grid.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

class Dispatch;

namespace detail {

struct FastPath;

/// The numbers that a plan adds to its request: the count of launches, and the first one's grid.
/// `fast_grid` and `full_grid` return only these, which lets the compiler keep a plan in registers.
struct Grid {
  uint64_t launches = 0;
  Xyz<uint32_t> groups = {};
  Xyz<uint64_t> tiles = {};
};

template <class Index>
constexpr IndexWidth width_of() noexcept {
  static_assert(is_integer<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8),
                "a kernel's index is a 32- or 64-bit integer");
  if (sizeof(Index) == 8) return IndexWidth::i64;
  return std::is_signed_v<Index> ? IndexWidth::i32 : IndexWidth::u32;
}

}  // namespace detail

/// A device's limits, a kernel's index type, and what that kernel does about an oversized grid.
/// Every planner takes one. Construct it directly to pick the index width at run time; otherwise
/// use `DispatchSizePolicy`. A policy holds a copy of the limits, so build it once, and not once
/// per launch.
class Policy {
 public:
  /// Makes a placeholder, which refuses every plan.
  constexpr Policy() = default;

  /// Makes a policy for a device with these `limits`, and for a kernel that computes with the
  /// `index` type and has the `oversize` strategy. If the limits make no sense, every plan is
  /// refused.
  constexpr Policy(const Limits& limits, IndexWidth index, Oversize oversize = Refuse) noexcept
      : limits_(limits),
        index_(index),
        offsets_(index),
        oversize_(oversize),
        allows_pieces_(oversize == Split) {
    Checks checks;
    checks.adopt(detail::fault_in(limits));
    checks.known("index width", index, IndexWidth::i64);
    checks.known("oversize strategy", oversize, Split);
    error_ = checks.error();
    if (checks.ok()) fast_ = fast_bounds();
  }

  /// Takes the limits or the index width from a call that may have been refused. Every plan of the
  /// policy then gives that refusal.
  ///
  ///     Policy policy{limits, index_width({shape, strides}).field(&IndexVerdict::element_index)};
  constexpr Policy(const Result<Limits>& limits, const Result<IndexWidth>& index,
                   Oversize oversize = Refuse) noexcept
      : error_(limits ? index.error() : limits.error()) {
    if (limits && index) *this = Policy{*limits, *index, oversize};
  }

  /// Gives a policy under which the host may cut a job into several launches, however the kernel
  /// finds its tiles. The strategy `Split` allows that already.
  [[nodiscard]] constexpr Policy with_pieces() const noexcept {
    return detail::with(*this, &Policy::allows_pieces_, true);
  }

  /// Gives a policy for a kernel that computes its offsets in 64 bits, as in
  /// `int64_t{y} * width + x`. Only its coordinates must then fit the index type.
  [[nodiscard]] constexpr Policy with_wide_offsets() const noexcept {
    return detail::with(*this, &Policy::offsets_, IndexWidth::i64);
  }

  /// The limits of the device.
  [[nodiscard]] constexpr const Limits& limits() const noexcept { return limits_; }
  /// The integer type that the kernel indexes with.
  [[nodiscard]] constexpr IndexWidth index_width() const noexcept { return index_; }
  /// The integer type of the kernel's offsets: its index type, or i64 after `with_wide_offsets`.
  [[nodiscard]] constexpr IndexWidth offset_width() const noexcept { return offsets_; }
  /// The kernel's strategy for a job that has more tiles than the device allows groups.
  [[nodiscard]] constexpr Oversize oversize() const noexcept { return oversize_; }
  /// Whether a job that does not fit one launch may be cut into several.
  [[nodiscard]] constexpr bool allows_pieces() const noexcept { return allows_pieces_; }

  /// Why this policy refuses every plan, as for senseless limits. A usable one has the code `ok`.
  [[nodiscard]] constexpr const Error& error() const noexcept { return error_; }

  /// The largest number of threads, up to `wanted`, that the device allows in a group of one axis.
  /// The number is rounded down to whole subgroups (warps) if there is room for one. A `wanted`
  /// below 1 comes back as it is, for the planner to refuse.
  [[nodiscard]] constexpr Size fit_group_size(Size wanted) const noexcept {
    if (wanted.raw() <= 0 || error_.code != ErrorCode::ok) return wanted;
    const uint64_t allowed = detail::smaller(limits_.max_group_threads, limits_.max_group_size.x);
    const uint64_t size = detail::smaller(wanted.unchecked(), detail::api_limit(allowed));
    if (size < limits_.subgroup_size) return size;
    return detail::previous_multiple(static_cast<uint32_t>(size),
                                     static_cast<uint32_t>(limits_.subgroup_size));
  }

  /// Plans a kernel that computes one item per thread, for a job of `extent` items on each axis.
  DISPATCHPLAN_INLINE constexpr Result<Dispatch> plan_dispatch(
      const Sizes& extent, const Sizes& group_size) const noexcept;

  /// Plans a kernel whose groups each compute a `tile` of items.
  ///
  /// The device accepts every launch, and together they hold each tile exactly once. The index type
  /// holds each coordinate, a fold's linear id, a loop's last increment, and any offset such as
  /// `y * width + x`, all with the padding of the tiles. A valid request whose extent has a zero
  /// gives a plan without launches. To guard other strides and bindings, use `plan_problem`.
  DISPATCHPLAN_INLINE constexpr Result<Dispatch> plan_dispatch(
      const Sizes& extent, const Sizes& tile, const Sizes& group_size,
      Size shared_bytes = 0) const noexcept;

 private:
  friend struct detail::FastPath;

  using Grid = detail::Grid;

  DISPATCHPLAN_INLINE constexpr void fill(Launch& launch, const Grid& grid, const Sizes& extent,
                                          const Sizes& tile, const Sizes& group_size,
                                          Size shared_bytes) const noexcept {
    launch.groups = grid.groups;
    launch.group_size = detail::convert<uint32_t>(detail::values(group_size));
    launch.shared_bytes = detail::align_up(shared_bytes.unchecked(), limits_.shared_granule_bytes);
    launch.tile = detail::values(tile);
    launch.tiles = grid.tiles;
    launch.extent = detail::values(extent);
    launch.oversize = oversize_;
    launch.shared_opt_in = launch.shared_bytes > limits_.shared_opt_in_bytes;
  }

  // Bounds within which one launch is surely right, and 32-bit arithmetic is enough. They are
  // stricter than the rules and quicker to test. Any other job goes to `full_grid`.
  struct FastBounds {
    Xyz<uint64_t> group_size = {0, 0, 0};  // These zeros keep an unusable policy off the fast path.
    Xyz<uint32_t> groups = {};
    uint64_t count = 0;       // The most tiles in a launch that needs no fold.
    uint64_t fold_count = 0;  // The most tiles in a fold onto x and y.
    uint64_t load = 0;        // The most padded items, and the most threads, of all tiles together.
    uint64_t shared_bytes = 0;
    uint64_t tensor_bytes = 0;  // A tensor of up to this size fits any index type and one binding.
  };

  [[nodiscard]] constexpr FastBounds fast_bounds() const noexcept {
    using detail::smaller;
    FastBounds fast;
    for (int axis = 0; axis < 3; ++axis) {
      fast.groups[axis] = static_cast<uint32_t>(detail::api_limit(limits_.max_groups[axis]));
      fast.group_size[axis] = smaller(limits_.max_group_size[axis], uint64_t{1024});
    }
    const uint64_t threads = smaller(limits_.max_axis_threads, limits_.max_total_threads);
    // The last increment of a loop at most doubles its counter.
    const bool loops = oversize_ != Refuse && oversize_ <= Loop;
    fast.load = smaller(threads, index_max(index_) / (loops ? 2 : 1));
    fast.count = detail::api_limit(limits_.max_total_groups);
    // A fold less than doubles the groups, so half of each limit is always safe.
    if (oversize_ == Fold)
      fast.fold_count = smaller(fast.count / 2, uint64_t{fast.groups.x} * fast.groups.y);
    fast.shared_bytes =
        smaller(limits_.max_shared_bytes, size_max) & ~(limits_.shared_granule_bytes - 1);
    fast.tensor_bytes =
        smaller(smaller(limits_.max_binding_bytes, limits_.max_buffer_bytes), uint64_t{INT32_MAX}) &
        ~(limits_.binding_granule_bytes - 1);
    return fast;
  }

  // Whether any of three sizes lies outside [1, most].
  DISPATCHPLAN_INLINE static constexpr bool is_outside(const Sizes& v,
                                                       const Xyz<uint64_t>& most) noexcept {
    return DISPATCHPLAN_UNLIKELY(v.x == 0 || v.x.unchecked() > most.x) ||
           DISPATCHPLAN_UNLIKELY(v.y == 0 || v.y.unchecked() > most.y) ||
           DISPATCHPLAN_UNLIKELY(v.z == 0 || v.z.unchecked() > most.z);
  }

  // Gives one launch, or none if the job is not within the fast bounds.
  [[nodiscard]] DISPATCHPLAN_INLINE constexpr Grid fast_grid(const Sizes& extent, const Sizes& tile,
                                                             const Sizes& group_size,
                                                             Size shared_bytes) const noexcept {
    constexpr Xyz<uint64_t> most_items = {1 << 30, 1 << 30, 1 << 30};
    constexpr Xyz<uint64_t> largest_tile = {1 << 15, 1 << 10, 1 << 6};
    const auto volume = [](const Sizes& v) {
      return v.x.unchecked() * v.y.unchecked() * v.z.unchecked();
    };
    if (is_outside(extent, most_items) || is_outside(tile, largest_tile) ||
        is_outside(group_size, fast_.group_size) ||
        volume(group_size) > limits_.max_group_threads ||
        shared_bytes.unchecked() > fast_.shared_bytes) {
      return {};
    }
    const Xyz<uint32_t> tiles = detail::cover(detail::convert<uint32_t>(detail::values(extent)),
                                              detail::convert<uint32_t>(detail::values(tile)));
    const uint64_t layer = uint64_t{tiles.x} * tiles.y;
    if (DISPATCHPLAN_UNLIKELY(layer > UINT32_MAX)) return {};  // The next product could wrap.
    const uint64_t count = layer * tiles.z;
    if (DISPATCHPLAN_UNLIKELY(count > fast_.count)) return {};
    const uint64_t load = count * detail::larger(volume(tile), volume(group_size));  // Below 2^63.
    if (DISPATCHPLAN_UNLIKELY(load > fast_.load)) return {};
    if (detail::within(tiles, fast_.groups)) return {1, tiles, detail::convert<uint64_t>(tiles)};
    if (count > fast_.fold_count || load * 2 > fast_.load) return {};
    return {1, detail::fold_groups(static_cast<uint32_t>(count), fast_.groups),
            detail::convert<uint64_t>(tiles)};
  }

  Limits limits_{};
  IndexWidth index_ = IndexWidth::i32;
  IndexWidth offsets_ = IndexWidth::i32;
  Oversize oversize_ = Refuse;
  bool allows_pieces_ = false;
  Error error_{ErrorCode::bad_limits, "number of devices in the policy", 0, 1,
               "construct the policy from limits"};
  FastBounds fast_{};
};

/// A `Policy` whose index type and strategy are fixed at compile time. `Index` is the 32- or 64-bit
/// integer type in which the kernel computes its coordinates and offsets.
///
///     constexpr DispatchSizePolicy<std::uint32_t, Fold> policy{devices::webgpu};
template <class Index, Oversize Strategy = Refuse>
class DispatchSizePolicy : public Policy {
 public:
  /// Makes the policy for a device with these limits.
  constexpr explicit DispatchSizePolicy(const Limits& device) noexcept
      : Policy(device, detail::width_of<Index>(), Strategy) {}

  /// Takes the limits from a query that may have failed, such as `limits_from_opencl`. Every plan
  /// of the policy then gives that refusal.
  template <class DeviceLimits>
  constexpr explicit DispatchSizePolicy(const Result<DeviceLimits>& device) noexcept
      : Policy(device, detail::width_of<Index>(), Strategy) {}
};

namespace detail {

/// Lets `call` take the fast path of `plan_dispatch` without compiling the rest.
struct FastPath {
  /// The most bytes of a tensor that fits any index type and one binding, or 0 if the policy is
  /// unusable.
  static constexpr uint64_t tensor_bytes(const Policy& policy) noexcept {
    return policy.fast_.tensor_bytes;
  }

  /// The one launch of a job that is far from every limit, or else a launch without groups.
  DISPATCHPLAN_INLINE static constexpr Launch launch(const Policy& policy, const Sizes& extent,
                                                     const Sizes& tile, const Sizes& group_size,
                                                     Size shared_bytes) noexcept {
    const Grid grid = policy.fast_grid(extent, tile, group_size, shared_bytes);
    Launch launch;
    if (grid.launches != 0) policy.fill(launch, grid, extent, tile, group_size, shared_bytes);
    return launch;
  }
};

constexpr GridRules grid_rules(const Policy& policy) noexcept {
  return {policy.limits(), index_max(policy.index_width()), index_max(policy.offset_width()),
          policy.oversize()};
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
