// Refusals, and the value that holds either an answer or a refusal.
#pragma once

#include "size.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// How an error's value relates to its limit. The values are frozen.
enum class ErrorCode : uint8_t {
  ok = 0,
  negative = 1,          ///< A size is below zero.
  overflow = 2,          ///< A size, or a sum or product of sizes, is past `size_max`.
  too_small = 3,         ///< Below a minimum, such as a zero tile.
  too_large = 4,         ///< Above a limit of the library, the host or the request.
  not_multiple = 5,      ///< No multiple of the limit.
  not_power_of_two = 6,  ///< No power of two; the limit is one that would serve.
  mismatch = 7,          ///< Differs from the limit, which it must equal.
  bad_limits = 8,        ///< The device's limits make no sense.
  device_limit = 9,      ///< Above a limit of the device.
  index_limit = 10,      ///< Above what the kernel's index type holds.
  short_buffer = 11,     ///< The caller's storage is smaller than the limit, or null.
  zero_groups = 12,      ///< Audit: a grid with a zero dimension.
  dropped_tail = 13,     ///< Audit: fewer groups than the work needs.
  surplus_groups = 14,   ///< Audit: more groups than the work needs.
  unsupported = 15,      ///< An enum or flag has a value that is not allowed here. It has no limit.
};

/// The axis that an error is about, if any.
struct ErrorAxis {
  int index = -1;        ///< -1 for none.
  bool of_grid = false;  ///< Whether 0, 1 and 2 mean x, y and z, not a tensor's axes.
};

/// Why a request was refused. It holds only literals and numbers; `message` makes a sentence of it.
struct Error {
  ErrorCode code = ErrorCode::ok;
  const char* quantity = "";  ///< What is wrong.
  int64_t value = 0;          ///< Its value, or `overflowed`.
  int64_t limit = 0;          ///< What it was held against.
  const char* help = "";      ///< What would help.
  ErrorAxis axis = {};
  int64_t entry = -1;           ///< Which entry of a list, from 0; -1 for none.
  const char* entry_name = "";  ///< What that list holds, such as "operand".
};

/// The answer of a call that has nothing to give but its success.
struct Done {};

namespace detail {
class Checks;
}

/// An answer, or a refusal. A refusal holds a default `T`, so a refused plan has no launches.
template <class T = Done>
class [[nodiscard]] Result {
 public:
  constexpr Result(const T& value) noexcept : value_(value) {}
  constexpr Result(const Error& error) noexcept : error_(error) {}

  /// True unless refused. A skip is no refusal.
  constexpr explicit operator bool() const noexcept { return error_.code == ErrorCode::ok; }

  /// The refusal; its code is `ok` if there was none.
  [[nodiscard]] constexpr const Error& error() const& noexcept { return error_; }
  [[nodiscard]] constexpr Error error() const&& noexcept { return error_; }

  /// The answer. A temporary gives a copy, so `for (auto launch : *plan_dispatch(...))` is safe.
  constexpr const T& operator*() const& noexcept { return value_; }
  constexpr T operator*() const&& noexcept { return value_; }

  /// A pointer into this result: name the result before you loop over a member of its answer.
  constexpr const T* operator->() const noexcept { return &value_; }

 private:
  friend class detail::Checks;
  constexpr Result() noexcept = default;

  T value_{};
  Error error_{};
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
