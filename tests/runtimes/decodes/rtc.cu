// Compiles kernel.hpp at run time, with NVRTC or, if hipcc builds this program, with hipRTC. The
// arguments are the compiler's options. No GPU is needed, and the kernel is not run.
#ifdef __HIPCC__
#include <hip/hiprtc.h>
#define RTC(name) hiprtc##name
#else
#include <nvrtc.h>
#define RTC(name) nvrtc##name
#endif

#include <cstdio>
#include <string>

constexpr const char* source = R"(
#include <dispatchplan/ops/gemm/order.hpp>
#include "kernel.hpp"

extern "C" __global__ void answer(unsigned* words, long long* wide) {
  decodes::answer(words + blockIdx.x * 48);
  const auto tiles = dispatchplan::as_index<long long>(dispatchplan::Xyz<unsigned>{words[0]});
  const auto folded = dispatchplan::fold_tile({wide[0]}, {wide[1]}, tiles);
  wide[0] = dispatchplan::grouped_tile(folded.tile[0], wide[2], wide[3], wide[4]).m;
}
)";

int main(int argc, const char** argv) {
  RTC(Program) program;
  if (RTC(CreateProgram)(&program, source, "answer.cu", 0, nullptr, nullptr) != 0) return 1;
  const auto status = RTC(CompileProgram)(program, argc - 1, argv + 1);
  std::size_t size = 0;
  RTC(GetProgramLogSize)(program, &size);
  std::string log(size + 1, '\0');
  RTC(GetProgramLog)(program, &log[0]);
  std::printf("%s%s\n", log.c_str(), RTC(GetErrorString)(status));
  return status != 0 || log[0] != '\0';  // A warning fails too.
}
