add_library(cuda_test_support STATIC described.c)
target_include_directories(cuda_test_support PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cuda_test_support PRIVATE convkit_static)

# None of these needs a GPU. The first two need NVRTC.
convkit_test(cuda_compile SOURCES compile.c sample.c LIBRARIES cuda_test_support
  ARGUMENTS $<IF:$<BOOL:${CONVKIT_THOROUGH}>,pairs,settings>)
convkit_test(cuda_cache SOURCES cache.c LIBRARIES cuda_test_support)
convkit_test(cuda_choice SOURCES choice.c LIBRARIES cuda_test_support)
convkit_test(cuda_disk SOURCES disk.c)
target_link_options(test_cuda_disk PRIVATE LINKER:--wrap=scandirat)
set_tests_properties(cuda_compile PROPERTIES PROCESSORS 2 COST 100)
