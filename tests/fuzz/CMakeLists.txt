# harness(NAME SOURCES file... LIBRARIES library... SEEDS glob...): the test fuzz_NAME replays the seeds and the files
# in findings/NAME. In a build for libFuzzer the program fuzzes instead, and the target fuzz_NAME runs it.
set(CONVKIT_FUZZ_SECONDS 60 CACHE STRING "How long `make fuzz` runs each harness")
add_library(fuzz_support STATIC harness.c planner.c)
target_include_directories(fuzz_support PUBLIC .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_support PUBLIC convkit_static)

if(CONVKIT_SANITIZE MATCHES fuzzer)
  # Tracing the cost models' comparisons would take nine tenths of the time.
  target_compile_options(convkit_objects PRIVATE -fno-sanitize-coverage=trace-cmp)
  # No harness runs a kernel, and Clang takes minutes to unroll them.
  file(GLOB kernels ${PROJECT_SOURCE_DIR}/src/cpu/kernels/*.c)
  set_property(SOURCE ${kernels} TARGET_DIRECTORY convkit_objects APPEND PROPERTY COMPILE_OPTIONS -O0 -fno-sanitize=all)
endif()

function(harness name)
  cmake_parse_arguments(PARSE_ARGV 1 harness "" "" "SOURCES;LIBRARIES;SEEDS")
  file(GLOB inputs CONFIGURE_DEPENDS ${harness_SEEDS} findings/${name}/*)
  if(NOT CONVKIT_SANITIZE MATCHES fuzzer)
    convkit_test(fuzz_${name} SOURCES ${name}.c replay.c ${harness_SOURCES} LIBRARIES fuzz_support ${harness_LIBRARIES}
      ARGUMENTS ${inputs})
    return()
  endif()
  add_executable(test_fuzz_${name} ${name}.c ${harness_SOURCES})
  target_link_libraries(test_fuzz_${name} PRIVATE fuzz_support ${harness_LIBRARIES} -fsanitize=fuzzer)
  file(COPY ${inputs} DESTINATION corpus/${name})
  add_custom_target(fuzz_${name} USES_TERMINAL COMMAND test_fuzz_${name} -max_total_time=${CONVKIT_FUZZ_SECONDS}
    -max_len=4096 -timeout=20 -close_fd_mask=3 -verbosity=0 -print_final_stats=1
    -artifact_prefix=${PROJECT_BINARY_DIR}/${name}- corpus/${name})
endfunction()

set(frozen ../compatibility/files)
harness(cases LIBRARIES convkit_run SEEDS ../cli/samples/* ../cli/invalid.csv ${frozen}/*.csv seeds/cases-*)
target_link_options(test_fuzz_cases PRIVATE LINKER:--wrap=fopen)
harness(results SOURCES ${PROJECT_SOURCE_DIR}/cli/commands/compare.c LIBRARIES convkit_run
  SEEDS ../python/samples/*.csv ${frozen}/results.csv)
harness(steering LIBRARIES cuda_test_support SEEDS ${frozen}/tuning.txt seeds/steering-*)
harness(problems LIBRARIES cuda_test_support SEEDS seeds/problems-*)
