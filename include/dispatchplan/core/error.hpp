// A refusal as plain data. `message`, in text/error.hpp, makes a sentence of it.
#pragma once

#include "config.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// How an error's value relates to its limit. The values are frozen.
enum class ErrorCode : uint8_t {
  ok = 0,
  negative = 1,          ///< A size is below zero.
  overflow = 2,          ///< A size, or a sum or product of sizes, is past `size_max`.
  too_small = 3,         ///< The value is below a minimum, as a zero tile is.
  too_large = 4,         ///< The value is above a limit of the library, the host or the request.
  not_multiple = 5,      ///< The value is no multiple of the limit.
  not_power_of_two = 6,  ///< The value is no power of two. The limit is one that would serve.
  mismatch = 7,          ///< The value differs from the limit, which it must equal.
  bad_limits = 8,        ///< The device's limits make no sense.
  device_limit = 9,      ///< The value is above a limit of the device. `Exceeded` says which.
  index_limit = 10,      ///< The value is above what the kernel's index type holds.
  short_buffer = 11,     ///< The caller's storage is smaller than the limit, or null.
  zero_groups = 12,      ///< An audited grid has a zero dimension.
  dropped_tail = 13,     ///< An audited grid has fewer groups than the work needs.
  surplus_groups = 14,   ///< An audited grid has more groups than the work needs.
  unsupported = 15,      ///< An argument has a value that is not allowed here. There is no limit.
};

/// The limit that an `ErrorCode::device_limit` passed. An engine can test this to fall back to
/// another kernel for only some causes. The values are frozen, and later versions may add more.
enum class Exceeded : uint8_t {
  none = 0,           ///< The error has another code.
  shared_memory = 1,  ///< A group needs too much shared or on-chip memory.
  grid = 2,           ///< A launch has too many groups, threads or tiles.
  group_size = 3,     ///< A group has too many threads for the device or for the compiled kernel.
  registers = 4,      ///< A thread or a group needs too many registers.
  cluster = 5,        ///< A cluster has too many groups, or the device has no clusters.
  buffer_size = 6,    ///< A binding or a buffer has too many bytes.
  binding_count = 7,  ///< A kernel binds too many buffers.
};

/// The axis that an error is about, if any.
struct ErrorAxis {
  int index = -1;        ///< The axis, counted from 0, or -1 for none.
  bool of_grid = false;  ///< Whether 0, 1 and 2 mean x, y and z, and not a tensor's dimensions.
};

/// Why a request was refused. An error owns nothing: its strings are literals, except `tensor`,
/// which is the pointer that the caller gave as the tensor's name.
struct Error {
  ErrorCode code = ErrorCode::ok;
  const char* quantity = "";  ///< The name of the number that is wrong.
  int64_t value = 0;          ///< The value of that number, or `overflowed`.
  int64_t limit = 0;          ///< The limit that the value was held against.
  const char* help = "";      ///< Advice on what would make the request legal.
  ErrorAxis axis = {};
  int64_t entry = -1;           ///< The faulty entry of a list, counted from 0, or -1 for none.
  const char* entry_name = "";  ///< The kind of thing that the list holds, such as "operand".
  const char* tensor = "";      ///< The name of the faulty tensor, or empty for none.
  Exceeded exceeded = Exceeded::none;  ///< Which of the device's limits was passed.
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
