find_package(CLI11 QUIET)
if(NOT CLI11_FOUND AND DISPATCHPLAN_FETCH_CLI11)
  FetchContent_Declare(CLI11 GIT_REPOSITORY https://github.com/CLIUtils/CLI11 GIT_TAG v2.4.2)
  FetchContent_MakeAvailable(CLI11)
endif()
if(NOT TARGET CLI11::CLI11)
  dispatchplan_skip(tool "CLI11 is missing; install it, or set DISPATCHPLAN_FETCH_CLI11")
  return()
endif()

dispatchplan_program(dispatchplan_explain main.cpp flags.cpp spelling.cpp basics.cpp grid.cpp
                     gather.cpp chunked.cpp gemm.cpp formats.cpp model.cpp operators.cpp
                     pictures/svg.cpp pictures/lattice.cpp pictures/grid.cpp pictures/arena.cpp)
dispatchplan_batch(dispatchplan_explain)
target_link_libraries(dispatchplan_explain PRIVATE CLI11::CLI11)
set_target_properties(dispatchplan_explain PROPERTIES OUTPUT_NAME dispatchplan)

foreach(subject basics kernels operators gather chunked gemm model usage spelling help)
  add_test(NAME tool.${subject}
           COMMAND ${CMAKE_COMMAND} -DTOOL=$<TARGET_FILE:dispatchplan_explain> -DSUBJECT=${subject}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/tests/run.cmake)
endforeach()

find_package(Python3 3.10 QUIET)
if(Python3_FOUND AND UNIX)
  dispatchplan_program(dispatchplan_any_text tests/any_text.cpp pictures/svg.cpp)
  add_test(NAME tool.pictures
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tests/pictures.py
                   $<TARGET_FILE:dispatchplan_explain> $<TARGET_FILE:dispatchplan_any_text>)
else()
  dispatchplan_skip(tool.pictures "it needs Python 3.10 on Unix")
endif()

if(DISPATCHPLAN_INSTALL)
  add_test(NAME tool.install
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DCONFIG=$<CONFIG>
                   -DVERSION=${PROJECT_VERSION} -P ${CMAKE_CURRENT_SOURCE_DIR}/tests/install.cmake)
endif()
