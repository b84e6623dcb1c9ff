/* What the library does faster for the whole run than one case at a time. */
#ifndef CLI_RUN_AHEAD_H
#define CLI_RUN_AHEAD_H

#include "run/session.h"

/* Compiles the GPU kernels, or for `tune` measures and stores the plans. */
void work_ahead(const session *run);

#endif
