/* What the fuzz harnesses share. Each defines LLVMFuzzerTestOneInput, which libFuzzer or replay.c calls. */
#ifndef CVK_TESTS_FUZZ_HARNESS_H
#define CVK_TESTS_FUZZ_HARNESS_H

#include "expect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* libFuzzer keeps an input only if the program dies. */
#define INSIST(...) (EXPECT(__VA_ARGS__) ? (void)0 : abort())

/* A copy that ends in a NUL, to be freed. */
char *fuzz_text(const uint8_t *data, size_t bytes);

/* A folder of this process's own, which goes when it exits. */
const char *fuzz_folder(void);

/* Replaces a file in that folder, and returns its path, to be freed. */
char *fuzz_file(const char *name, const void *data, size_t bytes);

#endif
