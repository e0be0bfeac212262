// The promise for a split reduction.
#pragma once

#include "attention_promise.hpp"

namespace promise {

/// Checks a launch of a plan whose rows are cut: it binds its part of one row in whole splits, and
/// the next launch of its kernel goes on where it ends.
inline void cuts_a_row(Source& source, const dp::Policy& policy, const dp::RowsRequest& request,
                       const dp::RowsPlan& plan) {
  const uint64_t i = sample(source, plan.launch_count());
  const dp::KernelLaunch next = checked_launch(policy, plan, i);
  suits_remainders(next, request.adds_remainders);
  if (same_name(next.kernel, "combine")) return;
  const Wide bits = dp::bits_of(request.type);
  const Wide length = wide(request.length);
  const Wide first = next.piece.first[1];
  const Wide items = next.piece.shape[1];
  const Wide stride = wide(request.row_stride_elements.value_or(request.length));
  PROMISE(first % plan.items_per_split == 0 && first + items <= length);
  PROMISE(next.launch.tiles.y == ceiling(items, plan.items_per_split));
  spans(policy.limits(), next.tensors[0], (next.piece.first[0] * stride + first) * bits,
        ((next.piece.shape[0] - 1) * stride + items) * bits);
  PROMISE(first + items == length || plan.launch_at(i + 1).piece.first[1] == first + items);
}

inline Outcome split_reduce(Source& source) {
  source.calm(2);
  const dp::Policy policy = draw_policy(source);
  dp::RowsRequest request{source.one_in(32) ? 0 : source.magnitude(20),
                          source.one_in(16) ? 0 : source.magnitude(26),
                          source.choice(dp::ElementType::fp8_e5m2_fnuz)};
  request.group_size = source.maybe(source.magnitude(7));
  request.items_per_thread = source.size(1, 8);
  if (source.one_in(3)) request.max_group_size = source.magnitude(11);
  request.split = draw_split(source, request.items_per_thread * request.group_size.value_or(256));
  request.row_stride_elements = source.maybe(request.length + source.size(0, 9));
  request.adds_remainders = source.one_in(2);
  if (source.one_in(8)) request.max_workspace_bytes = source.magnitude(20);
  const bool is_softmax = source.one_in(2);
  const dp::Size k = dp::min_of(source.magnitude(6), request.length + source.size(0, 0));
  const auto plan =
      is_softmax ? dp::plan_softmax(policy, request) : dp::plan_top_k(policy, request, k);
  needs_no_split(request, [&](const auto& r) { return dp::plan_top_k(policy, r, k); });
  const Outcome outcome = checked(source, policy, plan);
  if (!plan) return outcome;
  const Wide length = wide(request.length);
  const Wide results = is_softmax ? length : wide(k);
  PROMISE(plan->empty() == (request.rows == 0 || results == 0));
  PROMISE(plan->splits == std::max<Wide>(ceiling(length, plan->items_per_split), 1));
  if (plan->empty()) return outcome;

  const Wide threads = plan->launch_at(0).launch.group_size.x;
  PROMISE(request.group_size.given() || threads <= wide(request.max_group_size));
  if (same_name(plan->launch_at(0).kernel, "split_piece")) {
    cuts_a_row(source, policy, request, *plan);
    return outcome;
  }
  const uint64_t kernels = plan->splits > 1 ? 2 : 1;
  const uint64_t i = sample(source, plan->piece_count());
  const dp::KernelLaunch first = checked_launch(policy, *plan, i * kernels);
  const dp::KernelLaunch last = checked_launch(policy, *plan, i * kernels + kernels - 1);
  for (const dp::KernelLaunch& next : {first, last}) {
    suits_remainders(next, request.adds_remainders);
  }
  const Wide row = first.piece.first[0];
  const Wide rows = first.piece.shape[0];
  const Wide stride = wide(request.row_stride_elements.value_or(request.length));
  const Wide bits = dp::bits_of(request.type);
  PROMISE(first.launch.tiles.x == rows && first.launch.tiles.y == plan->splits);
  PROMISE(last.launch.tiles.x == rows && last.launch.tiles.y == (is_softmax ? plan->splits : 1));
  PROMISE(plan->items_per_split % (first.launch.group_size.x * wide(request.items_per_thread)) ==
          0);
  spans(policy.limits(), first.tensors[0], row * stride * bits,
        ((rows - 1) * stride + length) * bits);
  PROMISE(counts_offsets(policy, remainder_of(first.tensors[0], bits) + (rows - 1) * stride +
                                     Wide{plan->splits} * plan->items_per_split));
  spans(policy.limits(), last.tensors[last.tensors.size() - (is_softmax ? 1 : 2)],
        row * results * bits, rows * results * bits);
  for (uint32_t t = 1; kernels == 2 && t < 3; ++t) {
    const dp::TensorRange& combined = last.tensors[is_softmax ? t : t - 1];
    PROMISE(same_name(combined.name, first.tensors[t].name) && combined.access == dp::Access::read);
    const Wide least_bits = is_softmax || t == 2 ? 32 : bits;
    PROMISE(first.tensors[t].is_workspace &&
            Wide{first.tensors[t].binding.size_bytes} * 8 >=
                rows * plan->splits * (is_softmax ? 1 : results) * least_bits);
  }
  return outcome;
}

}  // namespace promise
