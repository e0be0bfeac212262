// The promise for the policy, and the audit's verdict on any grid.
#pragma once

#include "../support/view.hpp"

namespace promise {

struct Job {
  dp::Sizes extent;
  dp::Sizes tile;
  dp::Sizes size;
  dp::Size shared_bytes;

  explicit Job(Source& source) {
    const uint64_t axes = source.below(3);
    for (int axis = 0; axis <= static_cast<int>(axes); ++axis) {
      extent[axis] = source.one_in(8) ? source.raw() : source.magnitude(axes == 0 ? 36 : 20);
      size[axis] = source.magnitude(axes == 0 ? 8 : 3);
      tile[axis] = source.one_in(2) ? size[axis] : source.magnitude(10);
    }
    if (source.one_in(32)) extent[static_cast<int>(source.below(3))] = 0;
    shared_bytes = source.size(0, 1024);
  }

  [[nodiscard]] dp::Xyz<Wide> tiles() const {
    return {ceiling(wide(extent.x), wide(tile.x)), ceiling(wide(extent.y), wide(tile.y)),
            ceiling(wide(extent.z), wide(tile.z))};
  }

  [[nodiscard]] Wide shared(const dp::Policy& policy) const {
    return padded(wide(shared_bytes), policy.limits().shared_granule_bytes);
  }

  /// Whether the numbers are sizes, and one group of this kernel can run.
  [[nodiscard]] bool is_valid(const dp::Policy& policy) const {
    if (policy.error().code != dp::ErrorCode::ok) return false;
    for (int axis = 0; axis < 3; ++axis) {
      if (wide(extent[axis]) < 0 || wide(tile[axis]) < 1 || wide(tile[axis]) > max_index(policy)) {
        return false;
      }
    }
    return wide(shared_bytes) >= 0 && shared(policy) <= policy.limits().max_shared_bytes &&
           accepts(policy.limits(), {}, numbers(size));
  }

  /// Whether the kernel can index a launch in which it reaches `reached` tiles.
  [[nodiscard]] bool is_indexable(const dp::Policy& policy, const dp::Xyz<Wide>& reached) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (std::max(wide(extent[axis]), reached[axis] * wide(tile[axis]) - 1) > max_index(policy)) {
        return false;
      }
    }
    return policy.oversize() != dp::Fold || volume(tiles()) <= max_index(policy);
  }

  /// Whether a refusal would surely be wrong. For a fold, that is when even twice the groups fit.
  [[nodiscard]] bool must_plan(const dp::Policy& policy) const {
    if (!is_valid(policy)) return false;
    dp::Xyz<Wide> least = tiles();
    if (volume(least) == 0) return true;
    if (policy.allows_pieces()) return volume(least) <= INT64_MAX;
    if (!is_indexable(policy, least)) return false;
    for (int axis = 0; axis < 3; ++axis) {
      if (loops(policy.oversize(), axis)) least[axis] = 1;
    }
    if (accepts(policy.limits(), least, numbers(size))) return true;
    const Wide rows = ceiling(volume(least), policy.limits().max_groups.x);
    return policy.oversize() == dp::Fold && 2 * volume(least) <= max_index(policy) &&
           accepts(policy.limits(), {policy.limits().max_groups.x, rows, 1}, numbers(size));
  }
};

inline Outcome dispatched_job(Source& source, const dp::Policy& policy, const Job& job) {
  const auto plan = policy.plan_dispatch(job.extent, job.tile, job.size, job.shared_bytes);
  checked(source, policy, plan);
  if (!plan) {
    PROMISE(!job.must_plan(policy));
    return refused(source, plan);
  }
  dispatched(source, policy, *plan, numbers(job.extent));
  if (plan->empty()) return Outcome::skipped;

  const uint64_t i = sample(source, plan->size());
  const dp::KernelLaunch shown = checked_launch(policy, *plan, i);
  PROMISE(dp::launches(*plan).size() == plan->size() && same(shown.launch, (*plan)[i]));
  PROMISE(same(shown.piece.first, {shown.launch.base.x, shown.launch.base.y, shown.launch.base.z}));

  // Allowing pieces changes no plan that did without them.
  const dp::Policy uncut{policy.limits(), policy.index_width(),
                         policy.oversize() == dp::Split ? dp::Refuse : policy.oversize()};
  const auto one = uncut.plan_dispatch(job.extent, job.tile, job.size, job.shared_bytes);
  PROMISE(one ? plan->size() == 1 && (*one)[0].groups == shown.launch.groups : plan->size() > 1);

  // An axis is cut or capped only as far as it must be.
  const dp::Launch launch = (*plan)[0];
  const dp::Xyz<Wide> tiles = job.tiles();
  PROMISE(dp::as_index<Wide>(launch.tile) == numbers(job.tile) &&
          launch.shared_bytes == job.shared(policy));
  PROMISE(dp::as_index<Wide>(launch.group_size) == numbers(job.size));
  PROMISE(launch.shared_opt_in == (launch.shared_bytes > policy.limits().shared_opt_in_bytes));
  const bool is_whole = plan->size() == 1 && dp::as_index<Wide>(launch.groups) == tiles;
  PROMISE(is_whole ==
          (accepts(policy.limits(), tiles, numbers(job.size)) && job.is_indexable(policy, tiles)));
  for (int axis = 0; policy.oversize() != dp::Fold && axis < 3; ++axis) {
    dp::Xyz<Wide> more = dp::as_index<Wide>(launch.groups);
    more[axis] += 1;
    PROMISE(more[axis] > tiles[axis] || !accepts(policy.limits(), more, numbers(job.size)) ||
            more[axis] * launch.tile[axis] > max_index(policy));
  }
  return is_whole ? Outcome::whole : Outcome::cut;
}

inline Outcome dispatch(Source& source) {
  const dp::Policy policy = source.policy();
  return dispatched_job(source, policy, Job{source});
}

/// Whether groups that the device accepts cover a job, and have no surplus unless they are a bound.
inline bool is_right(const dp::Policy& policy, const Job& job, const dp::Xyz<Wide>& groups,
                     bool is_bound) {
  const dp::Xyz<Wide> tiles = job.tiles();
  dp::Xyz<Wide> reached = tiles;
  if (volume(tiles) == 0 && !is_bound) return false;
  for (int axis = 0; axis < 3; ++axis) {
    dp::Xyz<Wide> fewer = groups;
    fewer[axis] -= 1;
    const bool folds = policy.oversize() == dp::Fold;
    if (!is_bound && (folds ? volume(fewer) >= volume(tiles) : fewer[axis] >= tiles[axis])) {
      return false;
    }
    if (folds && (volume(groups) < volume(tiles) || volume(groups) - 1 > max_index(policy))) {
      return false;
    }
    if (folds || loops(policy.oversize(), axis)) continue;
    if (groups[axis] < tiles[axis] && volume(tiles) != 0) return false;
    reached[axis] = groups[axis];
  }
  return job.is_indexable(policy, tiles) && job.is_indexable(policy, reached);
}

inline Outcome audit(Source& source) {
  const dp::Policy policy = source.policy();
  const Job job{source};
  const bool is_bound = source.one_in(3);
  const auto plan = policy.plan_dispatch(job.extent, job.tile, job.size, job.shared_bytes);
  dp::Sizes groups =
      !plan || plan->empty() ? dp::Sizes{} : dp::detail::convert<dp::Size>((*plan)[0].groups);
  dp::Size& changed = groups[static_cast<int>(source.below(3))];
  changed = source.size(changed.value() - 1, changed.value() + 1);

  const auto verdict =
      dp::audit(policy, {job.extent, job.tile, job.size, groups, job.shared_bytes, is_bound});
  const bool is_legal = job.is_valid(policy) && job.shared(policy) == wide(job.shared_bytes) &&
                        accepts(policy.limits(), numbers(groups), numbers(job.size));
  PROMISE(static_cast<bool>(verdict) ==
          (is_legal && is_right(policy, job, numbers(groups), is_bound)));
  return verdict ? Outcome::whole : refused(source, verdict.error());
}

}  // namespace promise
