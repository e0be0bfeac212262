#version 450
#extension GL_GOOGLE_include_directive : require
#include "dispatchplan/launch/decode.glsl"

layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(push_constant) uniform Launch { uvec2 tiles; uvec2 tile; uvec2 extent; };
layout(binding = 0) readonly buffer Input { uint matrix[]; };
layout(binding = 1) writeonly buffer Output { uint transposed[]; };

void main() {
  const DpFoldedTile folded = dp_fold_tile(gl_WorkGroupID, gl_NumWorkGroups, uvec3(tiles, 1));
  if (folded.idle) return;
  const DpSpan columns = dp_tile_items(folded.tile.x, tile.x, extent.x);
  const DpSpan rows = dp_tile_items(folded.tile.y, tile.y, extent.y);
  for (uint y = gl_LocalInvocationID.y; y < rows.count; y += gl_WorkGroupSize.y) {
    for (uint x = gl_LocalInvocationID.x; x < columns.count; x += gl_WorkGroupSize.x) {
      const uint row = rows.first + y;
      const uint column = columns.first + x;
      transposed[column * extent.y + row] = matrix[row * extent.x + column];
    }
  }
}
