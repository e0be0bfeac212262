// The library as WebAssembly, for checks.js: plans for the browser's device, the text of the
// decodes, and the table of cases. A returned string lasts until the next call.
#include <dispatchplan/device/live.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <dispatchplan/launch/shaders.hpp>
#include <dispatchplan/ops/gather/shaders.hpp>
#include <dispatchplan/text/error.hpp>

#include "../decodes/cases.hpp"

namespace {

namespace dp = dispatchplan;
using std::uint32_t;

// The fields of the browser's GPUSupportedLimits, in the order in which checks.js passes them.
struct DeviceLimits {
  uint32_t maxComputeWorkgroupsPerDimension, maxComputeWorkgroupSizeX, maxComputeWorkgroupSizeY,
      maxComputeWorkgroupSizeZ, maxComputeInvocationsPerWorkgroup, maxComputeWorkgroupStorageSize,
      maxBufferSize, maxStorageBufferBindingSize, maxStorageBuffersPerShaderStage,
      minStorageBufferOffsetAlignment;
};

std::string text;
std::vector<uint32_t> table = decodes::cases(decodes::all);

std::string json_of(const dp::Xyz<std::uint64_t>& v) {
  return "[" + std::to_string(v.x) + "," + std::to_string(v.y) + "," + std::to_string(v.z) + "]";
}

}  // namespace

extern "C" {

const char* decodes_text() { return dp::shaders::wgsl; }
const char* gather_text() { return dp::shaders::wgsl_gather; }

// Gives the launches for `items` in groups of 256 as a JSON array, or a refusal as a JSON string.
const char* plan(const DeviceLimits* device, dp::Oversize oversize, uint32_t items) {
  const dp::Policy policy{dp::limits_from_webgpu(*device), dp::IndexWidth::u32, oversize};
  const auto made = policy.plan_dispatch({items}, {256});
  if (!made) return (text = '"' + std::string(dp::message(made.error()).c_str()) + '"').c_str();
  text = "[";
  for (const dp::Launch& launch : *made) {
    text += text == "[" ? "{" : ",{";
    text += "\"groups\":" + json_of(dp::as_index<std::uint64_t>(launch.groups)) +
            ",\"tiles\":" + json_of(launch.tiles) + ",\"extent\":" + json_of(launch.extent) +
            ",\"base\":" + json_of(launch.base) + "}";
  }
  return (text += "]").c_str();
}

// The page copies a kernel's answers over these words, and then asks for `first_mistake`.
uint32_t* table_words() { return table.data(); }
std::size_t table_cases() { return table.size() / decodes::case_words; }
const char* first_mistake() { return (text = decodes::first_mistake(decodes::all, table)).c_str(); }
}
