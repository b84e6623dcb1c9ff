/* cudnn-benchmark's table, which docs/benchmark.md describes. */
#ifndef CLI_BENCHMARK_COLUMNS_H
#define CLI_BENCHMARK_COLUMNS_H

#include "run/trial.h"

/* The families of the operation's columns, in their order. */
word_list column_families(const options *settings, int32_t operation);

void put_table_header(FILE *out, bool is_timed);

/* The formats and the case's fields, which start a row. */
void put_case_cells(FILE *out, const conv_case *item);

/* The time, if the table has times, and the workspace. */
void put_algorithm_cells(FILE *out, const entry *which, bool is_timed);

#endif
