// Runs the plans of four operators and of a user's planner through the one launcher, and compares
// whole output buffers with plain references. Integer jobs wrap, so that their results are exact.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

#include "../../examples/own_planner/rms_norm.hpp"
#include "harness.hpp"
#include "launcher.hpp"
#include "table.hpp"

namespace {

constexpr auto i32 = dp::ElementType::i32;
constexpr uint64_t threads = 64;  // The operators' kernels are compiled for this group size.

uint32_t bits_of(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, 4);
  return bits;
}

/// Gives `count` words of `at(i)`. They repeat after a prime number of words, which no stride or
/// piece here is a multiple of, so that a large buffer is quick to fill.
template <class At>
Words words_of(uint64_t count, const At& at) {
  constexpr uint64_t period = 1000003;
  Words words(count);
  for (uint64_t i = 0; i < std::min(count, period); ++i) {
    words[i] = at(i);
  }
  for (uint64_t i = period; i < count; i += period) {
    std::copy_n(words.data(), std::min(period, count - i), &words[i]);
  }
  return words;
}

Words any_words(uint64_t count, uint64_t seed) {
  return words_of(count, [&](uint64_t i) { return noise(i + (seed << 32)); });
}

/// What a job's launches needed, so that a test can tell that it reached what it was meant to.
struct Reached {
  uint64_t parts = 0;                        ///< The pieces, or the passes of a reduce or a gather.
  std::map<std::string, uint64_t> launches;  ///< The number of launches of each kernel.
  std::set<std::string> remainders;          ///< The tensors that had a remainder above 0.
  bool has_base = false;
  bool folds_or_loops = false;  ///< Whether some grid was too small for one group on each tile.
};

class Plans : public testing::TestWithParam<uint32_t> {
 protected:
  // The kernels read whole words, so a binding of packed codes must end on one. WebGPU demands
  // that anyway, but Vulkan does not.
  Plans() { limits_.binding_granule_bytes = 4; }

  /// Lowers the limits, so that small jobs pass them. The device itself would not notice a plan
  /// that broke these, so `run` checks them.
  void lower(uint64_t binding_bytes, dp::Xyz<uint64_t> groups) {
    limits_.max_binding_bytes = binding_bytes;
    limits_.max_groups = groups;
    limits_.binding_alignment_bytes = 256;
    is_lowered_ = true;
  }

  static bool splits() { return GetParam() == dp::Split; }

  /// Expects that a grid was folded or looped, unless the strategy is to split it.
  static void expect_strategy_used(const Reached& reached) {
    EXPECT_EQ(reached.folds_or_loops, !splits());
  }

  /// Computes y += a * b. The matrices a and y start off the binding alignment, the rows of a are
  /// `stride` apart, and b is one row.
  Reached elementwise(uint64_t rows, uint64_t columns, uint64_t stride) {
    dp::ElementwiseRequest request{{rows, columns},
                                   {{i32, 4, {stride, 1}}, {i32, 0, {0, 1}}, {i32, 12}}};
    request.group_size = threads;
    Buffers buffers;
    const Words& a = buffers["0"] = any_words(1 + (rows - 1) * stride + columns, 0);
    const Words& b = buffers["1"] = any_words(columns, 1);
    Words y = buffers["2"] = any_words(3 + rows * columns + margin, 2);
    for (uint64_t i = 0; i < rows * columns; ++i) {
      y[3 + i] += a[1 + i / columns * stride + i % columns] * b[i % columns];
    }
    return run(planned(dp::plan_elementwise(policy(), request)), {}, buffers, "2", y);
  }

  /// Sums each row, in tiles of 128.
  Reached reduce(uint64_t rows, uint64_t length, uint64_t stride) {
    const dp::ReduceRequest request{rows, length, dp::ReduceOp::sum, i32, i32, stride, threads, 2};
    Buffers buffers;
    const Words& input = buffers["input"] = any_words((rows - 1) * stride + length, 0);
    Words sums = buffers["output"] = any_words(rows + margin, 1);
    for (uint64_t row = 0; row < rows; ++row) {
      const uint32_t* first = input.data() + row * stride;
      sums[row] = std::accumulate(first, first + length, uint32_t{0});
    }
    return run(planned(dp::plan_reduce(policy(), request)), {}, buffers, "output", sums);
  }

  /// Looks up the edges of each segment, indices out of range, and `more` rows of an int4 table.
  Reached gather(int64_t rows, int64_t length, uint64_t more, uint64_t least_segments) {
    const Table table = {rows, length, true};
    dp::GatherRequest request{{rows, length}, {1}, dp::formats::onnx_4bit(Table::block)};
    request.has_zero_points = true;
    request.output_type = dp::ElementType::fp32;
    request.group_size = threads;
    std::vector<int32_t> indices = table.any_indices(more);
    for (const int32_t index :
         table.edge_indices(planned(dp::plan_gather(policy(), request)).rows_per_segment)) {
      indices.push_back(index);
    }
    request.indices_shape = {indices.size()};
    const dp::GatherPlan plan = planned(dp::plan_gather(policy(), request));
    EXPECT_GE(plan.table_segments, least_segments);

    Buffers buffers;
    buffers["data"] = generate(Table::codes, 0, plan.data.bytes);
    buffers["scales"] =
        generate([](uint64_t i) { return bits_of(Table::scale(i)); }, 0, plan.scales.bytes);
    buffers["zero_points"] = generate(Table::zero_points, 0, plan.zero_points.bytes);
    buffers["indices"].assign(indices.begin(), indices.end());
    Words values = buffers["output"] = any_words(plan.output.bytes / 4 + margin, 0);
    uint32_t* next = values.data();
    for (const int32_t index : indices) {
      for (int64_t column = 0; column < length; ++column) {
        *next++ = bits_of(table.value(index, column));
      }
    }
    const dp::Dims constants = {static_cast<uint64_t>(rows), static_cast<uint64_t>(length),
                                uint64_t{Table::block}};
    return run(plan, constants, buffers, "output", values);
  }

  /// Multiplies a batch of two. The rows of A are `stride` apart, B is stored transposed, and the
  /// rows of C have gaps that must stay as they are.
  Reached gemm(uint64_t m, uint64_t n, uint64_t k, uint64_t split_k, uint64_t stride) {
    dp::GemmRequest request{m, n, k, dp::ReductionOrder::ordered, split_k};
    request.batch = 2;
    request.a = {i32, false, stride};
    request.b = {i32, true};
    request.c = {i32, false, n + 3};
    request.partial_type = i32;
    request.sum_group_size = threads;
    dp::GemmKernel kernel{16, 4, 8};
    kernel.threads = threads;
    const dp::GemmPlan plan = planned(dp::plan_gemm(policy(), request, kernel));
    EXPECT_EQ(plan.split_k, split_k);

    Buffers buffers;
    const Words& a = buffers["a"] = any_words(2 * m * stride, 0);
    const Words& b = buffers["b"] = any_words(2 * k * n, 1);
    Words c = buffers["c"] = any_words(2 * m * (n + 3) + margin, 2);
    for (uint64_t row = 0; row < 2 * m; ++row) {
      for (uint64_t column = 0; column < n; ++column) {
        uint32_t& total = c[row * (n + 3) + column] = 0;
        for (uint64_t i = 0; i < k; ++i) {
          total += a[row * stride + i] * b[(row / m * k + i) * n + column];
        }
      }
    }
    return run(plan, {k, plan.k_per_split}, buffers, "c", c);
  }

  /// Runs the example's RMS norm. The first element of each row gives that row a norm of its own.
  Reached rms_norm(uint64_t rows, uint64_t length, dp::OptionalSize tile = {}) {
    const auto from_1_to_4 = [](uint64_t i) {
      return bits_of(static_cast<float>(noise(i) % 4 + 1));
    };
    Buffers buffers;
    Words& x = buffers["x"] = words_of(rows * length, from_1_to_4);
    buffers["weight"] = words_of(length, [&](uint64_t i) { return from_1_to_4(~i); });
    std::vector<float> weight(length);
    std::memcpy(weight.data(), buffers["weight"].data(), length * 4);
    std::vector<float> line(length);
    Words y = buffers["y"] = Words(rows * length + margin, bits_of(-1));
    for (uint64_t row = 0; row < rows; ++row) {
      uint32_t* in = &x[row * length];
      in[0] = bits_of(static_cast<float>(row % 100 * 10 + 1));
      std::memcpy(line.data(), in, length * 4);
      float* const values = line.data();
      double squares = 0;
      for (uint64_t i = 0; i < length; ++i) {
        squares += values[i] * values[i];
      }
      const auto factor = static_cast<float>(1 / std::sqrt(squares / static_cast<double>(length)));
      for (uint64_t i = 0; i < length; ++i) {
        values[i] *= factor * weight[i];
      }
      std::memcpy(&y[row * length], values, length * 4);
    }
    const auto plan = planned(own::plan_rms_norm(policy(), {rows, length, tile}));
    return run(plan, {}, buffers, "y", y, 8);
  }

 private:
  static constexpr uint64_t margin = 100;  // No kernel may write these words after an output.

  [[nodiscard]] dp::Policy policy() const {
    return dp::Policy{limits_, dp::IndexWidth::u32, static_cast<dp::Oversize>(GetParam())}
        .with_pieces();
  }

  void note(const dp::KernelLaunch& next, Reached& reached) const {
    reached.parts = next.part + 1;
    ++reached.launches[next.kernel];
    reached.has_base |= next.launch.base.x != 0;
    for (int axis = 0; axis < 3; ++axis) {
      EXPECT_LE(next.launch.groups[axis], limits_.max_groups[axis]);
      reached.folds_or_loops |= next.launch.groups[axis] < next.launch.tiles[axis];
    }
    for (const dp::TensorRange& tensor : next.tensors) {
      EXPECT_LE(tensor.binding.size_bytes, limits_.max_binding_bytes);
      EXPECT_EQ(tensor.binding.offset_bytes % limits_.binding_alignment_bytes, 0U);
      if (tensor.binding.remainder_bytes != 0) reached.remainders.insert(tensor.name);
    }
  }

  // Each word of the output may be `tolerance` from the expected one, which for floats is in units
  // of the last place.
  static void expect_output(const Words& output, const Words& expected, uint32_t tolerance) {
    ASSERT_EQ(output.size(), expected.size());
    const uint32_t* const got = output.data();
    const uint32_t* const wanted = expected.data();
    for (uint64_t i = 0, count = output.size(); i < count; ++i) {
      if (got[i] - wanted[i] + tolerance <= 2 * tolerance) continue;
      FAIL() << "word " << i << " is " << got[i] << ", and not " << wanted[i];
    }
  }

  template <class Plan>
  Reached run(const Plan& plan, const dp::Dims& constants, Buffers& buffers, const char* output,
              const Words& expected, uint32_t tolerance = 0) const {
    Reached reached;
    for (const dp::KernelLaunch& next : dp::launches(plan)) {
      note(next, reached);
    }
    std::vector<Command> commands = record(plan, constants, buffers);
    expect_output(submit(commands, buffers, output), expected, tolerance);
    if (is_lowered_) {
      SCOPED_TRACE("in reverse between the barriers");
      reverse_between_barriers(commands);
      expect_output(submit(commands, buffers, output), expected, tolerance);
    }
    return reached;
  }

  // A CPU driver runs dispatches one by one, which would hide a missing `waits`. A GPU may run
  // those between two barriers in any order, so the opposite order must be right too.
  static void reverse_between_barriers(std::vector<Command>& commands) {
    for (auto first = commands.begin(); first != commands.end();) {
      const auto end =
          std::find_if(first + 1, commands.end(), [](const Command& next) { return next.waits; });
      std::reverse(first, end);
      std::swap(first->waits, (end - 1)->waits);
      first = end;
    }
  }

  dp::Limits limits_ = live_limits();
  bool is_lowered_ = false;
};

TEST_P(Plans, SmallJobsAreNotCut) {
  EXPECT_EQ(elementwise(37, 101, 103).parts, 1U);
  EXPECT_EQ(reduce(7, 100, 103).parts, 1U);
  EXPECT_EQ(gather(100, 96, 20, 1).parts, 1U);
  EXPECT_EQ(gemm(37, 21, 50, 1, 53).launches.count("sum"), 0U);
  EXPECT_EQ(gemm(37, 21, 50, 3, 53).launches["sum"], 1U);
  EXPECT_EQ(rms_norm(7, 3001).parts, 1U);
}

TEST_P(Plans, EmptyInputsStillGiveOutputs) {
  reduce(7, 0, 0);
  gemm(37, 21, 0, 1, 0);
}

TEST_P(Plans, ElementwiseAtLoweredLimits) {
  lower(8192, {5, 4, 3});
  for (const Reached& reached : {elementwise(37, 301, 307), elementwise(3, 5001, 5003)}) {
    EXPECT_GT(reached.parts, 3U);
    EXPECT_TRUE(reached.remainders.count("0") && reached.remainders.count("2"));
    expect_strategy_used(reached);
  }
}

TEST_P(Plans, ReduceAtLoweredLimits) {
  lower(4096, {5, 4, 3});
  Reached reached = reduce(9, 17001, 17003);
  EXPECT_EQ(reached.parts, 3U);
  EXPECT_GT(reached.launches["reduce"], 9U);
  EXPECT_GT(reached.launches["reduce_partials"], 2U);
  EXPECT_TRUE(reached.remainders.count("input") && reached.remainders.count("even_partials"));
  expect_strategy_used(reached);
}

TEST_P(Plans, GatherAtLoweredLimits) {
  lower(32768, {5, 4, 3});
  const Reached reached = gather(2001, 96, 200, 3);
  EXPECT_GE(reached.parts, 9U);
  EXPECT_TRUE(reached.remainders.count("indices"));
  EXPECT_EQ(reached.has_base, splits());
  expect_strategy_used(reached);
}

TEST_P(Plans, GemmAtLoweredLimits) {
  lower(16384, {5, 4, 3});
  for (const uint64_t split_k : {1, 3}) {
    Reached reached = gemm(101, 67, 50, split_k, 53);
    EXPECT_GT(reached.parts, 3U);
    EXPECT_EQ(reached.launches["sum"], split_k == 1 ? 0 : reached.parts);
    EXPECT_TRUE(reached.remainders.count("a") && reached.remainders.count("c"));
    expect_strategy_used(reached);
  }
}

TEST_P(Plans, RmsNormAtLoweredLimits) {
  lower(32768, {5, 4, 3});
  const Reached reached = rms_norm(23, 1001, 300);
  EXPECT_GE(reached.parts, 3U);
  EXPECT_EQ(reached.remainders, (std::set<std::string>{"x", "y"}));
  expect_strategy_used(reached);
}

INSTANTIATE_TEST_SUITE_P(Fold, Plans, testing::Values(dp::Fold));
INSTANTIATE_TEST_SUITE_P(Loop, Plans, testing::Values(dp::Loop));
INSTANTIATE_TEST_SUITE_P(Split, Plans, testing::Values(dp::Split));

/// These jobs are past a binding of 128 MiB or an axis of 65535 groups, which both APIs have on
/// lavapipe. They are slow there, so they take only one strategy.
class LargePlans : public Plans {
 protected:
  void SetUp() override {
    if (live_limits().max_binding_bytes > 128 << 20) GTEST_SKIP() << "no job passes this binding";
  }
};

TEST_P(LargePlans, ElementwisePassesTheGrid) {
  if (live_limits().max_groups.x > 65535) GTEST_SKIP() << "the job does not pass this grid";
  expect_strategy_used(elementwise(4300, 1001, 1003));
}

TEST_P(LargePlans, ElementwisePassesTheBinding) {
  EXPECT_GT(elementwise(35, 1001, 1000001).parts, 1U);
}

TEST_P(LargePlans, ReducePassesTheBinding) {
  Reached reached = reduce(35, 17001, 1000001);
  EXPECT_EQ(reached.parts, 3U);
  EXPECT_GT(reached.launches["reduce"], 1U);
}

TEST_P(LargePlans, GatherPassesTheBinding) { gather(66000, 4096, 20, 2); }

TEST_P(LargePlans, GemmPassesTheBinding) { EXPECT_GT(gemm(101, 67, 50, 3, 170001).parts, 1U); }

TEST_P(LargePlans, RmsNormPassesTheBinding) { EXPECT_GT(rms_norm(65, 528385).parts, 1U); }

INSTANTIATE_TEST_SUITE_P(Fold, LargePlans, testing::Values(dp::Fold));

}  // namespace
