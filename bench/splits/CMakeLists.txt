python_module(split_rule split_rule.cpp)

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
