dispatchplan_program(own_planner main.cpp)
add_test(NAME example.own_planner COMMAND own_planner)
set_tests_properties(example.own_planner PROPERTIES PASS_REGULAR_EXPRESSION
  "tensor x.*scale on 58 x 50 groups, after a barrier.*tensor_y_offset_bytes=105676800.*tiles_per_row=58")
