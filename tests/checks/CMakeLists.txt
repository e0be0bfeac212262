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
  COMMAND mutants/run.py --files 8)
