// The engine on which the manual's `run_plan` runs in these tests. It records each dispatch in
// terms that WebGPU and Vulkan share, and `submit` runs them. The kernels are in plans.comp.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common.hpp"

using Words = std::vector<uint32_t>;

/// The contents of each buffer, by its name.
using Buffers = std::map<std::string, Words>;

struct Command {
  struct Range {
    std::string buffer;
    dp::Binding binding;
    bool is_read_only = false;
  };

  std::string kernel;
  dp::Xyz<uint32_t> groups;
  bool waits = false;         ///< Whether a barrier comes before the dispatch.
  Words arguments;            ///< The contents of binding 0, which is `Arguments` in plans.comp.
  std::vector<Range> ranges;  ///< The further bindings.
};

class Engine {
 public:
  Buffers buffers;
  std::vector<Command> commands;

  /// The kernel or buffer that a plan's name stands for, where the two differ.
  std::map<std::string, std::string> names;
  /// Gives the numbers that only the operator knows, such as a GEMM's K.
  std::function<dp::Dims(const dp::KernelLaunch&)> constants = [](auto&) { return dp::Dims{}; };
  /// Whether the kernels are plain ones, which take no base, no remainders and no strides.
  bool is_plain = false;

  [[nodiscard]] std::string buffer(const char* name, uint64_t segment) const {
    return renamed(name) + (segment == 0 ? "" : '.' + std::to_string(segment));
  }

  std::string workspace(uint64_t segment, uint64_t bytes) {
    return garbage(buffer("workspace", segment), bytes);
  }

  std::string spare_buffer(uint32_t slot) { return garbage(buffer("spare", slot), 4); }

  void barrier() { next_.waits = true; }

  void bind(const std::string& name, const dp::Binding& binding, dp::Access access) {
    next_.ranges.push_back({name, binding, access == dp::Access::read});
  }

  void dispatch(const dp::KernelLaunch& next) {
    const dp::Launch& launch = next.launch;
    next_.kernel = renamed(next.kernel);
    next_.groups = launch.groups;
    pass({launch.tiles.x, launch.tiles.y, launch.tiles.z, launch.oversize});
    pass({launch.tile.x, launch.extent.x, is_plain ? 0 : launch.base.x, launch.group_size.x});
    pass(next.piece.first);
    pass(next.piece.shape, 1);
    pass(constants(next));
    for (const dp::TensorRange& tensor : next.tensors) {
      pass({is_plain ? 0 : tensor.binding.remainder_bytes, is_plain ? 0U : 1U, 0, 0});
      pass(is_plain ? dp::Dims{} : dp::Dims{tensor.strides});
    }
    commands.push_back(std::exchange(next_, {}));
  }

 private:
  [[nodiscard]] std::string renamed(const char* name) const {
    return names.count(name) == 0 ? name : names.at(name);
  }

  // Makes sure that a buffer has so many bytes, none of which is 0.
  std::string garbage(std::string name, uint64_t bytes) {
    Words& words = buffers[name];
    if (words.size() < bytes / 4) words.resize(bytes / 4, 0xdeadbeef);
    return name;
  }

  // Fills one uvec4 with the first four numbers. Fewer are padded at the front, as with outer
  // dimensions.
  void pass(const dp::Dims& numbers, uint32_t padding = 0) {
    const uint32_t count = std::min(numbers.size(), 4U);
    next_.arguments.insert(next_.arguments.end(), 4 - count, padding);
    for (uint32_t i = 0; i < count; ++i) {
      next_.arguments.push_back(dp::as_index<uint32_t>(numbers[i]));
    }
  }

  Command next_;
};

/// Uploads the buffers, submits the commands together, and gives what the buffer `output` then
/// holds. Each API's file defines this, and throws if the API reports an error.
Words submit(const std::vector<Command>& commands, const Buffers& buffers,
             const std::string& output);
