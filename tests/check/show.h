#ifndef CVK_TESTS_CHECK_SHOW_H
#define CVK_TESTS_CHECK_SHOW_H

#include <stdio.h>

#include "convkit.h"

/* One line, for a failure's report. */
void print_problem(FILE *file, uint64_t seed, const cvk_problem *problem);

#endif
