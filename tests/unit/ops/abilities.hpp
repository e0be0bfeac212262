// What the operators' promises share: a plan asks of a kernel only what the kernel said it does.
#pragma once

#include "../support/view.hpp"

namespace promise {

/// Draws a policy that mostly allows pieces, and whose kernel now and then has wide offsets.
inline dp::Policy draw_policy(Source& source) {
  const dp::Policy policy = source.policy();
  if (source.one_in(3)) return with_any_offsets(source, policy);
  return policy.with_pieces();
}

/// Draws whether a request or a kernel says `adds_remainders` and `takes_strides`.
template <class Description>
void draw_abilities(Source& source, Description& description) {
  description.adds_remainders = !source.one_in(3);
  description.takes_strides = !source.one_in(3);
}

/// Checks that a launch has a remainder only if its kernel adds that.
inline void suits_remainders(const dp::KernelLaunch& next, bool adds_remainders) {
  for (const dp::TensorRange& range : next.tensors) {
    PROMISE(adds_remainders || range.binding.remainder_bytes == 0);
  }
}

/// Checks the same, and that the launch has no base.
inline void needs_no_more(const dp::KernelLaunch& next, bool adds_remainders) {
  suits_remainders(next, adds_remainders);
  PROMISE(next.launch.base == dp::Xyz<uint64_t>{0, 0, 0});
}

/// Checks that a kernel may take a stride from the lengths of its `part` of a tensor wherever it
/// could do so for the whole tensor.
inline void stays_contiguous(const dp::Dims& whole, const dp::Dims& part, const dp::Dims& strides) {
  for (uint32_t inner = 0; inner < whole.size(); ++inner) {
    if (part[inner] == whole[inner] || strides[inner] == 0) continue;
    for (uint32_t outer = 0; outer < whole.size(); ++outer) {
      PROMISE(part[outer] == 1 || strides[outer] != times(whole[inner], strides[inner]));
    }
  }
}

/// Whether the policy's type for offsets holds `count`.
inline bool counts_offsets(const dp::Policy& policy, Wide count) {
  return count <= largest(policy.offset_width());
}

/// Gives the type of a plan's partial results, and checks that it was stated unless the `input` is
/// a float of up to 32 bits.
template <class Request>
dp::ElementType partials_of(const Request& request, dp::ElementType input) {
  using Type = dp::ElementType;
  if (request.partial_type != Request{}.partial_type) return request.partial_type;
  const Type floats[] = {Type::fp4_e2m1,      Type::fp8_e4m3, Type::fp8_e5m2, Type::fp8_e4m3_fnuz,
                         Type::fp8_e5m2_fnuz, Type::fp16,     Type::bf16,     Type::fp32};
  PROMISE(std::count(std::begin(floats), std::end(floats), input) == 1);
  return Type::fp32;
}

/// Mostly states the type of a request's partial results.
template <class Request>
void draw_partial_type(Source& source, Request& request) {
  if (!source.one_in(6)) request.partial_type = source.choice(dp::ElementType::fp8_e5m2_fnuz);
}

}  // namespace promise
