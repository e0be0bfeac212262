if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  dispatchplan_skip(call.misuse "it needs GCC or Clang")
  dispatchplan_skip(call.cuda_target "it needs GCC or Clang")
  return()
endif()

file(STRINGS misuse.cpp cases REGEX "^#elif CASE")
foreach(case IN LISTS cases)
  string(REGEX MATCH "== ([0-9]+) +// (.*)" match "${case}")
  add_test(NAME call.misuse.${CMAKE_MATCH_1}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -fsyntax-only -DDISPATCHPLAN_COMPILED_SOLVER
                   -DCASE=${CMAKE_MATCH_1} -I${PROJECT_SOURCE_DIR}/include
                   ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp)
  set_tests_properties(call.misuse.${CMAKE_MATCH_1} PROPERTIES
                       PASS_REGULAR_EXPRESSION "static.assert[^\n]*${CMAKE_MATCH_2}")
endforeach()

if(NOT CUDAToolkit_FOUND OR CUDAToolkit_VERSION VERSION_LESS 11.8)
  dispatchplan_skip(call.cuda_target "the CUDA toolkit 11.8 or later is not installed")
  return()
endif()
dispatchplan_program(dispatchplan_cuda_target cuda_target.cpp NO_SANITIZE)
target_include_directories(dispatchplan_cuda_target SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(dispatchplan_cuda_target PRIVATE dispatchplan::solver GTest::gtest_main)
if(DISPATCHPLAN_SANITIZE)
  target_compile_options(dispatchplan_cuda_target PRIVATE -fsanitize=thread)
  target_link_options(dispatchplan_cuda_target PRIVATE -fsanitize=thread)
endif()
add_test(NAME call.cuda_target COMMAND dispatchplan_cuda_target)
