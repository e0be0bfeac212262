#version 450
#extension GL_GOOGLE_include_directive : require
#include "arguments.glsl"

layout(binding = 0) buffer Counts { uint counts[]; };

void count_tile(uvec3 tile) {
  const DpSpan xs = dp_tile_items(tile.x, a.tile.x, a.extent.x);
  const DpSpan ys = dp_tile_items(tile.y, a.tile.y, a.extent.y);
  const DpSpan zs = dp_tile_items(tile.z, a.tile.z, a.extent.z);
  for (uint z = gl_LocalInvocationID.z; z < zs.count; z += gl_WorkGroupSize.z) {
    for (uint y = gl_LocalInvocationID.y; y < ys.count; y += gl_WorkGroupSize.y) {
      const uint row = a.offset + (zs.first + z) * a.plane_stride + (ys.first + y) * a.row_stride;
      for (uint x = gl_LocalInvocationID.x; x < xs.count; x += gl_WorkGroupSize.x) {
        atomicAdd(counts[row + xs.first + x], 1);
      }
    }
  }
}

void main() {
  const uvec3 id = gl_WorkGroupID;
  const uvec3 groups = gl_NumWorkGroups;
  if (a.oversize == 8) {  // Fold
    const DpFoldedTile folded = dp_fold_tile(id, groups, a.tiles);
    if (!folded.idle) count_tile(folded.tile);
  } else if (a.oversize == 7) {  // Loop
    for (uint k = 0; k < dp_loop_trips(id.z, groups.z, a.tiles.z); ++k) {
      for (uint j = 0; j < dp_loop_trips(id.y, groups.y, a.tiles.y); ++j) {
        for (uint i = 0; i < dp_loop_trips(id.x, groups.x, a.tiles.x); ++i) {
          count_tile(uvec3(dp_loop_tile(id.x, groups.x, i), dp_loop_tile(id.y, groups.y, j),
                           dp_loop_tile(id.z, groups.z, k)));
        }
      }
    }
  } else {
    count_tile(id);
  }
}
