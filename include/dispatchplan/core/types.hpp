// The types of a tensor's elements and of a kernel's index.
#pragma once

#include "arithmetic.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// An element type. The values are frozen. `fp8_e4m3` is the variant without infinities.
enum class ElementType : uint8_t {
  i4,
  u4,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  fp8_e4m3,
  fp8_e5m2,
  fp16,
  bf16,
  fp32,
  fp64
};

/// The bits of one element; 0 for a value that is no `ElementType`.
[[nodiscard]] constexpr uint32_t bits_of(ElementType type) noexcept {
  switch (type) {
    case ElementType::i4:
    case ElementType::u4: return 4;
    case ElementType::i8:
    case ElementType::u8:
    case ElementType::fp8_e4m3:
    case ElementType::fp8_e5m2: return 8;
    case ElementType::i16:
    case ElementType::u16:
    case ElementType::fp16:
    case ElementType::bf16: return 16;
    case ElementType::i32:
    case ElementType::u32:
    case ElementType::fp32: return 32;
    case ElementType::i64:
    case ElementType::u64:
    case ElementType::fp64: return 64;
  }
  return 0;
}

/// The integer type that a kernel indexes with, narrowest first. `i64` stands for both 64-bit
/// types.
enum class IndexWidth : uint8_t { i32, u32, i64 };

/// The largest index of that width.
[[nodiscard]] constexpr uint64_t index_max(IndexWidth width) noexcept {
  if (width == IndexWidth::i64) return size_max;
  return width == IndexWidth::u32 ? uint64_t{UINT32_MAX} : uint64_t{INT32_MAX};
}

namespace detail {

/// The narrowest width that holds `index`.
constexpr IndexWidth width_for(uint64_t index) noexcept {
  if (index <= INT32_MAX) return IndexWidth::i32;
  return index <= UINT32_MAX ? IndexWidth::u32 : IndexWidth::i64;
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
