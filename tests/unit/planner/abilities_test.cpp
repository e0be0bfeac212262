// A plan asks of a kernel only what the kernel said it does, whether the job is cut for its size or
// between stored segments.
#include <dispatchplan/planner/plan.hpp>

#include "support/expect.hpp"

namespace abilities_test {
namespace {

using dp::along_x;
using dp::along_y;
using dp::whole;

constexpr dp::Policy cuda{dp::devices::h100, Width::i32};
constexpr dp::Policy webgpu = dp::Policy{dp::devices::webgpu, Width::u32}.with_pieces();
constexpr dp::Kernel per_row = dp::Kernel{"per_row"}.with_group_size({64}).with_tile({1});
constexpr dp::Tensor by_three =
    dp::reads("w", Type::fp16, {8, 256}, {along_x, whole}).in_segments(3);

/// The offset and the remainder of the last tensor's binding, for each launch in turn.
template <class Plan>
Numbers starts(const dp::Result<Plan>& plan) {
  Numbers all;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    const dp::Binding& binding = next.tensors[next.tensors.size() - 1].binding;
    all.insert(all.end(), {binding.offset_bytes, binding.remainder_bytes});
  }
  return all;
}

TEST(Abilities, APieceOfAContiguousTensorIsContiguous) {
  const auto plan = [](const dp::Kernel& kernel) {
    const dp::Tensor y = dp::writes("y", Type::fp32, {2, 70000}, {along_x, along_y});
    return dp::plan_problem(cuda.with_pieces(), dp::Problem{kernel, {2, 70000}, {y}});
  };
  EXPECT_EQ(starts(plan(per_row)), (Numbers{0, 0, 35000 * 4, 0, 70000 * 4, 0, 105000 * 4, 0}));
  EXPECT_EQ(numbers(plan(per_row)->piece(0).shape), (Numbers{1, 35000, 1}));
  EXPECT_EQ(numbers(plan(per_row.with_takes_strides())->piece(0).shape), (Numbers{2, 35000, 1}));
}

TEST(Abilities, AnAxisIsCutThoughAnotherInsideTheSameOneCannotBe) {
  // With 128 items of x, a piece has one row of the scales, but many of the values.
  const dp::Tensor values = dp::reads("values", Type::fp32, {256, 64}, {along_x, dp::along_z});
  const dp::Tensor scales =
      dp::writes("scales", Type::fp32, {2, 70000}, {along_x.per(128), along_y});
  const auto plan = dp::plan_problem(cuda.with_pieces(),
                                     dp::Problem{per_row, {256, 70000, 64}, {values, scales}});
  ASSERT_TRUE(plan);
  EXPECT_EQ(numbers(plan->piece(0).shape), (Numbers{128, 35000, 64}));
}

TEST(Abilities, AnAxisThatWalksNoTensorIsCutOnlyWithABase) {
  const auto plan = [](const dp::Kernel& kernel) {
    const dp::Tensor total = dp::updates("total", Type::fp32, {1}, {whole});
    return dp::plan_problem(webgpu, dp::Problem{kernel, {70000}, {total}});
  };
  EXPECT_TRUE(refuses(plan(per_row), Code::device_limit, "group count", 70000, 65535, 0));
  EXPECT_TRUE(advises(plan(per_row), "takes_base"));
  // Both pieces add into one tensor, so the second waits too.
  const auto based = plan(per_row.with_takes_base());
  EXPECT_EQ(based->launch_at(1).launch.base.x, 35000U);
  EXPECT_TRUE(based->launch_at(0).waits && based->launch_at(1).waits);
}

TEST(Segments, ATensorWithOneSegmentStaysAligned) {
  const auto plan = [](const dp::Kernel& kernel) {
    const dp::Tensor y = dp::writes("y", Type::fp32, {8}, {along_x}).in_segments(8);
    return dp::plan_problem(webgpu, dp::Problem{kernel, {8}, {by_three, y}});
  };
  EXPECT_TRUE(refuses(plan(per_row), Code::not_multiple, "items per segment", 3, 256 / 4));
  EXPECT_TRUE(advises(plan(per_row), "adds_remainders"));
  EXPECT_EQ(starts(plan(per_row.with_adds_remainders())), (Numbers{0, 0, 0, 3 * 4, 0, 6 * 4}));
}

TEST(Segments, NoPieceStartsInsideAByte) {
  const auto plan = [](int rows) {
    const dp::Tensor codes = dp::reads("codes", Type::i4, {8}, {along_x}).in_segments(8);
    return dp::plan_problem(
        cuda,
        dp::Problem{per_row.with_adds_remainders(), {8}, {by_three.in_segments(rows), codes}});
  };
  EXPECT_TRUE(refuses(plan(3), Code::not_multiple, "items per segment", 3, 2));
  EXPECT_EQ(starts(plan(6)), (Numbers{0, 0, 6 / 2, 0}));
}

TEST(Segments, OnlyTheFirstDimensionStartsAnew) {
  const auto plan = [](const dp::Kernel& kernel) {
    const dp::Tensor square = dp::reads("m", Type::fp32, {8, 8}, {along_x, along_x}).in_segments(4);
    return dp::plan_problem(webgpu, dp::Problem{kernel.with_takes_strides(), {8}, {square}});
  };
  EXPECT_TRUE(refuses(plan(per_row), Code::not_multiple, "items per segment", 4, 256 / 4));
  EXPECT_EQ(starts(plan(per_row.with_adds_remainders())), (Numbers{0, 0, 0, 4 * 4}));
}

TEST(Segments, EveryOtherTensorNeedsWalks) {
  const auto plan = [](const dp::List<dp::Along>& walks) {
    return dp::plan_problem(
        cuda, dp::Problem{per_row, {8}, {by_three, dp::writes("y", Type::fp32, {8}, walks)}});
  };
  EXPECT_TRUE(refuses(plan({}), Code::mismatch, "number of walks", 0, 1));
  EXPECT_EQ(starts(plan({along_x})), (Numbers{0, 0, 3 * 4, 0, 6 * 4, 0}));
}

TEST(Abilities, OnlyAKernelThatTakesStridesReadsPaddedRows) {
  const auto plan = [](int columns, const dp::Sizes& tile, const dp::Kernel& reader) {
    const dp::Tensor shared =
        dp::writes("w", Type::fp32, {5, columns}, {along_y, along_x}).in_workspace();
    dp::Problem<> job{per_row.with_tile(tile).with_unmasked(), {columns, 5}};
    job.add_tensors({shared});
    job.add_kernel(reader, {along_x}, {along_y});
    job.add_tensors({shared.with_access(dp::Access::read)});
    return dp::plan_problem(cuda, job);
  };
  const auto strides = [](const auto& made) {
    return numbers(made->launch_at(1).tensors[0].strides);
  };
  for (const int columns : {100, 128, 0}) {
    EXPECT_TRUE(refuses(plan(columns, {64}, per_row), Code::not_set, "takes_strides", 0, 0));
  }
  EXPECT_EQ(strides(plan(100, {64}, per_row.with_takes_strides())), (Numbers{128, 1}));
  // A reader that pads to the same tiles knows the layout, and further rows move no other row.
  EXPECT_EQ(strides(plan(100, {64}, per_row.with_tile({64}).with_unmasked())), (Numbers{128, 1}));
  EXPECT_FALSE(plan(100, {64}, per_row.with_tile({32}).with_unmasked()));
  EXPECT_EQ(strides(plan(100, {1, 4}, per_row)), (Numbers{100, 1}));
}

TEST(Abilities, AKernelNeedsOnlyTheStridesThatPaddingMoves) {
  const auto plan = [](const dp::Sizes& tile, uint32_t passed_strides) {
    dp::Tensor shared =
        dp::writes("w", Type::fp32, {3, 5, 100}, {dp::along_z, along_y, along_x}).in_workspace();
    dp::Problem<> job{per_row.with_tile(tile).with_unmasked(), {100, 5, 3}};
    job.add_tensors({shared});
    job.add_kernel(per_row, {along_x}, {along_y}, {dp::along_z});
    shared.passed_strides = passed_strides;
    job.add_tensors({shared.with_access(dp::Access::read)});
    return dp::plan_problem(cuda, job);
  };
  // Longer rows move both outer strides, and further rows move only the outermost one.
  for (uint32_t passed = 0; passed < 8; ++passed) {
    EXPECT_EQ(static_cast<bool>(plan({64}, passed)), passed % 4 == 3) << passed;
    EXPECT_EQ(static_cast<bool>(plan({1, 4}, passed)), passed % 2 == 1) << passed;
  }
  EXPECT_EQ(numbers(plan({64}, 3)->launch_at(1).tensors[0].strides), (Numbers{5 * 128, 128, 1}));
  EXPECT_EQ(numbers(plan({1, 4}, 1)->launch_at(1).tensors[0].strides), (Numbers{8 * 100, 100, 1}));
}

TEST(Segments, AKernelThatForbidsTheirCutIsRefusedEvenIfTheOtherHasNoWork) {
  for (const int columns : {256, 0}) {
    dp::Problem<> job;
    const dp::Along row = job.add_axis(8);
    const dp::Along column = job.add_axis(columns);
    job.add_kernel(per_row, {job.add_axis(1)});
    job.add_kernel(per_row, {column}, {row});
    job.add_tensors({dp::reads("w", Type::fp16, {8, columns}, {row, column}).in_segments(3)});
    EXPECT_EQ(dp::plan_problem(webgpu, job).error().code, Code::unsupported) << columns;
  }
}

TEST(Segments, ABaseIsGuardedWithThePaddingOfItsOwnSegment) {
  constexpr int64_t stored = 1100000001;
  const auto plan = [](int64_t items) {
    const dp::Tensor t = dp::reads("t", Type::fp16, {items}, {along_x}).in_segments(stored);
    return dp::plan_problem(cuda,
                            dp::Problem{per_row.with_tile({256}).with_takes_base(), {items}, {t}});
  };
  // The tiles of the second segment end here, one tile before they would pass the type.
  const int64_t most = stored + (INT32_MAX - stored) / 256 * 256;
  EXPECT_EQ(plan(most)->launch_at(1).launch.base.x, stored);
  for (const int64_t items : {most + 1, int64_t{INT32_MAX}}) {
    EXPECT_TRUE(refuses(plan(items), Code::index_limit, "base plus padded extent", most + 256,
                        INT32_MAX, 0));
  }
}

TEST(Abilities, AKernelThatTakesABaseCountsThePaddedItemsOfEachAxisOnce) {
  const auto plan = [](const dp::Sizes& extent) {
    return dp::plan_problem(cuda.with_pieces(),
                            dp::Problem{per_row.with_tile({2, 3, 5}).with_takes_base(), extent});
  };
  const int64_t most = INT32_MAX / (9 * 15) / 2 * 2;
  EXPECT_TRUE(plan({most, 7, 11}));
  EXPECT_TRUE(refuses(plan({most + 1, 7, 11}), Code::index_limit, "padded items in all",
                      (most + 2) * 9 * 15, INT32_MAX));
}

/// Plans an unmasked kernel that has two axes of 3 items, and a `tile`, on grid axis `on`.
dp::Error fault_of_shared_axes(int on, int64_t tile) {
  dp::Problem job;
  const std::initializer_list<dp::Along> both = {job.add_axis(3), job.add_axis(3)};
  const std::initializer_list<dp::Along> none = {};
  dp::Kernel kernel = per_row.with_unmasked();
  kernel.tile[on] = tile;
  job.add_kernel(kernel, on == 0 ? both : none, on == 1 ? both : none, on == 2 ? both : none);
  return dp::plan_problem(cuda, job).error();
}

TEST(Abilities, AxesThatShareAGridAxisHaveNoUnmaskedTail) {
  for (int on = 0; on < 3; ++on) {
    EXPECT_EQ(fault_of_shared_axes(on, 9).code, Code::ok);
    EXPECT_TRUE(is_error(fault_of_shared_axes(on, 2), Code::not_multiple, "extent", 9, 2, on));
  }
  EXPECT_TRUE(dp::plan_problem(cuda, dp::Problem{per_row.with_unmasked().with_tile({2}), {9}}));
}

}  // namespace
}  // namespace abilities_test
