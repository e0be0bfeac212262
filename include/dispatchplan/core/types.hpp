// The types of a tensor's elements and of a kernel's index.
#pragma once

#include "arithmetic.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The type of a tensor's elements. The numbers never change between versions.
enum class ElementType : uint8_t {
  i4,        ///< A signed integer of 4 bits, packed two to a byte.
  u4,        ///< An unsigned integer of 4 bits, packed two to a byte.
  i8,        ///< A signed integer of 8 bits.
  u8,        ///< An unsigned integer of 8 bits.
  i16,       ///< A signed integer of 16 bits.
  u16,       ///< An unsigned integer of 16 bits.
  i32,       ///< A signed integer of 32 bits.
  u32,       ///< An unsigned integer of 32 bits.
  i64,       ///< A signed integer of 64 bits.
  u64,       ///< An unsigned integer of 64 bits.
  fp8_e4m3,  ///< The OCP standard's 8-bit float without infinities, which reaches 448.
  fp8_e5m2,  ///< The OCP standard's 8-bit float with infinities.
  fp16,      ///< The IEEE float of 16 bits.
  bf16,      ///< The upper 16 bits of an IEEE float of 32.
  fp32,      ///< The IEEE float of 32 bits.
  fp64,      ///< The IEEE float of 64 bits.
  fp4_e2m1,  ///< A float of 4 bits, packed two to a byte, which reaches 6 and has no infinities.
  fp8_e4m3_fnuz,  ///< The 8-bit float of AMD's gfx942 that reaches 240. Its bits differ from OCP's.
  fp8_e5m2_fnuz,  ///< The 8-bit float of AMD's gfx942 that reaches 57344, and has no infinities.
};

/// The bits of one element of this type, or 0 if `type` is none of the named values.
[[nodiscard]] constexpr uint32_t bits_of(ElementType type) noexcept {
  switch (type) {
    case ElementType::i4:
    case ElementType::u4:
    case ElementType::fp4_e2m1: return 4;
    case ElementType::i8:
    case ElementType::u8:
    case ElementType::fp8_e4m3:
    case ElementType::fp8_e5m2:
    case ElementType::fp8_e4m3_fnuz:
    case ElementType::fp8_e5m2_fnuz: return 8;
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

/// The integer type in which a kernel computes its coordinates and offsets.
enum class IndexWidth : uint8_t {
  i32,  ///< The kernel uses signed 32-bit integers, which reach 2^31 - 1.
  u32,  ///< The kernel uses unsigned 32-bit integers, which reach 2^32 - 1.
  i64,  ///< The kernel uses 64-bit integers, signed or not. Plans keep them below 2^63.
};

/// The largest coordinate, offset or count that a kernel of this index type can hold.
[[nodiscard]] constexpr uint64_t index_max(IndexWidth width) noexcept {
  if (width == IndexWidth::i64) return size_max;
  return width == IndexWidth::u32 ? uint64_t{UINT32_MAX} : uint64_t{INT32_MAX};
}

namespace detail {

/// The narrowest width that holds the offsets from 0 to `last`, and their count too.
constexpr IndexWidth width_for(uint64_t last) noexcept {
  if (last < INT32_MAX) return IndexWidth::i32;
  return last < UINT32_MAX ? IndexWidth::u32 : IndexWidth::i64;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
