// The value that every planner returns: an answer, or a refusal.
#pragma once

#include "size.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The answer in a `Result<>`, for a call that only succeeds or is refused.
struct Done {};

template <class T = Done>
class Result;

namespace detail {

template <class T, class Fill>
constexpr Result<T> build(const Fill& fill) noexcept;

/// The argument of a private constructor of `Result`. With it `build` makes a default answer inside
/// the result, and then fills that in without a copy.
struct InPlace {};

}  // namespace detail

/// An answer, or a refusal. Reading the answer of a refusal with `*` or `->` stops the program, so
/// test the result first. To pass a number on without a test, give the result itself to whatever
/// takes a `Size`, which then carries the fault.
///
///     auto plan = policy.plan_dispatch({max_ragged_tiles(tokens, experts, 64)}, {1}, {256});
///     if (!plan) return fail(message(plan.error()).c_str());
template <class T>
class [[nodiscard]] Result {
 public:
  /// Makes a successful result, which holds `value`.
  constexpr Result(const T& value) noexcept : value_(value) {}
  /// Makes a refusal, which holds `error`. Even a blank `Error` gives a refusal.
  constexpr Result(const Error& error) noexcept : error_(error) {
    if (error.code != ErrorCode::ok) return;
    error_ = {ErrorCode::not_set, "code of a refusal", 0, 0, "return an answer, or name the fault"};
  }

  /// Whether the call succeeded. A plan for an empty job is a success too.
  constexpr explicit operator bool() const noexcept { return error_.code == ErrorCode::ok; }

  /// The reason for the refusal. Its code is `ErrorCode::ok` if the call succeeded.
  [[nodiscard]] constexpr const Error& error() const& noexcept { return error_; }
  /// Returns a copy of a temporary's error, so that no reference to it can dangle.
  [[nodiscard]] constexpr Error error() const&& noexcept { return error_; }

  /// The answer of a call that succeeded.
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
  template <class U, class Fill>
  friend constexpr Result<U> detail::build(const Fill& fill) noexcept;

  constexpr explicit Result(detail::InPlace /*tag*/) noexcept {}

  [[nodiscard]] DISPATCHPLAN_INLINE constexpr const T& answer() const noexcept {
    if (DISPATCHPLAN_UNLIKELY(!*this)) detail::read_of_a_refused_result(error_);
    return value_;
  }

  T value_{};
  Error error_{};

#if defined(__GNUC__) && !defined(__clang__)
  // This block changes no behaviour, and only makes `const auto plan = ...` several times faster.
  // GCC writes every field of a `const` variable to memory, unless its type has a mutable member.
  // So here is an empty one, which nothing reads or changes.
  mutable Done lets_gcc_use_registers_{};

 public:
  // The implicit copies would read that member, which a constant expression may not do. These copy
  // only `value_` and `error_`. They are templates, since ordinary copy functions would be slower,
  // and would make `std::is_trivially_copyable` false.
  template <class = void>
  constexpr Result(const Result& other) noexcept : value_(other.value_), error_(other.error_) {}
  template <class = void>
  constexpr Result& operator=(const Result& other) noexcept {
    value_ = other.value_;
    error_ = other.error_;
    return *this;
  }

  // The compiler would still prefer its implicit copies to the templates. It declares none if the
  // class has copies of its own, and these from `volatile` count, although no one calls them.
  Result(const volatile Result&) = delete;
  Result& operator=(const volatile Result&) = delete;
  Result(Result&&) = default;
  Result& operator=(Result&&) = default;
#else
  [[maybe_unused]] Done same_layout_as_under_gcc_{};
#endif
};

DISPATCHPLAN_END_NAMESPACE
