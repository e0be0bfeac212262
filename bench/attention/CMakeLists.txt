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

# split_score(<test> <argument>...): holds the choices on some sweeps to their targets.
function(split_score name)
  add_test(NAME split_choice_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND Python3::Interpreter -B attention_score.py $<TARGET_FILE:split_rule> --check ${ARGN})
endfunction()

file(GLOB sweeps CONFIGURE_DEPENDS timings/*.csv.xz)
split_score(score ${sweeps})
split_score(refit timings/h100.csv.xz --fit)
