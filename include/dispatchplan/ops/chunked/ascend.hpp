// Plans the chunked gated delta rule for an Ascend NPU. No Ascend device has run these plans.
//
// One kernel runs the whole layer, and keeps a chunk's matrices in a core's small unified buffer.
// The planner chooses a tile of V's columns whose buffers fit there, makes a work item of each
// sequence, head and tile, and sizes the workspace. Its defaults follow MindSpore Lite's
// ChunkGatedDeltaRule at commit 69300ffc, an operator that is built only for the 310P.
//
//     AscendRequest request{shape};
//     request.reserve_bytes = ascend_reserve_bytes::on_310p;
//     const auto plan = plan_ascend_chunked(policy, request);
#pragma once

#include "../../launch/policy.hpp"
#include "../../layout/buckets.hpp"
#include "../../layout/step.hpp"
#include "../../layout/weighted.hpp"
#include "../../layout/workspace.hpp"
#include "../../planner/view.hpp"
#include "footprint.hpp"
#include "shape.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The key lengths (dk) for which Ascend's matrix unit, the Cube, has a compiled kernel. Each
/// bucket's key is the tiling key that selects that kernel.
DISPATCHPLAN_DETAIL_CONSTANT BucketTable cube_dk_buckets =
    BucketTable{}.add(64, 0).add(80, 1).add(96, 2).add(128, 3).otherwise(2);

/// The known values of `AscendRequest::per_core_bytes`, for revisions of MindSpore Lite's kernel.
namespace ascend_core_bytes {
/// Commit 69300ffc gives each core two staging slots of 64 KiB.
inline constexpr uint64_t two_slots = 131072;
/// Commit 3454ba6c gives each core two staging slots, and a 16 KiB cache of K^T.
inline constexpr uint64_t two_slots_and_cache = 147456;
/// A kernel whose CUBE_STAGE_SLOT_COUNT is 4 gives each core four slots, and the cache of K^T.
inline constexpr uint64_t four_slots_and_cache = 278528;
}  // namespace ascend_core_bytes

/// The known values of `AscendRequest::reserve_bytes`, which CANN calls RESERVED_WORKSPACE.
namespace ascend_reserve_bytes {
/// The system keeps the first 2 MiB of a workspace on the 310P.
inline constexpr uint64_t on_310p = 2097152;
/// The system keeps the first 16 MiB of a workspace on the 910B.
inline constexpr uint64_t on_910b = 16777216;
}  // namespace ascend_reserve_bytes

/// A chunked layer on Ascend. The cores and the unified buffer are the policy's `Limits::cores` and
/// `Limits::max_shared_bytes`.
struct AscendRequest {
  ChunkedShape shape;  ///< The layer. Its batch is packed, so `shape.tokens` counts all tokens.
  /// The bytes of workspace that each core in use needs for its own temporary matrices, its
  /// *staging*. Take one of `ascend_core_bytes`, for the kernel's revision.
  Size per_core_bytes = ascend_core_bytes::two_slots;
  Size floor_bytes = 33554432;  ///< The fewest bytes of workspace to allocate.
  /// The bytes that the kernel skips at the start of the workspace, a multiple of 32. This is
  /// required: give one of `ascend_reserve_bytes` if the kernel calls GetUserWorkspace, and 0 if it
  /// does not or if the host adds the reserve itself.
  Size reserve_bytes = {};
};

/// The numbers with which an Ascend NPU runs a layer. If the layer has no work, the plan is empty,
/// and all fields after `buffer_bytes` are 0.
struct AscendTiling {
  ChunkedDims dims = {};      ///< The layer's shape, as it was validated.
  uint64_t cores = 0;         ///< The cores that the device has.
  uint64_t buffer_bytes = 0;  ///< The size of one core's on-chip memory, the unified buffer.
  uint64_t num_chunks = 0;    ///< The chunks that all tokens would fill as one sequence.
  uint64_t pad_size = 0;      ///< The tokens of padding that fill up the last of `num_chunks`.
  uint64_t cube_dk = 0;       ///< The least compiled key length that holds dk, or 0 if none does.
  /// The number by which Ascend's runtime selects the kernel that is compiled for `cube_dk`.
  uint64_t tiling_key = 0;
  /// The padded length of a key: `cube_dk`, or if that is 0, dk rounded up to a multiple of 16.
  uint64_t align_k = 0;
  uint64_t v_step = 0;         ///< The columns of V that a core computes at a time.
  uint64_t v_tile_count = 0;   ///< The tiles of `v_step` columns that cover one head's value.
  uint64_t queue_bytes = 0;    ///< The size of the output queue, which starts the unified buffer.
  uint64_t scratch_bytes = 0;  ///< The bytes of the unified buffer in use behind the queue.
  uint64_t rest_bytes = 0;     ///< The size of the unified buffer, less the queue.
  /// The number of independent units of work: one for each sequence, head and tile of V's columns.
  /// `chunked_item` decodes one, and `deal_items` shares them out.
  uint64_t items = 0;
  uint64_t block_dim = 0;           ///< The number of cores to launch.
  uint64_t state_row_elements = 0;  ///< The length of a state's row: dv padded to a multiple of 8.
  uint64_t reserve_bytes = 0;       ///< The bytes that the system keeps ahead of the state.
  uint64_t state_bytes = 0;         ///< The size of the FP32 state, [batch, value head, dk, row].
  uint64_t required_bytes = 0;   ///< The workspace in use: the reserve, the state, and the staging.
  uint64_t workspace_bytes = 0;  ///< The bytes to allocate for the workspace.
  /// Whether the Cube unit computes each chunk that has 64 tokens. Only a sequence of that length
  /// or more has such a chunk, and the planner does not know the lengths.
  bool fast_path = false;
  Dispatch dispatch = {};  ///< One launch of `block_dim` groups, or none if there is no work.

  /// Whether the plan has no launch, because the layer has no work.
  [[nodiscard]] constexpr bool empty() const noexcept { return dispatch.empty(); }

  /// The number of launches, for `launches(plan)`.
  [[nodiscard]] constexpr uint64_t launch_count() const noexcept { return dispatch.size(); }

  /// The launch of the kernel "chunked", for `launches(plan)`. Its only tensor is the workspace,
  /// since the kernel takes plain addresses and the caller sizes the other tensors.
  [[nodiscard]] constexpr KernelLaunch launch_at(uint64_t i) const noexcept {
    KernelLaunch next{"chunked", dispatch[i], true, 0, {{0}, {items}}, workspace_bytes};
    next.tensors.push_back({"workspace", Access::update, {0, workspace_bytes}, {}, true});
    return next;
  }
};

namespace detail {

inline constexpr uint64_t ascend_alignment = 32;

/// The layout to which a type such as `DeltaRuleFootprint` adds a kernel's on-chip buffers. It
/// wraps a `ByteCounter` or a `WorkspaceBuilder`.
template <class Layout>
struct AscendLayout {
  Layout regions = {};

  constexpr void add(const char* name, Size bytes) noexcept {
    regions.add(name, bytes, ascend_alignment);
  }
  constexpr void overlay(const char* name, Size bytes) noexcept {
    regions.overlay(name, bytes, ascend_alignment);
  }
};

template <class Layout, class Footprint>
constexpr Layout lay_out_on_chip(const Footprint& footprint, const ChunkTile& tile) noexcept {
  AscendLayout<Layout> layout;
  layout.add("queue", footprint.queue_bytes(tile));
  footprint.add_scratch(layout, tile);
  return layout.regions;
}

/// Validates the request, and reads the device's cores and unified buffer.
constexpr void check_ascend(Checks& checks, const Policy& policy, const AscendRequest& request,
                            AscendTiling& plan) noexcept {
  const Limits& limits = policy.limits();
  checks.adopt(policy.error());
  plan.dims = check_chunked(checks, request.shape);
  check_limit(checks, "cores", limits.cores);
  plan.cores = checks.size("cores", limits.cores);
  plan.buffer_bytes = checks.size("unified buffer bytes", limits.max_shared_bytes);
  checks.size("bytes per core", request.per_core_bytes);
  checks.required(
      "reserve_bytes", is_set(request.reserve_bytes),
      "give one of ascend_reserve_bytes if the kernel calls GetUserWorkspace, or else 0");
  checks.multiple("reserve_bytes", request.reserve_bytes, ascend_alignment,
                  "the state lies behind the reserve, and must be aligned");
  check_packed(checks, plan.dims);
  checks.size("workspace floor", request.floor_bytes);
}

/// Counts the chunks, picks the compiled kernel for dk, and chooses `v_step`.
template <class Footprint>
constexpr void plan_ascend_step(Checks& checks, const BucketTable& buckets,
                                const Footprint& footprint, AscendTiling& plan) noexcept {
  const ChunkedDims& dims = plan.dims;
  plan.num_chunks = divide_up(dims.tokens, dims.chunk);
  plan.pad_size = plan.num_chunks * dims.chunk - dims.tokens;
  const Result<Bucket> bucket = buckets.find(dims.dk);
  if (!bucket) return checks.adopt(bucket.error());
  plan.cube_dk = bucket->size;
  plan.tiling_key = bucket->key;
  plan.align_k = checks.at_least(ErrorCode::too_small, "padded dk",
                                 bucket->found ? plan.cube_dk : round_up(dims.dk, 16), dims.dk,
                                 "use a bucket table that rounds up");

  const OptionalSize preferred = bucket->found ? plan.cube_dk : OptionalSize{};
  const Result<Step> step =
      solve_step({dims.dv, plan.buffer_bytes, 16, preferred}, [&](uint64_t v) {
        const auto layout =
            lay_out_on_chip<ByteCounter>(footprint, {dims.chunk, plan.align_k, v, dims.dv});
        check_regions(checks, layout.regions());
        return layout.bytes();
      });
  if (!step) {
    Error fault = step.error();
    if (fault.code == ErrorCode::device_limit) {
      fault.help = "no step through dv fits the unified buffer; use a smaller dk or chunk";
    }
    checks.adopt(fault);
  }
  if (!checks.ok()) return;
  plan.v_step = step->size;
  plan.v_tile_count = step->count;
  plan.queue_bytes =
      Size{footprint.queue_bytes({dims.chunk, plan.align_k, plan.v_step, dims.dv})}.unchecked();
  plan.scratch_bytes = step->footprint_bytes - plan.queue_bytes;
  plan.rest_bytes = plan.buffer_bytes - plan.queue_bytes;
  plan.fast_path = dims.chunk == 64 && dims.tokens >= 64 && plan.v_step == plan.cube_dk;
}

/// Plans all that follows from `v_step`: the work items, the launch and the workspace.
constexpr void plan_ascend_launch(Checks& checks, const Policy& policy,
                                  const AscendRequest& request, AscendTiling& plan) noexcept {
  const ChunkedDims& dims = plan.dims;
  const Size heads = Size{dims.batch} * dims.value_heads;
  plan.state_row_elements = round_up(dims.dv, 8).unchecked();
  const Size state_elements = heads * dims.dk * plan.state_row_elements;
  const Size widest_row = Size{dims.value_heads} * larger(dims.dk, dims.dv);
  plan.items = checks.size("work items", heads * plan.v_tile_count);
  const auto check_index = [&](const char* quantity, Size value, IndexWidth width) {
    checks.at_most(ErrorCode::index_limit, quantity, value, index_max(width),
                   "use a wider index type, or fewer sequences or tokens");
  };
  check_index("work items", plan.items, policy.index_width());
  check_index("elements of the state", state_elements, policy.offset_width());
  check_index("padded elements of all tokens", (Size{dims.tokens} + plan.pad_size) * widest_row,
              policy.offset_width());

  plan.block_dim = smaller(plan.items, plan.cores);
  plan.dispatch = checks.take(policy.plan_dispatch({plan.block_dim}, {1}, {1},
                                                   Size{plan.queue_bytes} + plan.scratch_bytes));
  if (!plan.dispatch.empty()) {
    checks.at_most(Exceeded::grid, "cores in use", plan.block_dim, plan.dispatch[0].groups.x,
                   "each core is one group of a single launch");
  }

  plan.state_bytes = checks.size("state bytes", state_elements * 4);
  plan.reserve_bytes = request.reserve_bytes.unchecked();
  // The reserve and each row of the state are multiples of the alignment, so there are no gaps.
  const Size required =
      request.reserve_bytes + plan.state_bytes + request.per_core_bytes * plan.block_dim;
  plan.required_bytes = required.unchecked();
  const BindingRules rules{policy.limits()};
  plan.workspace_bytes = check_total(checks, rules.allocated(required),
                                     rules.allocated(request.floor_bytes), SIZE_MAX);
  checks.at_most(Exceeded::buffer_size, "workspace bytes", plan.workspace_bytes, rules.max_bytes,
                 "run fewer sequences at a time, or lower the floor");
}

}  // namespace detail

/// The plan of a chunked layer on Ascend. It adds the layouts of the on-chip buffer and of the
/// workspace, which are built on demand, since most launches need neither.
template <class Footprint = DeltaRuleFootprint>
struct AscendPlan : AscendTiling {
  Footprint footprint = {};  ///< The kernel's on-chip buffers, which decided `v_step`.

  /// The regions of the unified buffer: the queue, then the scratch buffers.
  [[nodiscard]] constexpr Workspace on_chip() const noexcept {
    if (empty()) return {};
    const ChunkTile tile = {dims.chunk, align_k, v_step, dims.dv};
    return *detail::lay_out_on_chip<WorkspaceBuilder>(footprint, tile).finish(0, buffer_bytes);
  }

  /// The regions of the workspace: the state, then the staging of each core in turn. Their offsets
  /// count from the start of the allocation, so the state lies at `reserve_bytes`.
  [[nodiscard]] constexpr Workspace workspace() const noexcept {
    return *WorkspaceBuilder{reserve_bytes}
                .add("state", state_bytes, detail::ascend_alignment)
                .add("staging", required_bytes - reserve_bytes - state_bytes,
                     detail::ascend_alignment)
                .finish(workspace_bytes);
  }
};

/// Plans a chunked gated delta rule layer for an Ascend NPU. It picks the compiled kernel for the
/// key length dk, the most columns of V that fit on chip at a time, the cores and the workspace.
template <class Footprint = DeltaRuleFootprint>
DISPATCHPLAN_FLATTEN constexpr Result<AscendPlan<Footprint>> plan_ascend_chunked(
    const Policy& policy, const AscendRequest& request, const Footprint& footprint = {},
    const BucketTable& buckets = cube_dk_buckets) noexcept {
  return detail::build<AscendPlan<Footprint>>([&](Checks& checks, AscendPlan<Footprint>& plan) {
    plan.footprint = footprint;
    detail::check_ascend(checks, policy, request, plan);
    if (!checks.ok() || !detail::has_state(plan.dims) || plan.dims.tokens == 0) return;
    detail::plan_ascend_step(checks, buckets, footprint, plan);
    detail::plan_ascend_launch(checks, policy, request, plan);
  });
}

/// Deals a plan's items to its cores by sequence length, as `partition_weighted` does: core c gets
/// items [starts[c], starts[c + 1]). `starts` needs block_dim + 1 entries. Returns the tokens on
/// the heaviest core.
template <class Length, class Int>
constexpr Result<uint64_t> deal_items(const AscendTiling& plan, const Length* cu_seqlens,
                                      Size cu_seqlens_count, Int* starts,
                                      Size starts_count) noexcept {
  Checks checks;
  detail::check_cu_seqlens(checks, plan.dims, cu_seqlens, cu_seqlens_count);
  if (!checks.ok() || plan.empty()) return checks.result(uint64_t{0});
  checks.storage("entries of starts", starts, starts_count, plan.block_dim + 1);
  if (!checks.ok()) return checks.error();
  const auto length = [&](uint64_t i) { return detail::sequence_length(cu_seqlens, i); };
  return partition_weighted(plan.dims.batch, plan.items / plan.dims.batch, length, starts,
                            plan.block_dim + 1);
}

DISPATCHPLAN_END_NAMESPACE
