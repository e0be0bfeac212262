// What the unit tests share.
#pragma once

#include <gtest/gtest.h>

#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <dispatchplan/text/error.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace dp = dispatchplan;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using Code = dp::ErrorCode;
using Width = dp::IndexWidth;
using Type = dp::ElementType;
using Numbers = std::vector<uint64_t>;

constexpr int64_t two_to(int power) { return int64_t{1} << power; }

template <class T>
Numbers numbers(const dp::Xyz<T>& v) {
  return {v.x, v.y, v.z};
}
inline Numbers numbers(const dp::Dims& dims) { return {dims.begin(), dims.end()}; }
inline Numbers numbers(const dp::Span<>& span) { return {span.first, span.count}; }

/// The first launch of a plan that must have one.
inline dp::Launch first(const dp::Result<dp::Dispatch>& plan) {
  if (!plan || plan->empty()) throw std::logic_error(dp::message(plan.error()).c_str());
  return (*plan)[0];
}

inline Numbers groups(const dp::Result<dp::Dispatch>& plan) { return numbers(first(plan).groups); }

/// Gives a copy of a struct with one field set.
template <class Struct, class Field>
Struct with_field(Struct copy, Field Struct::* field, const std::common_type_t<Field>& value) {
  copy.*field = value;
  return copy;
}

/// Whether a refusal's advice has these words.
template <class T>
testing::AssertionResult advises(const dp::Result<T>& result, const std::string& words) {
  if (std::string{result.error().help}.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << dp::message(result.error()).c_str();
}

template <class Plan>
bool skips(const dp::Result<Plan>& plan) {
  return plan && plan->empty();
}

inline testing::AssertionResult is_error(const dp::Error& error, Code code,
                                         const std::string& quantity, int64_t value, int64_t limit,
                                         int axis) {
  if (error.code == code && error.quantity == quantity && error.value == value &&
      error.limit == limit && error.axis.index == axis &&
      (*error.entry_name == '\0' ? error.entry == -1 : error.entry >= 0)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "code " << static_cast<int>(error.code) << ": " << dp::message(error).c_str();
}

/// Whether a result is exactly this refusal.
template <class T>
testing::AssertionResult refuses(const dp::Result<T>& result, Code code,
                                 const std::string& quantity, int64_t value, int64_t limit,
                                 int axis = -1) {
  return is_error(result.error(), code, quantity, value, limit, axis);
}

template <class T>
testing::AssertionResult overflows(const dp::Result<T>& result, const std::string& quantity,
                                   int axis = -1) {
  return is_error(result.error(), Code::overflow, quantity, dp::overflowed, INT64_MAX, axis);
}
