// Turns raw bytes, from a fuzzer or a seeded generator, into sizes, limits and policies.
#pragma once

#include <cstddef>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <iterator>

namespace dp = dispatchplan;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

class Source {
 public:
  Source(const std::uint8_t* data, std::size_t size) : next_(data), end_(data + size) {
    const unsigned odds[] = {0, 8, 24, 80};
    wildness_ = odds[below(4)];
  }

  /// A number in [0, n), for n >= 1.
  uint64_t below(uint64_t n) {
    uint64_t value = 0;
    for (uint64_t rest = n - 1; rest != 0; rest >>= 8) {
      value = value << 8 | (next_ == end_ ? 0U : *next_++);
    }
    return value % n;
  }

  bool one_in(uint64_t n) { return below(n) == n - 1; }
  bool wild() { return 255 - below(256) < wildness_; }

  /// Makes wild draws rarer by a factor, for a request of many numbers. A factor of 256 ends them.
  void calm(uint64_t factor) { wildness_ /= factor; }
  [[nodiscard]] bool is_tame() const { return wildness_ == 0; }

  /// Any 64-bit number, most often one beside a limit.
  uint64_t raw() {
    const uint64_t powers[] = {1, 8, 10, 16, 16, 24, 31, 31, 32, 32, 47, 62, 63};
    if (one_in(2)) return (uint64_t{1} << powers[below(std::size(powers))]) + below(5) - 2;
    return below(UINT64_MAX >> below(64));
  }

  /// Usually in [least, most]; at times anything, even negative.
  dp::Size size(uint64_t least, uint64_t most) {
    if (!wild()) return least + below(most - least + 1);
    return one_in(8) ? dp::Size{static_cast<int64_t>(raw())} : dp::Size{raw()};
  }

  /// A size of up to `bits` bits, of which small ones are as likely as large ones.
  dp::Size magnitude(uint64_t bits) { return size(1, uint64_t{1} << below(bits + 1)); }

  dp::Size power_of_two(uint64_t least_bit, uint64_t most_bit) {
    const uint64_t n = uint64_t{1} << (least_bit + below(most_bit - least_bit + 1));
    return size(n, n);
  }

  dp::OptionalSize maybe(dp::Size size) { return one_in(3) ? size : dp::OptionalSize{}; }

  /// A value of an enum that runs from 0 to `last`; at times one past it.
  template <class Enum>
  Enum choice(Enum last) {
    return static_cast<Enum>(below(static_cast<uint64_t>(last) + (wild() ? 2 : 1)));
  }

  /// A preset, often with lowered limits, and at times with senseless ones.
  dp::Limits limits() {
    dp::Limits limits = *dp::devices::all[below(std::size(dp::devices::all))].limits;
    if (one_in(2)) return limits;
    const auto change = [&](uint64_t& field, uint64_t least, uint64_t bits) {
      if (one_in(4)) field = wild() ? raw() : least + below(uint64_t{1} << below(bits + 1));
    };
    for (int axis = 0; axis < 3; ++axis) {
      change(limits.max_groups[axis], 1, 8);
      change(limits.max_group_size[axis], 16, 10);
    }
    change(limits.max_total_groups, 1, 20);
    change(limits.max_axis_threads, 256, 24);
    change(limits.max_total_threads, 256, 30);
    change(limits.max_group_threads, 64, 10);
    change(limits.subgroup_size, 1, 6);
    change(limits.max_shared_bytes, 1024, 19);
    change(limits.max_buffer_bytes, 2048, 30);
    change(limits.max_binding_bytes, 512, 24);
    change(limits.max_bindings, 3, 3);
    change(limits.cores, 1, 8);
    change(limits.shared_opt_in_bytes, 256, 17);
    change(limits.max_cluster_groups, 1, 4);
    if (one_in(4)) limits.shared_granule_bytes = power_of_two(0, wild() ? 62 : 5).unchecked();
    if (one_in(2)) limits.binding_alignment_bytes = power_of_two(0, wild() ? 62 : 8).unchecked();
    if (one_in(4)) limits.binding_granule_bytes = power_of_two(0, wild() ? 62 : 2).unchecked();
    return limits;
  }

  dp::Policy policy() {
    const dp::Limits device = limits();
    const dp::IndexWidth index = choice(dp::IndexWidth::i64);
    const dp::Oversize common = one_in(3) ? dp::Fold : dp::Split;
    const dp::Policy plain{device, index, one_in(2) ? common : choice(dp::Split)};
    return one_in(3) ? plain.with_pieces() : plain;
  }

 private:
  const std::uint8_t* next_;
  const std::uint8_t* end_;
  uint64_t wildness_ = 0;
};

/// Now and then gives the policy of a kernel whose offsets are wider than its index.
inline dp::Policy with_any_offsets(Source& source, const dp::Policy& policy) {
  return source.one_in(4) ? policy.with_wide_offsets() : policy;
}
