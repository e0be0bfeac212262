#include "dispatchplan/launch/decode.glsl"

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(push_constant) uniform Arguments {
  uvec3 tiles; uint oversize; uvec3 tile; uint offset; uvec3 extent; uint row_stride;
  uint plane_stride; uint output_offset; uint output_stride; float fill;
} a;
