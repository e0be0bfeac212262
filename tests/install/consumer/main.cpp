// Plans a gather of 4096 rows of 4096 elements, as an engine that vendors the library would.
#include <cstdio>

#include <dispatchplan/dispatchplan.hpp>

namespace dp = dispatchplan;

int main() {
  dp::GatherRequest request{{32000, 4096}, {4096}};
  request.elements_per_thread = 8;
  request.group_size = 256;
  const dp::DispatchSizePolicy<std::uint32_t> policy{dp::devices::webgpu};
  const auto plan = dp::plan_gather(policy, request);
  if (!plan) {
    std::puts(dp::message(plan.error()).c_str());
    return 1;
  }
  for (const dp::GatherPass& pass : *plan) {
    for (const dp::Launch& launch : pass.dispatch) {
      std::printf("%u groups\n", launch.groups.x);
    }
  }
}
