/* One set of inputs, and what is known of a result on them. */
#ifndef CVK_CHECK_TRIAL_H
#define CVK_CHECK_TRIAL_H

#include "check/probes.h"
#include "check/projection.h"

enum { CHECK_MOST_TRIALS = 5 };

typedef struct {
    uint32_t kind; /* CHECK_EXACT, CHECK_PROJECTION or CHECK_REAL */
    check_data data;
    uint8_t poison;
    bool is_for_peers;     /* the only one that they run */
    bool repeats_in_place; /* runs again with the residual in the output's buffer */
    check_probes probes;   /* none for a projection, nor for im2col and col2im */
    check_projection projection;
} check_trial;

/* Gives each trial that the case needs its kind and its data, and returns their number. */
int32_t check_choose_trials(const check_shape *shape, uint64_t seed, check_trial trials[CHECK_MOST_TRIALS]);

/* Likewise for the bias gradient that comes out of the same runs. */
check_trial check_bias_trial(const check_shape *bias, const check_trial *trial);

/* Weakens a projection's data until rounding the subject's outputs gives the true sums. Returns the steps taken. */
int32_t check_fit_projection(const check_shape *shape, const check_subject *subject, check_trial *trial);

/* Works out what to expect. */
bool check_prepare_trial(const check_shape *shape, uint64_t seed, check_trial *trial, check_result *result);

#endif
