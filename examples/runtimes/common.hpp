// What the programs here share. Each ends with 0, with 1 and a reason, or with 77 without a driver.
#pragma once

#include <cstdio>
#include <dispatchplan/dispatchplan.hpp>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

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

/// Says which device and driver a program runs on.
inline void print_device(const std::string& device, const std::string& driver) {
  std::fprintf(stderr, "device: %s; driver: %s\n", device.c_str(), driver.c_str());
}

/// Reads a compiled SPIR-V module.
inline std::vector<uint32_t> read_spirv(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  ensure(file.good(), "cannot open the SPIR-V file");
  std::vector<uint32_t> code(file.tellg() / 4);
  file.seekg(0);
  file.read(reinterpret_cast<char*>(code.data()), static_cast<std::streamsize>(code.size() * 4));
  ensure(file.good(), "cannot read the SPIR-V file");
  return code;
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
