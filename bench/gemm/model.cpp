// The library's cost model behind a C interface, for the Python programs in this folder.
#include <algorithm>
#include <cstdint>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>
#include <dispatchplan/text/error.hpp>
#include <string_view>

namespace dp = dispatchplan;

/// The mirror of `Sweep` in model.py.
struct Sweep {
  const char* device;
  dp::GemmModel model;
  std::uint64_t is_fp8;
  std::uint64_t shape_count;
  std::uint64_t kernel_count;
  std::uint64_t split_count;
  const std::int64_t (*shapes)[3];
  const std::int64_t (*kernels)[12];  ///< For each shape, each kernel.
  const std::int64_t* splits;
};

// model.py names the model's words: the rates, and three sets of constants.
static_assert(sizeof(dp::GemmModel) == (8 + 10 + 2 * 12) * sizeof(std::uint64_t));

namespace {

const dp::Limits* limits_of(std::string_view device) {
  const auto* const preset = std::find_if(std::begin(dp::devices::all), std::end(dp::devices::all),
                                          [&](const auto& each) { return each.name == device; });
  return preset == std::end(dp::devices::all) ? nullptr : preset->limits;
}

dp::GemmRequest request_of(const Sweep& sweep, std::uint64_t shape) {
  const auto& [m, n, k] = sweep.shapes[shape];
  dp::GemmRequest request{m, n, k};
  request.a.type = sweep.is_fp8 != 0 ? dp::ElementType::fp8_e4m3 : dp::ElementType::bf16;
  request.b.type = request.a.type;
  request.reduction = dp::ReductionOrder::ordered;
  return request;
}

dp::GemmKernel kernel_of(const Sweep& sweep, std::uint64_t shape, std::uint64_t index) {
  const auto& [m, n, k, stages, threads, registers, shared_bytes, schedule, split, swap_ab,
               cluster_m, cluster_n] = sweep.kernels[shape * sweep.kernel_count + index];
  dp::GemmKernel kernel{m, n, k, stages, threads, registers, shared_bytes};
  kernel.schedule = static_cast<dp::GemmSchedule>(schedule);
  kernel.split = static_cast<dp::GemmSplit>(split);
  kernel.swap_ab = swap_ab != 0;
  kernel.cluster_m = cluster_m;
  kernel.cluster_n = cluster_n;
  return kernel;
}

}  // namespace

extern "C" {

/// Fills in the model of `gemm_options` for a preset. Returns false if `device` names no preset.
bool shipped_model(const char* device, dp::GemmModel* model) {
  const dp::Limits* const limits = limits_of(device);
  if (limits == nullptr) return false;
  *model = dp::gemm_options(*limits).model;
  if (std::string_view{device} == "h200") model->rates = dp::gemm_rates::h200;
  return true;
}

/// Writes the kernel and split of each shape's `count` best choices. Returns a refusal or null.
/// Unless it `has_options`, the library is given neither the sweep's model nor its splits.
const char* rank(const Sweep* sweep, bool has_options, std::uint32_t count,
                 std::uint64_t (*picks)[2]) {
  static dp::Message refusal;
  const dp::Policy policy{*limits_of(sweep->device), dp::IndexWidth::i64};
  const dp::GemmChoiceOptions options{sweep->model,
                                      {sweep->splits, sweep->splits + sweep->split_count}};
  for (std::uint64_t shape = 0; shape < sweep->shape_count; ++shape) {
    dp::GemmKernels kernels;
    for (std::uint64_t index = 0; index < sweep->kernel_count; ++index) {
      kernels.push_back(kernel_of(*sweep, shape, index));
    }
    const dp::GemmRequest request = request_of(*sweep, shape);
    const auto ranking = has_options ? dp::rank_gemm(policy, request, kernels, count, options)
                                     : dp::rank_gemm(policy, request, kernels, count);
    if (!ranking) return (refusal = dp::message(ranking.error())).c_str();
    for (std::uint32_t place = 0; place < count; ++place, ++picks) {
      const dp::GemmChoice choice = place == 0 && !has_options
                                        ? *dp::choose_gemm(policy, request, kernels)
                                        : (*ranking)[std::min(place, ranking->size() - 1)];
      (*picks)[0] = choice.index;
      (*picks)[1] = choice.split_k;
    }
  }
  return nullptr;
}

/// Writes the picoseconds of every shape, kernel and split of a sweep that `rank` accepts. These
/// are the steps of `estimate_gemm` without its plan, which would slow a fit tenfold.
void estimate(const Sweep* sweep, std::uint64_t* picoseconds) {
  const dp::Limits& limits = *limits_of(sweep->device);
  for (std::uint64_t shape = 0; shape < sweep->shape_count; ++shape) {
    const dp::GemmRequest request = request_of(*sweep, shape);
    const dp::detail::GemmEstimator estimator{{limits, request, sweep->model}};
    for (std::uint64_t index = 0; index < sweep->kernel_count; ++index) {
      const dp::GemmKernel kernel = kernel_of(*sweep, shape, index);
      const dp::detail::GemmCost cost = estimator.cost(kernel);
      const dp::detail::GemmPace whole = estimator.pace(kernel, cost, false);
      const dp::detail::GemmPace sliced = estimator.pace(kernel, cost, true);
      const std::uint64_t resident = estimator.job.resident_groups(kernel);
      for (std::uint64_t i = 0; i < sweep->split_count; ++i) {
        const auto split = static_cast<std::uint64_t>(sweep->splits[i]);
        const std::uint64_t steps = dp::ceil_div(cost.steps, split).value();
        const bool runs = resident != 0 && (split == 1 || kernel.split != dp::GemmSplit::none);
        *picoseconds++ =
            runs ? estimator.job.estimate(cost, split > 1 ? sliced : whole, split, steps, resident)
                 : dp::size_max;
      }
    }
  }
}

}  // extern "C"
