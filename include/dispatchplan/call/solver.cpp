// The solver behind `call`, for an engine that compiles it once. Such an engine defines
// DISPATCHPLAN_COMPILED_SOLVER in all its files, and adds this one to its build.
#ifndef DISPATCHPLAN_COMPILED_SOLVER
#define DISPATCHPLAN_COMPILED_SOLVER
#endif

#include "solver.hpp"
