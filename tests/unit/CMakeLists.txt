include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
dispatchplan_program(dispatchplan_tests ${sources})
target_include_directories(dispatchplan_tests PRIVATE .)
target_compile_definitions(dispatchplan_tests PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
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
