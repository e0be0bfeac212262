// The promise of `call`. The fast path gives what the solver gives, and in every accepted launch a
// model kernel finds the right elements.
#pragma once

#include <tuple>
#include <utility>

#include "model_kernel.hpp"

namespace promise {

/// The kernel of every drawn site. Its tensors are floats, bytes, a binding and floats again, and a
/// plain pointer follows.
using DrawnKernel = void(float*, const char*, dp::BoundTensor<int>, const float*, const void*, int,
                         uint32_t, int64_t, int, uint32_t, int, uint64_t, int, uint32_t, int,
                         int64_t, int, uint32_t, uint16_t, int, int);

inline dp::Size as_size(Wide n) { return static_cast<int64_t>(std::min<Wide>(n, INT64_MAX)); }

inline dp::detail::Walk as_walk(const DrawnWalk& walk) {
  const dp::Along axes[] = {dp::whole, dp::along_x, dp::along_y, dp::along_z};
  if (walk.is_exact) return dp::detail::Walk{as_size(walk.length)};
  return dp::detail::Walk{
      axes[walk.axis + 1].per(as_size(walk.items)).padded_to(as_size(walk.pad))};
}

/// The strides of the last tensor are given in bytes.
template <class Data, std::size_t... Walks>
dp::TensorArgument<Data, sizeof...(Walks)> as_argument(const DrawnTensor& tensor, Data data,
                                                       std::index_sequence<Walks...> /*all*/) {
  if (!tensor.is_present) return {};
  const auto dimension = [&](int d) {
    const auto [length, stride] = tensor.dimensions[d];
    if constexpr (sizeof...(Walks) == drawn_tensors) {
      return dp::DimensionInBytes{as_size(length), as_size(stride * tensor.bits / 8)};
    } else {
      return dp::Dimension{as_size(length), as_size(stride)};
    }
  };
  auto made = dp::on(dp::Storage{data, as_size(tensor.offset_bytes), as_size(tensor.bits)},
                     tensor.dimensions.size(), dimension, as_walk(tensor.walks[Walks])...);
  if (tensor.vector != 1) made = made.in_vectors(as_size(tensor.vector));
  if (!tensor.has_padding) made = made.without_padding();
  return tensor.limit == dp::OffsetLimit::policy ? made : made.with_limit(tensor.limit);
}

template <class Tensors>
dp::Number as_number(const DrawnNumber& drawn, const Tensors& tensors) {
  const dp::Number of_axes[3][3] = {{dp::extent_x, dp::extent_y, dp::extent_z},
                                    {dp::base_x, dp::base_y, dp::base_z},
                                    {dp::tiles_x, dp::tiles_y, dp::tiles_z}};
  if (drawn.tensor < 0)
    return of_axes[static_cast<int>(drawn.what)][drawn.index] / as_size(drawn.divisor);
  const auto with_tensor = [&](int t, const auto& use) {
    std::apply(
        [&, at = 0](const auto&... each) mutable { ((at++ == t ? use(each) : void()), ...); },
        tensors);
  };
  dp::Number number;
  with_tensor(drawn.tensor, [&](const auto& own) {
    const int d = drawn.index;
    if (drawn.what == Passes::length) number = own.size(d);
    if (drawn.what == Passes::remainder)
      number = drawn.in_bytes ? own.remainder_bytes() : own.remainder();
    if (drawn.what == Passes::stride) number = drawn.in_bytes ? own.stride_bytes(d) : own.stride(d);
    with_tensor(drawn.other, [&](const auto& other) {
      number = drawn.in_bytes ? own.stride_bytes(d, other) : own.stride(d, other);
    });
  });
  return number / as_size(drawn.divisor);
}

/// What one call did. A launcher ends it after `most_launches`.
struct CallRecord {
  static constexpr std::size_t most_launches = 40;
  dp::Error error;
  bool was_quick = false;
  std::vector<Received> launches;
};

/// Whether the fast path accepts a call. Nothing else shows that, since both ways give one plan.
template <class... Parameters, class... Given>
bool is_quick(dp::detail::Site site, void (* /*kernel*/)(Parameters...), const Given&... given) {
  const auto test = [&](auto&&... passed) {
    dp::detail::enlist_all(site, 0, passed...);
    return dp::detail::quick_launch(site).groups.x != 0;
  };
  return test(dp::detail::Passed<Parameters, Given>{given}...);
}

template <std::size_t... Numbers>
CallRecord run_site(const DrawnSite& site, const dp::Kernel& kernel, dp::Mode mode,
                    std::index_sequence<Numbers...> /*all*/) {
  const DrawnTensor(&drawn)[drawn_tensors] = site.tensors;
  const auto address = [&](int t) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): no memory lies behind these tensors.
    return reinterpret_cast<void*>(static_cast<std::uintptr_t>(drawn[t].address));
  };
  const std::tuple tensors = {as_argument(drawn[0], address(0), std::make_index_sequence<1>{}),
                              as_argument(drawn[1], address(1), std::make_index_sequence<2>{}),
                              as_argument(drawn[2], 7, std::make_index_sequence<3>{}),
                              as_argument(drawn[3], address(3), std::make_index_sequence<4>{})};
  CallRecord record;
  const auto launcher = [&](auto /*kernel*/, const dp::Launch& launch, float* a, const char* b,
                            dp::BoundTensor<int> c, const float* d, const void* /*plain*/,
                            auto... numbers) -> dp::Result<> {
    if (record.launches.size() == CallRecord::most_launches)
      return dp::Error{dp::ErrorCode::api_failed};
    const auto start = [&](int t, const void* pointer) {
      return Wide{reinterpret_cast<std::uintptr_t>(pointer)} - drawn[t].address;
    };
    record.launches.push_back({launch,
                               {start(0, a), start(1, b), c.binding.offset_bytes, start(3, d)},
                               {-1, -1, c.binding.size_bytes, -1},
                               {Wide{numbers}...}});
    return dp::Done{};
  };
  const dp::Target narrow{site.policy, launcher, mode};
  const auto stated = [&](int axis) {
    return site.is_stated[axis] ? as_size(site.extent[axis]) : dp::OptionalSize{};
  };
  const dp::StatedExtent extent = dp::over(stated(0), stated(1), stated(2));
  const auto number = [&](std::size_t i) { return as_number(site.numbers[i], tensors); };
  const dp::Target target = site.has_wide_offsets ? narrow.with_wide_offsets() : narrow;
  const dp::StatedExtent given = site.has_own_check ? extent.with_own_check() : extent;
  const auto run = [&](const auto&... arguments) {
    record.error =
        dp::call(target, dp::Typed<DrawnKernel, int>{}, kernel, given, arguments...).error();
    record.was_quick = is_quick({site.policy, kernel, &given, mode, target.has_wide_offsets()},
                                static_cast<DrawnKernel*>(nullptr), arguments...);
  };
  const void* plain = site.has_plain_pointer ? &site : nullptr;
  std::apply([&](const auto&... each) { run(each..., plain, number(Numbers)...); }, tensors);
  return record;
}

inline bool are_equal(const Received& a, const Received& b) {
  const auto fields = [](const dp::Launch& l) {
    return std::tie(l.groups, l.group_size, l.shared_bytes, l.tile, l.tiles, l.extent, l.base,
                    l.oversize, l.shared_opt_in, l.cluster);
  };
  const auto same = [](const auto& x, const auto& y) {
    return std::equal(std::begin(x), std::end(x), std::begin(y));
  };
  return fields(a.launch) == fields(b.launch) && same(a.starts, b.starts) &&
         same(a.bound_bytes, b.bound_bytes) && same(a.numbers, b.numbers);
}

/// That the launches are legal, follow each other through the job, and find their elements.
inline void ran_rightly(Source& source, const DrawnSite& site, const CallRecord& record) {
  dp::Xyz<Wide> next = {0, 0, 0};
  bool is_done = times(site.extent.x, site.extent.y, site.extent.z) == 0;
  for (const Received& received : record.launches) {
    const dp::Launch& launch = received.launch;
    launched(site.policy, launch);
    if (received.bound_bytes[2] != 0) {
      bound(site.policy.limits(), static_cast<uint64_t>(received.starts[2]),
            static_cast<uint64_t>(received.bound_bytes[2]), Wide{1} << 64);
    }
    ModelKernel{site, received}.run(source);
    PROMISE(!is_done);
    PROMISE(!site.kernel.max_tiles.given() ||
            volume(launch.tiles) <= wide(site.kernel.max_tiles.value_or(0)));
    PROMISE(!site.has_plain_pointer || site.has_wide_offsets ||
            has_dense_offsets(site.policy, site.extent, site.extent, numbers(site.kernel.tile)));
    is_done = true;
    for (int axis = 0; axis < 3; ++axis) {
      const Wide box = record.launches[0].launch.extent[axis];
      PROMISE(launch.base[axis] == next[axis]);
      PROMISE(launch.extent[axis] == std::min(box, site.extent[axis] - next[axis]));
      const int allowed =
          site.kernel.names_split_axes ? static_cast<int>(site.kernel.split_axes) : 0;
      PROMISE(box == site.extent[axis] || (allowed >> axis & 1) != 0);
      if (is_done) next[axis] += box;
      is_done = is_done && next[axis] >= site.extent[axis];
      if (is_done) next[axis] = 0;
    }
  }
  PROMISE(is_done || record.error.code == dp::ErrorCode::api_failed);
}

inline bool is_refusal(const dp::Error& error) {
  return error.code != dp::ErrorCode::ok && error.code != dp::ErrorCode::api_failed;
}

/// Takes each extent that is not stated from the first tensor that tells it, as the manual says.
inline void take_extents(DrawnSite& site) {
  for (int axis = 0; axis < 3; ++axis) {
    for (int t = drawn_tensors - 1; t >= 0 && !site.is_stated[axis]; --t) {
      std::optional<Wide> items;
      for (const DrawnWalk& walk : site.tensors[t].walks) {
        if (walk.axis == axis && walk.items == 1) items = items.value_or(1) * walk.length;
      }
      site.extent[axis] = items.value_or(site.extent[axis]);
    }
  }
}

/// The outcome is `whole` for a call that the fast path accepts, and `cut` for any other that
/// launches.
inline Outcome call(Source& source) {
  DrawnSite site = SiteSource{source}.draw();
  take_extents(site);
  site.numbers.resize(drawn_numbers, site.numbers.empty() ? DrawnNumber{} : site.numbers.back());
  const auto run = [&](const dp::Kernel& kernel, dp::Mode mode) {
    return run_site(site, kernel, mode, std::make_index_sequence<drawn_numbers>{});
  };
  const CallRecord record = run(site.kernel, dp::Mode::run);
  // A limit on clusters that is never reached changes no plan, but only the solver reads it.
  const CallRecord solved = run(site.kernel.with_max_clusters(dp::size_max), dp::Mode::run);
  PROMISE(!solved.was_quick && (!record.was_quick || record.error.code == solved.error.code));
  PROMISE(!record.was_quick ||
          (solved.launches.size() == 1 && are_equal(record.launches.at(0), solved.launches[0])));

  const dp::Mode mode = source.one_in(2) ? dp::Mode::halved : dp::Mode::dry;
  const CallRecord other = run(site.kernel, mode);
  if (is_refusal(record.error)) {
    PROMISE(record.launches.empty() && other.launches.empty() && is_refusal(other.error));
    return refused(source, record.error);
  }
  ran_rightly(source, site, record);
  PROMISE(!is_refusal(other.error));
  if (mode == dp::Mode::halved) ran_rightly(source, site, other);
  PROMISE(mode == dp::Mode::halved || other.launches.empty());
  if (record.launches.empty()) return Outcome::skipped;
  return record.was_quick ? Outcome::whole : Outcome::cut;
}

}  // namespace promise
