// The numbers that a call passes, and the launches that it makes.
#include <dispatchplan/call/answers.hpp>
#include <dispatchplan/core/largest.hpp>

#include "recorder.hpp"

namespace launches_test {
namespace {

struct CallLaunches : testing::Test {
  Recorder gpu;
};

TEST_F(CallLaunches, ATailNeedsTheExtent) {
  const auto relu = [&](int64_t n, const auto& bound) {
    return gpu.call(cuda_int, taking<float*, int>, dp::per_thread(256), on(at_byte(), {n}, along_x),
                    bound);
  };
  ASSERT_TRUE(runs(relu(1000, dp::extent_x)));
  EXPECT_EQ(numbers(gpu.launches[0].groups), (Numbers{4, 1, 1}));
  EXPECT_EQ(gpu.values[0], (Values{0, 1000}));
  EXPECT_TRUE(runs(relu(1024, 1024)));
  EXPECT_TRUE(refuses(relu(1000, 1000), Code::not_multiple, "extent", 1000, 256, 0));
  EXPECT_TRUE(advises(relu(1000, 1000), "pass its extent_x"));
  EXPECT_TRUE(refuses(relu(1000, dp::extent_y), Code::not_multiple, "extent", 1000, 256, 0));
  EXPECT_TRUE(refuses(relu(1024, dp::extent_y), Code::not_set, "extent on y", 0, 0));
}

TEST_F(CallLaunches, AKernelMayFindAStatedExtentByItself) {
  const auto embed = [&](const dp::StatedExtent& pairs, dp::Axes axes) {
    return gpu.call(cuda_int, taking<float*, int>, dp::per_thread(256).with_split_axes(axes), pairs,
                    on(at_byte(), {70000, 641}, along_y, whole), 641);
  };
  EXPECT_TRUE(advises(embed(dp::over(321), dp::Axes::y), "with_own_check"));
  EXPECT_FALSE(embed(dp::over(321).with_own_check(), dp::Axes::xy));
  ASSERT_TRUE(runs(embed(dp::over(321).with_own_check(), dp::Axes::y)));
  EXPECT_EQ(numbers(gpu.launches.at(1).groups), (Numbers{2, 35000, 1}));
}

TEST_F(CallLaunches, AKernelThatTakesItsCoordinateApartNeedsAllTheLengths) {
  const auto x = on(at_byte(), {3, 5, 7}, along_x, along_x, along_x);
  const auto roll = [&](const dp::Kernel& kernel, const auto& outermost) {
    return gpu.call(cuda_int, taking<float*, int, int, int>, kernel, x, outermost, x.size(1),
                    x.size(2));
  };
  ASSERT_TRUE(runs(roll(dp::per_thread(64), x.size(0))));
  EXPECT_EQ(gpu.values[0], (Values{0, 3, 5, 7}));
  EXPECT_TRUE(refuses(roll(dp::per_thread(64), 3), Code::not_multiple, "extent", 105, 64, 0));
  EXPECT_TRUE(
      advises(roll(dp::per_thread(64).with_split_axes(dp::Axes::x), x.size(0)), "with_split_axes"));
}

TEST_F(CallLaunches, EveryIntegerMustFitItsParameter) {
  const auto pass = [&](auto parameter, auto value) {
    return gpu.call(cuda_int, taking<float, decltype(parameter)>, dp::per_group(1), dp::over(1),
                    0.5, value);
  };
  EXPECT_TRUE(runs(pass(0, int64_t{INT32_MIN})));
  EXPECT_EQ(gpu.values[0][1], INT32_MIN);
  EXPECT_TRUE(runs(pass(0U, int64_t{UINT32_MAX})));
  EXPECT_TRUE(runs(pass(uint64_t{0}, UINT64_MAX)));  // This may be a seed.
  EXPECT_TRUE(runs(pass(int64_t{0}, INT64_MIN)));
  EXPECT_TRUE(refuses(pass(0, INT32_MIN - int64_t{1}), Code::too_small, "integer", -two_to(31) - 1,
                      INT32_MIN));
  EXPECT_TRUE(refuses(pass(0, 1U << 31), Code::index_limit, "integer", two_to(31), INT32_MAX));
  EXPECT_TRUE(refuses(pass(std::int8_t{0}, 128), Code::index_limit, "integer", 128, 127));
  EXPECT_TRUE(refuses_argument(pass(0U, -1), 1, "is -1"));
  EXPECT_TRUE(overflows(pass(int64_t{0}, UINT64_MAX), "integer"));
  EXPECT_TRUE(runs(pass(0, dp::Size{6} * 7)));
  EXPECT_EQ(gpu.values[0][1], 42);
  EXPECT_TRUE(overflows(pass(int64_t{0}, dp::Size{two_to(62)} * 2), "integer"));
}

TEST_F(CallLaunches, WithoutASignatureTheIndexTypeHoldsEachInteger) {
  const auto x = on(dp::Storage{7, 0, 32}, {8}, along_x);
  ASSERT_TRUE(runs(gpu.call(webgpu_plain, "shader", dp::per_group(1), x, int64_t{UINT32_MAX})));
  EXPECT_EQ(gpu.values[0], (Values{0, 32, UINT32_MAX}));
  EXPECT_TRUE(refuses(gpu.call(webgpu_plain, "shader", dp::per_group(1), x, two_to(32)),
                      Code::index_limit, "integer", two_to(32), UINT32_MAX));
}

TEST_F(CallLaunches, ANarrowExtentIsRefusedOrCut) {
  const auto fill = [&](dp::Axes axes) {
    return gpu.call(cuda_wide, taking<float*, int>, dp::per_thread(256).with_split_axes(axes),
                    on(at_byte(), {two_to(31)}, along_x), dp::extent_x);
  };
  EXPECT_TRUE(refuses(fill(dp::Axes::none), Code::index_limit, "extent", two_to(31), INT32_MAX, 0));
  ASSERT_TRUE(runs(fill(dp::Axes::x)));
  EXPECT_EQ(gpu.values, (std::vector<Values>{{0, two_to(30)}, {two_to(32), two_to(30)}}));
}

TEST_F(CallLaunches, NothingIsCutUnlessTheSiteAllowsIt) {
  const auto mask = [&](const auto& policy, const dp::Kernel& kernel) {
    const auto m = on(at_byte(), {70000, 10}, along_y, along_x);
    return gpu.call(policy, taking<float*, int, int>, kernel, m, dp::extent_x, dp::base_y);
  };
  const dp::DispatchSizePolicy<int, dp::Split> splitting{dp::devices::h100};
  EXPECT_TRUE(refuses(mask(splitting, dp::per_thread(32)), Code::device_limit, "group count", 70000,
                      65535, 1));
  EXPECT_TRUE(advises(mask(cuda_int, dp::per_thread(32)), "with_split_axes"));
  EXPECT_TRUE(
      advises(mask(cuda_int, dp::per_thread(32).with_split_axes(dp::Axes::x)), "no cut fits"));
  ASSERT_TRUE(runs(mask(cuda_int, dp::per_thread(32).with_split_axes(dp::Axes::y))));
  EXPECT_EQ(gpu.values, (std::vector<Values>{{0, 10, 0}, {35000 * 40, 10, 35000}}));
}

TEST_F(CallLaunches, ACutThatTheKernelCouldNotFollowIsRefusedAtEverySize) {
  const dp::Kernel cut = dp::per_thread(4).with_split_axes(dp::Axes::x);
  const auto x = on(at_byte(), {8}, along_x);
  EXPECT_TRUE(refuses_argument(gpu.call(cuda_int, taking<float*, float*>, cut, x, at_byte()), 1,
                               "plain pointer"));
  EXPECT_TRUE(runs(gpu.call(cuda_int, taking<float*, float*>, cut, x, nullptr)));
  EXPECT_TRUE(
      refuses(gpu.call(cuda_int, taking<float*>, cut, dp::over(8), on(at_byte(), {8}, whole)),
              Code::unsupported,
              "a cut of an axis that walks no tensor, and whose base is not passed", 1, 0));
  EXPECT_TRUE(advises(gpu.call(cuda_int, taking<float*>, cut, x.without_padding()),
                      "pass that axis's extent"));
  EXPECT_TRUE(advises(gpu.call(cuda_int, taking<float*>, cut.with_takes_base(), x), "pass base_x"));
}

TEST_F(CallLaunches, APlainPointerIsTakenToHaveTheShapeOfTheJob) {
  const auto add = [&](int64_t rows, float* plain, const auto& bias) {
    return gpu.call(cuda_int, taking<float*, float*>, dp::per_group(1), dp::over(65536, rows),
                    plain, bias);
  };
  const auto bias = on(at_byte(), {65536}, along_x);
  EXPECT_TRUE(runs(add(32767, at_byte(), bias)));
  EXPECT_TRUE(refuses(add(32768, at_byte(), bias), Code::index_limit, "padded items in all",
                      two_to(31), INT32_MAX));
  EXPECT_TRUE(runs(add(32768, nullptr, bias)));
  EXPECT_FALSE(add(32768, nullptr, decltype(bias){}));
}

TEST_F(CallLaunches, OnlyAKernelThatNamesItsSplitAxesIsCut) {
  const auto run = [&](const dp::Kernel& kernel) {
    return gpu.call(cuda_int, taking<float*>, kernel, on(at_byte(), {70000, 1}, along_y, along_x));
  };
  const dp::Kernel plain = dp::Kernel{"plain"}.with_group_size({32}).with_tile({1});
  EXPECT_EQ(plain.split_axes, dp::Axes::xyz);
  EXPECT_FALSE(run(plain));
  EXPECT_TRUE(runs(run(plain.with_split_axes(dp::Axes::xyz))));
  EXPECT_TRUE(runs(run(with_field(plain, &dp::Kernel::split_axes, dp::Axes::y))));
}

TEST_F(CallLaunches, ABaseMustFitItsParameter) {
  EXPECT_TRUE(refuses(gpu.call(cuda_int, taking<float*, std::int16_t>,
                               dp::per_group(1).with_split_axes(dp::Axes::y),
                               on(at_byte(), {70000, 1}, along_y, along_x), dp::base_y),
                      Code::index_limit, "base", 35000, INT16_MAX, 1));
}

TEST_F(CallLaunches, ARefusalThatNoCutWouldMendKeepsItsOwnAdvice) {
  const auto run = [&](const dp::Kernel& kernel) {
    return gpu.call(cuda_int, taking<float*, std::int16_t>, kernel,
                    on(at_byte(), {70000, 1}, along_y, along_x), dp::base_y);
  };
  EXPECT_TRUE(advises(run(dp::per_group(64).with_max_threads(32)), "use a smaller group"));
  EXPECT_TRUE(advises(run(dp::per_group(64).with_all_resident()), "all groups must run at once"));
  EXPECT_TRUE(advises(run(dp::per_group(64).with_split_axes(dp::Axes::y)), "widen that"));
}

TEST_F(CallLaunches, ANumberBelongsToAnArgument) {
  const auto x = on(at_byte(), {8, 4}, along_x, whole);
  // A `uint64_t` holds any stride, so `too_large` below can only mean the dimension.
  const auto pass = [&](const auto& tensor, const dp::Number& number) {
    return gpu.call(cuda_int, taking<float*, uint64_t>, dp::per_group(1), tensor, number);
  };
  EXPECT_TRUE(runs(pass(x, x.stride(1))));
  EXPECT_TRUE(
      refuses_argument(pass(x.in_vectors(4), x.stride(0)), 1, "keep the tensor in a variable"));
  EXPECT_TRUE(refuses(pass(x, x.stride(2)), Code::too_large, "dimension", 2, 1));
  EXPECT_TRUE(refuses(pass(x, x.size(-1)), Code::negative, "dimension", -1, 0));
  EXPECT_TRUE(refuses(pass(x, dp::extent_x / 0), Code::too_small, "divisor", 0, 1));
  EXPECT_TRUE(refuses(pass(x, dp::extent_x / 3), Code::not_multiple, "extent", 8, 3, 0));
}

int64_t twice(std::uint8_t n) { return 2 * n; }

TEST_F(CallLaunches, AConvertedNumberIsCheckedAndMadeForEachLaunch) {
  const auto pass = [&](int64_t n, dp::Axes axes) {
    return gpu.call(cuda_int, taking<float*, int64_t>, dp::per_thread(100).with_split_axes(axes),
                    on(at_byte(), {n}, along_x), dp::extent_x.through(twice));
  };
  EXPECT_TRUE(refuses(pass(350, dp::Axes::none), Code::index_limit, "extent", 350, 255, 0));
  ASSERT_TRUE(runs(pass(350, dp::Axes::x)));
  EXPECT_EQ(gpu.values, (std::vector<Values>{{0, 400}, {800, 300}}));
}

TEST_F(CallLaunches, ABindingStartsAlignedUnlessTheRemainderIsPassed) {
  const auto v = on(dp::Storage{7, 1000, 32}, {20'000'000}, along_x);
  EXPECT_TRUE(refuses(gpu.call(webgpu_folding, 0, dp::per_thread(256), v, dp::extent_x),
                      Code::not_multiple, "offset in bytes", 1000, 256));
  ASSERT_TRUE(runs(gpu.call(webgpu_folding, 0, dp::per_thread(256), v, v.remainder(),
                            v.remainder_bytes(), dp::extent_x, dp::tiles_x)));
  EXPECT_EQ(gpu.values[0], (Values{768, 80'000'232, 58, 232, 20'000'000, 78125}));
  EXPECT_EQ(numbers(gpu.launches[0].groups), (Numbers{39063, 2, 1}));
}

TEST_F(CallLaunches, ATensorPastOneBindingRunsInPieces) {
  const auto v = on(dp::Storage{7, 0, 32}, {50'000'000}, along_x);
  const dp::Error whole = gpu.call(webgpu_folding, 0, dp::per_thread(256), v, dp::extent_x).error();
  EXPECT_EQ(whole.exceeded, dp::Exceeded::buffer_size);
  EXPECT_EQ(std::string{whole.help}.find("folds"), std::string::npos) << "no fold helps a binding";
  ASSERT_TRUE(runs(gpu.call(webgpu_folding, 0, dp::per_thread(256).with_split_axes(dp::Axes::x), v,
                            dp::extent_x)));
  EXPECT_EQ(gpu.values, (std::vector<Values>{{0, 100'000'768, 25'000'192},
                                             {100'000'768, 99'999'232, 24'999'808}}));
}

TEST_F(CallLaunches, ALoopOrAFoldNeedsToKnowWhereItEnds) {
  const dp::DispatchSizePolicy<int, dp::LoopY> looping{dp::devices::h100};
  const auto m = on(at_byte(), {70000, 1}, along_y, along_x);
  EXPECT_TRUE(
      advises(gpu.call(looping, taking<float*, int>, dp::per_group(1), m, 70000), "tiles_x"));
  ASSERT_TRUE(runs(gpu.call(looping, taking<float*, int>, dp::per_group(1), m, dp::extent_y)));
  EXPECT_EQ(numbers(gpu.launches[0].groups), (Numbers{1, 65535, 1}));
}

TEST_F(CallLaunches, ClustersRoundTheGridUpForAKernelThatKnowsItsTiles) {
  const dp::Kernel kernel = dp::per_group(128).with_cluster({4});
  const auto x = on(at_byte(), {10, 64}, along_x, whole);
  EXPECT_TRUE(refuses(gpu.call(cuda_int, taking<float*>, kernel, x), Code::not_multiple, "extent",
                      10, 4, 0));
  ASSERT_TRUE(runs(gpu.call(cuda_int, taking<float*, int>, kernel, x, dp::tiles_x)));
  EXPECT_EQ(numbers(gpu.launches[0].groups), (Numbers{12, 1, 1}));
  EXPECT_EQ(gpu.launches[0].cluster.x, 4);
  EXPECT_EQ(gpu.values[0][1], 10);
}

TEST_F(CallLaunches, ADryRunAnswersWithoutMemoryOrLaunches) {
  gpu.mode = dp::Mode::dry;
  const auto supports = [&](uint64_t n) {
    return gpu.call(cuda_int, taking<float*, int>, dp::per_thread(256),
                    on(static_cast<float*>(nullptr), {n}, along_x), dp::extent_x);
  };
  EXPECT_EQ(dp::largest_accepted(1, two_to(40), supports).value_or(0), uint64_t{two_to(31) - 256});
  EXPECT_TRUE(gpu.launches.empty());
  EXPECT_EQ(dp::largest_accepted(two_to(31), two_to(40), supports).error().code, Code::index_limit);
  EXPECT_TRUE(refuses(dp::largest_accepted(9, 8, supports), Code::too_small, "high", 8, 9));
}

TEST_F(CallLaunches, WideOffsetsLeaveOnlyTheCoordinatesToTheIndexType) {
  const dp::Target narrow{cuda_int, [](auto, const dp::Launch&, float*) {}};
  const auto x = on(at_byte(), {1 << 20, 1 << 20}, along_x, whole);
  EXPECT_TRUE(
      refuses_argument(dp::call(narrow, taking<float*>, dp::per_group(1), x), 0, "last offset"));
  EXPECT_TRUE(runs(dp::call(narrow.with_wide_offsets(), taking<float*>, dp::per_group(1), x)));
}

struct FailingLauncher {
  int* launches;

  [[nodiscard]] dp::Result<dp::Kernel> describe(int handle, const dp::Kernel& kernel) const {
    if (handle == 0) return dp::Error{Code::api_failed, "status", 5};
    return kernel.with_max_threads(handle);
  }

  dp::Result<> operator()(int /*handle*/, const dp::Launch& /*launch*/,
                          dp::BoundTensor<int> /*x*/) const {
    ++*launches;
    return dp::Error{Code::api_failed, "status", 7};
  }
};

TEST_F(CallLaunches, ALauncherDescribesItsKernelAndCanFail) {
  int launches = 0;
  const auto run = [&](int handle, dp::Mode mode) {
    return dp::call(dp::Target{cuda_int, FailingLauncher{&launches}}.with_mode(mode), handle,
                    dp::per_group(64).with_split_axes(dp::Axes::x),
                    on(dp::Storage{1, 0, 32}, {8}, along_x));
  };
  EXPECT_EQ(run(0, dp::Mode::run).error().value, 5);
  EXPECT_TRUE(refuses(run(32, dp::Mode::run), Code::device_limit, "threads per group", 64, 32));
  EXPECT_EQ(launches, 0);
  EXPECT_EQ(run(64, dp::Mode::run).error().value, 7);
  EXPECT_EQ(run(64, dp::Mode::halved).error().value, 7);
  EXPECT_EQ(launches, 2);  // The second piece never ran.
}

TEST_F(CallLaunches, APlainPointerForbidsACutInTheFirstPlaceToo) {
  EXPECT_TRUE(refuses_argument(
      gpu.call(cuda_int, taking<float*, float*>, dp::per_thread(4).with_split_axes(dp::Axes::x),
               at_byte(), on(at_byte(), {8}, along_x)),
      0, "plain pointer"));
}

// With one bucket, every entry collides with every other.
TEST(Answers, AreKeptForEachKernelAndDeviceUnlessRefused) {
  struct Owner;
  using Table = dp::detail::Answers<Owner, int, 1>;
  static const char kernels[3] = {};
  const auto add = [](int kernel, int device, const dp::Result<int>& answer) {
    return Table::add(&kernels[kernel], device, [&] { return answer; });
  };
  EXPECT_EQ(add(2, 0, dp::Error{Code::api_failed, "status", 5}).error().value, 5);
  for (const int offered : {0, 100}) {  // The second round finds the answers of the first.
    for (int i = 0; i < 4; ++i) {
      EXPECT_EQ(**add(i / 2, i % 2, offered + i), i);
    }
  }
  EXPECT_EQ(Table::find(&kernels[2], 0), nullptr);
  EXPECT_EQ(Table::find(&kernels[0], 2), nullptr);
}

/// Whether a call takes the fast path, as docs/guarantees.md promises of common ones. No plan shows
/// that, since the solver gives the same. `extent` is null for a call without `over`.
template <class... Parameters, class... Given>
bool is_quick_over(const dp::Policy& policy, const dp::Kernel& kernel,
                   const dp::StatedExtent* extent, const Given&... given) {
  dp::detail::Site site{policy, kernel, extent, dp::Mode::run, policy.offset_width() == Width::i64};
  const auto test = [&](auto&&... passed) {
    dp::detail::enlist_all(site, 0, passed...);
    return dp::detail::quick_launch(site).groups.x != 0;
  };
  return test(dp::detail::Passed<Parameters, Given>{given}...);
}

template <class... Parameters, class... Given>
bool is_quick(const dp::Policy& policy, const dp::Kernel& kernel, const Given&... given) {
  return is_quick_over<Parameters...>(policy, kernel, nullptr, given...);
}

/// Whether a kernel of one tensor, which is passed one `number`, takes the fast path on CUDA.
template <class Pointer = float*, class Tensor>
bool is_quick_with(const Tensor& tensor, const dp::Number& number = dp::extent_x,
                   const dp::Kernel& kernel = dp::per_group(64)) {
  return is_quick<Pointer, int>(cuda_int, kernel, tensor, number);
}

TEST(FastPath, TakesAJobOfOneLaunchOnEachDeviceAndUnderEachStrategy) {
  const auto x = on(dp::Storage{7, 0, 32}, {3, 5, 7}, along_z, along_y, along_x);
  for (const auto& device : dp::devices::all) {
    for (int strategy = dp::Refuse; strategy <= dp::Split; ++strategy) {
      const dp::Policy policy{*device.limits, Width::i32, static_cast<dp::Oversize>(strategy)};
      const dp::Sizes extent = {7, 5, 3};
      const auto plan = policy.plan_dispatch(extent, {1});
      if (!plan || plan->size() != 1 || (*plan)[0].groups != dp::Xyz<uint32_t>{7, 5, 3}) continue;
      EXPECT_TRUE((is_quick<dp::BoundTensor<int>, int, int, int>(
          policy, dp::per_group(1), x, dp::extent_x, dp::tiles_y, dp::extent_z)))
          << device.name << ", strategy " << strategy;
    }
  }
}

TEST(FastPath, TakesLengthsAndStridesBelowTwoToThe30) {
  const auto flat = on(at_byte(), {two_to(30) - 1}, along_x);
  EXPECT_TRUE(is_quick_with(flat, dp::extent_x, dp::per_group(1)));
  EXPECT_TRUE(is_quick_with(flat, dp::extent_x, dp::per_thread(1024)));
  const dp::Policy looping{dp::devices::h100, Width::i32, dp::LoopX};
  EXPECT_TRUE((is_quick<float*, int>(looping, dp::per_group(1), flat, dp::extent_x)));
  const auto apart = on(at_byte(), {2, 8}, {two_to(30) - 1, 1}, along_x, whole);
  EXPECT_TRUE(is_quick_with(apart, apart.stride(0)));
  const auto folded = on(dp::Storage{7, 0, 32}, {20'000'000}, along_x);
  EXPECT_TRUE((is_quick<dp::BoundTensor<int>, int>(webgpu_folding, dp::per_thread(256), folded,
                                                   dp::extent_x)));
}

TEST(FastPath, TakesATensorWithWideOffsets) {
  const auto x = on(at_byte(), {1 << 20, 1 << 20}, along_x, whole);
  EXPECT_TRUE(is_quick<float*>(cuda_wide, dp::per_group(64), x));
  EXPECT_TRUE(is_quick<float*>(cuda_int.with_wide_offsets(), dp::per_group(64), x));
  EXPECT_TRUE(is_quick_with(x.with_limit(dp::OffsetLimit::i64)));
}

TEST(FastPath, TakesEachKindOfElementAndPointer) {
  for (const int bits : {4, 8, 16, 32, 64, 18 * 8}) {
    const auto x = on(dp::Storage{at_byte<void>(), 256, bits}, {6, 8}, along_x, whole);
    EXPECT_TRUE(is_quick_with<void*>(x)) << bits;
    EXPECT_TRUE(is_quick_with<char*>(x)) << bits;
    EXPECT_TRUE(is_quick_with<dp::BoundTensor<void*>>(x)) << bits;
  }
  const auto x = on(at_byte(), {6, 8}, along_x, whole);
  EXPECT_TRUE(is_quick_with(x.in_vectors(4)));
  const decltype(x) absent = {};
  EXPECT_TRUE((is_quick<float*, float*>(cuda_int, dp::per_group(64), x, absent)));
}

TEST(FastPath, TakesEachKindOfWalk) {
  EXPECT_TRUE(is_quick_with(on(at_byte(), {2, 3, 1, 5, 8}, along_x, 8)));
  EXPECT_TRUE(is_quick_with(on(at_byte(), {2, 2, 2, 2, 2, 2, 2, 2}, along_x)));
  EXPECT_TRUE(is_quick_with(on(at_byte(), {2, 7, 4, 16}, along_x, 64)));
  EXPECT_TRUE(is_quick_with(on(at_byte(), {8}, whole, along_x)));
  EXPECT_TRUE(is_quick_with(on(at_byte(), {1, 8}, {999, 1}, whole, along_x)));
  EXPECT_TRUE(is_quick_with(on(at_byte(), {8, 1}, {1, 999}, along_x)));
  EXPECT_TRUE(is_quick_with(on(at_byte(), {3, 5, 7}, along_x, along_x, along_x)));
  EXPECT_TRUE(is_quick_with(on(at_byte(), {7, 100}, along_x, whole.padded_to(64))));
  const auto in_bytes = [](int d) { return dp::DimensionInBytes{8, d == 0 ? 32 : 4}; };
  EXPECT_TRUE(is_quick_with(on(dp::Storage{at_byte<void>(), 0, 32}, 2, in_bytes, along_x, whole)));
  EXPECT_TRUE((is_quick<float*, float*>(cuda_int, dp::per_group(64),
                                        on(at_byte(), {4, 2}, along_x.per(32), whole),
                                        on(at_byte(), {100}, along_x))));
}

TEST(FastPath, TakesEachKindOfNumber) {
  const auto x = on(at_byte(), {6, 8}, along_x, whole);
  int place = 0;
  for (const dp::Number& number :
       {dp::extent_x, dp::extent_x / 2, dp::base_x, dp::tiles_x, x.size(0), x.size(1),
        x.size(1) / 4, x.stride(0), x.stride(0) / 4, x.stride(1), x.stride_bytes(0), x.remainder(),
        x.remainder_bytes()}) {
    EXPECT_TRUE(is_quick_with(x, number)) << "number " << place;
    ++place;
  }
  const auto q = on(at_byte(), {4, 64}, {192, 1}, along_x, whole);
  const auto k = q;
  const auto v = q;
  EXPECT_TRUE((is_quick<float*, float*, float*, int>(cuda_int, dp::per_group(64), q, k, v,
                                                     q.stride_bytes(0, k, v))));
  const auto unaligned = on(dp::Storage{7, 1000, 32}, {8}, along_x);
  EXPECT_TRUE((is_quick<dp::BoundTensor<int>, int>(webgpu_plain, dp::per_group(1), unaligned,
                                                   unaligned.remainder())));
  const auto most = on(at_byte(), {255}, along_x);
  EXPECT_TRUE((is_quick<float*, std::uint8_t>(cuda_int, dp::per_group(1), most, dp::extent_x)));
}

TEST(FastPath, TakesEachWayToStopAtATail) {
  const dp::Kernel kernel = dp::per_thread(64);
  const auto x = on(at_byte(), {100}, along_x);
  EXPECT_TRUE(is_quick_with(x, dp::extent_x, kernel));
  EXPECT_TRUE(is_quick_with(x, x.size(0), kernel));
  EXPECT_TRUE(is_quick<float*>(cuda_int, kernel, x.without_padding()));
  EXPECT_TRUE(is_quick<float*>(cuda_int, kernel, on(at_byte(), {128}, along_x)));
  const auto box = on(at_byte(), {3, 5}, along_x, along_x);
  EXPECT_TRUE((is_quick<float*, int, int>(cuda_int, kernel, box, box.size(0), box.size(1))));
  const dp::StatedExtent checked = dp::over(100, 3, 2).with_own_check();
  EXPECT_TRUE(is_quick_over<float*>(cuda_int, dp::per_thread(8, 8, 8), &checked, at_byte()));
}

TEST(FastPath, TakesAKernelThatMayBeCutOrHasACompiledKernelsFacts) {
  const auto x = on(at_byte(), {100}, along_x);
  const dp::Kernel plain = dp::per_thread(64);
  int place = 0;
  for (const dp::Kernel& kernel :
       {plain.with_split_axes(dp::Axes::x), plain.with_split_axes(dp::Axes::xyz),
        plain.with_split_multiple({2, 2, 2}), plain.with_max_threads(64), plain.with_registers(32),
        plain.with_power_of_two_group(), plain.with_tile({4096}),
        plain.with_shared_bytes(dp::devices::h100.max_shared_bytes),
        plain.with_static_shared_bytes(dp::devices::h100.shared_opt_in_bytes),
        plain.with_static_shared_bytes(16).with_shared_bytes(dp::devices::h100.max_shared_bytes -
                                                             16)}) {
    EXPECT_TRUE(is_quick_with(x, dp::extent_x, kernel)) << "kernel " << place;
    ++place;
  }
  const dp::StatedExtent stated = dp::over(128);
  EXPECT_TRUE(
      is_quick_over<int>(cuda_int, plain.with_split_axes(dp::Axes::x), &stated, dp::base_x));
}

}  // namespace
}  // namespace launches_test
