// One call that describes a launch, plans it and makes it. Its arguments are the description. A
// *site* is one place where an engine makes such a call.
//
//     const auto x = on(input, along_x, width);
//     call(gpu, rms_norm<half>, per_group(256), on(output, along_x, width), x, x.stride(0), width);
//
// A call takes these steps, and launches nothing unless all of it is right.
//
// 1. Each argument is matched with the kernel's parameter for it (call/arguments.hpp). Only this is
//    compiled for each site; the rest is no template (call/site.hpp).
// 2. If the arguments agree and nothing is near a limit, the plan is one plain launch
//    (call/quick.hpp). Nearly every call ends here.
// 3. Otherwise the rules check the arguments against each other (call/rules.hpp), and the call
//    becomes a `Problem` for the solver of `plan_problem` (call/solver.hpp).
// 4. The target's launcher gets each launch, with its pointers and numbers (call/values.hpp).
#pragma once

#include "call/quick.hpp"
#include "call/signature.hpp"
#include "text/message.hpp"
#ifndef DISPATCHPLAN_COMPILED_SOLVER
#include "call/solver.hpp"
#endif

DISPATCHPLAN_BEGIN_NAMESPACE

/// Describes a kernel whose threads each compute one item, in groups of x by y by z threads.
DISPATCHPLAN_INLINE constexpr Kernel per_thread(Size x, Size y = 1, Size z = 1) noexcept {
  return {"", {x, y, z}, {x, y, z}};
}

/// Describes a kernel whose groups each compute one item, such as a row, with x by y by z threads.
DISPATCHPLAN_INLINE constexpr Kernel per_group(Size x, Size y = 1, Size z = 1) noexcept {
  return {"", {x, y, z}, {1, 1, 1}};
}

namespace detail {

/// Adds the arguments to the front of the site's lists, last first, so that the lists are in order.
template <class First, class... Later>
DISPATCHPLAN_INLINE inline void enlist_all(Site& site, int place, First& first,
                                           Later&... later) noexcept {
  if constexpr (sizeof...(Later) != 0) enlist_all(site, place + 1, later...);
  first.enlist(site, place);
}

/// Checks, plans and launches a call that the fast path (call/quick.hpp) does not accept.
template <class Launcher, class Function, class... Arguments>
DISPATCHPLAN_COLD Result<> run_planned(const Launcher& launcher, const Function& function,
                                       const Site& site, const Arguments&... arguments) {
  const Result<SitePlan> plan = plan_site(site);
  if (!plan) return plan.error();
  for (uint64_t i = 0; i < plan->count && site.mode != Mode::dry; ++i) {
    const CallLaunch launch = {enter_launch(site, *plan, i), site.kernel};
    const Result<> launched = run_launcher(launcher, function, launch, arguments.current()...);
    if (!launched) return launched;
  }
  return Done{};
}

template <class Launcher, class Function, class... Arguments>
DISPATCHPLAN_INLINE inline Result<> run_site(const Launcher& launcher, const Function& function,
                                             Site&& site, Arguments&&... arguments) {
  static_assert((0 + ... + int{std::is_base_of_v<Operand, Arguments>}) <= 16,
                "a call has at most 16 tensors");
  if constexpr (sizeof...(Arguments) != 0) enlist_all(site, 0, arguments...);
  const CallLaunch launch = {quick_launch(site), site.kernel};
  if (DISPATCHPLAN_UNLIKELY(launch.groups.x == 0))
    return run_planned(launcher, function, site, arguments...);
  if (site.mode == Mode::dry) return Done{};
  return run_launcher(launcher, function, launch, arguments.current()...);
}

template <class Target, class Function, class... Parameters, class... Given>
DISPATCHPLAN_INLINE inline Result<> run_call(const Target& target, const Function& function,
                                             const Kernel& kernel, const StatedExtent* extent,
                                             Types<Parameters...> /*of the kernel*/,
                                             const Given&... given) {
  constexpr bool is_complete = sizeof...(Parameters) == sizeof...(Given);
  static_assert(is_complete,
                "pass one argument for each of the kernel's parameters, also for a defaulted one");
  const auto& launcher = target.launcher();
  const Policy& policy = target.policy();
  if constexpr (!is_complete) {
    return Done{};
  } else if constexpr (describes<std::decay_t<decltype(launcher)>, Function>) {
    const Result<Kernel> described = launcher.describe(function, kernel);
    if (DISPATCHPLAN_UNLIKELY(!described)) return described.error();
    return run_site(launcher, function,
                    {policy, *described, extent, target.mode(), target.has_wide_offsets()},
                    Passed<Parameters, Given>{given}...);
  } else {
    return run_site(launcher, function,
                    {policy, kernel, extent, target.mode(), target.has_wide_offsets()},
                    Passed<Parameters, Given>{given}...);
  }
}

}  // namespace detail

/// Launches the kernel `function` with its `arguments`, or refuses and launches nothing. An empty
/// job is a success without a launch.
///
/// `kernel` usually comes from `per_thread` or `per_group`. An argument is a tensor from `on`, a
/// `Number` such as `extent_x`, an integer, or anything else, which the kernel gets unchanged. The
/// job is cut into several launches only along the axes that `kernel.with_split_axes` names.
template <class PolicyType, class Launcher, class Function, class... Arguments>
DISPATCHPLAN_INLINE inline Result<> call(const Target<PolicyType, Launcher>& target,
                                         const Function& function, const Kernel& kernel,
                                         const Arguments&... arguments) {
  return detail::run_call(target, function, kernel, nullptr,
                          detail::ParametersOf<PolicyType, std::decay_t<Function>, Arguments...>{},
                          arguments...);
}

/// Launches a kernel as the other `call` does, for a job whose extent is stated with `over`.
template <class PolicyType, class Launcher, class Function, class... Arguments>
DISPATCHPLAN_INLINE inline Result<> call(const Target<PolicyType, Launcher>& target,
                                         const Function& function, const Kernel& kernel,
                                         const StatedExtent& extent,
                                         const Arguments&... arguments) {
  return detail::run_call(target, function, kernel, &extent,
                          detail::ParametersOf<PolicyType, std::decay_t<Function>, Arguments...>{},
                          arguments...);
}

DISPATCHPLAN_END_NAMESPACE
