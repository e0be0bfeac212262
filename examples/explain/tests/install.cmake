# cmake -DBUILD=<folder> -DCONFIG=<name> -DVERSION=<x.y.z> -P install.cmake: installs the component
# `tool`, which must be one program that runs from its new place.
cmake_minimum_required(VERSION 3.21)

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
file(REMOVE_RECURSE ${prefix})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --config "${CONFIG}" --prefix ${prefix}
                        --component tool COMMAND_ERROR_IS_FATAL ANY)
file(GLOB_RECURSE files RELATIVE ${prefix} ${prefix}/*)
execute_process(COMMAND ${prefix}/bin/dispatchplan --version OUTPUT_VARIABLE text)
if(NOT files MATCHES "^bin/dispatchplan(\\.exe)?$" OR NOT text STREQUAL "dispatchplan ${VERSION}\n")
  message(FATAL_ERROR "The component has '${files}', and its program prints '${text}'")
endif()
