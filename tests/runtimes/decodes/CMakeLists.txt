# The table of cases, and its run on the host. The programs of tests/runtimes link the table too.
add_library(decode_cases STATIC cases.cpp)
target_include_directories(decode_cases PUBLIC .)
target_compile_definitions(decode_cases INTERFACE DECODES_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(decode_cases PUBLIC dispatchplan::dispatchplan)

dispatchplan_program(decodes_on_host host.cpp)
target_include_directories(decodes_on_host PRIVATE metal)
target_link_libraries(decodes_on_host PRIVATE decode_cases GTest::gtest_main)
add_test(NAME decodes_on_host COMMAND decodes_on_host)
