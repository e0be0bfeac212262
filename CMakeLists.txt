cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS include/dispatchplan/core/config.hpp version REGEX "^#define DISPATCHPLAN_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(dispatchplan VERSION ${version} DESCRIPTION "Plans GPU and NPU kernel launches" LANGUAGES CXX)

add_library(dispatchplan INTERFACE)
add_library(dispatchplan::dispatchplan ALIAS dispatchplan)
target_include_directories(dispatchplan INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(dispatchplan INTERFACE cxx_std_17)
include(cmake/dispatchplan-solver.cmake)
dispatchplan_add_solver(${PROJECT_SOURCE_DIR}/include)

option(DISPATCHPLAN_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})

# A subproject gets none of the programs.
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
  if(DISPATCHPLAN_EXAMPLES)
    add_subdirectory(examples)
  endif()
  if(DISPATCHPLAN_TESTS)
    add_subdirectory(tests)
  endif()
  if(DISPATCHPLAN_BENCH)
    add_subdirectory(bench)
  endif()
endif()

if(DISPATCHPLAN_INSTALL)
  include(cmake/install.cmake)
endif()
