convkit_test(check_numbers SOURCES numbers.c LIBRARIES convkit_check)
convkit_test(check_reference SOURCES reference.c draw.c LIBRARIES convkit_check)
convkit_test(check_backward SOURCES backward.c draw.c LIBRARIES convkit_check)
convkit_test(check_planted SOURCES planted.c naive.c LIBRARIES convkit_check)
convkit_test(check_calls SOURCES calls.c naive.c LIBRARIES convkit_check)

# Without an argument this program tests the portable CPU path.
convkit_test(random_shapes SOURCES random_shapes.c draw.c LIBRARIES convkit_check)
foreach(device cpu:avx2 cpu:avx512 cuda)
  string(REPLACE "cpu:" "" suffix ${device})
  add_test(NAME random_shapes_${suffix} COMMAND test_random_shapes ${device})
endforeach()

get_test_property(random_shapes ENVIRONMENT environment)
get_directory_property(names TESTS)
set_tests_properties(${names} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
