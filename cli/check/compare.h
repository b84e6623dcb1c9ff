/* Whether one output is close enough to its reference. */
#ifndef CVK_CHECK_COMPARE_H
#define CVK_CHECK_COMPARE_H

#include "check/trial.h"

#define CHECK_NOWHERE INT64_MAX

/* A subject's result on one trial. */
typedef struct {
    const check_shape *shape;
    const check_trial *trial;
    const check_subject *subject;
} check_attempt;

typedef struct {
    int64_t offset; /* of the first wrong output, or CHECK_NOWHERE */
    double got, expected, allowed;
    double error; /* the worst, on reals */
} check_verdict;

static inline check_verdict check_no_fault(void) { return (check_verdict){.offset = CHECK_NOWHERE}; }

check_verdict check_merge_verdicts(check_verdict a, check_verdict b);

/* Takes `count` more outputs, by rising offset, into the verdict. */
void check_compare(const check_attempt *attempt, const check_probe *probes, const double *got, int64_t count,
                   check_verdict *verdict);

void check_report_verdict(const check_attempt *attempt, const check_verdict *verdict, check_result *result);

#endif
