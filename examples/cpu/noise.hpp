// Seeded inputs for the CPU examples.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

/// `count` values from `low` to `high`, the same with every standard library.
inline std::vector<float> noise(std::uint32_t seed, std::uint64_t count, float low = -1,
                                float high = 1) {
  std::mt19937 random{seed};
  std::vector<float> values(count);
  for (float& value : values) {
    value = low + (high - low) * static_cast<float>(random() >> 8) * 0x1p-24F;
  }
  return values;
}
