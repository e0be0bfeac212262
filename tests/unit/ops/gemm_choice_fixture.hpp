// Kernels, requests and seeded draws for the tests of the GEMM choice.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/text/gemm_choice.hpp>
#include <random>
#include <tuple>
#include <vector>

namespace choice_test {

using namespace dispatchplan;

constexpr Policy h100{devices::h100, IndexWidth::i64};
constexpr GemmChoiceOptions on_h100{{gemm_rates::h100}};
constexpr GemmChoiceOptions on_unknown{{gemm_rates::assumed}};

// Kernels of the sweep, as compiled for bf16.
constexpr GemmKernel thin = {16, 32, 128, 4, 64, 64, 36864};
constexpr GemmKernel medium = {64, 64, 128, 4, 128, 92, 131072};
constexpr GemmKernel square = {128, 128, 64, 3, 128, 200, 98304};
constexpr GemmKernel wide = {128, 256, 64, 3, 256, 183, 147456};
constexpr GemmKernel tall = {256, 128, 64, 4, 256, 194, 196608};
constexpr GemmKernels swept = {thin, medium, square, wide, tall};

constexpr GemmRequest ordered(Size m, Size n, Size k) {
  GemmRequest request{m, n, k};
  request.reduction = ReductionOrder::ordered;
  request.partial_type = ElementType::fp32;
  request.has_zero_kernel = true;
  return request;
}

constexpr GemmRequest with_split(GemmRequest request, Size split) {
  request.split_k = split;
  return request;
}

template <class T>
std::tuple<ErrorCode, std::string, int64_t, int64_t> fault(const Result<T>& result) {
  const Error& error = result.error();
  return {error.code, error.quantity, error.value, error.limit};
}

inline auto fault(ErrorCode code, const char* quantity, int64_t value, int64_t limit) {
  return fault(Result<>{Error{code, quantity, value, limit}});
}

inline double real(uint64_t n) { return static_cast<double>(n); }
inline double real(Size n) { return real(n.value()); }

/// The symbols of the formulas in bench/gemm/README.md that a request and a kernel give.
struct Symbols {
  double m, n, k, batch;
  double a, b, c, partial;  ///< The bytes of one element of each.
  double tile_m, tile_n, tile_k;
};

inline Symbols symbols(const GemmRequest& request, const GemmKernel& kernel) {
  const auto bytes = [](ElementType type) { return bits_of(type) / 8.0; };
  return {real(request.m),       real(request.n),
          real(request.k),       real(request.batch),
          bytes(request.a.type), bytes(request.b.type),
          bytes(request.c.type), bytes(request.partial_type),
          real(kernel.tile_m),   real(kernel.tile_n),
          real(kernel.tile_k)};
}

class Draw {
 public:
  explicit Draw(uint64_t seed) : engine_(seed) {}

  uint64_t below(uint64_t end) { return engine_() % end; }

  template <class T>
  T one(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }

  uint64_t of(std::initializer_list<uint64_t> values) { return one(values); }

  /// From 1 to 2^bits, and small as often as large.
  uint64_t size(uint64_t bits) { return 1 + below(uint64_t{1} << below(bits + 1)); }

  ElementType type() {
    return one({ElementType::i4, ElementType::fp8_e4m3, ElementType::bf16, ElementType::fp32});
  }

  GemmKernel kernel() {
    return {of({8, 16, 48, 63, 64, 128, 256}),
            of({16, 32, 64, 128, 256}),
            of({16, 24, 64, 256}),
            1 + below(5),
            of({32, 64, 128, 129, 256}),
            of({0, 64, 200}),
            of({0, 4096, 16384, 49152, 131072, 300000})};
  }

  /// A kernel that states its schedule, and all else that a kernel can state.
  GemmKernel scheduled_kernel() {
    GemmKernel drawn = kernel();
    drawn.schedule =
        one({GemmSchedule::multistage, GemmSchedule::pingpong, GemmSchedule::cooperative});
    drawn.split = one({GemmSplit::none, GemmSplit::serial, GemmSplit::parallel});
    drawn.swap_ab = below(3) == 0;
    drawn.cluster_m = of({1, 1, 1, 2});
    drawn.cluster_n = of({1, 1, 1, 3});
    return drawn;
  }

  GemmRequest request() {
    GemmRequest request = ordered(size(13), 8 * size(12), 8 * size(12));
    request.batch = of({1, 1, 2, 7});
    request.a.type = type();
    request.b.type = type();
    request.c.type = type();
    request.partial_type = type();
    request.quant_block = of({1, 1, 32, 96, 512});
    return request;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace choice_test
