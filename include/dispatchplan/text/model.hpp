// Describes the plans of a language model's step: attention, experts, linear layers, split
// reductions, indirect dispatches and arenas.
#pragma once

#include "../layout/arena.hpp"
#include "../ops/attention/plan.hpp"
#include "../ops/experts.hpp"
#include "../ops/linear.hpp"
#include "../ops/split_reduce.hpp"
#include "../planner/indirect.hpp"
#include "launch.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr void describe_keys(Writer& out, const AttentionPlan& plan,
                             const KernelLaunch& /*shown*/) noexcept {
  if (plan.work.keys_per_split != 0) out.line("keys_per_split", plan.work.keys_per_split);
  out.line("work_items", plan.work.work_items).line("is_split", plan.work.is_split);
  out.line("most_splits", plan.work.splits);
  out.line("query_rows", plan.query_rows).line("table_entries", plan.table_entries);
  out.line("workspace_bytes", plan.workspace_bytes());
}

constexpr void describe_keys(Writer& out, const ExpertsPlan& plan,
                             const KernelLaunch& /*shown*/) noexcept {
  out.line("routed_rows", plan.routed_rows).line("row_tiles", plan.row_tiles);
  out.line("local_experts", plan.local_experts);
  out.line("sorted_entries", plan.sorted_entries).line("weight_bytes", plan.weight_bytes);
  out.line("workspace_bytes", plan.workspace_bytes());
}

constexpr void describe_keys(Writer& out, const LinearPlan& plan,
                             const KernelLaunch& /*shown*/) noexcept {
  out.line("pieces", plan.piece_count()).line("weight_bytes", plan.weight_bytes);
  out.line("split_k", plan.split_k).line("k_per_split", plan.k_per_split);
  out.line("workspace_bytes", plan.workspace_bytes());
}

constexpr void describe_keys(Writer& out, const RowsPlan& plan,
                             const KernelLaunch& /*shown*/) noexcept {
  out.line("splits", plan.splits).line("items_per_split", plan.items_per_split);
  out.line("workspace_bytes", plan.workspace_bytes());
}

constexpr void write(Writer& out, const IndirectPlan& plan) noexcept {
  out.line("outcome", plan.max_tiles == 0 ? "skip" : "ok").line("max_tiles", plan.max_tiles);
  out.line("max_groups", plan.max_groups).line("arguments_bytes", plan.arguments_bytes);
}

constexpr void write(Writer& out, const ArenaLayout& layout) noexcept {
  out.line("outcome", "ok").line("arenas", layout.arenas);
  out.line("total_bytes", layout.total_bytes).line("peak_live_bytes", layout.peak_live_bytes);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
