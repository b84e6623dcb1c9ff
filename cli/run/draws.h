/* The trials of --random. Each follows from the seed, its number, the options and the device alone. */
#ifndef CLI_RUN_DRAWS_H
#define CLI_RUN_DRAWS_H

#include "run/trial.h"

typedef struct {
    bool is_found; /* false if nothing that the options allow has a plan */
    conv_case item;
    trial_terms terms;
} draw;

/* Draws are numbered from 0. Threads may call this together. */
draw draw_at(const session *run, uint64_t number);

#endif
