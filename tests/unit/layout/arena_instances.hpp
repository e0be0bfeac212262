// Seeded steps for the tests and the benchmark of the arena.
#pragma once

#include <dispatchplan/layout/arena.hpp>
#include <random>
#include <vector>

namespace arena_instances {

using Buffers = std::vector<dispatchplan::ArenaBuffer>;

/// The graph of a model: layers that repeat 40 results of a few sizes. Most results are read within
/// a few launches, and one of each layer is kept for a pass that runs back through the layers.
inline Buffers layers(std::uint64_t count) {
  Buffers buffers;
  std::mt19937_64 random{7};
  for (std::uint64_t i = 0; i < count; ++i) {
    if (i % 40 == 0) random.seed(7);
    const std::uint64_t bytes = std::uint64_t{3072} << random() % 4 * 3;
    const std::uint64_t reach = i % 10 == 0 ? 10 : 1 + random() % 3;
    buffers.push_back({"", bytes, i, i % 40 == 0 ? 2 * count - i : i + reach});
  }
  return buffers;
}

/// Buffers of up to 1 MiB that start anywhere, and live for up to a quarter of the run.
inline Buffers long_lives(std::uint64_t count) {
  Buffers buffers;
  std::mt19937_64 random{7};
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t first = random() % count;
    buffers.push_back({"", 1 + random() % (1 << 20), first, first + random() % (count / 4)});
  }
  return buffers;
}

/// The pieces of a rectangle of 1 MiB by 4096 launches, so that a layout without any gap exists.
inline Buffers jigsaw(std::uint64_t count, std::uint64_t seed) {
  Buffers buffers = {{"", 1 << 20, 0, 4095}};
  std::mt19937_64 random{seed};
  while (buffers.size() < count) {
    dispatchplan::ArenaBuffer& piece = buffers[random() % buffers.size()];
    dispatchplan::ArenaBuffer rest = piece;
    const bool cuts_time = random() % 2 == 0;
    const std::uint64_t places =
        (cuts_time ? piece.last_launch - piece.first_launch : piece.bytes / 1024 - 1).value();
    if (places == 0) continue;
    const std::uint64_t cut = 1 + random() % places;
    if (cuts_time) {
      rest.first_launch = piece.first_launch + cut;
      piece.last_launch = rest.first_launch - 1;
    } else {
      rest.bytes = cut * 1024;
      piece.bytes = piece.bytes - rest.bytes;
    }
    buffers.push_back(rest);
  }
  return buffers;
}

}  // namespace arena_instances
