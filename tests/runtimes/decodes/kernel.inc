// Answers one case of cases.hpp in GLSL, HLSL, Metal or OpenCL C, whose statements look alike. The
// including kernel defines WORD(i), which is word i of its case, and XYZ, which makes a triple.
#define TRIPLE_AT(i) XYZ(WORD(i), WORD((i) + 1), WORD((i) + 2))

if (WORD(0) == 0u) {
  DpFoldedTile folded = dp_fold_tile(TRIPLE_AT(1), TRIPLE_AT(4), TRIPLE_AT(7));
  WORD(32) = folded.idle ? 1u : 0u;
  WORD(33) = folded.tile.x;
  WORD(34) = folded.tile.y;
  WORD(35) = folded.tile.z;
#ifndef __OPENCL_VERSION__
} else if (WORD(0) == 1u) {
  WORD(32) = dp_indirect_groups(WORD(1), TRIPLE_AT(2)).x;
  WORD(33) = dp_indirect_groups(WORD(1), TRIPLE_AT(2)).y;
  WORD(34) = dp_indirect_groups(WORD(1), TRIPLE_AT(2)).z;
#endif
} else if (WORD(0) == 2u) {
  WORD(32) = dp_loop_trips(WORD(1), WORD(2), WORD(3));
} else if (WORD(0) == 3u) {
  WORD(32) = dp_loop_tile(WORD(1), WORD(2), WORD(3));
} else {
  DpSpan items = dp_tile_items(WORD(1), WORD(2), WORD(3));
  WORD(32) = items.first;
  WORD(33) = items.count;
}
