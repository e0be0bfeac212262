// Draws every field of a `Problem`, its kernels and its tensors from a Source.
#pragma once

#include <algorithm>
#include <dispatchplan/planner/problem.hpp>

#include "source.hpp"

namespace promise {

using AnyProblem = dp::Problem<3, 9>;

/// A small problem has a few hundred items and meets lowered limits, so that brute force can run
/// it. A large one meets real limits and the ends of the index types.
enum class Scale { small, large };

/// Draws a policy and a problem that are mostly valid, so that most draws reach the solver.
class ProblemSource {
 public:
  ProblemSource(Source& source, Scale scale)
      : source_(source), small_(scale == Scale::small), is_plain_(source.one_in(2)) {}

  dp::Policy policy() {
    dp::Limits device = small_ ? small_limits() : source_.limits();
    if (!hinders(6)) device.max_cluster_groups = 8;
    if (source_.one_in(4)) device.allows_aliasing = false;
    const dp::Policy plain{device, source_.choice(dp::IndexWidth::i64),
                           source_.one_in(6) ? dp::Fold : source_.choice(dp::Split)};
    return with_any_offsets(source_, source_.one_in(4) ? plain : plain.with_pieces());
  }

  AnyProblem problem(uint64_t most_kernels) {
    add_axes();
    if (job_.axes().size() != 0 && source_.one_in(at_the_end_ ? 2 : 3)) draw_segments();
    const dp::Tensor pool[] = {tensor("a"), tensor("b"), tensor("c")};
    const char* const names[] = {"first", "second", "third", "fourth"};
    const uint64_t kernels = source_.wild() ? source_.below(5) : 1 + source_.below(most_kernels);
    for (uint64_t k = 0; k < kernels; ++k) {
      place(kernel(names[k]));
      for (const dp::Tensor& shared : pool) {
        if (!source_.one_in(3)) job_.add_tensors({mention(shared)});
      }
    }
    if (source_.one_in(4)) job_.workspace_offset_bytes = source_.magnitude(small_ ? 6 : 24);
    if (source_.one_in(6)) job_.max_workspace_bytes = source_.magnitude(small_ ? 12 : 36);
    return job_;
  }

 private:
  // Whether to draw something that often causes a refusal. A plain problem has nothing of the kind.
  bool hinders(uint64_t odds) { return !is_plain_ && source_.one_in(odds); }

  dp::Size rarely(uint64_t odds, dp::Size n) { return source_.one_in(odds) ? n : 1; }

  dp::Limits small_limits() {
    dp::Limits device = dp::devices::unlimited;
    const auto lower = [&](uint64_t& field, uint64_t odds, uint64_t least, uint64_t most) {
      if (source_.one_in(odds)) field = source_.size(least, most).unchecked();
    };
    for (int axis = 0; axis < 3; ++axis) {
      lower(device.max_groups[axis], 2, 1, 8);
    }
    lower(device.max_total_groups, 5, 1, 40);
    lower(device.max_axis_threads, 8, 8, 64);
    lower(device.max_total_threads, 8, 16, 200);
    lower(device.max_binding_bytes, 2, 16, 400);
    lower(device.max_buffer_bytes, 5, 64, 1000);
    lower(device.cores, 1, 1, 40);
    lower(device.shared_opt_in_bytes, 2, 256, 1024);
    device.allows_large_static_shared = source_.one_in(4);
    device.max_shared_bytes = 4096;
    device.shared_granule_bytes = rarely(3, 16).unchecked();
    device.binding_alignment_bytes = source_.power_of_two(0, 5).unchecked();
    device.binding_granule_bytes = rarely(2, source_.power_of_two(0, 2)).unchecked();
    return device;
  }

  void add_axes() {
    at_the_end_ = !small_ && source_.one_in(4);
    if (at_the_end_) {
      job_.add_axis(dp::Size{uint64_t{1} << (31 + source_.below(2))} - source_.magnitude(10));
      if (source_.one_in(4)) job_.add_axis(source_.magnitude(1));
      return;
    }
    const uint64_t rank = source_.wild() ? source_.below(10) : 1 + source_.below(4);
    const uint64_t small_extents[] = {200, 20, 7, 4};
    for (uint64_t axis = 0; axis < rank; ++axis) {
      const dp::Size extent = small_
                                  ? source_.size(1, small_extents[std::min<uint64_t>(rank, 4) - 1])
                                  : source_.magnitude(40 / rank);
      const dp::Size round = source_.one_in(3) ? dp::round_up(extent, small_ ? 4 : 1024) : extent;
      job_.add_axis(source_.one_in(40) ? 0 : round,
                    hinders(12) ? dp::size_max : rarely(8, source_.size(1, 5)));
    }
  }

  void draw_segments() {
    segment_axis_ = static_cast<uint32_t>(source_.below(job_.axes().size()));
    const dp::Size extent = job_.axes()[segment_axis_].extent;
    const dp::Size items = extent / source_.size(2, 5) + source_.size(0, 2);
    segment_items_ = dp::round_up(dp::max_of(items, 1), rarely(3, small_ ? 4 : 1024));
  }

  // Mostly gives a tensor the job's segments if it can have them, and at times a single one.
  void store_in_segments(dp::Tensor& made) {
    if (made.walks.size() == 0 || (made.walks[0].is_whole() && !source_.wild())) return;
    const dp::Along& rows = made.walks[0];
    const bool can_share = rows.axis == segment_axis_ && segment_items_ % rows.items == 0;
    if (can_share && (*made.name == 'a' || source_.one_in(2))) {
      made.rows_per_segment = segment_items_ / rows.items + (source_.size(1, 1) - 1);
    } else if (source_.one_in(2)) {
      made.rows_per_segment = dp::max_of(made.shape[0] + source_.size(0, 1), 1);
    }
  }

  dp::Kernel kernel(const char* name) {
    dp::Kernel made{name, {}, {}};
    for (int axis = 0; axis < 3; ++axis) {
      const uint64_t odds = axis == 0 ? 1 : 3;
      made.group_size[axis] = rarely(odds, source_.magnitude(small_ || axis > 0 ? 1 : 7));
      made.tile[axis] = rarely(odds, source_.magnitude(small_ ? 2 : 10));
      made.split_multiple[axis] = rarely(10, source_.size(1, 3));
    }
    if (hinders(2)) made.shared_bytes = small_ ? source_.size(0, 1024) : source_.magnitude(18);
    if (hinders(2))
      made.static_shared_bytes = small_ ? source_.size(0, 300) : source_.magnitude(16);
    if (hinders(4)) made.registers = source_.size(0, 300);
    made.barriers = source_.size(0, 16);
    if (hinders(10)) made.max_threads = source_.size(1, 256);
    made.power_of_two_group = hinders(12);
    if (source_.one_in(4)) {
      made.cluster = {source_.size(1, 3), source_.size(1, 2), rarely(4, source_.size(1, 2))};
    }
    made.all_resident = hinders(8);
    if (source_.one_in(made.all_resident ? 2 : 6)) made.max_clusters = source_.size(0, 40);
    made.whole_tiles = hinders(10);
    if (hinders(8)) made.stride_alignment_bytes = source_.power_of_two(0, 4);
    if (hinders(6)) made.split_axes = source_.choice(dp::Axes::xyz);
    if (source_.one_in(6)) made.max_tiles = source_.magnitude(small_ ? 6 : 28);
    made.takes_base = source_.one_in(at_the_end_ ? 2 : 5);
    made.takes_strides = source_.one_in(3);
    made.adds_remainders = source_.one_in(2);
    return made;
  }

  dp::Along along(uint32_t axis) {
    const dp::Along plain = {source_.wild() ? static_cast<uint32_t>(source_.below(10)) : axis};
    return plain.per(rarely(4, source_.magnitude(small_ ? 2 : 7)));
  }

  // Deals the axes of the work to the grid's x, y and z, and now and then leaves one out.
  void place(const dp::Kernel& made) {
    dp::List<dp::Along> on_x;
    dp::List<dp::Along, 2> others[2];
    const uint32_t rank = job_.axes().size();
    const auto turn = static_cast<uint32_t>(source_.below(4));
    for (uint32_t i = 0; i < rank; ++i) {
      const uint64_t on = source_.below(3);
      const dp::Along next = along((i + turn) % rank);
      if (hinders(10)) continue;
      on == 2 || others[on].size() == 2 ? on_x.push_back(next) : others[on].push_back(next);
    }
    const auto as_braces = [](const dp::List<dp::Along, 2>& list, const auto& use) {
      using Braces = std::initializer_list<dp::Along>;
      if (list.size() == 2) return use(Braces{list[0], list[1]});
      return list.size() == 1 ? use(Braces{list[0]}) : use(Braces{});
    };
    as_braces(others[0], [&](auto y) {
      as_braces(others[1], [&](auto z) { job_.add_kernel(made, on_x, y, z); });
    });
  }

  void add_dimension(dp::Tensor& made, uint32_t i, uint32_t turn) {
    const uint32_t axes = job_.axes().size();
    dp::Along walk = i >= axes || source_.one_in(5) ? dp::whole : along((i + turn) % axes);
    // An axis may walk two dimensions, if their square is not too large for the test.
    if (i == 1 && made.walks[0].axis < axes && source_.one_in(6) &&
        job_.axes()[made.walks[0].axis].extent.fits(small_ ? 24 : 1 << 20))
      walk = along(made.walks[0].axis);
    const dp::Size any = source_.one_in(32) ? 0 : source_.magnitude(small_ ? 2 : 10);
    const bool is_walked = walk.axis < axes && !source_.wild();
    made.walks.push_back(walk);
    made.shape.push_back(is_walked ? dp::ceil_div(job_.axes()[walk.axis].extent, walk.items) : any);
  }

  dp::Tensor tensor(const char* name) {
    dp::Tensor made{name, dp::Access::read, source_.choice(dp::ElementType::fp8_e5m2_fnuz)};
    const uint64_t rank = source_.wild() ? source_.below(10) : source_.below(4);
    const bool has_segments = segment_axis_ != dp::max_rank;
    auto turn = static_cast<uint32_t>(source_.below(4));
    if (has_segments && (*name == 'a' || source_.one_in(2))) turn = segment_axis_;
    if (source_.one_in(8)) made.type = dp::ElementType::u4;
    for (uint32_t i = 0; i < rank; ++i) {
      add_dimension(made, i, turn);
    }
    if (source_.one_in(6)) made.block_bytes = source_.size(1, 36);
    made.is_workspace = source_.one_in(5);
    if (made.is_workspace && !source_.wild()) return made;
    if (has_segments) store_in_segments(made);
    if (source_.one_in(2)) made.strides = strides(made.shape);
    if (source_.one_in(4)) {
      const dp::Size unit = made.block_bytes.value_or(source_.power_of_two(2, 4));
      made.offset_bytes = source_.size(0, 40) * (source_.one_in(2) ? unit : 256);
    }
    return made;
  }

  // Gives strides in any rotation of the dimensions, with gaps and broadcasts but no other overlap.
  dp::Shape strides(const dp::Shape& shape) {
    dp::Shape made = shape;
    dp::Size step = 1;
    const auto turn = static_cast<uint32_t>(source_.below(3));
    for (uint32_t rest = shape.size(); rest > 0; --rest) {
      const uint32_t i = (rest - 1 + turn) % shape.size();
      if (source_.one_in(4)) step = dp::round_up(step, 16) + source_.size(0, 1);
      if (small_ && source_.one_in(16)) step = dp::max_of(step, source_.size(1 << 27, 1 << 30));
      made[i] = source_.one_in(8) ? 0 : step;
      step = step * shape[i];
    }
    return made;
  }

  // Gives a tensor as one kernel uses it.
  dp::Tensor mention(dp::Tensor made) {
    made.access = source_.choice(dp::Access::update);
    const auto is_it = [&](const dp::Tensor& other) { return other.name == made.name; };
    const bool is_first = std::none_of(job_.tensors().begin(), job_.tensors().end(), is_it);
    if (made.is_workspace && is_first && !source_.wild()) made.access = dp::Access::write;
    if (source_.one_in(3)) made.limit = source_.choice(dp::OffsetLimit::i64);
    if (hinders(8)) made.stride_alignment_bytes = source_.power_of_two(0, 4);
    made.has_padding = !source_.one_in(4);
    const bool has_segments = made.rows_per_segment.given();
    for (dp::Along& walk : made.walks) {
      const bool walks_segments = has_segments && &walk == made.walks.begin();
      if (hinders(8) && !walks_segments) walk = dp::whole;
      if (source_.one_in(6)) walk = walk.padded_to(source_.magnitude(7));
    }
    if (hinders(24) && !has_segments) made.walks = {};
    if (source_.wild()) made.name = source_.one_in(2) ? "a" : "";
    return made;
  }

  Source& source_;
  bool small_;
  bool is_plain_;
  bool at_the_end_ = false;  // Whether the first axis ends within a tile of an index type.
  uint32_t segment_axis_ = dp::max_rank;
  dp::Size segment_items_ = 0;
  AnyProblem job_;
};

}  // namespace promise
