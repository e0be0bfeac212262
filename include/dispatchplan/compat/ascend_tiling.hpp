// For running another project's kernel on this library's plans: converts a chunked plan into the
// tiling struct that MindSpore Lite's ChunkGatedDeltaRule kernel reads. That kernel is built only
// for the Ascend 310P. The 910B has a separate operator, which this header does not describe.
#pragma once

#include <cstring>

#include "../ops/chunked/ascend.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The tiling data that the Ascend kernel reads: sixteen 4-byte fields, in the kernel's order. The
/// layout is frozen, because compiled kernels read it as raw bytes.
struct AscendTilingData {
  /// The cores launched: the plan's `block_dim`. MindSpore Lite's host stores the device's core
  /// count here instead, but its kernel never reads the field.
  uint32_t vector_core_num = 0;
  uint32_t ub_cal_size = 0;    ///< The bytes of the unified buffer.
  uint32_t ub_rest_bytes = 0;  ///< The bytes of the unified buffer, less the output queue.
  uint32_t t = 0;              ///< The tokens of all sequences together.
  uint32_t hqk = 0;            ///< The heads of Q and K.
  uint32_t dk = 0;             ///< The elements of one head's key or query.
  uint32_t hv = 0;             ///< The heads of V.
  uint32_t dv = 0;             ///< The elements of one head's value.
  uint32_t chunk_size = 0;     ///< The tokens of a chunk, always 64 from MindSpore Lite's host.
  uint32_t num_chunks = 0;     ///< The chunks that all tokens would fill as one sequence.
  uint32_t b = 0;              ///< The number of sequences.
  uint32_t pad_size = 0;       ///< The tokens of padding that fill up the last of `num_chunks`.
  uint32_t has_gamma = 0;      ///< The flag, 0 or 1, that says whether gates are given.
  float scale_value = 0;       ///< The factor that the kernel multiplies the queries by.
  uint32_t v_step = 0;         ///< The columns of V that a core computes at a time.
  uint32_t debug = 0;          ///< The operator's debug flag, 0 or 1.
};
static_assert(sizeof(AscendTilingData) == 64);

/// The fields of `AscendTilingData` that come from the operator's attributes, and not from a plan.
struct AscendAttributes {
  float scale = 1;         ///< The factor for the queries, usually 1 / sqrt(dk).
  bool has_gamma = false;  ///< Whether gates are given. Without them the state does not decay.
  bool debug = false;      ///< Whether to set the tiling struct's debug flag.
};

/// Fills the struct that the Ascend kernel reads, from a plan and the operator's attributes. If a
/// number does not fit its 32-bit field, the refusal names that field.
constexpr Result<AscendTilingData> to_tiling_data(const AscendTiling& plan,
                                                  const AscendAttributes& attributes) noexcept {
  Checks checks;
  const auto field = [&](const char* name, uint64_t value) {
    return checks.narrow<uint32_t>(name, value);
  };
  AscendTilingData data;
  data.vector_core_num = field("tiling field vectorCoreNum", plan.block_dim);
  data.ub_cal_size = field("tiling field ubCalSize", plan.buffer_bytes);
  data.ub_rest_bytes = field("tiling field ubRestBytes", plan.rest_bytes);
  data.t = field("tiling field t", plan.dims.tokens);
  data.hqk = field("tiling field hqk", plan.dims.key_heads);
  data.dk = field("tiling field dk", plan.dims.dk);
  data.hv = field("tiling field hv", plan.dims.value_heads);
  data.dv = field("tiling field dv", plan.dims.dv);
  data.chunk_size = field("tiling field chunkSize", plan.dims.chunk);
  data.num_chunks = field("tiling field numChunks", plan.num_chunks);
  data.b = field("tiling field b", plan.dims.batch);
  data.pad_size = field("tiling field padSize", plan.pad_size);
  data.has_gamma = attributes.has_gamma ? 1 : 0;
  data.scale_value = attributes.scale;
  data.v_step = field("tiling field vStep", plan.v_step);
  data.debug = attributes.debug ? 1 : 0;
  return checks.result(data);
}

/// Copies the struct to the start of a caller's buffer. A null or short buffer is refused, and left
/// untouched.
inline Result<> write_tiling_data(const AscendTilingData& data, void* buffer, Size bytes) noexcept {
  Checks checks;
  checks.storage("tiling buffer bytes", buffer, bytes, sizeof data);
  if (buffer != nullptr && checks.ok()) std::memcpy(buffer, &data, sizeof data);
  return checks.result();
}

DISPATCHPLAN_END_NAMESPACE
