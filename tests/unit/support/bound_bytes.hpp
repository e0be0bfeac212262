#pragma once

#include <dispatchplan/planner/view.hpp>

#include "expect.hpp"

/// The bytes that the first launch of a plan binds of a tensor.
template <class Plan>
uint64_t bound_bytes(const dp::Result<Plan>& plan, const std::string& name) {
  for (const dp::TensorRange& range : dp::launches(*plan)[0].tensors) {
    if (range.name == name) return range.binding.size_bytes;
  }
  throw std::out_of_range(name);
}
