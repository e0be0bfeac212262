// One launcher for every plan. It knows no operator: all that it passes to a kernel comes from
// `launches(plan)`, except for the constants of the whole job. The kernels are in plans.comp.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common.hpp"

using Words = std::vector<uint32_t>;

/// The contents of each tensor's own buffer, by the tensor's name.
using Buffers = std::map<std::string, Words>;

/// One dispatch, in terms that WebGPU and Vulkan share.
struct Command {
  std::string kernel;
  dp::Xyz<uint32_t> groups;
  bool waits = false;    ///< Whether a barrier comes before the dispatch.
  Words arguments = {};  ///< The contents of binding 0, which is `Arguments` in plans.comp.
  /// The buffer's name and the range of each further binding.
  std::vector<std::pair<std::string, dp::Binding>> ranges = {};
};

/// Gives the commands that run `plan`, and adds the plan's workspace to `buffers`.
template <class Plan>
std::vector<Command> record(const Plan& plan, const dp::Dims& constants, Buffers& buffers) {
  std::vector<Command> commands;
  for (const dp::KernelLaunch& next : dp::launches(plan)) {
    const dp::Launch& launch = next.launch;
    Command& command = commands.emplace_back(Command{next.kernel, launch.groups, next.waits});
    // Each call fills one uvec4. A short list is padded at the front, as with outer dimensions.
    const auto pass = [&](const dp::Dims& numbers, uint32_t padding = 0) {
      command.arguments.insert(command.arguments.end(), 4 - numbers.size(), padding);
      for (const uint64_t n : numbers) {
        command.arguments.push_back(planned(dp::narrow<uint32_t>(n)));
      }
    };
    pass({launch.tiles.x, launch.tiles.y, launch.tiles.z, launch.oversize});
    pass({launch.tile.x, launch.extent.x, launch.base.x, launch.group_size.x});
    pass(next.piece.first);
    pass(next.piece.shape, 1);
    pass(constants);
    for (const dp::TensorRange& tensor : next.tensors) {
      pass({tensor.binding.remainder_bytes, tensor.binding.size_bytes, 0, 0});
      pass(tensor.strides);
      if (tensor.binding.size_bytes == 0) {  // Neither API can bind 0 bytes.
        buffers.try_emplace("nothing", 1, 0xdeadbeef);
        command.ranges.emplace_back("nothing", dp::Binding{0, 4});
      } else if (tensor.is_workspace) {
        buffers.try_emplace("workspace", next.workspace_bytes / 4, 0xdeadbeef);
        command.ranges.emplace_back("workspace", tensor.binding);
      } else {
        command.ranges.emplace_back(tensor.name, tensor.binding);
      }
    }
  }
  return commands;
}

/// Uploads the buffers, submits the commands together, and gives what the buffer `output` then
/// holds. Each API's file defines this, and throws if the API reports an error.
Words submit(const std::vector<Command>& commands, const Buffers& buffers,
             const std::string& output);
