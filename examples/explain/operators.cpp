// The commands `elementwise` and `reduce`.
#include <dispatchplan/text/operators.hpp>

#include "command.hpp"

namespace {

dp::ElementwiseOperand operand_of(const std::string& value) {
  const std::vector<std::string> parts = parts_of(value, ':');
  if (parts.size() > 3) {
    throw UsageError{"--operand: '" + value +
                     "' is not TYPE[:STRIDES[:OFFSET_BYTES]], as in fp16:0,1"};
  }
  dp::ElementwiseOperand operand{element_type("--operand", parts[0])};
  if (parts.size() > 1 && !parts[1].empty()) operand.strides = decimals("--operand", parts[1]);
  if (parts.size() > 2) operand.offset_bytes = byte_count("--operand", parts[2]);
  return operand;
}

Report explain_elementwise(Flags& flags) {
  dp::ElementwiseRequest request{flags.shape("--shape"), {}};
  request.operands.push_back({element_type("--type", flags.text("--type"))});
  if (flags.has("--operand")) {
    for (const std::string& value : flags.given.at("--operand")) {
      request.operands.push_back(operand_of(value));
    }
  }
  request.vector_width = flags.optional_size("--vector-width");
  request.group_size = flags.optional_size("--group");
  request.quant_block = flags.size("--quant-block", request.quant_block);
  request.adds_remainders = flags.says("--adds-remainders");
  request.takes_strides = flags.says("--takes-strides");
  const auto plan = dp::plan_elementwise(flags.policy(flags.limits(), "split"), request);
  Report report = explain(plan, flags);
  if (plan) report.add("pieces", std::to_string(plan->size()));
  return report;
}

Report explain_reduce(Flags& flags) {
  static constexpr Named<dp::ReduceOp> ops[] = {{"sum", dp::ReduceOp::sum},
                                                {"product", dp::ReduceOp::product},
                                                {"maximum", dp::ReduceOp::maximum},
                                                {"minimum", dp::ReduceOp::minimum}};
  dp::ReduceRequest request{flags.size("--rows"), flags.size("--length")};
  request.op = flags.pick("--op", ops).value;
  request.type = element_type("--type", flags.text("--type"));
  request.partial_type = partial_type(flags);
  request.row_stride_elements = flags.optional_size("--row-stride");
  request.group_size = flags.optional_size("--group");
  request.items_per_thread = flags.size("--items-per-thread", request.items_per_thread);
  if (flags.has("--finite")) request.extremes = dp::Extremes::finite;
  request.has_two_scratch_buffers = flags.has("--two-scratch-buffers");
  request.adds_remainders = flags.says("--adds-remainders");
  request.takes_strides = flags.says("--takes-strides");
  return explain(dp::plan_reduce(flags.policy(flags.limits(), "split"), request), flags);
}

Flag group_flag() {
  return {Use::optional, "--group", "N", "Threads per group; default up to 256"};
}

}  // namespace

Command elementwise_command() {
  return {
      "elementwise", "Plan an elementwise kernel: its vector width and its pieces",
      "--device h100 --shape 96,8192,4096 --type fp16 --index i32\nvector_width=8\npieces=2",
      explain_elementwise,
      with_policy(
          "split",
          {{Use::required, "--shape", "LIST", "The shape of every operand, outermost axis first"},
           {Use::required, "--type", "TYPE",
            "The element type of operand 0, which is contiguous, such as fp16 or i4"},
           {Use::repeated, "--operand", "TYPE[:STRIDES[:OFFSET_BYTES]]",
            "A further operand. Strides count elements, and 0 broadcasts; default contiguous"},
           {Use::optional, "--vector-width", "N", "Elements per thread; default the widest legal"},
           {Use::optional, "--quant-block", "N",
            "Elements of the last axis that no vector or cut divides; default 1"},
           group_flag(),
           remainders_flag(),
           strides_flag(),
           launch_flag()})};
}

Command reduce_command() {
  return {
      "reduce", "Plan the passes that reduce each row of a matrix to one value",
      "--device webgpu --rows 64 --length 151936 --type fp32\npasses=2\nscratch_bytes=19200",
      explain_reduce,
      with_policy("split",
                  {{Use::required, "--rows", "N", "The rows to reduce"},
                   {Use::required, "--length", "N", "The items of each row"},
                   {Use::required, "--type", "TYPE", "The element type of the input, such as fp16"},
                   {Use::optional, "--partial-type", "TYPE",
                    "The element type of the partials and the output; default fp32"},
                   {Use::optional, "--op", "sum|product|maximum|minimum",
                    "The operation, which decides the padding value; default sum"},
                   {Use::optional, "--finite", "", "Pad with finite values, as WebGPU always does"},
                   {Use::optional, "--row-stride", "N",
                    "The elements from one input row to the next; default --length"},
                   {Use::optional, "--items-per-thread", "N", "Default 8"},
                   {Use::optional, "--two-scratch-buffers", "",
                    "The passes write to two scratch buffers in turn, as they always do on WebGPU"},
                   group_flag(),
                   remainders_flag(),
                   strides_flag(),
                   launch_flag()})};
}
