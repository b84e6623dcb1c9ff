#ifndef CLI_RUN_PRECOMPILE_H
#define CLI_RUN_PRECOMPILE_H

#include "run/session.h"

/* Compiles the GPU kernels of the whole run in parallel, where planning would compile them one case at a time. */
void precompile_session(const session *run);

#endif
