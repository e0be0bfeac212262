// What the tests of the defaults share. Each of them writes the obvious code for some job.
#pragma once

#include <algorithm>
#include <dispatchplan/planner/view.hpp>

#include "support/expect.hpp"

inline constexpr dp::Policy webgpu{dp::devices::webgpu, Width::u32};
inline constexpr dp::Policy cuda{dp::devices::cuda, Width::i32};
inline constexpr dp::Policy h100{dp::devices::h100, Width::i64};

template <class T>
testing::AssertionResult needs(const dp::Result<T>& result, const char* field) {
  return refuses(result, Code::not_set, field, 0, 0);
}

/// The launches of one kernel of a plan.
template <class Plan>
std::vector<dp::KernelLaunch> launches_of(const dp::Result<Plan>& plan, const std::string& kernel) {
  if (!plan) throw std::logic_error(dp::message(plan.error()).c_str());
  std::vector<dp::KernelLaunch> found;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    if (next.kernel == kernel) found.push_back(next);
  }
  return found;
}

inline dp::Binding binding_of(const dp::KernelLaunch& next, const std::string& tensor) {
  for (const dp::TensorRange& range : next.tensors) {
    if (range.name == tensor) return range.binding;
  }
  throw std::logic_error("no tensor is called " + tensor);
}

/// Whether there are several launches, whose runs `run_of(launch)` hold each of `total` items once.
template <class Launches, class RunOf>
testing::AssertionResult share_out(const Launches& all, uint64_t total, const RunOf& run_of) {
  std::vector<dp::Span<>> runs;
  runs.reserve(all.size());
  for (const auto& launch : all) {
    runs.push_back(run_of(launch));
  }
  std::sort(runs.begin(), runs.end(), [](dp::Span<> a, dp::Span<> b) { return a.first < b.first; });
  uint64_t end = 0;
  for (const dp::Span<> run : runs) {
    if (run.first != end) return testing::AssertionFailure() << run.first << " follows " << end;
    end += run.count;
  }
  if (all.size() > 1 && end == total) return testing::AssertionSuccess();
  return testing::AssertionFailure() << all.size() << " launches end at " << end;
}

inline dp::Span<> items_on_x(const dp::Launch& launch) { return {launch.base.x, launch.extent.x}; }
