// Runs GEMMs from their plans alone: that they are right, and which of them repeat bit for bit.
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>

#include "gemm_kernel.hpp"
#include "noise.hpp"

namespace {

using Policy = dp::DispatchSizePolicy<std::int32_t, dp::Split>;
using dp::ReductionOrder;

constexpr Policy h100{dp::devices::h100};
// With so few groups per launch, even small problems come in pieces.
constexpr Policy cramped{dp::lowered(dp::devices::h100, &dp::Limits::max_total_groups, 16)};
constexpr dp::GemmKernel small_kernel = cpu_kernel(8, 4, 16);

/// Runs a request, and holds it against three plain loops. Gives the number of pieces.
uint64_t check_product(const dp::Policy& policy, const dp::GemmRequest& request) {
  const uint64_t m = request.m.value();
  const uint64_t n = request.n.value();
  const uint64_t k = request.k.value();
  const uint64_t batch = request.batch.value();
  const std::vector<float> a = noise(1, batch * m * k);
  const std::vector<float> b = noise(2, batch * n * k);
  CpuGemm gemm{policy, request, small_kernel};
  const std::vector<float> c = gemm.run(a, b);
  for (uint64_t row = 0; row < batch * m; ++row) {
    for (uint64_t column = 0; column < n; ++column) {
      double wanted = 0;
      for (uint64_t i = 0; i < k; ++i) {
        wanted += double{a[row * k + i]} * b[(row / m * n + column) * k + i];
      }
      expect(std::fabs(c[row * n + column] - wanted) < 1e-5, "C equals the plain product");
    }
  }
  return gemm.plan.size();
}

void ragged_shapes() {
  const dp::GemmRequest shapes[] = {
      fp32_gemm(1, 1, 1),   fp32_gemm(8, 4, 16),    fp32_gemm(57, 13, 100),
      fp32_gemm(3, 70, 49), fp32_gemm(9, 5, 33, 7), fp32_gemm(35, 17, 0, 2),
      fp32_gemm(0, 5, 16),  fp32_gemm(5, 5, 16, 0),
  };
  int plans = 0;
  int in_pieces = 0;
  for (dp::GemmRequest request : shapes) {
    for (const ReductionOrder reduction :
         {ReductionOrder::none, ReductionOrder::atomic, ReductionOrder::ordered}) {
      request.reduction = reduction;
      request.split_k = reduction == ReductionOrder::none ? 1 : 3;
      for (const Policy& policy : {h100, cramped}) {
        in_pieces += check_product(policy, request) > 1 ? 1 : 0;
        ++plans;
      }
    }
  }
  expect(in_pieces > 0, "some plans come in pieces");
  std::printf("Ragged shapes, K = 0 and skips: %d plans are right, %d of them in pieces.\n", plans,
              in_pieces);
}

void shuffled_groups() {
  dp::GemmRequest request = fp32_gemm(27, 10, 200);
  request.reduction = ReductionOrder::ordered;
  request.split_k = 5;
  const std::vector<float> a = noise(1, 27 * 200);
  const std::vector<float> b = noise(2, 10 * 200);
  const std::vector<float> first = CpuGemm{h100, request, small_kernel}.run(a, b);
  constexpr std::uint32_t runs = 10;
  for (std::uint32_t seed = 1; seed <= runs; ++seed) {
    CpuGemm gemm{seed % 2 == 0 ? h100 : cramped, request, small_kernel};
    expect(same_bits(gemm.run(a, b, seed), first), "an ordered split repeats bit for bit");
  }
  std::printf("Ordered split-K: the same bits under %u orders of the groups.\n", runs);
}

struct Sweep {
  int differing = 0;  // Batches whose rows have other bits than in the largest.
  int split = 0;
  int in_pieces = 0;
};

/// Chooses a kernel and a split for each M, as an engine would, and runs the first M rows of one A.
Sweep sweep_batches(const char* title, dp::Limits limits, ReductionOrder reduction,
                    dp::OptionalSize max_workspace_bytes = {}) {
  constexpr uint64_t batches[] = {600, 257, 129, 128, 65, 64, 33, 17, 16, 8, 7, 3, 2, 1};
  constexpr uint64_t n = 3;
  constexpr uint64_t k = 2048;
  static const std::vector<float> a = noise(1, batches[0] * k);
  static const std::vector<float> b = noise(2, n * k);
  const dp::GemmKernels kernels = {cpu_kernel(16, 16, 32), cpu_kernel(32, 16, 16)};
  limits.cores = 8;  // A small card, so that large batches want fewer slices than small ones.
  const Policy policy{limits};

  Sweep sweep;
  std::vector<float> largest;
  for (const uint64_t m : batches) {
    dp::GemmRequest request = fp32_gemm(m, n, k);
    request.reduction = reduction;
    request.max_workspace_bytes = max_workspace_bytes;
    const dp::GemmChoice choice = accepted(dp::choose_gemm(policy, request, kernels));
    request.split_k = choice.split_k;
    CpuGemm gemm{policy, request, choice.kernel};
    const std::vector<float> c = gemm.run(a, b, static_cast<std::uint32_t>(m));
    if (largest.empty()) largest = c;
    sweep.differing += same_bits(c, largest) ? 0 : 1;
    sweep.split += choice.split_k > 1 ? 1 : 0;
    sweep.in_pieces += gemm.plan.size() > 1 ? 1 : 0;
  }
  std::printf("%-35s of %zu batches, %2d differ, %2d split K, %2d are in pieces.\n", title,
              std::size(batches), sweep.differing, sweep.split, sweep.in_pieces);
  return sweep;
}

void batch_invariance() {
  const Sweep unbound = sweep_batches("Chosen for each M:", h100.limits(), ReductionOrder::ordered);
  expect(unbound.differing > 0, "a row's bits depend on its batch if the choice does");

  const ReductionOrder invariant = ReductionOrder::batch_invariant;
  const Sweep whole = sweep_batches("Batch-invariant:", h100.limits(), invariant);
  const Sweep capped =
      sweep_batches("The same, in 8 KiB of workspace:", h100.limits(), invariant, 8192);
  const Sweep cut =
      sweep_batches("The same, with 16 groups a launch:", cramped.limits(), invariant);
  for (const Sweep& sweep : {whole, capped, cut}) {
    expect(sweep.differing == 0 && sweep.split > 0, "split rows have the same bits for every M");
  }
  expect(capped.in_pieces > 0 && cut.in_pieces > 0, "the limits make pieces, not fewer slices");
}

}  // namespace

int main() {
  ragged_shapes();
  shuffled_groups();
  batch_invariance();
}
