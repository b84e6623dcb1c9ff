find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND OR NOT CONVKIT_COMMANDS)
  set(missing "Python package: needs Python 3.10 or later with its headers, and CONVKIT_COMMANDS")
  if(SKBUILD)
    message(FATAL_ERROR "${missing}")
  endif()
  message(STATUS "${missing}")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/convkit)

# On the limited API, so that one file serves every version of Python.
add_library(convkit_python MODULE native/context.c native/dlpack.c native/module.c native/plan.c native/problem.c)
set_target_properties(convkit_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
target_link_libraries(convkit_python PRIVATE convkit Python::Module)

# Links to the sources complete the package, so that PYTHONPATH=build/python imports it as it is edited.
file(GLOB sources CONFIGURE_DEPENDS convkit/*)
file(MAKE_DIRECTORY ${package})
foreach(source ${sources} ${PROJECT_SOURCE_DIR}/cases ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# What a wheel holds beside the sources. It cannot hold links, so the library goes in once, by the name that is loaded.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
set_property(TARGET convkit_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS convkit_python DESTINATION convkit ${in_wheel})
install(TARGETS convkit_cli DESTINATION convkit/bin ${in_wheel})
install(PROGRAMS $<TARGET_FILE:convkit> DESTINATION convkit/lib RENAME $<TARGET_SONAME_FILE_NAME:convkit> ${in_wheel})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/cases DESTINATION convkit ${in_wheel})
get_target_property(peer_modules convkit_peers MANUALLY_ADDED_DEPENDENCIES)
if(peer_modules)
  install(TARGETS ${peer_modules} DESTINATION convkit/lib ${in_wheel})
endif()
