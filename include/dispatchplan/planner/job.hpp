// A problem as the solver sees it. From here on nothing is a template over a problem's capacity.
#pragma once

#include "../launch/kernel_rules.hpp"
#include "reach.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Abilities that the solver supposes of every kernel, whatever the kernel says. It supposes some
/// only to word a refusal, which then names the field that would have made a plan possible.
struct Supposed {
  bool takes_strides = false;
  bool adds_remainders = false;
  bool takes_base = false;
  bool allows_pieces = false;  ///< Whether to cut the job even if its policy allows no pieces.
};

/// A problem together with its policy. `validate` fills in `work` and `checked`.
struct Job {
  template <uint32_t Kernels, uint32_t Tensors>
  constexpr Job(const Policy& its_policy, const Problem<Kernels, Tensors>& problem,
                CheckedKernel (&room)[Kernels]) noexcept
      : policy(its_policy),
        rules(its_policy.limits()),
        axes(problem.axes()),
        kernels{problem.kernels().begin(), problem.kernels().size()},
        tensors{problem.tensors().begin(), problem.tensors().size()},
        workspace_offset(problem.workspace_offset_bytes),
        workspace_cap(problem.max_workspace_bytes.value_or(size_max)),
        checked(room) {}

  const Policy& policy;
  BindingRules rules;
  const List<WorkAxis>& axes;
  Slice<PlacedKernel> kernels;
  Slice<Tensor> tensors;
  Size workspace_offset;
  Size workspace_cap;
  CheckedKernel* checked;  ///< What `check_kernel` found out about each kernel.
  /// The shape of the work and its stored segments. Its `box` is all the work, or one segment.
  Pieces work = {};
  Supposed supposed = {};
  /// The one kernel whose tiles must stay whole, or null if every kernel's tiles must. A piece may
  /// end inside a tile of any other kernel that has a bounds guard.
  const PlacedKernel* tiled = nullptr;
  bool allows_stages = false;  ///< Whether each kernel may get a cut of its own (stages.hpp).

  [[nodiscard]] constexpr Slice<Tensor> tensors_of(const PlacedKernel& placed) const noexcept {
    return {tensors.first + placed.tensors.first, placed.tensors.count};
  }

  [[nodiscard]] constexpr bool is_in_segments() const noexcept {
    return work.segment_axis != max_rank;
  }

  [[nodiscard]] constexpr bool adds_remainder(const Kernel& kernel,
                                              const Tensor& tensor) const noexcept {
    return kernel.adds_remainders || tensor.adds_remainder || supposed.adds_remainders;
  }

  /// Whether an axis of the work indexes a dimension of one of a kernel's tensors.
  [[nodiscard]] constexpr bool walks_a_tensor(const PlacedKernel& placed,
                                              uint32_t axis) const noexcept {
    for (const Tensor& tensor : tensors_of(placed)) {
      for (const Along& along : tensor.walks) {
        if (along.axis == axis) return true;
      }
    }
    return false;
  }

  /// Whether a kernel takes a base, or `supposed.takes_base` is set. A base also forbids some cuts,
  /// so that flag applies only to a kernel with an axis that walks none of its tensors.
  [[nodiscard]] constexpr bool takes_base(const PlacedKernel& placed) const noexcept {
    if (!supposed.takes_base || placed.tensors.count == 0) return placed.kernel.takes_base;
    for (const Along& along : placed.axes) {
      if (entries(along, work.shape) > 1 && !walks_a_tensor(placed, along.axis)) return true;
    }
    return placed.kernel.takes_base;
  }

  [[nodiscard]] constexpr bool same_name(uint32_t t, uint32_t u) const noexcept {
    return same_text(tensors[t].name, tensors[u].name);
  }

  /// The number of the first tensor that has the name of tensor t.
  [[nodiscard]] constexpr uint32_t first_mention(uint32_t t) const noexcept {
    uint32_t first = 0;
    while (!same_name(first, t)) {
      ++first;
    }
    return first;
  }
};

/// Runs `tests()` on kernel k of a job. A fault gets the kernel's number if there are several.
template <class Tests>
constexpr void of_kernel(Checks& checks, const Job& job, uint32_t k, const Tests& tests) noexcept {
  job.kernels.count == 1 ? tests() : checks.of_entry("kernel", k, tests);
}

/// Runs `tests(tensor)` on tensor t of a job. A fault gets the tensor's number and name.
template <class Tests>
constexpr void of_tensor(Checks& checks, const Job& job, uint32_t t, const Tests& tests) noexcept {
  const Tensor& tensor = job.tensors[t];
  checks.of_entry("tensor", t, [&] { tests(tensor); }, tensor.name != nullptr ? tensor.name : "");
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
