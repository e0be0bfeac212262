// The one place where a grid is computed.
#pragma once

#include "grid.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// A device's limits, a kernel's index type, and what that kernel does about an oversized grid.
/// Every planner takes one. Construct it directly to pick the index width at run time; otherwise
/// use `DispatchSizePolicy`. It holds a copy of the limits: build it once, not once per launch.
class Policy {
 public:
  constexpr Policy() noexcept = default;

  constexpr Policy(const Limits& limits, IndexWidth index, Oversize oversize = Refuse) noexcept
      : limits_(limits), index_(index), oversize_(oversize) {
    detail::Checks checks;
    checks.adopt(detail::fault_in(limits));
    checks.known("index width", index, IndexWidth::i64);
    checks.known("oversize strategy", oversize, Split);
    error_ = checks.error();
    if (checks.ok()) easy_ = easy_bounds();
  }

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
    return size < limits_.subgroup_size ? size
                                        : detail::multiple_below(size, limits_.subgroup_size);
  }

  /// Plans a kernel that computes one item per thread.
  constexpr Result<Dispatch> plan_dispatch(const Sizes& extent,
                                           const Sizes& group_size) const noexcept {
    return plan_dispatch(extent, group_size, group_size);
  }

  /// Plans a kernel whose groups each compute a `tile` of items.
  ///
  /// The device accepts every launch, and together they hold each tile exactly once. The extent
  /// and the last padded coordinate on each axis fit the index type, as does a fold's linear id.
  /// An extent with a zero is a skip, once the rest of the request has been found valid.
  constexpr Result<Dispatch> plan_dispatch(const Sizes& extent, const Sizes& tile,
                                           const Sizes& group_size,
                                           Size shared_bytes = 0) const noexcept {
    if (is_easy(extent, tile, group_size, 0) && is_easy(extent, tile, group_size, 1) &&
        is_easy(extent, tile, group_size, 2) && shared_bytes.fits(limits_.max_shared_bytes)) {
      const Xyz<uint64_t> items = values(extent);
      const Xyz<uint64_t> each = values(tile);
      const Xyz<uint64_t> tiles = {detail::divide_up(items.x, each.x),
                                   detail::divide_up(items.y, each.y),
                                   detail::divide_up(items.z, each.z)};
      const uint64_t threads = group_size.x.value() * group_size.y.value() * group_size.z.value();
      if (detail::within(tiles, easy_.groups) && threads <= limits_.max_group_threads &&
          (detail::volume(tiles) * threads).fits(easy_.threads)) {
        return Dispatch{{as_index<uint32_t>(tiles),
                         as_index<uint32_t>(values(group_size)),
                         shared_bytes.value(),
                         each,
                         tiles,
                         items,
                         {0, 0, 0},
                         oversize_},
                        1};
      }
    }
    return plan_in_full(extent, tile, group_size, shared_bytes);
  }

 private:
  // Bounds within which one plain launch is surely right. They are stricter than the rules and
  // quicker to test; whatever is outside them goes to plan_in_full, which has the rules.
  struct Easy {
    uint64_t index = 0;
    uint64_t threads = 0;
    Xyz<uint64_t> groups = {};
    Xyz<uint64_t> group_size = {};
  };

  [[nodiscard]] constexpr Easy easy_bounds() const noexcept {
    Easy easy;
    easy.index = index_max(index_);
    easy.threads = detail::smaller(limits_.max_axis_threads, limits_.max_total_threads);
    easy.threads = detail::smaller(easy.threads, limits_.max_total_groups);
    if (oversize_ == Fold) easy.threads = detail::smaller(easy.threads, easy.index);
    for (int axis = 0; axis < 3; ++axis) {
      easy.groups[axis] = detail::api_limit(limits_.max_groups[axis]);
      easy.group_size[axis] = detail::smaller(limits_.max_group_size[axis], uint64_t{1024});
    }
    return easy;
  }

  [[nodiscard]] constexpr bool is_easy(const Sizes& extent, const Sizes& tile,
                                       const Sizes& group_size, int axis) const noexcept {
    return extent[axis].raw() > 0 && tile[axis].raw() > 0 && group_size[axis].raw() > 0 &&
           extent[axis].value() + tile[axis].value() <= easy_.index &&
           group_size[axis].value() <= easy_.group_size[axis];
  }

  static constexpr Xyz<uint64_t> values(const Sizes& v) noexcept {
    return {v.x.value(), v.y.value(), v.z.value()};
  }

  constexpr Result<Dispatch> plan_in_full(const Sizes& extent, const Sizes& tile,
                                          const Sizes& group_size,
                                          Size shared_bytes) const noexcept {
    const uint64_t max_index = index_max(index_);
    detail::Checks checks;
    checks.adopt(error_);
    Launch job =
        detail::check_job(checks, limits_, max_index, extent, tile, group_size, shared_bytes);
    if (!checks.ok() || detail::has_zero(job.extent)) return checks.result(Dispatch{});
    if (oversize_ != Split) detail::check_coordinates(checks, max_index, job, job.tiles);

    const Xyz<uint64_t> groups = choose_groups(checks, job);
    detail::check_groups(checks, limits_, groups, job.group_size);
    if (oversize_ == Fold) detail::check_fold(checks, max_index, job.tiles, groups);
    Size launches = 1;
    for (int axis = 0; oversize_ == Split && axis < 3; ++axis) {
      launches = launches * ceil_div(job.tiles[axis], groups[axis]);
    }
    job.groups = as_index<uint32_t>(groups);
    job.oversize = oversize_;
    const uint64_t count = checks.size("launch count", launches);
    return checks.result(Dispatch{job, count});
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
  Error error_{};
  Easy easy_{};
};

/// The policy of a kernel that indexes with `Index`, a 32- or 64-bit integer.
///
///     constexpr DispatchSizePolicy<std::uint32_t, Fold> policy{devices::webgpu};
template <class Index, Oversize Strategy = Refuse>
class DispatchSizePolicy : public Policy {
  static_assert(std::is_integral_v<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8),
                "a kernel's index is a 32- or 64-bit integer");
  static constexpr IndexWidth narrow_width =
      std::is_signed_v<Index> ? IndexWidth::i32 : IndexWidth::u32;

 public:
  constexpr explicit DispatchSizePolicy(const Limits& device) noexcept
      : Policy(device, sizeof(Index) == 8 ? IndexWidth::i64 : narrow_width, Strategy) {}
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
