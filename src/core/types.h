/* The table of element types. */
#ifndef CVK_CORE_TYPES_H
#define CVK_CORE_TYPES_H

#include "convkit.h"

typedef struct {
    const char *name;
    int32_t bytes;
} cvk_type_row;

/* NULL if `type` is none of the public header's. */
const cvk_type_row *cvk_type(int32_t type);

static inline int64_t cvk_type_bytes(int32_t type) { return cvk_type(type)->bytes; }

#endif
