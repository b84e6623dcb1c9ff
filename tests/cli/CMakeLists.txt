set(cache CONVKIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache OMP_WAIT_POLICY=passive)
add_dependencies(tests convkit_cli convkit_benchmark example_forward)

foreach(device cpu:portable cpu:avx2 cpu:avx512 cuda)
  string(REPLACE ":" "_" name cli_edges_${device})
  add_test(NAME ${name}
    COMMAND ${CMAKE_COMMAND} -DCONVKIT=$<TARGET_FILE:convkit_cli> -DDEVICE=${device} -DTHOROUGH=${CONVKIT_THOROUGH}
      -P ${CMAKE_CURRENT_SOURCE_DIR}/verify_edges.cmake
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^Skipped: " ENVIRONMENT "${cache}" COST 70)
endforeach()

set(support ${CMAKE_COMMAND} -DCONVKIT=$<TARGET_FILE:convkit_cli>)
set(script -P ${CMAKE_CURRENT_SOURCE_DIR}/support_is_current.cmake)
add_test(NAME cli_support_cpu COMMAND ${support} -DDEVICE=cpu ${script} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
convkit_twin_test(cli_support_twin COMMAND ${support} -DDEVICE=cuda ${script})

add_library(cli_namesakes MODULE namesakes.c)
target_link_libraries(cli_namesakes PRIVATE convkit_peer_common convkit m)
add_library(cli_faults MODULE faults.c)
set_target_properties(cli_faults cli_namesakes PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
target_include_directories(cli_faults PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(cli_faults PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(cli_faults PRIVATE NAMESAKES_MODULE="$<TARGET_FILE:cli_namesakes>")
add_dependencies(tests cli_faults cli_namesakes)

# Python is looked for when the test runs, so that installing pytest later takes effect.
add_test(NAME cli COMMAND ${CMAKE_COMMAND} -P run_pytest.cmake WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cli PROPERTIES SKIP_REGULAR_EXPRESSION "^Skipped: "
  ENVIRONMENT "${cache};CONVKIT=$<TARGET_FILE:convkit_cli>;CONVKIT_FAULTS=$<TARGET_FILE:cli_faults>")
