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

#include "../../layout/partition.hpp"
#include "../../planner/plan.hpp"
#include "../../planner/zero.hpp"
#include "operand.hpp"
#include "order.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A part of a GEMM that one launch computes: some rows, columns and batch entries, with all of K.
/// The host adds the offsets to the pointers, and runs `zero`, `launch` and `sum` in turn. Pieces
/// share the workspace, so they run one after the other.
struct GemmPiece {
  /// The range of batch entries that this part of the GEMM computes.
  Span<> batch = {};
  /// The range of C's rows that this part of the GEMM computes.
  Span<> m = {};
  /// The range of C's columns that this part of the GEMM computes.
  Span<> n = {};
  uint64_t a_offset_elements = 0;  ///< The host adds this many elements to the pointer to A.
  uint64_t b_offset_elements = 0;  ///< The host adds this many elements to the pointer to B.
  uint64_t c_offset_elements = 0;  ///< The host adds this many elements to the pointer to C.
  /// The number of tiles down the rows of C that this launch computes.
  uint64_t tiles_m = 0;
  /// The number of tiles across the columns of C that this launch computes.
  uint64_t tiles_n = 0;
  Launch launch = {};  ///< This launch multiplies. Its items are tiles, as `GemmGrid` orders them.
  /// This launch sums the partials of a parallel, ordered split, and is otherwise empty. The
  /// partials lie as [slice, batch, m, n] of this piece, and are packed unless unmasked. The items
  /// are the piece's elements, counted flat.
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
  /// The number of iterations of `tile_k` elements that cover all of K.
  uint64_t tiles_k = 0;
  uint64_t tail_m = 0;  ///< The last tile along M has this many valid rows.
  uint64_t tail_n = 0;  ///< The last tile along N has this many valid columns.
  /// The number of valid elements in the last `tile_k` of the kernel's loop over K.
  uint64_t tail_k = 0;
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
  /// The bytes at the start of the workspace that hold the locks of a kernel whose parts of K add
  /// to each tile in turn (`GemmSplit::serial`), and otherwise 0.
  uint64_t lock_bytes = 0;

  /// The number of parts that the GEMM was cut into, which is 1 unless it is too large for one
  /// launch.
  [[nodiscard]] constexpr uint64_t size() const noexcept { return plan_.piece_count(); }

  /// Returns part i of the GEMM, with its launch and its offsets, for i < size().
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
    if (has_sum()) piece.sum = detail::DispatchMaker::single(plan_.launch(1, box));
    if (first_of_gemm() != 0) piece.zero = detail::DispatchMaker::single(plan_.launch(0, box));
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
    if (first_of_gemm() == 0 || i % 2 != 0) return next;
    // The piece of "zero" has the shape of its tensor.
    const Piece box = next.piece;
    if (sum_ == Sum::serial) {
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

  // The way in which the slices of K are added up.
  enum class Sum : uint8_t { none, atomic, serial, second_launch };

  [[nodiscard]] constexpr bool has_sum() const noexcept { return sum_ == Sum::second_launch; }

  // The number of the kernel "gemm" in the problem, and of its tensor A. Only "zero" and its one
  // tensor can come before them.
  [[nodiscard]] constexpr uint32_t first_of_gemm() const noexcept {
    return sum_ == Sum::atomic || sum_ == Sum::serial ? 1 : 0;
  }

  // Plans the request into this default plan.
  constexpr void plan(Checks& checks, const Policy& policy, const GemmRequest& request,
                      const GemmKernel& kernel) noexcept {
    choose(checks, policy, request, kernel);
    if (!checks.ok()) return;
    detail::plan_in_place(
        checks, policy, plan_,
        [&](auto& job) { describe_job(job, checks, policy, request, kernel); }, detail::Bases::zero,
        [&](const Dims& box) { return own_fault(policy, request, box); });
    if (!checks.ok() || empty()) return;
    const auto count = [](Size length, Size tile, uint64_t& tiles, uint64_t& tail) {
      tiles = ceil_div(length, tile).unchecked();
      tail = (length - detail::last_of(tiles) * tile).unchecked();
    };
    count(request.m, kernel.tile_m, tiles_m, tail_m);
    count(request.n, kernel.tile_n, tiles_n, tail_n);
    count(request.k, kernel.tile_k, tiles_k, tail_k);
    workspace_bytes = plan_.workspace_bytes();
    const Piece first = plan_.piece(0);
    if (sum_ == Sum::serial) lock_bytes = plan_.binding(0, first).size_bytes;
    const Dims& box = first.shape;
    const Size groups = detail::count_tiles(kernel, box[0], box[1], box[2]) * split_k;
    waves = count_waves(groups, Size{policy.limits().cores} * resident_groups).value_or({});
  }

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

    const uint64_t most = checks.positive("split_k", request.split_k.value_or(1));
    if (request.reduction == ReductionOrder::none) {
      checks.at_most(ErrorCode::too_large, "split_k", most, 1,
                     "choose a reduction: atomic, ordered or batch_invariant");
    }
    if (kernel.split == GemmSplit::none) {
      checks.at_most(ErrorCode::too_large, "split_k", most, 1,
                     "the kernel cannot split K; allow a split of 1, or use another kernel");
    }
    // What a split needs is asked for even where a short K leaves only one slice.
    sum_ = Sum::second_launch;
    if (request.reduction == ReductionOrder::atomic) sum_ = Sum::atomic;
    if (kernel.split == GemmSplit::serial) sum_ = Sum::serial;
    if (most > 1 && first_of_gemm() != 0)
      detail::require_zero_kernel(checks, request.has_zero_kernel);
    partial_type_ = detail::check_gemm_partials(checks, request, most > 1 && sum_ != Sum::atomic);
    const uint64_t block = checks.positive("quantization block", request.quant_block);
    const uint64_t unit = checks.size("least common multiple of tile_k and the block",
                                      common_multiple(kernel.tile_k, block));
    const Result<Parts> slices = partition(k_, most, unit);
    if (!slices) return checks.adopt(slices.error());
    split_k = detail::larger(slices->count, uint64_t{1});
    k_per_split = slices->per_part;
    if (split_k == 1) sum_ = Sum::none;
    sum_threads_ =
        checks.positive("group size", request.sum_group_size.value_or(policy.fit_group_size(256)));
    sum_tile_ = checks.positive("items per thread", request.sum_items_per_thread * sum_threads_);
    tile_m_ = kernel.tile_m.unchecked();
    tile_n_ = kernel.tile_n.unchecked();
  }

  static constexpr void put_in_workspace(Tensor& tensor, const GemmRequest& request) noexcept {
    tensor.is_workspace = true;
    tensor.limit = request.workspace_limit;
    tensor.stride_alignment_bytes = 1;
  }

  // Attaches a workspace tensor of a serial split, with `elements` for each tile of each cluster.
  // The `walks` are those of the batch entries, and of the clusters down and across C.
  static constexpr void add_per_tile(Problem<2, 6>& job, const char* name, Access access,
                                     ElementType type, Size elements, const GemmRequest& request,
                                     const List<Along>& walks) noexcept {
    const Shape shape = {request.batch, ceil_div(request.m, walks[1].items),
                         ceil_div(request.n, walks[2].items), elements};
    Tensor& tensor = job.add_tensor(name, access, type);
    tensor.shape = shape;
    tensor.walks = {walks[0], walks[1].padded_to(1), walks[2].padded_to(1), whole};
    put_in_workspace(tensor, request);
  }

  // Gives a kernel that goes with the GEMM's own the same abilities.
  static constexpr Kernel beside(Kernel helper, const GemmKernel& kernel) noexcept {
    helper.adds_remainders = kernel.adds_remainders;
    helper.takes_strides = kernel.takes_strides;
    return helper;
  }

  constexpr void describe_job(Problem<2, 6>& job, Checks& checks, const Policy& policy,
                              const GemmRequest& request, const GemmKernel& kernel) const noexcept {
    const Along entries = job.add_axis(request.batch);
    const Along rows = job.add_axis(request.m).padded_to(tile_m_);
    const Along columns = job.add_axis(request.n).padded_to(tile_n_);
    const Along slices = job.add_axis(split_k, size_max);
    // The groups of a cluster are a further axis, which is never cut.
    const Size cluster_groups = kernel.cluster_m * kernel.cluster_n;
    const bool has_members = sum_ == Sum::serial || detail::has_cluster(kernel);
    const Along members = has_members ? job.add_axis(cluster_groups, size_max) : whole;
    const Along depth = whole.padded_to(kernel.tile_k);
    const Along down = rows.per(tile_m_);
    const Along across = columns.per(tile_n_);
    const List<Along> clusters = {entries, down.per(kernel.cluster_m),
                                  across.per(kernel.cluster_n)};
    job.max_workspace_bytes = request.max_workspace_bytes;

    const auto add_c = [&](Access access) {
      Tensor& c = job.add_tensor("c", access, request.c.type, {request.batch, request.m, request.n},
                                 {entries, rows, columns});
      detail::store_as(checks, c, request.c, "leading dimension of C", "batch stride of C");
      detail::check_distinct_outputs(checks, c, request.c.transposed);
    };
    const auto add_locks = [&](Access access) {
      add_per_tile(job, "locks", access, ElementType::i32, cluster_groups, request, clusters);
    };
    const auto zero = [&] {
      return beside(detail::zero_kernel(policy, request.zero_group_size), kernel);
    };
    if (sum_ == Sum::atomic) {
      job.add_kernel(zero(), {entries, rows, columns});
      add_c(Access::write);
    } else if (sum_ == Sum::serial) {
      job.add_kernel(zero(), {clusters[0], clusters[1], clusters[2], members});
      add_locks(Access::write);
    }

    Kernel gemm = beside({"gemm", {kernel.threads}, {1}, kernel.shared_bytes}, kernel);
    gemm.stride_alignment_bytes = kernel.stride_alignment_bytes;
    gemm.unmasked = kernel.unmasked;
    if (request.grid == GemmGrid::flat && detail::has_cluster(kernel)) {
      gemm.cluster.x = cluster_groups;
      job.add_kernel(gemm, {clusters[1], clusters[2], members}, {slices}, {entries});
    } else if (request.grid == GemmGrid::flat) {
      job.add_kernel(gemm, {down, across}, {slices}, {entries});
    } else {
      const bool is_m_n = request.grid == GemmGrid::m_n;
      gemm.cluster.x = is_m_n ? kernel.cluster_m : kernel.cluster_n;
      gemm.cluster.y = is_m_n ? kernel.cluster_n : kernel.cluster_m;
      job.add_kernel(gemm, {is_m_n ? down : across}, {is_m_n ? across : down}, {entries, slices});
    }
    Tensor& a = job.add_tensor("a", Access::read, request.a.type, {request.batch, request.m, k_},
                               {entries, rows, depth});
    detail::store_as(checks, a, request.a, "leading dimension of A", "batch stride of A");
    Tensor& b = job.add_tensor("b", Access::read, request.b.type, {request.batch, request.n, k_},
                               {entries, columns, depth});
    detail::store_as(checks, b, request.b, "leading dimension of B", "batch stride of B");

    const auto add_partials = [&](Access access) {
      Tensor& partials = job.add_tensor("partials", access, partial_type_,
                                        {split_k, request.batch, request.m, request.n},
                                        {slices, entries, rows, columns});
      put_in_workspace(partials, request);
      partials.is_unmasked = kernel.unmasked_partials;
    };
    if (sum_ == Sum::serial) {
      add_locks(Access::update);
      add_per_tile(job, "partials", Access::update, partial_type_,
                   cluster_groups * tile_m_ * tile_n_, request, clusters);
    } else if (has_sum()) {
      add_partials(Access::write);
      job.add_kernel(beside({"sum", {sum_threads_}, {sum_tile_}}, kernel),
                     {entries, rows, columns});
      add_partials(Access::read);
    }
    add_c(sum_ == Sum::atomic ? Access::update : Access::write);
  }

  // The rules of a GEMM that a problem cannot state, for a box of (batch entries, rows, columns).
  [[nodiscard]] constexpr Error own_fault(const Policy& policy, const GemmRequest& request,
                                          const Dims& box) const noexcept {
    Checks checks;
    if (request.guard != nullptr)
      checks.adopt(request.guard(policy.limits(), request, box[1], box[2]));
    checks.at_most(ErrorCode::index_limit, "padded K", Size{k_per_split} * split_k,
                   index_max(policy.index_width()), "K is never cut; use a wider index type");
    if (!has_sum()) return checks.error();
    // The sum counts the partials flat, so the padding of its last tile lies past the last slice.
    const Size elements = detail::product(box, 0, 3);
    const Size last = elements * (split_k - 1) + round_up(elements, sum_tile_) - 1;
    checks.of_entry(
        "tensor", 2,
        [&] {
          detail::check_last_offset(checks, policy, request.workspace_limit, bits_of(partial_type_),
                                    last);
        },
        "partials");
    return checks.error();
  }

  uint64_t k_ = 0;
  uint64_t tile_m_ = 0;
  uint64_t tile_n_ = 0;
  uint64_t sum_threads_ = 0;
  uint64_t sum_tile_ = 0;
  Sum sum_ = Sum::none;
  ElementType partial_type_ = ElementType::fp32;
  ProblemPlan<2, 6> plan_;
};

/// Plans a GEMM. The offsets into A, B, C and the workspace are guarded, with strides and tile
/// padding. Past a guard, a binding, the workspace cap or one launch, a policy that allows pieces
/// gets tile-aligned pieces of M, N and the batch; any other gets a refusal, so that the engine can
/// fall back. K is never cut, and its slices depend only on K, `tile_k`, the block and `split_k`.
constexpr Result<GemmPlan> plan_gemm(const Policy& policy, const GemmRequest& request,
                                     const GemmKernel& kernel) noexcept {
  return detail::build<GemmPlan>(
      [&](Checks& checks, GemmPlan& made) { made.plan(checks, policy, request, kernel); });
}

/// Gives the bytes of a workspace that serves this kernel and split for every M up to `request.m`,
/// for an engine that allocates once. If that M needs pieces, it is a bound: a smaller M can make
/// larger pieces.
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
