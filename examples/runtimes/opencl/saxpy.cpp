// y += 2x with a few groups for each compute unit, which loop over the tiles.
#include <cinttypes>
#include <numeric>

#include "device.hpp"

constexpr const char* source = R"(
kernel void saxpy(global const float* x, global float* y, uint tiles, uint tile, uint extent) {
  const uint id = get_group_id(0);
  const uint groups = get_num_groups(0);
  for (uint trip = 0; trip < dp_loop_trips(id, groups, tiles); ++trip) {
    const DpSpan items = dp_tile_items(dp_loop_tile(id, groups, trip), tile, extent);
    const uint i = get_local_id(0);
    if (i < items.count) y[items.first + i] += 2 * x[items.first + i];
  }
}
)";

int main() {
  return exit_code_of([] {
    dp::Limits limits = opencl::limits();
    cl::Kernel saxpy(opencl::build(source), "saxpy");
    // A kernel may allow a smaller group than its device does.
    limits = dp::lowered(limits, &dp::Limits::max_group_threads,
                         saxpy.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(opencl::device()));
    limits = dp::lowered(limits, &dp::Limits::max_total_groups, dp::Size{limits.cores} * 8);
    const dp::DispatchSizePolicy<uint32_t, dp::LoopX> policy{limits};

    std::vector<float> values(1000003);
    std::iota(values.begin(), values.end(), 0.0F);
    const cl::Buffer x(values.begin(), values.end(), true);
    const cl::Buffer y(values.begin(), values.end(), false);
    saxpy.setArg(0, x);
    saxpy.setArg(1, y);
    const auto plan = planned(policy.plan_dispatch({values.size()}, {policy.fit_group_size(256)}));
    for (const dp::Launch& launch : plan) {
      saxpy.setArg(2, dp::as_index<cl_uint>(launch.tiles).x);
      saxpy.setArg(3, dp::as_index<cl_uint>(launch.tile).x);
      saxpy.setArg(4, dp::as_index<cl_uint>(launch.extent).x);
      opencl::enqueue(saxpy, launch);
      std::printf("%" PRIu64 " tiles in %u groups\n", launch.tiles.x, launch.groups.x);
    }

    cl::copy(y, values.begin(), values.end());
    for (std::size_t i = 0; i < values.size(); ++i) {
      ensure(values[i] == static_cast<float>(3 * i), "wrong value");
    }
    std::puts("every value is right");
  });
}
