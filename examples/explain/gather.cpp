// dispatchplan gather
#include <dispatchplan/text/operators.hpp>

#include "command.hpp"

namespace {

Report explain_gather(Flags& flags) {
  static constexpr Named<dp::ElementType> index_types[] = {{"i32", dp::ElementType::i32},
                                                           {"i64", dp::ElementType::i64}};
  const std::string& indices = flags.text("--indices");
  const bool is_scalar =
      indices.empty() || indices == "[]" || indices == "()" || same_name(indices, "scalar");
  dp::GatherRequest request;
  request.data_shape = flags.shape("--data");
  request.indices_shape = is_scalar ? dp::Shape{} : flags.shape("--indices");
  request.format = block_format(flags, "--type");
  request.gather_axis = flags.axis("--gather-axis", 0);
  request.quantize_axis =
      flags.axis("--quantize-axis", request.format.packing == dp::Packing::blocks ? -1 : 1);
  if (!flags.has("--quantize-axis"))
    flags.assumed["--quantize-axis"] = std::to_string(request.quantize_axis);
  request.has_zero_points = flags.has("--zero-points");
  request.output_type = flags.pick("--output-type", output_types).value;
  request.indices_type = flags.pick("--indices-type", index_types).value;
  request.scales_shape = flags.shape("--scales");
  request.row_stride_bytes = flags.optional_size("--row-stride-bytes");
  request.elements_per_thread = flags.optional_size("--elements-per-thread");
  request.rows_per_segment = flags.optional_size("--rows-per-segment");
  request.group_size = flags.optional_size("--group");
  request.takes_base = flags.says("--takes-base");
  return explain(dp::plan_gather(flags.policy(flags.limits(), "split"), request), flags);
}

}  // namespace

Command gather_command() {
  const std::vector<Flag> flags = {
      {Use::required, "--data", "SHAPE", "Of the table; in bytes for uint8"},
      {Use::required, "--indices", "SHAPE", "Or `scalar`, or empty, for a scalar"},
      {Use::required, "--type", "NAME", block_format_names()},
      {Use::optional, "--bits", "N", "Per code, for the ONNX types and mlx; default 4"},
      {Use::optional, "--block", "N",
       "Default 128 for the ONNX types, 64 for mlx; 0 is the whole axis for fp8 and fp4"},
      {Use::optional, "--gather-axis", "AXIS", "Default 0; negative axes count from the end"},
      {Use::optional, "--quantize-axis", "AXIS", "Default 1 for the ONNX types, else the last"},
      {Use::optional, "--zero-points", "", "The table has zero points"},
      {Use::optional, "--output-type", "fp16|bf16|fp32", "Also the scales'; default fp16"},
      {Use::optional, "--indices-type", "i32|i64", "Default i32"},
      {Use::optional, "--scales", "SHAPE", "A shape to check; for fp8 and fp4, a 1 broadcasts"},
      {Use::optional, "--row-stride-bytes", "N", "Of a table whose rows are padded"},
      {Use::optional, "--rows-per-segment", "N", "Of a table that is already stored in segments"},
      {Use::optional, "--elements-per-thread", "N", "Default chosen"},
      {Use::optional, "--group", "N", "Threads per group; default chosen"},
      {Use::optional, "--takes-base", "",
       "The kernel adds the launch's base and the map's first token"},
      launch_flag()};
  return {"gather", "Plan a lookup in a block-quantized table",
          "--device webgpu --data 151936,4096 --indices 512 --type int4\n"
          "output_shape=512,4096\ntable_segments=3",
          explain_gather, with_policy("split", flags)};
}
