find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  FetchContent_Declare(benchmark GIT_REPOSITORY https://github.com/google/benchmark GIT_TAG v1.9.1)
  FetchContent_MakeAvailable(benchmark)
endif()

# Two programs share the rows: one times them, and one counts their instructions.
file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
add_library(dispatchplan_bench_rows OBJECT ${sources} call_site.cpp)
target_link_libraries(dispatchplan_bench_rows PUBLIC dispatchplan::dispatchplan benchmark::benchmark)
target_compile_options(dispatchplan_bench_rows PUBLIC -O2 PRIVATE -Wall -Wextra -Wshadow
  $<$<BOOL:${DISPATCHPLAN_STRICT}>:-Werror>)
target_compile_definitions(dispatchplan_bench_rows PRIVATE
  COMPILER="${CMAKE_CXX_COMPILER}" INCLUDE_DIR="${PROJECT_SOURCE_DIR}/include")

dispatchplan_program(dispatchplan_bench main.cpp NO_SANITIZE)
dispatchplan_program(dispatchplan_instructions instructions.cpp NO_SANITIZE)
target_link_libraries(dispatchplan_bench PRIVATE dispatchplan_bench_rows)
target_link_libraries(dispatchplan_instructions PRIVATE dispatchplan_bench_rows)
dispatchplan_program(arena_files arena_files.cpp NO_SANITIZE)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_sources(dispatchplan_bench PRIVATE occupancy.cpp)
  target_include_directories(dispatchplan_bench SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

add_custom_target(instructions COMMAND dispatchplan_instructions USES_TERMINAL)
find_program(DISPATCHPLAN_VALGRIND valgrind)
if(DISPATCHPLAN_VALGRIND)
  add_test(NAME instruction_budgets COMMAND dispatchplan_instructions)
  set(count dispatchplan_instructions)
else()
  dispatchplan_skip(instruction_budgets "valgrind is missing")
  set(count ${CMAKE_COMMAND} -E echo "The instructions are not counted, since valgrind is missing.")
endif()
add_custom_target(speed COMMAND dispatchplan_bench COMMAND ${count} USES_TERMINAL)

# python_module(<name> <source>): a library that Python loads to score and fit a rule. So it is
# built without sanitizers, and optimized for the fit's sake.
function(python_module name source)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE dispatchplan::dispatchplan)
  set_target_properties(${name} PROPERTIES PREFIX "" WINDOWS_EXPORT_ALL_SYMBOLS ON)
  target_compile_options(${name} PRIVATE -O2 -fvisibility-inlines-hidden -Wall -Wextra -Wshadow
    $<$<BOOL:${DISPATCHPLAN_STRICT}>:-Werror>)
endfunction()

add_subdirectory(splits)
add_subdirectory(gemm)
