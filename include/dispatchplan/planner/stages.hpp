// Cuts a job of several kernels that have no common cut at whole tiles.
//
// The first resort keeps the tiles of only one kernel whole. The second is to run in stages: each
// kernel is cut by itself, and all its pieces run before the next kernel starts. That suits kernels
// over different axes, such as the splits of attention and the launch that combines them. The
// workspace then holds the whole job, and not just one piece.
#pragma once

#include "solver.hpp"
#include "validate.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Whether a job has several kernels, and passes `check_totals`, whose faults no cut would cure.
constexpr bool may_cut_apart(const Job& job) noexcept {
  Checks checks;
  if (job.kernels.count > 1) check_totals(checks, job);
  return job.kernels.count > 1 && checks.ok();
}

/// Lets each kernel in turn keep its tiles whole while a piece may end inside those of the others,
/// and gives the first cut that fits. Its `box` is an empty list if no cut fits.
template <class Rule>
constexpr Pieces cut_inside_tiles(Job job, const Rule& rule) noexcept {
  if (!may_cut_apart(job) || must_be_resident(job) || !passes(try_segment_cuts(job))) return {};
  for (const PlacedKernel& placed : job.kernels) {
    job.tiled = &placed;
    const Pieces cut = has_work(placed, job.work.shape) ? best_cut(job, rule) : Pieces{};
    if (cut.box.size() != 0) return cut;
  }
  return {};
}

/// Turns a workspace tensor into an ordinary one, which holds all the `work` from `start_bytes` on.
constexpr void fix_in_place(Tensor& tensor, const Dims& work, uint64_t start_bytes) noexcept {
  if (!tensor.is_workspace) return;
  tensor.strides = strides_of(tensor, work);
  tensor.offset_bytes = start_bytes;
  tensor.is_workspace = false;
}

/// The pieces of kernel k, planned as a job of its own. An author may count on an axis to stay
/// whole because another kernel lacks it. So the kernel is cut only if it has named its axes in
/// `with_split_axes`. To word a refusal, `supposes_named` acts as if the kernel had named them.
template <class Rule>
DISPATCHPLAN_COLD constexpr Result<Pieces> cut_stage(const Job& job, uint32_t k, const Rule& rule,
                                                     bool supposes_named) noexcept {
  PlacedKernel placed = job.kernels[k];
  if (!supposes_named && !placed.kernel.names_split_axes) placed.kernel.split_axes = Axes::none;
  Job stage = job;
  const bool takes_strides = placed.kernel.takes_strides || job.supposed.takes_strides;
  List<Tensor, max_tensors> tensors;
  for (const Tensor& tensor : job.tensors_of(placed)) {
    Tensor& own = tensors.emplace_back() = tensor;
    // `takes_strides` moves to the tensors, since a piece of the workspace must stay contiguous.
    if (takes_strides) own.passed_strides = UINT32_MAX;
    if (own.is_workspace) own.passed_strides = 0;
    fix_in_place(own, job.work.shape, 0);  // Its true start is aligned, so 0 gives the same cut.
  }
  stage.supposed.takes_strides = placed.kernel.takes_strides = false;
  placed.tensors.first = 0;
  stage.kernels = {&placed, 1};
  stage.tensors = {tensors.begin(), tensors.size()};
  stage.checked += k;
  stage.work = {};
  stage.supposed.allows_pieces = true;
  Checks checks;
  validate(checks, stage);
  if (stage.takes_base(placed) && checks.ok()) check_true_coordinates(checks, stage, placed);
  return checks.ok() ? find_pieces(stage, rule) : checks.error();
}

/// Whether some kernel has called `with_split_axes`. Only then may a plan be in stages, since such
/// a plan has no `piece(i)`, which the author of any other job may count on.
constexpr bool names_split_axes(const Job& job) noexcept {
  for (const PlacedKernel& placed : job.kernels) {
    if (placed.kernel.names_split_axes) return true;
  }
  return false;
}

/// Whether a job fits with each kernel cut by itself, provided that its policy allows pieces.
/// Unless `cuts` is null, it receives the pieces of each kernel that has work.
template <class Rule>
constexpr bool fits_in_stages(const Job& job, const Rule& rule, bool supposes_named = false,
                              Pieces* cuts = nullptr) noexcept {
  if (!job.allows_stages || !may_cut_apart(job)) return false;
  if (!supposes_named && !names_split_axes(job)) return false;
  Checks checks;
  check_workspace(checks, job, job.work.shape);
  for (uint32_t k = 0; checks.ok() && k < job.kernels.count; ++k) {
    if (!has_work(job.kernels[k], job.work.shape)) continue;
    const Pieces cut = checks.take(cut_stage(job, k, rule, supposes_named));
    if (cuts != nullptr) cuts[k] = cut;
  }
  return checks.ok();
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
