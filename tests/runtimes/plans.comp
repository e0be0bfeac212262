// The kernels that plans.cpp runs, for both Vulkan and WebGPU. This file is compiled once for each
// kernel, with KERNEL set to its name and THREADS to its group size. Each kernel computes one tile,
// and `main` finds a group's tiles under any strategy.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "dispatchplan/launch/decode.glsl"

layout(local_size_x = THREADS) in;

// The engine in engine.hpp fills these. A list of fewer than four dimensions ends in w. A plain
// kernel is told no base, no remainders and no strides.
struct Tensor { uint remainder_bytes; uint has_strides; uvec4 strides; };
layout(binding = 0) readonly buffer Arguments {
  uvec3 tiles; uint oversize;
  uint tile; uint extent; uint base; uint threads;  // These four are those of the x axis.
  uvec4 first;
  uvec4 shape;
  uvec4 constants;
  Tensor tensors[];
} a;

// For WebGPU, webgpu.cpp declares those tensors read-only that a launch only reads.
layout(binding = 1) buffer Tensor0 { uint t0[]; };
layout(binding = 2) buffer Tensor1 { uint t1[]; };
layout(binding = 3) buffer Tensor2 { uint t2[]; };
layout(binding = 4) buffer Tensor3 { uint t3[]; };
layout(binding = 5) buffer Tensor4 { uint t4[]; };

// Gives the word at which a tensor's part starts in its binding.
uint start(uint tensor) { return a.tensors[tensor].remainder_bytes / 4; }

// Gives the word of the element `at` in a part of a tensor. Without strides, the kernel takes the
// part to be contiguous, with the `shape` that it knows from its own bounds.
uint offset(uint tensor, uvec4 shape, uvec4 at) {
  const uvec4 contiguous = uvec4(shape.y * shape.z * shape.w, shape.z * shape.w, shape.w, 1);
  const Tensor t = a.tensors[tensor];
  const uvec4 terms = at * (t.has_strides != 0 ? t.strides : contiguous);
  return start(tensor) + terms.x + terms.y + terms.z + terms.w;
}

uint offset(uint tensor, uint columns, uint row, uint column) {
  return offset(tensor, uvec4(columns), uvec4(0, 0, row, column));
}

uvec4 unflatten(uint item, uvec4 shape) {
  const uint row = item / shape.w;
  return uvec4(row / shape.z / shape.y, row / shape.z % shape.y, row % shape.z, item % shape.w);
}

// Runs the next statement for each of this thread's items of a tile on x.
#define FOR_EACH_ITEM(item, index)                                  \
  const DpSpan items = dp_tile_items(index, a.tile, a.extent);      \
  for (uint item = items.first + gl_LocalInvocationIndex; item - items.first < items.count; \
       item += THREADS)

shared uint terms[THREADS];

// Gives the sum over the group to its first thread.
uint group_sum(uint term) {
  barrier();
  terms[gl_LocalInvocationIndex] = term;
  barrier();
  uint total = 0;
  for (uint i = 0; gl_LocalInvocationIndex == 0 && i < THREADS; ++i) total += terms[i];
  return total;
}

// Adds a product to the third operand, so that an element which is computed twice is wrong. The
// second operand is one row.
void elementwise(uvec3 tile) {
  FOR_EACH_ITEM(item, tile.x) {
    const uvec4 at = unflatten(item, a.shape);
    t2[offset(2, a.shape, at)] += t0[offset(0, a.shape, at)] * t1[offset(1, 0, 0, at.w)];
  }
}

void reduce(uvec3 tile) {
  uint term = 0;
  FOR_EACH_ITEM(item, tile.x) term += t0[offset(0, a.extent, tile.y, item)];
  const uint total = group_sum(term);
  if (gl_LocalInvocationIndex == 0) t1[offset(1, a.tiles.x, tile.y, tile.x)] = total;
}

void reduce_partials(uvec3 tile) { reduce(tile); }

int int4_in(uint word, uint i) { return bitfieldExtract(int(word), int(i % 8 * 4), 4); }

// The piece is (table rows, tokens), and the constants are the map's first token, and the table's
// rows, length and block.
void gather(uvec3 tile) {
  FOR_EACH_ITEM(item, tile.x) {
    const uint element = a.base + item;
    const int index = int(t3[start(3) + a.constants.x + element / a.constants.z]);
    const uint table_row = uint(index) + (index < 0 ? a.constants.y : 0);
    if (table_row >= a.constants.y && a.first.z == 0) t4[start(4) + element] = 0;
    const uint row = table_row - a.first.z;
    if (row < a.shape.z) {
      const uint code = row * a.constants.z + element % a.constants.z;
      const uint block = code / a.constants.w;
      const int value =
          int4_in(t0[start(0) + code / 8], code) - int4_in(t2[start(2) + block / 8], block);
      t4[start(4) + element] = floatBitsToUint(value * uintBitsToFloat(t1[start(1) + block]));
    }
  }
}

// In the kernels of a GEMM, the piece is (batch entries, rows, columns, slices), and the constants
// end in K and a slice's length. A thread computes one element of a tile of 16 x 4.
uvec4 shape_of_c() { return uvec4(1, a.shape.xyz); }
uint tiles_across() { return (a.shape.z + 3) / 4; }

// Finds this thread's (0, batch entry, row, column), and says whether that lies within C.
bool find_element(uvec3 tile, out uvec4 at) {
  at = uvec4(0, tile.z, tile.x / tiles_across() * 16 + gl_LocalInvocationIndex / 4,
             tile.x % tiles_across() * 4 + gl_LocalInvocationIndex % 4);
  return all(lessThan(at, shape_of_c()));
}

uint product(uvec4 at, uint slice) {
  const DpSpan ks = dp_tile_items(slice, a.constants.w, a.constants.z);
  const uint row = offset(0, uvec4(1, a.shape.xy, a.constants.z), uvec4(at.xyz, 0));
  uint total = 0;
  for (uint k = ks.first; k < ks.first + ks.count; ++k) {
    total += t0[row + k] * t1[offset(1, uvec4(1, a.shape.xz, a.constants.z), uvec4(at.xyw, k))];
  }
  return total;
}

// The third tensor is C or the partials.
void gemm(uvec3 tile) {
  uvec4 at;
  if (!find_element(tile, at)) return;
  t2[offset(2, shape_of_c(), uvec4(tile.y, at.yzw))] = product(at, tile.y);
}

void atomic_gemm(uvec3 tile) {
  uvec4 at;
  if (find_element(tile, at)) atomicAdd(t2[offset(2, shape_of_c(), at)], product(at, tile.y));
}

// A group cannot wait for another on lavapipe, which ends long loops. So the group of the first
// slice takes every turn, and gives up where a real kernel would wait for its lock forever.
void serial_gemm(uvec3 tile) {
  if (tile.y != 0) return;
  const uvec3 tiles = uvec3(a.shape.x, a.tiles.x / tiles_across(), tiles_across());
  const uvec3 own = uvec3(tile.z, tile.x / tiles_across(), tile.x % tiles_across());
  const uint lock = offset(2, uvec4(tiles, 1), uvec4(own, 0));
  const uint partial = offset(3, uvec4(tiles, THREADS), uvec4(own, gl_LocalInvocationIndex));
  const bool is_free = t2[lock] == 0;
  barrier();
  if (gl_LocalInvocationIndex == 0) t2[lock] = a.shape.w;
  uvec4 at;
  if (!is_free || !find_element(tile, at)) return;
  t3[partial] = product(at, 0);
  for (uint slice = 1; slice < a.shape.w; ++slice) t3[partial] += product(at, slice);
  t4[offset(4, shape_of_c(), at)] = t3[partial];
}

void sum(uvec3 tile) {
  FOR_EACH_ITEM(item, tile.x) {
    const uvec4 at = unflatten(item, shape_of_c());
    uint total = 0;
    for (uint slice = 0; slice < a.shape.w; ++slice) {
      total += t0[offset(0, shape_of_c(), uvec4(slice, at.yzw))];
    }
    t1[offset(1, shape_of_c(), at)] = total;
  }
}

// Without strides, this is a memset.
void zero(uvec3 tile) {
  FOR_EACH_ITEM(item, tile.x) t0[offset(0, a.shape, unflatten(item, a.shape))] = 0;
}

// The test's inputs are whole numbers, so their squares can be summed as integers.
void squares(uvec3 tile) {
  uint term = 0;
  FOR_EACH_ITEM(item, tile.x) {
    const float x = uintBitsToFloat(t0[offset(0, a.extent, tile.y, item)]);
    term += uint(x * x);
  }
  const uint total = group_sum(term);
  if (gl_LocalInvocationIndex != 0) return;
  t1[offset(1, a.tiles.x, tile.y, tile.x)] = floatBitsToUint(float(total));
}

void scale(uvec3 tile) {
  float total = 0;
  for (uint i = 0; i < a.tiles.x; ++i) total += uintBitsToFloat(t1[offset(1, a.tiles.x, tile.y, i)]);
  const float factor = inversesqrt(total / a.extent);
  FOR_EACH_ITEM(item, tile.x) {
    const float x = uintBitsToFloat(t0[offset(0, a.extent, tile.y, item)]);
    const float weight = uintBitsToFloat(t2[offset(2, 0, 0, item)]);
    t3[offset(3, a.extent, tile.y, item)] = floatBitsToUint(x * factor * weight);
  }
}

void main() {
  if (a.threads != THREADS) return;  // The plan is for another kernel, so the test must fail.
  uvec3 id = gl_WorkGroupID;
  const uvec3 groups = gl_NumWorkGroups;
  uvec3 trips = uvec3(1);
  if (a.oversize == 8) {  // Fold
    const DpFoldedTile folded = dp_fold_tile(id, groups, a.tiles);
    if (folded.idle) return;
    id = folded.tile;
  } else if (a.oversize == 7) {  // Loop
    for (int i = 0; i < 3; ++i) trips[i] = dp_loop_trips(id[i], groups[i], a.tiles[i]);
  }
  for (uint trip = 0; trip < trips.x * trips.y * trips.z; ++trip) {
    const uvec3 at = unflatten(trip, uvec4(1, trips)).yzw;
    KERNEL(uvec3(dp_loop_tile(id.x, groups.x, at.x), dp_loop_tile(id.y, groups.y, at.y),
                 dp_loop_tile(id.z, groups.z, at.z)));
  }
}
