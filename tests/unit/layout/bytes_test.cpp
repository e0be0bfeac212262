// Index widths, segments, workspaces and block formats.
#include <dispatchplan/layout/formats.hpp>

#include "layout_promise.hpp"
#include "support/expect.hpp"
#include "support/seeded.hpp"

namespace bytes_test {
namespace {

using promise::Outcome;

TEST(BindAt, LeavesTheLeastRemainderOfWholeBlocks) {
  promise::holds(promise::bind_at, 10000, {Outcome::refused, Outcome::whole, Outcome::cut});
}

static_assert(dp::index_width({{262144, 8960}})->element_index == Width::u32);
static_assert(dp::WorkspaceBuilder{}.add("a", 3).add("b", 5, 16).finish()->total_bytes == 21);

TEST(IndexWidth, AgreesWithWideArithmetic) {
  promise::holds(promise::index_width, 10000, {Outcome::refused, Outcome::whole});
}

TEST(IndexWidth, ChangesExactlyAtEachTypesEnd) {
  const auto width = [](int64_t count) { return dp::index_width({{count}})->element_index; };
  EXPECT_EQ(
      (std::vector{width(INT32_MAX), width(two_to(31)), width(UINT32_MAX), width(two_to(32))}),
      (std::vector{Width::i32, Width::u32, Width::u32, Width::i64}));
  EXPECT_EQ(dp::index_width({{INT32_MAX}, {}, {96}})->element_index, Width::u32);
  EXPECT_EQ(dp::index_width({{two_to(32) - 2}, {}, {}, 4})->byte_index, Width::i32);
  EXPECT_EQ(dp::index_width({{two_to(32) - 1}, {}, {}, 4})->byte_index, Width::u32);
  EXPECT_EQ(dp::index_width({{10}})->max_offset_bytes, 9U);
  EXPECT_TRUE(dp::index_width({{0, INT64_MAX, INT64_MAX}, {}, {2, 2, 2}}));
}

TEST(IndexWidth, NamesBadInput) {
  EXPECT_TRUE(refuses(dp::index_width({{2, -3}}), Code::negative, "shape", -3, 0, 1));
  EXPECT_TRUE(refuses(dp::index_width({{2, 3}, {1}}), Code::mismatch, "number of strides", 1, 2));
  EXPECT_TRUE(
      refuses(dp::index_width({{2, 3}, {}, {8}}), Code::mismatch, "length of pad_to", 1, 2));
  EXPECT_TRUE(refuses(dp::index_width({{2, 3}, {}, {8, 0}}), Code::too_small, "pad_to", 0, 1, 1));
  EXPECT_TRUE(
      refuses(dp::index_width({{1, 1, 1, 1, 1, 1, 1, 1, 1}}), Code::too_large, "rank", 9, 8));
  EXPECT_TRUE(overflows(dp::index_width({{two_to(62)}, {}, {}, 32}), "last byte offset"));
}

TEST(Segments, CoverABufferWithLegalBindings) {
  promise::holds(promise::segments, 10000, {Outcome::refused, Outcome::whole, Outcome::cut});
}

TEST(Segments, HaveAsManyRowsAsAlignmentAllows) {
  dp::Limits device = dp::devices::webgpu;
  device.max_binding_bytes = 1003;
  device.binding_alignment_bytes = 16;
  for (uint64_t bits = 1; bits < 700; ++bits) {
    uint64_t best = 0;
    for (uint64_t rows = 1; rows * bits <= 8000; ++rows) {
      if (rows * bits % 128 == 0) best = rows;
    }
    EXPECT_EQ(dp::plan_segments(device, 9000, bits).value_or({}).rows_per_segment, best) << bits;
  }
  EXPECT_EQ(dp::plan_segments(device, 1000, 8)->size(), 1U);
  EXPECT_TRUE(skips(dp::plan_segments(device, 0, 8)));
  EXPECT_TRUE(refuses(dp::plan_segments(device, 9000, 63), Code::device_limit,
                      "bytes of the smallest aligned segment", 1008, 1000));
}

TEST(BindAt, RefusesWhatCannotBeBound) {
  EXPECT_TRUE(
      refuses(dp::bind_at(dp::devices::webgpu, 0, 0), Code::too_small, "binding bytes", 0, 1));
  EXPECT_TRUE(dp::bind_at(dp::devices::webgpu, 256, two_to(27)));
  EXPECT_TRUE(refuses(dp::bind_at(dp::devices::webgpu, 257, two_to(27)), Code::device_limit,
                      "binding bytes", two_to(27) + 4, two_to(27)));
  EXPECT_TRUE(overflows(dp::bind_at(dp::devices::cuda, INT64_MAX, 1), "end of the binding"));
}

TEST(Workspace, AgreesWithWideArithmetic) {
  promise::holds(promise::workspace, 10000, {Outcome::refused, Outcome::whole});
}

TEST(Workspace, NamesBadInput) {
  EXPECT_TRUE(refuses(dp::WorkspaceBuilder{}.add("keys", -4).finish(), Code::negative,
                      "size in bytes", -4, 0));
  EXPECT_TRUE(refuses(dp::WorkspaceBuilder{}.add("keys", 4, 24).finish(), Code::not_power_of_two,
                      "region alignment", 24, 16));
  EXPECT_TRUE(
      overflows(dp::WorkspaceBuilder{}.add("a", INT64_MAX).add("b", 0, 2).add("c", 1, 1).finish(),
                "workspace bytes"));
  EXPECT_TRUE(refuses(dp::WorkspaceBuilder{}.add("a", 0).add("b", 8).finish(), Code::not_set,
                      "alignment", 0, 0));
  EXPECT_TRUE(
      refuses(dp::WorkspaceBuilder{8}.add("a", 8).finish(), Code::not_set, "alignment", 0, 0));
  dp::WorkspaceBuilder many;
  for (int i = 0; i < 16; ++i) {
    many.add("region", 1, 1);
  }
  EXPECT_EQ(many.finish()->total_bytes, 16U);
  EXPECT_TRUE(
      refuses(many.add("region", 1, 1).finish(), Code::too_large, "number of regions", 17, 16));
}

TEST(Workspace, ChecksACallersBuffer) {
  alignas(64) char buffer[128] = {};
  const dp::Workspace layout = *dp::WorkspaceBuilder{}.add("a", 10, 64).add("b", 10, 4).finish(100);
  EXPECT_EQ(layout.find("b")->offset_bytes, 12U);
  EXPECT_FALSE(layout.find("bb"));
  EXPECT_EQ(dp::WorkspaceBuilder{}
                .add("a", 10)
                .add("b", 9, 256)
                .overlay("c", 9, 1)
                .finish()
                ->find("c")
                ->offset_bytes,
            256U);
  EXPECT_TRUE(dp::check_buffer(layout, buffer, 100));
  EXPECT_TRUE(refuses(dp::check_buffer(layout, buffer, 99), Code::short_buffer,
                      "workspace buffer bytes", 99, 100));
  EXPECT_TRUE(refuses(dp::check_buffer(layout, nullptr, 128), Code::short_buffer,
                      "workspace buffer bytes", 0, 100));
  EXPECT_EQ(dp::check_buffer(layout, buffer + 4, 100).error().code, Code::not_multiple);
  EXPECT_TRUE(dp::check_buffer(*dp::WorkspaceBuilder{}.finish(), nullptr, 0));
  EXPECT_FALSE(dp::check_buffer(*dp::WorkspaceBuilder{}.finish(1), nullptr, 0));
}

TEST(Occupancy, AgreesWithWideArithmetic) {
  promise::holds(promise::occupancy, 10000, {Outcome::refused, Outcome::whole});
}

TEST(Segments, AdviseByWhatIsTooLong) {
  const dp::Limits device = dp::lowered(dp::devices::webgpu, &dp::Limits::max_binding_bytes, 512);
  EXPECT_TRUE(advises(dp::plan_segments(device, 9, 768 * 8), "a single row"));
  EXPECT_TRUE(advises(dp::plan_segments(device, 9, 384 * 8), "pad each row"));
}

TEST(Workspace, NamesARegionThatItLacks) {
  EXPECT_TRUE(refuses(dp::WorkspaceBuilder{}.add("a", 1).finish()->find("b"), Code::too_small,
                      "number of regions of that name", 0, 1));
}

TEST(IndexWidth, AShapeThatIsLeftOutIsNotAScalar) {
  dp::IndexRequest tensor;
  EXPECT_TRUE(refuses(dp::index_width(tensor), Code::not_set, "shape", 0, 0));
  tensor.shape = {};
  EXPECT_EQ(dp::index_width(tensor)->max_offset_elements, 0U);
}

TEST(IndexWidth, NamesTheNumberThatCannotBeUsed) {
  EXPECT_TRUE(refuses(dp::index_width({{2}, {}, {}, 0}), Code::too_small, "element bits", 0, 1));
  EXPECT_TRUE(refuses(dp::index_width({{2, 3}, {3, -1}}), Code::negative, "stride", -1, 0, 1));
  EXPECT_TRUE(overflows(dp::index_width({{2, two_to(32), two_to(32)}}), "stride", 0));
  EXPECT_TRUE(overflows(dp::index_width({{INT64_MAX}, {}, {2}}), "padded shape", 0));
  EXPECT_TRUE(overflows(dp::index_width({{3}, {two_to(62)}}), "last element offset"));
}

// The elements of a block, and the terms of its size, as ggml-common.h asserts them.
TEST(Formats, OfGgmlHaveTheBlocksOfItsStructs) {
  using namespace dp::formats;
  constexpr int half = 2;
  constexpr int k = 256;
  const std::tuple<dp::BlockFormat, int, int> types[] = {
      {q1_0, 128, half + 128 / 8},
      {q2_0, 64, half + 64 / 4},
      {q4_0, 32, half + 32 / 2},
      {q4_1, 32, 2 * half + 32 / 2},
      {q5_0, 32, half + 4 + 32 / 2},
      {q5_1, 32, 2 * half + 4 + 32 / 2},
      {q8_0, 32, half + 32},
      {q8_1, 32, 2 * half + 32},
      {q2_k, k, 2 * half + k / 16 + k / 4},
      {q3_k, k, half + k / 4 + k / 8 + 12},
      {q4_k, k, 2 * half + 12 + k / 2},
      {q5_k, k, 2 * half + 12 + k / 2 + k / 8},
      {q6_k, k, half + k / 16 + 3 * k / 4},
      {q8_k, k, 4 + k + k / 16 * 2},
      {iq1_s, k, half + k / 8 + k / 16},
      {iq1_m, k, k / 8 + k / 16 + k / 32},
      {iq2_xxs, k, half + k / 8 * 2},
      {iq2_xs, k, half + k / 8 * 2 + k / 32},
      {iq2_s, k, half + k / 4 + k / 16},
      {iq3_xxs, k, half + 3 * (k / 8)},
      {iq3_s, k, half + 13 * (k / 32) + k / 64},
      {iq4_nl, 32, half + 32 / 2},
      {iq4_xs, k, half + 2 + k / 64 + k / 2},
      {tq1_0, k, half + k / 64 + (k - 4 * k / 64) / 5},
      {tq2_0, k, half + k / 4},
      {ggml_mxfp4, 32, 1 + 32 / 2},
      {ggml_nvfp4, 64, 64 / 16 + 64 / 2}};
  for (const auto& [format, elements, bytes] : types) {
    EXPECT_EQ(std::pair(format.block.raw(), format.block_bytes.raw()),
              (std::pair<int64_t, int64_t>{elements, bytes}));
  }
}

// CUTLASS's Sm1xxBlockScaledBasicChunk has 128 rows of 4 scales, and DeepSeek-V3's blocks are 128
// by 128. The other numbers are the manual's.
TEST(Formats, WithSeparateScalesHaveTheirMakersLayouts) {
  using namespace dp::formats;
  const auto sizes = [](const dp::BlockFormat& f) {
    return Numbers{f.bits.value(),
                   f.block.value(),
                   f.block_bytes.value(),
                   f.scale_bits.value_or(0).value(),
                   f.block_rows.value(),
                   f.scale_tile_rows.value(),
                   f.scale_tile_columns.value()};
  };
  EXPECT_EQ(sizes(nvfp4), (Numbers{4, 16, 16 / 2, 8, 1, 1, 1}));
  EXPECT_EQ(sizes(nvfp4_padded), (Numbers{4, 16, 16 / 2, 8, 1, 128, 4}));
  EXPECT_EQ(sizes(mlx_mxfp4), (Numbers{4, 32, 32 / 2, 8, 1, 1, 1}));
  EXPECT_EQ(sizes(mlx_mxfp8), (Numbers{8, 32, 32, 8, 1, 1, 1}));
  EXPECT_EQ(sizes(fp8_128x128), (Numbers{8, 128, 0, 32, 128, 1, 1}));
  const auto flags = [](const dp::BlockFormat& f) {
    return std::vector<bool>{f.has_biases, f.has_float_codes, f.has_table_scale, f.pads_rows};
  };
  EXPECT_EQ(flags(nvfp4_padded), (std::vector<bool>{false, false, true, false}));
  EXPECT_EQ(flags(fp8_128x128), (std::vector<bool>{false, true, false, false}));
}

}  // namespace
}  // namespace bytes_test
