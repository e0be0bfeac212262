// The plan of a chunked layer on a GPU: its steps, and the tensors that each step uses.
#pragma once

#include "../../planner/view.hpp"
#include "shape.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The family of kernels that a chunked layer is planned for, which decides its steps and their
/// grids. A kernel that runs on another convention's grid silently computes the wrong items. Those
/// of flash-linear-attention (FLA) take chunks of 16, 32 or 64 tokens, and a dk of up to 256.
enum class ChunkedConvention : uint8_t {
  /// The kernels are written to this library's own five grids, which suit any chunk size and key
  /// length.
  plain,
  /// The kernels are those of flash-linear-attention 0.5.1 or 0.5.2.
  fla_0_5,
  /// The kernels are those of flash-linear-attention 0.6.0, and of no later release.
  fla_0_6,
  /// The kernels are those of flash-linear-attention 0.6.1 or 0.6.2.
  fla_0_6_1,
};

/// The size of a tensor that the kernels of a chunked layer read or write.
struct ChunkedTensor {
  uint64_t bytes = 0;  ///< The bytes to allocate and bind, in whole binding granules.
  /// The narrowest index type that holds the tensor's element offsets, with the padding of chunks
  /// and tiles.
  IndexWidth index = IndexWidth::i32;
};

/// The launches of each step of a chunked layer, and the tensors between them. A step is one
/// kernel. In a skip, all steps and tensors are empty. A split launch may start at any head, so its
/// kernel must add `Launch::base` to its ids.
///
/// The members' comments give the extents of the plain convention, and docs/chunked.md gives those
/// of the others. In them, heads are value heads, and a packed batch counts as a batch of 1.
struct ChunkedPlan {
  ChunkedDims dims = {};  ///< The layer's shape, as it was validated.
  /// The number of chunks: in each sequence of a dense batch, or in all of a packed one.
  uint64_t num_chunks = 0;
  /// Whether `num_chunks` is an upper bound, so that kernels must skip chunks past the true count.
  bool is_bound = false;
  /// The number of tiles into which the kernel that carries the state cuts the columns of V.
  uint64_t scan_v_tiles = 0;

  /// The launches that sum the gates within each chunk, by default over (chunks, batch * heads).
  Dispatch gate_step = {};
  /// The launches that invert the triangular matrix of each chunk's K K^T, by default over (chunks,
  /// batch * heads).
  Dispatch solve_step = {};
  /// The launches that compute the tensors `w` and `u`, by default over (chunks, batch * heads).
  Dispatch wu_step = {};
  /// The launches that carry the state from chunk to chunk. Except under `fla_0_5`, their extent is
  /// one axis of items, which `chunked_item` decodes.
  Dispatch scan_step = {};
  /// The launches that compute the output, by default over (dv, chunks, batch * heads), in tiles of
  /// `output_v_tile` on x.
  Dispatch output_step = {};

  /// The bytes and the index width of the gates' running sums: [batch, tokens, heads] in FP32.
  ChunkedTensor gate_sums = {};
  /// The bytes and the index width of A, each chunk's inverted triangular matrix: [batch, tokens,
  /// heads, chunk size].
  ChunkedTensor a = {};
  /// The bytes and the index width of w, the product of A and the weighted keys: [batch, tokens,
  /// heads, key length].
  ChunkedTensor w = {};
  /// The bytes and the index width of u, the product of A and the weighted values: [batch, tokens,
  /// heads, value length].
  ChunkedTensor u = {};
  /// The bytes and the index width of the values after the recurrent state has corrected them:
  /// [batch, tokens, heads, value length].
  ChunkedTensor new_v = {};
  /// The bytes and the index width of the layer's output: [batch, tokens, heads, value length].
  ChunkedTensor output = {};
  /// The bytes and the index width of the recurrent states that are stored before each chunk:
  /// [batch, chunks, heads, key length, value length].
  ChunkedTensor h = {};
  /// The bytes and the index width of the linear attention's recurrent state after each sequence:
  /// [sequences, heads, key length, value length] in FP32.
  ChunkedTensor final_state = {};
  /// The bytes and the index width of each of the inputs q and k. The input v is as large as `u`.
  ChunkedTensor keys = {};
  /// The bytes and the index width of the input beta. The gates are as large as `gate_sums`.
  ChunkedTensor beta = {};

  ChunkedConvention convention = ChunkedConvention::plain;  ///< The kernels that the plan is for.
  /// The launches that compute K K^T ahead of `solve_step`, over (chunks, batch * heads). There are
  /// none unless the convention has a kernel for it, as flash-linear-attention does for short
  /// chunks.
  Dispatch kkt_step = {};
  /// The size of an FP32 copy of the triangular matrices, which passes from `kkt_step` to
  /// `solve_step`, or under `fla_0_6_1` with chunks of 64 from `solve_step` to `wu_step`. It has no
  /// bytes if no step uses it.
  ChunkedTensor a_fp32 = {};

  /// Whether the plan has no launches, because the layer has no work or was refused.
  [[nodiscard]] constexpr bool empty() const noexcept { return output_step.empty(); }

  /// The number of launches of all the layer's kernels, which `launches(plan)` walks.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept {
    return (Size{gate_step.size()} + kkt_step.size() + solve_step.size() + wu_step.size() +
            scan_step.size() + output_step.size())
        .value();
  }

  /// Launch i, for `launches(plan)`. The kernels are "gate", "kkt", "solve", "wu", "scan" and
  /// "output", and `part` counts those that the plan has. Each binds whole tensors. The tables of a
  /// packed batch are not listed.
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept;
};

namespace detail {

/// How a convention inverts the triangle of each chunk.
enum class ChunkSolve : uint8_t {
  fused,   ///< One kernel computes K K^T and inverts it.
  staged,  ///< One kernel stores K K^T in FP32, and a second inverts it.
  runs,    ///< One kernel inverts each run of 32 tokens, and the wu step joins a chunk's runs.
};

constexpr ChunkSolve chunk_solve(ChunkedConvention convention, uint64_t chunk) noexcept {
  if (convention == ChunkedConvention::fla_0_6_1 && chunk >= 32) return ChunkSolve::runs;
  if (convention == ChunkedConvention::plain || chunk == 64) return ChunkSolve::fused;
  return ChunkSolve::staged;
}

}  // namespace detail

constexpr KernelLaunch ChunkedPlan::launch_at(uint64_t i) const noexcept {
  const Dispatch* const steps[] = {&gate_step, &kkt_step,  &solve_step,
                                   &wu_step,   &scan_step, &output_step};
  const char* const names[] = {"gate", "kkt", "solve", "wu", "scan", "output"};
  if (i >= launch_count()) return {};
  uint32_t step = 0;
  for (; i >= steps[step]->size(); ++step) {
    i -= steps[step]->size();
  }
  const bool staged = !kkt_step.empty();
  const bool joins = !staged && a_fp32.bytes != 0;
  // Flash-linear-attention's solves leave the blocks above the diagonal unwritten, except where
  // they work in runs of 32 tokens.
  const bool zeroes_a = convention != ChunkedConvention::plain &&
                        detail::chunk_solve(convention, dims.chunk) != detail::ChunkSolve::runs;
  KernelLaunch next = launches(*steps[step])[i];
  next.kernel = names[step];
  next.waits = step != 0 && i == 0;
  next.part = staged || step == 0 ? step : step - 1;
  // Each letter of `uses` says whether that step reads, writes or updates the tensor.
  const auto add = [&](const char* name, const ChunkedTensor& tensor, const char* uses,
                       bool zeroed = false) {
    const Access access =
        uses[step] == 'r' ? Access::read : (uses[step] == 'w' ? Access::write : Access::update);
    if (uses[step] == '-' || tensor.bytes == 0) return;
    next.tensors.push_back({name, access, {0, tensor.bytes}, {}, false, zeroed});
  };
  add("q", keys, "-----r");
  add("k", keys, staged ? "-r-rrr" : "--rrrr");
  add("v", u, "---r--");
  add("beta", beta, staged ? "-r-r--" : "--rr--");
  add("gates", gate_sums, "r-----");
  add("gate_sums", gate_sums, staged ? "wr-rrr" : "w-rrrr");
  add("a", a, joins ? "--wu--" : "--wr--", zeroes_a);
  add("a_fp32", a_fp32, staged ? "-wr---" : "--wr--");
  add("w", w, "---wr-");
  add("u", u, "---wr-");
  add("new_v", new_v, "----wr");
  add("h", h, "----wr");
  add("final_state", final_state, "----u-");
  add("output", output, "-----w");
  return next;
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
