file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
dispatchplan_program(dispatchplan_tests ${sources})
dispatchplan_batch(dispatchplan_tests)
# This one tests that its header is enough, so it must not see those of other files.
set_source_files_properties(text/gemm_choice_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(dispatchplan_tests PRIVATE .)
target_compile_definitions(dispatchplan_tests PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
target_precompile_headers(dispatchplan_tests PRIVATE <gtest/gtest.h>)
target_link_libraries(dispatchplan_tests PRIVATE GTest::gtest_main)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_compile_definitions(dispatchplan_tests PRIVATE HAVE_CUDA_CALCULATOR)
  target_include_directories(dispatchplan_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
  dispatchplan_skip(Occupancy.EqualsTheCudaToolkitsCalculator "the CUDA toolkit is not installed")
endif()

# Starting a sanitized program takes longer than most tests do, so each start runs a share of them.
set(shards 8)
math(EXPR last "${shards} - 1")
foreach(shard RANGE ${last})
  add_test(NAME unit.${shard} COMMAND dispatchplan_tests)
  set_tests_properties(unit.${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${shard}")
endforeach()

add_subdirectory(call)
add_subdirectory(core)
