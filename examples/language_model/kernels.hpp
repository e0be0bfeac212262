// The model's kernels, in the form that `Runner` takes. They are plain, not fast: most give one
// output to each thread. The first line of each names the tensors that hold integers.
#pragma once

#include "runner.hpp"

namespace llm {

// Reads eight weights of a tensor that is stored as bf16, or as Q4_0: an fp16 scale, and 32 codes
// of which the first 16 are the low halves of 16 bytes. `start` is the remainder of its binding.
inline std::string weight_reader(const std::string& tensor) {
  return "fn word_at(byte: u32) -> u32 { return " + tensor + "[byte / 4u]; }" + R"(
fn half_at(byte: u32) -> u32 { return (word_at(byte) >> (byte % 4u * 8u)) & 0xffffu; }

fn four_bf16(at: u32) -> vec4f {
  let words = vec2u(word_at(at), word_at(at + 4u));
  return bitcast<vec4f>((words.xxyy << vec4u(16u, 0u, 16u, 0u)) & vec4u(0xffff0000u));
}

fn four_codes(at: u32, shift: u32) -> vec4f {
  let halves = vec2u(half_at(at), half_at(at + 2u));
  return vec4f((halves.xxyy >> (vec4u(0u, 8u, 0u, 8u) + shift)) & vec4u(15u)) - 8.0;
}

fn eight_weights(start: u32, row: u32, k: u32) -> mat2x4f {
  if (IS_Q4_0 == 0u) {
    let at = start + (row * K + k) * 2u;
    return mat2x4f(four_bf16(at), four_bf16(at + 8u));
  }
  let block = start + (row * (K / 32u) + k / 32u) * 18u;
  let at = block + 2u + k % 16u;
  let shift = k % 32u / 16u * 4u;
  return mat2x4f(four_codes(at, shift), four_codes(at + 4u, shift)) *
         unpack2x16float(half_at(block)).x;
}
)";
}

inline const std::string gather = R"(// words: data indices
fn body(tile: vec3u, thread: u32) {
  let at = tile.x * launch.tile.x + thread * 8u;
  if (at >= launch.extent.x) { return; }
  let row = indices[at / K] - launch.piece.x;
  if (row >= launch.piece.y) { return; }  // The row lies in another segment.
  let eight = eight_weights(0u, row, at % K);
  for (var i = 0u; i < 8u; i++) { output[at + i] = eight[i / 4u][i % 4u]; }
}
)" + weight_reader("data");

// Each thread computes four columns of four rows. Past a tail it reads the last one again.
inline const std::string linear = R"(// words: weights
fn four_inputs(at: u32) -> vec4f { return vec4f(x[at], x[at + 1u], x[at + 2u], x[at + 3u]); }

fn inputs(at: vec4u) -> mat4x4f {
  return mat4x4f(four_inputs(at.x), four_inputs(at.y), four_inputs(at.z), four_inputs(at.w));
}

fn products(column: u32, k: u32, low: mat4x4f, high: mat4x4f) -> vec4f {
  let eight = eight_weights(weights_remainder(), column, k);
  return eight[0] * low + eight[1] * high;
}

fn body(tile: vec3u, thread: u32) {
  let first = vec2u(tile.x * launch.tile.x + thread * 4u, tile.y * 4u);
  if (first.x >= launch.extent.x) { return; }
  let columns = min(first.x + vec4u(0u, 1u, 2u, 3u), vec4u(launch.extent.x - 1u));
  let rows = min(first.y + vec4u(0u, 1u, 2u, 3u), vec4u(launch.extent.y - 1u));
  var sums = mat4x4f();
  for (var k = 0u; k < K; k += 8u) {
    let low = inputs(x_remainder() / 4u + rows * K + k);
    let high = inputs(x_remainder() / 4u + rows * K + k + 4u);
    sums += mat4x4f(products(columns.x, k, low, high), products(columns.y, k, low, high),
                    products(columns.z, k, low, high), products(columns.w, k, low, high));
  }
  for (var i = 0u; i < 16u; i++) {
    let at = first + vec2u(i / 4u, i % 4u);
    if (any(at >= launch.extent.xy)) { continue; }
    let to = y_remainder() / 4u + at.y * N + at.x;
    y[to] = sums[i / 4u][i % 4u] + select(0.0, y[to], ADDS == 1u);
  }
}
)" + weight_reader("weights");

inline const std::string rms_norm = R"(// words:
fn body(tile: vec3u, thread: u32) {
  let row = tile.x * launch.tile.x + thread;
  if (row >= launch.extent.x) { return; }
  var squares = 0.0;
  for (var i = row * WIDTH; i < (row + 1u) * WIDTH; i++) { squares += x[i] * x[i]; }
  let scale = inverseSqrt(squares / f32(WIDTH) + bitcast<f32>(EPSILON_BITS));
  for (var i = 0u; i < WIDTH; i++) { y[row * WIDTH + i] = x[row * WIDTH + i] * scale * gain[i]; }
}
)";

// A token's rotations are its cosines, and then its sines.
inline const std::string rope = R"(// words:
fn body(tile: vec3u, thread: u32) {
  const half = DIM / 2u;
  for (var pair = thread; pair < WIDTH / 2u; pair += group_size.x) {
    let at = tile.x * WIDTH + pair / half * DIM + pair % half;
    let cosine = rotations[tile.x * DIM + pair % half];
    let sine = rotations[tile.x * DIM + pair % half + half];
    let low = x[at];
    x[at] = low * cosine - x[at + half] * sine;
    x[at + half] = x[at + half] * cosine + low * sine;
  }
}
)";

inline const std::string scatter_rows = R"(// words: rows
fn body(tile: vec3u, thread: u32) {
  for (var i = thread; i < WIDTH; i += group_size.x) { y[rows[tile.x] * WIDTH + i] = x[tile.x * WIDTH + i]; }
}
)";

inline const std::string gather_rows = R"(// words: rows
fn body(tile: vec3u, thread: u32) {
  for (var i = thread; i < WIDTH; i += group_size.x) { y[tile.x * WIDTH + i] = x[rows[tile.x] * WIDTH + i]; }
}
)";

inline const std::string swiglu = R"(// words:
fn body(tile: vec3u, thread: u32) {
  for (var i = tile.x * WIDTH + thread; i < (tile.x + 1u) * WIDTH; i += group_size.x) {
    x[i] *= gate[i] / (1.0 + exp(-gate[i]));
  }
}
)";

// Reads the table of an `AttentionPlan`.
inline const std::string attention_table = R"(// words: table page_table
const G = HEADS / KV_HEADS;
fn first_token(sequence: u32) -> u32 { return table[1u + sequence]; }
fn keys_of(sequence: u32) -> u32 { return table[2u + BATCH + sequence]; }
fn first_item(sequence: u32) -> u32 { return table[2u + 2u * BATCH + sequence]; }
fn item_at(item: u32) -> vec2u { return vec2u(table[3u + 3u * BATCH + 2u * item], table[4u + 3u * BATCH + 2u * item]); }
fn splits_of(sequence: u32) -> u32 { return (max(keys_of(sequence), 1u) - 1u) / table[0] + 1u; }
)";

// Each thread takes one query row through its split of the keys, with a running softmax.
inline const std::string attend = attention_table + R"(
fn body(tile: vec3u, thread: u32) {
  let group = tile.x;
  if (group / KV_HEADS >= first_item(BATCH) || thread >= ROWS) { return; }
  let item = item_at(group / KV_HEADS);
  let sequence = item.x;
  let row = item.y / splits_of(sequence) * ROWS + thread;
  let token = first_token(sequence) + row / G;
  if (token >= first_token(sequence + 1u)) { return; }
  let query = (token * HEADS + group % KV_HEADS * G + row % G) * DIM;
  let visible = keys_of(sequence) - (first_token(sequence + 1u) - 1u - token);
  let first = item.y % splits_of(sequence) * table[0];

  var peak = -3e38;
  var total = 0.0;
  var sums: array<f32, DIM>;
  for (var key = first; key < min(first + table[0], visible); key++) {
    let slot = page_table[sequence * COLUMNS + key / PAGE] * PAGE + key % PAGE;
    let at = (slot * KV_HEADS + group % KV_HEADS) * DIM;
    var score = 0.0;
    for (var d = 0u; d < DIM; d++) { score += q[query + d] * key_pool[at + d]; }
    score *= inverseSqrt(f32(DIM));
    let decay = exp(min(peak - score, 0.0));
    peak = max(peak, score);
    let weight = exp(score - peak);
    total = total * decay + weight;
    for (var d = 0u; d < DIM; d++) { sums[d] = sums[d] * decay + weight * value_pool[at + d]; }
  }
  total = max(total, 1.0);  // The causal mask may hide a whole split.
  for (var d = 0u; d < DIM; d++) {
    store(query, group * ROWS + thread, d, sums[d] / total, peak + log(total));
  }
}
)";

inline const std::string store_output = R"(
fn store(query: u32, partial: u32, d: u32, value: f32, log_sum: f32) { output[query + d] = value; }
)";

inline const std::string store_partials = R"(
fn store(query: u32, partial: u32, d: u32, value: f32, log_sum: f32) {
  partials[partial * DIM + d] = value;
  log_sums[partial] = log_sum;
}
)";

inline const std::string attention_combine = attention_table + R"(
fn body(tile: vec3u, thread: u32) {
  let token = tile.x / HEADS;
  let head = tile.x % HEADS;
  if (token >= first_token(BATCH)) { return; }
  var sequence = 0u;
  while (token >= first_token(sequence + 1u)) { sequence++; }
  let row = (token - first_token(sequence)) * G + head % G;
  let item = first_item(sequence) + row / ROWS * splits_of(sequence);
  for (var d = thread; d < DIM; d += group_size.x) {
    var peak = -3e38;
    var total = 0.0;
    var sum = 0.0;
    for (var split = 0u; split < splits_of(sequence); split++) {
      let partial = ((item + split) * KV_HEADS + head / G) * ROWS + row % ROWS;
      let decay = exp(min(peak - log_sums[partial], 0.0));
      peak = max(peak, log_sums[partial]);
      let weight = exp(log_sums[partial] - peak);
      total = total * decay + weight;
      sum = sum * decay + weight * partials[partial * DIM + d];
    }
    output[tile.x * DIM + d] = sum / total;
  }
}
)";

// A group finds the TOP best of its candidates in as many rounds. Of equal values, the lower index
// is the better. Each of the three kernels below says where its candidates and results lie.
inline const std::string top_k = R"(// words: indices partial_indices
struct Candidate { value: f32, index: u32 }
const nothing = Candidate(-3e38, 0xffffffffu);
var<workgroup> bests: array<Candidate, group_size.x>;

fn beats(a: Candidate, b: Candidate) -> bool { return a.value > b.value || (a.value == b.value && a.index < b.index); }

fn body(tile: vec3u, thread: u32) {
  let span = candidates(tile);
  var previous = nothing;
  for (var round = 0u; round < TOP; round++) {
    var best = nothing;
    for (var i = thread; i < span.count; i += group_size.x) {
      let next = candidate(tile.x, span.first + i);
      if ((round == 0u || beats(previous, next)) && beats(next, best)) { best = next; }
    }
    bests[thread] = best;
    for (var half = group_size.x / 2u; half > 0u; half /= 2u) {
      workgroupBarrier();
      if (thread < half && beats(bests[thread + half], bests[thread])) { bests[thread] = bests[thread + half]; }
    }
    workgroupBarrier();
    previous = bests[0];
    workgroupBarrier();
    if (thread == 0u) { store(tile, round, previous); }
  }
}
)";

inline const std::string from_input = R"(
fn candidates(tile: vec3u) -> DpSpan { return dp_tile_items(tile.y, PER_SPLIT, LENGTH); }
fn candidate(row: u32, i: u32) -> Candidate { return Candidate(input[row * LENGTH + i], i); }
)";

inline const std::string from_partials = R"(
fn candidates(tile: vec3u) -> DpSpan { return DpSpan(tile.x * SPLITS * TOP, SPLITS * TOP); }
fn candidate(row: u32, i: u32) -> Candidate { return Candidate(partial_values[i], partial_indices[i]); }
)";

inline const std::string to_partials = R"(
fn store(tile: vec3u, round: u32, best: Candidate) {
  partial_values[(tile.x * SPLITS + tile.y) * TOP + round] = best.value;
  partial_indices[(tile.x * SPLITS + tile.y) * TOP + round] = best.index;
}
)";

inline const std::string to_results = R"(
fn store(tile: vec3u, round: u32, best: Candidate) {
  values[tile.x * TOP + round] = best.value;
  indices[tile.x * TOP + round] = best.index;
}
)";

/// All the kernels, by the names that their launches carry.
inline Sources kernels() {
  return {{"gather", gather},
          {"linear", linear},
          {"rms_norm", rms_norm},
          {"rope", rope},
          {"scatter_rows", scatter_rows},
          {"gather_rows", gather_rows},
          {"swiglu", swiglu},
          {"attention", attend + store_output},
          {"split_attention", attend + store_partials},
          {"combine_attention", attention_combine},
          {"reduce", top_k + from_input + to_results},
          {"split", top_k + from_input + to_partials},
          {"combine", top_k + from_partials + to_results}};
}

}  // namespace llm
