// The choice among the 26 kernels of gemm/sweep.py and among 21 of CUTLASS's, with every check, on
// a mix of shapes.
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>

#include "harness.hpp"

namespace {

namespace dp = dispatchplan;

struct Job {
  const dp::Policy* policy;
  const dp::GemmKernels* kernels;
  dp::GemmChoiceOptions options;
  dp::GemmRequest request;
};

constexpr dp::DispatchSizePolicy<std::int32_t> h100{dp::devices::h100};

constexpr dp::GemmKernels triton = {
    {16, 32, 128, 4, 64, 64, 36864},     {16, 32, 256, 4, 64, 96, 73728},
    {16, 64, 128, 4, 128, 64, 61440},    {16, 64, 256, 3, 128, 96, 81920},
    {16, 128, 128, 4, 128, 96, 110592},  {16, 256, 64, 4, 128, 136, 104448},
    {32, 32, 128, 4, 128, 56, 49152},    {32, 64, 128, 4, 128, 80, 73728},
    {32, 128, 64, 4, 128, 96, 61440},    {32, 128, 128, 4, 128, 126, 122880},
    {64, 32, 128, 5, 128, 61, 122880},   {64, 64, 64, 4, 128, 72, 65536},
    {64, 64, 128, 4, 128, 92, 131072},   {64, 128, 64, 4, 128, 120, 98304},
    {64, 128, 128, 4, 128, 154, 196608}, {64, 256, 64, 4, 256, 114, 163840},
    {128, 32, 128, 4, 128, 92, 163840},  {128, 64, 64, 4, 128, 128, 98304},
    {128, 64, 128, 4, 128, 144, 196608}, {128, 128, 32, 4, 128, 184, 65536},
    {128, 128, 64, 3, 128, 200, 98304},  {128, 128, 64, 5, 256, 110, 163840},
    {128, 256, 64, 3, 256, 183, 147456}, {128, 256, 64, 4, 256, 183, 196608},
    {256, 64, 64, 4, 256, 128, 163840},  {256, 128, 64, 4, 256, 194, 196608},
};

/// The kernels of gemm/timings/h100-cutlass-sm90.csv.xz.
dp::GemmKernels describe_hopper() {
  struct Facts {
    int tile_m, tile_n, stages, shared_bytes;
    bool is_pingpong, swap_ab, can_split;
    int cluster_m = 1, cluster_n = 1;
  };
  static constexpr Facts all[] = {
      {16, 64, 22, 229376, true, true, false},
      {16, 128, 12, 227328, false, true, true},
      {32, 64, 18, 227328, true, true, false},
      {64, 16, 22, 228096, true, false, false},
      {64, 32, 18, 226304, true, false, false},
      {64, 64, 13, 222208, true, false, false},
      {64, 64, 13, 222208, true, false, false, 1, 2},
      {64, 128, 8, 215040, false, true, true},
      {64, 128, 9, 230400, true, false, false},
      {64, 128, 9, 230400, true, false, false, 2, 1},
      {64, 256, 5, 214016, true, false, false},
      {128, 64, 8, 214016, false, false, false},
      {128, 128, 6, 214016, false, false, false},
      {128, 128, 6, 214016, false, false, true},
      {128, 128, 6, 214016, false, false, false, 2, 1},
      {128, 128, 6, 205824, true, false, false},
      {128, 128, 6, 205824, true, false, false, 2, 1},
      {128, 256, 4, 214016, false, false, false},
      {128, 256, 4, 214016, false, false, false, 2, 1},
      {128, 256, 4, 214016, false, false, true, 2, 1},
      {256, 128, 4, 214016, false, false, false, 1, 2},
  };
  dp::GemmKernels kernels;
  for (const Facts& facts : all) {
    dp::GemmKernel kernel{facts.tile_m, facts.tile_n,      64, facts.stages, 384,
                          168,          facts.shared_bytes};
    kernel.schedule =
        facts.is_pingpong ? dp::GemmSchedule::pingpong : dp::GemmSchedule::cooperative;
    kernel.split = facts.can_split ? dp::GemmSplit::serial : dp::GemmSplit::none;
    kernel.swap_ab = facts.swap_ab;
    kernel.cluster_m = facts.cluster_m;
    kernel.cluster_n = facts.cluster_n;
    kernels.push_back(kernel);
  }
  return kernels;
}

const dp::GemmKernels hopper = describe_hopper();

auto choose(const Job& job) {
  return dp::choose_gemm(*job.policy, job.request, *job.kernels, job.options);
}

std::vector<Job> jobs(const dp::GemmKernels& kernels, const dp::GemmChoiceOptions& options) {
  std::vector<Job> all;
  for (const auto& [n, k] : {std::pair{4096, 4096}, {28672, 4096}, {576, 7168}, {2048, 512}}) {
    for (const int m : {1, 16, 64, 256, 1024, 4096}) {
      all.push_back({&h100, &kernels, options, {m, n, k}});
      all.back().request.reduction = dp::ReductionOrder::ordered;
    }
  }
  return all;
}

constexpr dp::GemmChoiceOptions usual = {{dp::gemm_rates::h100}};
constexpr dp::GemmChoiceOptions to_eight = {usual.model, {1, 2, 4, 8}};
constexpr dp::GemmChoiceOptions every_split = {
    usual.model, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}};

const bool registered[] = {
    bench::compare({60, "GEMM choice, 26 tiles, splits to 16", bench::unchecked, 500, 43'000},
                   jobs(triton, usual), choose),
    bench::compare({61, "GEMM choice, 26 tiles, all 16 splits", bench::unchecked, 0},
                   jobs(triton, every_split), choose),
    bench::compare({62, "GEMM choice, 21 CUTLASS kernels", bench::unchecked, 0, 29'500},
                   jobs(hopper, to_eight), choose),
};

}  // namespace
