// `Policy::plan_dispatch` is no template, so it is not proved. Here it must give exactly what the
// proved templates give under their preconditions, and refuse all else.
#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <dispatchplan/text/device.hpp>
#include <dispatchplan/text/launch.hpp>
#include <dispatchplan/text/string.hpp>

namespace proof {
namespace {

namespace dp = dispatchplan;
using dp::detail::divide_up;
using std::uint64_t;
using Point = dp::Xyz<uint64_t>;

struct Job {
  Point extent;
  Point tile;
  Point group_size;
  uint64_t shared_bytes = 0;
};

/// Saturates, past every limit.
uint64_t volume(const Point& p) {
  const auto times = [](uint64_t a, uint64_t b) { return a > UINT64_MAX / b ? UINT64_MAX : a * b; };
  return times(times(p.x, p.y), p.z);
}

bool within(const Point& p, const Point& most) {
  return p.x <= most.x && p.y <= most.y && p.z <= most.z;
}

Point boxes_of(const Job& job, const Point& groups) {
  Point boxes;
  for (int axis = 0; axis < 3; ++axis) {
    boxes[axis] = dp::detail::split_count(job.extent[axis], job.tile[axis], groups[axis]);
  }
  return boxes;
}

uint64_t shared_bytes_of(const dp::Limits& limits, const Job& job) {
  return dp::detail::next_multiple(job.shared_bytes, limits.shared_granule_bytes);
}

/// The groups of a full launch, or nothing for a refusal.
std::optional<Point> model_groups(const dp::Policy& policy, const Job& job) {
  const dp::Limits& limits = policy.limits();
  const dp::Oversize oversize = policy.oversize();
  const uint64_t max_index = dp::index_max(policy.index_width());
  if (!within(job.group_size, limits.max_group_size) ||
      volume(job.group_size) > limits.max_group_threads ||
      shared_bytes_of(limits, job) > limits.max_shared_bytes) {
    return {};
  }
  uint64_t total = limits.max_total_groups;
  if (limits.max_total_threads != dp::unlimited) {
    total = std::min(total, limits.max_total_threads / volume(job.group_size));
  }
  Point tiles;
  Point most;
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t extent = job.extent[axis];
    const uint64_t tile = job.tile[axis];
    tiles[axis] = divide_up(extent, tile);
    most[axis] = std::min({limits.max_groups[axis], uint64_t{UINT32_MAX},
                           limits.max_axis_threads / job.group_size[axis]});
    if (most[axis] == 0 || tile > max_index) return {};
    if (oversize == dp::Split) {
      most[axis] = std::min(most[axis], dp::detail::indexable_tiles(extent, tile, max_index));
    } else if (extent > max_index || tiles[axis] * tile - 1 > max_index) {
      return {};
    }
  }

  Point groups = tiles;
  if (oversize == dp::Fold) {
    if (volume(tiles) > std::min(volume(most), max_index)) return {};
    if (!within(tiles, most)) groups = dp::detail::fold_groups(volume(tiles), most);
    if (volume(groups) - 1 > max_index) return {};
  } else {
    groups =
        dp::detail::cap_groups(tiles, most, total, oversize == dp::Split ? dp::Loop : oversize);
  }
  if (!within(groups, most) || volume(groups) > total) return {};
  if (oversize == dp::Split && volume(boxes_of(job, groups)) > dp::size_max) return {};
  return groups;
}

/// Whether launch i is box i of `boxes`, with x fastest.
bool is_box(const dp::Launch& launch, const Job& job, const Point& groups, const Point& boxes,
            uint64_t i) {
  const bool split = launch.oversize == dp::Split;
  bool same =
      launch.tile == job.tile && dp::as_index<uint64_t>(launch.group_size) == job.group_size;
  for (int axis = 0; axis < 3; i /= boxes[axis++]) {
    const dp::Span<> items = split ? dp::detail::split_items(job.extent[axis], job.tile[axis],
                                                             groups[axis], i % boxes[axis])
                                   : dp::Span<>{0, job.extent[axis]};
    const uint64_t tiles = divide_up(items.count, job.tile[axis]);
    same = same && launch.base[axis] == items.first && launch.extent[axis] == items.count &&
           launch.tiles[axis] == tiles && launch.groups[axis] == (split ? tiles : groups[axis]);
  }
  return same;
}

dp::Result<dp::Dispatch> plan(const dp::Policy& policy, const Job& job) {
  return policy.plan_dispatch(dp::detail::convert<dp::Size>(job.extent),
                              dp::detail::convert<dp::Size>(job.tile),
                              dp::detail::convert<dp::Size>(job.group_size), job.shared_bytes);
}

/// Compares up to 512 launches, or the first and the last 4 of a longer plan.
bool agrees(const dp::Policy& policy, const Job& job, const std::optional<Point>& groups) {
  const auto planned = plan(policy, job);
  if (!groups) return !planned;
  const Point boxes = policy.oversize() == dp::Split ? boxes_of(job, *groups) : Point{};
  const uint64_t count = volume(boxes);
  bool same = planned && planned->size() == count;
  for (uint64_t i = 0; same && i < count; i = i == 3 && count > 512 ? count - 4 : i + 1) {
    const dp::Launch launch = (*planned)[i];
    same = launch.oversize == policy.oversize() && is_box(launch, job, *groups, boxes, i) &&
           launch.shared_bytes == shared_bytes_of(policy.limits(), job) &&
           launch.shared_opt_in == (launch.shared_bytes > policy.limits().shared_opt_in_bytes);
  }
  return same;
}

std::string text(const Point& p) { return testing::PrintToString(std::vector{p.x, p.y, p.z}); }

/// Every job on every device, with each strategy.
void compare(const std::vector<dp::Limits>& devices, dp::IndexWidth index,
             const std::vector<Job>& jobs) {
  uint64_t cases = 0;
  for (int strategy = dp::Refuse; strategy <= dp::Split; ++strategy) {
    uint64_t accepted = 0;
    for (const dp::Limits& limits : devices) {
      const dp::Policy policy{limits, index, static_cast<dp::Oversize>(strategy)};
      for (const Job& job : jobs) {
        const std::optional<Point> groups = model_groups(policy, job);
        ASSERT_TRUE(agrees(policy, job, groups))
            << "strategy " << strategy << ", extent " << text(job.extent) << ", tile "
            << text(job.tile) << ", group size " << text(job.group_size) << "\n"
            << dp::to_string(limits) << dp::to_string(plan(policy, job));
        accepted += groups ? 1U : 0U;
      }
    }
    EXPECT_GT(accepted, 0U) << "strategy " << strategy;
    EXPECT_LT(accepted, devices.size() * jobs.size()) << "strategy " << strategy;
    cases += devices.size() * jobs.size();
  }
  std::cout << cases << " requests\n";
}

std::vector<Point> points(const std::vector<uint64_t>& values) {
  std::vector<Point> all;
  for (const uint64_t x : values) {
    for (const uint64_t y : values) {
      for (const uint64_t z : values) {
        all.push_back({x, y, z});
      }
    }
  }
  return all;
}

/// Each device with each of the values in a field.
std::vector<dp::Limits> vary(const std::vector<dp::Limits>& devices, uint64_t dp::Limits::* field,
                             const std::vector<uint64_t>& values) {
  std::vector<dp::Limits> varied;
  for (const dp::Limits& limits : devices) {
    for (const uint64_t value : values) {
      varied.push_back(dp::lowered(limits, field, value));
    }
  }
  return varied;
}

std::vector<dp::Limits> with_max_groups(const std::vector<uint64_t>& values) {
  std::vector<dp::Limits> devices;
  for (const Point& most : points(values)) {
    dp::Limits& limits = devices.emplace_back(dp::devices::unlimited);
    limits.max_groups = most;
    limits.max_group_threads = 4;
  }
  return devices;
}

TEST(Glue, SmallJobsUnderLoweredLimits) {
  auto devices = with_max_groups({1, 2, 3});
  devices = vary(devices, &dp::Limits::max_total_groups, {1, 5, 12, dp::unlimited});
  devices = vary(devices, &dp::Limits::max_axis_threads, {1, 5, dp::unlimited});
  devices = vary(devices, &dp::Limits::max_total_threads, {3, 17, dp::unlimited});
  std::vector<Job> jobs;
  for (const Point& extent : points({1, 2, 3, 4, 5, 6, 7})) {
    for (const Point& tile : {Point{1, 1, 1}, Point{2, 3, 1}, Point{3, 1, 2}}) {
      for (const Point& group_size : {Point{1, 1, 1}, Point{2, 1, 2}, Point{1, 3, 1}}) {
        jobs.push_back({extent, tile, group_size});
      }
    }
  }
  compare(devices, dp::IndexWidth::i32, jobs);
}

// An index type cannot be lowered, so here the jobs are raised to meet it.
TEST(Glue, JobsAtTheEndOfEachIndexType) {
  const auto devices = vary(with_max_groups({2, 65535, dp::unlimited}),
                            &dp::Limits::max_total_groups, {UINT32_MAX, dp::unlimited});
  for (const auto index : {dp::IndexWidth::i32, dp::IndexWidth::u32, dp::IndexWidth::i64}) {
    const uint64_t last = dp::index_max(index);
    const uint64_t past = std::min(last + 1, dp::size_max);
    const std::vector<uint64_t> edges = {
        1, 2, 3, 65536, last / 3, last / 2, last / 2 + 1, last - 1, last, past};
    std::vector<Job> jobs;
    for (const Point& extent : points(edges)) {
      for (const uint64_t tile : edges) {
        jobs.push_back({extent, {tile, 1, 1}, {}});
        jobs.push_back({extent, {1, tile, tile}, {}});
      }
    }
    compare(devices, index, jobs);
  }
}

// The fast path ends at extents and tiles of 2^30, at 2^32 tiles in a layer, at a share of each
// limit on totals, and at groups of 1024 on an axis. These jobs lie on both sides of each edge.
TEST(Glue, JobsAtTheEdgesOfTheFastPath) {
  dp::Limits roomy = dp::devices::unlimited;
  roomy.max_group_threads = 4096;
  std::vector<dp::Limits> devices = {dp::devices::h100, dp::devices::webgpu, dp::devices::metal,
                                     roomy};
  devices = vary(devices, &dp::Limits::max_total_threads, {UINT32_MAX, dp::unlimited});
  const uint64_t end = uint64_t{1} << 30;
  std::vector<Job> jobs;
  for (const Point& extent :
       points({1, 2, 16384, 32767, 32768, 65535, 65536, 65537, end, end + 1})) {
    for (const uint64_t tile : {uint64_t{1}, end, end + 1}) {
      jobs.push_back({extent, {tile, 1, 1}, {}});
      jobs.push_back({extent, {1, tile, 1}, {1, 2, 1}});
    }
  }
  for (const Point& group_size : points({1, 2, 64, 65, 256, 257, 1024, 1025})) {
    for (const uint64_t tiles : {1U, 1U << 21, (1U << 22) - 1, 1U << 22}) {
      jobs.push_back({{tiles}, {}, group_size});
      jobs.push_back({{1, tiles}, {}, group_size});
    }
  }
  for (const dp::Limits& limits : devices) {
    for (const uint64_t bytes : {limits.max_shared_bytes, limits.shared_opt_in_bytes}) {
      for (const uint64_t beside : {bytes - 1, bytes, bytes + 1}) {
        if (beside <= dp::size_max) jobs.push_back({{}, {}, {}, beside});
      }
    }
  }
  for (const auto index : {dp::IndexWidth::i32, dp::IndexWidth::u32, dp::IndexWidth::i64}) {
    compare(devices, index, jobs);
  }
}

}  // namespace
}  // namespace proof
