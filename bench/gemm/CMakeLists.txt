# Python loads this library, so it is built without sanitizers, and optimized for the fit's sake.
add_library(gemm_model MODULE model.cpp)
target_link_libraries(gemm_model PRIVATE dispatchplan::dispatchplan)
set_target_properties(gemm_model PROPERTIES PREFIX "" WINDOWS_EXPORT_ALL_SYMBOLS ON)
target_compile_options(gemm_model PRIVATE -O2 -fvisibility-inlines-hidden -Wall -Wextra -Wshadow
  $<$<BOOL:${DISPATCHPLAN_STRICT}>:-Werror>)

find_package(Python3 3.10 QUIET)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import charset_normalizer, scipy"
  RESULT_VARIABLE failed ERROR_QUIET)
if(failed)
  dispatchplan_skip(gemm_choice_score "it needs Python 3.10 with SciPy and charset-normalizer")
  return()
endif()

add_test(NAME gemm_timings_files WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND Python3::Interpreter -B -m unittest timings_test)

# score(<test> <device> <timings> [<option>...]): holds the choices on a sweep to their targets.
function(score name device timings)
  add_test(NAME gemm_choice_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND Python3::Interpreter -B calibrate.py $<TARGET_FILE:gemm_model> --device ${device}
      --bf16 timings/${timings}-bf16.csv.xz --fp8 timings/${timings}-fp8.csv.xz --check ${ARGN})
endfunction()

score(score_h100 h100 h100)
score(score_h200 h200 h200-unseen)
score(refit h200 h200 --folds 2 --fit)
