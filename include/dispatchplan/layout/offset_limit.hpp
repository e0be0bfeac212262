// The type and the unit of a kernel's offsets into one tensor.
#pragma once

#include "../core/size.hpp"
#include "../core/types.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The integer type that a kernel's offsets into one tensor must fit, and what those offsets count.
enum class OffsetLimit : uint8_t {
  policy,        ///< The kernel's offsets count elements, in the index type of the policy.
  i32_elements,  ///< The kernel's offsets count elements, in a signed 32-bit integer.
  u32_elements,  ///< The kernel's offsets count elements, in an unsigned 32-bit integer.
  i32_bytes,     ///< The kernel's offsets count bytes, in a signed 32-bit integer.
  u32_bytes,     ///< The kernel's offsets count bytes, in an unsigned 32-bit integer.
  /// The kernel's offsets are 64-bit integers, whether they count elements or bytes.
  i64,
};

namespace detail {

/// The offset of the last byte of the element at `offset`.
constexpr Size last_byte(Size offset, uint64_t bits) noexcept {
  if (!offset.ok()) return offset;
  return Size{offset.unchecked() / 8} * bits + last_of(bytes_of(offset.unchecked() % 8 + 1, bits));
}

constexpr bool counts_bytes(OffsetLimit limit) noexcept {
  return limit == OffsetLimit::i32_bytes || limit == OffsetLimit::u32_bytes;
}

/// The limit of a kernel that counts bytes in its index type.
constexpr OffsetLimit in_bytes(IndexWidth index) noexcept {
  if (index == IndexWidth::i64) return OffsetLimit::i64;
  return index == IndexWidth::i32 ? OffsetLimit::i32_bytes : OffsetLimit::u32_bytes;
}

/// The limit of a kernel that counts bytes in the integer type of a `limit` other than `policy`.
constexpr OffsetLimit in_bytes(OffsetLimit limit) noexcept {
  if (limit == OffsetLimit::i32_elements) return OffsetLimit::i32_bytes;
  return limit == OffsetLimit::u32_elements ? OffsetLimit::u32_bytes : limit;
}

/// The largest number that a limit allows, for a kernel whose offsets have the type `index`.
constexpr uint64_t max_offset(OffsetLimit limit, IndexWidth index) noexcept {
  if (limit == OffsetLimit::i32_elements || limit == OffsetLimit::i32_bytes) return INT32_MAX;
  if (limit == OffsetLimit::u32_elements || limit == OffsetLimit::u32_bytes) return UINT32_MAX;
  return limit == OffsetLimit::policy ? index_max(index) : size_max;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
