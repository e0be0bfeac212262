// Shows what the planner of rms_norm.hpp gets from the library: pieces, a description, a refusal.
#include <cstdio>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/text/string.hpp>

#include "rms_norm.hpp"

int main() {
  namespace dp = dispatchplan;
  constexpr dp::DispatchSizePolicy<std::uint32_t> webgpu{dp::devices::webgpu};
  const own::RmsNormRequest request = {100, 528384};  // 202 MiB, where a binding holds 128.

  const auto refused = own::plan_rms_norm(webgpu, request);
  std::printf("Without pieces: %s\n\n", dp::message(refused.error()).c_str());

  const auto plan = own::plan_rms_norm(webgpu.with_pieces(), request);
  if (!plan) return std::puts(dp::message(plan.error()).c_str());
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    std::printf("%s on %u x %u groups%s\n", next.kernel, next.launch.groups.x, next.launch.groups.y,
                next.waits ? ", after a barrier" : "");
  }
  std::printf("\nThe last launch:\n%s", dp::to_string(plan, plan->launch_count() - 1).c_str());
}
