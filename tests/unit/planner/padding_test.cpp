// The padding that a kernel touches without a mask lies on no element, whatever the strides are,
// and a dimension of length 1 is no exception once it is padded.
#include <dispatchplan/planner/plan.hpp>

#include <array>
#include <set>

#include "support/expect.hpp"

namespace padding_test {
namespace {

using Three = std::array<int64_t, 3>;

/// Plans one group that touches a whole tensor without a mask, in `tiles` of that shape.
dp::Error fault_of(const Three& shape, const Three& strides, const Three& tiles,
                   dp::Access access = dp::Access::write) {
  const auto walk = [&](size_t i) { return dp::whole.padded_to(tiles[i]); };
  dp::Problem job{dp::Kernel{"store"}.with_group_size({64}).with_tile({1}).with_unmasked(), {1}};
  job.add_tensors(
      {dp::writes("y", Type::fp32, {shape[0], shape[1], shape[2]}, {walk(0), walk(1), walk(2)})
           .with_strides({strides[0], strides[1], strides[2]})
           .with_access(access)});
  return dp::plan_problem(dp::Policy{dp::devices::h100, Width::i32}, job).error();
}

/// Calls `visit` with each point of a box.
template <class Visit>
void for_each_point(const Three& box, const Visit& visit) {
  for (int64_t i = 0; i < box[0] * box[1] * box[2]; ++i) {
    visit(Three{i / (box[1] * box[2]), i / box[2] % box[1], i % box[2]});
  }
}

/// Finds by brute force whether any padding has the offset of an element.
bool overwrites(const Three& shape, const Three& strides, const Three& tiles) {
  Three padded{};
  for (size_t i = 0; i < 3; ++i) {
    padded[i] = (shape[i] + tiles[i] - 1) / tiles[i] * tiles[i];
  }
  std::set<int64_t> elements;
  std::set<int64_t> padding;
  for_each_point(padded, [&](const Three& at) {
    const bool is_element = at[0] < shape[0] && at[1] < shape[1] && at[2] < shape[2];
    (is_element ? elements : padding)
        .insert(at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2]);
  });
  return std::any_of(padding.begin(), padding.end(),
                     [&](int64_t at) { return elements.count(at); });
}

TEST(Padding, OfSeveralDimensionsAddsUp) {
  // Each matrix has room for 64 rows, but the padding of its last row runs into the next matrix.
  EXPECT_TRUE(is_error(fault_of({2, 1, 100}, {6400, 100, 1}, {1, 64, 128}), Code::too_small,
                       "stride", 6400, 63 * 100 + 128, 0));
  EXPECT_EQ(fault_of({2, 1, 100}, {6428, 100, 1}, {1, 64, 128}).code, Code::ok);
  EXPECT_TRUE(is_error(fault_of({1, 1, 2}, {1, 1, 16}, {6, 15, 1}), Code::too_small, "stride", 16,
                       5 + 14 + 1, 2));
}

TEST(Padding, StepsOverInnerDimensionsThatInterleave) {
  EXPECT_TRUE(is_error(fault_of({1, 3, 2}, {7, 2, 3}, {2, 1, 1}), Code::too_small, "stride", 7,
                       2 * 2 + 3 + 1, 0));
  EXPECT_EQ(fault_of({1, 3, 2}, {8, 2, 3}, {2, 1, 1}).code, Code::ok);
}

TEST(Padding, WithAStrideOfZeroLiesOnItsOwnElements) {
  for (const dp::Access access : {dp::Access::write, dp::Access::read}) {
    EXPECT_TRUE(is_error(fault_of({1, 1, 64}, {0, 0, 1}, {1, 64, 1}, access), Code::too_small,
                         "stride", 0, 1, 1));
  }
}

TEST(Padding, NeedsNoRoomWhereNoElementFollows) {
  EXPECT_EQ(fault_of({1, 1, 1}, {1, 1, 1}, {1, 16, 16}).code, Code::ok);
  EXPECT_EQ(fault_of({1, 1, 100}, {100, 100, 1}, {1, 64, 128}).code, Code::ok);
  EXPECT_EQ(fault_of({4, 3, 100}, {0, 128, 1}, {1, 4, 128}, dp::Access::read).code, Code::ok);
  // Five windows of 4 elements overlap, and span 8. They have no padding, so that does no harm.
  EXPECT_EQ(fault_of({3, 5, 4}, {8, 1, 1}, {4, 1, 1}, dp::Access::read).code, Code::ok);
}

TEST(Padding, ThatIsAcceptedOverwritesNothing) {
  int accepted = 0;
  for_each_point({2, 2, 2}, [&](const Three& longer) {
    const Three shape{1 + 2 * longer[0], 1 + longer[1], 1 + 2 * longer[2]};
    for (const Three& tiles : {Three{2, 1, 1}, Three{1, 3, 2}, Three{2, 3, 4}}) {
      for_each_point({14, 9, 6}, [&](const Three& strides) {
        if (fault_of(shape, strides, tiles).code != Code::ok) return;
        ++accepted;
        ASSERT_FALSE(overwrites(shape, strides, tiles))
            << testing::PrintToString(std::tuple(shape, strides, tiles));
      });
    }
  });
  EXPECT_GT(accepted, 3000);
}

constexpr dp::Kernel four_rows = dp::Kernel{"rows"}.with_group_size({64}).with_tile({64, 4});

/// Plans a `kernel` over one row of 128 elements, whose stride is `stride`.
auto plan_one_row(const dp::Kernel& kernel, int64_t stride) {
  const dp::Tensor y = dp::updates("y", Type::fp32, {1, 128}, {dp::along_y, dp::along_x});
  return dp::plan_problem(dp::Policy{dp::devices::h100, Width::i32, dp::Split},
                          dp::Problem{kernel, {128, 1}, {y.with_strides({stride, 1})}});
}

TEST(Padding, GivesASingleRowAStrideToAlign) {
  dp::Kernel kernel = four_rows;
  kernel.stride_alignment_bytes = 16;
  EXPECT_TRUE(plan_one_row(kernel, 129));
  EXPECT_TRUE(refuses(plan_one_row(kernel.with_unmasked(), 129), Code::not_multiple,
                      "stride in bytes", 129 * 4, 16, 0));
  EXPECT_TRUE(plan_one_row(kernel.with_unmasked(), 132));
}

// With half of the columns, a derived stride would put the first padded row on the other half.
TEST(Padding, KeepsASingleRowWholeUnlessTheKernelTakesStrides) {
  dp::Kernel kernel = four_rows;
  kernel.max_tiles = 1;
  EXPECT_EQ(plan_one_row(kernel, 128)->launch_count(), 2U);
  EXPECT_FALSE(plan_one_row(kernel.with_unmasked(), 128));
  EXPECT_EQ(plan_one_row(kernel.with_unmasked().with_takes_strides(), 128)->launch_count(), 2U);
  EXPECT_EQ(plan_one_row(kernel.with_unmasked().with_tile({64, 1}), 128)->launch_count(), 2U);

  const auto without_tensors = [](const dp::Kernel& bare) {
    const dp::Policy policy{dp::devices::h100, Width::i32, dp::Split};
    return dp::plan_problem(policy, dp::Problem{bare, {128, 1}});
  };
  EXPECT_TRUE(without_tensors(kernel));
  EXPECT_FALSE(without_tensors(kernel.with_unmasked()));
  EXPECT_TRUE(without_tensors(kernel.with_unmasked().with_tile({64, 1})));
}

// The padding of a masked kernel moves the rows too, whichever kernel comes first.
TEST(Padding, OfAWorkspaceIsTheSameInEveryKernel) {
  const auto plan = [](const dp::Kernel& reader) {
    const auto rows = [](int64_t tile) {
      const dp::Along columns = dp::whole.padded_to(tile);
      return dp::writes("w", Type::fp32, {16, 320}, {dp::along_x, columns}).in_workspace();
    };
    dp::Problem<> job{four_rows.with_tile({1}).with_takes_strides(), {16}};
    job.add_tensors({rows(256)});
    job.add_kernel(reader.with_tile({16}).with_unmasked(), {dp::along_x});
    job.add_tensors({rows(64).with_access(dp::Access::read)});
    return dp::plan_problem(dp::Policy{dp::devices::h100, Width::i32}, job);
  };
  EXPECT_STREQ(plan(four_rows).error().quantity, "takes_strides");
  const auto shared = plan(four_rows.with_takes_strides());
  ASSERT_TRUE(shared);
  EXPECT_EQ(shared->workspace_bytes(), 16U * 512 * 4);
  for (const dp::KernelLaunch& next : dp::launches(*shared)) {
    EXPECT_EQ(next.tensors[0].strides[0], 512U);
  }
}

// A launch over 64 of the 100 columns would derive a stride of 64, where the rows lie 128 apart.
TEST(Padding, KeepsRowsWholeIfTheirPaddedLengthIsTheirStride) {
  const dp::Policy policy{dp::devices::h100, Width::i32, dp::Split};
  const dp::Kernel store = four_rows.with_unmasked().with_max_tiles(1);
  const dp::Tensor y = dp::writes("y", Type::fp32, {4, 100}, {dp::along_y, dp::along_x});
  const auto plan = [&](const dp::Kernel& kernel, int64_t stride) {
    return dp::plan_problem(policy, dp::Problem{kernel, {100, 4}, {y.with_strides({stride, 1})}});
  };
  EXPECT_FALSE(plan(store, 128));
  EXPECT_TRUE(plan(store, 192));
  EXPECT_TRUE(plan(store.with_takes_strides(), 128));

  const auto in_stages = [&](int64_t max_tiles) {
    dp::Problem job;
    const dp::Along rows = job.add_axis(4);
    const dp::Along columns = job.add_axis(100);
    job.add_kernel(store.with_max_tiles(max_tiles).with_split_axes(dp::Axes::xy), {columns},
                   {rows});
    job.add_tensors({dp::writes("w", Type::fp32, {4, 100}, {rows, columns}).in_workspace()});
    job.add_kernel(four_rows.with_tile({1}).with_takes_strides(), {rows});
    job.add_tensors({dp::reads("w", Type::fp32, {4, 100}, {rows, dp::whole}).in_workspace()});
    return dp::plan_problem(policy, job);
  };
  EXPECT_STREQ(in_stages(1).error().quantity, "tiles in one launch");
  EXPECT_TRUE(in_stages(2));
}

}  // namespace
}  // namespace padding_test
