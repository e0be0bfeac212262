// C = A B^T in fp32, as a GPU would run a plan with `GemmGrid::flat`: group by group, in any order.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <dispatchplan/launch/walk.hpp>
#include <dispatchplan/ops/gemm/plan.hpp>
#include <random>
#include <vector>

#include "check.hpp"

namespace dp = dispatchplan;
using std::uint64_t;

/// A request for contiguous fp32 matrices, from a host that runs the kernel "zero".
inline dp::GemmRequest fp32_gemm(uint64_t m, uint64_t n, uint64_t k, uint64_t batch = 1) {
  const dp::GemmOperand fp32{dp::ElementType::fp32};
  dp::GemmRequest request{m, n, k};
  request.batch = batch;
  request.a = request.b = request.c = fp32;
  request.has_zero_kernel = true;
  return request;
}

/// Describes the kernel below with these tiles. It keeps the strides of the whole matrices.
constexpr dp::GemmKernel cpu_kernel(uint64_t tile_m, uint64_t tile_n, uint64_t tile_k) {
  dp::GemmKernel kernel{tile_m, tile_n, tile_k};
  kernel.takes_strides = true;
  return kernel;
}

/// A planned `fp32_gemm`, and its buffers.
class CpuGemm {
 public:
  CpuGemm(const dp::Policy& policy, const dp::GemmRequest& request, const dp::GemmKernel& kernel)
      : plan(accepted(dp::plan_gemm(policy, request, kernel))),
        request_(request),
        kernel_(kernel) {}

  const dp::GemmPlan plan;

  /// Gives C. The seed stands for the GPU's scheduler: it decides the order of the groups.
  std::vector<float> run(const std::vector<float>& a, const std::vector<float>& b,
                         std::uint32_t seed = 0) {
    std::mt19937 scheduler{seed};
    c_.assign(request_.batch.value() * m_ * n_, NAN);
    for (const dp::GemmPiece& piece : plan) {
      workspace_.assign(plan.workspace_bytes / sizeof(float), NAN);
      for_each_element(piece.zero, [&](uint64_t i) { c(piece, i) = 0; });
      std::vector<dp::Xyz<uint64_t>> ids;
      dp::for_each_tile(piece.launch, [&](dp::Span<> x, dp::Span<> y, dp::Span<> z) {
        ids.push_back({x.first, y.first, z.first});
      });
      std::shuffle(ids.begin(), ids.end(), scheduler);
      for (const auto& id : ids) {
        multiply_tile(piece, id, a.data() + piece.a_offset_elements,
                      b.data() + piece.b_offset_elements);
      }
      for_each_element(piece.sum, [&](uint64_t i) { c(piece, i) = sum(piece, i); });
    }
    return c_;
  }

 private:
  /// Runs a kernel whose items are the elements of a piece of C, if the plan has that kernel.
  template <class Compute>
  static void for_each_element(const dp::Dispatch& dispatch, const Compute& compute) {
    for (const dp::Launch& launch : dispatch) {
      dp::for_each_tile(launch, [&](dp::Span<> x, dp::Span<>, dp::Span<>) {
        for (uint64_t i = x.first; i < x.first + x.count; ++i) {
          compute(i);
        }
      });
    }
  }

  /// The main kernel: one tile, K slice and batch entry.
  void multiply_tile(const dp::GemmPiece& piece, const dp::Xyz<uint64_t>& id, const float* a,
                     const float* b) {
    constexpr uint64_t band = 3;
    const auto tile = dp::grouped_tile(id.x, piece.tiles_m, piece.tiles_n, band);
    const dp::Span<> rows = dp::tile_items(tile.m, kernel_.tile_m.value(), piece.m.count);
    const dp::Span<> columns = dp::tile_items(tile.n, kernel_.tile_n.value(), piece.n.count);
    for (uint64_t row = rows.first; row < rows.first + rows.count; ++row) {
      for (uint64_t column = columns.first; column < columns.first + columns.count; ++column) {
        const float value =
            dot(a + (id.z * m_ + row) * k_, b + (id.z * n_ + column) * k_, plan.k_slice(id.y));
        if (!piece.zero.empty()) {
          c(piece, id.z, row, column) += value;  // An atomic add.
        } else if (piece.sum.empty()) {
          c(piece, id.z, row, column) = value;
        } else {
          const uint64_t matrix = id.y * piece.batch.count + id.z;
          workspace_.at((matrix * piece.m.count + row) * piece.n.count + column) = value;
        }
      }
    }
  }

  /// Step by step, like a matrix unit, so the rounding depends on `tile_k` too.
  [[nodiscard]] float dot(const float* a, const float* b, dp::Span<> slice) const {
    const uint64_t end = slice.first + slice.count;
    float total = 0;
    for (uint64_t i = slice.first; i < end;) {
      float step = 0;
      for (const uint64_t stop = std::min(end, i + kernel_.tile_k.value()); i < stop; ++i) {
        step += a[i] * b[i];
      }
      total += step;
    }
    return total;
  }

  /// Adds the partials of a piece's element i, in the order of their slices.
  [[nodiscard]] float sum(const dp::GemmPiece& piece, uint64_t i) const {
    const uint64_t per_slice = piece.batch.count * piece.m.count * piece.n.count;
    float total = 0;
    for (uint64_t slice = 0; slice < plan.split_k; ++slice) {
      total += workspace_.at(slice * per_slice + i);
    }
    return total;
  }

  /// A piece's element i, counted flat.
  float& c(const dp::GemmPiece& piece, uint64_t i) {
    const uint64_t row = i / piece.n.count;
    return c(piece, row / piece.m.count, row % piece.m.count, i % piece.n.count);
  }

  /// A piece moves the pointer, and keeps the strides.
  float& c(const dp::GemmPiece& piece, uint64_t entry, uint64_t row, uint64_t column) {
    return c_.at(piece.c_offset_elements + (entry * m_ + row) * n_ + column);
  }

  dp::GemmRequest request_;
  dp::GemmKernel kernel_;
  uint64_t m_ = request_.m.value();
  uint64_t n_ = request_.n.value();
  uint64_t k_ = request_.k.value();
  std::vector<float> c_;
  std::vector<float> workspace_;
};

/// Whether `part` has the bits of the start of `whole`.
inline bool same_bits(const std::vector<float>& part, const std::vector<float>& whole) {
  return part.size() <= whole.size() &&
         std::memcmp(part.data(), whole.data(), part.size() * sizeof(float)) == 0;
}
