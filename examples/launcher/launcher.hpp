// One launcher for every plan. It knows no operator, and asks of an engine only the calls below.
// The manual shows it, and the tests run it on WebGPU, on Vulkan and on a simulated device.
#pragma once

#include <dispatchplan/planner/view.hpp>

namespace dp = dispatchplan;

template <class Plan, class Engine>
void run_plan(const Plan& plan, Engine& engine) {
  for (const dp::KernelLaunch& next : dp::launches(plan)) {
    if (next.waits) engine.barrier();
    for (uint32_t slot = 0; slot < next.tensors.size(); ++slot) {
      const dp::TensorRange& tensor = next.tensors[slot];
      if (tensor.binding.size_bytes == 0) {  // No API can bind the 0 bytes of an empty tensor.
        engine.bind(engine.spare_buffer(slot), dp::Binding{0, 4}, tensor.access);
      } else if (tensor.is_workspace) {
        engine.bind(engine.workspace(tensor.segment, next.workspace_bytes), tensor.binding,
                    tensor.access);
      } else {
        engine.bind(engine.buffer(tensor.name, tensor.segment), tensor.binding, tensor.access);
      }
    }
    engine.dispatch(next);  // Runs the kernel `next.kernel` on the grid `next.launch.groups`.
  }
}
