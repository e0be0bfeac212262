// For using another project's tuned tables or captured graphs: the rules by which AITER,
// TensorRT-LLM and vLLM round a size before they look it up. The keys are frozen.
#pragma once

#include "../layout/buckets.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The tables by which other projects round a GEMM's M or a batch size. Their keys never change.
namespace bucket_rules {

/// The rule by which AMD's AITER first looks up a tuned GEMM: M is rounded up to a multiple of 16
/// through 256, of 32 through 1024, of 64 through 4096, and of 128 above that.
inline constexpr BucketTable aiter_fine = BucketTable{}
                                              .add_multiples(16, 256)
                                              .add_multiples(32, 1024)
                                              .add_multiples(64, 4096)
                                              .add_multiples(128, size_max / 128 * 128);

/// Rounds a size up to a power of two. AMD's AITER tries this if `aiter_fine` finds no tuned GEMM.
/// Where N is above 4096, AITER stops at 8192, so look up `min_of(m, 8192)` there.
inline constexpr BucketTable pow2_up = BucketTable{}.add_powers_of_two(size_max / 2 + 1);

/// Rounds a size down to a power of two, as TensorRT-LLM does to look up a tuned GEMM.
inline constexpr BucketTable pow2_down =
    BucketTable{Rounding::down}.add_powers_of_two(size_max / 2 + 1);

/// The batch sizes for which vLLM captures a graph by default, through 512. vLLM goes up to 1024 on
/// the sm_100 family, and stops sooner if few sequences are allowed. Build your own table for those
/// cases.
inline constexpr BucketTable vllm_graph =
    BucketTable{}.add_powers_of_two(4).add_multiples(8, 248).add_multiples(16, 512);

}  // namespace bucket_rules

DISPATCHPLAN_END_NAMESPACE
