/* The table of element types. */
#ifndef CVK_CORE_TYPES_H
#define CVK_CORE_TYPES_H

#include <stdbool.h>

#include "convkit.h"

typedef struct {
    const char *name;
    int32_t bytes;
    int32_t stored; /* what it is in memory; no place has another type than its own */
    int32_t sum;    /* what its products and terms are added up in */
} cvk_type_row;

/* NULL if `type` is none of the public header's. */
const cvk_type_row *cvk_type(int32_t type);

static inline int64_t cvk_type_bytes(int32_t type) { return cvk_type(type)->bytes; }
static inline int32_t cvk_sum_type(int32_t type) { return cvk_type(type)->sum; }
static inline bool cvk_is_integer(int32_t type) { return cvk_sum_type(type) == CVK_I32; }

#endif
