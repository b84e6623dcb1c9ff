/* The results file, which docs/cli.md describes. */
#ifndef CLI_RUN_RESULTS_H
#define CLI_RUN_RESULTS_H

#include "run/trial.h"

#define RESULTS_FORMAT "convkit-results"
#define RESULTS_VERSION "1"

void put_results_header(FILE *out, const session *run);
void put_result_rows(FILE *out, const session *run, const trial *done);

#endif
