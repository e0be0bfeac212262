// For running another project's kernels on this library's plans: the paged decode and prefill
// kernels of FlashInfer 0.5 (its back end "fa2"). This replaces its `DecodePlan` and `PrefillPlan`.
//
// Its work items are those of `plan_attention`. Only their table, the axes of the grid and the
// layout of the partial results are its own.
//
//     auto plan = plan_flashinfer(policy, FlashInfer::decode, layer, {keys});
//     auto written = plan->write_table({keys}, table.data(), table.size());
//     params.request_indices = table_on_device + plan->arrays.request_indices.first;
#pragma once

#include "../ops/attention/table.hpp"
#include "../ops/attention/tensors.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Names one of FlashInfer's kernels.
enum class FlashInfer : uint8_t {
  /// `BatchDecodeWithPagedKVCacheKernel`, whose grid is (items, key heads). Its `query_rows` are
  /// the heads that share a key head, and may be left out.
  decode,
  /// `BatchPrefillWithPagedKVCacheKernel`, whose grid is (items, 1, key heads). Its `query_rows`
  /// are its CTA_TILE_Q. It also decodes, on tensor cores.
  prefill,
};

/// The place of each array in the table of a `FlashInferPlan`, in 32-bit entries. Each has the name
/// of the kernel's parameter that gets `table + first`.
struct FlashInferArrays {
  Span<> kv_chunk_size = {};   ///< The keys per split, for `kv_chunk_size_ptr`.
  Span<> total_num_rows = {};  ///< The step's query tokens.
  /// The first query token of each sequence, and then the number of all query tokens.
  Span<> q_indptr = {};
  /// The first listed page of each sequence, and then the number of all listed pages.
  Span<> kv_indptr = {};
  Span<> last_page_len = {};    ///< The keys in the last page of each sequence.
  Span<> o_indptr = {};         ///< The first row of each sequence in what the first kernel writes.
  Span<> merge_indptr = {};     ///< The first partial result of each token. Only a prefill has it.
  Span<> request_indices = {};  ///< The sequence of each item.
  Span<> qo_tile_indices = {};  ///< The query tile of each item. Only a prefill has it.
  Span<> kv_tile_indices = {};  ///< The split of each item.
  /// One `bool` for each item, four to an entry, which says whether the step has that item.
  Span<> block_valid_mask = {};
};

/// The launches of one of FlashInfer's kernels, and the table of each step.
///
/// The kernels and tensors are those of an `AttentionPlan`, and "page_table" is the list of the
/// pages that `seen_keys` names. `padded_batch_size` is `work.work_items`, and the paged cache has
/// the plan's `batch`. If `work.is_split`, "partials" is `tmp_v`, which has the type of the output,
/// and "log_sums" is `tmp_s`. Otherwise pass null for both.
class FlashInferPlan : public detail::AttentionLaunches, public AttentionSteps {
 public:
  FlashInferArrays arrays = {};  ///< The layout of the table.

  /// Writes the table for this `step` into the caller's array of `count` entries. A refusal writes
  /// nothing. A step that is smaller than the plan's `batch` is padded with empty sequences.
  template <class Int>
  constexpr Result<AttentionWork> write_table(const AttentionStep& step, Int* table,
                                              Size count) const noexcept {
    Checks checks;
    const AttentionWork own = checks.take(work_of(step));
    checks.storage("entries of the table", table, count, table_entries);
    if (checks.ok()) {
      checks.at_most(ErrorCode::too_large, "rows of partial results", rows_of(step, own), rows_,
                     "the plan was made for less; plan this step, or a bound");
    }
    if (!checks.ok()) return checks.error();
    for (uint64_t i = 0; i < table_entries; ++i) {
      table[i] = 0;
    }
    Totals totals;
    for (uint64_t i = 0; i < batch; ++i) {
      if (i < step.keys.size().unchecked()) put_sequence(table, step, i, own, totals);
      detail::put_entry(table, arrays.q_indptr, i + 1, totals.tokens);
      detail::put_entry(table, arrays.kv_indptr, i + 1, totals.pages);
      detail::put_entry(table, arrays.o_indptr, i + 1, totals.rows);
    }
    for (uint64_t token = totals.tokens; token < room().tokens; ++token) {
      detail::put_entry(table, arrays.merge_indptr, token + 1, totals.rows);
    }
    detail::put_entry(table, arrays.kv_chunk_size, 0, own.keys_per_split);
    detail::put_entry(table, arrays.total_num_rows, 0, totals.tokens);
    // CUDA's devices and hosts are little-endian, so the first `bool` is the lowest byte.
    const uint32_t masks[] = {0x1, 0x101, 0x10101, 0x1010101};
    for (uint64_t item = 0; item < totals.items; ++item) {
      detail::put_entry(table, arrays.block_valid_mask, item / 4, masks[item % 4]);
    }
    return own;
  }

 private:
  friend constexpr Result<FlashInferPlan> plan_flashinfer(const Policy&, FlashInfer,
                                                          const AttentionRequest&,
                                                          const AttentionStep&) noexcept;
  friend constexpr Result<FlashInferPlan> plan_flashinfer_bound(const Policy&, FlashInfer,
                                                                const AttentionRequest&,
                                                                const AttentionBound&) noexcept;

  // The sums over the sequences that are written so far.
  struct Totals {
    uint64_t tokens = 0;
    uint64_t pages = 0;
    uint64_t rows = 0;
    uint64_t items = 0;
  };

  [[nodiscard]] constexpr uint64_t splits_of(const AttentionStep& step, uint64_t i,
                                             const AttentionWork& own) const noexcept {
    return count_splits(run_of(step.keys[i], step.queries_of(i)), own.keys_per_split).unchecked();
  }

  // The rows that the first kernel writes for a valid step: one for each token and split.
  [[nodiscard]] constexpr Size rows_of(const AttentionStep& step,
                                       const AttentionWork& own) const noexcept {
    Size rows = 0;
    for (uint64_t i = 0; i < step.keys.size().unchecked(); ++i) {
      rows = rows + step.queries_of(i) * splits_of(step, i, own);
    }
    return rows;
  }

  template <class Int>
  constexpr void put_sequence(Int* table, const AttentionStep& step, uint64_t i,
                              const AttentionWork& own, Totals& totals) const noexcept {
    const Size keys = step.keys[i];
    const Size queries = step.queries_of(i);
    const uint64_t splits = splits_of(step, i, own);
    detail::put_entry(table, arrays.last_page_len, i,
                      keys == 0 ? 0 : (keys - 1) % layer().cache.page_tokens + 1);
    totals.pages += detail::seen_of(layer(), keys, queries).pages.count;
    for (uint64_t token = 0; token < queries.unchecked(); ++token) {
      totals.rows += splits;
      detail::put_entry(table, arrays.merge_indptr, ++totals.tokens, totals.rows);
    }
    for (uint64_t n = 0, end = (tiles_of(queries) * splits).unchecked(); n < end; ++n) {
      detail::put_entry(table, arrays.request_indices, totals.items, i);
      detail::put_entry(table, arrays.qo_tile_indices, totals.items, n / splits);
      detail::put_entry(table, arrays.kv_tile_indices, totals.items++, n % splits);
    }
  }

  // Sets the fields that FlashInfer's kernels dictate, and refuses what they cannot do.
  static constexpr AttentionRequest adopt(Checks& checks, FlashInfer which,
                                          AttentionRequest request) noexcept {
    AttentionKernel& kernel = request.kernel;
    checks.known("FlashInfer kernel", which, FlashInfer::prefill);
    checks.supported("a contiguous cache", true, request.cache.is_paged,
                     "these kernels need paged_cache");
    checks.supported("another grid or other partial results than FlashInfer's", true,
                     kernel.grid == AttentionGrid::items && !kernel.partial_row_elements.given() &&
                         kernel.statistics == SplitStatistics::log_sums,
                     "leave those fields of the kernel as they are");
    checks.supported("a quantized or latent cache", true,
                     detail::is_plain(request.cache.format) && !request.cache.has_values_in_keys,
                     "these kernels read two pools of plain elements");
    checks.supported("a page table of this type", true,
                     request.cache.table_type == ElementType::i32,
                     "it has the type of the other arrays, which is i32");
    if (which == FlashInfer::prefill) {
      const Size rows = kernel.query_rows;
      checks.supported("this kernel.query_rows", true, rows == 16 || rows == 64 || rows == 128,
                       "give the kernel's CTA_TILE_Q, which is 16, 64 or 128");
    } else {
      const Size heads = checks.positive("heads", request.heads);
      const Size packed = max_of(heads / checks.positive("key heads", request.kv_heads), 1);
      checks.at_most(ErrorCode::too_large, "query heads per key head", packed, packed == 8 ? 8 : 4,
                     "the decode kernel takes 1 to 4, or 8; use FlashInfer::prefill");
      if (!detail::is_set(kernel.query_rows)) kernel.query_rows = packed;
      checks.equal("kernel.query_rows", kernel.query_rows, packed.unchecked(),
                   "a group decodes the heads that share a key head");
    }
    kernel.kernel.split_axes = Axes::none;
    kernel.limit = OffsetLimit::i32_elements;
    request.cache.limit = OffsetLimit::i64;
    request.cache.has_page_list = true;
    request.partial_type = ElementType::fp32;
    return request;
  }

  // Fills this empty plan for a `step`, or for the `bound` if `step` is null.
  constexpr void plan(Checks& checks, const Policy& policy, FlashInfer which,
                      const AttentionRequest& request, SplitRule rule, const AttentionBound& bound,
                      const AttentionStep* step) noexcept {
    // Both kernels see a sequence from its first listed page on. The prefill starts each tile of
    // queries at its own window, and counts its splits over the window plus one tile.
    detail::AttentionConvention convention = {which == FlashInfer::decode, true};
    if (which == FlashInfer::prefill && request.window.given()) {
      const Size span = request.window.value_or(0) - 1 + request.kernel.query_rows;
      convention.longest_run = detail::smaller(span.unchecked(), size_max);
    }
    size_work(checks, policy, adopt(checks, which, request), rule, bound, step, convention);
    if (!checks.ok()) return;
    checks.narrow<int32_t>("keys of the page list",
                           layer().cache.page_tokens * room().pages + layer().kernel.key_tile);
    const Size rows = step != nullptr ? rows_of(*step, work)
                                      : min_of(Size{work.work_items} * query_rows / packed(),
                                               Size{room().tokens} * work.splits);
    rows_ = checks.narrow<uint32_t>("rows of partial results", rows);
    lay_out_table(checks, which);
    if (!checks.ok()) return;
    detail::plan_in_place(checks, policy, *this, [&](auto& job) {
      describe_job(checks, policy, which, {job, layer(), room(), table_entries});
    });
    detail::advise_on_attention(checks);
  }

  constexpr void lay_out_table(Checks& checks, FlashInfer which) noexcept {
    const bool is_prefill = which == FlashInfer::prefill;
    const Size sequences = batch;
    const Size items = work.work_items;
    arrays.kv_chunk_size = add_array(checks, 1);
    arrays.total_num_rows = add_array(checks, 1);
    arrays.q_indptr = add_array(checks, sequences + 1);
    arrays.kv_indptr = add_array(checks, sequences + 1);
    arrays.last_page_len = add_array(checks, sequences);
    arrays.o_indptr = add_array(checks, sequences + 1);
    arrays.merge_indptr = add_array(checks, is_prefill ? Size{room().tokens} + 1 : 0);
    arrays.request_indices = add_array(checks, items);
    arrays.qo_tile_indices = add_array(checks, is_prefill ? items : 0);
    arrays.kv_tile_indices = add_array(checks, items);
    arrays.block_valid_mask = add_array(checks, ceil_div(items, 4));
  }

  constexpr void describe_job(Checks& checks, const Policy& policy, FlashInfer which,
                              const detail::AttentionTensors& tensors) const noexcept {
    detail::AttentionProblem& job = tensors.job;
    const Kernel main = tensors.main_kernel(work.is_split);
    const Along items = job.add_axis(work.work_items);
    const Along heads = job.add_axis(layer().kv_heads);
    which == FlashInfer::decode ? job.add_kernel(main, {items}, {heads})
                                : job.add_kernel(main, {items}, {}, {heads});
    tensors.add_inputs(checks, policy);
    tensors.check_spare_rows(checks);
    if (!work.is_split) return tensors.add_output();
    tensors.add_partials(Access::write, {rows_, layer().heads}).type = layer().type;
    job.add_kernel(tensors.combining_kernel(), {job.add_axis(layer().heads * room().tokens)});
    tensors.add_work_table();
    tensors.add_partials(Access::read, {rows_, layer().heads}).type = layer().type;
    tensors.add_output();
  }

  uint64_t rows_ = 0;  // The most rows that the first kernel may write.
};

/// Plans one of FlashInfer's kernels for the exact sequence lengths of one forward pass. Under a
/// window, pass the kernel `window - 1` as its `window_left`.
constexpr Result<FlashInferPlan> plan_flashinfer(const Policy& policy, FlashInfer which,
                                                 const AttentionRequest& request,
                                                 const AttentionStep& step) noexcept {
  return detail::split_where_it_fits<FlashInferPlan>(
      request.split, [&](Checks& checks, FlashInferPlan& made, SplitRule rule) {
        made.plan(checks, policy, which, request, rule, {}, &step);
      });
}

/// Plans one of FlashInfer's kernels for a captured graph, which serves every step within `bound`.
constexpr Result<FlashInferPlan> plan_flashinfer_bound(const Policy& policy, FlashInfer which,
                                                       const AttentionRequest& request,
                                                       const AttentionBound& bound) noexcept {
  return detail::split_where_it_fits<FlashInferPlan>(
      request.split, [&](Checks& checks, FlashInferPlan& made, SplitRule rule) {
        made.plan(checks, policy, which, request, rule, bound, nullptr);
      });
}

DISPATCHPLAN_END_NAMESPACE
