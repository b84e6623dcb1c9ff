/* The environment variables that steer plans, as convkit.h lists them. */
#ifndef CVK_API_ENVIRONMENT_H
#define CVK_API_ENVIRONMENT_H

#include "core/text.h"

#include <stdbool.h>

#include "convkit.h"

typedef struct {
    bool logs;
    uint32_t find_flags;
    cvk_text algorithm; /* as it was set; "" if it was not */
    cvk_text recipe;    /* the word of it that is one, or "" */
    cvk_text families;  /* the other words */
} cvk_environment;

/* NULL if it is unset or empty. */
const char *cvk_variable(const char *name);

cvk_status cvk_read_environment(cvk_environment *environment);

#endif
