// Three ways to get wrong numbers from a right grid, each beside its cure.
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/ops/reduce.hpp>
#include <set>

#include "gemm_kernel.hpp"
#include "half.hpp"
#include "noise.hpp"

namespace {

constexpr dp::DispatchSizePolicy<std::int32_t> policy{dp::devices::h100};

/// A kernel that loads whole tiles, and pads the last one with the planned fill or with zeros.
float row_max(std::vector<float> row, bool planned_fill) {
  const dp::ReducePlan plan =
      accepted(dp::plan_reduce(policy, {1, row.size(), dp::ReduceOp::maximum}));
  for (const dp::ReducePass& pass : plan) {
    const auto bits = static_cast<std::uint32_t>(planned_fill ? pass.fill_bits : 0);
    float fill = 0;
    std::memcpy(&fill, &bits, sizeof fill);
    std::vector<float> partials(pass.output_length);
    dp::for_each_tile(pass[0].launch, [&](dp::Span<> x, dp::Span<>, dp::Span<>) {
      std::vector<float> tile(plan.tile, fill);
      std::copy_n(&row[x.first], x.count, tile.begin());
      partials[x.first / plan.tile] = *std::max_element(tile.begin(), tile.end());
    });
    row = partials;
  }
  return row[0];
}

void zero_padding() {
  const std::vector<float> row = noise(1, 5000, -9, -1);
  const float wanted = *std::max_element(row.begin(), row.end());
  const float trap = row_max(row, false);
  const float cure = row_max(row, true);
  std::printf("The max of a negative row is %g.\n", wanted);
  std::printf("  Trap: padded with zeros, it is %g.\n", trap);
  std::printf("  Cure: padded with the plan's fill_bits, it is %g.\n", cure);
  expect(trap != wanted && cure == wanted, "only the planned fill leaves a max unchanged");
}

/// How many different outputs ten runs of one split GEMM give.
std::size_t distinct_outputs(dp::ReductionOrder reduction) {
  dp::GemmRequest request = fp32_gemm(4, 8, 1024);
  request.reduction = reduction;
  request.split_k = 8;
  const std::vector<float> a = noise(1, 4 * 1024);
  const std::vector<float> b = noise(2, 8 * 1024);
  CpuGemm gemm{policy, request, cpu_kernel(16, 16, 32)};
  std::set<std::vector<float>> outputs;
  for (std::uint32_t seed = 0; seed < 10; ++seed) {
    outputs.insert(gemm.run(a, b, seed));
  }
  return outputs.size();
}

void atomic_split() {
  const std::size_t trap = distinct_outputs(dp::ReductionOrder::atomic);
  const std::size_t cure = distinct_outputs(dp::ReductionOrder::ordered);
  std::puts("A GEMM with K in 8 slices runs ten times.");
  std::printf("  Trap: ReductionOrder::atomic gives %zu different outputs.\n", trap);
  std::printf("  Cure: ReductionOrder::ordered gives %zu.\n", cure);
  expect(trap > 1 && cure == 1, "only an ordered split repeats");
}

/// The nearest number of `digits` significant bits, ties to even, in exact integer arithmetic.
std::int64_t rounded_once(std::int64_t n, int digits) {
  std::int64_t unit = 1;
  while (n >= unit << digits) {
    unit *= 2;
  }
  const std::int64_t rest = n % unit;
  const bool up = 2 * rest > unit || (2 * rest == unit && n / unit % 2 == 1);
  return n - rest + (up ? unit : 0);
}

/// The hardware's conversion from fp32 to bf16, and back.
std::int64_t through_bf16(float x) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  bits = (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
  std::memcpy(&x, &bits, sizeof x);
  return static_cast<std::int64_t>(x);
}

/// An fp32 for n >= 0 that is safe to round again: it drops the bits that fp32 might not hold, and
/// keeps in its last bit whether any was set. So it is a tie only if n is.
float rounded_to_odd(std::int32_t n) {
  if (n < 1 << 24 || n % 128 == 0) return static_cast<float>(n);
  return static_cast<float>(n / 128 * 128 | 128);
}

void cast_through_fp32() {
  // FP16 overflows long before fp32 starts to round, at 2^24, so only one rounding counts.
  for (std::int32_t n = 0; n < 65520; ++n) {
    const float cast = from_fp16(to_fp16(static_cast<float>(n)));
    expect(static_cast<std::int64_t>(cast) == rounded_once(n, 11), "int32 to fp16 is exact");
  }
  std::int32_t first = 1 << 24;
  while (through_bf16(static_cast<float>(first)) == rounded_once(first, 8)) {
    ++first;
  }
  std::puts("A cast of int32 through fp32 rounds twice. To fp16 that does no harm.");
  std::printf("  Trap: to bf16 it first does at %d, which gives %.0f.\n", first,
              static_cast<double>(through_bf16(static_cast<float>(first))));
  std::printf("  Cure: round to odd first, which gives the nearest, %.0f.\n",
              static_cast<double>(through_bf16(rounded_to_odd(first))));
  expect(first == 16842753, "the first wrong cast is one past the first tie above 2^24");

  // Around every bf16 value and every tie from 2^24 on.
  for (std::int64_t point = 1 << 24; point < INT32_MAX; point += 1 << 16) {
    for (const int step : {-128, -1, 0, 1, 128}) {
      const auto n = static_cast<std::int32_t>(point + step);
      expect(through_bf16(rounded_to_odd(n)) == rounded_once(n, 8), "rounding to odd is exact");
    }
  }
}

}  // namespace

int main() {
  zero_padding();
  atomic_split();
  cast_through_fp32();
}
