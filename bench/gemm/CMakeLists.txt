python_module(gemm_model model.cpp)

find_package(Python3 3.10 QUIET)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import charset_normalizer, scipy"
  RESULT_VARIABLE failed ERROR_QUIET)
if(failed)
  dispatchplan_skip(gemm_choice_score "it needs Python 3.10 with SciPy and charset-normalizer")
  return()
endif()

add_test(NAME gemm_timings_files WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND Python3::Interpreter -B -m unittest timings_test calibrate_test)
set_tests_properties(gemm_timings_files PROPERTIES ENVIRONMENT GEMM_MODEL=$<TARGET_FILE:gemm_model>)

# calibrate(<test> <option>...): holds the choices on some sweeps to the figures after --least.
function(calibrate name)
  add_test(NAME gemm_choice_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/timings
    COMMAND Python3::Interpreter -B ../calibrate.py $<TARGET_FILE:gemm_model> ${ARGN})
endfunction()

calibrate(no_options_h100 --score --no-options --device h100 --bf16 h100-bf16.csv.xz
  --fp8 h100-fp8.csv.xz --least 0.98 0.91 0.75 0.99)
calibrate(no_options_h200 --score --no-options --device h200 --bf16 h200-unseen-bf16.csv.xz
  --fp8 h200-unseen-fp8.csv.xz --least 0.978 0.91 0.75 0.99)
calibrate(no_options_cutlass --score --no-options --device h100 --bf16 h100-cutlass-sm90.csv.xz
  --bf16 h100-cutlass-sm80.csv.xz --least 0.97 0.9)
calibrate(score_h200 --score --device h200 --bf16 h200-unseen-bf16.csv.xz --fp8 h200-unseen-fp8.csv.xz
  --least 0.978 0.91 0.75 0.99)
calibrate(refit --device h200 --bf16 h200-bf16.csv.xz --fp8 h200-fp8.csv.xz --folds 2 --fit
  --least 0.97 0.91)
calibrate(sm80 --device h100 --bf16 h100-cutlass-sm80.csv.xz --folds 4 --least 0.975 0.88)
calibrate(sm90 --device h100 --bf16 h100-cutlass-sm90.csv.xz --folds 4 --least 0.965 0.88)
