// Descriptions that claim more than their kernel does. Each passes an ordinary small test, and
// fails it in the halved mode. The kernels run on the CPU, and each has a twin that is right.
#include <dispatchplan/planner/plan.hpp>
#include <numeric>

#include "recorder.hpp"

namespace false_descriptions_test {
namespace {

constexpr int rows = 8;
constexpr int columns = 16;

// The ids of the running group, as a GPU's kernel gets them.
dp::Xyz<int> group;
dp::Xyz<int> groups;

/// Whether `site(target, matrix)` leaves each element of a zeroed matrix at its own number plus 1.
template <dp::Oversize Strategy = dp::Refuse, class Site>
bool is_right(dp::Mode mode, const Site& site) {
  const auto run = [](auto kernel, const dp::Launch& launch, auto... arguments) {
    groups = dp::as_index<int>(launch.groups);
    for (int i = 0; i < groups.x * groups.y * groups.z; ++i) {
      group = {i % groups.x, i / groups.x % groups.y, i / groups.x / groups.y};
      kernel(arguments...);
    }
  };
  const dp::DispatchSizePolicy<int, Strategy> policy{dp::devices::cuda};
  std::vector<int> matrix(2 * rows * columns);  // The second half catches what runs past the end.
  std::vector<int> expected = matrix;
  std::iota(expected.begin(), expected.begin() + rows * columns, 1);
  EXPECT_TRUE(runs(
      site(dp::Target{policy, run, mode}, on(matrix.data(), {rows, columns}, along_y, along_x))));
  return matrix == expected;
}

/// `site(kernel)` gives a launch site, which is false with the first kernel and true with the
/// second.
template <dp::Oversize Strategy = dp::Refuse, class Site, class Kernel>
void expect_exposed(const Site& site, Kernel* wrong, Kernel* right) {
  const auto with = [&](Kernel* kernel) {
    return [&site, kernel](const auto& target, const auto& matrix) {
      return site(target, kernel, matrix);
    };
  };
  EXPECT_TRUE(is_right<Strategy>(dp::Mode::run, with(wrong)));
  EXPECT_FALSE(is_right<Strategy>(dp::Mode::halved, with(wrong)));
  EXPECT_TRUE(is_right<Strategy>(dp::Mode::run, with(right)));
  EXPECT_TRUE(is_right<Strategy>(dp::Mode::halved, with(right)));
}

template <bool AddsBase>
void numbers_rows(int* m, int first_row) {
  m[group.y * columns + group.x] += ((AddsBase ? first_row : 0) + group.y) * columns + group.x + 1;
}

TEST(FalseDescription, AKernelThatNeedsItsTrueRowButIgnoresTheBase) {
  const auto site = [](const auto& target, auto kernel, const auto& m) {
    return dp::call(target, kernel, dp::per_group(1).with_split_axes(dp::Axes::y), m, dp::base_y);
  };
  expect_exposed(site, numbers_rows<false>, numbers_rows<true>);
}

template <bool UsesStride>
void numbers_block(int* m, int stride, dp::Xyz<int> base) {
  m[group.y * (UsesStride ? stride : groups.x) + group.x] +=
      (base.y + group.y) * columns + base.x + group.x + 1;
}

template <bool UsesStride>
void numbers_block_at(int* m, int stride, int x, int y) {
  numbers_block<UsesStride>(m, stride, {x, y});
}

TEST(FalseDescription, AKernelThatIsPassedItsStrideButTakesItFromTheGrid) {
  const auto site = [](const auto& target, auto kernel, const auto& m) {
    return dp::call(target, kernel, dp::per_group(1).with_split_axes(dp::Axes::xy), m, m.stride(0),
                    dp::base_x, dp::base_y);
  };
  expect_exposed(site, numbers_block_at<false>, numbers_block_at<true>);
}

template <bool Loops>
void loops_over_rows(int* m, int height) {
  for (int y = group.y; y < height; y += Loops ? groups.y : height) {
    m[y * columns + group.x] += y * columns + group.x + 1;
  }
}

const auto with_height = [](const auto& target, auto kernel, const auto& m) {
  return dp::call(target, kernel, dp::per_group(1), m, dp::extent_y);
};

TEST(FalseDescription, ALoopThatDoesNotExist) {
  expect_exposed<dp::LoopY>(with_height, loops_over_rows<false>, loops_over_rows<true>);
}

void steps_by_a_constant(int* m, int height) {
  for (int y = group.y; y < height; y += 65535) {
    m[y * columns + group.x] += y * columns + group.x + 1;
  }
}

TEST(FalseDescription, ALoopThatStepsByTheDevicesLimitAndNotByItsGrid) {
  expect_exposed<dp::LoopY>(with_height, steps_by_a_constant, loops_over_rows<true>);
}

/// The false one folds onto y, as many shaders do, but not onto z.
template <bool ReadsZ>
void folds(int* m, int width, int height) {
  const int i = group.x + groups.x * (group.y + (ReadsZ ? groups.y * group.z : 0));
  if (i < width * height) m[i] += i + 1;
}

TEST(FalseDescription, AFoldThatForgetsAnAxis) {
  const auto site = [](const auto& target, auto kernel, const auto& m) {
    return dp::call(target, kernel, dp::per_group(1), m, dp::extent_x, dp::extent_y);
  };
  expect_exposed<dp::Fold>(site, folds<false>, folds<true>);
}

/// The false one adds its base to a pointer that already starts there.
template <bool CountsOnce>
void moves_its_pointer(int* m, int first_row) {
  const int row = first_row + group.y;
  m[(CountsOnce ? group.y : row) * columns + group.x] += row * columns + group.x + 1;
}

TEST(FalseDescription, ABaseThatCountsTwice) {
  const auto site = [](const auto& target, auto kernel, const auto& m) {
    return dp::call(target, kernel, dp::per_group(1).with_split_axes(dp::Axes::y), m, dp::base_y);
  };
  expect_exposed(site, moves_its_pointer<false>, moves_its_pointer<true>);
}

TEST(PlanHalved, CutsAndLoopsAProblemThatFitsWhole) {
  const dp::Problem problem{
      dp::per_group(32), {8, 6}, {dp::writes("y", Type::fp32, {6, 8}, {along_y, along_x})}};
  const dp::Policy plain{dp::devices::cuda, Width::i32};
  EXPECT_EQ(dp::plan_halved(plain, problem)->piece_count(), 1U);
  EXPECT_EQ(dp::plan_halved(plain.with_pieces(), problem)->piece_count(), 12U);  // Half rows.
  const auto looping = dp::plan_halved({dp::devices::cuda, Width::i32, dp::Loop}, problem);
  EXPECT_EQ(numbers(dp::launches(*looping)[0].launch.groups), (Numbers{4, 3, 1}));

  const auto never = [](const dp::Dims& /*box*/) { return dp::Error{Code::too_large, "mine"}; };
  EXPECT_STREQ(dp::plan_halved(plain, problem, never).error().quantity, "mine");
  EXPECT_TRUE(
      skips(dp::plan_halved(plain.with_pieces(), dp::Problem<1, 1>{dp::per_group(32), {0}})));
}

TEST(PlanHalved, HalvesEachAxisOfAFoldOnce) {
  const dp::Policy policy = dp::Policy{dp::devices::cuda, Width::i32, dp::Fold}.with_pieces();
  const auto plan =
      dp::plan_halved(policy, dp::Problem<1, 1>{dp::per_group(32).with_takes_base(), {1, 1, 64}});
  // The job is cut in two, and then the grid of such a piece is halved.
  EXPECT_EQ(numbers(dp::launches(*plan)[0].launch.groups), (Numbers{1, 1, 64 / 2 / 2}));
}

}  // namespace
}  // namespace false_descriptions_test
