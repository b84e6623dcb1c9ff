/* Random valid problems of every operation, type and layout. Sizes lean to the edges of vectors and tiles, and shapes
 * to the classes that have kernels of their own. Each function gives the same result for the same arguments. */
#ifndef CVK_CHECK_DRAW_H
#define CVK_CHECK_DRAW_H

#include "check/data.h"

typedef struct {
    uint64_t key, used;
} check_dice;

/* A number from low to high, both included. */
static inline int64_t check_roll(check_dice *dice, int64_t low, int64_t high) {
    return low + (int64_t)(check_hash(dice->key, dice->used++) % (uint64_t)(high - low + 1));
}

static inline bool check_one_in(check_dice *dice, int64_t count) { return check_roll(dice, 1, count) == 1; }

typedef struct {
    int32_t operation;
    int64_t most_products; /* bounds the reference's work, and with it the tensors */
    bool favours_16_bits;  /* which most of a GPU's kernels need */
    /* The rest is drawn where it is 0. */
    int64_t rank, batch;
    int32_t types[CHECK_TENSORS], layouts[CHECK_TENSORS];
} check_draw_limits;

/* Without an epilogue. */
cvk_problem check_draw_problem(const check_draw_limits *limits, uint64_t seed);

/* Gives a forward problem new features and an activation. */
void check_draw_epilogue(uint64_t seed, cvk_problem *problem);

/* Gives a problem a new batch and image, and to a strided tensor new strides. False if they pass the limits. */
bool check_draw_sizes(const check_draw_limits *limits, uint64_t seed, cvk_problem *problem);

#endif
