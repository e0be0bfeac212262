if(NOT DISPATCHPLAN_RUNTIMES)
  return()
endif()
include(../runtimes/runtimes.cmake)
if(webgpu_missing)
  dispatchplan_skip(language_model "${webgpu_missing}")
  return()
endif()

# Python loads this library, so it is built without sanitizers.
add_library(language_model MODULE engine.cpp)
target_link_libraries(language_model PRIVATE dispatchplan::dispatchplan ${webgpu_libraries})
set_target_properties(language_model PROPERTIES PREFIX "" SUFFIX .so)
target_compile_options(language_model PRIVATE -Wall -Wextra -Wshadow
  $<$<BOOL:${DISPATCHPLAN_STRICT}>:-Werror>)

find_package(Python3 3.10 QUIET)
add_custom_target(check_language_model USES_TERMINAL
  COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_model.py full
          --engine $<TARGET_FILE:language_model>)
