// Runs a promise on seeded requests.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <random>
#include <vector>

#include "promise.hpp"

namespace promise {

/// Each of the `expected` outcomes must be at least 1% of all, or the requests would prove little.
/// A subject that draws many numbers needs more random `bytes` for each case.
inline void holds(Outcome (*subject)(Source&), int cases, std::initializer_list<Outcome> expected,
                  std::size_t bytes = 320) {
  std::mt19937_64 random{7};
  std::vector<uint64_t> words(bytes / 8);
  int seen[4] = {};
  for (int i = 0; i < cases; ++i) {
    std::generate(words.begin(), words.end(), std::ref(random));
    Source source{reinterpret_cast<const std::uint8_t*>(words.data()), words.size() * 8};
    ASSERT_NO_THROW(++seen[static_cast<int>(subject(source))]) << "case " << i;
  }
  for (const Outcome outcome : expected) {
    EXPECT_GE(seen[static_cast<int>(outcome)], cases / 100)
        << "outcome " << static_cast<int>(outcome);
  }
}

inline void holds(Outcome (*subject)(Source&), int cases) {
  holds(subject, cases, {Outcome::refused, Outcome::skipped, Outcome::whole, Outcome::cut});
}

}  // namespace promise
