# The install rules; docs/linking.md lists the components. Installed files name each other by relative paths, so that
# the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/convkit)
set(generated ${PROJECT_BINARY_DIR}/package)

install(TARGETS convkit EXPORT convkit-shared
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/convkit COMPONENT runtime)
install(FILES include/convkit.h TYPE INCLUDE COMPONENT development)
install(EXPORT convkit-shared NAMESPACE convkit:: DESTINATION ${package_dir} COMPONENT development)

# An export of its own, so that the package works without the archive.
install(TARGETS convkit_static EXPORT convkit-static
  ARCHIVE COMPONENT static
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT convkit-static NAMESPACE convkit:: DESTINATION ${package_dir} COMPONENT static)

configure_package_config_file(cmake/convkit-config.cmake.in ${generated}/convkit-config.cmake
  INSTALL_DESTINATION ${package_dir} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${generated}/convkit-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/convkit-config.cmake ${generated}/convkit-config-version.cmake
  DESTINATION ${package_dir} COMPONENT development)

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
get_target_property(private_libraries convkit_static LINK_LIBRARIES)
list(TRANSFORM private_libraries PREPEND -l REGEX "^[^/]")
list(JOIN private_libraries " " private_libraries)
configure_file(cmake/convkit.pc.in ${generated}/convkit.pc @ONLY)
install(FILES ${generated}/convkit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

if(CONVKIT_COMMANDS)
  set(commands convkit_cli convkit_benchmark)
  file(RELATIVE_PATH bindir_to_libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET ${commands} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bindir_to_libdir})
  # CMake pads a run path that it will rewrite with an empty entry, which makes the loader search the working folder.
  # So one path serves the build folder too, unless that needs more: Clang's OpenMP, or a folder per configuration.
  if(top_level AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_CONFIGURATION_TYPES)
    file(RELATIVE_PATH built_libdir ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    set_property(TARGET ${commands} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${built_libdir})
    set_property(TARGET ${commands} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
  endif()
  install(TARGETS ${commands} COMPONENT commands)
  get_target_property(modules convkit_peers MANUALLY_ADDED_DEPENDENCIES)
  if(modules)
    install(TARGETS ${modules} DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT peers)
  endif()
  install(DIRECTORY cases DESTINATION ${CMAKE_INSTALL_DATADIR}/convkit COMPONENT cases)
endif()
