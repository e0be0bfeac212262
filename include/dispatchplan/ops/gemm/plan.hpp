// Plans a GEMM for a given kernel: tiles, K slices, workspace, and pieces that fit its offsets.
#pragma once

#include "../../device/occupancy.hpp"
#include "../../layout/partition.hpp"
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
  Launch launch = {};  ///< Its items are tiles, as `GemmGrid` orders them.
  /// For an ordered split, the launch that sums the partials, which lie packed as [slice, batch, m,
  /// n] of this piece. Its items are the piece's elements, counted flat. Otherwise empty.
  Dispatch sum = {};
};

/// A range of `GemmPiece`: usually one, and none if M, N or the batch is 0. With K = 0 it still
/// launches, since C must be written.
class GemmPlan : public detail::Range<GemmPlan> {
 public:
  uint64_t tiles_m = 0;  ///< Of the whole problem.
  uint64_t tiles_n = 0;
  uint64_t tiles_k = 0;
  uint64_t tail_m = 0;  ///< The valid part of the last tile.
  uint64_t tail_n = 0;
  uint64_t tail_k = 0;
  /// K slices, none empty; maybe fewer than asked. With 1, the kernel writes C.
  uint64_t split_k = 0;
  uint64_t k_per_split = 0;  ///< Whole tiles and whole blocks. The last slice may be shorter.
  uint64_t workspace_bytes = 0;
  bool must_zero_c = false;      ///< Slices are added atomically, so C must be zeroed first.
  uint64_t resident_groups = 0;  ///< Per core; 0 if `Limits::core` is unknown.
  Waves waves = {};              ///< Of the first piece; 0 if that or `Limits::cores` is unknown.

  /// The number of pieces.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return count_; }

  /// Piece i, for i < size().
  constexpr GemmPiece operator[](uint64_t i) const noexcept {
    if (i >= count_) return {};
    const auto [first, box] = pieces_[i];
    GemmPiece piece{{first[0], box[0]}, {first[1], box[1]}, {first[2], box[2]}};
    piece.a_offset_elements = a_.offset(first[0], first[1], 0).value();
    piece.b_offset_elements = b_.offset(first[0], first[2], 0).value();
    piece.c_offset_elements = c_.offset(first[0], first[1], first[2]).value();
    piece.tiles_m = detail::divide_up(box[1], tile_.x);
    piece.tiles_n = detail::divide_up(box[2], tile_.y);
    piece.launch = (*plan_tiles(box))[0];
    if (has_partials_) piece.sum = *plan_sum(detail::product(box));
    return piece;
  }

  /// The part of K in slice i, for i < split_k.
  [[nodiscard]] constexpr Span<> k_slice(uint64_t i) const noexcept {
    return detail::nth_span(k_, k_per_split, i);
  }

 private:
  friend constexpr Result<GemmPlan> plan_gemm(const Policy&, const GemmRequest&,
                                              const GemmKernel&) noexcept;

  // A box is (batch entries, rows, columns).
  constexpr Result<Dispatch> plan_tiles(const Dims& box) const noexcept {
    const Size rows = ceil_div(box[1], tile_.x);
    const Size columns = ceil_div(box[2], tile_.y);
    Sizes extent = {rows * columns, split_k, box[0]};
    if (grid_ == GemmGrid::m_n) extent = {rows, columns, Size{box[0]} * split_k};
    if (grid_ == GemmGrid::n_m) extent = {columns, rows, Size{box[0]} * split_k};
    return policy_.plan_dispatch(extent, {1}, {threads_}, shared_bytes_);
  }

  constexpr Result<Dispatch> plan_sum(Size elements) const noexcept {
    return policy_.plan_dispatch({elements}, {sum_tile_}, {sum_threads_});
  }

  [[nodiscard]] constexpr Size partial_bytes(const Dims& box) const noexcept {
    if (!has_partials_) return 0;
    const Size bytes = detail::bytes_of(detail::product(box) * split_k, partial_bits_);
    return detail::BindingRules{policy_.limits()}.allocated(bytes);
  }

  constexpr void check_kernel(detail::Checks& checks, const GemmRequest& request,
                              const GemmKernel& kernel) noexcept {
    detail::check_gemm_kernel(checks, kernel);
    if (!checks.ok()) return;
    tile_ = {kernel.tile_m.value(), kernel.tile_n.value(), kernel.tile_k.value()};
    threads_ = kernel.threads.value();
    shared_bytes_ = kernel.shared_bytes.value();
    checks.known("grid order", request.grid, GemmGrid::n_m);
    grid_ = request.grid;
    checks.adopt(plan_tiles(Dims{}).error());
    if (policy_.limits().core.max_threads != 0) {
      const auto resident =
          occupancy(policy_.limits(), {threads_, kernel.registers, shared_bytes_});
      checks.adopt(resident.error());
      resident_groups = resident->resident_groups;
    }
  }

  constexpr void check_split(detail::Checks& checks, const GemmRequest& request) noexcept {
    checks.known("reduction order", request.reduction, ReductionOrder::batch_invariant);
    const uint64_t most = checks.positive("split_k", request.split_k.value_or(1));
    if (request.reduction == ReductionOrder::none) {
      checks.at_most(ErrorCode::too_large, "split_k", most, 1,
                     "choose a reduction: atomic, ordered or batch_invariant");
    }
    const uint64_t block = checks.positive("quantization block", request.quant_block);
    const Result<Parts> slices =
        partition(k_, most,
                  checks.size("least common multiple of tile_k and the block",
                              detail::common_multiple(tile_.z, block)));
    checks.adopt(slices.error());
    split_k = detail::larger(slices->count, uint64_t{1});
    k_per_split = slices->per_part;
    must_zero_c = split_k > 1 && request.reduction == ReductionOrder::atomic;
    has_partials_ = split_k > 1 && !must_zero_c;

    checks.known("offset limit", request.workspace_limit, OffsetLimit::i64);
    checks.size("workspace cap", request.max_workspace_bytes.value_or(0));
    partial_bits_ = checks.bits("partial type", request.partial_type);
    sum_threads_ = detail::check_group_size(checks, policy_, request.sum_group_size);
    sum_tile_ = checks.positive("items per thread", request.sum_items_per_thread * sum_threads_);
    if (has_partials_) checks.adopt(plan_sum(0).error());
  }

  constexpr void check_box(detail::Checks& checks, const GemmRequest& request, const Dims& box,
                           bool is_whole) const noexcept {
    const Size m = round_up(box[1], tile_.x);
    const Size n = round_up(box[2], tile_.y);

    if (request.guard != nullptr) {
      checks.adopt(request.guard(policy_.limits(), request, box[1], box[2]));
    }
    if (k_ != 0) {
      detail::check_box_offsets(checks, policy_, detail::a_names, a_, {box[1], k_, box[0]},
                                {tile_.x, tile_.z}, is_whole);
      detail::check_box_offsets(checks, policy_, detail::b_names, b_, {box[2], k_, box[0]},
                                {tile_.y, tile_.z}, is_whole);
    }
    detail::check_box_offsets(checks, policy_, detail::c_names, c_, {box[1], box[2], box[0]}, tile_,
                              is_whole);
    detail::check_offset(checks, policy_, "padded M", m);
    detail::check_offset(checks, policy_, "padded N", n);
    detail::check_offset(checks, policy_, "padded K", Size{k_per_split} * split_k);
    detail::only_launch(checks, plan_tiles(box));
    if (!has_partials_) return;

    // The GEMM pads the rows and columns of the last slice, and the sum pads its last tile.
    const Size elements = detail::product(box);
    const Size before_last = elements * (split_k - 1);
    const Size by_gemm =
        (Size{box[0] - 1} * box[1] + detail::last_of(m)) * box[2] + detail::last_of(n);
    const Size padded =
        before_last + detail::larger(by_gemm, detail::last_of(round_up(elements, sum_tile_)));
    detail::check_offsets(checks, policy_, detail::workspace_names, request.workspace_limit,
                          partial_bits_, padded, detail::last_of(elements * split_k), true);
    checks.at_most(ErrorCode::too_large, "workspace bytes", partial_bytes(box),
                   request.max_workspace_bytes.value_or(size_max).value(),
                   "raise max_workspace_bytes, or use Split to work in pieces");
    detail::only_launch(checks, plan_sum(elements));
  }

  Policy policy_{};
  detail::Pieces pieces_{};
  uint64_t count_ = 0;
  uint64_t k_ = 0;
  Xyz<uint64_t> tile_{};
  uint64_t threads_ = 0;
  uint64_t shared_bytes_ = 0;
  uint64_t sum_threads_ = 0;
  uint64_t sum_tile_ = 0;
  detail::Matrix a_{};
  detail::Matrix b_{};
  detail::Matrix c_{};
  uint64_t partial_bits_ = 0;
  GemmGrid grid_ = GemmGrid::flat;
  bool has_partials_ = false;
};

/// Plans a GEMM. The offsets into A, B, C and the workspace are guarded, with strides and tile
/// padding. Past a guard, a binding, the workspace cap or one launch, a policy that splits gets
/// tile-aligned pieces of M, N and the batch; any other gets a refusal, so that the engine can fall
/// back. K is never cut, and its slices depend only on K, `tile_k`, the block and `split_k`.
constexpr Result<GemmPlan> plan_gemm(const Policy& policy, const GemmRequest& request,
                                     const GemmKernel& kernel) noexcept {
  detail::Checks checks;
  checks.adopt(policy.error());
  GemmPlan plan;
  plan.policy_ = policy;
  const uint64_t m = checks.size("M", request.m);
  const uint64_t n = checks.size("N", request.n);
  const uint64_t k = checks.size("K", request.k);
  const uint64_t batch = checks.size("batch", request.batch);
  plan.k_ = k;
  plan.a_ = detail::check_matrix(checks, detail::a_names, request.a, batch, m, k);
  plan.b_ = detail::check_matrix(checks, detail::b_names, request.b, batch, n, k);
  plan.c_ = detail::check_matrix(checks, detail::c_names, request.c, batch, m, n);
  plan.check_kernel(checks, request, kernel);
  plan.check_split(checks, request);
  if (!checks.ok() || m == 0 || n == 0 || batch == 0) return checks.result(plan);

  const Xyz<uint64_t> tile = plan.tile_;
  const auto tail = [](uint64_t length, uint64_t each) {
    return length == 0 ? 0 : (length - 1) % each + 1;
  };
  plan.tiles_m = detail::divide_up(m, tile.x);
  plan.tiles_n = detail::divide_up(n, tile.y);
  plan.tiles_k = detail::divide_up(k, tile.z);
  plan.tail_m = tail(m, tile.x);
  plan.tail_n = tail(n, tile.y);
  plan.tail_k = tail(k, tile.z);

  detail::check_distinct_outputs(checks, plan.c_, request.c.transposed, batch, m, n);
  detail::check_bindings(checks, policy, 3);
  plan.pieces_ =
      detail::fit_pieces(checks, policy, {batch, m, n}, {1, tile.x, tile.y},
                         detail::smaller(detail::smaller(plan.a_.bits, plan.b_.bits), plan.c_.bits),
                         [&](detail::Checks& trial, const Dims& box, bool is_whole) {
                           plan.check_box(trial, request, box, is_whole);
                         });
  const Dims& box = plan.pieces_.box;
  plan.count_ = plan.pieces_.count().value();
  plan.workspace_bytes = plan.partial_bytes(box).value();
  const Size groups = ceil_div(box[1], tile.x) * ceil_div(box[2], tile.y) * box[0] * plan.split_k;
  plan.waves = *count_waves(groups, Size{policy.limits().cores} * plan.resident_groups);
  return checks.result(plan);
}

/// The workspace that serves this kernel and split for every M up to `request.m`, for an engine
/// that allocates once. If that M needs pieces, it is a bound: a smaller M can make larger pieces.
constexpr Result<uint64_t> max_workspace_bytes(const Policy& policy, const GemmRequest& request,
                                               const GemmKernel& kernel) noexcept {
  const Result<GemmPlan> plan = plan_gemm(policy, request, kernel);
  if (!plan) return plan.error();
  if (plan->size() <= 1 || plan->workspace_bytes == 0) return plan->workspace_bytes;
  const uint64_t bits = bits_of(request.partial_type);
  const uint64_t by_offsets = detail::most_bytes(policy, request.workspace_limit, bits);
  const Size whole = detail::bytes_of(request.m * request.n * request.batch * plan->split_k, bits);
  const Size bytes =
      detail::BindingRules{policy.limits()}.allocated(detail::smaller(whole.value(), by_offsets));
  return detail::smaller(bytes.value(), request.max_workspace_bytes.value_or(size_max).value());
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
