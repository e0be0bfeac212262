// A call with its types erased. The functions that are declared here are no templates, so an engine
// can compile them once: define DISPATCHPLAN_COMPILED_SOLVER everywhere, and build solver.cpp.
#pragma once

#include "target.hpp"
#include "tensor.hpp"

#ifdef DISPATCHPLAN_COMPILED_SOLVER
#define DISPATCHPLAN_DETAIL_SOLVER
#else
#define DISPATCHPLAN_DETAIL_SOLVER inline
#endif

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// What a kernel's parameter for a tensor points to.
struct Pointee {
  enum Kind : uint16_t {
    none,      ///< The parameter is no pointer, and the tensor becomes a binding.
    anything,  ///< It is a pointer to void.
    bytes,     ///< It is a pointer to char, which the kernel moves in bytes.
    typed,
  } kind = none;
  uint16_t alignment = 1;
  uint32_t size_bits = 8;
};

// Each call makes one of the following for each of its tensors and numbers. The fields without a
// default are not cleared, since that would cost a tenth of a call. Planning sets them before use.

/// A tensor among a call's arguments. An axis of the grid that walks several of its dimensions is
/// *compound*: the kernel divides that coordinate into one index for each.
struct Operand {
  Operand(const Layout& given, const Walk* its_walks, uint32_t count, Pointee taken) noexcept
      : layout(&given), walks(its_walks), rank(count), pointee(taken) {}

  const Layout* layout;
  const Walk* walks;
  uint32_t rank;  ///< The number of its walks.
  int place;      ///< Its place among the arguments.
  Pointee pointee;
  uint64_t address;  ///< The address of its data, or 0 for a handle.
  Operand* next;

  uint32_t passed_strides = 0;  ///< Bit d is set if the kernel is passed `stride(d)`.
  uint32_t passed_lengths = 0;  ///< Bit d is set if the kernel is passed `size(d)`.
  uint32_t compound_axes = 0;   ///< A bit for each compound axis.
  bool adds_remainder = false;  ///< Whether the kernel is passed `remainder()`.
  bool counts_bytes = false;    ///< Whether it is passed a stride or a remainder in bytes.
  uint64_t lengths[max_rank];   ///< The shape as the kernel sees it, with one length for each walk.
  uint64_t strides[max_rank];
  uint64_t bound_offset;  ///< The `Binding` of the current launch.
  uint64_t bound_size;
  uint64_t bound_remainder;

  /// Whether each launch has its own part of dimension d. A compound axis is never cut, since the
  /// kernel divides its coordinate by the lengths of the whole job.
  [[nodiscard]] bool follows_grid(uint32_t d) const noexcept {
    return walks[d].has_axis() && !has_bit(compound_axes, walks[d].axis);
  }
};

/// A `Number` among a call's arguments.
struct PassedNumber {
  PassedNumber(const Number& given, uint64_t largest) noexcept
      : number(&given), most(smaller(largest, size_max)) {}

  const Number* number;
  uint64_t most;  ///< The most that the kernel's parameter holds.
  int place;
  PassedNumber* next;

  const Operand* tensor;  ///< The tensor that gives its value, if it belongs to any.
  uint64_t value;         ///< Its value in the current launch.
};

/// A plain integer that its parameter cannot hold.
struct Misfit {
  int place = -1;           ///< Its place among the arguments, or -1 if there is no such integer.
  bool is_too_low = false;  ///< Whether it is below the least of a signed parameter.
  Size value = 0;
  uint64_t most = 0;
};

/// One call. Its tensors and numbers are linked lists, in the order of the arguments.
struct Site {
  const Policy& policy;
  const Kernel& kernel;
  const StatedExtent* stated_extent;  ///< This is null if the call has no `over`.
  Mode mode;
  bool has_wide_offsets;
  uint32_t tensor_count = 0;
  int bare_pointer = -1;  ///< The place of an argument that is a plain pointer and not null.
  Operand* tensors = nullptr;
  PassedNumber* numbers = nullptr;
  Misfit misfit = {};
};

/// The axes that a call may cut. A kernel that left `split_axes` at its default allows none.
constexpr Axes axes_to_cut(const Kernel& kernel) noexcept {
  return kernel.names_split_axes || kernel.split_axes != Axes::xyz ? kernel.split_axes : Axes::none;
}

/// Checks the arguments on the fast path (quick.hpp). If they pass, this gives each its value for
/// the job's one launch, and returns the job's extent. Otherwise it returns an empty extent.
DISPATCHPLAN_DETAIL_SOLVER Sizes quick_extent(const Site& site) noexcept;

/// Whether a core has the registers for one group of a kernel.
DISPATCHPLAN_DETAIL_SOLVER bool has_registers(const Limits& limits, Size threads, Size registers,
                                              Size shared_bytes) noexcept;

/// The launches of a call. The job's `extent` is cut into pieces as large as the `first` launch.
struct SitePlan {
  Launch first = {};
  Xyz<uint64_t> extent = {};
  uint64_t count = 0;
};

/// Checks a call against the rules, and plans it with the solver.
DISPATCHPLAN_DETAIL_SOLVER Result<SitePlan> plan_site(const Site& site) noexcept;

/// Returns launch i of a plan, and gives the site's tensors and numbers their values for it.
DISPATCHPLAN_DETAIL_SOLVER Launch enter_launch(const Site& site, const SitePlan& plan,
                                               uint64_t i) noexcept;

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
