// Plans a linear layer, y[M,N] = x[M,K] W[N,K]^T, whose weights have any `BlockFormat`.
//
// The same call plans a tiled GEMM and a matrix-vector product, which is a kernel whose tile has
// one row. The codes, the scales and the zero points each get a range and guards of their own.
//
//     LinearRequest request;
//     request.m = tokens;
//     request.n = 3584;
//     request.k = 18944;
//     request.weights.format = formats::q4_0;
//     auto matvec = Kernel{"matvec"}.with_group_size({128}).with_tile({8, 1});
//     auto plan = plan_linear(policy, request, matvec);
#pragma once

#include "../planner/partials.hpp"
#include "../planner/plan.hpp"
#include "../planner/splitter.hpp"
#include "../planner/weights.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The sizes of a linear layer, which are required, and how its matrices are stored.
struct LinearRequest {
  Size m;                ///< The rows of x and y, which are usually the tokens.
  Size n;                ///< The rows of the weights, and the columns of y.
  Size k;                ///< The columns of x and of the weights.
  Weights weights = {};  ///< The format and the storage of the matrix of weights.
  ElementType input_type = ElementType::fp16;   ///< The type of the elements of the input x.
  ElementType output_type = ElementType::fp16;  ///< The type of y, and by default of the scales.
  /// Whether the kernel overwrites the output y (`write`) or adds into it (`update`).
  Access output_access = Access::write;
  Size tile_k = 1;  ///< The elements of K that the kernel takes in each iteration of its loop.
  /// The rule by which K is split among groups, for a kernel that can write partial sums. A fixed
  /// size counts elements of K. An `unmasked` kernel pads those sums to whole tiles, so it needs
  /// `takes_strides` under any rule but `splits::none`.
  SplitRule split = splits::none;
  OptionalSize max_workspace_bytes = {};  ///< The most bytes of a split's partial sums.
  /// The threads of the kernel that adds up the splits, by default up to 256. Each thread takes
  /// four columns, and the kernel adds remainders and takes strides if the main one does.
  OptionalSize sum_group_size = {};
  /// The type of the partial sums of a split K. It is fp32 by default if the input is a float of up
  /// to 32 bits, and is otherwise required.
  ElementType partial_type = detail::unset<ElementType>;
  Activations input = {};  ///< The format and the stride of an input that is not a plain matrix.
};

/// The launches of a linear layer. A piece is (rows, columns, splits of K).
///
/// The caller's kernel has the columns on x, the rows on y and the splits on z. Its tensors are
/// those of the input, such as "x", those of `add_weights`, and "y". If K is split, it
/// writes "partials" [splits, rows, columns] instead, and the kernel "sum" reads those and
/// writes "y", with the columns on x and the rows on y.
struct LinearPlan : ProblemPlan<2, 12> {
  /// The number of parts that K is split into, which is 1 if it stays whole. No part is empty.
  uint64_t split_k = 0;
  /// The elements of K in each part but the last, which may have fewer. This is a multiple of
  /// `tile_k` and of the quantization block.
  uint64_t k_per_split = 0;
  /// The bytes of the codes, scales and zero points together, with any padding that is touched.
  uint64_t weight_bytes = 0;
};

/// Plans a linear layer for a `kernel` whose tile is (columns, rows) of y. Rows and columns are cut
/// where the policy allows pieces, and always between the stored segments of the weights. With
/// K = 0 the plan still launches, since y must be written.
constexpr Result<LinearPlan> plan_linear(const Policy& policy, const LinearRequest& request,
                                         const Kernel& kernel) noexcept {
  const auto fill = [&](Checks& checks, LinearPlan& plan, SplitRule rule) {
    checks.adopt(policy.error());
    const Size m = checks.size("M", request.m);
    const Size n = checks.size("N", request.n);
    const Size k = checks.size("K", request.k);
    const Size tile_k = checks.positive("tile_k", request.tile_k);
    const Size tiles = ceil_div(n, checks.positive("tile", kernel.tile.x, {0, true})) *
                       ceil_div(m, checks.positive("tile", kernel.tile.y, {1, true}));
    checks.equal("tile", kernel.tile.z, 1, "a group computes one split of K", {2, true});
    checks.supported("an output that is only read", true, request.output_access != Access::read,
                     "use write or update");
    // The formats decide the split, so their faults must be named before `add_weights` sees them.
    const BlockFormat& format = request.weights.format;
    detail::check_block_format(checks, format, request.weights.has_zero_points);
    const Size scale_bits = detail::check_scale_bits(checks, format, request.output_type);
    const BlockFormat input = detail::given_or(request.input.format, ElementType::fp16);
    detail::check_block_format(checks, input, false);
    detail::check_whole_product(checks, kernel, m, n, k, tile_k);
    const ElementType partial_type = detail::check_partial_type(
        checks, request.partial_type, request.input_type, detail::may_split(request.split));
    detail::require_strides_for_padding(checks, kernel.unmasked && detail::may_split(request.split),
                                        kernel.takes_strides);
    if (!checks.ok()) return;

    // K is split at multiples of `stretch`, for each of which a group reads the weights of its
    // columns from memory, and x from the cache. A kernel with a short `tile_k` has many K tiles in
    // flight, so `splits::fill_device` reckons with at least 128 elements at a time.
    const Size unit =
        common_multiple(tile_k, common_multiple(max_of(format.block, 1), max_of(input.block, 1)));
    const Size stretch = rule.by == detail::SplitBy::device ? round_up(128, unit) : unit;
    const Size stretch_bytes = detail::row_bytes(request.weights, stretch, scale_bits);
    SplitWork work = {stretch, ceil_div(stretch_bytes * kernel.tile.x, stretch),
                      detail::bytes_of(kernel.tile.x * kernel.tile.y, bits_of(partial_type)), 1,
                      request.max_workspace_bytes};
    work.element_products = kernel.tile.x * kernel.tile.y;
    const Splitter splitter{checks, policy, kernel, rule, work};
    checks.size("tiles", tiles);
    if (!checks.ok()) return;
    plan.k_per_split = checks.size("K per split", splitter.choose({k, tiles}));
    plan.split_k = count_splits(k, plan.k_per_split).unchecked();
    checks.at_most(ErrorCode::index_limit, "padded K", Size{plan.k_per_split} * plan.split_k,
                   index_max(policy.index_width()), "K is never cut; use a wider index type");

    detail::plan_in_place(checks, policy, plan, [&](auto& job) {
      const Along rows = job.add_axis(m);
      const Along columns = job.add_axis(n);
      const Along splits_of_k = job.add_axis(plan.split_k, size_max);
      job.max_workspace_bytes = request.max_workspace_bytes;
      job.add_kernel(kernel, {columns}, {rows}, {splits_of_k});
      detail::add_input(checks, job, policy, request.input, request.input_type, m, rows, k, tile_k);
      plan.weight_bytes = add_weights(checks, job, policy, request.weights, {n}, {columns}, k,
                                      tile_k, request.output_type);
      if (plan.split_k > 1) {
        const Tensor partials =
            writes("partials", partial_type, {plan.split_k, m, n}, {splits_of_k, rows, columns})
                .in_workspace()
                .with_stride_alignment_bytes(1);
        job.add_tensors({partials});
        const Size threads = request.sum_group_size.value_or(policy.fit_group_size(256));
        Kernel sum = Kernel{"sum", {threads}, {threads * 4}}.with_split_axes(Axes::xy);
        sum.adds_remainders = kernel.adds_remainders;
        sum.takes_strides = kernel.takes_strides;
        job.add_kernel(sum, {columns}, {rows});
        job.add_tensors({partials.with_access(Access::read)});
      }
      job.add_tensor("y", request.output_access, request.output_type, {m, n}, {rows, columns});
    });
    checks.advise(ErrorCode::too_large, "raise max_workspace_bytes, or use fewer splits");
  };
  return detail::split_where_it_fits<LinearPlan>(request.split, fill);
}

DISPATCHPLAN_END_NAMESPACE
