// Includes dispatchplan.hpp and the planners that a language model needs: attention, experts,
// linear layers, split reductions, indirect dispatch and the arena. dispatchplan.hpp leaves these
// planners out, so that a program which plans no model does not pay to compile them.
#pragma once

#include "dispatchplan.hpp"
#include "layout/arena.hpp"
#include "layout/ragged.hpp"
#include "ops/attention/plan.hpp"
#include "ops/experts.hpp"
#include "ops/linear.hpp"
#include "ops/split_reduce.hpp"
#include "planner/indirect.hpp"
#include "text/model.hpp"
