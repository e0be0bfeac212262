// C = A B^T with more than 2^31 elements in C, by a kernel that indexes with int. Without `Split`
// the plan is refused; with it, the same kernel runs on pieces.
#include <cinttypes>
#include <numeric>

#include "../table.hpp"
#include "device.cuh"

namespace {

constexpr int tile = 64;
constexpr int threads = 256;

__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k, int ldc,
                     int tiles_m, int tiles_n) {
  const auto at = dp::grouped_tile<int>(blockIdx.x, tiles_m, tiles_n, 8);
  const auto rows = dp::tile_items(at.m, tile, m);
  const auto columns = dp::tile_items(at.n, tile, n);
  for (int i = threadIdx.x; i < rows.count * columns.count; i += threads) {
    const int row = rows.first + i / columns.count;
    const int column = columns.first + i % columns.count;
    float sum = 0;
    for (int j = 0; j < k; ++j) {
      sum += a[row * k + j] * b[column * k + j];
    }
    c[row * ldc + column] = sum;
  }
}

void run() {
  constexpr int64_t m = 50001;
  constexpr int64_t n = 45003;
  constexpr int64_t k = 5;
  static_assert(m * n > int64_t{1} << 31);
  dp::GemmRequest request{m, n, k};
  request.a.type = request.b.type = request.c.type = dp::ElementType::fp32;
  dp::GemmKernel kernel{tile, tile, /*tile_k=*/1, /*stages=*/1, threads};
  kernel.takes_strides = true;  // It takes `ldc` apart from `n`.

  const auto whole = dp::plan_gemm(dp::DispatchSizePolicy<int>{gpu::limits()}, request, kernel);
  ensure(whole.error().code == dp::ErrorCode::index_limit, "one launch must be refused");
  std::printf("without Split: %s\n", dp::message(whole.error()).c_str());

  // Small integers, so that every sum is exact.
  const auto a = generate([](uint64_t i) { return noise(2 * i) % 256 - 128.0F; }, 0, m * k * 4);
  const auto b = generate([](uint64_t i) { return noise(2 * i + 1) % 256 - 128.0F; }, 0, n * k * 4);
  const auto device_a = gpu::upload(a);
  const auto device_b = gpu::upload(b);
  const auto c = gpu::filled<float>(m * n, 0xff);  // NaN.
  const dp::DispatchSizePolicy<int, dp::Split> policy{gpu::limits()};
  for (const dp::GemmPiece& piece : planned(dp::plan_gemm(policy, request, kernel))) {
    gemm<<<gpu::dim(piece.launch.groups), gpu::dim(piece.launch.group_size)>>>(
        device_a.get() + piece.a_offset_elements, device_b.get() + piece.b_offset_elements,
        c.get() + piece.c_offset_elements, piece.m.count, piece.n.count, k, n, piece.tiles_m,
        piece.tiles_n);
    std::printf("piece of %" PRIu64 " x %" PRIu64 " at element %" PRIu64 "\n", piece.m.count,
                piece.n.count, piece.c_offset_elements);
  }

  for (int64_t row = 0; row < m; ++row) {
    const std::vector<float> got = gpu::download(c.get() + row * n, n);
    for (int64_t column = 0; column < n; ++column) {
      const float sum = std::inner_product(&a[row * k], &a[row * k] + k, &b[column * k], 0.0F);
      ensure(got[column] == sum, "wrong value");
    }
  }
  std::printf("all %" PRId64 " elements are right\n", m * n);
}

}  // namespace

int main() { return exit_code_of(run); }
