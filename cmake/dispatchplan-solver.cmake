# dispatchplan::solver is the library with the solver behind `call` compiled once. It is built from
# source, with the user's compiler and flags, and only if something links it.
function(dispatchplan_add_solver include_dir)
  if(TARGET dispatchplan::solver OR NOT CMAKE_CXX_COMPILER_LOADED)
    return()
  endif()
  add_library(dispatchplan_solver STATIC EXCLUDE_FROM_ALL ${include_dir}/dispatchplan/call/solver.cpp)
  add_library(dispatchplan::solver ALIAS dispatchplan_solver)
  target_link_libraries(dispatchplan_solver PUBLIC dispatchplan::dispatchplan)
  target_compile_definitions(dispatchplan_solver PUBLIC DISPATCHPLAN_COMPILED_SOLVER)
  set_target_properties(dispatchplan_solver PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()
