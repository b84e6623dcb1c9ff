/* The figures at the end of a benchmark, for each op, type, layout and algorithm. */
#ifndef CLI_RUN_SUMMARY_H
#define CLI_RUN_SUMMARY_H

#include "run/best_layouts.h"

typedef struct {
    group_list groups;
    best_layouts best;
} summary;

void summary_add(summary *totals, const session *run, const trial *done);
void summary_print(summary *totals, const session *run);
void summary_free(summary *totals);

#endif
