// Where a call's launches go.
#pragma once

#include "../launch/kernel.hpp"
#include "../launch/policy_class.hpp"
#include "../layout/binding.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// What a call does with its plan.
enum class Mode : uint8_t {
  run,  ///< The call launches the kernel.
  /// The call launches nothing, and only tells whether it would. It reads no tensor's memory, so it
  /// can answer "is this supported?" before any is allocated.
  dry,
  /// The call launches, but cuts, loops or folds even a small job wherever the site says that it
  /// may. An engine that runs its own tests in this mode finds the descriptions that are false.
  halved,
};

/// A launch as a launcher gets it. A launcher that does not read `kernel` can take a `Launch`.
struct CallLaunch : Launch {
  const Kernel& kernel;  ///< The call's description, with its `name` and `all_resident`.
};

/// A tensor as a launcher gets it where the kernel takes no pointer.
template <class Buffer>
struct BoundTensor {
  Buffer buffer;  ///< The `data` of the tensor's `Storage`.
  /// The range to bind. For a tensor without elements the size is 0, and any buffer will do.
  Binding binding;
};

/// A policy, and the engine's own function that makes one launch:
///
///     Target gpu{policy, [&](auto kernel, const Launch& launch, auto... arguments) { ... }};
///
/// The launcher returns nothing, or a `Result<>` if a launch can fail. It runs each launch after
/// those before it, as a stream does. If it has a member `describe(kernel, description)`, the call
/// plans with the `Kernel` or `Result<Kernel>` which that returns, such as `kernel_from_opencl`'s.
template <class PolicyType, class Launcher>
class Target {
 public:
  /// Makes a target, which refers to the policy and holds a copy of the launcher.
  constexpr Target(const PolicyType& policy, Launcher launcher, Mode mode = Mode::run)
      : policy_(&policy), launcher_(static_cast<Launcher&&>(launcher)), mode_(mode) {}
  /// A temporary policy would be gone before the call.
  Target(const PolicyType&& policy, Launcher launcher, Mode mode = Mode::run) = delete;

  /// Gives a copy with another mode.
  [[nodiscard]] constexpr Target with_mode(Mode mode) const {
    return detail::with(*this, &Target::mode_, mode);
  }

  /// Gives a copy for a kernel that computes its offsets in 64 bits, so that only its coordinates
  /// must fit the index type.
  [[nodiscard]] constexpr Target with_wide_offsets() const {
    return detail::with(*this, &Target::has_wide_offsets_, true);
  }

  /// The device's limits, and the kernel's index type and strategy.
  [[nodiscard]] constexpr const PolicyType& policy() const noexcept { return *policy_; }
  /// The function that makes one launch.
  [[nodiscard]] constexpr const Launcher& launcher() const noexcept { return launcher_; }
  /// What a call does with its plan.
  [[nodiscard]] constexpr Mode mode() const noexcept { return mode_; }
  /// Whether this target or its policy has said `with_wide_offsets`.
  [[nodiscard]] constexpr bool has_wide_offsets() const noexcept {
    return has_wide_offsets_ || policy_->offset_width() == IndexWidth::i64;
  }

 private:
  const PolicyType* policy_;
  Launcher launcher_;
  Mode mode_;
  bool has_wide_offsets_ = false;
};

DISPATCHPLAN_END_NAMESPACE
