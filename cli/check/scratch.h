/* A subject's own memory between two guard bands. It is kept for the next subject. */
#ifndef CVK_CHECK_SCRATCH_H
#define CVK_CHECK_SCRATCH_H

#include "check/device.h"

typedef struct {
    const char *name;
    uint8_t *memory;
    uint64_t bytes, capacity;
} check_scratch;

/* What the subject gets: NULL for no bytes. */
static inline uint8_t *check_interior(const check_scratch *area) {
    return area->bytes ? area->memory + CHECK_GUARD_BYTES : NULL;
}

/* Growth is charged to *spare_bytes. */
bool check_resize_scratch(const check_device *device, check_scratch *area, uint64_t bytes, uint64_t *spare_bytes);

/* Later rounds leave the bands alone, so that damage from any round is still there at the end. */
bool check_poison_scratch(const check_device *device, const check_scratch *area, int64_t round);
bool check_inspect_bands(const check_device *device, const check_scratch *area);

#endif
