// Short lists without the heap: shapes, strides, operands and regions.
#pragma once

#include <initializer_list>

#include "size.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The most axes of a tensor.
inline constexpr uint32_t max_rank = 8;

namespace detail {

/// Whether one iterator of type `It` can be subtracted from another.
template <class It, class = void>
inline constexpr bool has_distance = false;
template <class It>
inline constexpr bool has_distance<It, std::void_t<decltype(It{} - It{})>> = true;

}  // namespace detail

/// A list of up to `Capacity` values, which needs no heap. If it is given more, it drops them but
/// counts them, so that a planner can refuse the list as too long.
template <class T, uint32_t Capacity = max_rank>
class List {
 public:
  constexpr List() = default;
  /// Copies the values in braces: `{rows, columns}`.
  constexpr List(std::initializer_list<T> values) noexcept : List(values.begin(), values.end()) {}

  /// Copies a range of values: `{dims, dims + rank}`. Pointers in the wrong order, as from a rank
  /// of -1, make a list that is too long, which planners refuse.
  template <class Iterator, class = decltype(*Iterator{})>
  constexpr List(Iterator first, Iterator last) noexcept {
    if constexpr (detail::has_distance<Iterator>) {
      if (last - first < 0) {
        length_ = size_max + 1;
        return;
      }
    }
    for (; first != last; ++first) {
      push_back(*first);
    }
  }

  /// Copies a container of integers, such as the dimensions of an engine's tensor.
  template <class Container, class = decltype(+*static_cast<const Container*>(nullptr)->begin()),
            class Value = T, std::enable_if_t<std::is_same_v<Value, Size>, int> = 0>
  constexpr List(const Container& values) noexcept : List(values.begin(), values.end()) {}

  /// Appends a value. If the list is full, the value is dropped, but `given` still counts it.
  constexpr void push_back(const T& value) noexcept {
    if (length_ < Capacity) values_[length_] = value;
    ++length_;
  }

  /// Appends a default value for the caller to fill in. A full list returns its last value instead.
  constexpr T& emplace_back() noexcept {
    ++length_;
    return values_[size() - 1];
  }

  /// The number of values that were put into the list. It exceeds `size()` if some were dropped.
  [[nodiscard]] constexpr uint64_t given() const noexcept { return length_; }

  /// The number of values that the list holds, which is at most `Capacity`.
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr uint32_t size() const noexcept {
    return length_ < Capacity ? static_cast<uint32_t>(length_) : Capacity;
  }

  /// Returns value i, for i < size().
  DISPATCHPLAN_HOST_DEVICE constexpr const T& operator[](uint32_t i) const noexcept {
    return values_[i];
  }

  /// Returns value i for the caller to change, for i < size().
  DISPATCHPLAN_HOST_DEVICE constexpr T& operator[](uint32_t i) noexcept { return values_[i]; }

  ///@{
  /// Points to the first value, or past the last one that the list holds.
  DISPATCHPLAN_HOST_DEVICE constexpr T* begin() noexcept { return values_; }
  DISPATCHPLAN_HOST_DEVICE constexpr T* end() noexcept { return values_ + size(); }
  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr const T* begin() const noexcept {
    return values_;
  }

  [[nodiscard]] DISPATCHPLAN_HOST_DEVICE constexpr const T* end() const noexcept {
    return values_ + size();
  }
  ///@}

 private:
  T values_[Capacity] = {};
  uint64_t length_ = 0;
};

/// The lengths or the strides of a tensor's axes, outermost first, as a request gives them. The
/// entries are not validated yet. `{}` is the shape of a scalar.
using Shape = List<Size>;

/// The lengths or the strides of a tensor's axes as a plan holds them: validated plain integers.
using Dims = List<uint64_t>;

namespace detail {

/// The default of a request's shape, which is refused as not set. It has no axes, so `push_back`
/// can fill it. The shape of a scalar, `{}`, has no axes either. To tell them apart, the unset
/// shape has a 0 in its unused first entry, where `{}` has a default `Size`.
constexpr Shape unset_shape() noexcept {
  Shape shape;
  shape[0] = 0;
  return shape;
}

constexpr bool is_set(const Shape& shape) noexcept { return shape.size() != 0 || shape[0] != 0; }

/// A list that a plan gives to its caller. An index past its end stops the program.
template <class T, uint32_t Capacity = max_rank>
class PlannedList : public List<T, Capacity> {
 public:
  using List<T, Capacity>::List;
  constexpr PlannedList() = default;
  constexpr PlannedList(const List<T, Capacity>& values) noexcept : List<T, Capacity>(values) {}

  DISPATCHPLAN_HOST_DEVICE constexpr const T& operator[](uint64_t i) const noexcept {
    require_index(i, this->size());
    return this->begin()[i];
  }

  DISPATCHPLAN_HOST_DEVICE constexpr T& operator[](uint64_t i) noexcept {
    require_index(i, this->size());
    return this->begin()[i];
  }
};

/// A view of consecutive entries of a list or an array.
template <class T>
struct Slice {
  const T* first = nullptr;
  uint32_t count = 0;

  [[nodiscard]] constexpr const T* begin() const noexcept { return first; }
  [[nodiscard]] constexpr const T* end() const noexcept { return first + count; }
  constexpr const T& operator[](uint32_t i) const noexcept { return first[i]; }
};

/// The product of axes [first, last). It is 0 if any length is, even if the rest overflow.
constexpr Size product(const Dims& dims, uint32_t first = 0, uint32_t last = max_rank) noexcept {
  Size result = 1;
  for (uint32_t axis = first; axis < smaller(last, dims.size()); ++axis) {
    if (dims[axis] == 0) return 0;
    result = result * dims[axis];
  }
  return result;
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
