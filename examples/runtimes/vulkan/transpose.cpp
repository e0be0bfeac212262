// Transposes a tall matrix. A group of 16 x 4 threads computes a tile of 16 x 16, and there are
// more rows of tiles than the y axis of a grid may have, so the kernel folds.
#include <numeric>

#include "device.hpp"

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

int main() {
  return exit_code_of([] {
    constexpr uint64_t rows = 1100001;
    constexpr uint64_t columns = 5;
    vulkan::Device device;
    const dp::DispatchSizePolicy<uint32_t, dp::Fold> policy{device.limits()};
    const dp::Binding whole =
        planned(dp::bind_at(policy.limits(), 0, dp::Size{rows} * columns * 4));
    const auto matrix = device.buffer(whole.size_bytes);
    const auto transposed = device.buffer(whole.size_bytes);
    std::iota(matrix.words, matrix.words + rows * columns, 1);

    for (const auto& launch : planned(policy.plan_dispatch({columns, rows}, {16, 16}, {16, 4}))) {
      const auto tiles = dp::as_index<uint32_t>(launch.tiles);
      const auto tile = dp::as_index<uint32_t>(launch.tile);
      const auto extent = dp::as_index<uint32_t>(launch.extent);
      const uint32_t constants[] = {tiles.x, tiles.y, tile.x, tile.y, extent.x, extent.y};
      const auto pipeline = device.pipeline(SPIRV_DIR "/transpose.spv", launch.group_size);
      device.compute([&](vk::CommandBuffer commands) {
        device.bind(commands, *pipeline, {matrix.whole(), transposed.whole()});
        device.push(commands, constants);
        commands.dispatch(launch.groups.x, launch.groups.y, launch.groups.z);
      });
      std::printf("tiles (%u, %u) in groups (%u, %u, %u)\n", tiles.x, tiles.y, launch.groups.x,
                  launch.groups.y, launch.groups.z);
    }

    for (uint64_t i = 0; i < rows * columns; ++i) {
      ensure(transposed.words[i] == i % rows * columns + i / rows + 1, "wrong value");
    }
    std::puts("every value is right");
  });
}
