/* Random valid problems of every operation, type and layout, biased to the edges of vectors and tiles. */
#ifndef CVK_TESTS_CHECK_DRAW_H
#define CVK_TESTS_CHECK_DRAW_H

#include <stdio.h>

#include "convkit.h"

/* The same problem for the same seed, with at most `most_products` products. */
cvk_problem draw_problem(uint64_t seed, int64_t most_products);

/* Likewise, but of a given operation. */
cvk_problem draw_operation(int32_t operation, uint64_t seed, int64_t most_products);

/* Gives a forward problem new features and an activation. */
void draw_epilogue(uint64_t seed, cvk_problem *problem);

/* One line, for a failure's report. */
void print_problem(FILE *file, uint64_t seed, const cvk_problem *problem);

#endif
