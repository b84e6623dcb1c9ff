/* Trouble that belongs to the whole run and not to one case. */
#ifndef CLI_RUN_TROUBLE_H
#define CLI_RUN_TROUBLE_H

#include "run/trial.h"

/* Passes on the library's note about the kernel cache, once. */
void warn_of_cache(const session *run);

/* A kernel's fault ends the process's use of the GPU. If that happened in this trial, returns the entry that met it
 * first, and says so in the notes of those that failed with it. Else NULL. */
const entry *find_device_loss(const session *run, trial *done);
void report_device_loss(const trial *done, const entry *culprit);

#endif
