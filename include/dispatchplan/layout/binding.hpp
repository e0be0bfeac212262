// A range of a buffer that a kernel sees, and the rules that a device sets for it.
#pragma once

#include "../device/limits.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// A range of a buffer that the device can bind. The buffer must reach its end, which is rounded up
/// to `Limits::binding_granule_bytes`.
struct Binding {
  uint64_t offset_bytes = 0;  ///< The start in the buffer, which meets the device's alignment.
  uint64_t size_bytes = 0;    ///< The number of bytes to bind, from `offset_bytes` on.
  /// The gap from the start of the bound range to the first byte of the data. The kernel must add
  /// it to its offsets.
  uint64_t remainder_bytes = 0;
};

namespace detail {

/// The rules of one device for bindings. The limits that they are made from must be valid.
struct BindingRules {
  uint64_t max_bytes = size_max;
  uint64_t alignment_bytes = 1;
  uint64_t granule_bytes = 1;

  constexpr BindingRules() noexcept = default;
  constexpr explicit BindingRules(const Limits& limits) noexcept
      : max_bytes(smaller(smaller(limits.max_binding_bytes, limits.max_buffer_bytes), size_max) &
                  ~(limits.binding_granule_bytes - 1)),
        alignment_bytes(larger(limits.binding_alignment_bytes, limits.binding_granule_bytes)),
        granule_bytes(limits.binding_granule_bytes) {}

  [[nodiscard]] constexpr Binding bind(uint64_t offset_bytes, uint64_t size_bytes) const noexcept {
    return bind(offset_bytes, size_bytes, offset_bytes & (alignment_bytes - 1));
  }

  [[nodiscard]] constexpr Binding bind(uint64_t offset_bytes, uint64_t size_bytes,
                                       uint64_t remainder) const noexcept {
    return {offset_bytes - remainder, align_up(remainder + size_bytes, granule_bytes), remainder};
  }

  /// The least remainder in whole blocks that leads from an aligned offset to `offset_bytes`. If
  /// there is none, the result does not fit `offset_bytes`.
  ///
  /// The remainder must equal the offset in all bits below the alignment. Each round mends the
  /// lowest bit that differs, by adding the fewest blocks that change no lower one. Take blocks of
  /// 18 bytes at offset 688, with an alignment of 256. Adding 8 blocks mends the bit of 16, and 16
  /// more mend that of 32. The remainder is 24 * 18 = 432 bytes, and the binding starts at 256.
  [[nodiscard]] constexpr Size remainder(uint64_t offset_bytes,
                                         uint64_t block_bytes) const noexcept {
    Size bytes = 0;
    while (bytes.fits(offset_bytes) &&
           ((bytes.unchecked() ^ offset_bytes) & (alignment_bytes - 1)) != 0) {
      const uint64_t blocks =
          lowest_bit(bytes.unchecked() ^ offset_bytes) / lowest_bit(block_bytes);
      bytes = blocks == 0 ? Size{overflowed} : bytes + Size{blocks} * block_bytes;
    }
    return bytes;
  }

  /// Gives the remainder in whole blocks for `offset_bytes`, and refuses an offset that has none.
  constexpr uint64_t check_remainder(Checks& checks, uint64_t offset_bytes,
                                     uint64_t block_bytes) const noexcept {
    const Size bytes = remainder(offset_bytes, block_bytes);
    if (bytes.fits(offset_bytes)) return bytes.unchecked();
    checks.fail(
        ErrorCode::not_multiple, "offset in bytes", offset_bytes, block_bytes,
        "nor is it a whole number of blocks past an offset that can be bound; move the tensor");
    return 0;
  }

  /// The bytes to allocate, so that a buffer of `bytes` can be bound to its end.
  [[nodiscard]] constexpr Size allocated(Size bytes) const noexcept {
    return round_up(bytes, granule_bytes);
  }

  /// The fewest rows of `row_bits` >= 1 that end on an aligned offset. This is a power of two.
  [[nodiscard]] constexpr Size aligned_rows(uint64_t row_bits) const noexcept {
    const uint64_t aligned_bits = lowest_bit(row_bits);
    return aligned_bits / 8 >= alignment_bytes ? 1
                                               : ceil_div(Size{alignment_bytes} * 8, aligned_bits);
  }

  /// The most rows of `row_bits` >= 1 in one binding. Sizes here are counted in bits. That cannot
  /// overflow, because no device binds as much as 2^60 bytes.
  [[nodiscard]] constexpr uint64_t most_rows(uint64_t row_bits) const noexcept {
    return smaller(max_bytes, size_max / 8) * 8 / row_bits;
  }

  /// Checks that the smallest segment, which has `rows` rows of `row_bits`, fits one binding.
  constexpr void check_least(Checks& checks, const char* quantity, Size rows,
                             uint64_t row_bits) const noexcept {
    checks.at_most(
        Exceeded::buffer_size, quantity, bytes_of(rows, row_bits), smaller(max_bytes, size_max / 8),
        rows.unchecked() == 1 ? "a single row is too long for a binding; use shorter rows"
                              : "use shorter rows, or pad each row to the binding alignment");
  }
};

constexpr void check_bindings(Checks& checks, const Limits& limits, uint64_t count) noexcept {
  checks.at_most(Exceeded::binding_count, "number of storage bindings", count, limits.max_bindings,
                 "use the live device's limits, which are usually higher");
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
