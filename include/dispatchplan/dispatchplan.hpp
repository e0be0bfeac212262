// Most of dispatchplan. To plan only grids, launch/policy.hpp and device/presets.hpp are enough,
// and compile faster. These parts are left out, so that only a program which needs one pays for it:
//
//     model.hpp              The planners of a language model.
//     ops/gemm/choose.hpp    The choice of a GEMM's tile. An engine with a fixed tile needs none.
//     text/gemm_choice.hpp   `describe` for that choice. It includes ops/gemm/choose.hpp.
//     text/string.hpp        `to_string`, which allocates.
//     call/cuda.hpp          The CUDA target, which needs CUDA's headers.
//     compat/                The conventions of other projects' kernels.
#pragma once

#include "call.hpp"
#include "core/largest.hpp"
#include "device/best_occupancy.hpp"
#include "device/live.hpp"
#include "device/occupancy.hpp"
#include "device/presets.hpp"
#include "launch/audit.hpp"
#include "launch/compiled.hpp"
#include "launch/decode.hpp"
#include "launch/policy.hpp"
#include "launch/shaders.hpp"
#include "launch/walk.hpp"
#include "layout/buckets.hpp"
#include "layout/index_width.hpp"
#include "layout/partition.hpp"
#include "layout/segments.hpp"
#include "layout/step.hpp"
#include "layout/weighted.hpp"
#include "layout/workspace.hpp"
#include "ops/chunked/ascend.hpp"
#include "ops/chunked/gpu.hpp"
#include "ops/elementwise.hpp"
#include "ops/gather/plan.hpp"
#include "ops/gather/shaders.hpp"
#include "ops/gemm/plan.hpp"
#include "ops/reduce.hpp"
#include "planner/audit.hpp"
#include "planner/plan.hpp"
#include "text/error.hpp"
#include "text/launch.hpp"
#include "text/layout.hpp"
#include "text/operators.hpp"
