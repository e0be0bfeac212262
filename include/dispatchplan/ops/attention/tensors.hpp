// The tensors that every attention kernel has, whatever its grid and its table.
#pragma once

#include "../../planner/plan.hpp"
#include "layer.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// A problem with room for the tensors of both kernels: the table, the queries, two pools with
/// their scales, the page table, the partial results and the output.
using AttentionProblem = Problem<2, 18>;
using AttentionLaunches = ProblemPlan<2, 18>;

/// Describes the attention kernel and the combining kernel to a problem, for a layer that
/// `complete_layer` has filled in. Any group may reach all of every tensor. So every launch binds
/// whole tensors, and the first kernel is cut only if it takes a base.
struct AttentionTensors {
  AttentionProblem& job;
  const AttentionRequest& layer;
  const AttentionLoad& room;
  uint64_t table_entries;

  /// Gives the first kernel as the plan launches it.
  [[nodiscard]] constexpr Kernel main_kernel(bool is_split) const noexcept {
    Kernel main = layer.kernel.kernel.with_tile({1});
    main.name = is_split ? "split_attention" : "attention";
    main.names_split_axes = true;  // It may be cut even if the combining kernel is not.
    return main;
  }

  [[nodiscard]] constexpr Kernel combining_kernel() const noexcept {
    const Sizes& group = layer.kernel.kernel.group_size;
    const Size threads = layer.kernel.combine_group_size.value_or(group.x * group.y * group.z);
    return {"combine_attention", {threads}, {1}};
  }

  /// The walk of the query tokens, with those that only pad a tile. If there are several sequences,
  /// the last tile may start at the very last token. The tiles of a single sequence start at token
  /// 0.
  [[nodiscard]] constexpr Along tokens() const noexcept {
    const Size packed = layer.heads / layer.kv_heads;
    const Size rows = layer.kernel.query_rows;
    if (packed % rows == 0) return whole;
    const bool is_alone = room.batch == 1 && layer.kernel.grid == AttentionGrid::items;
    return reaching(is_alone ? ceil_div(round_up(packed * room.tokens, rows), packed)
                             : ceil_div(rows, packed) + room.tokens);
  }

  constexpr void add_work_table() const noexcept {
    add_table(job, "table", Access::read, {table_entries}, {whole});
  }

  /// Attaches the table, the queries, the pools and the page table.
  constexpr void add_inputs(Checks& checks, const Policy& policy) const noexcept {
    const KvCache& cache = layer.cache;
    job.max_workspace_bytes = layer.max_workspace_bytes;
    add_work_table();
    job.add_tensor("q", Access::read, layer.type, {room.tokens, layer.heads, layer.head_dim},
                   {tokens(), whole, whole});
    add_pool(checks, job, policy, cache,
             {"key_pool", "key_scales", "key_zero_points", "key_table_scale"}, layer.kv_heads,
             layer.head_dim, page_keys());
    if (!cache.has_values_in_keys) {
      add_pool(checks, job, policy, cache,
               {"value_pool", "value_scales", "value_zero_points", "value_table_scale"},
               layer.kv_heads, layer.value_dim.value_or(0), page_keys());
    }
    if (cache.is_paged) add_page_table().type = cache.table_type;
  }

  /// Attaches partial results, with `rows` for their outer dimensions. The caller may change the
  /// type of the first tensor, which this returns.
  constexpr Tensor& add_partials(Access access, const Shape& rows,
                                 const Along& outermost = whole) const noexcept {
    const auto add = [&](const char* name) -> Tensor& {
      Tensor& tensor = job.add_tensor(name, access, layer.partial_type, {}, {outermost});
      tensor.shape = rows;
      while (tensor.walks.size() < rows.size()) {
        tensor.walks.push_back(whole);
      }
      tensor.is_workspace = true;
      tensor.stride_alignment_bytes = 1;
      return tensor;
    };
    Tensor& partials = add("partials");
    partials.shape.push_back(layer.kernel.partial_row_elements.value_or(0));
    partials.walks.push_back(whole);
    if (layer.kernel.statistics == SplitStatistics::log_sums) add("log_sums");
    if (layer.kernel.statistics == SplitStatistics::maxima_and_sums) {
      add("maxima");
      add("sums");
    }
    return partials;
  }

  /// Attaches the output, which is the last tensor, and gives `AttentionKernel::limit` to each
  /// tensor that has no offset limit yet.
  constexpr void add_output() const noexcept {
    job.add_tensor("output", Access::write, layer.type,
                   {room.tokens, layer.heads, layer.value_dim.value_or(0)},
                   {tokens(), whole, whole});
    for (Tensor& tensor : job.tensors()) {
      if (tensor.limit == OffsetLimit::policy) tensor.limit = layer.kernel.limit;
    }
  }

  /// Refuses an unmasked kernel whose tile's padding rows would lie on the next sequence's tokens.
  constexpr void check_spare_rows(Checks& checks) const noexcept {
    if (!layer.kernel.kernel.unmasked || room.batch < 2) return;
    checks.multiple("query heads per key head", layer.heads / layer.kv_heads,
                    layer.kernel.query_rows.unchecked(),
                    "without a mask, the spare rows of a tile would overwrite the next sequence");
  }

 private:
  // A contiguous cache is read in whole tiles of keys, which under a window start at any key.
  [[nodiscard]] constexpr Along page_keys() const noexcept {
    const Size keys = layer.cache.page_tokens;
    const Size tile = layer.kernel.key_tile;
    if (layer.cache.is_paged) return whole;
    return reaching(layer.window.given() ? last_of(keys) + tile : round_up(keys, tile));
  }

  // The last tile of keys may look up pages past a sequence's own.
  [[nodiscard]] constexpr Tensor& add_page_table() const noexcept {
    const KvCache& cache = layer.cache;
    const Size tile = layer.kernel.key_tile;
    const Size spare = ceil_div(tile - 1, cache.page_tokens);
    if (cache.has_page_list)
      return add_table(job, "page_table", Access::read, {room.pages},
                       {reaching(spare + room.pages)});
    // The tiles of a window start at any key.
    const Size reached = layer.window.given()
                             ? cache.table_columns + spare
                             : ceil_div(round_up(room.keys, tile), cache.page_tokens);
    return add_table(job, "page_table", Access::read, {room.batch, cache.table_columns},
                     {whole, reaching(max_of(reached, cache.table_columns))});
  }
};

/// Replaces the planner's advice by what the caller of an attention planner can do.
constexpr void advise_on_attention(Checks& checks) noexcept {
  checks.advise(ErrorCode::index_limit,
                "any group may reach all of a tensor, however short its sequence; use a wider "
                "index type or cache.limit, a smaller pool or fewer tokens");
  checks.advise(Exceeded::buffer_size,
                "any group may reach all of a tensor, however short its sequence; use a smaller "
                "pool, fewer tokens or fewer splits");
  if (same_text(checks.error().quantity, "workspace bytes"))
    checks.advise(ErrorCode::too_large, "raise max_workspace_bytes, or use fewer splits");
  checks.advise(Exceeded::grid,
                "use fewer tokens or fewer splits, or let the kernels fold; the first kernel can "
                "also run in pieces, if it says takes_base");
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
