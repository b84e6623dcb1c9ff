/* The public structs start with their size, so callers built against an older or newer header can be served. */
#ifndef CVK_CORE_SIZED_H
#define CVK_CORE_SIZED_H

#include <stddef.h>

#include "convkit.h"

/* Fields that the caller's struct lacks read as zero. Fields that ours lacks must be zero. */
cvk_status cvk_read_sized(const char *name, const void *theirs, void *ours, size_t our_size);

/* Writes the fields that the caller's struct has, and keeps its size. */
cvk_status cvk_write_sized(const char *name, void *theirs, const void *ours, size_t our_size);

#endif
