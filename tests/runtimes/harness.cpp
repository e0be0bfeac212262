// The checks that every runtime must pass.
#include "harness.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <dispatchplan/text/string.hpp>
#include <random>

namespace {

using Point = dp::Xyz<uint64_t>;

dp::Sizes sizes(const Point& p) { return {p.x, p.y, p.z}; }

// Few, since each costs a compilation. A job of rank r takes one of the first 2r.
constexpr Point group_sizes[] = {{1}, {48}, {8, 4}, {3, 5}, {4, 2, 2}, {1, 1, 3}};

struct Job {
  Point extent;
  Point tile;
  Point group_size;
};

class Draw {
 public:
  explicit Draw(uint32_t seed) : bits_(seed) {}

  uint64_t between(uint64_t low, uint64_t high) { return low + bits_() % (high - low + 1); }

  /// A job of so many tiles, whose tail is anything from one item to a whole tile.
  Job job(const Point& tiles, const Point& tile, const Point& group_size) {
    Job result = {{}, tile, group_size};
    for (int axis = 0; axis < 3; ++axis) {
      result.extent[axis] = (tiles[axis] - 1) * tile[axis] + between(1, tile[axis]);
    }
    return result;
  }

 private:
  std::mt19937 bits_;
};

/// Runs the counting kernel. Every item must be counted once, and the margin on each axis never.
testing::AssertionResult counts_once(const Point& extent, const std::vector<dp::Launch>& launches) {
  const uint64_t row = extent.x + 1;
  const uint64_t plane = row * (extent.y + 1);
  std::vector<Call> calls;
  for (const dp::Launch& launch : launches) {
    Arguments<uint32_t>& arguments = calls.emplace_back(Call{launch}).arguments;
    arguments.offset = launch.base.x + launch.base.y * row + launch.base.z * plane;
    arguments.row_stride = row;
    arguments.plane_stride = plane;
  }
  // A fold's idle groups would decode to the tiles after the last on z, so that margin holds them.
  const uint64_t planes = extent.z + 2 * launches.at(0).tile.z;
  const Words counts = run(Kernel::count, calls, Words(plane * planes));
  for (uint64_t i = 0; i < counts.size(); ++i) {
    const Point at = {i % row, i % plane / row, i / plane};
    const bool inside = at.x < extent.x && at.y < extent.y && at.z < extent.z;
    if (counts[i] == (inside ? 1 : 0)) continue;
    return testing::AssertionFailure() << "(" << at.x << ", " << at.y << ", " << at.z
                                       << ") was written " << counts[i] << " times";
  }
  return testing::AssertionSuccess();
}

class Coverage : public testing::TestWithParam<uint32_t> {
 protected:
  static void expect_covered(const dp::Limits& limits, const Job& job) {
    const dp::Policy policy{limits, dp::IndexWidth::u32, static_cast<dp::Oversize>(GetParam())};
    dp::Kernel kernel{"count", sizes(job.group_size), sizes(job.tile)};
    kernel.takes_base = kernel.takes_strides = true;
    const auto plain = policy.plan_dispatch(sizes(job.extent), kernel.tile, kernel.group_size);
    // Only a kernel that takes strides is cut through tiles of several rows.
    if (!plain && policy.allows_pieces()) {
      const auto strided = dp::plan_problem(policy, dp::Problem{kernel, sizes(job.extent)});
      return expect_covered(limits, job, planned(strided));
    }
    expect_covered(limits, job, planned(plain));
  }

  template <class Plan>
  static void expect_covered(const dp::Limits& limits, const Job& job, const Plan& plan) {
    std::vector<dp::Launch> launches;
    for (const dp::KernelLaunch& next : dp::launches(plan)) {
      for (int axis = 0; axis < 3; ++axis) {
        ASSERT_LE(next.launch.groups[axis], limits.max_groups[axis]) << dp::to_string(plan);
      }
      launches.push_back(next.launch);
    }
    EXPECT_TRUE(counts_once(job.extent, launches)) << dp::to_string(plan);
  }

  Draw draw{GetParam()};
};

TEST_P(Coverage, TwoHundredShapesPastLoweredLimits) {
  dp::Limits limits = live_limits();
  Point& most = limits.max_groups;
  for (int shapes = 0; shapes < 200 && !HasFailure();) {
    const int rank = 1 + shapes % 3;
    const Point group_size = group_sizes[draw.between(0, 2 * rank - 1)];
    Point tiles;
    Point tile;
    for (int axis = 0; axis < rank; ++axis) {
      tiles[axis] = draw.between(1, rank == 1 ? 100 : 9);
      tile[axis] = draw.between(1, 2 * group_size[axis] + 3);
    }
    most = {draw.between(1, 8), draw.between(1, 8), draw.between(1, 8)};
    const bool fits = tiles.x <= most.x && tiles.y <= most.y && tiles.z <= most.z;
    const bool can_fold = tiles.x * tiles.y * tiles.z <= most.x * most.y * most.z;
    if (fits || (GetParam() == dp::Fold && !can_fold)) continue;
    expect_covered(limits, draw.job(tiles, tile, group_size));
    ++shapes;
  }
}

// An axis that allows billions of groups is tried around 65535 too, where it needs no strategy.
TEST_P(Coverage, AroundTheDevicesGroupCount) {
  const dp::Limits limits = live_limits();
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t most = limits.max_groups[axis] < 1 << 20 ? limits.max_groups[axis] : 65535;
    for (const uint64_t count : {most, most + 1, most + 2, draw.between(2 * most, 3 * most)}) {
      Point tiles;
      tiles[axis] = count;
      tiles[(axis + 1) % 3] = draw.between(1, 2);
      expect_covered(limits, draw.job(tiles, {3, 2, 2}, group_sizes[4]));
    }
  }
}

TEST_P(Coverage, AtTheDevicesGroupSize) {
  const dp::Limits limits = live_limits();
  for (int axis = 0; axis < 3; ++axis) {
    Point size;
    size[axis] = std::min(limits.max_group_size[axis], limits.max_group_threads);
    expect_covered(limits, draw.job({3, 2, 2}, size, size));
  }
}

INSTANTIATE_TEST_SUITE_P(Fold, Coverage, testing::Values(dp::Fold));
INSTANTIATE_TEST_SUITE_P(Loop, Coverage, testing::Values(dp::Loop));
INSTANTIATE_TEST_SUITE_P(Split, Coverage, testing::Values(dp::Split));

TEST(Counting, SeesADroppedTailAndARepeatedLaunch) {
  const dp::DispatchSizePolicy<uint32_t> policy{live_limits()};
  dp::Launch launch = planned(policy.plan_dispatch({1000}, {48}))[0];
  EXPECT_TRUE(counts_once({1000}, {launch}));
  EXPECT_STREQ(counts_once({1000}, {launch, launch}).message(), "(0, 0, 0) was written 2 times");
  launch.groups.x = 1000 / 48;
  EXPECT_STREQ(counts_once({1000}, {launch}).message(), "(960, 0, 0) was written 0 times");
}

using Floats = std::vector<float>;

/// The maximum of each row of `input`, by a plan. One buffer holds input, scratch and output.
Floats row_maxima(const dp::Limits& limits, const Floats& input, uint32_t rows,
                  bool pad_with_zeros) {
  dp::ReduceRequest request{rows, input.size() / rows, dp::ReduceOp::maximum};
  request.group_size = 48;
  request.items_per_thread = 4;
  request.adds_remainders = request.takes_strides = true;
  const dp::ReducePlan plan =
      planned(dp::plan_reduce(dp::DispatchSizePolicy<uint32_t, dp::Split>{limits}, request));
  const uint64_t scratch = input.size();
  const uint64_t output = scratch + plan.scratch_bytes / 4;
  const auto start = [&](const dp::Region& region, uint64_t otherwise) {
    return region.size_bytes != 0 ? scratch + region.offset_bytes / 4 : otherwise;
  };
  std::vector<Call> calls;
  for (const dp::ReducePass& pass : plan) {
    for (const dp::ReducePiece& piece : pass) {
      Arguments<uint32_t>& arguments = calls.emplace_back(Call{piece.launch}).arguments;
      arguments.offset = start(pass.input, 0) + piece.input_offset_elements;
      arguments.row_stride = pass.row_stride_elements;
      arguments.output_offset = start(pass.output, output) + piece.output_offset_elements;
      arguments.output_stride = pass.output_length;
      arguments.fill = pad_with_zeros ? 0 : pass.fill_bits;
    }
  }
  Words words(output + rows, 0x3f800000);  // 1, which would win if it were read or left.
  if (!input.empty()) std::memcpy(words.data(), input.data(), input.size() * 4);
  words = run(Kernel::row_max, calls, words);
  Floats maxima(rows);
  std::memcpy(maxima.data(), &words[output], rows * 4);
  return maxima;
}

TEST(RowMax, OfNegativeRowsIsRightWithThePlannedFillAndWrongWithZeros) {
  constexpr uint32_t rows = 7;
  dp::Limits in_pieces = live_limits();
  in_pieces.max_groups = {50, 3, 1};
  Draw draw{1};
  for (const uint32_t length : {0, 1, 191, 193, 1000, 40001}) {  // Up to three passes.
    Floats input(rows * length);
    Floats expected(rows, in_pieces.has_infinities ? -INFINITY : -FLT_MAX);
    for (uint32_t i = 0; i < input.size(); ++i) {
      input[i] = -static_cast<float>(draw.between(1, 1 << 24));
      expected[i / length] = std::max(expected[i / length], input[i]);
    }
    for (const dp::Limits& limits : {live_limits(), in_pieces}) {
      EXPECT_EQ(row_maxima(limits, input, rows, false), expected) << "length " << length;
      EXPECT_EQ(row_maxima(limits, input, rows, true), Floats(rows, 0)) << "length " << length;
    }
  }
}

}  // namespace

std::string rejection_of(dp::Xyz<uint32_t> groups, dp::Xyz<uint32_t> group_size) {
  dp::Launch launch{groups, group_size};
  launch.extent = {0, 0, 0};
  launch.tiles = {0, 0, 0};
  launch.oversize = dp::Loop;
  try {
    run(Kernel::count, {Call{launch}}, Words(1));
    return "";
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string decodes_source(const char* name) {
  std::ifstream file(std::string(DECODES_DIR "/") + name);
  ensure(file.good(), "cannot open a kernel in " DECODES_DIR);
  return {std::istreambuf_iterator<char>(file), {}};
}

void expect_at_least(const dp::Limits& preset) {
  const dp::Limits live = live_limits();
  SCOPED_TRACE(dp::to_string(live));
  for (int axis = 0; axis < 3; ++axis) {
    EXPECT_GE(live.max_groups[axis], preset.max_groups[axis]);
    EXPECT_GE(live.max_group_size[axis], preset.max_group_size[axis]);
  }
  using L = dp::Limits;
  for (const auto field :
       {&L::max_total_groups, &L::max_axis_threads, &L::max_total_threads, &L::max_group_threads,
        &L::max_shared_bytes, &L::max_buffer_bytes, &L::max_binding_bytes, &L::max_bindings}) {
    EXPECT_GE(live.*field, preset.*field);
  }
  EXPECT_LE(live.binding_alignment_bytes, preset.binding_alignment_bytes);
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return exit_code_of([] {
    live_limits();
    ensure(RUN_ALL_TESTS() == 0, "a check failed");
  });
}
