// Tightens the limits on a job until it is cut, looped and folded. Otherwise a small job is none of
// these, and an engine's small tests cannot tell whether its kernel does what its description says.
#pragma once

#include "../core/list.hpp"
#include "../launch/policy_class.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// The default `rule` of `plan_problem`, which passes a piece of any shape.
struct NoRule {
  constexpr Error operator()(const Dims& /*box*/) const noexcept { return {}; }
};

/// A rule for `plan_problem` that limits a piece's items on each axis, before `rule` is asked.
template <class Rule>
struct MostItems {
  Dims most;
  Rule rule;

  constexpr Error operator()(const Dims& box) const noexcept {
    Checks checks;
    for (uint32_t axis = 0; axis < box.size(); ++axis) {
      checks.at_most(ErrorCode::index_limit, "extent", box[axis], most[axis], index_help,
                     grid_axis(static_cast<int>(axis)));
    }
    return checks.ok() ? rule(box) : checks.error();
  }
};

/// A copy of `policy` for a device that allows at most `groups` groups on one `axis`.
constexpr Policy with_most_groups(const Policy& policy, int axis, uint64_t groups) noexcept {
  Limits limits = policy.limits();
  limits.max_groups[axis] = smaller(limits.max_groups[axis], groups);
  Policy lower{limits, policy.index_width(), policy.oversize()};
  if (policy.allows_pieces()) lower = lower.with_pieces();
  return policy.offset_width() == IndexWidth::i64 ? lower.with_wide_offsets() : lower;
}

/// Tightens a policy and a rule for a job of this `shape`, one limit at a time. A tighter limit
/// stays only if the job still has a plan. `groups_under(policy)` must plan the job under the
/// current `rule`, and give the groups on each axis, or 0 if there is no launch.
template <class Rule, class GroupsUnder>
constexpr void halve(Policy& policy, MostItems<Rule>& rule, const Dims& shape,
                     const GroupsUnder& groups_under) noexcept {
  if (groups_under(policy).x == 0) return;
  for (uint32_t axis = 0; policy.allows_pieces() && axis < shape.size(); ++axis) {
    const uint64_t most = rule.most[axis];
    rule.most[axis] = smaller(most, last_of(shape[axis]).unchecked());
    if (groups_under(policy).x == 0) rule.most[axis] = most;
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (is_direct(policy.oversize(), axis)) continue;
    const Policy lower =
        with_most_groups(policy, axis, divide_up(groups_under(policy)[axis], uint32_t{2}));
    if (groups_under(lower).x != 0) policy = lower;
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
