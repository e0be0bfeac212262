#include "harness.hpp"
#include "opencl/device.hpp"

namespace {

constexpr const char* kernels = R"(
typedef struct {
  DpXyz tiles; uint oversize; DpXyz tile; uint offset; DpXyz extent; uint row_stride;
  uint plane_stride, output_offset, output_stride; float fill;
} Arguments;

void count_tile(global uint* counts, const Arguments* a, DpXyz tile) {
  const DpSpan xs = dp_tile_items(tile.x, a->tile.x, a->extent.x);
  const DpSpan ys = dp_tile_items(tile.y, a->tile.y, a->extent.y);
  const DpSpan zs = dp_tile_items(tile.z, a->tile.z, a->extent.z);
  for (uint z = get_local_id(2); z < zs.count; z += get_local_size(2)) {
    for (uint y = get_local_id(1); y < ys.count; y += get_local_size(1)) {
      const uint row = (zs.first + z) * a->plane_stride + (ys.first + y) * a->row_stride;
      for (uint x = get_local_id(0); x < xs.count; x += get_local_size(0)) {
        atomic_inc(&counts[a->offset + row + xs.first + x]);
      }
    }
  }
}

kernel void count(global uint* counts, Arguments a) {
  const DpXyz id = {get_group_id(0), get_group_id(1), get_group_id(2)};
  const DpXyz groups = {get_num_groups(0), get_num_groups(1), get_num_groups(2)};
  if (a.oversize == 8) {  // Fold
    const DpFoldedTile folded = dp_fold_tile(id, groups, a.tiles);
    if (!folded.idle) count_tile(counts, &a, folded.tile);
  } else if (a.oversize == 7) {  // Loop
    for (uint k = 0; k < dp_loop_trips(id.z, groups.z, a.tiles.z); ++k) {
      for (uint j = 0; j < dp_loop_trips(id.y, groups.y, a.tiles.y); ++j) {
        for (uint i = 0; i < dp_loop_trips(id.x, groups.x, a.tiles.x); ++i) {
          const DpXyz tile = {dp_loop_tile(id.x, groups.x, i), dp_loop_tile(id.y, groups.y, j),
                              dp_loop_tile(id.z, groups.z, k)};
          count_tile(counts, &a, tile);
        }
      }
    }
  } else {
    count_tile(counts, &a, id);
  }
}

kernel void row_max(global float* values, Arguments a) {
  local float padded[192];
  const uint row = get_group_id(1);
  const DpSpan items = dp_tile_items(get_group_id(0), a.tile.x, a.extent.x);
  for (uint i = get_local_id(0); i < a.tile.x; i += get_local_size(0)) {
    padded[i] = i < items.count ? values[a.offset + row * a.row_stride + items.first + i] : a.fill;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) != 0) return;
  float most = padded[0];
  for (uint i = 1; i < a.tile.x; ++i) most = fmax(most, padded[i]);
  values[a.output_offset + row * a.output_stride + get_group_id(0)] = most;
}
)";

// The text takes any index type. A long holds every case too, and an int would not.
TEST(Decodes, OpenClC) {
  using namespace decodes;
  const std::string source = R"(
#define WORD(i) words[get_group_id(0) * 48 + i]
#define XYZ(x, y, z) ((DpXyz){x, y, z})
kernel void answer(global uint* words) {
)" + decodes_source("kernel.inc") +
                             "}";
  for (const char* options : {"", "-DDP_INDEX=long"}) {
    expect_answers({fold_tile, loop_trips, loop_tile, tile_items},
                   [&](Words& words, uint32_t groups) {
                     cl::Kernel kernel(opencl::build(source, options), "answer");
                     const cl::Buffer buffer(words.begin(), words.end(), false);
                     kernel.setArg(0, buffer);
                     opencl::enqueue(kernel, dp::Launch{{groups}});
                     cl::copy(buffer, words.begin(), words.end());
                   });
  }
}

TEST(OpenCl, AllowsAllThatThePresetDoes) { expect_at_least(dp::devices::opencl); }

// The library spells the queries as numbers, since it includes no SDK header.
TEST(OpenCl, LimitsAreThoseOfTheNamedQueries) {
  const dp::Limits limits = live_limits();
  const cl::Device device = opencl::device();
  EXPECT_EQ(limits.cores, device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
  EXPECT_EQ(limits.max_group_threads, device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>());
  EXPECT_EQ(limits.max_group_size.z, device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>().at(2));
  EXPECT_EQ(limits.max_buffer_bytes, device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
  EXPECT_EQ(limits.binding_alignment_bytes * 8, device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>());
  EXPECT_EQ(limits.max_shared_bytes, device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>());
}

TEST(OpenCl, AKernelsFactsAreThoseOfTheNamedQueries) {
  const cl::Device device = opencl::device();
  const cl::Kernel compiled(opencl::build(R"(
__attribute__((reqd_work_group_size(16, 2, 1))) kernel void shares(global uint* words) {
  local uint held[32];
  held[get_local_id(0) + 16 * get_local_id(1)] = words[get_local_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  words[get_local_id(0)] = held[words[0] % 32];
})"),
                            "shares");
  const auto describe = [&](const dp::Kernel& kernel) {
    return dp::kernel_from_opencl(clGetKernelWorkGroupInfo, compiled.get(), device.get(), kernel);
  };
  const dp::Kernel kernel = planned(describe({}));
  EXPECT_EQ(kernel.group_size, (dp::Sizes{16, 2, 1}));
  EXPECT_EQ(kernel.max_threads.value_or(0),
            compiled.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device));
  EXPECT_EQ(kernel.static_shared_bytes,
            compiled.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device));
  EXPECT_GE(kernel.static_shared_bytes.value(), 128U);
  EXPECT_EQ(describe(dp::per_thread(32)).error().code, dp::ErrorCode::mismatch);
}

TEST(OpenCl, RejectsAnUnplannedGroupSize) {
  const auto most = static_cast<uint32_t>(live_limits().max_group_threads);
  EXPECT_EQ(rejection_of({1}, {most + 1}), "clEnqueueNDRangeKernel");
}

}  // namespace

dp::Limits live_limits() { return opencl::limits(); }

Words run(Kernel kernel, const std::vector<Call>& calls, Words words) {
  static const cl::Program program = opencl::build(kernels);
  cl::Kernel function(program, name_of(kernel));
  const cl::Buffer buffer(words.begin(), words.end(), false);
  function.setArg(0, buffer);
  for (const auto& [launch, arguments] : calls) {
    function.setArg(1, arguments);
    opencl::enqueue(function, launch);
  }
  cl::copy(buffer, words.begin(), words.end());
  return words;
}
