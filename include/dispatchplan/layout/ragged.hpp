// The work list of a ragged batch: runs of different lengths, each cut into tiles of its own.
//
// A grid over (longest run, runs) is mostly idle groups. Instead, the tiles of all runs are counted
// in one list, and a table tells each group its run and its tile. With the lengths on the host,
// `write_ragged_table` fills that table. With only a bound on them, launch `max_ragged_tiles`
// groups, which no table exceeds, and let the groups past the table's true count return.
#pragma once

#include <cstddef>

#include "partition.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A view of the caller's integers, of any type, such as the lengths of a batch's sequences. The
/// integers are not copied, so they must outlive the view. Reading one casts from `void*`, so a
/// planner that reads a `Lengths` does not work in a constant expression.
class Lengths {
 public:
  constexpr Lengths() = default;

  /// Views `count` integers from `values` on.
  template <class Int, detail::IfInteger<Int> = 0>
  constexpr Lengths(const Int* values, Size count) noexcept
      : values_(values), count_(count), read_([](const void* from, uint64_t i) noexcept {
          return Size{static_cast<const Int*>(from)[i]};
        }) {}

  /// Views a container such as a `std::vector`, which must not be a temporary.
  template <class Container, class = decltype(static_cast<Container*>(nullptr)->data())>
  constexpr Lengths(Container& values) noexcept : Lengths(values.data(), values.size()) {}

  /// A temporary container would be gone before its view is read, so keep it in a variable first.
  template <class Container, class = decltype(static_cast<Container*>(nullptr)->data())>
  Lengths(const Container&& values) = delete;

  /// Views a plain array of integers.
  template <class Int, std::size_t Count>
  constexpr Lengths(const Int (&values)[Count]) noexcept : Lengths(values, Count) {}

  /// A list in braces would be gone before its view is read, so keep it in a variable first.
  template <class Int, std::size_t Count>
  Lengths(const Int (&&values)[Count]) = delete;

  /// The number of integers in the view.
  [[nodiscard]] constexpr Size size() const noexcept { return count_; }

  /// Returns integer i, for i < size(). If the view's pointer is null, this is -1, which every
  /// planner refuses.
  constexpr Size operator[](uint64_t i) const noexcept {
    return values_ == nullptr ? -1 : read_(values_, i);
  }

 private:
  const void* values_ = nullptr;
  Size count_ = 0;
  Size (*read_)(const void*, uint64_t) noexcept = nullptr;
};

/// A list of lengths that a function computes on demand, for `count_ragged_tiles` and
/// `write_ragged_table`. This one gives the lengths between running totals:
///
///     ComputedLengths{batch, [&](uint64_t i) { return Size{totals[i + 1]} - totals[i]; }}
template <class LengthOf>
struct ComputedLengths {
  Size runs;           ///< The number of lengths in the list.
  LengthOf length_of;  ///< The function that returns length i when it is called with i.

  /// The number of lengths in the list.
  [[nodiscard]] constexpr Size size() const noexcept { return runs; }
  /// Computes length i, for i < size().
  constexpr Size operator[](uint64_t i) const noexcept { return length_of(i); }
};

/// Lets `ComputedLengths{count, function}` deduce the type of its function.
template <class LengthOf>
ComputedLengths(Size, LengthOf) -> ComputedLengths<LengthOf>;

/// The caller's two arrays, which `write_ragged_table` fills with a work list. That list has one
/// item for each tile of each run, such as a sequence. All fields are required, but `items` may be
/// null if there are no tiles.
template <class Int>
struct RaggedTable {
  /// Receives the number of tiles before each run, followed by the number of all tiles.
  Int* first_items = nullptr;
  Size first_items_count;  ///< The length of `first_items`: at least the runs plus one.
  /// Receives two entries for each tile: the number of its run, and its number within that run.
  Int* items = nullptr;
  Size items_count;  ///< The length of `items`: at least twice what `count_ragged_tiles` gives.
};

/// Counts the tiles of runs of the given `lengths`, if each run is cut into tiles of its own. An
/// empty run has none. `lengths` is anything with `size()` and `[]`, such as a `std::vector`,
/// `Lengths` or `ComputedLengths`.
template <class Runs>
constexpr Result<uint64_t> count_ragged_tiles(const Runs& lengths, Size tile) noexcept {
  Checks checks;
  const uint64_t runs = checks.size("runs", lengths.size());
  checks.positive("tile", tile);
  Size items = 0;
  for (uint64_t i = 0; checks.ok() && i < runs; ++i) {
    checks.of_entry("run", i,
                    [&] { items = items + ceil_div(checks.size("length", lengths[i]), tile); });
  }
  return checks.result(checks.size("work items", items));
}

/// Cuts runs of the given `lengths` into tiles, and fills `table` so that a kernel can find the run
/// and the tile of each work item. Returns the number of tiles. The time is linear in runs plus
/// tiles, and a refusal writes nothing.
template <class Runs, class Int>
constexpr Result<uint64_t> write_ragged_table(const Runs& lengths, Size tile,
                                              const RaggedTable<Int>& table) noexcept {
  Checks checks;
  const uint64_t items = checks.take(count_ragged_tiles(lengths, tile));
  const uint64_t runs = checks.size("runs", lengths.size());
  checks.narrow<Int>("last run number", detail::last_of(runs));
  checks.narrow<Int>("work items", items);
  checks.storage("entries of first_items", table.first_items, table.first_items_count,
                 Size{runs} + 1);
  if (items != 0) {
    checks.storage("entries of items", table.items, table.items_count, Size{items} * 2);
  }
  if (!checks.ok()) return checks.error();

  uint64_t next = 0;
  for (uint64_t run = 0; run < runs; ++run) {
    table.first_items[run] = static_cast<Int>(next);
    for (uint64_t i = 0, count = ceil_div(lengths[run], tile).unchecked(); i < count; ++i, ++next) {
      table.items[2 * next] = static_cast<Int>(run);
      table.items[2 * next + 1] = static_cast<Int>(i);
    }
  }
  table.first_items[runs] = static_cast<Int>(next);
  return items;
}

DISPATCHPLAN_END_NAMESPACE
