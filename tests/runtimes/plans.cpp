// Runs the plans of four operators and of a user's planner through the manual's launcher, and
// compares whole output buffers with plain references. Integer jobs wrap, so that their results are
// exact.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

#include "../../examples/launcher/launcher.hpp"
#include "../../examples/own_planner/rms_norm.hpp"
#include "engine.hpp"
#include "harness.hpp"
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
  std::set<std::string> buffers;             ///< The buffers that were bound.
  bool has_base = false;
  bool has_first_token = false;
  bool cuts_columns = false;    ///< Whether a GEMM was cut along N.
  bool folds_or_loops = false;  ///< Whether some grid was too small for one group on each tile.
};

/// The ways in which the slices of a GEMM are added up.
enum class Sum { second_launch, atomic, serial };

class Plans : public testing::TestWithParam<uint32_t> {
 protected:
  /// Lowers the limits, so that small jobs pass them. The device itself would not notice a plan
  /// that broke these, so `run` checks them.
  void lower(uint64_t binding_bytes, dp::Xyz<uint64_t> groups) {
    limits_.max_binding_bytes = binding_bytes;
    limits_.max_groups = groups;
    limits_.binding_alignment_bytes = 256;
    is_lowered_ = true;
  }

  /// Gives the jobs plain kernels, whose requests say nothing, and tensors that start their
  /// buffers.
  void use_plain_kernels() { is_plain_ = true; }

  /// Plans as if the device let one dispatch read and write the same buffer.
  void assume_aliasing() { limits_.allows_aliasing = true; }

  static bool splits() { return GetParam() == dp::Split; }

  /// Expects that a grid was folded or looped, unless the strategy is to split it.
  static void expect_strategy_used(const Reached& reached) {
    EXPECT_EQ(reached.folds_or_loops, !splits());
  }

  /// Computes y += a * b, where b is one row and the rows of a are `stride` apart. Unless the
  /// kernel is plain, a and y start off the binding alignment.
  Reached elementwise(uint64_t rows, uint64_t columns, uint64_t stride) {
    Engine engine;
    const Words y = add_elementwise(engine, rows, columns, stride);
    return run(engine, "2", y);
  }

  /// Sums each row, in tiles of 128.
  Reached reduce(uint64_t rows, uint64_t length, uint64_t stride) {
    Engine engine;
    const Words& input = engine.buffers["input"] = any_words((rows - 1) * stride + length, 0);
    const Words sums = add_reduce(engine, input.data(), rows, length, stride);
    return run(engine, "output", sums);
  }

  /// Computes y += a * b in one plan, and sums the rows of y in the next.
  Reached elementwise_and_reduce(uint64_t rows, uint64_t columns) {
    Engine engine;
    const Words y = add_elementwise(engine, rows, columns, columns);
    engine.names["input"] = "2";
    const Words sums = add_reduce(engine, y.data(), rows, columns, columns);
    return run(engine, "output", sums);
  }

  /// Computes y += a * b as a problem, in which each `segment_rows` of a have a buffer of their
  /// own.
  Reached segments(uint64_t rows, uint64_t columns, uint64_t segment_rows) {
    dp::Kernel kernel{"elementwise", {threads}, {threads}};
    say_what_the_kernel_takes(kernel);
    dp::Problem problem;
    const dp::Along row = problem.add_axis(rows);
    const dp::Along column = problem.add_axis(columns);
    problem.add_kernel(kernel, {row, column});
    problem.add_tensors(
        {dp::reads("a", i32, {rows, columns}, {row, column}).in_segments(segment_rows),
         dp::reads("b", i32, {columns}, {column}),
         dp::updates("y", i32, {rows, columns}, {row, column})});
    Engine engine;
    const Words& b = engine.buffers["b"] = any_words(columns, 0);
    Words y = engine.buffers["y"] = any_words(rows * columns + margin, 1);
    for (uint64_t first = 0, segment = 0; first < rows; first += segment_rows, ++segment) {
      const Words& a = engine.buffers[engine.buffer("a", segment)] =
          any_words(std::min(segment_rows, rows - first) * columns, 2 + segment);
      for (uint64_t i = 0; i < a.size(); ++i) {
        y[first * columns + i] += a[i] * b[i % columns];
      }
    }
    add(engine, planned(dp::plan_problem(policy(), problem)));
    return run(engine, "y", y);
  }

  /// Looks up the edges of each segment, indices out of range, and `more` rows of an int4 table.
  Reached gather(int64_t rows, int64_t length, uint64_t more, uint64_t least_segments) {
    const Table table = {rows, length, true};
    dp::GatherRequest request{{rows, length}, {1}, dp::formats::onnx_4bit(Table::block)};
    request.has_zero_points = true;
    request.output_type = dp::ElementType::fp32;
    request.group_size = threads;
    request.takes_base = !is_plain_;
    std::vector<int32_t> indices = table.any_indices(more);
    for (const int32_t index :
         table.edge_indices(planned(dp::plan_gather(policy(), request)).rows_per_segment)) {
      indices.push_back(index);
    }
    request.indices_shape = {indices.size()};
    const dp::GatherPlan plan = planned(dp::plan_gather(policy(), request));
    EXPECT_GE(plan.table_segments, least_segments);

    Engine engine;
    Buffers& buffers = engine.buffers;
    buffers["data"] = generate(Table::codes, 0, plan.data.bytes);
    buffers["scales"] =
        generate([](uint64_t i) { return bits_of(Table::scale(i)); }, 0, plan.scales.bytes);
    buffers["zero_points"] = generate(Table::zero_points, 0, plan.zero_points.bytes);
    buffers["indices"].assign(indices.begin(), indices.end());
    Words values = buffers["output"] = any_words(plan.output.bytes / 4 + margin, 0);
    uint32_t* value = values.data();
    for (const int32_t index : indices) {
      for (int64_t column = 0; column < length; ++column) {
        *value++ = bits_of(table.value(index, column));
      }
    }
    engine.constants = [&](const dp::KernelLaunch& next) {
      const dp::GatherMap<uint64_t> map = plan[next.part].map;
      reached_.has_first_token |= map.first_token != 0;
      return dp::Dims{is_plain_ ? 0 : map.first_token, map.table_rows, map.row_elements, map.block};
    };
    add(engine, plan);
    return run(engine, "output", values);
  }

  /// Multiplies a batch of two into a C that starts as garbage. The rows of A are `stride` apart,
  /// and after each row of C comes a `gap` that must stay as it is.
  Reached gemm(uint64_t m, uint64_t n, uint64_t k, uint64_t split_k, uint64_t stride,
               uint64_t gap = 3, Sum sum = Sum::second_launch) {
    dp::GemmRequest request{m, n, k, dp::ReductionOrder::ordered, split_k};
    request.batch = 2;
    request.a = {i32, false, stride};
    // A transposed B would gain too little from a cut along N, which the kernel "zero" must meet.
    request.b = {i32, !is_plain_ && sum == Sum::second_launch};
    request.c = {i32, false, n + gap};
    request.partial_type = i32;
    request.sum_group_size = request.zero_group_size = threads;
    request.has_zero_kernel = sum != Sum::second_launch;
    dp::GemmKernel kernel{16, 4, 8};
    kernel.threads = threads;
    say_what_the_kernel_takes(kernel);
    Engine engine;
    if (sum == Sum::atomic) {
      request.reduction = dp::ReductionOrder::atomic;
      engine.names["gemm"] = "atomic_gemm";
    } else if (sum == Sum::serial) {
      kernel.split = dp::GemmSplit::serial;
      engine.names["gemm"] = "serial_gemm";
    }
    const dp::GemmPlan plan = planned(dp::plan_gemm(policy(), request, kernel));
    EXPECT_EQ(plan.split_k, split_k);

    const Words& a = engine.buffers["a"] = any_words(2 * m * stride, 0);
    const Words& b = engine.buffers["b"] = any_words(2 * k * n, 1);
    Words c = engine.buffers["c"] = any_words(2 * m * (n + gap) + margin, 2);
    for (uint64_t row = 0; row < 2 * m; ++row) {
      for (uint64_t column = 0; column < n; ++column) {
        uint32_t& total = c[row * (n + gap) + column] = 0;
        for (uint64_t i = 0; i < k; ++i) {
          total += a[row * stride + i] *
                   b[row / m * k * n + (request.b.transposed ? i * n + column : column * k + i)];
        }
      }
    }
    engine.constants = [&](const dp::KernelLaunch&) { return dp::Dims{k, plan.k_per_split}; };
    add(engine, plan);
    return run(engine, "c", c);
  }

  /// Runs the example's RMS norm. The first element of each row gives that row a norm of its own.
  Reached rms_norm(uint64_t rows, uint64_t length, dp::OptionalSize tile = {}) {
    const auto from_1_to_4 = [](uint64_t i) {
      return bits_of(static_cast<float>(noise(i) % 4 + 1));
    };
    Engine engine;
    Buffers& buffers = engine.buffers;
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
    add(engine, planned(own::plan_rms_norm(policy(), {rows, length, tile})));
    return run(engine, "y", y, 8);
  }

 private:
  static constexpr uint64_t margin = 100;  // No kernel may write these words after an output.

  [[nodiscard]] dp::Policy policy() const {
    return dp::Policy{limits_, dp::IndexWidth::u32, static_cast<dp::Oversize>(GetParam())}
        .with_pieces();
  }

  template <class Description>
  void say_what_the_kernel_takes(Description& kernel) const {
    kernel.adds_remainders = kernel.takes_strides = !is_plain_;
  }

  // Adds the launches and the buffers of `elementwise`, and gives what the buffer of y must hold.
  Words add_elementwise(Engine& engine, uint64_t rows, uint64_t columns, uint64_t stride) {
    const uint64_t a_start = is_plain_ ? 0 : 1;
    const uint64_t y_start = is_plain_ ? 0 : 3;
    dp::ElementwiseRequest request{
        {rows, columns}, {{i32, a_start * 4, {stride, 1}}, {i32, 0, {0, 1}}, {i32, y_start * 4}}};
    request.group_size = threads;
    say_what_the_kernel_takes(request);
    const Words& a = engine.buffers["0"] = any_words(a_start + (rows - 1) * stride + columns, 0);
    const Words& b = engine.buffers["1"] = any_words(columns, 1);
    Words y = engine.buffers["2"] = any_words(y_start + rows * columns + margin, 2);
    for (uint64_t i = 0; i < rows * columns; ++i) {
      y[y_start + i] += a[a_start + i / columns * stride + i % columns] * b[i % columns];
    }
    add(engine, planned(dp::plan_elementwise(policy(), request)));
    return y;
  }

  // Adds the launches and the output of `reduce`, and gives what that must hold.
  Words add_reduce(Engine& engine, const uint32_t* input, uint64_t rows, uint64_t length,
                   uint64_t stride) {
    dp::ReduceRequest request{rows, length, dp::ReduceOp::sum, i32, i32, stride, threads, 2};
    say_what_the_kernel_takes(request);
    Words sums = engine.buffers["output"] = any_words(rows + margin, 1);
    for (uint64_t row = 0; row < rows; ++row) {
      const uint32_t* first = input + row * stride;
      sums[row] = std::accumulate(first, first + length, uint32_t{0});
    }
    add(engine, planned(dp::plan_reduce(policy(), request)));
    return sums;
  }

  template <class Plan>
  void add(Engine& engine, const Plan& plan) {
    for (const dp::KernelLaunch& next : dp::launches(plan)) {
      note(next, reached_);
    }
    engine.is_plain = is_plain_;
    run_plan(plan, engine);
  }

  void note(const dp::KernelLaunch& next, Reached& reached) const {
    reached.parts = next.part + 1;
    ++reached.launches[next.kernel];
    if (std::strcmp(next.kernel, "gemm") == 0) reached.cuts_columns |= next.piece.first[2] != 0;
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

  Reached run(Engine& engine, const char* output, const Words& expected, uint32_t tolerance = 0) {
    for (const Command& command : engine.commands) {
      for (const Command::Range& range : command.ranges) {
        reached_.buffers.insert(range.buffer);
      }
    }
    expect_output(submit(engine.commands, engine.buffers, output), expected, tolerance);
    if (is_lowered_) {
      SCOPED_TRACE("in reverse between the barriers");
      reverse_between_barriers(engine.commands);
      expect_output(submit(engine.commands, engine.buffers, output), expected, tolerance);
    }
    return std::exchange(reached_, {});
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
  bool is_plain_ = false;
  Reached reached_;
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

// The second of three passes reads partial results and writes others.
TEST_P(Plans, ADeviceWithoutAliasingGetsAndNeedsTwoScratchBuffers) {
  const bool allows_aliasing = live_limits().allows_aliasing;
  const Reached reached = reduce(3, 17001, 17001);
  EXPECT_EQ(reached.parts, 3U);
  EXPECT_EQ(reached.buffers.count("workspace.1"), allows_aliasing ? 0U : 1U);
  assume_aliasing();
  std::string rejection;
  try {
    reduce(3, 17001, 17001);
  } catch (const std::runtime_error& error) {
    rejection = error.what();
  }
  if (allows_aliasing) {
    EXPECT_EQ(rejection, "");
  } else {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "conflicting usages", rejection);
  }
}

TEST_P(Plans, GatherAtLoweredLimits) {
  lower(32768, {5, 4, 3});
  const Reached reached = gather(2001, 96, 200, 3);
  EXPECT_GE(reached.parts, 9U);
  EXPECT_TRUE(reached.has_first_token);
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

TEST_P(Plans, TheKernelZeroClearsTheSumsOrTheLocksOfAGemm) {
  for (const Sum sum : {Sum::atomic, Sum::serial}) {
    EXPECT_EQ(gemm(37, 21, 50, 3, 53, 0, sum).launches["zero"], 1U);
    EXPECT_EQ(gemm(37, 21, 50, 3, 53, 3, sum).launches["zero"], 1U);
  }
  lower(16384, {5, 4, 3});
  for (const Sum sum : {Sum::atomic, Sum::serial}) {
    for (const uint64_t gap : {0, 3}) {
      Reached reached = gemm(37, 131, 50, 3, 53, gap, sum);
      EXPECT_GT(reached.parts, 3U);
      EXPECT_EQ(reached.launches["zero"], reached.parts);
      EXPECT_TRUE(reached.cuts_columns && reached.remainders.count("c"));
      expect_strategy_used(reached);
    }
  }
}

TEST_P(Plans, ATensorInSegments) {
  lower(8192, {5, 4, 3});
  const Reached reached = segments(23, 301, 10);
  EXPECT_GT(reached.parts, 3U);
  EXPECT_EQ(reached.buffers, (std::set<std::string>{"a", "a.1", "a.2", "b", "y"}));
  EXPECT_TRUE(reached.remainders.count("y"));
}

TEST_P(Plans, RmsNormAtLoweredLimits) {
  lower(32768, {5, 4, 3});
  const Reached reached = rms_norm(23, 1001, 300);
  EXPECT_GE(reached.parts, 3U);
  EXPECT_EQ(reached.remainders, (std::set<std::string>{"x", "y"}));
  expect_strategy_used(reached);
}

/// These requests say nothing about their kernels, which are told no base, remainder or stride. The
/// shapes are such that a kernel which took those would get fewer pieces.
class PlainKernels : public Plans {
 protected:
  PlainKernels() {
    use_plain_kernels();
    lower(32768, {64, 64, 4});
  }
};

TEST_P(PlainKernels, ElementwiseIsCutBetweenRowsAndWithinOne) {
  EXPECT_GT(elementwise(258, 63, 63).parts, 2U);
  EXPECT_GE(elementwise(3, 10048, 10048).parts, 6U);
}

TEST_P(PlainKernels, ReduceIsCutBetweenRowsAndWithinOne) {
  EXPECT_GT(reduce(200, 101, 101).launches["reduce"], 2U);
  Reached reached = reduce(3, 24576, 24576);
  EXPECT_EQ(reached.parts, 3U);
  EXPECT_GE(reached.launches["reduce"], 9U);
}

TEST_P(PlainKernels, GatherIsCutAtAlignedTokens) { EXPECT_GE(gather(2001, 96, 200, 3).parts, 9U); }

TEST_P(PlainKernels, GemmIsCutBetweenRows) {
  EXPECT_GT(gemm(288, 32, 54, 1, 54, 0).parts, 2U);
  for (const Sum sum : {Sum::second_launch, Sum::atomic, Sum::serial}) {
    EXPECT_GT(gemm(288, 32, 54, 3, 54, 0, sum).parts, 2U);
  }
}

TEST_P(PlainKernels, PiecesOfAGridThatIsTooLargeAreContiguous) {
  lower(1 << 20, {64, 64, 4});
  EXPECT_EQ(elementwise(3, 10240, 10240).parts, splits() ? 3U : 1U);
  EXPECT_EQ(reduce(3, 24576, 24576).launches["reduce"], splits() ? 9U : 1U);
  EXPECT_EQ(gemm(48, 160, 16, 1, 16, 0).parts, splits() ? 6U : 1U);
}

TEST_P(PlainKernels, ATensorInSegments) { EXPECT_GT(segments(100, 264, 40).parts, 3U); }

// Neither plan has a barrier between its own launches.
TEST_P(PlainKernels, APlanWaitsForTheOneBeforeIt) {
  Reached reached = elementwise_and_reduce(200, 96);
  EXPECT_GT(reached.launches["elementwise"], 1U);
  EXPECT_GT(reached.launches["reduce"], 1U);
}

INSTANTIATE_TEST_SUITE_P(Fold, PlainKernels, testing::Values(dp::Fold));
INSTANTIATE_TEST_SUITE_P(Split, PlainKernels, testing::Values(dp::Split));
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
