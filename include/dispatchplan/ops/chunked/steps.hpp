// The plan of a chunked layer on a GPU: its steps, and the tensors that each step uses.
#pragma once

#include "../../planner/view.hpp"
#include "shape.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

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
  uint64_t sequence_bits = 0;  ///< The bits of one sequence of a dense batch, and otherwise 0.
};

/// The launches of each step of a chunked layer, and the tensors between them. A step is one
/// kernel. In a skip, all steps and tensors are empty. Without tokens there is only the
/// scan, which writes the final state.
///
/// The members' comments give the extents of the plain convention, and docs/chunked.md gives those
/// of the others. In them, heads are value heads, and a packed batch counts as a batch of 1.
struct ChunkedPlan {
  ChunkedDims dims = {};  ///< The layer's shape, as it was validated.
  ChunkedConvention convention = ChunkedConvention::plain;  ///< The kernels that the plan is for.
  ElementType input_type = ElementType::bf16;  ///< The type of every tensor that is not FP32.
  /// The number of chunks: in each sequence of a dense batch, or in all of a packed one.
  uint64_t num_chunks = 0;
  /// Whether `num_chunks` is an upper bound, so that kernels must skip chunks past the true count.
  bool is_bound = false;
  /// The number of tiles into which the kernel that carries the state cuts the columns of V.
  uint64_t scan_v_tiles = 0;

  /// Whether a step that has several launches is cut at whole sequences. `launches(plan)` then
  /// moves the tensors' ranges, and gives no base. Otherwise the request has said `takes_base`.
  bool is_cut_at_sequences = false;

  /// The launch that clears the elements of `a`, for kernels that write only a part of it.
  Dispatch zero_step = {};
  /// The launches that sum the gates within each chunk, by default over (chunks, batch * heads).
  Dispatch gate_step = {};
  /// The launches that compute K K^T, over (chunks, batch * heads). There are none unless the
  /// convention has a kernel for it, as flash-linear-attention does for short chunks.
  Dispatch kkt_step = {};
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
  /// The size of an FP32 copy of the triangular matrices, which passes from `kkt_step` to
  /// `solve_step`, or under `fla_0_6_1` with chunks of 64 from `solve_step` to `wu_step`. It has no
  /// bytes if no step uses it.
  ChunkedTensor a_fp32 = {};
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

  /// Whether the plan has no launches, because the layer has no work.
  [[nodiscard]] constexpr bool empty() const noexcept { return scan_step.empty(); }

  /// The number of launches of all the layer's kernels, which `launches(plan)` walks.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept {
    return (Size{zero_step.size()} + gate_step.size() + kkt_step.size() + solve_step.size() +
            wu_step.size() + scan_step.size() + output_step.size())
        .unchecked();
  }

  /// Launch i, for `launches(plan)`. The kernels are "zero", "gate", "kkt", "solve", "wu", "scan"
  /// and "output", and `part` counts those that the plan has. The tables of a packed batch are not
  /// listed.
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

/// The range of some `sequences` in a tensor that holds a `batch` of them.
constexpr Binding bind_sequences(const ChunkedTensor& tensor, Span<> sequences,
                                 uint64_t batch) noexcept {
  const auto start_of = [&](uint64_t n) {
    return n == batch ? tensor.bytes : bytes_of(n, tensor.sequence_bits).unchecked();
  };
  const uint64_t start = start_of(sequences.first);
  return {start, start_of(sequences.first + sequences.count) - start};
}

constexpr Access access_of(bool is_read, bool is_written) noexcept {
  if (!is_written) return Access::read;
  return is_read ? Access::update : Access::write;
}

template <class T>
constexpr bool is_among(T value, std::initializer_list<T> values) noexcept {
  bool found = false;
  for (const T other : values) {
    found = found || other == value;
  }
  return found;
}

}  // namespace detail

constexpr KernelLaunch ChunkedPlan::launch_at(uint64_t i) const noexcept {
  enum StepId : uint32_t { zero, gate, kkt, solve, wu, scan, out };
  const Dispatch* const steps[] = {&zero_step, &gate_step, &kkt_step,   &solve_step,
                                   &wu_step,   &scan_step, &output_step};
  const char* const names[] = {"zero", "gate", "kkt", "solve", "wu", "scan", "output"};
  detail::require_index(i, launch_count());
  uint32_t step = 0;
  uint64_t part = 0;
  for (; i >= steps[step]->size(); ++step) {
    i -= steps[step]->size();
    if (!steps[step]->empty()) ++part;
  }
  KernelLaunch next = detail::launch_at(*steps[step], i);
  next.kernel = names[step];
  next.part = part;
  if (step == zero) {
    next.piece = {{0}, {next.launch.extent.x}};
    const uint64_t bits = bits_of(input_type);
    next.tensors.push_back({"a", Access::write, {0, a.bytes}, {1}, false, 0, bits});
    return next;
  }

  // The sequences are the slowest factor of a grid's last axis.
  Span<> sequences = {0, dims.batch};
  if (is_cut_at_sequences && steps[step]->size() > 1) {
    const int axis = step == scan ? 0 : (step == out ? 2 : 1);
    const uint64_t each = dims.value_heads * (step == scan ? scan_v_tiles : 1);
    sequences = {next.launch.base[axis] / each, next.launch.extent[axis] / each};
    next.launch.base = {0, 0, 0};
  }
  // Lists a tensor if this step is among its `readers` or its `writers`.
  const auto add = [&](const char* name, const ChunkedTensor& tensor,
                       std::initializer_list<StepId> writers,
                       std::initializer_list<StepId> readers) {
    const bool is_written = detail::is_among(static_cast<StepId>(step), writers);
    const bool is_read = detail::is_among(static_cast<StepId>(step), readers);
    if (!is_written && !is_read) return;
    next.tensors.push_back({name, detail::access_of(is_read, is_written),
                            detail::bind_sequences(tensor, sequences, dims.batch)});
  };
  const bool staged = !kkt_step.empty();
  const bool joins = !staged && a_fp32.bytes != 0;
  const StepId products = staged ? kkt : solve;  // The step that computes K K^T.
  add("q", keys, {}, {out});
  add("k", keys, {}, {products, wu, scan, out});
  add("v", u, {}, {wu});
  add("beta", beta, {}, {products, wu});
  add("gates", gate_sums, {}, {gate});
  add("gate_sums", gate_sums, {gate}, {products, wu, scan, out});
  add("a", a, {solve, joins ? wu : solve}, {wu});
  if (staged || joins) add("a_fp32", a_fp32, {products}, {staged ? solve : wu});
  add("w", w, {wu}, {scan});
  add("u", u, {wu}, {scan});
  add("new_v", new_v, {scan}, {out});
  add("h", h, {scan}, {out});
  add("final_state", final_state, {scan}, {scan});
  add("output", output, {out}, {});
  return next;
}

DISPATCHPLAN_END_NAMESPACE
