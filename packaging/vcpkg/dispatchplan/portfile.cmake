# An overlay port, which installs the source tree that it lies in.
get_filename_component(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT EXISTS "${SOURCE_PATH}/include/dispatchplan")
  message(FATAL_ERROR "This port must stay in packaging/vcpkg of dispatchplan's source tree")
endif()
set(VCPKG_BUILD_TYPE release) # The library is headers only.

vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}"
                      OPTIONS -DDISPATCHPLAN_EXAMPLES=OFF -DDISPATCHPLAN_TESTS=OFF)
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH share/cmake/dispatchplan)
file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/share/cmake" "${CURRENT_PACKAGES_DIR}/share/licenses")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
