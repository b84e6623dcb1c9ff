/* A session's trials by index: the variants of its cases, or the draws of --random that fall to its shard. */
#ifndef CLI_RUN_SEQUENCE_H
#define CLI_RUN_SEQUENCE_H

#include "run/trial.h"

/* Reads the cases, or makes room for the draws. False, with the reason given, if there is nothing to run. */
bool sequence_open(session *run);

size_t trial_count(const session *run);

/* NULL if no draw that the options allow has a plan. */
trial *trial_at(const session *run, size_t index);

#endif
