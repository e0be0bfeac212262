#include <dispatchplan/dispatchplan.hpp>
#include <dispatchplan/text/model.hpp>
#include <dispatchplan/text/string.hpp>
#include <set>
#include <sstream>

#include "ops/required.hpp"
#include "support/expect.hpp"

namespace describe_test {
namespace {

constexpr dp::DispatchSizePolicy<uint32_t, dp::Split> webgpu{dp::devices::webgpu};

static_assert(dp::message(webgpu.plan_dispatch({-1}, {1}).error()).c_str()[0] == 'e');

/// Whether a description has each of the space-separated `lines`, and no key twice.
testing::AssertionResult has(const std::string& text, const std::string& lines) {
  std::set<std::string> keys;
  std::istringstream all{text};
  for (std::string line; std::getline(all, line);) {
    if (!keys.insert(line.substr(0, line.find('='))).second) {
      return testing::AssertionFailure() << "twice: " << line;
    }
  }
  std::istringstream wanted{lines};
  for (std::string line; wanted >> line;) {
    if (("\n" + text).find("\n" + line + "\n") == std::string::npos) {
      return testing::AssertionFailure() << "no " << line << " in\n" << text;
    }
  }
  return testing::AssertionSuccess();
}

TEST(Message, SaysQuantityAxisValueLimitAndHelp) {
  const auto text = [](const dp::Error& error) { return std::string{dp::message(error).c_str()}; };
  EXPECT_EQ(text({Code::device_limit, "group count", 65538, 65535, "fold it", {2, true}}),
            "group count on axis z is 65538, above the device's limit of 65535: fold it");
  EXPECT_EQ(text({Code::too_small, "axis", -10, -2, "help", {0, false}}),
            "axis on axis 0 is -10, below the minimum of -2: help");
  EXPECT_EQ(text({Code::overflow, "bytes", dp::overflowed, INT64_MAX, "help"}),
            "bytes overflowed, past the largest size, 9223372036854775807: help");
  EXPECT_EQ(text({Code::surplus_groups, "n", 100, 1, "help"}),
            "n is 100, but the work needs only 1: help");
  EXPECT_EQ(text({static_cast<Code>(18), nullptr, 1, 2, "help"}), " is 1, against 2: help");
  EXPECT_EQ(text({Code::too_small, "n", 0, 1, "help", {}, 0, "entry"}),
            "n (entry 0) is 0, below the minimum of 1: help");
  EXPECT_EQ(text({Code::unsupported, "this type", 6, 0, "help"}),
            "this type is not supported: help");
  EXPECT_EQ(text({}), "no error");
}

// A name gets a quarter of the 319 bytes, and the advice what is left.
TEST(Message, ShortensWordsAndKeepsTheNumbers) {
  const auto text = [](const dp::Error& error) { return std::string{dp::message(error).c_str()}; };
  const std::string name(79, 'x');
  const std::string numbers = " is 1, but should be 2: ";
  EXPECT_EQ(text({Code::mismatch, name.c_str(), 1, 2, "helps"}), name + numbers + "helps");
  const std::string longer(400, 'x');
  EXPECT_EQ(text({Code::mismatch, longer.c_str(), 1, 2, longer.c_str()}),
            longer.substr(0, 76) + "..." + numbers + longer.substr(0, 213) + "...");
  std::string layers;
  for (int i = 0; i < 120; ++i) {
    layers += "\xe5\xb1\x82";  // This is one character in UTF-8.
  }
  EXPECT_EQ(text({Code::mismatch, "n", 1, 2, "helps", {}, 0, "tensor", layers.c_str()}),
            "n (tensor " + layers.substr(0, 75) + "...)" + numbers + "helps");
}

TEST(Describe, WritesAllOfALaunchOrNothing) {
  const auto plan = webgpu.plan_dispatch({200, 128}, {64, 64}, {256}, 512);
  const std::string expected =
      "outcome=launch\nlaunches=1\ngroups=4,2,1\ngroup_size=256,1,1\nthreads=1024,2,1\nshared_"
      "bytes=512\n"
      "oversize=split\nextent=200,128,1\nbase=0,0,0\ntile_items=64,64,1\ntiles=4,2,1\ntail=8,64,1\n"
      "idle_items=56,0,0\nidle_groups=0\n";
  const auto size = static_cast<int64_t>(expected.size());
  std::string buffer(300, '#');
  EXPECT_TRUE(refuses(dp::describe(plan, buffer.data(), size), Code::short_buffer,
                      "text buffer bytes", size, size + 1));
  EXPECT_TRUE(refuses(dp::describe(plan, buffer.data(), 300, 1), Code::too_large,
                      "launch to describe", 1, 0));
  EXPECT_EQ(buffer, std::string(300, '#'));
  EXPECT_EQ(*dp::describe(plan, buffer.data(), size + 1), expected.size());
  EXPECT_EQ(buffer.substr(0, expected.size() + 2), expected + '\0' + '#');
  EXPECT_EQ(dp::to_string(plan), expected);
  EXPECT_EQ(dp::to_string(webgpu.plan_dispatch({0}, {1})), "outcome=skip\nlaunches=0\n");
  EXPECT_TRUE(has(dp::to_string(plan, 1), "outcome=refused code=too_large axis="));
  EXPECT_TRUE(has(dp::to_string(webgpu.plan_dispatch({-1}, {1})),
                  "outcome=refused code=negative quantity=extent axis=x value=-1 limit=0"));
  EXPECT_TRUE(
      has(dp::to_string(dp::plan_elementwise(webgpu, {{8}, {{Type::fp32, 2}}})), "entry=0"));
  EXPECT_TRUE(has(dp::to_string(dp::Error{}), "outcome=ok entry="));
}

TEST(Describe, AUsersNameStaysOnItsLine) {
  EXPECT_EQ(
      dp::to_string(dp::WorkspaceBuilder{}.add("a b\nc=\x7f\x1f", 3).add("d", 5, 16).finish(32)),
      "outcome=ok\nrequired_bytes=21\ntotal_bytes=32\nalignment_bytes=16\nregion_0=0,3,a "
      "b?c=??\nregion_1=16,5,d\n");
}

TEST(Describe, TheGeneralParts) {
  EXPECT_TRUE(
      has(dp::to_string(dp::devices::h100),
          "architecture=sm_90 max_groups=2147483647,65535,65535 cores=132 core_max_threads=2048"));
  EXPECT_TRUE(has(dp::to_string(dp::occupancy(dp::devices::h100, {128, 168})),
                  "resident_groups=3 limited_by=registers"));
  EXPECT_TRUE(has(dp::to_string(dp::index_width({{UINT32_MAX}, {}, {}, 16})),
                  "max_offset_elements=4294967294 element_index=u32 byte_index=i64"));
  EXPECT_TRUE(has(dp::to_string(dp::plan_segments(dp::devices::webgpu, 65537, 16384)),
                  "segments=2 first_offset_bytes=0 last_size_bytes=2048"));
  EXPECT_TRUE(has(dp::to_string(dp::plan_segments(dp::devices::webgpu, 0, 8)), "segments=0"));
  EXPECT_TRUE(has(dp::to_string(dp::BucketTable{}.add(8, 0).find(3)), "found=1 size=8 key=0"));
  EXPECT_TRUE(has(dp::to_string(dp::BucketTable{}.add(8).find(9)), "outcome=refused limit=8"));
  EXPECT_TRUE(has(dp::to_string(dp::cube_dk_buckets.find(129)), "found=0 key=2"));
  EXPECT_TRUE(has(dp::to_string(dp::solve_step({10, 4}, [](uint64_t n) { return n; })),
                  "size=4 count=3 footprint_bytes=4"));
  EXPECT_TRUE(has(dp::to_string(dp::partition(10, 4)), "total=10 per_part=3 count=4"));
  EXPECT_TRUE(has(dp::to_string(dp::round_robin(10, 4, 1)), "first=1 stride=4 count=3"));
  EXPECT_EQ(dp::to_string(dp::audit(webgpu, {{}, {}, {}, {}})), "outcome=ok\n");
  EXPECT_EQ(dp::to_string(dp::max_ragged_tiles(9, 1, 4)), "outcome=ok\nvalue=3\n");
}

TEST(Describe, AnyLaunchOfAGather) {
  dp::GatherRequest request{{65537, 4096}, {16385}, dp::formats::onnx_4bit(32)};
  request.takes_base = true;
  request.group_size = 256;
  request.elements_per_thread =
      1;  // A full output segment then takes 5 launches, and the last one 1.
  const auto plan = dp::plan_gather(webgpu, request);
  EXPECT_TRUE(has(dp::to_string(plan),
                  "launches=12 passes=4 output_shape=16385,4096 data_bytes=134219776 "
                  "zero_point_bytes=0 source_index=i32"));
  EXPECT_TRUE(
      has(dp::to_string(plan, 5), "pass_table_segment=0 pass_tokens=16384,1 groups=16,1,1"));
  EXPECT_TRUE(has(dp::to_string(plan, 10),
                  "pass_table_segment=1 pass_output_segment=0 map_first_row=65536 groups=4,1,1"));
  EXPECT_TRUE(has(dp::to_string(dp::plan_gather(webgpu, {{9, 128}, {0}, dp::formats::onnx_4bit()})),
                  "outcome=skip output_shape=0,128"));
}

TEST(Describe, AnyLaunchOfAChunkedLayer) {
  const dp::Policy cuda{dp::devices::h100, Width::i64, dp::Split};
  const auto plan = dp::plan_chunked(cuda, on_plain_grids({{10923, 64, 6, 16, 16}}));
  EXPECT_TRUE(has(
      dp::to_string(plan),
      "launches=9 step=gate gate_launches=2 scan_groups=65538,1,1 h_bytes=33555456 h_index=i32"));
  EXPECT_TRUE(has(dp::to_string(plan, 6), "step=scan groups=65538,1,1"));
  EXPECT_TRUE(has(dp::to_string(plan, 8), "step=output groups=1,1,6"));
  EXPECT_TRUE(has(dp::to_string(dp::plan_chunked(cuda, on_plain_grids({{0, 64, 6, 16, 16}}))),
                  "outcome=skip"));
  EXPECT_TRUE(has(dp::to_string(dp::plan_ascend_chunked({dp::devices::ascend_310p, Width::i64},
                                                        unreserved({{1, 65, 2, 65, 200}}))),
                  "groups=6,1,1 pad_size=63 cube_dk=80 tiling_key=1 align_k=80 v_tile_count=3 "
                  "workspace_bytes=33554432 region_0=0,12800,queue"));
}

TEST(Describe, AnyLaunchOfTheOtherOperators) {
  dp::GemmRequest request{256, 64, 256, dp::ReductionOrder::ordered, 2};
  request.max_workspace_bytes = 65536;
  const auto gemm = dp::plan_gemm(webgpu, request, {64, 64, 32});
  EXPECT_TRUE(
      has(dp::to_string(gemm, 2),
          "launches=4 pieces=2 step=gemm groups=2,2,1 piece_m=128,128 split_k=2 k_per_split=128"));
  EXPECT_TRUE(has(dp::to_string(gemm, 1), "step=sum groups=8,1,1 piece_m=0,128"));
  EXPECT_TRUE(has(dp::to_string(dp::plan_gemm(webgpu, {1, 1, 1}, {64, 64, 32})), "launches=1"));
  EXPECT_TRUE(has(
      dp::to_string(dp::plan_elementwise(webgpu, {{two_to(26)}, {{}, {}}}), 1),
      "launches=2 vector_width=4 piece_offset_elements=33554432,33554432 strides_0=1 strides_1=1"));
  const auto reduce = dp::plan_reduce(webgpu, {1, 50000000});
  EXPECT_TRUE(has(dp::to_string(reduce, 1), "launches=4 passes=3 pass=0 pass_length=50000000"));
  EXPECT_TRUE(has(dp::to_string(reduce, 3), "pass=2 pass_length=12 groups=1,1,1"));
}

/// The value of a key in a description, or "absent".
std::string value_of(const std::string& text, const std::string& key) {
  const std::size_t line = ("\n" + text).find("\n" + key + "=");
  if (line == std::string::npos) return "absent";
  const std::size_t start = line + key.size() + 1;
  return text.substr(start, text.find('\n', start) - start);
}

std::string unless_zero(uint64_t n) { return n == 0 ? "absent" : std::to_string(n); }

TEST(Describe, NamesEachValueOfAnEnum) {
  std::set<std::string> names = {"unknown", "absent"};
  const auto is_new = [&](const auto& subject, const std::string& key) {
    return names.insert(value_of(dp::to_string(subject), key)).second;
  };
  for (int i = 0; i <= static_cast<int>(Code::api_failed); ++i) {
    EXPECT_TRUE(is_new(dp::Error{static_cast<Code>(i)}, "code")) << i;
  }
  for (int i = 0; i <= static_cast<int>(dp::Exceeded::binding_count); ++i) {
    EXPECT_TRUE(is_new(with_field(dp::Error{}, &dp::Error::exceeded, static_cast<dp::Exceeded>(i)),
                       "exceeded"))
        << i;
  }
  for (int i = 0; i <= dp::Split; ++i) {
    const dp::Policy policy{dp::devices::h100, Width::i32, static_cast<dp::Oversize>(i)};
    EXPECT_TRUE(is_new(policy.plan_dispatch({1}, {1}), "oversize")) << i;
  }
  dp::ChunkedRequest request{{1, 64, 1, 16, 16}};
  request.has_zero_kernel = true;
  for (int i = 0; i <= static_cast<int>(dp::ChunkedConvention::fla_0_6_1); ++i) {
    request.convention = static_cast<dp::ChunkedConvention>(i);
    EXPECT_TRUE(is_new(dp::plan_chunked(webgpu, request), "convention")) << i;
  }
}

TEST(Describe, EachLaunchOfAReductionAgreesWithItsPlan) {
  dp::Limits device = dp::devices::unlimited;
  device.max_groups = {2, 2, 1};
  for (int length = 1; length <= 9; ++length) {
    dp::ReduceRequest request{3, length, {}, Type::u8, Type::u8, {}, 1, 2};
    request.has_two_scratch_buffers = true;
    const dp::ReducePlan plan = *dp::plan_reduce({device, Width::i32, dp::Split}, request);
    uint64_t i = 0;
    for (const dp::ReducePass& pass : plan) {
      for (const dp::ReducePiece& piece : pass) {
        const std::string text = dp::to_string(plan, i);
        EXPECT_EQ(value_of(text, "piece_input_offset_elements"),
                  std::to_string(piece.input_offset_elements));
        EXPECT_EQ(value_of(text, "piece_output_offset_elements"),
                  std::to_string(piece.output_offset_elements));
        EXPECT_EQ(value_of(text, "workspace_buffer_bytes"), unless_zero(plan.scratch_bytes));
        EXPECT_EQ(value_of(text, "second_scratch_bytes"), unless_zero(plan.second_scratch_bytes));
        const dp::KernelLaunch next = plan.launch_at(i++);
        for (const dp::TensorRange& range : next.tensors) {
          EXPECT_EQ(value_of(text, std::string{"tensor_"} + range.name + "_segment"),
                    unless_zero(range.segment));
        }
      }
    }
  }
}

TEST(Describe, LeavesOutOnlyWhatAPlanLacks) {
  dp::AttentionRequest layer = decoding({1, 1, 8, dp::paged_cache(9, 16)});
  layer.kernel.key_tile = 1;
  const int keys[] = {1};
  EXPECT_EQ(value_of(dp::to_string(dp::plan_attention(webgpu, layer, {keys})), "keys_per_split"),
            "1");
  EXPECT_EQ(
      value_of(dp::to_string(dp::plan_attention_bound(webgpu, layer, {1, 1})), "keys_per_split"),
      "absent");
  for (const int tiles : {0, 1}) {
    EXPECT_EQ(
        value_of(dp::to_string(dp::plan_indirect(webgpu.plan_dispatch({tiles}, {1}))), "outcome"),
        tiles == 0 ? "skip" : "ok");
  }
  dp::GatherRequest gather{{9, 128}, {1}, dp::formats::onnx_fp8()};
  EXPECT_EQ(value_of(dp::to_string(dp::plan_gather(webgpu, gather)), "map_scale_x_share"),
            "absent");
  gather.scales_shape = {1, 1};
  EXPECT_EQ(value_of(dp::to_string(dp::plan_gather(webgpu, gather)), "map_scale_x_share"), "9");
  EXPECT_EQ(value_of(dp::to_string(dp::plan_elementwise(webgpu, {{9}, {{}}})), "strides_1"),
            "absent");
}

}  // namespace
}  // namespace describe_test
