// Describes launches.
#pragma once

#include "../launch/dispatch.hpp"
#include "error.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

template <class Out>
constexpr void write(Out& out, const Launch& launch) noexcept {
  const char* const strategies[] = {"refuse",  "loop-x",  "loop-y", "loop-xy", "loop-z",
                                    "loop-xz", "loop-yz", "loop",   "fold",    "split"};
  out.line("groups", launch.groups);
  out.line("group_size", launch.group_size);
  out.line("threads", launch.threads());
  out.line("shared_bytes", launch.shared_bytes);
  out.line("oversize", strategies[smaller(launch.oversize, Split)]);
  out.line("extent", launch.extent);
  out.line("base", launch.base);
  out.line("tile_items", launch.tile);
  out.line("tiles", launch.tiles);
  out.line("tail", launch.tail());
  out.line("idle_items", launch.idle_items());
  out.line("idle_groups", launch.idle_groups());
}

template <class Out>
constexpr void write(Out& out, const Dispatch& plan) noexcept {
  if (out.launches(plan.size())) write(out, plan[out.launch]);
}

}  // namespace detail

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
