// The pictures of --svg. Each call gives a whole file, whose size hardly depends on the plan's.
#pragma once

#include <dispatchplan/layout/arena.hpp>
#include <dispatchplan/planner/view.hpp>
#include <functional>
#include <string>

using LaunchAt = std::function<dispatchplan::KernelLaunch(std::uint64_t)>;

/// Draws the `count` launches of one kernel, and the tiles, groups and tensors of launch `shown`.
std::string draw_grid(std::uint64_t count, const LaunchAt& launch_at, std::uint64_t shown);

/// Draws each arena of a request that was planned, as offset against time.
std::string draw_arenas(const dispatchplan::ArenaRequest& request,
                        const dispatchplan::ArenaLayout& layout);
