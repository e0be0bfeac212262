// From a size to one of a few sizes that have a kernel, a tuned entry or a captured graph.
//
// Engines compile or tune for a few sizes, called buckets, and round every other size to one of
// them. If the rounding and the choice of the kernel are written apart, they drift apart. Here one
// table gives the bucket, its key, the size to pad to, and the template instance.
#pragma once

#include "../core/checks.hpp"
#include "../core/list.hpp"
#include "../core/range.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The most calls of `add`, `add_multiples` and `add_powers_of_two` on one `BucketTable`.
inline constexpr uint32_t max_bucket_rows = 64;

/// An entry of a `BucketTable`: one of the sizes that others are rounded to, and its key.
struct Bucket {
  uint64_t size = 0;  ///< The size that was rounded to, or 0 if the table has none.
  uint64_t key = 0;   ///< The caller's number for this bucket, such as the id of its kernel.
  /// Whether the table had a bucket for the size. If not, `key` is the table's fallback key.
  bool found = false;
};

/// Says which bucket a `BucketTable` finds for a size that lies between two buckets.
enum class Rounding : uint8_t {
  up,       ///< A size gets the least bucket that is at least as large.
  down,     ///< A size gets the greatest bucket that is at most as large.
  nearest,  ///< A size gets the closest bucket, and the lower one on a tie.
};

class BucketList;

/// A table of ascending sizes, called buckets, to which other sizes are rounded. Each bucket has a
/// key. A mistake in building the table is remembered, and every look-up is then refused with it.
///
///     constexpr auto graphs = BucketTable{}.add_powers_of_two(8).add_multiples(16, 256);
///     auto batch = graphs.padded_size(sequences);
class BucketTable {
 public:
  /// Makes an empty table, whose `find` will round as `rounding` says.
  constexpr explicit BucketTable(Rounding rounding = Rounding::up) noexcept : rounding_(rounding) {
    checks_.known("rounding", rounding, Rounding::nearest);
  }

  /// Adds one bucket, which must be larger than all those so far. Its key is its size, unless one
  /// is given.
  constexpr BucketTable& add(Size size, OptionalSize key = {}) & noexcept {
    return add_row(size, size.unchecked(), key.value_or(size));
  }

  /// Adds a bucket for each multiple of `step` that lies above the buckets so far, up to and
  /// including `last`. The key of each is its size.
  constexpr BucketTable& add_multiples(Size step, Size last) & noexcept {
    const uint64_t unit = checks_.positive("bucket step", step);
    checks_.multiple("bucket size", checks_.size("bucket size", last), unit,
                     "end on a multiple of the step");
    return add_row(last, unit, last);
  }

  /// Adds a bucket for each power of two that lies above the buckets so far, up to and including
  /// `last`. The key of each is its size.
  constexpr BucketTable& add_powers_of_two(Size last) & noexcept {
    return add_row(checks_.power_of_two("bucket size", last), doubling, last);
  }

  /// Sets the key that `find` gives for a size without a bucket, which it otherwise refuses.
  constexpr BucketTable& otherwise(Size key) & noexcept {
    fallback_.key = checks_.size("fallback key", key);
    has_fallback_ = true;
    return *this;
  }

  ///@{
  /// On a temporary table, the same call returns a copy, so that no reference can dangle.
  constexpr BucketTable add(Size size, OptionalSize key = {}) && noexcept { return add(size, key); }
  constexpr BucketTable add_multiples(Size step, Size last) && noexcept {
    return add_multiples(step, last);
  }
  constexpr BucketTable add_powers_of_two(Size last) && noexcept { return add_powers_of_two(last); }
  constexpr BucketTable otherwise(Size key) && noexcept { return otherwise(key); }
  ///@}

  /// The key that was given to `otherwise`, if any.
  [[nodiscard]] constexpr OptionalSize fallback_key() const noexcept {
    return has_fallback_ ? fallback_.key : OptionalSize{};
  }

  /// Rounds `size` to a bucket. If there is none, the call is refused, unless `otherwise` has set a
  /// key, which then comes with `found` false. A bucket may be smaller than `size`, so use this for
  /// look-ups, and `padded_size` for launches.
  constexpr Result<Bucket> find(Size size) const noexcept {
    Checks checks = built();
    const uint64_t n = checks.size("size", size);
    if (!checks.ok()) return checks.error();
    const Bucket bucket = rounded(n);
    if (bucket.found || has_fallback_) return bucket;
    const char* help = "the table has no bucket for it; add one, or give the table `otherwise`";
    if (rounding_ == Rounding::down && above(n).found) {
      checks.fail(ErrorCode::too_small, "size", n, above(n).size, help);
    } else {
      checks.fail(ErrorCode::too_large, "size", n, below(n).size, help);
    }
    return checks.error();
  }

  /// The size to launch if a job is padded to a bucket: the least bucket that holds `size`,
  /// whatever the table's rounding. A size of 0, or one above all buckets, stays as it is. Plan
  /// grids and buffers with this, never with a key.
  constexpr Result<uint64_t> padded_size(Size size) const noexcept {
    Checks checks = built();
    const uint64_t n = checks.size("size", size);
    if (!checks.ok()) return checks.error();
    return n == 0 ? n : detail::larger(n, above(n).size);
  }

  /// All the buckets in ascending order, so that an engine can capture a graph for each.
  ///
  ///     for (const Bucket bucket : *table.list()) capture(bucket.size);
  constexpr Result<BucketList> list() const noexcept;

 private:
  friend class BucketList;
  static constexpr uint64_t doubling = 0;  // The `step` of a row of powers of two.

  // The buckets that one `add...` call made: the multiples of `step` above the row before, through
  // `last`. The last bucket has the `key`, and each other has its size as its key.
  struct Row {
    uint64_t last = 0;
    uint64_t step = 0;
    uint64_t key = 0;

    [[nodiscard]] constexpr Bucket at(uint64_t size) const noexcept {
      return {size, size == last ? key : size, true};
    }

    // How many multiples of the step, or powers of two, there are from 1 through `size`.
    [[nodiscard]] constexpr uint64_t count_through(uint64_t size) const noexcept {
      if (step != doubling) return size / step;
      uint64_t powers = 0;
      for (; size != 0; size /= 2) {
        ++powers;
      }
      return powers;
    }
  };

  [[nodiscard]] constexpr Checks built() const noexcept {
    Checks checks = checks_;
    checks.at_most(ErrorCode::too_large, "rows of the bucket table", rows_.given(), max_bucket_rows,
                   "describe regular stretches with add_multiples");
    return checks;
  }

  constexpr BucketTable& add_row(Size last, uint64_t step, Size key) noexcept {
    const uint64_t before = rows_.size() == 0 ? 0 : rows_[rows_.size() - 1].last;
    const uint64_t size =
        checks_.at_least(ErrorCode::too_small, "next bucket size", last, before + 1,
                         "list positive sizes in ascending order, each once");
    rows_.push_back({size, step, checks_.size("bucket key", key)});
    return *this;
  }

  [[nodiscard]] constexpr Bucket rounded(uint64_t n) const noexcept {
    if (rounding_ == Rounding::up) return above(n);
    const Bucket low = below(n);
    if (rounding_ == Rounding::down) return low;
    const Bucket high = above(n);
    return low.found && (!high.found || n - low.size <= high.size - n) ? low : high;
  }

  [[nodiscard]] constexpr Bucket above(uint64_t size) const noexcept {
    const uint64_t n = detail::larger(size, uint64_t{1});
    for (const Row& row : rows_) {
      if (n > row.last) continue;
      if (row.step == row.last) return row.at(row.last);
      return row.at(row.step == doubling ? detail::next_power_of_two(n)
                                         : detail::next_multiple(n, row.step));
    }
    return fallback_;
  }

  [[nodiscard]] constexpr Bucket below(uint64_t n) const noexcept {
    Bucket best = fallback_;
    for (const Row& row : rows_) {
      if (n < row.last) {
        const uint64_t size =
            row.step == doubling ? detail::highest_bit(n) : detail::previous_multiple(n, row.step);
        return size > best.size ? row.at(size) : best;
      }
      best = row.at(row.last);
    }
    return best;
  }

  List<Row, max_bucket_rows> rows_{};
  Bucket fallback_{};
  bool has_fallback_ = false;
  Rounding rounding_;
  Checks checks_{};
};

/// All buckets of a table in ascending order, as a range of `Bucket`. The list holds a copy of the
/// table, and so may outlive it.
class BucketList : public detail::Range<BucketList> {
 public:
  /// The number of buckets.
  [[nodiscard]] constexpr uint64_t size() const noexcept {
    uint64_t count = 0;
    uint64_t before = 0;
    for (const BucketTable::Row& row : rows_) {
      count += row.count_through(row.last) - row.count_through(before);
      before = row.last;
    }
    return count;
  }

  /// Returns bucket i, for i < size().
  constexpr Bucket operator[](uint64_t i) const noexcept {
    detail::require_index(i, size());
    uint64_t before = 0;
    for (const BucketTable::Row& row : rows_) {
      const uint64_t skipped = row.count_through(before);
      const uint64_t count = row.count_through(row.last) - skipped;
      if (i < count) {
        return row.at(row.step == BucketTable::doubling ? uint64_t{1} << (skipped + i)
                                                        : (skipped + i + 1) * row.step);
      }
      i -= count;
      before = row.last;
    }
    return {};
  }

 private:
  friend class BucketTable;
  List<BucketTable::Row, max_bucket_rows> rows_{};
};

constexpr Result<BucketList> BucketTable::list() const noexcept {
  BucketList all;
  all.rows_ = rows_;
  return built().result(all);
}

/// A bucket as a type, so that its size and key can be template arguments.
template <uint64_t BucketSize, uint64_t Key>
struct BucketConstant {
  static constexpr uint64_t size = BucketSize;  ///< The bucket's size, or 0 if none was found.
  static constexpr uint64_t key = Key;          ///< The key of the bucket.
};

namespace detail {

/// Calls `use` for the bucket `found`, which is one of the `Count` buckets from number `First` on.
template <const BucketTable& Table, uint64_t First, uint64_t Count, class Use>
constexpr void visit_bucket(const Bucket& found, Use& use) {
  constexpr Bucket middle = (*Table.list())[First + Count / 2];
  if constexpr (Count == 1) {
    use(BucketConstant<middle.size, middle.key>{});
  } else if constexpr (Count > 1) {
    if (found.size < middle.size) return visit_bucket<Table, First, Count / 2>(found, use);
    visit_bucket<Table, First + Count / 2, Count - Count / 2>(found, use);
  }
}

}  // namespace detail

/// Finds the bucket of `size` and calls `use(BucketConstant<size, key>{})`, so a key and its
/// template instance come from one table. `use` is instantiated for every bucket and for any
/// fallback, so the table may have at most 4096 buckets.
template <const BucketTable& Table, class Use>
constexpr Result<Bucket> with_bucket(Size size, Use&& use) {
  const Result<Bucket> bucket = Table.find(size);
  constexpr uint64_t count = Table.list().value_or({}).size();
  static_assert(count <= 4096,
                "with_bucket instantiates every bucket; use a table that ends sooner, or find");
  if (!bucket) return bucket;
  if (bucket->found) {
    detail::visit_bucket<Table, 0, count <= 4096 ? count : 0>(*bucket, use);
  } else if constexpr (Table.fallback_key().given()) {
    use(BucketConstant<0, Table.fallback_key().value_or(0).unchecked()>{});
  }
  return bucket;
}

DISPATCHPLAN_END_NAMESPACE
