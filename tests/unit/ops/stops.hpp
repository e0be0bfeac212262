// Tests that the library stops a program on purpose. A crash or a sanitizer's report does not pass.
#pragma once

#include <gtest/gtest.h>

#include <csignal>

inline bool is_a_stop(int status) {
  return testing::KilledBySignal{SIGILL}(status) || testing::KilledBySignal{SIGTRAP}(status);
}

#define EXPECT_STOPS(...) EXPECT_EXIT(static_cast<void>(__VA_ARGS__), is_a_stop, "")
