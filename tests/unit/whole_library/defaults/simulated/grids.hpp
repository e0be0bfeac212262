// Simulates a plain grid, an indirect one, some problems, and an elementwise kernel.
#pragma once

#include <dispatchplan/ops/elementwise.hpp>
#include <dispatchplan/planner/indirect.hpp>

#include "engine.hpp"

namespace simulated {

/// Adds 1 to each item. The plan knows no tensor, so the host moves the pointer by the base. The
/// kernel strides by its own extent, unless its tile has several rows.
template <class Planner>
Outcome without_tensors(Draw& draw, const Planner& planner) {
  Engine engine{draw, draw_policy(draw, 256)};
  engine.can = {};
  const Layout whole{{draw.between(1, 3), draw.between(1, 5), draw.length(30)}, {2, 1, 0}};
  const uint64_t threads = engine.policy.limits().max_group_threads;
  const bool has_rows = threads == 4 && draw.one_in(2);
  const dp::Sizes items = {whole.shape[2], whole.shape[1], whole.shape[0]};
  const dp::Sizes group = has_rows ? dp::Sizes{2, 2} : dp::Sizes{threads};
  const auto plan = planner(engine.policy, items, group);
  if (!plan) return Outcome::refused;

  const View y = engine.input("y", Type::fp32, whole.elements());
  for (uint64_t i = 0; i < whole.elements(); ++i) {
    y.add(i, 1);
  }
  engine.kernels[""] = [&](const Call& call, Tile& tile) {
    const Point base = call.next.launch.base;
    const Point extent = call.next.launch.extent;
    const View moved =
        engine.pointer("y", Type::fp32).from(whole.offset({base.z, base.y, base.x}) * 4);
    const Layout own = has_rows ? whole : whole.assumed_for({extent.z, extent.y, extent.x});
    tile.each_item(
        [&](uint64_t i, uint64_t j, uint64_t k) { moved.add(own.offset({k, j, i}), 1); });
  };
  return run(engine, *plan, dp::launches(*plan).size() > 1);
}

inline Outcome dispatch(Draw& draw) {
  return without_tensors(draw, [](const dp::Policy& policy, dp::Sizes items, dp::Sizes group) {
    return policy.plan_dispatch(items, group);
  });
}

inline Outcome bare_problem(Draw& draw) {
  return without_tensors(draw, [](const dp::Policy& policy, dp::Sizes items, dp::Sizes group) {
    return dp::plan_problem(policy, dp::Problem{dp::Kernel{"", group, group}, items});
  });
}

/// Adds 1 to as many items as the device has counted. The job is never cut, so the outcome tells
/// whether its grid has several rows.
inline Outcome indirect(Draw& draw) {
  const dp::Policy drawn = draw_policy(draw, 1024);
  const dp::Oversize strategy = draw.one_in(2) ? dp::Fold : drawn.oversize();
  Engine engine{draw, dp::Policy{drawn.limits(), drawn.index_width(), strategy}};
  engine.can = {};
  const uint64_t most = draw.length(60);
  const uint64_t threads = engine.policy.limits().max_group_threads;
  const dp::Tensor items = dp::updates("y", Type::fp32, {most}, {dp::along_x});
  const auto largest =
      dp::plan_problem(engine.policy, dp::Problem{{"add", {threads}, {threads}}, {most}, {items}});
  const auto plan = dp::plan_indirect(largest);
  if (!plan) return Outcome::refused;

  const uint64_t count = draw.between(0, most);
  const View y = engine.input("y", Type::fp32, most);
  for (uint64_t i = 0; i < count; ++i) {
    y.add(i, 1);
  }
  engine.kernels["add"] = [&](const Call& call, Tile& tile) {
    tile.each_item([&](uint64_t i, uint64_t /*y*/, uint64_t /*z*/) {
      call.tensor("y", Type::fp32).add(i, 1);
    });
  };

  // The launch that the device makes of the host's. One without groups does nothing.
  struct Counted {
    dp::KernelLaunch next = {};
    [[nodiscard]] uint64_t launch_count() const { return next.launch.groups.x == 0 ? 0 : 1; }
    [[nodiscard]] dp::KernelLaunch launch_at(uint64_t /*i*/) const { return next; }
  } counted;
  const auto tiles = dp::as_index<std::uint32_t>(ceiling(count, threads));
  require(tiles <= plan->max_tiles, "the device has more tiles than the plan allows");
  if (plan->max_tiles != 0) counted.next = dp::launches(*largest)[0];
  dp::Launch& launch = counted.next.launch;
  launch.extent.x = count;
  launch.tiles.x = tiles;
  launch.groups = dp::indirect_groups(tiles, plan->max_groups);
  return run(engine, counted, launch.groups.x < tiles);
}

/// A start for a tensor, which is now and then at no offset that can be bound.
inline uint64_t draw_offset(Draw& draw, Type type) {
  return draw.one_in(8) ? draw.between(1, 9) * bytes_of(type) : draw.among<uint64_t>({0, 0, 32});
}

/// One kernel adds a bias to x, into the workspace. The next copies that within the workspace, at
/// times with each row reversed. The last adds the copy to y, and also the number of its row if it
/// takes a base.
inline Outcome problem(Draw& draw) {
  Engine engine{draw, draw_policy(draw, 512)};
  const Type type = draw.type();
  const dp::Dims shape = {draw.between(1, 3), draw.length(8), draw.between(1, 12)};
  const Layout x_layout = draw_layout(draw, shape);
  const Layout y_layout = draw_layout(draw, shape);
  const uint64_t offset = draw_offset(draw, type);
  const uint64_t threads = engine.policy.limits().max_group_threads;
  const dp::Sizes tile_items = {draw.between(1, 4), draw.between(1, 2)};
  const bool reverses = draw.one_in(4);

  dp::Problem job;
  const dp::Along entry = job.add_axis(shape[0]);
  const dp::Along row = job.add_axis(shape[1]);
  const dp::Along column = job.add_axis(shape[2]);
  const dp::Tensor sums = dp::writes("sums", type, shape, {entry, row, column}).in_workspace();
  job.add_kernel(engine.can.said_by({"bias", {threads}, tile_items}), {column}, {row}, {entry});
  job.add_tensors({dp::reads("x", type, shape, {entry, row, column})
                       .with_strides(x_layout.strides)
                       .with_offset_bytes(offset),
                   dp::reads("bias", type, {shape[2]}, {column}), sums});
  const dp::Tensor copy = dp::writes("copy", type, shape, {entry, row, column}).in_workspace();
  job.add_kernel(engine.can.said_by({"copy", {threads}, tile_items}), {column}, {row}, {entry});
  job.add_tensors(
      {dp::reads("sums", type, shape, {entry, row, reverses ? dp::whole : column}).in_workspace(),
       copy});
  job.add_kernel(engine.can.said_by({"add", {threads}, tile_items}), {column}, {row}, {entry});
  job.add_tensors(
      {copy.with_access(dp::Access::read),
       dp::updates("y", type, shape, {entry, row, column}).with_strides(y_layout.strides)});
  const auto plan = dp::plan_problem(engine.policy, job);
  if (!plan) return Outcome::refused;

  const uint64_t per_row = engine.can.takes_base ? 1 : 0;
  const View x = engine.input("x", type, x_layout.elements(), offset);
  const View bias = engine.input("bias", type, shape[2]);
  const View y = engine.input("y", type, y_layout.elements());
  for (uint64_t i = 0; i < shape[0] * shape[1] * shape[2]; ++i) {
    const dp::Dims at = coordinates(i, shape);
    const dp::Dims from = {at[0], at[1], reverses ? shape[2] - 1 - at[2] : at[2]};
    y.add(y_layout.offset(at), x[x_layout.offset(from)] + bias[from[2]] + at[1] * per_row);
  }

  const auto piece_of = [](const Call& call) {
    const Point extent = call.next.launch.extent;
    return Layout{{extent.z, extent.y, extent.x}, {2, 1, 0}};
  };
  engine.kernels["bias"] = [&](const Call& call, Tile& tile) {
    const Layout piece = piece_of(call);
    const Layout from = call.layout("x", x_layout, piece.shape);
    tile.each_item([&](uint64_t i, uint64_t j, uint64_t k) {
      const uint64_t sum =
          call.tensor("x", type)[from.offset({k, j, i})] + call.tensor("bias", type)[i];
      call.tensor("sums", type).set(piece.offset({k, j, i}), sum);
    });
  };
  engine.kernels["copy"] = [&](const Call& call, Tile& tile) {
    const Layout piece = piece_of(call);
    tile.each_item([&](uint64_t i, uint64_t j, uint64_t k) {
      const uint64_t from = piece.offset({k, j, reverses ? piece.shape[2] - 1 - i : i});
      call.tensor("copy", type).set(piece.offset({k, j, i}), call.tensor("sums", type)[from]);
    });
  };
  engine.kernels["add"] = [&](const Call& call, Tile& tile) {
    const Layout piece = piece_of(call);
    const Layout to = call.layout("y", y_layout, piece.shape);
    tile.each_item([&](uint64_t i, uint64_t j, uint64_t k) {
      const uint64_t sum = call.tensor("copy", type)[piece.offset({k, j, i})];
      call.tensor("y", type).add(to.offset({k, j, i}), sum + (call.base().y + j) * per_row);
    });
  };
  return run(engine, *plan, plan->piece_count() > 1);
}

/// Adds the first operand and three times the second, which may be broadcast, to the third.
inline Outcome elementwise(Draw& draw) {
  Engine engine{draw, draw_policy(draw, 512)};
  const dp::Dims shape = {draw.between(1, 3), draw.length(8), draw.between(1, 16)};
  Layout layouts[] = {draw_layout(draw, shape), {shape, {2, 1, 0}}, draw_layout(draw, shape)};
  if (draw.one_in(3)) layouts[1].strides = {0, 0, 1};
  dp::ElementwiseRequest request;
  request.shape = shape;
  for (const Layout& layout : layouts) {
    const Type type = draw.type();
    request.operands.push_back({type, draw_offset(draw, type), layout.strides});
  }
  request.adds_remainders = engine.can.adds_remainders;
  request.takes_strides = engine.can.takes_strides;
  const auto plan = dp::plan_elementwise(engine.policy, request);
  if (!plan) return Outcome::refused;

  const char* const names[] = {"0", "1", "2"};
  View views[3];
  for (uint32_t o = 0; o < 3; ++o) {
    const dp::ElementwiseOperand& operand = request.operands[o];
    views[o] =
        engine.input(names[o], operand.type, layouts[o].elements(), operand.offset_bytes.value());
  }
  for (uint64_t i = 0; i < shape[0] * shape[1] * shape[2]; ++i) {
    const dp::Dims at = coordinates(i, shape);
    views[2].add(layouts[2].offset(at),
                 views[0][layouts[0].offset(at)] + 3 * views[1][layouts[1].offset(at)]);
  }

  engine.kernels["elementwise"] = [&](const Call& call, Tile& tile) {
    require(call.next.launch.base.x == 0, "a launch has a base, though its ranges have moved");
    const dp::Dims& piece = call.next.piece.shape;
    std::vector<Layout> merged;
    View bound[3];
    for (uint32_t o = 0; o < 3; ++o) {
      Layout whole{plan->shape, {}};
      whole.strides = plan->strides[o];
      merged.push_back(call.layout(names[o], whole, piece));
      bound[o] = call.tensor(names[o], request.operands[o].type);
    }
    tile.each_item([&](uint64_t i, uint64_t /*y*/, uint64_t /*z*/) {
      const dp::Dims at = coordinates(i, piece);
      bound[2].add(merged[2].offset(at),
                   bound[0][merged[0].offset(at)] + 3 * bound[1][merged[1].offset(at)]);
    });
  };
  return run(engine, *plan, plan->size() > 1);
}

}  // namespace simulated
