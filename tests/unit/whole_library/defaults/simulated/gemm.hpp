// Simulates a GEMM with each kind of split.
#pragma once

#include <dispatchplan/ops/gemm/plan.hpp>

#include "engine.hpp"

namespace simulated {

/// The kernels of one GEMM. They take the piece's batch, M and N as their sizes.
struct GemmKernels {
  const dp::GemmRequest& request;
  const dp::GemmKernel& kernel;
  const dp::GemmPlan& plan;
  Layout a;
  Layout b;
  Layout c;
  Type type = request.a.type;
  Type wide = partials_of(type);
  uint64_t tile_m = kernel.tile_m.value();
  uint64_t tile_n = kernel.tile_n.value();

  /// The batch entry, the row and the column of a group's tile, and its slice of K.
  [[nodiscard]] dp::Dims place_of(const Point& id, uint64_t tiles_n) const {
    if (request.grid == dp::GemmGrid::flat) return {id.z, id.x / tiles_n, id.x % tiles_n, id.y};
    const bool is_m_n = request.grid == dp::GemmGrid::m_n;
    return {id.z / plan.split_k, is_m_n ? id.x : id.y, is_m_n ? id.y : id.x, id.z % plan.split_k};
  }

  void multiply(const Call& call, Tile& tile) const {
    const dp::Dims& piece = call.next.piece.shape;
    const uint64_t tiles_n = ceiling(piece[2], tile_n);
    const dp::Dims place = place_of(tile.index, tiles_n);
    const uint64_t slice = place[3];
    const uint64_t lock = (place[0] * ceiling(piece[1], tile_m) + place[1]) * tiles_n + place[2];
    const bool is_serial = plan.split_k > 1 && kernel.split == dp::GemmSplit::serial;
    tile.is_blocked = is_serial && call.tensor("locks", Type::i32)[lock] != slice;
    if (tile.is_blocked) return;

    const Layout in_a = call.layout("a", a, {piece[0], piece[1], a.shape[2]});
    const Layout in_b = call.layout("b", b, {piece[0], piece[2], b.shape[2]});
    const dp::Span<> depth = plan.k_slice(slice);
    for (uint64_t i = 0; i < tile_m * tile_n; ++i) {
      const dp::Dims at = {place[0], place[1] * tile_m + i / tile_n,
                           place[2] * tile_n + i % tile_n};
      if (at[1] >= piece[1] || at[2] >= piece[2]) continue;
      uint64_t sum = 0;
      for (uint64_t k = depth.first; k < depth.first + depth.count; ++k) {
        sum += call.tensor("a", type)[in_a.offset({at[0], at[1], k})] *
               call.tensor("b", type)[in_b.offset({at[0], at[2], k})];
      }
      if (is_serial) {
        pass_on(call, at, slice, lock * tile_m * tile_n + i, sum);
      } else {
        store(call, at, slice, sum);
      }
    }
    if (is_serial) call.tensor("locks", Type::i32).set(lock, slice + 1);
  }

  void sum_partials(const Call& call, const Tile& tile) const {
    const dp::Dims piece = {call.next.piece.shape.begin(), call.next.piece.shape.begin() + 3};
    tile.each_item([&](uint64_t i, uint64_t /*y*/, uint64_t /*z*/) {
      uint64_t sum = 0;
      for (uint64_t slice = 0; slice < plan.split_k; ++slice) {
        sum += call.tensor("partials", wide)[slice * call.next.launch.extent.x + i];
      }
      call.tensor("c", type).set(offset_in_c(call, coordinates(i, piece)), sum);
    });
  }

 private:
  [[nodiscard]] uint64_t offset_in_c(const Call& call, const dp::Dims& at) const {
    return call.layout("c", c, call.next.piece.shape).offset(at);
  }

  void store(const Call& call, const dp::Dims& at, uint64_t slice, uint64_t sum) const {
    const dp::Dims& piece = call.next.piece.shape;
    if (plan.split_k == 1) {
      call.tensor("c", type).set(offset_in_c(call, at), sum);
    } else if (request.reduction == dp::ReductionOrder::atomic) {
      call.tensor("c", type).add(offset_in_c(call, at), sum);
    } else {
      const uint64_t row = (slice * piece[0] + at[0]) * piece[1] + at[1];
      call.tensor("partials", wide).set(row * piece[2] + at[2], sum);
    }
  }

  // Adds to the running sum of a serial split, which the last slice stores in C.
  void pass_on(const Call& call, const dp::Dims& at, uint64_t slice, uint64_t entry,
               uint64_t sum) const {
    const View running = call.tensor("partials", wide);
    running.set(entry, sum + (slice == 0 ? 0 : running[entry]));
    if (slice + 1 == plan.split_k)
      call.tensor("c", type).set(offset_in_c(call, at), running[entry]);
  }
};

/// Stores a matrix as `draw_layout` does, and says so in its operand.
inline Layout draw_operand(Draw& draw, dp::GemmOperand& operand, const dp::Dims& shape) {
  operand.transposed = draw.one_in(8);
  const uint64_t gap = draw.one_in(8) ? draw.between(1, 4) : 0;
  if (gap != 0) operand.leading_elements = shape[operand.transposed ? 1 : 2] + gap;
  return {shape, operand.transposed ? dp::Dims{1, 2, 0} : dp::Dims{2, 1, 0}, gap};
}

inline Outcome gemm(Draw& draw, dp::ReductionOrder reduction, dp::GemmSplit split) {
  Engine engine{draw, draw_policy(draw, 512)};
  const uint64_t batch = draw.one_in(2) ? 1 : draw.between(2, 4);
  const uint64_t m = draw.one_in(6) ? 1 : draw.length(10);
  const uint64_t n = draw.between(1, 8);
  const uint64_t k = draw.length(8);
  dp::GemmRequest request{m, n, k, reduction};
  if (reduction != dp::ReductionOrder::none) request.split_k = draw.between(2, 3);
  request.batch = batch;
  request.grid = static_cast<dp::GemmGrid>(draw.below(3));
  const Type type = request.a.type = request.b.type = request.c.type = draw.type();
  require_partials(draw, type, request.partial_type);
  request.has_zero_kernel = engine.can.has_zero_kernel;
  const Layout in_a = draw_operand(draw, request.a, {batch, m, k});
  const Layout in_b = draw_operand(draw, request.b, {batch, n, k});
  const Layout in_c = draw_operand(draw, request.c, {batch, m, n});
  dp::GemmKernel kernel{draw.between(1, 4), draw.between(2, 4), draw.between(1, 2)};
  kernel.threads = engine.policy.limits().max_group_threads;
  kernel.split = split;
  kernel.adds_remainders = engine.can.adds_remainders;
  kernel.takes_strides = engine.can.takes_strides;
  const auto plan = dp::plan_gemm(engine.policy, request, kernel);
  if (!plan) return Outcome::refused;

  const View a = engine.input("a", type, in_a.elements());
  const View b = engine.input("b", type, in_b.elements());
  const View c = engine.output("c", type, in_c.elements());
  for (uint64_t i = 0; i < batch * m * n; ++i) {
    const dp::Dims at = coordinates(i, in_c.shape);
    uint64_t sum = 0;
    for (uint64_t j = 0; j < k; ++j) {
      sum += a[in_a.offset({at[0], at[1], j})] * b[in_b.offset({at[0], at[2], j})];
    }
    c.set(in_c.offset(at), sum);
  }

  const GemmKernels kernels{request, kernel, *plan, in_a, in_b, in_c};
  engine.kernels["gemm"] = [&](const Call& call, Tile& tile) { kernels.multiply(call, tile); };
  engine.kernels["sum"] = [&](const Call& call, Tile& tile) { kernels.sum_partials(call, tile); };
  add_zero_kernel(engine, split == dp::GemmSplit::serial ? Type::i32 : type);
  return run(engine, *plan, plan->size() > 1);
}

inline Outcome unsplit_gemm(Draw& draw) {
  return gemm(draw, dp::ReductionOrder::none, dp::GemmSplit::parallel);
}

inline Outcome atomic_gemm(Draw& draw) {
  return gemm(draw, dp::ReductionOrder::atomic, dp::GemmSplit::parallel);
}

inline Outcome ordered_gemm(Draw& draw) {
  return gemm(draw, dp::ReductionOrder::ordered, dp::GemmSplit::parallel);
}

inline Outcome serial_gemm(Draw& draw) {
  return gemm(draw, dp::ReductionOrder::ordered, dp::GemmSplit::serial);
}

}  // namespace simulated
