/* The stages of trial_run. Each takes the live entries, and records in an entry what stopped it. */
#ifndef CLI_RUN_STAGES_H
#define CLI_RUN_STAGES_H

#include "run/buffers.h"

/* Plans those of convkit's entries that need no measuring, and so no memory. If convkit has no plan at all, as
 * for integer gradients, it stops every entry: the checker could not judge the peer either. */
void plan_by_estimate(const session *run, trial *work);

/* Plans the rest. */
void plan_entries(const session *run, trial *work, const buffer_sets *buffers);
void time_entries(const session *run, trial *work, buffer_sets *buffers);

#endif
