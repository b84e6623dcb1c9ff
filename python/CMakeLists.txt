find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(STATUS "Python package: needs Python 3.10 or later, with its headers")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/convkit)

# On the limited API, so that one file serves every version of Python.
add_library(convkit_python MODULE native/context.c native/dlpack.c native/module.c native/plan.c native/problem.c)
set_target_properties(convkit_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(convkit_python PRIVATE convkit Python::Module)

# Links to the sources complete the package, so that PYTHONPATH=build/python imports it as it is edited.
file(GLOB sources CONFIGURE_DEPENDS convkit/*)
file(MAKE_DIRECTORY ${package})
foreach(source ${sources} ${PROJECT_SOURCE_DIR}/cases ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
