/* Checks a caller's problem and fills in its defaults. */
#ifndef CVK_CORE_PROBLEM_H
#define CVK_CORE_PROBLEM_H

#include "convkit.h"

/* A valid problem with no field left at 0 for a default. Every tensor has its strides, whatever its layout. */
typedef struct {
    cvk_problem given;
    int64_t output[3];
    int64_t x_bytes, w_bytes, y_bytes; /* from the first element to the end of the last */
} cvk_checked_problem;

cvk_status cvk_check_problem(const cvk_problem *problem, cvk_checked_problem *checked);

#endif
