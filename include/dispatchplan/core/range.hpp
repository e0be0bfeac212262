// Range-for over a plan whose parts are computed on demand.
#pragma once

#include "stop.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Visits `(*plan)[0]`, `(*plan)[1]` and so on. This iterator has no C++17 category, since that
/// would take <iterator>, which is slow to compile.
template <class Plan>
struct Iterator {
  using difference_type = int64_t;
  const Plan* plan = nullptr;
  uint64_t index = 0;

  using value_type = decltype((*plan)[0]);

  DISPATCHPLAN_INLINE constexpr value_type operator*() const noexcept { return (*plan)[index]; }
  constexpr bool operator==(const Iterator& other) const noexcept { return index == other.index; }
  constexpr bool operator!=(const Iterator& other) const noexcept { return index != other.index; }
  constexpr Iterator operator++(int) noexcept { return {plan, index++}; }
  constexpr Iterator& operator++() noexcept {
    ++index;
    return *this;
  }
};

/// Gives `begin`, `end` and `empty` to a plan that has `size` and `operator[]`.
template <class Plan>
class Range {
 public:
  [[nodiscard]] constexpr Iterator<Plan> begin() const noexcept { return {self(), 0}; }
  [[nodiscard]] constexpr Iterator<Plan> end() const noexcept { return {self(), self()->size()}; }

  /// Whether the plan has no parts, because there is no work.
  [[nodiscard]] constexpr bool empty() const noexcept { return self()->size() == 0; }

 private:
  [[nodiscard]] constexpr const Plan* self() const noexcept {
    return static_cast<const Plan*>(this);
  }
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
