// The promise for an indirect dispatch.
#pragma once

#include <dispatchplan/text/model.hpp>

#include "../support/view.hpp"

namespace promise {

/// Any count within a plan's bound must fold into a grid that the device accepts.
inline Outcome indirect(Source& source) {
  const dp::Policy policy = source.policy();
  const dp::Sizes threads = {source.magnitude(8)};
  const auto largest = policy.plan_dispatch(
      {source.one_in(32) ? 0 : source.magnitude(36), source.one_in(4) ? source.magnitude(8) : 1},
      {source.magnitude(8)}, threads);
  if (!largest) return Outcome::refused;
  const auto plan = dp::plan_indirect(largest, source.size(0, 9) * source.size(4, 4));
  described(source, plan);
  if (!plan) return refused(source, plan.error());
  PROMISE((plan->max_tiles == 0) == largest->empty());
  if (largest->empty()) return Outcome::skipped;

  PROMISE(plan->max_tiles == volume((*largest)[0].tiles));
  const auto tiles = static_cast<uint32_t>(1 + sample(source, plan->max_tiles));
  const dp::Xyz<uint32_t> groups = dp::indirect_groups(tiles, plan->max_groups);
  PROMISE(accepts(policy.limits(), dp::as_index<Wide>(groups), numbers(threads)));
  PROMISE(volume(groups) >= tiles && volume(groups) - tiles < Wide{groups.y} * groups.z);
  PROMISE(volume(groups) - 1 <= std::min<Wide>(max_index(policy), UINT32_MAX));
  return volume(groups) == groups.x ? Outcome::whole : Outcome::cut;
}

}  // namespace promise
