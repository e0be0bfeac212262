// Stops a program that is about to use a wrong value, in every build. Planning never stops: bad
// input gets a refusal. A program stops only if it reads the answer of a refusal, the count of a
// faulty `Size` or an entry that a plan does not have, or if `as_index` would lose its number.
//
// Each function is named for its cause, which a backtrace or a failed constant expression shows. To
// print the cause as well, define DISPATCHPLAN_STOP_HANDLER for the whole program as the name of a
// global function, and define that function once. The program still stops when it returns.
//
//     void log_stop(const dispatchplan::Error& cause) { fputs(message(cause).c_str(), stderr); }
#pragma once

#include "error.hpp"

// These macros are statements, since nvcc does not see that a comma expression never returns.
#if defined(__CUDA_ARCH__)
#define DISPATCHPLAN_DETAIL_TRAP() \
  __trap();                        \
  __builtin_unreachable()
#elif defined(__GNUC__) || defined(__clang__)
#define DISPATCHPLAN_DETAIL_TRAP() __builtin_trap()
#else
#include <cstdlib>
#define DISPATCHPLAN_DETAIL_TRAP() std::abort()
#endif

// The functions that stop must keep their names in an optimized program, so they are neither
// inlined nor merged with each other.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define DISPATCHPLAN_DETAIL_STOPS [[noreturn]] __attribute__((noinline, cold, no_icf)) inline
#else
#define DISPATCHPLAN_DETAIL_STOPS [[noreturn]] DISPATCHPLAN_COLD DISPATCHPLAN_HOST_DEVICE inline
#endif

#if defined(DISPATCHPLAN_STOP_HANDLER) && !defined(__CUDA_ARCH__) && \
    !defined(__HIP_DEVICE_COMPILE__) && !defined(__SYCL_DEVICE_ONLY__)
void DISPATCHPLAN_STOP_HANDLER(const dispatchplan::Error& cause);
#define DISPATCHPLAN_DETAIL_STOP(cause) \
  ::DISPATCHPLAN_STOP_HANDLER(cause);   \
  DISPATCHPLAN_DETAIL_TRAP()
#else
#define DISPATCHPLAN_DETAIL_STOP(cause) \
  static_cast<void>(cause);             \
  DISPATCHPLAN_DETAIL_TRAP()
#endif

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

DISPATCHPLAN_DETAIL_STOPS void read_of_a_refused_result(Error refusal) noexcept {
  DISPATCHPLAN_DETAIL_STOP(refusal);
}

DISPATCHPLAN_DETAIL_STOPS void read_of_a_faulty_size(Error fault) noexcept {
  DISPATCHPLAN_DETAIL_STOP(fault);
}

DISPATCHPLAN_DETAIL_STOPS void index_past_the_end(uint64_t index, uint64_t size) noexcept {
  const Error cause = {ErrorCode::too_large, "index into a plan", static_cast<int64_t>(index),
                       static_cast<int64_t>(size) - 1, "loop over the plan, which may be empty"};
  DISPATCHPLAN_DETAIL_STOP(cause);
}

DISPATCHPLAN_DETAIL_STOPS void narrowing_that_loses_the_number(uint64_t number,
                                                               uint64_t most) noexcept {
  const Error cause = {ErrorCode::index_limit, "argument of as_index", static_cast<int64_t>(number),
                       static_cast<int64_t>(most), "pass it in a wider type"};
  DISPATCHPLAN_DETAIL_STOP(cause);
}

/// Stops the program unless index < size.
DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr void require_index(uint64_t index,
                                                                          uint64_t size) noexcept {
  if (DISPATCHPLAN_UNLIKELY(index >= size)) index_past_the_end(index, size);
}

/// The largest value of an integer type, or 2^64 - 1 if that is less.
template <class Int>
DISPATCHPLAN_HOST_DEVICE constexpr uint64_t largest() noexcept {
  const int sign_bits = static_cast<Int>(-1) < Int{1} ? 1 : 0;
  const int bits = 8 * static_cast<int>(sizeof(Int)) - sign_bits;
  return ~uint64_t{0} >> (bits < 64 ? 64 - bits : 0);
}

}  // namespace detail

/// Converts a number of a plan to the kernel's index type: `as_index<int>(launch.extent.x)`. If the
/// type cannot hold it, as can happen to `Launch::base`, the program stops. To get a refusal
/// instead, use `narrow`.
template <class Index>
DISPATCHPLAN_INLINE DISPATCHPLAN_HOST_DEVICE constexpr Index as_index(uint64_t planned) noexcept {
  constexpr uint64_t most = detail::largest<Index>();
  if (DISPATCHPLAN_UNLIKELY(planned > most)) detail::narrowing_that_loses_the_number(planned, most);
  return static_cast<Index>(planned);
}

DISPATCHPLAN_END_NAMESPACE
