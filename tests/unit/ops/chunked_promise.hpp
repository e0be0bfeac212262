// The promise for both chunked planners.
#pragma once

#include <dispatchplan/compat/ascend_tiling.hpp>
#include <dispatchplan/text/operators.hpp>
#include <map>
#include <string>

#include "abilities.hpp"

namespace promise {

inline dp::ChunkedShape draw_chunked(Source& source) {
  const dp::Size key_heads = source.size(1, 16);
  return {source.one_in(64) ? 0 : source.magnitude(17),
          source.one_in(32) ? 0 : source.magnitude(18),
          key_heads * source.size(1, 4),
          source.magnitude(9),
          source.magnitude(9),
          source.maybe(key_heads),
          source.power_of_two(4, 6)};
}

inline bool has_state(const dp::ChunkedShape& shape) {
  return times(wide(shape.batch), wide(shape.value_heads), wide(shape.dv)) != 0;
}

/// The scratch bytes of the Ascend kernel, as its table of buffers gives them.
inline Wide scratch_bytes(Wide c, Wide k, Wide v, bool overlaid) {
  const auto bytes = [](Wide elements) { return padded(elements * 4, 32); };
  const Wide scores_and_state =
      overlaid ? std::max(bytes(c * c), bytes(k * v)) : bytes(c * c) + bytes(k * v);
  return 2 * bytes(c * k) + bytes(c * c) + 2 * bytes(c * v) + scores_and_state + 2 * bytes(c) +
         c * 4 + bytes(std::max({k, c, v})) + bytes(std::max(k, c));
}

inline Outcome ascend(Source& source) {
  dp::Limits limits = source.one_in(4) ? source.limits() : dp::devices::ascend_910b;

  if (source.one_in(2)) limits.max_shared_bytes = source.size(40000, 300000).unchecked();
  const dp::Policy policy = with_any_offsets(
      source, dp::Policy{limits, source.choice(dp::IndexWidth::i64), source.choice(dp::Split)});
  dp::AscendRequest request{draw_chunked(source), source.size(0, 200000), source.magnitude(26)};
  if (!source.one_in(64))
    request.reserve_bytes = source.size(0, 1 << 19) * (source.wild() ? 1 : 32);
  const bool overlay = source.one_in(2);
  const auto plan = dp::plan_ascend_chunked(policy, request, dp::DeltaRuleFootprint{overlay});
  checked(source, policy, plan);
  PROMISE(plan.value_or({}).empty() ==
          !(plan && has_state(request.shape) && request.shape.tokens != 0));
  if (!plan) return Outcome::refused;
  PROMISE(request.reserve_bytes.ok() && (plan->dims.batch != 0 || plan->dims.tokens == 0));
  if (plan->empty()) return Outcome::skipped;

  const dp::ChunkedDims& dims = plan->dims;
  const Wide reserve = wide(request.reserve_bytes);
  const Wide heads = Wide{dims.batch} * dims.value_heads;
  const Wide state = heads * dims.dk * padded(dims.dv, 8);
  PROMISE(plan->num_chunks == ceiling(dims.tokens, dims.chunk) &&
          dims.tokens + plan->pad_size == padded(dims.tokens, dims.chunk));
  PROMISE(plan->align_k >= dims.dk && plan->v_tile_count == ceiling(dims.dv, plan->v_step) &&
          plan->items == heads * plan->v_tile_count);
  PROMISE(plan->queue_bytes == Wide{2} * plan->v_step * std::max(plan->align_k, dims.chunk));
  PROMISE(plan->scratch_bytes == scratch_bytes(dims.chunk, plan->align_k, plan->v_step,
                                               overlay || plan->v_step >= dims.dv));
  PROMISE(plan->scratch_bytes <= plan->rest_bytes &&
          plan->rest_bytes + plan->queue_bytes == limits.max_shared_bytes);
  PROMISE(plan->on_chip().total_bytes == plan->queue_bytes + plan->scratch_bytes);
  PROMISE(plan->block_dim == std::min(plan->items, limits.cores) && plan->dispatch.size() == 1 &&
          plan->dispatch[0].groups.x == plan->block_dim);
  PROMISE(plan->state_row_elements == padded(dims.dv, 8));
  PROMISE(plan->state_bytes == state * 4 &&
          plan->required_bytes ==
              reserve + state * 4 + wide(request.per_core_bytes) * plan->block_dim);
  PROMISE(plan->workspace_bytes ==
          padded(std::max<Wide>(plan->required_bytes, wide(request.floor_bytes)),
                 limits.binding_granule_bytes));
  PROMISE(plan->workspace().total_bytes == plan->workspace_bytes &&
          plan->workspace().required_bytes == plan->required_bytes);
  PROMISE(plan->reserve_bytes == reserve && plan->workspace().regions[0].offset_bytes == reserve &&
          plan->workspace().regions[1].offset_bytes == reserve + plan->state_bytes);
  PROMISE(
      counts_offsets(policy, std::max(state, padded(dims.tokens, dims.chunk) * dims.value_heads *
                                                 std::max(dims.dk, dims.dv))));
  dispatched(source, policy, plan->dispatch, {plan->block_dim});
  PROMISE(plan->launch_count() == 1 && same(plan->launch_at(0).launch, plan->dispatch[0]));
  const dp::KernelLaunch shown = plan->launch_at(0);
  PROMISE(shown.part == 0 && same(shown.piece.first, {0}) &&
          same(shown.piece.shape, {plan->items}));
  PROMISE(volume(shown.launch.group_size) == 1 && volume(shown.launch.tile) == 1);
  const auto data = dp::to_tiling_data(*plan, {});
  PROMISE(!data || (data->t == dims.tokens && data->b == dims.batch &&
                    data->ub_cal_size == limits.max_shared_bytes));
  return plan->v_tile_count == 1 ? Outcome::whole : Outcome::cut;
}

/// A packed batch of a few sequences, whose tables are checked entry by entry.
inline dp::Result<dp::ChunkedPlan> plan_exactly(Source& source, const dp::Policy& policy,
                                                dp::ChunkedRequest& request) {
  int cu_seqlens[9] = {};
  int offsets[9] = {};
  int indices[128] = {};
  const uint64_t batch = source.below(9);
  for (uint64_t i = 0; i < batch; ++i) {
    cu_seqlens[i + 1] = source.wild()
                            ? dp::narrow<int>(source.raw()).value_or(0)
                            : cu_seqlens[i] % 1000000 + static_cast<int>(source.below(130));
  }
  request.shape.batch = batch;
  request.shape.tokens = source.wild() ? source.magnitude(10) : cu_seqlens[batch];
  const auto plan = dp::plan_chunked(
      policy, request, dp::ChunkTables<int>{cu_seqlens, batch + 1, offsets, 9, indices, 128});
  Wide next = 0;
  for (uint64_t i = 0; plan && i < batch; ++i) {
    PROMISE(offsets[i] == next && cu_seqlens[i] <= cu_seqlens[i + 1]);
    for (Wide chunk = 0; chunk * plan->dims.chunk < cu_seqlens[i + 1] - cu_seqlens[i];
         ++chunk, ++next) {
      PROMISE(indices[2 * next] == Wide{i} && indices[2 * next + 1] == chunk);
    }
  }
  PROMISE(offsets[batch] == next && (!plan || (plan->num_chunks == next && !plan->is_bound)));
  return plan;
}

/// The extents of a convention's seven steps, and the columns of its FP32 A, as the manual's tables
/// give them. A step that the convention lacks has no items.
struct ChunkedSteps {
  dp::Xyz<Wide> zero, gate, kkt, solve, wu, scan, output;
  Wide fp32_columns = 0;
};

inline ChunkedSteps expected_steps(const dp::ChunkedRequest& request, const dp::ChunkedPlan& plan) {
  using Convention = dp::ChunkedConvention;
  const dp::ChunkedDims& dims = plan.dims;
  const Wide chunks = plan.num_chunks;
  const Wide states = Wide{dims.batch} * dims.value_heads;
  const Wide heads = request.packed ? dims.value_heads : states;
  const dp::Xyz<Wide> both = {chunks, heads};
  ChunkedSteps steps = {{0},
                        both,
                        {0},
                        both,
                        both,
                        {ceiling(dims.dv, wide(request.scan_v_tile)) * states},
                        {dims.dv, chunks, heads}};
  if (request.convention == Convention::plain) return steps;
  PROMISE(dims.dk <= 256 && (dims.chunk == 16 || dims.chunk == 32 || dims.chunk == 64));
  if (request.convention != Convention::fla_0_6_1 || dims.chunk == 16) {
    PROMISE(request.has_zero_kernel);
    steps.zero = {heads * dims.tokens * dims.chunk};
  }
  if (request.convention == Convention::fla_0_5) {
    steps.scan = {dims.dv, states};
  } else {
    steps.gate = {chunks * heads};
    steps.output = {ceiling(dims.dv, wide(request.output_v_tile)) * chunks, heads};
  }
  if (request.convention == Convention::fla_0_6_1 && dims.chunk == 64) {
    steps.solve = {2 * chunks * heads};
    steps.wu = {chunks * heads};
    steps.fp32_columns = 32;
  } else if (request.convention == Convention::fla_0_6_1 && dims.chunk == 32) {
    steps.solve = {chunks * heads};
  } else if (dims.chunk != 64) {
    steps.kkt = both;
    steps.fp32_columns = dims.chunk;
  }
  return steps;
}

/// Checks that a launch without a base covers whole sequences of its step's `extent`, and binds
/// just their part of each tensor.
inline void moves_by_sequences(const dp::Limits& device, const dp::ChunkedRequest& request,
                               const dp::ChunkedPlan& plan, const dp::KernelLaunch& next,
                               const dp::Xyz<Wide>& extent) {
  const dp::ChunkedDims& dims = plan.dims;
  const int axis = same_name(next.kernel, "scan") ? 0 : (same_name(next.kernel, "output") ? 2 : 1);
  const Wide each = extent[axis] / dims.batch;
  const Wide first = next.piece.first[axis];
  const Wide count = next.launch.extent[axis];
  PROMISE(!request.packed && first % each == 0 && count % each == 0);
  PROMISE(volume(next.launch.extent) * extent[axis] == volume(extent) * count);
  const Wide bits = dp::bits_of(request.input_type);
  const Wide rows = Wide{dims.tokens} * dims.value_heads;
  const Wide state = Wide{dims.value_heads} * dims.dk * dims.dv;
  const Wide keys = Wide{dims.tokens} * dims.key_heads * dims.dk * bits;
  const Wide values = rows * dims.dv * bits;
  const std::map<std::string, Wide> sequence_bits = {{"q", keys},
                                                     {"k", keys},
                                                     {"v", values},
                                                     {"beta", rows * bits},
                                                     {"gates", rows * 32},
                                                     {"gate_sums", rows * 32},
                                                     {"a", rows * dims.chunk * bits},
                                                     {"w", rows * dims.dk * bits},
                                                     {"u", values},
                                                     {"new_v", values},
                                                     {"h", plan.num_chunks * state * bits},
                                                     {"final_state", state * 32},
                                                     {"output", values}};
  for (const dp::TensorRange& range : next.tensors) {
    const Wide sequence = sequence_bits.at(range.name);
    spans(device, range, first / each * sequence, count / each * sequence);
  }
}

inline Outcome chunked(Source& source) {
  const dp::Policy given = draw_policy(source);
  dp::ChunkedRequest request{draw_chunked(source), source.one_in(2),
                             source.choice(dp::ElementType::fp64), source.power_of_two(5, 6),
                             source.power_of_two(5, 7)};
  const bool names_convention = !source.one_in(64);
  if (names_convention)
    request.convention = source.one_in(3) ? source.choice(dp::ChunkedConvention::fla_0_6_1)
                                          : dp::ChunkedConvention::plain;
  request.takes_base = source.one_in(2);
  request.has_zero_kernel = !source.one_in(8);
  dp::ChunkedKernel zero_kernel;
  dp::ChunkedKernel* const kernels[] = {
      &zero_kernel,       &request.gate_kernel, &request.kkt_kernel,   &request.solve_kernel,
      &request.wu_kernel, &request.scan_kernel, &request.output_kernel};
  const uint64_t pinned = source.below(7);
  *kernels[pinned] = {source.size(1, 128), pinned == 0 ? 0 : source.size(0, 1024)};
  request.zero_group_size = zero_kernel.group_size;
  const bool is_exact = request.packed && source.one_in(2);
  const auto plan =
      is_exact ? plan_exactly(source, given, request) : dp::plan_chunked(given, request);
  // The kernels of flash-linear-attention take each grid whole, whatever the caller's strategy is.
  const bool is_whole = plan && request.convention != dp::ChunkedConvention::plain;
  const dp::Policy policy = is_whole ? dp::Policy{given.limits(), given.index_width()} : given;
  checked(source, policy, plan);
  PROMISE(plan.value_or({}).empty() == !(plan && has_state(request.shape)));
  if (!plan) return Outcome::refused;
  PROMISE(names_convention && (!is_whole || !plan->is_bound));
  PROMISE(!request.packed || plan->dims.batch != 0 || plan->dims.tokens == 0);
  if (plan->empty()) return Outcome::skipped;

  const dp::ChunkedDims& dims = plan->dims;
  const Wide chunks = plan->num_chunks;
  const Wide runs = std::min(dims.batch, dims.tokens);
  PROMISE(is_exact || chunks == (request.packed ? runs + (dims.tokens - runs) / dims.chunk
                                                : ceiling(dims.tokens, dims.chunk)));
  const Wide heads = Wide{request.packed ? 1 : dims.batch} * dims.value_heads;
  const dp::Dispatch* const steps[] = {&plan->zero_step,  &plan->gate_step, &plan->kkt_step,
                                       &plan->solve_step, &plan->wu_step,   &plan->scan_step,
                                       &plan->output_step};
  const ChunkedSteps expected = expected_steps(request, *plan);
  const dp::Xyz<Wide> extents[] = {expected.zero, expected.gate, expected.kkt,   expected.solve,
                                   expected.wu,   expected.scan, expected.output};
  uint64_t before = 0;
  uint64_t part = 0;
  for (uint64_t step = 0; step < 7; before += steps[step++]->size()) {
    PROMISE(steps[step]->empty() == (volume(extents[step]) == 0));
    if (steps[step]->empty()) continue;
    dispatched(source, policy, *steps[step], extents[step]);
    const uint64_t i = sample(source, steps[step]->size());
    const dp::KernelLaunch shown = checked_launch(policy, *plan, before + i);
    dp::Launch launch = (*steps[step])[i];
    if (!request.takes_base && steps[step]->size() > 1) {
      PROMISE(same(shown.piece.first, {launch.base.x, launch.base.y, launch.base.z}));
      moves_by_sequences(policy.limits(), request, *plan, shown, extents[step]);
      launch.base = {0, 0, 0};
    }
    PROMISE(same(shown.launch, launch) && shown.part == part && shown.waits == (i == 0));
    PROMISE(step != 0 || (same_name(shown.kernel, "zero") && shown.tensors.size() == 1 &&
                          same_name(shown.tensors[0].name, "a") &&
                          same(shown.tensors[0].binding, {0, plan->a.bytes})));
    if (step == pinned) {
      PROMISE(shown.launch.group_size.x == wide(kernels[step]->group_size.value_or(0)));
      PROMISE(shown.launch.shared_bytes ==
              padded(wide(kernels[step]->shared_bytes), policy.limits().shared_granule_bytes));
    }
    ++part;
  }
  PROMISE(before == plan->launch_count());

  const Wide bits = dp::bits_of(request.input_type);
  const Wide rows = heads * dims.tokens;
  const Wide spare_rows =
      Wide{request.packed ? dims.chunk - 1 : padded(dims.tokens, dims.chunk) - dims.tokens} *
      dims.value_heads;
  const Wide spare_v = std::max(padded(dims.dv, wide(request.scan_v_tile)),
                                padded(dims.dv, wide(request.output_v_tile))) -
                       dims.dv;
  const auto holds = [&](const dp::ChunkedTensor& tensor, Wide elements, Wide spare,
                         Wide element_bits) {
    const Wide last = std::max<Wide>(elements - 1, 0) + spare;
    PROMISE(tensor.bytes == padded(ceiling(elements * element_bits, 8),
                                   policy.limits().binding_granule_bytes) &&
            counts_offsets(given, last + 1));
    PROMISE(static_cast<int>(tensor.index) == int{last >= INT32_MAX} + int{last >= UINT32_MAX});
  };
  holds(plan->gate_sums, rows, spare_rows, 32);
  holds(plan->a, rows * dims.chunk, spare_rows * dims.chunk, bits);
  holds(plan->a_fp32, rows * expected.fp32_columns, spare_rows * expected.fp32_columns, 32);
  holds(plan->w, rows * dims.dk, spare_rows * dims.dk, bits);
  for (const dp::ChunkedTensor& tensor : {plan->u, plan->new_v, plan->output}) {
    holds(tensor, rows * dims.dv, spare_rows * dims.dv + spare_v, bits);
  }
  holds(plan->h, heads * chunks * dims.dk * dims.dv, spare_v, bits);
  holds(plan->final_state, Wide{dims.batch} * dims.value_heads * dims.dk * dims.dv, spare_v, 32);
  return plan->launch_count() == part ? Outcome::whole : Outcome::cut;
}

}  // namespace promise
