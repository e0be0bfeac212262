// For running another project's kernel on this library's plans: the launch and the tables of
// `fused_moe_kernel`, the Triton kernel of vLLM 0.36 for a mixture of experts.
//
// Its tables have the layout of `plan_expert_sort`, with two differences. The sort counts padded
// rows and not tiles. And the rows of another device's experts keep their tiles, which are marked
// with -1, so that the kernel writes zeros for them.
#pragma once

#include "../layout/ragged.hpp"
#include "../ops/experts.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Gives the sizes of vLLM's tables, which have room for the rows of every device's experts.
constexpr Result<ExpertTables> size_vllm_expert_tables(const Routing& routing) noexcept {
  return detail::size_expert_tables(routing, detail::ExpertRows::of_all_experts);
}

/// Plans `fused_moe_kernel` as `plan_expert_gemm` plans a kernel with a flat grid. The kernel's
/// tile is BLOCK_SIZE_N, `routing.tile_m` is BLOCK_SIZE_M, and EM is the plan's `sorted_entries`.
/// The tensor "padded_rows" [1] comes last, and is the kernel's `num_tokens_post_padded`. The grid
/// is never cut, since the kernel takes no base.
constexpr Result<ExpertsPlan> plan_vllm_expert_gemm(const Policy& policy, const Routing& routing,
                                                    ExpertGemm gemm,
                                                    const Kernel& kernel) noexcept {
  Checks checks;
  checks.power_of_two("tile_m", routing.tile_m);
  checks.power_of_two("tile", kernel.tile.x);
  const uint64_t tile_k = checks.power_of_two("tile_k", gemm.tile_k);
  for (const BlockFormat& format : {gemm.weights.format, gemm.input.format}) {
    if (detail::is_plain(format)) continue;
    checks.supported("this format", true, format.packing == Packing::flat && format.bits == 8,
                     "the kernel reads plain elements, or those of formats::fp8_blocks");
    checks.multiple("block size", format.block, tile_k,
                    "the kernel loads one scale for each tile of K; use a shorter tile_k");
  }
  if (!checks.ok()) return checks.error();
  gemm.has_flat_grid = true;
  return detail::plan_expert_gemm(policy, routing, gemm, kernel.with_split_axes(Axes::none),
                                  detail::ExpertRows::of_all_experts);
}

/// The caller's arrays, which `write_vllm_expert_tables` fills. All fields are required.
/// `size_vllm_expert_tables` gives `sorted_entries` and `row_tiles`.
struct VllmExpertTables {
  int32_t* sorted_rows = nullptr;   ///< This is the kernel's `sorted_token_ids`.
  Size sorted_rows_count;           ///< Its length, which must be at least `sorted_entries`.
  int32_t* tile_experts = nullptr;  ///< This is the kernel's `expert_ids`.
  Size tile_experts_count;          ///< Its length, which must be at least `row_tiles`.
  int32_t* cursors = nullptr;       ///< The sort works in this array.
  Size cursors_count;               ///< Its length, which must be at least `routing.experts`.
};

/// Sorts routed rows on the host, as vLLM's `moe_align_block_size` does on the device, and returns
/// the number for "padded_rows". `expert_ids` has `top_k` experts for each token, numbered over all
/// devices, or -1 for a padded token, whose rows are left out. The time is linear in the tables,
/// and a refusal writes nothing.
constexpr Result<uint64_t> write_vllm_expert_tables(const Routing& routing,
                                                    const Lengths& expert_ids,
                                                    const VllmExpertTables& tables) noexcept {
  Checks checks;
  const ExpertTables sizes = checks.take(size_vllm_expert_tables(routing));
  const uint64_t experts = routing.experts.unchecked();
  const auto is_padding = [&](uint64_t row) { return expert_ids[row].raw() == -1; };
  checks.equal("number of expert ids", expert_ids.size(), sizes.routed_rows,
               "give top_k for each token");
  for (uint64_t row = 0; checks.ok() && row < sizes.routed_rows; ++row) {
    checks.of_entry("row", row, [&] {
      if (is_padding(row)) return;
      checks.at_most(ErrorCode::too_large, "expert", expert_ids[row], experts - 1,
                     "experts count from 0");
    });
  }
  if (!checks.ok() || sizes.routed_rows == 0) return checks.result(uint64_t{0});
  checks.storage("entries of sorted_rows", tables.sorted_rows, tables.sorted_rows_count,
                 sizes.sorted_entries);
  checks.storage("entries of tile_experts", tables.tile_experts, tables.tile_experts_count,
                 sizes.row_tiles);
  checks.storage("entries of cursors", tables.cursors, tables.cursors_count, experts);
  if (!checks.ok()) return checks.error();

  const auto fill = [](int32_t* entries, uint64_t count, int64_t value) {
    for (uint64_t i = 0; i < count; ++i) {
      entries[i] = static_cast<int32_t>(value);
    }
  };
  // A counting sort: each expert's cursor first counts its rows, and then is where its next goes.
  fill(tables.sorted_rows, sizes.sorted_entries, Size{sizes.routed_rows}.raw());
  fill(tables.tile_experts, sizes.row_tiles, -1);
  fill(tables.cursors, experts, 0);
  for (uint64_t row = 0; row < sizes.routed_rows; ++row) {
    if (!is_padding(row)) ++tables.cursors[expert_ids[row].unchecked()];
  }
  uint64_t tiles = 0;
  for (uint64_t expert = 0; expert < experts; ++expert) {
    const uint64_t own = ceil_div(tables.cursors[expert], routing.tile_m).unchecked();
    const Size local = Size{expert} - routing.first_local_expert;
    if (detail::less(local, sizes.local_experts))
      fill(tables.tile_experts + tiles, own, local.raw());
    tables.cursors[expert] = static_cast<int32_t>(tiles * routing.tile_m.unchecked());
    tiles += own;
  }
  for (uint64_t row = 0; row < sizes.routed_rows; ++row) {
    if (is_padding(row)) continue;
    tables.sorted_rows[tables.cursors[expert_ids[row].unchecked()]++] = static_cast<int32_t>(row);
  }
  return tiles * routing.tile_m.unchecked();
}

DISPATCHPLAN_END_NAMESPACE
