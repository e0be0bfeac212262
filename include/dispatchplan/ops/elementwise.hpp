// Plans a kernel that computes each output element from the same element of its inputs.
//
// Such kernels go wrong on views: a vector load that is misaligned, or a strided offset that wraps
// although the count of elements fits. The planner merges the axes that are contiguous in every
// operand, chooses the widest vector that all of them allow, and leaves the guards and any cutting
// to `plan_problem`.
//
//     ElementwiseRequest add;
//     add.shape = {tokens, hidden};
//     add.operands = {{ElementType::fp16}, {ElementType::fp16}, {ElementType::fp16}};
//     auto plan = plan_elementwise(policy, add);
#pragma once

#include "../planner/plan.hpp"
#include "axes.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The most operands of an elementwise kernel.
inline constexpr uint32_t max_operands = 8;

/// An input or output of an elementwise kernel.
struct ElementwiseOperand {
  ElementType type = ElementType::fp32;  ///< The type of the operand's elements.
  /// The operand's start in its buffer, which decides how wide a vector load can be. With an API of
  /// pointers, give its address as a number.
  Size offset_bytes = 0;
  /// The strides in elements, or none for a contiguous tensor. A stride of 0 broadcasts its axis.
  Shape strides = {};
};

/// The operands of an elementwise kernel, which all have one shape. The shape and at least one
/// operand are required.
struct ElementwiseRequest {
  Shape shape = detail::unset_shape();              ///< The length of each axis, outermost first.
  List<ElementwiseOperand, max_operands> operands;  ///< All inputs and outputs of the kernel.
  /// The consecutive elements that each thread takes. By default the planner chooses the widest
  /// legal vector. A given width that some operand cannot load is refused.
  OptionalSize vector_width = {};
  OptionalSize group_size = {};  ///< The threads of each group, by default up to 256.
  /// The elements of a quantization block, or 1 if there are none. Blocks run along the last axis,
  /// and start anew in each row. No vector and no cut of the job divides a block.
  Size quant_block = 1;
  /// Whether the kernel adds each binding's `remainder_bytes`, as `Kernel::adds_remainders` says.
  bool adds_remainders = false;
  /// Whether the kernel takes its strides apart from its extent, as `Kernel::takes_strides` says.
  bool takes_strides = false;
};

/// One launch of an elementwise job, with the part of each operand that it covers. The launch's
/// items are that part's elements, counted flat. `strided_offset(item, shape, strides)` finds an
/// item's element, counted from the operand's offset.
struct ElementwisePiece {
  Dims shape = {};  ///< The length of this part of the job on each of the plan's merged axes.
  /// For each operand, the offset of the piece's start, which the host adds to its address.
  detail::PlannedList<uint64_t> offset_elements = {};
  /// For each operand, the bytes from its offset to the end of the range to bind. That end is a
  /// multiple of `Limits::binding_granule_bytes`.
  detail::PlannedList<uint64_t> size_bytes = {};
  Launch launch = {};  ///< The grid and the group size to launch.
  /// Whether the last group has idle threads, so that the kernel needs a bounds check.
  bool needs_guard = false;
};

namespace detail {

/// Validates an operand, and gives its strides.
constexpr Dims check_operand(Checks& checks, const Dims& shape,
                             const ElementwiseOperand& operand) noexcept {
  const Dims strides = check_strides(checks, shape, operand.strides);
  checks.multiple("offset in bytes", operand.offset_bytes,
                  divide_up(checks.bits("element type", operand.type), uint64_t{8}),
                  "an element must be aligned to its own size");
  return strides;
}

/// The most elements that one operand allows in a vector. A load must be aligned to its own size,
/// or to 16 bytes if it is larger.
constexpr uint64_t widest_vector(const ElementwiseOperand& operand, const Dims& strides) noexcept {
  const uint32_t inner = strides.size() - 1;
  if (strides[inner] == 0) return size_max;  // One value serves the whole vector.
  if (strides[inner] != 1) return 1;
  // The width must divide the start of every row, in elements, and is a power of two.
  uint64_t starts = operand.offset_bytes.unchecked() % 16 * 8 / bits_of(operand.type);
  for (uint32_t axis = 0; axis < inner; ++axis) {
    starts |= strides[axis];
  }
  return starts == 0 ? size_max : lowest_bit(starts);
}

/// Gives the caller's vector width, or else the widest legal one of up to 16 bytes of each operand.
constexpr uint64_t check_vector_width(Checks& checks, const ElementwiseRequest& request,
                                      const StridedTensors& tensors) noexcept {
  const uint32_t inner = tensors.shape.size() - 1;
  const uint64_t pinned = request.vector_width.value_or(1).unchecked();
  const uint64_t block = request.quant_block.unchecked();
  uint64_t width = lowest_bit(tensors.shape[inner] | (block > 1 ? block : 0));
  checks.at_most(ErrorCode::too_large, "vector width", pinned, width,
                 "it must divide the row and the block");
  for (uint32_t i = 0; i < tensors.strides.size(); ++i) {
    const uint64_t widest = widest_vector(request.operands[i], tensors.strides[i]);
    // A broadcast operand loads one value, so it counts as the narrowest type.
    const uint64_t bits = tensors.strides[i][inner] == 0 ? 4 : bits_of(request.operands[i].type);
    width = smaller(width, smaller(widest, 128 / bits));
    checks.of_entry("operand", i, [&] {
      checks.at_most(ErrorCode::too_large, "vector width", pinned, widest,
                     "this operand's offset and strides allow no more");
    });
  }
  return request.vector_width.given() ? pinned : width;
}

}  // namespace detail

/// The plan of an elementwise kernel, as a range of `ElementwisePiece`. Usually there is one piece,
/// and for an empty tensor there is none.
class ElementwisePlan : public detail::Range<ElementwisePlan> {
 public:
  Dims shape = {};            ///< The request's shape, with contiguous axes merged.
  List<Dims> strides = {};    ///< For each operand, its strides in elements along `shape`.
  uint64_t vector_width = 0;  ///< The consecutive elements that each thread must take.
  uint64_t group_size = 0;    ///< The threads of each group.

  /// The number of pieces that the job was cut into, each of which is one launch.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return plan_.piece_count(); }

  /// Returns piece i of the job, for i < size().
  constexpr ElementwisePiece operator[](uint64_t i) const noexcept {
    const Piece box = plan_.piece(i);
    ElementwisePiece piece{box.shape, {}, {}, plan_.launch(0, box)};
    piece.needs_guard = piece.launch.idle_items().x != 0;
    for (uint32_t operand = 0; operand < plan_.problem().tensors().size(); ++operand) {
      const Binding binding = plan_.binding(operand, box);
      piece.offset_elements.push_back(plan_.offset_elements(operand, box));
      piece.size_bytes.push_back(binding.size_bytes - binding.remainder_bytes);
    }
    return piece;
  }

  /// The number of launches, for `launches(plan)`.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept { return size(); }

  /// Launch i of the kernel "elementwise", for `launches(plan)`. The operands are named "0", "1"
  /// and so on. The planner does not know the outputs, so all but broadcast operands count as
  /// updated.
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    return plan_.launch_at(i);
  }

 private:
  friend constexpr Result<ElementwisePlan> plan_elementwise(const Policy&,
                                                            const ElementwiseRequest&) noexcept;

  // Validates the request, and fills the public fields. The shape stays empty for an empty job.
  constexpr void choose(Checks& checks, const Policy& policy,
                        const ElementwiseRequest& request) noexcept {
    checks.adopt(policy.error());
    detail::StridedTensors tensors{detail::check_dims(checks, "shape", request.shape), {}};
    const uint64_t count = checks.size("number of elements", detail::product(tensors.shape));
    const uint64_t block = checks.positive("quantization block", request.quant_block);
    checks.at_most(ErrorCode::too_large, "number of operands",
                   checks.positive("number of operands", request.operands.given()), max_operands,
                   "pass only the operands whose types or strides differ");
    for (uint32_t i = 0; i < request.operands.size(); ++i) {
      checks.of_entry("operand", i, [&] {
        tensors.strides.push_back(
            detail::check_operand(checks, tensors.shape, request.operands[i]));
      });
    }
    group_size =
        checks.positive("group size", request.group_size.value_or(policy.fit_group_size(256)));
    vector_width = checks.power_of_two("vector width", request.vector_width.value_or(1));
    if (!checks.ok() || count == 0) return;

    const uint32_t rank = tensors.shape.size();
    tensors = detail::merge_axes(tensors, rank != 0 && tensors.shape[rank - 1] % block != 0);
    shape = tensors.shape;
    strides = tensors.strides;
    vector_width = detail::check_vector_width(checks, request, tensors);
  }

  // All merged axes lie on the grid's x, and the last is cut at whole vectors and blocks.
  constexpr void describe_job(Problem<1, max_operands>& job,
                              const ElementwiseRequest& request) const noexcept {
    const Size multiple = common_multiple(vector_width, request.quant_block);
    List<Along> axes;
    for (uint32_t axis = 0; axis + 1 < shape.size(); ++axis) {
      axes.push_back(job.add_axis(shape[axis]));
    }
    axes.push_back(job.add_axis(shape.size() == 0 ? 0 : shape[shape.size() - 1],
                                multiple.ok() ? multiple : size_max));
    Kernel kernel{"elementwise", {group_size}, {Size{group_size} * vector_width}};
    kernel.adds_remainders = request.adds_remainders;
    kernel.takes_strides = request.takes_strides;
    job.add_kernel(kernel, axes);
    const char* const names[max_operands] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    for (uint32_t i = 0; i < strides.size(); ++i) {
      const bool is_broadcast = detail::product(strides[i]) == 0;
      Tensor& operand = job.add_tensor(names[i], is_broadcast ? Access::read : Access::update,
                                       request.operands[i].type);
      operand.shape = shape;
      operand.walks = axes;
      operand.strides = strides[i];
      operand.offset_bytes = request.operands[i].offset_bytes;
      operand.has_padding = false;  // The kernel tests its item before it finds the offsets.
    }
  }

  ProblemPlan<1, max_operands> plan_;
};

/// Plans an elementwise kernel. If a tensor is too large for the kernel's index type, for one
/// binding or for one launch, the job is cut into several launches if the policy allows pieces, and
/// is otherwise refused.
constexpr Result<ElementwisePlan> plan_elementwise(const Policy& policy,
                                                   const ElementwiseRequest& request) noexcept {
  return detail::build<ElementwisePlan>([&](Checks& checks, ElementwisePlan& plan) {
    plan.choose(checks, policy, request);
    if (!checks.ok()) return;
    const auto describe = [&](auto& job) { plan.describe_job(job, request); };
    detail::plan_in_place(checks, policy, plan.plan_, describe, detail::Bases::zero);
  });
}

DISPATCHPLAN_END_NAMESPACE
