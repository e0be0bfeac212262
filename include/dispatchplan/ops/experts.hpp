// Plans a mixture of experts without reading anything back from the device.
//
// The router picks `top_k` experts for each token, which makes tokens * top_k routed rows. A sort
// groups these rows by expert and pads each group to whole tiles. A grouped GEMM then multiplies
// each tile by its expert's weights. Only the device knows how many tiles there are, so grids and
// tables are sized for the most that any routing can make, and the surplus groups return at once.
//
//     Routing routing;
//     routing.tokens = tokens;
//     routing.top_k = 10;
//     routing.experts = 512;
//     routing.tile_m = 16;
//     auto sort = plan_expert_sort(policy, routing);
//
//     ExpertGemm up;
//     up.n = 1024;
//     up.k = 2048;
//     auto kernel = Kernel{"experts"}.with_group_size({128}).with_tile({64});
//     auto product = plan_expert_gemm(policy, routing, up, kernel);
#pragma once

#include "../layout/partition.hpp"
#include "../planner/plan.hpp"
#include "../planner/weights.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Says how one mixture-of-experts layer routes its tokens. The first four fields are required. The
/// sort of the tokens and the GEMMs that use its tables must all be given the same routing.
struct Routing {
  Size tokens;   ///< The number of tokens in the step. Under graph capture, give the padded number.
  Size top_k;    ///< The number of experts that each token is sent to.
  Size experts;  ///< The number of experts in the layer, on all devices together.
  Size tile_m;   ///< The routed rows that one group of the experts' GEMM computes.
  /// The number of consecutive experts that this device holds, by default all. The rows that are
  /// routed to other experts are left out, so their rows of the output are not written.
  OptionalSize local_experts = {};
  Size first_local_expert = 0;  ///< The number of this device's first expert among all experts.
};

/// The sizes of the tables that the sort writes, and that the experts' GEMMs read.
///
/// The tables hold 32-bit integers. "sorted_rows" [row_tiles, tile_m] lists the routed rows, each
/// as token * top_k + choice, and an entry that only pads a tile holds the number `routed_rows`.
/// "tile_experts" [row_tiles] gives each tile's expert, counted from the first local one, or
/// `local_experts` for a surplus tile.
struct ExpertTables {
  uint64_t routed_rows = 0;  ///< The pairs of a token and one of its experts: tokens * `top_k`.
  /// The most tiles of `tile_m` rows that any routing can make, if no tile spans two experts.
  uint64_t row_tiles = 0;
  uint64_t sorted_entries = 0;  ///< The entries of "sorted_rows": `row_tiles` * `tile_m`.
  uint64_t local_experts = 0;   ///< The number of experts whose weights this device holds.
};

namespace detail {

/// Says which rows have tiles in the tables.
enum class ExpertRows : uint8_t {
  of_local_experts,
  /// The rows of other devices' experts have tiles too, as in vLLM. The kernel then also reads the
  /// number of padded rows.
  of_all_experts,
};

constexpr Result<ExpertTables> size_expert_tables(const Routing& routing,
                                                  ExpertRows listed) noexcept {
  Checks checks;
  const uint64_t tokens = checks.size("tokens", routing.tokens);
  const uint64_t experts = checks.positive("experts", routing.experts);
  const uint64_t top_k =
      checks.at_most(ErrorCode::too_large, "top_k", checks.positive("top_k", routing.top_k),
                     experts, "a token is routed to different experts");
  const uint64_t tile = checks.positive("tile_m", routing.tile_m);
  const uint64_t local = checks.positive("local_experts", routing.local_experts.value_or(experts));
  checks.at_most(ErrorCode::too_large, "end of the local experts",
                 Size{checks.size("first_local_expert", routing.first_local_expert)} + local,
                 experts, "local_experts and first_local_expert give a range of all experts");
  // All routed rows may go to this device even if `top_k` exceeds its number of experts, since a
  // token that only pads the batch can name one expert several times.
  const uint64_t rows = checks.size("routed rows", Size{tokens} * top_k);
  const uint64_t runs = listed == ExpertRows::of_all_experts ? experts : local;
  const uint64_t tiles = checks.take(max_ragged_tiles(rows, runs, tile));
  checks.narrow<int32_t>("experts", experts);
  checks.narrow<int32_t>("sorted entries", Size{tiles} * tile);
  return checks.result(ExpertTables{rows, tiles, (Size{tiles} * tile).unchecked(), local});
}

}  // namespace detail

/// Validates a routing, and gives the sizes of its tables.
constexpr Result<ExpertTables> size_expert_tables(const Routing& routing) noexcept {
  return detail::size_expert_tables(routing, detail::ExpertRows::of_local_experts);
}

/// The launches of the sort or of an experts' GEMM, with the sizes of the tables that the sort
/// writes and the GEMM reads.
struct ExpertsPlan : ProblemPlan<2, 14>, ExpertTables {
  uint64_t weight_bytes = 0;  ///< For a GEMM, the bytes of the local experts' weights and scales.
};

/// Plans the two kernels that sort a step's tokens by expert, in groups of `group_size` threads, by
/// default up to 256.
///
/// The kernel "count" is one group, with a 32-bit counter for each local expert in its shared
/// memory. It reads "expert_ids" [tokens * top_k], fills "tile_experts" and the padding of
/// "sorted_rows", and writes the true "tile_count" [1] and each expert's first entry to "cursors".
/// The kernel "scatter" has a thread for each routed row, which takes its entry from "cursors"
/// atomically.
constexpr Result<ExpertsPlan> plan_expert_sort(const Policy& policy, const Routing& routing,
                                               OptionalSize group_size = {}) noexcept {
  return detail::build<ExpertsPlan>([&](Checks& checks, ExpertsPlan& plan) {
    checks.adopt(policy.error());
    static_cast<ExpertTables&>(plan) = checks.take(size_expert_tables(routing));
    const Size threads = group_size.value_or(policy.fit_group_size(256));
    detail::plan_in_place(checks, policy, plan, [&](auto& job) {
      constexpr ElementType word = ElementType::i32;
      const Along once = job.add_axis(min_of(plan.routed_rows, 1));
      const Along rows = job.add_axis(plan.routed_rows);
      job.add_kernel(Kernel{"count", {threads}, {1}, Size{plan.local_experts} * 4}, {once});
      job.add_tensor("expert_ids", Access::read, word, {plan.routed_rows},
                     {whole.padded_to(threads)});
      job.add_tensor("cursors", Access::write, word, {plan.local_experts}, {whole}).is_workspace =
          true;
      job.add_tensor("sorted_rows", Access::write, word, {plan.row_tiles, routing.tile_m},
                     {whole, whole});
      job.add_tensor("tile_experts", Access::write, word, {plan.row_tiles}, {whole});
      job.add_tensor("tile_count", Access::write, word, {1}, {whole});
      job.add_kernel(Kernel{"scatter", {threads}, {threads}}, {rows});
      job.add_tensor("expert_ids", Access::read, word, {plan.routed_rows}, {rows});
      job.add_tensor("cursors", Access::update, word, {plan.local_experts}, {whole}).is_workspace =
          true;
      job.add_tensor("sorted_rows", Access::update, word, {plan.row_tiles, routing.tile_m},
                     {whole, whole});
    });
    checks.advise(ErrorCode::index_limit, "use a wider index type, or fewer tokens at a time");
    checks.advise(Exceeded::buffer_size, "route fewer tokens at a time");
    checks.advise(Exceeded::grid, "let the kernels fold or loop, or route fewer tokens at a time");
    checks.advise(Exceeded::shared_memory, "the sort keeps a counter for each expert there");
  });
}

/// One product of every routed row with its expert's weights [experts, n, k]. `n` and `k` are
/// required.
struct ExpertGemm {
  Size n;  ///< The rows of each expert's weights, which are the columns of the output.
  Size k;  ///< The columns of each expert's weights, and of the input.
  /// Whether the input has a row for each pair of a token and an expert, as in the down projection.
  /// Otherwise it has a row for each token.
  bool reads_routed_rows = false;
  Weights weights = {};  ///< The format in which the experts' weights are stored.
  /// The type of the input and of the output, and by default of the weights' scales.
  ElementType type = ElementType::fp16;
  Size tile_k = 1;  ///< The elements of K that the kernel takes in each iteration of its loop.
  Activations input = {};  ///< The format and the stride of an input that is not a plain matrix.
  bool has_bias = false;   ///< Whether the kernel adds "bias" [local experts, n], which has `type`.
  /// Whether the kernel multiplies each row by its entry of "router_weights", which are fp32.
  bool has_router_weights = false;
  /// Whether the grid has all row tiles times all column tiles on x, in any order.
  bool has_flat_grid = false;
};

namespace detail {

/// Describes a valid grouped GEMM, and returns the bytes of its weights.
constexpr uint64_t describe_experts(Checks& checks, Problem<2, 14>& job, const Policy& policy,
                                    const Routing& routing, const ExpertTables& sizes,
                                    const ExpertGemm& gemm, const Kernel& kernel) noexcept {
  const Along tiles = job.add_axis(sizes.row_tiles);
  // Rows lie far apart, so cutting the columns would shorten a range by almost nothing.
  const Along columns = job.add_axis(gemm.n, size_max);
  if (gemm.has_flat_grid) {
    job.add_kernel(kernel.with_tile({1}), {tiles, columns.per(kernel.tile.x)});
  } else {
    job.add_kernel(kernel, {columns}, {tiles});
  }
  add_table(job, "sorted_rows", Access::read, {sizes.row_tiles, routing.tile_m}, {tiles, whole});
  add_table(job, "tile_experts", Access::read, {sizes.row_tiles}, {tiles});
  // The table's padding names the row past the last, whose offsets a masked load computes too.
  const Size inputs = gemm.reads_routed_rows ? sizes.routed_rows : routing.tokens;
  const Along any_row = reaching(sizes.routed_rows + 1);
  check_single_rows(checks, gemm.input.format);
  add_input(checks, job, policy, gemm.input, gemm.type, inputs, reaching(inputs + 1), gemm.k,
            gemm.tile_k);
  const uint64_t bytes =
      add_weights(checks, job, policy, gemm.weights, {sizes.local_experts, gemm.n},
                  {whole, columns}, gemm.k, gemm.tile_k, gemm.type);
  if (gemm.has_bias) {
    job.add_tensor("bias", Access::read, gemm.type, {sizes.local_experts, gemm.n}, {whole, columns})
        .stride_alignment_bytes = 1;
  }
  if (gemm.has_router_weights) {
    add_table(job, "router_weights", Access::read, {sizes.routed_rows}, {any_row}).type =
        ElementType::fp32;
  }
  job.add_tensor("y", Access::write, gemm.type, {sizes.routed_rows, gemm.n}, {any_row, columns});
  return bytes;
}

constexpr Result<ExpertsPlan> plan_expert_gemm(const Policy& policy, const Routing& routing,
                                               const ExpertGemm& gemm, const Kernel& kernel,
                                               ExpertRows listed) noexcept {
  return build<ExpertsPlan>([&](Checks& checks, ExpertsPlan& plan) {
    checks.adopt(policy.error());
    static_cast<ExpertTables&>(plan) = checks.take(size_expert_tables(routing, listed));
    const Size n = checks.size("N", gemm.n);
    const Size k = checks.size("K", gemm.k);
    const Size tile_k = checks.positive("tile_k", gemm.tile_k);
    checks.positive("tile", kernel.tile.x, grid_axis(0));
    checks.equal("tile", kernel.tile.y, 1, "a group computes one tile of tile_m rows", {1, true});
    checks.supported("experts in segments", true, !gemm.weights.rows_per_segment.given(),
                     "plan the experts of each segment by themselves, with local_experts");
    check_whole_product(checks, kernel, plan.routed_rows, n, k, tile_k);
    if (!checks.ok()) return;
    plan_in_place(checks, policy, plan, [&](auto& job) {
      plan.weight_bytes = describe_experts(checks, job, policy, routing, plan, gemm, kernel);
      if (listed == ExpertRows::of_all_experts)
        add_table(job, "padded_rows", Access::read, {1}, {whole});
    });
    checks.advise(ErrorCode::index_limit,
                  "a group may reach any row and any expert; use a wider index type, or else fewer "
                  "local experts to shorten the weights, and fewer tokens to shorten the rest");
    checks.advise(Exceeded::buffer_size,
                  "a group may reach any row and any expert; use fewer local experts to shorten "
                  "the weights, and fewer tokens to shorten the rest");
  });
}

}  // namespace detail

/// Plans a grouped GEMM. The `kernel` has the output's columns on x, so its `tile.x` is the columns
/// of one group. On y, each group takes one of the `row_tiles`. Its tensors are "sorted_rows",
/// "tile_experts", those of the input and of `add_weights`, any "bias" and "router_weights", and
/// "y" [routed rows, n]. Any group may touch any row and any expert, so all of them are guarded and
/// bound. A piece is (row tiles, columns).
constexpr Result<ExpertsPlan> plan_expert_gemm(const Policy& policy, const Routing& routing,
                                               const ExpertGemm& gemm,
                                               const Kernel& kernel) noexcept {
  return detail::plan_expert_gemm(policy, routing, gemm, kernel,
                                  detail::ExpertRows::of_local_experts);
}

DISPATCHPLAN_END_NAMESPACE
