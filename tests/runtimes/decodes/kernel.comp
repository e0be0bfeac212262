// The table's kernel in GLSL. It has no #version, since glslc compiles it as 450 and as 310 es.
#extension GL_GOOGLE_include_directive : require
#include "dispatchplan/launch/decode.glsl"

layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Cases { uint words[]; };

#define WORD(i) words[gl_WorkGroupID.x * 48u + uint(i)]
#define XYZ uvec3

void main() {
#include "kernel.inc"
}
