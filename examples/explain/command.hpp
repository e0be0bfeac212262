// What a command is, and what it gives.
#pragma once

#include <dispatchplan/planner/weights.hpp>
#include <dispatchplan/text/error.hpp>

#include "flags.hpp"

/// A command's output: `key=value` lines.
struct Report {
  std::string text;
  bool refused = false;
  std::string picture = {};  ///< The file that --svg asks for. A refusal has none.

  /// Adds a key to the library's own. A refusal gets none.
  void add(const std::string& key, const std::string& value) {
    if (!refused) text += key + '=' + value + '\n';
  }

  void add(const std::string& key, const Numbers& numbers) {
    std::string list;
    for (const uint64_t n : numbers) {
      list += (list.empty() ? "" : ",") + std::to_string(n);
    }
    add(key, list);
  }
};

/// The library's description of an answer or a refusal, with the launch that --launch names.
template <class T>
Report explain(const dp::Result<T>& result, Flags& flags) {
  char text[8192];
  const auto written = dp::describe(result, text, sizeof text, flags.size("--launch"));
  if (written) return {text, !result};
  if (written.error().code == dp::ErrorCode::too_large) {
    flags.reject("--launch",
                 "a launch of this plan, from 0 to " + std::to_string(written.error().limit));
  }
  return explain(dp::Result<>{written.error()}, flags);
}

inline constexpr Named<dp::ElementType> output_types[] = {{"fp16", dp::ElementType::fp16},
                                                          {"bf16", dp::ElementType::bf16},
                                                          {"fp32", dp::ElementType::fp32}};

inline constexpr Named<dp::ElementType> input_types[] = {{"bf16", dp::ElementType::bf16},
                                                         {"fp16", dp::ElementType::fp16},
                                                         {"fp32", dp::ElementType::fp32},
                                                         {"fp8", dp::ElementType::fp8_e4m3}};

enum class Use : std::uint8_t { required, optional, repeated };

struct Flag {
  Use use;
  const char* name;
  const char* value;  ///< What --help calls its value; empty if it takes none.
  std::string help;
};

struct Command {
  const char* name;
  const char* summary;
  const char* example;  ///< Its flags, and then some lines of its output.
  Report (*run)(Flags&);
  std::vector<Flag> flags;
};

inline Flag device_flag(Use use = Use::required) {
  return {use, "--device", "PRESET", "A preset that `dispatchplan devices` lists"};
}

inline Flag launch_flag() { return {Use::optional, "--launch", "N", "The launch to show, from 0"}; }

inline Flag svg_flag() {
  return {Use::optional, "--svg", "FILE", "Also draw the plan into this file"};
}

inline Flag remainders_flag() {
  return {Use::optional, "--adds-remainders", "",
          "The kernel adds each binding's remainder, so a range may start anywhere"};
}

inline Flag strides_flag() {
  return {Use::optional, "--takes-strides", "",
          "The kernel takes its strides apart from its extent, so a piece may have gaps"};
}

inline Flag base_flag() {
  return {Use::optional, "--takes-base", "",
          "The kernel is passed the launch's base in its index type"};
}

inline Flag partial_type_flag() {
  return {Use::optional, "--partial-type", "TYPE",
          "The element type of the partial results; default fp32"};
}

/// `flags`, between --device and the flags of a policy. The defaults are those of `Flags::policy`.
inline std::vector<Flag> with_policy(const std::string& oversize, std::vector<Flag> flags,
                                     const std::string& index = "i64") {
  flags.insert(flags.begin(), device_flag());
  flags.push_back({Use::optional, "--index", "i32|u32|i64",
                   "The kernel's index; default u32 on WebGPU, Vulkan and D3D12, else " + index});
  flags.push_back({Use::optional, "--wide-offsets", "",
                   "The kernel computes its offsets in 64 bits, whatever its index"});
  flags.push_back({Use::optional, "--oversize", "refuse|fold|loop|split",
                   "What the kernel does about an oversized grid; default " + oversize});
  flags.push_back({Use::optional, "--loop-axes", "AXES",
                   "With --oversize loop: the axes that loop, such as y,z; default all"});
  flags.push_back(
      {Use::optional, "--pieces", "", "The host may cut the job; --oversize split implies it"});
  return flags;
}

/// The tool plans for a host that runs launches of the kernel "zero".
inline bool assume_zero_kernel(Flags& flags) {
  flags.assumed["--zero-kernel"] = "1";
  return true;
}

/// The element type with this `name`, which is the value of `flag` or a part of it.
dp::ElementType element_type(const char* flag, const std::string& name);

/// The type of --partial-type.
dp::ElementType partial_type(Flags& flags);

/// The format that `flag` names, with --bits and --block.
dp::BlockFormat block_format(Flags& flags, const char* flag);
std::string block_format_names();

/// The weights that --weights describes, and `flags` followed by those that this reads.
dp::Weights weights_of(Flags& flags);
std::vector<Flag> with_weights(std::vector<Flag> flags);

std::vector<Command> basic_commands();
std::vector<Command> model_commands();
Command grid_command();
Command audit_command();
Command elementwise_command();
Command reduce_command();
Command gather_command();
Command chunked_command();
Command gemm_command();
