/* What the C tests share: assertions that let a test go on, and a seeded generator. */
#ifndef CVK_TESTS_EXPECT_H
#define CVK_TESTS_EXPECT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "convkit.h"

enum { TEST_SKIPPED = 77 };

/* One pair for all files of a test. */
__attribute__((weak)) int test_checks, test_failures;

/* EXPECT(condition, format, ...) reports a failure and yields the condition. */
#define EXPECT(condition, ...)                                                                                         \
    (test_checks++, (condition) ? true                                                                                 \
                                : (fprintf(stderr, "%s:%d: expected %s: ", __FILE__, __LINE__, #condition),            \
                                   fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), test_failures++, false))

/* For a call that the rest of the test cannot do without. */
#define REQUIRE_OK(call)                                                                                               \
    do {                                                                                                               \
        if (!EXPECT((call) == CVK_OK, "%s", cvk_last_error())) exit(EXIT_FAILURE);                                     \
    } while (0)

/* The call fails with `status`, and its message holds `text`. */
#define EXPECT_ERROR(call, status, text)                                                                               \
    EXPECT((call) == (status) && strstr(cvk_last_error(), text), "the message is \"%s\"", cvk_last_error())

/* main's result. A test that checked nothing fails. */
static inline int test_result(void) {
    printf("%d checks, %d failures\n", test_checks, test_failures);
    return test_failures || !test_checks ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A number from low to high, both included. */
static inline int64_t test_draw(uint64_t *state, int64_t low, int64_t high) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)(*state >> 33) % (high - low + 1);
}

#endif
