// The table's kernel in WGSL. The host puts shaders::wgsl and shaders::wgsl_gather before it. The
// map follows 10 words, so it lies at word 12 only if it has the alignment that the host gives it.
struct Case { decode: u32, given: array<u32, 9>, map: DpGatherMap, answer: array<u32, 16> }
@group(0) @binding(0) var<storage, read_write> cases: array<Case>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
  let one = cases[id.x];
  let n = one.given;
  var answer = one.answer;
  if (one.decode == 0u) {
    let folded = dp_fold_tile(vec3u(n[0], n[1], n[2]), vec3u(n[3], n[4], n[5]),
                              vec3u(n[6], n[7], n[8]));
    answer[0] = u32(folded.idle);
    for (var i = 0; i < 3; i++) { answer[1 + i] = folded.tile[i]; }
  } else if (one.decode == 1u) {
    let groups = dp_indirect_groups(n[0], vec3u(n[1], n[2], n[3]));
    for (var i = 0; i < 3; i++) { answer[i] = groups[i]; }
  } else if (one.decode == 2u) {
    answer[0] = dp_loop_trips(n[0], n[1], n[2]);
  } else if (one.decode == 3u) {
    answer[0] = dp_loop_tile(n[0], n[1], n[2]);
  } else if (one.decode == 4u) {
    let items = dp_tile_items(n[0], n[1], n[2]);
    answer[0] = items.first;
    answer[1] = items.count;
  } else {
    let at = dp_gather_position(one.map, n[0]);
    var row = dp_gather_row(one.map, i32(n[1]));
    if (one.decode == 6u) { row = dp_gather_row_i64(one.map, vec2i(i32(n[1]), i32(n[2]))); }
    let source = dp_gather_source(one.map, at, row.row);
    answer = array(at.outer, at.token, at.column, row.action, row.row, source.code.byte,
                   source.code.shift, source.in_block, source.scale, source.zero_point.byte,
                   source.zero_point.shift, 0u, 0u, 0u, 0u, 0u);
  }
  cases[id.x].answer = answer;
}
