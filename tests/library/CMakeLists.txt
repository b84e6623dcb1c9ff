convkit_test(problems SOURCES problems.c)
convkit_test(normalise SOURCES normalise.c)
convkit_test(phases SOURCES phases.c)
convkit_test(keys SOURCES keys.c rig.c LIBRARIES convkit_check)
convkit_device_test(plans SOURCES plans.c rig.c LIBRARIES convkit_check)
convkit_device_test(families SOURCES families.c rig.c LIBRARIES convkit_check)
convkit_device_test(runs SOURCES runs.c rig.c LIBRARIES convkit_check Threads::Threads)
# Counts the library's calls to the allocator.
target_link_options(test_runs PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
convkit_test(threads SOURCES threads.c rig.c LIBRARIES convkit_check ARGUMENTS ${CMAKE_CURRENT_BINARY_DIR}/threads)
target_link_options(test_threads PRIVATE LINKER:--wrap=cvk_parallel_for,--wrap=cvk_parallel_region)

add_library(library_ledger OBJECT ledger.c rig.c)
target_include_directories(library_ledger PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(library_ledger PUBLIC convkit_check convkit_static)
foreach(function malloc calloc realloc posix_memalign free tsearch fopen dlsym)
  target_link_options(library_ledger INTERFACE LINKER:--wrap=${function})
endforeach()
convkit_device_test(failures SOURCES failures.c LIBRARIES library_ledger)
convkit_device_test(footprint SOURCES footprint.c LIBRARIES library_ledger)

add_dependencies(tests example_forward example_transposed convkit)
add_test(NAME example COMMAND example_forward)
set_tests_properties(example PROPERTIES ENVIRONMENT CONVKIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache
  PASS_REGULAR_EXPRESSION "\n14 24 30 22\n33 54 63 45\n57 90 99 69\n46 72 78 54\n")

add_test(NAME example_transposed COMMAND example_transposed)
set_tests_properties(example_transposed PROPERTIES PASS_REGULAR_EXPRESSION "^10 102 20 203 30 300\n")

add_test(NAME symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DHEADER=${PROJECT_SOURCE_DIR}/include/convkit.h
  -DSHARED=$<TARGET_FILE:convkit> -DSTATIC=$<TARGET_FILE:convkit_static> -P ${CMAKE_CURRENT_SOURCE_DIR}/symbols.cmake)

add_test(NAME includes COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/includes.cmake)
