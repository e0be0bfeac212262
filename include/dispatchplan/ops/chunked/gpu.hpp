// Plans the forward pass of the chunked gated delta rule for a GPU.
//
// The rule updates a state once per token, which is serial. Cut into chunks, it becomes a chain of
// kernels, of which only the scan walks a sequence in order. Their grids grow with chunks and
// heads, and the stored states soon pass 32-bit offsets, so the planner checks every grid and
// tensor. Families of kernels arrange the same work differently, and the request names the family.
//
//     ChunkedRequest request{shape};
//     request.convention = ChunkedConvention::fla_0_6_1;
//     const auto plan = plan_chunked(policy, request);
#pragma once

#include "../../launch/policy.hpp"
#include "../../layout/ragged.hpp"
#include "../../planner/zero.hpp"
#include "steps.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The group size and the shared memory of one of the kernels of a chunked linear-attention layer.
struct ChunkedKernel {
  OptionalSize group_size = {};  ///< The threads of a group: by default, up to 256.
  Size shared_bytes = 0;         ///< The bytes of shared memory that a group needs.
};

/// A chunked layer on a GPU, and the kernels that will run it. The *scan* is the kernel that
/// carries the state from chunk to chunk.
struct ChunkedRequest {
  ChunkedShape shape;  ///< The sizes of the layer and of its batch.
  /// Whether the batch is *packed*, so that sequences of any lengths lie one after the other, as
  /// cu_seqlens describes them. Otherwise it is *dense*, and all sequences have one length.
  bool packed = false;
  /// The type of q, k, v and beta, and of every tensor of the plan that is not FP32.
  ElementType input_type = ElementType::bf16;
  Size scan_v_tile = 64;    ///< The columns of V that each group of the scan computes.
  Size output_v_tile = 64;  ///< The columns of V that each group of the output kernel computes.
  ChunkedKernel gate_kernel = {};    ///< The kernel that sums the gates within each chunk.
  ChunkedKernel kkt_kernel = {};     ///< The kernel for K K^T, if the convention has one.
  ChunkedKernel solve_kernel = {};   ///< The kernel that inverts each chunk's triangular matrix.
  ChunkedKernel wu_kernel = {};      ///< The kernel that computes the tensors w and u.
  ChunkedKernel scan_kernel = {};    ///< The kernel that carries the state.
  ChunkedKernel output_kernel = {};  ///< The kernel that writes the layer's output.
  /// The family of the kernels, which is required. The kernels of flash-linear-attention neither
  /// fold, loop nor add a base, so for them a grid that is too large is refused under any policy.
  ChunkedConvention convention = detail::unset<ChunkedConvention>;
  /// Whether the kernels add `Launch::base` to their ids, so that a grid may be cut anywhere.
  /// Otherwise only a dense batch is cut, at whole sequences.
  bool takes_base = false;
  /// Whether the host runs launches of the kernel "zero", which flash-linear-attention needs for
  /// the tensor `a`, except under `fla_0_6_1` with chunks of 32 or 64.
  bool has_zero_kernel = false;
  OptionalSize zero_group_size = {};  ///< The group size of "zero", by default up to 256.
};

/// The caller's arrays for a packed batch: one that the planner reads, and two that it fills. Each
/// `_count` is required, and gives the entries of the array before it.
template <class Int>
struct ChunkTables {
  /// The first token of each sequence, followed by the number of all tokens.
  const Int* cu_seqlens = nullptr;
  Size cu_seqlens_count;  ///< This must be the number of sequences plus one.
  /// Receives the first chunk of each sequence, followed by the number of all chunks.
  Int* chunk_offsets = nullptr;
  Size chunk_offsets_count;  ///< This must be at least the number of sequences plus one.
  /// Receives a pair for each chunk: its sequence, and its number within that sequence.
  Int* chunk_indices = nullptr;
  /// This must be at least twice the number of chunks. Twice `max_ragged_tiles` is always enough.
  Size chunk_indices_count;
};

namespace detail {

/// Whether the kernel "solve" leaves the blocks above each chunk's diagonal unwritten. In
/// flash-linear-attention it does, except where it inverts runs of 32 tokens.
constexpr bool needs_zeroed_a(ChunkedConvention convention, uint64_t chunk) noexcept {
  return convention != ChunkedConvention::plain &&
         chunk_solve(convention, chunk) != ChunkSolve::runs;
}

/// Validates what a request says of its kernels.
constexpr void check_chunked_kernels(Checks& checks, const ChunkedRequest& request,
                                     const ChunkedPlan& plan) noexcept {
  const ChunkedDims& dims = plan.dims;
  checks.bits("input type", request.input_type);
  checks.positive("V tile of the scan", request.scan_v_tile);
  checks.positive("V tile of the output", request.output_v_tile);
  checks.required("convention", request.convention != unset<ChunkedConvention>,
                  "a kernel computes the wrong items on another family's grid; name plain, or a "
                  "release of flash-linear-attention");
  if (request.convention == ChunkedConvention::plain) return;
  checks.known("chunked convention", request.convention, ChunkedConvention::fla_0_6_1);
  const char* const help = "flash-linear-attention has kernels for chunks of 16, 32 and 64";
  checks.at_least(ErrorCode::too_small, "chunk size", dims.chunk, 16, help);
  checks.at_most(ErrorCode::too_large, "chunk size", dims.chunk, 64, help);
  checks.power_of_two("chunk size", dims.chunk);
  checks.at_most(ErrorCode::too_large, "dk", dims.dk, 256,
                 "flash-linear-attention's scan holds no longer keys");
  checks.power_of_two("V tile of the scan", request.scan_v_tile);
  checks.power_of_two("V tile of the output", request.output_v_tile);
  checks.supported("a packed batch without its tables", true, !plan.is_bound,
                   "flash-linear-attention runs every chunk that is launched; pass ChunkTables");
  if (needs_zeroed_a(request.convention, dims.chunk))
    require_zero_kernel(checks, request.has_zero_kernel);
}

/// Gives a policy for single launches of a kernel that has the `oversize` strategy. Its offsets are
/// wide, since `plan_chunked_tensors` guards the tensors by itself.
constexpr Policy uncut(const Policy& policy, Oversize oversize) noexcept {
  return Policy{policy.limits(), policy.index_width(), oversize == Split ? Refuse : oversize}
      .with_wide_offsets();
}

/// Cuts a grid that is too large into launches of whole sequences, whose number changes slowest
/// along its `axis`. Each launch starts where all tensors can be bound. A packed batch is refused.
constexpr Result<Dispatch> cut_at_sequences(const Policy& policy, const ChunkedPlan& plan,
                                            const Sizes& extent, int axis,
                                            const Kernel& kernel) noexcept {
  const Policy one_launch = uncut(policy, policy.oversize());
  const auto plan_of = [&](uint64_t sequences) {
    Sizes part = extent;
    part[axis] = extent[axis] / plan.dims.batch * sequences;
    return one_launch.plan_dispatch(part, kernel.tile, kernel.group_size, kernel.shared_bytes);
  };
  const BindingRules rules{policy.limits()};
  uint64_t sequences = 0;
  if (plan.is_cut_at_sequences) {
    Size unit = 1;
    for (const ChunkedTensor& tensor :
         {plan.gate_sums, plan.a, plan.w, plan.u, plan.h, plan.final_state, plan.keys, plan.beta}) {
      if (tensor.bytes != 0) unit = max_of(unit, rules.aligned_rows(tensor.sequence_bits));
    }
    const auto fits = [&](uint64_t n) { return static_cast<bool>(plan_of(n * unit.unchecked())); };
    sequences = bisect(0, plan.dims.batch / unit.unchecked(), fits) * unit.unchecked();
  }
  if (const Dispatch longest = plan_of(sequences).value_or({}); !longest.empty()) {
    Launch first = longest[0];
    first.oversize = policy.oversize();
    return DispatchMaker::repeated(first, values(extent));
  }
  Error fault =
      one_launch.plan_dispatch(extent, kernel.tile, kernel.group_size, kernel.shared_bytes).error();
  fault.help =
      "no cut at whole sequences fits; let the kernels fold, or say takes_base if they "
      "add launch.base";
  return fault;
}

/// Plans the launches of each kernel, with the extents that the convention's kernels expect.
constexpr void plan_chunked_grids(Checks& checks, const Policy& policy,
                                  const ChunkedRequest& request, ChunkedPlan& plan) noexcept {
  const ChunkedDims& dims = plan.dims;
  const auto step = [&](ChunkedStep which, Dispatch& dispatch, const ChunkedKernel& needs,
                        const Sizes& extent, Size tile = 1) {
    const Kernel kernel = {
        "", {needs.group_size.value_or(policy.fit_group_size(256))}, {tile}, needs.shared_bytes};
    dispatch = checks.take(policy.plan_dispatch(has_state(dims) ? extent : Sizes{0}, kernel.tile,
                                                kernel.group_size, kernel.shared_bytes));
    if (dispatch.size() <= 1 || request.takes_base) return;
    dispatch = checks.take(cut_at_sequences(policy, plan, extent, sequence_axis(which), kernel));
  };
  const Size chunks = plan.num_chunks;
  const Size heads = Size{request.packed ? 1 : dims.batch} * dims.value_heads;
  const Size states = Size{dims.batch} * dims.value_heads;
  const Sizes by_chunk = {chunks, heads};
  const Sizes merged = {chunks * heads};
  // From 0.6 on, flash-linear-attention merges some axes into x, which has the highest limit.
  const bool merges = plan.convention >= ChunkedConvention::fla_0_6;
  const ChunkSolve solve = chunk_solve(plan.convention, dims.chunk);
  plan.scan_v_tiles = divide_up(dims.dv, request.scan_v_tile.unchecked());

  if (needs_zeroed_a(plan.convention, dims.chunk)) {
    const Kernel zero = zero_kernel(policy, request.zero_group_size);
    step(ChunkedStep::zero, plan.zero_step, {zero.group_size.x}, {heads * dims.tokens * dims.chunk},
         zero.tile.x);
  }
  step(ChunkedStep::gate, plan.gate_step, request.gate_kernel, merges ? merged : by_chunk);
  if (solve == ChunkSolve::staged)
    step(ChunkedStep::kkt, plan.kkt_step, request.kkt_kernel, by_chunk);
  step(ChunkedStep::solve, plan.solve_step, request.solve_kernel,
       solve == ChunkSolve::runs ? Sizes{merged.x * (dims.chunk / 32)} : by_chunk);
  step(ChunkedStep::wu, plan.wu_step, request.wu_kernel,
       joins_runs(solve, dims.chunk) ? merged : by_chunk);
  if (plan.convention == ChunkedConvention::fla_0_5) {
    step(ChunkedStep::scan, plan.scan_step, request.scan_kernel, {dims.dv, states},
         request.scan_v_tile);
  } else {
    step(ChunkedStep::scan, plan.scan_step, request.scan_kernel, {states * plan.scan_v_tiles});
  }
  if (merges) {
    const uint64_t v_tiles = divide_up(dims.dv, request.output_v_tile.unchecked());
    step(ChunkedStep::output, plan.output_step, request.output_kernel, {chunks * v_tiles, heads});
  } else {
    step(ChunkedStep::output, plan.output_step, request.output_kernel, {dims.dv, chunks, heads},
         request.output_v_tile);
  }
  if (plan.convention != ChunkedConvention::plain) {
    checks.advise(Exceeded::grid,
                  "flash-linear-attention needs each grid whole; run fewer sequences or tokens");
  }
}

/// Sizes each tensor, and checks it against the device's bindings and the kernels' index.
constexpr void plan_chunked_tensors(Checks& checks, const Policy& policy,
                                    const ChunkedRequest& request, ChunkedPlan& plan) noexcept {
  const ChunkedDims& dims = plan.dims;
  const uint64_t v_padding = larger(next_multiple(dims.dv, request.scan_v_tile.unchecked()),
                                    next_multiple(dims.dv, request.output_v_tile.unchecked())) -
                             dims.dv;
  const uint64_t bits = bits_of(request.input_type);
  const BindingRules rules{policy.limits()};
  uint64_t max_index = index_max(policy.offset_width());
  const char* offset_help = "use a 64-bit index, or fewer sequences or tokens";
  const auto tensor = [&](const char* bytes_name, const char* offset_name, Size elements,
                          Size padding, uint64_t element_bits) {
    const uint64_t bytes = checks.at_most(
        Exceeded::buffer_size, bytes_name, rules.allocated(bytes_of(elements, element_bits)),
        rules.max_bytes, "run fewer sequences or tokens at a time");
    const uint64_t last = checks.at_most(ErrorCode::index_limit, offset_name,
                                         last_of(elements) + padding, max_index, offset_help);
    checks.at_most(ErrorCode::index_limit, "number of offsets", last + 1, max_index, offset_help);
    const Size sequence_bits = request.packed ? 0 : elements / dims.batch * element_bits;
    return ChunkedTensor{bytes, width_for(last), checks.size(bytes_name, sequence_bits)};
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
  // Release 0.5 computes the offsets of `h` in 64 bits, but those of all other tensors in 32.
  if (plan.convention == ChunkedConvention::fla_0_5) {
    max_index = INT32_MAX;
    offset_help =
        "flash-linear-attention 0.5 computes it in 32 bits; run fewer sequences or tokens";
  }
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
  const ChunkSolve solve = chunk_solve(plan.convention, dims.chunk);
  const bool joins = joins_runs(solve, dims.chunk);
  if (joins || solve == ChunkSolve::staged) {
    const uint64_t columns = joins ? 32 : dims.chunk;
    plan.a_fp32 = tensor("bytes of the FP32 A", "last offset of the FP32 A", rows * columns,
                         pad_rows * columns, 32);
  }
  // The scan binds 7 tensors, and so does the wu step, or 8 if it joins a chunk's runs of 32
  // tokens. The tables of a packed batch can share one more binding.
  check_bindings(checks, policy.limits(), (joins ? 8U : 7U) + (request.packed ? 1U : 0U));
}

/// Completes a plan that has its `dims` and `num_chunks`.
constexpr void plan_chunked_steps(Checks& checks, const Policy& policy,
                                  const ChunkedRequest& request, ChunkedPlan& plan) noexcept {
  plan.convention = request.convention;
  plan.input_type = request.input_type;
  plan.is_cut_at_sequences = !request.takes_base && !request.packed;
  check_chunked_kernels(checks, request, plan);
  if (checks.ok() && has_state(plan.dims)) plan_chunked_tensors(checks, policy, request, plan);
  if (!checks.ok()) return;
  const bool is_plain = request.convention == ChunkedConvention::plain;
  plan_chunked_grids(checks, is_plain ? policy.with_wide_offsets() : uncut(policy, Refuse), request,
                     plan);
  checks.size("launch count", plan.launch_count());
}

}  // namespace detail

/// Plans a chunked gated delta rule layer for a GPU. For a packed batch, whose sequence lengths
/// this overload does not see, the grids and tensors are sized for the most chunks that any lengths
/// make.
constexpr Result<ChunkedPlan> plan_chunked(const Policy& policy,
                                           const ChunkedRequest& request) noexcept {
  return detail::build<ChunkedPlan>([&](Checks& checks, ChunkedPlan& plan) {
    checks.adopt(policy.error());
    plan.dims = detail::check_chunked(checks, request.shape);
    const ChunkedDims& dims = plan.dims;
    if (request.packed) detail::check_packed(checks, dims);
    plan.is_bound = request.packed;
    plan.num_chunks = request.packed
                          ? checks.take(max_ragged_tiles(dims.tokens, dims.batch, dims.chunk))
                          : detail::divide_up(dims.tokens, dims.chunk);
    detail::plan_chunked_steps(checks, policy, request, plan);
  });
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
  detail::check_packed(checks, dims);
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

DISPATCHPLAN_END_NAMESPACE
