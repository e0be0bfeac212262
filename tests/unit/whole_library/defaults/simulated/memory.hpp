// The buffers of a simulated device. An element of any type is an unsigned integer of that width.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "draw.hpp"

namespace simulated {

using Bytes = std::vector<std::uint8_t>;

inline void require(bool holds, const char* rule, const char* subject = "") {
  if (!holds) throw std::logic_error(std::string{rule} + " " + subject);
}

/// A range of a buffer as a kernel sees it. Every access is checked against the range's end.
struct View {
  const char* name = "";
  std::uint8_t* start = nullptr;
  uint64_t size_bytes = 0;
  uint64_t element_bytes = 1;
  dp::Access access = dp::Access::update;

  uint64_t operator[](uint64_t i) const {
    require(access != dp::Access::write, "a kernel reads the write-only", name);
    uint64_t value = 0;
    std::memcpy(&value, address(i), element_bytes);
    return value;
  }

  void set(uint64_t i, uint64_t value) const {
    require(access != dp::Access::read, "a kernel writes the read-only", name);
    std::memcpy(address(i), &value, element_bytes);
  }

  void add(uint64_t i, uint64_t value) const { set(i, (*this)[i] + value); }

  /// The same range without its first `bytes`.
  [[nodiscard]] View from(uint64_t bytes) const {
    require(bytes <= size_bytes, "a tensor starts past the end of", name);
    return {name, start + bytes, size_bytes - bytes, element_bytes, access};
  }

 private:
  [[nodiscard]] std::uint8_t* address(uint64_t i) const {
    require(i < size_bytes / element_bytes, "a kernel reaches past the binding of", name);
    return start + i * element_bytes;
  }
};

/// The kernels work on `bytes`, and the reference on `expected`. Both start out alike.
struct Buffer {
  Bytes bytes;
  Bytes expected = bytes;
};

/// The shape and the strides of a tensor in a caller's buffer.
struct Layout {
  dp::Dims shape;
  dp::Dims strides = shape;

  /// Lays out a shape with its axes in `order`, innermost first, and `gap` elements after each row.
  Layout(const dp::Dims& lengths, const dp::Dims& order, uint64_t gap = 0) : shape(lengths) {
    uint64_t step = 1;
    for (const uint64_t axis : order) {
      strides.begin()[axis] = step;
      step = step * shape.begin()[axis] + (axis == order[0] ? gap : 0);
    }
  }

  [[nodiscard]] uint64_t offset(const dp::Dims& at) const {
    uint64_t sum = 0;
    for (uint32_t axis = 0; axis < at.size(); ++axis) {
      sum += at[axis] * strides[axis];
    }
    return sum;
  }

  [[nodiscard]] uint64_t elements() const {
    uint64_t last = 0;
    for (uint32_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 0) return 0;
      last += (shape[axis] - 1) * strides[axis];
    }
    return last + 1;
  }

  /// The layout that a kernel assumes for a `piece` if it takes no strides. It knows which axis
  /// steps over which, and multiplies by the piece's own extent there.
  [[nodiscard]] Layout assumed_for(const dp::Dims& piece) const {
    Layout assumed = *this;
    const uint32_t rank = shape.size();
    for (uint32_t i = 0; i < rank * rank * rank; ++i) {
      const uint32_t outer = i % rank;
      const uint32_t inner = i / rank % rank;
      if (shape[inner] > 1 && strides[inner] != 0 &&
          strides[inner] * shape[inner] == strides[outer])
        assumed.strides[outer] = assumed.strides[inner] * piece[inner];
    }
    return assumed;
  }
};

/// A batch of matrices, which is usually contiguous, and otherwise transposed or has padded rows.
inline Layout draw_layout(Draw& draw, const dp::Dims& shape) {
  const dp::Dims order = draw.one_in(6) ? dp::Dims{1, 2, 0} : dp::Dims{2, 1, 0};
  return {shape, order, draw.one_in(6) ? draw.between(1, 4) : 0};
}

/// The coordinates of element `flat` of a shape, with the last axis fastest.
inline dp::Dims coordinates(uint64_t flat, const dp::Dims& shape) {
  dp::Dims at = shape;
  for (uint32_t axis = shape.size(); axis > 0; --axis) {
    at[axis - 1] = flat % shape[axis - 1];
    flat /= shape[axis - 1];
  }
  return at;
}

}  // namespace simulated
