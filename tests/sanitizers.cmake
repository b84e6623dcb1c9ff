# What `make test-sanitizers` runs: few tests that reach much, since instrumented code is slow to build and to run.
set(programs problems normalise keys plans families runs fuzz_cases fuzz_results fuzz_steering fuzz_problems)
list(TRANSFORM programs PREPEND test_ OUTPUT_VARIABLE targets)
list(JOIN programs | pattern)
add_custom_target(test_sanitizers USES_TERMINAL
  COMMAND ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error --tests-regex "^(${pattern}|sanitized_.*)$"
  VERBATIM)
add_dependencies(test_sanitizers convkit_cli ${targets})

# verify_edges(NAME CASES option...): CASES are globs for the names in edges.csv, whose large cases take too long.
function(verify_edges name cases)
  add_test(NAME sanitized_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND convkit_cli verify cases/edges.csv --device cpu --peer none --threads 1 --match ${cases} ${ARGN})
  set_tests_properties(sanitized_${name} PROPERTIES
    ENVIRONMENT "CONVKIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache;OMP_NUM_THREADS=1")
endfunction()

verify_edges(shapes every*,one*,filter*,single*,chan*,stride*,un*,pad*,causal*,dil*,groups_[co]*,wino*,report_[3dt]*
  --op all)
verify_edges(families odd_channels_c3_*,every_axis*,depthwise_odd* --op all --algo all --type f16 --layout nchw)
verify_edges(kernels report_3d*,depthwise_multiplier_3d --op all --kernel all)
verify_edges(formats pad_four* --op forward,im2col,col2im --type all --layout all)
verify_edges(epilogues odd_channels_c3_*,depthwise_odd* --fuse bias,residual,silu,scale --type bf16,f64,i8)
