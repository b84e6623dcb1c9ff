/* Which families and kinds of kernel a run has checked, by operation. */
#ifndef CLI_RUN_COVERAGE_H
#define CLI_RUN_COVERAGE_H

#include "run/trial.h"

typedef struct {
    struct coverage_row *rows;
    size_t count;
} coverage;

/* Counts the entries that reached a verdict. */
void coverage_add(coverage *seen, const trial *done);
void coverage_print(coverage *seen, FILE *out);
void coverage_free(coverage *seen);

#endif
