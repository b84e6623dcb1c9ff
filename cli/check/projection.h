/* One number that depends on every output: the sum, modulo 2^64, of each times a random odd weight. An output's weight
 * is a product with a factor for each axis, so the same number follows from the operands at about the cost of reading
 * them. For cases of one round. */
#ifndef CVK_CHECK_PROJECTION_H
#define CVK_CHECK_PROJECTION_H

#include "check/data.h"

typedef struct {
    uint64_t keys[AXES];
    uint64_t expected;
} check_projection;

/* Odd, so that no product of weights can cancel a single wrong output. */
static inline uint64_t check_weight(const check_projection *projection, int32_t axis, int64_t position) {
    return check_hash(projection->keys[axis], position) | 1;
}

/* In units of the data's outputs, counted from their zero point. The activation must leave them alone. */
bool check_make_projection(const check_shape *shape, const check_data *data, uint64_t seed,
                           check_projection *projection, check_result *result);

/* The share of a run of outputs, each taken as the nearest integer. */
uint64_t check_project_run(const check_projection *projection, const check_walk *run, const double *values);

#endif
