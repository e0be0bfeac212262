// How the programs here end: with 0, with 1 and a reason, or with 77 if there is no driver.
#pragma once

#include <cstdio>
#include <dispatchplan/dispatchplan.hpp>
#include <stdexcept>
#include <string>

namespace dp = dispatchplan;

/// This machine has no device for the API.
struct NoDriver : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The answer of a planner. A refusal is thrown as its message.
template <class T>
T planned(const dp::Result<T>& result) {
  if (!result) throw std::runtime_error(dp::message(result.error()).c_str());
  return *result;
}

inline void ensure(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// Runs `program`, and returns the value for `main`.
template <class Program>
int exit_code_of(const Program& program) {
  try {
    program();
    return 0;
  } catch (const NoDriver& error) {
    std::fprintf(stderr, "no driver: %s\n", error.what());
    return 77;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
