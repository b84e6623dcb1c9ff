/* Reports of faults, each with the command that repeats it. */
#ifndef CLI_RUN_REPEAT_H
#define CLI_RUN_REPEAT_H

#include "run/trial.h"

/* Reports each wrong or failed entry on standard error. */
void print_faults(const session *run, const trial *work);

/* Between these two calls a crash reports the entry, and then takes its course. */
void blame_crashes_on(const session *run, const trial *work, const entry *which);
void stop_blaming(void);

#endif
