# A handler holds for a whole program, so its test needs a program of its own.
dispatchplan_program(dispatchplan_stop_handler stop_test.cpp NO_SANITIZE)
target_include_directories(dispatchplan_stop_handler PRIVATE ..)
target_compile_definitions(dispatchplan_stop_handler PRIVATE NDEBUG DISPATCHPLAN_STOP_HANDLER=print_cause)
target_compile_options(dispatchplan_stop_handler PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O2>)
target_link_libraries(dispatchplan_stop_handler PRIVATE GTest::gtest_main)
add_test(NAME stop_handler COMMAND dispatchplan_stop_handler)
