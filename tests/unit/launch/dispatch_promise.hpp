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
    if (source.one_in(4)) fill_an_index_type(source, static_cast<int>(axes));
    if (source.one_in(32)) extent[static_cast<int>(source.below(3))] = 0;
    shared_bytes = source.size(0, 1024);
  }

  /// Lengthens an axis until the padded job ends beside the end of a 32-bit type, or its middle.
  void fill_an_index_type(Source& source, int axis) {
    dp::Size rest = uint64_t{1} << (30 + source.below(3));
    for (int other = 0; other < axis; ++other) {
      rest = rest / dp::round_up(extent[other], tile[other]);
    }
    extent[axis] = rest + source.below(3) - 1 - tile[axis] * source.below(3);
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
    const Wide most_shared = std::min<Wide>(policy.limits().max_shared_bytes, INT64_MAX);
    return wide(shared_bytes) >= 0 && shared(policy) <= most_shared &&
           accepts(policy.limits(), {}, numbers(size));
  }

  /// Whether the kernel can count the items that it reaches on each axis, in a launch of `tiles` on
  /// `groups`. A loop reaches a whole grid past its last tile.
  [[nodiscard]] bool is_indexable(const dp::Policy& policy, const dp::Xyz<Wide>& tiles,
                                  const dp::Xyz<Wide>& groups) const {
    const bool folds = policy.oversize() == dp::Fold;
    for (int axis = 0; axis < 3; ++axis) {
      const Wide direct = folds ? tiles[axis] : std::max(tiles[axis], groups[axis]);
      const Wide reached = loops(policy.oversize(), axis) ? tiles[axis] + groups[axis] : direct;
      if (times(reached, wide(tile[axis])) > max_index(policy)) return false;
    }
    return !folds || volume(tiles) <= max_index(policy);
  }

  /// Whether the offsets of a launch of `tiles` fit, in a tensor of the whole job's shape.
  [[nodiscard]] bool has_offsets(const dp::Policy& policy, const dp::Xyz<Wide>& tiles) const {
    const dp::Xyz<Wide> items = {tiles.x * wide(tile.x), tiles.y * wide(tile.y),
                                 tiles.z * wide(tile.z)};
    return has_dense_offsets(policy, items, numbers(extent), numbers(tile));
  }

  /// Whether one launch surely takes `tiles`. For a fold, that is when even twice the groups fit.
  [[nodiscard]] bool fits(const dp::Policy& policy, const dp::Xyz<Wide>& tiles) const {
    dp::Xyz<Wide> least = tiles;
    for (int axis = 0; axis < 3; ++axis) {
      if (loops(policy.oversize(), axis)) least[axis] = 1;
    }
    if (!is_indexable(policy, tiles, least) || !has_offsets(policy, tiles)) return false;
    if (accepts(policy.limits(), least, numbers(size))) return true;
    const Wide rows = ceiling(volume(least), policy.limits().max_groups.x);
    return policy.oversize() == dp::Fold && 2 * volume(least) <= max_index(policy) &&
           accepts(policy.limits(), {policy.limits().max_groups.x, rows, 1}, numbers(size));
  }

  /// Whether a refusal would surely be wrong.
  [[nodiscard]] bool must_plan(const dp::Policy& policy) const {
    if (!is_valid(policy)) return false;
    return volume(tiles()) == 0 || fits(policy, tiles()) ||
           (policy.allows_pieces() && volume(tiles()) <= INT64_MAX && has_dense_cut(policy));
  }

  /// Whether one launch surely takes a box of whole tiles that is contiguous.
  [[nodiscard]] bool has_dense_cut(const dp::Policy& policy) const {
    const auto has_rows = [&](int axis) { return wide(tile[axis]) > 1 && wide(extent[axis]) > 1; };
    if (!has_rows(1) && !has_rows(2)) return fits(policy, {});
    const dp::Xyz<Wide> least = {tiles().x, has_rows(2) ? tiles().y : 1, 1};
    // A fold or a loop is cut with room to spare.
    return policy.oversize() == dp::Split && fits(policy, least);
  }
};

/// Checks the first launch of a job that was cut. The axes after the cut have one row each. The
/// cut lies where a tensor can be bound if a launch is that long, and no later one would fit.
inline void cuts_once(const dp::Policy& policy, const Job& job, const dp::Launch& launch) {
  dp::Xyz<Wide> tiles = dp::as_index<Wide>(launch.tiles);
  int cut = 0;
  while (tiles[cut] == job.tiles()[cut]) {
    ++cut;
  }
  for (int axis = cut + 1; axis < 3; ++axis) {
    PROMISE(launch.extent[axis] == 1);
  }
  const Wide alignment = policy.limits().binding_alignment_bytes;
  Wide aligned = 1;
  while (times(aligned, launch.tile[cut]) % alignment != 0) {
    aligned *= 2;
  }
  PROMISE(tiles[cut] < aligned || tiles[cut] % aligned == 0);
  if (policy.oversize() == dp::Fold) return;
  // A looping axis keeps half of its index type for the increment.
  tiles[cut] = std::min(tiles[cut] + (tiles[cut] < aligned ? 1 : aligned), job.tiles()[cut]);
  PROMISE(!job.fits(policy, tiles) || !job.is_indexable(policy, tiles, tiles));
}

inline Outcome dispatched_job(Source& source, const dp::Policy& policy, const Job& job) {
  const auto plan = policy.plan_dispatch(job.extent, job.tile, job.size, job.shared_bytes);
  checked(source, policy, plan);
  if (!plan) {
    PROMISE(!job.must_plan(policy));
    PROMISE(!policy.allows_pieces() || !advises_pieces(plan.error()));
    return refused(source, plan);
  }
  dispatched(source, policy, *plan, numbers(job.extent));
  if (plan->empty()) return Outcome::skipped;

  const uint64_t i = sample(source, plan->size());
  const dp::KernelLaunch shown = checked_launch(policy, *plan, i);
  PROMISE(dp::launches(*plan).size() == plan->size() && same(shown.launch, (*plan)[i]));
  PROMISE(same(shown.piece.first, {shown.launch.base.x, shown.launch.base.y, shown.launch.base.z}));

  // Allowing pieces changes no plan that did without them.
  dp::Policy uncut{policy.limits(), policy.index_width(),
                   policy.oversize() == dp::Split ? dp::Refuse : policy.oversize()};
  if (policy.offset_width() != policy.index_width()) uncut = uncut.with_wide_offsets();
  const auto one = uncut.plan_dispatch(job.extent, job.tile, job.size, job.shared_bytes);
  PROMISE(one ? plan->size() == 1 && (*one)[0].groups == shown.launch.groups : plan->size() > 1);

  // An axis is cut or capped only as far as it must be.
  const dp::Launch launch = (*plan)[0];
  const dp::Xyz<Wide> tiles = job.tiles();
  PROMISE(dp::as_index<Wide>(launch.tile) == numbers(job.tile) &&
          launch.shared_bytes == job.shared(policy));
  PROMISE(dp::as_index<Wide>(launch.group_size) == numbers(job.size));
  PROMISE(launch.shared_opt_in == (launch.shared_bytes > policy.limits().shared_opt_in_bytes));
  const dp::Xyz<Wide> held = dp::as_index<Wide>(launch.tiles);
  const bool is_whole = plan->size() == 1 && dp::as_index<Wide>(launch.groups) == tiles;
  PROMISE(job.has_offsets(policy, held));
  PROMISE(is_whole == (accepts(policy.limits(), tiles, numbers(job.size)) &&
                       job.is_indexable(policy, tiles, tiles) && job.has_offsets(policy, tiles)));
  if (plan->size() > 1) cuts_once(policy, job, launch);
  for (int axis = 0; policy.oversize() != dp::Fold && axis < 3; ++axis) {
    dp::Xyz<Wide> more = dp::as_index<Wide>(launch.groups);
    more[axis] += 1;
    PROMISE(more[axis] > held[axis] || !accepts(policy.limits(), more, numbers(job.size)) ||
            !job.is_indexable(policy, held, more));
  }
  return is_whole ? Outcome::whole : Outcome::cut;
}

inline Outcome dispatch(Source& source) {
  const dp::Policy policy = with_any_offsets(source, source.policy());
  return dispatched_job(source, policy, Job{source});
}

/// Whether groups that the device accepts cover a job, and have no surplus unless they are a bound.
inline bool is_right(const dp::Policy& policy, const Job& job, const dp::Xyz<Wide>& groups,
                     bool is_bound) {
  const dp::Xyz<Wide> tiles = job.tiles();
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
  }
  return job.is_indexable(policy, tiles, groups) &&
         (volume(tiles) == 0 || job.has_offsets(policy, tiles));
}

inline Outcome audit(Source& source) {
  const dp::Policy policy = with_any_offsets(source, source.policy());
  const Job job{source};
  const bool is_bound = source.one_in(3);
  const auto plan = policy.plan_dispatch(job.extent, job.tile, job.size, job.shared_bytes);
  dp::Sizes groups =
      !plan || plan->empty() ? dp::Sizes{} : dp::detail::convert<dp::Size>((*plan)[0].groups);
  dp::Size& changed = groups[static_cast<int>(source.below(3))];
  changed = source.size(changed.unchecked() - 1, changed.unchecked() + 1);

  const auto verdict =
      dp::audit(policy, {job.extent, job.tile, job.size, groups, job.shared_bytes, is_bound});
  const bool is_legal = job.is_valid(policy) && job.shared(policy) == wide(job.shared_bytes) &&
                        accepts(policy.limits(), numbers(groups), numbers(job.size));
  PROMISE(static_cast<bool>(verdict) ==
          (is_legal && is_right(policy, job, numbers(groups), is_bound)));
  return verdict ? Outcome::whole : refused(source, verdict.error());
}

}  // namespace promise
