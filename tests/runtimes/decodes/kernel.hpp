// Answers one case of cases.hpp with the C++ decodes: on the host, or in CUDA, HIP or SYCL. This
// file includes no standard header, so that NVRTC and hipRTC can compile it.
#pragma once

#include <dispatchplan/launch/decode.hpp>
#include <dispatchplan/ops/gather/map.hpp>

namespace decodes {

template <class... Numbers>
DISPATCHPLAN_HOST_DEVICE void give(unsigned* one, Numbers... numbers) {
  unsigned* next = one + 32;
  ((*next++ = static_cast<unsigned>(numbers)), ...);
}

DISPATCHPLAN_HOST_DEVICE inline void answer(unsigned* one) {
  namespace dp = dispatchplan;
  using Xyz = dp::Xyz<unsigned>;
  if (one[0] == 0) {
    const auto folded = dp::fold_tile(Xyz{one[1], one[2], one[3]}, Xyz{one[4], one[5], one[6]},
                                      Xyz{one[7], one[8], one[9]});
    give(one, folded.idle, folded.tile.x, folded.tile.y, folded.tile.z);
  } else if (one[0] == 1) {
    const Xyz groups = dp::indirect_groups(one[1], Xyz{one[2], one[3], one[4]});
    give(one, groups.x, groups.y, groups.z);
  } else if (one[0] == 2) {
    give(one, dp::loop_trips(one[1], one[2], one[3]));
  } else if (one[0] == 3) {
    give(one, dp::loop_tile(one[1], one[2], one[3]));
  } else if (one[0] == 4) {
    const auto items = dp::tile_items(one[1], one[2], one[3]);
    give(one, items.first, items.count);
  } else {
    const unsigned* m = one + 12;
    const dp::GatherMap<unsigned> map = {m[0],  m[1],  m[2],  m[3],  m[4],  m[5],
                                         m[6],  m[7],  m[8],  m[9],  m[10], m[11],
                                         m[12], m[13], m[14], m[15], m[16], m[17]};
    const auto wide = static_cast<dp::int64_t>(dp::uint64_t{one[3]} << 32 | one[2]);
    const auto at = dp::gather_position(map, one[1]);
    const auto row = dp::gather_row(map, one[0] == 5 ? static_cast<int>(one[2]) : wide);
    const auto source = dp::gather_source(map, at, row.row);
    give(one, at.outer, at.token, at.column, row.action, row.row, source.code.byte,
         source.code.shift, source.in_block, source.scale, source.zero_point.byte,
         source.zero_point.shift);
  }
}

}  // namespace decodes
