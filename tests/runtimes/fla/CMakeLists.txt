# The unit tests include fla_test.cpp too. The slow check builds it alone, which is much quicker.
dispatchplan_program(fla_test ../../unit/ops/fla_test.cpp)
set_target_properties(fla_test PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(fla_test PRIVATE ../../unit)
target_compile_definitions(fla_test PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(fla_test PRIVATE GTest::gtest_main)

add_custom_target(check_fla USES_TERMINAL
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/record_fla.py
  COMMAND fla_test)
