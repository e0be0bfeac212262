// A kernel that knows only what a call has passed it. It finds its elements as a real kernel would,
// in wide arithmetic, and each must be the one that the engine's own shape and strides give.
#pragma once

#include <optional>

#include "site_source.hpp"

namespace promise {

/// All that a launcher got for one launch. A tensor's start counts from its `data`.
struct Received {
  dp::Launch launch;
  Wide starts[drawn_tensors] = {};
  Wide bound_bytes[drawn_tensors] = {};  ///< This is -1 for a pointer.
  Wide numbers[drawn_numbers] = {};
};

class ModelKernel {
 public:
  ModelKernel(const DrawnSite& site, const Received& received)
      : site_(site), received_(received), launch_(received.launch) {}

  /// Checks the launch's first item, its last and one more, in every tensor.
  void run(Source& source) const {
    dp::Xyz<Wide> last;
    dp::Xyz<Wide> any;
    for (int axis = 0; axis < 3; ++axis) {
      check_axis(axis);
      last[axis] = Wide{launch_.extent[axis]} - 1;
      any[axis] = source.below(launch_.extent[axis]);
    }
    for (int t = 0; t < drawn_tensors; ++t) {
      const DrawnTensor& tensor = site_.tensors[t];
      const bool is_empty = std::any_of(tensor.walks.begin(), tensor.walks.end(),
                                        [](const DrawnWalk& walk) { return walk.length == 0; });
      if (!tensor.is_present || is_empty) continue;
      check_element(t, {0, 0, 0}, false);
      check_element(t, any, source.one_in(2));
      check_element(t, last, true);
      check_offsets(t);
    }
  }

 private:
  /// The value of a number that the kernel gets, times its divisor.
  [[nodiscard]] std::optional<Wide> got(Passes what, int index, int t = -1) const {
    for (std::size_t i = 0; i < site_.numbers.size(); ++i) {
      const DrawnNumber& number = site_.numbers[i];
      if (number.what != what || number.index != index) continue;
      if (number.tensor != t && (t < 0 || number.other != t)) continue;
      const Wide value = received_.numbers[i] * number.divisor;
      if (!number.in_bytes) return value;
      PROMISE(value * 8 % site_.tensors[t].bits == 0);
      return value * 8 / site_.tensors[t].bits;
    }
    return std::nullopt;
  }

  [[nodiscard]] static bool follows_grid(const DrawnTensor& tensor, const DrawnWalk& walk) {
    return walk.axis >= 0 && tensor.walks_on(walk.axis) == 1;
  }

  /// The end of an axis, if the kernel can tell it.
  [[nodiscard]] std::optional<Wide> end_of(int axis) const {
    if (const auto extent = got(Passes::extent, axis)) return extent;
    std::optional<Wide> end;
    if (site_.has_own_check && site_.is_stated[axis]) end = site_.extent[axis];
    for (int t = 0; t < drawn_tensors; ++t) {
      const DrawnTensor& tensor = site_.tensors[t];
      if (!tensor.is_present || tensor.walks_on(axis) == 0) continue;
      std::optional<Wide> product = 1;
      for (int d = 0; d <= t && product; ++d) {
        if (tensor.walks[d].axis != axis) continue;
        const auto length = got(Passes::length, d, t);
        product = length && tensor.walks[d].items == 1 ? *product * *length : std::optional<Wide>{};
      }
      if (product && tensor.walks_on(axis) == 1) return product;
      if (product) end = product;
      if (!tensor.has_padding) end = site_.extent[axis];
    }
    return end;
  }

  /// That the kernel computes exactly the launch's items on an axis.
  void check_axis(int axis) const {
    const Wide extent = launch_.extent[axis];
    const auto tiles = got(Passes::tiles, axis);
    PROMISE(!tiles || *tiles == ceiling(extent, launch_.tile[axis]));
    PROMISE(got(Passes::base, axis).value_or(launch_.base[axis]) == launch_.base[axis]);
    const auto end = end_of(axis);
    const bool is_direct = launch_.oversize != dp::Fold && !loops(launch_.oversize, axis);
    PROMISE(end || tiles || is_direct || site_.extent[axis] == 1);
    Wide reached = tiles.value_or(is_direct ? launch_.groups[axis] : 1) * launch_.tile[axis];
    if (end) reached = is_direct || tiles ? std::min(reached, *end) : *end;
    PROMISE(reached == extent);
  }

  /// The strides that the kernel uses for tensor t. It derives each that it is not passed.
  [[nodiscard]] std::vector<Wide> strides_of(int t) const {
    const DrawnTensor& tensor = site_.tensors[t];
    std::vector<Wide> strides(t + 1);
    Wide contiguous = 1;
    for (int d = t; d >= 0; --d) {
      const DrawnWalk& walk = tensor.walks[d];
      const Wide length =
          follows_grid(tensor, walk) ? ceiling(launch_.extent[walk.axis], walk.items) : walk.length;
      PROMISE(got(Passes::length, d, t).value_or(length) == length);
      strides[d] = got(Passes::stride, d, t).value_or(contiguous);
      contiguous = times(strides[d], length);
    }
    return strides;
  }

  [[nodiscard]] Wide remainder_of(int t) const { return got(Passes::remainder, 0, t).value_or(0); }

  /// That the kernel finds the element of an `item`, at the start or the end of the other
  /// dimensions.
  void check_element(int t, dp::Xyz<Wide> item, bool at_end) const {
    const DrawnTensor& tensor = site_.tensors[t];
    const std::vector<Wide> strides = strides_of(t);
    Wide offset = remainder_of(t);
    Wide flat = 0;  // The element's number, counted through the whole tensor.
    Wide inner = 1;
    for (int d = t; d >= 0; --d) {
      const DrawnWalk& walk = tensor.walks[d];
      Wide own = at_end ? walk.length - 1 : 0;
      Wide truth = own;
      if (follows_grid(tensor, walk)) {
        PROMISE(walk.length == ceiling(site_.extent[walk.axis], walk.items));
        own = item[walk.axis] / walk.items;
        truth = (item[walk.axis] + launch_.base[walk.axis]) / walk.items;
      } else if (walk.axis >= 0) {
        PROMISE(launch_.extent[walk.axis] == site_.extent[walk.axis]);
        truth = own = item[walk.axis] % walk.length;
        item[walk.axis] /= walk.length;
      }
      if (d == t) {  // A vector starts here.
        truth -= own % tensor.vector;
        own -= own % tensor.vector;
        PROMISE(truth + tensor.vector <= walk.length && (tensor.vector == 1 || strides[d] == 1));
      }
      offset += own * strides[d];
      flat += times(truth, inner);
      inner = times(inner, walk.length);
    }
    if (inner >= Wide{1} << 100) return;
    Wide true_offset = 0;
    for (auto at = tensor.dimensions.rbegin(); at != tensor.dimensions.rend(); ++at) {
      true_offset += flat % at->first * at->second;
      flat /= at->first;
    }
    const Wide bit = received_.starts[t] * 8 + offset * tensor.bits;
    PROMISE(flat == 0 && bit == tensor.offset_bytes * 8 + true_offset * tensor.bits);
    const Wide address = received_.bound_bytes[t] < 0 ? tensor.address : 0;
    const Wide load_bits = tensor.bits * tensor.vector;
    PROMISE((load_bits & (load_bits - 1)) != 0 ? tensor.vector == 1
                                               : (address * 8 + bit) % load_bits == 0);
    if (received_.bound_bytes[t] >= 0)
      PROMISE((offset + tensor.vector) * tensor.bits <= received_.bound_bytes[t] * 8);
  }

  /// That the last offset fits its type, with the padding of the tiles.
  void check_offsets(int t) const {
    const DrawnTensor& tensor = site_.tensors[t];
    const std::vector<Wide> strides = strides_of(t);
    Wide last = remainder_of(t);
    bool is_padded[3] = {};  // The tail of an axis runs past the outermost of its dimensions.
    for (int d = 0; d <= t; ++d) {
      const DrawnWalk& walk = tensor.walks[d];
      Wide length = walk.length;
      if (follows_grid(tensor, walk)) {
        const Wide unit = tensor.has_padding ? launch_.tile[walk.axis] : 1;
        length = ceiling(padded(launch_.extent[walk.axis], unit), walk.items);
      } else if (walk.axis >= 0 && tensor.has_padding && !is_padded[walk.axis]) {
        const Wide extent = launch_.extent[walk.axis];
        length = ceiling(padded(extent, launch_.tile[walk.axis]), extent / walk.length);
        is_padded[walk.axis] = true;
      }
      last += (padded(length, tensor.has_padding ? walk.pad : 1) - 1) * strides[d];
    }
    const bool gets_bytes =
        t == 1 ||
        std::any_of(site_.numbers.begin(), site_.numbers.end(), [&](const DrawnNumber& n) {
          return n.in_bytes && (n.tensor == t || n.other == t);
        });
    const dp::Policy policy =
        site_.has_wide_offsets ? site_.policy.with_wide_offsets() : site_.policy;
    if (tensor.limit == dp::OffsetLimit::policy && gets_bytes &&
        policy.offset_width() != dp::IndexWidth::i64)
      last = last * tensor.bits / 8;
    PROMISE(is_addressable(policy, tensor.limit, last, tensor.bits));
  }

  const DrawnSite& site_;
  const Received& received_;
  const dp::Launch& launch_;
};

}  // namespace promise
