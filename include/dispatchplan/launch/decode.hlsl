// The decodes of decode.hpp in HLSL, on uint. HLSL does not tell a kernel the size of its grid, so
// pass `Launch::groups` in a constant buffer. Pass the include folder with -I, and write:
//   #include "dispatchplan/launch/decode.hlsl"
#ifndef DISPATCHPLAN_DECODE_HLSL
#define DISPATCHPLAN_DECODE_HLSL

struct DpFoldedTile { bool idle; uint3 tile; };
struct DpSpan { uint first; uint count; };

DpFoldedTile dp_fold_tile(uint3 id, uint3 groups, uint3 tiles) {
  const uint index = id.x + groups.x * (id.y + groups.y * id.z);
  DpFoldedTile folded = {true, uint3(0u, 0u, 0u)};
  if (index < tiles.x * tiles.y * tiles.z) {
    const uint row = index / tiles.x;
    folded.idle = false;
    folded.tile = uint3(index % tiles.x, row % tiles.y, row / tiles.y);
  }
  return folded;
}

uint3 dp_indirect_groups(uint tiles, uint3 max_groups) {
  uint3 groups = uint3(0u, 1u, 1u);
  if (tiles != 0u) {
    const uint rows = (tiles - 1u) / max_groups.x + 1u;
    groups.z = (rows - 1u) / max_groups.y + 1u;
    groups.y = (rows - 1u) / groups.z + 1u;
    groups.x = (tiles - 1u) / (groups.y * groups.z) + 1u;
  }
  return groups;
}

uint dp_loop_trips(uint id, uint groups, uint tiles) {
  return id < tiles ? (tiles - id - 1u) / groups + 1u : 0u;
}

uint dp_loop_tile(uint id, uint groups, uint trip) { return id + trip * groups; }

DpSpan dp_tile_items(uint index, uint tile, uint extent) {
  const DpSpan items = {index * tile, min(tile, extent - min(index * tile, extent))};
  return items;
}

#endif
