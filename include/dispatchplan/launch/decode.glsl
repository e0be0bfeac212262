// The decodes of decode.hpp in GLSL and GLSL ES, on uint. Pass the include folder to glslc with -I,
// and write the two lines below. For a driver's own compiler, put this text after your #version.
//   #extension GL_GOOGLE_include_directive : require
//   #include "dispatchplan/launch/decode.glsl"
#ifndef DISPATCHPLAN_DECODE_GLSL
#define DISPATCHPLAN_DECODE_GLSL

struct DpFoldedTile { bool idle; uvec3 tile; };
struct DpSpan { uint first; uint count; };

DpFoldedTile dp_fold_tile(uvec3 id, uvec3 groups, uvec3 tiles) {
  uint linear = id.x + groups.x * (id.y + groups.y * id.z);
  if (linear >= tiles.x * tiles.y * tiles.z) return DpFoldedTile(true, uvec3(0u));
  uint row = linear / tiles.x;
  return DpFoldedTile(false, uvec3(linear % tiles.x, row % tiles.y, row / tiles.y));
}

uvec3 dp_indirect_groups(uint tiles, uvec3 max_groups) {
  if (tiles == 0u) return uvec3(0u, 1u, 1u);
  uint rows = (tiles - 1u) / max_groups.x + 1u;
  uint z = (rows - 1u) / max_groups.y + 1u;
  uint y = (rows - 1u) / z + 1u;
  return uvec3((tiles - 1u) / (y * z) + 1u, y, z);
}

uint dp_loop_trips(uint id, uint groups, uint tiles) {
  return id < tiles ? (tiles - id - 1u) / groups + 1u : 0u;
}

uint dp_loop_tile(uint id, uint groups, uint trip) { return id + trip * groups; }

DpSpan dp_tile_items(uint index, uint tile, uint extent) {
  return DpSpan(index * tile, min(tile, extent - min(index * tile, extent)));
}

#endif
