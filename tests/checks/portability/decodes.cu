// Calls everything that is marked for device code from a kernel, in each index type. nvcc only
// warns about an unmarked helper, so this is compiled with -Werror all-warnings.
#include <dispatchplan/dispatchplan.hpp>

namespace dp = dispatchplan;

struct Arguments {
  dp::Launch launch;
  dp::GatherMap<std::uint64_t> map;
  dp::Dims shape;
  dp::Dims strides;
  dp::Parts parts;
  dp::RoundRobin share;
};

template <class Index>
__global__ void decode(Arguments in, Index* out) {
  const auto id = dp::as_index<Index>(dp::Xyz<unsigned>{blockIdx.x, blockIdx.y, blockIdx.z});
  const auto groups = dp::as_index<Index>(in.launch.groups);
  auto tiles = dp::as_index<Index>(in.launch.tiles);
  const auto map = dp::as_index<Index>(in.map);
  const auto position = dp::gather_position(map, id.x);

  *out++ = dp::fold_tile(id, groups, tiles).tile.y;
  *out++ = dp::indirect_groups(id.x, groups).y;
  *out++ = static_cast<Index>(in.launch.tail().x + in.launch.threads().x + in.launch.idle_groups());
  *out++ =
      static_cast<Index>(in.strides[0] + *in.shape.begin() + in.share.size() + in.parts.size());
  *out++ = dp::loop_trips(id[0], groups[0], tiles[0]);
  *out++ = dp::loop_tile(id.x, groups.x, id.y);
  *out++ = dp::tile_items(id.x, groups.x, tiles.x).count;
  *out++ = dp::gather_source(map, position, dp::gather_row(map, blockIdx.y).row).code.byte;
  *out++ = dp::strided_offset(id.x, in.shape, in.strides);
  *out++ = dp::grouped_tile(id.x, tiles.x, tiles.y, groups.z).m;
  *out++ = dp::chunked_item(id.x, tiles.x, tiles.y).head;
  *out++ = static_cast<Index>(in.parts[blockIdx.x].count);
  *out++ = static_cast<Index>(in.share[blockIdx.x]);

  const dp::Size a = id.x;
  const dp::Size b = tiles.x;
  const dp::Size mixed = (a + b) * a - dp::min_of(a, b) / dp::max_of(a, b) % b;
  *out++ = static_cast<Index>(dp::round_up(dp::ceil_div(mixed, a), b).value());
  *out++ = a == b || a != mixed || a.fits(b) || b.fits(1024U) ? 1 : 0;
  *out++ = mixed.ok() && mixed.fits(1024) ? static_cast<Index>(mixed.raw()) : 0;
}

template __global__ void decode(Arguments, std::int32_t*);
template __global__ void decode(Arguments, std::uint32_t*);
template __global__ void decode(Arguments, std::int64_t*);
template __global__ void decode(Arguments, std::uint64_t*);
