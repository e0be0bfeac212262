// Draws a launch site: a kernel, an engine's tensors with their walks, and the numbers that the
// kernel is passed. Most sites are right, and the others are wrong in one or two ways.
#pragma once

#include <dispatchplan/call.hpp>
#include <vector>

#include "../support/promise.hpp"

namespace promise {

/// One dimension as the kernel sees it.
struct DrawnWalk {
  int axis = -1;          ///< An axis of the grid, or -1 if any group may touch any entry.
  bool is_exact = false;  ///< Whether the walk is written as a number.
  Wide length = 1;
  Wide items = 1;
  Wide pad = 1;
  Wide stride = 0;
};

struct DrawnTensor {
  bool is_present = false;
  std::vector<DrawnWalk> walks;
  std::vector<std::pair<Wide, Wide>> dimensions;  ///< The engine's lengths and strides.
  Wide bits = 32;
  Wide vector = 1;
  Wide offset_bytes = 0;
  Wide address = 0;
  bool has_padding = true;
  dp::OffsetLimit limit = dp::OffsetLimit::policy;

  [[nodiscard]] int walks_on(int axis) const {
    return static_cast<int>(std::count_if(
        walks.begin(), walks.end(), [&](const DrawnWalk& walk) { return walk.axis == axis; }));
  }
};

enum class Passes { extent, base, tiles, length, stride, remainder };

struct DrawnNumber {
  Passes what = Passes::tiles;
  int index = 2;
  int tensor = -1;
  int other = -1;  ///< A second tensor that shares a stride.
  bool in_bytes = false;
  Wide divisor = 1;
};

inline constexpr int drawn_tensors = 4;
inline constexpr int drawn_numbers = 16;

struct DrawnSite {
  dp::Policy policy;
  dp::Kernel kernel;
  dp::Xyz<Wide> extent;
  dp::Xyz<bool> is_stated = {false, false, false};
  DrawnTensor tensors[drawn_tensors];  ///< Tensor t has t + 1 walks.
  std::vector<DrawnNumber> numbers;
  bool has_wide_offsets = false;
  bool has_own_check = false;
  bool has_plain_pointer = false;
};

class SiteSource {
 public:
  explicit SiteSource(Source& source) : source_(source) {}

  DrawnSite draw() {
    source_.calm(8);
    site_.policy = source_.policy();
    site_.has_wide_offsets = source_.one_in(4);
    site_.has_own_check = source_.one_in(8);
    site_.has_plain_pointer = source_.one_in(10);
    axes_ = 1 + static_cast<int>(source_.below(3));
    is_large_ = source_.one_in(3);
    draw_kernel();
    for (int t = 0; t < drawn_tensors; ++t) {
      site_.tensors[t].walks.resize(t + 1);
      if (!source_.one_in(2)) draw_tensor(t);
    }
    for (int axis = 0; axis < axes_; ++axis) {
      draw_axis_numbers(axis);
    }
    site_.numbers.resize(std::min<std::size_t>(site_.numbers.size(), drawn_numbers));
    return site_;
  }

 private:
  Wide below(Wide n) { return source_.below(static_cast<uint64_t>(n)); }
  bool errs() { return source_.one_in(60); }

  void draw_kernel() {
    dp::Kernel& kernel = site_.kernel = dp::per_group(1);
    for (int axis = 0; axis < axes_; ++axis) {
      kernel.group_size[axis] = source_.size(1, 4);
      kernel.tile[axis] = source_.one_in(3) ? 1 : source_.power_of_two(0, 3);
      Wide extent = is_large_ ? wide(source_.magnitude(axis == 0 ? 33 : 17)) : 1 + below(12);
      extent = std::clamp<Wide>(extent, 1, Wide{1} << 36);
      if (source_.one_in(2)) extent = padded(extent, 8);
      site_.extent[axis] = source_.one_in(50) ? 0 : extent;
    }
    if (source_.one_in(8)) kernel.tile = kernel.group_size;
    if (source_.one_in(2)) kernel = kernel.with_split_axes(source_.choice(dp::Axes::xyz));
    if (!source_.one_in(3)) return;
    kernel.shared_bytes = source_.size(0, 2000);
    kernel.static_shared_bytes = source_.size(0, 600);
    kernel.max_threads = source_.maybe(source_.size(1, 64));
    kernel.registers = source_.maybe(source_.size(1, 300));
    kernel.power_of_two_group = source_.one_in(4);
    kernel.split_multiple.x = source_.size(1, 2);
    if (source_.one_in(6)) kernel.cluster.x = source_.size(1, 2);
    if (source_.one_in(8)) kernel.max_tiles = source_.size(1, 20);
    if (source_.one_in(8)) kernel.stride_alignment_bytes = source_.power_of_two(0, 4);
    kernel.whole_tiles = source_.one_in(8);
    kernel.takes_base = source_.one_in(16);
    kernel.all_resident = source_.one_in(16);
  }

  /// Puts a walk on an axis. If an inner one is there already, the two share its items.
  void draw_axis(DrawnTensor& tensor, DrawnWalk& walk) {
    const int axis = static_cast<int>(below(axes_));
    const auto inner = std::find_if(tensor.walks.begin(), tensor.walks.end(),
                                    [&](const DrawnWalk& other) { return other.axis == axis; });
    if (inner == tensor.walks.end()) {
      if (source_.one_in(10)) walk.items = 1 + below(4);
      walk.length = ceiling(site_.extent[axis], walk.items) + (errs() ? 1 : 0);
    } else if (const Wide part = 1 + below(4); source_.one_in(3) && inner->length % part == 0) {
      inner->length /= part;
      walk.length = part;
    } else {
      return;
    }
    walk.axis = axis;
  }

  Wide stride_with_gap(Wide contiguous, Wide vector) {
    if (source_.one_in(4)) return 0;
    const Wide unit = errs() ? 1 : vector;
    return contiguous + unit * (1 + below(3));
  }

  void pass_stride(int t, int d) {
    const Wide divisor = source_.one_in(8) ? site_.tensors[t].vector : 1;
    site_.numbers.push_back({Passes::stride, d, t, -1, source_.one_in(6), divisor});
    if (t > d && source_.one_in(12))
      site_.numbers.back().other = d + static_cast<int>(below(t - d));
  }

  void draw_strides(int t) {
    DrawnTensor& tensor = site_.tensors[t];
    Wide contiguous = 1;
    for (int d = t; d >= 0; --d) {
      DrawnWalk& walk = tensor.walks[d];
      const bool has_gap = source_.one_in(d == t ? 12 : 4);
      walk.stride = has_gap ? stride_with_gap(contiguous, tensor.vector) : contiguous;
      if (has_gap ? !errs() : source_.one_in(5)) pass_stride(t, d);
      if (source_.one_in(tensor.walks_on(walk.axis) > 1 && walk.axis >= 0 ? 2 : 12))
        site_.numbers.push_back({Passes::length, d, t, -1, false, errs() ? 2 : 1});
      contiguous = std::min(walk.stride * walk.length, Wide{1} << 56);
    }
  }

  /// Gives the engine the same elements, in as many dimensions or more.
  void draw_dimensions(DrawnTensor& tensor) {
    auto& dimensions = tensor.dimensions;
    for (const DrawnWalk& walk : tensor.walks) {
      const bool is_first = dimensions.empty();
      if (is_first && source_.one_in(6)) dimensions.emplace_back(1, below(50));
      const bool splits = (is_first || walk.is_exact) && walk.length % 2 == 0 && walk.length > 2 &&
                          source_.one_in(3);
      if (splits) dimensions.emplace_back(2, walk.length / 2 * walk.stride + (errs() ? 1 : 0));
      dimensions.emplace_back(walk.length / (splits ? 2 : 1), walk.stride);
    }
  }

  void draw_walks(int t) {
    DrawnTensor& tensor = site_.tensors[t];
    for (int d = t; d >= 0; --d) {
      DrawnWalk& walk = tensor.walks[d];
      walk.length =
          source_.one_in(80) ? 0 : (1 + below(3)) * (d == t && !errs() ? tensor.vector : 1);
      if (is_large_ && source_.one_in(6)) walk.length <<= static_cast<int>(below(30));
      if (!source_.one_in(3)) draw_axis(tensor, walk);
      walk.is_exact = walk.axis < 0 && source_.one_in(2);
      if (!walk.is_exact && source_.one_in(20)) walk.pad = 1 + below(8);
    }
  }

  void draw_tensor(int t) {
    DrawnTensor& tensor = site_.tensors[t];
    tensor.is_present = true;
    const Wide sizes[] = {4, 8, 16, 32, 64, 18 * 8, 12};
    if (t == 1 || t == 2 || errs()) tensor.bits = sizes[below(errs() ? 7 : 6)];
    if (source_.one_in(8)) tensor.vector = errs() ? 3 : 2 << below(2);
    tensor.has_padding = !source_.one_in(10);
    if (source_.one_in(10)) tensor.limit = source_.choice(dp::OffsetLimit::i64);
    draw_walks(t);
    draw_strides(t);
    draw_dimensions(tensor);
    draw_start(t);
  }

  void draw_start(int t) {
    DrawnTensor& tensor = site_.tensors[t];
    tensor.address = (Wide{t + 1} << 44) + (errs() ? 1 << below(4) : 0);
    const bool has_remainder = source_.one_in(4);
    const Wide unit = has_remainder || errs() ? ceiling(tensor.bits * tensor.vector, 8) : 1024;
    if (source_.one_in(3)) tensor.offset_bytes = unit * below(70) + (errs() ? 1 : 0);
    if (has_remainder) {
      site_.numbers.push_back({Passes::remainder, 0, t, -1, source_.one_in(3),
                               source_.one_in(3) ? tensor.vector + (errs() ? 1 : 0) : 1});
    }
  }

  void draw_axis_numbers(int axis) {
    const bool is_told = std::any_of(
        std::begin(site_.tensors), std::end(site_.tensors), [&](const DrawnTensor& tensor) {
          return std::any_of(tensor.walks.begin(), tensor.walks.end(), [&](const DrawnWalk& walk) {
            return walk.axis == axis && walk.items == 1;
          });
        });
    site_.is_stated[axis] = !is_told || source_.one_in(8);
    const auto pass = [&](Passes what) {
      const auto place = site_.numbers.begin() + static_cast<int>(below(site_.numbers.size() + 1));
      site_.numbers.insert(place, {what, axis, -1, -1, false, source_.one_in(15) ? 2 : 1});
    };
    if (!source_.one_in(4)) pass(Passes::extent);
    if (source_.one_in(is_told ? 8 : 2)) pass(Passes::base);
    if (source_.one_in(5)) pass(Passes::tiles);
  }

  Source& source_;
  DrawnSite site_;
  int axes_ = 1;
  bool is_large_ = false;
};

}  // namespace promise
