// Plans the launches of a matrix product, C[M,N] = A[M,K] B[N,K]^T, for one compiled kernel.
//
// A GEMM's launch goes wrong in quiet ways: a padded offset passes 32 bits, a slice of a split K is
// empty, or the workspace is too small for the partial sums. The planner chooses the slices of K,
// and describes the product and the sum of its partials as one problem for the general planner.
// The guards, the pieces and the workspace all come from that problem.
//
//     GemmKernel kernel;
//     kernel.tile_m = kernel.tile_n = 128;
//     kernel.tile_k = 64;
//     auto plan = plan_gemm(policy, {m, n, k}, kernel);
//     if (!plan) return plan.error();
//     for (const auto& launch : launches(*plan)) engine.run(launch);
#pragma once

#include "order.hpp"
#include "problem.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A part of a GEMM that one launch computes: some rows, columns and batch entries, with all of K.
/// The host adds the offsets to the pointers, and runs `zero`, `launch` and `sum` in turn. Pieces
/// share the workspace, so they run one after the other.
struct GemmPiece {
  Span<> batch = {};               ///< The batch entries that the piece computes.
  Span<> m = {};                   ///< The rows of C that the piece computes.
  Span<> n = {};                   ///< The columns of C that the piece computes.
  uint64_t a_offset_elements = 0;  ///< The host adds this many elements to the pointer to A.
  uint64_t b_offset_elements = 0;  ///< The host adds this many elements to the pointer to B.
  uint64_t c_offset_elements = 0;  ///< The host adds this many elements to the pointer to C.
  uint64_t tiles_m = 0;            ///< This many tiles cover the piece's rows.
  uint64_t tiles_n = 0;            ///< This many tiles cover the piece's columns.
  Launch launch = {};  ///< This launch multiplies. Its items are tiles, as `GemmGrid` orders them.
  /// This launch sums the partials of a parallel, ordered split, and is otherwise empty. The
  /// partials lie as [slice, batch, m, n] of this piece, and have no padding unless the kernel says
  /// `unmasked` or `unmasked_partials`. `launches(plan)` gives their strides. The items are the
  /// piece's elements, counted flat.
  Dispatch sum = {};
  /// This launch clears the piece's part of C for an atomic split, or the locks of a serial split,
  /// and is otherwise empty. Its items are those elements, counted flat.
  Dispatch zero = {};
};

/// The plan of a GEMM is a range of `GemmPiece`. There is usually one piece, and none if M, N or
/// the batch is 0. With K = 0 the plan still launches, since C must be written.
class GemmPlan : public detail::Range<GemmPlan> {
 public:
  uint64_t tiles_m = 0;  ///< This many tiles cover all of M.
  uint64_t tiles_n = 0;  ///< This many tiles cover all of N.
  uint64_t tiles_k = 0;  ///< This many tiles of `tile_k` elements cover all of K.
  uint64_t tail_m = 0;   ///< The last tile along M has this many valid rows.
  uint64_t tail_n = 0;   ///< The last tile along N has this many valid columns.
  uint64_t tail_k = 0;   ///< The last tile along K has this many valid elements.
  /// K is split into this many slices. None is empty, so there may be fewer than the request asked
  /// for. With one slice, the kernel writes C itself.
  uint64_t split_k = 0;
  /// Each slice of K has this many elements, in whole tiles and blocks. The last may be shorter.
  uint64_t k_per_split = 0;
  /// The host allocates this many bytes for the partial sums and the locks of a split.
  uint64_t workspace_bytes = 0;
  /// This many groups share a core at a time. The count is 0 if `Limits::core` is unknown.
  uint64_t resident_groups = 0;
  /// The rounds in which the device runs the groups of the GEMM's first launch. They are 0 unless
  /// `Limits::core` and `Limits::cores` are known.
  Waves waves = {};
  uint64_t lock_bytes = 0;  ///< The bytes of a serial split's locks, which start the workspace.

  /// The number of pieces, which is 1 unless the GEMM is too large for one launch.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return plan_.piece_count(); }

  /// Returns piece i, for i < size().
  constexpr GemmPiece operator[](uint64_t i) const noexcept {
    const Piece box = plan_.piece(i);
    const uint32_t a = first_of_gemm();
    const uint32_t c = plan_.problem().tensors().size() - 1;
    GemmPiece piece{{box.first[0], box.shape[0]},
                    {box.first[1], box.shape[1]},
                    {box.first[2], box.shape[2]},
                    plan_.offset_elements(a, box),
                    plan_.offset_elements(a + 1, box),
                    plan_.offset_elements(c, box),
                    detail::divide_up(box.shape[1], tile_m_),
                    detail::divide_up(box.shape[2], tile_n_),
                    plan_.launch(first_of_gemm(), box)};
    if (sum_ == detail::SliceSum::second_launch)
      piece.sum = detail::DispatchMaker::single(plan_.launch(1, box));
    if (detail::starts_with_zero(sum_))
      piece.zero = detail::DispatchMaker::single(plan_.launch(0, box));
    return piece;
  }

  /// Gives the part of K in slice i. There may be fewer slices than were asked for, so any i from
  /// `split_k` on gets an empty span.
  [[nodiscard]] constexpr Span<> k_slice(uint64_t i) const noexcept {
    return i < split_k ? detail::nth_span(k_, k_per_split, i) : Span<>{k_, 0};
  }

  /// The number of launches that `launches(plan)` walks, including those that sum partial results.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept { return plan_.launch_count(); }

  /// Gives launch i, for `launches(plan)`. The kernel "gemm" has the tensors "a", "b" and "c".
  /// After a parallel, ordered split it writes "partials" instead, and the kernel "sum" has
  /// "partials" and "c". With a serial split it has "a", "b", "locks", "partials" and "c". The
  /// kernel "zero" clears "c" before an atomic split, and "locks" before a serial one. A piece
  /// starts with (batch entries, rows, columns, slices), and each matrix is (batch entries, rows,
  /// columns).
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    KernelLaunch next = plan_.launch_at(i);
    const bool is_zero = detail::starts_with_zero(sum_) && i % 2 == 0;
    if (!is_zero) return next;
    // The piece of "zero" has the shape of its tensor.
    const Piece box = next.piece;
    if (sum_ == detail::SliceSum::serial) {
      next.piece = {{0}, {next.launch.extent.x}};
      next.tensors.begin()->strides = {1};
    } else {
      next.piece = {{box.first.begin(), box.first.begin() + 3},
                    {box.shape.begin(), box.shape.begin() + 3}};
    }
    return next;
  }

 private:
  friend constexpr Result<GemmPlan> plan_gemm(const Policy&, const GemmRequest&,
                                              const GemmKernel&) noexcept;

  // The number of the kernel "gemm" in the problem, and of its tensor A. Only "zero" and its one
  // tensor can come before them.
  [[nodiscard]] constexpr uint32_t first_of_gemm() const noexcept {
    return detail::starts_with_zero(sum_) ? 1 : 0;
  }

  // Plans the request into this newly constructed plan.
  constexpr void plan(Checks& checks, const Policy& policy, const GemmRequest& request,
                      const GemmKernel& kernel) noexcept {
    checks.adopt(policy.error());
    detail::check_gemm_sizes(checks, request);
    detail::check_gemm_kernel(checks, kernel);
    if (checks.ok() && policy.limits().core.max_threads != 0) {
      const auto resident =
          occupancy(policy.limits(), {kernel.threads, kernel.registers, kernel.shared_bytes});
      if (!resident) return checks.adopt(resident.error());
      resident_groups = resident->resident_groups;
    }
    if (checks.ok())
      detail::check_registers(checks, policy.limits(), kernel.threads, kernel.registers);
    checks.known("grid order", request.grid, GemmGrid::n_m);
    checks.known("reduction order", request.reduction, ReductionOrder::batch_invariant);
    checks.known("offset limit", request.workspace_limit, OffsetLimit::i64);
    const detail::GemmSlices slices = detail::choose_slices(checks, policy, request, kernel);
    if (!checks.ok()) return;

    split_k = slices.count;
    k_per_split = slices.k_each;
    sum_ = slices.sum;
    k_ = request.k.unchecked();
    tile_m_ = kernel.tile_m.unchecked();
    tile_n_ = kernel.tile_n.unchecked();
    const auto describe_job = [&](Problem<2, 6>& job) {
      detail::GemmProblem{job, request, kernel, slices}.add_kernels(checks, policy);
    };
    const auto rule = [&](const Dims& box) {
      return detail::gemm_piece_fault(policy, request, slices, box);
    };
    detail::plan_in_place(checks, policy, plan_, describe_job, detail::Bases::zero, rule);
    if (!checks.ok() || empty()) return;
    summarize(policy, request, kernel);
  }

  // Fills the public fields that follow from the planned problem.
  constexpr void summarize(const Policy& policy, const GemmRequest& request,
                           const GemmKernel& kernel) noexcept {
    tiles_m = detail::divide_up(request.m.unchecked(), tile_m_);
    tiles_n = detail::divide_up(request.n.unchecked(), tile_n_);
    tiles_k = detail::divide_up(k_, kernel.tile_k.unchecked());
    tail_m = request.m.unchecked() - (tiles_m - 1) * tile_m_;
    tail_n = request.n.unchecked() - (tiles_n - 1) * tile_n_;
    tail_k = k_ == 0 ? 0 : k_ - (tiles_k - 1) * kernel.tile_k.unchecked();
    workspace_bytes = plan_.workspace_bytes();
    const Piece first = plan_.piece(0);
    if (sum_ == detail::SliceSum::serial) lock_bytes = plan_.binding(0, first).size_bytes;
    const Dims& box = first.shape;
    const Size groups = detail::count_tiles(kernel, box[0], box[1], box[2]) * split_k;
    waves = count_waves(groups, Size{policy.limits().cores} * resident_groups).value_or({});
  }

  uint64_t k_ = 0;
  uint64_t tile_m_ = 0;
  uint64_t tile_n_ = 0;
  detail::SliceSum sum_ = detail::SliceSum::none;
  ProblemPlan<2, 6> plan_;
};

/// Plans a GEMM. The offsets into A, B, C and the workspace are guarded, with strides and tile
/// padding. If the job is too large for a guard, a binding, the workspace cap or one launch, it is
/// cut into tile-aligned pieces of M, N and the batch. If the policy allows no pieces, it is
/// refused instead, so that the engine can fall back. K is never cut, and its slices depend only on
/// K, `tile_k`, `quant_block` and `split_k`.
constexpr Result<GemmPlan> plan_gemm(const Policy& policy, const GemmRequest& request,
                                     const GemmKernel& kernel) noexcept {
  return detail::build<GemmPlan>(
      [&](Checks& checks, GemmPlan& made) { made.plan(checks, policy, request, kernel); });
}

/// Gives the bytes of a workspace that serves this kernel and split for every M up to `request.m`,
/// for an engine that allocates once. If that M needs pieces, the answer may be more than its own
/// plan needs, since a smaller M can make larger pieces.
constexpr Result<uint64_t> max_workspace_bytes(const Policy& policy, const GemmRequest& request,
                                               const GemmKernel& kernel) noexcept {
  const Result<GemmPlan> plan = plan_gemm(policy, request, kernel);
  if (!plan) return plan.error();
  if (plan->size() <= 1 || plan->workspace_bytes == 0) return plan->workspace_bytes;
  const detail::BindingRules rules{policy.limits()};
  const OffsetLimit limit = request.workspace_limit;
  const uint64_t bits = bits_of(detail::given_or(request.partial_type, ElementType::fp32));
  const auto most_bytes = [&](Size elements, uint64_t each_bits) {
    const Size addressed =
        detail::bytes_of(Size{detail::max_offset(limit, policy.offset_width())} + 1,
                         detail::counts_bytes(limit) ? 8 : each_bits);
    const Size uncut = detail::bytes_of(elements, each_bits);
    return detail::smaller(detail::smaller(uncut.unchecked(), addressed.unchecked()),
                           rules.max_bytes);
  };
  Size bytes = most_bytes(detail::count_partials(request, kernel, plan->split_k), bits);
  if (plan->lock_bytes != 0) {
    const Size locks = detail::count_tiles(kernel, request.batch, request.m, request.n);
    bytes = bytes + detail::lock_region_bytes(policy.limits(), most_bytes(locks, 32));
  }
  const uint64_t cap = request.max_workspace_bytes.value_or(size_max).unchecked();
  return detail::smaller(detail::smaller(rules.allocated(bytes).unchecked(), cap),
                         policy.limits().max_buffer_bytes);
}

DISPATCHPLAN_END_NAMESPACE
