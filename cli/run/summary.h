/* The figures at the end of a benchmark, for each op, type, layout and algorithm. */
#ifndef CLI_RUN_SUMMARY_H
#define CLI_RUN_SUMMARY_H

#include "run/trial.h"

typedef struct {
    struct summary_group *groups;
    size_t count;
} summary;

/* `ours` is the entry that stands for the contender. */
void summary_add(summary *totals, const trial *done, const contender *which, const entry *ours);
void summary_print(summary *totals, const session *run);
void summary_free(summary *totals);

#endif
