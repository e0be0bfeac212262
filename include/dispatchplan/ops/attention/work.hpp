// Decides which steps (forward passes) an attention plan accepts, and how it splits their keys.
#pragma once

#include "layer.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Says how each sequence's keys are split among groups, and how many work items that makes.
struct AttentionWork {
  /// The keys in each split of a sequence but its last. In a plan that was made from a bound this
  /// is 0, since each step then has its own size.
  uint64_t keys_per_split = 0;
  /// The number of work items, each of which is one tile of a sequence's queries against one split
  /// of its keys. With a grid other than `items`, every tile counts `splits` times.
  uint64_t work_items = 0;
  bool is_split = false;  ///< Whether groups write partial results, which a second launch combines.
  /// The most splits of any sequence. Pass this to a kernel whose grid is not
  /// `AttentionGrid::items`.
  uint64_t splits = 1;
};

namespace detail {

/// The habits of another project's kernel that an `AttentionKernel` cannot state.
struct AttentionConvention {
  bool is_decode = false;  ///< Whether every sequence must have exactly one query.
  /// Whether splits count from the start of the first page that is seen, and not from the first key
  /// that is seen.
  bool splits_from_page = false;
  uint64_t longest_run = size_max;  ///< The splits of a sequence span at most this many keys.
};

}  // namespace detail

/// The part of an attention plan that checks the sequence lengths of a forward pass, and splits
/// each sequence's keys among groups.
class AttentionSteps {
 public:
  AttentionWork work = {};  ///< The work that the plan's grid and workspace have room for.
  uint64_t batch = 0;       ///< The most sequences that the plan serves, and that its table holds.
  uint64_t query_rows = 0;  ///< The query rows of one group. A row is one head of one token.
  uint64_t table_entries = 0;  ///< The number of 32-bit entries to allocate for `write_table`.
  uint64_t table_columns = 0;  ///< The length of a row of the page table, or 0 if it has no rows.

  /// Computes how this plan would split the keys of `step`, without writing a table. A step that is
  /// too large for the plan is refused.
  constexpr Result<AttentionWork> work_of(const AttentionStep& step) const noexcept {
    Checks checks;
    const char* help = "the plan was made for less; plan this step, or a larger bound";
    checks.at_most(ErrorCode::too_large, "batch", step.keys.size(), batch, help);
    const detail::AttentionLoad load = measure(checks, step, room_, help);
    checks.at_most(ErrorCode::too_large, "query tokens", load.tokens, room_.tokens, help);
    checks.at_most(ErrorCode::too_large, "pages of the list", load.pages, room_.pages, help);
    check_split_queries(checks, load.queries);
    const uint64_t dense_splits = is_dense() ? work.splits : 1;
    if (!checks.ok() || load.tokens == 0)
      return checks.result(AttentionWork{1, 0, work.is_split, dense_splits});

    const Size most_items = is_dense() ? size_max : work.work_items;
    AttentionWork own = split(checks, step, work.is_split ? most_items : 0, work.splits);
    checks.at_most(ErrorCode::too_large, "work items", own.work_items, most_items.unchecked(),
                   help);
    checks.supported("a split step", true, work.is_split || !own.is_split, help);
    checks.at_most(ErrorCode::too_large, "number of splits", own.splits,
                   is_dense() ? work.splits : max_splits(), help);
    if (is_dense()) own = with_dense_splits(checks, own, query_tiles(step), work.splits);
    own.is_split = work.is_split;
    return checks.result(own);
  }

 protected:
  /// @cond
  // Validates the layer, and sizes the work of a `step`, or else of all steps within `bound`.
  constexpr void size_work(Checks& checks, const Policy& policy, const AttentionRequest& request,
                           SplitRule rule, const AttentionBound& bound, const AttentionStep* step,
                           const detail::AttentionConvention& convention = {}) noexcept {
    checks.adopt(policy.error());
    layer_ = request;
    detail::complete_layer(checks, layer_);
    if (!checks.ok()) return;
    layer_.split = rule;
    convention_ = convention;
    const AttentionGrid grid = layer_.kernel.grid;
    if (grid == AttentionGrid::tokens_heads_splits || grid == AttentionGrid::heads_tokens_splits)
      convention_.is_decode = true;
    query_rows = layer_.kernel.query_rows.unchecked();
    table_columns =
        detail::has_table_rows(layer_.cache) ? layer_.cache.table_columns.unchecked() : 0;
    take_room(checks, bound, step);
    if (checks.ok()) splitter_ = Splitter{checks, policy, layer_.kernel.kernel, rule, split_work()};
    if (!checks.ok()) return;

    const Size tiles = step != nullptr ? query_tiles(*step) : most_query_tiles();
    const Size most = rule.by == detail::SplitBy::device ? most_chosen_splits(tiles) : size_max;
    work = step != nullptr ? split(checks, *step, size_max, most) : bound_work(checks, tiles, most);
    if (is_dense()) work = with_dense_splits(checks, work, tiles, dense_splits(work.splits));
    checks.at_most(ErrorCode::too_large, "number of splits", work.splits, max_splits(),
                   "that is the kernel's max_splits; use a larger split size");
    work.is_split = work.is_split || layer_.kernel.always_combines;
    check_split_queries(checks, room_.queries);
    // A plan for one step also serves others that fit its grid, whatever their queries.
    if (step != nullptr) room_.queries = size_max;
  }

  [[nodiscard]] constexpr const AttentionRequest& layer() const noexcept { return layer_; }
  [[nodiscard]] constexpr const detail::AttentionLoad& room() const noexcept { return room_; }

  [[nodiscard]] constexpr bool is_dense() const noexcept {
    return detail::has_dense_partials(layer_.kernel);
  }

  // The query heads that share a key head.
  [[nodiscard]] constexpr Size packed() const noexcept { return layer_.heads / layer_.kv_heads; }

  // The tokens in one query tile of a kernel whose grid is not `items`. A tile holds whole tokens,
  // unless one token's heads need several tiles.
  [[nodiscard]] constexpr Size tile_tokens() const noexcept {
    return max_of(query_rows / packed(), 1);
  }

  // The query tiles of one sequence, for each key head.
  [[nodiscard]] constexpr Size tiles_of(Size queries) const noexcept {
    return is_dense() ? ceil_div(queries, tile_tokens()) * ceil_div(packed(), query_rows)
                      : ceil_div(queries * packed(), query_rows);
  }

  // The keys of a valid sequence that are split among groups: all, or those under its window.
  [[nodiscard]] constexpr Size run_of(Size keys, Size queries) const noexcept {
    if (!layer_.window.given()) return keys;
    const SeenKeys seen = detail::seen_of(layer_, keys, queries);
    const Size first = convention_.splits_from_page ? layer_.cache.page_tokens * seen.pages.first
                                                    : seen.keys.first;
    return min_of(keys - first, convention_.longest_run);
  }

  // Gives the next `count` entries of the table to one of its arrays.
  constexpr Span<> add_array(Checks& checks, Size count) noexcept {
    const uint64_t first = table_entries;
    table_entries = checks.narrow<uint32_t>("entries of the table", count + first);
    return {first, count.unchecked()};
  }
  /// @endcond

 private:
  [[nodiscard]] constexpr uint64_t max_splits() const noexcept {
    return layer_.kernel.max_splits.value_or(size_max).unchecked();
  }

  constexpr void check_split_queries(Checks& checks, uint64_t queries) const noexcept {
    if (!work.is_split) return;
    checks.at_most(ErrorCode::too_large, "queries of one sequence", queries,
                   layer_.kernel.max_split_queries.value_or(size_max).unchecked(),
                   "the kernel splits no longer step; use splits::none");
  }

  constexpr detail::AttentionLoad measure(Checks& checks, const AttentionStep& step,
                                          const detail::AttentionLoad& most,
                                          const char* keys_help) const noexcept {
    const detail::AttentionLoad load = detail::measure(checks, layer_, step, most, keys_help);
    const bool is_decode = convention_.is_decode;
    const bool must_be_equal = is_decode || layer_.kernel.has_equal_queries;
    for (uint64_t i = 0; must_be_equal && checks.ok() && i < load.batch; ++i) {
      checks.of_entry("sequence", i, [&] {
        checks.equal("queries", step.queries_of(i), is_decode ? 1 : load.queries,
                     is_decode ? decode_help : "this kernel takes as many of each sequence");
      });
    }
    return load;
  }

  // Measures the `step`, or else the `bound`, into `room_` and `batch`.
  constexpr void take_room(Checks& checks, const AttentionBound& bound,
                           const AttentionStep* step) noexcept {
    const char* help = detail::longest_sequence_help;
    room_ = step != nullptr ? measure(checks, *step, {0, max_attention_keys, size_max}, help)
                            : detail::measure(checks, layer_, bound);
    batch = room_.batch;
    if (convention_.is_decode) {
      checks.equal("query tokens", room_.tokens, batch, decode_help);
      room_.queries = 1;
    }
    checks.at_most(ErrorCode::too_large, "padded keys",
                   round_up(max_of(room_.keys, 1), layer_.kernel.key_tile), max_attention_keys,
                   help);
    checks.at_most(ErrorCode::too_large, "batch", batch,
                   layer_.cache.is_paged ? size_max : layer_.cache.pages.unchecked(),
                   "the cache has no room for more sequences");
    checks.narrow<int32_t>("query tokens", room_.tokens);
    checks.narrow<int32_t>("pages of the list", room_.pages);
  }

  // The bytes and the multiply-adds of one group, from which the splitter estimates times.
  [[nodiscard]] constexpr SplitWork split_work() const noexcept {
    const AttentionKernel& kernel = layer_.kernel;
    const Size values = layer_.cache.has_values_in_keys ? 0 : layer_.value_dim.value_or(0);
    Size row = kernel.partial_row_elements.value_or(0);
    if (kernel.statistics == SplitStatistics::log_sums) row = row + 1;
    if (kernel.statistics == SplitStatistics::maxima_and_sums) row = row + 2;
    // With a grid other than `items`, partials have no rows for the tokens that only pad a tile.
    const Size rows =
        is_dense() ? min_of(query_rows, packed() * max_of(room_.queries, 1)) : query_rows;
    SplitWork each = {kernel.key_tile,
                      detail::code_bytes(layer_.cache.format, layer_.head_dim + values),
                      detail::bytes_of(row * rows, bits_of(layer_.partial_type)), layer_.kv_heads,
                      layer_.max_workspace_bytes};
    each.element_products = (layer_.head_dim + layer_.value_dim.value_or(0)) * query_rows;
    // A kernel needs a power of two because it loads all the splits of a row as one vector.
    if (kernel.power_of_two_splits) each.merged_at_once = size_max;
    return each;
  }

  [[nodiscard]] constexpr Size query_tiles(const AttentionStep& step) const noexcept {
    if (step.queries.size() == 0) return tiles_of(1) * step.keys.size();
    Size tiles = 0;
    for (uint64_t i = 0; i < step.keys.size().unchecked(); ++i) {
      tiles = tiles + tiles_of(step.queries[i]);
    }
    return tiles;
  }

  [[nodiscard]] constexpr Size most_query_tiles() const noexcept {
    if (is_dense()) return tiles_of(1) * max_ragged_tiles(room_.tokens, batch, tile_tokens());
    return min_of(max_ragged_tiles(packed() * room_.tokens, batch, query_rows),
                  tiles_of(1) * room_.tokens);
  }

  // The most splits of a sequence that `splits::fill_device` may choose for so many query `tiles`.
  [[nodiscard]] constexpr Size most_chosen_splits(Size tiles) const noexcept {
    if (!is_dense()) return max_splits();
    const uint64_t afforded =
        max_of(splitter_.affordable_items() / max_of(tiles, 1), 1).unchecked();
    const uint64_t most = detail::smaller(max_splits(), afforded);
    return layer_.kernel.power_of_two_splits ? detail::highest_bit(most) : most;
  }

  // The number of splits for a kernel whose grid is not `items`, if the keys make `needed` >= 1
  // splits.
  [[nodiscard]] constexpr Size dense_splits(uint64_t needed) const noexcept {
    if (layer_.split.by == detail::SplitBy::count) return layer_.split.value;
    return layer_.kernel.power_of_two_splits ? detail::next_power_of_two(needed) : needed;
  }

  // Gives each of the query `tiles` the same number of `splits`, as every grid but `items` needs.
  static constexpr AttentionWork with_dense_splits(Checks& checks, const AttentionWork& own,
                                                   Size tiles, Size splits) noexcept {
    return {own.keys_per_split, checks.size("work items", tiles * splits), splits != 1,
            checks.size("number of splits", splits)};
  }

  // The most work of any step that fits `room_`, if it has up to so many query `tiles`.
  constexpr AttentionWork bound_work(Checks& checks, Size tiles, Size most_splits) const noexcept {
    const KvCache& cache = layer_.cache;
    const SplitRule rule = layer_.split;
    // The splits of any sequence span at most `run` keys, of which `lead` lie before its window.
    const Size lead = convention_.splits_from_page ? cache.page_tokens - 1 : 0;
    const Size run =
        min_of(min_of(detail::most_seen(layer_, room_.keys, room_.queries) + lead, room_.keys),
               convention_.longest_run);
    Size items = splitter_.max_items(tiles, run);
    if (rule.by == detail::SplitBy::size && !cache.shares_pages) {
      // Each split of a sequence but its last is full, and the pool holds only so many full splits.
      const Size full = cache.pages * cache.page_tokens / rule.value;
      if (const Size held = tiles + tiles_of(room_.queries) * full; detail::less(held, items))
        items = held;
    }
    Size splits =
        count_splits(run, rule.by == detail::SplitBy::size ? rule.value : layer_.kernel.key_tile);
    if (rule.by == detail::SplitBy::count) splits = min_of(splits, rule.value);
    if (rule.by == detail::SplitBy::device) {
      // A table can give all the spare items to one sequence, but other grids share them evenly.
      const Size share = is_dense() ? ceil_div(items, max_of(tiles, 1)) : items - tiles + 1;
      splits = max_of(min_of(min_of(splits, most_splits), share), 1);
    }
    if (detail::less(tiles * splits, items)) items = tiles * splits;
    return {0, checks.size("work items", items), detail::less(tiles, items),
            checks.size("number of splits", splits)};
  }

  [[nodiscard]] DISPATCHPLAN_NOINLINE constexpr SerialRun run_and_tiles(const AttentionStep& step,
                                                                        uint64_t i) const noexcept {
    const Size queries = step.queries_of(i);
    return {run_of(step.keys[i], queries), tiles_of(queries)};
  }

  // Splits the keys of a valid step. A plan that was made for one step keeps its `keys_per_split`
  // for every step, and a plan from a bound chooses that size for each step.
  constexpr AttentionWork split(Checks& checks, const AttentionStep& step, Size most_items,
                                Size most_splits) const noexcept {
    const uint64_t count = step.keys.size().unchecked();
    const bool is_plain_decode = step.queries.size() == 0 && !layer_.window.given();
    const Size decode_tiles = tiles_of(1);
    const auto run_at = [&](uint64_t i) {
      return is_plain_decode ? SerialRun{step.keys[i], decode_tiles} : run_and_tiles(step, i);
    };
    const Size size = work.keys_per_split != 0
                          ? work.keys_per_split
                          : splitter_.choose(count, run_at, most_items, most_splits);
    Size items = 0;
    Size splits = 1;
    for (uint64_t i = 0; i < count; ++i) {
      const SerialRun run = run_at(i);
      const Size own = count_splits(run.length, size);
      items = items + run.copies * own;
      if (run.copies != 0) splits = max_of(splits, own);
    }
    return {size.unchecked(), checks.size("work items", items), splits != 1, splits.unchecked()};
  }

  static constexpr const char* decode_help =
      "this kernel decodes one token of each sequence; a prefill needs another kernel";

  AttentionRequest layer_ = {};  // All defaults are filled in.
  detail::AttentionConvention convention_ = {};
  detail::AttentionLoad room_ = {};  // The most that a step may need, and still fit the plan.
  Splitter splitter_ = {};
};

DISPATCHPLAN_END_NAMESPACE
