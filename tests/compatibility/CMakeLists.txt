# What release 0.1 offered. tests/cli and tests/python each have a test_compatibility.py for the rest of files/.
convkit_test(compatibility_program SOURCES program.c layout.c LIBRARIES convkit)
convkit_test(compatibility_tuning SOURCES tuning.c LIBRARIES convkit
  ARGUMENTS ${CMAKE_CURRENT_SOURCE_DIR}/files/tuning.txt ${CMAKE_CURRENT_BINARY_DIR}/cache)
