# What `make test-sanitizers` runs: few tests that reach much, since instrumented code is slow to build and to run.
set(programs problems normalise keys plans families runs fuzz_cases fuzz_results fuzz_steering fuzz_problems)
list(TRANSFORM programs PREPEND test_ OUTPUT_VARIABLE targets)
list(JOIN programs | pattern)
add_custom_target(test_sanitizers USES_TERMINAL
  COMMAND ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error --tests-regex "^(${pattern}|sanitized_.*)$"
  VERBATIM)
add_dependencies(test_sanitizers convkit_cli ${targets})

function(sanitized_command name)
  add_test(NAME sanitized_${name} COMMAND convkit_cli ${ARGN} --device cpu --peer none --threads 1
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(sanitized_${name} PROPERTIES
    ENVIRONMENT "CONVKIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache;OMP_NUM_THREADS=1")
endfunction()

sanitized_command(edges verify cases/edges.csv --op all)
