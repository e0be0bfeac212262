// The plan of a chunked layer on a GPU: its steps, and the tensors that each step uses.
#pragma once

#include "../../planner/view.hpp"
#include "shape.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The family of kernels that a chunked layer is planned for, which decides its steps and their
/// grids. A kernel that runs on another convention's grid silently computes the wrong items. The
/// kernels of flash-linear-attention (FLA) take chunks of 16, 32 or 64 tokens, and a dk of up to
/// 256.
enum class ChunkedConvention : uint8_t {
  plain,      ///< The kernels use this library's own five grids, which suit any chunk and dk.
  fla_0_5,    ///< The kernels are those of FLA 0.5.1 or 0.5.2.
  fla_0_6,    ///< The kernels are those of FLA 0.6.0, and of no later release.
  fla_0_6_1,  ///< The kernels are those of FLA 0.6.1 or 0.6.2.
};

/// The size of a tensor that the kernels of a chunked layer read or write.
struct ChunkedTensor {
  uint64_t bytes = 0;  ///< The bytes to allocate and bind, in whole binding granules.
  /// The narrowest index type for the tensor's element offsets, with padded chunks and tiles.
  IndexWidth index = IndexWidth::i32;
  uint64_t sequence_bits = 0;  ///< The bits of one sequence of a dense batch, and otherwise 0.
};

/// The launches of each step of a chunked layer, and the sizes of the tensors between them. A
/// *step* is one kernel. If the layer has no work, all steps and tensors are empty. Without tokens
/// there is only the scan, which writes the final state.
///
/// The extents below are those of the plain convention; flash-linear-attention merges or
/// splits some axes. In extents and shapes, heads are value heads, and a packed batch
/// counts as a batch of 1.
struct ChunkedPlan {
  ChunkedDims dims = {};  ///< The layer's shape, as it was validated.
  ChunkedConvention convention = ChunkedConvention::plain;  ///< The kernels that the plan is for.
  ElementType input_type = ElementType::bf16;  ///< The type of every tensor that is not FP32.
  /// The number of chunks: in each sequence of a dense batch, or in all of a packed one.
  uint64_t num_chunks = 0;
  /// Whether `num_chunks` is an upper bound, so that kernels must skip chunks past the true count.
  bool is_bound = false;
  uint64_t scan_v_tiles = 0;  ///< The tiles into which the scan cuts the columns of V.

  /// Whether a step that has several launches is cut at whole sequences. `launches(plan)` then
  /// moves the tensors' ranges, and gives no base. Otherwise the request has said `takes_base`.
  bool is_cut_at_sequences = false;

  Dispatch zero_step = {};  ///< Clears `a`, for kernels that write only a part of it.
  Dispatch gate_step = {};  ///< Sums the gates within each chunk, over (chunks, batch * heads).
  /// Computes K K^T, over (chunks, batch * heads). This is empty unless the convention has a kernel
  /// for it, as flash-linear-attention does for short chunks.
  Dispatch kkt_step = {};
  /// Inverts the triangular matrix of each chunk's K K^T, over (chunks, batch * heads).
  Dispatch solve_step = {};
  Dispatch wu_step = {};  ///< Computes `w` and `u`, over (chunks, batch * heads).
  /// Carries the state from chunk to chunk. Except under `fla_0_5`, the extent is one axis of
  /// items, which `chunked_item` decodes.
  Dispatch scan_step = {};
  /// Computes the output, over (dv, chunks, batch * heads), in tiles of `output_v_tile` on x.
  Dispatch output_step = {};

  ChunkedTensor gate_sums = {};  ///< The gates' running sums: [batch, tokens, heads] in FP32.
  ChunkedTensor a = {};          ///< Each chunk's inverted matrix A: [batch, tokens, heads, chunk].
  /// An FP32 copy of the triangular matrices, which passes from `kkt_step` to `solve_step`, or
  /// under `fla_0_6_1` with chunks of 64 from `solve_step` to `wu_step`. It has no bytes if no step
  /// uses it.
  ChunkedTensor a_fp32 = {};
  ChunkedTensor w = {};            ///< A times the weighted keys: [batch, tokens, heads, dk].
  ChunkedTensor u = {};            ///< A times the weighted values: [batch, tokens, heads, dv].
  ChunkedTensor new_v = {};        ///< The values as the state corrects them, in the shape of `u`.
  ChunkedTensor output = {};       ///< The layer's output, in the shape of `u`.
  ChunkedTensor h = {};            ///< The state before each chunk: [batch, chunks, heads, dk, dv].
  ChunkedTensor final_state = {};  ///< The last states: [sequences, heads, dk, dv] in FP32.
  ChunkedTensor keys = {};         ///< Each of the inputs q and k. The input v is as large as `u`.
  ChunkedTensor beta = {};         ///< The input beta. The input gates are as large as `gate_sums`.

  /// Whether the plan has no launches, because the layer has no work.
  [[nodiscard]] constexpr bool empty() const noexcept { return scan_step.empty(); }

  /// The number of launches of all the layer's kernels, which `launches(plan)` walks.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept {
    return (Size{zero_step.size()} + gate_step.size() + kkt_step.size() + solve_step.size() +
            wu_step.size() + scan_step.size() + output_step.size())
        .unchecked();
  }

  /// Launch i, for `launches(plan)`. The kernels are "zero", "gate", "kkt", "solve", "wu", "scan"
  /// and "output", and `part` is the kernel's place among those that the plan has. The tables of a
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

/// Whether a chunk is inverted in several runs of 32 tokens, which the wu step must join.
constexpr bool joins_runs(ChunkSolve solve, uint64_t chunk) noexcept {
  return solve == ChunkSolve::runs && chunk > 32;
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

/// The kernels of a chunked layer, in the order in which they run.
enum class ChunkedStep : uint8_t { zero, gate, kkt, solve, wu, scan, output };

/// The grid axis on which a kernel of the plain convention has its sequences. The sequence changes
/// slowest along that axis.
constexpr int sequence_axis(ChunkedStep step) noexcept {
  if (step == ChunkedStep::scan) return 0;
  return step == ChunkedStep::output ? 2 : 1;
}

/// Gives a launch of a `step` its tensors, each with the range of these `sequences`.
constexpr void list_tensors(KernelLaunch& next, const ChunkedPlan& plan, ChunkedStep step,
                            Span<> sequences) noexcept {
  const auto add = [&](Access access, const char* name, const ChunkedTensor& tensor) {
    next.tensors.push_back({name, access, bind_sequences(tensor, sequences, plan.dims.batch)});
  };
  const ChunkSolve solve = chunk_solve(plan.convention, plan.dims.chunk);
  const bool joins = joins_runs(solve, plan.dims.chunk);
  switch (step) {
    case ChunkedStep::zero:
      next.tensors.push_back(
          {"a", Access::write, {0, plan.a.bytes}, {1}, false, 0, bits_of(plan.input_type)});
      break;
    case ChunkedStep::gate:
      add(Access::read, "gates", plan.gate_sums);
      add(Access::write, "gate_sums", plan.gate_sums);
      break;
    case ChunkedStep::kkt:
      add(Access::read, "k", plan.keys);
      add(Access::read, "beta", plan.beta);
      add(Access::read, "gate_sums", plan.gate_sums);
      add(Access::write, "a_fp32", plan.a_fp32);
      break;
    case ChunkedStep::solve:
      if (solve != ChunkSolve::staged) {
        add(Access::read, "k", plan.keys);
        add(Access::read, "beta", plan.beta);
        add(Access::read, "gate_sums", plan.gate_sums);
      }
      add(Access::write, "a", plan.a);
      if (solve == ChunkSolve::staged) add(Access::read, "a_fp32", plan.a_fp32);
      if (joins) add(Access::write, "a_fp32", plan.a_fp32);
      break;
    case ChunkedStep::wu:
      add(Access::read, "k", plan.keys);
      add(Access::read, "v", plan.u);
      add(Access::read, "beta", plan.beta);
      add(Access::read, "gate_sums", plan.gate_sums);
      add(joins ? Access::update : Access::read, "a", plan.a);
      if (joins) add(Access::read, "a_fp32", plan.a_fp32);
      add(Access::write, "w", plan.w);
      add(Access::write, "u", plan.u);
      break;
    case ChunkedStep::scan:
      add(Access::read, "k", plan.keys);
      add(Access::read, "gate_sums", plan.gate_sums);
      add(Access::read, "w", plan.w);
      add(Access::read, "u", plan.u);
      add(Access::write, "new_v", plan.new_v);
      add(Access::write, "h", plan.h);
      add(Access::update, "final_state", plan.final_state);
      break;
    case ChunkedStep::output:
      add(Access::read, "q", plan.keys);
      add(Access::read, "k", plan.keys);
      add(Access::read, "gate_sums", plan.gate_sums);
      add(Access::read, "new_v", plan.new_v);
      add(Access::read, "h", plan.h);
      add(Access::write, "output", plan.output);
      break;
  }
}

}  // namespace detail

constexpr KernelLaunch ChunkedPlan::launch_at(uint64_t i) const noexcept {
  using detail::ChunkedStep;
  const Dispatch* const steps[] = {&zero_step, &gate_step, &kkt_step,   &solve_step,
                                   &wu_step,   &scan_step, &output_step};
  const char* const names[] = {"zero", "gate", "kkt", "solve", "wu", "scan", "output"};
  static_assert(sizeof names / sizeof *names == static_cast<uint32_t>(ChunkedStep::output) + 1);
  detail::require_index(i, launch_count());
  uint32_t place = 0;
  uint64_t part = 0;
  for (; i >= steps[place]->size(); ++place) {
    i -= steps[place]->size();
    if (!steps[place]->empty()) ++part;
  }
  const auto step = static_cast<ChunkedStep>(place);
  KernelLaunch next = detail::launch_at(*steps[place], i);
  next.kernel = names[place];
  next.part = part;
  if (step == ChunkedStep::zero) next.piece = {{0}, {next.launch.extent.x}};

  // A cut at whole sequences moves the tensors' ranges, so the kernel must not add a base too.
  Span<> sequences = {0, dims.batch};
  if (is_cut_at_sequences && steps[place]->size() > 1) {
    const int axis = detail::sequence_axis(step);
    const uint64_t each = dims.value_heads * (step == ChunkedStep::scan ? scan_v_tiles : 1);
    sequences = {next.launch.base[axis] / each, next.launch.extent[axis] / each};
    next.launch.base = {0, 0, 0};
  }
  detail::list_tensors(next, *this, step, sequences);
  return next;
}

DISPATCHPLAN_END_NAMESPACE
