// How `on` reads an engine's tensor, and what a call refuses of it.
#include "recorder.hpp"

namespace tensors_test {
namespace {

struct CallTensors : testing::Test {
  Recorder gpu;

  /// A group for each item on x, of a kernel that takes one tensor of floats and some integers.
  template <class Tensor, class... Numbers>
  dp::Result<> rows(const Tensor& tensor, const Numbers&... numbers) {
    return gpu.call(cuda_int, taking<float*, std::conditional_t<true, int, Numbers>...>,
                    dp::per_group(64), tensor, numbers...);
  }
};

TEST_F(CallTensors, TheFirstWalkTakesAllLeadingDimensions) {
  ASSERT_TRUE(runs(rows(on(at_byte(), {2, 3, 5, 8}, along_x, 8), dp::extent_x)));
  EXPECT_EQ(gpu.values[0], (Values{0, 30}));
  const auto view = on(at_byte(), {2, 1, 5, 8}, {50, 999, 10, 1}, along_x, 8);
  ASSERT_TRUE(runs(rows(view, dp::extent_x, view.stride(0))));
  EXPECT_EQ(gpu.values[0], (Values{0, 10, 10}));
  const auto uneven = on(at_byte(), {2, 5, 8}, {64, 10, 1}, along_x, 8);
  EXPECT_TRUE(refuses(rows(uneven, uneven.stride(0)), Code::mismatch, "stride", 64, 50, 0));
}

TEST_F(CallTensors, ANumberMergesSpareDimensionsButNeverReshapes) {
  const auto merged = on(at_byte(), {7, 4, 16}, along_x, 64);
  ASSERT_TRUE(runs(rows(merged, dp::extent_x, merged.size(1))));
  EXPECT_EQ(gpu.values[0], (Values{0, 7, 64}));
  EXPECT_TRUE(
      refuses(rows(on(at_byte(), {8, 128}, along_x, 64)), Code::mismatch, "length", 128, 64, 1));
  EXPECT_TRUE(refuses(rows(on(at_byte(), {37, 12}, along_x, 12 * 37)), Code::mismatch, "length", 12,
                      444, 1));
  for (const int heads : {4, 32}) {
    EXPECT_TRUE(refuses(rows(on(at_byte(), {100, 16, 8, 128}, along_x, whole, heads, 128)),
                        Code::mismatch, "length", 8, heads, 2));
  }
  EXPECT_TRUE(
      refuses_argument(gpu.call(cuda_int, taking<float*, float*>, dp::per_group(64),
                                on(at_byte(), {7, 64}, along_x, 64), on(at_byte(), {63}, 64)),
                       1, "length on axis 0 (argument 1) is 63, but should be 64"));
}

TEST_F(CallTensors, MissingDimensionsHaveOneEntryAndNoStride) {
  const auto bias = on(at_byte(), {8}, whole, along_x);
  ASSERT_TRUE(runs(rows(bias, bias.size(0), bias.stride(0))));
  EXPECT_EQ(gpu.values[0], (Values{0, 1, 0}));
}

TEST_F(CallTensors, ADimensionIsContiguousUnlessItsStrideIsPassed) {
  const auto view = on(at_byte(), {7, 64}, {100, 1}, along_x, whole);
  EXPECT_TRUE(refuses(rows(view), Code::mismatch, "stride", 100, 64, 0));
  EXPECT_TRUE(refuses(rows(view, 100), Code::mismatch, "stride", 100, 64, 0));
  EXPECT_TRUE(runs(rows(view, view.stride(0))));
  const auto transposed = on(at_byte(), {7, 64}, {1, 7}, along_x, whole);
  EXPECT_TRUE(refuses(rows(transposed, transposed.stride(0)), Code::mismatch, "stride", 7, 1, 1));
  const auto reversed = on(at_byte(), {7, 64}, {-64, 1}, along_x, whole);
  EXPECT_TRUE(refuses(rows(reversed, reversed.stride(0)), Code::negative, "stride", -64, 0, 0));
  EXPECT_TRUE(runs(rows(on(at_byte(), {1, 64}, {-64, 1}, along_x, whole))));
}

TEST_F(CallTensors, OneStrideServesSeveralTensorsIfTheyAgree) {
  const auto both = [&](int64_t k_rows, int64_t k_stride) {
    const auto q = on(at_byte(), {4, 64}, {192, 1}, along_x, whole);
    const auto k = on(at_byte(256), {k_rows, 64}, {k_stride, 1}, whole, whole);
    return gpu.call(cuda_int, taking<float*, float*, int>, dp::per_group(64), q, k, k.stride(0, q));
  };
  ASSERT_TRUE(runs(both(4, 192)));
  EXPECT_EQ(gpu.values[0], (Values{0, 256, 192}));
  EXPECT_TRUE(refuses_argument(both(4, 128), 0, "so they must agree"));
  ASSERT_TRUE(runs(both(1, 64)));  // The stride of one row is never used.
  EXPECT_EQ(gpu.values[0][2], 192);
}

TEST_F(CallTensors, AllTensorsOnAnAxisMustAgree) {
  const auto pair = [&](int64_t scales) {
    return gpu.call(cuda_int, taking<float*, float*, int>, dp::per_thread(64),
                    on(at_byte(), {scales}, along_x.per(32)), on(at_byte(), {100}, along_x),
                    dp::extent_x);
  };
  EXPECT_TRUE(runs(pair(4)));
  EXPECT_TRUE(refuses(pair(3), Code::mismatch, "length", 3, 4, 0));
  EXPECT_TRUE(
      refuses(rows(on(at_byte(), {4}, along_x.per(32))), Code::not_set, "extent on x", 0, 0));
  EXPECT_TRUE(refuses(gpu.call(cuda_int, taking<float*>, dp::per_group(1), dp::over(9),
                               on(at_byte(), {8}, along_x)),
                      Code::mismatch, "length", 8, 9, 0));
}

TEST_F(CallTensors, VectorsAreHeldAgainstTheAddressTheStridesAndTheRow) {
  const auto vectors = [&](int64_t start, int64_t width, int64_t stride) {
    const auto x = on(at_byte(start), {7, width}, {stride, 1}, along_x, whole).in_vectors(4);
    return rows(x, x.stride(0) / 4);
  };
  ASSERT_TRUE(runs(vectors(16, 64, 68)));
  EXPECT_EQ(gpu.values[0], (Values{16, 17}));
  EXPECT_TRUE(refuses(vectors(8, 64, 68), Code::not_multiple, "address", device_memory + 8, 16));
  EXPECT_TRUE(refuses(vectors(0, 62, 68), Code::not_multiple, "length", 62, 4, 1));
  EXPECT_TRUE(refuses(vectors(0, 64, 66), Code::not_multiple, "stride", 66, 4));

  const auto flat = on(at_byte(), {4096}, along_x).in_vectors(4);
  EXPECT_TRUE(advises(gpu.call(cuda_int, taking<float*>, dp::per_thread(256), flat), "with_tile"));
  ASSERT_TRUE(
      runs(gpu.call(cuda_int, taking<float*>, dp::per_thread(256).with_tile({1024}), flat)));
  EXPECT_EQ(gpu.launches[0].groups.x, 4U);
}

TEST_F(CallTensors, TheKernelsPointerSaysHowWideAndHowAlignedAnElementIs) {
  const auto halves = on(dp::Storage{at_byte<void>(), 0, 16}, {8}, along_x);
  EXPECT_TRUE(refuses(rows(halves), Code::mismatch, "element bits", 16, 32));
  EXPECT_TRUE(refuses(rows(on(at_byte(2), {8}, along_x)), Code::not_multiple, "address",
                      device_memory + 2, 4));
  EXPECT_FALSE(gpu.call(cuda_int, taking<const std::uint8_t*>, dp::per_group(1), halves));
  EXPECT_TRUE(runs(gpu.call(cuda_int, taking<const void*>, dp::per_group(1), halves)));
}

TEST_F(CallTensors, AnAddressIsCheckedForAKernelWithoutASignatureToo) {
  struct Opaque;
  const auto vectors = [&](auto* data) {
    return gpu.call(cuda_int, 0, dp::per_group(1),
                    on(dp::Storage{data, 0, 32}, {16, 64}, along_x, whole).in_vectors(4));
  };
  EXPECT_TRUE(refuses(vectors(at_byte(4)), Code::not_multiple, "address", device_memory + 4, 16));
  EXPECT_FALSE(vectors(at_byte<void>(4)));
  EXPECT_TRUE(runs(vectors(at_byte<Opaque>(8))));  // This is a handle.
}

TEST_F(CallTensors, AnAxisThatWalksSeveralDimensionsPadsTheOutermost) {
  const auto with_stride = [&](int64_t stride) {
    const auto x = on(at_byte(), {3, 2}, {stride, 1}, along_x, along_x);
    return gpu.call(cuda_int, taking<float*, int, int>, dp::per_thread(256), x, dp::extent_x,
                    x.stride(0));
  };
  EXPECT_TRUE(
      runs(with_stride(INT32_MAX / 127)));  // The last thread has the coordinates 127 and 1.
  EXPECT_TRUE(refuses_argument(with_stride(INT32_MAX / 127 + 1), 0, "last offset"));
}

TEST_F(CallTensors, AnArrayKeepsItsType) {
  float values[4] = {};
  EXPECT_TRUE(runs(rows(on(values, {4}, along_x))));
}

TEST_F(CallTensors, AKernelThatMovesBytesIsHeldToItsIndexInBytes) {
  const auto x = on(at_byte(), {1 << 15, 1 << 15}, along_x, whole);
  EXPECT_TRUE(runs(rows(x, x.stride(0))));
  EXPECT_TRUE(refuses_argument(rows(x, x.stride_bytes(0)), 0, "last byte offset"));
  EXPECT_TRUE(refuses_argument(gpu.call(cuda_int, taking<char*>, dp::per_group(1), x), 0,
                               "last byte offset"));
  const auto wide = x.with_limit(dp::OffsetLimit::i64);
  ASSERT_TRUE(runs(rows(wide, wide.stride_bytes(0))));
  EXPECT_EQ(gpu.values[0][1], 1 << 17);
}

TEST_F(CallTensors, ElementsOfFourBitsAreCutAtWholeBytes) {
  const auto table = on(dp::Storage{at_byte<void>(), 0, 4}, {6, 3}, along_x, whole);
  gpu.mode = dp::Mode::halved;
  ASSERT_TRUE(runs(gpu.call(cuda_int, taking<const std::uint8_t*, int>,
                            dp::per_group(1).with_split_axes(dp::Axes::x), table, dp::extent_x)));
  EXPECT_EQ(gpu.values, (std::vector<Values>{{0, 4}, {6, 2}}));
}

TEST_F(CallTensors, AnOptionalTensorStaysNullInEveryPiece) {
  const auto x = on(at_byte(), {4}, along_x);
  const decltype(x) absent = {};
  const auto null = on(static_cast<float*>(nullptr), {4}, along_x);
  gpu.mode = dp::Mode::halved;
  ASSERT_TRUE(runs(gpu.call(cuda_int, taking<float*, float*, float*, int>,
                            dp::per_group(1).with_split_axes(dp::Axes::x), x, absent, null,
                            absent.stride(0))));
  EXPECT_EQ(gpu.values, (std::vector<Values>{{0, -1, -1, 0}, {8, -1, -1, 0}}));
}

// The fields of DLPack 1.1's DLTensor that matter here.
struct DlTensor {
  void* data;
  std::int32_t ndim;
  struct {
    std::uint8_t code, bits;
    std::uint16_t lanes;
  } dtype;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
};

TEST_F(CallTensors, ADlTensorNeedsNoGlue) {
  const int64_t shape[] = {2, 3, 8};
  const int64_t strides[] = {30, 10, 1};
  DlTensor tensor = {at_byte<void>(), 3, {2, 32, 1}, shape, nullptr, 64};
  ASSERT_TRUE(runs(rows(on(tensor, along_x, 8), dp::extent_x)));
  EXPECT_EQ(gpu.values[0], (Values{64, 6}));
  tensor.strides = strides;
  EXPECT_TRUE(refuses(rows(on(tensor, along_x, 8)), Code::mismatch, "stride", 10, 8, 0));
  tensor.dtype.lanes = 2;
  EXPECT_TRUE(refuses(rows(on(tensor, along_x, 8)), Code::mismatch, "element bits", 64, 32));
  tensor.ndim = 9;
  EXPECT_TRUE(refuses(rows(on(tensor, along_x)), Code::too_large, "rank", 9, 8));
  tensor.ndim = -1;
  EXPECT_TRUE(refuses(rows(on(tensor, along_x)), Code::negative, "rank", -1, 0));
}

TEST_F(CallTensors, StridesInBytesMustBeWholeElements) {
  const auto in_bytes = [&](int64_t row_bytes) {
    const auto dimension = [&](int d) {
      return dp::DimensionInBytes{d == 0 ? 7 : 8, d == 0 ? row_bytes : 4};
    };
    const auto x = on(dp::Storage{at_byte<void>(), 0, 32}, 2, dimension, along_x, whole);
    return rows(x, x.stride(0));
  };
  ASSERT_TRUE(runs(in_bytes(40)));
  EXPECT_EQ(gpu.values[0][1], 10);
  EXPECT_TRUE(refuses(in_bytes(42), Code::not_multiple, "stride in bits", 336, 32, 0));
}

TEST_F(CallTensors, AnEmptyJobLaunchesNothingButIsStillChecked) {
  EXPECT_TRUE(runs(rows(on(at_byte(1), {0, 64}, {7, 3}, along_x, 64))));
  EXPECT_TRUE(runs(rows(on(at_byte(), {3, 0, 5, 64}, {1, 1, 1, 1}, along_x, 64))));
  EXPECT_TRUE(runs(rows(on(at_byte(), {0, 5}, {5, -1}, along_x, whole))));
  EXPECT_TRUE(gpu.launches.empty());
  EXPECT_TRUE(
      refuses(rows(on(at_byte(), {0, 64}, along_x, 48)), Code::mismatch, "length", 64, 48, 1));
  EXPECT_TRUE(
      refuses(gpu.call(cuda_int, taking<float*>, dp::per_group(2048), on(at_byte(), {0}, along_x)),
              Code::device_limit, "group size", 2048, 1024, 0));
  EXPECT_TRUE(
      refuses(rows(on(at_byte(), {-1, 64}, along_x, 64)), Code::negative, "length", -1, 0, 0));
  ASSERT_TRUE(runs(rows(on(at_byte(), {3, 0, 4}, along_x, 0))));  // These are three empty rows.
  EXPECT_EQ(gpu.launches.at(0).groups.x, 3U);
}

TEST_F(CallTensors, AGridHasNoAxisAfterZ) {
  for (uint32_t axis = 1; axis <= 5; ++axis) {
    const auto result = rows(on(at_byte(), {2, 8}, dp::Along{axis, true}, along_x));
    EXPECT_TRUE(axis < 3 ? runs(result) : refuses_argument(result, 0, "add_axis")) << axis;
  }
}

TEST_F(CallTensors, WalksThatMakeNoSenseAreRefused) {
  dp::Problem<> other;
  EXPECT_TRUE(refuses_argument(rows(on(at_byte(), {8}, other.add_axis(8))), 0, "add_axis"));
  EXPECT_TRUE(
      refuses_argument(rows(on(at_byte(), {8, 2}, along_x, whole.per(2))), 0, "per on a whole"));
  EXPECT_TRUE(
      refuses_argument(rows(on(at_byte(), {8, 2}, along_x, along_x.per(2))), 0, "walks two"));
  EXPECT_TRUE(refuses(rows(on(at_byte(), {8}, along_x.per(0))), Code::too_small, "items per entry",
                      0, 1, 0));
}

TEST_F(CallTensors, ASharedStrideIsThatOfTheFirstTensorWithSeveralRows) {
  const auto both = [&](int q_rows, int k_rows) {
    const auto q = on(at_byte(), {q_rows, 8}, {10, 1}, whole, along_x);
    const auto k = on(at_byte(), {k_rows, 8}, {20, 1}, whole, along_x);
    return gpu.call(cuda_int, taking<float*, float*, int>, dp::per_group(1), q, k, q.stride(0, k));
  };
  for (int i = 0; i < 16; ++i) {
    const int q_rows = i / 4;
    const int k_rows = i % 4;
    SCOPED_TRACE(testing::Message() << q_rows << " and " << k_rows << " rows");
    if (q_rows > 1 && k_rows > 1) {
      EXPECT_TRUE(refuses(both(q_rows, k_rows), Code::mismatch, "stride", 20, 10, 0));
      continue;
    }
    ASSERT_TRUE(runs(both(q_rows, k_rows)));
    EXPECT_EQ(gpu.values[0][2], k_rows > 1 ? 20 : 10);
  }
}

TEST_F(CallTensors, TheCountOfOffsetsMustFitTheIndexToTheElement) {
  constexpr int64_t stride = INT32_MAX / 3 - 10;
  for (int64_t count = INT32_MAX - 2; count <= INT32_MAX + int64_t{3}; ++count) {
    const auto x = on(at_byte(), {4, count - 3 * stride}, {stride, 1}, along_x, whole);
    EXPECT_EQ(static_cast<bool>(rows(x, x.stride(0))), count <= INT32_MAX) << count;
  }
}

TEST_F(CallTensors, ATensorMustFitABindingToTheElement) {
  dp::Limits device = dp::devices::h100;
  device.max_binding_bytes = 4003;
  for (const uint64_t granule : {1U, 4U, 64U}) {
    device.binding_granule_bytes = granule;
    const dp::DispatchSizePolicy<int> policy{device};
    for (uint64_t length = 990; length <= 1003; ++length) {
      const uint64_t bound = (length * 4 + granule - 1) / granule * granule;
      const auto result =
          gpu.call(policy, taking<float*>, dp::per_group(1), on(at_byte(), {length}, along_x));
      EXPECT_EQ(static_cast<bool>(result), bound <= 4003) << length << " by " << granule;
    }
  }
}

TEST_F(CallTensors, ACallTakesSixteenTensors) {
  const auto x = on(dp::Storage{7, 0, 32}, {8}, along_x);
  for (const dp::Mode mode : {dp::Mode::run, dp::Mode::halved}) {
    gpu.mode = mode;
    ASSERT_TRUE(runs(
        gpu.call(cuda_int, 0, dp::per_group(1), x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x)));
    EXPECT_EQ(gpu.values.at(0).size(), 2U * dp::max_tensors);
  }
}

}  // namespace
}  // namespace tensors_test
