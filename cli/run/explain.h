/* --explain: what each family offers for a trial's problem, or why it offers nothing. */
#ifndef CLI_RUN_EXPLAIN_H
#define CLI_RUN_EXPLAIN_H

#include "run/trial.h"

void print_explanation(const session *run, const trial *done);

#endif
