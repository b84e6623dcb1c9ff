# None of these needs a GPU. The first two need NVRTC.
convkit_test(cuda_compile SOURCES compile.c described.c sample.c)
convkit_test(cuda_cache SOURCES cache.c described.c)
convkit_test(cuda_choice SOURCES choice.c described.c)
set_tests_properties(cuda_compile PROPERTIES PROCESSORS 2 COST 100)
