# Python loads this library, so it is built without sanitizers, and optimized for the fit's sake.
add_library(split_rule MODULE split_rule.cpp)
target_link_libraries(split_rule PRIVATE dispatchplan::dispatchplan)
set_target_properties(split_rule PROPERTIES PREFIX "" WINDOWS_EXPORT_ALL_SYMBOLS ON)
target_compile_options(split_rule PRIVATE -O2 -fvisibility-inlines-hidden -Wall -Wextra -Wshadow
  $<$<BOOL:${DISPATCHPLAN_STRICT}>:-Werror>)

find_package(Python3 3.10 QUIET)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import numpy"
  RESULT_VARIABLE failed ERROR_QUIET)
if(failed)
  dispatchplan_skip(split_choice_score "it needs Python 3.10 with NumPy")
  return()
endif()

file(GLOB sweeps CONFIGURE_DEPENDS timings/*.csv.xz)
set(score Python3::Interpreter -B split_score.py $<TARGET_FILE:split_rule>)
add_test(NAME split_choice_score WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND ${score} --check ${sweeps})
add_test(NAME split_choice_refit WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND ${score} --check --fit timings/triton-h100.csv.xz)
