if(NOT GTest_FOUND)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(googletest GIT_REPOSITORY https://github.com/google/googletest GIT_TAG v1.15.2)
  FetchContent_MakeAvailable(googletest)
endif()
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
dispatchplan_program(dispatchplan_tests ${sources})
target_include_directories(dispatchplan_tests PRIVATE .)
target_compile_definitions(dispatchplan_tests PRIVATE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_precompile_headers(dispatchplan_tests PRIVATE <gtest/gtest.h>)
target_link_libraries(dispatchplan_tests PRIVATE GTest::gtest_main)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  set_source_files_properties(device/occupancy_test.cpp PROPERTIES
    COMPILE_DEFINITIONS HAVE_CUDA_CALCULATOR SKIP_PRECOMPILE_HEADERS ON)
  target_include_directories(dispatchplan_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
  dispatchplan_skip(Occupancy.EqualsTheCudaToolkitsCalculator "the CUDA toolkit is not installed")
endif()
gtest_discover_tests(dispatchplan_tests DISCOVERY_MODE PRE_TEST)

add_subdirectory(call)
add_subdirectory(core)
add_subdirectory(ops/engines)
add_subdirectory(ops/fla)
add_subdirectory(decodes)
add_subdirectory(proof)
add_subdirectory(runtimes)

find_package(Python3 3.10 QUIET)
if(Python3_FOUND AND TARGET dispatchplan_explain AND NOT MSVC)
  add_test(NAME docs COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/docs/check.py
           ${CMAKE_CXX_COMPILER} $<TARGET_FILE:dispatchplan_explain>)
else()
  dispatchplan_skip(docs "it needs Python 3.10, the explain tool, and GCC or Clang")
endif()

add_custom_target(slow_platforms ${CMAKE_CURRENT_SOURCE_DIR}/portability/slow USES_TERMINAL)

add_custom_target(slow_packages USES_TERMINAL WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND install/packagers
  COMMAND ${CMAKE_COMMAND} -E env "ORIGINS=archive git" install/run
  VERBATIM)

add_custom_target(slow_checks USES_TERMINAL WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND fuzz/run 5000000
  COMMAND mutants/run.py)
