// The switch between the mutants of a test program. The environment variable MUTANT holds the
// number of the one that is on. Without it, the program prints how often it came to each switch.
#pragma once

#include <cstdio>
#include <cstdlib>

struct Mutants {
  static constexpr int capacity = 1 << 14;
  static inline int active = -1;
  static inline unsigned visits[capacity] = {};

  Mutants() {
    if (const char* number = std::getenv("MUTANT")) active = std::atoi(number);
  }

  ~Mutants() {
    for (int i = 0; active < 0 && i < capacity; ++i) {
      if (visits[i] != 0) std::printf("visited %d %u\n", i, visits[i]);
    }
  }
};

inline const Mutants mutants;

// A constant expression always takes the original code.
#define MUTANT(number) \
  (!__builtin_is_constant_evaluated() && (++Mutants::visits[number], Mutants::active == (number)))
