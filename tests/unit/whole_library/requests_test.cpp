// What every planner does alike: it names each bad field of a request, keeps the manual's limits,
// and takes the manual's default for a field that is left out.
#include <dispatchplan/dispatchplan.hpp>
#include <dispatchplan/model.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>
#include <functional>

#include "ops/required.hpp"
#include "ops/stops.hpp"
#include "support/expect.hpp"
#include "support/manual.hpp"

namespace requests_test {
namespace {

constexpr dp::Policy good{dp::devices::h100, Width::i64};
constexpr dp::GemmKernel tile = {16, 16, 16};
constexpr dp::Kernel per_row = {"per_row", {64}, {1}};

template <class Enum>
constexpr Enum unknown = static_cast<Enum>(200);

/// Plans a request that the test holds, and gives its fault.
using Attempt = std::function<dp::Error()>;

/// A number in a request, with the name by which refusals call it and its least valid value.
struct Field {
  template <class Number>
  Field(Number& number, const char* name, int64_t least_valid, int named_axis = -1)
      : set([&number](dp::Size n) { number = n; }),
        restore([&number, old = number] { number = old; }),
        quantity(name),
        least(least_valid),
        axis(named_axis) {}

  std::function<void(dp::Size)> set;
  std::function<void()> restore;
  std::string quantity;
  int64_t least;
  int axis;
};

/// Spoils each field of a valid request in turn, in each way that a number can be wrong.
void expect_validated(const Attempt& attempt, const std::vector<Field>& fields) {
  ASSERT_TRUE(is_error(attempt(), Code::ok, "", 0, 0, -1));
  for (const Field& field : fields) {
    SCOPED_TRACE(field.quantity);
    const auto with = [&](dp::Size n) {
      field.set(n);
      const dp::Error error = attempt();
      field.restore();
      return error;
    };
    EXPECT_TRUE(is_error(with(dp::Size{}), Code::not_set, field.quantity, 0, 0, field.axis));
    EXPECT_TRUE(is_error(with(-7), Code::negative, field.quantity, -7, 0, field.axis));
    EXPECT_TRUE(is_error(with(UINT64_MAX), Code::overflow, field.quantity, dp::overflowed,
                         INT64_MAX, field.axis));
    EXPECT_TRUE(is_error(with(dp::narrow<int>(INT64_MAX)), Code::unsupported, field.quantity, 0, 0,
                         field.axis));
    const dp::Error at_least = with(field.least);
    EXPECT_FALSE(at_least.code == Code::too_small && at_least.quantity == field.quantity);
    if (field.least == 0) continue;
    EXPECT_TRUE(is_error(with(field.least - 1), Code::too_small, field.quantity, field.least - 1,
                         field.least, field.axis));
  }
}

/// Gives an enum of a valid request the first value that has no name.
template <class Enum>
void expect_known(const Attempt& attempt, Enum& field, const char* quantity, Enum last) {
  const Enum old = field;
  field = last;
  EXPECT_STRNE(attempt().quantity, quantity);
  field = static_cast<Enum>(static_cast<int>(last) + 1);
  EXPECT_TRUE(is_error(attempt(), Code::unsupported, quantity, static_cast<int>(last) + 1, 0, -1));
  field = old;
}

constexpr Type last_type = Type::fp8_e5m2_fnuz;

// Each request is tried with and without work, since a skip must not hide a fault.
constexpr int64_t amounts[] = {8, 0};

TEST(Requests, AProblemNamesEachBadField) {
  for (const int64_t rows : amounts) {
    dp::Kernel kernel = per_row;
    dp::Size extent = rows;
    dp::Size multiple = 1;
    dp::Size offset = 0;
    dp::OptionalSize cap;
    dp::Tensor x = dp::reads("x", Type::fp32, {rows, 4}, {dp::along_x, dp::whole});
    x.strides = {4, 1};
    const auto job = [&] {
      dp::Problem made;
      made.add_kernel(kernel, {made.add_axis(extent, multiple)});
      made.add_tensors({x});
      made.workspace_offset_bytes = offset;
      made.max_workspace_bytes = cap;
      return made;
    };
    const Attempt plan = [&] { return dp::plan_problem(good, job()).error(); };
    const Attempt audit = [&] { return dp::audit(good, job(), {8}, true).error(); };
    for (const Attempt& attempt : {plan, audit}) {
      for (int axis = 0; axis < 3; ++axis) {
        expect_validated(attempt, {{kernel.group_size[axis], "group size", 1, axis},
                                   {kernel.tile[axis], "tile", 1, axis},
                                   {kernel.cluster[axis], "cluster size", 1, axis},
                                   {kernel.split_multiple[axis], "split multiple", 1, axis}});
      }
      expect_validated(attempt,
                       {{extent, "extent", 0, 0},
                        {multiple, "cut multiple", 1, 0},
                        {offset, "workspace offset", 0},
                        {cap, "workspace cap", 0},
                        {kernel.shared_bytes, "shared bytes", 0},
                        {kernel.static_shared_bytes, "static shared bytes", 0},
                        {kernel.registers, "registers per thread", 0},
                        {kernel.max_threads, "max_threads", 1},
                        {kernel.max_clusters, "max_clusters", 0},
                        {kernel.max_tiles, "max_tiles", 1},
                        {kernel.stride_alignment_bytes, "stride alignment", 1},
                        {x.shape[0], "shape", 0, 0},
                        {x.shape[1], "shape", 0, 1},
                        {x.strides[0], "stride", 0, 0},
                        {x.strides[1], "stride", 0, 1},
                        {x.walks[0].items, "items per entry", 1},
                        {x.walks[1].pad, "padding", 1, 1},
                        {x.offset_bytes, "offset in bytes", 0},
                        {x.block_bytes, "block bytes", 1},
                        {x.stride_alignment_bytes, "stride alignment", 1},
                        {x.allocated_bytes, "allocated bytes", 0},
                        {kernel.barriers, "barriers", 0},
                        {x.rows_per_segment, "rows per segment", x.shape[0] == 0 ? 0 : 1}});
      expect_known(attempt, kernel.split_axes, "split_axes", dp::Axes::xyz);
      expect_known(attempt, x.access, "access", dp::Access::update);
      expect_known(attempt, x.type, "element type", last_type);
      expect_known(attempt, x.limit, "offset limit", dp::OffsetLimit::i64);
    }
  }
}

TEST(Requests, AGridNamesEachBadField) {
  for (const int64_t rows : amounts) {
    dp::AuditRequest r = {{rows}, {1}, {1}, {8}, 0, true};
    const Attempt audit = [&] { return dp::audit(good, r).error(); };
    const Attempt plan = [&] {
      return good.plan_dispatch(r.extent, r.tile, r.group_size, r.shared_bytes).error();
    };
    for (int axis = 0; axis < 6; ++axis) {
      expect_validated(axis < 3 ? plan : audit,
                       {{r.extent[axis % 3], "extent", 0, axis % 3},
                        {r.tile[axis % 3], "tile", 1, axis % 3},
                        {r.group_size[axis % 3], "group size", 1, axis % 3},
                        {r.shared_bytes, "shared bytes", 0}});
    }
  }
}

TEST(Requests, AttentionNamesEachBadField) {
  for (const int64_t batch : amounts) {
    dp::AttentionRequest r = decoding({8, 2, 64, dp::paged_cache(99, 16)});
    dp::AttentionBound bound{batch, 40};
    const Attempt plan = [&] { return dp::plan_attention_bound(good, r, bound).error(); };
    expect_validated(plan, {{r.heads, "heads", 1},
                            {r.kv_heads, "key heads", 1},
                            {r.head_dim, "head size", 1},
                            {r.value_dim, "value head size", 1},
                            {r.cache.pages, "pages of the pool", 0},
                            {r.cache.page_tokens, "tokens per page of the cache", 1},
                            {r.cache.table_columns, "cache.table_columns", 0},
                            {r.cache.page_stride_elements, "page stride", 16 * 2 * 64},
                            {r.window, "window", 1},
                            {r.kernel.max_splits, "kernel.max_splits", 1},
                            {r.kernel.max_split_queries, "kernel.max_split_queries", 1},
                            {r.kernel.partial_row_elements, "kernel.partial_row_elements", 64},
                            {r.kernel.key_tile, "key tile", 1},
                            {r.kernel.query_rows, "kernel.query_rows", 1},
                            {r.kernel.kernel.group_size.x, "group size", 1, 0},
                            {r.max_workspace_bytes, "workspace cap", 0},
                            {bound.batch, "batch", 0},
                            {bound.keys, "keys", 0}});
    expect_known(plan, r.cache.type, "cache type", last_type);
    expect_known(plan, r.cache.limit, "offset limit", dp::OffsetLimit::i64);
    expect_known(plan, r.kernel.limit, "offset limit", dp::OffsetLimit::i64);
    expect_known(plan, r.kernel.grid, "kernel.grid", dp::AttentionGrid::tiles_heads_splits);
    expect_known(plan, r.kernel.statistics, "kernel.statistics", dp::SplitStatistics::in_partials);
    expect_known(plan, r.split.by, "split rule", dp::detail::SplitBy::size);
    r.split = dp::splits::fixed_count(2);
    expect_validated(plan, {{r.split.value, "number of splits", 1}});
    r.split = dp::splits::fixed_size(128);
    expect_validated(plan, {{r.split.value, "split size", 1}});
    r.cache = dp::contiguous_cache(8, 40);
    expect_validated(plan, {{r.cache.page_tokens, "tokens per page of the cache", 0}});
  }
}

TEST(Requests, TheProductsOfAModelNameEachBadField) {
  for (const int64_t tokens : amounts) {
    dp::LinearRequest r{tokens, 8, 64, {dp::formats::mlx()}};
    dp::Kernel kernel = per_row;
    const Attempt linear = [&] { return dp::plan_linear(good, r, kernel).error(); };
    expect_validated(linear, {{r.m, "M", 0},
                              {r.n, "N", 0},
                              {r.k, "K", 0},
                              {r.tile_k, "tile_k", 1},
                              {kernel.tile.x, "tile", 1, 0},
                              {kernel.tile.y, "tile", 1, 1},
                              {r.weights.format.bits, "bits", 0},
                              {r.weights.format.block, "block size", 1},
                              {r.weights.format.block_bytes, "block bytes", 32},
                              {r.weights.format.scale_bits, "scale bits", 0},
                              {r.weights.format.block_rows, "block_rows", 1},
                              {r.weights.format.scale_tile_rows, "scale_tile_rows", 1},
                              {r.weights.format.scale_tile_columns, "scale_tile_columns", 1},
                              {r.weights.table_scales, "table_scales", 1},
                              {r.input.row_stride_elements, "row stride", tokens > 1 ? 64 : 0},
                              {r.weights.rows_per_segment, "rows per segment", 1},
                              {r.max_workspace_bytes, "workspace cap", 0}});
    expect_known(linear, r.weights.format.packing, "packing", dp::Packing::blocks);
    expect_known(linear, r.input_type, "element type", last_type);
    expect_known(linear, r.output_type, "scale type", last_type);

    dp::Routing routing{tokens, 2, 4, 16};
    dp::ExpertGemm gemm{8, 64};
    dp::OptionalSize threads;
    const Attempt sort = [&] { return dp::plan_expert_sort(good, routing, threads).error(); };
    const Attempt up = [&] { return dp::plan_expert_gemm(good, routing, gemm, kernel).error(); };
    for (const Attempt& attempt : {sort, up}) {
      expect_validated(attempt, {{routing.tokens, "tokens", 0},
                                 {routing.top_k, "top_k", 1},
                                 {routing.experts, "experts", 1},
                                 {routing.local_experts, "local_experts", 1},
                                 {routing.first_local_expert, "first_local_expert", 0},
                                 {routing.tile_m, "tile_m", 1}});
    }
    expect_validated(sort, {{threads, "group size", 1, 0}});
    expect_validated(up, {{gemm.n, "N", 0},
                          {gemm.k, "K", 0},
                          {gemm.tile_k, "tile_k", 1},
                          {gemm.weights.format.block, "block size", 1}});
  }
}

TEST(Requests, TheReductionsNameEachBadField) {
  for (const int64_t rows : amounts) {
    dp::RowsRequest r{rows, 50};
    dp::Size k = 2;
    const Attempt top_k = [&] { return dp::plan_top_k(good, r, k).error(); };
    const Attempt softmax = [&] { return dp::plan_softmax(good, r).error(); };
    for (const Attempt& attempt : {top_k, softmax}) {
      expect_validated(attempt, {{r.rows, "rows", 0},
                                 {r.length, "row length", 0},
                                 {r.group_size, "group size", 1},
                                 {r.items_per_thread, "items per thread", 1},
                                 {r.max_group_size, "max_group_size", 1},
                                 {r.row_stride_elements, "row stride", rows > 1 ? 50 : 0},
                                 {r.max_workspace_bytes, "workspace cap", 0}});
      expect_known(attempt, r.type, "type", last_type);
    }
    expect_validated(top_k, {{k, "k", 0}});

    dp::ReduceRequest s{rows, 50};
    const Attempt reduce = [&] { return dp::plan_reduce(good, s).error(); };
    expect_validated(reduce, {{s.rows, "rows", 0},
                              {s.length, "row length", 0},
                              {s.group_size, "group size", 1},
                              {s.row_stride_elements, "row stride", rows == 0 ? 0 : 50}});
    expect_known(reduce, s.op, "reduce op", dp::ReduceOp::minimum);
    expect_known(reduce, s.type, "element type", last_type);
    expect_known(reduce, s.partial_type, "partial type", last_type);
    expect_known(reduce, s.extremes, "extremes", dp::Extremes::finite);
  }
}

TEST(Requests, AGatherAndAnElementwiseKernelNameEachBadField) {
  for (const int64_t tokens : amounts) {
    dp::GatherRequest r{{9, 128}, {tokens}, dp::formats::onnx_4bit()};
    const Attempt gather = [&] { return dp::plan_gather(good, r).error(); };
    expect_validated(gather, {{r.data_shape[1], "data shape", 0, 1},
                              {r.indices_shape[0], "indices shape", 0, 0},
                              {r.format.bits, "bits", 0},
                              {r.format.block, "block size", 16},
                              {r.format.scale_bits, "scale bits", 0},
                              {r.row_stride_bytes, "row stride bytes", 64},
                              {r.elements_per_thread, "elements per thread", 1},
                              {r.group_size, "group size", 1},
                              {r.rows_per_segment, "rows per segment", 1}});
    expect_known(gather, r.format.packing, "packing", dp::Packing::blocks);

    dp::ElementwiseRequest e{{tokens, 4}, {{Type::fp32, 0, {4, 1}}}};
    const Attempt elementwise = [&] { return dp::plan_elementwise(good, e).error(); };
    expect_validated(elementwise, {{e.shape[1], "shape", 0, 1},
                                   {e.operands[0].offset_bytes, "offset in bytes", 0},
                                   {e.operands[0].strides[1], "stride", 0, 1},
                                   {e.vector_width, "vector width", 1},
                                   {e.group_size, "group size", 1},
                                   {e.quant_block, "quantization block", 1}});
    expect_known(elementwise, e.operands[0].type, "element type", last_type);
  }
}

std::vector<Field> fields_of(dp::ChunkedShape& shape, int64_t least_batch) {
  return {{shape.batch, "batch", least_batch},
          {shape.tokens, "tokens", 0},
          {shape.value_heads, "value heads", 0},
          {shape.key_heads, "key heads", 1},
          {shape.dk, "dk", 1},
          {shape.dv, "dv", 0},
          {shape.chunk, "chunk size", 1}};
}

TEST(Requests, AChunkedLayerNamesEachBadField) {
  for (const int64_t tokens : amounts) {
    dp::ChunkedRequest r = on_plain_grids({{1, tokens, 2, 16, 16}});
    const Attempt gpu = [&] { return dp::plan_chunked(good, r).error(); };
    expect_validated(gpu, fields_of(r.shape, 0));
    expect_validated(gpu, {{r.scan_v_tile, "V tile of the scan", 1},
                           {r.output_v_tile, "V tile of the output", 1}});
    for (dp::ChunkedKernel* kernel :
         {&r.gate_kernel, &r.solve_kernel, &r.wu_kernel, &r.scan_kernel, &r.output_kernel}) {
      expect_validated(gpu, {{kernel->group_size, "group size", 1, 0},
                             {kernel->shared_bytes, "shared bytes", 0}});
    }
    EXPECT_TRUE(refuses(dp::plan_chunked(good, on_plain_grids({{1, tokens, 1, 16, 16, 2}})),
                        Code::not_multiple, "number of value heads", 1, 2));
    expect_known(gpu, r.input_type, "input type", last_type);
    expect_known(gpu, r.convention, "chunked convention", dp::ChunkedConvention::fla_0_6_1);

    dp::AscendRequest a = unreserved({r.shape});
    const Attempt ascend = [&] { return dp::plan_ascend_chunked(good, a).error(); };
    expect_validated(ascend, fields_of(a.shape, tokens == 0 ? 0 : 1));
    expect_validated(ascend, {{a.per_core_bytes, "bytes per core", 0},
                              {a.reserve_bytes, "reserve_bytes", 0},
                              {a.floor_bytes, "workspace floor", 0}});
  }
}

TEST(Requests, AGemmNamesEachBadField) {
  for (const int64_t m : amounts) {
    dp::GemmRequest r{m, 9, 99, dp::ReductionOrder::ordered, 2};
    dp::GemmKernel kernel = tile;
    const Attempt gemm = [&] { return dp::plan_gemm(good, r, kernel).error(); };
    expect_validated(gemm, {{r.max_workspace_bytes, "workspace cap", 0},
                            {r.sum_items_per_thread, "items per thread", 1},
                            {r.a.batch_stride_elements, "batch stride of A", 0},
                            {kernel.registers, "registers per thread", 0}});
    const Attempt choice = [&] { return dp::choose_gemm(good, r, {kernel}).error(); };
    for (const Attempt& attempt : {gemm, choice}) {
      expect_validated(attempt, {{r.m, "M", 0},
                                 {r.n, "N", 0},
                                 {r.k, "K", 0},
                                 {r.batch, "batch", 0},
                                 {r.split_k, "split_k", 1},
                                 {r.quant_block, "quantization block", 1},
                                 {r.sum_group_size, "group size", 1},
                                 {r.b.batch_stride_elements, "batch stride of B", 0},
                                 {r.b.leading_elements, "leading dimension of B", 99},
                                 {kernel.tile_m, "tile_m", 1},
                                 {kernel.tile_n, "tile_n", 1},
                                 {kernel.tile_k, "tile_k", 1},
                                 {kernel.stages, "stages", 1},
                                 {kernel.threads, "threads per group", 1},
                                 {kernel.shared_bytes, "shared bytes", 0},
                                 {kernel.stride_alignment_bytes, "stride alignment", 1},
                                 {kernel.cluster_m, "cluster_m", 1},
                                 {kernel.cluster_n, "cluster_n", 1}});
      expect_known(attempt, kernel.schedule, "schedule", dp::GemmSchedule::cooperative);
      expect_known(attempt, kernel.split, "kind of split", dp::GemmSplit::none);
    }
  }
}

TEST(Requests, TheLayoutsNameEachBadArgument) {
  for (const int64_t amount : amounts) {
    dp::Size a = amount;
    dp::Size b = 4;
    dp::Size c = 1;
    const dp::Limits& device = dp::devices::webgpu;
    expect_validated([&] { return dp::partition(a, b, c).error(); },
                     {{a, "steps", 0}, {b, "number of parts", 1}, {c, "granule", 1}});
    expect_validated([&] { return dp::count_waves(a, b).error(); },
                     {{a, "groups", 0}, {b, "slots", 1}});
    expect_validated([&] { return dp::round_robin(a, b, c).error(); },
                     {{a, "items", 0}, {b, "cores", 1}, {c, "core", 0}});
    expect_validated([&] { return dp::max_ragged_tiles(a, b, c).error(); },
                     {{a, "items", 0}, {b, "runs", amount == 0 ? 0 : 1}, {c, "tile", 1}});
    expect_validated([&] { return dp::plan_segments(device, a, b).error(); },
                     {{a, "rows", 0}, {b, "row bits", 0}});
    expect_validated([&] { return dp::bind_at(device, a, b, c).error(); },
                     {{a, "offset bytes", 0}, {b, "binding bytes", 1}, {c, "block bytes", 1}});
    expect_validated([&] { return dp::index_width({{a}, {}, {b}, c}).error(); },
                     {{a, "shape", 0, 0}, {b, "pad_to", 1, 0}, {c, "element bits", 1}});
    expect_validated(
        [&] { return dp::WorkspaceBuilder{}.add("r", a, b).finish(c).error(); },
        {{a, "size in bytes", 0}, {b, "region alignment", 1}, {c, "workspace floor", 0}});
    expect_validated([&] { return dp::BucketTable{}.add(9, b).otherwise(c).find(a).error(); },
                     {{a, "size", 0}, {b, "bucket key", 0}, {c, "fallback key", 0}});
    expect_validated([&] { return dp::BucketTable{}.add_multiples(c, b).padded_size(a).error(); },
                     {{a, "size", 0}, {b, "bucket size", 0}, {c, "bucket step", 1}});
    expect_validated(
        [&] { return dp::solve_step({a, b, c}, [](uint64_t n) { return n; }).error(); },
        {{a, "extent", 0}, {b, "budget bytes", 0}, {c, "step alignment", 1}});
    expect_validated(
        [&] { return dp::occupancy(dp::devices::h100, {b, a, c}).error(); },
        {{a, "registers per thread", 0}, {b, "threads per group", 1}, {c, "shared bytes", 0}});

    dp::ArenaBuffer buffer = {"buffer", amount, 2, 3};
    dp::ArenaPlace place;
    dp::ArenaRequest r = {&buffer, 1, &place};
    const Attempt arena = [&] { return dp::plan_arena(device, r).error(); };
    expect_validated(arena, {{buffer.bytes, "size in bytes", 0},
                             {buffer.first_launch, "first launch", 0},
                             {buffer.last_launch, "last launch", 2},
                             {buffer.inside.offset_bytes, "inside.offset_bytes", 0},
                             {r.count, "number of buffers", 0},
                             {r.alignment_bytes, "alignment", 1}});
    expect_known(arena, r.sharing, "sharing", dp::ArenaSharing::arenas);
  }
}

// Every request here has a fault of its own too, which must not come first.
TEST(Requests, ABadPolicyIsEveryPlannersFirstFault) {
  const std::pair<dp::Policy, dp::Error> policies[] = {
      {{}, {Code::bad_limits, "number of devices in the policy", 0, 1}},
      {{dp::devices::h100, unknown<Width>}, {Code::unsupported, "index width", 200}},
      {{dp::devices::h100, Width::i32, unknown<dp::Oversize>},
       {Code::unsupported, "oversize strategy", 200}},
      {{dp::lowered(dp::devices::h100, &dp::Limits::binding_granule_bytes, 0), Width::i32},
       {Code::too_small, "binding_granule_bytes", 0, 1}}};
  const dp::ChunkedRequest chunked{{-1, 1, 1, 1, 1}};
  for (const auto& [policy, fault] : policies) {
    dp::Checks splitting;
    static_cast<void>(dp::Splitter{splitting, policy, {}, {}, {}});
    for (const dp::Error& error :
         {policy.plan_dispatch({-1}, {1}).error(),
          dp::audit(policy, {}).error(),
          dp::plan_gather(policy, {}).error(),
          dp::plan_gemm(policy, {-1, 1, 1}, tile).error(),
          dp::plan_reduce(policy, {-1, 1}).error(),
          dp::plan_elementwise(policy, {}).error(),
          dp::plan_ascend_chunked(policy, {}).error(),
          splitting.error(),
          dp::plan_problem(policy, dp::Problem<>{}).error(),
          dp::audit(policy, dp::Problem<>{}, {}).error(),
          dp::plan_chunked(policy, chunked).error(),
          dp::plan_chunked(policy, chunked, dp::ChunkTables<int>{}).error(),
          dp::plan_attention(policy, {}, {}).error(),
          dp::choose_gemm(policy, {}, {}).error(),
          dp::plan_linear(policy, {-1, 1, 1}, per_row).error(),
          dp::plan_expert_sort(policy, {}).error(),
          dp::plan_expert_gemm(policy, {}, {}, per_row).error(),
          dp::plan_softmax(policy, {-1, 1}).error(),
          dp::plan_top_k(policy, {1, 1}, 2).error(),
          dp::plan_argmax(policy, {1, 0}).error()}) {
      EXPECT_TRUE(is_error(error, fault.code, fault.quantity, fault.value, fault.limit, -1));
    }
  }
}

/// The fault of a split GEMM, after `change` has had its request.
template <class Change>
dp::Error gemm_fault(const Change& change) {
  dp::GemmRequest request{0, 9, 99, dp::ReductionOrder::ordered, 2};
  change(request);
  return dp::plan_gemm(good, request, tile).error();
}

TEST(Requests, AnEnumOutsideItsValuesIsRefusedEvenInAnEmptyJob) {
  const std::pair<dp::Error, std::string> faults[] = {
      {gemm_fault([](auto& r) { r.reduction = unknown<dp::ReductionOrder>; }), "reduction order"},
      {gemm_fault([](auto& r) { r.grid = unknown<dp::GemmGrid>; }), "grid order"},
      {gemm_fault([](auto& r) { r.b.type = unknown<Type>; }), "element type"},
      {gemm_fault([](auto& r) { r.partial_type = unknown<Type>; }), "partial type"},
      {gemm_fault([](auto& r) { r.c.limit = unknown<dp::OffsetLimit>; }), "offset limit"},
      {gemm_fault([](auto& r) { r.workspace_limit = unknown<dp::OffsetLimit>; }), "offset limit"},
      {dp::BucketTable{unknown<dp::Rounding>}.find(1).error(), "rounding"}};
  for (const auto& [error, quantity] : faults) {
    EXPECT_TRUE(is_error(error, Code::unsupported, quantity, 200, 0, -1));
  }
}

TEST(Requests, AKernelOrSizeThatCannotBeIsRefusedEvenInAnEmptyJob) {
  EXPECT_STREQ(gemm_fault([](auto& r) { r.sum_group_size = 2048; }).quantity, "group size");
  EXPECT_STREQ(gemm_fault([](auto& r) {
                 r.k = INT64_MAX;
                 r.n = 0;
                 r.a.type = r.b.type = Type::i4;
                 r.split_k = 1;
               }).quantity,
               "steps per part");
  EXPECT_STREQ(
      dp::best_occupancy(dp::lowered(dp::devices::h100, &dp::Limits::max_group_threads, 0), {32})
          .error()
          .quantity,
      "max_group_threads");
  const auto skip = dp::plan_chunked(good, on_plain_grids({{0, two_to(62), 8, 8, 8}}));
  EXPECT_TRUE(skips(skip) && skip->h.bytes == 0);
}

/// Checks that a request of size n is taken up to a limit of the manual, and refused just past it.
void expect_limit(const char* label, const std::function<dp::Error(int64_t)>& fault,
                  std::size_t column = 0) {
  SCOPED_TRACE(label);
  const int64_t limit = documented("docs/guarantees.md", label).at(column);
  EXPECT_TRUE(is_error(fault(limit), Code::ok, "", 0, 0, -1));
  const dp::Error past = fault(limit + 1);
  EXPECT_EQ(std::tuple(past.code, past.value, past.limit),
            std::tuple(Code::too_large, limit + 1, limit));
}

/// Gives `made` after n calls of `grow(made, i)`.
template <class T, class Grow>
T grown(int64_t n, T made, const Grow& grow) {
  for (int64_t i = 0; i < n; ++i) {
    grow(made, i);
  }
  return made;
}

TEST(Requests, KeepTheLimitsOfTheManual) {
  const auto push = [](auto& list, int64_t) { list.emplace_back(); };
  expect_limit("Axes of a tensor", [](int64_t n) {
    const auto add = [](dp::Shape& shape, int64_t) { shape.push_back(1); };
    return dp::index_width({grown(n, dp::Shape{}, add)}).error();
  });
  expect_limit("Operands of", [&](int64_t n) {
    return dp::plan_elementwise(good, {{1}, grown(n, dp::ElementwiseRequest{}.operands, push)})
        .error();
  });
  expect_limit("Regions of", [](int64_t n) {
    const auto add = [](dp::WorkspaceBuilder& builder, int64_t) { builder.add("r", 1, 1); };
    return grown(n, dp::WorkspaceBuilder{}, add).finish().error();
  });
  expect_limit("Calls that build", [](int64_t n) {
    const auto add = [](dp::BucketTable& table, int64_t i) { table.add(i + 1); };
    return grown(n, dp::BucketTable{}, add).find(1).error();
  });
  const auto attend = [](int64_t tokens, int64_t keys) {
    dp::AttentionRequest layer = decoding({1, 1, 1, dp::paged_cache(INT32_MAX, 2)});
    layer.kernel.key_tile = 1;
    layer.kernel.query_rows = 4;
    layer.split = dp::splits::none;
    return dp::plan_attention_bound(good, layer, {1, keys, tokens}).error();
  };
  expect_limit("Keys of one", [&](int64_t n) { return attend(1, n); });
  expect_limit("Query tokens", [&](int64_t n) { return attend(n, 1); });
  expect_limit("Query tokens",
               [](int64_t n) { return dp::plan_expert_sort(good, {n, 1, 1, 1}).error(); });
  // The plan of so many buffers would take seconds, so the missing array ends the valid request.
  expect_limit("Buffers of an arena", [](int64_t n) {
    const dp::Error error = dp::plan_arena(dp::devices::unlimited, {nullptr, n}).error();
    return error.code == Code::short_buffer ? dp::Error{} : error;
  });

  const auto add_kernel = [](auto& job, int64_t) { job.add_kernel(per_row, {dp::along_x}); };
  const auto add_tensor = [](auto& job, int64_t i) { job.add_tensor(&"abcdefghijklmnopq"[i]); };
  const auto add_axis = [](auto& job, int64_t) { job.add_axis(1); };
  const auto plan = [](const auto& job) { return dp::plan_problem(good, job).error(); };
  const dp::Problem<> one{per_row, {1}};
  const dp::Problem<1, 20> roomy{per_row, {1}};
  expect_limit("Axes of a problem", [&](int64_t n) { return plan(grown(n - 3, one, add_axis)); });
  expect_limit(
      "Axes of a problem", [&](int64_t n) { return plan(grown(n, roomy, add_tensor)); }, 1);
  expect_limit("Kernels and", [&](int64_t n) { return plan(grown(n - 1, one, add_kernel)); });
  expect_limit(
      "Kernels and",
      [&](int64_t n) {
        dp::Problem<> job = grown(n - 1, one, add_tensor);
        add_kernel(job, 0);
        add_tensor(job, 0);
        return plan(job);
      },
      1);
}

// The subgroups of this device have one thread, so no rounding hides a planner's own choice.
TEST(Requests, AGroupHasTheManualsSizeUnlessItIsGiven) {
  const dp::Policy any{with_field(dp::devices::unlimited, &dp::Limits::max_shared_bytes, 4),
                       Width::i64};
  const auto threads = [](const auto& plan) {
    return plan->launch_at(plan->launch_count() - 1).launch.group_size.x;
  };
  dp::LinearRequest linear{1, 8, 64};
  linear.split = dp::splits::fixed_count(2);
  const auto most = static_cast<uint64_t>(documented("docs/rows.md", "`group_size` ").at(0));
  EXPECT_EQ(
      (Numbers{threads(dp::plan_elementwise(any, {{9}, {{}}})),
               threads(dp::plan_reduce(any, {9, 9})),
               threads(dp::plan_gather(any, {{9, 128}, {1}, dp::formats::onnx_4bit()})),
               2 * threads(dp::plan_gather(any, {{9, 128}, {1 << 20}, dp::formats::onnx_4bit()})),
               threads(dp::plan_chunked(any, on_plain_grids({{1, 9, 1, 16, 16}}))),
               threads(dp::plan_softmax(any, {9, 1 << 20})),
               threads(dp::plan_expert_sort(any, {9, 1, 1, 1})),
               threads(dp::plan_linear(any, linear, per_row)),
               threads(dp::plan_gemm(any, {9, 9, 99, dp::ReductionOrder::ordered, 2}, tile))}),
      Numbers(9, most));
}

// A granule, an alignment, a block or a batch that is left out must round and multiply nothing.
TEST(Requests, AFieldThatIsLeftOutRoundsNothing) {
  const dp::Policy any{dp::devices::unlimited, Width::i64};
  const auto bound = dp::bind_at(dp::devices::unlimited, 3, 5);
  EXPECT_EQ((Numbers{bound->offset_bytes, bound->size_bytes}), (Numbers{3, 5}));
  EXPECT_EQ(any.fit_group_size(7).raw(), 7);
  EXPECT_EQ(dp::partition(7, 7)->count, 7U);
  EXPECT_EQ(dp::solve_step({9, 7}, [](uint64_t n) { return n; })->size, 7U);
  const auto layout = dp::WorkspaceBuilder{}.add("a", 3).add("b", 1, 1).overlay("c", 2, 1).finish();
  EXPECT_EQ((Numbers{layout->total_bytes, layout->alignment_bytes}), (Numbers{3 + 2, 1}));
  dp::WorkspaceBuilder named;
  EXPECT_EQ(named.finish()->total_bytes, 0U);
  EXPECT_EQ(named.add("a", 3).add("b", 1, 1).overlay("c", 2, 1).finish()->total_bytes, 3U + 2);
  EXPECT_EQ(numbers(dp::plan_elementwise(any, {{3, 5}, {{}}})->shape), Numbers{3 * 5});
  EXPECT_EQ(dp::launches(*dp::plan_gemm(any, {3, 5, 7}, tile))[0].tensors[2].binding.size_bytes,
            3U * 5 * dp::bits_of(dp::GemmRequest{}.c.type) / 8);
  EXPECT_EQ(dp::plan_linear(any, {1, 1, 7}, per_row)->k_per_split, 7U);

  dp::Limits device = dp::devices::unlimited;
  device.max_shared_bytes = 99;
  device.core = {99, 99, 21};
  device.core.max_thread_registers = 99;
  device.core.shared_bytes = 35;
  EXPECT_EQ(dp::occupancy(device, {1, 3})->resident_groups, 21U / 3);
  EXPECT_EQ(dp::occupancy(device, {1, 0, 7})->resident_groups, 35U / 7);
}

TEST(Requests, ThePartAfterTheLastStopsTheProgram) {
  const dp::Dispatch grid = *good.plan_dispatch({9}, {1});
  const dp::GemmPlan gemm = *dp::plan_gemm(good, {9, 9, 9}, tile);
  const dp::ElementwisePlan elementwise = *dp::plan_elementwise(good, {{9}, {{}}});
  const dp::ReducePlan reduce = *dp::plan_reduce(good, {9, 9999});
  const dp::GatherPlan gather = *dp::plan_gather(good, {{9, 128}, {1}, dp::formats::onnx_4bit()});
  const auto segments = *dp::plan_segments(good.limits(), 9, 8);
  const auto problem = *dp::plan_problem(good, dp::Problem{per_row, {9}});
  ASSERT_EQ(reduce.size(), 2U);
  EXPECT_STOPS(grid[1]);
  EXPECT_STOPS(gemm[1]);
  EXPECT_STOPS(elementwise[1]);
  EXPECT_STOPS(reduce[0][1]);
  EXPECT_STOPS(reduce[2]);
  EXPECT_STOPS(gather[1]);
  EXPECT_STOPS(segments[1]);
  EXPECT_STOPS(problem.piece(1));
}

}  // namespace
}  // namespace requests_test
