// One libFuzzer target per planner, linked into one program since they share most of their code.
// The variable SUBJECT names the one to run. A broken promise throws, and so ends the run.
#include <cstdlib>

#include "../../unit/call/call_promise.hpp"
#include "../../unit/compat/engines_promise.hpp"
#include "../../unit/launch/dispatch_promise.hpp"
#include "../../unit/layout/arena_promise.hpp"
#include "../../unit/layout/layout_promise.hpp"
#include "../../unit/ops/chunked_promise.hpp"
#include "../../unit/ops/elementwise_promise.hpp"
#include "../../unit/ops/gather_promise.hpp"
#include "../../unit/ops/gemm_choice_promise.hpp"
#include "../../unit/ops/gemm_promise.hpp"
#include "../../unit/ops/linear_promise.hpp"
#include "../../unit/ops/reduce_promise.hpp"
#include "../../unit/ops/split_reduce_promise.hpp"
#include "../../unit/planner/indirect_promise.hpp"
#include "../../unit/planner/variants_promise.hpp"

namespace {

using Subject = promise::Outcome (*)(Source&);

Subject named(const char* name) {
  const std::pair<const char*, Subject> subjects[] = {
      {"dispatch", promise::dispatch},
      {"audit", promise::audit},
      {"problem", promise::problem},
      {"small_problem", promise::small_problem},
      {"staged_problem", promise::staged_problem},
      {"unmasked_problem", promise::unmasked_problem},
      {"problem_audit", promise::problem_audit},
      {"call", promise::call},
      {"bind_at", promise::bind_at},
      {"gather", promise::gather},
      {"gemm", promise::gemm},
      {"described_gemm", promise::described_gemm},
      {"gemm_choice", promise::gemm_choice},
      {"ascend", promise::ascend},
      {"chunked", promise::chunked},
      {"elementwise", promise::elementwise},
      {"reduce", promise::reduce},
      {"attention", promise::attention},
      {"flashinfer", promise::flashinfer},
      {"vllm_experts", promise::vllm_experts},
      {"linear", promise::linear},
      {"experts", promise::experts},
      {"split_reduce", promise::split_reduce},
      {"indirect", promise::indirect},
      {"arena", promise::arena},
      {"ragged", promise::ragged},
      {"index_width", promise::index_width},
      {"segments", promise::segments},
      {"workspace", promise::workspace},
      {"step", promise::step},
      {"shares", promise::shares},
      {"buckets", promise::buckets},
      {"occupancy", promise::occupancy},
  };
  for (const auto& [known, subject] : subjects) {
    if (name != nullptr && std::strcmp(name, known) == 0) return subject;
  }
  throw std::invalid_argument("set SUBJECT to the name of a target");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Subject subject = named(std::getenv("SUBJECT"));
  Source source{data, size};
  subject(source);
  return 0;
}
