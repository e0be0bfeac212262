find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  FetchContent_Declare(benchmark GIT_REPOSITORY https://github.com/google/benchmark GIT_TAG v1.9.1)
  FetchContent_MakeAvailable(benchmark)
endif()

file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
dispatchplan_program(dispatchplan_bench main.cpp ${sources} NO_SANITIZE)
target_link_libraries(dispatchplan_bench PRIVATE benchmark::benchmark)
target_compile_options(dispatchplan_bench PRIVATE -O2)
target_compile_definitions(dispatchplan_bench PRIVATE
  COMPILER="${CMAKE_CXX_COMPILER}" INCLUDE_DIR="${PROJECT_SOURCE_DIR}/include")

# The operators are also timed with the released headers, under another namespace, if git has them.
set(released ${CMAKE_CURRENT_BINARY_DIR}/released)
execute_process(COMMAND git archive --output=${released}.tar 8eeae4d include
                WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} RESULT_VARIABLE failed ERROR_QUIET)
if(failed)
  message(STATUS "The speed table lacks the rows beside 1.0.0, since git does not have that commit")
else()
  file(ARCHIVE_EXTRACT INPUT ${released}.tar DESTINATION ${released})
  add_library(dispatchplan_bench_released OBJECT operators_bench.cpp gemm_choice_bench.cpp)
  target_include_directories(dispatchplan_bench_released SYSTEM PRIVATE ${released}/include)
  target_compile_definitions(dispatchplan_bench_released PRIVATE RELEASED dispatchplan=released)
  target_compile_options(dispatchplan_bench_released PRIVATE -O2)
  target_link_libraries(dispatchplan_bench_released PRIVATE benchmark::benchmark)
  set_target_properties(dispatchplan_bench_released PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(dispatchplan_bench PRIVATE dispatchplan_bench_released)
endif()

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_sources(dispatchplan_bench PRIVATE occupancy.cpp)
  target_include_directories(dispatchplan_bench SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

add_custom_target(speed COMMAND dispatchplan_bench USES_TERMINAL)

add_subdirectory(attention)
add_subdirectory(gemm)
