// An attention layer, its kernel and the sequences of one *step*, which is one forward pass.
#pragma once

#include "../../layout/index_width.hpp"
#include "../../layout/ragged.hpp"
#include "../../planner/partials.hpp"
#include "../../planner/splitter.hpp"
#include "cache.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Says how an attention kernel's grid holds its work, and with that where its partial results lie.
///
/// With every grid but `items`, the kernel has *dense partials*: it is told one number of splits,
/// divides each sequence's keys itself, and stores that many partial results for every token and
/// head. A *head tile* is up to `query_rows` query heads that share a key head.
enum class AttentionGrid : uint8_t {
  /// x counts item * kv_heads + key head, and a table lists the items. Only the splits that exist
  /// have groups and partial results.
  items,
  /// A decode has its sequences on x, the head tiles on y and the splits on z.
  tokens_heads_splits,
  /// A decode has the head tiles on x, its sequences on y and the splits on z.
  heads_tokens_splits,
  /// x counts tiles of as many whole tokens as fit `query_rows`, with the head tiles on y and the
  /// splits on z. Sequence i starts at x = (its first token / the tokens of a tile) + i.
  tiles_heads_splits,
};

/// Says what an attention kernel stores beside each partial result, so that the combining kernel
/// can weigh the results of a sequence's splits against each other.
enum class SplitStatistics : uint8_t {
  log_sums,         ///< The tensor "log_sums" has one number for each partial result.
  maxima_and_sums,  ///< "maxima" and "sums" each have one number for each partial result.
  in_partials,      ///< One number follows the values, within the row of "partials".
};

/// A compiled attention kernel. One group takes one tile of a sequence's query rows for one key
/// head, and one split of that sequence's keys.
struct AttentionKernel {
  /// The compiled kernel's group size, registers and shared memory. The planner itself sets the
  /// name and the tile. A grid is cut into several launches only if this says `takes_base`.
  Kernel kernel = Kernel{}.with_group_size({128});
  Size key_tile = 128;  ///< The keys that a group takes in each iteration of its loop.
  /// The query rows that one group computes and stores. A row is one head of one token: if g query
  /// heads share a key head, row r is token r / g and head r % g. A decode kernel has the g rows of
  /// one token, or more if it pads them to a tile. This sizes the workspace, and so is required.
  Size query_rows = {};
  /// The group size of the kernel that combines split results, by default the main kernel's.
  OptionalSize combine_group_size = {};

  AttentionGrid grid = AttentionGrid::items;  ///< The way in which the grid holds the work.
  OptionalSize max_splits = {};               ///< The most splits of a sequence, if it is limited.
  /// The most queries that a sequence may have if the step's keys are split, by default any number.
  /// With more, `splits::fill_device` leaves the keys whole, and a fixed split is refused.
  OptionalSize max_split_queries = {};
  bool has_equal_queries = false;  ///< Whether all sequences must have the same number of queries.
  /// Whether the number of splits must be a power of two. This needs a grid other than `items`.
  bool power_of_two_splits = false;
  /// Whether the kernel writes partial results even for one split, and never the output.
  bool always_combines = false;
  /// What is stored beside each partial result.
  SplitStatistics statistics = SplitStatistics::log_sums;
  /// The elements that one row of "partials" takes, if the kernel pads the values' head size.
  OptionalSize partial_row_elements = {};
  /// The integer type of the offsets that both kernels compute, if it is not the policy's.
  OffsetLimit limit = OffsetLimit::policy;
};

/// The most keys that one sequence may have, with the padding of its last tile. A fixed split size
/// has the same limit.
inline constexpr uint64_t max_attention_keys = uint64_t{1} << 30;

/// The largest batch and sequence length that one attention plan must serve, as for a captured
/// graph. `batch` and `keys` are required.
struct AttentionBound {
  Size batch;  ///< The most sequences in any step.
  Size keys;   ///< The most keys that any one sequence has.
  /// The most query tokens of all sequences together. If this is left out, each sequence has at
  /// most one.
  OptionalSize tokens = {};
};

/// Describes an attention layer, its cache and its kernel: all that is the same in every step.
/// `heads`, `kv_heads`, `head_dim`, the cache and `kernel.query_rows` are required.
struct AttentionRequest {
  Size heads;          ///< The number of query heads.
  Size kv_heads;       ///< The number of key and value heads, which must divide `heads`.
  Size head_dim;       ///< The number of elements in one head's query or key.
  KvCache cache = {};  ///< The cache that holds the keys and the values.
  ElementType type = ElementType::fp16;   ///< The type of the queries and of the output.
  AttentionKernel kernel = {};            ///< The compiled kernel that will run the layer.
  SplitRule split = splits::fill_device;  ///< How a long sequence's keys are split among groups.
  OptionalSize value_dim = {};            ///< The head size of the values, by default `head_dim`.
  OptionalSize max_workspace_bytes = {};  ///< The most bytes of partial results.
  /// Whether the keys come from other tokens than the queries, and so may be fewer than the
  /// queries.
  bool is_cross_attention = false;
  /// The type of the partial results of split keys. It is fp32 by default if the queries are floats
  /// of up to 32 bits, and is otherwise required.
  ElementType partial_type = detail::unset<ElementType>;
  /// The most keys that a query sees under a sliding window: its own, and those just before it.
  /// Leave it out if the layer has no window.
  OptionalSize window = {};
};

/// The lengths of the sequences in one step, for `plan_attention`. `keys` is required.
struct AttentionStep {
  /// The number of keys of each sequence, including those of this step's own tokens, and those that
  /// a window hides.
  Lengths keys = {static_cast<const int*>(nullptr), Size{}};
  /// The query tokens of each sequence. If the list is empty, each has one, as in a decode.
  Lengths queries = {};
  /// The number of cache pages that each sequence holds, which may be left out. They are checked
  /// against the keys, the page table and the pool.
  Lengths pages = {};

  /// The number of query tokens of sequence i.
  [[nodiscard]] constexpr Size queries_of(uint64_t i) const noexcept {
    return queries.size() == 0 ? 1 : queries[i];
  }
};

/// The keys of one sequence that some query of a step sees, and the pages in which they lie.
struct SeenKeys {
  Span<> keys = {};   ///< The first key that is seen, and the number from there to the last.
  Span<> pages = {};  ///< Those keys' pages among the sequence's own, or none if it is not paged.
};

namespace detail {

inline constexpr const char* longest_sequence_help = "no sequence may be longer";

constexpr void check_window(Checks& checks, const AttentionRequest& request) noexcept {
  checks.at_least(ErrorCode::too_small, "window", request.window.value_or(1), 1,
                  "leave it out if the layer has none");
}

/// The most keys that a sequence's last `queries` see together. Zero queries count as one.
constexpr Size most_seen(const AttentionRequest& request, Size keys, Size queries) noexcept {
  if (!request.window.given()) return keys;
  return min_of(keys, min_of(request.window.value_or(0), keys) + last_of(queries));
}

/// Gives `seen_keys` for valid arguments.
constexpr SeenKeys seen_of(const AttentionRequest& request, Size keys, Size queries) noexcept {
  const uint64_t count = most_seen(request, keys, queries).unchecked();
  const uint64_t first = keys.unchecked() - count;
  if (!request.cache.is_paged) return {{first, count}};
  const uint64_t page = request.cache.page_tokens.unchecked();
  return {{first, count}, {first / page, divide_up(keys.unchecked(), page) - first / page}};
}

}  // namespace detail

/// Works out which keys and pages a layer reads of a sequence that has `keys` in all, of which the
/// last `queries` are this step's own. A window that starts inside a page spans one more page than
/// its length suggests.
constexpr Result<SeenKeys> seen_keys(const AttentionRequest& request, Size keys,
                                     Size queries = 1) noexcept {
  Checks checks;
  checks.at_most(ErrorCode::too_large, "keys", keys, max_attention_keys,
                 detail::longest_sequence_help);
  checks.narrow<int32_t>("queries", queries);
  detail::check_window(checks, request);
  if (request.cache.is_paged)
    checks.positive("tokens per page of the cache", request.cache.page_tokens);
  if (!checks.ok()) return checks.error();
  return detail::seen_of(request, keys, queries);
}

DISPATCHPLAN_END_NAMESPACE
