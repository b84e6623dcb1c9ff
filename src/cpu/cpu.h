/* The CPU back end. */
#ifndef CVK_CPU_CPU_H
#define CVK_CPU_CPU_H

#include "core/backend.h"

/* `instruction_set` is "portable", "avx2" or "avx512", or NULL for the best one present. 0 threads is the default.
 * An unknown name is CVK_INVALID, and a set that the processor lacks is CVK_NO_DEVICE. */
cvk_status cvk_cpu_open(const char *instruction_set, int32_t threads, cvk_backend **backend);

#endif
