// dispatchplan chunked
#include <algorithm>
#include <dispatchplan/text/operators.hpp>

#include "command.hpp"

namespace {

/// The whole buffer as a bar with a letter for each region, and under it each region by name.
void draw(Report& report, const dp::Workspace& layout, uint64_t buffer_bytes) {
  constexpr std::size_t width = 64;
  const uint64_t cell_bytes = dp::ceil_div(buffer_bytes, width).value();
  std::string whole(width, '.');
  Report rows;
  for (std::uint32_t i = 0; i < layout.regions.size(); ++i) {
    const auto [name, offset, bytes] = layout.regions[i];
    std::string row(width, ' ');
    for (uint64_t cell = offset / cell_bytes; cell * cell_bytes < offset + bytes; ++cell) {
      whole.at(cell) = row.at(cell) = static_cast<char>('a' + i);
    }
    rows.add((i < 10 ? "bar_0" : "bar_") + std::to_string(i), '|' + row + "| " + name);
  }
  report.add("layout", '|' + whole + "| " + std::to_string(layout.required_bytes) + " of " +
                           std::to_string(buffer_bytes) + " bytes");
  report.text += rows.text;
}

Report explain_ascend(Flags& flags, const dp::ChunkedShape& shape, const Numbers& cu_seqlens) {
  dp::Limits limits = flags.limits();
  limits.max_shared_bytes = flags.size("--ub-bytes", limits.max_shared_bytes).value();
  dp::AscendRequest request{shape};
  request.per_core_bytes = flags.size("--per-core-bytes", request.per_core_bytes);
  request.reserve_bytes = flags.size_or_assume("--reserve-bytes", 0);
  const auto plan = dp::plan_ascend_chunked(flags.policy(limits, "split"), request);
  Report report = explain(plan, flags);
  if (flags.has("--draw") && plan && !plan->empty())
    draw(report, plan->on_chip(), plan->buffer_bytes);
  if (!plan || cu_seqlens.empty()) return report;

  Numbers starts(plan->block_dim + 1);
  const auto heaviest =
      dp::deal_items(*plan, cu_seqlens.data(), cu_seqlens.size(), starts.data(), starts.size());
  if (!heaviest) return explain<dp::Done>(heaviest.error(), flags);
  report.add("core_starts", starts);
  report.add("heaviest_core_tokens", std::to_string(*heaviest));
  return report;
}

Report explain_gpu(Flags& flags, dp::ChunkedRequest request, const Numbers& cu_seqlens) {
  using Convention = dp::ChunkedConvention;
  static constexpr Named<Convention> conventions[] = {
      {"plain", Convention::plain},         {"fla-0.5", Convention::fla_0_5},
      {"fla-0.6", Convention::fla_0_6},     {"fla-0.5.1", Convention::fla_0_5},
      {"fla-0.5.2", Convention::fla_0_5},   {"fla-0.6.0", Convention::fla_0_6},
      {"fla-0.6.1", Convention::fla_0_6_1}, {"fla-0.6.2", Convention::fla_0_6_1}};
  request.convention = flags.pick("--convention", conventions).value;
  const dp::Policy policy = flags.policy(flags.limits(), "split");
  request.scan_v_tile = flags.size("--scan-v-tile", request.scan_v_tile);
  request.output_v_tile = flags.size("--output-v-tile", request.output_v_tile);
  request.input_type = flags.pick("--type", input_types).value;
  request.takes_base = flags.says("--takes-base");
  request.has_zero_kernel = assume_zero_kernel(flags);
  if (cu_seqlens.empty()) return explain(dp::plan_chunked(policy, request), flags);

  constexpr uint64_t most_chunks = 1 << 20;
  Numbers offsets(cu_seqlens.size());
  Numbers indices(2 * most_chunks);
  const dp::ChunkTables<uint64_t> tables{cu_seqlens.data(), cu_seqlens.size(), offsets.data(),
                                         offsets.size(),    indices.data(),    indices.size()};
  const auto plan = dp::plan_chunked(policy, request, tables);
  dp::Error error = plan.error();
  if (error.code == dp::ErrorCode::short_buffer && error.value == 2 * most_chunks) {
    error.help = "this tool lists at most 2^20 chunks; use --packed without --cu-seqlens";
    return explain<dp::Done>(error, flags);
  }
  Report report = explain(plan, flags);
  indices.resize(2 * plan.value_or({}).num_chunks);
  report.add("chunk_offsets", offsets);
  report.add("chunk_indices", indices);
  return report;
}

Report explain_chunked(Flags& flags) {
  dp::ChunkedShape shape{flags.size("--batch"), flags.size("--tokens"),
                         flags.size("--heads"), flags.size("--dk"),
                         flags.size("--dv"),    flags.optional_size("--key-heads")};
  shape.chunk = flags.size("--chunk", shape.chunk);
  const Numbers cu_seqlens = flags.list("--cu-seqlens");
  const bool packed = flags.has("--packed");
  return flags.device_is("ascend") ? explain_ascend(flags, shape, cu_seqlens)
                                   : explain_gpu(flags, {shape, packed}, cu_seqlens);
}

}  // namespace

Command chunked_command() {
  const std::vector<Flag> flags = {
      {Use::required, "--batch", "N", "Sequences"},
      {Use::required, "--tokens", "N", "Of all sequences if they are packed, else of each"},
      {Use::required, "--heads", "N", "Value heads"},
      {Use::required, "--dk", "N", "The length of a key"},
      {Use::required, "--dv", "N", "The length of a value"},
      {Use::optional, "--key-heads", "N", "Default the value heads"},
      {Use::optional, "--chunk", "N", "Tokens per chunk; default 64"},
      {Use::optional, "--packed", "", "Sequences of any lengths, as they always are on Ascend"},
      {Use::optional, "--cu-seqlens", "LIST", "Running totals of packed sequences, from 0"},
      {Use::optional, "--type", "bf16|fp16|fp32|fp8", "On a GPU: of the inputs; default bf16"},
      {Use::optional, "--convention", "NAME",
       "On a GPU: whose kernels: plain, the default, or a release of flash-linear-attention from "
       "fla-0.5.1 to fla-0.6.2. fla-0.5 is 0.5.2, and fla-0.6 is 0.6.0"},
      {Use::optional, "--scan-v-tile", "N", "On a GPU: the scan's columns per group; default 64"},
      {Use::optional, "--output-v-tile", "N", "On a GPU: the same for the output; default 64"},
      {Use::optional, "--per-core-bytes", "N",
       "On Ascend: each core's staging; default 131072, and 147456 or 278528 in later kernels"},
      {Use::optional, "--reserve-bytes", "N",
       "On Ascend: the system's part of the workspace; default 0, and 2097152 on a real 310P"},
      {Use::optional, "--ub-bytes", "N", "On Ascend: the unified buffer; default the preset's"},
      {Use::optional, "--cores", "N", "Default the preset's"},
      {Use::optional, "--draw", "", "On Ascend: draw the on-chip layout"},
      {Use::optional, "--takes-base", "",
       "On a GPU: the kernels add the launch's base to their ids"},
      launch_flag()};
  return {"chunked", "Plan the chunked gated delta rule, for Ascend or a GPU",
          "--device ascend-310p --batch 64 --tokens 4096 --heads 48 --dk 128 --dv 128\n"
          "v_step=128\nblock_dim=8",
          explain_chunked, with_policy("split", flags)};
}
