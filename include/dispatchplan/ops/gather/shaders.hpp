// The gather's map of map.hpp for a WebGPU kernel: its text in WGSL, and its bytes on the host.
#pragma once

#include "map.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace shaders {

/// A gather pass's map in the layout of the WGSL struct `DpGatherMap`. Both have 80 bytes and an
/// alignment of 16, so they can stand at any place in a struct of uniforms. Plan the gather for a
/// 32-bit index, since only then does every number fit.
///
///     struct Uniforms { uint32_t tiles; WgslGatherMap map; };
///     const Uniforms uniforms{as_index<uint32_t>(launch.tiles.x), {as_index<uint32_t>(pass.map)}};
struct alignas(16) WgslGatherMap {
  GatherMap<uint32_t> map = {};  ///< Set this to `as_index<uint32_t>(pass.map)`.
  uint32_t padding[2] = {};      ///< Unused words, which fill the struct up to its size in WGSL.
};
static_assert(sizeof(WgslGatherMap) == 80, "DpGatherMap must list the fields of GatherMap");

/// The gather's map in WGSL, on `u32`: `dp_gather_position`, `dp_gather_row` and `dp_gather_source`
/// do what their namesakes in C++ do, for every format. Put this text before your own source. WGSL
/// has no 64-bit integer, so `dp_gather_row_i64` takes such an index as its low and high word.
inline constexpr const char* wgsl_gather = R"(
struct DpGatherMap {
  tokens: u32, first_token: u32, table_rows: u32, first_row: u32, rows: u32,
  row_elements: u32, row_stride: u32, quant_length: u32, quant_stride: u32,
  block: u32, blocks: u32, zero_point_blocks: u32, bits: u32, block_bytes: u32,
  scale_x_share: u32, scale_x_count: u32,
  // The share, the count and two unused words. A vec4u aligns the struct to 16 bytes, for which
  // wgpu would ignore an @align.
  scale_z: vec4u,
}
struct DpGatherPosition { outer: u32, token: u32, column: u32 }
struct DpGatherRow { action: u32, row: u32 }
struct DpBitPlace { byte: u32, shift: u32 }
struct DpGatherSource { code: DpBitPlace, in_block: u32, scale: u32, zero_point: DpBitPlace }

const dp_row_copy = 0u;
const dp_row_skip = 1u;
const dp_row_out_of_range = 2u;

fn dp_gather_position(map: DpGatherMap, element: u32) -> DpGatherPosition {
  let row = element / map.row_elements;
  return DpGatherPosition(row / map.tokens, map.first_token + row % map.tokens,
                          element % map.row_elements);
}

fn dp_gather_row_i64(map: DpGatherMap, index: vec2i) -> DpGatherRow {
  let low = u32(index.x);
  let row = low + select(0u, map.table_rows, index.y < 0);
  // A negative index is in range just if adding the rows carries into its high word.
  let is_in_range = (index.y == 0 && row < map.table_rows) || (index.y == -1 && row < low);
  if (!is_in_range) {
    return DpGatherRow(select(dp_row_skip, dp_row_out_of_range, map.first_row == 0u), 0u);
  }
  if (row - map.first_row >= map.rows) { return DpGatherRow(dp_row_skip, 0u); }
  return DpGatherRow(dp_row_copy, row - map.first_row);
}

fn dp_gather_row(map: DpGatherMap, index: i32) -> DpGatherRow {
  return dp_gather_row_i64(map, vec2i(index, index >> 31u));
}

fn dp_detail_bit_place(i: u32, bits: u32) -> DpBitPlace {
  return DpBitPlace(i / 8u * bits + i % 8u * bits / 8u, i % 8u * bits % 8u);
}

fn dp_gather_source(map: DpGatherMap, position: DpGatherPosition, row: u32) -> DpGatherSource {
  let flat_row = position.outer * map.rows + row;
  var at = vec3u(flat_row, position.column, 0u);
  if (map.quant_stride != 1u || map.quant_length != map.row_elements) {
    let element = flat_row * map.row_elements + position.column;
    let line = element / map.quant_stride;
    at = vec3u(line / map.quant_length, line % map.quant_length, element % map.quant_stride);
  }
  var source = DpGatherSource();
  source.in_block = at.y % map.block;
  source.scale = (at.x * map.blocks + at.y / map.block) * map.quant_stride + at.z;
  if (map.scale_x_count != 0u) {
    let line = at.x / map.scale_x_share % map.scale_x_count;
    source.scale = (line * map.blocks + at.y / map.block) * map.scale_z.y +
                   at.z / map.scale_z.x % map.scale_z.y;
  }
  if (map.block_bytes == 0u) {
    let zero_point = (at.x * map.zero_point_blocks + at.y / map.block) * map.quant_stride + at.z;
    source.zero_point = dp_detail_bit_place(zero_point, map.bits);
    source.code = dp_detail_bit_place(flat_row * map.row_stride + position.column, map.bits);
  } else {
    source.code = dp_detail_bit_place(source.in_block, map.bits);
    source.code.byte += flat_row * map.row_stride + position.column / map.block * map.block_bytes;
  }
  return source;
}
)";

}  // namespace shaders

DISPATCHPLAN_END_NAMESPACE
