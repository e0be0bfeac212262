// The table's kernel in HLSL.
#include "dispatchplan/launch/decode.hlsl"

RWStructuredBuffer<uint> words : register(u0);

#define WORD(i) words[id.x * 48 + i]
#define XYZ uint3

[numthreads(1, 1, 1)]
void main(uint3 id : SV_GroupID) {
#include "kernel.inc"
}
