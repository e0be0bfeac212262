// Simulates the operators that read a table of weights: a gather, a linear layer and experts.
#pragma once

#include <dispatchplan/ops/experts.hpp>
#include <dispatchplan/ops/gather/plan.hpp>
#include <dispatchplan/ops/linear.hpp>

#include "engine.hpp"

namespace simulated {

/// Looks up rows of 4-bit codes, and multiplies each by the scale of its block of 16.
inline Outcome gather(Draw& draw) {
  Engine engine{draw, draw_policy(draw, 512)};
  const uint64_t rows = draw.between(1, 30);
  const uint64_t columns = draw.between(1, 24);
  const uint64_t tokens = draw.length(20);
  dp::GatherRequest request{{rows, columns}, {tokens}, dp::formats::onnx_4bit(16)};
  request.takes_base = engine.can.takes_base;
  const auto plan = dp::plan_gather(engine.policy, request);
  if (!plan) return Outcome::refused;

  const uint64_t blocks = ceiling(columns, 16);
  const View data = engine.input("data", Type::u8, ceiling(rows * columns, 2));
  const View scales = engine.input("scales", Type::fp16, rows * blocks);
  const View indices =
      engine.filled("indices", Type::i32, tokens, [&](uint64_t /*i*/) { return draw.below(rows); });
  const View output = engine.output("output", Type::fp16, tokens * columns);
  for (uint64_t i = 0; i < tokens * columns; ++i) {
    const uint64_t row = indices[i / columns];
    const uint64_t from = row * columns + i % columns;
    output.set(i, (data[from / 2] >> from % 2 * 4 & 15) * scales[row * blocks + i % columns / 16]);
  }

  engine.kernels["gather"] = [&](const Call& call, Tile& tile) {
    dp::GatherMap<uint64_t> map = (*plan)[call.next.part].map;
    if (!call.can.takes_base) map.first_token = 0;
    tile.each_item([&](uint64_t item, uint64_t /*y*/, uint64_t /*z*/) {
      const uint64_t element = call.base().x + item;
      const auto position = dp::gather_position(map, element);
      const uint64_t index = call.tensor("indices", Type::i32)[position.token];
      const auto found = dp::gather_row(map, static_cast<std::int64_t>(index));
      if (found.action == dp::RowAction::skip) return;
      const auto source = dp::gather_source(map, position, found.row);
      const uint64_t code = call.tensor("data", Type::u8)[source.code.byte] >> source.code.shift;
      call.tensor("output", Type::fp16)
          .set(element, (code & 15) * call.tensor("scales", Type::fp16)[source.scale]);
    });
  };
  return run(engine, *plan, plan->launch_count() > 1);
}

/// The product of row i of x and row j of the weights, whose rows have k elements, over `part`.
inline uint64_t dot(const View& x, uint64_t i, const View& weights, uint64_t j, uint64_t k,
                    dp::Span<> part) {
  uint64_t sum = 0;
  for (uint64_t at = part.first; at < std::min(k, part.first + part.count); ++at) {
    sum += x[i * k + at] * weights[j * k + at];
  }
  return sum;
}

/// A linear layer with the default weights in fp16, which are at times stored in segments.
inline Outcome linear(Draw& draw) {
  Engine engine{draw, draw_policy(draw, 256)};
  const uint64_t m = draw.length(8);
  const uint64_t n = draw.between(1, 12);
  const uint64_t k = draw.length(8);
  dp::LinearRequest request{m, n, k};
  const Type type = request.input_type = draw.type();
  const uint64_t stored = draw.one_in(4) ? draw.between(1, n) : n;
  if (stored != n) request.weights.rows_per_segment = stored;
  if (draw.one_in(2)) {
    request.split = dp::splits::fixed_count(draw.between(2, 3));
    require_partials(draw, type, request.partial_type);
  }
  const dp::Kernel kernel{"linear",
                          {engine.policy.limits().max_group_threads},
                          {draw.between(1, 4), draw.between(1, 4)}};
  const auto plan = dp::plan_linear(engine.policy, request, engine.can.said_by(kernel));
  if (!plan) return Outcome::refused;

  const View x = engine.input("x", type, m * k);
  const View y = engine.output("y", Type::fp16, m * n);
  for (uint64_t first = 0; first < n; first += stored) {
    const uint64_t count = std::min(stored, n - first);
    const View weights = engine.input("weights", Type::fp16, count * k, 0, first / stored);
    for (uint64_t i = 0; i < m * count; ++i) {
      y.set(i / count * n + first + i % count, dot(x, i / count, weights, i % count, k, {0, k}));
    }
  }

  const Type wide = partials_of(type);
  const auto store = [&](const Call& call, uint64_t row, uint64_t column, uint64_t sum) {
    const Point extent = call.next.launch.extent;
    const Layout to = call.layout("y", {{m, n}, {1, 0}}, {extent.y, extent.x});
    call.tensor("y", Type::fp16).set(to.offset({row, column}), sum);
  };
  const auto partial = [](const Call& call, uint64_t row, uint64_t column, uint64_t split) {
    const Point extent = call.next.launch.extent;
    return (split * extent.y + row) * extent.x + column;
  };
  engine.kernels["linear"] = [&](const Call& call, Tile& tile) {
    tile.each_item([&](uint64_t column, uint64_t row, uint64_t split) {
      const uint64_t sum = dot(call.tensor("x", type), row, call.tensor("weights", Type::fp16),
                               column, k, {split * plan->k_per_split, plan->k_per_split});
      if (plan->split_k == 1) return store(call, row, column, sum);
      call.tensor("partials", wide).set(partial(call, row, column, split), sum);
    });
  };
  engine.kernels["sum"] = [&](const Call& call, Tile& tile) {
    tile.each_item([&](uint64_t column, uint64_t row, uint64_t /*z*/) {
      uint64_t sum = 0;
      for (uint64_t split = 0; split < plan->split_k; ++split) {
        sum += call.tensor("partials", wide)[partial(call, row, column, split)];
      }
      store(call, row, column, sum);
    });
  };
  return run(engine, *plan, plan->piece_count() > 1);
}

/// The kernel "count" of the sort, which deals out the tiles and pads the table.
inline void count_rows(const Call& call, const dp::Routing& routing,
                       const dp::ExpertTables& tables) {
  const auto words = [&](const char* name) { return call.tensor(name, Type::i32); };
  const uint64_t experts = routing.experts.value();
  const uint64_t tile_m = routing.tile_m.value();
  require(call.next.launch.shared_bytes >= experts * 4, "the counters have too little room");
  std::vector<uint64_t> counts(experts);
  for (uint64_t row = 0; row < tables.routed_rows; ++row) {
    ++counts.at(words("expert_ids")[row]);
  }
  uint64_t tiles = 0;
  for (uint64_t expert = 0; expert < experts; ++expert) {
    words("cursors").set(expert, tiles * tile_m);
    for (uint64_t row = 0; row < counts[expert]; row += tile_m) {
      words("tile_experts").set(tiles++, expert);
    }
  }
  words("tile_count").set(0, tiles);
  for (; tiles < tables.row_tiles; ++tiles) {
    words("tile_experts").set(tiles, experts);
  }
  for (uint64_t entry = 0; entry < tables.sorted_entries; ++entry) {
    words("sorted_rows").set(entry, tables.routed_rows);
  }
}

/// Sorts routed rows and multiplies them, as two plans with no barrier of the host's own between.
/// The sort is never cut, so the outcome tells whether the GEMM was.
inline Outcome experts(Draw& draw) {
  Engine engine{draw, draw_policy(draw, 2048)};
  const uint64_t tokens = draw.length(12);
  const uint64_t count = draw.between(2, 4);
  const uint64_t top_k = draw.between(1, 2);
  const uint64_t tile_m = draw.between(1, 3);
  const uint64_t n = draw.between(1, 5);
  const uint64_t k = draw.length(5);
  const dp::Routing routing{tokens, top_k, count, tile_m};
  const dp::Kernel kernel{
      "experts", {engine.policy.limits().max_group_threads}, {draw.between(2, 4)}};
  const auto sort = dp::plan_expert_sort(engine.policy, routing);
  const auto plan =
      dp::plan_expert_gemm(engine.policy, routing, {n, k}, engine.can.said_by(kernel));
  if (!sort || !plan) return Outcome::refused;

  const uint64_t rows = tokens * top_k;
  const View ids = engine.filled("expert_ids", Type::i32, rows,
                                 [&](uint64_t /*i*/) { return draw.below(count); });
  const View x = engine.input("x", Type::fp16, tokens * k);
  const View weights = engine.input("weights", Type::fp16, count * n * k);
  const View y = engine.output("y", Type::fp16, rows * n);
  for (uint64_t i = 0; i < rows * n; ++i) {
    y.set(i, dot(x, i / n / top_k, weights, ids[i / n] * n + i % n, k, {0, k}));
  }
  for (const auto& [name, entries] : {std::pair{"sorted_rows", sort->sorted_entries},
                                      {"tile_experts", sort->row_tiles},
                                      {"tile_count", 1}}) {
    engine.output(name, Type::i32, entries);
    engine.ignore(name);
  }

  engine.kernels["count"] = [&](const Call& call, Tile&) { count_rows(call, routing, *sort); };
  engine.kernels["scatter"] = [&](const Call& call, Tile& tile) {
    tile.each_item([&](uint64_t row, uint64_t /*y*/, uint64_t /*z*/) {
      const uint64_t expert = call.tensor("expert_ids", Type::i32)[row];
      const View cursors = call.tensor("cursors", Type::i32);
      call.tensor("sorted_rows", Type::i32).set(cursors[expert], row);
      cursors.add(expert, 1);
    });
  };
  engine.kernels["experts"] = [&](const Call& call, Tile& tile) {
    const uint64_t width = call.next.launch.extent.x;
    tile.each_item([&](uint64_t column, uint64_t row_tile, uint64_t /*z*/) {
      const uint64_t expert = call.tensor("tile_experts", Type::i32)[row_tile];
      for (uint64_t i = 0; expert != count && i < tile_m; ++i) {
        const uint64_t row = call.tensor("sorted_rows", Type::i32)[row_tile * tile_m + i];
        if (row == rows) continue;
        const uint64_t sum =
            dot(call.tensor("x", Type::fp16), row / top_k, call.tensor("weights", Type::fp16),
                expert * width + column, k, {0, k});
        call.tensor("y", Type::fp16).set(row * width + column, sum);
      }
    });
  };
  run_plan(*sort, engine);
  return run(engine, *plan, plan->piece_count() > 1);
}

}  // namespace simulated
