/* The outputs that are compared one by one with the reference. */
#ifndef CVK_CHECK_PROBES_H
#define CVK_CHECK_PROBES_H

#include "check/epilogue.h"
#include "check/reference.h"

typedef struct {
    int64_t offset; /* in the result's buffer */
    int64_t products;
    check_output expected; /* after the epilogue, or plus what a result that accumulates held before */
} check_probe;

typedef struct {
    check_probe *items; /* by rising offset, from malloc */
    int64_t count;
} check_probes;

/* Whether the reference is cheap enough to run for every output. */
bool check_is_small(const check_shape *shape);

/* How often to run a case, on new data each time, so that enough outputs are compared. */
int64_t check_rounds(const check_shape *shape);

/* Every output of a small case, or samples of a large one. */
bool check_make_probes(const check_shape *shape, const check_data *data, uint64_t seed, check_probes *probes,
                       check_result *result);

#endif
