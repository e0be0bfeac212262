// The decodes of decode.hpp in GLSL, on uint. Pass the include folder to glslc with -I, and write:
//   #extension GL_GOOGLE_include_directive : require
//   #include "dispatchplan/launch/decode.glsl"
#ifndef DISPATCHPLAN_DECODE_GLSL
#define DISPATCHPLAN_DECODE_GLSL

struct DpFoldedTile { bool idle; uvec3 tile; };
struct DpSpan { uint first; uint count; };

DpFoldedTile dp_fold_tile(uvec3 id, uvec3 groups, uvec3 tiles) {
  const uint linear = id.x + groups.x * (id.y + groups.y * id.z);
  if (linear >= tiles.x * tiles.y * tiles.z) return DpFoldedTile(true, uvec3(0));
  const uint row = linear / tiles.x;
  return DpFoldedTile(false, uvec3(linear % tiles.x, row % tiles.y, row / tiles.y));
}

uvec3 dp_indirect_groups(uint tiles, uvec3 max_groups) {
  if (tiles == 0) return uvec3(0, 1, 1);
  const uint rows = (tiles - 1) / max_groups.x + 1;
  const uint z = (rows - 1) / max_groups.y + 1;
  const uint y = (rows - 1) / z + 1;
  return uvec3((tiles - 1) / (y * z) + 1, y, z);
}

uint dp_loop_trips(uint id, uint groups, uint tiles) {
  return id < tiles ? (tiles - id - 1) / groups + 1 : 0;
}

uint dp_loop_tile(uint id, uint groups, uint trip) { return id + trip * groups; }

DpSpan dp_tile_items(uint index, uint tile, uint extent) {
  return DpSpan(index * tile, min(tile, extent - index * tile));
}

#endif
