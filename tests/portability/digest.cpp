// Makes 100,000 seeded requests, spread over every planner, and prints a digest of all that comes
// back. Every toolchain must print the same lines.
//
// Compilers evaluate arguments and operands in different orders, so two random draws share an
// expression only inside braces.
#include <cstdio>

#include <dispatchplan/compat/ascend_tiling.hpp>
#include <dispatchplan/compat/bucket_rules.hpp>
#include <dispatchplan/compat/gfx950.hpp>
#include <dispatchplan/dispatchplan.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>

namespace {

namespace dp = dispatchplan;
using std::uint64_t;

// The draws of one planner, and the digest of its answers.
class Trial {
 public:
  uint64_t digest = 0xcbf29ce484222325;
  unsigned accepted = 0;
  unsigned refused = 0;

  // From 0 to n - 1, by SplitMix64.
  uint64_t below(uint64_t n) {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (z ^ z >> 31) % n;
  }

  // Of up to `bits` bits, each length alike. One in 64 is zero, negative or near a type's end.
  dp::Size size(uint64_t bits) {
    constexpr dp::Size edges[] = {0, -1, INT32_MAX, UINT32_MAX, uint64_t{1} << 32, INT64_MAX};
    return below(64) == 0 ? pick(edges) : 1 + below(power(0, bits));
  }

  uint64_t power(uint64_t low, uint64_t high) {
    return uint64_t{1} << (low + below(high - low + 1));
  }
  bool flag() { return below(2) == 0; }

  template <class T, uint64_t Count>
  T pick(const T (&options)[Count]) {
    return options[below(Count)];
  }

  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(below(static_cast<uint64_t>(last) + 1));
  }

  const dp::Limits& limits() { return *pick(dp::devices::all).limits; }
  dp::Policy policy() { return policy(limits()); }
  dp::Policy policy(const dp::Limits& device) {
    return {device, up_to(dp::IndexWidth::i64), flag() ? dp::Split : up_to(dp::Split)};
  }

  // FNV-1a.
  void mix(uint64_t n) { digest = (digest ^ n) * 0x100000001b3; }
  void mix_text(const char* text) {
    for (; *text != '\0'; ++text) {
      mix(static_cast<unsigned char>(*text));
    }
  }

  template <class T>
  T count(const dp::Result<T>& result) {
    ++(result ? accepted : refused);
    if (!result) mix_text(dp::message(result.error()).c_str());
    return *result;
  }

  // The description of a plan, with its first launch or a later one.
  template <class T>
  void record(const dp::Result<T>& result) {
    char text[4096];
    count(result);
    auto written = dp::describe(result, text, sizeof text, below(4));
    if (!written) written = dp::describe(result, text, sizeof text);
    mix_text(written ? text : dp::message(written.error()).c_str());
  }

 private:
  uint64_t state_ = 0;
};

void dispatch(Trial& t) {
  const dp::Sizes extent = {t.size(40), t.size(18), t.size(4)};
  const dp::Sizes tile = {t.size(12), t.size(3)};
  const dp::Sizes group_size = {t.power(0, 8), t.power(0, 1)};
  t.record(t.policy().plan_dispatch(extent, tile, group_size));
}

void audit(Trial& t) {
  const dp::Size n = t.size(34);
  const dp::AuditRequest request = {{n}, {128}, {128}, {dp::ceil_div(n, 127 + t.below(3))}};
  t.record(dp::audit(t.policy(), request));
}

void occupancy(Trial& t) {
  const dp::OccupancyRequest kernel = {t.size(10), t.size(8), t.size(17)};
  const dp::Limits& limits = t.limits();
  t.record(dp::occupancy(limits, kernel));
  t.record(dp::best_occupancy(limits, kernel));
}

void index_width(Trial& t) {
  t.record(dp::index_width({{t.size(30), t.size(20)}, {t.size(30), 1}, {t.size(8), 1}, t.size(6)}));
}

void segments(Trial& t) {
  const dp::Size first = t.size(36);
  const dp::Size second = t.size(30);
  const dp::Limits& limits = t.limits();
  t.record(dp::plan_segments(limits, first, second));
  t.record(dp::bind_at(limits, first, second));
}

// The default cap depends on the host, so this gives its own.
void workspace(Trial& t) {
  dp::WorkspaceBuilder builder;
  builder.add("a", t.size(40), 256);
  builder.overlay("b", t.size(40), 16);
  builder.add("c", t.size(20), 64);
  t.record(builder.finish(t.size(30), dp::size_max));
}

void buckets(Trial& t) {
  using namespace dp::bucket_rules;
  const dp::BucketTable* const tables[] = {&aiter_fine, &pow2_up, &pow2_down, &vllm_graph};
  const dp::Size size = t.size(40);
  t.record(t.pick(tables)->find(size));
}

void step(Trial& t) {
  const dp::Size each = t.size(12);
  t.record(dp::solve_step({t.size(36), t.size(40), t.power(0, 5)},
                          [&](dp::Size size) { return size * each + 4096; }));
}

void shares(Trial& t) {
  const dp::Size items = t.size(40);
  const dp::Size cores = t.size(8);
  t.record(dp::partition(items, cores, t.size(6)));
  t.record(dp::count_waves(items, cores));
  t.record(dp::round_robin(items, cores, t.below(4)));
  t.mix(t.count(dp::max_ragged_tiles(items, cores, t.size(8))));

  const dp::Size weights[] = {t.size(34), t.size(34), t.size(34)};
  std::int32_t starts[6] = {};
  const auto weight_of = [&](uint64_t run) { return weights[run]; };
  t.mix(t.count(dp::partition_weighted(3, t.size(10), weight_of, starts, 6)));
  t.mix(static_cast<uint64_t>(starts[t.below(6)]));
}

void gather(Trial& t) {
  constexpr dp::BlockFormat formats[] = {dp::formats::onnx_4bit(32), dp::formats::onnx_uint8(),
                                         dp::formats::mlx(3), dp::formats::nvfp4,
                                         dp::formats::q4_k};
  const dp::GatherRequest request = {{t.size(22), t.size(6) * 256}, {t.size(20)}, t.pick(formats)};
  t.record(dp::plan_gather(t.policy(), request));
}

void chunked(Trial& t) {
  const dp::ChunkedRequest request = {{t.size(8), t.size(20), t.size(6), t.size(8), t.size(9)},
                                      t.flag()};
  t.record(dp::plan_chunked(t.policy(), request));
}

// The workspace stays below 4 GiB, past which the answer depends on the host.
void ascend(Trial& t) {
  const dp::AscendRequest request = {
      {t.below(65), t.size(20), t.below(65), t.below(257), t.below(513)}};
  const dp::Limits& device = t.flag() ? dp::devices::ascend_310p : dp::devices::ascend_910b;
  const auto plan = dp::plan_ascend_chunked(t.policy(device), request);
  t.record(plan);
  t.mix(dp::to_tiling_data(*plan, {})->ub_rest_bytes);
}

dp::GemmRequest problem(Trial& t) {
  dp::GemmRequest request = {t.size(20), t.size(17), t.size(16)};
  request.batch = t.size(3);
  request.reduction = t.up_to(dp::ReductionOrder::batch_invariant);
  request.grid = t.up_to(dp::GemmGrid::n_m);
  request.guard = dp::gfx950_guard;
  return request;
}

dp::GemmKernel kernel(Trial& t) {
  return {t.power(4, 8), t.power(4, 8), t.power(4, 7), t.size(2), t.power(6, 8), 64, t.size(15)};
}

void gemm(Trial& t) {
  dp::GemmRequest request = problem(t);
  request.split_k = t.size(4);
  const dp::Policy policy = t.policy();
  const dp::GemmKernel compiled = kernel(t);
  t.record(dp::plan_gemm(policy, request, compiled));
  t.mix(*dp::max_workspace_bytes(policy, request, compiled));
}

void gemm_choice(Trial& t) {
  const dp::GemmRequest request = problem(t);
  const dp::GemmKernels kernels = {kernel(t), kernel(t), kernel(t), kernel(t)};
  const dp::GemmChoiceOptions options = {{t.flag() ? dp::gemm_rates::h100 : dp::GemmRates{}}};
  const dp::Policy policy = t.policy();
  t.mix(*dp::estimate_gemm(policy, request, kernels[0], options.model));
  t.mix(t.count(dp::choose_gemm(policy, request, kernels, options)).picoseconds);
  for (const dp::GemmChoice& choice : *dp::rank_gemm(policy, request, kernels, 3, options)) {
    t.mix(choice.index);
    t.mix(choice.split_k);
  }
}

void elementwise(Trial& t) {
  const dp::ElementwiseRequest request = {
      {t.size(24), t.size(16)},
      {{t.up_to(dp::ElementType::fp64), t.power(3, 8)}, {dp::ElementType::fp16, 0, {0, 1}}}};
  t.record(dp::plan_elementwise(t.policy(), request));
}

void reduce(Trial& t) {
  const dp::ReduceRequest request = {t.size(20), t.size(34), t.up_to(dp::ReduceOp::minimum),
                                     t.up_to(dp::ElementType::fp64)};
  t.record(dp::plan_reduce(t.policy(), request));
}

// The one intended difference between hosts: a workspace must fit their size_t.
bool workspace_follows_host() {
  const auto large = dp::WorkspaceBuilder{}.add("large", dp::Size{65536} * 65540).finish();
  if (sizeof(void*) == 8) return large && large->total_bytes == 4295229440;
  return large.error().code == dp::ErrorCode::too_large && large.error().value == 4295229440 &&
         large.error().limit == 4294967295;
}

}  // namespace

int main() {
  constexpr struct {
    const char* name;
    void (*plan)(Trial&);
  } planners[] = {{"dispatch", dispatch},
                  {"audit", audit},
                  {"occupancy", occupancy},
                  {"index_width", index_width},
                  {"segments", segments},
                  {"workspace", workspace},
                  {"buckets", buckets},
                  {"step", step},
                  {"shares", shares},
                  {"gather", gather},
                  {"chunked", chunked},
                  {"ascend", ascend},
                  {"gemm", gemm},
                  {"gemm_choice", gemm_choice},
                  {"elementwise", elementwise},
                  {"reduce", reduce}};
  constexpr unsigned each = 6250;
  static_assert(sizeof planners / sizeof planners[0] * each == 100000);

  for (const auto& planner : planners) {
    Trial trial;
    for (unsigned i = 0; i < each; ++i) {
      planner.plan(trial);
    }
    std::printf("%-12s %08x%08x %5u accepted %5u refused\n", planner.name,
                static_cast<unsigned>(trial.digest >> 32), static_cast<unsigned>(trial.digest),
                trial.accepted, trial.refused);
    if (trial.accepted < each / 5 || trial.refused == 0) {
      std::printf("these requests do not reach both outcomes often enough\n");
      return 1;
    }
  }
  if (workspace_follows_host()) return 0;
  std::printf("a workspace of 65536 x 65540 bytes must be refused on just the 32-bit hosts\n");
  return 1;
}
