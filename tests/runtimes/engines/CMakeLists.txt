dispatchplan_program(triton_plans triton_plans.cpp)
set_target_properties(triton_plans PROPERTIES EXCLUDE_FROM_ALL ON)

add_custom_target(check_triton USES_TERMINAL
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_triton $<TARGET_FILE:triton_plans>)
add_custom_target(check_flashinfer USES_TERMINAL COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_flashinfer)
