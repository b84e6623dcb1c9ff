# install_test(NAME): runs the script NAME.cmake, which skips by printing so.
function(install_test name)
  add_test(NAME install_${name} COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
    -DVERSION=${PROJECT_VERSION} -DCOMPILER_ID=${CMAKE_C_COMPILER_ID} -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
  set_tests_properties(install_${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^Skipped: ")
endfunction()

install_test(subproject)
if(CONVKIT_INSTALL)
  foreach(name tree find_package pkg_config)
    install_test(${name})
  endforeach()
  add_dependencies(tests convkit convkit_static convkit_cli convkit_benchmark)
endif()

if(TARGET example_cuda_stream)
  add_dependencies(tests example_cuda_stream)
  add_test(NAME example_cuda_stream COMMAND example_cuda_stream)
else()
  add_test(NAME example_cuda_stream COMMAND ${CMAKE_COMMAND} -E echo "Skipped: no CUDA toolkit was found")
endif()
set_tests_properties(example_cuda_stream PROPERTIES SKIP_REGULAR_EXPRESSION "^Skipped: "
  ENVIRONMENT CONVKIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache)
