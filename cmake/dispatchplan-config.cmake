include("${CMAKE_CURRENT_LIST_DIR}/dispatchplan-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/dispatchplan-solver.cmake")
get_target_property(dispatchplan_include_dir dispatchplan::dispatchplan INTERFACE_INCLUDE_DIRECTORIES)
dispatchplan_add_solver("${dispatchplan_include_dir}")
