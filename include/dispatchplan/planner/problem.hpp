// A job as data: the axes of its work, the kernels that run over them, and their tensors.
#pragma once

#include <cstddef>

#include "../launch/kernel.hpp"
#include "tensor.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// One axis of a job's work, such as its rows or its heads, as `Problem::add_axis` records it.
struct WorkAxis {
  Size extent;
  Size cut_multiple = 1;  ///< A cut lies only at a multiple of this many items.
};

/// A kernel of a `Problem`, with the axes of the work that its grid covers and the tensors that it
/// uses. `Problem::add_kernel` makes it.
struct PlacedKernel {
  Kernel kernel = {};
  /// The axes of the work that lie on the grid's x, followed by those on y and those on z.
  List<Along> axes = {};
  /// The number of entries of `axes` that lie on the grid's x, on its y and on its z.
  Xyz<uint32_t> axis_counts = {0, 0, 0};
  Span<uint32_t> tensors = {};  ///< Its range of `Problem::tensors()`.

  /// The grid axis on which `axes[i]` lies: 0, 1 or 2 for x, y or z.
  [[nodiscard]] constexpr int grid_axis(uint32_t i) const noexcept {
    return (i >= axis_counts.x ? 1 : 0) + (i >= axis_counts.x + axis_counts.y ? 1 : 0);
  }
};

}  // namespace detail

/// A job for `plan_problem`, with room for `Kernels` kernels and for `Tensors` tensors in all. A
/// plan holds a copy of its problem, so a smaller capacity makes a smaller and quicker plan.
///
/// One kernel over an extent of up to three axes is written in one expression:
///
///     Problem{rms_norm, {rows}, {reads("x", fp16, {rows, hidden}, {along_x, whole}),
///                                writes("y", fp16, {rows, hidden}, {along_x, whole})}}
///
/// Any other job first names the axes of its work, and then says how each kernel's grid holds them:
///
///     Problem problem;
///     const Along m = problem.add_axis(rows);
///     const Along n = problem.add_axis(columns);
///     problem.add_kernel(gemm, {m.per(128), n.per(128)});  // All tiles lie on x.
///     problem.add_tensors({writes("c", fp16, {rows, columns}, {m, n})});
template <uint32_t Kernels = 4, uint32_t Tensors = 16>
class Problem {
 public:
  /// The offset in their buffer at which the job's temporary tensors start, for a buffer that holds
  /// something else first, such as an output.
  Size workspace_offset_bytes = 0;
  /// The largest size that the buffer of the job's temporary tensors may have. A job that needs
  /// more is cut into several launches, or refused.
  OptionalSize max_workspace_bytes = {};

  constexpr Problem() = default;

  /// Describes one kernel over `extent` items, without tensors so far. Tensors that are added later
  /// refer to the extent's axes as `along_x`, `along_y` and `along_z`.
  constexpr Problem(const Kernel& kernel, const Sizes& extent) noexcept {
    add_axis(extent.x);
    add_axis(extent.y);
    add_axis(extent.z);
    add_kernel(kernel, {along_x}, {along_y}, {along_z});
  }

  /// Describes one kernel over `extent` items, with the tensors that it uses in braces.
  template <std::size_t Count>
  constexpr Problem(const Kernel& kernel, const Sizes& extent, const Tensor (&used)[Count]) noexcept
      : Problem(kernel, extent) {
    for (const Tensor& tensor : used) {
      add_tensor() = tensor;
    }
  }

  /// Adds an axis of `extent` items to the job's work, and returns the handle by which kernels and
  /// tensors refer to it. If the job needs several launches, the axis is cut only at multiples of
  /// `cut_multiple`, so `size_max` keeps it whole.
  constexpr Along add_axis(Size extent, Size cut_multiple = 1) noexcept {
    axes_.push_back({extent, cut_multiple});
    return {axes_.size() - 1};
  }

  /// Adds a kernel that runs after the earlier ones, with the axes of the work that lie on its
  /// grid's x, y and z. The extent on a grid axis is the product of the work's extents that lie on
  /// it, each divided by its `per`, rounding up. The kernel's tile then divides that extent. A
  /// kernel whose grid is empty is left out of the plan, and the other kernels still run.
  ///
  /// An axis that walks none of a kernel's tensors is cut only if that kernel `takes_base`.
  template <class OnX = std::initializer_list<Along>>
  constexpr void add_kernel(const Kernel& kernel, const OnX& x, std::initializer_list<Along> y = {},
                            std::initializer_list<Along> z = {}) noexcept {
    detail::PlacedKernel& placed = kernels_.emplace_back();
    placed.kernel = kernel;
    placed.tensors = {tensors_.size(), 0};
    const auto place = [&](const auto& axes) {
      uint32_t count = 0;
      for (const Along& along : axes) {
        placed.axes.push_back(along);
        ++count;
      }
      return count;
    };
    placed.axis_counts = {place(x), place(y), place(z)};
  }

  /// Attaches tensors to the kernel that was added last.
  constexpr void add_tensors(std::initializer_list<Tensor> used) noexcept {
    for (const Tensor& tensor : used) {
      add_tensor() = tensor;
    }
  }

  /// Attaches one tensor to the kernel that was added last, and gives it so that its other fields
  /// can be set. This is quicker than `add_tensors`, since nothing is copied.
  constexpr Tensor& add_tensor(const char* name = "", Access access = Access::read,
                               ElementType type = ElementType::fp32,
                               std::initializer_list<Size> shape = {},
                               std::initializer_list<Along> walks = {}) noexcept {
    if (kernels_.size() != 0) ++kernels_[kernels_.size() - 1].tensors.count;
    Tensor& tensor = tensors_.emplace_back();
    tensor.name = name;
    tensor.access = access;
    tensor.type = type;
    for (const Size length : shape) {
      tensor.shape.push_back(length);
    }
    for (const Along& along : walks) {
      tensor.walks.push_back(along);
    }
    return tensor;
  }

  /// The axes of the job's work, in the order in which they were added.
  [[nodiscard]] constexpr const List<detail::WorkAxis>& axes() const noexcept { return axes_; }

  /// The kernels, in the order in which they run.
  [[nodiscard]] constexpr const List<detail::PlacedKernel, Kernels>& kernels() const noexcept {
    return kernels_;
  }

  /// All tensors of the job: those of the first kernel, then those of the second, and so on.
  [[nodiscard]] constexpr const List<Tensor, Tensors>& tensors() const noexcept { return tensors_; }
  /// All tensors of the job, for the caller to change.
  [[nodiscard]] constexpr List<Tensor, Tensors>& tensors() noexcept { return tensors_; }

 private:
  List<detail::WorkAxis> axes_;
  List<detail::PlacedKernel, Kernels> kernels_;
  List<Tensor, Tensors> tensors_;
};

/// A problem that is written in one expression has room for just its kernel and its tensors.
template <std::size_t Tensors>
Problem(const Kernel&, const Sizes&, const Tensor (&)[Tensors])
    -> Problem<1, static_cast<uint32_t>(Tensors)>;

DISPATCHPLAN_END_NAMESPACE
