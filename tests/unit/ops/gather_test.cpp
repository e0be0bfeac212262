#include "gather_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace gather_test {
namespace {

constexpr dp::DispatchSizePolicy<uint32_t, dp::Fold> webgpu{dp::devices::webgpu};
constexpr dp::DispatchSizePolicy<int64_t> cuda{dp::devices::h100};
constexpr dp::BlockFormat int4 = dp::formats::onnx_4bit(32);

static_assert(dp::plan_gather(webgpu, {{262144, 8960}, {7}, int4})->table_segments == 9);

/// The plan of a small table, after `change` has had the request.
template <class Change>
dp::Result<dp::GatherPlan> changed(const Change& change, const dp::Policy& policy = cuda) {
  dp::GatherRequest request{{100, 80}, {3}, int4};
  change(request);
  return dp::plan_gather(policy, request);
}

TEST(Gather, KeepsThePromise) { promise::holds(promise::gather, 30000); }

TEST(Gather, ListsNoScalesForAFormatWithoutAny) {
  const auto plan = changed([](dp::GatherRequest& request) {
    request.data_shape = {1, 64};
    request.format = dp::formats::onnx_fp8(32);
    request.format.scale_bits = 0;
  });
  EXPECT_STREQ(plan->launch_at(0).tensors[1].name, "indices");
}

TEST(Gather, SizesARealTable) {
  const dp::GatherPlan plan = *dp::plan_gather(webgpu, {{262144, 8960}, {2, 5}, int4});
  EXPECT_EQ(numbers(plan.output_shape), (Numbers{2, 5, 8960}));
  EXPECT_EQ(numbers(plan.scales_shape), (Numbers{262144, 280}));
  EXPECT_EQ((Numbers{plan.data.bytes, plan.scales.bytes, plan.zero_points.bytes, plan.indices.bytes,
                     plan.output.bytes}),
            (Numbers{1174405120, 146800640, 0, 40, 179200}));
  // 2^27 / 4480 is 29959 rows, and scale rows of 560 bytes align every 16.
  EXPECT_EQ((Numbers{plan.rows_per_segment, plan.elements_per_thread, plan.group_size}),
            (Numbers{29952, 8, 256}));
  EXPECT_EQ(std::pair(plan.source_index, plan.output_index), std::pair(Width::u32, Width::i32));
}

TEST(Gather, GuardsTheSourceOffsetEvenForOneToken) {
  const dp::Policy narrow{dp::devices::h100, Width::i32};
  EXPECT_EQ(dp::plan_gather(narrow, {{239674, 8960}, {}, int4})->size(), 1U);
  EXPECT_EQ(dp::plan_gather(narrow, {{two_to(19) - 1, 4096}, {}, int4})->source_index, Width::i32);
  EXPECT_TRUE(refuses(dp::plan_gather(narrow, {{239675, 8960}, {}, int4}), Code::index_limit,
                      "last source offset", 2147487999, INT32_MAX));
  for (const dp::Shape& shape : {dp::Shape{1, 2, two_to(30)},
                                 {1, 1, two_to(31)}}) {  // Each offset fits, but not their count.
    EXPECT_TRUE(refuses(dp::plan_gather(narrow, {shape, {}, int4, 1, 0}), Code::index_limit,
                        "number of offsets", two_to(31), INT32_MAX));
  }
  EXPECT_EQ(dp::plan_gather(cuda, {{256000, 18432}, {}, int4})->source_index, Width::i64);

  const dp::Policy splitting{dp::devices::h100, Width::i32, dp::Split};
  EXPECT_EQ(dp::plan_gather(splitting, {{two_to(19) - 1, 4096}, {}, int4})->size(), 1U);
  EXPECT_EQ(dp::plan_gather(splitting, {{two_to(19), 4096}, {}, int4})->size(), 2U);
  const dp::GatherPlan plan = *dp::plan_gather(splitting, {{262144, 8960}, {300000}, int4});
  EXPECT_EQ((Numbers{plan.rows_per_segment, plan.tokens_per_segment, plan.size()}),
            (Numbers{239674, 239674, 4}));
  EXPECT_EQ(plan.output_index, Width::u32);
}

TEST(Gather, CutsOnlyWhatExceedsABinding) {
  EXPECT_EQ(dp::plan_gather(webgpu, {{65536, 4096}, {16384}, int4})->size(), 1U);
  const dp::GatherPlan plan = *dp::plan_gather(webgpu, {{65537, 4096}, {16385}, int4});
  EXPECT_EQ((Numbers{plan.rows_per_segment, plan.tokens_per_segment, plan.size()}),
            (Numbers{65536, 16384, 4}));
  EXPECT_TRUE(refuses(dp::plan_gather(webgpu, {{65537, 4096}, {1}, int4, 1, 1}), Code::device_limit,
                      "data bytes", 134219776, two_to(27)));
  EXPECT_TRUE(refuses(dp::plan_gather(webgpu, {{4, two_to(28) + 512}, {1}, int4}),
                      Code::device_limit, "data bytes of the smallest aligned segment",
                      two_to(30) + 2048, two_to(27)));
  const dp::Policy vulkan{dp::devices::vulkan, Width::u32};
  EXPECT_TRUE(changed([](auto&) {}, vulkan));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.has_zero_points = true; }, vulkan),
                      Code::device_limit, "number of storage bindings", 5, 4));
}

TEST(Gather, CutsIndicesThatExceedABinding) {
  dp::GatherRequest request{{16, 1}, {two_to(24) + 1}, int4};
  request.indices_type = Type::i64;
  EXPECT_EQ(dp::plan_gather(webgpu, request)->tokens_per_segment, 1U << 24);
  request.takes_base = true;
  // A segment's indices may now start 248 bytes into their binding, and 128 outputs make an aligned
  // run.
  EXPECT_EQ(dp::plan_gather(webgpu, request)->tokens_per_segment, (1U << 24) - 128);
  request.data_shape = {16, 4};
  const dp::Policy finer{dp::lowered(dp::devices::webgpu, &dp::Limits::binding_alignment_bytes, 16),
                         Width::u32, dp::Fold};
  EXPECT_EQ(dp::plan_gather(finer, request)->tokens_per_segment, (1U << 24) - 2);
  request.indices_shape = {two_to(24)};
  EXPECT_EQ(dp::plan_gather(webgpu, request)->size(), 1U);
}

TEST(Gather, CutsForTheIndexOnlyUnderSplitAndOnAxisZero) {
  const dp::GatherRequest long_output{{9, 4096}, {two_to(20)}, int4};
  EXPECT_TRUE(refuses(dp::plan_gather({dp::devices::h100, Width::i32, dp::Fold}, long_output),
                      Code::index_limit, "last padded output offset", UINT32_MAX, INT32_MAX));
  const dp::Policy splitting{dp::devices::h100, Width::i32, dp::Split};
  EXPECT_TRUE(refuses(dp::plan_gather(splitting, {{4, 262144, 8960}, {1}, int4, 1, 2}),
                      Code::index_limit, "last source offset", 9395240959, INT32_MAX));
  EXPECT_TRUE(refuses(dp::plan_gather(splitting, {{two_to(31), 16}, {1}, int4}), Code::index_limit,
                      "table rows", two_to(31), INT32_MAX));
}

TEST(Gather, CutsForTheIndexByTheRowStride) {
  dp::GatherRequest request{{4096, 32}, {1}, int4};
  request.row_stride_bytes = two_to(20);
  EXPECT_EQ(dp::plan_gather({dp::devices::h100, Width::i32, dp::Split}, request)->rows_per_segment,
            1023U);
}

TEST(Gather, KnowsTheBlockFormats) {
  using namespace dp::formats;
  Numbers bytes;  // Of 256 elements.
  for (const dp::BlockFormat& format : {q4_0, q4_1, q5_0, q5_1, q8_0, iq4_nl, ggml_mxfp4,
                                        ggml_nvfp4, q2_k, q3_k, q4_k, q5_k, q6_k, q8_k, iq4_xs}) {
    const dp::GatherPlan plan = *dp::plan_gather(cuda, {{1, 256}, {1}, format});
    bytes.push_back(plan.data.bytes + plan.scales.bytes);
  }
  EXPECT_EQ(bytes,
            (Numbers{144, 160, 176, 192, 272, 144, 136, 144, 84, 110, 144, 176, 210, 292, 136}));
  const auto sizes = [](const dp::BlockFormat& format) {
    const dp::GatherPlan plan = *dp::plan_gather(cuda, {{1, 256}, {1}, format});
    return Numbers{plan.data.bytes, plan.scales.bytes, plan.zero_points.bytes,
                   plan.default_zero_point};
  };
  // The MX formats have one byte of scale for each 32 elements.
  EXPECT_EQ(sizes(mlx_mxfp4), (Numbers{256 / 2, 256 / 32, 0, 0}));
  EXPECT_EQ(sizes(mlx_mxfp8), (Numbers{256, 256 / 32, 0, 0}));
  EXPECT_EQ((std::vector{sizes(nvfp4), sizes(mlx()), sizes(mlx(3, 32)), sizes(onnx_4bit()),
                         sizes({}), sizes(onnx_uint8()), sizes(onnx_uint8(2, 16))}),
            (std::vector<Numbers>{{128, 16, 0, 0},
                                  {128, 8, 8, 0},
                                  {96, 16, 16, 0},
                                  {128, 4, 0, 0},
                                  {128, 4, 0, 0},
                                  {256, 8, 0, 8},
                                  {256, 128, 0, 2}}));
}

TEST(Gather, HonoursStridesAndPins) {
  EXPECT_EQ(changed([](auto& r) { r.row_stride_bytes = 64; })->data.bytes, 99U * 64 + 40);
  EXPECT_EQ(changed([](auto& r) { r.output_type = Type::fp32; })->elements_per_thread, 4U);
  EXPECT_EQ(changed([](auto& r) { r.data_shape[1] = 82; })->elements_per_thread, 2U);
  EXPECT_EQ(changed([](auto& r) { r.quantize_axis = 0; })->elements_per_thread, 8U);
  const auto pinned = changed([](auto& r) {
    r.elements_per_thread = 1;
    r.group_size = 64;
  });
  EXPECT_EQ(groups((*pinned)[0].dispatch), (Numbers{4, 1, 1}));
  EXPECT_TRUE(skips(changed([](auto& r) {
    r.data_shape[0] = 0;
    r.indices_shape = {0};
  })));
}

TEST(Gather, GivesEachThreadMoreOfALargeOutput) {
  const auto choice = [](int tokens) {
    const dp::GatherPlan plan = *dp::plan_gather(cuda, {{151936, 4096}, {tokens}, int4});
    return Numbers{plan.elements_per_thread, plan.group_size};
  };
  EXPECT_EQ(std::pair(choice(1023), choice(1024)), std::pair(Numbers{8, 256}, Numbers{16, 128}));
}

TEST(Gather, NamesBadInput) {
  using dp::formats::onnx_uint8;
  EXPECT_TRUE(
      refuses(changed([](auto& r) { r.format.block = 0; }), Code::too_small, "block size", 0, 16));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.format.block = 48; }), Code::not_power_of_two,
                      "block size", 48, 32));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.format.bits = 8; }), Code::mismatch, "bits", 8, 4));
  EXPECT_TRUE(
      refuses(changed([](auto& r) { r.format = onnx_uint8(1); }), Code::mismatch, "bits", 1, 4));
  EXPECT_TRUE(
      refuses(changed([](auto& r) { r.format = onnx_uint8(16); }), Code::too_large, "bits", 16, 8));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.format.has_biases = true; }), Code::unsupported,
                      "has_biases", 1, 0));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.format = {dp::Packing::blocks, 4, 16, 7}; }),
                      Code::too_small, "block bytes", 7, 8));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.format = dp::formats::self_contained(16, 0); }),
                      Code::too_small, "block bytes", 0, 1));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.format = dp::formats::q4_0; }), Code::not_multiple,
                      "data shape", 80, 32, 1));
  EXPECT_TRUE(
      refuses(changed([](auto& r) { r.gather_axis = 2; }), Code::too_large, "gather axis", 2, 1));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.quantize_axis = -3; }), Code::too_small,
                      "quantize axis", -3, -2));
  EXPECT_TRUE(refuses(changed([](auto& r) {
                        r.format = onnx_uint8();
                        r.gather_axis = 1;
                      }),
                      Code::mismatch, "gather axis", 1, 0));
  EXPECT_TRUE(
      refuses(changed([](auto& r) { r.data_shape = {80}; }), Code::too_small, "data rank", 1, 2));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.data_shape[0] = 0; }), Code::too_small, "data shape",
                      0, 1, 0));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.scales_shape = {100, 2}; }), Code::mismatch,
                      "scales shape", 2, 3, 1));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.scales_shape = {300}; }), Code::mismatch,
                      "scales rank", 1, 2));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.zero_points_shape = {100, 3}; }), Code::mismatch,
                      "zero points rank", 2, 0));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.row_stride_bytes = 39; }), Code::too_small,
                      "row stride bytes", 39, 40));
  EXPECT_TRUE(refuses(changed([](auto& r) { r.indices_shape = {1, 1, 1, 1, 1, 1, 1, 1}; }),
                      Code::too_large, "output rank", 9, 8));
  EXPECT_TRUE(refuses(changed([](auto& r) {
                        r.indices_shape = {0};
                        r.group_size = 2048;
                      }),
                      Code::device_limit, "group size", 2048, 1024, 0));
  EXPECT_TRUE(overflows(changed([](auto& r) { r.indices_shape = {two_to(32), two_to(32)}; }),
                        "number of indices"));
  EXPECT_STREQ(changed([](auto& r) { r.output_type = Type::i16; }).error().quantity,
               "this output type");
  EXPECT_STREQ(changed([](auto& r) { r.indices_type = Type::u32; }).error().quantity,
               "this type of indices");
  EXPECT_TRUE(changed([](auto& r) { r.output_type = Type::bf16; }));
  EXPECT_FALSE(changed([](auto& r) { r.output_type = Type::fp64; }));
  EXPECT_TRUE(refuses(changed([](auto& r) {
                        r.format = dp::formats::nvfp4;
                        r.has_zero_points = true;
                      }),
                      Code::unsupported, "has_zero_points", 1, 0));
  EXPECT_TRUE(refuses(changed([](auto& r) {
                        r.row_stride_bytes = 64;
                        r.gather_axis = 1;
                      }),
                      Code::mismatch, "gather axis", 1, 0));
}

TEST(Gather, ItsBuffersHoldWhatItsPassesBind) {
  // The output is 33 values of 2 bytes, and WebGPU binds multiples of 4.
  const auto plan = dp::plan_gather({dp::devices::webgpu, Width::u32},
                                    {{100, 33}, {1}, dp::formats::onnx_4bit(32)});
  EXPECT_EQ((Numbers{plan->output.bytes, (*plan)[0].output.size_bytes}), (Numbers{68, 68}));
}

TEST(Gather, RefusesAFormatThatContradictsItself) {
  using namespace dp::formats;
  const auto plan = [](const dp::BlockFormat& format) {
    return dp::plan_gather(cuda, {{9, 128}, {1}, format});
  };
  EXPECT_TRUE(refuses(plan(with_field(q4_0, &dp::BlockFormat::has_float_codes, true)),
                      Code::unsupported, "has_float_codes", 1, 0));
  EXPECT_TRUE(refuses(plan(with_field(onnx_fp4(), &dp::BlockFormat::bits, 2)), Code::too_small,
                      "bits", 2, 4));
}

TEST(Gather, APlainTableHasTheBytesOfItsType) {
  const auto bytes = [](Type type) {
    return dp::plan_gather(cuda, {{3, 5}, {1}, dp::formats::plain(type)})->data.bytes;
  };
  EXPECT_EQ((Numbers{bytes(Type::u8), bytes(Type::fp32), bytes(Type::fp64)}),
            (Numbers{15, 15 * sizeof(float), 15 * sizeof(double)}));
  EXPECT_EQ(dp::plan_gather(cuda, {{0, 128}, {0}, dp::formats::onnx_4bit()})->data.bytes, 0U);
}

TEST(Gather, OnlyFloatCodesBroadcastTheirScales) {
  dp::GatherRequest request{{9, 128}, {1}, dp::formats::onnx_4bit()};
  request.scales_shape = {1, 1};
  EXPECT_TRUE(refuses(dp::plan_gather(cuda, request), Code::mismatch, "scales shape", 1, 9, 0));
  request.format = dp::formats::onnx_fp8();
  EXPECT_TRUE(dp::plan_gather(cuda, request));
}

// A buffer that fills a binding exactly is not cut, although its rows could not be cut at all.
TEST(Gather, CutsNothingThatFitsExactly) {
  dp::Limits device = dp::devices::unlimited;
  device.binding_alignment_bytes = 256;
  const auto plan = [&](uint64_t binding_bytes, const dp::GatherRequest& request) {
    device.max_binding_bytes = binding_bytes;
    return dp::plan_gather({device, Width::i32}, request);
  };
  const dp::BlockFormat bytes = dp::formats::plain(Type::u8);
  for (const auto& [most, request] :
       {std::pair<uint64_t, dp::GatherRequest>{7 * 9, {{7, 9}, {1}, bytes}},
        {7 * 9 * 2, {{1, 9}, {7}, bytes}},
        {7 * 4, {{1, 1}, {7}, bytes}}}) {
    EXPECT_EQ(plan(most, request)->size(), 1U);
    EXPECT_EQ(plan(most - 1, request).error().exceeded, dp::Exceeded::buffer_size);
  }
}

TEST(Gather, StoredSegmentsAreGuarded) {
  const dp::Policy narrow{dp::devices::h100, Width::i32};
  dp::GatherRequest request{{3, 1}, {1}, dp::formats::onnx_4bit()};
  request.rows_per_segment = 3;  // A single segment may end inside a byte.
  EXPECT_EQ(dp::plan_gather(narrow, request)->size(), 1U);
  request.rows_per_segment = 1;
  EXPECT_TRUE(
      refuses(dp::plan_gather(narrow, request), Code::not_multiple, "rows per segment", 1, 2));
  request.data_shape = {1 << 20, 1 << 13};
  request.rows_per_segment = 1 << 19;
  EXPECT_TRUE(advises(dp::plan_gather(narrow, request), "smaller segments"));
}

TEST(Gather, ScalesThatAllRowsShareMustFitOneBinding) {
  dp::GatherRequest request{{9, 4, 16}, {1}, dp::formats::onnx_fp4(16), 0, -1};
  request.format.scale_bits = 1024;
  request.scales_shape = {1, 4, 1};
  const dp::Limits device = with_field(dp::devices::unlimited, &dp::Limits::max_binding_bytes, 511);
  EXPECT_TRUE(refuses(dp::plan_gather({device, Width::i32}, request), Code::device_limit,
                      "scale bytes", 4 * 1024 / 8, 511));
}

// The last offset of a single row fits here, but the stride that the kernel is given does not.
TEST(Gather, GuardsAStrideThatNoOffsetReaches) {
  dp::GatherRequest request{{1, 128}, {1}, dp::formats::onnx_4bit()};
  request.row_stride_bytes = two_to(30);
  EXPECT_TRUE(refuses(dp::plan_gather({dp::devices::h100, Width::i32}, request), Code::index_limit,
                      "number of offsets", two_to(31), INT32_MAX));
}

TEST(Gather, SharedScalesAllowSegmentsOfAnyRows) {
  dp::GatherRequest request{{9, 128}, {1}, dp::formats::onnx_fp8()};
  request.scales_shape = {1, 1};
  request.rows_per_segment = 1;
  EXPECT_EQ(dp::plan_gather(cuda, request)->table_segments, 9U);
}

TEST(Gather, AnAxisCountsFromEitherEndAndNoFurther) {
  const auto gather = [](int axis) { return changed([&](auto& r) { r.gather_axis = axis; }); };
  EXPECT_EQ(numbers(gather(-2)->output_shape), (Numbers{3, 80}));
  EXPECT_EQ(numbers(gather(-1)->output_shape), (Numbers{100, 3}));
  EXPECT_TRUE(refuses(gather(-3), Code::too_small, "gather axis", -3, -2));
  EXPECT_TRUE(
      refuses(changed([](auto& r) { r.data_shape = {}; }), Code::too_small, "data rank", 0, 2));
}

TEST(Gather, NamesTheSizeThatOverflows) {
  const auto plan = [](const dp::Shape& data, int64_t indices) {
    return dp::plan_gather(cuda, {data, {indices}, int4});
  };
  EXPECT_TRUE(overflows(plan({two_to(32), two_to(32)}, 1), "data elements"));
  EXPECT_TRUE(overflows(plan({1, two_to(61)}, 1), "data row bits"));
  EXPECT_TRUE(overflows(plan({1, two_to(32)}, two_to(31)), "output elements"));
  EXPECT_TRUE(overflows(plan({1, 1}, two_to(61)), "index bytes"));
  EXPECT_TRUE(overflows(plan({1, two_to(32)}, two_to(30)), "output bytes"));
  EXPECT_TRUE(overflows(plan({1, two_to(59)}, 1), "output row bits"));
}

TEST(Gather, ScalesMayNotBroadcastBetweenAxesThatKeepTheirs) {
  dp::GatherRequest request{{2, 3, 4, 64}, {1}, dp::formats::onnx_fp8(32), 0, 3};
  request.scales_shape = {2, 1, 4, 2};
  EXPECT_TRUE(refuses(dp::plan_gather(cuda, request), Code::unsupported,
                      "scales that broadcast between two axes that do not", 1, 0));
  request.scales_shape = {1, 3, 1, 2};
  EXPECT_TRUE(dp::plan_gather(cuda, request));
}

TEST(Gather, ARowOfBlocksMayNotOverflow) {
  const dp::BlockFormat huge =
      with_field(dp::formats::q4_0, &dp::BlockFormat::block_bytes, two_to(59));
  EXPECT_TRUE(overflows(dp::plan_gather(cuda, {{1, 16 * 32}, {1}, huge}), "data row length"));
  EXPECT_TRUE(overflows(dp::plan_gather(cuda, {{1, 15 * 32}, {1}, huge}), "data row bits"));
}

TEST(Gather, ABufferMayNotOverflowWhenItIsRoundedUp) {
  const dp::Limits device =
      with_field(dp::devices::unlimited, &dp::Limits::binding_granule_bytes, 4);
  const auto plan = [&](int64_t bytes) {
    return dp::plan_gather({device, Width::i64}, {{bytes, 1}, {1}, dp::formats::plain(Type::u8)});
  };
  EXPECT_EQ(plan(INT64_MAX - 3)->data.bytes, uint64_t{INT64_MAX} - 3);
  EXPECT_TRUE(overflows(plan(INT64_MAX - 2), "buffer bytes"));
}

// Each of the two rows has 8 bytes of codes, a large scale, and half a byte of zero points.
TEST(Gather, NoCutLiesInsideABufferOfOneByte) {
  const dp::Policy small{with_field(dp::devices::unlimited, &dp::Limits::max_binding_bytes, 32),
                         Width::i32};
  dp::GatherRequest request{{2, 16}, {1}, dp::formats::onnx_4bit(16)};
  request.format.scale_bits = 32 * 8;
  EXPECT_EQ(dp::plan_gather(small, request)->table_segments, 2U);
  request.has_zero_points = true;
  EXPECT_TRUE(refuses(dp::plan_gather(small, request), Code::device_limit,
                      "scale bytes of the smallest aligned segment", 2 * 32, 32));
  request.rows_per_segment = 1;
  EXPECT_TRUE(
      refuses(dp::plan_gather(small, request), Code::not_multiple, "rows per segment", 1, 2));
}

// The scales need a cut, which the codes allow only every 256 bytes, however few there are.
TEST(Gather, NamesTheBufferWhoseAlignmentForbidsACut) {
  dp::Limits device = dp::devices::unlimited;
  device.binding_alignment_bytes = 256;
  device.max_binding_bytes = 32;
  for (const int rows : {2, 4}) {
    dp::GatherRequest request{{rows, 1}, {1}, dp::formats::onnx_4bit(16)};
    request.format.scale_bits = 32 * 8;
    EXPECT_TRUE(refuses(dp::plan_gather({device, Width::i32}, request), Code::device_limit,
                        "data bytes of the smallest aligned segment", 256, 32));
  }
}

}  // namespace
}  // namespace gather_test
