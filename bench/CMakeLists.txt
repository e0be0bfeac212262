find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  FetchContent_Declare(benchmark GIT_REPOSITORY https://github.com/google/benchmark GIT_TAG v1.9.1)
  FetchContent_MakeAvailable(benchmark)
endif()

file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
dispatchplan_program(dispatchplan_bench main.cpp ${sources} NO_SANITIZE TIMED)
target_link_libraries(dispatchplan_bench PRIVATE benchmark::benchmark)
target_compile_options(dispatchplan_bench PRIVATE -O2)
target_compile_definitions(dispatchplan_bench PRIVATE
  COMPILER="${CMAKE_CXX_COMPILER}" INCLUDE_DIR="${PROJECT_SOURCE_DIR}/include")

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_sources(dispatchplan_bench PRIVATE occupancy.cpp)
  target_include_directories(dispatchplan_bench SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

add_custom_target(speed COMMAND dispatchplan_bench USES_TERMINAL)

add_subdirectory(gemm)
