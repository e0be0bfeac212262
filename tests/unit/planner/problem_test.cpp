// What `plan_problem` chooses, and how it names bad input. The promise itself has seeded tests.
#include <dispatchplan/dispatchplan.hpp>
#include <dispatchplan/text/string.hpp>

#include "support/expect.hpp"

namespace problem_test {
namespace {

using dp::along_x;
using dp::along_y;
using dp::Exceeded;
using dp::whole;

constexpr dp::Policy cuda{dp::devices::h100, Width::i32};
constexpr dp::Policy webgpu = dp::Policy{dp::devices::webgpu, Width::u32}.with_pieces();
constexpr dp::Kernel per_row = dp::Kernel{"per_row"}.with_group_size({64}).with_tile({1});

template <class Plan>
Numbers bases(const dp::Result<Plan>& plan, int axis) {
  Numbers all;
  for (const dp::KernelLaunch& next : dp::launches(*plan)) {
    all.push_back(next.launch.base[axis]);
  }
  return all;
}

dp::Error fault(const dp::Tensor& tensor) {
  return dp::plan_problem(cuda, dp::Problem{per_row, {8}, {tensor}}).error();
}

TEST(Problem, CutsWhereEveryTensorCanBeBound) {
  // The plain split of this job starts its second launch 128 bytes past the alignment.
  const auto plan =
      dp::plan_problem(webgpu, dp::Problem{per_row.with_tile({64}),
                                           {5000000},
                                           {dp::updates("x", Type::fp16, {5000000}, {along_x})}});
  ASSERT_EQ(plan->launch_count(), 2U);
  const dp::KernelLaunch second = dp::launches(*plan)[1];
  EXPECT_EQ(second.tensors[0].binding.offset_bytes, second.launch.base.x * 2);
  EXPECT_EQ(second.tensors[0].binding.offset_bytes % 256, 0U);
  EXPECT_FALSE(second.waits);
}

TEST(Problem, ATensorCanOptOutOfPaddingAndAlignment) {
  // The three rows end at offset 2^30, but a tile of eight would run on to 7 * 2^29.
  const dp::Tensor rows = dp::reads("x", Type::fp32, {3}, {along_x}).with_strides({two_to(29)});
  const auto plan = [](const dp::Kernel& kernel, const dp::Tensor& tensor) {
    return dp::plan_problem(cuda, dp::Problem{kernel, {3}, {tensor}});
  };
  const dp::Kernel tiled = per_row.with_tile({8});
  EXPECT_EQ(plan(tiled, rows).error().code, Code::index_limit);
  EXPECT_TRUE(plan(tiled, rows.without_padding()));

  const dp::Kernel copying = per_row.with_stride_alignment_bytes(16);
  const dp::Tensor odd = rows.with_strides({5});
  EXPECT_EQ(plan(copying, odd).error().code, Code::not_multiple);
  EXPECT_TRUE(plan(copying, odd.with_stride_alignment_bytes(1)));
}

TEST(Problem, CutsAtWholeSequences) {
  const dp::Kernel by_head = per_row.with_split_multiple({1, 32});
  EXPECT_EQ(bases(dp::plan_problem(cuda.with_pieces(), dp::Problem{by_head, {1, 2049 * 32}}), 1),
            (Numbers{0, 1025 * 32}));
}

TEST(Problem, FoldsOneAxisWhileItCutsAnother) {
  const dp::Policy folding = dp::Policy{dp::devices::webgpu, Width::u32, dp::Fold}.with_pieces();
  const dp::Problem job{per_row.with_split_axes(dp::Axes::y),
                        {100000, 1000},
                        {dp::writes("y", Type::fp16, {1000, 100000}, {along_y, along_x})}};
  const auto plan = dp::plan_problem(folding, job);
  EXPECT_EQ(bases(plan, 1), (Numbers{0, 500}));
  EXPECT_EQ(numbers(dp::launches(*plan)[0].launch.tiles), (Numbers{100000, 500, 1}));
}

TEST(Problem, SeveralTiledAxesShareAGridAxis) {
  dp::Problem job;
  const dp::Along rows = job.add_axis(1000);
  const dp::Along columns = job.add_axis(70);
  job.add_kernel(per_row, {rows.per(16), columns.per(32)});
  job.add_tensor("c", dp::Access::write, Type::fp32, {1000, 70}, {rows, columns}).strides = {
      2132556, 1};
  // The last padded element is row 1007 and column 95, where the real one would fit.
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, job), Code::index_limit, "last offset", 2147483987,
                      INT32_MAX));
  EXPECT_EQ(
      dp::launches(*dp::plan_problem({dp::devices::h100, Width::u32}, job))[0].launch.groups.x,
      63U * 3);
}

TEST(Problem, GuardsABaseThatTheKernelTakes) {
  const auto plan = [](const dp::Kernel& kernel) {
    return dp::plan_problem(cuda.with_pieces(), dp::Problem{kernel.with_tile({256}), {3000000000}});
  };
  EXPECT_TRUE(plan(per_row));
  EXPECT_TRUE(refuses(plan(per_row.with_takes_base()), Code::index_limit, "base plus padded extent",
                      3000000000, INT32_MAX, 0));
}

/// A job whose second kernel reads the sums of the first along `second_walk`.
dp::Problem<> two_kernels(dp::Size rows, dp::Size length, dp::Along second_walk) {
  dp::Problem job;
  job.add_axis(rows);
  job.add_axis(length);
  job.add_kernel(per_row, {along_x}, {along_y});
  job.add_tensors(
      {dp::writes("sums", Type::fp32, {rows, length}, {along_x, along_y}).in_workspace()});
  job.add_kernel(per_row, {along_x}, {along_y});
  job.add_tensors(
      {dp::reads("sums", Type::fp32, {rows, length}, {along_x, second_walk}).in_workspace()});
  return job;
}

TEST(Problem, NeverCutsAnAxisThatALaterKernelReadsWhole) {
  EXPECT_EQ(dp::plan_problem(webgpu, two_kernels(2, 70000, along_y))->piece_count(), 2U);
  const auto refused = dp::plan_problem(webgpu, two_kernels(2, 70000, whole));
  EXPECT_TRUE(refuses(refused, Code::device_limit, "group count", 70000, 65535, 1));
  EXPECT_EQ(std::string{refused.error().entry_name} + std::to_string(refused.error().entry),
            "kernel0");
}

TEST(Problem, AWorkspaceStartsAtItsOffsetAndKeepsItsCap) {
  dp::Problem<> job = two_kernels(100, 10, whole);
  job.workspace_offset_bytes = 1000;
  const auto plan = dp::plan_problem(webgpu, job);
  EXPECT_EQ(
      (Numbers{dp::launches(*plan)[1].tensors[0].binding.offset_bytes, plan->workspace_bytes()}),
      (Numbers{1024, 5024}));
  job.max_workspace_bytes = 1024 + 50 * 40;
  EXPECT_EQ(dp::plan_problem(webgpu, job)->piece_count(), 2U);

  const auto layout = dp::WorkspaceBuilder{1000}.add("a", 8, 256).add("b", 8, 8).finish();
  EXPECT_EQ((Numbers{layout->regions[0].offset_bytes, layout->total_bytes}), (Numbers{1024, 1040}));
  EXPECT_TRUE(
      refuses(dp::WorkspaceBuilder{-1}.finish(), Code::negative, "workspace offset", -1, 0));
}

TEST(Problem, LeavesOutOnlyTheKernelsWithoutWork) {
  dp::Problem job;
  const dp::Along rows = job.add_axis(5);
  const dp::Along keys = job.add_axis(0);
  job.add_kernel(per_row, {keys}, {rows});
  job.add_kernel(dp::Kernel{"combine"}.with_group_size({64}).with_tile({1}), {rows});
  const auto plan = dp::plan_problem(cuda, job);
  ASSERT_EQ(plan->launch_count(), 1U);
  EXPECT_STREQ(dp::launches(*plan)[0].kernel, "combine");
  EXPECT_TRUE(skips(dp::plan_problem(cuda, dp::Problem{per_row, {0, INT64_MAX}})));
}

TEST(Problem, TakesARuleOfTheCallers) {
  const auto at_most_30 = [](const dp::Dims& piece) {
    dp::Checks checks;
    checks.at_most(Code::too_large, "rows", piece[0], 30, "use fewer");
    return checks.error();
  };
  EXPECT_EQ(bases(dp::plan_problem(webgpu, dp::Problem{per_row, {100}}, at_most_30), 0),
            (Numbers{0, 25, 50, 75}));
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, dp::Problem{per_row, {100}}, at_most_30),
                      Code::too_large, "rows", 100, 30));
  const dp::Problem long_tiles{per_row.with_tile({31}), {100}};
  EXPECT_STREQ(dp::plan_problem(webgpu, long_tiles, at_most_30).error().help, "use fewer");
}

TEST(Problem, NamesABadTensor) {
  const dp::Tensor x = dp::reads("x", Type::fp32, {8, 4}, {along_x, whole});
  EXPECT_EQ(fault(x).code, Code::ok);
  EXPECT_STREQ(dp::message(fault(x.with_offset_bytes(2))).c_str(),
               "offset in bytes (tensor x) is 2, not a multiple of 4: an element must be aligned "
               "to its own size");
  EXPECT_TRUE(is_error(fault(dp::reads("x", Type::fp32, {9}, {along_x})), Code::mismatch, "shape",
                       9, 8, 0));
  EXPECT_TRUE(is_error(fault(dp::reads("x", Type::fp32, {8, -4}, {along_x, whole})), Code::negative,
                       "shape", -4, 0, 1));
  EXPECT_TRUE(is_error(fault(dp::reads("x", Type::fp32, {8, 4}, {along_x})), Code::mismatch,
                       "number of walks", 1, 2, -1));
  EXPECT_TRUE(is_error(fault(x.with_strides({1})), Code::mismatch, "number of strides", 1, 2, -1));
  EXPECT_TRUE(is_error(fault(x.with_block_bytes(0)), Code::too_small, "block bytes", 0, 1, -1));
  EXPECT_TRUE(is_error(fault(dp::reads("x", Type::fp32, {8}, {along_x.per(0)})), Code::too_small,
                       "items per entry", 0, 1, -1));
  EXPECT_EQ(fault(dp::reads("x", Type::fp32, {8}, {dp::Along{3}})).code, Code::too_large);
  for (const dp::Tensor& bad :
       {dp::reads("x", Type::fp32, {8}, {whole.per(2)}), dp::reads(nullptr, Type::fp32, {}),
        dp::reads("", Type::fp32, {}), x.with_strides({4, 1}).in_workspace()}) {
    EXPECT_EQ(fault(bad).code, Code::unsupported);
  }
  EXPECT_EQ(dp::plan_problem(cuda, dp::Problem{per_row, {8}, {x, x}}).error().code,
            Code::unsupported);
}

TEST(Problem, NamesABadProblem) {
  EXPECT_TRUE(
      refuses(dp::plan_problem(cuda, dp::Problem<>{}), Code::too_small, "number of kernels", 0, 1));
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, dp::Problem{dp::Kernel{}.with_group_size({64}), {8}}),
                      Code::not_set, "tile", 0, 0, 0));
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, dp::Problem{dp::Kernel{}.with_tile({64}), {8}}),
                      Code::not_set, "group size", 0, 0, 0));
  dp::Problem full{per_row, {8}, {dp::reads("x", Type::fp32, {})}};
  full.add_tensor("y");
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, full), Code::too_large, "number of tensors", 2, 1));
  dp::Problem<> unlike = two_kernels(2, 3, whole);
  unlike.add_kernel(per_row, {along_x});
  unlike.add_tensors({dp::reads("sums", Type::fp16, {2, 3}).in_workspace()});
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, unlike), Code::mismatch, "element bits", 16, 32));
}

TEST(Problem, AlongXMustBeTheGridsX) {
  const auto plan = [](bool uses_own_axes) {
    dp::Problem job;
    const dp::Along rows = job.add_axis(8192);
    const dp::Along columns = job.add_axis(8192);
    job.add_kernel(per_row, {columns}, {rows});
    job.add_tensor("t", dp::Access::write, Type::fp32, {8192, 8192},
                   {uses_own_axes ? rows : along_y, uses_own_axes ? columns : along_x});
    return dp::plan_problem(webgpu, job).error().code;
  };
  EXPECT_EQ(std::pair(plan(true), plan(false)), std::pair(Code::ok, Code::unsupported));
}

TEST(Problem, AWorkspaceTensorIsWrittenBeforeItIsRead) {
  dp::Problem<> misspelt = two_kernels(2, 3, whole);
  misspelt.add_tensors({dp::reads("Sums", Type::fp32, {2, 3}).in_workspace()});
  EXPECT_STREQ(dp::plan_problem(cuda, misspelt).error().tensor, "Sums");
}

TEST(Problem, SaysWhichLimitWasExceeded) {
  const auto exceeded = [](const dp::Kernel& kernel, dp::Size rows = 1) {
    return dp::plan_problem(cuda, dp::Problem{kernel, {1, rows}}).error().exceeded;
  };
  EXPECT_EQ(
      (std::vector{exceeded(per_row), exceeded(per_row.with_shared_bytes(1 << 20)),
                   exceeded(per_row, 65536), exceeded(per_row.with_group_size({2048})),
                   exceeded(per_row.with_group_size({1024}).with_registers(65)),
                   exceeded(per_row.with_cluster({4, 4})), exceeded(per_row, -1)}),
      (std::vector{Exceeded::none, Exceeded::shared_memory, Exceeded::grid, Exceeded::group_size,
                   Exceeded::registers, Exceeded::cluster, Exceeded::none}));
  EXPECT_EQ(cuda.plan_dispatch({1}, {1}, {1}, 1 << 20).error().exceeded, Exceeded::shared_memory);
}

TEST(Kernel, AllResidentCountsOnlyWhatIsSure) {
  const dp::Policy looping{dp::devices::h100, Width::i32, dp::Loop};
  const dp::Kernel barrier = per_row.with_group_size({256}).with_all_resident();
  const auto groups = [&](const dp::Kernel& kernel) {
    return dp::launches(*dp::plan_problem(looping, dp::Problem{kernel, {100000}}))[0]
        .launch.groups.x;
  };
  // A core has 65536 registers and 228 KiB, of which each group takes 1 KiB more than it asks for.
  EXPECT_EQ((Numbers{groups(barrier), groups(barrier.with_registers(64)),
                     groups(barrier.with_registers(32).with_shared_bytes(76 * 1024)),
                     groups(barrier.with_max_clusters(77))}),
            (Numbers{132, 132 * 4, 132 * 2, 77}));
  // 132 clusters of 2 cannot be resident where each core holds one group.
  EXPECT_EQ(groups(barrier.with_shared_bytes(200000).with_cluster({2}).with_max_clusters(132)),
            132U);
  EXPECT_EQ(dp::plan_problem(looping, dp::Problem{barrier.with_cluster({2}), {8}}).error().code,
            Code::unsupported);
  EXPECT_TRUE(refuses(dp::plan_problem({dp::devices::sm_90, Width::i32}, dp::Problem{barrier, {8}}),
                      Code::bad_limits, "cores", 0, 1));
}

TEST(Kernel, AGroupSizeFitsItsRegisters) {
  // A warp of 168 registers takes 5376 of a bank's 16384, so four banks hold 12 warps.
  EXPECT_EQ(dp::fit_group_size(cuda, per_row.with_registers(168), 1024).raw(), 12 * 32);
  EXPECT_EQ(dp::fit_group_size(cuda, per_row.with_max_threads(-1), 64).raw(), -1);
}

/// A plan of a user's that holds no `ProblemPlan`.
struct Twice {
  dp::Dispatch dispatch;

  [[nodiscard]] uint64_t launch_count() const { return 2 * dispatch.size(); }
  [[nodiscard]] dp::KernelLaunch launch_at(uint64_t i) const {
    return {"again", dispatch[i % dispatch.size()], i != 0};
  }
};

TEST(View, DescribesAUsersPlan) {
  const std::string text = dp::to_string(Twice{*cuda.plan_dispatch({100}, {64})}, 1);
  EXPECT_EQ(text.rfind("outcome=launch\nlaunches=2\ngroups=2,1,1\n", 0), 0U) << text;
  EXPECT_NE(text.find("kernel=again\nwaits=1\n"), std::string::npos) << text;
}

TEST(View, AUsersTensorNameStaysInItsKey) {
  const auto plan =
      dp::plan_problem(cuda, dp::Problem{per_row, {1}, {dp::reads("a=\nb", Type::fp32, {3})}});
  EXPECT_NE(dp::to_string(plan).find("\ntensor_a??b_size_bytes=12\n"), std::string::npos);
}

TEST(View, ADerivedPlanKeepsTheKeysOfItsBase) {
  struct Mine : dp::GemmPlan {};
  EXPECT_NE(
      dp::to_string(Mine{*dp::plan_gemm(cuda, {9, 9, 9}, {16, 16, 16})}).find("\nsplit_k=1\n"),
      std::string::npos);
}

TEST(View, AnEmptyRowHasNoItems) {
  EXPECT_EQ(numbers(dp::launches(*dp::plan_reduce(cuda, {5, 0}))[0].piece.shape), (Numbers{5, 0}));
}

TEST(View, OwnsATemporaryPlan) {
  const auto view = dp::launches(*webgpu.plan_dispatch({70000}, {1}));
  EXPECT_EQ((Numbers{view.size(), view[1].piece.first[0], view[1].piece.shape[0]}),
            (Numbers{2, 65535 / 256 * 256, 70000 - 65535 / 256 * 256}));
}

// Brute force tries every grid of two looping axes. The widest of the fullest ones must win.
TEST(Kernel, APersistentGridIsTheFullestThatIsResident) {
  for (const int first_axis : {0, 1}) {
    const dp::Policy looping{dp::devices::h100, Width::i32,
                             first_axis == 0 ? dp::LoopXY : dp::LoopYZ};
    for (int n = 0; n < 24 * 16 * 12; ++n) {
      const int width = 1 + n % 24;
      const int height = 1 + n / 24 % 16;
      const int resident = 1 + n / 24 / 16 * 7 + n % 7;
      std::pair<int, int> best;
      for (int x = 1; x <= width; ++x) {
        best = std::max(best, {x * std::min(height, resident / x), x});
      }
      const dp::Sizes extent =
          first_axis == 0 ? dp::Sizes{width, height} : dp::Sizes{1, width, height};
      const auto plan =
          dp::plan_problem(looping, dp::Problem<1, 1>{per_row.with_max_clusters(resident), extent});
      const auto groups = dp::as_index<int>(plan->launch_at(0).launch.groups);
      ASSERT_EQ(groups.x * groups.y * groups.z, best.first) << n;
      ASSERT_EQ(groups[first_axis], best.second) << n;
    }
  }
}

TEST(Kernel, TheAdviceOnAClusterSuitsTheDevice) {
  for (const uint64_t most : {1U, 2U}) {
    const dp::Policy policy{with_field(dp::devices::h100, &dp::Limits::max_cluster_groups, most),
                            Width::i32};
    EXPECT_TRUE(advises(dp::plan_problem(policy, dp::Problem{per_row.with_cluster({3}), {9}}),
                        most == 1 ? "has no clusters" : "a smaller cluster"));
  }
}

// Registers that are left out cost nothing, and a single one counts.
TEST(Kernel, EachRegisterCounts) {
  dp::Limits device = dp::devices::unlimited;
  device.cores = 1;
  device.core.registers = device.core.max_thread_registers = 5;
  const dp::Policy small{device, Width::i32};
  EXPECT_EQ(dp::fit_group_size(small, per_row.with_registers(1), 64).raw(), 5);
  EXPECT_EQ(dp::fit_group_size(small, per_row.with_registers(5), 64).raw(), 1);
  device.core.max_threads = device.core.max_groups = 64;
  EXPECT_TRUE(
      dp::plan_problem({device, Width::i32}, dp::Problem{per_row.with_all_resident(), {1}}));
}

/// The fault of a problem of 8 by 8 items in which one kernel uses `earlier`, and the next `later`.
dp::Error fault_of_pair(const dp::Tensor& earlier, const dp::Tensor& later) {
  dp::Problem<> job{per_row, {8, 8}};
  job.add_tensors({earlier});
  job.add_kernel(per_row, {along_x}, {along_y});
  job.add_tensors({later});
  return dp::plan_problem(cuda, job).error();
}

TEST(Problem, TwoMentionsOfAWorkspaceTensorMustAgree) {
  const auto t = [](const dp::Shape& shape) { return dp::writes("t", Type::fp32, shape); };
  const dp::Tensor kept = t({3, 5}).in_workspace();
  EXPECT_TRUE(is_error(fault_of_pair(kept, t({3, 5})), Code::mismatch, "is_workspace", 0, 1, -1));
  EXPECT_TRUE(is_error(fault_of_pair(t({3, 5}), kept), Code::mismatch, "is_workspace", 1, 0, -1));
  EXPECT_TRUE(
      is_error(fault_of_pair(kept, t({3}).in_workspace()), Code::mismatch, "rank", 1, 2, -1));
  EXPECT_TRUE(
      is_error(fault_of_pair(kept, t({3, 6}).in_workspace()), Code::mismatch, "shape", 6, 5, 1));
  EXPECT_EQ(fault_of_pair(t({3, 5}), t({15})).code, Code::ok);
}

TEST(Problem, SegmentsMustBeAlikeAndWalked) {
  const auto t = [](const char* name, dp::Along walk, int rows) {
    return dp::writes(name, Type::fp32, {8}, {walk}).in_segments(rows);
  };
  EXPECT_TRUE(is_error(fault_of_pair(t("a", along_x, 2), t("b", along_x, 4)), Code::mismatch,
                       "items per segment", 4, 2, -1));
  EXPECT_TRUE(is_error(fault_of_pair(t("a", along_x, 2), t("b", along_y, 2)), Code::mismatch,
                       "axis of the segments", 1, 0, -1));
  EXPECT_EQ(fault(t("a", whole, 2)).code, Code::unsupported);
  EXPECT_EQ(fault(t("a", along_x, 2).in_workspace()).code, Code::unsupported);
  EXPECT_TRUE(refuses(dp::audit(cuda, dp::Problem{per_row, {8}, {t("a", along_x, 4)}}, {8}),
                      Code::too_large, "number of segments", 2, 1));
  const dp::Tensor huge = t("a", along_x, 1).with_strides({two_to(60)});
  EXPECT_TRUE(is_error(fault(huge), Code::overflow, "end in bytes", dp::overflowed, INT64_MAX, -1));
}

TEST(Problem, ATensorNeedsAKernelAndRoom) {
  dp::Problem<1, 1> job;
  job.add_tensor("early");
  job.add_kernel(per_row, {job.add_axis(1)});
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, job), Code::mismatch,
                      "tensors before the first kernel", 1, 0));
  job.add_tensor("surplus");
  EXPECT_TRUE(refuses(dp::audit(cuda, job, {1}), Code::too_large, "number of tensors", 2, 1));
  dp::Problem one{per_row, {1}, {dp::reads("x", Type::fp32, {})}};
  one.add_kernel(per_row, {along_x});
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, one), Code::too_large, "number of kernels", 2, 1));
}

TEST(Problem, EachByteOfAnOffsetOrStrideCounts) {
  EXPECT_TRUE(is_error(fault(dp::reads("x", Type::fp16, {}).with_offset_bytes(1)),
                       Code::not_multiple, "offset in bytes", 1, 2, -1));
  const auto rows = [](Type type) {
    return fault(dp::reads("x", type, {2}).with_strides({5}).with_stride_alignment_bytes(2));
  };
  EXPECT_TRUE(is_error(rows(Type::u8), Code::not_multiple, "stride in bytes", 5, 2, 0));
  EXPECT_TRUE(
      is_error(rows(Type::u4), Code::not_multiple, "4-bit elements in a stride or tile", 5, 2, 0));

  const dp::Problem job{per_row.with_adds_remainders(),
                        {1},
                        {dp::reads("x", Type::u8, {two_to(31)}).with_offset_bytes(1)}};
  const dp::Limits device = with_field(dp::devices::h100, &dp::Limits::binding_alignment_bytes, 2);
  EXPECT_TRUE(refuses(dp::plan_problem({device, Width::i32}, job), Code::index_limit, "last offset",
                      two_to(31), INT32_MAX));
}

TEST(Problem, IsCutWithAsManyAxesAsItMayHave) {
  dp::Problem job;
  dp::Tensor t = dp::updates("t", Type::fp32, {});
  for (uint32_t axis = 0; axis < dp::max_rank; ++axis) {
    t.shape.push_back(2);
    t.walks.push_back(job.add_axis(2));
  }
  for (int k = 0; k < 2; ++k) {
    job.add_kernel(per_row.with_max_tiles(16), t.walks);
    job.add_tensors({t});
  }
  EXPECT_EQ(dp::plan_problem(cuda.with_pieces(), job)->piece_count(), 256U / 16);
}

TEST(Problem, AnAuditWantsNoGroupsForAnEmptyJob) {
  EXPECT_TRUE(refuses(dp::audit(cuda, dp::Problem{per_row, {0}}, {1}), Code::surplus_groups,
                      "groups in all", 1, 0));
}

TEST(Problem, AJobThatMayBeCutNeedsWalksAtEverySize) {
  const auto plan = [](int rows, const dp::Tensor& y) {
    return dp::plan_problem(cuda.with_pieces(),
                            dp::Problem{per_row.with_takes_base(), {1, rows}, {y}});
  };
  for (const dp::Access access : {dp::Access::read, dp::Access::write, dp::Access::update}) {
    dp::Tensor y{"y", access, Type::fp32, {70000, 8}};
    for (const int rows : {0, 1, 65535}) {
      EXPECT_TRUE(refuses(plan(rows, y), Code::mismatch, "number of walks", 0, 2));
    }
    EXPECT_TRUE(advises(plan(70000, y), "give each dimension its axis"));
    y.walks = {whole, whole};
    EXPECT_EQ(plan(70000, y)->piece_count(), 2U);
  }
}

TEST(Problem, AnAuditTakesOneKernel) {
  dp::Problem<> job{per_row, {8}};
  EXPECT_TRUE(dp::audit(cuda, job, {8}));
  job.add_kernel(per_row, {along_x});
  EXPECT_TRUE(refuses(dp::audit(cuda, job, {8}), Code::mismatch, "number of kernels", 2, 1));
}

TEST(Problem, AListOfAxesThatIsTooLongIsRefusedAndNotCutShort) {
  EXPECT_TRUE(is_error(fault(dp::reads("x", Type::fp32, {1, 1, 1, 1, 1, 1, 1, 1, 2})),
                       Code::too_large, "rank", 9, 8, -1));
  dp::Problem job;
  std::vector<dp::Along> axes(dp::max_rank);
  std::generate(axes.begin(), axes.end(), [&] { return job.add_axis(2); });
  job.add_kernel(per_row, axes, {axes[0]});
  EXPECT_TRUE(refuses(dp::plan_problem(cuda, job), Code::too_large, "axes on one grid", 9, 8));
}

TEST(Problem, GuardsThePaddingOfEveryUnit) {
  for (int64_t unit = 1; unit <= 8; ++unit) {
    const int64_t rows = two_to(31) + 3;
    const int64_t padded = (rows + unit - 1) / unit * unit;
    EXPECT_TRUE(is_error(fault(dp::reads("x", Type::u8, {rows}, {whole.padded_to(unit)})),
                         Code::index_limit, "last offset", padded - 1, INT32_MAX, -1));
  }
}

TEST(Problem, TheBitsOfABlockMustBeASize) {
  const dp::Tensor none = dp::reads("x", Type::u8, {0});
  EXPECT_EQ(fault(none.with_block_bytes(INT64_MAX / 8)).code, Code::ok);
  EXPECT_TRUE(is_error(fault(none.with_block_bytes(INT64_MAX / 8 + 1)), Code::overflow,
                       "bits of a block", dp::overflowed, INT64_MAX, -1));
}

}  // namespace
}  // namespace problem_test
