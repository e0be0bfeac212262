// What every planner does alike: the defaults that programs rely on, and bad policies, enums and
// sizes.
#include <dispatchplan/dispatchplan.hpp>

#include "support/expect.hpp"

namespace {

using Values = std::vector<int64_t>;

constexpr dp::Policy good{dp::devices::h100, Width::i64};
constexpr dp::GemmKernel tile = {16, 16, 16};

template <class Enum>
constexpr Enum unknown = static_cast<Enum>(200);

// Programs that leave these fields out rely on their values, so a change here breaks them.
TEST(Requests, KeepTheDefaultsOfVersion1) {
  const dp::GemmRequest gemm{};
  const dp::ChunkedRequest chunked{};
  const dp::Limits limits;
  const dp::CoreResources core;
  EXPECT_EQ((Values{gemm.batch.raw(), gemm.quant_block.raw(), gemm.sum_items_per_thread.raw(),
                    tile.stages.raw(), tile.threads.raw()}),
            (Values{1, 1, 4, 1, 128}));
  EXPECT_EQ(
      (Values{chunked.shape.chunk.raw(), chunked.scan_v_tile.raw(), chunked.output_v_tile.raw()}),
      (Values{64, 64, 64}));
  EXPECT_EQ((Values{dp::StepRequest{}.alignment.raw(), dp::ElementwiseRequest{}.quant_block.raw(),
                    dp::GatherRequest{}.quantize_axis}),
            (Values{1, 1, 1}));
  EXPECT_EQ((Numbers{limits.subgroup_size, limits.binding_alignment_bytes,
                     limits.binding_granule_bytes, core.register_banks, core.register_granule,
                     core.shared_granule_bytes, dp::Workspace{}.alignment_bytes}),
            Numbers(7, 1));
  EXPECT_EQ(dp::plan_elementwise({limits, Width::i32}, {{9}, {{}}})->group_size, 256U);
  EXPECT_EQ(dp::partition(10, 10)->per_part, 1U);
  EXPECT_EQ(dp::WorkspaceBuilder{}.add("a", 1).add("b", 1).overlay("c", 1).finish()->total_bytes,
            2U);
  EXPECT_EQ(dp::WorkspaceBuilder{}.finish()->total_bytes, 0U);
}

TEST(Requests, ABadPolicyIsEveryPlannersFirstFault) {
  const std::pair<dp::Policy, std::string> policies[] = {
      {{}, "number of devices in the policy"},
      {{dp::devices::h100, unknown<Width>}, "index width"},
      {{dp::devices::h100, Width::i32, unknown<dp::Oversize>}, "oversize strategy"},
      {{dp::lowered(dp::devices::h100, &dp::Limits::binding_granule_bytes, 0), Width::i32},
       "binding_granule_bytes"}};
  for (const auto& [policy, quantity] : policies) {
    for (const dp::Error& error :
         {policy.plan_dispatch({9}, {1}).error(), dp::audit(policy, {}).error(),
          dp::plan_gather(policy, {}).error(), dp::plan_gemm(policy, {-1, 1, 1}, tile).error(),
          dp::plan_reduce(policy, {-1, 1}).error(), dp::plan_elementwise(policy, {}).error(),
          dp::plan_ascend_chunked(policy, {}).error(),
          dp::plan_problem(policy, dp::Problem<>{}).error(),
          dp::plan_chunked(policy, {{-1, 1, 1, 1, 1}}).error()}) {
      EXPECT_EQ(error.quantity, quantity);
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
  dp::GatherRequest gather{{9, 128}, {0}};
  gather.format.packing = unknown<dp::Packing>;
  for (const dp::Error& error :
       {gemm_fault([](auto& r) { r.reduction = unknown<dp::ReductionOrder>; }),
        gemm_fault([](auto& r) { r.grid = unknown<dp::GemmGrid>; }),
        gemm_fault([](auto& r) { r.b.type = unknown<Type>; }),
        gemm_fault([](auto& r) { r.partial_type = unknown<Type>; }),
        gemm_fault([](auto& r) { r.c.limit = unknown<dp::OffsetLimit>; }),
        gemm_fault([](auto& r) { r.workspace_limit = unknown<dp::OffsetLimit>; }),
        dp::plan_gather(good, gather).error(),
        dp::plan_chunked(good, {{0, 1, 1, 1, 1}, false, unknown<Type>}).error(),
        dp::plan_reduce(good, {0, 1, unknown<dp::ReduceOp>}).error(),
        dp::fill_bits(dp::ReduceOp::sum, unknown<Type>).error(),
        dp::BucketTable{unknown<dp::Rounding>}.find(1).error()}) {
    EXPECT_TRUE(is_error(error, Code::unsupported, error.quantity, 200, 0, -1));
  }
}

TEST(Requests, ANegativeSizeIsNamedEvenInAnEmptyJob) {
  const std::pair<dp::Error, std::string> faults[] = {
      {gemm_fault([](auto& r) { r.max_workspace_bytes = -7; }), "workspace cap"},
      {gemm_fault([](auto& r) { r.sum_items_per_thread = -7; }), "items per thread"},
      {gemm_fault([](auto& r) { r.a.batch_stride_elements = -7; }), "batch stride of A"},
      {dp::plan_gemm(good, {}, {1, 1, 1, 1, 1, -7}).error(), "registers per thread"},
      {dp::plan_ascend_chunked(good, {{0, 1, 1, 1, 1}, -7}).error(), "bytes per core"},
      {dp::WorkspaceBuilder{}.finish(-7).error(), "workspace floor"},
      {dp::BucketTable{}.otherwise(-7).find(1).error(), "fallback key"},
      {dp::BucketTable{}.add(1, -7).find(1).error(), "bucket key"},
      {dp::max_ragged_tiles(0, -7, 1).error(), "runs"}};
  for (const auto& [error, quantity] : faults) {
    EXPECT_TRUE(is_error(error, Code::negative, quantity, -7, 0, -1));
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
  const auto skip = dp::plan_chunked(good, {{0, two_to(62), 8, 8, 8}});
  EXPECT_TRUE(skips(skip) && skip->h.bytes == 0);
  EXPECT_EQ(dp::plan_chunked(good, {{8, 0, 8, 8, 8}})->final_state.bytes, 0U);
}

TEST(Requests, ThePartAfterTheLastIsEmpty) {
  EXPECT_EQ((*good.plan_dispatch({9}, {1}))[1].groups.x, 0U);
  EXPECT_EQ((*dp::plan_gemm(good, {9, 9, 9}, tile))[1].launch.groups.x, 0U);
  EXPECT_EQ((*dp::plan_elementwise(good, {{9}, {{}}}))[1].launch.groups.x, 0U);
  EXPECT_EQ((*dp::plan_reduce(good, {9, 9}))[0][1].launch.groups.x, 0U);
  EXPECT_TRUE((*dp::plan_reduce(good, {9, 9}))[1].empty());
  EXPECT_TRUE((*dp::plan_gather(good, {{9, 128}, {1}}))[1].dispatch.empty());
  EXPECT_EQ((*dp::plan_segments(good.limits(), 9, 8))[1].rows.first, 0U);
}

}  // namespace
