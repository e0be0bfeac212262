// Simulates a chunked layer, on a GPU and on Ascend.
#pragma once

#include <dispatchplan/ops/chunked/ascend.hpp>
#include <dispatchplan/ops/chunked/gpu.hpp>

#include "engine.hpp"

namespace simulated {

/// Stands in for the steps of a layer. Each reads and writes what the real one does, for one chunk
/// or one column of one head. A step finds its tensors by name, as the reference does too.
struct ChunkedSteps {
  using Tensors = std::function<View(const char*)>;

  /// One chunk of one head. `index` counts the chunks of all sequences.
  struct Chunk {
    uint64_t index;
    uint64_t head;
  };

  dp::ChunkedDims dims;
  std::vector<dp::Span<>> tokens = {};  ///< The tokens of each chunk.
  std::vector<uint64_t> firsts = {0};  ///< The first chunk of each sequence, and then their number.

  /// Calls `visit(row, i)` for token i of a chunk. A row is one head of one token.
  template <class Visit>
  void each_row(Chunk chunk, const Visit& visit) const {
    const dp::Span<> span = tokens.at(chunk.index);
    for (uint64_t i = 0; i < span.count; ++i) {
      visit((span.first + i) * dims.value_heads + chunk.head, i);
    }
  }

  void gate(const Tensors& tensor, Chunk chunk) const {
    uint64_t sum = 0;
    each_row(chunk, [&](uint64_t row, uint64_t /*i*/) {
      tensor("gate_sums").set(row, sum += tensor("gates")[row]);
    });
  }

  /// The solve of flash-linear-attention leaves the part above the diagonal unwritten.
  void solve(const Tensors& tensor, Chunk chunk, bool writes_all) const {
    const View a = tensor("a");
    each_row(chunk, [&](uint64_t row, uint64_t i) {
      const uint64_t value = tensor("k")[row * dims.dk] * tensor("beta")[row];
      const uint64_t gate_sum = tensor("gate_sums")[row];
      for (uint64_t j = 0; j < (writes_all ? dims.chunk : i + 1); ++j) {
        a.set(row * dims.chunk + j, j <= i ? value + gate_sum + j : 0);
      }
    });
  }

  void wu(const Tensors& tensor, Chunk chunk) const {
    const View a = tensor("a");
    each_row(chunk, [&](uint64_t row, uint64_t /*i*/) {
      const uint64_t sum = a[row * dims.chunk] + a[(row + 1) * dims.chunk - 1];
      for (uint64_t at = row * dims.dk; at < (row + 1) * dims.dk; ++at) {
        tensor("w").set(at, sum + tensor("k")[at]);
      }
      for (uint64_t at = row * dims.dv; at < (row + 1) * dims.dv; ++at) {
        tensor("u").set(at, sum + tensor("v")[at]);
      }
    });
  }

  /// Carries one column of the state of a sequence's head. It adds 1 even without tokens.
  void scan(const Tensors& tensor, uint64_t sequence, uint64_t head, uint64_t column) const {
    for (uint64_t i = 0; i < dims.dk; ++i) {
      const uint64_t at = state_at({sequence, head}, i, column);
      uint64_t state = tensor("final_state")[at];
      for (uint64_t index = firsts.at(sequence); index < firsts.at(sequence + 1); ++index) {
        tensor("h").set(state_at({index, head}, i, column), state);
        each_row({index, head}, [&](uint64_t row, uint64_t /*i*/) {
          state += tensor("u")[row * dims.dv + column] + tensor("w")[row * dims.dk + i];
          if (i == 0) tensor("new_v").set(row * dims.dv + column, state);
        });
      }
      tensor("final_state").set(at, state + 1);
    }
  }

  void output(const Tensors& tensor, Chunk chunk, uint64_t column) const {
    const uint64_t state = tensor("h")[state_at(chunk, dims.dk - 1, column)];
    each_row(chunk, [&](uint64_t row, uint64_t /*i*/) {
      const uint64_t at = row * dims.dv + column;
      tensor("output").set(at, tensor("q")[(row + 1) * dims.dk - 1] * state + tensor("new_v")[at]);
    });
  }

 private:
  [[nodiscard]] uint64_t state_at(Chunk chunk, uint64_t i, uint64_t column) const {
    return ((chunk.index * dims.value_heads + chunk.head) * dims.dk + i) * dims.dv + column;
  }
};

inline Type chunked_type(const char* name) {
  const bool is_fp32 = std::strncmp(name, "gate", 4) == 0 || std::strcmp(name, "final_state") == 0;
  return is_fp32 ? Type::fp32 : Type::bf16;
}

/// Makes the layer's buffers, and runs the steps on the reference's views in plain loops.
inline void expect_layer(Engine& engine, const ChunkedSteps& steps, uint64_t tokens) {
  const dp::ChunkedDims& dims = steps.dims;
  const uint64_t heads = dims.value_heads;
  const uint64_t rows = tokens * heads;
  const uint64_t state = heads * dims.dk * dims.dv;
  std::map<std::string, View> whole;
  for (const auto& [name, elements] : {std::pair{"q", rows * dims.dk},
                                       {"k", rows * dims.dk},
                                       {"v", rows * dims.dv},
                                       {"beta", rows},
                                       {"gates", rows},
                                       {"final_state", dims.batch * state}}) {
    whole[name] = engine.input(name, chunked_type(name), elements);
  }
  for (const auto& [name, elements] : {std::pair{"gate_sums", rows},
                                       {"a", rows * dims.chunk},
                                       {"w", rows * dims.dk},
                                       {"u", rows * dims.dv},
                                       {"new_v", rows * dims.dv},
                                       {"output", rows * dims.dv},
                                       {"h", steps.tokens.size() * state}}) {
    whole[name] = engine.output(name, chunked_type(name), elements);
  }
  engine.output("a_fp32", Type::fp32, rows * 32);
  const ChunkedSteps::Tensors tensor = [&](const char* name) { return whole.at(name); };
  const uint64_t chunks = steps.tokens.size() * heads;
  for (uint64_t i = 0; i < chunks; ++i) {
    steps.gate(tensor, {i / heads, i % heads});
    steps.solve(tensor, {i / heads, i % heads}, true);
    steps.wu(tensor, {i / heads, i % heads});
  }
  for (uint64_t i = 0; i < dims.batch * heads * dims.dv; ++i) {
    steps.scan(tensor, i / dims.dv / heads, i / dims.dv % heads, i % dims.dv);
  }
  for (uint64_t i = 0; i < chunks * dims.dv; ++i) {
    steps.output(tensor, {i / dims.dv / heads, i / dims.dv % heads}, i % dims.dv);
  }
}

/// Gives the host the kernels of the plain convention, or of flash-linear-attention with chunks
/// of 64. The kernels of a dense batch know its chunks in each sequence, and a packed one has 0.
inline void add_chunked_kernels(Engine& engine, const ChunkedSteps& steps,
                                const dp::ChunkedRequest& request, uint64_t chunks) {
  const bool is_plain = request.convention == dp::ChunkedConvention::plain;
  const uint64_t heads = steps.dims.value_heads;
  const auto chunk_of = [=](uint64_t chunk, uint64_t head) {
    return ChunkedSteps::Chunk{head / heads * chunks + chunk, head % heads};
  };
  const auto add = [&](const char* name, const auto& step) {
    engine.kernels[name] = [step](const Call& call, Tile& tile) {
      const ChunkedSteps::Tensors tensor = [&](const char* tensor_name) {
        return call.tensor(tensor_name, chunked_type(tensor_name));
      };
      const Point base = call.base();
      tile.each_item([&](uint64_t x, uint64_t y, uint64_t z) {
        step(tensor, Point{base.x + x, base.y + y, base.z + z});
      });
    };
  };
  using Tensors = const ChunkedSteps::Tensors&;
  const bool merges = request.convention >= dp::ChunkedConvention::fla_0_6;
  const bool has_runs = request.convention == dp::ChunkedConvention::fla_0_6_1;
  const uint64_t all_heads = heads * (request.packed ? 1 : steps.dims.batch);
  const auto on_grid = [=](bool is_merged, Point at) {
    return is_merged ? chunk_of(at.x / all_heads, at.x % all_heads) : chunk_of(at.x, at.y);
  };
  add("gate", [=](Tensors tensor, Point at) { steps.gate(tensor, on_grid(merges, at)); });
  add("solve", [=](Tensors tensor, Point at) {
    if (!has_runs) return steps.solve(tensor, on_grid(false, at), is_plain);
    const uint64_t run = at.x / all_heads;  // No sequence here reaches the second run of a chunk.
    if (run % 2 == 0) steps.solve(tensor, chunk_of(run / 2, at.x % all_heads), true);
  });
  add("wu", [=](Tensors tensor, Point at) { steps.wu(tensor, on_grid(has_runs, at)); });
  add("output", [=, v_tile = request.output_v_tile.value()](Tensors tensor, Point at) {
    if (!merges) return steps.output(tensor, chunk_of(at.y, at.z), at.x);
    const uint64_t v_tiles = ceiling(steps.dims.dv, v_tile);
    const uint64_t first = at.x % v_tiles * v_tile;
    for (uint64_t column = first; column < std::min(first + v_tile, steps.dims.dv); ++column) {
      steps.output(tensor, chunk_of(at.x / v_tiles, at.y), column);
    }
  });
  add("scan", [=, v_tile = request.scan_v_tile.value()](Tensors tensor, Point at) {
    if (!is_plain && !merges) return steps.scan(tensor, at.y / heads, at.y % heads, at.x);
    const auto item = dp::chunked_item(at.x, heads, ceiling(steps.dims.dv, v_tile));
    const uint64_t end = std::min((item.v_tile + 1) * v_tile, steps.dims.dv);
    for (uint64_t column = item.v_tile * v_tile; column < end; ++column) {
      steps.scan(tensor, item.sequence, item.head, column);
    }
  });
  add_zero_kernel(engine, Type::bf16);
}

inline Outcome chunked(Draw& draw) {
  const bool is_plain = !draw.one_in(3);
  const dp::Policy drawn = draw_policy(draw, is_plain ? 4096 : 16384);
  dp::Limits limits = drawn.limits();
  if (!is_plain) limits.max_groups.x = 1000;  // The kernel "zero" needs many groups, in one launch.
  Engine engine{draw, with_limits(drawn, limits)};
  dp::ChunkedRequest request{{draw.length(is_plain ? 6 : 2), 0, draw.between(1, 2),
                              draw.between(1, 2), draw.between(1, 3)},
                             draw.one_in(4)};
  request.convention = static_cast<dp::ChunkedConvention>(is_plain ? 0 : draw.between(1, 3));
  if (is_plain) request.shape.chunk = draw.between(2, 4);
  if (draw.one_in(2)) request.scan_v_tile = request.output_v_tile = 2;
  request.takes_base = engine.can.takes_base;
  request.has_zero_kernel = engine.can.has_zero_kernel;

  const uint64_t batch = request.shape.batch.value();
  const uint64_t chunk = request.shape.chunk.value();
  const uint64_t each = draw.length(6);
  ChunkedSteps steps{};
  std::vector<uint64_t> starts = {0};
  for (uint64_t sequence = 0; sequence < batch; ++sequence) {
    const uint64_t end = starts.back() + (request.packed ? draw.below(7) : each);
    for (uint64_t first = starts.back(); first < end; first += chunk) {
      steps.tokens.push_back({first, std::min(chunk, end - first)});
    }
    steps.firsts.push_back(steps.tokens.size());
    starts.push_back(end);
  }
  request.shape.tokens = request.packed ? starts.back() : each;
  uint64_t offsets[7];
  uint64_t indices[36];
  const dp::ChunkTables<uint64_t> tables = {starts.data(), batch + 1, offsets, 7, indices, 36};
  const auto plan = request.packed ? dp::plan_chunked(engine.policy, request, tables)
                                   : dp::plan_chunked(engine.policy, request);
  if (!plan) return Outcome::refused;

  steps.dims = plan->dims;
  expect_layer(engine, steps, starts.back());
  add_chunked_kernels(engine, steps, request, request.packed ? 0 : ceiling(each, chunk));
  return run(engine, *plan, is_plain && plan->launch_count() > 5);
}

/// Each core passes the state of its items through its staging area into the workspace, and copies
/// it out. The outcome tells whether the columns of V were cut into steps.
inline Outcome ascend(Draw& draw) {
  const dp::Policy drawn = draw_policy(draw, 65536);
  dp::Limits limits = drawn.limits();
  limits.max_shared_bytes = draw.between(70000, 130000);
  Engine engine{draw, with_limits(drawn, limits)};
  engine.can = {};
  const dp::ChunkedShape shape = {draw.length(3), draw.between(1, 99), draw.between(1, 2),
                                  draw.between(1, 2), draw.between(1, 70)};
  // The usual floor of 32 MiB would hide a kernel that overruns so small a workspace.
  const uint64_t staging_bytes = 64;
  const uint64_t reserve_bytes = draw.below(3) * 256;
  dp::AscendRequest request{shape, staging_bytes, draw.below(9999)};
  if (!draw.one_in(8)) request.reserve_bytes = reserve_bytes;
  const auto plan = dp::plan_ascend_chunked(engine.policy, request);
  if (!plan) return Outcome::refused;

  const dp::ChunkedDims& dims = plan->dims;
  const uint64_t rows = dims.batch * dims.value_heads * dims.dk;
  const View state = engine.input("state", Type::fp32, rows * dims.dv);
  for (uint64_t i = 0; i < rows * dims.dv; ++i) {
    state.add(i, 1);
  }
  engine.kernels["chunked"] = [&](const Call& call, Tile& tile) {
    require(plan->on_chip().total_bytes <= call.next.launch.shared_bytes, "a core is overfull");
    const uint64_t row_elements = ceiling(dims.dv, 8) * 8;
    const View kept = call.tensor("workspace", Type::fp32).from(reserve_bytes);
    const View staging = kept.from(rows * row_elements * 4 + tile.index.x * staging_bytes);
    const View outside = engine.pointer("state", Type::fp32);
    for (uint64_t i = tile.index.x; i < plan->items; i += call.next.launch.groups.x) {
      const auto item = dp::chunked_item(i, dims.value_heads, plan->v_tile_count);
      const uint64_t first = item.v_tile * plan->v_step;
      for (uint64_t j = 0; j < dims.dk * std::min(plan->v_step, dims.dv - first); ++j) {
        const uint64_t row = (item.sequence * dims.value_heads + item.head) * dims.dk + j % dims.dk;
        const uint64_t column = first + j / dims.dk;
        staging.set(staging_bytes / 4 - 1, outside[row * dims.dv + column] + 1);
        kept.set(row * row_elements + column, staging[staging_bytes / 4 - 1]);
        outside.set(row * dims.dv + column, kept[row * row_elements + column]);
      }
    }
  };
  return run(engine, *plan, plan->v_tile_count > 1);
}

}  // namespace simulated
