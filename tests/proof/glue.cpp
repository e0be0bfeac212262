// `Policy::plan_dispatch` is no template, so it is not proved. Here it must give exactly what the
// proved templates give under their preconditions, and refuse all else.
#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <dispatchplan/text/launch.hpp>
#include <dispatchplan/text/layout.hpp>
#include <dispatchplan/text/string.hpp>

namespace proof {
namespace {

namespace dp = dispatchplan;
using dp::detail::divide_up;
using std::uint64_t;
using Point = dp::Xyz<uint64_t>;
using Wide = __int128_t;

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

/// The first launch of a plan.
struct Full {
  Point tiles;
  Point groups;
};

/// What a device allows a launch of one job's groups.
struct Room {
  Point most;
  uint64_t total;
};

Point boxes_of(const Job& job, const Point& tiles) {
  Point boxes;
  for (int axis = 0; axis < 3; ++axis) {
    boxes[axis] = dp::detail::split_count(job.extent[axis], job.tile[axis], tiles[axis]);
  }
  return boxes;
}

uint64_t shared_bytes_of(const dp::Limits& limits, const Job& job) {
  return dp::detail::next_multiple(job.shared_bytes, limits.shared_granule_bytes);
}

/// The offsets that the kernel's type has left, after a launch of `tiles` that fit its coordinates.
Wide spare_offsets(const dp::Policy& policy, const Job& job, const Point& tiles) {
  dp::Xyz<Wide> part;
  dp::Xyz<Wide> whole;
  for (int axis = 0; axis < 3; ++axis) {
    part[axis] = Wide{tiles[axis]} * job.tile[axis];
    // A longer axis would wrap even these integers, and one step over it is too far already.
    whole[axis] =
        std::min(dp::detail::next_multiple(job.extent[axis], job.tile[axis]), uint64_t{1} << 33);
  }
  return dp::index_max(policy.offset_width()) - dp::detail::dense_span(part, whole);
}

bool guards_offsets(const dp::Policy& policy) {
  return policy.offset_width() != dp::IndexWidth::i64;
}

/// The room for a job's groups, or nothing if not even one can run.
std::optional<Room> room_for(const dp::Limits& limits, const Job& job) {
  if (!within(job.group_size, limits.max_group_size) ||
      volume(job.group_size) > limits.max_group_threads ||
      shared_bytes_of(limits, job) > limits.max_shared_bytes) {
    return {};
  }
  Room room = {{}, limits.max_total_groups};
  if (limits.max_total_threads != dp::unlimited) {
    room.total = std::min(room.total, limits.max_total_threads / volume(job.group_size));
  }
  for (int axis = 0; axis < 3; ++axis) {
    room.most[axis] = std::min({limits.max_groups[axis], uint64_t{UINT32_MAX},
                                limits.max_axis_threads / job.group_size[axis]});
    if (room.most[axis] == 0) return {};
  }
  return room;
}

/// One launch of these `tiles`, or nothing if they break a rule.
std::optional<Full> launch_of(const dp::Policy& policy, const Job& job, Room room,
                              const Point& tiles) {
  const dp::Oversize oversize = policy.oversize();
  const uint64_t max_index = dp::index_max(policy.index_width());
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t tile = job.tile[axis];
    if (tiles[axis] * tile > max_index) return {};
    if (!dp::detail::loops_on(oversize, axis)) continue;
    room.most[axis] =
        std::min(room.most[axis], dp::detail::most_looping_groups(tiles[axis], tile, max_index));
    if (room.most[axis] == 0) return {};
  }
  if (guards_offsets(policy) && spare_offsets(policy, job, tiles) < 0) return {};

  Point groups = dp::detail::cap_groups(tiles, room.most, room.total, oversize);
  if (oversize == dp::Fold) {
    if (volume(tiles) > std::min(volume(room.most), max_index)) return {};
    if (!within(tiles, room.most)) groups = dp::detail::fold_groups(volume(tiles), room.most);
    if (volume(groups) - 1 > max_index) return {};
  }
  if (!within(groups, room.most) || volume(groups) > room.total) return {};
  return Full{tiles, groups};
}

/// The tiles of a split's box. It has whole axes, then one that is cut, and then single tiles.
Point box_of(const dp::Policy& policy, const Job& job, const Room& room, const Point& all) {
  const uint64_t max_index = dp::index_max(policy.index_width());
  Point most;
  for (int axis = 0; axis < 3; ++axis) {
    most[axis] = std::min(all[axis], dp::detail::indexable_tiles(job.tile[axis], max_index, false));
  }
  most = dp::detail::cap_groups(most, room.most, room.total, dp::Loop);
  Point box;
  for (int axis = 0; axis < 3; ++axis) {
    if (guards_offsets(policy)) {
      // Each further tile takes as many offsets as the second one.
      const Wide spare = spare_offsets(policy, job, box);
      if (spare < 0) return box;
      box[axis] = 2;
      const Wide fitting = 1 + spare / (spare - spare_offsets(policy, job, box));
      most[axis] = std::min(most[axis], static_cast<uint64_t>(fitting));
    }
    box[axis] = most[axis];
    if (box[axis] == all[axis]) continue;
    const uint64_t alignment = policy.limits().binding_alignment_bytes;
    const uint64_t aligned = alignment / std::gcd(alignment, job.tile[axis]);
    if (box[axis] > aligned) box[axis] -= box[axis] % aligned;
    break;
  }
  return box;
}

/// The first launch of a job, or nothing for a refusal.
std::optional<Full> model(const dp::Policy& policy, const Job& job) {
  const uint64_t max_index = dp::index_max(policy.index_width());
  const std::optional<Room> room = room_for(policy.limits(), job);
  if (!room || !within(job.tile, {max_index, max_index, max_index})) return {};
  const Point all = dp::detail::cover(job.extent, job.tile);
  const std::optional<Full> uncut = launch_of(policy, job, *room, all);
  if (uncut || policy.oversize() != dp::Split) return uncut;
  const Point box = box_of(policy, job, *room, all);
  if (volume(boxes_of(job, box)) > dp::size_max) return {};
  const auto has_rows = [&](int axis) { return job.tile[axis] > 1 && job.extent[axis] > 1; };
  if ((box.x != all.x && (has_rows(1) || has_rows(2))) || (box.y != all.y && has_rows(2))) {
    return {};
  }
  return launch_of(policy, job, *room, box);
}

/// Whether launch i is box i of `boxes`, with x fastest.
bool is_box(const dp::Launch& launch, const Job& job, const Full& full, const Point& boxes,
            uint64_t i) {
  const bool split = launch.oversize == dp::Split;
  bool same =
      launch.tile == job.tile && dp::as_index<uint64_t>(launch.group_size) == job.group_size;
  for (int axis = 0; axis < 3; i /= boxes[axis++]) {
    const dp::Span<> items = dp::detail::split_items(job.extent[axis], job.tile[axis],
                                                     full.tiles[axis], i % boxes[axis]);
    const uint64_t tiles = divide_up(items.count, job.tile[axis]);
    same = same && launch.base[axis] == items.first && launch.extent[axis] == items.count &&
           launch.tiles[axis] == tiles &&
           launch.groups[axis] == (split ? tiles : full.groups[axis]);
  }
  return same;
}

dp::Result<dp::Dispatch> plan(const dp::Policy& policy, const Job& job) {
  return policy.plan_dispatch(dp::detail::convert<dp::Size>(job.extent),
                              dp::detail::convert<dp::Size>(job.tile),
                              dp::detail::convert<dp::Size>(job.group_size), job.shared_bytes);
}

/// Compares up to 512 launches, or the first and the last 4 of a longer plan.
bool agrees(const dp::Policy& policy, const Job& job, const std::optional<Full>& full) {
  const auto planned = plan(policy, job);
  if (!full) return !planned;
  const Point boxes = boxes_of(job, full->tiles);
  const uint64_t count = volume(boxes);
  bool same = planned && planned->size() == count;
  for (uint64_t i = 0; same && i < count; i = i == 3 && count > 512 ? count - 4 : i + 1) {
    const dp::Launch launch = (*planned)[i];
    same = launch.oversize == policy.oversize() && is_box(launch, job, *full, boxes, i) &&
           launch.shared_bytes == shared_bytes_of(policy.limits(), job) &&
           launch.shared_opt_in == (launch.shared_bytes > policy.limits().shared_opt_in_bytes);
  }
  return same;
}

std::string text(const Point& p) { return testing::PrintToString(std::vector{p.x, p.y, p.z}); }

/// The integer types of a kernel.
struct Types {
  dp::IndexWidth index;
  bool has_wide_offsets;
};

constexpr Types all_types[] = {{dp::IndexWidth::i32, false},
                               {dp::IndexWidth::i32, true},
                               {dp::IndexWidth::u32, false},
                               {dp::IndexWidth::u32, true},
                               {dp::IndexWidth::i64, false}};

/// Every job on every device, with each strategy.
void compare(const std::vector<dp::Limits>& devices, Types types, const std::vector<Job>& jobs) {
  uint64_t cases = 0;
  for (int strategy = dp::Refuse; strategy <= dp::Split; ++strategy) {
    uint64_t accepted = 0;
    for (const dp::Limits& limits : devices) {
      const dp::Policy plain{limits, types.index, static_cast<dp::Oversize>(strategy)};
      const dp::Policy policy = types.has_wide_offsets ? plain.with_wide_offsets() : plain;
      for (const Job& job : jobs) {
        const std::optional<Full> full = model(policy, job);
        ASSERT_TRUE(agrees(policy, job, full))
            << "strategy " << strategy << ", extent " << text(job.extent) << ", tile "
            << text(job.tile) << ", group size " << text(job.group_size) << "\n"
            << dp::to_string(limits) << dp::to_string(plan(policy, job));
        accepted += full ? 1U : 0U;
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
  compare(devices, {dp::IndexWidth::i32, false}, jobs);
}

// An index type cannot be lowered, so here the jobs are raised to meet it.
TEST(Glue, JobsAtTheEndOfEachIndexType) {
  const auto devices = vary(with_max_groups({2, 65535, dp::unlimited}),
                            &dp::Limits::max_total_groups, {UINT32_MAX, dp::unlimited});
  for (const Types types : all_types) {
    const uint64_t last = dp::index_max(types.index);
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
    compare(devices, types, jobs);
  }
}

// The fast path ends at extents of 2^30, at tiles of 2^15 x 2^10 x 2^6, at 2^32 tiles in a layer,
// at a share of the index type and of each limit on totals, and at groups of 1024 on an axis. These
// jobs lie on both sides of each edge.
TEST(Glue, JobsAtTheEdgesOfTheFastPath) {
  dp::Limits roomy = dp::devices::unlimited;
  roomy.max_group_threads = 4096;
  std::vector<dp::Limits> devices = {dp::devices::h100, dp::devices::webgpu, dp::devices::metal,
                                     roomy};
  devices = vary(devices, &dp::Limits::max_total_threads, {UINT32_MAX, dp::unlimited});
  const uint64_t end = uint64_t{1} << 30;
  std::vector<Job> jobs;
  for (const Point& extent :
       points({1, 2, 16384, 32767, 32768, 65535, 65536, 65537, end - 1, end, end + 1})) {
    for (const uint64_t past : {0U, 1U}) {
      jobs.push_back({extent, {1 + past, 1, 1}, {}});
      jobs.push_back({extent, {32768 + past, 1, 1}, {}});
      jobs.push_back({extent, {1, 1024 + past, 1}, {1, 2, 1}});
      jobs.push_back({extent, {32768, 1024, 64 + past}, {}});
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
  for (const Types types : all_types) {
    compare(devices, types, jobs);
  }
}

}  // namespace
}  // namespace proof
