// All that a language model's step needs: dispatchplan.hpp, and with it attention, experts, linear
// layers, split reductions, indirect dispatch and the arena. Those are a header of their own so
// that a program which plans no model does not pay to compile them.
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
