#include <limits>

#include "reduce_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace reduce_test {
namespace {

constexpr dp::DispatchSizePolicy<int, dp::Split> cuda{dp::devices::h100};

static_assert(dp::plan_reduce(cuda, {1, 2048})->size() == 1 &&
              dp::plan_reduce(cuda, {1, 2049})->size() == 2);

TEST(Reduce, KeepsThePromise) { promise::holds(promise::reduce, 10000); }

TEST(Reduce, NeedsScratchOnlyForItsPartials) {
  const auto scratch = [](int64_t length) {
    return dp::plan_reduce(cuda, {3, length})->scratch_bytes;
  };
  // 2^23 items make 4096 partials a row, and then 2.
  EXPECT_EQ((Numbers{scratch(2048), scratch(3 * 2048), scratch(two_to(23))}),
            (Numbers{0, 36, 3 * 4098 * 4}));
}

TEST(Reduce, AlignsItsSecondRegionForAnyType) {
  // The second pass writes 3 partials of 4 bytes, and those of the first lie behind them.
  EXPECT_EQ((*dp::plan_reduce(cuda, {1, two_to(23) + 1}))[0].output.offset_bytes, 16U);
}

TEST(Reduce, PiecesOfFourBitRowsStartOnAByte) {
  const auto plan = dp::plan_reduce(cuda, {70001, 3, dp::ReduceOp::sum, Type::u4, Type::u32});
  EXPECT_EQ((*plan)[0][1].input_offset_elements, 35002U * 3);
}

TEST(Reduce, AnEmptyAxisWritesTheIdentity) {
  const auto plan = dp::plan_reduce(cuda, {5, 0, dp::ReduceOp::product});
  ASSERT_EQ(plan->size(), 1U);
  const dp::ReducePass pass = (*plan)[0];
  EXPECT_EQ((Numbers{pass.tail, pass.fill_bits, pass[0].length, pass[0].launch.groups.y}),
            (Numbers{0, 0x3f800000, 0, 5}));
}

TEST(Reduce, ASingleRowMayHaveAnyStride) {
  for (const int stride : {0, 1}) {
    const auto plan = dp::plan_reduce(cuda, {1, 4096, {}, Type::fp32, Type::fp32, stride});
    EXPECT_EQ(dp::launches(*plan)[0].tensors[0].binding.size_bytes, 4096U * 4);
  }
}

TEST(Reduce, NamesBadInput) {
  EXPECT_TRUE(refuses(dp::plan_reduce(cuda, {2, 9, {}, Type::fp32, Type::fp32, 8}), Code::too_small,
                      "row stride", 8, 9));
  EXPECT_TRUE(refuses(dp::plan_reduce(cuda, {1, 9, {}, Type::fp32, Type::fp32, {}, 1, 1}),
                      Code::too_small, "items per group", 1, 2));
  EXPECT_TRUE(refuses(dp::plan_reduce(cuda, {0, 9, {}, Type::fp32, Type::fp32, {}, 2048}),
                      Code::device_limit, "group size", 2048, 1024, 0));
  EXPECT_TRUE(refuses(
      dp::plan_reduce({dp::lowered(dp::devices::cuda, &dp::Limits::max_bindings, 1), Width::i32},
                      {1, 9}),
      Code::device_limit, "number of storage bindings", 2, 1));
}

TEST(Reduce, TwoScratchBuffersKeepReadsAndWritesApart) {
  dp::ReduceRequest request{3, 1000};
  request.group_size = 2;
  request.items_per_thread = 2;

  const auto plan = dp::plan_reduce({dp::devices::webgpu, Width::u32}, request);
  EXPECT_EQ((Numbers{plan->size(), plan->scratch_bytes, plan->second_scratch_bytes}),
            (Numbers{5, 768 + 3 * 250 * 4, 3 * 63 * 4}));
  Numbers buffers;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    for (const dp::TensorRange& range : next.tensors) {
      if (range.is_workspace) buffers.push_back(range.segment);
      // The 756 bytes of the second partials end before 768, the next offset that can be bound.
      EXPECT_EQ(range.binding.offset_bytes, range.is_workspace && range.segment == 0 ? 768U : 0U);
    }
  }
  EXPECT_EQ(buffers, (Numbers{0, 0, 1, 1, 0, 0, 1, 1}));
}

Numbers fills(Type type, dp::Extremes extremes = dp::Extremes::infinite) {
  Numbers all;
  for (const dp::ReduceOp op :
       {dp::ReduceOp::sum, dp::ReduceOp::product, dp::ReduceOp::maximum, dp::ReduceOp::minimum}) {
    all.push_back(*dp::fill_bits(op, type, extremes));
  }
  return all;
}

/// The identities of a C++ type, less their `dropped` lowest bits.
template <class T>
Numbers native(int dropped = 0) {
  using Limits = std::numeric_limits<T>;
  Numbers all;
  for (const T value :
       {T{0}, T{1}, Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest(),
        Limits::has_infinity ? Limits::infinity() : Limits::max()}) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    all.push_back(bits >> dropped);
  }
  return all;
}

TEST(Fill, IsEachTypesIdentity) {
  EXPECT_EQ(
      (std::vector{fills(Type::i8), fills(Type::u8), fills(Type::i16), fills(Type::u16),
                   fills(Type::i32), fills(Type::u32), fills(Type::i64), fills(Type::u64),
                   fills(Type::bf16), fills(Type::fp32), fills(Type::fp64)}),
      (std::vector{native<std::int8_t>(), native<std::uint8_t>(), native<std::int16_t>(),
                   native<std::uint16_t>(), native<int>(), native<uint32_t>(), native<int64_t>(),
                   native<uint64_t>(), native<float>(16), native<float>(), native<double>()}));
  // By sign, exponent and mantissa.
  EXPECT_EQ(fills(Type::fp16),
            (Numbers{0, 0b0'01111'0000000000, 0b1'11111'0000000000, 0b0'11111'0000000000}));
  EXPECT_EQ(fills(Type::fp8_e5m2), (Numbers{0, 0b0'01111'00, 0b1'11111'00, 0b0'11111'00}));
  EXPECT_EQ(fills(Type::fp8_e4m3), (Numbers{0, 0b0'0111'000, 0b1'1111'110, 0b0'1111'110}));
  EXPECT_EQ(std::pair(fills(Type::i4), fills(Type::u4)),
            std::pair(Numbers{0, 1, 8, 7}, Numbers{0, 1, 0, 15}));
}

// These are the bits of 0, 1, finfo.min and finfo.max in ml_dtypes 0.7.0.
TEST(Fill, HasFiniteExtremes) {
  const std::pair<Type, Numbers> known[] = {
      {Type::fp4_e2m1, {0, 0x2, 0xf, 0x7}},
      {Type::fp8_e4m3_fnuz, {0, 0x40, 0xff, 0x7f}},
      {Type::fp8_e5m2_fnuz, {0, 0x40, 0xff, 0x7f}},
      {Type::fp8_e4m3, {0, 0x38, 0xfe, 0x7e}},
      {Type::fp8_e5m2, {0, 0x3c, 0xfb, 0x7b}},
      {Type::fp16, {0, 0x3c00, 0xfbff, 0x7bff}},
      {Type::bf16, {0, 0x3f80, 0xff7f, 0x7f7f}},
      {Type::fp32, {0, 0x3f800000, 0xff7fffff, 0x7f7fffff}},
      {Type::fp64, {0, 0x3ff0000000000000, 0xffefffffffffffff, 0x7fefffffffffffff}}};
  for (size_t i = 0; i < std::size(known); ++i) {
    EXPECT_EQ(fills(known[i].first, dp::Extremes::finite), known[i].second);
    EXPECT_EQ(fills(known[i].first) == known[i].second, i < 4) << "only four types lack infinities";
  }
  dp::ReduceRequest request{1, 9, dp::ReduceOp::maximum};
  request.extremes = dp::Extremes::finite;
  EXPECT_EQ((*dp::plan_reduce(cuda, request))[0].fill_bits, 0xff7fffff);
}

TEST(Reduce, PiecesOfWholeBytesMayHaveAnOddNumberOfRows) {
  const auto plan = dp::plan_reduce(cuda, {70001, 3, dp::ReduceOp::sum, Type::u8, Type::u32});
  EXPECT_EQ((*plan)[0][1].input_offset_elements, 35001U * 3);
}

}  // namespace
}  // namespace reduce_test
