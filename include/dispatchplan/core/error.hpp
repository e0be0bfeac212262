// A refusal as plain data. `message`, in text/message.hpp, makes a sentence of it.
#pragma once

#include "config.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The kind of a refusal, which says how the `Error`'s value relates to its limit. The numbers
/// never change between versions.
enum class ErrorCode : uint8_t {
  ok = 0,                ///< There is no error.
  negative = 1,          ///< A size is below zero.
  overflow = 2,          ///< A size, sum or product is past 2^63 - 1, or a divisor is zero.
  too_small = 3,         ///< The value is below a minimum, as a zero tile is.
  too_large = 4,         ///< The value is above a limit of the library, the host or the request.
  not_multiple = 5,      ///< The value is not a multiple of the limit.
  not_power_of_two = 6,  ///< The value is no power of two. The limit is one that would serve.
  mismatch = 7,          ///< The value must equal the limit, and does not.
  bad_limits = 8,        ///< A field of `Limits` makes no sense, such as a 0 from a failed query.
  device_limit = 9,      ///< The value is above a limit of the device. `Exceeded` says which.
  index_limit = 10,      ///< The value is above what the kernel's index type holds.
  short_buffer = 11,     ///< An array that the caller provided is null, or shorter than the limit.
  zero_groups = 12,      ///< An audited grid has 0 groups on an axis.
  dropped_tail = 13,     ///< An audited grid has too few groups to compute the last items.
  surplus_groups = 14,   ///< An audited grid has more groups than the work needs.
  unsupported = 15,      ///< The value is not allowed here. The limit is not used.
  not_set = 16,          ///< A required field was never set. The value and the limit are not used.
  api_failed = 17,       ///< A GPU API failed. The value is its status.
};

/// Says which limit of the device a request went over, in an error whose code is `device_limit`. An
/// engine can test this to fall back to another kernel for only some causes. The numbers never
/// change, and later versions may add more.
enum class Exceeded : uint8_t {
  none = 0,           ///< The error is not about a limit of the device.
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
  int index = -1;  ///< The number of the axis, counted from 0, or -1 if the error is about no axis.
  /// Whether `index` counts the grid's axes x, y and z. Otherwise it counts a tensor's dimensions.
  bool of_grid = false;
};

/// Why a request was refused. An error owns nothing: its strings are literals, except `tensor`,
/// which is the pointer that the caller gave as the tensor's name.
struct Error {
  ErrorCode code = ErrorCode::ok;  ///< The kind of the fault, or `ok` if there is none.
  /// The name of the number that is wrong. These words, like those of `help` and `entry_name`, may
  /// change between versions, so programs and tests should match the code and the numbers.
  const char* quantity = "";
  int64_t value = 0;      ///< The wrong number, or `overflowed` if it is past 2^63 - 1.
  int64_t limit = 0;      ///< The limit that it was compared with.
  const char* help = "";  ///< Advice on what would make the request legal.
  ErrorAxis axis = {};    ///< The axis of the grid or the tensor on which it is wrong, if any.
  /// The place of the faulty entry, counted from 0, if the fault lies in a list such as the
  /// operands. Otherwise this is -1.
  int64_t entry = -1;
  const char* entry_name = "";  ///< The word for that entry, such as "operand" or "sequence".
  const char* tensor = "";      ///< The name of the faulty tensor, or empty for none.
  /// The limit of the device that the request went over, if the code is `device_limit`.
  Exceeded exceeded = Exceeded::none;
};

DISPATCHPLAN_END_NAMESPACE
