# Finds each GPU SDK, and builds programs on it: for this folder and for tests/runtimes.

find_path(WGPU_INCLUDE_DIR wgpu.h PATH_SUFFIXES webgpu)
find_library(WGPU_LIBRARY wgpu_native)
if(WGPU_INCLUDE_DIR AND WGPU_LIBRARY)
  # Link a copy. In a conda prefix, its neighbours would replace the system's C++ runtime.
  cmake_path(GET WGPU_LIBRARY FILENAME file)
  configure_file(${WGPU_LIBRARY} wgpu/${file} COPYONLY)
  add_library(wgpu_native INTERFACE IMPORTED)
  target_include_directories(wgpu_native INTERFACE ${WGPU_INCLUDE_DIR})
  target_link_libraries(wgpu_native INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/wgpu/${file})
  set(webgpu_libraries wgpu_native)
else()
  set(webgpu_missing "wgpu-native is not in CMAKE_PREFIX_PATH")
endif()

find_package(Vulkan QUIET)
set(vulkan_libraries Vulkan::Vulkan ${CMAKE_DL_LIBS})
if(NOT Vulkan_FOUND OR NOT Vulkan_GLSLC_EXECUTABLE)
  set(vulkan_missing "the Vulkan headers, their loader or glslc were not found")
endif()

find_package(OpenCL QUIET)
find_path(OPENCL_HPP_DIR CL/opencl.hpp HINTS ${OpenCL_INCLUDE_DIRS})
set(opencl_libraries OpenCL::OpenCL)
if(NOT OpenCL_FOUND OR NOT OPENCL_HPP_DIR)
  set(opencl_missing "the OpenCL loader or its C++ header was not found")
endif()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 17)
else()
  set(cuda_missing "nvcc was not found")
endif()

# dispatchplan_spirv(<target> <stem> <shader> [<flag>...]): builds <stem>.spv with the target. The
# shader is GLSL, or HLSL if its name ends in .hlsl.
function(dispatchplan_spirv target stem shader)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${stem}.spv)
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${Vulkan_GLSLC_EXECUTABLE} -Werror ${ARGN} -I ${PROJECT_SOURCE_DIR}/include -MD
            -o ${file} ${CMAKE_CURRENT_SOURCE_DIR}/${shader}
    DEPENDS ${shader}
    DEPFILE ${file}.d
    VERBATIM)
  target_sources(${target} PRIVATE ${file})
endfunction()

# dispatchplan_runtime_program(<api> <name> <source>...): a program and its test, or a skip.
# A .comp source is compiled to SPIR-V. CUDA needs a GPU, so its programs are no tests: the target
# run_cuda runs them.
function(dispatchplan_runtime_program api name)
  if(${api}_missing)
    dispatchplan_skip(${name} "${${api}_missing}")
    set_tests_properties(${name} PROPERTIES LABELS runtimes)
    return()
  endif()
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  dispatchplan_program(${name} ${ARGN} NO_SANITIZE)
  target_link_libraries(${name} PRIVATE ${${api}_libraries})

  set(shaders ${ARGN})
  list(FILTER shaders INCLUDE REGEX "[.]comp$")
  foreach(shader ${shaders})
    cmake_path(GET shader STEM stem)
    dispatchplan_spirv(${name} ${stem} ${shader})
    target_compile_definitions(${name} PRIVATE SPIRV_DIR="${here}")
  endforeach()

  if(api STREQUAL cuda)
    # nvcc only warns when a kernel calls a host function, and then drops the call.
    target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
    # Ninja runs one such target at a time, so that nothing disturbs a timing.
    add_custom_target(run_${name} ${name} USES_TERMINAL)
    if(NOT TARGET run_cuda)
      add_custom_target(run_cuda)
    endif()
    add_dependencies(run_cuda run_${name})
    return()
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES
    LABELS runtimes ENVIRONMENT "XDG_RUNTIME_DIR=${here};POCL_CACHE_DIR=${here}/pocl")
  if(NOT DISPATCHPLAN_STRICT)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()
