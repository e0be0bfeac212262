// Draws the small devices and the kernels' abilities of a simulated run.
#pragma once

#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <random>

namespace simulated {

namespace dp = dispatchplan;
using std::uint64_t;
using Type = dp::ElementType;

/// Seeded numbers, which are the same under every standard library.
class Draw {
 public:
  explicit Draw(uint64_t seed) : random_(seed) {}

  uint64_t below(uint64_t n) { return random_() % n; }
  uint64_t between(uint64_t least, uint64_t most) { return least + below(most - least + 1); }
  bool one_in(uint64_t n) { return below(n) == 0; }

  /// A length of up to `most`, which is now and then 0.
  uint64_t length(uint64_t most) { return one_in(24) ? 0 : between(1, most); }

  template <class T>
  T among(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }

  /// A type of 1, 2, 4 or 8 bytes, which is most often a float that fp32 can sum.
  Type type() { return among({Type::fp16, Type::fp16, Type::fp32, Type::u8, Type::fp64}); }

 private:
  std::mt19937_64 random_;
};

/// What a kernel and its host can do. A request says all of it, and the simulation does no more.
struct Abilities {
  bool takes_base = false;
  bool adds_remainders = false;
  bool takes_strides = false;
  bool has_zero_kernel = false;

  [[nodiscard]] bool helps_to_cut() const { return takes_base || adds_remainders || takes_strides; }

  [[nodiscard]] dp::Kernel said_by(dp::Kernel kernel) const {
    kernel.takes_base = takes_base;
    kernel.adds_remainders = adds_remainders;
    kernel.takes_strides = takes_strides;
    return kernel;
  }
};

/// Half of all kernels can do nothing beyond the defaults.
inline Abilities draw_abilities(Draw& draw) {
  const bool has_zero_kernel = !draw.one_in(8);
  if (draw.one_in(2)) return {false, false, false, has_zero_kernel};
  return {!draw.one_in(3), draw.one_in(2), draw.one_in(2), has_zero_kernel};
}

/// A device whose bindings often hold no more than `binding_bytes`, with any strategy.
inline dp::Policy draw_policy(Draw& draw, uint64_t binding_bytes) {
  dp::Limits limits = dp::devices::unlimited;
  for (int axis = 0; axis < 3; ++axis) {
    limits.max_groups[axis] = draw.one_in(3) ? 1000 : draw.between(1, 8);
  }
  if (draw.one_in(6)) limits.max_total_groups = draw.between(4, 40);
  if (draw.one_in(6)) limits.max_total_threads = draw.between(16, 160);
  limits.max_group_threads = draw.between(1, 4);
  limits.max_bindings = 8;
  limits.max_shared_bytes = 64;
  if (draw.one_in(2)) limits.max_binding_bytes = draw.between(binding_bytes / 8, binding_bytes);
  if (draw.one_in(6)) limits.max_buffer_bytes = draw.between(binding_bytes, binding_bytes * 2);
  limits.binding_alignment_bytes = draw.among<uint64_t>({1, 4, 8, 8, 16, 32});
  limits.binding_granule_bytes = draw.among<uint64_t>({1, 4});
  limits.allows_aliasing = draw.one_in(2);
  limits.cores = draw.between(1, 8);
  const auto index = static_cast<dp::IndexWidth>(draw.below(3));
  const auto any = static_cast<dp::Oversize>(draw.below(dp::Split + 1));
  const dp::Policy policy{limits, index, draw.among({any, any, dp::Refuse, dp::Fold})};
  return draw.one_in(3) ? policy : policy.with_pieces();
}

inline dp::Policy with_limits(const dp::Policy& policy, const dp::Limits& limits) {
  const dp::Policy changed{limits, policy.index_width(), policy.oversize()};
  return policy.allows_pieces() ? changed.with_pieces() : changed;
}

inline uint64_t ceiling(uint64_t n, uint64_t d) { return (n + d - 1) / d; }
inline uint64_t bytes_of(Type type) { return dp::bits_of(type) / 8; }

/// The type in which the simulated kernels keep partial results of `input`.
inline Type partials_of(Type input) {
  if (input == Type::u8) return Type::i64;
  return input == Type::fp64 ? input : Type::fp32;
}

/// Sets a request's `partial_type` where that is required, but forgets it now and then.
inline void require_partials(Draw& draw, Type input, Type& partial_type) {
  if (partials_of(input) != Type::fp32 && !draw.one_in(8)) partial_type = partials_of(input);
}

}  // namespace simulated
