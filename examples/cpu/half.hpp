// FP16 for the CPU examples, since C++17 has none. For magnitudes below 65520.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

/// The bits of the nearest FP16 value, ties to even.
inline std::uint16_t to_fp16(float x) {
  const int exponent = std::max(std::ilogb(x), -14);
  const long significand = std::lrint(std::ldexp(std::fabs(x), 10 - exponent));
  return static_cast<std::uint16_t>((x < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + significand);
}

inline float from_fp16(std::uint16_t bits) {
  const int exponent = std::max(bits >> 10 & 31, 1) - 15;
  const int significand = (bits & 0x7fff) - ((exponent + 14) << 10);
  return std::ldexp(static_cast<float>(bits >= 0x8000 ? -significand : significand), exponent - 10);
}
