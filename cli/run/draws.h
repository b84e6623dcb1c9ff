/* The trials of --random. Each follows from the seed, its number, the options and the device alone. */
#ifndef CLI_RUN_DRAWS_H
#define CLI_RUN_DRAWS_H

#include "check/draw.h"
#include "run/trial.h"

typedef struct {
    bool is_found; /* false if nothing that the options allow has a plan */
    conv_case item;
    trial_terms terms;
} draw;

/* A draw in the library's terms. */
typedef struct {
    check_draw_limits limits;
    cvk_problem problem;
    uint32_t flags;
} sketch;

/* On a GPU, draws in a row share a recipe, a type and an epilogue, and so most of their compiled programs. */
enum { GPU_NEIGHBOURS = 6 };

/* The first of such a row, which the others start from. It only saves time, and starts as zeros. */
typedef struct {
    bool is_set;
    uint64_t number;
    sketch outline;
    draw made;
} first_draw;

/* Draws are numbered from 0. Threads may call this together, each with its own `first`. */
draw draw_at(const session *run, uint64_t number, first_draw *first);

#endif
