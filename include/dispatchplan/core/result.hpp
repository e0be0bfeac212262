// The value that every planner returns: an answer, or a refusal.
#pragma once

#include "size.hpp"

// Define DISPATCHPLAN_CHECK_ACCESS for a whole program, and it stops where it reads the answer of a
// refused call. Without the macro, the library calls nothing outside itself.
#ifdef DISPATCHPLAN_CHECK_ACCESS
#include <cstdio>
#include <cstdlib>
#endif

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

/// The answer in a `Result<>`, for a call that only succeeds or is refused.
struct Done {};

class Checks;

/// An answer, or a refusal. Test a result before you read it with `*` or `->`: a refusal holds a
/// default `T`, which is a plan without launches, or 0. To pass a number on without a test, give
/// the result itself to whatever takes a `Size`, which then carries the fault.
///
///     auto plan = policy.plan_dispatch({max_ragged_tiles(tokens, experts, 64)}, {1}, {256});
///     if (!plan) return fail(message(plan.error()).c_str());
template <class T = Done>
class [[nodiscard]] Result {
 public:
  /// Makes a successful result, which holds `value`.
  constexpr Result(const T& value) noexcept : value_(value) {}
  /// Makes a refusal, which holds `error`.
  constexpr Result(const Error& error) noexcept : error_(error) {}

#if defined(__GNUC__) && !defined(__clang__)
  // GCC's own copy would read the mutable member below, which a constant expression may not do.
  // These templates copy around it, and the deleted overloads make way for them. Ordinary copy
  // functions would be slower, and `std::is_trivially_copyable` would no longer hold.
  template <class = void>
  constexpr Result(const Result& other) noexcept : value_(other.value_), error_(other.error_) {}
  template <class = void>
  constexpr Result& operator=(const Result& other) noexcept {
    value_ = other.value_;
    error_ = other.error_;
    return *this;
  }
  Result(const volatile Result&) = delete;
  Result& operator=(const volatile Result&) = delete;
  Result(Result&&) = default;
  Result& operator=(Result&&) = default;
#endif

  /// Whether the call succeeded. A plan for an empty job is a success too.
  constexpr explicit operator bool() const noexcept { return error_.code == ErrorCode::ok; }

  /// The reason for the refusal. Its code is `ErrorCode::ok` if the call succeeded.
  [[nodiscard]] constexpr const Error& error() const& noexcept { return error_; }
  /// Returns a copy of a temporary's error, so that no reference to it can dangle.
  [[nodiscard]] constexpr Error error() const&& noexcept { return error_; }

  /// The answer of a call that succeeded. Test the result first: after a refusal this is a default
  /// `T`, and under `DISPATCHPLAN_CHECK_ACCESS` the program stops.
  constexpr const T& operator*() const& noexcept { return answer(); }
  /// Returns a copy of a temporary's answer, so `for (auto launch : *plan_dispatch(...))` is safe.
  constexpr T operator*() const&& noexcept { return answer(); }

  /// Points to the answer of a call that succeeded. The pointer lives only as long as this result,
  /// so keep the result in a variable before you loop over a member of its answer.
  constexpr const T* operator->() const noexcept { return &answer(); }

  /// The answer, or `otherwise` if the call was refused.
  [[nodiscard]] constexpr T value_or(const T& otherwise) const noexcept {
    return *this ? value_ : otherwise;
  }

  /// Returns one member of the answer as a `Result` of its own, which holds the same refusal if
  /// this one does: `partition(n, 4).field(&Parts::per_part)`.
  template <class Field, class Owner>
  constexpr Result<Field> field(Field Owner::* member) const noexcept {
    if (!*this) return error_;
    return value_.*member;
  }

 private:
  friend class Checks;

  // The two tags keep this apart from the public constructors.
  template <class... Arguments>
  constexpr Result(Done /*tag*/, Done /*tag*/, const Arguments&... arguments) noexcept
      : value_{arguments...} {}

  [[nodiscard]] constexpr const T& answer() const noexcept {
#ifdef DISPATCHPLAN_CHECK_ACCESS
    if (!*this) {
      std::fprintf(stderr,
                   "dispatchplan: read the answer of a call that was refused for its %s (value "
                   "%lld, limit %lld): %s\n",
                   error_.quantity, static_cast<long long>(error_.value),
                   static_cast<long long>(error_.limit), error_.help);
      std::abort();
    }
#endif
    return value_;
  }

  T value_{};
  Error error_{};
  // GCC keeps a `const` variable in memory, with every field written, unless its type has a mutable
  // member. Nothing reads or changes this one. It makes `const auto plan` several times as quick.
#if defined(__GNUC__) && !defined(__clang__)
  mutable Done keeps_out_of_memory_{};
#else
  [[maybe_unused]] Done keeps_out_of_memory_{};  // A result has one layout under all compilers.
#endif
};

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
