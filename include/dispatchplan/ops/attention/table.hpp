// The table from which the groups of an attention kernel learn their sequences and their keys.
#pragma once

#include "work.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The place of each array in the table of an attention plan, in entries. They follow each other in
/// this order, and one that the layer does not need has no entries. A kernel that takes an array as
/// a pointer of its own gets `table + first`.
struct AttentionArrays {
  Span<> keys_per_split = {};  ///< The keys in each split of a sequence but its last.
  /// The first query token of each sequence, and then the number of all query tokens.
  Span<> first_tokens = {};
  Span<> keys = {};  ///< The keys of each sequence.
  /// For a grid of items, the first item of each sequence, and then the number of items.
  Span<> first_items = {};
  /// Two entries for each item. The first is its sequence, and the second is its query tile * that
  /// sequence's splits + its split.
  Span<> items = {};
  Span<> splits = {};  ///< For a grid other than `items`, the splits of each sequence.
  /// Under a window, the first key that is seen of each sequence. Its splits count from there.
  Span<> first_keys = {};
  /// For a cache that `has_page_list`, each sequence's first entry in that list, and then the
  /// number of entries.
  Span<> first_pages = {};
};

namespace detail {

/// Stores a `value` that is known to fit as entry i of an `array` of the `table`. Nothing is stored
/// past the array's end, so callers need not ask which arrays a layer has.
template <class Int>
constexpr void put_entry(Int* table, Span<> array, uint64_t i, Size value) noexcept {
  static_assert(std::is_integral_v<Int> && sizeof(Int) == 4, "the table holds 32-bit integers");
  if (i < array.count) table[array.first + i] = static_cast<Int>(value.unchecked());
}

}  // namespace detail

/// The part of an `AttentionPlan` that writes the table of each step. An engine that has captured
/// the plan's launches in a graph needs to keep only this.
class AttentionTable : public AttentionSteps {
 public:
  AttentionArrays arrays = {};  ///< The layout of the table.

  /// Writes the table for this `step` into the caller's array of `count` entries. A refusal writes
  /// nothing. The table is laid out for the plan's `batch`, and a smaller step is padded with
  /// sequences that have no queries and no keys. A group past the table's number of items or tokens
  /// must return.
  template <class Int>
  constexpr Result<AttentionWork> write_table(const AttentionStep& step, Int* table,
                                              Size count) const noexcept {
    Checks checks;
    const AttentionWork own = checks.take(work_of(step));
    checks.storage("entries of the table", table, count, table_entries);
    if (!checks.ok()) return checks.error();
    detail::put_entry(table, arrays.keys_per_split, 0, own.keys_per_split);
    uint64_t tokens = 0;
    uint64_t items = 0;
    uint64_t pages = 0;
    const bool lists_seen = arrays.first_keys.count != 0 || arrays.first_pages.count != 0;
    const Size decode_tiles = tiles_of(1);
    for (uint64_t i = 0; i <= batch; ++i) {
      detail::put_entry(table, arrays.first_tokens, i, tokens);
      detail::put_entry(table, arrays.first_items, i, items);
      detail::put_entry(table, arrays.first_pages, i, pages);
      const bool is_real = i < step.keys.size().unchecked();
      const Size keys = is_real ? step.keys[i] : 0;
      const Size queries = is_real ? step.queries_of(i) : 0;
      const Size splits =
          queries == 0 ? 1 : count_splits(run_of(keys, queries), own.keys_per_split);
      const SeenKeys seen = lists_seen ? detail::seen_of(layer(), keys, queries) : SeenKeys{};
      detail::put_entry(table, arrays.keys, i, keys);
      detail::put_entry(table, arrays.splits, i, splits);
      detail::put_entry(table, arrays.first_keys, i, seen.keys.first);
      tokens += queries.unchecked();
      pages += seen.pages.count;
      const Size tiles = queries == 1 ? decode_tiles : tiles_of(queries);
      const uint64_t listed = is_dense() ? 0 : (tiles * splits).unchecked();
      for (uint64_t n = 0; n < listed; ++n, ++items) {
        detail::put_entry(table, arrays.items, 2 * items, i);
        detail::put_entry(table, arrays.items, 2 * items + 1, n);
      }
    }
    return own;
  }

 protected:
  /// @cond
  constexpr void lay_out_table(Checks& checks) noexcept {
    const Size sequences = batch;
    const Size items = is_dense() ? 0 : checks.narrow<int32_t>("work items", work.work_items);
    arrays.keys_per_split = add_array(checks, 1);
    arrays.first_tokens = add_array(checks, sequences + 1);
    arrays.keys = add_array(checks, sequences);
    arrays.first_items = add_array(checks, is_dense() ? 0 : sequences + 1);
    arrays.items = add_array(checks, items * 2);
    arrays.splits = add_array(checks, is_dense() ? sequences : 0);
    arrays.first_keys = add_array(checks, layer().window.given() ? sequences : 0);
    arrays.first_pages = add_array(checks, layer().cache.has_page_list ? sequences + 1 : 0);
  }
  /// @endcond
};

DISPATCHPLAN_END_NAMESPACE
