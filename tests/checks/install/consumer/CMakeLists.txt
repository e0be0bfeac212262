# An engine that gets dispatchplan from a folder, from a URL, or from an installed prefix. Its
# main.cpp is the README's program, which ../consumer.sh adds.
cmake_minimum_required(VERSION 3.21...3.31)
project(consumer CXX)
enable_testing()
set(CMAKE_CXX_STANDARD 14) # The library must raise it.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(FOLDER)
  add_subdirectory(${FOLDER} dispatchplan)
elseif(FETCH)
  include(FetchContent)
  FetchContent_Declare(dispatchplan ${FETCH})
  FetchContent_MakeAvailable(dispatchplan)
else()
  find_package(dispatchplan ${VERSION} REQUIRED NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
endif()

add_executable(consumer main.cpp)
if(SOLVER)
  target_link_libraries(consumer PRIVATE dispatchplan::solver)
else()
  target_link_libraries(consumer PRIVATE dispatchplan::dispatchplan)
endif()
