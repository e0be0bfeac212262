// dispatchplan gemm
#include <algorithm>
#include <dispatchplan/compat/gfx950.hpp>
#include <dispatchplan/text/gemm_choice.hpp>
#include <dispatchplan/text/model.hpp>
#include <dispatchplan/text/operators.hpp>

#include "command.hpp"

namespace {

dp::GemmRequest gemm_request(Flags& flags) {
  static constexpr Named<dp::ReductionOrder> reductions[] = {
      {"ordered", dp::ReductionOrder::ordered},
      {"atomic", dp::ReductionOrder::atomic},
      {"batch-invariant", dp::ReductionOrder::batch_invariant}};
  dp::GemmRequest request{flags.size("--m"), flags.size("--n"), flags.size("--k")};
  request.batch = flags.size("--batch", 1);
  const dp::ElementType type = flags.pick("--type", input_types).value;
  request.a.type = request.b.type = type;
  request.c.type = type == dp::ElementType::fp8_e4m3 ? dp::ElementType::bf16 : type;
  request.quant_block = flags.size("--quant-block", 1);
  request.reduction = flags.pick("--reduction", reductions).value;
  request.max_workspace_bytes = flags.optional_size("--max-workspace-bytes");
  if (flags.has("--gfx950-guard")) request.guard = dp::gfx950_guard;
  request.partial_type = partial_type(flags);
  if (!flags.has("--weights")) request.has_zero_kernel = assume_zero_kernel(flags);
  return request;
}

/// Reads one option of --tile into `kernel`, and gives the name of what the option sets.
std::string read_option(const std::string& option, dp::GemmKernel& kernel) {
  static constexpr Named<dp::GemmSchedule> schedules[] = {
      {"multistage", dp::GemmSchedule::multistage},
      {"pingpong", dp::GemmSchedule::pingpong},
      {"cooperative", dp::GemmSchedule::cooperative}};
  static constexpr Named<dp::GemmSplit> splits[] = {{"none", dp::GemmSplit::none},
                                                    {"serial", dp::GemmSplit::serial},
                                                    {"parallel", dp::GemmSplit::parallel}};
  for (const auto& schedule : schedules) {
    if (!same_name(option, schedule.name)) continue;
    kernel.schedule = schedule.value;
    return "schedule";
  }
  if (same_name(option, "swap")) {
    kernel.swap_ab = true;
    return "swap";
  }
  const std::vector<std::string> sides = parts_of(option, '=');
  if (sides.size() == 2 && same_name(sides[0], "split")) {
    kernel.split = Flags::named("--tile", sides[1], splits).value;
    return "split";
  }
  if (sides.size() == 2 && same_name(sides[0], "cluster")) {
    const Numbers cluster = dimensions("--tile", sides[1]);
    if (cluster.size() != 2) throw UsageError{"--tile: '" + option + "' is not cluster=MxN"};
    kernel.cluster_m = cluster[0];
    kernel.cluster_n = cluster[1];
    return "cluster";
  }
  throw UsageError{"--tile: '" + option + "' is not one of " + Flags::names_of(schedules) +
                   ",swap,cluster=MxN,split=KIND"};
}

dp::GemmKernel candidate(const std::string& text) {
  const std::vector<std::string> parts = parts_of(text, ':');
  std::string list = lowercase(parts[0]);  // It starts with a shape, as in 128x256x64,4,...
  std::replace(list.begin(), std::find(list.begin(), list.end(), ','), 'x', ',');
  const Numbers n = decimals("--tile", list);
  if (n.size() != 7) throw UsageError{"--tile takes M,N,K,STAGES,THREADS,REGISTERS,SHARED_BYTES"};
  dp::GemmKernel kernel{n[0], n[1], n[2], n[3], n[4], n[5], n[6]};
  std::set<std::string> stated;
  for (auto option = parts.begin() + 1; option != parts.end(); ++option) {
    const auto [name, is_new] = stated.insert(read_option(*option, kernel));
    if (!is_new) throw UsageError{"--tile: '" + text + "' states its " + *name + " twice"};
  }
  return kernel;
}

dp::GemmKernels candidates(Flags& flags, dp::ElementType type) {
  dp::GemmKernels kernels;
  if (flags.has("--tile")) {
    for (const std::string& text : flags.given.at("--tile")) {
      kernels.push_back(candidate(text));
    }
  } else {
    kernels = dp::default_gemm_kernels(type, type);
    flags.assumed["--tile"] = "default_gemm_kernels";
  }
  for (dp::GemmKernel& kernel : kernels) {
    // Only the plan knows the true size of quantized weights, so their ranking may cut anywhere.
    kernel.adds_remainders = flags.says("--adds-remainders") || flags.has("--weights");
    kernel.takes_strides = flags.says("--takes-strides") || flags.has("--weights");
  }
  return kernels;
}

constexpr Named<dp::GemmRates> known_rates[] = {
    {"assumed", dp::gemm_rates::assumed},   {"h100", dp::gemm_rates::h100},
    {"h200", dp::gemm_rates::h200},         {"a100", dp::gemm_rates::a100},
    {"rtx-4090", dp::gemm_rates::rtx_4090}, {"mi300x", dp::gemm_rates::mi300x}};

dp::GemmChoiceOptions choice_options(Flags& flags, const dp::Limits& device) {
  dp::GemmChoiceOptions options = dp::gemm_options(device);
  // Only its name tells an H200 from an H100.
  if (flags.device_is("h200")) options.model.rates = dp::gemm_rates::h200;
  if (flags.has("--rates")) options.model.rates = flags.pick("--rates", known_rates).value;
  const Numbers splits = flags.list("--splits");
  if (!splits.empty()) options.splits = {splits.begin(), splits.end()};
  return options;
}

const char* name_of(const dp::GemmRates& rates) {
  for (const auto& known : known_rates) {
    if (known.value.memory_gb_per_s == rates.memory_gb_per_s) return known.name;
  }
  return "other";
}

/// The chooser knows only element types, so it ranks quantized weights as the integers nearest in
/// size.
void rank_as_quantized(Flags& flags, const dp::GemmKernels& kernels, dp::GemmRequest& request) {
  for (const dp::GemmKernel& kernel : kernels) {
    if (kernel.split == dp::GemmSplit::serial || !(kernel.cluster_m * kernel.cluster_n).fits(1))
      throw UsageError{"--tile: split=serial and cluster do not go with --weights"};
  }
  for (const char* flag : {"--batch", "--quant-block", "--gfx950-guard"}) {
    if (flags.has(flag)) throw UsageError{std::string{flag} + " does not go with --weights"};
  }
  flags.optional_size(
      "--rows-per-segment");  // The flag counts as read, even if the ranking is refused.
  if (request.reduction == dp::ReductionOrder::atomic)
    flags.reject("--reduction", "possible with --weights");
  const dp::BlockFormat format = weights_of(flags).format;
  const dp::Size bits = format.bits != 0 ? format.bits : format.block_bytes * 8 / format.block;
  request.b.type = bits.fits(5) ? dp::ElementType::u4 : dp::ElementType::u8;
  if (!bits.fits(15))
    request.b.type = bits.fits(16) ? dp::ElementType::fp16 : dp::ElementType::fp32;
  request.quant_block = dp::max_of(format.block, 1);
}

Report explain_linear(Flags& flags, const dp::Policy& policy, const dp::GemmRequest& gemm,
                      const dp::GemmKernel& tile) {
  dp::LinearRequest request{gemm.m, gemm.n, gemm.k, weights_of(flags), gemm.a.type, gemm.c.type};
  request.weights.rows_per_segment = flags.optional_size("--rows-per-segment");
  request.tile_k = tile.tile_k;
  request.split = dp::splits::fixed_count(gemm.split_k.value_or(1));
  request.max_workspace_bytes = gemm.max_workspace_bytes;
  request.partial_type = gemm.partial_type;
  dp::Kernel kernel{"gemm", {tile.threads}, {tile.tile_n, tile.tile_m}, tile.shared_bytes};
  kernel.adds_remainders = flags.says("--adds-remainders");
  kernel.takes_strides = flags.says("--takes-strides");
  return explain(dp::plan_linear(policy, request, kernel), flags);
}

Report explain_gemm(Flags& flags) {
  const dp::Policy policy = flags.policy(flags.limits(), "split");
  dp::GemmRequest request = gemm_request(flags);
  const bool is_quantized = flags.has("--weights");
  const dp::GemmKernels kernels = candidates(flags, request.a.type);
  if (is_quantized) rank_as_quantized(flags, kernels, request);
  const dp::GemmChoiceOptions options = choice_options(flags, policy.limits());

  const auto ranking = dp::rank_gemm(is_quantized ? policy.with_pieces() : policy, request, kernels,
                                     flags.size("--top", 1), options);
  if (!ranking) return explain(ranking, flags);
  const dp::GemmChoice& best = (*ranking)[0];
  const dp::GemmKernel& tile = best.kernel;
  request.split_k = best.split_k;
  Report report = is_quantized ? explain_linear(flags, policy, request, tile)
                               : explain(dp::plan_gemm(policy, request, tile), flags);
  report.add("candidate", Numbers{best.index});
  report.add("tile", Numbers{tile.tile_m.value(), tile.tile_n.value(), tile.tile_k.value(),
                             tile.stages.value(), tile.threads.value(), tile.registers.value(),
                             tile.shared_bytes.value()});
  report.add("estimate_ps", std::to_string(best.picoseconds));
  report.add("rates", name_of(options.model.rates));
  if (!flags.has("--top")) return report;
  report.text += explain(ranking, flags).text;
  Numbers ranked;
  for (const dp::GemmChoice& choice : *ranking) {
    ranked.push_back(choice.index);
  }
  report.add("ranked_candidates", ranked);
  return report;
}

}  // namespace

Command gemm_command() {
  const std::vector<Flag> flags = {
      {Use::required, "--m", "N", "Rows of A and C"},
      {Use::required, "--n", "N", "Rows of B, and columns of C"},
      {Use::required, "--k", "N", "Columns of A and B"},
      {Use::required, "--type", "bf16|fp16|fp32|fp8", "Of all three, but fp8 gives a bf16 C"},
      {Use::optional, "--batch", "N", "Default 1"},
      {Use::repeated, "--tile", "M,N,K,STAGES,THREADS,REGISTERS,SHARED_BYTES[:OPTION]...",
       "A candidate kernel; repeat it. Default the library's list. The options are multistage, "
       "pingpong or cooperative; swap; cluster=MxN; and split=none|serial|parallel"},
      {Use::optional, "--splits", "LIST", "The splits of K allowed; default 1,2,3,4,6,8,16"},
      {Use::optional, "--reduction", "atomic|ordered|batch-invariant", "Default ordered"},
      {Use::optional, "--quant-block", "N", "K slices are made of whole blocks; default 1"},
      {Use::optional, "--max-workspace-bytes", "N", "Default no cap"},
      {Use::optional, "--gfx950-guard", "", "Apply the gfx950 rule; other devices pass it"},
      {Use::optional, "--cores", "N", "Default the preset's, or that of --rates if it has none"},
      {Use::optional, "--rates", "h100|h200|a100|rtx-4090|mi300x|assumed",
       "Default those of the architecture's best-known card"},
      {Use::optional, "--top", "N", "Also list the best N choices"},
      {Use::optional, "--rows-per-segment", "N",
       "With --weights: they are already stored in segments"},
      partial_type_flag(),
      remainders_flag(),
      strides_flag(),
      launch_flag()};
  return {"gemm", "Choose a kernel and split for C = A B^T, and plan it",
          "--device h100 --m 16 --n 4096 --k 14336 --type bf16 --splits 4\n"
          "split_k=4\nworkspace_bytes=1048576",
          explain_gemm, with_policy("split", with_weights(flags))};
}
