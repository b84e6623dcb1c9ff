/* Matches the rows of two sets of results, and judges each match. */
#ifndef CLI_COMPARE_PAIRS_H
#define CLI_COMPARE_PAIRS_H

#include "compare/rows.h"

/* In the order of the report. */
typedef enum {
    VERDICT_BROKEN, /* it was ok and no longer is, or it is wrong or failed and was neither */
    VERDICT_VANISHED,
    VERDICT_SLOWER,
    VERDICT_FASTER,
    VERDICT_MENDED,
    VERDICT_NEW,
    VERDICT_STILL_FAULTY,
    VERDICT_DROPPED, /* it vanished, but was not ok */
    VERDICT_NOISY,   /* beyond the tolerance, but within the noise */
    VERDICT_SAME,
    VERDICT_COUNT
} verdict;

/* What the rows of one side say together. */
typedef struct {
    const result_row *row; /* one with the worst status; NULL if there are none */
    double time_us;        /* the median; 0 if not timed or not ok */
    double spread;         /* the largest */
} side;

typedef struct {
    side old, new;
    const result_row *row;     /* of the new side if it has one */
    bool by_device, by_kernel; /* whether it took these to tell the key's rows apart */
    verdict verdict;
} pair;

typedef struct {
    pair *items; /* they point into the sets */
    size_t count;
} pair_list;

/* The tolerance is a fraction. Free the items. */
pair_list pair_rows(const result_set *old, const result_set *new, double tolerance);

/* New time over old; 0 unless both sides were timed. */
double time_ratio(const pair *which);

#endif
