// The one place where a grid is computed.
#pragma once

#include "grid.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {
struct InPlace;
}

/// A device's limits, a kernel's index type, and what that kernel does about an oversized grid.
/// Every planner takes one. Construct it directly to pick the index width at run time; otherwise
/// use `DispatchSizePolicy`. It holds a copy of the limits: build it once, not once per launch.
class Policy {
 public:
  /// A placeholder, which refuses every plan.
  constexpr Policy() = default;

  constexpr Policy(const Limits& limits, IndexWidth index, Oversize oversize = Refuse) noexcept
      : limits_(limits), index_(index), oversize_(oversize) {
    detail::Checks checks;
    checks.adopt(detail::fault_in(limits));
    checks.known("index width", index, IndexWidth::i64);
    checks.known("oversize strategy", oversize, Split);
    error_ = checks.error();
    if (checks.ok()) easy_ = easy_bounds();
  }

  /// What it was constructed from.
  [[nodiscard]] constexpr const Limits& limits() const noexcept { return limits_; }
  [[nodiscard]] constexpr IndexWidth index() const noexcept { return index_; }
  [[nodiscard]] constexpr Oversize oversize() const noexcept { return oversize_; }

  /// Why every plan of this policy is refused, if its limits make no sense.
  [[nodiscard]] constexpr const Error& error() const noexcept { return error_; }

  /// The largest one-axis group size up to `wanted` that the limits allow, in whole subgroups if
  /// there is room for one. A `wanted` below 1 comes back as it is, for the planner to refuse.
  [[nodiscard]] constexpr Size fit_group_size(Size wanted) const noexcept {
    if (wanted.raw() <= 0 || error_.code != ErrorCode::ok) return wanted;
    const uint64_t allowed = detail::smaller(limits_.max_group_threads, limits_.max_group_size.x);
    const uint64_t size = detail::smaller(wanted.value(), detail::api_limit(allowed));
    if (size < limits_.subgroup_size) return size;
    return detail::multiple_below(static_cast<uint32_t>(size),
                                  static_cast<uint32_t>(limits_.subgroup_size));
  }

  /// Plans a kernel that computes one item per thread.
  DISPATCHPLAN_INLINE constexpr Result<Dispatch> plan_dispatch(
      const Sizes& extent, const Sizes& group_size) const noexcept {
    return plan_dispatch(extent, group_size, group_size);
  }

  /// Plans a kernel whose groups each compute a `tile` of items.
  ///
  /// The device accepts every launch, and together they hold each tile exactly once. The extent
  /// and the last padded coordinate on each axis fit the index type, as does a fold's linear id.
  /// An extent with a zero is a skip, once the rest of the request has been found valid.
  DISPATCHPLAN_INLINE constexpr Result<Dispatch> plan_dispatch(
      const Sizes& extent, const Sizes& tile, const Sizes& group_size,
      Size shared_bytes = 0) const noexcept {
    detail::Checks checks;
    Dispatch plan;
    plan_into(checks, plan, extent, tile, group_size, shared_bytes);
    if (!checks.ok()) return checks.error();
    return plan;
  }

 private:
  friend struct detail::InPlace;

  // What a plan adds to its request.
  struct Grid {
    uint64_t launches = 0;
    Xyz<uint32_t> groups = {};
    Xyz<uint64_t> tiles = {};
  };

  // Bounds within which one launch is surely right, and 32-bit arithmetic is enough. They are
  // stricter than the rules and quicker to test. All else goes to full_grid, which has the rules.
  struct Easy {
    uint32_t index = 0;
    uint64_t count = 0;       // Of tiles in all, for a launch that needs no fold.
    uint64_t fold_count = 0;  // The same, for a fold onto x and y.
    Xyz<uint32_t> groups = {};
    Xyz<uint32_t> group_size = {};
  };

  [[nodiscard]] constexpr Easy easy_bounds() const noexcept {
    using detail::smaller;
    Easy easy;
    for (int axis = 0; axis < 3; ++axis) {
      easy.groups[axis] = static_cast<uint32_t>(detail::api_limit(limits_.max_groups[axis]));
      easy.group_size[axis] =
          static_cast<uint32_t>(smaller(limits_.max_group_size[axis], uint64_t{1024}));
    }
    easy.index = static_cast<uint32_t>(detail::api_limit(index_max(index_)));
    const uint64_t threads =
        smaller(smaller(limits_.max_axis_threads, limits_.max_total_threads), size_max);
    const uint64_t group_threads =
        smaller(limits_.max_group_threads, detail::volume(easy.group_size).value());
    easy.count = smaller(limits_.max_total_groups, threads / group_threads);
    if (oversize_ == Fold) {
      easy.count = smaller<uint64_t>(easy.count, easy.index);
      // Half, since a fold less than doubles the groups.
      easy.fold_count = smaller(easy.count / 2, uint64_t{easy.groups.x} * easy.groups.y);
    }
    return easy;
  }

  [[nodiscard]] DISPATCHPLAN_INLINE constexpr bool is_easy(Size extent, Size tile, Size size,
                                                           uint32_t max_size) const noexcept {
    return extent.raw() > 0 && tile.raw() > 0 && size.raw() > 0 && size.value() <= max_size &&
           extent.value() + tile.value() <= easy_.index;
  }

  static constexpr Xyz<uint64_t> values(const Sizes& v) noexcept {
    return {v.x.value(), v.y.value(), v.z.value()};
  }

  DISPATCHPLAN_INLINE constexpr void plan_into(detail::Checks& checks, Dispatch& plan,
                                               const Sizes& extent, const Sizes& tile,
                                               const Sizes& group_size,
                                               Size shared_bytes) const noexcept {
    Grid grid = easy_grid(extent, tile, group_size, shared_bytes);
    if (grid.launches == 0) {
      const Result<Grid> full = full_grid(extent, tile, group_size, shared_bytes);
      checks.adopt(full.error());
      grid = *full;
    }
    plan.count_ = grid.launches;
    plan.whole_.groups = grid.groups;
    plan.whole_.group_size = as_index<uint32_t>(values(group_size));
    plan.whole_.shared_bytes = shared_bytes.value();
    plan.whole_.tile = values(tile);
    plan.whole_.tiles = grid.tiles;
    plan.whole_.extent = values(extent);
    plan.whole_.oversize = oversize_;
  }

  // One launch, or none if the job is not easy.
  [[nodiscard]] DISPATCHPLAN_INLINE constexpr Grid easy_grid(const Sizes& extent, const Sizes& tile,
                                                             const Sizes& group_size,
                                                             Size shared_bytes) const noexcept {
    if (!is_easy(extent.x, tile.x, group_size.x, easy_.group_size.x) ||
        !is_easy(extent.y, tile.y, group_size.y, easy_.group_size.y) ||
        !is_easy(extent.z, tile.z, group_size.z, easy_.group_size.z) ||
        group_size.x.value() * group_size.y.value() * group_size.z.value() >
            limits_.max_group_threads ||
        !shared_bytes.fits(limits_.max_shared_bytes)) {
      return {};
    }
    const Xyz<uint32_t> items = as_index<uint32_t>(values(extent));
    const Xyz<uint32_t> each = as_index<uint32_t>(values(tile));
    const Xyz<uint32_t> tiles = {(items.x - 1) / each.x + 1, (items.y - 1) / each.y + 1,
                                 (items.z - 1) / each.z + 1};
    const uint64_t count = detail::volume(tiles).value();
    if (detail::within(tiles, easy_.groups)) {
      return {count <= easy_.count ? 1U : 0U, tiles, as_index<uint64_t>(tiles)};
    }
    if (count > easy_.fold_count) return {};
    return {1, detail::fold_groups(static_cast<uint32_t>(count), easy_.groups),
            as_index<uint64_t>(tiles)};
  }

  DISPATCHPLAN_NOINLINE constexpr Result<Grid> full_grid(Sizes extent, Sizes tile, Sizes group_size,
                                                         Size shared_bytes) const noexcept {
    const uint64_t max_index = index_max(index_);
    detail::Checks checks;
    checks.adopt(error_);
    const Launch job =
        detail::check_job(checks, limits_, max_index, extent, tile, group_size, shared_bytes);
    if (!checks.ok() || detail::has_zero(job.extent)) return checks.result(Grid{});
    if (oversize_ != Split) detail::check_coordinates(checks, max_index, job, job.tiles);

    const Xyz<uint64_t> groups = choose_groups(checks, job);
    detail::check_groups(checks, limits_, groups, job.group_size);
    if (oversize_ == Fold) detail::check_fold(checks, max_index, job.tiles, groups);
    Size launches = 1;
    for (int axis = 0; oversize_ == Split && axis < 3; ++axis) {
      launches = launches * ceil_div(job.tiles[axis], groups[axis]);
    }
    return checks.result(
        Grid{checks.size("launch count", launches), as_index<uint32_t>(groups), job.tiles});
  }

  // The groups of one launch. They may still be illegal, if the strategy cannot help.
  constexpr Xyz<uint64_t> choose_groups(detail::Checks& checks, const Launch& job) const noexcept {
    Xyz<uint64_t> most = detail::most_groups(limits_, job.group_size);
    if (oversize_ == Fold) {
      if (detail::within(job.tiles, most)) return job.tiles;
      const uint64_t count =
          checks.at_most(ErrorCode::device_limit, "groups in all", detail::volume(job.tiles),
                         detail::volume(most).value(), "use Split, Loop or a larger tile");
      return detail::fold_groups(count, most);
    }
    for (int axis = 0; oversize_ == Split && axis < 3; ++axis) {
      most[axis] = detail::smaller(
          most[axis], detail::indexable_tiles(job.extent[axis], job.tile[axis], index_max(index_)));
    }
    return detail::cap_groups(job.tiles, most, detail::most_groups_in_all(limits_, job.group_size),
                              oversize_ == Split ? Loop : oversize_);
  }

  Limits limits_{};
  IndexWidth index_ = IndexWidth::i32;
  Oversize oversize_ = Refuse;
  Error error_{ErrorCode::bad_limits, "number of devices in the policy", 0, 1,
               "construct the policy from limits"};
  Easy easy_{};
};

/// The policy of a kernel that indexes with `Index`, a 32- or 64-bit integer.
///
///     constexpr DispatchSizePolicy<std::uint32_t, Fold> policy{devices::webgpu};
template <class Index, Oversize Strategy = Refuse>
class DispatchSizePolicy : public Policy {
  static_assert(detail::is_integer<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8),
                "a kernel's index is a 32- or 64-bit integer");
  static constexpr IndexWidth narrow_width =
      detail::is_signed<Index> ? IndexWidth::i32 : IndexWidth::u32;

 public:
  constexpr explicit DispatchSizePolicy(const Limits& device) noexcept
      : Policy(device, sizeof(Index) == 8 ? IndexWidth::i64 : narrow_width, Strategy) {}
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
