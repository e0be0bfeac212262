// An int4 embedding lookup in CUDA, with fp16 output. The kernel calls the library's own map.
#pragma once

#include <cuda_fp16.h>

#include "../table.hpp"
#include "device.cuh"

/// N values that move in as few loads or stores as possible.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T at[N];
};

/// A thread computes N consecutive elements, which lie within one block.
template <int N>
__global__ void gather(dp::GatherMap<uint32_t> map, uint32_t extent, const uint8_t* codes,
                       const half* scales, const int32_t* indices, half* output) {
  const auto items = dp::tile_items(blockIdx.x, blockDim.x * N, extent);
  if (threadIdx.x * N >= items.count) return;
  const uint32_t first = items.first + threadIdx.x * N;
  const auto position = dp::gather_position(map, first);
  const auto row = dp::gather_row(map, indices[position.token]);
  if (row.action == dp::RowAction::skip) return;

  Vector<half, N> values = {};  // An index out of range gives zeros.
  if (row.action == dp::RowAction::copy) {
    const auto source = dp::gather_source(map, position, row.row);
    const float scale = scales[source.scale];
    const auto bytes =
        *reinterpret_cast<const Vector<uint8_t, (N + 1) / 2>*>(codes + source.code.byte);
    for (int i = 0; i < N; ++i) {
      const int bits = bytes.at[i / 2] >> (N == 1 ? source.code.shift : i % 2 * 4) & 15;
      values.at[i] = static_cast<float>((bits ^ 8) - 8) * scale;
    }
  }
  *reinterpret_cast<Vector<half, N>*>(output + first) = values;
}

class Embedding {
 public:
  /// Uploads a table that has no zero points.
  explicit Embedding(const Table& table) : table_(table) {
    const dp::GatherPlan sizes = plan(1);
    codes_ = gpu::upload(generate(Table::codes, 0, sizes.data.bytes));
    scales_ = gpu::upload(
        generate([](uint64_t i) { return half{Table::scale(i)}; }, 0, sizes.scales.bytes));
  }

  /// The planner chooses what is left out. Under `Split` it cuts whatever is past 32 bits.
  dp::GatherPlan plan(uint64_t tokens, dp::OptionalSize per_thread = {},
                      dp::OptionalSize group_size = {}) const {
    dp::GatherRequest request{{table_.rows, table_.length}, {tokens}};
    request.format = dp::formats::onnx_4bit(Table::block);
    request.elements_per_thread = per_thread;
    request.group_size = group_size;
    return planned(dp::plan_gather(policy_, request));
  }

  /// Enqueues the lookup. Both pointers are the device's.
  void look_up(const dp::GatherPlan& lookup, const int32_t* indices, half* output,
               cudaStream_t stream = nullptr) const {
    const auto kernel = kernel_for(lookup.elements_per_thread);
    for (const dp::GatherPass& pass : lookup) {
      const dp::Launch launch = pass.dispatch[0];  // A kernel that takes no base gets only one.
      kernel<<<gpu::dim(launch.groups), gpu::dim(launch.group_size), 0, stream>>>(
          dp::as_index<uint32_t>(pass.map), dp::as_index<uint32_t>(launch.extent).x,
          reinterpret_cast<const uint8_t*>(codes_.get()) + pass.data.offset_bytes,
          scales_.get() + pass.scales.offset_bytes / sizeof(half),
          indices + pass.indices.offset_bytes / sizeof(int32_t),
          output + pass.output.offset_bytes / sizeof(half));
    }
  }

 private:
  static decltype(&gather<1>) kernel_for(uint64_t per_thread) {
    switch (per_thread) {
      case 1: return gather<1>;
      case 2: return gather<2>;
      case 4: return gather<4>;
      case 8: return gather<8>;
      case 16: return gather<16>;
      case 32: return gather<32>;
      default: throw std::runtime_error("no kernel has that many elements per thread");
    }
  }

  Table table_;
  dp::DispatchSizePolicy<uint32_t, dp::Split> policy_{gpu::limits()};
  gpu::Array<uint32_t> codes_{nullptr, cudaFree};
  gpu::Array<half> scales_{nullptr, cudaFree};
};
