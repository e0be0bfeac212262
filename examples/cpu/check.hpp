// How the CPU examples fail: with one line, and exit status 1.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <dispatchplan/text/error.hpp>

inline void expect(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "FAILED: %s\n", claim);
  std::exit(1);
}

/// The answer of a planner that should not refuse.
template <class T>
T accepted(const dispatchplan::Result<T>& result) {
  expect(static_cast<bool>(result), dispatchplan::message(result.error()).c_str());
  return *result;
}
