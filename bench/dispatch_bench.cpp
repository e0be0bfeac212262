// A plan beside the unchecked line that it replaces. Both sides give the groups to launch.
#include <cmath>
#include <cstdlib>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/policy.hpp>

#include "harness.hpp"

namespace {

namespace dp = dispatchplan;

/// The groups of a launch, consumed. Returned as they are, they would pass through memory.
struct Groups {
  std::uint32_t sum;
  Groups(std::uint32_t x, std::uint32_t y, std::uint32_t z) : sum(x + y + z) {}
};

struct Job {
  const dp::Policy* policy;
  dp::Xyz<std::int64_t> extent;
  dp::Xyz<std::int64_t> group;
};

constexpr dp::DispatchSizePolicy<std::uint32_t> plain{dp::devices::webgpu};
constexpr dp::DispatchSizePolicy<std::uint32_t, dp::Fold> folding{dp::devices::webgpu};
constexpr dp::DispatchSizePolicy<std::int64_t> wide{dp::devices::cuda};
constexpr dp::DispatchSizePolicy<std::int32_t, dp::Split> splitting{dp::devices::cuda};

std::uint32_t round_up(std::int64_t n, std::int64_t d) {
  return static_cast<std::uint32_t>((n + d - 1) / d);
}

Groups unchecked(const Job& job) {
  return {round_up(job.extent.x, job.group.x), round_up(job.extent.y, job.group.y),
          round_up(job.extent.z, job.group.z)};
}

// A square of side ceil(sqrt n) in doubles, and a cube if that is too large.
Groups square_root_fold(const Job& job) {
  const std::uint32_t count = round_up(job.extent.x, job.group.x);
  const std::uint64_t limit = job.policy->limits().max_groups.x;
  if (count <= limit) return {count, 1, 1};
  const auto side = static_cast<std::uint32_t>(std::ceil(std::sqrt(count)));
  if (side <= limit) return {side, side, 1};
  const auto edge = static_cast<std::uint32_t>(std::ceil(std::cbrt(count)));
  return {edge, edge, edge};
}

// Reads a plan as the README does: a named constant, a test, and a loop over all its launches. This
// stands for the lines at a launch site, so it is no call of its own.
[[gnu::always_inline]] inline Groups all_groups(const dp::Policy& policy, const dp::Sizes& extent,
                                                const dp::Sizes& group) {
  Groups groups = {0, 0, 0};
  const auto plan = policy.plan_dispatch(extent, group);
  if (!plan) std::abort();
  for (const auto& launch : *plan) {
    groups.sum += launch.groups.x + launch.groups.y + launch.groups.z;
  }
  return groups;
}

Groups planned(const Job& job) {
  return all_groups(*job.policy, {job.extent.x, job.extent.y, job.extent.z},
                    {job.group.x, job.group.y, job.group.z});
}

Groups planned_constant(const Job& job) {
  return all_groups(plain, {job.extent.x, job.extent.y, job.extent.z}, {8, 8, 4});
}

Groups planned_flat(const Job& job) {
  return all_groups(*job.policy, {job.extent.x}, {job.group.x});
}

/// Sixteen jobs, each a little larger than the last.
std::vector<Job> jobs(Job job) {
  std::vector<Job> all;
  for (int i = 0; i < 16; ++i) {
    all.push_back(job);
    job.extent.x += job.extent.x / 50 + 1;
  }
  return all;
}

const auto volumes = jobs({&plain, {4000, 1500, 37}, {8, 8, 4}});
const auto long_rows = jobs({&folding, {256'000'700}, {256}});
const char* const folded_by_root = "square-root fold";
const char* const small = "3-D plan, 10^3 elements";
const char* const small_split = "split plan, 10^10 elements";

const bool registered[] = {
    bench::time(bench::unchecked, volumes, unchecked),
    bench::time(folded_by_root, long_rows, square_root_fold),
    bench::time(small, jobs({&wide, {10, 10, 10}, {8, 8, 4}}), planned),
    bench::time(small_split, jobs({&splitting, {10'000'000'000}, {256}}), planned_flat),
    bench::compare({10, "3-D plan, all checks", bench::unchecked, 1.5, 140}, volumes, planned),
    bench::compare({20, "3-D plan, constant group size and limits", bench::unchecked, 0.75, 100},
                   volumes, planned_constant),
    bench::compare({30, "folded plan", folded_by_root, 1.25, 105}, long_rows, planned_flat),
    bench::compare({110, "3-D plan, 10^15 elements", small, 0},
                   jobs({&wide, {100'000, 100'000, 100'000}, {8, 8, 4}}), planned),
    bench::compare({111, "split plan, 10^12 elements", small_split, 0},
                   jobs({&splitting, {1'000'000'000'000}, {256}}), planned_flat),
};

}  // namespace
