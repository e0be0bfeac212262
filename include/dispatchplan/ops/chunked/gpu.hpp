// Plans the forward pass of the chunked gated delta rule for a GPU, with the steps, grids and
// tensors of flash-linear-attention 0.5.2.
#pragma once

#include "../../launch/policy.hpp"
#include "../../layout/ragged.hpp"
#include "../../planner/view.hpp"
#include "shape.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The kernel of one step.
struct ChunkedKernel {
  OptionalSize group_size = {};
  Size shared_bytes = 0;
};

/// A layer on a GPU. Any chunk size and dk are planned; flash-linear-attention's own kernels take
/// chunks of 16, 32 or 64, and a dk of up to 256.
struct ChunkedRequest {
  ChunkedShape shape;
  bool packed = false;  ///< Sequences of any lengths, one after the other, with cu_seqlens.
  ElementType input_type = ElementType::bf16;
  Size scan_v_tile = 64;    ///< Columns of V per group in the state scan.
  Size output_v_tile = 64;  ///< Columns of V per group in the output step.
  ChunkedKernel gate_kernel = {};
  ChunkedKernel solve_kernel = {};
  ChunkedKernel wu_kernel = {};
  ChunkedKernel scan_kernel = {};
  ChunkedKernel output_kernel = {};
};

/// The size of a tensor that the steps read or write.
struct ChunkedTensor {
  uint64_t bytes = 0;  ///< The bytes to allocate and bind, in whole binding granules.
  /// The index that the tensor's element offsets need, with the padding of chunks and V tiles.
  IndexWidth index = IndexWidth::i32;
};

/// The launches of each step, in order, and the tensors between them. In a skip all are empty.
/// Below, B is the batch of a dense layer and 1 for a packed one, and Hv the value heads. A split
/// launch may start at any head, so its kernel must add `Launch::base` to its ids.
struct ChunkedPlan {
  ChunkedDims dims = {};
  uint64_t num_chunks = 0;  ///< NT: of each dense sequence, or of all packed ones together.
  bool is_bound = false;    ///< NT is an upper bound: kernels must skip chunks past the true count.
  uint64_t scan_v_tiles = 0;

  Dispatch gate_step = {};    ///< Sums the gates, over the extent (NT, B * Hv).
  Dispatch solve_step = {};   ///< K K^T and the triangular solve, over (NT, B * Hv).
  Dispatch wu_step = {};      ///< Computes w and u, over (NT, B * Hv).
  Dispatch scan_step = {};    ///< One axis, of items that `chunked_item` decodes.
  Dispatch output_step = {};  ///< Extent (dv, NT, B * Hv), in tiles of `output_v_tile` on x.

  ChunkedTensor gate_sums = {};
  ChunkedTensor a = {};
  ChunkedTensor w = {};
  ChunkedTensor u = {};
  ChunkedTensor new_v = {};
  ChunkedTensor output = {};
  ChunkedTensor h = {};
  ChunkedTensor final_state = {};
  ChunkedTensor keys = {};  ///< The size of the inputs q and k. The input v is as large as `u`.
  ChunkedTensor beta = {};  ///< The size of the input beta. The gates are as large as `gate_sums`.

  /// True for a skip, and for the plan inside a refusal.
  [[nodiscard]] constexpr bool empty() const noexcept { return output_step.empty(); }

  /// The number of launches of all steps, for `launches(plan)`.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept {
    return (Size{gate_step.size()} + solve_step.size() + wu_step.size() + scan_step.size() +
            output_step.size())
        .value();
  }

  /// Launch i, for `launches(plan)`. The kernels are "gate", "solve", "wu", "scan" and "output",
  /// and `part` counts them. Each binds whole tensors. The tables of a packed batch are not listed.
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    const Dispatch* const steps[] = {&gate_step, &solve_step, &wu_step, &scan_step, &output_step};
    const char* const names[] = {"gate", "solve", "wu", "scan", "output"};
    if (i >= launch_count()) return {};
    uint32_t step = 0;
    for (; i >= steps[step]->size(); ++step) {
      i -= steps[step]->size();
    }
    KernelLaunch next = launches(*steps[step])[i];
    next.kernel = names[step];
    next.waits = step != 0 && i == 0;
    next.part = step;
    // Each letter of `uses` says whether that step reads, writes or updates the tensor.
    const auto add = [&](const char* name, const ChunkedTensor& tensor, const char* uses) {
      const Access access =
          uses[step] == 'r' ? Access::read : (uses[step] == 'w' ? Access::write : Access::update);
      if (uses[step] != '-') next.tensors.push_back({name, access, {0, tensor.bytes}});
    };
    add("q", keys, "----r");
    add("k", keys, "-rrrr");
    add("v", u, "--r--");
    add("beta", beta, "-rr--");
    add("gates", gate_sums, "r----");
    add("gate_sums", gate_sums, "wrrrr");
    add("a", a, "-wr--");
    add("w", w, "--wr-");
    add("u", u, "--wr-");
    add("new_v", new_v, "---wr");
    add("h", h, "---wr");
    add("final_state", final_state, "---u-");
    add("output", output, "----w");
    return next;
  }
};

/// The caller's arrays for a packed batch. Counts are in entries.
template <class Int>
struct ChunkTables {
  const Int* cu_seqlens = nullptr;  ///< In: batch + 1 running totals.
  Size cu_seqlens_count;
  Int* chunk_offsets = nullptr;  ///< Out: the first chunk of each sequence, then NT.
  Size chunk_offsets_count;
  Int* chunk_indices = nullptr;  ///< Out: NT pairs (sequence, chunk). `max_ragged_tiles` bounds NT.
  Size chunk_indices_count;
};

namespace detail {

constexpr void plan_chunked_tensors(Checks& checks, const Policy& policy,
                                    const ChunkedRequest& request, uint64_t v_padding,
                                    ChunkedPlan& plan) noexcept {
  const ChunkedDims& dims = plan.dims;
  const uint64_t bits = bits_of(request.input_type);
  const BindingRules rules{policy.limits()};
  const auto tensor = [&](const char* bytes_name, const char* offset_name, Size elements,
                          Size padding, uint64_t element_bits) {
    const uint64_t bytes = checks.at_most(
        Exceeded::buffer_size, bytes_name, rules.allocated(bytes_of(elements, element_bits)),
        rules.max_bytes, "run fewer sequences or tokens at a time");
    const uint64_t last = checks.at_most(ErrorCode::index_limit, offset_name,
                                         last_of(elements) + padding, index_max(policy.index()),
                                         "use a 64-bit index, or fewer sequences or tokens");
    return ChunkedTensor{bytes, width_for(last)};
  };
  // The last chunk of a packed batch may hold a single token.
  const uint64_t pad_tokens =
      request.packed ? dims.chunk - 1 : plan.num_chunks * dims.chunk - dims.tokens;
  const Size batch = request.packed ? 1 : dims.batch;
  const Size rows = batch * dims.tokens * dims.value_heads;
  const Size pad_rows = Size{pad_tokens} * dims.value_heads;
  const Size states = Size{dims.value_heads} * dims.dk * dims.dv;
  plan.h =
      tensor("bytes of h", "last offset of h", batch * plan.num_chunks * states, v_padding, bits);
  plan.final_state = tensor("bytes of the final state", "last offset of the final state",
                            states * dims.batch, v_padding, 32);
  plan.gate_sums =
      tensor("bytes of the gate sums", "last offset of the gate sums", rows, pad_rows, 32);
  plan.a = tensor("bytes of A", "last offset of A", rows * dims.chunk, pad_rows * dims.chunk, bits);
  plan.w = tensor("bytes of w", "last offset of w", rows * dims.dk, pad_rows * dims.dk, bits);
  plan.u = tensor("bytes of u", "last offset of u", rows * dims.dv, pad_rows * dims.dv + v_padding,
                  bits);
  plan.keys =
      tensor("bytes of k", "last offset of k", batch * dims.tokens * dims.key_heads * dims.dk,
             Size{pad_tokens} * dims.key_heads * dims.dk, bits);
  plan.beta = tensor("bytes of beta", "last offset of beta", rows, pad_rows, bits);
  plan.new_v = plan.u;
  plan.output = plan.u;
}

/// Completes a plan that has its `dims` and `num_chunks`.
constexpr void plan_chunked_steps(Checks& checks, const Policy& policy,
                                  const ChunkedRequest& request, ChunkedPlan& plan) noexcept {
  const ChunkedDims& dims = plan.dims;
  checks.bits("input type", request.input_type);
  const uint64_t scan_tile = checks.positive("V tile of the scan", request.scan_v_tile);
  const uint64_t output_tile = checks.positive("V tile of the output", request.output_v_tile);
  const auto step = [&](Dispatch& dispatch, const ChunkedKernel& kernel, const Sizes& extent,
                        uint64_t tile) {
    const uint64_t threads =
        checks.positive("group size", kernel.group_size.value_or(policy.fit_group_size(256)));
    policy.plan_dispatch(checks, dispatch, is_empty(dims) ? Sizes{0} : extent, {tile}, {threads},
                         kernel.shared_bytes);
  };
  const Size heads = Size{request.packed ? 1 : dims.batch} * dims.value_heads;
  plan.scan_v_tiles = divide_up(dims.dv, scan_tile);
  step(plan.gate_step, request.gate_kernel, {plan.num_chunks, heads}, 1);
  step(plan.solve_step, request.solve_kernel, {plan.num_chunks, heads}, 1);
  step(plan.wu_step, request.wu_kernel, {plan.num_chunks, heads}, 1);
  step(plan.scan_step, request.scan_kernel,
       {Size{plan.scan_v_tiles} * dims.batch * dims.value_heads}, 1);
  step(plan.output_step, request.output_kernel, {dims.dv, plan.num_chunks, heads}, output_tile);
  if (checks.ok() && !is_empty(dims)) {
    const uint64_t padded_dv =
        larger(next_multiple(dims.dv, scan_tile), next_multiple(dims.dv, output_tile));
    plan_chunked_tensors(checks, policy, request, padded_dv - dims.dv, plan);
    // The scan and the step for w and u bind 7 tensors. A packed batch's tables can share one more.
    check_bindings(checks, policy.limits(), request.packed ? 8 : 7);
    checks.size("launch count", plan.launch_count());
  }
}

}  // namespace detail

/// Plans a dense batch, or a packed one whose lengths are unknown, from the ragged bound.
constexpr Result<ChunkedPlan> plan_chunked(const Policy& policy,
                                           const ChunkedRequest& request) noexcept {
  Checks checks;
  checks.adopt(policy.error());
  ChunkedPlan plan{detail::check_chunked(checks, request.shape)};
  const ChunkedDims& dims = plan.dims;
  plan.is_bound = request.packed;
  plan.num_chunks =
      request.packed
          ? checks.take(max_ragged_tiles(dims.batch == 0 ? 0 : dims.tokens, dims.batch, dims.chunk))
          : detail::divide_up(dims.tokens, dims.chunk);
  detail::plan_chunked_steps(checks, policy, request, plan);
  return checks.result(plan);
}

/// Plans a packed batch exactly, and fills its chunk offsets and indices. The time is linear in
/// sequences plus chunks, and a refusal writes nothing.
template <class Int>
constexpr Result<ChunkedPlan> plan_chunked(const Policy& policy, ChunkedRequest request,
                                           const ChunkTables<Int>& tables) noexcept {
  Checks checks;
  checks.adopt(policy.error());
  ChunkedPlan counted{detail::check_chunked(checks, request.shape)};
  const ChunkedDims dims = counted.dims;
  const ComputedLengths lengths{
      dims.batch, [&](uint64_t i) { return detail::sequence_length(tables.cu_seqlens, i); }};
  detail::check_cu_seqlens(checks, dims, tables.cu_seqlens, tables.cu_seqlens_count);
  if (checks.ok()) counted.num_chunks = checks.take(count_ragged_tiles(lengths, dims.chunk));
  checks.narrow<Int>("last sequence number", detail::last_of(dims.batch));
  checks.storage("entries of chunk_offsets", tables.chunk_offsets, tables.chunk_offsets_count,
                 Size{dims.batch} + 1);
  if (counted.num_chunks != 0) {
    checks.storage("entries of chunk_indices", tables.chunk_indices, tables.chunk_indices_count,
                   Size{counted.num_chunks} * 2);
  }
  request.packed = true;
  detail::plan_chunked_steps(checks, policy, request, counted);
  if (!checks.ok()) return checks.error();
  const RaggedTable<Int> table = {tables.chunk_offsets, tables.chunk_offsets_count,
                                  tables.chunk_indices, tables.chunk_indices_count};
  checks.take(write_ragged_table(lengths, dims.chunk, table));
  return checks.result(counted);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
