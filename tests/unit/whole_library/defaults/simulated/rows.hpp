// Simulates the reductions of rows.
#pragma once

#include <dispatchplan/ops/reduce.hpp>
#include <dispatchplan/ops/split_reduce.hpp>

#include "engine.hpp"

namespace simulated {

/// Sums each row, in as many passes as that takes.
inline Outcome reduce(Draw& draw) {
  Engine engine{draw, draw_policy(draw, 2048)};
  const uint64_t rows = draw.length(6);
  const uint64_t length = draw.length(draw.one_in(2) ? 40 : 300);
  dp::ReduceRequest request{rows, length};
  request.type = draw.type();
  require_partials(draw, request.type, request.partial_type);
  request.adds_remainders = engine.can.adds_remainders;
  request.takes_strides = engine.can.takes_strides;
  const auto plan = dp::plan_reduce(engine.policy, request);
  if (!plan) return Outcome::refused;

  const Type wide = partials_of(request.type);
  const View input = engine.input("input", request.type, rows * length);
  const View output = engine.output("output", wide, rows);
  for (uint64_t row = 0; row < rows; ++row) {
    output.set(row, 0);
    for (uint64_t i = 0; i < length; ++i) {
      output.add(row, input[row * length + i]);
    }
  }

  const auto pass = [&](const Call& call, Tile& tile) {
    const dp::Launch& launch = call.next.launch;
    const dp::TensorRange& from = call.next.tensors[0];
    const dp::TensorRange& to = call.next.tensors[1];
    const View items = call.tensor(from.name, call.next.part == 0 ? request.type : wide);
    const uint64_t from_stride = call.can.takes_strides ? from.strides[0] : launch.extent.x;
    const uint64_t to_stride = call.can.takes_strides ? to.strides[0] : launch.tiles.x;
    uint64_t sum = 0;
    tile.each_item(
        [&](uint64_t i, uint64_t row, uint64_t /*z*/) { sum += items[row * from_stride + i]; });
    call.tensor(to.name, wide).set(tile.index.y * to_stride + tile.index.x, sum);
  };
  engine.kernels = {{"reduce", pass}, {"reduce_partials", pass}};
  return run(engine, *plan, plan->launch_count() > plan->size());
}

/// Rows this short would never be split to fill a device, so some requests ask for splits.
inline dp::RowsRequest draw_rows(Draw& draw, const Abilities& can) {
  dp::RowsRequest request{draw.length(12), draw.between(1, 60), draw.type()};
  if (draw.one_in(2)) request.split = dp::splits::fixed_count(draw.between(2, 4));
  if (draw.one_in(4)) request.items_per_thread = 1;
  request.adds_remainders = can.adds_remainders;
  return request;
}

/// The items of a row that one group takes, as offsets into the input.
inline dp::Span<> split_of(const dp::RowsPlan& plan, uint64_t length, const Point& group) {
  const uint64_t first = group.y * plan.items_per_split;
  return {group.x * length + first, std::min(plan.items_per_split, length - first)};
}

/// The same in a piece of a row that was cut.
inline dp::Span<> split_of(const dp::RowsPlan& plan, const Call& call, const Point& group) {
  return split_of(plan, call.next.piece.shape[1], group);
}

struct MaximumAndSum {
  uint64_t maximum = 0;
  uint64_t sum = 0;

  MaximumAndSum(const View& maxima, const View& sums, dp::Span<> span) {
    for (uint64_t i = span.first; i < span.first + span.count; ++i) {
      maximum = std::max(maximum, maxima[i]);
      sum += sums[i];
    }
  }

  /// Stands in for the scaling of a softmax, since it needs both numbers too.
  void scale(const View& input, const View& output, dp::Span<> span) const {
    for (uint64_t i = span.first; i < span.first + span.count; ++i) {
      output.set(i, maximum - input[i] + sum);
    }
  }
};

inline Outcome softmax(Draw& draw) {
  Engine engine{draw, draw_policy(draw, 1024)};
  const dp::RowsRequest request = draw_rows(draw, engine.can);
  const auto plan = dp::plan_softmax(engine.policy, request);
  if (!plan) return Outcome::refused;

  const Type type = request.type;
  const Type wide = partials_of(type);
  const uint64_t length = request.length.value();
  const uint64_t count = request.rows.value() * length;
  const View input = engine.input("input", type, count);
  const View output = engine.output("output", type, count);
  for (uint64_t first = 0; first < count; first += length) {
    MaximumAndSum{input, input, {first, length}}.scale(input, output, {first, length});
  }

  engine.kernels["reduce"] = [&](const Call& call, Tile& tile) {
    const View items = call.tensor("input", type);
    const dp::Span<> row = split_of(*plan, length, tile.index);
    MaximumAndSum{items, items, row}.scale(items, call.tensor("output", type), row);
  };
  engine.kernels["split"] = [&](const Call& call, Tile& tile) {
    const View items = call.tensor("input", type);
    const MaximumAndSum part{items, items, split_of(*plan, length, tile.index)};
    call.tensor("maxima", wide).set(tile.index.x * plan->splits + tile.index.y, part.maximum);
    call.tensor("sums", wide).set(tile.index.x * plan->splits + tile.index.y, part.sum);
  };
  engine.kernels["combine"] = [&](const Call& call, Tile& tile) {
    const dp::Span<> parts = {tile.index.x * plan->splits, plan->splits};
    MaximumAndSum{call.tensor("maxima", wide), call.tensor("sums", wide), parts}.scale(
        call.tensor("input", type), call.tensor("output", type),
        split_of(*plan, length, tile.index));
  };
  engine.kernels["split_piece"] = [&](const Call& call, Tile& tile) {
    const View items = call.tensor("input", type);
    const MaximumAndSum part{items, items, split_of(*plan, call, tile.index)};
    const uint64_t place = tile.index.x * call.next.launch.extent.y + tile.index.y;
    call.tensor("maxima", wide).set(place, part.maximum);
    call.tensor("sums", wide).set(place, part.sum);
  };
  engine.kernels["combine_piece"] = [&](const Call& call, Tile& tile) {
    const dp::Span<> parts = {tile.index.x * plan->splits, plan->splits};
    MaximumAndSum{call.tensor("maxima", wide), call.tensor("sums", wide), parts}.scale(
        call.tensor("input", type), call.tensor("output", type), split_of(*plan, call, tile.index));
  };
  return run(engine, *plan, plan->piece_count() > 1);
}

/// Stores the k best of some candidates, which are pairs of a value and an index, from entry
/// `place * k` on. Among equal values the lowest index wins, so the padding never does.
template <class Candidate>
void store_best(uint64_t k, dp::Span<> span, const Candidate& candidate, const View& values,
                const View& indices, uint64_t place) {
  std::vector<std::pair<uint64_t, uint64_t>> all(k, {0, INT32_MAX});
  for (uint64_t i = span.first; i < span.first + span.count; ++i) {
    all.push_back(candidate(i));
  }
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : a.second < b.second;
  });
  for (uint64_t i = 0; i < k; ++i) {
    values.set(place * k + i, all[i].first);
    indices.set(place * k + i, all[i].second);
  }
}

/// Finds the k largest items of each row. A k of 1 is planned as an argmax.
inline Outcome largest(Draw& draw, uint64_t k) {
  Engine engine{draw, draw_policy(draw, 1024)};
  const dp::RowsRequest request = draw_rows(draw, engine.can);
  const auto plan =
      k == 1 ? dp::plan_argmax(engine.policy, request) : dp::plan_top_k(engine.policy, request, k);
  if (!plan) return Outcome::refused;

  const Type type = request.type;
  const uint64_t rows = request.rows.value();
  const uint64_t length = request.length.value();
  const auto items_of = [length](const View& items) {
    return [length, items](uint64_t i) { return std::pair{items[i], i % length}; };
  };
  const View input = engine.input("input", type, rows * length);
  const View values = engine.output("values", type, rows * k);
  const View indices = engine.output("indices", Type::i32, rows * k);
  for (uint64_t row = 0; row < rows; ++row) {
    store_best(k, {row * length, length}, items_of(input), values, indices, row);
  }

  const auto search = [&](const char* values_name, const char* indices_name) {
    return [&, values_name, indices_name](const Call& call, Tile& tile) {
      store_best(k, split_of(*plan, length, tile.index), items_of(call.tensor("input", type)),
                 call.tensor(values_name, type), call.tensor(indices_name, Type::i32),
                 tile.index.x * plan->splits + tile.index.y);
    };
  };
  engine.kernels["reduce"] = search("values", "indices");
  engine.kernels["split"] = search("partial_values", "partial_indices");
  engine.kernels["split_piece"] = [&](const Call& call, Tile& tile) {
    const dp::Piece& piece = call.next.piece;
    const auto item = [&](uint64_t i) {
      return std::pair{call.tensor("input", type)[i], piece.first[1] + i % piece.shape[1]};
    };
    store_best(k, split_of(*plan, call, tile.index), item, call.tensor("partial_values", type),
               call.tensor("partial_indices", Type::i32),
               tile.index.x * call.next.launch.extent.y + tile.index.y);
  };
  engine.kernels["combine"] = [&](const Call& call, Tile& tile) {
    const auto partial = [&](uint64_t i) {
      return std::pair{call.tensor("partial_values", type)[i],
                       call.tensor("partial_indices", Type::i32)[i]};
    };
    store_best(k, {tile.index.x * plan->splits * k, plan->splits * k}, partial,
               call.tensor("values", type), call.tensor("indices", Type::i32), tile.index.x);
  };
  return run(engine, *plan, plan->piece_count() > 1);
}

inline Outcome argmax(Draw& draw) { return largest(draw, 1); }
inline Outcome top_k(Draw& draw) { return largest(draw, draw.between(2, 4)); }

}  // namespace simulated
