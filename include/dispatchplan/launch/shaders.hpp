// The decodes of decode.hpp for kernels that are compiled at run time: put the text before your own
// source. GLSL, HLSL and Metal are mostly compiled ahead of time, so their decodes are the files
// decode.glsl, decode.hlsl and decode.metal.
#pragma once

#include "../core/config.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Source text to put before a kernel that is compiled at run time.
namespace shaders {

/// WGSL source to put before your kernel. It defines `dp_fold_tile`, `dp_indirect_groups`,
/// `dp_loop_trips`, `dp_loop_tile` and `dp_tile_items` on `u32`, which turn a group's id into its
/// work as their namesakes in C++ do.
inline constexpr const char* wgsl = R"(
struct DpFoldedTile { idle: bool, tile: vec3u }
struct DpSpan { first: u32, count: u32 }

fn dp_fold_tile(id: vec3u, groups: vec3u, tiles: vec3u) -> DpFoldedTile {
  let linear = id.x + groups.x * (id.y + groups.y * id.z);
  if (linear >= tiles.x * tiles.y * tiles.z) { return DpFoldedTile(true, vec3u()); }
  let row = linear / tiles.x;
  return DpFoldedTile(false, vec3u(linear % tiles.x, row % tiles.y, row / tiles.y));
}

fn dp_indirect_groups(tiles: u32, max_groups: vec3u) -> vec3u {
  if (tiles == 0u) { return vec3u(0u, 1u, 1u); }
  let rows = (tiles - 1u) / max_groups.x + 1u;
  let z = (rows - 1u) / max_groups.y + 1u;
  let y = (rows - 1u) / z + 1u;
  return vec3u((tiles - 1u) / (y * z) + 1u, y, z);
}

fn dp_loop_trips(id: u32, groups: u32, tiles: u32) -> u32 {
  if (id >= tiles) { return 0u; }
  return (tiles - id - 1u) / groups + 1u;
}

fn dp_loop_tile(id: u32, groups: u32, trip: u32) -> u32 { return id + trip * groups; }

fn dp_tile_items(index: u32, tile: u32, extent: u32) -> DpSpan {
  return DpSpan(index * tile, min(tile, extent - min(index * tile, extent)));
}
)";

/// OpenCL C source to put before your kernel. It defines `dp_fold_tile`, `dp_loop_trips`,
/// `dp_loop_tile` and `dp_tile_items` on `uint`, which turn a group's id into its work as their
/// namesakes in C++ do. Build with `-DDP_INDEX=long` or `int` for another index type.
inline constexpr const char* opencl = R"(
#ifndef DP_INDEX
#define DP_INDEX uint
#endif
typedef DP_INDEX DpIndex;
typedef struct { DpIndex x, y, z; } DpXyz;
typedef struct { bool idle; DpXyz tile; } DpFoldedTile;
typedef struct { DpIndex first, count; } DpSpan;

DpFoldedTile dp_fold_tile(DpXyz id, DpXyz groups, DpXyz tiles) {
  const DpIndex linear = id.x + groups.x * (id.y + groups.y * id.z);
  if (linear >= tiles.x * tiles.y * tiles.z) return (DpFoldedTile){true, {0, 0, 0}};
  const DpIndex row = linear / tiles.x;
  return (DpFoldedTile){false, {linear % tiles.x, row % tiles.y, row / tiles.y}};
}

DpIndex dp_loop_trips(DpIndex id, DpIndex groups, DpIndex tiles) {
  return id < tiles ? (tiles - id - 1) / groups + 1 : 0;
}

DpIndex dp_loop_tile(DpIndex id, DpIndex groups, DpIndex trip) { return id + trip * groups; }

DpSpan dp_tile_items(DpIndex index, DpIndex tile, DpIndex extent) {
  return (DpSpan){index * tile, min(tile, extent - min(index * tile, extent))};
}
)";

}  // namespace shaders

DISPATCHPLAN_END_NAMESPACE
