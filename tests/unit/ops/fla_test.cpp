// Holds the planner to the launches that record_fla.py saw flash-linear-attention make.
#include <dispatchplan/ops/chunked/gpu.hpp>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "support/expect.hpp"

namespace fla_test {
namespace {

/// A launch as a line of the record, whose format record_fla.py describes. `zeroed` names the
/// tensor that the plan has cleared.
std::string line_of(const dp::KernelLaunch& next, const std::string& zeroed) {
  std::set<std::string> tensors;
  for (const dp::TensorRange& tensor : next.tensors) {
    const char* written = tensor.name == zeroed ? ":z:" : ":w:";
    const char* changed = tensor.access == dp::Access::write ? written : ":u:";
    const std::string use = tensor.access == dp::Access::read ? ":r:" : changed;
    tensors.insert(tensor.name + use + std::to_string(tensor.binding.size_bytes));
  }
  std::ostringstream line;
  const auto [x, y, z] = next.launch.groups;
  line << "  " << next.kernel << ' ' << x << ' ' << y << ' ' << z;
  for (const std::string& tensor : tensors) {
    line << ' ' << tensor;
  }
  return line.str() + '\n';
}

std::string line_of(const char* name, const Numbers& table) {
  std::string line = std::string{"  "} + name;
  for (const uint64_t entry : table) {
    line += ' ' + std::to_string(entry);
  }
  return line + '\n';
}

/// The lines that the planner gives for a request's line of the record.
std::string planned(const std::string& request_line) {
  const std::map<std::string, dp::ChunkedConvention> conventions = {
      {"fla-0.5", dp::ChunkedConvention::fla_0_5},
      {"fla-0.6", dp::ChunkedConvention::fla_0_6},
      {"fla-0.6.1", dp::ChunkedConvention::fla_0_6_1}};
  std::istringstream words{request_line};
  std::string convention;
  words >> convention;
  const Numbers n(std::istream_iterator<uint64_t>{words}, {});
  dp::ChunkedRequest request{{n.at(1), n.at(2), n.at(3), n.at(4), n.at(5), n.at(6), n.at(7)}};
  request.input_type = n.at(0) == 16 ? Type::fp16 : Type::fp32;
  request.scan_v_tile = n.at(8);
  request.output_v_tile = n.at(9);
  request.convention = conventions.at(convention);
  request.has_zero_kernel = true;

  const Numbers cu_seqlens(n.begin() + 10, n.end());
  Numbers offsets(cu_seqlens.size());
  Numbers indices(64);
  const dp::ChunkTables<uint64_t> tables = {cu_seqlens.data(), cu_seqlens.size(), offsets.data(),
                                            offsets.size(),    indices.data(),    indices.size()};
  const dp::Policy policy{dp::devices::h100, Width::i64};
  const auto plan = cu_seqlens.empty() ? dp::plan_chunked(policy, request)
                                       : dp::plan_chunked(policy, request, tables);
  if (!plan) return dp::message(plan.error()).c_str();
  std::string lines;
  std::string zeroed;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    if (next.kernel == std::string{"zero"}) {
      zeroed = next.tensors[0].name;
    } else {
      lines += line_of(next, zeroed);
    }
  }
  if (cu_seqlens.empty()) return lines;
  indices.resize(2 * plan->num_chunks);
  return lines + line_of("chunk_offsets", offsets) + line_of("chunk_indices", indices);
}

TEST(FlashLinearAttention, LaunchesWhatThePlanSays) {
  std::ifstream record{TESTS_DIR "/runtimes/fla/launches.txt"};
  std::map<std::string, std::string> cases;
  std::string request;
  for (std::string line; std::getline(record, line);) {
    if (line.at(0) == ' ') {
      cases[request] += line + '\n';
    } else {
      request = line;
    }
  }
  EXPECT_EQ(cases.size(), 27U);  // There are three conventions, chunk sizes and batches.
  for (const auto& [request_line, launches] : cases) {
    EXPECT_EQ(planned(request_line), launches) << request_line;
  }
}

}  // namespace
}  // namespace fla_test
