#version 450
#extension GL_GOOGLE_include_directive : require
#include "arguments.glsl"

layout(binding = 0) buffer Values { float values[]; };
shared float padded[192];

void main() {
  const uvec3 id = gl_WorkGroupID;
  const DpSpan items = dp_tile_items(id.x, a.tile.x, a.extent.x);
  for (uint i = gl_LocalInvocationIndex; i < a.tile.x; i += gl_WorkGroupSize.x) {
    padded[i] = i < items.count ? values[a.offset + id.y * a.row_stride + items.first + i] : a.fill;
  }
  barrier();
  if (gl_LocalInvocationIndex != 0) return;
  float most = padded[0];
  for (uint i = 1; i < a.tile.x; ++i) most = max(most, padded[i]);
  values[a.output_offset + id.y * a.output_stride + id.x] = most;
}
