# The install rules and the archive. The library goes under include/ and share/, and every path in
# it is relative, so a prefix serves any architecture and can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/dispatchplan)
set(pkgconfig_dir ${CMAKE_INSTALL_DATADIR}/pkgconfig)

install(DIRECTORY include/dispatchplan TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/licenses/dispatchplan)

install(TARGETS dispatchplan EXPORT dispatchplan INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT dispatchplan NAMESPACE dispatchplan:: FILE dispatchplan-targets.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(dispatchplan-config-version.cmake
                                 COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/dispatchplan-config.cmake cmake/dispatchplan-solver.cmake
              ${PROJECT_BINARY_DIR}/dispatchplan-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/dispatchplan.pc.in dispatchplan.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/dispatchplan.pc DESTINATION ${pkgconfig_dir})

# The tool is installed only on request, so that a plain install needs nothing built.
if(TARGET dispatchplan_explain)
  install(TARGETS dispatchplan_explain RUNTIME COMPONENT tool EXCLUDE_FROM_ALL)
elseif(PROJECT_IS_TOP_LEVEL)
  install(CODE [[message(FATAL_ERROR "The tool needs DISPATCHPLAN_EXAMPLES=ON and CLI11")]]
          COMPONENT tool EXCLUDE_FROM_ALL)
endif()

# A parent project has its own CPack settings.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME dispatchplan-${PROJECT_VERSION})
  include(CPack)
endif()
