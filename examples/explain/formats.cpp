// The flags that name an element type or a block format.
#include "command.hpp"

namespace {

namespace formats = dp::formats;

using Type = dp::ElementType;

constexpr Named<Type> element_types[] = {{"fp16", Type::fp16},
                                         {"bf16", Type::bf16},
                                         {"fp32", Type::fp32},
                                         {"fp64", Type::fp64},
                                         {"fp8", Type::fp8_e4m3},
                                         {"fp8_e4m3", Type::fp8_e4m3},
                                         {"fp8_e5m2", Type::fp8_e5m2},
                                         {"fp8_e4m3_fnuz", Type::fp8_e4m3_fnuz},
                                         {"fp8_e5m2_fnuz", Type::fp8_e5m2_fnuz},
                                         {"fp4", Type::fp4_e2m1},
                                         {"fp4_e2m1", Type::fp4_e2m1},
                                         {"i4", Type::i4},
                                         {"u4", Type::u4},
                                         {"i8", Type::i8},
                                         {"u8", Type::u8},
                                         {"i16", Type::i16},
                                         {"u16", Type::u16},
                                         {"i32", Type::i32},
                                         {"u32", Type::u32},
                                         {"i64", Type::i64},
                                         {"u64", Type::u64}};

constexpr Named<dp::BlockFormat> types[] = {{"int4", formats::onnx_4bit()},
                                            {"uint4", formats::onnx_4bit()},
                                            {"uint8", formats::onnx_uint8()},
                                            {"fp8", formats::onnx_fp8()},
                                            {"fp4", formats::onnx_fp4()},
                                            {"matmul_nbits", formats::matmul_nbits()},
                                            {"fp8_128x128", formats::fp8_128x128},
                                            {"mlx", formats::mlx()},
                                            {"mlx_mxfp4", formats::mlx_mxfp4},
                                            {"mlx_mxfp8", formats::mlx_mxfp8},
                                            {"nvfp4", formats::nvfp4},
                                            {"nvfp4_padded", formats::nvfp4_padded},
                                            {"q1_0", formats::q1_0},
                                            {"q2_0", formats::q2_0},
                                            {"q4_0", formats::q4_0},
                                            {"q4_1", formats::q4_1},
                                            {"q5_0", formats::q5_0},
                                            {"q5_1", formats::q5_1},
                                            {"q8_0", formats::q8_0},
                                            {"q8_1", formats::q8_1},
                                            {"q2_k", formats::q2_k},
                                            {"q3_k", formats::q3_k},
                                            {"q4_k", formats::q4_k},
                                            {"q5_k", formats::q5_k},
                                            {"q6_k", formats::q6_k},
                                            {"q8_k", formats::q8_k},
                                            {"iq1_s", formats::iq1_s},
                                            {"iq1_m", formats::iq1_m},
                                            {"iq2_xxs", formats::iq2_xxs},
                                            {"iq2_xs", formats::iq2_xs},
                                            {"iq2_s", formats::iq2_s},
                                            {"iq3_xxs", formats::iq3_xxs},
                                            {"iq3_s", formats::iq3_s},
                                            {"iq4_nl", formats::iq4_nl},
                                            {"iq4_xs", formats::iq4_xs},
                                            {"tq1_0", formats::tq1_0},
                                            {"tq2_0", formats::tq2_0},
                                            {"ggml_mxfp4", formats::ggml_mxfp4},
                                            {"ggml_nvfp4", formats::ggml_nvfp4},
                                            {"mxfp4", formats::ggml_mxfp4},
                                            {"f8_e4m3", formats::plain(Type::fp8_e4m3)},
                                            {"f16", formats::plain(Type::fp16)},
                                            {"bf16", formats::plain(Type::bf16)},
                                            {"f32", formats::plain(Type::fp32)},
                                            {"f64", formats::plain(Type::fp64)},
                                            {"i8", formats::plain(Type::i8)},
                                            {"i16", formats::plain(Type::i16)},
                                            {"i32", formats::plain(Type::i32)},
                                            {"i64", formats::plain(Type::i64)}};

}  // namespace

dp::ElementType element_type(const char* flag, const std::string& name) {
  return Flags::named(flag, name, element_types).value;
}

dp::ElementType partial_type(Flags& flags) {
  return flags.pick("--partial-type", element_types, "fp32").value;
}

std::string block_format_names() { return Flags::names_of(types); }

dp::BlockFormat block_format(Flags& flags, const char* flag) {
  const auto [name, usual] = flags.pick(flag, types);
  const dp::Size block = flags.size("--block", usual.block);
  if (usual.packing != dp::Packing::blocks && usual.block_rows == 1) {
    dp::BlockFormat format = usual;
    format.block = block;
    if (!usual.has_float_codes) format.bits = flags.size("--bits", usual.bits);
    return format;
  }
  if (name == std::string{"mlx"}) return formats::mlx(flags.size("--bits", usual.bits), block);
  if (block.value() != usual.block.value()) {
    flags.reject("--block", "the block of this type, " + std::to_string(usual.block.value()));
  }
  return usual;
}

dp::Weights weights_of(Flags& flags) {
  return {block_format(flags, "--weights"), flags.has("--zero-points")};
}

std::vector<Flag> with_weights(std::vector<Flag> flags) {
  flags.insert(
      flags.end(),
      {{Use::optional, "--weights", "FORMAT", "Quantized weights: " + block_format_names()},
       {Use::optional, "--bits", "N",
        "With --weights: per code, for the ONNX types and mlx; default 4"},
       {Use::optional, "--block", "N",
        "With --weights: default 128 for the ONNX types, 64 for mlx"},
       {Use::optional, "--zero-points", "", "With --weights: they have zero points"}});
  return flags;
}
