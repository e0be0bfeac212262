// Shapes, values and refusals against ONNX Runtime's operator and MLX, as onnx/ recorded them.
#include <gtest/gtest.h>

#include <algorithm>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/walk.hpp>
#include <dispatchplan/ops/gather/plan.hpp>
#include <fstream>
#include <map>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

namespace gather_onnx_test {
namespace {

namespace dp = dispatchplan;
using std::int64_t;
using std::uint64_t;
using Bytes = std::vector<std::uint8_t>;

struct OnnxCase {
  std::string line;
  uint64_t seed = 0;
  std::string data_type;
  dp::GatherRequest request;
  std::vector<int64_t> indices;
  std::string answer;
};

std::vector<int64_t> read_list(std::istream& in) {
  std::string word;
  in >> word;
  std::replace(word.begin(), word.end(), ',', ' ');
  std::istringstream numbers{word.substr(1)};
  std::vector<int64_t> list;
  for (int64_t n = 0; numbers >> n;) {
    list.push_back(n);
  }
  return list;
}

dp::BlockFormat format_of(const std::string& type, int64_t bits, int64_t block) {
  namespace formats = dp::formats;
  const std::map<std::string, dp::BlockFormat> known = {{"int4", formats::onnx_4bit(block)},
                                                        {"uint4", formats::onnx_4bit(block)},
                                                        {"uint8", formats::onnx_uint8(bits, block)},
                                                        {"e2m1", formats::onnx_fp4(block)},
                                                        {"affine", formats::mlx(bits, block)},
                                                        {"mxfp4", formats::mlx_mxfp4},
                                                        {"mxfp8", formats::mlx_mxfp8},
                                                        {"nvfp4", formats::nvfp4}};
  return known.count(type) == 0 ? formats::onnx_fp8(block) : known.at(type);
}

/// The number that a code stands for. A float is given times 1024, and one of 8 bits is first made
/// finite as the recorders did.
int value_of(const std::string& type, int code) {
  // Each float has its bits of mantissa, and its exponent's bias.
  static const std::map<std::string, std::pair<int, int>> floats = {
      {"e2m1", {1, 1}},  {"mxfp4", {1, 1}},    {"nvfp4", {1, 1}}, {"e4m3", {3, 7}},
      {"mxfp8", {3, 7}}, {"e4m3fnuz", {3, 8}}, {"e5m2", {2, 15}}, {"e5m2fnuz", {2, 16}}};
  if (floats.count(type) == 0) return type == "int4" && code >= 8 ? code - 16 : code;
  const auto [mantissa_bits, bias] = floats.at(type);
  const int sign = mantissa_bits == 1 ? 8 : 128;
  if (sign == 128) code = (code & 0x9f) | 0x20;
  const int exponent = code % sign >> mantissa_bits;
  const int mantissa = code % (1 << mantissa_bits) + (exponent == 0 ? 0 : 1 << mantissa_bits);
  return (code >= sign ? -1 : 1) *
         (mantissa << (std::max(exponent, 1) + 10 - bias - mantissa_bits));
}

OnnxCase parse_case(const std::string& line) {
  OnnxCase c;
  c.line = line;
  dp::GatherRequest& request = c.request;
  int64_t bits = 0;
  int64_t block = 0;
  std::string index_type;
  std::string output_type;
  std::istringstream in{line};
  in >> c.seed >> c.data_type >> bits >> block >> request.gather_axis >> request.quantize_axis >>
      index_type >> output_type;
  request.format = format_of(c.data_type, bits, block);
  request.indices_type = index_type == "i32" ? dp::ElementType::i32 : dp::ElementType::i64;
  request.output_type = output_type == "fp16" ? dp::ElementType::fp16 : dp::ElementType::fp32;
  for (dp::Shape* shape : {&request.data_shape, &request.scales_shape, &request.zero_points_shape,
                           &request.indices_shape}) {
    const std::vector<int64_t> lengths = read_list(in);
    *shape = dp::Shape(lengths.begin(), lengths.end());
  }
  request.has_zero_points = request.zero_points_shape.size() != 0;
  c.indices = read_list(in);
  c.answer = line.substr(line.find("-> ") + 3);
  return c;
}

std::vector<OnnxCase> recorded_cases() {
  std::vector<OnnxCase> cases;
  for (const char* name : {"cases", "float_cases", "mlx_cases"}) {
    std::ifstream file{TESTS_DIR "/unit/ops/onnx/gather_" + std::string{name} + ".txt"};
    EXPECT_TRUE(file) << name;
    for (std::string line; std::getline(file, line);) {
      if (line.at(0) != '#') cases.push_back(parse_case(line));
    }
  }
  return cases;
}

/// As in record.py.
Bytes noise(uint64_t seed, uint64_t count) {
  Bytes bytes(count);
  for (std::uint8_t& byte : bytes) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    byte = static_cast<std::uint8_t>(seed >> 56);
  }
  return bytes;
}

/// Entry i as a kernel sees it through `binding`. An access outside the binding fails the test.
template <class Buffer>
auto& bound(Buffer& buffer, const dp::Binding& binding, uint64_t i, uint64_t entry_bytes = 1) {
  EXPECT_LE((i + 1) * entry_bytes, binding.size_bytes);
  return buffer.at(binding.offset_bytes / entry_bytes + i);
}

/// Runs a plan as a kernel with a 32-bit index would, and answers in the words of the fixture.
class OnnxRun {
 public:
  OnnxRun(const OnnxCase& c, const dp::GatherPlan& plan) : case_(c), plan_(plan) {
    for (const dp::GatherPass& pass : plan) {
      for (const dp::Launch& launch : pass.dispatch) {
        dp::for_each_tile(launch, [&](dp::Span<> x, dp::Span<>, dp::Span<>) {
          for (uint64_t element = x.first; element < x.first + x.count; ++element) {
            gather(pass, static_cast<int>(element));
          }
        });
      }
    }
  }

  [[nodiscard]] std::string answer() const {
    if (writes_ != std::vector<int>(output_.size(), 1)) return "not written exactly once";
    if (out_of_range_) return "out_of_range";
    std::string shape;
    for (const uint64_t length : plan_.output_shape) {
      shape += (shape.empty() ? "" : ",") + std::to_string(length);
    }
    uint64_t checksum = 0;
    for (const int value : output_) {
      checksum = checksum * 1000003 + static_cast<uint64_t>(value);
    }
    return "[" + shape + "] " + std::to_string(checksum);
  }

 private:
  void gather(const dp::GatherPass& pass, int element) {
    const auto map = dp::as_index<int>(pass.map);
    const auto position = dp::gather_position(map, element);
    const uint64_t index_bytes = dp::bits_of(case_.request.indices_type) / 8;
    const auto [action, row] =
        dp::gather_row(map, bound(case_.indices, pass.indices, position.token, index_bytes));
    if (action == dp::RowAction::skip) return;
    ++bound(writes_, pass.output, element, float_bytes_);
    if (action == dp::RowAction::out_of_range) {
      out_of_range_ = true;
      return;
    }
    const auto unpack = [&](const Bytes& bytes, const dp::Binding& binding, dp::BitPlace<int> at) {
      int word = bound(bytes, binding, at.byte);
      if (at.shift + map.bits > 8) word |= bound(bytes, binding, at.byte + 1) << 8;
      return value_of(case_.data_type, word >> at.shift & ((1 << map.bits) - 1));
    };
    const auto source = dp::gather_source(map, position, row);
    const int zero_point = case_.request.has_zero_points
                               ? unpack(zero_points_, pass.zero_points, source.zero_point)
                               : static_cast<int>(plan_.default_zero_point);
    const int choice = bound(scales_, pass.scales, source.scale, scale_bytes_);
    const int scale = scale_bytes_ == 1 ? 1 << choice % 4 : choice % 8 + 1;
    const int bias = case_.request.format.has_biases
                         ? bound(scales_, pass.zero_points, source.scale, scale_bytes_) / 8
                         : 0;
    bound(output_, pass.output, element, float_bytes_) =
        (unpack(data_, pass.data, source.code) - zero_point) * scale + bias;
  }

  const OnnxCase& case_;
  const dp::GatherPlan& plan_;
  uint64_t float_bytes_ = dp::bits_of(case_.request.output_type) / 8;
  uint64_t scale_bytes_ = case_.request.format.scale_bits.given() ? 1 : float_bytes_;
  Bytes data_ = noise(3 * case_.seed, plan_.data.bytes);
  Bytes scales_ = noise(3 * case_.seed + 1, plan_.scales.bytes / scale_bytes_);
  Bytes zero_points_ = noise(3 * case_.seed + 2, plan_.zero_points.bytes);
  std::vector<int> output_ = std::vector<int>(std::accumulate(
      plan_.output_shape.begin(), plan_.output_shape.end(), uint64_t{1}, std::multiplies{}));
  std::vector<int> writes_ = output_;
  bool out_of_range_ = false;
};

TEST(GatherOnnx, AgreesOnShapesValuesAndRefusals) {
  const dp::DispatchSizePolicy<int> policy{dp::devices::webgpu};
  int values = 0;
  int refusals = 0;
  int past_the_map = 0;  // The map cannot state these, and the manual says so.
  for (const OnnxCase& c : recorded_cases()) {
    const auto plan = dp::plan_gather(policy, c.request);
    if (std::string{plan.error().quantity}.rfind("scales that broadcast between", 0) == 0) {
      ++past_the_map;
      continue;
    }
    EXPECT_EQ(plan ? OnnxRun(c, *plan).answer() : "refused", c.answer) << c.line;
    values += c.answer[0] == '[' ? 1 : 0;
    refusals += c.answer == "refused" ? 1 : 0;
  }
  EXPECT_GE(values, 550);
  EXPECT_GE(refusals, 100);
  EXPECT_EQ(past_the_map, 4);
}

TEST(GatherOnnx, AgreesWhenBindingsCutTheTableAndTheOutput) {
  int cut_tables = 0;
  int cut_outputs = 0;
  for (const OnnxCase& c : recorded_cases()) {
    dp::Limits limits = dp::devices::webgpu;
    const auto whole = dp::plan_gather(dp::DispatchSizePolicy<int>{limits}, c.request);
    if (!whole || whole->empty()) continue;
    limits.max_groups = {3, 1, 1};
    limits.binding_alignment_bytes = 4 << c.seed % 3;
    for (const uint64_t bytes : {whole->data.bytes * 2 / 3, whole->output.bytes / 2}) {
      limits.max_binding_bytes = bytes + 4;
      const auto plan = dp::plan_gather(dp::DispatchSizePolicy<int, dp::Split>{limits}, c.request);
      if (!plan) {
        EXPECT_EQ(plan.error().code, dp::ErrorCode::device_limit) << c.line;
        continue;
      }
      EXPECT_EQ(OnnxRun(c, *plan).answer(), c.answer) << c.line;
      cut_tables += plan->table_segments > 1 ? 1 : 0;
      cut_outputs += plan->output_segments > 1 ? 1 : 0;
    }
  }
  EXPECT_GE(cut_tables, 100);
  EXPECT_GE(cut_outputs, 100);
}

}  // namespace
}  // namespace gather_onnx_test
