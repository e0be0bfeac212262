// Plans a GEMM for a given kernel. The planner chooses the slices of K, and describes the GEMM and
// the sum of its partials as one problem, which gives the guards, the pieces and the workspace.
#pragma once

#include "../../layout/partition.hpp"
#include "../../planner/plan.hpp"
#include "operand.hpp"
#include "order.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// A GEMM of its own: whole K, on some rows, columns and batch entries. The host adds the offsets
/// to the pointers, and keeps all strides. Pieces share the workspace, so they run one after the
/// other.
struct GemmPiece {
  Span<> batch = {};
  Span<> m = {};
  Span<> n = {};
  uint64_t a_offset_elements = 0;
  uint64_t b_offset_elements = 0;
  uint64_t c_offset_elements = 0;
  uint64_t tiles_m = 0;
  uint64_t tiles_n = 0;
  Launch launch = {};  ///< The launch's items are tiles, as `GemmGrid` orders them.
  /// The launch that sums the partials of an ordered split, and otherwise empty. The partials lie
  /// packed as [slice, batch, m, n] of this piece. The items are the piece's elements, counted
  /// flat.
  Dispatch sum = {};
};

/// A range of `GemmPiece`: usually one, and none if M, N or the batch is 0. With K = 0 it still
/// launches, since C must be written.
class GemmPlan : public detail::Range<GemmPlan> {
 public:
  uint64_t tiles_m = 0;  ///< The tiles of the whole problem along M.
  uint64_t tiles_n = 0;
  uint64_t tiles_k = 0;
  uint64_t tail_m = 0;  ///< The valid rows of the last tile along M.
  uint64_t tail_n = 0;
  uint64_t tail_k = 0;
  /// The slices of K. None is empty, so there may be fewer than asked. With 1, the kernel writes C.
  uint64_t split_k = 0;
  /// A slice's length, in whole tiles and blocks. The last may be shorter.
  uint64_t k_per_split = 0;
  uint64_t workspace_bytes = 0;
  bool must_zero_c = false;      ///< Whether slices are added atomically, into a C that was zeroed.
  uint64_t resident_groups = 0;  ///< The groups that share a core, or 0 without `Limits::core`.
  Waves waves = {};  ///< The waves of the first piece, or 0 without `Limits::core` and `cores`.

  /// Plans into this default plan, and gives a fault to `checks`. Callers use `plan_gemm`.
  constexpr void fill(Checks& checks, const Policy& policy, const GemmRequest& request,
                      const GemmKernel& kernel) noexcept {
    choose(checks, policy, request, kernel);
    if (!checks.ok()) return;
    plan_.fill(
        checks, policy, [&](auto& job) { describe_job(job, checks, request, kernel); },
        [&](const Dims& box) { return own_fault(policy, request, box); },
        detail::Planner::released);
    if (!checks.ok() || empty()) return;
    const auto count = [](Size length, Size tile, uint64_t& tiles, uint64_t& tail) {
      tiles = ceil_div(length, tile).value();
      tail = (length - detail::last_of(tiles) * tile).value();
    };
    count(request.m, kernel.tile_m, tiles_m, tail_m);
    count(request.n, kernel.tile_n, tiles_n, tail_n);
    count(request.k, kernel.tile_k, tiles_k, tail_k);
    workspace_bytes = plan_.workspace_bytes();
    const Dims box = plan_.piece(0).shape;
    const Size groups = ceil_div(box[1], tile_m_) * ceil_div(box[2], tile_n_) * box[0] * split_k;
    waves = count_waves(groups, Size{policy.limits().cores} * resident_groups).value_or({});
  }

  /// The number of pieces.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return plan_.piece_count(); }

  /// Piece i, for i < size().
  constexpr GemmPiece operator[](uint64_t i) const noexcept {
    if (i >= size()) return {};
    const Piece box = plan_.piece(i);
    const uint32_t c = plan_.problem().tensors().size() - 1;
    GemmPiece piece{{box.first[0], box.shape[0]},
                    {box.first[1], box.shape[1]},
                    {box.first[2], box.shape[2]},
                    plan_.offset_elements(0, box),
                    plan_.offset_elements(1, box),
                    plan_.offset_elements(c, box),
                    detail::divide_up(box.shape[1], tile_m_),
                    detail::divide_up(box.shape[2], tile_n_),
                    plan_.launch(0, box)};
    if (plan_.workspace_bytes() != 0) piece.sum = Dispatch{plan_.launch(1, box)};
    return piece;
  }

  /// The part of K in slice i, for i < split_k.
  [[nodiscard]] constexpr Span<> k_slice(uint64_t i) const noexcept {
    return detail::nth_span(k_, k_per_split, i);
  }

  /// The number of launches of all pieces, for `launches(plan)`.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept { return plan_.launch_count(); }

  /// Launch i, for `launches(plan)`. The kernel "gemm" has the tensors "a", "b" and "c". After an
  /// ordered split it writes "partials" instead, and the kernel "sum" has "partials" and "c". A
  /// piece is (batch entries, rows, columns, slices), and each matrix is (batch entries, rows,
  /// columns).
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    KernelLaunch next = plan_.launch_at(i);
    next.tensors[2].must_be_zeroed = must_zero_c;
    return next;
  }

 private:
  // Validates what a problem does not, and chooses the slices of K and the sum's tile.
  constexpr void choose(Checks& checks, const Policy& policy, const GemmRequest& request,
                        const GemmKernel& kernel) noexcept {
    checks.adopt(policy.error());
    checks.size("M", request.m);
    checks.size("N", request.n);
    k_ = checks.size("K", request.k);
    checks.size("batch", request.batch);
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
    checks.bits("partial type", request.partial_type);
    const uint64_t most = checks.positive("split_k", request.split_k.value_or(1));
    if (request.reduction == ReductionOrder::none) {
      checks.at_most(ErrorCode::too_large, "split_k", most, 1,
                     "choose a reduction: atomic, ordered or batch_invariant");
    }
    const uint64_t block = checks.positive("quantization block", request.quant_block);
    const uint64_t unit = checks.size("least common multiple of tile_k and the block",
                                      common_multiple(kernel.tile_k, block));
    const Result<Parts> slices = partition(k_, most, unit);
    if (!slices) return checks.adopt(slices.error());
    split_k = detail::larger(slices->count, uint64_t{1});
    k_per_split = slices->per_part;
    must_zero_c = split_k > 1 && request.reduction == ReductionOrder::atomic;
    sum_threads_ =
        checks.positive("group size", request.sum_group_size.value_or(policy.fit_group_size(256)));
    sum_tile_ = checks.positive("items per thread", request.sum_items_per_thread * sum_threads_);
    tile_m_ = kernel.tile_m.value();
    tile_n_ = kernel.tile_n.value();
  }

  constexpr void describe_job(Problem<2, 5>& job, Checks& checks, const GemmRequest& request,
                              const GemmKernel& kernel) const noexcept {
    const Along entries = job.add_axis(request.batch);
    const Along rows = job.add_axis(request.m).padded_to(tile_m_);
    const Along columns = job.add_axis(request.n).padded_to(tile_n_);
    const Along slices = job.add_axis(split_k, size_max);
    const Along depth = whole.padded_to(kernel.tile_k);
    job.max_workspace_bytes = request.max_workspace_bytes;

    Kernel gemm{"gemm", {kernel.threads}, {1}, kernel.shared_bytes};
    gemm.stride_alignment_bytes = kernel.stride_alignment_bytes;
    gemm.adds_remainders = true;
    const Along down = rows.per(tile_m_);
    const Along across = columns.per(tile_n_);
    if (request.grid == GemmGrid::flat) {
      job.add_kernel(gemm, {down, across}, {slices}, {entries});
    } else {
      const bool is_m_n = request.grid == GemmGrid::m_n;
      job.add_kernel(gemm, {is_m_n ? down : across}, {is_m_n ? across : down}, {entries, slices});
    }
    Tensor& a = job.add_tensor("a", Access::read, request.a.type, {request.batch, request.m, k_},
                               {entries, rows, depth});
    detail::store_as(checks, a, request.a, "leading dimension of A", "batch stride of A");
    Tensor& b = job.add_tensor("b", Access::read, request.b.type, {request.batch, request.n, k_},
                               {entries, columns, depth});
    detail::store_as(checks, b, request.b, "leading dimension of B", "batch stride of B");

    const auto add_partials = [&](Access access) {
      Tensor& partials = job.add_tensor("partials", access, request.partial_type,
                                        {split_k, request.batch, request.m, request.n},
                                        {slices, entries, rows, columns});
      partials.is_workspace = true;
      partials.limit = request.workspace_limit;
      partials.stride_alignment_bytes = 1;
    };
    if (split_k > 1 && !must_zero_c) {
      add_partials(Access::write);
      Kernel sum{"sum", {sum_threads_}, {sum_tile_}};
      sum.adds_remainders = true;
      job.add_kernel(sum, {entries, rows, columns});
      add_partials(Access::read);
    }
    Tensor& c = job.add_tensor("c", must_zero_c ? Access::update : Access::write, request.c.type,
                               {request.batch, request.m, request.n}, {entries, rows, columns});
    detail::store_as(checks, c, request.c, "leading dimension of C", "batch stride of C");
    detail::check_distinct_outputs(checks, c, request.c.transposed);
  }

  // The rules of a GEMM that a problem cannot state, for a box of (batch entries, rows, columns).
  [[nodiscard]] constexpr Error own_fault(const Policy& policy, const GemmRequest& request,
                                          const Dims& box) const noexcept {
    Checks checks;
    if (request.guard != nullptr)
      checks.adopt(request.guard(policy.limits(), request, box[1], box[2]));
    checks.at_most(ErrorCode::index_limit, "padded K", Size{k_per_split} * split_k,
                   index_max(policy.index_width()), "K is never cut; use a wider index type");
    if (split_k == 1 || must_zero_c) return checks.error();
    // The sum counts the partials flat, so the padding of its last tile lies past the last slice.
    const Size elements = detail::product(box, 0, 3);
    const Size last = elements * (split_k - 1) + round_up(elements, sum_tile_) - 1;
    checks.of_entry(
        "tensor", 2,
        [&] {
          detail::check_last_offset(checks, policy, request.workspace_limit,
                                    bits_of(request.partial_type), last);
        },
        "partials");
    return checks.error();
  }

  uint64_t k_ = 0;
  uint64_t tile_m_ = 0;
  uint64_t tile_n_ = 0;
  uint64_t sum_threads_ = 0;
  uint64_t sum_tile_ = 0;
  ProblemPlan<2, 5> plan_;
};

/// Plans a GEMM. The offsets into A, B, C and the workspace are guarded, with strides and tile
/// padding. Past a guard, a binding, the workspace cap or one launch, a policy that allows pieces
/// gets tile-aligned pieces of M, N and the batch; any other gets a refusal, so that the engine can
/// fall back. K is never cut, and its slices depend only on K, `tile_k`, the block and `split_k`.
constexpr Result<GemmPlan> plan_gemm(const Policy& policy, const GemmRequest& request,
                                     const GemmKernel& kernel) noexcept {
  auto plan = Checks::build<GemmPlan>(
      [&](Checks& checks, GemmPlan& made) { made.fill(checks, policy, request, kernel); });
  if (!plan) plan = detail::with_matrix_name(plan.error());
  return plan;
}

/// The workspace that serves this kernel and split for every M up to `request.m`, for an engine
/// that allocates once. If that M needs pieces, it is a bound: a smaller M can make larger pieces.
constexpr Result<uint64_t> max_workspace_bytes(const Policy& policy, const GemmRequest& request,
                                               const GemmKernel& kernel) noexcept {
  const Result<GemmPlan> plan = plan_gemm(policy, request, kernel);
  if (!plan) return plan.error();
  if (plan->size() <= 1 || plan->workspace_bytes == 0) return plan->workspace_bytes;
  const detail::BindingRules rules{policy.limits()};
  const OffsetLimit limit = request.workspace_limit;
  const uint64_t bits = bits_of(request.partial_type);
  const Size addressed = detail::bytes_of(Size{detail::max_offset(limit, policy.index_width())} + 1,
                                          detail::counts_bytes(limit) ? 8 : bits);
  const Size uncut = detail::bytes_of(request.m * request.n * request.batch * plan->split_k, bits);
  const Size bytes = rules.allocated(
      detail::smaller(detail::smaller(uncut.value(), addressed.value()), rules.max_bytes));
  return detail::smaller(bytes.value(), request.max_workspace_bytes.value_or(size_max).value());
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
