// The decodes of decode.hpp in the Metal Shading Language, on uint. Pass the include folder with -I
// and write the line below. For newLibraryWithSource, put this text before your own source.
//   #include "dispatchplan/launch/decode.metal"
#ifndef DISPATCHPLAN_DECODE_METAL
#define DISPATCHPLAN_DECODE_METAL

#include <metal_stdlib>

struct DpFoldedTile { bool idle; uint3 tile; };
struct DpSpan { uint first; uint count; };

inline DpFoldedTile dp_fold_tile(uint3 id, uint3 groups, uint3 tiles) {
  const uint linear = id.x + groups.x * (id.y + groups.y * id.z);
  if (linear >= tiles.x * tiles.y * tiles.z) return {true, uint3(0u, 0u, 0u)};
  const uint row = linear / tiles.x;
  return {false, uint3(linear % tiles.x, row % tiles.y, row / tiles.y)};
}

inline uint3 dp_indirect_groups(uint tiles, uint3 max_groups) {
  if (tiles == 0u) return uint3(0u, 1u, 1u);
  const uint rows = (tiles - 1u) / max_groups.x + 1u;
  const uint z = (rows - 1u) / max_groups.y + 1u;
  const uint y = (rows - 1u) / z + 1u;
  return uint3((tiles - 1u) / (y * z) + 1u, y, z);
}

inline uint dp_loop_trips(uint id, uint groups, uint tiles) {
  return id < tiles ? (tiles - id - 1u) / groups + 1u : 0u;
}

inline uint dp_loop_tile(uint id, uint groups, uint trip) { return id + trip * groups; }

inline DpSpan dp_tile_items(uint index, uint tile, uint extent) {
  return {index * tile, metal::min(tile, extent - metal::min(index * tile, extent))};
}

#endif
