// The tiling struct of MindSpore Lite's ChunkGatedDeltaRule kernel.
#pragma once

#include <cstring>

#include "../ops/chunked/ascend.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The tiling data that the Ascend kernel reads: sixteen 4-byte fields, in the kernel's order. The
/// layout is frozen, because compiled kernels read it as raw bytes.
struct AscendTilingData {
  uint32_t vector_core_num = 0;  ///< The cores launched: the plan's `block_dim`.
  uint32_t ub_cal_size = 0;
  uint32_t ub_rest_bytes = 0;
  uint32_t t = 0;
  uint32_t hqk = 0;
  uint32_t dk = 0;
  uint32_t hv = 0;
  uint32_t dv = 0;
  uint32_t chunk_size = 0;
  uint32_t num_chunks = 0;
  uint32_t b = 0;
  uint32_t pad_size = 0;
  uint32_t has_gamma = 0;
  float scale_value = 0;
  uint32_t v_step = 0;
  uint32_t debug = 0;
};
static_assert(sizeof(AscendTilingData) == 64);

/// The fields that are the operator's attributes, and no part of a plan.
struct AscendAttributes {
  float scale = 1;
  bool has_gamma = false;
  bool debug = false;
};

/// The tiling struct of a plan. A number that its field cannot hold is refused by the field's name.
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

/// Copies the struct to the start of a caller's buffer. A null or short one is refused, untouched.
inline Result<> write_tiling_data(const AscendTilingData& data, void* buffer, Size bytes) noexcept {
  Checks checks;
  checks.storage("tiling buffer bytes", buffer, bytes, sizeof data);
  if (buffer != nullptr && checks.ok()) std::memcpy(buffer, &data, sizeof data);
  return checks.result();
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
