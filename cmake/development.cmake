# Options, flags and helpers for the project's own programs. None of it reaches a user's target.
find_package(GTest QUIET)
option(DISPATCHPLAN_TESTS "Build the tests; fetches GoogleTest if it is missing" ${GTest_FOUND})
option(DISPATCHPLAN_EXAMPLES "Build the examples and the explain tool" ON)
option(DISPATCHPLAN_BENCH "Build the benchmarks; fetches Google Benchmark if it is missing" OFF)
option(DISPATCHPLAN_RUNTIMES "Build the examples for each GPU runtime that is found" ON)
option(DISPATCHPLAN_FETCH_CLI11 "Fetch CLI11 for the explain tool if it is missing" OFF)
option(DISPATCHPLAN_SANITIZE "Run the tests and CPU examples under ASan and UBSan" OFF)
option(DISPATCHPLAN_UNITY "Compile the unit tests and the explain tool in a few large batches" OFF)
option(DISPATCHPLAN_STRICT "Make warnings and skips errors" OFF)

include(FetchContent)
enable_testing()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# dispatchplan_program(<name> <source>... [NO_SANITIZE]): an executable that uses the
# library.
function(dispatchplan_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_SANITIZE "" "")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE dispatchplan::dispatchplan)
  if(MSVC)
    return()
  endif()
  set(flags -Wall -Wextra -Wshadow $<$<BOOL:${DISPATCHPLAN_STRICT}>:-Werror>)
  if(DISPATCHPLAN_SANITIZE AND NOT arg_NO_SANITIZE)
    list(APPEND flags -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${name} PRIVATE -fsanitize=address,undefined)
    # The sanitizers' tables hold millions of pointers, which the loader would relocate each time
    # that a test starts a position-independent program.
    if(CMAKE_SYSTEM_NAME STREQUAL Linux)
      list(APPEND flags -fno-pie)
      target_link_options(${name} PRIVATE -no-pie)
    endif()
  endif()
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# dispatchplan_batch(<target>): under DISPATCHPLAN_UNITY, compiles many of a target's files as one.
# Each file would otherwise generate the code of the same inline planners, which is most of its time.
function(dispatchplan_batch target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${DISPATCHPLAN_UNITY} UNITY_BUILD_BATCH_SIZE 30)
endfunction()

# dispatchplan_skip(<test> <reason>): stands in for a test whose dependency is missing.
function(dispatchplan_skip name reason)
  if(DISPATCHPLAN_STRICT)
    message(FATAL_ERROR "${name} cannot run: ${reason}")
  endif()
  message(STATUS "Skipping ${name}: ${reason}")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endfunction()
