// Makes 144,000 seeded requests, spread over every planner, and prints a digest of all that comes
// back. Every toolchain must print the same lines.
//
// Compilers evaluate arguments and operands in different orders, so two random draws share an
// expression only inside braces.
#include <cstdio>

#include <dispatchplan/compat/ascend_tiling.hpp>
#include <dispatchplan/compat/attention_kernels.hpp>
#include <dispatchplan/compat/bucket_rules.hpp>
#include <dispatchplan/compat/flashinfer.hpp>
#include <dispatchplan/compat/gfx950.hpp>
#include <dispatchplan/compat/vllm_experts.hpp>
#include <dispatchplan/model.hpp>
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
    if (result) return *result;
    mix_text(dp::message(result.error()).c_str());
    return {};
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
  const dp::Policy policy = t.policy();
  const auto plan =
      (t.flag() ? policy.with_wide_offsets() : policy).plan_dispatch(extent, tile, group_size);
  t.record(plan);
  // Each of these reads has a function that stops the program, which every toolchain must compile.
  if (!plan || plan->empty()) return;
  t.mix(dp::as_index<std::uint32_t>((*plan)[0].groups.x * group_size.y.value() / 2));
}

void audit(Trial& t) {
  const dp::Size n = t.size(34);
  const dp::AuditRequest request = {{n}, {128}, {128}, {dp::ceil_div(n, 127 + t.below(3))}};
  t.record(dp::audit(t.policy(), request));
}

void occupancy(Trial& t) {
  const dp::OccupancyRequest kernel = {t.size(10), t.size(8), t.size(17), t.below(18)};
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
  dp::GatherRequest request = {{t.size(22), t.size(6) * 256}, {t.size(20)}, t.pick(formats)};
  request.takes_base = t.flag();
  t.record(dp::plan_gather(t.policy(), request));
}

void chunked(Trial& t) {
  dp::ChunkedRequest request = {{t.size(8), t.size(20), t.size(6), t.size(8), t.size(9)}, t.flag()};
  request.shape.chunk = 16 << t.below(3);
  request.convention = static_cast<dp::ChunkedConvention>(t.below(4));
  request.takes_base = t.flag();
  request.has_zero_kernel = t.below(8) != 0;
  t.record(dp::plan_chunked(t.policy(), request));
}

// The workspace stays below 4 GiB, past which the answer depends on the host.
void ascend(Trial& t) {
  dp::AscendRequest request = {{t.below(65), t.size(20), t.below(65), t.below(257), t.below(513)}};
  request.reserve_bytes = t.below(2) * dp::ascend_reserve_bytes::on_310p;
  const dp::Limits& device = t.flag() ? dp::devices::ascend_310p : dp::devices::ascend_910b;
  const auto plan = dp::plan_ascend_chunked(t.policy(device), request);
  t.record(plan);
  if (plan) t.mix(dp::to_tiling_data(*plan, {}).value_or({}).ub_rest_bytes);
}

dp::GemmRequest gemm_request(Trial& t) {
  dp::GemmRequest request = {t.size(20), t.size(17), t.size(16)};
  request.batch = t.size(3);
  request.reduction = t.up_to(dp::ReductionOrder::batch_invariant);
  request.grid = t.up_to(dp::GemmGrid::n_m);
  request.guard = dp::gfx950_guard;
  request.has_zero_kernel = t.below(8) != 0;
  return request;
}

// Says at random whether a kernel adds remainders and takes strides.
template <class Description>
Description with_abilities(Trial& t, Description described) {
  described.adds_remainders = t.below(4) != 0;
  described.takes_strides = t.flag();
  return described;
}

dp::GemmKernel kernel(Trial& t) {
  return with_abilities(t, dp::GemmKernel{t.power(4, 8), t.power(4, 8), t.power(4, 7), t.size(2),
                                          t.power(6, 8), 64, t.size(15)});
}

void gemm(Trial& t) {
  dp::GemmRequest request = gemm_request(t);
  request.split_k = t.size(4);
  const dp::Policy policy = t.policy();
  dp::GemmKernel compiled = kernel(t);
  compiled.unmasked_partials = t.flag();
  compiled.unmasked = t.below(8) == 0;
  t.record(dp::plan_gemm(policy, request, compiled));
  t.mix(dp::max_workspace_bytes(policy, request, compiled).value_or(0));
}

void gemm_choice(Trial& t) {
  const dp::GemmRequest request = gemm_request(t);
  dp::GemmKernels kernels = {kernel(t), kernel(t), kernel(t), kernel(t)};
  for (const std::uint32_t i : {0U, 1U}) {
    kernels[i].schedule = t.up_to(dp::GemmSchedule::cooperative);
    kernels[i].split = t.up_to(dp::GemmSplit::none);
    kernels[i].swap_ab = t.flag();
  }
  const dp::GemmChoiceOptions options = {{t.flag() ? dp::gemm_rates::h100 : dp::GemmRates{}}};
  const dp::Policy policy = t.policy();
  t.mix(dp::estimate_gemm(policy, request, kernels[0], options.model).value_or(0));
  t.mix(t.count(dp::choose_gemm(policy, request, kernels)).picoseconds);
  for (const dp::GemmChoice& choice :
       dp::rank_gemm(policy, request, kernels, 3, options).value_or({})) {
    t.mix(choice.index);
    t.mix(choice.split_k);
  }
}

void elementwise(Trial& t) {
  const dp::ElementwiseRequest request = {
      {t.size(24), t.size(16)},
      {{t.up_to(dp::ElementType::fp64), t.power(3, 8)}, {dp::ElementType::fp16, 0, {0, 1}}}};
  const dp::Policy policy = t.policy();
  t.record(dp::plan_elementwise(policy, with_abilities(t, request)));
}

void reduce(Trial& t) {
  dp::ReduceRequest request = {t.size(20), t.size(34), t.up_to(dp::ReduceOp::minimum),
                               t.up_to(dp::ElementType::fp64)};
  if (t.flag()) request.partial_type = request.type;
  const dp::Policy policy = t.policy();
  t.record(dp::plan_reduce(policy, with_abilities(t, request)));
}

// Two kernels pass each row's sums on through a workspace.
constexpr dp::Problem<2, 4> row_sums(const dp::Kernel& kernel, dp::Size rows, dp::Size length,
                                     dp::ElementType type, dp::Size offset_bytes) {
  dp::Problem<2, 4> job;
  const dp::Along row = job.add_axis(rows);
  const dp::Along item = job.add_axis(length);
  const dp::Shape sums = {rows, dp::ceil_div(length, kernel.tile.x)};
  job.add_kernel(kernel, {item}, {row});
  job.add_tensors(
      {dp::reads("x", type, {rows, length}, {row, item}).with_offset_bytes(offset_bytes),
       dp::writes("sums", type, sums, {row, item.per(kernel.tile.x)}).in_workspace()});
  job.add_kernel(kernel, {row});
  job.add_tensors({dp::reads("sums", type, sums, {row, dp::whole}).in_workspace(),
                   dp::writes("y", type, {rows}, {row})});
  return job;
}

void problem(Trial& t) {
  dp::Kernel kernel =
      with_abilities(t, dp::Kernel{"sum", {t.power(0, 8)}, {t.size(10)}, t.size(12)});
  kernel.takes_base = t.below(8) == 0;
  if (t.below(8) == 0) kernel.cluster = {t.size(3)};
  if (t.below(4) == 0) kernel.max_tiles = t.size(30);
  if (t.below(4) == 0) kernel = kernel.with_split_axes(dp::Axes::xyz);
  kernel.unmasked = t.below(8) == 0;
  const dp::Size numbers[] = {t.size(22), t.size(18), t.below(3) * 64};
  const dp::ElementType type = t.up_to(dp::ElementType::fp64);
  auto job = row_sums(kernel, numbers[0], numbers[1], type, numbers[2]);
  if (t.below(8) == 0) job.tensors()[0].allocated_bytes = t.size(40);
  const dp::Policy policy = t.policy();
  t.record(dp::plan_problem(t.flag() ? policy.with_pieces() : policy, job));
}

void call(Trial& t) {
  const dp::Size numbers[] = {t.size(22), t.size(18), t.below(3) * 64, t.below(3)};
  const dp::Sizes threads = {t.power(0, 8)};
  const dp::Policy policy = t.policy();
  const auto launcher = [&](auto /*kernel*/, const dp::Launch& launch, dp::BoundTensor<int> x,
                            auto... given) -> dp::Result<> {
    for (const uint64_t n : {uint64_t{launch.groups.x}, x.binding.offset_bytes,
                             x.binding.size_bytes, static_cast<uint64_t>(given)...}) {
      t.mix(n);
    }
    if (launch.base.x + launch.base.y == 0) return dp::Done{};
    return dp::Error{dp::ErrorCode::api_failed};  // Two launches are enough.
  };
  const dp::Target target{policy, launcher, t.up_to(dp::Mode::halved)};
  const auto x = dp::on(dp::Storage{1, numbers[2], 16}, {numbers[0], numbers[1]},
                        {numbers[1] + numbers[3], 1}, dp::along_y, dp::along_x);
  t.count(dp::call(target,
                   dp::Typed<void(dp::BoundTensor<int>, int, int, std::int64_t, int), int>{},
                   dp::per_thread(threads.x).with_split_axes(t.up_to(dp::Axes::xyz)), x,
                   dp::extent_x, dp::extent_y, x.stride(0), x.remainder()));
}

// A decode kernel for four query heads on each key head.
constexpr dp::AttentionRequest attention_layer(dp::Size kv_heads, dp::Size head_dim,
                                               const dp::KvCache& cache, dp::Size table_columns) {
  dp::AttentionRequest request = {kv_heads * 4, kv_heads, head_dim, cache};
  request.cache.table_columns = table_columns;
  request.kernel.query_rows = 4;
  return request;
}

// Gives a layer a window, another cache or another kernel.
void vary(Trial& t, dp::AttentionRequest& request) {
  if (t.flag()) request.window = t.size(12);
  request.cache.starts_at_window = t.below(4) == 0;
  request.cache.has_page_list = t.below(4) == 0;
  if (t.below(4) == 0) request.cache.format = dp::formats::fp8_blocks(1, 0);
  if (t.below(4) == 0) {
    request.cache.token_stride_elements = request.head_dim;
    request.cache.head_stride_elements = request.head_dim * request.cache.page_tokens;
  }
  if (t.flag()) return;
  dp::AttentionKernel& kernel = request.kernel;
  kernel.grid = t.up_to(dp::AttentionGrid::tiles_heads_splits);
  kernel.max_splits = t.size(7);
  kernel.power_of_two_splits = t.below(4) == 0;
  kernel.always_combines = t.flag();
  kernel.has_equal_queries = t.flag();
  if (t.flag()) kernel.max_split_queries = t.size(3);
  kernel.statistics = t.up_to(dp::SplitStatistics::in_partials);
  if (t.below(4) == 0) kernel.partial_row_elements = request.head_dim + 8;
}

template <class Plan>
void record_table(Trial& t, const dp::Result<Plan>& plan, const dp::AttentionStep& step) {
  std::int32_t table[512] = {};
  if (!plan || plan->table_entries > 512 || !plan->write_table(step, table, 512)) return;
  for (uint64_t i = 0; i < plan->table_entries; ++i) {
    t.mix(static_cast<uint64_t>(table[i]));
  }
}

void attention(Trial& t) {
  const std::int64_t keys[] = {t.size(17).raw(), t.size(12).raw(), t.size(8).raw()};
  const dp::Size numbers[] = {t.size(3), t.size(8), t.size(18), t.size(7)};
  dp::AttentionRequest request =
      attention_layer(numbers[0], numbers[1], dp::paged_cache(numbers[2], numbers[3]),
                      dp::ceil_div(keys[0], numbers[3]) + t.size(12));
  request.kernel.kernel.takes_base = t.flag();
  if (t.flag()) vary(t, request);
  const dp::Policy policy = t.policy();
  const dp::AttentionStep step = {{keys, 3}};
  const dp::AttentionBound bound = {keys[2], keys[0]};
  if (t.below(4) == 0) {
    const dp::FlashInfer which = t.up_to(dp::FlashInfer::prefill);
    if (which == dp::FlashInfer::prefill) request.kernel.query_rows = 16;
    return record_table(t, dp::plan_flashinfer(policy, which, request, step), step);
  }
  constexpr decltype(&dp::for_vllm_decode) engines[] = {
      dp::for_sglang_decode, dp::for_vllm_decode, dp::for_vllm_unified, dp::for_flash_attention_2,
      dp::for_flash_attention_3};
  if (t.below(4) == 0) request = t.pick(engines)(request).value_or(request);
  const auto plan = t.flag() ? dp::plan_attention(policy, request, step)
                             : dp::plan_attention_bound(policy, request, bound);
  t.record(plan);
  record_table(t, plan, step);
}

dp::Weights any_weights(Trial& t) {
  constexpr dp::Weights weights[] = {{},
                                     {dp::formats::q4_0},
                                     {dp::formats::onnx_4bit(32), true},
                                     {dp::formats::matmul_nbits(), true},
                                     {dp::formats::fp8_128x128},
                                     {dp::formats::nvfp4_padded, false, {}, 2}};
  return t.pick(weights);
}

void linear(Trial& t) {
  dp::LinearRequest request = {t.size(12), t.size(18), t.size(9) * 32, any_weights(t)};
  if (t.below(4) == 0) request.input = {dp::formats::fp8_blocks(1, 128), request.k + 32};
  request.split = dp::splits::fill_device;
  if (t.flag()) request.weights.rows_per_segment = t.size(8) * 128;
  const dp::Kernel kernel = with_abilities(t, dp::Kernel{"linear", {64}, {64, 8}});
  t.record(dp::plan_linear(t.policy(), request, kernel));
}

void experts(Trial& t) {
  dp::Routing routing = {t.size(18), t.size(2), t.size(9), t.size(7)};
  if (t.flag()) routing.tile_m = 16;
  if (t.flag()) routing.local_experts = t.size(3);
  routing.first_local_expert = t.below(8) / 7;
  dp::ExpertGemm gemm = {t.size(12), t.size(7) * 32, t.flag(), any_weights(t)};
  gemm.has_bias = t.flag();
  gemm.has_router_weights = t.flag();
  const dp::Policy policy = t.policy();
  t.record(dp::plan_expert_sort(policy, routing));
  const dp::Kernel kernel = {"experts", {64}, {64}};
  t.record(t.flag() ? dp::plan_expert_gemm(policy, routing, gemm, kernel)
                    : dp::plan_vllm_expert_gemm(policy, routing, gemm, kernel));
}

void split_reduce(Trial& t) {
  dp::RowsRequest request = {t.size(16), t.size(22), t.up_to(dp::ElementType::fp64)};
  if (t.flag()) request.max_group_size = t.size(11);
  const dp::Policy policy = t.policy();
  t.record(t.flag() ? dp::plan_softmax(policy, request) : dp::plan_top_k(policy, request, 4));
}

void indirect(Trial& t) {
  const dp::Size tiles = t.size(36);
  t.record(dp::plan_indirect(t.policy().plan_dispatch({tiles}, {1})));
}

void arena(Trial& t) {
  dp::ArenaBuffer buffers[6];
  dp::ArenaPlace places[6];
  for (dp::ArenaBuffer& buffer : buffers) {
    const uint64_t first = t.below(6);
    buffer = {"buffer", t.size(28), first, first + t.below(3)};
  }
  if (t.flag())
    buffers[5] = {"view", t.size(4), t.below(6), 6, false, {t.below(6), t.below(2) * 256}};
  t.record(dp::plan_arena(t.limits(), {buffers, 6, places}));
  t.mix(places[5].offset_bytes);
}

// A `Result` has a mutable member, which a constant expression may not read. A result that has a
// name must still be readable, and so must a copy of it.
constexpr dp::DispatchSizePolicy<std::uint32_t, dp::Fold> webgpu{dp::devices::webgpu};
constexpr auto named_grid = webgpu.plan_dispatch({1000}, {256});
constexpr auto copied_grid = named_grid;
static_assert(named_grid && (*named_grid)[0].groups.x == 4 && named_grid->size() == 1);
static_assert(copied_grid && dp::launches(*copied_grid)[0].launch.groups.x == 4);
constexpr auto named_refusal = dp::narrow<std::uint8_t>(256);
constexpr auto copied_refusal = named_refusal;
static_assert(copied_refusal.error().limit == 255 && !dp::Size{named_refusal}.ok());

template <class T>
constexpr dp::Result<T> assigned(dp::Result<T> target, const dp::Result<T>& source) {
  target = source;
  return target;
}
static_assert(std::is_trivially_copyable_v<dp::Result<dp::Dispatch>>);
static_assert(assigned(named_grid, copied_grid)->size() == 1);

// A binding holds 128 MiB here, so 256 MiB of rows make two pieces of two launches each.
constexpr dp::Kernel sum_kernel = dp::Kernel{"sum"}.with_group_size({256}).with_tile({1024});
constexpr auto named_plan = dp::plan_problem(
    webgpu.with_pieces(), row_sums(sum_kernel, 16384, 4096, dp::ElementType::fp32, 0));
constexpr auto copied_plan = named_plan;
static_assert(named_plan->piece_count() == 2 && dp::launches(*copied_plan).size() == 4);
static_assert(dp::launches(*named_plan)[2].tensors[0].binding.offset_bytes == 134217728);

template <class Plan>
constexpr unsigned count_waits(const Plan& plan) {
  unsigned waits = 0;
  for (const dp::KernelLaunch& next : dp::launches(plan)) {
    waits += next.waits ? 1U : 0U;
  }
  return waits;
}
static_assert(count_waits(*named_plan) == 4 && count_waits(*named_grid) == 1);

// A problem in one expression is refused where its tensor is past a binding.
constexpr auto refused_plan = dp::plan_problem(
    webgpu, dp::Problem{sum_kernel,
                        {1 << 26},
                        {dp::updates("x", dp::ElementType::fp32, {1 << 26}, {dp::along_x})}});
static_assert(refused_plan.error().exceeded == dp::Exceeded::buffer_size);

// GCC 7 never ends a constant evaluation in which a `continue` jumps over an inner loop. These
// requests have what the planners pass over: an axis of length 1, and a kernel without work.
constexpr dp::ElementwiseRequest transpose = {
    {65664, 1, 512},
    {{dp::ElementType::fp32, 0, {1, 1, 65664}}, {dp::ElementType::fp32}},
    {},
    {},
    1,
    /*adds_remainders=*/true,
    /*takes_strides=*/true};
static_assert(dp::plan_elementwise(webgpu.with_pieces(), transpose)->size() == 4);

constexpr dp::Problem<2, 1> with_idle_kernel() {
  dp::Problem<2, 1> job;
  const dp::Along none = job.add_axis(0);
  const dp::Along item = job.add_axis(1 << 27);
  job.add_kernel(sum_kernel, {none});
  job.add_kernel(sum_kernel.with_stride_alignment_bytes(16), {item});
  job.add_tensors({dp::reads("x", dp::ElementType::fp32, {1, 1 << 27}, {dp::whole, item})});
  return job;
}
static_assert(dp::plan_problem(webgpu.with_pieces(), with_idle_kernel())->launch_count() == 4);

// The planners of a model's step are constant expressions too, given a bound in place of lengths.
static_assert(dp::plan_attention_bound(webgpu, attention_layer(2, 64, dp::paged_cache(64, 16), 7),
                                       {4, 100})
                  ->batch == 4);
static_assert(dp::plan_top_k(webgpu, {1, 65536}, 4)->launch_count() == 2);

constexpr uint64_t three_buffers_bytes() {
  const dp::ArenaBuffer buffers[] = {{"a", 512, 0, 1}, {"b", 256, 1, 2}, {"c", 512, 2, 3}};
  dp::ArenaPlace places[3];
  return dp::plan_arena(dp::devices::vulkan, {buffers, 3, places})->total_bytes;
}
static_assert(three_buffers_bytes() == 768);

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
                  {"reduce", reduce},
                  {"problem", problem},
                  {"call", call},
                  {"attention", attention},
                  {"linear", linear},
                  {"experts", experts},
                  {"split_reduce", split_reduce},
                  {"indirect", indirect},
                  {"arena", arena}};
  constexpr unsigned each = 6000;
  static_assert(sizeof planners / sizeof planners[0] * each == 144000);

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
