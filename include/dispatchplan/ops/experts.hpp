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

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// Says how one mixture-of-experts layer routes its tokens. The sort of the tokens and the GEMMs
/// that use its tables must all be given the same routing.
struct Routing {
  Size tokens;   ///< The number of tokens in the step. Under graph capture, give the padded number.
  Size top_k;    ///< The number of experts that each token is sent to.
  Size experts;  ///< The number of experts in the layer.
  /// The rows that one group of the experts' GEMM computes. A row is one token at one of its
  /// experts.
  Size tile_m;
};

/// The sizes of the tables that the sort of tokens by expert writes, and that the experts' GEMMs
/// read.
///
/// The tables hold 32-bit integers. "sorted_rows" [row_tiles, tile_m] lists the routed rows, each
/// as token * top_k + choice, and its padding is `routed_rows`. "tile_experts" [row_tiles] gives
/// each tile's expert, or the number of experts for a surplus tile.
struct ExpertTables {
  /// The number of pairs of a token and one of its experts: tokens times `top_k`.
  uint64_t routed_rows = 0;
  /// The most tiles of `tile_m` rows that any routing can make, if no tile spans two experts.
  uint64_t row_tiles = 0;
  /// The entries to allocate for the table "sorted_rows": `row_tiles` times `tile_m`.
  uint64_t sorted_entries = 0;
};

/// Validates a routing, and gives the sizes of its tables.
constexpr Result<ExpertTables> size_expert_tables(const Routing& routing) noexcept {
  Checks checks;
  const uint64_t tokens = checks.size("tokens", routing.tokens);
  const uint64_t experts = checks.positive("experts", routing.experts);
  const uint64_t top_k =
      checks.at_most(ErrorCode::too_large, "top_k", checks.positive("top_k", routing.top_k),
                     experts, "a token is routed to different experts");
  const uint64_t tile = checks.positive("tile_m", routing.tile_m);
  const uint64_t rows = checks.size("routed rows", Size{tokens} * top_k);
  const uint64_t tiles = checks.take(max_ragged_tiles(rows, experts, tile));
  checks.narrow<int32_t>("experts", experts);
  checks.narrow<int32_t>("sorted entries", Size{tiles} * tile);
  return checks.result(ExpertTables{rows, tiles, (Size{tiles} * tile).unchecked()});
}

/// The launches that sort tokens by expert, or those of the experts' GEMM, together with the sizes
/// of the tables that pass between the two.
struct ExpertsPlan : ProblemPlan<2, 12>, ExpertTables {
  uint64_t weight_bytes = 0;  ///< For a GEMM, the bytes of all experts' weights and scales.
};

/// Plans the two kernels that sort a step's tokens by expert, in groups of `group_size` threads, by
/// default up to 256.
///
/// The kernel "count" is one group, with a 32-bit counter for each expert in its shared memory. It
/// reads "expert_ids" [tokens * top_k], fills "tile_experts" and the padding of "sorted_rows", and
/// writes the true "tile_count" [1] and each expert's first entry to "cursors". The kernel
/// "scatter" has a thread for each routed row, which takes its entry from "cursors" atomically.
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
      job.add_kernel(Kernel{"count", {threads}, {1}, routing.experts * 4}, {once});
      job.add_tensor("expert_ids", Access::read, word, {plan.routed_rows},
                     {whole.padded_to(threads)});
      job.add_tensor("cursors", Access::write, word, {routing.experts}, {whole}).is_workspace =
          true;
      job.add_tensor("sorted_rows", Access::write, word, {plan.row_tiles, routing.tile_m},
                     {whole, whole});
      job.add_tensor("tile_experts", Access::write, word, {plan.row_tiles}, {whole});
      job.add_tensor("tile_count", Access::write, word, {1}, {whole});
      job.add_kernel(Kernel{"scatter", {threads}, {threads}}, {rows});
      job.add_tensor("expert_ids", Access::read, word, {plan.routed_rows}, {rows});
      job.add_tensor("cursors", Access::update, word, {routing.experts}, {whole}).is_workspace =
          true;
      job.add_tensor("sorted_rows", Access::update, word, {plan.row_tiles, routing.tile_m},
                     {whole, whole});
    });
    checks.advise(ErrorCode::index_limit, "use a wider index type, or fewer tokens at a time");
    checks.advise(Exceeded::buffer_size, "route fewer tokens at a time");
    checks.advise(Exceeded::shared_memory, "the sort keeps a counter for each expert there");
  });
}

/// One product of every routed row with its expert's weights [experts, n, k].
struct ExpertGemm {
  Size n;  ///< The rows of each expert's weights, which are the columns of the output.
  Size k;  ///< The columns of each expert's weights, and of the input.
  /// Whether the input has a row for each pair of a token and an expert, as in the down projection.
  /// Otherwise it has a row for each token.
  bool reads_routed_rows = false;
  Weights weights = {};  ///< The format in which the experts' weights are stored.
  /// The type of the input and of the output, and by default of the weights' scales.
  ElementType type = ElementType::fp16;
  Size tile_k = 1;  ///< The number of elements of K that the kernel takes in each step of its loop.
};

/// Plans a grouped GEMM. The `kernel` has the columns on x, where its tile is their number in a
/// group, and one of the `row_tiles` in each group on y. Its tensors are "sorted_rows",
/// "tile_experts", "x", those of `add_weights`, and "y" [routed rows, n]. Any group may touch any
/// row and any expert, so all of them are guarded and bound. A piece is (row tiles, columns).
constexpr Result<ExpertsPlan> plan_expert_gemm(const Policy& policy, const Routing& routing,
                                               const ExpertGemm& gemm,
                                               const Kernel& kernel) noexcept {
  return detail::build<ExpertsPlan>([&](Checks& checks, ExpertsPlan& plan) {
    checks.adopt(policy.error());
    static_cast<ExpertTables&>(plan) = checks.take(size_expert_tables(routing));
    const Size n = checks.size("N", gemm.n);
    const Size k = checks.size("K", gemm.k);
    const Size tile_k = checks.positive("tile_k", gemm.tile_k);
    checks.equal("tile", kernel.tile.y, 1, "a group computes one tile of tile_m rows", {1, true});
    checks.supported("experts in segments", true, !gemm.weights.rows_per_segment.given(),
                     "plan the experts of each segment as a layer of their own");
    if (!checks.ok()) return;
    detail::plan_in_place(checks, policy, plan, [&](auto& job) {
      const Along tiles = job.add_axis(plan.row_tiles);
      // Rows lie far apart, so cutting the columns would shorten a range by almost nothing.
      const Along columns = job.add_axis(n, size_max);
      const Size inputs = gemm.reads_routed_rows ? plan.routed_rows : routing.tokens;
      job.add_kernel(kernel, {columns}, {tiles});
      job.add_tensor("sorted_rows", Access::read, ElementType::i32,
                     {plan.row_tiles, routing.tile_m}, {tiles, whole});
      job.add_tensor("tile_experts", Access::read, ElementType::i32, {plan.row_tiles}, {tiles});
      // The table's padding names the row past the last, whose offsets a masked load computes too.
      job.add_tensor("x", Access::read, gemm.type, {inputs, k},
                     {whole.padded_to(inputs + 1), whole.padded_to(tile_k)});
      plan.weight_bytes = add_weights(checks, job, policy, gemm.weights, {routing.experts, n},
                                      {whole, columns}, k, tile_k, gemm.type);
      job.add_tensor("y", Access::write, gemm.type, {plan.routed_rows, n},
                     {whole.padded_to(plan.routed_rows + 1), columns});
    });
    checks.advise(ErrorCode::index_limit,
                  "a group may reach any row and any expert; use a wider index type, or else fewer "
                  "experts at a time if the weights are named, and fewer tokens if not");
    checks.advise(Exceeded::buffer_size,
                  "a group may reach any row and any expert; use fewer experts at a time if the "
                  "weights are named, and fewer tokens if not");
  });
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
