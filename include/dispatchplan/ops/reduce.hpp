// Plans the reduction of each row of a matrix to one value, in a fixed order.
//
// A long row is too much for one group, and atomics would make the result vary from run to run. So
// a group reduces one tile of one row to a partial result, and each pass shortens the rows by the
// tile, until one value is left. The plan sizes the buffer for the partial results, and gives the
// value with which to pad a row's last tile.
//
//     ReduceRequest maxima;
//     maxima.rows = sequences;
//     maxima.length = vocabulary;
//     maxima.op = ReduceOp::maximum;
//     auto plan = plan_reduce(policy, maxima);
#pragma once

#include "../layout/workspace.hpp"
#include "../planner/partials.hpp"
#include "../planner/plan.hpp"
#include "fill.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The rows to reduce, and the kernel that reduces them. `rows` and `length` are required.
struct ReduceRequest {
  Size rows;                    ///< The number of rows, each of which is reduced to one value.
  Size length;                  ///< The number of items in each row.
  ReduceOp op = ReduceOp::sum;  ///< The operation that combines the items.
  ElementType type = ElementType::fp32;  ///< The type of the input.
  /// The type of the partial results between passes, and of the output. It is fp32 by default if
  /// the input is a float of up to 32 bits, and is otherwise required.
  ElementType partial_type = detail::unset<ElementType>;
  /// The elements from one input row to the next, by default a row's length. With a single row,
  /// any number will do.
  OptionalSize row_stride_elements = {};
  OptionalSize group_size = {};  ///< The threads of each group, by default up to 256.
  Size items_per_thread = 8;  ///< The number of a row's items that each thread reduces in one pass.
  /// Whether a maximum or minimum is padded with an infinity. By default it is, unless the device
  /// lacks `has_infinities`, as WebGPU does.
  Extremes extremes = detail::unset<Extremes>;
  /// Whether the passes write their partial results to two scratch buffers in turn on any device.
  /// From three passes on, one launch reads partial results and writes others, so a device that
  /// forbids aliasing, as WebGPU does, always gets two buffers.
  bool has_two_scratch_buffers = false;
  /// Whether the kernel adds each binding's `remainder_bytes`, as `Kernel::adds_remainders` says.
  bool adds_remainders = false;
  /// Whether the kernel takes its strides apart from its extent, as `Kernel::takes_strides` says.
  bool takes_strides = false;
};

/// A part of a pass, and its one launch, whose extent is (items of a row, rows). The group of tile
/// t and row r reduces the tile's valid items, and writes to r * output_length + t. A row without
/// items still gets one group, whose extent on x is 0. The host adds each offset to its address.
struct ReducePiece {
  uint64_t input_offset_elements = 0;   ///< The piece's start in the pass's input.
  uint64_t output_offset_elements = 0;  ///< The piece's start in the pass's output.
  uint64_t length = 0;                  ///< The items of each row that the piece reads.
  Launch launch = {};                   ///< The grid and the group size to launch.
};

/// One pass of a reduction, which turns each tile of each row into one value. It is a range of
/// `ReducePiece`, and has one piece unless it was too large for one launch.
class ReducePass : public detail::Range<ReducePass> {
 public:
  uint64_t length = 0;               ///< The items of each row that the pass reads.
  uint64_t row_stride_elements = 0;  ///< The distance from one row of the pass's input to the next.
  uint64_t output_length = 0;  ///< The values written for each row, which are 1 in the last pass.
  uint64_t tail = 0;           ///< The number of valid items in the last tile of each row.
  /// The bit pattern with which to pad the last tile of a row, in the type that this pass reads.
  uint64_t fill_bits = 0;
  /// The scratch region that the pass reads. It is empty in the first pass, which reads the input.
  Region input = {};
  /// The scratch region that the pass writes. It is empty in the last pass, which writes the
  /// output.
  Region output = {};
  /// The number of pieces of this pass, each of which is one launch.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return plan_.piece_count(); }

  /// Returns piece i of the pass, for i < size().
  constexpr ReducePiece operator[](uint64_t i) const noexcept {
    const Piece box = plan_.piece(i);
    ReducePiece piece = {plan_.offset_elements(0, box), plan_.offset_elements(1, box),
                         detail::smaller(box.shape[1], length), plan_.launch(0, box)};
    piece.launch.extent.x = piece.length;
    return piece;
  }

 private:
  friend class ReducePlan;
  ProblemPlan<1, 2> plan_ = {};  // Its axes are (rows, items).
};

/// The plan of a row reduction, as a range of `ReducePass` to run in order. There is no pass if
/// there are no rows, but rows without items still have one, which writes the operation's identity.
/// The order of combining depends only on the row length and the tile. Two passes serve rows of
/// millions of items, so only the first two are stored, and any further pass is planned on demand.
class ReducePlan : public detail::Range<ReducePlan> {
 public:
  uint64_t tile = 0;        ///< The number of a row's items that each group reduces to one value.
  uint64_t group_size = 0;  ///< The threads of each group.
  /// The size to allocate for the device buffer that holds the partial results between passes.
  uint64_t scratch_bytes = 0;
  /// The size to allocate for the second buffer of partial results, or 0 if the plan has only one.
  /// Passes 1, 3 and so on, counted from 0, write there. A `TensorRange` in it has `segment` 1.
  uint64_t second_scratch_bytes = 0;

  /// The number of passes that the reduction takes.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return ends_.size(); }

  /// Returns pass i, for i < size().
  constexpr ReducePass operator[](uint64_t i) const noexcept {
    detail::require_index(i, size());
    if (i < stored_passes) return first_passes_[i];
    Checks checks;
    return later_pass(checks, i);
  }

  /// The number of launches of all passes, for `launches(plan)`.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept {
    return empty() ? 0 : ends_[ends_.size() - 1];
  }

  /// Launch i, for `launches(plan)`. The first pass's kernel is "reduce", and that of the others is
  /// "reduce_partials". Each reads one tensor and writes one: "input", "output", or "even_partials"
  /// and "odd_partials" in the workspace. The piece is (rows, items).
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    detail::require_index(i, launch_count());
    uint32_t part = 0;
    while (i >= ends_[part]) {
      ++part;
    }
    const uint64_t piece = part == 0 ? i : i - ends_[part - 1];
    KernelLaunch next = part < stored_passes ? first_passes_[part].plan_.launch_at(piece)
                                             : (*this)[part].plan_.launch_at(piece);
    next.kernel = part == 0 ? "reduce" : "reduce_partials";
    next.part = part;
    next.waits = piece == 0;
    next.workspace_bytes = scratch_bytes;
    next.tensors[0].is_workspace = part != 0;
    next.tensors[1].is_workspace = part + 1 != size();
    if (request_.has_two_scratch_buffers) {
      next.tensors[0].segment = part != 0 && part % 2 == 0 ? 1 : 0;
      next.tensors[1].segment = part + 1 != size() && part % 2 == 1 ? 1 : 0;
    }
    if (request_.length == 0) {
      next.tensors[0].binding = {};
      next.piece.shape[1] = next.launch.extent.x = 0;
    }
    return next;
  }

 private:
  friend constexpr Result<ReducePlan> plan_reduce(const Policy&, const ReduceRequest&) noexcept;

  // Validates the request, and plans it into this newly constructed plan.
  constexpr void plan(Checks& checks, const Policy& policy, const ReduceRequest& request) noexcept {
    policy_ = policy;
    request_ = request;
    checks.adopt(policy.error());
    const uint64_t rows = checks.size("rows", request.rows);
    const uint64_t length = checks.size("row length", request.length);
    checks.at_least(ErrorCode::too_small, "row stride",
                    request.row_stride_elements.value_or(length), rows > 1 ? length : 0,
                    "a stride holds a whole row");
    const Limits& limits = policy.limits();
    request_.extremes = detail::given_or(
        request.extremes, limits.has_infinities ? Extremes::infinite : Extremes::finite);
    request_.has_two_scratch_buffers = request.has_two_scratch_buffers || !limits.allows_aliasing;
    checks.adopt(fill_bits(request.op, request.type, request_.extremes).error());
    request_.partial_type = detail::check_partial_type(checks, request.partial_type, request.type);
    group_size =
        checks.positive("group size", request.group_size.value_or(policy.fit_group_size(256)));
    tile = checks.at_least(ErrorCode::too_small, "items per group",
                           request.items_per_thread * group_size, 2,
                           "a group must combine at least two items");
    kernel_ = Kernel{"reduce", {group_size}, {tile}};
    kernel_.adds_remainders = request.adds_remainders;
    kernel_.takes_strides = request.takes_strides;
    if (!checks.ok()) return;

    // Passes 1, 3 and so on write the smaller region, which comes first. A second buffer then needs
    // only that region's size, and a host that keeps both regions in one buffer is right too.
    const detail::BindingRules rules{limits};
    even_offset_ = round_up(partial_bytes(1), detail::larger(rules.alignment_bytes, uint64_t{8}));
    scratch_bytes = checks.at_most(Exceeded::buffer_size, "scratch bytes",
                                   rules.allocated(even_offset_ + partial_bytes(0)),
                                   limits.max_buffer_bytes, "use more items per thread");
    if (request_.has_two_scratch_buffers)
      second_scratch_bytes = rules.allocated(partial_bytes(1)).unchecked();
    Size count = 0;
    for (uint32_t i = 0; checks.ok() && (i == 0 || left_after(i) > 1); ++i) {
      count = count + (i < stored_passes ? plan_pass(checks, first_passes_[i], i)
                                         : later_pass(checks, i).size());
      if (count == 0) break;  // There are no rows, and the kernel was found valid.
      ends_.push_back(checks.size("launch count", count));
    }
    if (checks.error().axis.index == 1 && !policy.allows_pieces()) {
      checks.advise(
          Exceeded::grid,
          "rows lie on y; fold, allow pieces, or use plan_split_reduce, which has them on x");
    }
  }

  // The values of each row that are left after some passes.
  [[nodiscard]] constexpr uint64_t left_after(uint64_t passes) const noexcept {
    Size left = request_.length;
    for (uint64_t i = 0; i < passes; ++i) {
      left = max_of(ceil_div(left, kernel_.tile.x), 1);
    }
    return left.unchecked();
  }

  // The bytes that pass i writes to the scratch buffer.
  [[nodiscard]] constexpr Size partial_bytes(uint64_t i) const noexcept {
    const uint64_t left = left_after(i + 1);
    return left == 1 ? 0 : detail::bytes_of(request_.rows * left, bits_of(request_.partial_type));
  }

  [[nodiscard]] constexpr Region partials(uint64_t i) const noexcept {
    const uint64_t bytes = partial_bytes(i).unchecked();
    return bytes == 0 ? Region{}
                      : Region{"partials", i % 2 == 0 ? even_offset_.unchecked() : 0, bytes};
  }

  // Plans pass i into a default `pass`, and gives the number of its pieces.
  constexpr uint64_t plan_pass(Checks& checks, ReducePass& pass, uint64_t i) const noexcept {
    const ElementType type = i == 0 ? request_.type : request_.partial_type;
    pass.length = left_after(i);
    pass.row_stride_elements =
        i == 0 ? request_.row_stride_elements.value_or(pass.length).unchecked() : pass.length;
    pass.output_length = left_after(i + 1);
    pass.tail = pass.length - (pass.output_length - 1) * kernel_.tile.x.unchecked();
    pass.fill_bits = checks.take(fill_bits(request_.op, type, request_.extremes));
    if (i != 0) pass.input = partials(i - 1);
    pass.output = partials(i);
    const auto describe_job = [&](Problem<1, 2>& job) {
      // An empty row still takes a group, which writes the identity.
      const Size read = max_of(pass.length, 1);
      const Along rows = job.add_axis(request_.rows);
      const Along items = job.add_axis(read);
      job.add_kernel(kernel_, {items}, {rows});
      const char* const names[] = {"even_partials", "odd_partials"};
      Tensor& input = job.add_tensor(i == 0 ? "input" : names[(i - 1) % 2], Access::read, type,
                                     {request_.rows, read}, {rows, items});
      input.strides = {pass.row_stride_elements, 1};
      input.offset_bytes = pass.input.offset_bytes;
      Tensor& output = job.add_tensor(
          pass.output_length == 1 ? "output" : names[i % 2], Access::write, request_.partial_type,
          {request_.rows, pass.output_length}, {rows, items.per(kernel_.tile.x)});
      output.offset_bytes = pass.output.offset_bytes;
    };
    detail::plan_in_place(checks, policy_, pass.plan_, describe_job, detail::Bases::zero);
    return pass.size();
  }

  constexpr ReducePass later_pass(Checks& checks, uint64_t i) const noexcept {
    ReducePass pass;
    plan_pass(checks, pass, i);
    return pass;
  }

  static constexpr uint32_t stored_passes = 2;
  ReducePass first_passes_[stored_passes] = {};
  Policy policy_{};
  ReduceRequest request_{};
  Kernel kernel_{};
  Size even_offset_ = 0;       // Where passes 0, 2 and so on write in the scratch buffer.
  List<uint64_t, 63> ends_{};  // The launches up to the end of each pass.
};

/// Plans the reduction of each row of a matrix to one value. If a pass is too large for the
/// kernel's index type, for one binding or for one launch, it is cut into several launches if the
/// policy allows pieces, and is otherwise refused.
constexpr Result<ReducePlan> plan_reduce(const Policy& policy,
                                         const ReduceRequest& request) noexcept {
  return detail::build<ReducePlan>(
      [&](Checks& checks, ReducePlan& made) { made.plan(checks, policy, request); });
}

DISPATCHPLAN_END_NAMESPACE
