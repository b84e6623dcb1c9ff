option(CONVKIT_THOROUGH "Run the long sweeps whole, and not a slice of each" OFF)
add_custom_target(tests)

# convkit_test(NAME SOURCES file... [LIBRARIES library...] [ARGUMENTS word...]): a C program that passes by exiting 0
# and skips with 77.
function(convkit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES;ARGUMENTS")
  add_executable(test_${name} ${test_SOURCES})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(test_${name} PRIVATE ${test_LIBRARIES} convkit_static m)
  add_dependencies(tests test_${name})
  add_test(NAME ${name} COMMAND test_${name} ${test_ARGUMENTS} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # Tests run side by side, and threads that spin between short parallel loops would starve the others.
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "CONVKIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache;OMP_WAIT_POLICY=passive")
endfunction()

# convkit_device_test(NAME ...): the same for a program that takes a device, run on the CPU, a GPU and the twin.
function(convkit_device_test name)
  convkit_test(${name} ${ARGN})
  add_test(NAME ${name}_cuda COMMAND test_${name} cuda WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  get_test_property(${name} ENVIRONMENT environment)
  set_tests_properties(${name}_cuda PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
  convkit_twin_test(${name}_twin SMS 4 COMMAND test_${name} cuda)
endfunction()

foreach(folder twin check cli compatibility cpu cuda fuzz install library peers)
  add_subdirectory(${folder})
endforeach()
if(CMAKE_CROSSCOMPILING)
  add_custom_target(test_aarch64 USES_TERMINAL VERBATIM
    COMMAND ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error --parallel 2
      --tests-regex "^(random_cpu_[0-9]|random_cpu_portable_.|problems|families|runs)$")
  add_dependencies(test_aarch64 convkit_cli test_problems test_families test_runs)
endif()
if(CONVKIT_SANITIZE)
  include(sanitizers.cmake)
endif()
